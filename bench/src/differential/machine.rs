//! The machine around a package: host compilers, their wrappers and launchers, and variables.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::choices::Chooser;
use super::world::{Entry, Tree};
use crate::process;
use crate::sccache;
use crate::toolkit::Toolkit;

const NO_LAUNCHER: &str = "none";

/// Only the wrapper of the host compiler reads this, so nothing can tell Cargo to watch it.
pub const WRAPPER_VARIABLE: &str = "SITE_FLAGS";

/// The programs that a run varies. All of them exist.
pub struct Tools {
    pub toolkit: Toolkit,
    compilers: Vec<String>,
    launchers: Vec<String>,
    paths: BTreeMap<String, PathBuf>,
}

impl Tools {
    /// `compilers` and `launchers` are lists of programs on PATH, separated by commas.
    pub fn find(toolkit: Toolkit, compilers: &str, launchers: &str) -> Result<Self> {
        let [compilers, launchers] = [compilers, launchers]
            .map(|list| list.split(',').map(String::from).collect::<Vec<_>>());
        for launcher in &launchers {
            ensure!(
                [NO_LAUNCHER, "ccache", "sccache"].contains(&launcher.as_str()),
                "`{launcher}` is not one of none, ccache, sccache"
            );
        }
        let mut names: Vec<_> =
            compilers.iter().flat_map(|name| [name.clone(), c_compiler(name)]).collect();
        names.extend(launchers.iter().filter(|name| *name != NO_LAUNCHER).cloned());
        let mut paths = BTreeMap::new();
        for name in names {
            let path = process::on_path(&name)
                .context("install it, or leave it out of --compilers or --launchers")?;
            paths.insert(name, path);
        }
        Ok(Self { toolkit, compilers, launchers, paths })
    }

    pub fn start_sccache(&self, home: &Path) -> Result<sccache::Server> {
        sccache::Server::start(
            || self.toolkit.command(&self.paths["sccache"]),
            &home.join("sccache"),
        )
    }
}

fn c_compiler(cpp_compiler: &str) -> String {
    cpp_compiler.replace("clang++", "clang").replace("g++", "gcc")
}

#[derive(Clone, PartialEq)]
pub struct Machine {
    pub variables: BTreeMap<&'static str, String>,
    pub uses_sccache: bool,
    pub nvcc: PathBuf,
    /// The host compilers with no launcher in front, so that the reference shares no cache.
    pub plain_c: PathBuf,
    pub plain_cpp: PathBuf,
}

impl Machine {
    /// `home` is the folder that `tree` will be written to.
    pub fn choose(chooser: &Chooser, tools: &Tools, home: &Path, tree: &mut Tree) -> Self {
        let mut variables = choose_variables(chooser);
        let mut script = |path: &str, command: String| {
            tree.add(path, Entry::Script(format!("#!/bin/sh\n{command} \"$@\"\n")));
            home.join(path)
        };

        let mut nvcc = tools.toolkit.nvcc();
        if chooser.chance("nvcc_wrapper", 15) {
            let number = chooser.number("nvcc_wrapper_flag");
            nvcc = script(
                "machine/wrappers/nvcc",
                format!("exec '{}' -DBY_NVCC_WRAPPER={number}", nvcc.display()),
            );
            variables.insert("NVCC", nvcc.display().to_string());
        }

        let launcher = chooser.pick("launcher", &tools.launchers);
        let launch = launch_words(&launcher, tools, home);
        let mut flags = String::new();
        if chooser.chance("cc_wrapper", 60) {
            let (machine, number) = (home.join("machine"), chooser.number("cc_wrapper_flag"));
            flags = format!(
                "-isystem '{0}/local' -isystem '{0}/include' -DBY_CC_WRAPPER={number} ${WRAPPER_VARIABLE}",
                machine.display()
            );
            if chooser.chance("wrapper_variable", 30) {
                let number = chooser.number("wrapper_variable_flag");
                variables.insert(WRAPPER_VARIABLE, format!("-DBY_WRAPPER_VARIABLE={number}"));
            }
        }

        let cpp = chooser.pick("compiler", &tools.compilers);
        let [(c, plain_c), (cpp, plain_cpp)] = [c_compiler(&cpp), cpp].map(|name| {
            let real = &tools.paths[&name];
            let command = format!("'{}' {flags}", real.display());
            match launcher == NO_LAUNCHER && flags.is_empty() {
                true => (real.clone(), real.clone()),
                false => (
                    script(&format!("machine/bin/{name}"), format!("{launch} {command}")),
                    script(&format!("machine/plain/{name}"), format!("exec {command}")),
                ),
            }
        });
        for (name, program) in [("CC", &c), ("CXX", &cpp), ("NVCC_CCBIN", &cpp)] {
            variables.insert(name, program.display().to_string());
        }
        for folder in ["local", "local/vendor", "include", "include/vendor"] {
            tree.file(&format!("machine/{folder}/README"), "");
        }
        Self { variables, uses_sccache: launcher == "sccache", nvcc, plain_c, plain_cpp }
    }
}

/// How a wrapper's command starts. It names the launcher's private cache itself.
fn launch_words(launcher: &str, tools: &Tools, home: &Path) -> String {
    let variables = match launcher {
        "ccache" => vec![("CCACHE_DIR", home.join("ccache"))],
        "sccache" => sccache::Server::variables(&home.join("sccache")).into(),
        _ => return "exec".into(),
    };
    let variables: String =
        variables.iter().map(|(name, path)| format!("{name}='{}' ", path.display())).collect();
    format!("{variables}exec '{}'", tools.paths[launcher].display())
}

fn choose_variables(chooser: &Chooser) -> BTreeMap<&'static str, String> {
    let mut variables = BTreeMap::new();
    let mut maybe = |name, percent, values: &[&str]| {
        if chooser.chance(name, percent) {
            variables.insert(name, chooser.at(name).pick("variable", values).to_owned());
        }
    };
    maybe(
        "NVCC_PREPEND_FLAGS",
        15,
        &["-DBY_NVCC_FLAGS=1", "-DBY_NVCC_FLAGS=2", "--prec-sqrt=false"],
    );
    maybe(
        "NVCC_APPEND_FLAGS",
        15,
        &["--prec-div=false", "-Xptxas -O2", "-lineinfo", "-Xcompiler -funsigned-char"],
    );
    maybe("CFLAGS", 20, &["-DBY_CC_FLAGS=1", "-DBY_CC_FLAGS=2"]);
    maybe("CXXFLAGS", 20, &["-DBY_CC_FLAGS=3", "-DBY_CC_FLAGS=4", "-funsigned-char"]);
    maybe("SOURCE_DATE_EPOCH", 15, &["1000000000", "1700000000"]);
    maybe("OPSMITH_PLAIN", 5, &["1"]);
    maybe("OPSMITH_CACHE", 5, &["off"]);
    variables
}

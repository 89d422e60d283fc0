//! The identity of a set of compilers, and the folders whose headers count as theirs.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::truncation::CodeFormat;
use crate::cache::Cache;
use crate::cache::key::KeyInputs;
use crate::cache::status::file_fingerprint;
use crate::plan::Flags;
use crate::sys::collections::CollectVec;
use crate::sys::digest::fingerprint;
use crate::sys::env::Env;
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::process::{self, Invocation, PATIENCE};
use crate::sys::threads::{self, both};

/// Variables that add header folders. Those folders are not locked, and do not belong to the compiler.
const INCLUDE_VARIABLES: &[&str] = &["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH"];

/// Other variables that change what a C++ compiler makes.
const COMPILER_VARIABLES: &[&str] = &[
    "GCC_EXEC_PREFIX",
    "COMPILER_PATH",
    "SOURCE_DATE_EPOCH",
    "CCC_OVERRIDE_OPTIONS",
    "SDKROOT",
    "CONDA_BUILD_SYSROOT",
    "NIX_CFLAGS_COMPILE",
    "NIX_HARDENING_ENABLE",
    "CL",
    "_CL_",
];

/// Variables that choose a program's shared libraries.
const LOADER_VARIABLES: &[&str] = &["LD_LIBRARY_PATH", "LD_PRELOAD"];

#[derive(Clone, Default)]
pub struct Toolchain {
    /// Part of every cache key.
    pub identity: KeyInputs,
    /// The programs and data files behind the identity.
    pub tools: Vec<PathBuf>,
    /// A line for each tool and for each library that the tools load: its hash, a space, and its path.
    pub contents: String,
    /// The path by which the compiler driver was found, if that path is a link to one of `tools`.
    pub found_at: Option<PathBuf>,
    /// The words of the flags that variables add.
    pub user_flags: Vec<String>,
    /// Whether a wrapper script sets variables for the programs that it starts.
    pub wrapper_sets_variables: bool,
    pub include_roots: Vec<PathBuf>,
    /// The variables through which a user could make the compiler read other headers.
    pub flag_variables: Vec<&'static str>,
    /// The compiler's own description of its version.
    pub version: String,
    /// The formats of the code files that the compiler writes, which are checked for truncation.
    pub code_formats: &'static [CodeFormat],
}

impl Toolchain {
    /// Asks a GCC-like compiler which programs it runs and where it searches for headers.
    /// The arguments of `compiler` must select a language.
    pub fn of_compiler(compiler: &Invocation, env: &Env, cache: &Cache) -> Result<Self> {
        let ask = |args: &[&str]| {
            let mut command = compiler.clone().args(args).command(env);
            for name in INCLUDE_VARIABLES {
                command.env_remove(name);
            }
            // clang puts its working folder into the commands that it prints.
            command.current_dir("/");
            process::ask(command, PATIENCE)
        };
        let empty = if cfg!(windows) { "NUL" } else { "/dev/null" };
        // `-save-temps` gives the intermediate files fixed names, and `-###` writes none.
        let (output, plan) =
            both(|| ask(&["-v", "-E", empty]), || ask(&["-###", "-save-temps", "-c", empty]));
        let commands = driver_commands(&plan.unwrap_or_default());
        let output = output?;
        // The driver may be a wrapper such as ccache. The programs that it starts are the compiler.
        let mut tools = vec![compiler.program.clone()];
        for words in driver_commands(&output).iter().chain(&commands) {
            tools.extend(env.which_helper(&words[0]));
            // Arguments can name more files, such as a plugin or bitcode libraries.
            for part in words[1..].join("=").split('=') {
                if Path::new(part).is_absolute() {
                    tools.push(part.into());
                }
            }
        }

        let version = output.lines().find(|line| line.contains(" version ")).unwrap_or_default();
        let mut toolchain = Self { version: version.trim().to_owned(), ..Self::default() };
        toolchain.identity.add("host compiler version", &toolchain.version);
        toolchain.add_tools("host compiler", tools, cache)?;
        // The commands show every flag that a wrapper or a configuration file adds.
        toolchain.identity.add("host compiler", fingerprint(format!("{commands:?}")));
        toolchain.add_loaded_libraries(env, cache)?;
        watch_script(&script_text(&compiler.program).unwrap_or_default(), env);
        toolchain.add_include_roots(searched_folders(&output));
        toolchain.flag_variables.extend_from_slice(INCLUDE_VARIABLES);
        toolchain.add_variables(env, &[INCLUDE_VARIABLES, COMPILER_VARIABLES].concat());
        Ok(toolchain)
    }

    /// Adds the contents of those `tools` that exist.
    pub fn add_tools(
        &mut self,
        name: &str,
        tools: impl IntoIterator<Item = PathBuf>,
        cache: &Cache,
    ) -> Result<()> {
        let known = self.tools.len();
        for tool in tools {
            if tool.is_file() && !self.tools.contains(&tool) {
                self.tools.push(tool);
            }
        }
        let new = self.tools[known..].to_vec();
        self.add_contents(name, &new, cache)
    }

    /// Records the path by which the driver was found. The path is not part of the identity.
    pub fn set_found_at(&mut self, path: &Path, cache: &Cache) -> Result<()> {
        self.contents += &format!("{} {}\n", file_fingerprint(path, cache)?, path.display());
        self.found_at = Some(path.to_owned());
        Ok(())
    }

    fn add_contents(&mut self, name: &str, files: &[PathBuf], cache: &Cache) -> Result<()> {
        for (file, hash) in
            threads::each(files, |file| (file.clone(), file_fingerprint(file, cache)))
        {
            let hash = hash?;
            self.identity.add(name, hash);
            self.contents.push_str(&format!("{hash} {}\n", file.display()));
        }
        Ok(())
    }

    /// Most of clang and of the assembler is in shared libraries.
    fn add_loaded_libraries(&mut self, env: &Env, cache: &Cache) -> Result<()> {
        let mut question = KeyInputs::of("loaded libraries").with("tools", &self.contents);
        for name in LOADER_VARIABLES {
            question.add(name, env.unwatched(name).unwrap_or_default().display());
        }
        question.add("index", fingerprint(std::fs::read("/etc/ld.so.cache").unwrap_or_default()));
        let answer = cache.note(question.key()).unwrap_or_else(|| {
            let ldd = Invocation::new("ldd").args(self.tools.iter().map(|tool| tool.display()));
            // ldd fails if a tool is a script or a data file, but still lists the libraries of the rest.
            let answer = process::run(ldd.command(env)).map(|ldd| ldd.output).unwrap_or_default();
            cache.put_note(question.key(), &answer);
            answer
        });
        let mut libraries = Vec::new();
        for line in answer.lines() {
            let Some((_, rest)) = line.split_once(" => ") else { continue };
            let Some((library, _)) = rest.rsplit_once(" (0x") else { continue };
            let library = PathBuf::from(library);
            if !libraries.contains(&library) && library.is_file() {
                libraries.push(library);
            }
        }
        self.add_contents("the compiler's libraries", &libraries, cache)
    }

    /// If `driver` is a wrapper script, has Cargo watch the variables that the script reads, and
    /// notes whether it sets any that compilers read. The variables of the driver itself
    /// start with `prefix`.
    pub fn add_driver_wrapper(&mut self, driver: &Path, prefix: &str, env: &Env) {
        let script = script_text(driver).unwrap_or_default();
        watch_script(&script, env);
        let read_by_compilers = [INCLUDE_VARIABLES, COMPILER_VARIABLES, LOADER_VARIABLES].concat();
        for word in script.replace(';', " ").split_ascii_whitespace() {
            if let Some((name, _)) = word.split_once('=') {
                self.wrapper_sets_variables |=
                    read_by_compilers.contains(&name) || name.starts_with(prefix);
            }
        }
    }

    pub fn add_include_roots(&mut self, roots: impl IntoIterator<Item = PathBuf>) {
        for root in roots {
            let root = files::normalize(&root);
            if root.is_absolute() && root.is_dir() && !self.include_roots.contains(&root) {
                self.include_roots.push(root);
            }
        }
    }

    /// Like [`Self::add_variables`], for variables that add flags.
    pub fn add_flag_variables(&mut self, env: &Env, names: &[&'static str]) -> Result<()> {
        self.flag_variables.extend_from_slice(names);
        self.add_variables(env, names);
        for name in names {
            let Some(flags) = env.text(name) else { continue };
            Flags::check_no_hidden_input(&flags)?;
            self.user_flags.append(&mut flags.split_whitespace().map(str::to_owned).collect_vec());
        }
        Ok(())
    }

    pub fn add_variables(&mut self, env: &Env, names: &[&str]) {
        for name in names {
            if let Some(value) = env.text(name) {
                self.identity.add(name, value);
            }
        }
    }
}

/// `-march=native` makes the processor an input, which matters to a cache that machines share.
pub fn processor_if_native(flags: &[String]) -> KeyInputs {
    if !flags.iter().any(|flag| flag.contains("=native")) {
        return KeyInputs::default();
    }
    let mut first_core = String::new();
    for line in std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default().lines() {
        if line.is_empty() {
            break;
        }
        if ["model name", "flags", "Features", "CPU part"].iter().any(|key| line.starts_with(key)) {
            first_core.push_str(line);
        }
    }
    KeyInputs::default().with("processor", fingerprint(first_core))
}

/// The words of each command that a GCC-like driver prints under `-v` or `-###`.
pub fn driver_commands(output: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    for line in output.lines() {
        if line.starts_with(' ')
            && let Some(words) = shlex::split(line)
            && words.len() > 1
        {
            commands.push(words);
        }
    }
    commands
}

/// The folders that a GCC-like driver lists under `-v` as its search path for `#include <...>`.
fn searched_folders(output: &str) -> Vec<PathBuf> {
    let (mut folders, mut is_in_list) = (Vec::new(), false);
    for line in output.lines() {
        match line.strip_prefix(' ') {
            _ if !is_in_list => is_in_list = line.starts_with("#include <...>"),
            Some(folder) => folders.push(folder.into()),
            None => break,
        }
    }
    folders
}

/// Has Cargo watch the upper-case variables that a shell script reads.
fn watch_script(script: &str, env: &Env) {
    let mut rest = script;
    while let Some((_, after)) = rest.split_once('$') {
        let start = after.trim_start_matches('{');
        rest = start.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let name = &start[..start.len() - rest.len()];
        if matches!(name.as_bytes(), [b'A'..=b'Z', ..]) && name != "PATH" && name != "PWD" {
            env.watch(name);
        }
    }
}

/// The text of `program`, if it is a script.
fn script_text(program: &Path) -> Option<String> {
    let (mut file, mut start) = (File::open(program).ok()?, [0; 2]);
    file.read_exact(&mut start).ok().filter(|()| start == *b"#!")?;
    std::io::read_to_string(file).ok()
}

//! What a build does, as text that is equal for opsmith and for plain nvcc.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::settings::Output;
use super::world::World;
use crate::build_script::Finished;
use crate::toolkit::Toolkit;
use crate::{files, machine_code, process};

/// What docs/cache.md promises that `__DATE__` sees.
const START_OF_1980: &str = "315532800";

pub enum Product {
    /// The arguments with which a program links the operator.
    Library(Vec<OsString>),
    Modules(Vec<PathBuf>),
}

impl Product {
    /// Links as rustc would after these directives.
    pub fn of_directives(run: &Finished) -> Result<Self> {
        let mut arguments = Vec::new();
        for search in run.values("rustc-link-search") {
            arguments.push(format!("-L{}", search.strip_prefix("native=").unwrap_or(search)));
        }
        for library in run.values("rustc-link-lib") {
            let (kind, name) = library.split_once('=').unwrap_or(("dylib", library));
            let flag = match (kind.contains("+verbatim"), kind.starts_with("static")) {
                (true, _) => format!("-l:{name}"),
                (false, true) => format!("-l:lib{name}.a"),
                (false, false) => format!("-l{name}"),
            };
            match kind.contains("+whole-archive") {
                true => arguments.extend([
                    "-Wl,--whole-archive".into(),
                    flag,
                    "-Wl,--no-whole-archive".into(),
                ]),
                false => arguments.push(flag),
            }
        }
        if arguments.is_empty() {
            bail!("the script told Cargo to link nothing");
        }
        Ok(Self::Library(arguments.into_iter().map(OsString::from).collect()))
    }

    /// Compiles the real package into `into`, with one plain call for each unit.
    pub fn of_plain_compilers(
        world: &World,
        toolkit: &Toolkit,
        package: &Path,
        into: &Path,
    ) -> Result<Self> {
        let World { settings, machine, .. } = world;
        let command = |program| {
            let mut command = toolkit.command(program);
            command.current_dir(package).env("SOURCE_DATE_EPOCH", START_OF_1980);
            command.envs(&machine.variables).env_remove("NVCC_CCBIN");
            command
        };
        let nvcc = || {
            let mut nvcc = command(&machine.nvcc);
            nvcc.arg("-ccbin").arg(&machine.plain_cpp).args(&settings.nvcc_flags);
            nvcc
        };
        let host = |program, variable, flags: &[String]| {
            let mut compiler = command(program);
            compiler.args(machine.variables.get(variable)).args(flags);
            compiler
        };
        let (action, extension) = match settings.output {
            Output::Archive => ("c", "o"),
            Output::Module(kind) => (kind, kind),
        };

        files::reset_dir(into)?;
        let mut outputs = Vec::new();
        for source in world.sources.iter().map(Path::new) {
            let mut compiler = match source.extension().and_then(|it| it.to_str()) {
                Some("c") => host(&machine.plain_c, "CFLAGS", &settings.c_flags),
                Some("cpp") => host(&machine.plain_cpp, "CXXFLAGS", &settings.cpp_flags),
                _ => nvcc(),
            };
            let output = into
                .join(source.file_name().context("a unit is a file")?)
                .with_extension(extension);
            process::run(compiler.arg(format!("-{action}")).arg(source).arg("-o").arg(&output))?;
            outputs.push(output);
        }
        if settings.output != Output::Archive {
            return Ok(Self::Modules(outputs));
        }

        let search =
            toolkit.library_dirs().map(|dir| OsString::from(format!("-L{}", dir.display())));
        if settings.is_relocatable() {
            let linked = into.join("device_link.o");
            process::run(nvcc().arg("-dlink").args(&search).args(&outputs).arg("-o").arg(&linked))?;
            outputs.push(linked);
        }
        let libraries = ["-lcudadevrt", "-lcudart_static", "-lstdc++"].map(OsString::from);
        Ok(Self::Library(
            outputs.into_iter().map(OsString::from).chain(search).chain(libraries).collect(),
        ))
    }

    /// Clang before 16 ignores `SOURCE_DATE_EPOCH`, so its plain build prints today's date.
    pub fn with_promised_date(world: &World, behaviour: &str) -> Result<String> {
        let date =
            |when: &str| process::run(Command::new("date").args(["-d", when, "-u", "+%b %e %Y"]));
        let promised = world.machine.variables.get("SOURCE_DATE_EPOCH");
        let promised = promised.map_or(START_OF_1980, |seconds| seconds.as_ref());
        Ok(behaviour.replace(&date("now")?, &date(&format!("@{promised}"))?))
    }

    /// A library is judged by a program that links it: what that prints, and what it would load.
    pub fn behaviour(&self, toolkit: &Toolkit, home: &Path, scratch: &Path) -> Result<String> {
        let device_code =
            |path: &Path| machine_code::description(toolkit, path, &scratch.join("cubins"));
        match self {
            Self::Modules(modules) => modules.iter().map(|module| device_code(module)).collect(),
            Self::Library(arguments) => {
                let program = scratch.join("program");
                let mut link = toolkit.command("gcc");
                link.arg(home.join("caller.c")).args(arguments).args(["-ldl", "-lrt", "-lpthread"]);
                process::run(link.arg("-o").arg(&program))?;
                Ok(process::run(&mut toolkit.command(&program))? + &device_code(&program)?)
            }
        }
    }
}

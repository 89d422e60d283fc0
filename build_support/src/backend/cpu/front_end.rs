//! How the host compiler checks a C or C++ source against the bindings.

use crate::backend::Job;
use crate::bindings::check::Dialect;
use crate::bindings::check::front_end::{FrontEnd, Pass, Stage, without_defines};
use crate::resolve::host::Language;
use crate::sys::process::Invocation;

struct HostCompiler {
    command: Invocation,
    is_c: bool,
    is_msvc: bool,
}

pub fn new(job: Job, language: Language, command: Invocation) -> Box<dyn FrontEnd> {
    let (is_c, is_msvc) = (language == Language::C, job.machine.target.is_msvc());
    Box::new(HostCompiler { command, is_c, is_msvc })
}

impl FrontEnd for HostCompiler {
    fn rules(&self) -> &'static str {
        include_str!("front_end.rs")
    }

    fn dialect(&self) -> Dialect {
        match (self.is_c, self.is_msvc) {
            (true, false) => Dialect::GnuC,
            (true, true) => Dialect::MicrosoftC,
            (false, _) => Dialect::Cpp,
        }
    }

    fn extension(&self) -> &'static str {
        if self.is_c { "i" } else { "ii" }
    }

    fn preprocess(&self, _: Pass, source: &str, output: &str) -> Invocation {
        match self.is_msvc {
            true => self.command.clone().args(["-P", &format!("-Fi{output}"), source]),
            false => self.command.clone().args(["-E", "-o", output, source]),
        }
    }

    fn parse(&self, _: Pass, file: &str, _: bool) -> Vec<Stage> {
        let command = without_defines(self.command.clone());
        Stage::only(match self.is_msvc {
            true => command.args(["-Zs", if self.is_c { "-TC" } else { "-TP" }, file]),
            false => command.args(["-fsyntax-only", file]),
        })
    }
}

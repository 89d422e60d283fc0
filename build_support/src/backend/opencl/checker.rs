//! The compiler that checks OpenCL C at build time: clang, which needs no driver and no device.

use std::path::PathBuf;

use crate::cache::Cache;
use crate::engine::toolchain::Toolchain;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::process::Invocation;

pub const VARIABLE: &str = "OPSMITH_OPENCL_CC";

pub struct Checker {
    /// With the arguments that select the language.
    pub clang: Invocation,
    pub toolchain: Toolchain,
}

impl Checker {
    /// The checker, if there is one. One that is named but missing, or broken, is an error.
    pub fn find(env: &Env, cache: &Cache) -> Result<Option<Self>> {
        let Some(named) = env.text(VARIABLE) else {
            // Debian's PoCL brings a clang that has only its numbered name.
            let numbered = (13..=30).rev().map(|release| format!("clang-{release}"));
            let mut names = ["clang".to_owned()].into_iter().chain(numbered);
            return Ok(names.find_map(|name| Self::probe(env.which(name)?, env, cache).ok()));
        };
        if named == "off" {
            return Ok(None);
        }
        let program = env
            .which(&named)
            .ok_or_else(|| Error::new(format!("{VARIABLE}={named} is no program")));
        let checker = program.and_then(|program| Self::probe(program, env, cache));
        checker
            .map(Some)
            .map_err(|error| error.help(format!("set {VARIABLE} to a clang, or to `off`")))
    }

    fn probe(program: PathBuf, env: &Env, cache: &Cache) -> Result<Self> {
        // The portable target has every extension, so that no guarded code goes unchecked.
        let language = ["-xcl", "--target=spir64", "-Xclang", "-finclude-default-header"];
        let clang = Invocation::new(program).args(language);
        Ok(Self { toolchain: Toolchain::of_compiler(&clang, env, cache)?, clang })
    }
}

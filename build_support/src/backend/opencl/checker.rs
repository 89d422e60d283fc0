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
    /// The checker, if there is one. It is an error if [`VARIABLE`] names a missing or broken program.
    pub fn find(env: &Env, cache: &Cache) -> Result<Option<Self>> {
        let Some(named) = env.text(VARIABLE) else {
            return Ok(Self::on_path(env, cache));
        };
        if named == "off" {
            return Ok(None);
        }
        let checker = match env.which(&named) {
            Some(program) => Self::probe(program, env, cache),
            None => Err(Error::new(format!("{VARIABLE}={named} is no program"))),
        };
        match checker {
            Ok(checker) => Ok(Some(checker)),
            Err(error) => Err(error.help(format!("set {VARIABLE} to a clang, or to `off`"))),
        }
    }

    /// The first clang that works. Debian's PoCL brings a clang that has only a numbered name.
    fn on_path(env: &Env, cache: &Cache) -> Option<Self> {
        let mut names = vec!["clang".to_owned()];
        for release in (13..31).rev() {
            names.push(format!("clang-{release}"));
        }
        for name in names {
            if let Some(program) = env.which(name)
                && let Ok(checker) = Self::probe(program, env, cache)
            {
                return Some(checker);
            }
        }
        None
    }

    fn probe(program: PathBuf, env: &Env, cache: &Cache) -> Result<Self> {
        // The portable target has every extension, so that no guarded code goes unchecked.
        let language = ["-xcl", "--target=spir64", "-Xclang", "-finclude-default-header"];
        let clang = Invocation::new(program).args(language);
        Ok(Self { toolchain: Toolchain::of_compiler(&clang, env, cache)?, clang })
    }
}

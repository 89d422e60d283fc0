//! The one unit of an `opencl` operator: a check of its flat source, which makes no file.

use std::path::Path;

use super::checker::Checker;
use crate::backend::Job;
use crate::engine::unit::{Compiler, Recipe, Step, Unit};
use crate::sys::digest::fingerprint;
use crate::sys::error::Result;
use crate::sys::process::Invocation;

struct Check {
    clang: Invocation,
    source: Vec<u8>,
}

/// `copy` is where the user finds `source` after the build.
pub fn unit<'a>(
    job: Job<'a>,
    checker: &'a Checker,
    options: &[String],
    source: &[u8],
    copy: &Path,
) -> Unit<'a> {
    let mut unit = job.new_unit(&checker.toolchain, "the OpenCL program".into());
    let clang = checker.clang.clone().args(["-fsyntax-only"]).args(options);
    unit.add_flags(&clang.args);
    unit.key_inputs.add("its source", fingerprint(source));
    unit.by_hand = clang.clone().args([copy.display()]);
    unit.compiler = Box::new(Check { clang, source: source.to_vec() });
    unit
}

impl Compiler for Check {
    fn recipe(&self, unit: &Unit) -> Result<Recipe> {
        let file = format!("{}/program.cl", unit.dir);
        let invocation = self.clang.clone().args(["-MD", "-MF", &unit.depfile(), &file]);
        let steps = vec![Step::whole("check", invocation, unit, 0)];
        Ok(Recipe { given: vec![(file, self.source.clone())], steps, ..Recipe::default() })
    }

    fn advise(&self, _: &str) -> Vec<String> {
        vec![
            "if only a vendor's driver can compile this program, set `opencl.check = false`".into(),
        ]
    }
}

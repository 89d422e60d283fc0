//! The `opencl` back end: one program as text, which the driver compiles at run time.

mod check;
mod checker;
mod embed;
pub mod program;
mod settings;

use std::path::Path;
use std::sync::OnceLock;

use checker::Checker;
use settings::OpenclPolicy;

use super::{Backend, Builder, Description, Job};
use crate::engine::toolchain::Toolchain;
use crate::engine::unit::Unit;
use crate::plan::{Operator, SourcePath};
use crate::product::Embedded;
use crate::resolve::machine::Machine;
use crate::sys::error::Result;

type Found = OnceLock<Result<Option<Checker>>>;

pub struct Opencl;

impl Builder for Opencl {
    fn description(&self) -> &'static Description {
        &Description {
            keys: settings::KEYS,
            extensions: &["cl"],
            compiles_sources: false,
            rules: include_str!("check.rs"),
            ..Description::USUAL
        }
    }

    fn check_settings(&self, operator: &Operator) -> Result<()> {
        OpenclPolicy::of(operator).map(drop)
    }

    fn headers_in_plan(&self, operator: &Operator) -> Result<Vec<(SourcePath, String)>> {
        Ok(OpenclPolicy::of(operator)?.headers)
    }

    fn toolchain<'m>(&self, machine: &'m Machine) -> Option<&'m Toolchain> {
        Some(&machine.findings::<Found>(Backend::Opencl).get()?.as_ref().ok()?.as_ref()?.toolchain)
    }

    fn embed<'a>(
        &self,
        job: Job<'a>,
        dir: &Path,
        is_skipped: bool,
    ) -> Result<(Embedded, Option<Unit<'a>>)> {
        embed::embed(job, dir, is_skipped)
    }
}

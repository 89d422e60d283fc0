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
use crate::sys::document::Table;
use crate::sys::error::Result;

type Found = OnceLock<Result<Option<Checker>>>;

pub struct Opencl;

impl Builder for Opencl {
    fn description(&self) -> &'static Description {
        &Description {
            keys: &["opencl"],
            extensions: &["cl"],
            compiles_sources: false,
            rules: include_str!("check.rs"),
            ..Description::USUAL
        }
    }

    fn read_settings(&self, table: Table, operator: &mut Operator) -> Result<()> {
        operator.add_policy(OpenclPolicy::read(table.table("opencl", settings::KEYS)?)?);
        Ok(())
    }

    fn headers_in_plan<'a>(&self, operator: &'a Operator) -> &'a [(SourcePath, String)] {
        &operator.policy::<OpenclPolicy>().headers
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

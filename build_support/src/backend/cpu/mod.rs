//! The `cpu` back end: C and C++ through the host compiler. Other back ends use it for such sources.

pub mod front_end;
mod settings;
pub mod units;

use units::Additions;

use super::{Builder, Description, Job};
use crate::bindings::check::front_end::FrontEnd;
use crate::engine::unit::Unit;
use crate::plan::{Operator, SourcePath};
use crate::resolve::choice::Alternatives;
use crate::resolve::conditions::{Gpu, Settled};
use crate::resolve::host::Language;
use crate::resolve::machine::Machine;
use crate::resolver::{CandidateRejection, HostProfile};
use crate::sys::error::{Error, Result};
use crate::sys::process::Invocation;

pub struct Cpu;

impl Builder for Cpu {
    fn description(&self) -> &'static Description {
        &Description {
            keys: settings::KEYS,
            conditional_keys: settings::KEYS,
            reserved_flags: settings::RESERVED_FLAGS,
            extensions: &["c", "cc", "cpp", "cxx", "S"],
            rules: include_str!("units.rs"),
            ..Description::USUAL
        }
    }

    fn probe(&self, _: &mut Alternatives, machine: &Machine, _: &mut HostProfile) -> Result<bool> {
        Ok(machine.compiler(Language::C).is_ok())
    }

    fn explain(
        &self,
        reason: &CandidateRejection,
        _: &Operator,
        _: &HostProfile,
        machine: &Machine,
    ) -> Option<Error> {
        match reason {
            CandidateRejection::BackendNotSupported { .. } => machine.compiler(Language::C).err(),
            _ => None,
        }
    }

    fn uses_cpp(&self, settled: &Settled) -> bool {
        settled.compiles.iter().any(|it| Language::of(&it.source) != Some(Language::C))
    }

    fn front_end<'a>(
        &self,
        job: Job<'a>,
        source: &SourcePath,
        compiler: Invocation,
    ) -> Option<Box<dyn FrontEnd + 'a>> {
        Some(front_end::new(job, Language::of(source)?, compiler))
    }

    fn unit<'a>(&self, job: Job<'a>, source: &SourcePath, _: &[Gpu]) -> Result<Unit<'a>> {
        let additions = Additions { include_dirs: Vec::new(), flags: job.settings.flags.clone() };
        units::unit(job, source, Language::of(source).unwrap_or(Language::Cpp), additions)
    }
}

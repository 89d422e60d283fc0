//! One operator that is to be built from source, as its back end sees it.

use super::Builder;
use crate::bundle::Manifest;
use crate::engine::sandbox::{Sandbox, View};
use crate::engine::toolchain::Toolchain;
use crate::engine::unit::{self, Unit};
use crate::plan::{Operator, Settings, SourcePath, unit_name};
use crate::resolve::conditions::{Compile, Settled};
use crate::resolve::machine::Machine;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::{Error, Result};

#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub operator: &'a Operator,
    pub settled: &'a Settled,
    /// The settings that all sources share, or after [`Job::for_compile`] those of one compile.
    pub settings: &'a Settings,
    pub manifest: &'a Manifest,
    pub sandbox: &'a Sandbox<'a>,
    pub machine: &'a Machine<'a>,
    /// Device code is then compressed, since a bundle is downloaded and hashed.
    pub is_for_bundle: bool,
    /// From [`Job::rules_of`].
    pub rules: Fingerprint,
}

impl<'a> Job<'a> {
    /// A hash of opsmith's code that decides what the units of `operator` come to.
    pub fn rules_of(operator: &Operator) -> Fingerprint {
        let own = operator.backend.description().rules;
        let shared = concat!(include_str!("job.rs"), include_str!("clock.rs"));
        fingerprint([env!("CARGO_PKG_VERSION"), unit::RULES, shared, own].concat())
    }

    pub fn builder(self) -> &'static dyn Builder {
        self.operator.backend.builder()
    }

    pub fn for_compile(self, compile: &'a Compile) -> Self {
        Self { settings: &compile.settings, ..self }
    }

    /// A unit for each of the operator's compiles, in their order.
    pub fn units(self) -> Result<Vec<Unit<'a>>> {
        if self.is_for_bundle
            && let Some(variable) = self.builder().variable_with_flags(self.machine.env)
        {
            return Err(Error::new(format!("{variable} adds flags that a bundle cannot record"))
                .help("unset it while packing, or move the flags into the plan"));
        }
        let mut units = Vec::new();
        for compile in &self.settled.compiles {
            let job = self.for_compile(compile);
            units.push(self.builder().unit(job, &compile.source, &compile.gpus)?);
        }
        Ok(units)
    }

    /// A unit of this operator, with no steps and no outputs yet.
    pub fn new_unit(self, toolchain: &'a Toolchain, name: String) -> Unit<'a> {
        let mut unit = Unit::new(self.sandbox, toolchain, name, self.rules, self.machine.target);
        unit.user_flags.extend_from_slice(&self.settings.flags);
        unit
    }

    /// Like [`Self::new_unit`], with one output, and with `source` and all that it reaches in the key.
    pub fn unit_of_source(
        self,
        toolchain: &'a Toolchain,
        source: &SourcePath,
        extension: &str,
    ) -> Unit<'a> {
        let mut unit = self.new_unit(toolchain, unit_name(source, &self.settings.instance));
        unit.source = Some(source.clone());
        unit.add_output(source.stem(), extension);
        self.sandbox.describe(source, &mut unit.key_inputs);
        unit
    }

    /// This operator's own among the `units` of all operators. The first ones are those of its
    /// compiles, in order.
    pub fn own<'u>(self, units: &'u [Unit<'u>]) -> Vec<&'u Unit<'u>> {
        let mut own = Vec::new();
        for unit in units {
            if unit.sandbox.owner == self.sandbox.owner {
                own.push(unit);
            }
        }
        own
    }

    pub fn object_extension(self) -> &'static str {
        if self.machine.target.is_msvc() { "obj" } else { "o" }
    }

    /// `-I` for each include folder, as the sandbox or the package has it.
    pub fn include_flags(self, view: View) -> Vec<String> {
        let mut flags = Vec::new();
        for dir in &self.settings.include_dirs {
            flags.push(format!("-I{}", self.sandbox.spell(dir, view)));
        }
        flags
    }
}

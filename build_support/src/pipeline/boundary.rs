//! Checks the bindings against the sources, in parallel with compiling, and reports mismatches.

use super::{Goal, Pipeline};
use crate::backend::Job;
use crate::bindings::check::{self, Bodies};
use crate::engine::record::{Progress, UnitRecord};
use crate::engine::unit::Unit;
use crate::sys::error::{Error, Result};

impl<'a> Pipeline<'a> {
    /// The checks that the sources of `jobs` need. A bundle was checked when it was packed.
    pub(super) fn checks<'j>(
        self,
        jobs: &[Job<'j>],
        units: &[Unit<'j>],
        bodies: Bodies,
    ) -> Result<Vec<Unit<'j>>>
    where
        'a: 'j,
    {
        let mut checks = Vec::new();
        for &job in jobs.iter().filter(|_| self.goal != Goal::Skip) {
            let name = &job.operator.name;
            let compiles_sources = job.own(units).iter().any(|unit| !unit.outputs.is_empty());
            if let Some(rust) =
                self.verified.bindings.sections.get(name).filter(|_| compiles_sources)
            {
                checks.extend(check::checks(
                    job,
                    &self.verified.surveys[name],
                    rust,
                    units,
                    bodies,
                )?);
            }
        }
        Ok(checks)
    }

    /// Runs `units` and their checks as one graph.
    pub(super) fn run_with_checks<'j>(
        self,
        jobs: &[Job<'j>],
        units: &mut Vec<Unit<'j>>,
        on_progress: &mut dyn FnMut(&Progress),
    ) -> Result<Vec<UnitRecord>>
    where
        'a: 'j,
    {
        let compiles = units.len();
        units.extend(self.checks(jobs, units, Bodies::Dropped)?);
        let mut result = self.runner.run(units, on_progress);
        units.truncate(compiles);
        let output = result.as_ref().err().map(Error::to_string).unwrap_or_default();
        if output.contains(check::NAME) && check::findings(&output).is_empty() {
            // Either a source is broken, in which case compiling it gives the clearest error,
            // or its check needs the functions' bodies.
            let mut records = self.runner.run(units, on_progress)?;
            result = self.runner.run(&self.checks(jobs, units, Bodies::Kept)?, on_progress);
            if let Ok(checked) = &mut result {
                records.append(checked);
                result = Ok(records);
            }
        }
        let mut records = result.map_err(name_mismatches)?;
        // A check's warnings repeat those from compiling the same source.
        records[compiles..].iter_mut().for_each(|record| record.log.clear());
        Ok(records)
    }
}

/// Puts the assertions that failed, if any did, in place of the compilers' output.
fn name_mismatches(error: Error) -> Error {
    let output = error.to_string();
    let findings = check::findings(&output);
    if findings.is_empty() {
        return error;
    }
    Error::new("the compiled code does not match its Rust bindings")
        .details(findings)
        .help("make each function's definition agree with the header; including the header in its source keeps them so")
        .help("give each type one layout for every compiler: bindings are made without `__CUDACC__`, `__CUDA_ARCH__` and the macros that a source defines")
}

//! Runs the checks of the bindings beside the compiles, and words what they find.

use super::{Goal, Pipeline};
use crate::base::error::{Error, Result};
use crate::graph::{Job, Unit, boundary};
use crate::run::record::{Progress, UnitRecord};

impl<'a> Pipeline<'a> {
    /// The checks that the sources of `jobs` need. A bundle had its own when it was packed.
    pub(super) fn checks<'j>(self, jobs: &[Job<'j>], units: &[Unit<'j>]) -> Result<Vec<Unit<'j>>>
    where
        'a: 'j,
    {
        let mut checks = Vec::new();
        for &job in jobs.iter().filter(|_| self.goal != Goal::Skip) {
            let name = &job.operator.name;
            let compiles_sources = job.own(units).any(|unit| !unit.outputs.is_empty());
            if let Some(rust) =
                self.verified.bindings.sections.get(name).filter(|_| compiles_sources)
            {
                checks.extend(boundary::checks(job, &self.verified.surveys[name], rust, units)?);
            }
        }
        Ok(checks)
    }

    /// Runs `units` and `checks` as one graph.
    pub(super) fn run_with_checks<'j>(
        self,
        units: &mut Vec<Unit<'j>>,
        checks: Vec<Unit<'j>>,
        on_progress: &mut dyn FnMut(&Progress),
    ) -> Result<Vec<UnitRecord>> {
        let compiles = units.len();
        units.extend(checks);
        let result = self.runner.run(units, on_progress);
        units.truncate(compiles);
        let error = match result {
            Ok(mut records) => {
                // Whatever a check had to say of a source, its compile has said too.
                records[compiles..].iter_mut().for_each(|record| record.log.clear());
                return Ok(records);
            }
            Err(error) => error,
        };
        let output = error.to_string();
        if !output.contains(boundary::NAME) {
            return Err(error);
        }
        let findings = boundary::findings(&output);
        if findings.is_empty() {
            // A source that does not compile fails its check too, which would only be an echo.
            self.runner.run(units, on_progress)?;
            return Err(error);
        }
        Err(Error::new("the compiled code does not match its Rust bindings")
            .details(findings)
            .help("make each function's definition agree with the header; including the header in its source keeps them so")
            .help("give each type one layout for every compiler: bindings are made without `__CUDACC__`, `__CUDA_ARCH__` and the macros that a source defines"))
    }
}

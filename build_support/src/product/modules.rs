//! PTX, cubin and fatbin outputs: one embedded GPU module for each source.

use std::path::PathBuf;

use super::Layout;
use crate::backend::Job;
use crate::engine::unit::Unit;
use crate::lock::survey::Survey;
use crate::plan::{Operator, unit_name};
use crate::resolve::conditions::Compile;
use crate::sys::collections::{Map, sort};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::text::{Names, identifier};

/// A GPU module.
pub struct Module {
    /// A lower-case Rust identifier.
    pub name: String,
    pub file: PathBuf,
    pub kernels: Vec<String>,
}

impl Module {
    /// A GPU module for each of an operator's compiles. The modules are empty if no unit was run.
    pub fn all(job: Job, survey: &Survey, units: &[Unit], layout: &Layout) -> Result<Vec<Self>> {
        let (units, names, mut modules) = (job.own(units), names(job.operator, survey), Vec::new());
        for (index, Compile { source, settings, .. }) in job.settled.compiles.iter().enumerate() {
            let unit = units.get(index).copied();
            let bytes = match unit {
                Some(unit) => files::read(&job.sandbox.dir.join(&unit.outputs[0]))?,
                None => Vec::new(),
            };
            let kernels = job.builder().kernel_names(job, source, unit)?;
            let name = &names[&unit_name(source, &settings.instance)];
            modules.push(Self::write(layout, job.operator, name, &bytes, kernels)?);
        }
        Ok(modules)
    }

    /// Puts `bytes` where the generated code includes them from.
    pub(super) fn write(
        layout: &Layout,
        operator: &Operator,
        name: &str,
        bytes: &[u8],
        mut kernels: Vec<String>,
    ) -> Result<Self> {
        let name = lower_case_identifier(name);
        let file = layout.modules.join(&operator.name).join(format!("{name}.{}", operator.output));
        files::write(&file, bytes)?;
        sort(&mut kernels);
        kernels.dedup();
        Ok(Self { name, file, kernels })
    }
}

/// A name for each unit that the operator could have, by the unit's name. It is the source's stem, or
/// its path where stems collide, followed by the instance's defines.
fn names(operator: &Operator, survey: &Survey) -> Map<String, String> {
    let mut stems = Map::<String, usize>::new();
    for source in survey.units.keys() {
        *stems.or_default(lower_case_identifier(source.stem())) += 1;
    }
    let mut taken =
        Names::without(&["_", "archs", "backend", "plan_digest", "self", "super", "crate"]);
    let mut names = Map::new();
    for source in survey.units.keys() {
        let mut name = lower_case_identifier(source.stem());
        if stems[&name] > 1 {
            name = lower_case_identifier(&format!("{}/{}", source.parent(), source.stem()));
        }
        for instance in operator.instances_of(source) {
            let mut name = name.clone();
            for define in instance {
                name = lower_case_identifier(&format!("{name}_{define}"));
            }
            names.insert(unit_name(source, instance), taken.take(name));
        }
    }
    names
}

fn lower_case_identifier(text: &str) -> String {
    identifier(text).to_ascii_lowercase()
}

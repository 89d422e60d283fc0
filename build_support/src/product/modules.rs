//! PTX, cubin and fatbin outputs: one embedded module for each source.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::Layout;
use crate::backend::Job;
use crate::engine::unit::Unit;
use crate::lock::survey::Survey;
use crate::plan::{Operator, SourcePath};
use crate::sys::error::Result;
use crate::sys::files;
use crate::sys::text::{Names, identifier};

pub struct Module {
    /// A lower-case Rust identifier.
    pub name: String,
    pub file: PathBuf,
    pub kernels: Vec<String>,
}

impl Module {
    /// A module for each of an operator's sources. Where no unit was run they are empty.
    pub fn all(job: Job, survey: &Survey, units: &[Unit], layout: &Layout) -> Result<Vec<Self>> {
        let units: BTreeMap<_, _> = job.settled.sources.keys().zip(job.own(units)).collect();
        let mut modules = Vec::new();
        for (source, name) in Self::names(survey.units.keys()) {
            if job.settled.sources.contains_key(source) {
                let unit = units.get(source).copied();
                let read = |unit: &Unit| files::read(&job.sandbox.dir.join(&unit.outputs[0]));
                let bytes = unit.map_or(Ok(Vec::new()), read)?;
                let kernels = job.builder().kernel_names(job, source, unit)?;
                modules.push(Self::write(layout, job.operator, &name, &bytes, kernels)?);
            }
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
        let name = identifier(name).to_lowercase();
        let file = layout.modules.join(&operator.name).join(format!("{name}.{}", operator.output));
        files::write(&file, bytes)?;
        kernels.sort();
        kernels.dedup();
        Ok(Self { name, file, kernels })
    }

    /// A name for each of an operator's sources: its stem, or its path where stems collide.
    fn names<'a>(
        sources: impl Iterator<Item = &'a SourcePath> + Clone,
    ) -> Vec<(&'a SourcePath, String)> {
        let plain = |text: &str| identifier(text).to_lowercase();
        let mut stems = BTreeMap::<_, usize>::new();
        sources.clone().for_each(|source| *stems.entry(plain(source.stem())).or_default() += 1);
        let mut names =
            Names::without(&["_", "archs", "backend", "plan_digest", "self", "super", "crate"]);
        let name = |source: &'a SourcePath| match plain(source.stem()) {
            stem if stems[&stem] == 1 => (source, names.take(stem)),
            _ => (source, names.take(plain(&format!("{}/{}", source.parent(), source.stem())))),
        };
        sources.map(name).collect()
    }
}

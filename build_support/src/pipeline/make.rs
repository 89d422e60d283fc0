//! Makes every product: all operators' units in one graph, then each operator's archive or modules.

use super::{Goal, Pipeline};
use crate::backend::Job;
use crate::bindings::check::Bodies;
use crate::engine::record::{Progress, UnitRecord};
use crate::engine::sandbox::Sandbox;
use crate::engine::unit::Unit;
use crate::plan::Output;
use crate::product::archive::{self, Archives};
use crate::product::isolation::Isolator;
use crate::product::{Embedded, Module, Product, link_names};
use crate::resolve::decision::{Decision, FromSource, Provider};
use crate::sys::collections::{CollectVec, Map, sort_by};
use crate::sys::error::{Error, Result};

pub(super) struct Made<'a> {
    pub products: Vec<Product<'a>>,
    pub units: Vec<UnitRecord>,
    /// The archives are prepared, but not yet written.
    archives: Archives<'a>,
}

impl<'a> Pipeline<'a> {
    pub(super) fn make(self, on_progress: &mut dyn FnMut(&Progress)) -> Result<Made<'a>> {
        let sandboxes = self.sources().map(|source| self.sandbox(source)).collect_vec();
        let jobs = self.sources().zip(&sandboxes).map(|pair| self.job(pair)).collect_vec();
        let (mut units, mut programs) = (Vec::new(), Map::new());
        for &job in &jobs {
            if let Some((program, check)) = self.embed(job)? {
                programs.insert(&job.operator.name, program);
                units.extend(check);
            } else if self.goal != Goal::Skip {
                units.extend(job.units()?);
            }
        }
        let records = match self.goal {
            Goal::Skip => Vec::new(),
            Goal::Explain => {
                units.extend(self.checks(&jobs, &units, Bodies::Dropped)?);
                self.runner.explain(&units)
            }
            Goal::Build | Goal::Pack { .. } => self.compile(&jobs, &mut units, on_progress)?,
        };

        let mut products = Vec::new();
        for (source, &job) in self.sources().zip(&jobs) {
            let mut product = Product::new(source.operator, source.manifest.clone());
            match (programs.remove(&job.operator.name), self.goal, job.operator.output) {
                (Some(program), ..) => product.embedded = program,
                (_, Goal::Explain, _) | (_, Goal::Skip, Output::Archive) => {}
                (.., Output::Archive) => product.take_objects(job, &units, self.layout),
                _ => product.modules = Module::all(job, source.survey, &units, self.layout)?,
            }
            products.push(product);
        }
        products.extend(self.unpack()?);
        sort_by(&mut products, &|a, b| a.operator.module().cmp(&b.operator.module()));
        let isolator = Isolator {
            package: &self.context.package.name,
            bindings: &self.verified.bindings,
            layout: self.layout,
            machine: self.machine,
            is_packing: matches!(self.goal, Goal::Pack { .. }),
        };
        let archives = Archives::prepare(&mut products, &isolator)?;
        Ok(Made { products, units: records, archives })
    }

    fn sources(self) -> impl Iterator<Item = &'a FromSource<'a>> {
        self.decisions.iter().filter_map(Decision::source)
    }

    fn sandbox(self, FromSource { operator, survey, .. }: &FromSource<'a>) -> Sandbox<'a> {
        let (parent, package) = (&self.layout.sandboxes, &self.context.package.name);
        Sandbox::new(parent, package, operator, survey, self.roots)
    }

    fn job<'j>(self, (source, sandbox): (&'j FromSource<'j>, &'j Sandbox<'j>)) -> Job<'j>
    where
        'a: 'j,
    {
        let FromSource { operator, settled, manifest, .. } = source;
        let is_for_bundle = matches!(self.goal, Goal::Pack { .. });
        Job {
            operator,
            settled,
            settings: &settled.shared,
            manifest,
            sandbox,
            machine: self.machine,
            is_for_bundle,
            rules: Job::rules_of(operator),
        }
    }

    /// The program is written before its check, so that users can repeat a failed check by hand.
    fn embed(self, job: Job) -> Result<Option<(Embedded, Option<Unit>)>> {
        if !job.operator.backend.description().compiles_sources {
            let dir = self.layout.modules.join(&job.operator.name);
            let (program, check) = job.builder().embed(job, &dir, self.goal == Goal::Skip)?;
            if self.goal != Goal::Explain {
                program.write()?;
            }
            return Ok(Some((program, check)));
        }
        Ok(None)
    }

    /// Runs `units`, and then any units that join their results, such as a device link.
    /// The joining units are appended to `units`.
    fn compile<'j>(
        self,
        jobs: &[Job<'j>],
        units: &mut Vec<Unit<'j>>,
        on_progress: &mut dyn FnMut(&Progress),
    ) -> Result<Vec<UnitRecord>>
    where
        'a: 'j,
    {
        let mut records = self.run_with_checks(jobs, units, on_progress)?;
        let mut links = Vec::new();
        for &job in jobs {
            links.extend(job.builder().joining_unit(job, units)?);
        }
        records.extend(self.runner.run(&links, on_progress)?);
        units.extend(links);
        Ok(records)
    }

    fn unpack(self) -> Result<Vec<Product<'a>>> {
        let mut products = Vec::new();
        for decision in self.decisions {
            if let Provider::Prebuilt(operator, bundle) = &decision.provider {
                products.push(match self.goal {
                    Goal::Explain => Product::new(operator, bundle.manifest.clone()),
                    _ => Product::unpack(operator, bundle, self.layout, &self.context.target)?,
                });
            }
        }
        Ok(products)
    }

    /// Writes the archives, and checks that they define what the bindings declare.
    pub(super) fn archive(self, made: &Made) -> Result<()> {
        made.archives.write(&made.products, &self.verified.bindings, self.machine)?;
        let archives = made.products.iter().filter_map(|it| it.archive.as_deref()).collect_vec();
        // Where a `when` block leaves a source out, its functions are meant to be absent.
        let is_whole = |FromSource { operator, settled, .. }: &&FromSource| {
            operator.output == Output::Archive && settled.has_every_source
        };
        Error::all(self.sources().filter(is_whole).filter_map(|FromSource { operator, .. }| {
            let product = made.products.iter().find(|it| it.operator.name == operator.name)?;
            let mut declared = self.verified.bindings.functions(&operator.name);
            declared.retain(|name| link_names::find(&product.link_names, name).is_none());
            archive::check_defined(operator, &declared, &archives).err()
        }))
    }
}

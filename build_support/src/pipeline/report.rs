//! Reports the result of a build to the user and to Cargo.

use super::make::Made;
use super::{Goal, Outcome, Pipeline};
use crate::emit::directives::Directives;
use crate::emit::receipt::{Module, Receipt, Supplied};
use crate::emit::{exports, link, warnings};
use crate::engine::record::State;
use crate::plan::SourcePath;
use crate::product::Product;
use crate::sys::collections::{CollectVec, Set};
use crate::sys::error::Result;
use crate::sys::text::strings;

impl Pipeline<'_> {
    /// This reads no archive, so it can run while the archives are written.
    pub(super) fn report(self, made: &Made) -> Result<Outcome> {
        let count = |state| made.units.iter().filter(|unit| unit.state == state).count();
        let warnings = self.warnings(made)?;
        let mut directives = Directives::default();
        if self.goal == Goal::Build {
            link::link(&made.products, self.layout, self.machine, &mut directives)?;
        }
        let receipt = self.receipt(made);
        warnings.iter().for_each(|warning| directives.warn(warning));
        self.tell_cargo(&made.products, &mut directives);
        self.watch(&mut directives)?;
        Ok(Outcome {
            plan_digest: self.verified.lock.digest(),
            receipt,
            directives,
            warnings,
            built: count(State::Built),
            reused: count(State::Reused),
            archives: made
                .products
                .iter()
                .filter_map(|product| product.archive.clone())
                .collect_vec(),
            bundles: Vec::new(),
        })
    }

    fn warnings(self, made: &Made) -> Result<Vec<String>> {
        let mut all = warnings::of_decisions(self.decisions);
        if self.goal == Goal::Build {
            for product in &made.products {
                all.extend(product.manifest.backend.builder().warning(product, self.machine)?);
            }
        }
        if self.context.cache.met_stalled_build() {
            all.push("another build that shares the cache seems to be suspended, so this one did that build's steps too".into());
        }
        all.extend(warnings::of_compilers(&made.units));
        Ok(all)
    }

    fn receipt(self, Made { products, units, .. }: &Made) -> Receipt {
        let mut receipt = Receipt::new(&self.context.package, self.machine, self.runner.elapsed());
        receipt.plan_digest = self.verified.lock.digest().to_string();
        receipt.skipped = self.goal == Goal::Skip;
        receipt.jobs = self.runner.slots.limit;
        for decision in self.decisions {
            let mut module = Module::new(decision, products, units);
            if let Some(product) =
                products.iter().find(|it| it.operator.module() == decision.module)
            {
                let survey = &self.verified.surveys[&product.operator.name];
                module.supplied = Supplied::new(product.operator, survey, self.roots);
            }
            receipt.operators.push(module);
        }
        receipt
    }

    fn tell_cargo(self, products: &[Product], out: &mut Directives) {
        for operator in &self.plan.operators {
            operator.marker_cfgs().iter().for_each(|cfg| out.declare_cfg(cfg));
            for effects in operator.effects() {
                effects.cfg.iter().for_each(|cfg| out.declare_cfg(cfg));
            }
        }
        for product in products {
            product.operator.marker_cfgs().iter().for_each(|cfg| out.set_cfg(cfg));
            product.manifest.cfg.iter().for_each(|cfg| out.set_cfg(cfg));
        }
        if exports::has_links(&self.context.env) {
            for (key, value) in self.metadata(products) {
                if !self.exports.contains_key(key) {
                    out.metadata(key, value);
                }
            }
            for (key, value) in self.exports {
                out.metadata(key, value);
            }
        }
    }

    /// What the build scripts of dependent crates learn through `links`, unless `[export]` replaces it.
    fn metadata(self, products: &[Product]) -> [(&'static str, String); 5] {
        let (mut include, mut archs) = (Vec::new(), Set::default());
        for Product { operator, manifest, .. } in products {
            let mut dirs = operator.bindings.iter().map(SourcePath::parent).collect_vec();
            dirs.extend_from_slice(&operator.include_dirs);
            for dir in &dirs {
                include.extend(self.roots.on_disk(dir));
            }
            archs.extend(manifest.architectures());
        }
        include.dedup();
        [
            ("root", self.plan.root().display().to_string()),
            (
                "include",
                std::env::join_paths(include).unwrap_or_default().to_string_lossy().into_owned(),
            ),
            ("lib", self.layout.libraries.display().to_string()),
            (
                "operators",
                strings(products.iter().map(|product| product.operator.module())).join(","),
            ),
            ("archs", strings(archs).join(",")),
        ]
    }
}

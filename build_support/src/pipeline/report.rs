//! Tells the user and Cargo what came of a build.

use std::collections::BTreeSet;

use super::make::Made;
use super::{Goal, Outcome, Pipeline};
use crate::emit::directives::Directives;
use crate::emit::receipt::{Module, Receipt};
use crate::emit::{link, warnings};
use crate::engine::record::State;
use crate::plan::SourcePath;
use crate::product::Product;
use crate::sys::error::Result;
use crate::sys::text::strings;

impl Pipeline<'_> {
    /// It reads no archive, so those may still be being written.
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
            archives: made.products.iter().filter_map(|product| product.archive.clone()).collect(),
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
            receipt.operators.push(Module::new(decision, products, units));
        }
        receipt
    }

    fn tell_cargo(self, products: &[Product], out: &mut Directives) {
        for operator in &self.plan.operators {
            let conditional = operator.effects().flat_map(|effects| &effects.cfg);
            operator.marker_cfgs().iter().chain(conditional).for_each(|cfg| out.declare_cfg(cfg));
        }
        for product in products {
            product
                .operator
                .marker_cfgs()
                .iter()
                .chain(&product.manifest.cfg)
                .for_each(|cfg| out.set_cfg(cfg));
        }
        if self.context.env.unwatched("CARGO_MANIFEST_LINKS").is_some() {
            self.metadata(products).iter().for_each(|(key, value)| out.metadata(key, value));
        }
    }

    /// What the build scripts of dependent crates learn through `links`.
    fn metadata(self, products: &[Product]) -> [(&'static str, String); 5] {
        let header_dirs = |product: &Product| -> Vec<SourcePath> {
            product
                .operator
                .bindings
                .iter()
                .map(SourcePath::parent)
                .chain(product.operator.include_dirs.iter().cloned())
                .collect()
        };
        let mut include: Vec<_> = products
            .iter()
            .flat_map(header_dirs)
            .flat_map(|dir| self.roots.on_disk(&dir))
            .collect();
        include.dedup();
        let archs: BTreeSet<_> =
            products.iter().flat_map(|it| it.manifest.architectures()).collect();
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

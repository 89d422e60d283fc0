//! Fills in the receipt from the decisions, products and units of a build.

use std::path::PathBuf;
use std::time::Duration;

use super::{Candidate, Module, Operator, Origin, Receipt, Step, Supplied, Unit, VERSION};
use crate::backend::Backend;
use crate::cargo::Package;
use crate::engine::record::{StepRecord, UnitRecord};
use crate::lock::roots::Roots;
use crate::lock::supplied;
use crate::lock::survey::Survey;
use crate::plan;
use crate::product::Product;
use crate::resolve::decision::{Decision, FromSource, Provider};
use crate::resolve::machine::Machine;
use crate::sys::json::seconds;
use crate::sys::text::strings;

impl Receipt {
    /// Describes the machine. The fields from `plan_digest` on are left for the caller to fill.
    pub(crate) fn new(package: &Package, machine: &Machine, elapsed: Duration) -> Self {
        let mut receipt = Self {
            receipt_version: VERSION,
            opsmith: env!("CARGO_PKG_VERSION").to_owned(),
            package: package.name.clone(),
            target: machine.target.triple.clone(),
            toolchain: None,
            environment: Default::default(),
            cache: machine.cache.dir().map(PathBuf::from),
            seconds: seconds(elapsed),
            plan_digest: String::new(),
            skipped: false,
            jobs: 0,
            operators: Vec::new(),
        };
        for backend in Backend::ALL {
            backend.builder().describe(machine, &mut receipt);
        }
        receipt
    }
}

impl Module {
    pub(crate) fn new(decision: &Decision, products: &[Product], units: &[UnitRecord]) -> Self {
        let product = products.iter().find(|product| product.operator.module() == decision.module);
        let (origin, architectures_from) = match &decision.provider {
            Provider::Source(source) => {
                (Origin::Source, source.chosen_by.map(|from| from.to_string()))
            }
            Provider::Prebuilt(_, bundle) => {
                (Origin::Prebuilt, Some(bundle.path.display().to_string()))
            }
            Provider::LeftOut => (Origin::LeftOut, None),
        };
        let note = decision.source().and_then(FromSource::left_out_note);
        let mut notes = Vec::from_iter(note.or_else(|| product?.embedded.note.clone()));
        notes.extend(decision.toolkit_note());
        let mut candidates = Vec::new();
        for verdict in &decision.verdicts {
            candidates.push(Candidate {
                id: verdict.id.clone(),
                backend: verdict.backend,
                prebuilt: verdict.is_prebuilt,
                fit: verdict.fit.to_string(),
                rejections: strings(&verdict.rejections),
            });
        }
        Self {
            module: decision.module.clone(),
            operator: product.map(|product| Operator::new(product, units)),
            origin,
            architectures_from,
            supplied: None,
            notes,
            candidates,
        }
    }
}

impl Supplied {
    pub(crate) fn new(operator: &plan::Operator, survey: &Survey, roots: &Roots) -> Option<Self> {
        let mut record = Self {
            digest: supplied::digest(operator, survey)?.to_string(),
            defines: strings(&operator.computed_defines),
            trees: Default::default(),
            files: Default::default(),
        };
        for name in &operator.supplied_trees {
            if let Ok(dir) = roots.tree(name) {
                record.trees.insert(name.clone(), dir.display().to_string());
            }
        }
        for path in &supplied::reached(operator, survey) {
            record.files.insert(path.to_string(), survey.files[path].sha256.to_string());
        }
        Some(record)
    }
}

impl Operator {
    fn new(product: &Product, all_units: &[UnitRecord]) -> Self {
        let (mut modules, mut units) = (Vec::new(), Vec::new());
        for module in &product.modules {
            modules.push(module.file.clone());
        }
        for (path, _) in &product.embedded.files {
            modules.push(path.clone());
        }
        for record in all_units {
            if record.operator == product.operator.name {
                units.push(Unit::new(record));
            }
        }
        Self {
            name: product.operator.name.clone(),
            backend: product.manifest.backend,
            output: product.operator.output.to_string(),
            plan_digest: product.manifest.plan_digest.to_string(),
            architectures: product.manifest.architectures(),
            images: strings(&product.manifest.images),
            cfg: strings(&product.manifest.cfg),
            archive: product.archive.clone(),
            modules,
            checked_by: product.embedded.checked_by.clone(),
            units,
        }
    }
}

impl Unit {
    fn new(record: &UnitRecord) -> Self {
        let mut steps = Vec::new();
        for step in &record.steps {
            steps.push(Step::new(step));
        }
        Self {
            name: record.name.clone(),
            source: record.source.clone(),
            state: record.state,
            reason: record.reason.clone(),
            plain_because: record.remark.clone(),
            command: record.by_hand.words(),
            compile_seconds: seconds(record.compile_time),
            steps,
            kernels: record.backend.builder().kernels_in(&record.log),
        }
    }
}

impl Step {
    fn new(record: &StepRecord) -> Self {
        Self {
            name: record.label.clone(),
            stage: record.stage.to_string(),
            ran: record.ran,
            reason: record.reason.to_string(),
            command: record.command.clone(),
            after: record.after.clone(),
            slot: record.slot,
            start: seconds(record.start),
            seconds: seconds(record.time),
            peak_memory: record.peak_memory,
        }
    }
}

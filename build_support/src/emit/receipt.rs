//! The receipt: what a build did and why. These structs are the fields of its JSON file.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use crate::backend::Backend;
use crate::cache::key::KeyInputs;
use crate::cargo::Package;
pub use crate::engine::record::State;
use crate::engine::record::{StepRecord, UnitRecord};
use crate::product::Product;
use crate::resolve::decision::{Decision, FromSource, Way};
use crate::resolve::machine::Machine;
use crate::sys::digest::Fingerprint;
use crate::sys::json::{JsonValue, ToJson, json_objects, json_values, seconds};
use crate::sys::text::{serde_as_text, strings, words};

pub const FILE: &str = "opsmith-receipt.json";
pub const VERSION: u32 = 1;

words! {
    /// Where a module comes from.
    pub enum Origin {
        Source = "source",
        Prebuilt = "prebuilt",
        LeftOut = "left out",
    }
}

serde_as_text!(Origin);
json_values!(Origin, State, Backend => |word| word.to_string());

json_objects! {
    pub struct Receipt {
        pub receipt_version: u32,
        /// The version of the library that made the build.
        pub opsmith: String,
        pub package: String,
        pub target: String,
        /// The CUDA toolkit, if the build used one.
        pub toolchain: Option<Toolchain>,
        /// The variables that were set and that change what nvcc does.
        pub environment: BTreeMap<String, String>,
        pub cache: Option<PathBuf>,
        pub seconds: f64,
        pub plan_digest: String,
        /// Whether `OPSMITH_SKIP` or docs.rs turned compiling off.
        pub skipped: bool,
        /// The most compilers that could run at once.
        pub jobs: usize,
        pub operators: Vec<Module>,
    }

    pub struct Toolchain {
        pub nvcc: PathBuf,
        pub root: PathBuf,
        pub version: String,
        pub found_by: String,
        pub include_dirs: Vec<String>,
        pub host_compiler: PathBuf,
        pub host_compiler_version: String,
    }

    /// The operator that provides a module, and what the build made of it.
    pub struct Operator {
        pub name: String,
        pub backend: Backend,
        pub output: String,
        pub plan_digest: String,
        pub architectures: Vec<String>,
        pub images: Vec<String>,
        pub cfg: Vec<String>,
        pub archive: Option<PathBuf>,
        /// The files of the GPU modules that the generated Rust embeds.
        pub modules: Vec<PathBuf>,
        pub checked_by: Option<String>,
        pub units: Vec<Unit>,
    }

    /// A source build or a bundle that could have provided a module.
    pub struct Candidate {
        pub id: String,
        pub backend: Backend,
        pub prebuilt: bool,
        pub fit: String,
        pub rejections: Vec<String>,
    }

    pub struct Unit {
        pub name: String,
        pub state: State,
        pub reason: String,
        /// Why the unit was compiled by one nvcc command, and not stage by stage.
        pub plain_because: Option<String>,
        pub command: Vec<String>,
        /// How long its steps took, in this build or in the one that cached them.
        pub compile_seconds: f64,
        pub steps: Vec<Step>,
        pub kernels: Vec<Kernel>,
    }

    /// What one kernel uses on one architecture. Sizes are in bytes.
    #[derive(Clone, Debug, Default, PartialEq)]
    pub struct Kernel {
        pub name: String,
        pub arch: String,
        pub registers: u64,
        pub shared_memory: u64,
        pub stack: u64,
        pub spill_stores: u64,
        pub spill_loads: u64,
    }

    #[derive(Default)]
    #[cfg_attr(feature = "serde", serde(default))]
    pub struct Step {
        pub name: String,
        /// The step's name without the architecture that it ran for.
        pub stage: String,
        /// False if the step's result came from the cache.
        pub ran: bool,
        pub reason: String,
        pub command: Vec<String>,
        /// The indices of the steps of the same unit that this step waited for.
        pub after: Vec<usize>,
        pub slot: usize,
        /// In seconds since the build began.
        pub start: f64,
        pub seconds: f64,
        /// In bytes.
        pub peak_memory: u64,
    }
}

/// A Rust module of the generated code, and how its provider was chosen.
#[cfg_attr(feature = "serde", derive(serde::Deserialize))]
pub struct Module {
    pub module: String,
    /// `None` if the module was left out. In JSON, its fields stand among the module's own.
    #[cfg_attr(feature = "serde", serde(flatten))]
    pub operator: Option<Operator>,
    pub origin: Origin,
    pub architectures_from: Option<String>,
    pub notes: Vec<String>,
    pub candidates: Vec<Candidate>,
}

impl ToJson for Module {
    fn to_json(&self) -> JsonValue {
        // Setting a key turns the `null` of a missing operator into an object.
        let mut json = self.operator.to_json();
        json["module"] = self.module.to_json();
        json["origin"] = self.origin.to_json();
        json["architectures_from"] = self.architectures_from.to_json();
        json["notes"] = self.notes.to_json();
        json["candidates"] = self.candidates.to_json();
        json
    }
}

/// The cache's key for the receipt of the package's last build that compiled something.
pub fn last_key(package: &Package) -> Fingerprint {
    KeyInputs::of("last receipt").with("package", package.root.display()).key()
}

impl Receipt {
    /// Describes the machine. The fields from `plan_digest` on are left for the caller to fill.
    pub(crate) fn new(package: &Package, machine: &Machine, elapsed: Duration) -> Self {
        let mut receipt = Self {
            receipt_version: VERSION,
            opsmith: env!("CARGO_PKG_VERSION").to_owned(),
            package: package.name.clone(),
            target: machine.target.triple.clone(),
            toolchain: None,
            environment: BTreeMap::new(),
            cache: machine.cache.dir().map(PathBuf::from),
            seconds: seconds(elapsed),
            plan_digest: String::new(),
            skipped: false,
            jobs: 0,
            operators: Vec::new(),
        };
        Backend::ALL.iter().for_each(|backend| backend.builder().describe(machine, &mut receipt));
        receipt
    }

    /// The receipt as JSON on one line.
    pub fn to_line(&self) -> String {
        self.to_json().dump()
    }

    // Only the command calls the methods below. `#[inline]` spares build scripts their code.

    /// The operators of the modules that were not left out.
    #[inline]
    pub fn providers(&self) -> impl Iterator<Item = &Operator> {
        self.operators.iter().flat_map(|module| &module.operator)
    }

    #[inline]
    pub fn units(&self) -> impl Iterator<Item = &Unit> {
        self.providers().flat_map(|operator| &operator.units)
    }

    /// How many units are in `state`.
    #[inline]
    pub fn count(&self, state: State) -> usize {
        self.units().filter(|unit| unit.state == state).count()
    }

    /// Every architecture that some operator was built for, each once.
    #[inline]
    pub fn architectures(&self) -> std::collections::BTreeSet<&String> {
        self.providers().flat_map(|operator| &operator.architectures).collect()
    }
}

impl Module {
    pub(crate) fn new(decision: &Decision, products: &[Product], units: &[UnitRecord]) -> Self {
        let product = products.iter().find(|product| product.operator.module() == decision.module);
        let (origin, architectures_from) = match &decision.way {
            Way::Source(source) => (Origin::Source, source.chosen_by.map(|from| from.to_string())),
            Way::Prebuilt(_, bundle) => (Origin::Prebuilt, Some(bundle.path.display().to_string())),
            Way::LeftOut => (Origin::LeftOut, None),
        };
        let note = decision.source().and_then(FromSource::left_out_note);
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
            notes: Vec::from_iter(note.or_else(|| product?.embedded.note.clone())),
            candidates,
        }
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
            state: record.state,
            reason: record.reason.clone(),
            plain_because: record.remark.clone(),
            command: record.by_hand.words(),
            compile_seconds: seconds(record.compile_time),
            steps,
            kernels: record.backend.builder().kernels_in(&record.log),
        }
    }

    /// The compiler time that this build spent on the unit.
    #[inline]
    pub fn seconds_spent(&self) -> f64 {
        self.steps.iter().filter(|step| step.ran).fold(0.0, |sum, step| sum + step.seconds)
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

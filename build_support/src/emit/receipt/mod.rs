//! The receipt: what a build did and why. These structs are the fields of its JSON file.

mod assemble;
#[cfg(feature = "tool")]
mod queries;

use std::path::PathBuf;

use crate::backend::Backend;
use crate::cache::key::KeyInputs;
use crate::cargo::Package;
pub use crate::engine::record::State;
use crate::sys::collections::Map;
use crate::sys::digest::Fingerprint;
use crate::sys::json::{JsonValue, ToJson, json_objects, json_values};
use crate::sys::text::{serde_as_text, words};

pub const FILE: &str = "opsmith-receipt.json";
pub const VERSION: u32 = 1;

words! {
    /// Where a Rust module of the generated code comes from.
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
        pub environment: Map<String, String>,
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

    /// The operator that provides a Rust module, and what the build made of it.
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

    /// What an operator took that the lock does not hold.
    pub struct Supplied {
        /// Covers the defines and the files. A bundle must have the same digest.
        pub digest: String,
        pub defines: Vec<String>,
        /// Each supplied tree's folder, by the tree's name.
        pub trees: Map<String, String>,
        /// Each supplied file's SHA-256, by its path as `@TREE/...`.
        pub files: Map<String, String>,
    }

    /// A source build or a bundle that could have provided a Rust module.
    pub struct Candidate {
        pub id: String,
        pub backend: Backend,
        pub prebuilt: bool,
        pub fit: String,
        pub rejections: Vec<String>,
    }

    pub struct Unit {
        pub name: String,
        /// The source that it compiles. The instances of a source share it, and differ in `name`.
        pub source: Option<String>,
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
    pub supplied: Option<Supplied>,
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
        json["supplied"] = self.supplied.to_json();
        json["notes"] = self.notes.to_json();
        json["candidates"] = self.candidates.to_json();
        json
    }
}

/// The cache's key for the receipt of the package's last build that compiled something.
pub fn last_key(package: &Package) -> Fingerprint {
    KeyInputs::of("last receipt").with("package", package.root.display()).key()
}

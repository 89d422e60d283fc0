//! What the command `cargo opsmith` uses of the library. Nothing here is stable, so the command
//! depends on the library at an exact version.
//!
//! Work that needs the library's internals lives in the modules below. The command adds the
//! arguments, Cargo, the network and the terminal.

mod discovery;
mod last_builds;
mod loaded_plan;
mod machine;
mod missing_includes;
mod nvcc_call;
mod recording_toolkit;
mod selection;

pub use discovery::{discover_operators, files_in_reach};
pub use last_builds::check_last_builds;
pub use loaded_plan::LoadedPlan;
pub use machine::{MachineReport, toolkit_root};
pub use missing_includes::check_includes;
pub use nvcc_call::{NvccCall, nvcc_switch};
pub use recording_toolkit::{RecordedCall, RecordingToolkit, symlink};
pub use selection::{JudgedModule, best_bundles, is_current_bundle, judge_modules};

pub use crate::backend::cuda::libraries::CudaLibrary;
pub use crate::backend::cuda::toolkit::{
    installed as installed_toolkits, installed_as as installed_version, locate as locate_toolkit,
    not_found as toolkit_not_found,
};
pub use crate::bindings::FILE as BINDINGS_FILE;
pub use crate::bindings::check::NAME as BINDINGS_CHECK;
#[cfg(feature = "bindgen")]
pub use crate::bindings::generate::{argument_variables, check_libclang};
pub use crate::bundle::{
    Bundle, BundleFolders, EXTENSION as BUNDLE_EXTENSION, MAX_SIZE as MAX_BUNDLE_SIZE,
};
pub use crate::cache::Cache;
pub use crate::cargo::{Package, feature_variable};
pub use crate::emit::progress::{ProgressFile, RunningStep, Snapshot};
pub use crate::lock::revision::REPOSITORY_VARIABLES;
pub use crate::lock::roots::Roots;
pub use crate::lock::survey::Survey;
pub use crate::lock::verify::{Change, Difference, Verified, compare, table as difference_table};
pub use crate::lock::write::{Draft, Regenerate};
pub use crate::lock::{FILE as LOCK_FILE, Lock, LockedBundle};
pub use crate::pipeline::{Context, Goal, Outcome, run as run_pipeline};
pub use crate::plan::{
    FILE as PLAN_FILE, Flags, Operator, Pattern, Plan, Revision, SourcePath, Tree, json_schema,
};
pub use crate::script::{Inquiry, ScriptInputs};
pub use crate::sys::document::{inline, quoted, quoted_list};
pub use crate::sys::env::Env;
pub use crate::sys::error::IoContext;
pub use crate::sys::process::quote;
pub use crate::sys::text::{
    Names, count, identifier, list, parse_size, short_list, strings, suggest,
};
pub use crate::sys::threads::both;

use std::io::{self, BufRead};

use crate::resolver::Backend;
use crate::{Digest, Error, Result};

/// Where this copy of the library is, for the crates that `cargo opsmith new` writes.
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");

/// Fails with one error that shows all of `errors`, if there are any.
pub fn fail_with_all(errors: impl IntoIterator<Item = Error>) -> Result<()> {
    Error::all(errors)
}

/// The error's whole text, labelled as a warning.
pub fn as_warning(error: &Error) -> String {
    error.labelled("warning")
}

/// The lines of a tool's own output and of the error's details.
pub fn evidence_of(error: &Error) -> impl Iterator<Item = &str> {
    error.evidence()
}

/// The SHA-256 of a stream, which need not fit in memory.
pub fn digest_of_reader(reader: impl BufRead) -> io::Result<Digest> {
    Digest::of_reader(reader)
}

/// Whether the back end's sources are compiled to machine code during a build.
pub fn compiles_sources(backend: Backend) -> bool {
    backend.description().compiles_sources
}

/// File operations whose errors name the path.
pub mod files {
    pub use crate::sys::files::{
        PARTIAL, create_dir, create_parent, entries, exists, foreign, list, name, names, normalize,
        read, read_regular, read_source, read_text, real_path, remove_dir, set_modified, update,
        without_crlf, write,
    };
}

/// The record of a build.
pub mod receipt {
    pub use crate::emit::receipt::{
        Module, Operator, Origin, Receipt, State, Step, Toolchain, Unit, VERSION, last_key,
    };
}

/// What only the end-to-end tests and the fuzz targets use.
pub mod testing {
    pub use crate::backend::cuda::devices::{cuda_gpus, cuda_probes};
    pub use crate::backend::cuda::dry_run::DryRun;
    pub use crate::backend::cuda::images::expand;
    pub use crate::backend::cuda::supported::requests;
    pub use crate::bindings::Bindings;
    pub use crate::engine::depfile::parse as parse_depfile;
    pub use crate::lock::scan::scan;
    pub use crate::plan::ArchList;
    pub use crate::sys::process::run;

    pub fn manifest_of(bundle: &super::LockedBundle) -> crate::Result<crate::resolver::Manifest> {
        crate::resolver::Manifest::of_locked(bundle)
    }
}

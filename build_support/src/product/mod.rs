//! What an operator comes to, whether it was compiled here or taken from a bundle.

pub mod archive;
pub mod isolation;
pub mod link_names;
mod modules;
mod packing;
mod static_library;

use std::path::{Path, PathBuf};

pub use modules::Module;

use crate::backend::Job;
use crate::bundle::Manifest;
use crate::engine::unit::Unit;
use crate::plan::{Library, Operator};
use crate::sys::error::Result;
use crate::sys::files;

/// A program that a driver compiles at run time, and that the generated Rust embeds.
#[derive(Clone, Default)]
pub struct Embedded {
    /// Items for its Rust module.
    pub code: String,
    /// The program in each of its forms, with the file that it belongs in.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// What found it free of errors, if anything looked.
    pub checked_by: Option<String>,
    /// For the receipt.
    pub note: Option<String>,
}

impl Embedded {
    pub fn write(&self) -> Result<()> {
        self.files.iter().try_for_each(|(path, bytes)| files::write(path, bytes))
    }
}

pub struct Product<'a> {
    pub operator: &'a Operator,
    pub manifest: Manifest,
    pub archive: Option<PathBuf>,
    /// What this build compiled for the archive. Empty if that came from a bundle.
    pub objects: Vec<PathBuf>,
    /// The host compilers of the C++ code among `objects`.
    pub cpp_compilers: Vec<PathBuf>,
    /// The library to link: its archive, or one that also holds the crate's other operators.
    pub library: Library,
    /// The private names of the symbols that its bindings declare.
    pub link_names: Vec<String>,
    pub modules: Vec<Module>,
    /// Empty unless a driver compiles it at run time.
    pub embedded: Embedded,
    /// The folder of the static runtime that its bundle carried.
    pub carried_runtime: Option<PathBuf>,
}

impl<'a> Product<'a> {
    /// One that has no files yet.
    pub fn new(operator: &'a Operator, manifest: Manifest) -> Self {
        Self {
            operator,
            manifest,
            archive: None,
            objects: Vec::new(),
            cpp_compilers: Vec::new(),
            library: operator.archive_name.clone(),
            link_names: Vec::new(),
            modules: Vec::new(),
            embedded: Embedded::default(),
            carried_runtime: None,
        }
    }

    /// Gives it the archive that its own among `units` come to, unless `when` blocks left it none.
    pub fn take_objects(&mut self, job: Job, units: &[Unit], layout: &Layout) {
        for unit in job.own(units) {
            self.objects.push(job.sandbox.dir.join(&unit.outputs[0]));
            self.cpp_compilers
                .extend(unit.cpp_compiler.clone().filter(|it| !self.cpp_compilers.contains(it)));
        }
        let file = job.machine.target.static_library(&self.library.0);
        self.archive = (!self.objects.is_empty()).then(|| layout.libraries.join(file));
    }
}

/// Where products go under `OUT_DIR`. Each build starts these afresh, so nothing old stays.
pub struct Layout {
    pub libraries: PathBuf,
    pub modules: PathBuf,
    pub sandboxes: PathBuf,
}

impl Layout {
    pub fn new(out_dir: &Path) -> Self {
        let own = out_dir.join("opsmith");
        Self {
            libraries: own.join("lib"),
            modules: own.join("modules"),
            sandboxes: own.join("sandbox"),
        }
    }

    pub fn clear(&self) -> Result<()> {
        [&self.libraries, &self.modules, &self.sandboxes]
            .into_iter()
            .try_for_each(|dir| files::remove_dir(dir))
    }
}

//! An operator's finished files, whether they were compiled here or taken from a bundle.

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
use crate::cargo::Target;
use crate::engine::unit::Unit;
use crate::plan::{Library, Operator};
use crate::sys::error::Result;
use crate::sys::files;

/// A program that a driver compiles at run time, and that the generated Rust embeds.
#[derive(Default)]
pub struct Embedded {
    /// Items for the operator's Rust module.
    pub code: String,
    /// The program in each of its forms, with the file that it belongs in.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    /// The compiler that checked the program, if any did.
    pub checked_by: Option<String>,
    /// For the receipt.
    pub note: Option<String>,
}

impl Embedded {
    pub fn write(&self) -> Result<()> {
        for (path, bytes) in &self.files {
            files::write(path, bytes)?;
        }
        Ok(())
    }
}

pub struct Product<'a> {
    pub operator: &'a Operator,
    pub manifest: Manifest,
    pub archive: Option<PathBuf>,
    /// What this build compiled for the archive. Empty if the archive came from a bundle.
    pub objects: Vec<PathBuf>,
    /// The host compilers of the C++ code among `objects`.
    pub cpp_compilers: Vec<PathBuf>,
    /// The library to link: the operator's archive, or the joint archive of all the crate's operators.
    pub library: Library,
    /// The private names of the symbols that its bindings declare.
    pub link_names: Vec<String>,
    pub modules: Vec<Module>,
    /// Empty unless a driver compiles the operator at run time.
    pub embedded: Embedded,
    /// The folder of the static runtime that its bundle carried.
    pub carried_runtime: Option<PathBuf>,
}

impl<'a> Product<'a> {
    /// A product that has no files yet.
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

    /// Takes the objects that the operator's units made. If `when` blocks left the operator no
    /// sources, it gets no archive.
    pub fn take_objects(&mut self, job: Job, units: &[Unit], layout: &Layout) {
        for unit in job.own(units) {
            self.objects.push(job.sandbox.dir.join(&unit.outputs[0]));
            if let Some(compiler) = &unit.cpp_compiler
                && !self.cpp_compilers.contains(compiler)
            {
                self.cpp_compilers.push(compiler.clone());
            }
        }
        if !self.objects.is_empty() {
            self.archive = Some(layout.archive(&self.library, job.machine.target));
        }
    }
}

/// Where products go under `OUT_DIR`. Each build empties these folders first.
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

    pub fn archive(&self, library: &Library, target: &Target) -> PathBuf {
        self.libraries.join(target.static_library(&library.0))
    }

    pub fn clear(&self) -> Result<()> {
        files::remove_dir(&self.libraries)?;
        files::remove_dir(&self.modules)?;
        files::remove_dir(&self.sandboxes)
    }
}

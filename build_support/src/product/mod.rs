//! What an operator comes to, whether it was compiled here or taken from a bundle.

pub mod archive;
pub mod driver_stub;
pub mod isolation;
pub mod link_names;
mod modules;
mod packing;

use std::path::{Path, PathBuf};

pub use modules::Module;

use crate::base::error::Result;
use crate::base::files;
use crate::base::text::strings;
use crate::bundle::Manifest;
use crate::graph::{Job, Unit, host};
use crate::plan::{Backend, Cudart, Library, Operator};
use crate::portable::Embedded;
use crate::select::architectures;
use crate::select::host::Language;
use crate::select::machine::Machine;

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
    /// The folder of the static CUDA runtime that its bundle carried.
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
    pub fn take_objects(&mut self, job: Job, units: &[Unit], layout: &Layout) -> Result<()> {
        let Job { machine, sandbox, settled, .. } = job;
        self.objects = job.own(units).map(|unit| sandbox.dir.join(&unit.outputs[0])).collect();
        let file = machine.target.static_library(&self.library.0);
        self.archive = (!self.objects.is_empty()).then(|| layout.libraries.join(file));

        let has =
            |language| settled.sources.keys().any(|source| host::language(source) == language);
        if has(Some(Language::Cpp)) {
            self.cpp_compilers.push(machine.compiler(Language::Cpp)?.invocation.program.clone());
        }
        if has(None) && self.operator.backend == Backend::Cuda {
            self.cpp_compilers.push(machine.toolkit()?.host_compiler.clone());
        }
        Ok(())
    }

    /// One of [`Self::runtime_libraries`], from its bundle or else from the toolkit.
    fn runtime_file(&self, name: &str, machine: &Machine) -> Result<PathBuf> {
        let file = machine.target.static_library(name);
        match &self.carried_runtime {
            Some(dir) => Ok(dir.join(file)),
            None => machine.toolkit()?.required_library(&file, machine.env, machine.target),
        }
    }

    /// The generated module's `ARCHS`.
    pub fn archs(&self) -> Vec<String> {
        [architectures::names(&self.manifest.images), strings(&self.manifest.rocm)].concat()
    }

    /// The static libraries of CUDA's own that it needs.
    pub fn runtime_libraries(&self) -> Vec<&'static str> {
        let is_static = self.operator.cudart == Cudart::Static;
        let is_relocatable = self.operator.nvcc.rdc && !self.manifest.images.is_empty();
        [is_relocatable.then_some("cudadevrt"), is_static.then_some("cudart_static")]
            .into_iter()
            .flatten()
            .collect()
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

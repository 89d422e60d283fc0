//! NVIDIA's libraries, such as cuBLAS, which a toolkit may lack.

use std::path::Path;

use super::toolkit::{self, Toolkit};
use crate::engine::unit::{Compiler, Recipe, Unit};
use crate::sys::env::Env;
use crate::sys::error::Result;
use crate::sys::files;

#[derive(Debug, PartialEq)]
pub struct CudaLibrary {
    /// As `toolkit install --with` takes it. Apart from case, the names of the library's shared
    /// objects start with this word. So do those of its headers, unless it has only one.
    pub name: &'static str,
    pub title: &'static str,
    /// A header that shows that the library is installed.
    pub header: &'static str,
    /// All the other libraries that this library loads, when a program starts or later.
    loads: &'static [&'static str],
}

const fn library(
    name: &'static str,
    title: &'static str,
    header: &'static str,
    loads: &'static [&'static str],
) -> CudaLibrary {
    CudaLibrary { name, title, header, loads }
}

impl CudaLibrary {
    pub const ALL: &[Self] = &[
        library("cublas", "cuBLAS", "cublas_v2.h", &["nvrtc"]),
        library("cudnn", "cuDNN", "cudnn.h", &["cublas", "nvrtc"]),
        library("cufft", "cuFFT", "cufft.h", &["nvjitlink", "nvrtc"]),
        library("curand", "cuRAND", "curand.h", &[]),
        library(
            "cusolver",
            "cuSOLVER",
            "cusolverDn.h",
            &["cublas", "cusparse", "nvjitlink", "nvrtc"],
        ),
        library("cusparse", "cuSPARSE", "cusparse.h", &["nvjitlink"]),
        library("nccl", "NCCL", "nccl.h", &[]),
        library("nvjitlink", "nvJitLink", "nvJitLink.h", &[]),
        library("nvrtc", "NVRTC", "nvrtc.h", &[]),
        library("nvtx", "NVTX", "nvtx3/nvToolsExt.h", &[]),
        library("profiler", "the profiler API", "cuda_profiler_api.h", &[]),
    ];

    /// The library that has the header or the link name `name`, such as `cublasLt.h` or `cublasLt`.
    pub fn owner_of(name: &str) -> Option<&'static Self> {
        let name = name.to_ascii_lowercase();
        Self::ALL.iter().find(|library| {
            let is_prefix = library.header.to_ascii_lowercase().starts_with(library.name);
            name == library.header || is_prefix && name.starts_with(library.name)
        })
    }

    /// Whether a program that uses this library needs the files of `other`.
    pub fn needs(&self, other: &Self) -> bool {
        self.name == other.name || self.loads.contains(&other.name)
    }

    /// Says that `toolkit` lacks this library and how to get it. `None` if the library is there.
    pub(super) fn absence(&self, toolkit: &Toolkit, env: &Env) -> Option<String> {
        for dir in &toolkit.include_dirs {
            if dir.join(self.header).is_file() {
                return None;
            }
        }
        let Self { name, title, .. } = self;
        let install = "cargo opsmith toolkit install";
        let remedy = match toolkit::installed_as(&toolkit.root(), env) {
            Some(version) => format!("run `{install} {version} --with {name}`"),
            None => format!(
                "install it from where that toolkit came, or run `{install} --with {name}` and set CUDA_HOME to the new toolkit"
            ),
        };
        Some(format!("{title} is not part of {toolkit}: {remedy}"))
    }
}

/// The remedy for each library whose header a compiler's `output` reports as missing.
pub fn advise(output: &str, toolkit: &Toolkit, env: &Env) -> Vec<String> {
    let mut advice = Vec::new();
    for line in output.lines() {
        if let Some(header) = missing_header(line)
            && let Some(library) = CudaLibrary::owner_of(header)
            && let Some(remedy) = library.absence(toolkit, env)
            && !advice.contains(&remedy)
        {
            advice.push(remedy);
        }
    }
    advice
}

/// Reads the messages of GCC, clang and Microsoft's compiler.
fn missing_header(line: &str) -> Option<&str> {
    let (before, _) =
        line.split_once(": No such file or directory").or(line.split_once(" file not found"))?;
    Some(before.rsplit(' ').next()?.trim_matches('\''))
}

/// Whether the file at `path` is a shared object that a program which links `linked` may load.
pub fn is_loaded_with(linked: &str, path: &Path) -> bool {
    let file = files::name(path);
    let Some((name, _version)) = file.strip_prefix("lib").and_then(|rest| rest.split_once(".so."))
    else {
        return false;
    };
    match (CudaLibrary::owner_of(linked), CudaLibrary::owner_of(name)) {
        (Some(library), Some(other)) => library.needs(other),
        _ => name == linked,
    }
}

/// Compiles a C or C++ source of a CUDA operator, and names the libraries that the source misses.
pub struct HostSource<'a> {
    pub compiler: Box<dyn Compiler + 'a>,
    pub toolkit: &'a Toolkit,
    pub env: &'a Env,
}

impl Compiler for HostSource<'_> {
    fn recipe(&self, unit: &Unit) -> Result<Recipe> {
        self.compiler.recipe(unit)
    }

    fn advise(&self, output: &str) -> Vec<String> {
        advise(output, self.toolkit, self.env)
    }
}

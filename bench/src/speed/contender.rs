//! The ways to build CUDA from Cargo that are measured.

use serde::{Deserialize, Serialize};

use crate::kit;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Contender {
    Opsmith,
    OpsmithSplit,
    Cudaforge,
    CudaforgeAllCores,
    Cc,
    Ccache,
    Sccache,
    Nvcc,
    NvccThreads,
}

use Contender::*;

impl Contender {
    pub const ALL: &[Self] = &[
        Opsmith,
        OpsmithSplit,
        Cudaforge,
        CudaforgeAllCores,
        Cc,
        Ccache,
        Sccache,
        Nvcc,
        NvccThreads,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Opsmith => "opsmith",
            OpsmithSplit => "opsmith-split",
            Cudaforge => "cudaforge",
            CudaforgeAllCores => "cudaforge-all-cores",
            Cc => "cc",
            Ccache => "ccache",
            Sccache => "sccache",
            Nvcc => "nvcc",
            NvccThreads => "nvcc-threads",
        }
    }

    /// Its build script in the kit.
    pub fn script(self) -> &'static str {
        match self {
            Opsmith | OpsmithSplit => kit::OPSMITH_SCRIPT,
            Cudaforge | CudaforgeAllCores => "with-cudaforge",
            Cc => "with-cc",
            Ccache | Sccache | Nvcc | NvccThreads => "with-nvcc",
        }
    }

    /// Whether it can reuse part of an edited unit. The others compile all of it again, so they
    /// take as long with the build before the edit as without it.
    pub fn caches_stages(self) -> bool {
        matches!(self, Opsmith | OpsmithSplit | Sccache)
    }
}

//! The reasons against a candidate.

use std::fmt;

use crate::backend::Backend;
use crate::sys::digest::Digest;
use crate::sys::text::list;
use crate::sys::version::Version;

/// One reason why a candidate cannot be used.
///
/// `expected` is what this build needs and `actual` what the candidate has; `required` is what the
/// candidate needs and `found` what the machine has. The `serde` feature makes it serializable.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
#[allow(missing_docs, reason = "the fields are described once, above")]
pub enum CandidateRejection {
    /// Built from another version of the locked plan.
    PlanMismatch { expected: Digest, actual: Digest },
    /// Built against other bindings, or in another bundle format.
    AbiMismatch { expected: String, actual: String },
    /// Built from other supplied files, or with other computed defines.
    SuppliedMismatch { expected: Option<Digest>, actual: Option<Digest> },
    /// Built with other Cargo features, among those that the plan tests.
    FeatureMismatch { expected: Vec<String>, actual: Vec<String> },
    /// Built with other target features, among those that the plan tests.
    TargetFeatureMismatch { expected: Vec<String>, actual: Vec<String> },
    /// Built for another operating system than Cargo's target.
    OsMismatch { expected: String, actual: String },
    /// Built for another processor than Cargo's target.
    ArchMismatch { expected: String, actual: String },
    /// Built for another target triple.
    TargetTripleMismatch { expected: String, actual: String },
    /// Built against a newer glibc.
    GlibcTooOld { required: Version, found: Version },
    /// Built against a newer libstdc++.
    CppRuntimeTooOld { required: Version, found: Version },
    /// There is no means to build or link that back end here.
    BackendNotSupported { backend: Backend },
    /// No NVIDIA GPU was found, and none named.
    CudaProfileMissing,
    /// No AMD GPU was found, and none named.
    RocmProfileMissing,
    /// No Vulkan device was found, and none named.
    VulkanProfileMissing,
    /// The CUDA runtime to link is of another major.
    CudaToolkitMajorMismatch { required: u32 },
    /// The CUDA runtime to link is older than the one that it was built with.
    CudaToolkitTooOld { required: Version, found: Version },
    /// The driver could not load it.
    CudaDriverTooOld { required: Version, found: Version },
    /// Some selected NVIDIA GPU could not run it.
    CudaGpuArchUnsupported { supported: Vec<String> },
    /// Some selected AMD GPU could not run it.
    RocmGpuArchUnsupported { supported: Vec<String> },
    /// `OPSMITH_SELECT`, or a named architecture, asks for another.
    SelectionMismatch { selection: String },
    /// The bundle's file is not on this machine.
    BundleMissing,
    /// The bundle's file is not the one that the lock records.
    BundleDamaged { detail: String },
}

impl CandidateRejection {
    pub(crate) fn is_unsupported_gpu(&self) -> bool {
        matches!(self, Self::CudaGpuArchUnsupported { .. } | Self::RocmGpuArchUnsupported { .. })
    }
}

impl fmt::Display for CandidateRejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PlanMismatch { expected, actual } => {
                write!(
                    f,
                    "built from plan {}, and the lock has {}",
                    actual.short(),
                    expected.short()
                )
            }
            Self::AbiMismatch { expected, actual } => {
                write!(f, "has {actual}, and this build needs {expected}")
            }
            Self::SuppliedMismatch { .. } => f.write_str(
                "built from other supplied files or computed defines than this build has",
            ),
            Self::FeatureMismatch { expected, actual } => {
                write!(
                    f,
                    "built with features [{}], and this build has [{}]",
                    list(actual),
                    list(expected)
                )
            }
            Self::TargetFeatureMismatch { expected, actual } => {
                let (expected, actual) = (list(expected), list(actual));
                write!(f, "built with target features [{actual}], and this build has [{expected}]")
            }
            Self::OsMismatch { expected, actual }
            | Self::ArchMismatch { expected, actual }
            | Self::TargetTripleMismatch { expected, actual } => {
                write!(f, "built for {actual}, not {expected}")
            }
            Self::GlibcTooOld { required, found } => {
                write!(f, "needs glibc {required}, found {found}")
            }
            Self::CppRuntimeTooOld { required, found } => {
                write!(f, "needs the libstdc++ of GCC {}, found {}", required.major, found.major)
            }
            Self::BackendNotSupported { backend } => {
                write!(f, "the tools for the {backend} back end were not found")
            }
            Self::CudaProfileMissing => {
                f.write_str("no NVIDIA GPU was found, and OPSMITH_ARCH names none")
            }
            Self::RocmProfileMissing => {
                f.write_str("no AMD GPU was found, and OPSMITH_ARCH names none")
            }
            Self::VulkanProfileMissing => {
                f.write_str("no Vulkan device was found, and OPSMITH_VULKAN names none")
            }
            Self::CudaToolkitMajorMismatch { required } => {
                write!(f, "needs the runtime of CUDA {required}")
            }
            Self::CudaToolkitTooOld { required, found } => {
                write!(f, "needs the runtime of CUDA {required}, found {found}")
            }
            Self::CudaDriverTooOld { required, found } => {
                write!(f, "needs a driver for CUDA {required}, found one for {found}")
            }
            Self::CudaGpuArchUnsupported { supported }
            | Self::RocmGpuArchUnsupported { supported } => {
                write!(f, "is for {}, which leaves out a selected GPU", list(supported))
            }
            Self::SelectionMismatch { selection } => write!(f, "{selection} asks for another"),
            Self::BundleMissing => {
                f.write_str("its file is not here; `cargo opsmith fetch` downloads it")
            }
            Self::BundleDamaged { detail } => write!(f, "is damaged: {detail}"),
        }
    }
}

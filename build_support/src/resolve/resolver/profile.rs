//! A description of the machine that will link and run a program.

use std::fmt;
use std::str::FromStr;

use crate::backend::Backend;
use crate::resolver::{CudaProfile, RocmProfile, VulkanProfile};
use crate::sys::error::{Error, Result};
use crate::sys::text::{serde_as_text, strings, suggest};
use crate::sys::version::Version;

/// What the resolver knows of a machine. An unknown version rejects nothing.
#[derive(Clone, Debug, Default)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[non_exhaustive]
pub struct HostProfile {
    /// Cargo's target triple, which is not the build machine's when cross compiling.
    pub target: String,
    /// The target's `target_os`.
    pub os: String,
    /// The target's `target_arch`.
    pub arch: String,
    /// The glibc that programs link against.
    pub glibc: Option<Version>,
    /// The GCC release of the libstdc++ that programs link against.
    pub libstdcxx: Option<Version>,
    /// The back ends whose compilers are installed.
    pub backends: Vec<Backend>,
    /// The NVIDIA GPUs, driver and toolkit.
    pub cuda: Option<CudaProfile>,
    /// The AMD GPUs.
    pub rocm: Option<RocmProfile>,
    /// The Vulkan device, if there is one.
    pub vulkan: Option<VulkanProfile>,
    /// What `OPSMITH_SELECT` asks for.
    pub selection: Option<Selection>,
}

/// A value of `OPSMITH_SELECT`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Selection {
    /// `source`
    Source,
    /// `prebuilt`
    Prebuilt,
    /// `cuda`, `cpu` and so on.
    Backend(Backend),
    /// `cuda13`
    CudaMajor(u32),
    /// `exact:<id>`
    Exact(String),
}

impl Selection {
    /// The back end that it asks for, if it asks for one.
    pub(crate) fn backend(&self) -> Option<Backend> {
        match self {
            Self::Backend(backend) => Some(*backend),
            Self::CudaMajor(_) => Some(Backend::Cuda),
            _ => None,
        }
    }
}

impl FromStr for Selection {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(id) = text.strip_prefix("exact:") {
            return Ok(Self::Exact(id.to_owned()));
        }
        let word = text.to_ascii_lowercase();
        match (word.as_str(), word.strip_prefix("cuda").and_then(|major| major.parse().ok())) {
            ("source", _) => Ok(Self::Source),
            ("prebuilt", _) => Ok(Self::Prebuilt),
            (_, Some(major)) => Ok(Self::CudaMajor(major)),
            _ => (word.parse().map(Self::Backend)).map_err(|_| {
                let backends = strings(Backend::ALL);
                let mut known = vec!["source", "prebuilt"];
                known.extend(backends.iter().map(String::as_str));
                known.extend(["cuda13", "exact:<id>"]);
                Error::new(format!("{text:?} is not a selection")).help(suggest(&word, &known))
            }),
        }
    }
}

impl fmt::Display for Selection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source => f.write_str("source"),
            Self::Prebuilt => f.write_str("prebuilt"),
            Self::Backend(backend) => backend.fmt(f),
            Self::CudaMajor(major) => write!(f, "cuda{major}"),
            Self::Exact(id) => write!(f, "exact:{id}"),
        }
    }
}

serde_as_text!(Selection);

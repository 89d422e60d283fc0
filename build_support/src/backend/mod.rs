//! The back ends. Each has a folder with all that is particular to it, and one line in the list below.

mod builder;
mod clock;
mod job;

pub use builder::{Builder, Description, Gpus};
pub use job::Job;

use crate::sys::text::{serde_as_text, words};

/// Declares each back end's module, and ties its name in plans to the [`Builder`] in that module.
macro_rules! backends {
    ($($variant:ident = $word:literal in $module:ident: $doc:literal,)+) => {
        $(pub mod $module;)+

        words! {
            /// What compiles an operator, in order of preference among alternatives.
            #[non_exhaustive]
            pub enum Backend { $(#[doc = $doc] $variant = $word,)+ }
        }

        impl Backend {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),+];

            pub(crate) fn builder(self) -> &'static dyn Builder {
                match self { $(Self::$variant => &$module::$variant,)+ }
            }
        }
    };
}

backends! {
    Cuda = "cuda" in cuda: "NVIDIA GPUs, through nvcc.",
    Rocm = "rocm" in rocm: "AMD GPUs, through hipcc.",
    Wgsl = "wgsl" in wgsl: "Metal and Vulkan, translated from WGSL.",
    Opencl = "opencl" in opencl: "OpenCL C, which the driver compiles at run time.",
    Cpu = "cpu" in cpu: "C and C++ for the processor.",
}

serde_as_text!(Backend);

impl Backend {
    /// The back end of an operator that names none.
    pub(crate) const DEFAULT: Self = Self::ALL[0];

    pub(crate) fn description(self) -> &'static Description {
        self.builder().description()
    }
}

//! Builds a crate's GPU kernels during `cargo build`, from a locked plan.
//!
//! Describe the kernels in `Operators.toml`:
//!
//! ```toml
//! schema_version = 1
//!
//! [operator.saxpy]
//! sources = ["kernels/*.cu"]
//! bindings = "kernels/saxpy.h"
//! ```
//!
//! Run `cargo opsmith lock`, and call this crate from `build.rs`:
//!
//! ```no_run
//! opsmith::build();
//! ```
//!
//! The crate then gets one module for each operator from
//! `include!(concat!(env!("OUT_DIR"), "/operators.rs"));`.

#![warn(missing_docs)]

#[doc(hidden)]
pub mod backend;
#[doc(hidden)]
pub mod bindings;
#[doc(hidden)]
pub mod bundle;
#[doc(hidden)]
pub mod cache;
#[doc(hidden)]
pub mod cargo;
#[doc(hidden)]
pub mod emit;
#[doc(hidden)]
pub mod engine;
#[doc(hidden)]
pub mod lock;
#[doc(hidden)]
pub mod pipeline;
#[doc(hidden)]
pub mod plan;
#[doc(hidden)]
pub mod product;
#[doc(hidden)]
pub mod resolve;
#[doc(hidden)]
pub mod sys;

mod build;

#[doc(inline)]
pub use backend::opencl::program as opencl;

/// Where this copy of the library is, for the crates that `cargo opsmith new` writes.
#[doc(hidden)]
pub const SOURCE_DIR: &str = env!("CARGO_MANIFEST_DIR");

pub use crate::build::{Build, Report, build};
#[doc(inline)]
pub use crate::sys::digest::Digest;
#[doc(inline)]
pub use crate::sys::error::{Error, Result};
#[doc(inline)]
pub use resolver::CandidateRejection;

/// Choosing among prebuilt bundles and back ends, with every reason against each.
pub mod resolver {
    #[doc(inline)]
    pub use crate::{
        backend::Backend,
        backend::cuda::{
            CudaProfile,
            arch::{Arch, Capability, Fit, Image, Variant},
        },
        backend::rocm::{RocmProfile, gfx::Gfx},
        backend::wgsl::VulkanProfile,
        bundle::Manifest,
        plan::Supported,
        resolve::resolver::*,
        sys::version::Version,
    };
}

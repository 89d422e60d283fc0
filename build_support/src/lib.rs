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
//! The crate then gets one Rust module for each operator from
//! `include!(concat!(env!("OUT_DIR"), "/operators.rs"));`.

// Without `tool`, only the public API is exported, and all of that needs documentation.
#![cfg_attr(not(feature = "tool"), warn(missing_docs))]
// Code that only a disabled feature calls is unreachable, so the compiler generates nothing for it.
// The command enables every feature, and its builds still report dead code.
#![cfg_attr(
    not(all(feature = "tool", feature = "bindgen", feature = "wgsl")),
    allow(dead_code, unused_imports)
)]

mod backend;
mod bindings;
mod build;
mod bundle;
mod cache;
mod cargo;
mod emit;
mod engine;
mod lock;
mod pipeline;
mod plan;
mod product;
#[cfg(test)]
#[path = "../tests/properties/mod.rs"]
mod properties;
mod resolve;
mod script;
mod sys;
#[cfg(feature = "tool")]
#[doc(hidden)]
pub mod tool;

pub mod resolver;

pub use crate::backend::opencl::program as opencl;
pub use crate::build::{Build, Report, build};
#[doc(inline)]
pub use crate::resolver::CandidateRejection;
pub use crate::sys::digest::Digest;
pub use crate::sys::error::{Error, ErrorKind, Result};

//! What a build hands on: Rust code, Cargo directives, warnings, a receipt, and news of its progress.

mod cpp_runtime;
pub mod directives;
pub mod exports;
pub mod link;
pub mod progress;
pub mod receipt;
pub mod rust;
pub mod stamp;
mod types;
pub mod warnings;

//! Values and plumbing that every stage shares. Nothing here knows of plans or builds.

pub mod ar;
pub mod census;
pub mod collections;
pub mod digest;
pub mod document;
pub mod env;
pub mod error;
pub mod files;
pub mod json;
pub mod process;
pub mod text;
pub mod threads;
pub mod version;

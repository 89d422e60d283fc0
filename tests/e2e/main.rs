//! End-to-end tests: real cargo, real nvcc, scratch crates. Run them with `scripts/test`.

#![allow(clippy::disallowed_methods, reason = "tests are no build script")]

mod architectures;
mod backends;
mod boundary;
mod cli;
mod conditions;
mod docs;
mod errors;
mod faults;
mod headers;
mod holes;
mod instances;
mod launchers;
mod libraries;
mod limits;
mod linking;
mod missing_toolkits;
mod opencl;
mod plans;
mod platforms;
mod programs;
mod rebuilds;
mod released;
mod remedies;
mod scale;
mod source_languages;
mod stages;
mod staleness;
mod supplied;
mod support;
mod templates;
mod text;
mod toolkits;
mod wgsl;
mod workspaces;

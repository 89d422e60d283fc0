//! What Cargo knows: the workspace, its configuration, and where opsmith itself came from.

mod config;
mod dependency;
mod metadata;
mod options;
mod platform;

use std::ffi::OsStr;
use std::process::Command;
use std::sync::LazyLock;

pub use config::Config;
pub use dependency::Source;
pub use metadata::{Member, workspace};
use opsmith::base::env::Env;
pub use options::{BuildOptions, Setup};
pub use platform::Platform;

/// The environment before [`Config::export_env`]. `[env]` is for what Cargo starts, not for Cargo.
static CALLERS_ENV: LazyLock<Env> = LazyLock::new(Env::from_process);

/// The Cargo that started this command, or else the one on `PATH`.
pub fn command() -> Command {
    CALLERS_ENV.command(CALLERS_ENV.unwatched("CARGO").unwrap_or(OsStr::new("cargo")))
}

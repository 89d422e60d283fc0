//! Learns from Cargo about the workspace, its configuration, and where opsmith was installed from.

mod config;
mod dependency;
mod metadata;
mod options;
mod platform;
pub mod script;

use std::ffi::OsStr;
use std::process::Command;
use std::sync::LazyLock;

pub use config::Config;
pub use dependency::LibrarySource;
pub use metadata::{Member, workspace};
use opsmith::tool::Env;
pub use options::{BuildOptions, PackageBuild};
pub use platform::Platform;

/// The environment as it was before [`Config::export_env`]. Cargo gets this one, because `[env]`
/// applies only to the programs that Cargo starts.
static CALLERS_ENV: LazyLock<Env> = LazyLock::new(Env::from_process);

/// The Cargo that started this command, or else the one on `PATH`.
pub fn command() -> Command {
    CALLERS_ENV.command(CALLERS_ENV.unwatched("CARGO").unwrap_or(OsStr::new("cargo")))
}

//! Runs Cargo, rustc or git, and captures the output.

use std::process::Command;

use opsmith::tool::IoContext;
use opsmith::{Error, Result};

/// The standard output of a command that must succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().doing("run", command.get_program().as_ref())?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    let program = opsmith::tool::files::name(command.get_program().as_ref());
    let verb = command.get_args().next().unwrap_or_default().display();
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(Error::new(format!("`{program} {verb}` failed"))
        .details(stderr.lines().filter(|line| !line.is_empty())))
}

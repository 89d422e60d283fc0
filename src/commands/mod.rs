//! The subcommands. Each has a file of its own.

mod build;
mod cache;
mod doctor;
mod explain;
mod fetch;
mod import;
mod init;
mod lock;
mod new;
mod pack;
mod progress;
mod select;
mod timings;
mod toolkit;
mod vendor;
mod verify;

use clap::CommandFactory;
use clap_complete::Shell;
use opsmith::Result;

use crate::{Cli, ui};

#[derive(clap::Subcommand)]
pub enum Command {
    New(new::New),
    Init(init::Init),
    Import(import::Import),
    Lock(lock::Lock),
    Verify(verify::Verify),
    Build(build::Build),
    Progress(progress::Progress),
    Explain(explain::Explain),
    Timings(timings::Timings),
    Fetch(fetch::Fetch),
    Vendor(vendor::Vendor),
    Pack(pack::Pack),
    Select(select::Select),
    Doctor(doctor::Doctor),
    Cache(cache::Cache),
    #[command(subcommand)]
    Toolkit(toolkit::Toolkit),
    /// Print the JSON Schema of Operators.toml, for editors
    Schema,
    /// Print a shell's completion script
    Completions {
        shell: Shell,
    },
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::New(command) => command.run()?,
            Self::Init(command) => command.run()?,
            Self::Import(command) => command.run()?,
            Self::Lock(command) => command.run()?,
            Self::Verify(command) => command.run()?,
            Self::Build(command) => command.run()?,
            Self::Progress(command) => command.run()?,
            Self::Explain(command) => command.run()?,
            Self::Timings(command) => command.run()?,
            Self::Fetch(command) => command.run()?,
            Self::Vendor(command) => command.run()?,
            Self::Pack(command) => command.run()?,
            Self::Select(command) => command.run()?,
            Self::Doctor(command) => command.run()?,
            Self::Cache(command) => command.run()?,
            Self::Toolkit(command) => command.run()?,
            Self::Schema => ui::print(opsmith::tool::json_schema()),
            Self::Completions { shell } => {
                let (mut command, mut script) = (Cli::command(), Vec::new());
                clap_complete::generate(shell, &mut command, env!("CARGO_BIN_NAME"), &mut script);
                ui::print(String::from_utf8_lossy(&script).trim_end());
            }
        }
        Ok(())
    }
}

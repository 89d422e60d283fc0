//! The `cargo opsmith` command. It parses arguments, runs the library's pipeline, and reports.

mod cargo;
mod commands;
mod compile_commands;
mod downloads;
mod ferrum;
mod from_build;
mod inventory;
mod live;
mod outdated;
mod packaged;
mod process;
mod progress;
mod project;
mod receipt;
mod shipping;
mod timings;
mod ui;
mod watch;
mod wheels;

use std::process::ExitCode;

use clap::{ColorChoice, CommandFactory, FromArgMatches, Parser};
use opsmith::Result;
use opsmith::tool::{Env, argument_variables};

/// Locks, inspects and prebuilds the GPU kernels that opsmith builds
#[derive(Parser)]
#[command(name = "cargo-opsmith", bin_name = "cargo opsmith", version, styles = ui::HELP_STYLES)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Print only results, warnings and errors
    #[arg(short, long, global = true, help_heading = "Output")]
    quiet: bool,
    /// When to use colour
    #[arg(long, global = true, value_name = "WHEN", default_value_t, help_heading = "Output")]
    color: ColorChoice,
}

fn main() -> ExitCode {
    let mut args: Vec<_> = std::env::args_os().collect();
    // Cargo runs `cargo opsmith lock` as `cargo-opsmith opsmith lock`.
    if args.get(1).is_some_and(|first| first == "opsmith") {
        args.remove(1);
    }
    let matches =
        Cli::command().mut_subcommands(project::Scope::accept_and_ignore).get_matches_from(args);
    let cli = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    ui::configure(cli.color, cli.quiet);
    match run(cli.command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            ui::error(&error);
            ExitCode::FAILURE
        }
    }
}

fn run(command: commands::Command) -> Result<()> {
    // SAFETY: no other thread has been started.
    unsafe {
        cargo::Config::load()?.export_env();
        // bindgen's variables are meant for other crates. Our bindings must not vary by machine.
        argument_variables(&Env::from_process()).for_each(|name| std::env::remove_var(name));
    }
    command.run()
}

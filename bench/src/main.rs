//! Holds opsmith against real crates, plain nvcc and the other ways to build CUDA from Cargo.

mod build_script;
mod cold_build;
mod corpus;
mod corpus_build;
mod differential;
mod disassembly;
mod files;
mod heavy;
mod kit;
mod machine_code;
mod migrate;
mod plan;
mod process;
mod receipt;
mod recorder;
mod repository;
mod revisions;
mod sccache;
mod selection;
mod speed;
mod toolkit;

use std::path::PathBuf;

use anyhow::{Context, Result};
use argh::FromArgs;

/// Hold opsmith against real crates, plain nvcc and the other ways to build CUDA from Cargo.
#[derive(FromArgs)]
struct Args {
    #[argh(subcommand)]
    command: Command,
}

#[derive(FromArgs)]
#[argh(subcommand)]
enum Command {
    Run(speed::Args),
    Table(speed::table::Args),
    ColdBuild(cold_build::Args),
    Prepare(kit::Args),
    Migrate(migrate::Args),
    Selection(selection::Args),
    Heavy(heavy::Args),
    Disassembly(disassembly::Args),
    Revisions(revisions::Args),
    Differential(differential::Args),
}

fn main() -> Result<()> {
    match argh::from_env::<Args>().command {
        Command::Run(args) => speed::run(&args),
        Command::Table(args) => speed::table::run(&args),
        Command::ColdBuild(args) => cold_build::run(&args),
        Command::Prepare(args) => kit::run(&args),
        Command::Migrate(args) => migrate::run(&args),
        Command::Selection(args) => selection::run(&args),
        Command::Heavy(args) => heavy::run(&args),
        Command::Disassembly(args) => disassembly::run(&args),
        Command::Revisions(args) => revisions::run(&args),
        Command::Differential(args) => differential::run(&args),
    }
}

fn default_scratch() -> PathBuf {
    std::env::temp_dir().join("opsmith-bench")
}

/// The items that the command line names, in its order; all of them if it names none.
fn choose<'a, T>(
    all: &'a [T],
    names: &[String],
    name_of: impl Fn(&T) -> &str,
) -> Result<Vec<&'a T>> {
    if names.is_empty() {
        return Ok(all.iter().collect());
    }
    let find = |name| {
        all.iter().find(|item| name_of(item) == name).with_context(|| {
            let known: Vec<_> = all.iter().map(&name_of).collect();
            format!("`{name}` is not one of {}", known.join(", "))
        })
    };
    names.iter().flat_map(|list| list.split(',')).map(find).collect()
}

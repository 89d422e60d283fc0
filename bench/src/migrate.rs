//! Moves a copy of a published crate from cudaforge to opsmith.

use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use argh::FromArgs;
use toml::{Table, Value};

use crate::build_script::BuildScript;
use crate::corpus::{self, Crate};
use crate::toolkit::Toolkit;
use crate::{files, plan, process, repository};

/// Fetch published crates and make locked copies of them that build with opsmith.
#[derive(FromArgs)]
#[argh(subcommand, name = "migrate")]
pub struct Args {
    /// the folder to put the copies in
    #[argh(option)]
    into: PathBuf,
    /// crates of the corpus (default: all)
    #[argh(positional)]
    crates: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    for published in Crate::select(&args.crates)? {
        let copy = path::absolute(args.into.join(published.name))?;
        ensure!(!copy.exists(), "{} exists already", copy.display());
        migrate(published, &copy)?;
        println!("{}", copy.display());
    }
    Ok(())
}

/// Writes the migrated crate to `copy`.
pub fn migrate(published: &Crate, copy: &Path) -> Result<()> {
    files::copy_tree(&published.fetch()?, copy)?;
    files::copy_tree(&repository::corpus_dir().join(published.name), copy)?;
    files::write(&copy.join("build.rs"), repository::TWO_LINES)?;
    files::edit_toml(&copy.join("Cargo.toml"), swap_build_dependency)?;
    if let Some((old, new)) = published.lib_patch {
        files::replace_once(&copy.join("src/lib.rs"), old, new)?;
    }
    if published.uses_cutlass {
        // The wheel's headers are not known to be those of the plan's commit, so the lock may not say so.
        let path = corpus::fetch_cutlass()?.display().to_string();
        files::edit_toml(&copy.join(plan::FILE), |plan| {
            plan["tree"]["cutlass"] = toml::toml! { path = path }.into();
        })?;
    }
    lock(copy)
}

/// Writes the crate to `copy`, and has `cargo opsmith init --from-build` work out its plan.
pub fn migrate_from_build(published: &Crate, copy: &Path, toolkit: &Toolkit) -> Result<()> {
    files::copy_tree(&published.fetch()?, copy)?;
    files::edit_toml(&copy.join("Cargo.toml"), make_own_workspace)?;
    let mut init = toolkit.command(repository::build_cli()?);
    init.current_dir(copy).args(["opsmith", "init", "--from-build"]);
    init.args(published.features.iter().flat_map(|feature| ["--features", feature]));
    // The crates share their build dependencies, which are then compiled once.
    init.env("CARGO_TARGET_DIR", repository::work_dir("from-build"));
    process::run(&mut init).map(drop)
}

/// Writes the package's `Operators.lock`.
pub fn lock(package: &Path) -> Result<()> {
    let program = Command::new(repository::build_opsmith_script(repository::root())?);
    let script = BuildScript::new(program, package, &repository::work_dir("lock"))?;
    script.relocking().env("OPSMITH_SKIP", "1").run()?;
    Ok(())
}

fn swap_build_dependency(manifest: &mut Table) {
    let library = repository::root().join("build_support").display().to_string();
    let dependencies = toml::toml! { opsmith = { path = library } };
    manifest.insert("build-dependencies".into(), dependencies.into());

    if let Some(Value::Table(features)) = manifest.get_mut("features") {
        for enables in features.iter_mut().filter_map(|(_, list)| list.as_array_mut()) {
            enables.retain(|item| item.as_str() != Some("dep:cudaforge"));
        }
    }
    make_own_workspace(manifest);
}

/// The copy must build wherever it is put, even below another workspace.
fn make_own_workspace(manifest: &mut Table) {
    manifest.insert("workspace".into(), Table::new().into());
}

//! What needs this repository and cargo. Commands that run from a kit use none of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{files, process};

/// The whole `build.rs` of a crate that opsmith builds.
pub const TWO_LINES: &str = "fn main() {\n    opsmith::build();\n}\n";

pub fn bench_dir() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

pub fn root() -> &'static Path {
    bench_dir().parent().expect("bench/ is inside the repository")
}

/// Holds one folder for each plan.
pub fn corpus_dir() -> PathBuf {
    bench_dir().join("corpus")
}

/// A folder for downloads and copies that `cargo clean` removes.
pub fn work_dir(name: &str) -> PathBuf {
    bench_dir().join("target").join(name)
}

/// Compiles the peers' build scripts, and returns the folder that holds them.
pub fn build_scripts() -> Result<PathBuf> {
    build_binaries(&bench_dir().join("scripts"))
}

/// Compiles the two-line build script against the opsmith in `checkout`, and returns the program.
pub fn build_opsmith_script(checkout: &Path) -> Result<PathBuf> {
    let (scripts, package) = (bench_dir().join("scripts"), work_dir("two-lines"));
    files::write(&package.join("src/main.rs"), TWO_LINES)?;
    files::copy(&checkout.join("Cargo.lock"), &package.join("Cargo.lock"))?;
    files::copy(&scripts.join("Cargo.toml"), &package.join("Cargo.toml"))?;
    let library = checkout.join("build_support").display().to_string();
    files::edit_toml(&package.join("Cargo.toml"), |manifest| {
        manifest["package"]["name"] = "two-lines".into();
        manifest["dependencies"] = toml::toml! { opsmith = { path = library } }.into();
    })?;
    Ok(build_binaries(&package)?.join("two-lines"))
}

/// Unpacks a revision of this repository, and returns its folder.
pub fn check_out(revision: &str) -> Result<PathBuf> {
    let git = || {
        let mut git = Command::new("git");
        git.current_dir(root());
        git
    };
    let commit =
        process::run(git().args(["rev-parse", "--verify", &format!("{revision}^{{commit}}")]))?;
    let checkout = work_dir("revisions").join(commit.trim());
    let archive = checkout.with_extension("tar");
    files::reset_dir(&checkout)?;
    process::run(git().args(["archive", commit.trim(), "-o"]).arg(&archive))?;
    process::run(Command::new("tar").current_dir(&checkout).arg("-xf").arg(&archive))?;
    Ok(checkout)
}

/// Compiles `cargo opsmith`, and returns the program.
pub fn build_cli() -> Result<PathBuf> {
    let target = root().join("target");
    process::run(
        Command::new("cargo").current_dir(root()).args(["build", "--target-dir"]).arg(&target),
    )?;
    Ok(target.join("debug/cargo-opsmith"))
}

/// Compiles a package's binaries unoptimised, and returns the folder that holds them.
pub fn build_binaries(package: &Path) -> Result<PathBuf> {
    let target = work_dir("scripts");
    process::run(
        Command::new("cargo")
            .current_dir(package)
            .args(["build", "--bins", "--target-dir"])
            .arg(&target),
    )?;
    Ok(target.join("debug"))
}

//! What needs this repository and cargo. Commands that run from a kit use none of it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::{files, process};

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

/// Compiles the contenders' build scripts, and returns the folder that holds them.
pub fn build_scripts() -> Result<PathBuf> {
    build_binaries(&bench_dir().join("scripts"))
}

/// Compiles the two-line build script against the opsmith in `checkout`, and returns the program.
pub fn build_opsmith_script(checkout: &Path) -> Result<PathBuf> {
    let (scripts, package) = (bench_dir().join("scripts"), work_dir("two-lines"));
    files::copy(&scripts.join("src/bin/with-opsmith.rs"), &package.join("src/main.rs"))?;
    files::copy(&checkout.join("Cargo.lock"), &package.join("Cargo.lock"))?;
    files::copy(&scripts.join("Cargo.toml"), &package.join("Cargo.toml"))?;
    let library = checkout.join("build_support").display().to_string();
    files::edit_toml(&package.join("Cargo.toml"), |manifest| {
        manifest["package"]["name"] = "two-lines".into();
        manifest["dependencies"] = toml::toml! { opsmith = { path = library } }.into();
    })?;
    Ok(build_binaries(&package)?.join("two-lines"))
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

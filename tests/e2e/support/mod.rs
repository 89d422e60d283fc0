//! Scratch crates, and ways to build them and look at the result.

mod project;
mod receipt;
mod run;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use project::Project;
pub use run::Run;

pub const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");
pub const TARGET: &str = "x86_64-unknown-linux-gnu";

/// The root of the toolkit under test.
pub fn toolkit() -> PathBuf {
    std::env::var_os("OPSMITH_TEST_CUDA")
        .expect("run the tests with scripts/test, which installs a toolkit")
        .into()
}

pub fn nvcc() -> PathBuf {
    toolkit().join("bin/nvcc")
}

/// Such as `13.0`.
pub fn cuda_version() -> &'static str {
    static VERSION: LazyLock<String> = LazyLock::new(|| {
        let banner = Run::of(Command::new(nvcc()).arg("--version")).ok().stdout;
        banner.split("release ").nth(1).unwrap().split(',').next().unwrap().to_owned()
    });
    &VERSION
}

/// A program that `scripts/test` installs.
pub fn tool(name: &str) -> PathBuf {
    let found = opsmith::tool::Env::from_process().which(name);
    found.unwrap_or_else(|| panic!("{name} is not installed: run the tests with scripts/test"))
}

/// Whether there is an NVIDIA GPU. If not, says past the test harness what is being skipped.
pub fn has_gpu_for(what: &str) -> bool {
    let found = Command::new("nvidia-smi")
        .arg("-L")
        .output()
        .is_ok_and(|output| output.stdout.starts_with(b"GPU"));
    if !found {
        std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("SKIPPED, no GPU: {what}\n").as_bytes(),
        )
        .unwrap();
    }
    found
}

/// Shared by all scratch crates, so that opsmith is compiled once.
pub fn shared_target_dir() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("scratch-target")
}

/// Whether `needle` occurs in a binary file's bytes.
pub fn contains(bytes: &[u8], needle: &str) -> bool {
    String::from_utf8_lossy(bytes).contains(needle)
}

/// Polls for up to two minutes.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !holds() {
        assert!(Instant::now() < deadline, "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

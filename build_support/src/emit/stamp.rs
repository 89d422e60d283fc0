//! The stamp: what a build took from this machine, for `cargo opsmith verify` to compare later.
//!
//! Cargo goes by modification times, so it misses a file that is overwritten with an older one.
//! Cargo watches the stamp too, so removing the stamp makes the next build run the script.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use crate::engine::SystemInputs;
use crate::resolve::machine::Machine;
use crate::sys::digest::fingerprint;
use crate::sys::error::Result;
use crate::sys::files;

/// The stamp's path in `OUT_DIR`. Each line has a value, a space, and the file or hardware that the
/// value describes. The first line describes the lock.
pub const FILE: &str = "opsmith/stamp";
/// The value of a place where there was no compiler. A file's value is its hash.
pub const VACANT: &str = "vacant";
/// Precedes the hash of the names below a folder.
pub const NAMES: &str = "names:";

pub fn write(
    out_dir: &Path,
    lock: &Path,
    supplied: &[PathBuf],
    system: &SystemInputs,
    machine: &Machine,
) -> Result<PathBuf> {
    let mut text = format!("{} {}\n", fingerprint(files::read(lock)?), lock.display());
    for file in supplied {
        let _ = writeln!(text, "{} {}", fingerprint(files::read(file)?), file.display());
    }
    for name in machine.hardware() {
        let _ = writeln!(text, "{} {name}", machine.describe(&name).unwrap_or_default());
    }
    for toolchain in machine.toolchains() {
        text.push_str(&toolchain.contents);
    }
    for place in machine.env.vacancies() {
        let _ = writeln!(text, "{VACANT} {}", place.display());
    }
    for names in &system.include_folders {
        let _ = writeln!(text, "{NAMES}{} {}", names.hash, names.top.display());
    }
    text.push_str(&system.headers);

    let path = out_dir.join(FILE);
    files::write(&path, text)?;
    backdate(&path);
    Ok(path)
}

/// Cargo would run the script again for a watched path that is newer than the script's start.
pub fn backdate(path: &Path) {
    let long_ago = std::time::UNIX_EPOCH + std::time::Duration::from_secs(1_000_000_000);
    let _ = files::set_modified(path, long_ago)
        .or_else(|_| std::fs::File::open(path)?.set_modified(long_ago));
}

//! Compares the builds in Cargo's target folder with this machine, where Cargo itself cannot.

use std::path::{Path, PathBuf};

use crate::cache::Cache;
use crate::cache::names::NamesBelow;
use crate::cache::status::file_fingerprint;
use crate::cargo::{Package, Target};
use crate::emit::{receipt, stamp};
use crate::lock;
use crate::resolve::machine::Machine;
use crate::sys::env::Env;
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;

/// Fails if Cargo would keep a build that this machine would now make differently. Such a build
/// loses its stamp, so that the next `cargo build` runs the script again.
pub fn check_last_builds(package: &Package, build_dir: &Path, cache: &Cache) -> Result<()> {
    let (env, target) = (Env::from_process(), Target::default());
    let machine = Machine::new(&env, &target, cache);
    let lock = package.root.join(lock::FILE);
    let mut errors = Vec::new();
    for out_dir in out_dirs(build_dir, &package.name) {
        let path = out_dir.join(stamp::FILE);
        let Ok(text) = files::read_text(&path) else { continue };
        let mut facts = text.lines().filter_map(|line| line.split_once(' ')).peekable();
        let is_of_this_package = facts.peek().is_some_and(|(_, first)| lock == Path::new(first));
        // After an edit or a fresh checkout, Cargo runs the script anyway.
        if !is_of_this_package || is_newer(&lock, &out_dir.join(receipt::FILE)) {
            continue;
        }
        let mut changes: Vec<_> =
            facts.filter_map(|(was, subject)| change(was, subject, &machine)).collect();
        if !changes.is_empty() {
            std::fs::remove_file(&path).doing("remove", &path)?;
            changes.truncate(10);
            errors.push(
                Error::new(format!("the build in {} is out of date", out_dir.display()))
                    .details(changes)
                    .help("it is now marked as such, so the next `cargo build` makes it again"),
            );
        }
    }
    Error::all(errors)
}

/// How `subject` differs from the value that it had, if it does.
fn change(was: &str, subject: &str, machine: &Machine) -> Option<String> {
    let path = Path::new(subject);
    if let Some(now) = machine.describe(subject) {
        (now != was)
            .then(|| format!("{subject}: it was built for {was}, and this machine has {now}"))
    } else if was == stamp::VACANT {
        path.exists().then(|| format!("{subject} is new"))
    } else if let Some(was) = was.strip_prefix(stamp::NAMES) {
        let now = NamesBelow::of(path, machine.cache).hash;
        (now.to_string() != was).then(|| format!("headers were added or removed in {subject}"))
    } else {
        let now = file_fingerprint(path, machine.cache).map(|hash| hash.to_string());
        (now.ok().as_deref() != Some(was)).then(|| format!("{subject} changed"))
    }
}

fn is_newer(this: &Path, that: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    modified(this) > modified(that)
}

/// Every `OUT_DIR` that may be the package's, for any profile and target.
fn out_dirs(build_dir: &Path, package: &str) -> Vec<PathBuf> {
    let mut profiles = files::entries(build_dir);
    profiles.extend(profiles.clone().iter().flat_map(|target| files::entries(target)));
    let mut units: Vec<_> =
        profiles.iter().flat_map(|it| files::entries(&it.join("build"))).collect();
    units.retain(|unit| files::name(unit).starts_with(package));
    // Cargo's newer layout has one more level: `build/NAME/HASH/out`.
    units.extend(units.clone().iter().flat_map(|name| files::entries(name)));
    units.iter().map(|unit| unit.join("out")).collect()
}

//! Cargo's rule for running a build script again. A script that is not run can be stale too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use crate::build_script::Finished;

type Variables = BTreeMap<&'static str, String>;

/// What one run of a script told Cargo to watch.
pub struct Watched {
    started: SystemTime,
    paths: Vec<PathBuf>,
    variables: Vec<(String, Option<String>)>,
}

impl Watched {
    pub fn new(run: &Finished, started: SystemTime, package: &Path, variables: &Variables) -> Self {
        let names = run.values("rerun-if-env-changed");
        Self {
            started,
            paths: run.values("rerun-if-changed").map(|path| package.join(path)).collect(),
            variables: names.map(|name| (name.to_owned(), variables.get(name).cloned())).collect(),
        }
    }

    /// The variable or path for which Cargo would run the script again.
    pub fn change(&self, now: &Variables) -> Option<String> {
        let variable =
            self.variables.iter().find(|(name, value)| now.get(&**name) != value.as_ref());
        variable.map(|(name, _)| name.clone()).or_else(|| {
            let is_newer = |path: &&PathBuf| modified(path).is_none_or(|time| time > self.started);
            self.paths.iter().find(is_newer).map(|path| path.display().to_string())
        })
    }
}

/// A file has the time of what it leads to. A folder has that of the newest file or link in it.
fn modified(path: &Path) -> Option<SystemTime> {
    let metadata = path.metadata().ok()?;
    if !metadata.is_dir() {
        return metadata.modified().ok();
    }
    let entries = WalkDir::new(path).follow_links(true).into_iter().flatten();
    let both = entries.flat_map(|entry| [entry.path().metadata(), entry.path().symlink_metadata()]);
    both.flatten().flat_map(|metadata| metadata.modified()).max()
}

//! Waits until a file that a plan depends on is saved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use opsmith::tool::PLAN_FILE;

use crate::project::Project;

/// Polling behaves the same on every system, network disks and container mounts included.
const INTERVAL: Duration = Duration::from_millis(200);

/// A file's size and time. `None` if it is missing.
type Stamp = Option<(u64, SystemTime)>;

#[derive(Default)]
pub struct Watcher(BTreeMap<PathBuf, Stamp>);

impl Watcher {
    /// Records the present state of the project's files. Files from earlier calls stay watched,
    /// because a plan with an error in it names no files.
    pub fn observe(&mut self, project: &Project) {
        self.0.insert(project.package.root.join(PLAN_FILE), None);
        if let Ok(loaded) = project.load_plan() {
            self.0.extend(loaded.paths().into_iter().map(|path| (path, None)));
        }
        self.update_stamps();
    }

    /// Returns once a file has changed and the changes have stopped. An editor saves in several steps.
    pub fn wait(&mut self) {
        while !self.update_stamps() {
            std::thread::sleep(INTERVAL);
        }
        std::thread::sleep(INTERVAL / 4);
        while self.update_stamps() {
            std::thread::sleep(INTERVAL / 4);
        }
    }

    /// Records every file's present stamp, and says whether any differs from the last one.
    fn update_stamps(&mut self) -> bool {
        self.0.iter_mut().fold(false, |changed, (path, known)| {
            let now = stamp(path);
            std::mem::replace(known, now) != now || changed
        })
    }
}

fn stamp(path: &Path) -> Stamp {
    let metadata = path.metadata().ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

//! Waits until a file that a plan depends on is saved.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use opsmith::tool::{PLAN_FILE, Surveyor};

use crate::project::{LoadedPlan, Project};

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
        if let Ok(LoadedPlan { plan, roots, cache }) = project.load_plan() {
            let mut surveyor = Surveyor::new(&plan, &roots, &cache);
            for operator in &plan.operators {
                let survey = surveyor.survey(operator).unwrap_or_default();
                let patterns = operator.effects().flat_map(|effects| &effects.sources);
                // Watch what the plan names too, since those files may not exist yet.
                let named = patterns
                    .chain(&operator.headers)
                    .map(|pattern| pattern.literal().cloned().unwrap_or_else(|| pattern.reach().0));
                let paths = named.chain(operator.bindings.clone());
                let paths = paths.chain(survey.dirs).chain(survey.files.into_keys());
                self.0.extend(paths.flat_map(|path| roots.on_disk(&path)).map(|path| (path, None)));
            }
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

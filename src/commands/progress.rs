//! `progress`: shows builds that Cargo is running, which have no terminal of their own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use opsmith::tool::{Cache, Env, ProgressFile, Snapshot, files};
use opsmith::{Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::live;
use crate::progress::{ProgressDisplay, Task};
use crate::ui::{self, Format};

const INTERVAL: Duration = Duration::from_millis(200);
/// A running build rewrites its file several times a second. An older file is from a killed build.
const MAX_AGE: Duration = Duration::from_secs(5);

/// Show the progress of running `cargo build`s, in a second terminal
#[derive(clap::Args)]
pub struct Progress {
    /// Print the present state and exit; --json implies this
    #[arg(long)]
    once: bool,
    #[command(flatten)]
    format: Format,
}

impl Progress {
    pub fn run(self) -> Result<()> {
        let env = Env::from_process();
        Cache::shared_dir(&env)?;
        let dir = ProgressFile::dir(&env).ok_or_else(|| {
            Error::new("builds report their progress through the cache, which is off")
                .help("set OPSMITH_CACHE to a folder, here and for the build")
        })?;
        if self.once || self.format.json {
            let builds = running(&dir);
            self.format
                .report(json!({ "builds": builds }), tasks(&builds).iter().flat_map(Task::lines));
            return Ok(());
        }
        ui::status("Watching", "for builds; Ctrl-C stops");
        let mut display = ProgressDisplay::new();
        loop {
            display.show(&tasks(&running(&dir)));
            std::thread::sleep(INTERVAL);
        }
    }
}

/// The progress files in `dir` whose builds are still running.
fn running(dir: &Path) -> Vec<Value> {
    let read = |path: PathBuf| {
        let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
        let is_live = age < MAX_AGE && path.extension()? == "json";
        serde_json::from_slice(&is_live.then(|| files::read(&path))?.ok()?).ok()
    };
    files::entries(dir).into_iter().filter_map(read).collect()
}

fn tasks(builds: &[Value]) -> Vec<Task> {
    if builds.is_empty() {
        let summary = "no build is compiling kernels".to_owned();
        return vec![Task { verb: "Idle", done: 0, total: None, summary, details: Vec::new() }];
    }
    builds.iter().flat_map(Snapshot::deserialize).map(|build| live::task(&build)).collect()
}

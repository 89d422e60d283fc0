//! Cargo gives a build script no way to show progress, so it goes to a file that the command watches.

use std::path::PathBuf;

use crate::cache::Cache;
use crate::engine::record::Progress;
use crate::sys::env::Env;
use crate::sys::files;
use crate::sys::json::{ToJson, json_objects, seconds};

json_objects! {
    /// How far a build has come.
    pub struct Snapshot {
        pub package: String,
        /// How many steps have finished.
        pub done: usize,
        pub total: usize,
        pub seconds_left: f64,
        /// In bytes.
        pub memory: u64,
        pub running: Vec<RunningStep>,
    }

    pub struct RunningStep {
        pub unit: String,
        pub step: String,
        pub seconds: f64,
    }
}

impl Snapshot {
    pub(crate) fn new(package: &str, progress: &Progress) -> Self {
        let mut running = Vec::new();
        for it in &progress.running {
            let (unit, step) = (it.unit.clone(), it.step.clone());
            running.push(RunningStep { unit, step, seconds: seconds(it.elapsed) });
        }
        let Progress { done, total, time_left, memory, .. } = *progress;
        let seconds_left = seconds(time_left);
        Self { package: package.to_owned(), done, total, seconds_left, memory, running }
    }
}

/// One running build's file. It is rewritten several times a second, and removed at the end.
pub struct ProgressFile(Option<PathBuf>);

impl ProgressFile {
    /// The folder that holds a file for each running build.
    pub fn dir(env: &Env) -> Option<PathBuf> {
        Some(Cache::shared_dir(env).ok()??.join("progress"))
    }

    pub fn new(env: &Env, package: &str) -> Self {
        Self(Self::dir(env).map(|dir| dir.join(format!("{package}-{}.json", std::process::id()))))
    }

    pub fn write(&self, snapshot: &Snapshot) {
        // A failure to show progress must not fail the build.
        if let Some(path) = &self.0 {
            let _ = files::replace(path, snapshot.to_json().dump());
        }
    }
}

impl Drop for ProgressFile {
    fn drop(&mut self) {
        if let Some(path) = &self.0 {
            let _ = std::fs::remove_file(path);
        }
    }
}

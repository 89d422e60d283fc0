//! Running units: from the cache where possible, else step by step under the job limit.
//!
//! Nothing here knows of a particular GPU or compiler. Back ends describe their work as [`Unit`]s.

mod assembly;
mod audit;
pub mod depfile;
mod history;
pub mod memory;
pub mod record;
pub mod sandbox;
pub mod scheduler;
pub mod slots;
mod source_layout;
mod step;
mod summary;
pub mod toolchain;
pub mod truncation;
pub mod unit;

use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::cache::key::KeyInputs;
use crate::cache::{Cache, CacheEntry};
use crate::sys::collections::{CollectVec, Map};
use crate::sys::digest::Fingerprint;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::{count, short_list};
use crate::sys::threads::hold;
use audit::Auditor;
pub use audit::SystemInputs;
use history::History;
use memory::Memory;
use record::{Progress, Running, State, StepRecord, UnitRecord};
use scheduler::{Attempt, End, Status, Task, schedule};
use slots::Slots;
use summary::RunSummary;
use unit::{Recipe, Reuse, Unit};

/// Errors after the first few usually have the same cause, so only their first lines are shown.
const MOST_ERRORS: usize = 3;
const MOST_LISTED: usize = 20;

pub struct Runner<'a> {
    env: &'a Env,
    cache: &'a Cache,
    pub slots: Slots,
    memory: Memory,
    auditor: Auditor<'a>,
    package: &'a str,
    started: Instant,
}

/// The state of one unit during a build.
struct UnitBuild<'a> {
    unit: &'a Unit<'a>,
    key_inputs: KeyInputs,
    key: Fingerprint,
    /// Empty if the unit was cached.
    recipe: Recipe,
    finished: Vec<OnceLock<(StepRecord, RunSummary)>>,
    record: UnitRecord,
}

impl<'a> Runner<'a> {
    pub fn new(env: &'a Env, cache: &'a Cache, package: &'a str) -> Result<Self> {
        Ok(Self {
            env,
            cache,
            slots: Slots::new(env)?,
            memory: Memory::new(env)?,
            auditor: Auditor::new(cache),
            package,
            started: Instant::now(),
        })
    }

    /// The time since the build began.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Says which units are cached and why the others are not, and runs nothing.
    pub fn explain(&self, units: &[Unit]) -> Vec<UnitRecord> {
        units.iter().map(|unit| self.look_up(unit, &|_| true).record).collect_vec()
    }

    /// What the units depended on outside the package.
    pub fn system_inputs(&self) -> SystemInputs {
        self.auditor.system_inputs()
    }

    /// Makes every unit's outputs in its sandbox.
    pub fn run(
        &self,
        units: &[Unit],
        report: &mut dyn FnMut(&Progress),
    ) -> Result<Vec<UnitRecord>> {
        let prepared = units.iter().map(|_| OnceLock::new()).collect_vec();
        let tasks = vec![Task::default(); units.len()];
        self.schedule(&tasks, &mut |_| {}, &|attempt| {
            let _ = prepared[attempt.task].set(self.prepare(&units[attempt.task])?);
            Ok(End::Done { peak_memory: 0 })
        })
        .map_err(|errors| combine(errors, &[]))?;
        let mut builds = Vec::new();
        for build in prepared {
            builds.push(build.into_inner().expect("every unit was prepared"));
        }
        if builds.iter().any(|build| build.record.state == State::Stale) {
            let mut history = History::load(self.cache, self.package);
            let result = self.run_steps(&builds, &history, report);
            for build in &builds {
                for (record, _) in build.finished_steps() {
                    history.remember(build.unit, record);
                }
            }
            history.save();
            result.map_err(|errors| combine(errors, &builds))?;
        }
        Ok(builds.into_iter().map(UnitBuild::into_record).collect_vec())
    }

    /// Restores a cached unit, or readies the steps of one that is not.
    fn prepare<'u>(&self, unit: &'u Unit<'u>) -> Result<UnitBuild<'u>> {
        let dir = &unit.sandbox.dir;
        files::create_dir(&dir.join(&unit.dir))?;
        let mut build = self.look_up(unit, &|entry| summary::restore(entry, dir, &unit.outputs));
        if build.record.state == State::Stale {
            unit.sandbox.fill()?;
            build.recipe = unit.compiler.recipe(unit)?;
            for (path, bytes) in &build.recipe.given {
                files::write(&dir.join(path), bytes)?;
            }
            for _ in &build.recipe.steps {
                build.finished.push(OnceLock::new());
            }
        }
        Ok(build)
    }

    fn look_up<'u>(
        &self,
        unit: &'u Unit<'u>,
        restore: &dyn Fn(&CacheEntry) -> bool,
    ) -> UnitBuild<'u> {
        let mut key_inputs = unit.key_inputs.clone();
        key_inputs.extend(&self.auditor.include_search(unit).key_inputs);
        let key = key_inputs.key();
        let mut record = UnitRecord::of(unit);
        let entry = self.cache.get(key);
        let cached = entry.as_ref().and_then(RunSummary::of);
        if let Some(summary) = &cached
            && let Some(header) = self.auditor.first_change(unit, &summary.reads)
        {
            record.reason = format!("{header} changed");
        } else if let (Some(summary), Some(entry)) = (cached, &entry)
            && restore(entry)
        {
            record.state = State::Reused;
            record.reason = "its sources, flags and toolchain are unchanged".into();
            (record.log, record.compile_time, record.remark) =
                (summary.log, summary.time, summary.remark);
        } else {
            record.reason = self.why_not_cached(unit, &key_inputs);
        }
        UnitBuild { unit, key_inputs, key, recipe: Recipe::default(), finished: Vec::new(), record }
    }

    fn why_not_cached(&self, unit: &Unit, key_inputs: &KeyInputs) -> String {
        match self
            .cache
            .note(last_inputs_key(unit))
            .map(|earlier| key_inputs.changes_since(&earlier))
        {
            None => "it has not been built before".into(),
            Some(changes) if changes.is_empty() => "its cache entry was evicted or damaged".into(),
            Some(changes) => short_list(changes),
        }
    }

    fn run_steps(
        &self,
        builds: &[UnitBuild],
        history: &History,
        report: &mut dyn FnMut(&Progress),
    ) -> Result<(), Vec<Error>> {
        // A task is one of a unit's steps or the storing of the unit, which follows all its steps.
        let (mut tasks, mut places) = (Vec::new(), Vec::new());
        for build in builds.iter().filter(|build| build.record.state == State::Stale) {
            let first = tasks.len();
            for (index, step) in build.recipe.steps.iter().enumerate() {
                let mut after = build.makers_of_inputs(index);
                for maker in &mut after {
                    *maker += first;
                }
                let remembered = history.cost(build.unit, step);
                tasks.push(Task {
                    after,
                    cost: remembered.unwrap_or(step.guess),
                    peers: remembered
                        .is_none()
                        .then(|| format!("{} {}", build.unit.sandbox.owner, step.stage)),
                });
                places.push((build, Some(index)));
            }
            tasks.push(Task { after: (first..tasks.len()).collect_vec(), ..Task::default() });
            places.push((build, None));
        }

        let mut tick = |status: &Status| {
            self.cache.renew_claims();
            let describe = |&(task, elapsed): &(usize, _)| {
                let (build, index): (&UnitBuild, Option<usize>) = places[task];
                Some(Running {
                    unit: build.unit.name.clone(),
                    step: build.recipe.steps[index?].label(),
                    elapsed,
                })
            };
            report(&Progress {
                done: status.done,
                total: tasks.len(),
                time_left: status.time_left,
                memory: self.memory.used(),
                running: status.running.iter().filter_map(describe).collect_vec(),
            });
        };
        self.schedule(&tasks, &mut tick, &|attempt| match places[attempt.task] {
            (build, Some(index)) => self.run_step(build, index, attempt),
            (build, None) => self.finish_unit(build).map(|()| End::Done { peak_memory: 0 }),
        })
    }

    /// Stores a finished unit, and removes its intermediate files.
    fn finish_unit(&self, build: &UnitBuild) -> Result<()> {
        let (unit, dir) = (build.unit, &build.unit.sandbox.dir);
        if build.recipe.steps.iter().all(|step| step.reuse != Reuse::AsUnit) {
            self.store(unit, build.key, &build.summary(), &unit.outputs)?;
        }
        self.cache.put_note(last_inputs_key(unit), build.key_inputs.as_text());
        for path in files::entries(&dir.join(&unit.dir)) {
            if !unit.outputs.iter().any(|output| path.ends_with(output)) {
                let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir_all(&path));
            }
        }
        Ok(())
    }

    fn store(
        &self,
        unit: &Unit,
        key: Fingerprint,
        summary: &RunSummary,
        outputs: &[String],
    ) -> Result<()> {
        if self.auditor.was_steady(unit, &summary.reads) {
            summary.store(self.cache, key, &unit.sandbox.dir, outputs)?;
        }
        Ok(())
    }

    /// Runs `tasks`. Returns their errors sorted by message, without repeats.
    fn schedule(
        &self,
        tasks: &[Task],
        tick: &mut dyn FnMut(&Status),
        run: &(dyn Fn(Attempt) -> Result<End> + Sync),
    ) -> Result<(), Vec<Error>> {
        let errors = Mutex::new(Map::new());
        let attempt = |attempt: Attempt| {
            run(attempt).unwrap_or_else(|error| {
                hold(&errors).or_insert(error.message().to_owned(), error);
                End::Failed
            })
        };
        schedule(tasks, &self.slots, &self.memory, &attempt, tick).map_err(|error| vec![error])?;
        let errors = hold(&errors).values().cloned().collect_vec();
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }
}

/// Combines `errors`, which must not be empty, into one error.
fn combine(mut errors: Vec<Error>, builds: &[UnitBuild]) -> Error {
    if errors.len() > 1 {
        let mut details = Vec::new();
        for error in &errors[..errors.len().min(MOST_LISTED)] {
            details.push(error.message().to_owned());
        }
        let mut unfinished = 0;
        for build in builds {
            unfinished += usize::from(build.finished_steps().len() < build.finished.len());
        }
        if unfinished > errors.len() {
            details
                .push(format!("{} did not finish", count(unfinished - errors.len(), "other unit")));
        }
        let total = Error::new(format!("the build stopped after {} errors", errors.len()));
        errors.truncate(MOST_ERRORS);
        errors.push(total.details(details));
    }
    Error::all(errors).expect_err("there is an error")
}

impl UnitBuild<'_> {
    fn finished_steps(&self) -> Vec<&(StepRecord, RunSummary)> {
        self.finished.iter().filter_map(OnceLock::get).collect_vec()
    }

    /// The indices of the steps that make the inputs of the step at `index`.
    fn makers_of_inputs(&self, index: usize) -> Vec<usize> {
        let (steps, mut makers) = (&self.recipe.steps, Vec::new());
        for (maker, step) in steps.iter().enumerate() {
            if step.outputs.iter().any(|file| steps[index].inputs.contains(file)) {
                makers.push(maker);
            }
        }
        makers
    }

    /// The summary of all finished steps together.
    fn summary(&self) -> RunSummary {
        let mut whole = RunSummary {
            log: self.recipe.log.clone(),
            remark: self.recipe.remark.clone(),
            ..RunSummary::default()
        };
        for (_, step) in self.finished_steps() {
            whole.absorb(step);
        }
        whole
    }

    fn into_record(self) -> UnitRecord {
        if self.record.state == State::Reused {
            return self.record;
        }
        let RunSummary { log, time, remark, .. } = self.summary();
        let steps = self.finished_steps().iter().map(|(record, _)| record.clone()).collect_vec();
        UnitRecord { state: State::Built, log, compile_time: time, remark, steps, ..self.record }
    }
}

/// The key of a note with the inputs of the unit's last build. A cache miss is explained by comparing with them.
fn last_inputs_key(unit: &Unit) -> Fingerprint {
    KeyInputs::of("last key inputs").with("unit", &unit.dir).key()
}

//! Running units: from the cache where possible, else step by step under the job limit.
//!
//! Nothing here knows of CUDA.

mod assembly;
mod audit;
pub mod depfile;
mod history;
mod likeness;
pub mod memory;
mod outcome;
pub mod record;
pub mod sandbox;
pub mod scheduler;
pub mod slots;
mod step;
pub mod toolchain;
pub mod truncation;
pub mod unit;

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crate::cache::key::KeyInputs;
use crate::cache::{Cache, Entry};
use crate::sys::digest::Fingerprint;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::{count, short_list};
use audit::Auditor;
pub use audit::SystemInputs;
use history::History;
use memory::Memory;
use outcome::Outcome;
use record::{Progress, Running, State, StepRecord, UnitRecord};
use scheduler::{Attempt, End, Status, Task, schedule};
use slots::Slots;
use unit::{Recipe, Reuse, Unit};

/// Errors after the first few are usually echoes of those, so only their first lines are shown.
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

/// A unit on its way through the runner.
struct Work<'a> {
    unit: &'a Unit<'a>,
    key_inputs: KeyInputs,
    key: Fingerprint,
    /// Empty if the unit was cached.
    recipe: Recipe,
    finished: Vec<OnceLock<(StepRecord, Outcome)>>,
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

    /// Since the build began.
    pub fn elapsed(&self) -> Duration {
        self.started.elapsed()
    }

    /// Says which units are cached and why the others are not, and runs nothing.
    pub fn explain(&self, units: &[Unit]) -> Vec<UnitRecord> {
        units.iter().map(|unit| self.look_up(unit, |_| true).record).collect()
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
        let prepared: Vec<_> = units.iter().map(|_| OnceLock::new()).collect();
        let tasks = vec![Task::default(); units.len()];
        self.schedule(&tasks, &mut |_| {}, |attempt| {
            let work = self.prepare(&units[attempt.task])?;
            prepared[attempt.task].get_or_init(|| work);
            Ok(End::Done { peak_memory: 0 })
        })
        .map_err(|errors| summarize(errors, &[]))?;
        let works: Vec<_> = prepared.into_iter().filter_map(OnceLock::into_inner).collect();
        if works.iter().any(|work| work.record.state == State::Stale) {
            let mut history = History::load(self.cache, self.package);
            let result = self.run_steps(&works, &history, report);
            for work in &works {
                work.steps().for_each(|(record, _)| history.remember(work.unit, record));
            }
            history.save();
            result.map_err(|errors| summarize(errors, &works))?;
        }
        Ok(works.into_iter().map(Work::into_record).collect())
    }

    /// Restores a cached unit, or readies the steps of one that is not.
    fn prepare<'u>(&self, unit: &'u Unit<'u>) -> Result<Work<'u>> {
        let dir = &unit.sandbox.dir;
        files::create_dir(&dir.join(&unit.dir))?;
        let mut work = self.look_up(unit, |entry| outcome::restore(entry, dir, &unit.outputs));
        if work.record.state == State::Stale {
            unit.sandbox.fill()?;
            work.recipe = unit.compiler.recipe(unit)?;
            work.recipe
                .given
                .iter()
                .try_for_each(|(path, bytes)| files::write(&dir.join(path), bytes))?;
            work.finished.resize_with(work.recipe.steps.len(), OnceLock::new);
        }
        Ok(work)
    }

    fn look_up<'u>(&self, unit: &'u Unit<'u>, restore: impl Fn(&Entry) -> bool) -> Work<'u> {
        let mut key_inputs = unit.key_inputs.clone();
        key_inputs.extend(&self.auditor.surroundings(unit).key_inputs);
        let key = key_inputs.key();
        let mut record = UnitRecord::of(unit);
        let cached = self.cache.get(key).and_then(|entry| Some((Outcome::of(&entry)?, entry)));
        if let Some(header) =
            cached.as_ref().and_then(|(outcome, _)| self.auditor.first_change(unit, &outcome.reads))
        {
            record.reason = format!("{header} changed");
        } else if let Some((outcome, _)) = cached.filter(|(_, entry)| restore(entry)) {
            (record.state, record.reason) =
                (State::Reused, "its sources, flags and toolchain are unchanged".into());
            (record.log, record.compile_time, record.remark) =
                (outcome.log, outcome.time, outcome.remark);
        } else {
            record.reason = self.why_not_cached(unit, &key_inputs);
        }
        Work { unit, key_inputs, key, recipe: Recipe::default(), finished: Vec::new(), record }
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
        works: &[Work],
        history: &History,
        report: &mut dyn FnMut(&Progress),
    ) -> Result<(), Vec<Error>> {
        // A task is one of a unit's steps or, after all of those, the storing of the unit.
        let (mut tasks, mut places) = (Vec::new(), Vec::new());
        for work in works.iter().filter(|work| work.record.state == State::Stale) {
            let first = tasks.len();
            for (index, step) in work.recipe.steps.iter().enumerate() {
                let remembered = history.cost(work.unit, step);
                tasks.push(Task {
                    after: work.makers_of_inputs(index).map(|maker| first + maker).collect(),
                    cost: remembered.unwrap_or(step.guess),
                    peers: remembered
                        .is_none()
                        .then(|| format!("{} {}", work.unit.sandbox.owner, step.stage)),
                });
                places.push((work, Some(index)));
            }
            tasks.push(Task { after: (first..tasks.len()).collect(), ..Task::default() });
            places.push((work, None));
        }

        let mut tick = |status: &Status| {
            self.cache.renew_claims();
            let describe = |&(task, elapsed): &(usize, _)| {
                let (work, index): (&Work, Option<usize>) = places[task];
                Some(Running {
                    unit: work.unit.name.clone(),
                    step: work.recipe.steps[index?].label(),
                    elapsed,
                })
            };
            report(&Progress {
                done: status.done,
                total: tasks.len(),
                time_left: status.time_left,
                memory: self.memory.used(),
                running: status.running.iter().filter_map(describe).collect(),
            });
        };
        self.schedule(&tasks, &mut tick, |attempt| match places[attempt.task] {
            (work, Some(index)) => self.run_step(work, index, attempt),
            (work, None) => self.seal(work).map(|()| End::Done { peak_memory: 0 }),
        })
    }

    /// Stores a finished unit, and frees the disk of its intermediate files.
    fn seal(&self, work: &Work) -> Result<()> {
        let (unit, dir) = (work.unit, &work.unit.sandbox.dir);
        if work.recipe.steps.iter().all(|step| step.reuse != Reuse::AsUnit) {
            self.store(unit, work.key, &work.outcome(), &unit.outputs)?;
        }
        self.cache.put_note(last_inputs_key(unit), work.key_inputs.as_text());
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
        outcome: &Outcome,
        outputs: &[String],
    ) -> Result<()> {
        if self.auditor.was_steady(unit, &outcome.reads) {
            outcome.store(self.cache, key, &unit.sandbox.dir, outputs)?;
        }
        Ok(())
    }

    /// Runs `tasks`, and reports what went wrong in any.
    fn schedule(
        &self,
        tasks: &[Task],
        tick: &mut dyn FnMut(&Status),
        work: impl Fn(Attempt) -> Result<End> + Sync,
    ) -> Result<(), Vec<Error>> {
        let errors = Mutex::new(BTreeMap::new());
        let attempt = |attempt: Attempt| {
            work(attempt).unwrap_or_else(|error| {
                errors
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .entry(error.message().to_owned())
                    .or_insert(error);
                End::Failed
            })
        };
        schedule(tasks, &self.slots, &self.memory, &attempt, tick).map_err(|error| vec![error])?;
        let errors = errors.into_inner().unwrap_or_else(PoisonError::into_inner);
        if errors.is_empty() { Ok(()) } else { Err(errors.into_values().collect()) }
    }
}

/// One error for all of `errors`, of which there is at least one.
fn summarize(mut errors: Vec<Error>, works: &[Work]) -> Error {
    if errors.len() > 1 {
        let unfinished = works.iter().filter(|work| work.steps().count() < work.finished.len());
        let untried = unfinished.count().saturating_sub(errors.len());
        let total = Error::new(format!("the build stopped after {} errors", errors.len()))
            .details(errors.iter().take(MOST_LISTED).map(Error::message))
            .details(
                (untried > 0).then(|| format!("{} did not finish", count(untried, "other unit"))),
            );
        errors.truncate(MOST_ERRORS);
        errors.push(total);
    }
    Error::all(errors).expect_err("there is an error")
}

impl Work<'_> {
    fn steps(&self) -> impl Iterator<Item = &(StepRecord, Outcome)> {
        self.finished.iter().filter_map(OnceLock::get)
    }

    /// The steps that the one at `index` waits for.
    fn makers_of_inputs(&self, index: usize) -> impl Iterator<Item = usize> {
        let steps = &self.recipe.steps;
        (0..steps.len()).filter(move |&maker| {
            steps[maker].outputs.iter().any(|file| steps[index].inputs.contains(file))
        })
    }

    /// The outcomes of its steps as one.
    fn outcome(&self) -> Outcome {
        let mut whole = Outcome {
            log: self.recipe.log.clone(),
            remark: self.recipe.remark.clone(),
            ..Outcome::default()
        };
        self.steps().for_each(|(_, part)| whole.absorb(part));
        whole
    }

    fn into_record(self) -> UnitRecord {
        if self.record.state == State::Reused {
            return self.record;
        }
        let Outcome { log, time, remark, .. } = self.outcome();
        let steps = self.steps().map(|(record, _)| record.clone()).collect();
        UnitRecord { state: State::Built, log, compile_time: time, remark, steps, ..self.record }
    }
}

/// Names the note of what a unit was last built from, against which a miss is explained.
fn last_inputs_key(unit: &Unit) -> Fingerprint {
    KeyInputs::of("last key inputs").with("unit", &unit.dir).key()
}

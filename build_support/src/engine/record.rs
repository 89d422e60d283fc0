//! What the runner reports: progress while it runs, and a record of each unit afterwards.

use std::time::Duration;

use super::unit::Unit;
use crate::backend::Backend;
use crate::sys::process::Invocation;
use crate::sys::text::{serde_as_text, words};

pub struct Progress {
    /// The number of finished steps.
    pub done: usize,
    pub total: usize,
    pub time_left: Duration,
    /// How many bytes the machine's free memory has fallen since the build started.
    pub memory: u64,
    pub running: Vec<Running>,
}

pub struct Running {
    pub unit: String,
    pub step: String,
    pub elapsed: Duration,
}

words! {
    pub enum State {
        /// The unit came from the cache whole, and no compiler started.
        Reused = "reused",
        /// The unit's steps were run or restored one by one.
        Built = "built",
        /// The unit would have to be built.
        Stale = "stale",
    }
}

serde_as_text!(State);

pub struct UnitRecord {
    pub operator: String,
    pub backend: Backend,
    pub name: String,
    pub source: Option<String>,
    pub by_hand: Invocation,
    pub state: State,
    pub reason: String,
    /// Why the unit was compiled in a single step.
    pub remark: Option<String>,
    /// What the steps printed, in this build or in the build that cached them.
    pub log: String,
    /// How long the steps took, in this build or in the build that cached them.
    pub compile_time: Duration,
    pub steps: Vec<StepRecord>,
}

impl UnitRecord {
    pub(super) fn of(unit: &Unit) -> Self {
        Self {
            operator: unit.sandbox.operator.name.clone(),
            backend: unit.sandbox.operator.backend,
            name: unit.name.clone(),
            source: unit.source.as_ref().map(ToString::to_string),
            by_hand: unit.by_hand.clone(),
            state: State::Stale,
            reason: String::new(),
            remark: None,
            log: String::new(),
            compile_time: Duration::ZERO,
            steps: Vec::new(),
        }
    }

    /// The compiler time that this build spent on the unit.
    pub fn time_spent(&self) -> Duration {
        let mut spent = Duration::ZERO;
        for step in &self.steps {
            if step.ran {
                spent += step.time;
            }
        }
        spent
    }
}

#[derive(Clone)]
pub struct StepRecord {
    pub label: String,
    pub stage: &'static str,
    pub command: Vec<String>,
    /// The steps of the same unit that this step waited for.
    pub after: Vec<usize>,
    pub slot: usize,
    /// Since the build began.
    pub start: Duration,
    pub time: Duration,
    /// In bytes.
    pub peak_memory: u64,
    /// False if the step was restored from the cache.
    pub ran: bool,
    pub reason: &'static str,
}

//! Runs a graph of tasks, longest remaining path first, within job slots and memory.

use std::cmp::Reverse;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::memory::Memory;
use super::slots::Slots;
use super::unit::Cost;
use crate::sys::collections::{Map, Set};
use crate::sys::error::{Error, Result};
use crate::sys::threads::{self, Mailbox};

const TICK: Duration = Duration::from_millis(200);
/// How far down the queue to look for a task that fits in the memory that is left.
const LOOKAHEAD: usize = 64;
/// After a failure, quick tasks still start for this long, so that one build shows most errors.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Task {
    /// The tasks that must finish first.
    pub after: Vec<usize>,
    pub cost: Cost,
    /// Set if `cost` is a guess. It names a group of similar tasks, whose measured memory peaks
    /// raise the guess.
    pub peers: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Attempt {
    pub task: usize,
    /// The lowest number that no running task has.
    pub slot: usize,
    /// Whether the task was killed before, and now has the machine to itself.
    pub is_alone: bool,
    /// Whether other tasks will keep every slot busy until well after this task ends.
    pub is_crowded: bool,
}

pub enum End {
    Done {
        peak_memory: u64,
    },
    /// The task was killed, probably for lack of memory. It will run again alone.
    Killed {
        peak_memory: u64,
    },
    /// After [`GRACE`] no more tasks start. Running tasks finish, so that their results are cached.
    Failed,
}

pub struct Status {
    pub done: usize,
    /// Each task with how long it has run.
    pub running: Vec<(usize, Duration)>,
    pub time_left: Duration,
}

enum Event {
    Ended(Attempt, thread::Result<End>),
    Token(std::io::Result<jobserver::Acquired>),
}

/// Calls `work` for each task on a thread of its own, and `tick` a few times a second.
pub fn schedule(
    tasks: &[Task],
    slots: &Slots,
    memory: &Memory,
    work: &(dyn Fn(Attempt) -> End + Sync),
    tick: &mut dyn FnMut(&Status),
) -> Result<()> {
    let jobserver_failed =
        |cause| Error::new(format!("cannot get a job slot from the jobserver: {cause}"));
    let events = Arc::new(Mailbox::new());
    let sender = events.clone();
    let deliver = move |token| sender.send(Event::Token(token));
    let helper = slots.jobserver.clone().map(|jobserver| jobserver.into_helper_thread(deliver));
    let helper = helper.transpose().map_err(jobserver_failed)?;
    let mut queue = Queue::new(tasks);
    let (mut held, mut tokens) = (Vec::new(), Vec::new());
    let (mut is_token_requested, mut last_tick) = (false, Instant::now());

    thread::scope(|scope| {
        loop {
            // The slots and tokens of tasks that ended go to the next tasks first. Only the rest
            // can be lent to a step for its threads.
            while let Some(task) = queue.next(memory) {
                if held.len() == queue.running.len() {
                    let Some(slot) = slots.take() else { break };
                    held.push(slot);
                }
                // The first task runs on the token that the build script itself was given.
                if let Some(helper) = &helper
                    && queue.running.len() > tokens.len()
                {
                    if !std::mem::replace(&mut is_token_requested, true) {
                        helper.request_token();
                    }
                    break;
                }
                let (attempt, events) = (queue.start(task, slots.limit), &events);
                let run = move || {
                    let end = catch_unwind(AssertUnwindSafe(|| work(attempt)));
                    events.send(Event::Ended(attempt, end));
                };
                threads::spawn(scope, Box::new(run));
            }
            held.truncate(queue.running.len());
            tokens.truncate(queue.running.len().saturating_sub(1));
            if queue.running.is_empty() {
                if queue.done < tasks.len() && queue.first_failure.is_none() {
                    return Err(Error::new("some steps wait for each other, so none can start")
                        .help("set OPSMITH_PLAIN=1, and report this to opsmith's maintainers"));
                }
                return Ok(());
            }
            match events.receive(TICK) {
                Some(Event::Ended(attempt, end)) => {
                    queue.finish(attempt, end.unwrap_or_else(|panic| resume_unwind(panic)))
                }
                Some(Event::Token(token)) => {
                    is_token_requested = false;
                    tokens.push(token.map_err(jobserver_failed)?);
                }
                None => {}
            }
            if last_tick.elapsed() >= TICK {
                last_tick = Instant::now();
                tick(&queue.status(slots.limit));
            }
        }
    })
}

/// Which tasks wait, are ready and run.
struct Queue<'a> {
    tasks: &'a [Task],
    dependents: Vec<Vec<usize>>,
    /// For each task, how many of the tasks in its `after` are unfinished.
    waiting_for: Vec<usize>,
    /// For each task, the time from its start to the end of the longest chain after it.
    path: Vec<Duration>,
    ready: Set<(Reverse<Duration>, usize)>,
    killed: Vec<usize>,
    /// Each attempt with its start, sorted by slot.
    running: Vec<(Attempt, Instant)>,
    /// The highest memory peak in each group of peers.
    peaks: Map<&'a str, u64>,
    /// The expected time of all tasks that have not started.
    unstarted: Duration,
    done: usize,
    /// How long the finished tasks were expected to take, and how long they really took.
    pace: (Duration, Duration),
    first_failure: Option<Instant>,
}

impl<'a> Queue<'a> {
    fn new(tasks: &'a [Task]) -> Self {
        let mut dependents = vec![Vec::new(); tasks.len()];
        let (mut waiting_for, mut unstarted) = (Vec::new(), Duration::ZERO);
        for (index, task) in tasks.iter().enumerate() {
            for &earlier in &task.after {
                dependents[earlier].push(index);
            }
            waiting_for.push(task.after.len());
            unstarted += task.cost.time;
        }
        let (path, mut ready) = (longest_paths(tasks, &dependents), Set::new());
        for (index, task) in tasks.iter().enumerate() {
            if task.after.is_empty() {
                ready.insert((Reverse(path[index]), index));
            }
        }
        Self {
            tasks,
            dependents,
            waiting_for,
            ready,
            path,
            killed: Vec::new(),
            running: Vec::new(),
            peaks: Map::new(),
            unstarted,
            done: 0,
            pace: Default::default(),
            first_failure: None,
        }
    }

    /// The task to start now, if there is a slot for it.
    fn next(&self, memory: &Memory) -> Option<usize> {
        if self.first_failure.is_some_and(|failure| failure.elapsed() > GRACE)
            || self.running.iter().any(|(attempt, _)| attempt.is_alone)
        {
            return None;
        }
        if let Some(&killed) = self.killed.last() {
            return self.running.is_empty().then_some(killed);
        }
        let room = std::cell::LazyCell::new(|| memory.room(self.promised()));
        let is_wanted = |&&(_, task): &&(_, usize)| {
            self.first_failure.is_none() || self.tasks[task].cost.time <= GRACE
        };
        for &(_, task) in self.ready.iter().filter(is_wanted).take(LOOKAHEAD) {
            // With nothing running there will never be more room, so any task may start.
            let needed = self.memory_for(task);
            if self.running.is_empty() || needed == 0 || needed <= *room {
                return Some(task);
            }
        }
        None
    }

    /// The memory that the running tasks may come to need.
    fn promised(&self) -> u64 {
        self.running.iter().fold(0, |sum, (attempt, _)| sum + self.memory_for(attempt.task))
    }

    fn memory_for(&self, task: usize) -> u64 {
        let Task { cost, peers, .. } = &self.tasks[task];
        cost.memory
            .max(peers.as_deref().and_then(|peers| self.peaks.get(peers)).copied().unwrap_or(0))
    }

    fn start(&mut self, task: usize, slots: usize) -> Attempt {
        let is_alone = self.killed.pop_if(|killed| *killed == task).is_some();
        if self.ready.remove(&(Reverse(self.path[task]), task)) {
            self.unstarted -= self.tasks[task].cost.time;
        }
        let mut slot = 0;
        while slot < self.running.len() && self.running[slot].0.slot == slot {
            slot += 1;
        }
        let is_crowded = self.unstarted > self.path[task] * 2 * (slots as u32 - 1);
        let attempt = Attempt { task, slot, is_alone, is_crowded };
        self.running.insert(slot, (attempt, Instant::now()));
        attempt
    }

    fn finish(&mut self, Attempt { task, slot, .. }: Attempt, end: End) {
        let index = self.running.iter().position(|(attempt, _)| attempt.slot == slot);
        let took = self.running.remove(index.expect("the task was running")).1.elapsed();
        if let (End::Done { peak_memory } | End::Killed { peak_memory }, Some(peers)) =
            (&end, &self.tasks[task].peers)
        {
            let peak = self.peaks.or_default(peers);
            *peak = (*peak).max(*peak_memory);
        }
        match end {
            End::Failed => _ = self.first_failure.get_or_insert_with(Instant::now),
            End::Killed { .. } => self.killed.push(task),
            End::Done { .. } => {
                self.done += 1;
                self.pace = (self.pace.0 + self.tasks[task].cost.time, self.pace.1 + took);
                for &dependent in &self.dependents[task] {
                    self.waiting_for[dependent] -= 1;
                    if self.waiting_for[dependent] == 0 {
                        self.ready.insert((Reverse(self.path[dependent]), dependent));
                    }
                }
            }
        }
    }

    /// Estimates the time left at the pace so far. It is the time of the longest chain of tasks, or of
    /// all remaining work spread over `slots` if that is longer.
    fn status(&self, slots: usize) -> Status {
        const PRIOR: Duration = Duration::from_secs(5);
        let pace = (self.pace.1 + PRIOR).div_duration_f64(self.pace.0 + PRIOR);
        let mut running = Vec::new();
        let mut work = self.unstarted.mul_f64(pace);
        let mut chain =
            self.ready.iter().next().map_or(Duration::ZERO, |(path, _)| path.0.mul_f64(pace));
        for &(Attempt { task, .. }, start) in &self.running {
            let elapsed = start.elapsed();
            running.push((task, elapsed));
            let own = self.tasks[task].cost.time;
            let left = own.mul_f64(pace).saturating_sub(elapsed);
            work += left;
            chain = chain.max(left + (self.path[task] - own).mul_f64(pace));
        }
        Status { done: self.done, running, time_left: chain.max(work / slots as u32) }
    }
}

/// Computes [`Queue::path`], working backwards from the tasks that nothing depends on.
fn longest_paths(tasks: &[Task], dependents: &[Vec<usize>]) -> Vec<Duration> {
    let mut path = vec![Duration::ZERO; tasks.len()];
    let (mut unmeasured_dependents, mut measurable) = (Vec::new(), Vec::new());
    for (task, dependents) in dependents.iter().enumerate() {
        unmeasured_dependents.push(dependents.len());
        if dependents.is_empty() {
            measurable.push(task);
        }
    }
    while let Some(task) = measurable.pop() {
        path[task] += tasks[task].cost.time;
        for &earlier in &tasks[task].after {
            path[earlier] = path[earlier].max(path[task]);
            unmeasured_dependents[earlier] -= 1;
            if unmeasured_dependents[earlier] == 0 {
                measurable.push(earlier);
            }
        }
    }
    path
}

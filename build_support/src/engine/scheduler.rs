//! Runs a graph of tasks, longest remaining path first, within job slots and memory.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use super::memory::Memory;
use super::slots::Slots;
use super::unit::Cost;
use crate::sys::error::{Error, Result};

const TICK: Duration = Duration::from_millis(200);
/// How far down the queue to look for a task that fits in the memory that is left.
const LOOKAHEAD: usize = 64;
/// For how long after a failure quick tasks still start, so that one build shows most errors.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub struct Task {
    /// The tasks that must finish first.
    pub after: Vec<usize>,
    pub cost: Cost,
    /// If its cost is a guess, a name shared with like tasks, whose peaks then raise that guess.
    pub peers: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Attempt {
    pub task: usize,
    /// The lowest number that no running task has.
    pub slot: usize,
    /// Whether it was killed before, and now has the machine to itself.
    pub is_alone: bool,
    /// Whether other tasks will keep every slot busy until well after it ends.
    pub is_crowded: bool,
}

pub enum End {
    Done {
        peak_memory: u64,
    },
    /// Probably for lack of memory. It runs again alone.
    Killed {
        peak_memory: u64,
    },
    /// Soon nothing more starts, but running tasks finish, so that their work is kept.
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
    let (sender, events) = mpsc::channel();
    let token_sender = sender.clone();
    let deliver = move |token| drop(token_sender.send(Event::Token(token)));
    let helper = slots.jobserver.clone().map(|jobserver| jobserver.into_helper_thread(deliver));
    let helper = helper.transpose().map_err(jobserver_failed)?;
    let mut queue = Queue::new(tasks);
    let (mut held, mut tokens) = (Vec::new(), Vec::new());
    let (mut is_token_requested, mut last_tick) = (false, Instant::now());

    thread::scope(|scope| {
        loop {
            // The slots and tokens of tasks that ended go to the next ones, before any is lent.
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
                let (attempt, sender) = (queue.start(task, slots.limit), sender.clone());
                scope.spawn(move || {
                    sender.send(Event::Ended(
                        attempt,
                        catch_unwind(AssertUnwindSafe(|| work(attempt))),
                    ))
                });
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
            match events.recv_timeout(TICK) {
                Ok(Event::Ended(attempt, end)) => {
                    queue.finish(attempt, end.unwrap_or_else(|panic| resume_unwind(panic)))
                }
                Ok(Event::Token(token)) => {
                    is_token_requested = false;
                    tokens.push(token.map_err(jobserver_failed)?);
                }
                Err(_) => {}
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
    /// For each task, how many of those before it are unfinished.
    waiting_for: Vec<usize>,
    /// For each task, the time from its start to the end of the longest chain after it.
    path: Vec<Duration>,
    ready: BTreeSet<(Reverse<Duration>, usize)>,
    killed: Vec<usize>,
    /// By slot, with its start.
    running: BTreeMap<usize, (Attempt, Instant)>,
    peaks: BTreeMap<&'a str, u64>,
    unstarted: Duration,
    done: usize,
    /// How long the finished tasks were expected to take, and took.
    pace: (Duration, Duration),
    first_failure: Option<Instant>,
}

impl<'a> Queue<'a> {
    fn new(tasks: &'a [Task]) -> Self {
        let mut dependents = vec![Vec::new(); tasks.len()];
        for (index, task) in tasks.iter().enumerate() {
            task.after.iter().for_each(|&earlier| dependents[earlier].push(index));
        }
        let mut path = vec![Duration::ZERO; tasks.len()];
        let mut unmeasured: Vec<_> = dependents.iter().map(Vec::len).collect();
        let mut ends: Vec<_> = (0..tasks.len()).filter(|&task| unmeasured[task] == 0).collect();
        while let Some(task) = ends.pop() {
            path[task] += tasks[task].cost.time;
            for &earlier in &tasks[task].after {
                path[earlier] = path[earlier].max(path[task]);
                unmeasured[earlier] -= 1;
                ends.extend((unmeasured[earlier] == 0).then_some(earlier));
            }
        }
        let starts = (0..tasks.len()).filter(|&task| tasks[task].after.is_empty());
        Self {
            tasks,
            dependents,
            waiting_for: tasks.iter().map(|task| task.after.len()).collect(),
            ready: starts.map(|task| (Reverse(path[task]), task)).collect(),
            path,
            killed: Vec::new(),
            running: BTreeMap::new(),
            peaks: BTreeMap::new(),
            unstarted: tasks.iter().map(|task| task.cost.time).sum(),
            done: 0,
            pace: Default::default(),
            first_failure: None,
        }
    }

    /// The task to start now, if there is a slot for it.
    fn next(&self, memory: &Memory) -> Option<usize> {
        if self.first_failure.is_some_and(|failure| failure.elapsed() > GRACE) {
            return None;
        }
        let is_wanted =
            |task: &usize| self.first_failure.is_none() || self.tasks[*task].cost.time <= GRACE;
        let mut ready = self.ready.iter().map(|&(_, task)| task).filter(is_wanted);
        if self.running.is_empty() {
            // However much it needs, there will never be more room than now.
            return self.killed.last().copied().or(ready.next());
        }
        if self.ready.is_empty()
            || !self.killed.is_empty()
            || self.running.values().any(|(attempt, _)| attempt.is_alone)
        {
            return None;
        }
        let room = std::cell::LazyCell::new(|| memory.room(self.promised()));
        ready
            .take(LOOKAHEAD)
            .find(|&task| self.memory_for(task) == 0 || self.memory_for(task) <= *room)
    }

    fn promised(&self) -> u64 {
        self.running.values().map(|(attempt, _)| self.memory_for(attempt.task)).sum()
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
        let slot = (0..).find(|slot| !self.running.contains_key(slot)).unwrap_or_default();
        let is_crowded = self.unstarted > self.path[task] * 2 * (slots as u32 - 1);
        let attempt = Attempt { task, slot, is_alone, is_crowded };
        self.running.insert(slot, (attempt, Instant::now()));
        attempt
    }

    fn finish(&mut self, Attempt { task, slot, .. }: Attempt, end: End) {
        let took = self.running.remove(&slot).map_or(Duration::ZERO, |(_, start)| start.elapsed());
        if let (End::Done { peak_memory } | End::Killed { peak_memory }, Some(peers)) =
            (&end, &self.tasks[task].peers)
        {
            let peak = self.peaks.entry(peers).or_default();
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

    /// The time left is that of the longest chain, or of all the work spread over `slots`, at the pace so far.
    fn status(&self, slots: usize) -> Status {
        const PRIOR: Duration = Duration::from_secs(5);
        let pace = (self.pace.1 + PRIOR).div_duration_f64(self.pace.0 + PRIOR);
        let running: Vec<_> =
            self.running.values().map(|(attempt, start)| (attempt.task, start.elapsed())).collect();
        let mut work = self.unstarted.mul_f64(pace);
        let mut chain = self.ready.first().map_or(Duration::ZERO, |(path, _)| path.0.mul_f64(pace));
        for &(task, elapsed) in &running {
            let own = self.tasks[task].cost.time;
            let left = own.mul_f64(pace).saturating_sub(elapsed);
            work += left;
            chain = chain.max(left + (self.path[task] - own).mul_f64(pace));
        }
        Status { done: self.done, running, time_left: chain.max(work / slots as u32) }
    }
}

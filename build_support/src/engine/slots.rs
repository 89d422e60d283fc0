//! Job slots: within our own limit, and within Cargo's jobserver where there is one.

use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use jobserver::{Acquired, Client};

use crate::sys::collections::CollectVec;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};

pub struct Slots {
    /// Gives a token for each process beyond the first.
    pub(super) jobserver: Option<Client>,
    /// The most slots that can be taken at once.
    pub limit: usize,
    taken: AtomicUsize,
    /// Whether the build may use every core.
    has_all_cores: bool,
}

/// The right to run one process or thread. Dropping the slot frees it.
pub struct Slot<'a> {
    taken: &'a AtomicUsize,
    token: Option<Acquired>,
}

/// The threads that one step may start.
pub struct Grant<'a> {
    /// Whether the threads run at low priority, because no slots are reserved for them.
    pub yields: bool,
    _slots: Vec<Slot<'a>>,
    /// The step's own jobserver, whose pipe closes when this is dropped.
    pub jobserver: Option<Client>,
}

impl Slots {
    pub fn new(env: &Env) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let allowed = jobs(env, "NUM_JOBS")?.unwrap_or(cores);
        let limit = jobs(env, "OPSMITH_JOBS")?.map_or(allowed, |jobs| jobs.min(allowed));
        let jobserver = env.unwatched("CARGO_MAKEFLAGS").and_then(|_| inherited());
        Ok(Self { jobserver, has_all_cores: limit >= cores, ..Self::own(limit) })
    }

    /// `limit` slots that nothing else draws on.
    pub fn own(limit: usize) -> Self {
        Self { jobserver: None, limit, taken: AtomicUsize::new(0), has_all_cores: false }
    }

    /// Takes a slot under our own limit. The caller must also get a token from the jobserver.
    pub(super) fn take(&self) -> Option<Slot<'_>> {
        let one_more = |taken| (taken < self.limit).then_some(taken + 1);
        self.taken.fetch_update(Ordering::Relaxed, Ordering::Relaxed, one_more).ok()?;
        Some(Slot { taken: &self.taken, token: None })
    }

    /// Takes a slot and its token, if both are idle now.
    pub fn borrow(&self) -> Option<Slot<'_>> {
        let mut slot = self.take()?;
        if let Some(jobserver) = &self.jobserver {
            slot.token = Some(jobserver.try_acquire().ok()??);
        }
        Some(slot)
    }

    /// Up to `most` threads for the step that runs `command`.
    ///
    /// If the build may use every core, the threads get low priority. They then use exactly the idle
    /// cores, including cores that fall idle later.
    /// Under a lower limit, a step gets the slots that are free now.
    pub fn grant(&self, most: usize, command: &mut Command) -> Result<Grant<'_>> {
        let most = most.min(self.limit);
        let yields = self.has_all_cores && most > 1;
        // The program must not see Cargo's jobserver, because it would take all tokens and use few.
        for name in ["MAKEFLAGS", "MFLAGS", "CARGO_MAKEFLAGS"] {
            command.env_remove(name);
        }
        // Under a jobserver the program seldom runs more than two threads. So to use more cores, it
        // gets no jobserver.
        if yields && most > 2 {
            return Ok(Grant { yields, _slots: Vec::new(), jobserver: None });
        }
        let wanted = if yields { 0 } else { most - 1 };
        let slots = std::iter::from_fn(|| self.borrow()).take(wanted).collect_vec();
        let jobserver = Client::new(if yields { most - 1 } else { slots.len() })
            .map_err(|cause| Error::new(format!("cannot create a jobserver: {cause}")))?;
        jobserver.configure_make(command);
        Ok(Grant { yields, _slots: slots, jobserver: Some(jobserver) })
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        self.taken.fetch_sub(1, Ordering::Relaxed);
    }
}

fn inherited() -> Option<Client> {
    static CLIENT: OnceLock<Option<Client>> = OnceLock::new();
    // SAFETY: the descriptors are adopted once, are checked to be a pipe, and are never closed.
    CLIENT.get_or_init(|| unsafe { Client::from_env_ext(true) }.client.ok()).clone()
}

fn jobs(env: &Env, name: &str) -> Result<Option<usize>> {
    /// A limit, because opsmith starts threads for each job.
    const MOST: usize = 4096;
    let Some(text) = env.unwatched(name).map(|value| value.to_string_lossy()) else {
        return Ok(None);
    };
    match text.trim().parse::<usize>() {
        Ok(jobs @ 1..) => Ok(Some(jobs.min(MOST))),
        _ => Err(Error::new(format!("{name}={text} is not a number of jobs"))
            .help("set it to 1 or more, or unset it")),
    }
}

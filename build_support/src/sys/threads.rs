//! Doing a few things at once. Tasks are boxed, so that spawning a thread is compiled only once.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

pub type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Runs `first` on this thread and `second` on another.
pub fn both<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    let (mut a, mut b) = (None, None);
    run_all(Box::new(|| a = Some(first())), vec![Box::new(|| b = Some(second()))]);
    (a.expect("the task ran"), b.expect("the task ran"))
}

/// Maps `items`, each on a thread of its own.
pub fn each<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let (mut slots, mut tasks, mut results) = (Vec::new(), Vec::<Task>::new(), Vec::new());
    for item in items {
        slots.push((item, None));
    }
    for (item, result) in &mut slots {
        tasks.push(Box::new(|| *result = Some(work(item))));
    }
    run_all(Box::new(|| ()), tasks);
    for (_, result) in slots {
        results.push(result.expect("the task ran"));
    }
    results
}

pub fn spawn<'s>(scope: &'s Scope<'s, '_>, task: Task<'s>) -> ScopedJoinHandle<'s, ()> {
    scope.spawn(task)
}

/// Locks a mutex whose value stays valid even if another thread panicked while holding it.
pub fn hold<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A queue from any number of threads to one receiver. An `mpsc` channel would cost 5,000 lines
/// of LLVM IR for each type of message.
pub struct Mailbox<T> {
    messages: Mutex<Vec<T>>,
    arrival: Condvar,
}

impl<T> Mailbox<T> {
    pub fn new() -> Self {
        Self { messages: Mutex::default(), arrival: Condvar::new() }
    }

    pub fn send(&self, message: T) {
        hold(&self.messages).push(message);
        self.arrival.notify_one();
    }

    /// Takes the oldest message, waiting at most `timeout` for one to arrive.
    pub fn receive(&self, timeout: Duration) -> Option<T> {
        let waited =
            self.arrival.wait_timeout_while(hold(&self.messages), timeout, |all| all.is_empty());
        let (mut messages, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if messages.is_empty() { None } else { Some(messages.remove(0)) }
    }
}

/// Runs `here` on this thread and each of `elsewhere` on a new thread. Passes on a task's panic.
fn run_all(here: Box<dyn FnOnce() + '_>, elsewhere: Vec<Task>) {
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for task in elsewhere {
            threads.push(spawn(scope, task));
        }
        here();
        for thread in threads {
            if let Err(panic) = thread.join() {
                std::panic::resume_unwind(panic);
            }
        }
    });
}

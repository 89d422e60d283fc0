//! Running other programs.

use std::env;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use anyhow::{Context, Result, ensure};

/// Runs a command and returns what it printed. A failure shows the command and its own words.
pub fn run(command: &mut Command) -> Result<String> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {}", command.get_program().display()))?;
    ensure!(
        output.status.success(),
        "{command:?} ended with {}\n{}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

/// The file that a name on PATH leads to. A program finds its own files from there, not from a link.
pub fn find(program: &str) -> Result<PathBuf> {
    Ok(on_path(program)?.canonicalize()?)
}

/// A name on PATH as it stands, for a program such as clang++ that goes by what it is called.
pub fn on_path(program: &str) -> Result<PathBuf> {
    search_path()
        .into_iter()
        .flat_map(|dir| std::path::absolute(dir.join(program)))
        .find(|path| path.is_file())
        .with_context(|| format!("`{program}` is not on PATH"))
}

/// How many cores the calling thread may use.
pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

/// Maps `items` on `workers` threads, keeping their order. `work` also gets its worker's number.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    workers: usize,
    work: impl Fn(usize, &T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let next = AtomicUsize::new(0);
    let drain = |worker| {
        std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed))
            .map_while(|index| Some((index, work(worker, items.get(index)?))))
            .collect::<Vec<_>>()
    };
    let mut results: Vec<_> = thread::scope(|scope| {
        let threads: Vec<_> =
            (0..workers).map(|worker| scope.spawn(move || drain(worker))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a worker panicked")).collect()
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

//! Runs a build while showing its progress.

use opsmith::Result;
use opsmith::tool::{Context, Goal, Outcome, ProgressFile, RunningStep, Snapshot, run_pipeline};

use crate::progress::{ProgressDisplay, Task};
use crate::ui;

/// Runs the pipeline. Its progress shows in this terminal, and in `cargo opsmith progress`.
pub fn run(context: &Context, goal: Goal) -> Result<Outcome> {
    let file = ProgressFile::new(&context.env, &context.package.name);
    let mut display = ProgressDisplay::new();
    let outcome = run_pipeline(context, goal, &mut |build| {
        file.write(build);
        display.show(&[task(build)]);
    })?;
    drop(display);
    outcome.warnings.iter().for_each(ui::warn);
    Ok(outcome)
}

/// Describes a build: a summary, then the running steps, oldest first.
pub fn task(build: &Snapshot) -> Task {
    let Snapshot { package, done, total, seconds_left, memory, running } = build;
    let mut summary = format!("{package}: {done}/{total}, ~{} left", ui::time(*seconds_left));
    if *memory > 0 {
        summary += &format!(", using {}", ui::size(*memory));
    }
    let mut running: Vec<_> = running.iter().collect();
    running.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    let line = |RunningStep { unit, step, seconds }: &RunningStep| {
        let time = ui::FAINT.for_stderr().apply_to(ui::time(*seconds));
        format!("{time:>12} {step:20} {unit}")
    };
    let details = running.into_iter().map(line).collect();
    Task { verb: "Compiling", done: *done as u64, total: Some(*total as u64), summary, details }
}

//! Progress bars at the foot of a terminal. Elsewhere, as in a CI log, an occasional line.

use std::time::{Duration, Instant};

use console::Term;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use crate::ui;

const LOG_INTERVAL: Duration = Duration::from_secs(10);
/// These look like Cargo's own progress line.
const WITH_BAR: &str = "{prefix:>12.cyan.bold} [{bar:16}] {msg}";
const WITHOUT_BAR: &str = "{prefix:>12.cyan.bold} {msg}";
/// The columns that [`WITH_BAR`] puts before the message.
const BAR_COLUMNS: usize = 32;

/// The present state of a build or a download.
pub struct Task {
    pub verb: &'static str,
    pub done: u64,
    /// A task without a total gets no bar.
    pub total: Option<u64>,
    pub summary: String,
    /// More lines, to show below the summary.
    pub details: Vec<String>,
}

impl Task {
    /// The task as plain lines, without a bar.
    pub fn lines(&self) -> Vec<String> {
        [vec![format!("{:>12} {}", self.verb, self.summary)], self.details.clone()].concat()
    }

    /// The summary and the details, cut to fit `height` lines of `width` columns.
    fn message(&self, height: usize, width: usize) -> String {
        let cut = |line, width: usize| console::truncate_str(line, width.max(1), "…");
        let (all, room) = (self.details.len(), height.saturating_sub(1));
        let shown = if all <= room { all } else { room.saturating_sub(1) };
        let mut lines = vec![cut(&self.summary, width.saturating_sub(BAR_COLUMNS))];
        lines.extend(self.details[..shown].iter().map(|line| cut(line, width)));
        lines.extend((shown < all).then(|| format!("{:12} and {} more", "", all - shown).into()));
        lines.join("\n")
    }
}

/// Shows tasks on standard error, and erases them when it is dropped.
pub struct ProgressDisplay {
    area: MultiProgress,
    bars: Vec<ProgressBar>,
    last_logged: Instant,
}

impl ProgressDisplay {
    pub fn new() -> Self {
        Self { area: MultiProgress::new(), bars: Vec::new(), last_logged: Instant::now() }
    }

    /// Shows `tasks` in place of the earlier ones.
    pub fn show(&mut self, tasks: &[Task]) {
        if ui::is_quiet() {
            return;
        }
        if !self.area.is_hidden() {
            self.draw(tasks);
        } else if self.last_logged.elapsed() >= LOG_INTERVAL {
            self.last_logged = Instant::now();
            tasks.iter().for_each(|task| ui::status(task.verb, &task.summary));
        }
    }

    fn draw(&mut self, tasks: &[Task]) {
        let new_bar =
            || self.area.add(ProgressBar::no_length().with_finish(ProgressFinish::AndClear));
        self.bars.resize_with(tasks.len(), new_bar);
        let (rows, columns) = Term::stderr().size();
        let height = usize::from(rows).saturating_sub(1) / tasks.len().max(1);
        for (bar, task) in self.bars.iter().zip(tasks) {
            let template = if task.total.is_some() { WITH_BAR } else { WITHOUT_BAR };
            let style = ProgressStyle::with_template(template).expect("both templates are valid");
            bar.set_style(style.progress_chars("=> "));
            bar.set_prefix(task.verb);
            bar.set_length(task.total.unwrap_or(0).max(1));
            bar.set_position(task.done);
            bar.set_message(task.message(height, usize::from(columns).saturating_sub(1)));
        }
    }
}

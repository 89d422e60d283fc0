//! Terminal output. Results go to standard output, and everything else to standard error.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::ColorChoice;
use clap::builder::styling::{AnsiColor, Styles};
use console::Style;
use opsmith::Error;
use opsmith::tool::as_warning;
use serde_json::Value;

/// The colours of `--help`, which are the same as Cargo's.
pub const HELP_STYLES: Styles = Styles::styled()
    .header(AnsiColor::Green.on_default().bold())
    .usage(AnsiColor::Green.on_default().bold())
    .literal(AnsiColor::Cyan.on_default().bold())
    .placeholder(AnsiColor::Cyan.on_default());

pub const GOOD: Style = Style::new().green().bold();
pub const WARNING: Style = Style::new().yellow().bold();
pub const BAD: Style = Style::new().red().bold();
pub const ACCENT: Style = Style::new().cyan().bold();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dim();

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// The option that chooses between text and JSON.
#[derive(clap::Args, Clone, Copy, Default)]
pub struct Format {
    /// Report as JSON, one object to a line
    #[arg(long, global = true, help_heading = "Output")]
    pub json: bool,
}

impl Format {
    /// Prints a result: `json` under `--json`, and `lines` otherwise.
    pub fn report(self, json: Value, lines: impl IntoIterator<Item = impl Display>) {
        if self.json { print(json) } else { lines.into_iter().for_each(print) }
    }
}

pub fn configure(color: ColorChoice, is_quiet: bool) {
    IS_QUIET.store(is_quiet, Ordering::Relaxed);
    if color != ColorChoice::Auto {
        console::set_colors_enabled(color == ColorChoice::Always);
        console::set_colors_enabled_stderr(color == ColorChoice::Always);
    }
}

pub fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

/// Prints a line of the result. A closed pipe, as after `| head`, does not interrupt the work.
pub fn print(line: impl Display) {
    match writeln!(io::stdout(), "{line}") {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            error(&Error::new(format!("cannot write the result: {cause}")));
            std::process::exit(1);
        }
        _ => {}
    }
}

fn print_to_stderr(line: impl Display) {
    let _ = writeln!(io::stderr(), "{line}");
}

/// Prints a status line in Cargo's style, such as "Locked my-kernels".
pub fn status(verb: &str, what: impl Display) {
    if !is_quiet() {
        print_to_stderr(format!("{:>12} {what}", GOOD.for_stderr().apply_to(verb)));
    }
}

pub fn help(remedy: impl Display) {
    if !is_quiet() {
        print_to_stderr(highlight(&format!("help: {remedy}")));
    }
}

pub fn warn(message: impl Display) {
    print_to_stderr(highlight(&format!("warning: {message}")));
}

/// Shows an error that does not make the command fail.
pub fn warn_of(error: &Error) {
    print_to_stderr(highlight(&as_warning(error)));
}

pub fn error(error: &Error) {
    print_to_stderr(highlight(&error.to_string()));
}

/// Colours the `error:`, `warning:` or `help:` at the start of each line.
fn highlight(text: &str) -> String {
    let labels = [("error:", BAD), ("warning:", WARNING), ("help:", ACCENT)];
    let line = |line: &str| {
        let labelled = labels.iter().find_map(|(label, style)| {
            let rest = line.strip_prefix(label)?;
            Some(format!("{}{rest}", style.clone().for_stderr().apply_to(label)))
        });
        labelled.unwrap_or_else(|| line.to_owned())
    };
    text.lines().map(line).collect::<Vec<_>>().join("\n")
}

/// A path for messages, relative to the current folder if it is below that folder.
pub fn path(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let below = path.strip_prefix(here).ok().filter(|below| !below.as_os_str().is_empty());
    below.unwrap_or(path).display().to_string()
}

/// Formats a size, as in "1.5 GiB".
pub fn size(bytes: u64) -> String {
    const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];
    match (bytes.max(1).ilog(1024) as usize).min(UNITS.len() - 1) {
        0 => format!("{bytes} B"),
        power => format!("{:.1} {}", bytes as f64 / 1024f64.powi(power as i32), UNITS[power]),
    }
}

/// Formats a duration, as in "4.2 s" or "3 min 07 s".
pub fn time(seconds: f64) -> String {
    match seconds.round() as u64 {
        _ if seconds < 1.0 => format!("{seconds:.2} s"),
        ..60 => format!("{seconds:.1} s"),
        whole @ ..3600 => format!("{} min {:02} s", whole / 60, whole % 60),
        whole => format!("{} h {:02} min", whole / 3600, whole / 60 % 60),
    }
}

/// Turns rows into lines with aligned columns.
pub fn table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let width =
        |column: usize| rows.iter().map(move |row| console::measure_text_width(&row[column])).max();
    let widths: [usize; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let pad = |(cell, width): (&String, usize)| {
            console::pad_str(cell, width, console::Alignment::Left, None).into_owned()
        };
        row.iter().zip(widths).map(pad).collect::<Vec<_>>().join("   ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn indented(lines: impl IntoIterator<Item = impl Display>) -> impl Iterator<Item = String> {
    lines.into_iter().map(|line| format!("  {line}"))
}

//! A driver's build log, with each message at its original file and line.

use std::fmt;

use super::marker::Marker;
use crate::sys::text::words;

words! {
    /// How grave a [`Diagnostic`] is.
    #[non_exhaustive]
    pub enum Severity {
        /// The program was not built.
        Error = "error",
        /// It may not do what was meant.
        Warning = "warning",
        /// More about the message before.
        Note = "note",
    }
}

/// A message about one place in a program.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How grave it is.
    pub severity: Severity,
    /// The file as its hook named it, or one of the driver's own headers.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, if the driver gave it.
    pub column: Option<usize>,
    /// The driver's words.
    pub message: String,
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { severity, file, line, column, message } = self;
        let column = column.map(|column| format!(":{column}")).unwrap_or_default();
        write!(f, "{file}:{line}{column}: {severity}: {message}")
    }
}

/// A driver's build log. `Display` gives the whole log, with each place spelled `file:line:column`.
#[derive(Clone, Debug, Default)]
pub struct Log {
    text: String,
    diagnostics: Vec<Diagnostic>,
}

impl Log {
    /// Reads the `log` of building `source`, which is a program's source or an operator's `SOURCE`.
    pub fn new(source: &str, log: &str) -> Self {
        let (markers, mut read) = (Marker::all_in(source), Self::default());
        for line in log.trim_end_matches('\0').lines() {
            match parse(line) {
                Some(mut diagnostic) => {
                    trace_back(&mut diagnostic, &markers);
                    read.text += &format!("{diagnostic}\n");
                    read.diagnostics.push(diagnostic);
                }
                None => read.text += &format!("{line}\n"),
            }
        }
        read
    }

    /// The messages that name a place, in the driver's order.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }
}

impl fmt::Display for Log {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// A driver that ignores `#line` counts the lines of the flat text, under a name of its own.
fn trace_back(diagnostic: &mut Diagnostic, markers: &[(usize, Marker)]) {
    let Diagnostic { file, line, .. } = diagnostic;
    let is_drivers_own =
        file.ends_with(".h") || ["<built-in>", "<command line>"].contains(&&**file);
    if is_drivers_own || markers.iter().any(|(_, marker)| marker.file == *file) {
        return;
    }
    if let Some((start, marker)) = markers.iter().rfind(|(start, _)| start <= line) {
        (*file, *line) = (marker.file.clone(), marker.line.saturating_add(*line - start));
    }
}

/// Reads `PLACE: SEVERITY: MESSAGE` or `SEVERITY: PLACE: MESSAGE`.
fn parse(text: &str) -> Option<Diagnostic> {
    let (leading, text) = split_severity(text);
    // A file's name can hold anything, so each position is tried as its end.
    for (end, _) in text.char_indices() {
        if let Some((line, column, rest)) = split_position(&text[end..])
            && let (trailing, message) = split_severity(rest)
            && let Some(severity) = trailing.or(leading)
        {
            let file = text[..end].trim_start_matches('"').to_owned();
            return Some(Diagnostic { severity, file, line, column, message: message.to_owned() });
        }
    }
    None
}

/// Splits off `:3:7:`, `:3:`, `(3,7):`, `(3):` or `", line 3:`.
fn split_position(text: &str) -> Option<(usize, Option<usize>, &str)> {
    let text = text.strip_prefix([':', '(']).or(text.strip_prefix("\", line "))?;
    let (line, text) = split_number(text)?;
    let (column, text) = match text.strip_prefix([':', ',']).and_then(split_number) {
        Some((column, text)) => (Some(column), text),
        None => (None, text),
    };
    // PoCL adds where a macro was written.
    let text = match text.strip_prefix(" <Spelling=") {
        Some(spelling) => &spelling[spelling.find(">:")? + 1..],
        None => text.trim_start_matches([')', ' ']),
    };
    Some((line, column, text.strip_prefix(':')?))
}

fn split_number(text: &str) -> Option<(usize, &str)> {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    Some((text[..text.len() - rest.len()].parse().ok()?, rest))
}

/// Splits off `error:`, `fatal error:`, `WARNING:`, `warning #177-D:` and their like.
fn split_severity(text: &str) -> (Option<Severity>, &str) {
    let (label, rest) = text.split_once(':').unwrap_or_default();
    let label = label.split('#').next().unwrap_or_default().trim().to_ascii_lowercase();
    let severity = match label.as_str() {
        "error" | "fatal error" | "catastrophic error" => Severity::Error,
        "warning" => Severity::Warning,
        "note" | "remark" => Severity::Note,
        _ => return (None, text.trim_start()),
    };
    (Some(severity), rest.trim_start())
}

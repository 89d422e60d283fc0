//! The one error type: a cause, its evidence and its remedies.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

const FREE_SPACE: &str = "free some disk space and try again";

/// The result of anything in opsmith that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a build failed and what to do about it.
///
/// `Debug` prints the same text as `Display`, so `?` in a build script reads well.
#[derive(Clone)]
pub struct Error(Box<Parts>);

#[derive(Clone, Default)]
struct Parts {
    preamble: String,
    message: String,
    details: Vec<String>,
    help: Vec<String>,
}

impl Error {
    /// An error with this cause.
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(Parts { message: message.to_string(), ..Parts::default() }))
    }

    /// The cause, without evidence or remedies.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// A tool's own output and the details, line by line.
    #[doc(hidden)]
    pub fn evidence(&self) -> impl Iterator<Item = &str> {
        let details = self.0.details.iter().flat_map(|detail| detail.lines());
        self.0.preamble.lines().chain(details).filter(|line| !line.trim().is_empty())
    }

    /// As it is displayed, under another label than "error".
    #[doc(hidden)]
    pub fn labelled(&self, label: &str) -> String {
        let Parts { preamble, message, details, help } = &*self.0;
        let details = details.iter().map(|line| format!("\n  {line}"));
        let help = help.iter().map(|line| format!("\nhelp: {line}"));
        [format!("{preamble}{label}: {message}")].into_iter().chain(details).chain(help).collect()
    }

    /// What the user can do about it.
    pub fn remedies(&self) -> &[String] {
        &self.0.help
    }

    /// Adds lines of evidence.
    #[must_use]
    pub fn details(mut self, lines: impl IntoIterator<Item = impl Display>) -> Self {
        self.0.details.extend(lines.into_iter().map(|line| line.to_string()));
        self
    }

    /// Adds a remedy, unless it is already there.
    #[must_use]
    pub fn help(mut self, remedy: impl Display) -> Self {
        let remedy = remedy.to_string();
        if !self.0.help.contains(&remedy) {
            self.0.help.push(remedy);
        }
        self
    }

    /// Puts a tool's own output in front of the error.
    #[must_use]
    pub fn after(mut self, output: &str) -> Self {
        if !output.trim().is_empty() {
            self.0.preamble.insert_str(0, &format!("{}\n\n", output.trim_end()));
        }
        if output.contains("No space left on device") { self.help(FREE_SPACE) } else { self }
    }

    /// Fails with every one of `errors`, if there are any.
    #[doc(hidden)]
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut errors: Vec<_> = errors.into_iter().collect();
        let Some(last) = errors.pop() else { return Ok(()) };
        let earlier: Vec<_> = errors.iter().map(Self::to_string).collect();
        Err(last.after(&earlier.join("\n\n")))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.labelled("error"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Names the action and the path in an I/O error.
pub trait IoContext<T> {
    /// `verb` completes "cannot ...", as in "read".
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        use io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        self.map_err(|cause| {
            let error = Error::new(format!("cannot {verb} {}: {cause}", path.display()));
            match cause.kind() {
                StorageFull | QuotaExceeded => error.help(FREE_SPACE),
                PermissionDenied | ReadOnlyFilesystem => error.help("check its permissions"),
                _ => error,
            }
        })
    }
}

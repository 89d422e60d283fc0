//! The one error type: a message, its evidence and its remedies.

use std::fmt::{self, Display, Write};
use std::io;
use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

const FREE_SPACE: &str = "free some disk space and try again";

/// The result of anything in opsmith that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a build failed and what to do about it.
///
/// `Debug` prints the same text as `Display`, so `?` in a build script reads well. That text is
/// complete: it already includes the message of the error's `source`.
#[derive(Clone)]
pub struct Error(Box<Parts>);

/// The kind of an [`Error`], for a build script that handles some failures itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// `Operators.toml` is missing or invalid.
    Plan,
    /// `Operators.lock` is missing or damaged, or differs from the plan, the sources or the bindings.
    Lock,
    /// No CUDA toolkit or hipcc is installed. A toolkit that is broken, or that a variable names
    /// wrongly, gives another kind.
    NoToolkit,
    /// No GPU was found, and neither a variable nor the plan names an architecture.
    NoArchitecture,
    /// For some other reason, neither a source build nor a bundle suits this machine.
    NoCandidate,
    /// An operator could not be compiled or archived, or does not match its bindings.
    Compile,
    /// A file could not be read or written, or a program could not be started. The error's
    /// `source` is an [`io::Error`].
    Io,
    /// Any other failure. A later release may give it a kind of its own.
    Other,
}

#[derive(Clone)]
struct Parts {
    kind: ErrorKind,
    /// A tool's own output, which is shown before the message.
    preamble: String,
    message: String,
    details: Vec<String>,
    help: Vec<String>,
    source: Option<Arc<AssertUnwindSafe<io::Error>>>,
}

// The generic methods are called from hundreds of places, so each only forwards to a plain one.
impl Error {
    /// An error of the kind [`ErrorKind::Other`].
    pub fn new(message: impl Display) -> Self {
        Self::with_message(&message)
    }

    fn with_message(message: &dyn Display) -> Self {
        Self(Box::new(Parts {
            kind: ErrorKind::Other,
            preamble: String::new(),
            message: message.to_string(),
            details: Vec::new(),
            help: Vec::new(),
            source: None,
        }))
    }

    /// An error of the kind [`ErrorKind::Io`]. `action` completes "cannot ...".
    pub(crate) fn io(action: &str, cause: io::Error) -> Self {
        use io::ErrorKind::{PermissionDenied, QuotaExceeded, ReadOnlyFilesystem, StorageFull};
        let mut error = Self::new(format!("cannot {action}: {cause}")).or_kind(ErrorKind::Io);
        match cause.kind() {
            StorageFull | QuotaExceeded => error.add_help(&FREE_SPACE),
            PermissionDenied | ReadOnlyFilesystem => error.add_help(&"check its permissions"),
            _ => {}
        }
        error.0.source = Some(Arc::new(AssertUnwindSafe(cause)));
        error
    }

    /// What kind of failure this is. If several failures are reported together, the first decides.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Sets the kind, unless the error has a more particular one already.
    pub(crate) fn or_kind(mut self, kind: ErrorKind) -> Self {
        if self.0.kind == ErrorKind::Other {
            self.0.kind = kind;
        }
        self
    }

    /// What went wrong, without evidence or remedies.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The lines of a tool's own output and of the details, without the blank ones.
    pub(crate) fn evidence(&self) -> impl Iterator<Item = &str> {
        let mut lines = Vec::new();
        for line in self.0.preamble.lines() {
            lines.push(line);
        }
        for detail in &self.0.details {
            lines.extend(detail.lines());
        }
        lines.into_iter().filter(|line| !line.trim().is_empty())
    }

    /// The error's whole text, with `label` in the place of "error".
    pub(crate) fn labelled(&self, label: &str) -> String {
        let Parts { preamble, message, details, help, .. } = &*self.0;
        let mut text = format!("{preamble}{label}: {message}");
        for line in details {
            let _ = write!(text, "\n  {line}");
        }
        for line in help {
            let _ = write!(text, "\nhelp: {line}");
        }
        text
    }

    /// What the user can do about the error.
    pub fn remedies(&self) -> &[String] {
        &self.0.help
    }

    /// Adds lines of evidence.
    #[must_use]
    pub fn details(mut self, lines: impl IntoIterator<Item = impl Display>) -> Self {
        for line in lines {
            self.add_detail(&line);
        }
        self
    }

    fn add_detail(&mut self, line: &dyn Display) {
        self.0.details.push(line.to_string());
    }

    /// Adds a remedy, unless the error has it already.
    #[must_use]
    pub fn help(mut self, remedy: impl Display) -> Self {
        self.add_help(&remedy);
        self
    }

    fn add_help(&mut self, remedy: &dyn Display) {
        let remedy = remedy.to_string();
        if !self.0.help.contains(&remedy) {
            self.0.help.push(remedy);
        }
    }

    /// Puts a tool's own output in front of the error.
    #[must_use]
    pub fn after(mut self, output: &str) -> Self {
        if !output.trim().is_empty() {
            self.0.preamble.insert_str(0, &format!("{}\n\n", output.trim_end()));
        }
        if output.contains("No space left on device") { self.help(FREE_SPACE) } else { self }
    }

    /// Fails with one error that shows all of `errors`, if there are any.
    pub(crate) fn all(errors: impl IntoIterator<Item = Self>) -> Result<()> {
        let mut list = Vec::new();
        for error in errors {
            list.push(error);
        }
        Self::combine(list)
    }

    fn combine(mut errors: Vec<Self>) -> Result<()> {
        let Some(mut last) = errors.pop() else { return Ok(()) };
        if let Some(first) = errors.first() {
            (last.0.kind, last.0.source) = (first.0.kind, first.0.source.clone());
        }
        let mut earlier = String::new();
        for error in &errors {
            let _ = write!(earlier, "{error}\n\n");
        }
        Err(last.after(&earlier))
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

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.0.source.as_ref()?.0)
    }
}

/// Names the action and the path in an I/O error.
pub trait IoContext<T> {
    /// `verb` completes "cannot ...", as in "read".
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        match self {
            Ok(value) => Ok(value),
            Err(cause) => Err(cannot(verb, path, cause)),
        }
    }
}

fn cannot(verb: &str, path: &Path, cause: io::Error) -> Error {
    Error::io(&format!("{verb} {}", path.display()), cause)
}

//! Paths and globs as plans and locks spell them: relative, with `/`, the same on every machine.

use std::fmt;
use std::str::FromStr;

use crate::sys::collections::{CollectVec, Set};
use crate::sys::error::{Error, Result};

/// A file or folder in the package, or in an outside tree when it starts with `@tree`.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourcePath(String);

impl SourcePath {
    /// The top folder of the tree `name`.
    pub fn of_tree(name: &str) -> Self {
        Self(format!("@{name}"))
    }

    /// Follows `relative` from this folder. `None` if that leaves the package or tree.
    pub fn join(&self, relative: &str) -> Option<Self> {
        let floor = self.tree().map_or(0, |tree| tree.len() + 1);
        let mut path = self.0.clone();
        for part in relative.split(['/', '\\']) {
            match part {
                "" | "." => {}
                ".." if path.len() == floor => return None,
                ".." => path.truncate(path.rfind('/').unwrap_or(0)),
                _ if path.is_empty() => path.push_str(part),
                _ => path = path + "/" + part,
            }
        }
        Some(Self(path))
    }

    pub fn parent(&self) -> Self {
        self.join("..").unwrap_or_else(|| self.clone())
    }

    pub fn tree(&self) -> Option<&str> {
        self.0.strip_prefix('@')?.split('/').next()
    }

    /// The path below the top of its package or tree. Empty for the top itself.
    pub fn relative(&self) -> &str {
        match self.tree() {
            Some(_) => self.0.split_once('/').map_or("", |(_, rest)| rest),
            None => &self.0,
        }
    }

    pub fn stem(&self) -> &str {
        self.split_name().0
    }

    pub fn extension(&self) -> &str {
        self.split_name().1
    }

    pub fn is_assembly(&self) -> bool {
        self.extension() == "S"
    }

    fn split_name(&self) -> (&str, &str) {
        let name = self.0.rsplit('/').next().unwrap_or_default();
        name.rsplit_once('.').unwrap_or((name, ""))
    }

    /// Refuses a path that nvcc would split at a comma, or that its shell would interpret.
    pub fn check_for_command_line(&self) -> Result<()> {
        match self.0.chars().find(|c| "\"'$`,".contains(*c)) {
            None => Ok(()),
            Some(c) => Err(Error::new(format!(
                "the path {:?} contains {c:?}, which nvcc cannot pass on safely",
                self.0
            ))
            .help("rename it")),
        }
    }
}

impl FromStr for SourcePath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.contains(char::is_control) {
            return Err(Error::new(format!("the path {text:?} contains a control character"))
                .help("rename it"));
        }
        let is_absolute = text.starts_with(['/', '\\'])
            || text.get(1..3).is_some_and(|s| s == ":/" || s == ":\\");
        let (top, rest) = match text.starts_with('@') {
            true => text.split_once('/').unwrap_or((text, "")),
            false => ("", text),
        };
        Self(top.to_owned()).join(rest).filter(|_| !is_absolute).ok_or_else(|| {
            Error::new(format!("the path {text:?} leaves the package")).help(
                "declare outside folders as `[tree.NAME]` with `path`, and write \"@NAME/...\"",
            )
        })
    }
}

impl fmt::Display for SourcePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.0.is_empty() { "." } else { &self.0 })
    }
}

/// A path, or a glob over the files of the package or of one tree.
#[derive(Clone)]
pub struct Pattern {
    text: SourcePath,
    glob: Option<glob::Pattern>,
}

impl Pattern {
    /// The one file that the pattern names, if it has no wildcard.
    pub fn literal(&self) -> Option<&SourcePath> {
        self.glob.is_none().then_some(&self.text)
    }

    pub fn tree(&self) -> Option<&str> {
        self.text.tree()
    }

    pub fn matches(&self, path: &SourcePath) -> bool {
        const LIKE_A_SHELL: glob::MatchOptions = glob::MatchOptions {
            case_sensitive: true,
            require_literal_separator: true,
            require_literal_leading_dot: true,
        };
        self.text == *path
            || self.glob.as_ref().is_some_and(|glob| glob.matches_with(&path.0, LIKE_A_SHELL))
    }

    /// A test for a match with any of `patterns`, which stays quick when they list thousands of files.
    pub fn any_of(patterns: &[Self]) -> impl Fn(&SourcePath) -> bool {
        let (mut literals, mut globs) = (Set::new(), Vec::new());
        for pattern in patterns {
            match pattern.literal() {
                Some(path) => _ = literals.insert(path),
                None => globs.push(pattern),
            }
        }
        move |path| literals.contains(path) || globs.iter().any(|glob| glob.matches(path))
    }

    /// The folder that holds every match, and how many levels below it they can lie.
    pub fn reach(&self) -> (SourcePath, usize) {
        let parts = self.text.0.split('/').collect_vec();
        let fixed = parts.iter().position(|part| has_wildcard(part)).unwrap_or(parts.len() - 1);
        let depth = if parts.contains(&"**") { usize::MAX } else { parts.len() - fixed };
        (SourcePath(parts[..fixed].join("/")), depth)
    }
}

fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

impl FromStr for Pattern {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let path: SourcePath = text.parse()?;
        if path.tree().is_some_and(has_wildcard) {
            return Err(Error::new(format!("the glob {text:?} names no single tree"))
                .help("write the tree's name in full, as in \"@NAME/*.cu\""));
        }
        let glob = match has_wildcard(text).then(|| glob::Pattern::new(&path.0)) {
            Some(Ok(glob)) => Some(glob),
            Some(Err(cause)) => {
                return Err(Error::new(format!("{text:?} is not a glob: {}", cause.msg)));
            }
            None => None,
        };
        Ok(Self { text: path, glob })
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

//! The only reader of environment variables. It records which variables were read, so that Cargo
//! reruns the build script when they change.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::sync::Mutex;

use super::collections::{Map, Set};
use super::error::{Error, Result};
use super::text::parse_size;
use super::threads::hold;

#[derive(Default)]
pub struct Env {
    variables: Map<OsString, OsString>,
    watched: Mutex<Set<String>>,
    /// The paths where a compiler was looked for and no file existed.
    vacancies: Mutex<Vec<PathBuf>>,
}

/// The copy starts with no record of what was read.
impl Clone for Env {
    fn clone(&self) -> Self {
        Self { variables: self.variables.clone(), ..Self::default() }
    }
}

impl Env {
    pub fn from_process() -> Self {
        let mut env = Self::default();
        for (name, value) in std::env::vars_os() {
            env.set(name, value);
        }
        env
    }

    pub fn set(&mut self, name: impl AsRef<OsStr>, value: impl Into<OsString>) {
        self.variables.insert(canonical(name.as_ref()), value.into());
    }

    /// Reads a variable that Cargo tracks itself, or that cannot change a result.
    pub fn unwatched(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(&canonical(name.as_ref()))?;
        (!value.is_empty()).then_some(value)
    }

    /// Has Cargo watch a variable that a tool or a library reads.
    pub fn watch(&self, name: &str) {
        hold(&self.watched).insert(name.to_owned());
    }

    pub fn watched(&self) -> Set<String> {
        hold(&self.watched).clone()
    }

    pub fn path(&self, name: &str) -> Option<&Path> {
        self.watch(name);
        self.unwatched(name).map(Path::new)
    }

    /// The value, trimmed. An empty variable counts as unset.
    pub fn text(&self, name: &str) -> Option<String> {
        let value = self.path(name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some(value)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name).is_some_and(|v| !["0", "false", "no", "off"].contains(&&*v.to_lowercase()))
    }

    pub fn parse<T: FromStr<Err = Error>>(&self, name: &str) -> Result<Option<T>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        match text.parse::<T>() {
            Ok(value) => Ok(Some(value)),
            Err(error) => Err(error.details([format!("in {name}={text}")])),
        }
    }

    /// A limit in bytes. Limits change no result, so Cargo does not watch them.
    pub fn size(&self, name: &str) -> Result<Option<u64>> {
        let Some(text) = self.unwatched(name).map(OsStr::to_string_lossy) else { return Ok(None) };
        let error =
            || Error::new(format!("{name}={text} is not a size")).help("write it as in 512M or 8G");
        parse_size(&text).map(Some).ok_or_else(error)
    }

    /// The names of all variables that are set.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.keys().filter_map(|name| name.to_str())
    }

    /// Finds a compiler by name on `PATH`, or checks the path of a compiler.
    pub fn which(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        self.find_compiler(Path::new(&program))
    }

    fn find_compiler(&self, program: &Path) -> Option<PathBuf> {
        let found = self.find(program);
        let mut places = Vec::new();
        if program.parent() == Some("".as_ref()) {
            for dir in std::env::split_paths(self.path("PATH")?) {
                places.push(dir.join(program));
            }
        } else {
            places.push(program.to_owned());
        }
        for place in places {
            if Some(&place) == found.as_ref() {
                break;
            } else if place.is_absolute() && !place.exists() {
                hold(&self.vacancies).push(place);
            }
        }
        found
    }

    /// Like [`Self::which`], for a program that does not affect the machine code, such as the archiver.
    /// This does not make Cargo watch `PATH`. So users who name their compilers by path can change
    /// `PATH` without a rebuild.
    pub fn which_helper(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        self.find(Path::new(&program))
    }

    fn find(&self, program: &Path) -> Option<PathBuf> {
        which::which_in(program, self.unwatched("PATH"), std::env::current_dir().ok()?).ok()
    }

    /// The missing paths that [`Self::which`] tried first. A new file at one of them would change its answer.
    pub fn vacancies(&self) -> Vec<PathBuf> {
        hold(&self.vacancies).clone()
    }

    /// The folder for this machine's temporary files.
    pub fn temp_dir(&self) -> PathBuf {
        self.unwatched("TMPDIR").map_or_else(std::env::temp_dir, PathBuf::from)
    }

    /// Replaces a tool's `failure` with the real cause if the folder for temporary files is missing.
    pub fn blame_temp_dir(&self, failure: Error) -> Error {
        if self.temp_dir().is_dir() {
            return failure;
        }
        Error::new(format!("TMPDIR={} is not a folder", self.temp_dir().display()))
            .help("compilers keep temporary files there: create it, or unset TMPDIR")
    }

    /// A command that inherits exactly these variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables);
        command
    }

    /// opsmith's folder among the user's caches.
    pub fn user_cache_dir(&self) -> Option<PathBuf> {
        self.user_dir("XDG_CACHE_HOME", ".cache", "cache")
    }

    /// Where `cargo opsmith toolkit install` puts toolkits, one folder for each version.
    pub fn toolkits_dir(&self) -> Option<PathBuf> {
        self.user_dir("XDG_DATA_HOME", ".local/share", "data").map(|dir| dir.join("toolkits"))
    }

    fn user_dir(&self, xdg: &str, under_home: &str, on_windows: &str) -> Option<PathBuf> {
        let dir = |name| self.unwatched(name).map(PathBuf::from).filter(|dir| dir.is_absolute());
        if cfg!(windows) {
            return Some(dir("LOCALAPPDATA")?.join("opsmith").join(on_windows));
        }
        Some(dir(xdg).or_else(|| Some(dir("HOME")?.join(under_home)))?.join("opsmith"))
    }
}

/// Windows ignores the case of variables' names.
fn canonical(name: &OsStr) -> OsString {
    if cfg!(windows) { name.to_ascii_uppercase() } else { name.to_owned() }
}

//! The settings of `.cargo/config.toml` that reach a build script.
//!
//! The `cargo-config2` crate (0.1.49) cannot replace this. It silently ignores `include`, and it
//! rejects an `[env]` entry whose `value` and `force` are in different files.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use cargo_platform::{Cfg, Platform};
use opsmith::tool::{Env, files};
use opsmith::{Error, Result};
use serde::Deserialize;

use super::CALLERS_ENV;

pub struct Config {
    /// These variables override the files.
    env: &'static Env,
    /// In order of precedence, highest first.
    files: Vec<File>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    /// Where the file's relative paths start. For `a/.cargo/config.toml` that is `a`.
    #[serde(skip)]
    base: PathBuf,
    include: Vec<Include>,
    env: BTreeMap<String, Variable>,
    build: Section,
    target: BTreeMap<String, Section>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Include {
    Plain(PathBuf),
    Detailed { path: PathBuf },
}

#[derive(Default, Deserialize)]
struct Section {
    target: Option<StringOrList>,
    rustflags: Option<StringOrList>,
    rustc: Option<String>,
    linker: Option<String>,
    jobs: Option<serde_json::Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum StringOrList {
    Text(String),
    List(Vec<String>),
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Variable {
    Plain(String),
    Detailed(VariableTable),
}

/// An `[env]` entry written as a table. Cargo merges its fields across files.
#[derive(Clone, Default, Deserialize)]
struct VariableTable {
    value: Option<String>,
    force: Option<bool>,
    relative: Option<bool>,
}

impl Config {
    /// Reads the files that Cargo would read from this folder.
    pub fn load() -> Result<Self> {
        let mut config = Self { env: &CALLERS_ENV, files: Vec::new() };
        let (here, mut seen) = (std::env::current_dir().unwrap_or_default(), BTreeSet::new());
        for dir in here.ancestors().map(|dir| dir.join(".cargo")).chain(home(config.env)) {
            let names = ["config", "config.toml"].map(|name| dir.join(name));
            if let Some(path) = names.iter().find(|path| path.is_file()) {
                config.add(path, &mut seen)?;
            }
        }
        Ok(config)
    }

    /// Adds a file and the files that it includes. Cargo reports a missing file or a cycle itself.
    fn add(&mut self, path: &Path, seen: &mut BTreeSet<PathBuf>) -> Result<()> {
        if !dunce::canonicalize(path).is_ok_and(|path| seen.insert(path)) {
            return Ok(());
        }
        let mut file: File =
            toml_edit::de::from_str(&files::read_text(path)?).map_err(|cause| {
                Error::new(format!("cannot read {}", path.display()))
                    .details(cause.to_string().lines())
                    .help("correct that file")
            })?;
        let dir = path.parent().unwrap_or(path);
        let includes = std::mem::take(&mut file.include);
        self.files.push(File { base: dir.parent().unwrap_or(dir).to_owned(), ..file });
        for Include::Plain(path) | Include::Detailed { path } in includes.iter().rev() {
            self.add(&dir.join(path), seen)?;
        }
        Ok(())
    }

    /// The target that `cargo build` builds for when none is named, if it is not the host.
    pub fn target(&self) -> Option<String> {
        let configured = || self.files.iter().find_map(|file| file.build.target.as_ref());
        self.env.text("CARGO_BUILD_TARGET").or_else(|| configured()?.to_vec().into_iter().next())
    }

    pub fn rustc(&self) -> PathBuf {
        let named = ["RUSTC", "CARGO_BUILD_RUSTC"].iter().find_map(|name| self.env.path(name));
        let configured =
            self.files.iter().find_map(|file| Some(file.program(file.build.rustc.as_ref()?)));
        named.map(Path::to_owned).or(configured).unwrap_or_else(|| "rustc".into())
    }

    /// The linker for the target `triple`. The `cc` crate derives a cross compiler's name from it.
    pub fn linker(&self, triple: &str, cfgs: &[Cfg]) -> Option<PathBuf> {
        let in_table = |key: &str| {
            self.files
                .iter()
                .find_map(|file| Some(file.program(file.target.get(key)?.linker.as_ref()?)))
        };
        let named = self.env.path(&target_variable(triple, "LINKER")).map(Path::to_owned);
        named.or_else(|| [triple].into_iter().chain(self.cfg_tables(cfgs)).find_map(in_table))
    }

    /// The keys of the `[target.'cfg(..)']` tables that apply to a target with `cfgs`.
    fn cfg_tables(&self, cfgs: &[Cfg]) -> BTreeSet<&str> {
        let holds =
            |key: &&str| matches!(key.parse(), Ok(Platform::Cfg(test)) if test.matches(cfgs));
        self.files
            .iter()
            .flat_map(|file| file.target.keys())
            .map(String::as_str)
            .filter(holds)
            .collect()
    }

    /// The most jobs to run at once. `None` means one for each core.
    pub fn jobs(&self) -> Option<usize> {
        let jobs = match self.env.text("CARGO_BUILD_JOBS") {
            Some(text) => text.parse().ok()?,
            None => self.files.iter().find_map(|file| file.build.jobs.as_ref())?.as_i64()?,
        };
        // A negative number counts down from the cores.
        let cores = if jobs < 0 { std::thread::available_parallelism().ok()?.get() } else { 0 };
        Some(cores.saturating_add_signed(jobs as isize).max(1))
    }

    /// The flags that rustc gets for the target `triple`, whose configuration is `cfgs`. As in Cargo,
    /// the first of these that has flags wins: variables, `[target]` tables, then `[build]`.
    pub fn rustflags(&self, triple: &str, cfgs: &[Cfg]) -> Vec<String> {
        let text = |name: &str| self.env.text(name).unwrap_or_default();
        if self.is_set("CARGO_ENCODED_RUSTFLAGS") {
            return text("CARGO_ENCODED_RUSTFLAGS")
                .split_terminator('\x1f')
                .map(str::to_owned)
                .collect();
        } else if self.is_set("RUSTFLAGS") {
            return StringOrList::Text(text("RUSTFLAGS")).to_vec();
        }
        let words = |name: &str| StringOrList::Text(text(name)).to_vec();
        let mut flags = self.merged_flags(|file| file.target.get(triple));
        flags.extend(words(&target_variable(triple, "RUSTFLAGS")));
        for key in self.cfg_tables(cfgs) {
            flags.extend(self.merged_flags(|file| file.target.get(key)));
        }
        if flags.is_empty() {
            flags = [self.merged_flags(|file| Some(&file.build)), words("CARGO_BUILD_RUSTFLAGS")]
                .concat();
        }
        flags
    }

    /// Merges one table's flags across all files. A list is appended, and a string replaces the rest.
    fn merged_flags(&self, section: impl Fn(&File) -> Option<&Section>) -> Vec<String> {
        let all =
            self.files.iter().rev().filter_map(section).flat_map(|section| &section.rustflags);
        all.fold(Vec::new(), |flags, words| match words {
            StringOrList::Text(_) => words.to_vec(),
            StringOrList::List(_) => [flags, words.to_vec()].concat(),
        })
    }

    /// Whether the variable is set, even to an empty value.
    fn is_set(&self, name: &str) -> bool {
        self.env.names().any(|set| set == name)
    }

    /// The value that `[env]` gives to `name`. `None` if the variable is set already and not forced.
    fn variable(&self, name: &str) -> Option<OsString> {
        let base = &self.files.iter().find(|file| file.env.contains_key(name))?.base;
        let all = self.files.iter().filter_map(|file| file.env.get(name)).map(Variable::fields);
        let VariableTable { value, force, relative } = all.reduce(|near, far| VariableTable {
            value: near.value.or(far.value),
            force: near.force.or(far.force),
            relative: near.relative.or(far.relative),
        })?;
        let value = if relative == Some(true) { base.join(value?).into() } else { value?.into() };
        (force == Some(true) || !self.is_set(name)).then_some(value)
    }

    /// Sets the variables of `[env]` for this process, where the `cc` crate reads them too.
    ///
    /// # Safety
    ///
    /// No other thread may be running.
    pub unsafe fn export_env(&self) {
        for name in self.files.iter().flat_map(|file| file.env.keys()) {
            let is_valid = |value: &OsString| {
                !name.is_empty()
                    && !name.contains(['=', '\0'])
                    && !value.as_encoded_bytes().contains(&0)
            };
            if let Some(value) = self.variable(name).filter(is_valid) {
                // SAFETY: the caller promises that this is the only thread.
                unsafe { std::env::set_var(name, value) };
            }
        }
    }
}

impl File {
    /// A program that this file names: by a path from `base`, or by a name to look up on `PATH`.
    fn program(&self, name: &str) -> PathBuf {
        if name.contains(std::path::is_separator) { self.base.join(name) } else { name.into() }
    }
}

impl StringOrList {
    fn to_vec(&self) -> Vec<String> {
        match self {
            Self::Text(text) => text.split_whitespace().map(str::to_owned).collect(),
            Self::List(words) => words.clone(),
        }
    }
}

impl Variable {
    fn fields(&self) -> VariableTable {
        match self {
            Self::Plain(value) => {
                VariableTable { value: Some(value.clone()), ..VariableTable::default() }
            }
            Self::Detailed(fields) => fields.clone(),
        }
    }
}

/// The variable that overrides `key` in `[target.TRIPLE]`.
fn target_variable(triple: &str, key: &str) -> String {
    format!("CARGO_TARGET_{}_{key}", triple.to_uppercase().replace(['-', '.'], "_"))
}

fn home(env: &Env) -> Option<PathBuf> {
    let named = env.unwatched("CARGO_HOME").map(PathBuf::from);
    named.or_else(|| Some(std::env::home_dir()?.join(".cargo")))
}

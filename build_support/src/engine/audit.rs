//! Holds the compiler's own list of what it read against the lock.
//!
//! Each file must be locked, or lie in a folder of the toolkit or the system compiler.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::sandbox::SCRATCH;
use super::unit::Unit;
use crate::cache::Cache;
use crate::cache::key::KeyInputs;
use crate::cache::names::NamesBelow;
use crate::sys::digest::fingerprint;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::{count, list};
use crate::sys::threads::hold;

/// A line for each file that was read: its fingerprint, a space, and its path.
#[derive(Default)]
pub struct Reads(pub String);

/// Precedes a path in [`Reads`] when the fingerprint is of that file's modification time.
const TIME_OF: &str = "the time of ";

impl Reads {
    fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.lines().filter_map(|line| Some(line.split_once(' ')?.1))
    }
}

/// What lies around a unit's sandbox and could change which header an include finds.
pub struct Surroundings {
    pub key_inputs: KeyInputs,
    roots: Vec<PathBuf>,
    names: Vec<NamesBelow>,
}

/// Each one's line in [`Reads`], by path; `None` if it cannot be read.
type SystemHeaders = BTreeMap<String, Option<Arc<str>>>;
type OperatorAndRoots = (String, Vec<PathBuf>);

/// What units depended on outside the package.
pub struct SystemInputs {
    /// A line for each header, as in [`Reads`].
    pub headers: String,
    pub include_folders: Vec<NamesBelow>,
}

pub struct Auditor<'a> {
    cache: &'a Cache,
    started: SystemTime,
    /// In shards, since units that wait for one lock would be a third of a cached build.
    system: [Mutex<SystemHeaders>; 32],
    surroundings: Mutex<BTreeMap<OperatorAndRoots, Arc<Surroundings>>>,
    include_folders: Mutex<Vec<NamesBelow>>,
}

impl<'a> Auditor<'a> {
    pub fn new(cache: &'a Cache) -> Self {
        Self {
            cache,
            include_folders: Mutex::default(),
            started: SystemTime::now(),
            system: Default::default(),
            surroundings: Mutex::default(),
        }
    }

    pub fn system_inputs(&self) -> SystemInputs {
        let mut headers = String::new();
        for shard in &self.system {
            hold(shard).values().flatten().for_each(|line| headers.extend([line, "\n"]));
        }
        SystemInputs { headers, include_folders: hold(&self.include_folders).clone() }
    }

    /// The files that the user's flags name. Compilers have many flags that read a file without
    /// listing it, and gain more with each release, so each such file counts as read.
    pub fn named_by_flags(&self, unit: &Unit) -> Vec<String> {
        let mut named = Vec::new();
        let mut flags = unit.user_flags.iter();
        while let Some(flag) = flags.next() {
            // A define is only text, and nothing here is linked.
            if flag == "-Xlinker" || flag == "-D" {
                flags.next();
            } else if !flag.starts_with("-D") && !flag.starts_with("-Wl,") {
                for word in flag.split(['=', ',', '"']).filter(|word| !word.is_empty()) {
                    let path = unit.sandbox.dir.join(word);
                    let is_tool = |tool: &PathBuf| files::name(tool) == files::name(&path);
                    if path.is_file() && !unit.toolchain.tools.iter().any(is_tool) {
                        named.push(word.to_owned());
                    }
                }
            }
        }
        named
    }

    /// Fails unless all that the compiler `listed` is locked or the system's.
    pub fn admit(&self, unit: &Unit, listed: &[String]) -> Result<Reads> {
        let surroundings = self.surroundings(unit);
        let (mut lines, mut strays) = (BTreeSet::new(), BTreeSet::new());
        for name in listed {
            let path = surroundings.place(unit, Path::new(name));
            let text = path.to_string_lossy();
            if name.contains("..") && Path::new(name).is_relative() {
                unit.sandbox.check_detour(name)?;
            }
            if unit.records_file_times && path.is_absolute() {
                lines.extend(self.line(unit, &format!("{TIME_OF}{text}")));
            }
            let is_allowed = path.is_relative() || surroundings.holds(&path);
            match self.line(unit, &text).filter(|_| is_allowed) {
                Some(line) => drop(lines.insert(line)),
                None if path.starts_with(SCRATCH) => {}
                None => drop(strays.insert(text.into_owned())),
            }
        }
        if strays.is_empty() {
            return Ok(Reads(lines.iter().flat_map(|line| [line, "\n"]).collect()));
        }
        let message = format!(
            "compiling {} read {} outside the lock, the toolkit and the system compiler",
            unit.name,
            count(strays.len(), "file")
        );
        Err(Error::new(message)
            .details(strays)
            .help("move it into the package, or declare its folder as a `[tree.NAME]`, and name it by a relative path")
            .help("if it is in the package and no include spells its name, add it to `headers`")
            .help(format!("check {} for folders, `-I` and `-include`", list(&unit.toolchain.flag_variables))))
    }

    /// A file that is no longer as it was when it was read.
    pub fn first_change<'r>(&self, unit: &Unit, reads: &'r Reads) -> Option<&'r str> {
        const PATH_START: usize = 2 * blake3::OUT_LEN + 1;
        let path_of = |line: &'r str| line.get(PATH_START..).unwrap_or(line);
        let mut lines: Vec<_> = reads.0.split_terminator('\n').collect();
        // Units read mostly the same headers. Starting at different ones shares out the hashing.
        let start = usize::from(fingerprint(&unit.dir).as_bytes()[0]) * lines.len() / 256;
        lines.rotate_left(start);
        lines
            .into_iter()
            .filter(|line| self.line(unit, path_of(line)).as_deref() != Some(line))
            .map(path_of)
            .min()
    }

    /// Whether no tool or system header changed during this build, which would leave it
    /// unknown what a result was made from.
    pub fn was_steady(&self, unit: &Unit, reads: &Reads) -> bool {
        let headers = reads.paths().map(Path::new).filter(|path| path.is_absolute());
        let is_steady = |path: &Path| {
            path.metadata().is_ok_and(|now| {
                !(self.started..=SystemTime::now()).contains(&files::changed_at(&now))
            })
        };
        headers.chain(unit.toolchain.tools.iter().map(PathBuf::as_path)).all(is_steady)
            && (reads.0.is_empty()
                || self.surroundings(unit).names.iter().all(NamesBelow::is_current))
    }

    /// The line that a file has in [`Reads`] now.
    fn line(&self, unit: &Unit, path: &str) -> Option<Arc<str>> {
        let line = |content| format!("{content} {path}").into();
        if let Some(file) = path.strip_prefix(TIME_OF) {
            let time = Path::new(file).metadata().ok()?.modified().ok();
            return Some(line(fingerprint(format!("{time:?}"))));
        }
        let shard = &self.system[path.len() % self.system.len()];
        if let Some(known) = hold(shard).get(path) {
            return known.clone();
        }
        if Path::new(path).is_relative() {
            return unit.sandbox.locked(path).map(line);
        }
        let found = std::fs::read(path).ok().map(fingerprint).map(line);
        hold(shard).entry(path.to_owned()).or_insert(found).clone()
    }

    pub fn surroundings(&self, unit: &Unit) -> Arc<Surroundings> {
        let roots = [&unit.toolchain.include_roots[..], &unit.more_include_roots].concat();
        let mut known = hold(&self.surroundings);
        let entry = known.entry((unit.sandbox.owner.clone(), roots));
        entry.or_insert_with_key(|(_, roots)| Arc::new(self.survey(unit, roots))).clone()
    }

    /// A new header, in any subfolder, can hide another or answer a `__has_include`.
    fn survey(&self, unit: &Unit, roots: &[PathBuf]) -> Surroundings {
        let mut found = Surroundings {
            key_inputs: KeyInputs::default(),
            roots: roots.to_vec(),
            names: Vec::new(),
        };
        let (mut known, mut listing) = (hold(&self.include_folders), roots.len().to_string());
        for root in roots {
            found.roots.extend(dunce::canonicalize(root).ok().filter(|real| real != root));
            if roots.iter().any(|outer| outer != root && root.starts_with(outer)) {
                continue;
            }
            if known.iter().all(|names| names.top != *root) {
                known.push(NamesBelow::of(root, self.cache));
            }
            found.names.extend(known.iter().find(|names| names.top == *root).cloned());
        }
        found.names.iter().for_each(|names| listing.push_str(&names.hash.to_hex()));
        found.key_inputs.add("the list of system headers", fingerprint(listing));
        found.key_inputs.add("the list of the package's headers", unit.sandbox.searchable_names());
        found
    }
}

impl Surroundings {
    fn holds(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        self.roots.iter().any(|root| {
            bytes.starts_with(root.as_os_str().as_encoded_bytes()) && path.starts_with(root)
        })
    }

    /// A listed path in its plain form: relative if it is in the sandbox, else absolute.
    fn place(&self, unit: &Unit, listed: &Path) -> PathBuf {
        let plain = files::normalize(listed);
        // A link before a `..` can make the plain form name another file, or none.
        let is_plain = if plain.is_relative() {
            !plain.starts_with("..")
        } else {
            self.holds(&plain) && plain.exists()
        };
        if is_plain {
            return plain;
        }
        let real =
            |path: &Path| dunce::canonicalize(path).unwrap_or_else(|_| files::normalize(path));
        let (dir, path) = (real(&unit.sandbox.dir), real(&unit.sandbox.dir.join(listed)));
        path.strip_prefix(dir).map(Path::to_owned).unwrap_or(path)
    }
}

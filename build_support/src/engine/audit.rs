//! Checks the files that a compiler says it read against the lock.
//!
//! Each file must be locked, or lie in a folder of the toolkit or the system compiler.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::sandbox::SCRATCH;
use super::unit::Unit;
use crate::cache::Cache;
use crate::cache::key::KeyInputs;
use crate::cache::names::NamesBelow;
use crate::sys::collections::{CollectVec, Map, Set};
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

/// The folders that a unit's `#include`s search, and the names of the files in those folders.
pub struct IncludeSearch {
    pub key_inputs: KeyInputs,
    roots: Vec<PathBuf>,
    names: Vec<NamesBelow>,
}

/// Each system header's line in [`Reads`], by path. An unreadable header has `None`.
type SystemHeaders = Map<String, Option<Arc<str>>>;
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
    /// Sharded, because with a single mutex a cached build spends a third of its time waiting.
    system: [Mutex<SystemHeaders>; 32],
    searches: Mutex<Map<OperatorAndRoots, Arc<IncludeSearch>>>,
    include_folders: Mutex<Vec<NamesBelow>>,
}

impl<'a> Auditor<'a> {
    pub fn new(cache: &'a Cache) -> Self {
        Self {
            cache,
            include_folders: Mutex::default(),
            started: SystemTime::now(),
            system: Default::default(),
            searches: Mutex::default(),
        }
    }

    pub fn system_inputs(&self) -> SystemInputs {
        let mut headers = String::new();
        for shard in &self.system {
            for (_, line) in hold(shard).iter() {
                if let Some(line) = line {
                    headers += &format!("{line}\n");
                }
            }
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
                for word in flag.split(['=', ',', '"']) {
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

    /// Fails unless every file that the compiler `listed` is locked or belongs to the system.
    pub fn admit(&self, unit: &Unit, listed: &[String]) -> Result<Reads> {
        let search = self.include_search(unit);
        let (mut lines, mut strays) = (Set::new(), Set::new());
        for name in listed {
            let path = search.place(unit, Path::new(name));
            let text = path.to_string_lossy();
            if name.contains("..") && Path::new(name).is_relative() {
                unit.sandbox.check_detour(name)?;
            }
            if unit.records_file_times && path.is_absolute() {
                lines.extend(self.line(unit, &format!("{TIME_OF}{text}")));
            }
            let is_allowed = path.is_relative() || search.holds(&path);
            match self.line(unit, &text).filter(|_| is_allowed) {
                Some(line) => drop(lines.insert(line)),
                None if path.starts_with(SCRATCH) => {}
                None => drop(strays.insert(text.into_owned())),
            }
        }
        if strays.is_empty() {
            let mut reads = String::new();
            for line in &lines {
                reads.push_str(line);
                reads.push('\n');
            }
            return Ok(Reads(reads));
        }
        let message = format!(
            "compiling {} read {} outside the lock, the toolkit and the system compiler",
            unit.name,
            count(strays.len(), "file")
        );
        Err(Error::new(message)
            .details(&strays)
            .help("move it into the package, or declare its folder as a `[tree.NAME]`, and name it by a relative path")
            .help("if it is in the package and no include spells its name, add it to `headers`")
            .help(format!("check {} for folders, `-I` and `-include`", list(&unit.toolchain.flag_variables))))
    }

    /// The alphabetically first file of `reads` that has changed since it was read.
    pub fn first_change<'r>(&self, unit: &Unit, reads: &'r Reads) -> Option<&'r str> {
        const PATH_START: usize = 2 * blake3::OUT_LEN + 1;
        let lines = reads.0.split_terminator('\n').collect_vec();
        // Units read mostly the same headers. Each unit starts at a different header, so that their
        // threads share the hashing.
        let start = usize::from(fingerprint(&unit.dir).as_bytes()[0]) * lines.len() / 256;
        let mut first = None;
        for index in start..start + lines.len() {
            let line = lines[index % lines.len()];
            let path = line.get(PATH_START..).unwrap_or(line);
            if self.line(unit, path).as_deref() != Some(line) {
                first = Some(path.min(first.unwrap_or(path)));
            }
        }
        first
    }

    /// Whether every tool and system header stayed unchanged during this build. If one changed,
    /// nobody knows which version the result was made from.
    pub fn was_steady(&self, unit: &Unit, reads: &Reads) -> bool {
        let is_steady = |path: &Path| {
            path.metadata().is_ok_and(|now| {
                !(self.started..=SystemTime::now()).contains(&files::changed_at(&now))
            })
        };
        for line in reads.0.lines() {
            if let Some((_, path)) = line.split_once(' ')
                && Path::new(path).is_absolute()
                && !is_steady(Path::new(path))
            {
                return false;
            }
        }
        unit.toolchain.tools.iter().all(|tool| is_steady(tool))
            && (reads.0.is_empty()
                || self.include_search(unit).names.iter().all(NamesBelow::is_current))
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
        hold(shard).or_insert(path.to_owned(), found).clone()
    }

    pub fn include_search(&self, unit: &Unit) -> Arc<IncludeSearch> {
        let roots = [&unit.toolchain.include_roots[..], &unit.more_include_roots].concat();
        let (mut known, key) = (hold(&self.searches), (unit.sandbox.owner.clone(), roots));
        if let Some(search) = known.get(&key) {
            return search.clone();
        }
        let search = Arc::new(self.survey(unit, &key.1));
        known.or_insert(key, search).clone()
    }

    /// Lists every subfolder, since a new header anywhere can hide another header or satisfy a `__has_include`.
    fn survey(&self, unit: &Unit, roots: &[PathBuf]) -> IncludeSearch {
        let mut found = IncludeSearch {
            key_inputs: KeyInputs::default(),
            roots: roots.to_vec(),
            names: Vec::new(),
        };
        let (mut known, mut listing) = (hold(&self.include_folders), roots.len().to_string());
        for root in roots {
            if let Ok(real) = dunce::canonicalize(root)
                && real != *root
            {
                found.roots.push(real);
            }
            if roots.iter().any(|outer| outer != root && root.starts_with(outer)) {
                continue;
            }
            let index = known.iter().position(|names| names.top == *root).unwrap_or(known.len());
            if index == known.len() {
                known.push(NamesBelow::of(root, self.cache));
            }
            found.names.push(known[index].clone());
        }
        for names in &found.names {
            listing.push_str(&names.hash.to_hex());
        }
        found.key_inputs.add("the list of system headers", fingerprint(listing));
        found.key_inputs.add("the list of the package's headers", unit.sandbox.searchable_names());
        found
    }
}

impl IncludeSearch {
    fn holds(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        self.roots.iter().any(|root| {
            bytes.starts_with(root.as_os_str().as_encoded_bytes()) && path.starts_with(root)
        })
    }

    /// Normalizes a listed path. The result is relative if the file is in the sandbox, and absolute otherwise.
    fn place(&self, unit: &Unit, listed: &Path) -> PathBuf {
        let plain = files::normalize(listed);
        // A link before a `..` can make the normalized path name another file, or no file.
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

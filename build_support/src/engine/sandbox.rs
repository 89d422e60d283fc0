//! The folder that an operator is compiled in: a copy of its locked files.
//!
//! The compiler sees the verified bytes even if a source is edited meanwhile, and meets the same
//! paths in every checkout. An unlocked file that the compiler could look for is replaced by a
//! stub with an `#error`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use super::source_layout::{Duplicate, SourceLayout};
use crate::cache::key::KeyInputs;
use crate::lock::detour;
use crate::lock::roots::Roots;
use crate::lock::survey::Survey;
use crate::plan::{Operator, SourcePath};
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::env::Env;
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;
use crate::sys::process::Invocation;

/// Holds each unit's own folder.
pub const SCRATCH: &str = ".opsmith";
/// Holds the trees. The plan's spelling, `@NAME`, would make a compiler look for an options file.
const TREES: &str = ".trees/";

/// What `__DATE__`, `__TIME__` and `__TIMESTAMP__` see, so that a result never depends on the clock.
pub const FIXED_TIME: u64 = 315_532_800;

/// Has glibc grow heaps 64 MiB at a time, on huge pages. That saves a GPU assembler 99% of its page faults.
const HEAP: &str =
    "glibc.malloc.hugetlb=1:glibc.malloc.top_pad=0x4000000:glibc.malloc.mmap_threshold=0x2000000";

/// What debug information names as the compiler's folder, in place of the sandbox.
const DEBUG_FOLDER: &str = if cfg!(target_os = "linux") { "/proc/self/cwd" } else { "." };
/// Stands for the sandbox's path in a command, which keeps that path out of cache keys.
const MAP_DEBUG_FOLDER: &str = "-fdebug-prefix-map=SANDBOX";

/// The flag that a GCC-like compiler needs in addition to `flags` to keep the sandbox's path out of its output.
pub fn debug_folder_flag(flags: &[String]) -> Option<String> {
    flags.iter().any(|flag| flag.starts_with("-g")).then(|| MAP_DEBUG_FOLDER.to_owned())
}

pub struct Sandbox<'a> {
    pub dir: PathBuf,
    /// `package/operator`.
    pub owner: String,
    pub operator: &'a Operator,
    pub roots: &'a Roots,
    survey: &'a Survey,
    layout: OnceLock<SourceLayout>,
    filled: OnceLock<Result<()>>,
}

/// The folder that the paths in a command refer to.
#[derive(Clone, Copy)]
pub enum View {
    Sandbox,
    /// The package's folder, for a command that the user can paste.
    Package,
}

impl<'a> Sandbox<'a> {
    pub fn new(
        parent: &Path,
        package: &str,
        operator: &'a Operator,
        survey: &'a Survey,
        roots: &'a Roots,
    ) -> Self {
        Self {
            dir: parent.join(&operator.name),
            owner: format!("{package}/{}", operator.name),
            operator,
            roots,
            survey,
            layout: OnceLock::new(),
            filled: OnceLock::new(),
        }
    }

    /// Spells a path for a command line.
    pub fn spell(&self, path: &SourcePath, view: View) -> String {
        let text = path.to_string();
        match (text.strip_prefix('@'), view) {
            (Some(in_tree), View::Sandbox) => format!("{TREES}{in_tree}"),
            (Some(_), View::Package) => {
                self.roots.on_disk(path).map_or(text, |path| path.display().to_string())
            }
            (None, _) if text.starts_with('-') => format!("./{text}"),
            (None, _) => text,
        }
    }

    /// Rewrites a compiler's message to name the user's files.
    pub fn unveil(&self, message: &str) -> String {
        let mut message = self.unveil_folder(message);
        for tree in self.operator.trees() {
            let place = self.spell(&SourcePath::of_tree(tree), View::Package);
            message = message.replace(&format!("{TREES}{tree}/"), &format!("{place}/"));
        }
        message
    }

    /// Makes the paths in `text` that lead into the sandbox relative to it.
    pub fn unveil_folder(&self, text: &str) -> String {
        text.replace("/proc/self/cwd/", "").replace(&format!("{}/", self.dir.display()), "")
    }

    /// The fingerprint of the locked file that has this normalized path in the sandbox.
    pub fn locked(&self, path: &str) -> Option<Fingerprint> {
        let (top, rest) = split_top(path);
        Some(self.survey.files.get(&top.join(&rest)?)?.fingerprint)
    }

    pub fn is_locked(&self, path: &SourcePath) -> bool {
        self.survey.files.contains_key(path)
    }

    /// Fails if a path that a compiler followed in the sandbox would lead to another file in the package.
    pub fn check_detour(&self, path: &str) -> Result<()> {
        let (top, rest) = split_top(path);
        detour::follow(self.roots, &top, &rest).map(drop)
    }

    /// A hash of the names of all headers in the include folders.
    pub fn searchable_names(&self) -> Fingerprint {
        self.layout().searchable_names
    }

    fn layout(&self) -> &SourceLayout {
        self.layout.get_or_init(|| SourceLayout::of(self.operator, self.survey, self.roots))
    }

    /// Adds `source` and every file that it includes to a cache key.
    pub fn describe(&self, source: &SourcePath, key_inputs: &mut KeyInputs) {
        for path in [source].into_iter().chain(&self.survey.units[source]) {
            key_inputs.add(&path.to_string(), self.survey.files[path].fingerprint);
        }
        key_inputs.add("the list of the package's headers", self.layout().hash);
    }

    /// The total size of `source` and every file that it includes.
    pub fn bytes_behind(&self, source: &SourcePath) -> u64 {
        let size = |path| self.survey.files[path].size;
        self.survey.units[source].iter().fold(size(source), |sum, path| sum + size(path))
    }

    /// Copies the locked files in, the first time that some unit needs them.
    pub fn fill(&self) -> Result<()> {
        self.filled.get_or_init(|| self.copy_sources()).clone()
    }

    /// The verified bytes of a locked file.
    pub fn read(&self, path: &SourcePath) -> Result<Vec<u8>> {
        let bytes = files::read_source(&self.roots.on_disk(path)?)?;
        if fingerprint(&bytes) == self.survey.files[path].fingerprint {
            return Ok(bytes);
        }
        Err(Error::new(format!("{path} changed after it was verified")).help("build again"))
    }

    fn copy_sources(&self) -> Result<()> {
        let inside = |path: &SourcePath| self.dir.join(self.spell(path, View::Sandbox));
        let SourceLayout { unlocked, duplicates, .. } = self.layout();
        for path in self.survey.files.keys() {
            let copy = inside(path);
            let seconds_later = match duplicates.get(path) {
                Some(Duplicate::SameFile(first)) => {
                    files::create_parent(&copy)?;
                    std::fs::hard_link(inside(first), &copy).doing("write", &copy)?;
                    continue;
                }
                Some(Duplicate::Copy(number)) => *number,
                None => 0,
            };
            files::write(&copy, self.read(path)?)?;
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(FIXED_TIME + seconds_later);
            files::set_modified(&copy, time)?;
        }
        for path in unlocked {
            let message =
                format!("{path} is not locked: if it is meant, add it to `headers` in the plan");
            files::write(&inside(path), format!("#error {message:?}\n"))?;
        }
        for dir in self.operator.all_include_dirs().into_iter().chain(&self.survey.detours) {
            files::create_dir(&inside(dir))?;
        }
        Ok(())
    }

    pub fn command(&self, invocation: &Invocation, env: &Env) -> Command {
        let mut invocation = invocation.clone();
        for flag in invocation.args.iter_mut().filter(|flag| *flag == MAP_DEBUG_FOLDER) {
            let dir = dunce::canonicalize(&self.dir).unwrap_or_else(|_| self.dir.clone());
            *flag = format!("-fdebug-prefix-map={}={DEBUG_FOLDER}", dir.display());
        }
        let mut command = invocation.command(env);
        command.current_dir(&self.dir);
        if env.path("SOURCE_DATE_EPOCH").is_none() {
            command.env("SOURCE_DATE_EPOCH", FIXED_TIME.to_string());
        }
        if cfg!(target_os = "linux") {
            // Compilers record this as their folder in line tables, in place of the sandbox's path.
            command.env("PWD", DEBUG_FOLDER);
            command.env("GLIBC_TUNABLES", env.unwatched("GLIBC_TUNABLES").unwrap_or(HEAP.as_ref()));
        }
        command
    }
}

/// The package or tree that a relative path in the sandbox starts in, and the rest of the path.
fn split_top(path: &str) -> (SourcePath, String) {
    // Windows compilers write both kinds of slash.
    let path = path.replace('\\', "/");
    match path.trim_start_matches("./").strip_prefix(TREES).and_then(|rest| rest.split_once('/')) {
        Some((tree, rest)) => (SourcePath::of_tree(tree), rest.to_owned()),
        None => (SourcePath::default(), path),
    }
}

//! Chooses the paths that Cargo watches, so that it runs the script again after any change.
//!
//! Cargo compares only modification times, and for a folder it takes the newest below it. Package
//! managers and `mv` keep a file's old time but change its folder's, and a missing path cannot be
//! watched at all. So wherever it can be, the folder is watched as well as the file.

use std::path::{Path, PathBuf};

use super::{Goal, Pipeline};
use crate::emit::directives::Directives;
use crate::emit::stamp;
use crate::lock::supplied;
use crate::resolve::decision::{Decision, Provider};
use crate::resolve::resolver::{CandidateRejection, Verdict};
use crate::sys::census::{Census, is_build_output};
use crate::sys::error::Result;
use crate::sys::files;
use crate::{bindings, lock, plan};

/// Where installers put a toolkit, and where they register its libraries.
const INSTALLERS_WRITE: [&str; 2] = ["/usr/local", "/etc/ld.so.conf.d"];

struct Watcher<'a> {
    out: &'a mut Directives,
    /// Places that change in every build. Watching a folder that holds such a place would make
    /// Cargo rerun the script every time.
    restless: Vec<PathBuf>,
}

impl Pipeline<'_> {
    pub(super) fn watch(self, out: &mut Directives) -> Result<()> {
        let (env, root) = (&self.context.env, self.plan.root());
        let mut watcher = Watcher { out, restless: vec![self.context.out_dir.clone()] };
        watcher.restless.extend(self.context.cache.dir().map(Path::to_owned));
        self.watch_sources(&mut watcher);

        watcher.restless.extend([root.to_owned(), env.temp_dir()]);
        for home in ["HOME", "CARGO_HOME"] {
            watcher.restless.extend(env.unwatched(home).map(PathBuf::from));
        }
        for decision in self.decisions {
            if let Provider::Prebuilt(_, bundle) = &decision.provider {
                watcher.path(&bundle.path);
            }
        }
        let mut lacks_toolkit = false;
        if self.context.script.asked_about_cuda {
            // Asking again records what the script's answers depend on, even if no operator needs them.
            lacks_toolkit = !matches!(self.machine.optional_toolkit(), Ok(Some(_)));
            let _ = self.machine.cuda_architectures(None);
        }
        for toolchain in self.machine.toolchains() {
            toolchain
                .tools
                .iter()
                .chain(&toolchain.found_at)
                .for_each(|tool| watcher.program(tool));
            watcher.hashed_files(&toolchain.contents);
        }
        let system = self.runner.system_inputs();
        watcher.hashed_files(&system.headers);
        system.include_folders.iter().for_each(|names| watcher.path(&names.top));

        if self.goal == Goal::Build {
            self.watch_for_toolkits(&mut watcher, lacks_toolkit);
            self.watch_hardware(&mut watcher);
            let (out_dir, lock) = (&self.context.out_dir, root.join(lock::FILE));
            let supplied = self.supplied_files();
            watcher.out.watch(&stamp::write(out_dir, &lock, &supplied, &system, self.machine)?);
        }
        env.watched().iter().for_each(|name| watcher.out.watch_variable(name));
        Ok(())
    }

    fn watch_sources(self, watcher: &mut Watcher) {
        let root = self.plan.root();
        for name in [plan::FILE, lock::FILE, bindings::FILE] {
            watcher.path(&root.join(name));
        }
        for survey in self.verified.surveys.values() {
            for path in survey.dirs.iter().chain(survey.files.keys()) {
                let Ok(path) = self.roots.on_disk(path) else { continue };
                // Only the script writes there, and Cargo would take each such write for an edit.
                if path.starts_with(&self.context.out_dir) {
                    continue;
                }
                // With `build.build-dir`, Cargo's target folder does not hold `OUT_DIR`.
                let is_above_package = root.starts_with(files::normalize(&path));
                if !is_above_package || !holds_build_output(&path) {
                    watcher.path(&path);
                }
            }
        }
    }

    /// The supplied files that something other than this build script writes.
    fn supplied_files(self) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for operator in &self.verified.operators {
            for path in &supplied::reached(operator, &self.verified.surveys[&operator.name]) {
                match self.roots.on_disk(path) {
                    Ok(file) if !file.starts_with(&self.context.out_dir) => files.push(file),
                    _ => {}
                }
            }
        }
        files
    }

    /// A Rust module that fell back to another back end, or was left out, should be built again once the toolkit is there.
    /// So should a package whose script asked for the toolkit in vain.
    fn watch_for_toolkits(self, watcher: &mut Watcher, script_lacks_toolkit: bool) {
        let fell_back = |Decision { verdicts, .. }: &Decision| {
            verdicts.iter().any(|Verdict { backend, rejections, .. }| {
                *backend < verdicts[0].backend
                    && matches!(rejections[..], [CandidateRejection::BackendNotSupported { .. }])
            })
        };
        let env = &self.context.env;
        if !script_lacks_toolkit
            && !self.decisions.iter().any(|it| fell_back(it) || it.missing_toolkit().is_some())
        {
            return;
        }
        if let Some(dir) = env.toolkits_dir() {
            if !dir.exists() && files::create_dir(&dir).is_ok() {
                stamp::backdate(&dir);
            }
            watcher.path(&dir);
        }
        INSTALLERS_WRITE.iter().for_each(|dir| watcher.path(dir.as_ref()));
        // `PATH` can also hold folders that are far too large, such as all of Windows under WSL.
        let vacancies = env.vacancies();
        let folders = vacancies.iter().filter_map(|place| place.parent());
        folders.filter(|dir| dir.ends_with("bin")).for_each(|dir| watcher.path(dir));
    }

    /// Cargo can only watch paths, so the build creates a temporary file whose name holds the GPU's kind.
    /// On another machine that shares the target folder that path is missing, unless the GPU is the same.
    fn watch_hardware(self, watcher: &mut Watcher) {
        for name in self.machine.hardware() {
            let name =
                format!("opsmith-{name}-{}", self.machine.describe(&name).unwrap_or_default());
            let marker = self.context.env.temp_dir().join(name);
            if std::fs::File::create_new(&marker).is_ok() {
                stamp::backdate(&marker);
            }
            watcher.path(&marker);
        }
    }
}

impl Watcher<'_> {
    fn path(&mut self, path: &Path) {
        if path.exists() && !self.restless.iter().any(|place| place.starts_with(path)) {
            self.out.watch(path);
        }
    }

    /// Each line of `lines` is a hash, a space and a path.
    fn hashed_files(&mut self, lines: &str) {
        for (_, path) in lines.lines().filter_map(|line| line.split_once(' ')) {
            self.out.watch(path.as_ref());
        }
    }

    /// Watches a program, and the links and folders that could make its name lead to another program.
    fn program(&mut self, program: &Path) {
        const MOST_LINKS: usize = 40;
        let mut path = program.to_owned();
        for _ in 0..MOST_LINKS {
            let Some(dir) = path.parent() else { return };
            self.path(dir);
            // Cargo takes a link's own time only for a link to a folder, such as `/usr/local/cuda`.
            let linked_top = dir.parent().filter(|top| top.parent() != Some("/".as_ref()));
            let linked_top = linked_top.and_then(|top| Some((top, top.read_link().ok()?)));
            path = match (linked_top, path.read_link()) {
                (Some((top, target)), _) => {
                    self.path(top);
                    top.with_file_name(target).join(path.strip_prefix(top).unwrap_or(&path))
                }
                (None, Ok(target)) => dir.join(target),
                (None, Err(_)) => return,
            };
        }
    }
}

fn holds_build_output(dir: &Path) -> bool {
    let found = std::cell::Cell::new(false);
    Census::take(dir, &|below| {
        found.set(found.get() || is_build_output(below));
        !found.get()
    });
    found.get()
}

//! Works out a first plan from the kernels that a crate already has.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::lock::scan::{Include, Style, scan};
use crate::lock::walk;
use crate::plan::{Pattern, SourcePath};
use crate::sys::document::quoted_list;
use crate::sys::error::{Error, Result};
use crate::sys::files;

/// Each kind of source: its extension, the name of its operator, and the `backend` to write.
/// CUDA is the default back end, so it needs none.
const KINDS: [(&str, &str, Option<&str>); 2] =
    [("cu", "kernels", None), ("hip", "hip_kernels", Some("rocm"))];

/// Settings that most CUDA operators come to need, as comments for the new plan.
const HINTS: &str = "\
# A C header that declares the functions to call from Rust:
# bindings = \"kernels/api.h\"
# Used when OPSMITH_ARCH is not set and this machine has no GPU:
# architecture.fallback = [\"80\", \"90\"]
";

/// Every file under `root` that a glob can match.
pub fn files_in_reach(root: &Path) -> Result<BTreeSet<SourcePath>> {
    Ok(walk::expand(root, &"**/*".parse()?, &mut Default::default())?.into_iter().collect())
}

/// The `[operator.NAME]` tables for the sources under `root`.
pub fn discover_operators(root: &Path) -> Result<String> {
    let all = files_in_reach(root)?;
    let manifests = all.iter().filter(|path| path.relative().ends_with("/Cargo.toml"));
    let other_crates: Vec<_> = manifests.map(|path| format!("{}/", path.parent())).collect();
    let is_own =
        |path: &&SourcePath| !other_crates.iter().any(|dir| path.relative().starts_with(dir));
    let own: BTreeSet<_> = all.iter().filter(is_own).collect();

    let mut text = String::new();
    for (extension, name, backend) in KINDS {
        let sources: BTreeSet<_> =
            own.iter().copied().filter(|path| path.extension() == extension).collect();
        if sources.is_empty() {
            continue;
        }
        let Includes { dirs, included } = Includes::follow(root, &sources, &own)?;
        let globs = globs(&sources, extension);
        let matches_a_glob = |path: &&SourcePath| {
            globs.iter().flat_map(|glob| glob.parse()).any(|glob: Pattern| glob.matches(path))
        };
        // Exclude the sources that other sources include, and those of nested crates.
        let exclude = all
            .iter()
            .filter(matches_a_glob)
            .filter(|path| included.contains(path) || !sources.contains(path));
        let lists = [
            ("sources", quoted_list(&globs)),
            ("exclude", quoted_list(exclude)),
            ("include_dirs", quoted_list(dirs)),
        ];
        text += &format!("\n[operator.{name}]\n");
        text.extend(backend.map(|backend| format!("backend = \"{backend}\"\n")));
        text.extend(
            lists
                .iter()
                .filter(|(_, list)| list != "[]")
                .map(|(key, list)| format!("{key} = {list}\n")),
        );
        text.extend(backend.is_none().then_some(HINTS));
    }
    if text.is_empty() {
        return Err(Error::new(format!("there is no .cu or .hip file in {}", root.display()))
            .help("add a kernel first, or start from `cargo opsmith new`"));
    }
    Ok(text)
}

/// One glob for each top-level folder that has sources. For `src/gpu/a.cu` and `src/gpu/moe/b.cu`
/// it is `src/gpu/**/*.cu`.
fn globs(sources: &BTreeSet<&SourcePath>, extension: &str) -> Vec<String> {
    let mut by_top = BTreeMap::<_, BTreeSet<_>>::new();
    for source in sources {
        let top = source.relative().split_once('/').map(|(top, _)| top);
        by_top.entry(top).or_default().insert(source.parent());
    }
    let glob = |dirs: BTreeSet<SourcePath>| {
        let mut common = dirs.first().cloned().unwrap_or_default();
        while !dirs.iter().all(|dir| Path::new(dir.relative()).starts_with(common.relative())) {
            common = common.parent();
        }
        let below = if dirs.len() == 1 { "" } else { "**/" };
        format!("{}/{below}*.{extension}", common.relative()).trim_start_matches('/').to_owned()
    };
    by_top.into_values().map(glob).collect()
}

/// What following the sources' `#include` lines has found.
#[derive(Default)]
struct Includes<'a> {
    /// The include folders that the sources turn out to need.
    dirs: Vec<SourcePath>,
    included: BTreeSet<&'a SourcePath>,
}

impl<'a> Includes<'a> {
    fn follow(
        root: &Path,
        sources: &BTreeSet<&'a SourcePath>,
        all: &BTreeSet<&'a SourcePath>,
    ) -> Result<Self> {
        let (mut found, mut pending) = (Self::default(), Vec::from_iter(sources.iter().copied()));
        while let Some(file) = pending.pop() {
            let directives = scan(&files::read_source(&root.join(file.relative()))?).directives;
            for include in directives.iter().flat_map(|directive| directive.includes()) {
                let target = found.resolve(file, &include, all).filter(|target| *target != file);
                pending.extend(target.filter(|target| found.included.insert(target)));
            }
        }
        Ok(found)
    }

    /// Finds the file that `include` names. If no include folder has it yet, this adds the folder
    /// that has it and is nearest to `from`.
    fn resolve(
        &mut self,
        from: &SourcePath,
        include: &Include,
        all: &BTreeSet<&'a SourcePath>,
    ) -> Option<&'a SourcePath> {
        let in_dir = |dir: SourcePath| all.get(&dir.join(&include.name)?);
        if let Some(path) = include.search_dirs(from, &self.dirs).find_map(in_dir) {
            return Some(path);
        }
        // `<math.h>` is the system's, even if the crate has a file of that name somewhere.
        if include.style != Style::Quoted
            && !include.name.contains('/')
            && !include.name.ends_with(".cuh")
        {
            return None;
        }
        let holders = all.iter().filter_map(|path| {
            let dir = path.relative().strip_suffix(&include.name)?;
            (dir.is_empty() || dir.ends_with('/'))
                .then_some((dir.parse::<SourcePath>().ok()?, *path))
        });
        let shared_parts = |dir: &SourcePath| {
            dir.relative()
                .split('/')
                .zip(from.relative().split('/'))
                .take_while(|(a, b)| a == b)
                .count()
        };
        let (dir, path) = holders.max_by_key(|(dir, _)| shared_parts(dir))?;
        self.dirs.push(dir);
        Some(path)
    }
}

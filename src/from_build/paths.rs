//! Turns the paths in nvcc's arguments into a plan's paths, and declares the trees that they need.

use std::path::{Path, PathBuf};

use opsmith::tool::{Names, RecordedCall, SourcePath, files, files_in_reach, identifier, quoted};

use super::script::Script;

/// The folder for the files that a script writes at the top of `OUT_DIR`, where no tree can be.
const GENERATED: &str = "generated";

pub struct Tree {
    pub name: String,
    pub origin: Origin,
    /// Its files as a plan names them. They are listed only if a source lies in the tree.
    pub files: Vec<SourcePath>,
}

#[derive(PartialEq)]
pub enum Origin {
    /// A folder, relative to the plan or absolute.
    Path(PathBuf),
    /// A folder below `OUT_DIR`.
    OutDir(PathBuf),
    /// A `DEP_*` variable.
    Variable(String),
}

impl Origin {
    pub fn to_toml(&self) -> String {
        match self {
            Self::Path(dir) => format!("path = {}", quoted(dir.display())),
            Self::OutDir(dir) if dir == Path::new(".") => {
                format!("out_dir = {}", quoted(GENERATED))
            }
            Self::OutDir(dir) => format!("out_dir = {}", quoted(dir.display())),
            Self::Variable(name) => format!("env = {}", quoted(name)),
        }
    }

    /// As in `sppark` for `DEP_SPPARK_ROOT`, and `cutlass` for `../cutlass/include`.
    fn name(&self) -> String {
        let name = match self {
            Self::Path(dir) => files::name(dir),
            Self::OutDir(_) => GENERATED.to_owned(),
            Self::Variable(name) => name["DEP_".len()..].trim_end_matches("_ROOT").to_owned(),
        };
        let name = identifier(&name.to_lowercase()).trim_matches('_').to_owned();
        if name.starts_with(char::is_alphabetic) { name } else { "outside".to_owned() }
    }
}

pub struct Places<'a> {
    root: &'a Path,
    script: &'a Script<'a>,
    names: Names,
    pub trees: Vec<Tree>,
}

impl<'a> Places<'a> {
    /// `root` is the plan's folder.
    pub fn new(root: &'a Path, script: &'a Script) -> Self {
        Self { root, script, names: Names::without(&[]), trees: Vec::new() }
    }

    /// The plan's name for an include folder. It is `None` for a folder that nvcc searches
    /// anyway, or that does not exist.
    pub fn include_dir(&mut self, word: &str, call: &RecordedCall) -> Option<String> {
        let (dir, toolkit) = (files::normalize(&call.working_dir.join(word)), &self.script.toolkit);
        let is_in = |root: &Path| dir.starts_with(root.join("include"));
        let is_toolkits = dir.starts_with(&toolkit.root) || is_in(&toolkit.real_root);
        (dir.is_dir() && !is_toolkits).then(|| self.name_of(&dir, &dir, call))
    }

    pub fn source(&mut self, call: &RecordedCall) -> String {
        let file = files::normalize(&call.working_dir.join(&call.call.source));
        self.name_of(&file, file.parent().unwrap_or(&file), call)
    }

    /// `dir` is `path` itself, or its folder if it is a file.
    fn name_of(&mut self, path: &Path, dir: &Path, call: &RecordedCall) -> String {
        let original = |path: &Path| self.script.mirror.original(path);
        let (path, dir, out_dir) = (original(path), original(dir), &call.out_dir);
        let variables = call.dependency_variables.iter().filter(|(_, it)| it.starts_with('/'));
        let supplier = variables
            .map(|(name, value)| (name, original(&files::normalize(value.as_ref()))))
            .filter(|(_, folder)| dir.starts_with(folder))
            .min_by_key(|(_, folder)| folder.components().count());

        let (origin, top) = if out_dir.is_absolute() && dir.starts_with(out_dir) {
            let first = below(&dir, out_dir).split('/').next().unwrap_or(".").to_owned();
            (Origin::OutDir(first.clone().into()), out_dir.join(first))
        } else if dir.starts_with(self.root) {
            return below(&path, self.root);
        } else if let Some((name, folder)) = supplier {
            (Origin::Variable(name.clone()), folder)
        } else {
            let top = self.known_folder_of(&dir).unwrap_or_else(|| {
                let parent = dir.parent().filter(|it| !self.root.starts_with(it));
                parent.filter(|_| dir.ends_with("include")).unwrap_or(&dir).to_owned()
            });
            (Origin::Path(self.seen_from_plan(&top)), top)
        };
        let place = self.trees.iter().position(|tree| tree.origin == origin).unwrap_or_else(|| {
            let name = self.names.take(origin.name());
            self.trees.push(Tree { name, origin, files: Vec::new() });
            self.trees.len() - 1
        });
        let Tree { name, files, .. } = &mut self.trees[place];
        if path != dir && files.is_empty() {
            // If the tree cannot be listed, its sources are named one by one.
            let found = files_in_reach(&top).into_iter().flatten();
            files.extend(found.filter_map(|file| format!("@{name}/{file}").parse().ok()));
        }
        format!("@{name}/{}", below(&path, &top)).trim_end_matches("/.").to_owned()
    }

    /// The folder of a tree that is already declared and holds `dir`.
    fn known_folder_of(&self, dir: &Path) -> Option<PathBuf> {
        let folders = self.trees.iter().filter_map(|tree| match &tree.origin {
            Origin::Path(folder) => Some(files::normalize(&self.root.join(folder))),
            _ => None,
        });
        folders.into_iter().find(|folder| dir.starts_with(folder))
    }

    /// A relative path for a folder of the same workspace or repository, or beside the package.
    fn seen_from_plan(&self, dir: &Path) -> PathBuf {
        let is_project = |it: &Path| ["Cargo.toml", ".git"].iter().any(|m| it.join(m).exists());
        let shared = self.root.ancestors().enumerate().find(|(_, it)| dir.starts_with(it));
        match shared.filter(|(up, it)| *up == 1 || it.ancestors().any(is_project)) {
            Some((up, shared)) => Path::new(&"../".repeat(up)).join(below(dir, shared)),
            None => dir.to_owned(),
        }
    }

    pub fn omissions(&self) -> impl Iterator<Item = String> {
        self.trees.iter().filter_map(|Tree { name, origin, .. }| match origin {
            Origin::Path(dir) if dir.is_absolute() => Some(format!(
                "the tree `{name}` names a folder of this machine; give it `git` and `rev` instead"
            )),
            Origin::OutDir(dir) if dir == Path::new(".") => Some(format!(
                "nvcc reads files at the top of OUT_DIR; make the script write them to OUT_DIR/{GENERATED}"
            )),
            _ => None,
        })
    }
}

/// `path` relative to `top`, which holds it.
fn below(path: &Path, top: &Path) -> String {
    let rest = path.strip_prefix(top).unwrap_or(path).to_string_lossy();
    if rest.is_empty() { ".".to_owned() } else { rest.into_owned() }
}

//! What is on disk now: an operator's sources, and every file that they can reach.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::memo::{Facts, Memo};
use super::roots::Roots;
use super::scan::{Directive, Include, Style, scan};
use super::{detour, walk};
use crate::cache::Cache;
use crate::plan::{Operator, Pattern, Plan, SourcePath};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::list;

/// The most files that one operator may reach.
const MAX_FILES: usize = 100_000;

#[derive(Default)]
pub struct Survey {
    /// Each source, with the other files that it reaches.
    pub units: BTreeMap<SourcePath, Vec<SourcePath>>,
    /// The bindings header and what it reaches.
    pub bindings: Vec<SourcePath>,
    /// The files of `headers`, which any macro may include, and what they reach.
    pub extra: Vec<SourcePath>,
    /// Every file named above.
    pub files: BTreeMap<SourcePath, Arc<Facts>>,
    /// The folders where a new file could change all this.
    pub dirs: BTreeSet<SourcePath>,
    /// The folders that an include such as `a/../b.h` passes through.
    pub detours: BTreeSet<SourcePath>,
    /// What the plan names in vain. Verification reports these beside other differences.
    pub problems: Vec<Error>,
    /// Why one of its trees could not be looked at, which leaves closures incomplete.
    pub absent_tree: Option<Error>,
}

impl Survey {
    /// What `sha256sum` prints for `paths`.
    pub fn listing<'a>(&self, paths: impl IntoIterator<Item = &'a SourcePath>) -> String {
        paths
            .into_iter()
            .map(|path| format!("{}  {}\n", self.files[path].sha256, path.relative()))
            .collect()
    }
}

/// Surveys operators of one plan, reading each file once.
pub struct Surveyor<'a> {
    roots: &'a Roots,
    memo: Memo<'a>,
    /// `None` where there is no such file.
    seen: HashMap<SourcePath, Option<Arc<Facts>>>,
}

impl<'a> Surveyor<'a> {
    pub fn new(plan: &Plan, roots: &'a Roots, cache: &'a Cache) -> Self {
        Self { roots, memo: Memo::open(cache, &plan.package.name), seen: HashMap::new() }
    }

    pub fn survey(&mut self, operator: &Operator) -> Result<Survey> {
        let absent_tree = operator.trees().into_iter().find_map(|tree| self.roots.tree(tree).err());
        let mut survey = Survey { absent_tree, ..Survey::default() };
        for dir in &operator.include_dirs {
            match self.roots.on_disk(dir) {
                Ok(path) if !path.is_dir() => survey.problems.push(
                    Error::new(format!(
                        "the include folder `{dir}` of operator `{}` is not at {}",
                        operator.name,
                        path.display()
                    ))
                    .help("correct `include_dirs`, or the tree's folder"),
                ),
                _ => {}
            }
        }

        let sources = self.sources(operator, &mut survey)?;
        let mut extra = self.expand_all(operator, &operator.headers, &mut survey)?;
        for (header, text) in &operator.backend.builder().headers_in_plan(operator)? {
            for include in scan(text.as_bytes()).directives.iter().flat_map(Directive::includes) {
                let found = self.resolve(operator, header, &include)?;
                extra.extend(found.into_iter().map(|(_, path)| path));
            }
        }
        let mut graph = IncludeGraph::default();
        let extra = graph.add(self, operator, extra)?;
        for source in sources {
            let mut starts = graph.add(self, operator, [source.clone()])?;
            starts.extend(&extra);
            let closure =
                graph.closure(starts).into_iter().filter(|path| *path != source).collect();
            survey.units.insert(source, closure);
        }
        if let Some(header) = &operator.bindings {
            if self.facts(header)?.is_some() {
                let starts = graph.add(self, operator, [header.clone()])?;
                survey.bindings = graph.closure(starts);
            } else if self.roots.on_disk(header).is_ok() {
                survey.problems.push(unmatched(operator, header));
            }
        }

        survey.extra = graph.closure(extra);
        survey.detours = graph.detours;
        for (path, _) in graph.nodes {
            survey.files.extend(self.facts(&path)?.map(|facts| (path, facts)));
        }
        // The package's top folder holds all else too, so only a glob makes it worth watching.
        let dirs = survey
            .files
            .keys()
            .map(SourcePath::parent)
            .chain(operator.include_dirs.iter().cloned());
        survey.dirs.extend(dirs.filter(|dir| *dir != SourcePath::default()));
        Ok(survey)
    }

    /// What follows from the bytes of the file at `path`, if there is one.
    pub fn facts(&mut self, path: &SourcePath) -> Result<Option<Arc<Facts>>> {
        if let Some(known) = self.seen.get(path) {
            return Ok(known.clone());
        }
        let file = match self.roots.on_disk(path) {
            Ok(file) if files::is_file(&file)? => Some(file),
            _ => None,
        };
        let facts = file
            .map(|file| files::read_source(&file))
            .transpose()?
            .map(|source| self.memo.facts(&source));
        if facts.as_ref().is_some_and(|facts| facts.embeds) {
            return Err(Error::new(format!(
                "{path} uses `.incbin` or `#embed`, whose data no dependency list names"
            ))
            .help("embed the data from Rust with `include_bytes!`, or as an array in a header"));
        }
        self.seen.insert(path.clone(), facts.clone());
        Ok(facts)
    }

    /// Keeps what was learned for the next run.
    pub fn finish(self) {
        self.memo.save();
    }

    /// Every source that some build could compile, whichever `when` blocks hold.
    fn sources(&self, operator: &Operator, survey: &mut Survey) -> Result<BTreeSet<SourcePath>> {
        let mut sources = self.expand_all(operator, &operator.always.sources, survey)?;
        let mut candidates = sources.clone();
        let is_excluded = Pattern::any_of(&operator.always.exclude);
        sources.retain(|path| !is_excluded(path));
        for when in &operator.when {
            sources.extend(self.expand_all(operator, &when.effects.sources, survey)?);
        }
        candidates.extend(sources.iter().cloned());
        let excludes = operator.effects().flat_map(|effects| &effects.exclude);
        let is_used = |pattern: &Pattern| match pattern.literal() {
            Some(path) => candidates.contains(path),
            None => candidates.iter().any(|path| pattern.matches(path)),
        };
        let idle = excludes.filter(|pattern| !is_used(pattern));
        survey.problems.extend(idle.map(|pattern| unmatched(operator, pattern)));
        if sources.is_empty() && survey.problems.is_empty() {
            let message = format!("operator `{}` excludes all its sources", operator.name);
            survey.problems.push(Error::new(message).help("narrow `exclude`"));
        }
        sources.iter().try_for_each(|source| check_source(operator, source))?;
        Ok(sources)
    }

    fn expand_all(
        &self,
        operator: &Operator,
        patterns: &[Pattern],
        survey: &mut Survey,
    ) -> Result<BTreeSet<SourcePath>> {
        let mut paths = BTreeSet::new();
        for pattern in patterns {
            let matches = match pattern.literal().map(|path| (path, self.roots.on_disk(path))) {
                Some((_, Err(_))) => continue,
                Some((path, Ok(file))) => {
                    Vec::from_iter(files::is_file(&file)?.then(|| path.clone()))
                }
                None => walk::expand(self.roots.package(), pattern, &mut survey.dirs)?,
            };
            if matches.is_empty() {
                survey.problems.push(unmatched(operator, pattern));
            }
            paths.extend(matches);
        }
        check_count(operator, paths.len())?;
        Ok(paths)
    }

    /// The files that `include` can mean, each with the folder that it was looked up in. None,
    /// where it is the system's or in a dead branch.
    fn resolve(
        &mut self,
        operator: &Operator,
        from: &SourcePath,
        include: &Include,
    ) -> Result<Vec<(SourcePath, SourcePath)>> {
        // Git, `cargo package` and `vendor` drop a folder that an include only passes through.
        let (mut found, mut past_missing_folder) = (Vec::new(), None);
        for dir in include.search_dirs(from, &operator.include_dirs) {
            let is_passable = detour::follow(self.roots, &dir, &include.name)?;
            match dir.join(&include.name) {
                Some(path) if self.facts(&path)?.is_some() => match is_passable {
                    true => found.push((dir, path)),
                    false => _ = past_missing_folder.get_or_insert((dir, path)),
                },
                None if self
                    .roots
                    .on_disk(&dir)
                    .is_ok_and(|dir| dir.join(&include.name).is_file()) =>
                {
                    return Err(Error::new(format!("{from} includes {:?}, which is outside the package", include.name))
                        .help("move it into the package, or declare its folder as a `[tree.NAME]` and add that to `include_dirs`"));
                }
                _ => {}
            }
            if !found.is_empty() && include.style != Style::Next {
                break;
            }
        }
        Ok(if found.is_empty() { Vec::from_iter(past_missing_folder) } else { found })
    }
}

/// Files by number, each with those that it includes.
#[derive(Default)]
struct IncludeGraph {
    nodes: Vec<(SourcePath, Vec<usize>)>,
    numbers: HashMap<SourcePath, usize>,
    detours: BTreeSet<SourcePath>,
}

impl IncludeGraph {
    /// Adds `paths` and all that they reach. Returns the numbers of `paths`.
    fn add(
        &mut self,
        surveyor: &mut Surveyor,
        operator: &Operator,
        paths: impl IntoIterator<Item = SourcePath>,
    ) -> Result<Vec<usize>> {
        let mut next = self.nodes.len();
        let numbers = paths.into_iter().map(|path| self.number(path)).collect();
        while let Some((path, _)) = self.nodes.get(next).cloned() {
            check_count(operator, self.nodes.len())?;
            for include in surveyor.facts(&path)?.iter().flat_map(|facts| &facts.includes) {
                for (dir, target) in surveyor.resolve(operator, &path, include)? {
                    let passed =
                        include.name.match_indices("/..").map(|(end, _)| &include.name[..end]);
                    self.detours.extend(passed.filter_map(|folder| dir.join(folder)));
                    let target = self.number(target);
                    self.nodes[next].1.push(target);
                }
            }
            next += 1;
        }
        Ok(numbers)
    }

    fn number(&mut self, path: SourcePath) -> usize {
        *self.numbers.entry(path).or_insert_with_key(|path| {
            self.nodes.push((path.clone(), Vec::new()));
            self.nodes.len() - 1
        })
    }

    /// The files at `pending` and all that they reach, sorted.
    fn closure(&self, mut pending: Vec<usize>) -> Vec<SourcePath> {
        let mut reached = BTreeSet::new();
        let mut paths = Vec::new();
        while let Some(number) = pending.pop() {
            if reached.insert(number) {
                let (path, included) = &self.nodes[number];
                paths.push(path.clone());
                pending.extend_from_slice(included);
            }
        }
        paths.sort_unstable();
        paths
    }
}

fn check_source(operator: &Operator, source: &SourcePath) -> Result<()> {
    source.check_for_command_line()?;
    let known = operator.backend.builder().extensions(operator);
    if known.contains(&source.extension()) {
        return Ok(());
    }
    Err(Error::new(format!("operator `{}` cannot compile {source}", operator.name)).help(format!(
        "its sources must end in {}; included files need not be listed",
        list(known.iter().map(|e| format!(".{e}")))
    )))
}

fn check_count(operator: &Operator, files: usize) -> Result<()> {
    if files <= MAX_FILES {
        return Ok(());
    }
    Err(Error::new(format!("operator `{}` reaches more than {MAX_FILES} files", operator.name))
        .help("split it, or narrow its globs"))
}

fn unmatched(operator: &Operator, pattern: &dyn std::fmt::Display) -> Error {
    Error::new(format!("`{pattern}` of operator `{}` matches no file", operator.name)).help(
        "correct or remove it; paths are relative to Operators.toml, and `**/` matches any folders",
    )
}

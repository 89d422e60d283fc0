//! What is on disk now: an operator's sources, and every file that they can reach.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::memo::{Facts, Memo};
use super::roots::Roots;
use super::scan::{Include, Style, scan};
use super::{detour, walk};
use crate::cache::Cache;
use crate::plan::{Operator, Pattern, Plan, SourcePath};
use crate::sys::collections::{CollectVec, Map, Set, sort};
use crate::sys::error::{Error, Result};
use crate::sys::files;

/// The most files that one operator may reach.
const MAX_FILES: usize = 100_000;

#[derive(Default)]
pub struct Survey {
    /// Each source, with the other files that it reaches.
    pub units: Map<SourcePath, Vec<SourcePath>>,
    /// The header of the bindings, and the files that it reaches.
    pub bindings: Vec<SourcePath>,
    /// The files under the key `headers`, and the files that they reach. Any unit may include them.
    pub extra: Vec<SourcePath>,
    /// Every file named above.
    pub files: Map<SourcePath, Arc<Facts>>,
    /// The folders in which a new file could change this survey.
    pub dirs: Set<SourcePath>,
    /// The folders that an include such as `a/../b.h` passes through.
    pub detours: Set<SourcePath>,
    /// Paths and globs of the plan that match nothing. Verification reports them with the differences.
    pub problems: Vec<Error>,
    /// Why one of the operator's trees could not be read. The lists above are then incomplete.
    pub absent_tree: Option<Error>,
    /// The same survey with the operator's supplied trees taken as empty, if it has any.
    without_supplied: Option<Box<Survey>>,
}

impl Survey {
    /// The part that the lock records. It is the same whatever the supplied trees hold.
    pub fn for_lock(&self) -> &Self {
        self.without_supplied.as_deref().unwrap_or(self)
    }

    /// What `sha256sum` prints for `paths`.
    pub fn listing(&self, paths: &[SourcePath]) -> String {
        let mut listing = String::new();
        for path in paths {
            listing += &format!("{}  {}\n", self.files[path].sha256, path.relative());
        }
        listing
    }
}

/// Surveys operators of one plan, reading each file once.
pub struct Surveyor<'a> {
    roots: &'a Roots,
    memo: Memo<'a>,
    /// `None` where there is no such file.
    seen: Map<SourcePath, Option<Arc<Facts>>>,
    /// The trees that the running survey does not look into.
    hidden: Vec<String>,
}

impl<'a> Surveyor<'a> {
    pub fn new(plan: &Plan, roots: &'a Roots, cache: &'a Cache) -> Self {
        Self {
            roots,
            memo: Memo::open(cache, &plan.package.name),
            seen: Map::new(),
            hidden: Vec::new(),
        }
    }

    pub fn survey(&mut self, operator: &Operator) -> Result<Survey> {
        let mut survey = self.survey_visible(operator)?;
        if !operator.supplied_trees.is_empty() {
            self.hidden.clone_from(&operator.supplied_trees);
            let without_supplied = self.survey_visible(operator);
            self.hidden.clear();
            survey.without_supplied = Some(Box::new(without_supplied?));
        }
        Ok(survey)
    }

    fn is_hidden(&self, path: &SourcePath) -> bool {
        self.hidden.iter().any(|tree| path.tree() == Some(tree))
    }

    /// Where `path` is. `None` if its tree is absent or hidden.
    fn on_disk(&self, path: &SourcePath) -> Option<PathBuf> {
        if self.is_hidden(path) { None } else { self.roots.on_disk(path).ok() }
    }

    /// Where the package or tree is that `pattern` looks in. `None` if the tree is absent or hidden.
    fn top_of(&self, pattern: &Pattern) -> Option<PathBuf> {
        self.on_disk(&pattern.tree().map(SourcePath::of_tree).unwrap_or_default())
    }

    fn survey_visible(&mut self, operator: &Operator) -> Result<Survey> {
        let mut survey = Survey::default();
        for tree in &operator.trees() {
            if let Err(error) = self.roots.tree(tree)
                && !self.is_hidden(&SourcePath::of_tree(tree))
            {
                survey.absent_tree.get_or_insert(error);
            }
        }
        for dir in operator.all_include_dirs() {
            match self.on_disk(dir) {
                Some(path) if !path.is_dir() => survey.problems.push(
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
            for directive in &scan(text.as_bytes()).directives {
                for include in directive.includes() {
                    for (_, path) in self.resolve(operator, header, &include)? {
                        extra.insert(path);
                    }
                }
            }
        }
        let mut graph = IncludeGraph::default();
        let mut extra_numbers = Vec::new();
        for path in &extra {
            extra_numbers.push(graph.add(self, operator, path)?);
        }
        for source in &sources {
            let number = graph.add(self, operator, source)?;
            let mut closure = graph.closure([&extra_numbers[..], &[number]].concat());
            if let Ok(own) = closure.binary_search(source) {
                closure.remove(own);
            }
            survey.units.insert(source.clone(), closure);
        }
        if let Some(header) = &operator.bindings {
            if self.facts(header)?.is_some() {
                let number = graph.add(self, operator, header)?;
                survey.bindings = graph.closure(vec![number]);
            } else if self.on_disk(header).is_some() {
                survey.problems.push(unmatched(operator, header));
            }
        }

        survey.extra = graph.closure(extra_numbers);
        survey.detours = graph.detours;
        let mut dirs = operator.all_include_dirs().into_iter().cloned().collect_vec();
        for path in graph.numbers.keys() {
            if let Some(facts) = self.facts(path)? {
                survey.files.insert(path.clone(), facts);
                dirs.push(path.parent());
            }
        }
        for dir in dirs {
            // The package's top folder also holds unrelated files, so it is watched only for a glob.
            if dir != SourcePath::default() {
                survey.dirs.insert(dir);
            }
        }
        Ok(survey)
    }

    /// What follows from the bytes of the file at `path`, if there is one.
    pub fn facts(&mut self, path: &SourcePath) -> Result<Option<Arc<Facts>>> {
        if self.is_hidden(path) {
            return Ok(None);
        }
        if let Some(known) = self.seen.get(path) {
            return Ok(known.clone());
        }
        let facts = match self.roots.on_disk(path) {
            Ok(file) if files::is_file(&file)? => {
                Some(self.memo.facts(&files::read_source(&file)?))
            }
            _ => None,
        };
        if let Some(facts) = &facts
            && facts.embeds
        {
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
    fn sources(&self, operator: &Operator, survey: &mut Survey) -> Result<Set<SourcePath>> {
        let mut candidates = self.expand_all(operator, &operator.always.sources, survey)?;
        let is_excluded = Pattern::any_of(&operator.always.exclude);
        let mut sources = Set::new();
        for path in &candidates {
            if !is_excluded(path) {
                sources.insert(path.clone());
            }
        }
        for when in &operator.when {
            for path in &self.expand_all(operator, &when.effects.sources, survey)? {
                sources.insert(path.clone());
                candidates.insert(path.clone());
            }
        }
        for instances in &operator.instances {
            let source = std::slice::from_ref(&instances.source);
            for path in &self.expand_all(operator, source, survey)? {
                sources.insert(path.clone());
                candidates.insert(path.clone());
            }
        }
        for effects in operator.effects() {
            for pattern in self.idle(&effects.exclude, &candidates) {
                survey.problems.push(unmatched(operator, pattern));
            }
        }
        for when in &operator.when {
            for pattern in self.idle(&[&when.tests.files[..], &when.not.files].concat(), &sources) {
                let message = format!(
                    "`{pattern}` in `files` matches no source of operator `{}`",
                    operator.name
                );
                let remedy = "correct or remove it; a header gets the settings of the source that includes it";
                survey.problems.push(Error::new(message).help(remedy));
            }
        }
        let is_complete = self.hidden.is_empty() && survey.absent_tree.is_none();
        if sources.is_empty() && survey.problems.is_empty() && is_complete {
            let message = format!("operator `{}` excludes all its sources", operator.name);
            survey.problems.push(Error::new(message).help("narrow `exclude`"));
        }
        for source in &sources {
            check_source(operator, source)?;
        }
        Ok(sources)
    }

    /// Those of `patterns` that match none of `paths`, although their tree is there.
    fn idle<'p>(&self, patterns: &'p [Pattern], paths: &Set<SourcePath>) -> Vec<&'p Pattern> {
        let mut idle = Vec::new();
        for pattern in patterns {
            let is_used = match pattern.literal() {
                Some(path) => paths.contains(path),
                None => paths.iter().any(|path| pattern.matches(path)),
            };
            if !is_used && self.top_of(pattern).is_some() {
                idle.push(pattern);
            }
        }
        idle
    }

    fn expand_all(
        &self,
        operator: &Operator,
        patterns: &[Pattern],
        survey: &mut Survey,
    ) -> Result<Set<SourcePath>> {
        let mut paths = Set::new();
        for pattern in patterns {
            // An absent tree is reported once for the operator.
            let Some(top) = self.top_of(pattern) else { continue };
            let matches = match pattern.literal() {
                None => walk::expand(&top, pattern, &mut survey.dirs)?,
                Some(path) if files::is_file(&top.join(path.relative()))? => vec![path.clone()],
                Some(_) => Vec::new(),
            };
            if matches.is_empty() {
                survey.problems.push(unmatched(operator, pattern));
            }
            paths.extend(matches);
        }
        check_count(operator, paths.len())?;
        Ok(paths)
    }

    /// The files that `include` can mean, each with the folder that it was looked up in. The list
    /// is empty for a system header, and for a missing file in an `#if` branch that is never taken.
    fn resolve(
        &mut self,
        operator: &Operator,
        from: &SourcePath,
        include: &Include,
    ) -> Result<Vec<(SourcePath, SourcePath)>> {
        // Git, `cargo package` and `vendor` drop the folder `a` if only `a/../b.h` needs it. So a
        // file behind a missing folder still counts, unless another file is found.
        let (mut found, mut past_missing_folder) = (Vec::new(), None);
        let mut dirs = include.search_dirs(from, &operator.include_dirs).collect_vec();
        // The folders of `when` blocks come last. Any of them may be the first that a build has.
        let unconditional = dirs.len();
        for when in operator.when.iter().filter(|_| !Path::new(&include.name).has_root()) {
            dirs.extend_from_slice(&when.include_dirs);
        }
        for (index, dir) in dirs.into_iter().enumerate() {
            if self.is_hidden(&dir) {
                continue;
            }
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
                        .help("add its folder to `include_dirs`, as in \"../common\", and include it by its path from there"));
                }
                _ => {}
            }
            if !found.is_empty() && index < unconditional && include.style != Style::Next {
                break;
            }
        }
        if found.is_empty()
            && let Some(last_resort) = past_missing_folder
        {
            found.push(last_resort);
        }
        Ok(found)
    }
}

/// Numbered files, each with the numbers of the files that it includes.
#[derive(Default)]
struct IncludeGraph {
    nodes: Vec<(SourcePath, Vec<usize>)>,
    numbers: Map<SourcePath, usize>,
    detours: Set<SourcePath>,
}

impl IncludeGraph {
    /// Adds `start` and every file that it reaches. Returns the number of `start`.
    fn add(
        &mut self,
        surveyor: &mut Surveyor,
        operator: &Operator,
        start: &SourcePath,
    ) -> Result<usize> {
        let mut next = self.nodes.len();
        let number = self.number(start);
        while next < self.nodes.len() {
            check_count(operator, self.nodes.len())?;
            let path = self.nodes[next].0.clone();
            if let Some(facts) = surveyor.facts(&path)? {
                for include in &facts.includes {
                    for (dir, target) in surveyor.resolve(operator, &path, include)? {
                        self.add_detours(&dir, &include.name);
                        let target = self.number(&target);
                        self.nodes[next].1.push(target);
                    }
                }
            }
            next += 1;
        }
        Ok(number)
    }

    fn add_detours(&mut self, dir: &SourcePath, name: &str) {
        for (end, _) in name.match_indices("/..") {
            if let Some(folder) = dir.join(&name[..end]) {
                self.detours.insert(folder);
            }
        }
    }

    fn number(&mut self, path: &SourcePath) -> usize {
        let number = *self.numbers.or_insert(path.clone(), self.nodes.len());
        if number == self.nodes.len() {
            self.nodes.push((path.clone(), Vec::new()));
        }
        number
    }

    /// The files numbered in `pending` and every file that they reach, sorted.
    fn closure(&self, mut pending: Vec<usize>) -> Vec<SourcePath> {
        let mut is_reached = vec![false; self.nodes.len()];
        let mut paths = Vec::new();
        while let Some(number) = pending.pop() {
            if !is_reached[number] {
                is_reached[number] = true;
                let (path, included) = &self.nodes[number];
                paths.push(path.clone());
                pending.extend_from_slice(included);
            }
        }
        sort(&mut paths);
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
        "its sources must end in .{}; included files need not be listed",
        known.join(", .")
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

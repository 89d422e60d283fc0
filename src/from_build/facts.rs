//! Turns one run of a build script into facts about operators.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use opsmith::Result;
use opsmith::tool::{RecordedCall, files, identifier, quoted};

use super::flags::{Meaning, Setting};
use super::instances::{Instances, Matrix};
use super::paths::{Origin, Places};
use super::script::{Run, Script};
use crate::project::Project;

/// The libraries that opsmith links without being asked.
const RUNTIMES: [&str; 4] = ["cudart_static", "stdc++", "c++", "cudadevrt"];

/// The keys that an operator gets if any of its sources needs them.
const OPERATOR_WIDE: [&str; 2] = ["nvcc.rdc", "nvcc.compiles_cpp"];

#[derive(Clone, PartialEq)]
pub enum Fact {
    Source(String),
    Instances(String, Matrix),
    /// A setting of these sources. With no sources, it is a setting of the whole operator.
    Setting(Setting, BTreeSet<String>),
}

/// An operator as one run built it.
#[derive(Default)]
pub struct Built {
    pub facts: Vec<Fact>,
    /// The architectures of each source.
    pub architectures: BTreeMap<String, BTreeSet<String>>,
    is_archive: bool,
}

/// The operators of one run, by name.
pub type Build = BTreeMap<String, Built>;

pub struct Translator<'a> {
    project: &'a Project,
    pub places: Places<'a>,
    pub omissions: BTreeSet<String>,
    pub needs_script: bool,
}

/// An archive in `OUT_DIR`.
struct Archive {
    /// The name by which it is linked.
    name: String,
    /// Its contents, which hold the arguments of the calls that made it.
    text: String,
}

impl Archive {
    fn read(path: &Path) -> Result<Self> {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let text = String::from_utf8_lossy(&files::read(path)?).into_owned();
        Ok(Self { name: stem.strip_prefix("lib").unwrap_or(&stem).to_owned(), text })
    }

    fn holds(&self, RecordedCall { call, .. }: &RecordedCall) -> bool {
        let usual = || files::name(&Path::new(&call.source).with_extension("o"));
        let object = call.output.clone().unwrap_or_else(usual);
        self.text.lines().any(|line| line.ends_with(&object) || line == call.source)
    }
}

impl<'a> Translator<'a> {
    pub fn new(project: &'a Project, script: &'a Script) -> Self {
        let places = Places::new(&project.package.root, script);
        Self { project, places, omissions: BTreeSet::new(), needs_script: false }
    }

    pub fn translate(&mut self, run: &Run) -> Result<Build> {
        let made = files_below(run.directives.out_dir.as_ref());
        let with_extension = |wanted| made.iter().filter(move |it| it.extension() == Some(wanted));
        let archives = with_extension("a".as_ref()).map(|path| Archive::read(path));
        let archives = archives.collect::<Result<Vec<_>>>()?;
        for path in with_extension("rs".as_ref()) {
            let name = files::name(path);
            // cudaforge and bindgen_cuda write a constant for each PTX module, as opsmith does.
            if String::from_utf8_lossy(&files::read(path)?).contains(".ptx\"") {
                self.omissions.insert(format!("{name}; its constants are in operators.rs now"));
            } else {
                self.needs_script = true;
                self.omissions.insert(format!("the script generates {name}"));
            }
        }

        let mut units = BTreeMap::<_, BTreeMap<String, Instances>>::new();
        for call in &run.calls {
            let output =
                ["ptx", "cubin", "fatbin"].into_iter().find(|it| call.call.has(&format!("-{it}")));
            let archive = || archives.iter().find(|it| it.holds(call)).map(|it| it.name.as_str());
            let stem = identifier(&output.or_else(archive).unwrap_or("kernels").to_lowercase());
            let source = self.places.source(call);
            let meaning = self.meaning(call, &source);
            // A further call for the same source is an instance, or else goes to a further operator.
            for number in 1.. {
                let name = if number == 1 { stem.clone() } else { format!("{stem}_{number}") };
                let operator = units.entry((name, output)).or_default();
                let Some(instances) = operator.get_mut(&source) else {
                    operator.insert(source, Instances::new(meaning));
                    break;
                };
                if instances.try_add(&meaning) {
                    break;
                }
            }
        }
        let mut build: Build =
            units.into_iter().map(|((name, output), units)| (name, built(output, units))).collect();
        self.add_directives(run, &archives, &mut build);
        self.needs_script |=
            self.places.trees.iter().any(|it| matches!(it.origin, Origin::OutDir(_)));
        Ok(build)
    }

    fn meaning(&mut self, call: &RecordedCall, source: &str) -> Meaning {
        let mut flags = call.call.flags.clone();
        flags.retain(|flag| flag != "-x=cu" || !source.ends_with(".cu"));
        let mut meaning = Meaning::of(&flags);
        self.omissions.extend(meaning.refused.drain(..));
        let mut dirs = Vec::new();
        for dir in meaning.include_dirs.iter().filter_map(|it| self.places.include_dir(it, call)) {
            dirs.extend((!dirs.contains(&dir)).then_some(dir));
        }
        // The order of the folders matters, so the whole list is one setting.
        meaning.settings.extend((!dirs.is_empty()).then(|| Setting::items("include_dirs", dirs)));
        match source.rsplit('.').next().filter(|_| !call.call.has("-x=cu")) {
            None | Some("cu") => {}
            Some("c" | "S") => {
                self.omissions.insert(format!("nvcc's flags for {source}; set `cc.flags` for it"));
            }
            Some(_) => meaning.settings.push(Setting::single("nvcc.compiles_cpp", true)),
        }
        meaning
    }

    /// Gives the script's cfgs and libraries to one operator, which is an archive if there is any.
    fn add_directives(&mut self, run: &Run, archives: &[Archive], build: &mut Build) {
        let cfgs = run.directives.cfgs.iter();
        let mut settings: Vec<_> = cfgs.map(|cfg| Setting::items("cfg", [cfg.clone()])).collect();
        for library in &run.directives.linked_libs {
            let (kind, name) = library.as_str().split_once('=').unwrap_or(("", library.as_str()));
            if let Some(archive) = archives.iter().find(|archive| archive.name == name) {
                if !run.calls.iter().any(|call| archive.holds(call)) {
                    self.needs_script = true;
                    self.omissions.insert(format!("the script builds lib{name}.a without nvcc"));
                }
            } else if name == "cudart" {
                let shared = Fact::Setting(Setting::single("cudart", quoted("shared")), [].into());
                for built in build.values_mut().filter(|built| built.is_archive) {
                    built.facts.push(shared.clone());
                }
            } else if !RUNTIMES.contains(&name) {
                settings.push(Setting::items("link", [name.to_owned()]));
                if kind.starts_with("static") {
                    self.omissions
                        .insert(format!("the script asks for `{name}` to be linked statically"));
                }
            }
        }
        if let Some(built) = build.values_mut().min_by_key(|built| !built.is_archive) {
            built.facts.extend(settings.into_iter().map(|it| Fact::Setting(it, [].into())));
        }
        for (name, _) in &run.directives.env {
            self.omissions.insert(format!("the script sets the variable {name} for rustc"));
        }
        if self.project.member.links.is_some() {
            self.omissions
                .insert("what the script passes to dependents belongs in `[export]`".into());
        }
    }
}

/// States each setting once, with the sources that have it.
fn built(output: Option<&str>, calls: BTreeMap<String, Instances>) -> Built {
    let output = output.map(|kind| Setting::single("output", quoted(kind)));
    let is_archive = output.is_none();
    let mut facts: Vec<_> = output.into_iter().map(|it| Fact::Setting(it, [].into())).collect();
    let mut units = BTreeMap::new();
    for (source, instances) in calls {
        let (common, matrices) = instances.split();
        facts.push(Fact::Source(source.clone()));
        facts.extend(matrices.into_iter().map(|matrix| Fact::Instances(source.clone(), matrix)));
        units.insert(source, common);
    }
    let mut seen = Vec::new();
    for setting in units.values().flat_map(|unit| &unit.settings) {
        if !seen.contains(&setting) {
            seen.push(setting);
            let users = units.iter().filter(|(_, unit)| unit.settings.contains(setting));
            let mut sources: BTreeSet<_> = users.map(|(source, _)| source.clone()).collect();
            if sources.len() == units.len() || OPERATOR_WIDE.contains(&&*setting.key) {
                sources.clear();
            }
            facts.push(Fact::Setting(setting.clone(), sources));
        }
    }
    let architectures = units.into_iter().map(|(source, it)| (source, it.architectures)).collect();
    Built { facts, architectures, is_archive }
}

fn files_below(dir: &Path) -> Vec<PathBuf> {
    let expand =
        |it: PathBuf| if it.is_dir() && !it.is_symlink() { files_below(&it) } else { vec![it] };
    files::entries(dir).into_iter().flat_map(expand).collect()
}

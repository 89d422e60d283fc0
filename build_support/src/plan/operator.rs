//! `[operator.NAME]`: sources that are built and linked together.

use super::architecture::{self, Architecture};
use super::bindings::{self, BindingOptions};
use super::compiler::Define;
use super::instances::{self, Instances};
use super::key::{Keys, Kind, Record, STRINGS, check_table, choices, keys, visit_keys};
use super::path::{Pattern, SourcePath};
use super::values::Values;
use super::when::{self, Cfg, Effects, Library, Tests, When};
use crate::backend::Backend;
use crate::sys::collections::{Map, Set};
use crate::sys::document::{Node, quoted};
use crate::sys::error::{Error, Result};
use crate::sys::text::{identifier, is_identifier};

keys! { KEYS:
    /// Further files to lock, for includes whose names come from a macro.
    HEADERS = "headers": STRINGS, locked_as: Some("extra_headers");
    /// A header to turn into Rust, or a table that also says how.
    pub(super) BINDINGS = "bindings": Kind::TextOrTable(&[bindings::KEYS]);
    /// A static archive to link, or one embedded GPU module for each source.
    OUTPUT = "output": Output::KIND, default: "archive";
    /// The archive's file name. The default is unique to the package and the operator.
    ARCHIVE_FILE = "archive_file": Kind::Narrowed(&Kind::Text, r#"{"pattern": "^(lib.+\\.a|.+\\.lib)$"}"#),
        record: Record::Computed(|operator| quoted(format!("lib{}.a", operator.archive_name)));
    /// Operators that name the same group, in any crate, share their inline functions and
    /// templates, with the statics inside them.
    STATE_GROUP = "state_group": Kind::Text;
    /// Build the operator only with this Cargo feature.
    FEATURE = "feature": Kind::Text;
    /// What compiles the operator.
    BACKEND = "backend": Kind::Backend;
    /// Operators that provide the same name are alternatives. One of them is built, and its Rust
    /// module has that name.
    PROVIDES = "provides": Kind::Text;
    /// Where the sources came from.
    UPSTREAM = "upstream": Kind::List(&Kind::Table(&[UPSTREAM_KEYS])),
        record: Record::Always, locked_as: Some("upstream_sources");
    /// Where the operator can run.
    ARCHITECTURE = "architecture": Kind::Table(&[architecture::KEYS]), record: Record::Always;
    /// What happens where the back end's compiler is not installed.
    TOOLKIT = "toolkit": Kind::Table(&[TOOLKIT_KEYS]);
    /// Settings that hold only for some builds.
    WHEN = "when": Kind::List(&Kind::When);
    /// Sources to compile once for each combination of some defines.
    INSTANCES = "instances": Kind::List(&Kind::Table(&[instances::KEYS]));
}

keys! { TOOLKIT_KEYS:
    /// Leave the operator out, instead of failing, when there is no toolkit to build it.
    TOOLKIT_OPTIONAL = "optional": Kind::Switch;
}

keys! { UPSTREAM_KEYS:
    /// The repository's URL.
    REPOSITORY = "repository": Kind::Text, is_required: true;
    /// The commit or release.
    REVISION = "revision": Kind::Text, is_required: true;
    /// An SPDX expression.
    LICENSE = "license": Kind::Text, is_required: true;
}

/// Every key of an operator's table. That includes the keys of all back ends, because
/// `[defaults]` serves operators of any back end.
pub(super) fn all_keys() -> Vec<Keys> {
    let mut groups = vec![when::EFFECT_KEYS, KEYS];
    for backend in Backend::ALL {
        groups.push(backend.description().keys);
    }
    groups
}

/// Merges two tables of an operator, either of which may be partial. Single values in `upper`
/// replace those in `lower`, and lists are appended unless their key says that it `replaces`.
pub(super) fn lay_over(upper: &Node, lower: &Node) -> Node {
    let mut replaced = Vec::new();
    visit_keys(&all_keys(), "", &mut |_, key| {
        if key.replaces {
            replaced.push(key.name);
        }
    });
    let (mut upper, mut lower) = (upper.clone(), lower.clone());
    BindingOptions::prepare_merge(&mut upper, &mut lower);
    upper.inherit(&lower, &replaced);
    upper
}

choices! {
    pub enum Output {
        Archive = "archive",
        Ptx = "ptx",
        Cubin = "cubin",
        Fatbin = "fatbin",
    }
}

#[derive(Clone)]
pub struct Operator {
    pub name: String,
    pub backend: Backend,
    pub provides: Option<String>,
    pub feature: Option<String>,
    pub always: Effects,
    pub when: Vec<When>,
    pub instances: Vec<Instances>,
    pub headers: Vec<Pattern>,
    /// The include folders that every source has.
    pub include_dirs: Vec<SourcePath>,
    pub bindings: Option<SourcePath>,
    pub binding_options: BindingOptions,
    pub output: Output,
    /// The archive's file name, without `lib` and `.a`.
    pub archive_name: Library,
    pub state_group: Option<String>,
    pub architecture: Architecture,
    pub is_toolkit_optional: bool,
    /// Those of its trees whose files the lock does not hold.
    pub supplied_trees: Vec<String>,
    /// The defines that build.rs added. The last `when` block applies them.
    pub computed_defines: Vec<Define>,
    /// The operator's checked table, with `[defaults]` merged in. Back ends read their keys from it.
    pub(super) table: Node,
    /// Every setting as the lock records it, in canonical TOML.
    pub settings: Map<String, String>,
}

impl Operator {
    pub(super) fn read(name: &str, table: Node, package: &str) -> Result<Self> {
        check_table(&table, &all_keys())?;
        check_module_name(name, &table)?;
        let values = Values::of(&table);
        if let Some(provides) = values.get(PROVIDES) {
            check_module_name(provides.text()?, provides)?;
        }
        let mut when = Vec::new();
        for block in values.items(WHEN) {
            when.push(When::read(block)?);
        }
        let (bindings, binding_options) = BindingOptions::read(values.get(BINDINGS))?;
        let mut operator = Self {
            name: name.to_owned(),
            backend: values.optional(BACKEND)?.unwrap_or(Backend::DEFAULT),
            provides: values.written(PROVIDES),
            feature: values.written(FEATURE),
            always: Effects::read(values)?,
            when,
            instances: Instances::read_all(values.items(INSTANCES))?,
            headers: values.list(HEADERS)?,
            include_dirs: when::read_include_dirs(values)?,
            bindings,
            binding_options,
            output: values.word(OUTPUT),
            archive_name: match values.get(ARCHIVE_FILE) {
                Some(file) => read_archive_name(file)?,
                None => Library(format!("{package}-{}", identifier(name))),
            },
            state_group: values.written(STATE_GROUP),
            architecture: Architecture::read(values.table(ARCHITECTURE))?,
            supplied_trees: Vec::new(),
            computed_defines: Vec::new(),
            is_toolkit_optional: values.table(TOOLKIT).is_on(TOOLKIT_OPTIONAL),
            settings: Map::new(),
            table,
        };
        if operator.instances.is_empty() && operator.effects().all(|it| it.sources.is_empty()) {
            return Err(operator.refuse("has no sources", "add `sources = [\"kernels/*.cu\"]`"));
        }
        if !operator.backend.description().compiles_sources
            && (!operator.instances.is_empty() || operator.when.iter().any(When::tests_files))
        {
            let problem = "is one program, so its sources cannot have settings of their own";
            return Err(operator.refuse(problem, "make one operator for each case"));
        }
        for backend in Backend::ALL {
            backend.builder().check_settings(&operator)?;
        }
        operator.record_settings();
        Ok(operator)
    }

    /// Adds defines from build.rs as a block that always holds. The lock's settings stay as they are.
    pub fn add_computed_defines(&mut self, defines: Vec<Define>) -> Result<()> {
        let mut block = When::read(&self.table.only(&[]))?;
        block.effects.defines.clone_from(&defines);
        self.when.push(block);
        self.computed_defines = defines;
        self.backend.builder().check_settings(self)
    }

    /// Whether `path` lies in a supplied tree.
    pub fn is_supplied(&self, path: &SourcePath) -> bool {
        self.supplied_trees.iter().any(|tree| path.tree() == Some(tree))
    }

    /// The values of the operator's keys.
    pub fn values(&self) -> Values<'_> {
        Values::of(&self.table)
    }

    /// An error about this operator, which points at its table in the plan.
    pub fn refuse(&self, problem: &str, remedy: &str) -> Error {
        self.table.locate(Error::new(format!("operator `{}` {problem}", self.name)).help(remedy))
    }

    fn record_settings(&mut self) {
        for key in all_keys().concat() {
            let toml = match (&key.record, self.values().get(key), &key.kind) {
                (Record::Computed(compute), ..) => compute(self),
                (_, Some(value), _) => value.to_string(),
                (Record::Always, None, Kind::Table(_)) => "{  }".to_owned(),
                (Record::Always, None, Kind::List(_)) => "[]".to_owned(),
                (Record::Always, None, _) => quoted(key.default),
                (Record::IfSet, None, _) => continue,
            };
            self.settings.insert(key.locked_as.unwrap_or(key.name).to_owned(), toml);
        }
    }

    /// The name of its generated Rust module.
    pub fn module(&self) -> String {
        identifier(self.provides.as_ref().unwrap_or(&self.name))
    }

    /// The unconditional settings, then those of each `when` block.
    pub fn effects(&self) -> std::vec::IntoIter<&Effects> {
        let mut effects = vec![&self.always];
        for when in &self.when {
            effects.push(&when.effects);
        }
        effects.into_iter()
    }

    /// The cfgs that say that the operator was built: one for its name, one for the name it provides.
    pub fn marker_cfgs(&self) -> [Cfg; 2] {
        let marker = |name| Cfg { name: format!("has_{name}"), value: None };
        [marker(identifier(&self.name)), marker(self.module())]
    }

    /// The Cargo features that its `when` blocks test.
    pub fn tested_features(&self) -> Set<&String> {
        self.tested(|tests| &tests.feature)
    }

    /// The target features that its `when` blocks test.
    pub fn tested_target_features(&self) -> Set<&String> {
        self.tested(|tests| &tests.target_feature)
    }

    fn tested(&self, test: fn(&Tests) -> &Vec<String>) -> Set<&String> {
        let mut names = Set::new();
        for when in &self.when {
            names.extend(test(&when.tests));
            names.extend(test(&when.not));
        }
        names
    }

    /// The include folders of every source, followed by those of each `when` block.
    pub fn all_include_dirs(&self) -> Vec<&SourcePath> {
        let mut dirs = Vec::new();
        dirs.extend(&self.include_dirs);
        for when in &self.when {
            dirs.extend(&when.include_dirs);
        }
        dirs
    }

    /// The matrix's defines for each compile of `source`. A source without instances is compiled
    /// once, with none.
    pub fn instances_of(&self, source: &SourcePath) -> Vec<&[Define]> {
        let mut found = Vec::new();
        for instances in &self.instances {
            if instances.source.matches(source) {
                for defines in &instances.combinations {
                    found.push(defines.as_slice());
                }
            }
        }
        if found.is_empty() { vec![&[]] } else { found }
    }

    /// The outside trees that its paths name.
    pub fn trees(&self) -> Set<&str> {
        let mut trees = Set::new();
        for dir in self.all_include_dirs() {
            trees.extend(dir.tree());
        }
        for effects in self.effects() {
            for pattern in effects.sources.iter().chain(&effects.exclude) {
                trees.extend(pattern.tree());
            }
        }
        for instances in &self.instances {
            trees.extend(instances.source.tree());
        }
        for header in &self.headers {
            trees.extend(header.tree());
        }
        if let Some(header) = &self.bindings {
            trees.extend(header.tree());
        }
        trees
    }
}

fn check_module_name(name: &str, place: &Node) -> Result<()> {
    let module = name.replace('-', "_");
    if is_identifier(&module) && !["_", "self", "Self", "super", "crate"].contains(&module.as_str())
    {
        return Ok(());
    }
    let error = Error::new(format!("{name:?} cannot name a Rust module"));
    Err(place.locate(error.help("use letters, digits and `_`, starting with a letter")))
}

fn read_archive_name(node: &Node) -> Result<Library> {
    let file = node.text()?;
    let name = file.strip_suffix(".lib").or_else(|| file.strip_prefix("lib")?.strip_suffix(".a"));
    name.and_then(|name| name.parse().ok())
        .ok_or_else(|| node.expected("a file name such as \"libkernels.a\""))
}

//! `[operator.NAME]`: sources that are built and linked together.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::architecture::{self, Architecture};
use super::bindings::BindingOptions;
use super::path::{Pattern, SourcePath};
use super::when::{Cfg, Effects, Library, When};
use crate::backend::Backend;
use crate::sys::document::{Node, Table, quoted, quoted_list};
use crate::sys::error::{Error, Result};
use crate::sys::text::{identifier, is_identifier, words};

/// The keys that do not belong to one back end.
const KEYS: &[&str] = &[
    "sources",
    "exclude",
    "headers",
    "include_dirs",
    "defines",
    "bindings",
    "output",
    "archive_file",
    "state_group",
    "feature",
    "link",
    "cfg",
    "backend",
    "provides",
    "upstream",
    "architecture",
    "when",
];

words! {
    pub enum Output {
        Archive = "archive",
        Ptx = "ptx",
        Cubin = "cubin",
        Fatbin = "fatbin",
    }
}

/// Where an operator's sources came from.
#[derive(Clone, Debug)]
pub struct Upstream {
    pub repository: String,
    pub revision: String,
    pub license: String,
}

#[derive(Clone)]
pub struct Operator {
    pub name: String,
    pub backend: Backend,
    pub provides: Option<String>,
    pub feature: Option<String>,
    pub always: Effects,
    pub when: Vec<When>,
    pub headers: Vec<Pattern>,
    pub include_dirs: Vec<SourcePath>,
    pub bindings: Option<SourcePath>,
    pub binding_options: BindingOptions,
    pub output: Output,
    /// The archive's file name, without `lib` and `.a`.
    pub archive_name: Library,
    /// Operators with the same one have their inline functions, templates and statics in common.
    pub state_group: Option<String>,
    pub upstream: Vec<Upstream>,
    pub architecture: Architecture,
    /// What each back end has read from its own keys.
    policies: Vec<Arc<dyn Any + Send + Sync>>,
    /// Every setting as the lock records it, in canonical TOML.
    pub settings: BTreeMap<String, String>,
}

impl Operator {
    pub(super) fn read(name: &str, node: &Node, package: &str) -> Result<Self> {
        let mut keys = KEYS.to_vec();
        for backend in Backend::ALL {
            keys.extend_from_slice(backend.description().keys);
        }
        let table = node.table(&keys)?;
        let name = check_module_name(name).map_err(|error| node.locate(error))?;
        let backend = table.optional("backend", Node::parsed)?.unwrap_or(Backend::DEFAULT);
        let output = table.optional("output", Node::parsed)?.unwrap_or(Output::Archive);
        let default_archive = Library(format!("{package}-{}", identifier(&name)));
        let (bindings, binding_options) = BindingOptions::read(table.get("bindings"))?;
        let mut operator = Self {
            backend,
            provides: table
                .optional("provides", |n| check_module_name(n.text()?).map_err(|e| n.locate(e)))?,
            feature: table.optional("feature", Node::string)?,
            always: Effects::read(table)?,
            when: table.list("when", When::read)?,
            headers: table.list("headers", Node::parsed)?,
            include_dirs: table.list("include_dirs", read_include_dir)?,
            bindings,
            binding_options,
            output,
            archive_name: table
                .optional("archive_file", read_archive_name)?
                .unwrap_or(default_archive),
            state_group: table.optional("state_group", Node::string)?,
            upstream: table.list("upstream", read_upstream)?,
            architecture: Architecture::read(table.table("architecture", architecture::KEYS)?)?,
            policies: Vec::new(),
            name,
            settings: BTreeMap::new(),
        };
        if operator.effects().all(|effects| effects.sources.is_empty()) {
            return Err(operator.refuse(
                table,
                "has no sources",
                "add `sources = [\"kernels/*.cu\"]`",
            ));
        }
        operator.settings = operator.spell_settings(node)?;
        for backend in Backend::ALL {
            backend.builder().read_settings(table, &mut operator)?;
        }
        Ok(operator)
    }

    /// An error about this operator, which points at its `table`.
    pub fn refuse(&self, table: Table, problem: &str, remedy: &str) -> Error {
        table.locate(Error::new(format!("operator `{}` {problem}", self.name)).help(remedy))
    }

    /// Keeps what a back end has read from its own keys.
    pub fn add_policy(&mut self, policy: impl Any + Send + Sync) {
        self.policies.push(Arc::new(policy));
    }

    /// The value of this type that was given to [`Self::add_policy`].
    pub fn policy<T: Any>(&self) -> &T {
        for policy in &self.policies {
            if let Some(found) = policy.downcast_ref() {
                return found;
            }
        }
        unreachable!("every back end reads its settings for every operator")
    }

    fn spell_settings(&self, node: &Node) -> Result<BTreeMap<String, String>> {
        let mut settings = BTreeMap::from([
            ("upstream_sources", "[]".to_owned()),
            ("architecture", "{  }".to_owned()),
            ("include_dirs", quoted_list(&self.include_dirs)),
            ("defines", quoted_list(&self.always.defines)),
            ("archive_file", quoted(format!("lib{}.a", self.archive_name))),
        ]);
        for (key, value) in node.entries()? {
            let key = match key {
                "include_dirs" | "defines" | "archive_file" => continue,
                "upstream" => "upstream_sources",
                "headers" => "extra_headers",
                _ => key,
            };
            settings.insert(key, value.to_string());
        }
        Ok(settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// The name of its generated Rust module.
    pub fn module(&self) -> String {
        identifier(self.provides.as_ref().unwrap_or(&self.name))
    }

    /// The unconditional settings, then those of each `when` block.
    pub fn effects(&self) -> impl Iterator<Item = &Effects> {
        [&self.always].into_iter().chain(self.when.iter().map(|when| &when.effects))
    }

    /// The cfgs that say that it was built: for its own name, and for the one it provides.
    pub fn marker_cfgs(&self) -> [Cfg; 2] {
        [identifier(&self.name), self.module()]
            .map(|name| Cfg { name: format!("has_{name}"), value: None })
    }

    /// The features that its `when` blocks test.
    pub fn tested_features(&self) -> BTreeSet<&String> {
        self.when
            .iter()
            .flat_map(|when| when.tests.feature.iter().chain(&when.not.feature))
            .collect()
    }

    /// The outside trees that it names.
    pub fn trees(&self) -> BTreeSet<&str> {
        let paths = self.include_dirs.iter().chain(&self.bindings).filter_map(SourcePath::tree);
        paths.chain(self.headers.iter().filter_map(Pattern::tree)).collect()
    }
}

fn check_module_name(name: &str) -> Result<String> {
    let module = name.replace('-', "_");
    if is_identifier(&module) && !["_", "self", "Self", "super", "crate"].contains(&module.as_str())
    {
        return Ok(name.to_owned());
    }
    Err(Error::new(format!("{name:?} cannot name a Rust module"))
        .help("use letters, digits and `_`, starting with a letter"))
}

fn read_include_dir(node: &Node) -> Result<SourcePath> {
    let dir: SourcePath = node.parsed()?;
    dir.check_for_command_line().map_err(|error| node.locate(error))?;
    Ok(dir)
}

fn read_archive_name(node: &Node) -> Result<Library> {
    let file = node.text()?;
    let name = file.strip_suffix(".lib").or_else(|| file.strip_prefix("lib")?.strip_suffix(".a"));
    name.and_then(|name| name.parse().ok())
        .ok_or_else(|| node.expected("a file name such as \"libkernels.a\""))
}

fn read_upstream(node: &Node) -> Result<Upstream> {
    let table = node.table(&["repository", "revision", "license"])?;
    let field = |key| table.required(key)?.string();
    Ok(Upstream {
        repository: field("repository")?,
        revision: field("revision")?,
        license: field("license")?,
    })
}

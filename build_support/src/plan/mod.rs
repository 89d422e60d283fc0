//! `Operators.toml`: what the author asks for, read and checked.

mod architecture;
mod bindings;
mod compiler;
mod export;
mod flags;
mod instances;
pub mod key;
mod operator;
mod path;
#[cfg(feature = "tool")]
mod schema;
mod settings;
mod siblings;
mod tree;
mod values;
mod when;

use std::path::Path;

pub use architecture::{ArchList, Architecture, Supported};
pub use bindings::{BindingOptions, Derive, EnumStyle, HeaderLanguage, RustPath};
pub use compiler::{Define, OPTIMIZATION_LEVEL};
pub use export::Export;
pub use flags::{Flags, Reserved, is_among};
pub use instances::unit_name;
use key::{Kind, check_table, keys};
pub use operator::{Operator, Output};
pub use path::{Pattern, SourcePath};
#[cfg(feature = "tool")]
pub use schema::json_schema;
pub use settings::Settings;
pub use tree::{Revision, Tree};
pub use values::Values;
pub use when::{Cfg, Effects, Library, Match, Tests, When};

use crate::cargo::Package;
use crate::sys::collections::{CollectVec, Map};
use crate::sys::document::{Node, check_schema};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::suggest;

pub const FILE: &str = "Operators.toml";
const SCHEMA_VERSION: i64 = 1;

keys! { KEYS:
    /// The version of this format.
    VERSION = "schema_version": Kind::Custom(r#"{"const": 1}"#);
    /// Keys that all operators share.
    DEFAULTS = "defaults": Kind::Operator;
    /// Sources that are built and linked together, by the name of their Rust module.
    OPERATORS = "operator": Kind::Narrowed(&Kind::Named(&Kind::Operator), r#"{"minProperties": 1}"#);
    /// Folders outside the package with headers or sources, by name.
    TREES = "tree": Kind::Named(&tree::KIND);
    /// Values for the build scripts of dependents, which get each as `DEP_LINKS_KEY`.
    EXPORTS = "export": Kind::Named(&export::KIND);
}

pub struct Plan {
    pub package: Package,
    /// Sorted by name.
    pub operators: Vec<Operator>,
    pub trees: Map<String, Tree>,
    pub exports: Map<String, Export>,
}

impl Plan {
    pub fn load(package: &Package) -> Result<Self> {
        let path = package.root.join(FILE);
        if !path.exists() {
            return Err(Error::new(format!("there is no {FILE} in {}", package.root.display()))
                .help("run `cargo opsmith init` to write one"));
        }
        Self::parse(package, files::read_text(&path)?)
    }

    pub fn parse(package: &Package, text: String) -> Result<Self> {
        let mut document = Node::parse(FILE, text)?;
        check_schema(document.open_table()?, FILE, SCHEMA_VERSION)?;
        check_table(&document, &[KEYS])?;
        siblings::declare_as_trees(&mut document)?;
        let values = Values::of(&document);

        let mut plan = Self {
            package: package.clone(),
            operators: Vec::new(),
            trees: Map::new(),
            exports: Map::new(),
        };
        for (name, node) in values.named(TREES) {
            plan.trees.insert(name.to_owned(), Tree::read(name, node)?);
        }
        for (key, node) in values.named(EXPORTS) {
            let export = Export::read(key, node)?;
            if let Export::Path(path) = &export
                && let Some(tree) = path.tree()
            {
                plan.check_tree("`[export]`", tree).map_err(|error| node.locate(error))?;
            }
            plan.exports.insert(key.to_owned(), export);
        }
        for (name, own) in values.named(OPERATORS) {
            let table = match values.get(DEFAULTS) {
                Some(defaults) => operator::lay_over(own, defaults),
                None => own.clone(),
            };
            let mut operator = Operator::read(name, table, &package.name)?;
            BindingOptions::check_header(own, operator.bindings.as_ref())?;
            plan.check_against_others(&operator).map_err(|error| own.locate(error))?;
            for (tree, origin) in values.named(TREES) {
                if operator.trees().contains(&tree) {
                    operator.settings.insert(format!("tree_{tree}"), origin.to_string());
                    if plan.trees[tree].is_supplied() {
                        operator.supplied_trees.push(tree.to_owned());
                    }
                }
            }
            plan.operators.push(operator);
        }
        if plan.operators.is_empty() {
            return Err(Error::new(format!("{FILE} has no operator"))
                .help("add `[operator.NAME]` with `sources = [\"kernels/*.cu\"]`"));
        }
        Ok(plan)
    }

    pub fn root(&self) -> &Path {
        &self.package.root
    }

    fn check_tree(&self, user: &str, tree: &str) -> Result<()> {
        if self.trees.contains_key(tree) {
            return Ok(());
        }
        let error = Error::new(format!("{user} uses the unknown tree `{tree}`"))
            .help(format!("declare it under `[tree.{tree}]`"));
        let known = self.trees.keys().map(String::as_str).collect_vec();
        Err(if known.is_empty() { error } else { error.help(suggest(tree, &known)) })
    }

    fn check_against_others(&self, operator: &Operator) -> Result<()> {
        for &tree in &operator.trees() {
            self.check_tree(&format!("operator `{}`", operator.name), tree)?;
        }
        for other in &self.operators {
            let are_alternatives = operator.provides.is_some() || other.provides.is_some();
            let shared = if operator.archive_name == other.archive_name {
                "archive_file"
            } else if operator.module() == other.module() && !are_alternatives {
                "module name"
            } else {
                continue;
            };
            let message = format!(
                "operators `{}` and `{}` have the same {shared}",
                other.name, operator.name
            );
            return Err(Error::new(message).help("rename one"));
        }
        Ok(())
    }
}

//! What a build script adds to its plan, and how the command learns of that.
//!
//! Every run of a script saves its [`ScriptInputs`] in `OUT_DIR`. The command starts Cargo with an
//! [`Inquiry`] in a variable that Cargo does not watch. If the script is fresh, Cargo names its
//! `OUT_DIR`. If Cargo runs the script, the script names the saved file and then fails, so that it
//! compiles nothing and Cargo does not take that run for a build.

use std::path::{Path, PathBuf};

use crate::cargo::Package;
use crate::plan::{Plan, Tree};
use crate::sys::collections::{CollectVec, Map};
use crate::sys::digest::fingerprint;
use crate::sys::document::{Node, quoted, quoted_list};
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::suggest;

#[derive(Clone, Default)]
pub struct ScriptInputs {
    /// The variables that the script set through `Build`, and those that locate supplied trees.
    pub variables: Map<String, String>,
    /// The computed defines, by operator.
    pub defines: Map<String, Vec<String>>,
    /// Whether the script asked for the toolkit or the architectures, so that Cargo must watch them.
    pub asked_about_cuda: bool,
}

impl ScriptInputs {
    /// Gives the plan's operators their computed defines.
    pub fn add_defines(&self, plan: &mut Plan) -> Result<()> {
        for (name, texts) in &self.defines {
            let index = operator_index(plan, name)?;
            let mut defines = Vec::new();
            for text in texts {
                defines.push(text.parse().map_err(|error: Error| error.details(["in build.rs"]))?);
            }
            plan.operators[index].add_computed_defines(defines)?;
        }
        Ok(())
    }

    /// Adds the variables that locate the supplied trees of `plan`.
    pub fn add_tree_variables(&mut self, plan: &Plan, env: &Env) {
        for (_, tree) in &plan.trees {
            if let Tree::Supplied { variable, .. } = tree
                && let Some(value) = env.unwatched(variable)
            {
                self.variables.insert(variable.clone(), value.to_string_lossy().into_owned());
            }
        }
    }

    /// Sets the script's variables in `env`.
    pub fn set_variables(&self, env: &mut Env) {
        for (name, value) in &self.variables {
            env.set(name, value);
        }
    }

    /// Where the script of `package` saves its inputs. One script can build several plans.
    pub fn file(out_dir: &Path, package: &Package) -> PathBuf {
        out_dir.join(format!("opsmith/script-{}.toml", plan_id(package)))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        let mut text = String::from("[variables]\n");
        for (name, value) in &self.variables {
            text += &format!("{} = {}\n", quoted(name), quoted(value));
        }
        text += "[defines]\n";
        for (operator, defines) in &self.defines {
            text += &format!("{} = {}\n", quoted(operator), quoted_list(defines));
        }
        files::replace(path, text)
    }

    pub fn load(path: &Path) -> Result<Self> {
        let document = Node::parse(&files::name(path), files::read_text(path)?)?;
        let (table, mut inputs) = (document.open_table()?, Self::default());
        for (name, value) in table.entries("variables")? {
            inputs.variables.insert(name.to_owned(), value.string()?);
        }
        for (operator, defines) in table.entries("defines")? {
            for define in defines.items() {
                inputs.defines.or_default(operator.to_owned()).push(define.string()?);
            }
        }
        Ok(inputs)
    }
}

/// The position in `plan` of an operator that build.rs names.
pub fn operator_index(plan: &Plan, name: &str) -> Result<usize> {
    let known = plan.operators.iter().map(|operator| operator.name.as_str()).collect_vec();
    known.iter().position(|other| *other == name).ok_or_else(|| {
        Error::new(format!("build.rs names the operator `{name}`, which the plan lacks"))
            .help(suggest(name, &known))
    })
}

fn plan_id(package: &Package) -> String {
    fingerprint(files::normalize(&package.root).display().to_string()).to_hex()[..16].to_owned()
}

/// The command's request that one build script say what it computes.
pub struct Inquiry {
    plan_id: String,
    /// Whether the other plans that Cargo builds on the way should compile nothing.
    pub skips_others: bool,
}

impl Inquiry {
    pub const VARIABLE: &str = "OPSMITH_INQUIRY";
    /// Starts the line in which the script names the file with its inputs.
    pub const ANSWER: &str = "opsmith-script-inputs=";

    pub fn new(package: &Package, skips_others: bool) -> Self {
        Self { plan_id: plan_id(package), skips_others }
    }

    pub fn from_env(env: &Env) -> Option<Self> {
        let (plan_id, skips_others) = env.unwatched(Self::VARIABLE)?.to_str()?.split_once(' ')?;
        Some(Self { plan_id: plan_id.to_owned(), skips_others: skips_others == "true" })
    }

    /// The value for [`Self::VARIABLE`].
    pub fn value(&self) -> String {
        format!("{} {}", self.plan_id, self.skips_others)
    }

    pub fn is_about(&self, package: &Package) -> bool {
        self.plan_id == plan_id(package)
    }
}

//! Works out a plan from the nvcc calls of a crate's own build script.
//!
//! The script runs in a copy of the package (`mirror`), against an nvcc that compiles nothing
//! (`script`). The calls of each run become facts about operators (`facts`, with `flags`,
//! `paths` and `instances`). Comparing the runs shows which facts depend on a condition
//! (`conditions`). The facts are then written as TOML (`writing`, with `globs`).

mod conditions;
mod facts;
mod flags;
mod globs;
mod instances;
mod mirror;
mod paths;
mod script;
mod writing;

use std::collections::BTreeSet;

use opsmith::tool::{files_in_reach, list, short_list};
use opsmith::{Error, Result};

use crate::project::Project;
use conditions::Runs;
use facts::Translator;
use script::Script;

/// The compute capabilities at which the script runs, to learn how it treats each kind of GPU.
const CAPABILITIES: [u32; 7] = [75, 80, 86, 89, 90, 100, 120];
/// The capability of the first run, and of the runs that each leave out a feature.
const USUAL_CAPABILITY: u32 = 90;

pub struct RecordedPlan {
    /// The plan's text, without its first line.
    pub text: String,
    /// What the script does and the plan does not.
    pub omissions: BTreeSet<String>,
    /// Whether the script also makes sources or libraries, so that the crate still needs it.
    pub needs_script: bool,
}

/// Runs the package's build script with `features`, and changes nothing in the package.
pub fn record(project: &Project, features: &BTreeSet<String>) -> Result<RecordedPlan> {
    let script = Script::prepare(project, features)?;
    let mut translator = Translator::new(project, &script);
    let first = script.run(USUAL_CAPABILITY, features)?;
    if first.calls.is_empty() {
        return Err(no_calls(project, features));
    }
    let mut runs = Runs::default();
    runs.by_capability.insert(USUAL_CAPABILITY, translator.translate(&first)?);
    let mut failed = Vec::new();
    if runs.follow_capability() {
        for capability in CAPABILITIES.into_iter().filter(|it| *it != USUAL_CAPABILITY) {
            match script.run(capability, features) {
                Ok(run) => _ = runs.by_capability.insert(capability, translator.translate(&run)?),
                Err(_) => failed.push(format!("at compute capability {capability}")),
            }
        }
    }
    for (feature, others) in each_left_out(project, features) {
        match script.run(USUAL_CAPABILITY, &others) {
            Ok(run) => runs.without_feature.push((feature.clone(), translator.translate(&run)?)),
            Err(_) => failed.push(format!("without the feature `{feature}`")),
        }
    }

    let Translator { places, mut omissions, needs_script, .. } = translator;
    if !failed.is_empty() {
        omissions.insert(format!("the script fails {}, and the plan does not", list(failed)));
    }
    let written = script.mirror.written_files()?;
    if !written.is_empty() {
        omissions.insert(format!("the script writes {} into the package", short_list(written)));
    }
    let operators = runs.merge(&mut omissions);
    let text = writing::plan(&places.trees, &operators, &files_in_reach(&project.package.root)?);
    omissions.extend(places.omissions());
    Ok(RecordedPlan { text, omissions, needs_script })
}

/// Each feature, with the features that can stay on without it. A feature comes before those that
/// it enables, so that it gets the credit for what only it adds.
fn each_left_out<'a>(
    project: &Project,
    features: &'a BTreeSet<String>,
) -> Vec<(&'a String, BTreeSet<String>)> {
    let without = |feature: &'a String| {
        let stays = |other: &&String| {
            !project.member.features_enabled_by(vec![other.as_str()]).contains(feature)
        };
        (feature, features.iter().filter(stays).cloned().collect::<BTreeSet<_>>())
    };
    let mut all: Vec<_> = features.iter().filter(|it| *it != "default").map(without).collect();
    all.sort_by_key(|(_, others)| features.len() - others.len());
    all
}

/// The package's features that are not among `features`.
pub fn features_left_off<'a>(project: &'a Project, features: &BTreeSet<String>) -> Vec<&'a String> {
    project.member.features.keys().filter(|it| !features.contains(*it)).collect()
}

fn no_calls(project: &Project, features: &BTreeSet<String>) -> Error {
    let mut error = Error::new("the build script compiled nothing with nvcc");
    let off = features_left_off(project, features);
    if !off.is_empty() {
        error = error.help(format!("if it needs a feature, pass --features with: {}", list(off)));
    }
    error.help("if it has a fixed path to nvcc, make it use PATH, NVCC or CUDA_HOME")
}

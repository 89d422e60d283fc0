//! Units in which the real compiler checks a source against the committed Rust bindings.
//!
//! A check preprocesses its source as the compile does, appends assertions to that text, and has
//! the compiler's front end parse the result. A check has no output, and shares no file with the compile.

mod assertions;
mod expressions;
pub mod front_end;
mod line_markers;
mod selection;

use std::sync::LazyLock;

use super::items::Items;
use crate::backend::Job;
use crate::engine::sandbox::View;
use crate::engine::unit::{Compiler, Recipe, Reuse, Step, Unit};
use crate::lock::survey::Survey;
use crate::plan::SourcePath;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::Result;
use crate::sys::process::Invocation;
use crate::sys::text::decode_source;
use crate::sys::{files, process};
pub use assertions::Bodies;
use assertions::Scope;
pub use expressions::{Dialect, findings};
use front_end::{FrontEnd, Pass, Stage, compiler_of};
use selection::Need;

/// The start of every check's name.
pub const NAME: &str = "the bindings against ";

/// The code that decides what is checked, and how.
static RULES: LazyLock<Fingerprint> = LazyLock::new(|| {
    fingerprint(concat!(
        include_str!("mod.rs"),
        include_str!("assertions.rs"),
        include_str!("expressions.rs"),
        include_str!("front_end.rs"),
        include_str!("line_markers.rs"),
        include_str!("selection.rs"),
        include_str!("traits.hpp"),
        include_str!("../items.rs"),
        include_str!("../layout.rs"),
        include_str!("../outline.rs"),
        include_str!("../stand_ins/mod.rs"),
        include_str!("../tokens.rs"),
    ))
});

struct Check<'a> {
    job: Job<'a>,
    source: &'a SourcePath,
    /// The operator's section of `Operators.rs`.
    rust: &'a str,
    need: Need,
    bodies: Bodies,
    front_end: Box<dyn FrontEnd + 'a>,
}

/// The checks of one operator. `units` must include the compiles of its sources.
pub fn checks<'a>(
    job: Job<'a>,
    survey: &Survey,
    rust: &'a str,
    units: &[Unit<'a>],
    bodies: Bodies,
) -> Result<Vec<Unit<'a>>> {
    let mut compiles = Vec::new();
    for unit in units {
        if unit.sandbox.owner == job.sandbox.owner {
            compiles.push(unit);
        }
    }
    let needs = selection::needs(job, survey, rust, &compiles)?;
    let mut checks = Vec::new();
    for (index, settled) in job.settled.compiles.iter().enumerate() {
        let (job, source) = (job.for_compile(settled), &settled.source);
        let (compile, need) = (compiles[index], needs[index]);
        if need == Need::Nothing {
            continue;
        }
        let compiler = compiler_of(job, source, compile);
        let Some(front_end) = job.builder().front_end(job, source, compiler) else { continue };
        let mut unit = job.new_unit(compile.toolchain, format!("{NAME}{}", compile.name));
        unit.key_inputs.extend(&compile.key_inputs);
        unit.key_inputs.add("opsmith's checks", *RULES);
        unit.key_inputs.add("opsmith's front end", fingerprint(front_end.rules()));
        unit.key_inputs.add("the bindings", fingerprint(rust));
        unit.key_inputs.add("what is checked", need.name());
        unit.more_include_roots = compile.more_include_roots.clone();
        unit.by_hand = compile.by_hand.clone();
        unit.compiler = Box::new(Check { job, source, rust, need, bodies, front_end });
        checks.push(unit);
    }
    Ok(checks)
}

impl Compiler for Check<'_> {
    fn recipe(&self, unit: &Unit) -> Result<Recipe> {
        let items = Items::read_for(&self.job.machine.target.triple, self.rust);
        let mut recipe = Recipe::default();
        self.add_pass(unit, Pass::Host, &items, &mut recipe)?;
        let architectures = self.front_end.architectures();
        let device_passes = match self.need {
            Need::Nothing | Need::Signatures => 0,
            Need::Layouts => architectures.len().min(1),
            Need::LayoutsOnEveryGpu => architectures.len(),
        };
        for architecture in &architectures[..device_passes] {
            self.add_pass(unit, Pass::Device(architecture), &items, &mut recipe)?;
        }
        Ok(recipe)
    }

    fn advise(&self, _: &str) -> Vec<String> {
        vec!["the source itself compiles, so its check is at fault: please report this, and meanwhile define the bound functions in a small source of their own".into()]
    }
}

impl Check<'_> {
    /// Preprocesses the source, appends the assertions, and adds the steps that parse the result.
    fn add_pass(&self, unit: &Unit, pass: Pass, items: &Items, recipe: &mut Recipe) -> Result<()> {
        let Job { sandbox, machine, .. } = self.job;
        let file = format!("{}/{pass}.{}", unit.dir, self.front_end.extension());
        let source = sandbox.spell(self.source, View::Sandbox);
        let preprocess = self.front_end.preprocess(pass, &source, &file);
        if !process::run(sandbox.command(&preprocess, machine.env))?.status.success() {
            // The command fails again as a step, beside the compile, whose error has better advice.
            recipe.steps.push(step("preprocess", pass, preprocess, unit));
            return Ok(());
        }

        let path = sandbox.dir.join(&file);
        let text = decode_source(&files::read(&path)?);
        let probe = assertions::add(&text, items, &self.scope(pass));
        files::write(&path, probe.text)?;
        let depfile = format!("{file}.d");
        recipe.given.push((depfile.clone(), line_markers::dependency_list(&text).into_bytes()));

        let is_thorough = probe.has_layouts && self.need == Need::LayoutsOnEveryGpu;
        let (mut depfile, mut input) = (Some(depfile), None);
        for Stage { invocation, output } in self.front_end.parse(pass, &file, is_thorough) {
            let mut step = step("check", pass, invocation, unit);
            step.depfile = depfile.take();
            if let Some(input) = input {
                step.variant += " compiler";
                step.inputs.push(input);
            }
            step.outputs.extend_from_slice(output.as_slice());
            recipe.steps.push(step);
            input = output;
        }
        Ok(())
    }

    fn scope(&self, pass: Pass) -> Scope {
        let source = self.source;
        let place = match pass {
            Pass::Host if self.front_end.architectures().is_empty() => source.to_string(),
            Pass::Host => format!("{source} (host pass)"),
            Pass::Device(architecture) => format!("{source} (device pass for {architecture})"),
        };
        Scope {
            place,
            dialect: self.front_end.dialect(),
            bodies: self.bodies,
            has_functions: matches!(pass, Pass::Host),
            has_every_type: self.need != Need::Signatures,
        }
    }
}

fn step(stage: &'static str, pass: Pass, invocation: Invocation, unit: &Unit) -> Step {
    let mut step = Step::whole(stage, invocation, unit, 0);
    (step.variant, step.depfile, step.reuse) = (pass.to_string(), None, Reuse::Never);
    step
}

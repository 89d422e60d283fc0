//! Units that have the real compiler hold a source against the committed Rust bindings.
//!
//! A check preprocesses its source as the compile does, adds assertions to that text, and runs a
//! front end on it. It makes no file, and shares none with the compile.

mod assertions;
mod compilers;
mod expressions;
mod selection;

use std::sync::LazyLock;

use super::items::Items;
use crate::backend::Job;
use crate::engine::unit::{Compiler, Recipe, Reuse, Step, Unit};
use crate::lock::survey::Survey;
use crate::plan::SourcePath;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::Result;
use crate::sys::text::decode_source;
use crate::sys::{files, process};
pub use assertions::Bodies;
use assertions::Scope;
use compilers::{FrontEnd, Pass};
pub use expressions::findings;
use selection::Need;

/// Starts the name of every check.
pub const NAME: &str = "the bindings against ";

/// The code that decides what is checked, and how.
static RULES: LazyLock<Fingerprint> = LazyLock::new(|| {
    fingerprint(concat!(
        include_str!("mod.rs"),
        include_str!("assertions.rs"),
        include_str!("compilers.rs"),
        include_str!("expressions.rs"),
        include_str!("selection.rs"),
        include_str!("traits.hpp"),
        include_str!("../items.rs"),
        include_str!("../layout.rs"),
        include_str!("../outline.rs"),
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
    front_end: FrontEnd,
}

/// The checks of one operator, whose sources are compiled by some of `units`.
pub fn checks<'a>(
    job: Job<'a>,
    survey: &Survey,
    rust: &'a str,
    units: &[Unit<'a>],
    bodies: Bodies,
) -> Result<Vec<Unit<'a>>> {
    let compiles: Vec<_> =
        units.iter().filter(|it| it.sandbox.owner == job.sandbox.owner).collect();
    let needs = selection::needs(job, survey, rust, &compiles)?;
    let mut checks = Vec::new();
    for ((source, compile), need) in job.settled.sources.keys().zip(compiles).zip(needs) {
        if need == Need::Nothing {
            continue;
        }
        let mut unit = job.new_unit(compile.toolchain, format!("{NAME}{source}"));
        unit.ingredients.extend(&compile.ingredients);
        unit.ingredients.add("opsmith's checks", *RULES);
        unit.ingredients.add("the bindings", fingerprint(rust));
        unit.ingredients.add("what is checked", need);
        unit.more_include_roots.clone_from(&compile.more_include_roots);
        unit.by_hand = compile.by_hand.clone();
        let front_end = FrontEnd::of(job, source, &compile.by_hand);
        unit.compiler = Box::new(Check { job, source, rust, need, bodies, front_end });
        checks.push(unit);
    }
    Ok(checks)
}

impl Compiler for Check<'_> {
    fn recipe(&self, unit: &Unit) -> Result<Recipe> {
        let mut passes = self.front_end.passes();
        passes.truncate(match self.need {
            Need::Nothing | Need::Signatures => 1,
            Need::Layouts => 2,
            Need::LayoutsOnEveryGpu => usize::MAX,
        });
        let items = Items::read_for(&self.job.machine.target.triple, self.rust);
        let mut recipe = Recipe::default();
        for pass in &passes {
            self.add_pass(unit, pass, &items, &mut recipe)?;
        }
        Ok(recipe)
    }

    fn advise(&self, _: &str) -> Vec<String> {
        vec!["the source itself compiles, so its check is at fault: please report this, and meanwhile define the bound functions in a small source of their own".into()]
    }
}

impl Check<'_> {
    fn add_pass(&self, unit: &Unit, pass: &Pass, items: &Items, recipe: &mut Recipe) -> Result<()> {
        let (sandbox, env) = (self.job.sandbox, self.job.machine.env);
        let stem = format!("{}/{pass}", unit.dir);
        let file = format!("{stem}.{}", self.front_end.extension());
        let step = |invocation| Step {
            variant: pass.to_string(),
            depfile: None,
            reuse: Reuse::Never,
            ..Step::whole("check", invocation, unit, 0)
        };
        let preprocess = self.front_end.preprocess(pass, &file);
        if !process::run(sandbox.command(&preprocess, env))?.status.success() {
            // As a step it fails beside the compile, which has the better advice.
            recipe.steps.push(Step { stage: "preprocess", ..step(preprocess) });
            return Ok(());
        }

        let text = decode_source(&files::read(&sandbox.dir.join(&file))?);
        let scope = Scope {
            place: format!("{}{}", self.source, self.front_end.describe(pass)),
            dialect: self.front_end.dialect(),
            bodies: self.bodies,
            has_functions: *pass == Pass::Host,
            has_every_type: self.need != Need::Signatures,
        };
        let probe = assertions::add(&text, items, &scope);
        files::write(&sandbox.dir.join(&file), probe.text)?;

        let depfile = format!("{stem}.d");
        recipe.given.push((depfile.clone(), dependency_list(&text).into_bytes()));
        // cudafe++ lays types out as the host compiler does, unless flags or macros set the two apart.
        let asks_host_compiler = probe.has_layouts && self.need == Need::LayoutsOnEveryGpu;
        let commands = self.front_end.parse(self.job, pass, &stem, asks_host_compiler);
        // Each command but the first reads what the one before it wrote.
        let (mut inputs, last) = (Vec::new(), commands.len() - 1);
        for (index, (invocation, output)) in commands.into_iter().enumerate() {
            let outputs = Vec::from_iter(output.filter(|_| index < last));
            let variant = if index == 0 { pass.to_string() } else { format!("{pass} compiler") };
            let depfile = (index == 0).then(|| depfile.clone());
            recipe.steps.push(Step {
                variant,
                inputs,
                outputs: outputs.clone(),
                depfile,
                ..step(invocation)
            });
            inputs = outputs;
        }
        Ok(())
    }
}

/// The files that preprocessed `text` came from, in Make's syntax. nvcc writes no list with `-E`.
fn dependency_list(text: &str) -> String {
    let (mut list, mut previous) = (String::from("check:"), "");
    for line in text.lines() {
        // GCC and clang flag the marker that enters a file. The others may come from a `#line`.
        let Some((marker, flags)) = line.strip_prefix("# ").and_then(|line| line.rsplit_once('"'))
        else {
            continue;
        };
        let path = marker.split_once('"').map_or("<", |(_, path)| path);
        if flags.starts_with(" 1") && !path.starts_with('<') && path != previous {
            let escaped = unescape(path).replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
            list.extend([" ", &escaped]);
            previous = path;
        }
    }
    list
}

/// The path in a line marker, which is written as a string of C.
fn unescape(path: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), path);
    while let Some((plain, escaped)) = rest.split_once('\\') {
        bytes.extend(plain.bytes());
        let octal = escaped.get(..3).and_then(|digits| u8::from_str_radix(digits, 8).ok());
        bytes.extend(octal.or(escaped.bytes().next()));
        rest = escaped.get(if octal.is_some() { 3 } else { 1 }..).unwrap_or_default();
    }
    bytes.extend(rest.bytes());
    String::from_utf8_lossy(&bytes).into_owned()
}

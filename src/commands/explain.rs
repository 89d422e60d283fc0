//! `explain`: says what the next build would compile and why, and what the last one compiled.

use std::collections::BTreeSet;

use opsmith::tool::receipt::{Module, Origin, Receipt, State, Unit};
use opsmith::tool::{Goal, count, list, quote, run_pipeline};
use opsmith::{Error, Result};
use serde_json::json;

use crate::cargo::{BuildOptions, PackageBuild};
use crate::receipt;
use crate::ui::{self, Format};

/// Say which units a build would compile and why, and how the architectures were chosen
///
/// This compiles nothing. It also shows the last build that compiled something. With --json it
/// prints the next build's receipt, which has each unit's command, and the last build's receipt
/// under `last_build`.
#[derive(clap::Args)]
pub struct Explain {
    /// Show only the units whose path contains this, each with its command
    #[arg(conflicts_with = "json")]
    unit: Option<String>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: BuildOptions,
}

impl Explain {
    pub fn run(self) -> Result<()> {
        self.options.each(|build| self.explain(build))
    }

    fn explain(&self, PackageBuild { context, .. }: &PackageBuild) -> Result<()> {
        let next = run_pipeline(context, Goal::Explain, &mut |_| {})?.receipt;
        let last = receipt::last(&context.package, &context.cache);
        if self.format.json {
            let mut json = receipt::to_value(&next.to_line());
            json["last_build"] = json!(last.as_deref().map(receipt::to_value));
            ui::print(json);
            return Ok(());
        }

        if let Some(part) =
            self.unit.as_ref().filter(|_| !next.units().any(|unit| self.shows(unit)))
        {
            return Err(Error::new(format!("no unit's path contains `{part}`"))
                .help("`cargo opsmith explain` lists the units"));
        }
        ui::print(format!("{} for {}", ui::STRONG.apply_to(&next.package), next.target));
        if let Some(cuda) = &next.toolchain {
            let (version, nvcc) = (&cuda.version, cuda.nvcc.display());
            ui::print(format!("CUDA {version} at {nvcc}, found through {}", cuda.found_by));
        }
        next.operators.iter().flat_map(|module| self.next_build(module)).for_each(ui::print);
        // Skip a receipt that another version of opsmith wrote and this one cannot read.
        if let Some(last) = last.and_then(|text| receipt::parse(&text).ok()) {
            self.last_build(&last).iter().for_each(ui::print);
        }
        Ok(())
    }

    fn shows(&self, unit: &Unit) -> bool {
        self.unit.as_ref().is_none_or(|part| unit.name.contains(part))
    }

    fn next_build(&self, module: &Module) -> Vec<String> {
        let operator = module.operator.as_ref();
        let how = match (operator.map(|operator| operator.backend), module.origin) {
            (Some(backend), Origin::Source) => format!("{backend}, from source"),
            (Some(backend), origin) => format!("{backend}, {origin}"),
            (None, origin) => origin.to_string(),
        };
        let mut lines = Vec::new();
        if let Some((operator, origin)) = operator.zip(module.architectures_from.as_ref()) {
            let code =
                if operator.images.is_empty() { &operator.architectures } else { &operator.images };
            let code = if code.is_empty() { "the processor".to_owned() } else { list(code) };
            lines.push(format!("code for {code}, from {origin}"));
        }
        lines.extend(module.notes.iter().cloned());
        for candidate in module.candidates.iter().filter(|each| !each.rejections.is_empty()) {
            lines.push(format!("not {}: {}", candidate.id, candidate.rejections.join("; ")));
        }
        let units: Vec<_> =
            operator.iter().flat_map(|it| &it.units).filter(|unit| self.shows(unit)).collect();
        let row = |unit: &&Unit| {
            let verdict = match unit.state {
                State::Reused => ui::GOOD.apply_to("cached"),
                State::Built | State::Stale => ui::WARNING.apply_to("would build"),
            };
            [verdict.to_string(), unit.name.clone(), unit.reason.clone()]
        };
        for (line, unit) in
            ui::table(&units.iter().map(row).collect::<Vec<_>>()).into_iter().zip(units)
        {
            lines.push(line);
            if self.unit.is_some() && unit.command.iter().any(|word| !word.is_empty()) {
                let words: Vec<_> = unit.command.iter().map(|word| quote(word)).collect();
                lines.push(format!("  {}", words.join(" ")));
            }
        }
        let heading = format!("\n{} ({how})", ui::STRONG.apply_to(&module.module));
        [heading].into_iter().chain(ui::indented(lines)).collect()
    }

    fn last_build(&self, receipt: &Receipt) -> Vec<String> {
        let row = |unit: &Unit| {
            let stages = |ran| {
                let steps = unit.steps.iter().filter(move |step| step.ran == ran);
                steps.map(|step| &step.stage).collect::<BTreeSet<_>>()
            };
            let mut reason = unit.reason.clone();
            let skipped = &stages(false) - &stages(true);
            if !skipped.is_empty() {
                reason += &format!("; {} came from the cache", list(skipped));
            }
            if let Some(cause) = &unit.plain_because {
                reason += &format!("; it ran as one nvcc command, because {cause}");
            }
            ["built".to_owned(), unit.name.clone(), ui::time(unit.seconds_spent()), reason]
        };
        let built = receipt.units().filter(|unit| unit.state == State::Built && self.shows(unit));
        let rows: Vec<_> = built.map(row).collect();
        let heading = format!(
            "\n{} took {}, and reused {}",
            ui::STRONG.apply_to("The last build that compiled"),
            ui::time(receipt.seconds),
            count(receipt.count(State::Reused), "unit"),
        );
        [heading].into_iter().chain(ui::indented(ui::table(&rows))).collect()
    }
}

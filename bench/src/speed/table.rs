//! Prints measurements as Markdown: seconds, and each time as a multiple of opsmith's.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use argh::FromArgs;

use super::case::{self, Case};
use super::contender::Contender;
use super::measurement::Measurement;

/// Print the table for results measured earlier.
#[derive(FromArgs)]
#[argh(subcommand, name = "table")]
pub struct Args {
    /// JSON-lines files that `run` wrote; of several results for one cell, the median counts
    #[argh(positional)]
    results: Vec<PathBuf>,
}

pub fn run(args: &Args) -> Result<()> {
    print(&args.results)
}

pub fn print(files: &[PathBuf]) -> Result<()> {
    let mut all = Vec::new();
    for file in files {
        all.extend(Measurement::read_all(file)?);
    }
    let setups: BTreeSet<_> = all.iter().map(|it| (&it.workload, &it.machine)).collect();
    for setup @ (workload, machine) in setups {
        let table = Table(all.iter().filter(|it| (&it.workload, &it.machine) == setup).collect());
        println!("\n### {workload} on {machine}\n");
        println!(
            "| case | cores | contender | runs | seconds | ÷ opsmith's | compilers' CPU seconds | machine code |"
        );
        println!("|---|--:|---|--:|--:|--:|--:|---|");
        case::ALL.iter().for_each(|case| table.print_case(case));
    }
    Ok(())
}

/// The measurements of one workload on one machine, oldest first.
struct Table<'a>(Vec<&'a Measurement>);

impl Table<'_> {
    fn print_case(&self, case: &Case) {
        let reference = self.runs(case, Contender::Opsmith.name());
        let mut names = Vec::new();
        for &contender in case.contenders {
            let own = self.0.iter().filter(|it| it.case == case.name && it.contender == contender);
            names.extend(own.map(|it| it.name()).collect::<BTreeSet<_>>());
        }
        for name in names {
            let runs = self.runs(case, &name);
            let Some(measured) = median(&runs) else { continue };
            let Measurement { cores, seconds, compiler_seconds, .. } = measured;
            let ratio = median(&reference)
                .map_or(String::new(), |it| format!("{:.3}", seconds / it.seconds));
            println!(
                "| {} | {cores} | {name} | {} | {seconds:.3} | {ratio} | {compiler_seconds:.1} | {} |",
                case.title,
                runs.len(),
                machine_code(measured, &reference)
            );
        }
    }

    /// The runs of one cell, fastest first.
    fn runs(&self, case: &Case, name: &str) -> Vec<&Measurement> {
        let is_of_cell = |it: &&Measurement| it.case == case.name && it.name() == name;
        let mut runs: Vec<_> = self.0.iter().copied().filter(is_of_cell).collect();
        runs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        runs
    }
}

/// Of an even number of runs, the slower of the middle two.
fn median<'a>(runs: &[&'a Measurement]) -> Option<&'a Measurement> {
    runs.get(runs.len() / 2).copied()
}

fn machine_code(measured: &Measurement, references: &[&Measurement]) -> &'static str {
    match references.iter().find(|it| it.kernel_edit == measured.kernel_edit) {
        None => "not compared",
        Some(it) if it.name() == measured.name() => "",
        Some(it) if it.machine_code == measured.machine_code => "as opsmith's",
        Some(_) => "**differs**",
    }
}

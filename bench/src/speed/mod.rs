//! The benchmark: each case, built by each of its contenders.

mod case;
mod contender;
pub mod machine;
mod measurement;
pub mod table;
mod trial;
mod workload;

use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Result, ensure};
use argh::FromArgs;

use self::case::Case;
use self::contender::Contender;
use self::trial::Trial;
use self::workload::Workload;
use crate::kit::Kit;
use crate::toolkit::Toolkit;
use crate::{choose, files, process};

/// Time opsmith and its peers, and print the table.
#[derive(FromArgs)]
#[argh(subcommand, name = "run")]
pub struct Args {
    /// the toolkit's root (default: that of the nvcc on PATH)
    #[argh(option)]
    toolkit: Option<PathBuf>,
    /// candle-archive (default), or tiny for a trial run
    #[argh(option, default = "workload::CANDLE.into()")]
    workload: String,
    /// the cases to run, separated by commas (default: all)
    #[argh(option)]
    cases: Vec<String>,
    /// measure only these of each case's contenders, separated by commas; opsmith brings the kit's baselines
    #[argh(option)]
    contenders: Vec<String>,
    /// run the contenders of a 2-core case at the same time, each on its own cores
    #[argh(switch)]
    side_by_side: bool,
    /// the JSON-lines file to append to (default: results.jsonl in the scratch folder)
    #[argh(option)]
    results: Option<PathBuf>,
    /// the folder for checkouts and caches, which later runs reuse
    #[argh(option, default = "crate::default_scratch()")]
    scratch: PathBuf,
}

/// What all trials of one run share.
struct Session {
    kit: Kit,
    toolkit: Toolkit,
    machine: String,
    workload: &'static Workload,
    state: PathBuf,
    results: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let cases = choose(case::ALL, &args.cases, |case| case.name)?;
    let wanted = choose(Contender::ALL, &args.contenders, |contender| contender.name())?;
    let workload =
        choose(workload::ALL, std::slice::from_ref(&args.workload), |workload| workload.name)?[0];
    let toolkit = Toolkit::find(args.toolkit.as_deref())?;
    let scratch = path::absolute(&args.scratch)?;
    let session = Session {
        kit: Kit::open()?,
        machine: machine::describe(&toolkit)?,
        state: scratch.join(format!("{}-{}", workload.name, toolkit.version)),
        results: args.results.clone().unwrap_or_else(|| scratch.join("results.jsonl")),
        toolkit,
        workload,
    };

    // Otherwise the first contender would pay for reading the toolkit from disk.
    session.warm_up(&mut session.toolkit.command("nvcc"), &session.state)?;
    let mut failures = 0;
    for case in cases {
        let contenders: Vec<_> =
            case.contenders.iter().copied().filter(|it| wanted.contains(&it)).collect();
        failures += session.run_case(case, &contenders, args.side_by_side)?;
    }
    table::print(&[session.results])?;
    ensure!(failures == 0, "{failures} measurements failed");
    Ok(())
}

impl Session {
    /// Returns how many trials failed. One failure does not cost the rest of a long run.
    fn run_case(&self, case: &Case, contenders: &[Contender], side_by_side: bool) -> Result<usize> {
        let lanes = machine::lanes(case.cores)?;
        let edit_number = unseen_number()?;
        let at_once = if side_by_side { lanes.len() } else { 1 };
        let baselines = self.kit.baselines()?;
        let mut entrants = Vec::new();
        for &contender in contenders {
            entrants.push((contender, None));
            if contender == Contender::Opsmith {
                entrants.extend(baselines.iter().map(|revision| (contender, Some(&**revision))));
            }
        }
        let failed = process::in_parallel(&entrants, at_once, |worker, &(contender, baseline)| {
            let lane = &lanes[worker];
            machine::confine_to(lane)?;
            let trial =
                Trial { session: self, case, contender, baseline, cores: lane.len(), edit_number };
            let outcome = trial.run();
            if let Err(error) = &outcome {
                eprintln!("error: {} in `{}`: {error:#}", trial.name(), case.name);
            }
            Ok(outcome.is_err())
        })?;
        Ok(failed.into_iter().filter(|&failed| failed).count())
    }

    /// Has `nvcc` compile an empty unit in `dir`, untimed.
    fn warm_up(&self, nvcc: &mut Command, dir: &Path) -> Result<()> {
        files::write(&dir.join("empty.cu"), "")?;
        process::run(nvcc.current_dir(dir).args(["-c", "empty.cu", "-o", "empty.o"]))?;
        Ok(())
    }
}

/// A positive `int` that no earlier edit on this machine has written.
fn unseen_number() -> Result<u32> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?;
    Ok(u32::try_from(now.as_millis() % 1_000_000_000)? + 1)
}

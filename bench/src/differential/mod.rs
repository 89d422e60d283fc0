//! Looks for stale or wrong builds by editing generated packages at random.

mod behaviour;
mod check;
mod choices;
mod freshness;
mod grammar;
mod headers;
mod history;
mod machine;
mod settings;
mod sources;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{self, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use argh::FromArgs;

use self::check::Verdict;
use self::choices::Hold;
use self::history::History;
use self::machine::Tools;
use crate::kit::Kit;
use crate::toolkit::Toolkit;
use crate::{files, process, repository};

/// Edit generated packages at random, and compare cached builds, clean builds and plain nvcc.
#[derive(FromArgs)]
#[argh(subcommand, name = "differential")]
pub struct Args {
    /// the toolkit's root (default: that of the nvcc on PATH)
    #[argh(option)]
    toolkit: Option<PathBuf>,
    /// a compiled build script that calls opsmith::build (default: the kit's or the working tree's)
    #[argh(option)]
    script: Option<PathBuf>,
    /// the first seed (default: 1)
    #[argh(option, default = "1")]
    seed: u64,
    /// how many seeds to run, each with a package of its own (default: 4)
    #[argh(option, default = "4")]
    seeds: u64,
    /// the edits for each seed, after its first build (default: 25)
    #[argh(option, default = "25")]
    edits: usize,
    /// how many seeds run at once (default: one for each core)
    #[argh(option, default = "process::cores()")]
    parallel: usize,
    /// start no edit after this many seconds
    #[argh(option)]
    seconds: Option<u64>,
    /// the host compilers to vary (default: g++,clang++)
    #[argh(option, default = "\"g++,clang++\".into()")]
    compilers: String,
    /// what to put in front of them (default: none,none,ccache,sccache)
    #[argh(option, default = "\"none,none,ccache,sccache\".into()")]
    launchers: String,
    /// fix a decision, as in output=cubin or rdc=true; repeatable
    #[argh(option)]
    hold: Vec<Hold>,
    /// edit only the decisions whose topic starts with this, such as number; repeatable
    #[argh(option)]
    edit: Vec<String>,
    /// run the script after every edit, even where Cargo would not
    #[argh(switch)]
    always_run: bool,
    /// the folder for each seed's files, which stay only if it fails
    #[argh(option, default = "crate::default_scratch()")]
    scratch: PathBuf,
}

/// What all seeds of one run share.
struct Session<'a> {
    args: &'a Args,
    tools: Tools,
    script: PathBuf,
    started: Instant,
    tally: Mutex<Tally>,
}

#[derive(Default)]
struct Tally {
    first_builds: usize,
    edits_passed: usize,
    invalid: usize,
    refused: BTreeMap<&'static str, usize>,
    failed_seeds: BTreeSet<u64>,
    obeyed_holds: BTreeSet<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let toolkit = Toolkit::find(args.toolkit.as_deref())?;
    let script = match (&args.script, Kit::of_this_program()) {
        (Some(script), _) => path::absolute(script)?,
        (None, Some(kit)) => kit.opsmith_script(None),
        (None, None) => repository::build_opsmith_script(repository::root())?,
    };
    ensure!(script.is_file(), "{} is not a compiled build script", script.display());
    let tools = Tools::find(toolkit, &args.compilers, &args.launchers)?;
    let session = Session { args, tools, script, started: Instant::now(), tally: Mutex::default() };

    let seeds: Vec<_> = (args.seed..).take(args.seeds.try_into()?).collect();
    process::in_parallel(&seeds, args.parallel, |_, &seed| session.run_seed(seed))?;
    session.conclude()
}

impl Session<'_> {
    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().expect("no worker panicked")
    }

    fn has_time(&self) -> bool {
        self.args.seconds.is_none_or(|most| self.started.elapsed() < Duration::from_secs(most))
    }

    fn run_seed(&self, seed: u64) -> Result<()> {
        let name = format!("seed-{}-{seed}", self.tools.toolkit.version);
        let home = path::absolute(&self.args.scratch)?.join(name);
        files::reset_dir(&home)?;
        let mut history = History::new(self, seed, &home);
        for edit in (0..=self.args.edits).take_while(|_| self.has_time()) {
            let is_first = !history.has_built();
            let verdict = history.step();
            let mut tally = self.tally();
            tally.obeyed_holds.extend(history.obeyed());
            match verdict {
                Ok(Verdict::Equal) if is_first => tally.first_builds += 1,
                Ok(Verdict::Equal) => tally.edits_passed += 1,
                Ok(Verdict::Invalid(cause)) => {
                    println!("seed {seed}, edit {edit}: nvcc and opsmith both reject: {cause}");
                    tally.invalid += 1;
                }
                Ok(Verdict::Refused(excuse)) => *tally.refused.entry(excuse).or_default() += 1,
                Err(error) => {
                    tally.failed_seeds.insert(seed);
                    let last = history.log.last().map_or("", String::as_str);
                    println!(
                        "FAILED: seed {seed}, edit {edit}: {last}\n{error:#}\nkept {}\n",
                        home.display()
                    );
                    return files::write(&home.join("edits.txt"), history.log.join("\n") + "\n");
                }
            }
        }
        if !history.log.is_empty() {
            println!("seed {seed}: no fault in {} edits", history.log.len() - 1);
        }
        // This stops the seed's sccache server, whose socket is in the folder.
        drop(history);
        Ok(fs::remove_dir_all(&home)?)
    }

    fn conclude(&self) -> Result<()> {
        let Tally { first_builds, edits_passed, invalid, refused, failed_seeds, obeyed_holds } =
            &*self.tally();
        let refusals: usize = refused.values().sum();
        println!(
            "nvcc {}: {edits_passed} edits and {first_builds} first builds passed, {} seeds failed; \
             {invalid} packages were invalid, and opsmith refused {refusals} {refused:?}",
            self.tools.toolkit.version,
            failed_seeds.len(),
        );
        ensure!(failed_seeds.is_empty(), "these seeds failed: {failed_seeds:?}");
        let compared = first_builds + edits_passed;
        ensure!(compared > 3 * (invalid + refusals), "too few builds could be compared");
        for Hold { topic, .. } in &self.args.hold {
            ensure!(
                obeyed_holds.contains(topic),
                "no package had the answer that --hold gives `{topic}`"
            );
        }
        Ok(())
    }
}

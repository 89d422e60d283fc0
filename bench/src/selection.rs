//! Checks that each plan selects the files, flags and cfgs that the crate's own build script does.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use argh::FromArgs;
use opsmith::tool::NvccCall;

use crate::build_script::{BuildScript, Finished};
use crate::corpus::{self, Crate};
use crate::migrate::{migrate, migrate_from_build};
use crate::receipt::Receipt;
use crate::recorder::Recorder;
use crate::toolkit::Toolkit;
use crate::{files, plan, process, repository};

/// Check that each plan selects the files, flags and cfgs of the crate's own build script.
#[derive(FromArgs)]
#[argh(subcommand, name = "selection")]
pub struct Args {
    /// the toolkit's root (default: that of the nvcc on PATH)
    #[argh(option)]
    toolkit: Option<PathBuf>,
    /// check the plans that `cargo opsmith init --from-build` writes, instead of the corpus's
    #[argh(switch)]
    from_build: bool,
    /// crates of the corpus (default: all)
    #[argh(positional)]
    crates: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let toolkit = Toolkit::find(args.toolkit.as_deref())?;
    let mut differences = 0;
    for published in Crate::select(&args.crates)? {
        if args.from_build && published.uses_cutlass {
            ensure!(args.crates.is_empty(), "the script of {} clones CUTLASS", published.name);
            println!("{} is left out, because its script clones CUTLASS", published.name);
            continue;
        }
        let work = repository::work_dir("selection").join(published.name);
        files::reset_dir(&work)?;
        let recorder = Recorder::new(published, &work.join("original"))?;
        let copy = work.join("migrated");
        if args.from_build {
            migrate_from_build(published, &copy, &toolkit)?;
            println!("{}", copy.join(plan::FILE).display());
        } else {
            migrate(published, &copy)?;
        }

        let feature_sets = BTreeSet::from([published.features, published.fewest_features]);
        for features in feature_sets {
            for capability in published.capabilities {
                let (calls, finished) = recorder.record(&toolkit, capability, features)?;
                ensure!(!calls.is_empty(), "the original script never called nvcc");
                let original = Selection::new(&calls, &finished);
                let planned = planned(&toolkit, &copy, capability, features)?;

                let found = original.differences(&planned);
                println!(
                    "{} at {capability}, features {features:?}: {} units, {} cfgs, {} differences",
                    published.name,
                    calls.len(),
                    original.cfgs.len(),
                    found.len(),
                );
                found.iter().for_each(|difference| println!("  {difference}"));
                differences += found.len();
            }
        }
    }
    ensure!(differences == 0, "the plans differ from the original scripts in {differences} places");
    Ok(())
}

/// What opsmith makes of the migrated crate.
fn planned(
    toolkit: &Toolkit,
    package: &Path,
    capability: &str,
    features: &[&str],
) -> Result<Selection> {
    // `-real` leaves out the PTX that opsmith would add to an archive, and cudaforge does not.
    let arch = format!("{capability}-real");
    let cutlass = corpus::fetch_cutlass()?;
    let command = |program: PathBuf| {
        let mut command = toolkit.command(program);
        command.env("OPSMITH_ARCH", &arch).env(corpus::CUTLASS_VARIABLE, &cutlass);
        command
    };

    let mut explain = command(repository::build_cli()?);
    explain.current_dir(package).args(["opsmith", "explain", "--json"]);
    explain.args(features.iter().flat_map(|feature| ["--features", feature]));
    let operators = Receipt::parse(&process::run(&mut explain)?)?.operators;
    let calls = operators
        .iter()
        .flat_map(|operator| &operator.units)
        .map(|unit| Ok(corpus::relocate_cutlass(unit.plain_call()?, &cutlass)))
        .collect::<Result<Vec<_>>>()?;

    let script = command(repository::build_opsmith_script(repository::root())?);
    let finished = BuildScript::new(script, package, &package.with_file_name("target"))?
        .features(features)
        .env("OPSMITH_SKIP", "1")
        .run()?;

    let mut selection = Selection::new(&calls, &finished);
    for operator in operators {
        // opsmith's own mark of each operator that it built.
        selection.cfgs.remove(&format!("has_{}", operator.module));
    }
    Ok(selection)
}

struct Selection {
    /// One line for each unit: its source and its flags.
    units: BTreeSet<String>,
    cfgs: BTreeSet<String>,
}

impl Selection {
    fn new(calls: &[NvccCall], script: &Finished) -> Self {
        let line = |call: &NvccCall| {
            let flags = call.sorted_flags();
            let flags: Vec<_> = flags.iter().filter_map(|flag| what_matters(flag, call)).collect();
            format!("{} {}", call.source, flags.join(" "))
        };
        Self {
            units: calls.iter().map(line).collect(),
            cfgs: script.values("rustc-cfg").map(String::from).collect(),
        }
    }

    fn differences(&self, planned: &Self) -> Vec<String> {
        let mut differences = Vec::new();
        for (original, planned) in [(&self.units, &planned.units), (&self.cfgs, &planned.cfgs)] {
            differences
                .extend(original.difference(planned).map(|it| format!("only in the script: {it}")));
            differences
                .extend(planned.difference(original).map(|it| format!("only in the plan:   {it}")));
        }
        differences
    }
}

/// The part of a flag that can change what is compiled.
fn what_matters<'a>(flag: &'a str, call: &NvccCall) -> Option<&'a str> {
    match flag {
        "--verbose" | "--threads=2" => None,
        // No source reads this define: it is how the script makes cudaforge notice edited headers.
        _ if flag.starts_with("-DCANDLE_FLASH_ATTN_HEADER_HASH=") => None,
        // For PTX, nvcc stops before it compiles host code or assembles machine code.
        "-Xcompiler=-fPIC" if call.has("-ptx") => None,
        _ if call.has("-ptx") => flag.split(",code=").next(),
        _ => Some(flag),
    }
}

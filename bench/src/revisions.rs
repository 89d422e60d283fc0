//! Compares what two revisions of opsmith make of the corpus.

use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use argh::FromArgs;

use crate::corpus::Crate;
use crate::corpus_build::CorpusBuild;
use crate::kit::Kit;
use crate::toolkit::Toolkit;
use crate::{files, machine_code};

/// Check that the corpus's archives and modules have the bytes that a baseline of the kit gives.
#[derive(FromArgs)]
#[argh(subcommand, name = "revisions")]
pub struct Args {
    /// a revision that `prepare --baseline` put into the kit
    #[argh(option)]
    baseline: String,
    /// the toolkit's root (default: that of the nvcc on PATH)
    #[argh(option)]
    toolkit: Option<PathBuf>,
    /// the value of OPSMITH_ARCH (default: 90)
    #[argh(option, default = "\"90\".into()")]
    arch: String,
    /// the folder for copies and caches, which later runs reuse
    #[argh(option, default = "crate::default_scratch()")]
    scratch: PathBuf,
    /// crates of the corpus (default: all)
    #[argh(positional)]
    crates: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let crates = Crate::select(&args.crates)?;
    let toolkit = &Toolkit::find(args.toolkit.as_deref())?;
    let (kit, scratch) = (&Kit::open()?, &path::absolute(&args.scratch)?);
    ensure!(
        kit.baselines()?.contains(&args.baseline),
        "the kit lacks this baseline: run `prepare --baseline {}`, and then the kit's own program",
        args.baseline
    );

    let mut differences = 0;
    for published in crates {
        let products = |baseline| -> Result<Vec<PathBuf>> {
            let receipt =
                CorpusBuild { kit, toolkit, baseline, arch: &args.arch, scratch }.run(published)?;
            Ok(receipt.operators.iter().flat_map(|it| it.products()).cloned().collect())
        };
        let (new, old) = (products(None)?, products(Some(&args.baseline))?);
        ensure!(
            !new.is_empty() && new.len() == old.len(),
            "{} gives {} files, and gave {}",
            published.name,
            new.len(),
            old.len()
        );
        for (new, old) in new.iter().zip(&old) {
            let difference = difference(toolkit, new, old, &scratch.join("cubins"))?;
            let name = new.file_name().unwrap_or_default().display().to_string();
            println!(
                "{:<20} {name:<40} {}",
                published.name,
                difference.unwrap_or("the same bytes")
            );
            differences += usize::from(difference.is_some());
        }
    }
    ensure!(differences == 0, "{differences} files differ from those of {}", args.baseline);
    Ok(())
}

fn difference(
    toolkit: &Toolkit,
    new: &Path,
    old: &Path,
    scratch: &Path,
) -> Result<Option<&'static str>> {
    if files::read(new)? == files::read(old)? {
        return Ok(None);
    }
    let code = |file| machine_code::description(toolkit, file, scratch);
    Ok(Some(if code(new)? == code(old)? {
        "other bytes, the same device code"
    } else {
        "OTHER DEVICE CODE"
    }))
}

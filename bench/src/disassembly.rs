//! Checks that opsmith's machine code is that of one plain nvcc call, for each unit of the corpus.

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Result, ensure};
use argh::FromArgs;
use opsmith::tool::NvccCall;
use sha2::{Digest, Sha256};

use crate::corpus::{self, Crate};
use crate::corpus_build::CorpusBuild;
use crate::kit::Kit;
use crate::receipt::{Operator, Unit};
use crate::toolkit::Toolkit;
use crate::{files, machine_code, process};

/// Check that each unit's disassembly, or PTX, equals that of one plain nvcc call.
#[derive(FromArgs)]
#[argh(subcommand, name = "disassembly")]
pub struct Args {
    /// the toolkit's root (default: that of the nvcc on PATH)
    #[argh(option)]
    toolkit: Option<PathBuf>,
    /// the value of OPSMITH_ARCH (default: 90)
    #[argh(option, default = "\"90\".into()")]
    arch: String,
    /// the folder for copies, opsmith's cache and plain nvcc's results, which later runs reuse
    #[argh(option, default = "crate::default_scratch()")]
    scratch: PathBuf,
    /// crates of the corpus (default: all)
    #[argh(positional)]
    crates: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    let crates = Crate::select(&args.crates)?;
    let toolkit = Toolkit::find(args.toolkit.as_deref())?;
    let scratch = path::absolute(&args.scratch)?;
    let build = CorpusBuild {
        kit: &Kit::open()?,
        toolkit: &toolkit,
        baseline: None,
        arch: &args.arch,
        scratch: &scratch,
    };
    let check = Check {
        references: scratch.join("references").join(&toolkit.version),
        toolkit: &toolkit,
        build,
    };

    let mut failures = 0;
    for published in crates {
        let mut identical = Vec::new();
        for operator in check.build.run(published)?.operators {
            identical.extend(check.compare(published, &operator)?);
        }
        let (name, units) = (published.name, identical.len());
        ensure!(units > 0, "opsmith compiled nothing for {name}");
        let passed = identical.into_iter().filter(|&it| it).count();
        println!("{name}: {passed} of {units} units identical on nvcc {}", toolkit.version);
        failures += units - passed;
    }
    ensure!(failures == 0, "{failures} units are not shown to be identical");
    Ok(())
}

struct Check<'a> {
    build: CorpusBuild<'a>,
    toolkit: &'a Toolkit,
    references: PathBuf,
}

impl Check<'_> {
    /// Whether each unit's plain code is among the operator's. An archive does not say which unit
    /// its code came from, so each piece of it is crossed off as a unit matches it.
    fn compare(&self, published: &Crate, operator: &Operator) -> Result<Vec<bool>> {
        let package = self.build.package(published);
        let sources = digest_of_sources(&package)?;
        let cubins = |name: &str| self.build.work().join("cubins").join(name);
        let mut ours = Vec::new();
        for product in operator.products() {
            ours.extend(machine_code::listings(self.toolkit, product, &cubins("ours"))?);
        }
        let plain_code = |worker: usize, unit: &Unit| {
            let call = corpus::relocate_cutlass(unit.plain_call()?, &self.build.cutlass());
            let reference = self.reference(&package, &sources, &call)?;
            Ok((
                call.source,
                machine_code::listings(self.toolkit, &reference, &cubins(&worker.to_string()))?,
            ))
        };
        let plain = process::in_parallel(&operator.units, process::cores(), plain_code)?;

        let mut identical = Vec::new();
        for (unit, (source, listings)) in operator.units.iter().zip(plain) {
            let cross_off =
                |listing| ours.iter().position(|it| it == listing).map(|at| ours.swap_remove(at));
            let is_found = listings.iter().map(cross_off).all(|found| found.is_some());
            match &unit.plain_because {
                Some(reason) => {
                    println!("  {source:<50} FAILED: opsmith ran plain nvcc itself ({reason})")
                }
                None if is_found => println!("  {source:<50} identical"),
                None => {
                    println!("  {source:<50} FAILED: `{}` lacks plain nvcc's code", operator.module)
                }
            }
            identical.push(is_found && unit.plain_because.is_none());
        }
        Ok(identical)
    }

    /// Plain nvcc's output for this call, compiled the first time that it is asked for.
    fn reference(&self, package: &Path, sources: &str, call: &NvccCall) -> Result<PathBuf> {
        let key =
            Sha256::digest([sources, &call.source, &call.sorted_flags().join(" ")].join("\n"));
        let extension = if call.has("-ptx") { "ptx" } else { "o" };
        let reference = self.references.join(format!("{key:x}.{extension}"));
        if !reference.exists() {
            // An interrupted compile must not pass for a finished one.
            let partial = reference.with_extension("partial");
            files::create_parent(&partial)?;
            let mut nvcc = self.toolkit.command("nvcc");
            process::run(
                nvcc.current_dir(package)
                    .args(&call.flags)
                    .arg(&call.source)
                    .arg("-o")
                    .arg(&partial),
            )?;
            fs::rename(partial, &reference)?;
        }
        Ok(reference)
    }
}

/// A digest of the package's sources and headers, with those of its trees.
fn digest_of_sources(package: &Path) -> Result<String> {
    let mut digest = Sha256::new();
    for extension in ["cu", "cuh", "h", "hpp", "inl"] {
        for file in files::matching(package, &format!("**/*.{extension}"))? {
            digest.update(file.as_os_str().as_encoded_bytes());
            digest.update(Sha256::digest(files::read(&package.join(file))?));
        }
    }
    Ok(format!("{:x}", digest.finalize()))
}

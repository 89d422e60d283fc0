//! Times the first `cargo build` of a one-kernel crate, most of which compiles its build dependency.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use argh::FromArgs;
use nix::unistd::Pid;

use crate::build_script::cpu_seconds_of_children;
use crate::speed::machine;
use crate::toolkit::Toolkit;
use crate::{files, migrate, plan, process, repository};

const KERNEL: &str = "__global__ void twice(float *x) { x[threadIdx.x] *= 2; }\n";
const PLAN: &str = "schema_version = 1\n\n[operator.twice]\nsources = [\"twice.cu\"]\n";
const INCLUDE: &str = "include!(concat!(env!(\"OUT_DIR\"), \"/operators.rs\"));\n";
const CUDAFORGE_SCRIPT: &str = r#"fn main() -> cudaforge::Result<()> {
    let out_dir = std::env::var("OUT_DIR").unwrap();
    println!("cargo::rustc-link-search={out_dir}\ncargo::rustc-link-lib=static=twice");
    let builder = cudaforge::KernelBuilder::new().source_files(["twice.cu"]);
    builder.build_lib(format!("{out_dir}/libtwice.a"))
}
"#;

/// Time a cold `cargo build` of a one-kernel crate, with opsmith and with cudaforge.
#[derive(FromArgs)]
#[argh(subcommand, name = "cold-build")]
pub struct Args {
    /// the CUDA toolkit's root (default: that of the nvcc on PATH)
    #[argh(option)]
    toolkit: Option<PathBuf>,
    /// how many times to build each crate (default: 3)
    #[argh(option, default = "3")]
    runs: usize,
    /// how many cores a build may use (default: 2)
    #[argh(option, default = "2")]
    cores: usize,
}

/// A crate that gets its kernel built in one way, and the seconds that each of its builds took.
struct Contender {
    name: &'static str,
    package: PathBuf,
    wall: Vec<f64>,
    cpu: Vec<f64>,
}

pub fn run(args: &Args) -> Result<()> {
    anyhow::ensure!(args.runs > 0 && args.cores > 0, "--runs and --cores must be at least 1");
    let toolkit = Toolkit::find(args.toolkit.as_deref())?;
    let mut contenders = write_crates(&crate::default_scratch().join("cold-build"))?;
    for contender in &contenders {
        process::run(
            std::process::Command::new("cargo").arg("fetch").current_dir(&contender.package),
        )?;
    }
    machine::confine_to(&machine::lanes(args.cores)?[0])?;
    // The contenders take turns, so that a change in the machine's load affects them alike.
    for _ in 0..args.runs {
        for contender in &mut contenders {
            contender.build(&toolkit)?;
        }
    }

    println!("{}; medians of {}\n", machine::describe(&toolkit)?, args.runs);
    println!("| build dependency | wall | CPU | speed-up |\n|---|--:|--:|--:|");
    let reference = median(&contenders[0].wall);
    for Contender { name, wall, cpu, .. } in &contenders {
        let (wall, cpu) = (median(wall), median(cpu));
        println!("| {name} | {wall:.1} s | {cpu:.1} s | {:.2} |", reference / wall);
    }
    Ok(())
}

/// Writes one crate for each contender. The first is cudaforge.
fn write_crates(scratch: &Path) -> Result<Vec<Contender>> {
    files::reset_dir(scratch)?;
    let library = repository::root().join("build_support").display().to_string();
    let url = format!("file://{}", repository::root().display());
    let dependencies = [
        ("cudaforge 0.1.6", toml::toml! { cudaforge = "=0.1.6" }),
        ("opsmith by path", toml::toml! { opsmith = { path = library } }),
        ("opsmith by git", toml::toml! { opsmith = { git = url } }),
    ];
    let mut contenders = Vec::new();
    for (name, dependency) in dependencies {
        let package = scratch.join(name.replace(' ', "-"));
        let uses_opsmith = dependency.contains_key("opsmith");
        let mut manifest = toml::toml! {
            package = { name = "twice", version = "0.1.0", edition = "2024" }
            workspace = {}
        };
        manifest.insert("build-dependencies".into(), dependency.into());
        files::write(&package.join("Cargo.toml"), toml::to_string(&manifest)?)?;
        files::write(&package.join("twice.cu"), KERNEL)?;
        if uses_opsmith {
            files::write(&package.join("build.rs"), repository::TWO_LINES)?;
            files::write(&package.join("src/lib.rs"), INCLUDE)?;
            files::write(&package.join(plan::FILE), PLAN)?;
            migrate::lock(&package)?;
        } else {
            files::write(&package.join("build.rs"), CUDAFORGE_SCRIPT)?;
            files::write(&package.join("src/lib.rs"), "")?;
        }
        contenders.push(Contender { name, package, wall: Vec::new(), cpu: Vec::new() });
    }
    Ok(contenders)
}

impl Contender {
    /// Builds the crate with an empty target folder and an empty cache.
    fn build(&mut self, toolkit: &Toolkit) -> Result<()> {
        let target = self.package.join("target");
        files::reset_dir(&target)?;
        let mut cargo = toolkit.command("cargo");
        cargo.current_dir(&self.package).args(["build", "--frozen"]);
        cargo.env("OPSMITH_CACHE", target.join("cache"));
        cargo.env("OPSMITH_ARCH", "90a").env("CUDA_COMPUTE_CAP", "90");

        let (start, cpu_before) = (Instant::now(), cpu_seconds_of_children(Pid::this())?);
        process::run(&mut cargo)?;
        self.wall.push(start.elapsed().as_secs_f64());
        self.cpu.push(cpu_seconds_of_children(Pid::this())? - cpu_before);
        Ok(())
    }
}

fn median(seconds: &[f64]) -> f64 {
    let mut sorted = seconds.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[sorted.len() / 2]
}

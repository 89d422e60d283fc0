//! Takes one contender through one case.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::Session;
use super::case::{self, Case, Change, Scenario};
use super::contender::Contender;
use super::measurement::Measurement;
use super::workload::Edit;
use crate::build_script::{BuildScript, Profile};
use crate::{files, kit, machine_code, plan, sccache};

/// Present in a contender's folder once its cold build has finished.
const WARM: &str = "warm";

#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub session: &'a Session,
    pub case: &'a Case,
    pub contender: Contender,
    /// The other revision of opsmith that runs, if one does.
    pub baseline: Option<&'a str>,
    pub cores: usize,
    /// The number that this case's edit writes, the same for every contender.
    pub edit_number: u32,
}

impl Trial<'_> {
    pub fn name(self) -> String {
        kit::at_baseline(self.contender.name(), self.baseline)
    }

    /// Measures the case and records the result.
    pub fn run(self) -> Result<()> {
        match self.case.scenario {
            Scenario::Cold => files::reset_dir(&self.home())?,
            Scenario::Rebuild(_) if !self.home().join(WARM).exists() => {
                Self { case: &case::COLD, ..self }.run()?;
            }
            _ => {}
        }
        files::create_dir(&self.cache())?;
        let _server =
            (self.contender == Contender::Sccache).then(|| self.start_sccache()).transpose()?;

        let measurement = match self.case.scenario {
            Scenario::Cold => self.cold(),
            Scenario::HeavyUnit(edit) => self.heavy_unit(edit),
            Scenario::Rebuild(change) => self.rebuild(change),
        }?;
        eprintln!("{:<15} {:<20} {:>8.2} s", self.case.name, self.name(), measurement.seconds);
        measurement.append_to(&self.session.results)
    }

    fn start_sccache(self) -> Result<sccache::Server> {
        let Session { kit, toolkit, .. } = self.session;
        let sccache = || {
            let mut command = toolkit.command(kit.program("sccache"));
            command.env("LD_LIBRARY_PATH", kit.libraries());
            command
        };
        let cache = self.cache();
        let server = sccache::Server::start(sccache, &cache)?;
        // A server in daily use has probed nvcc already, so that is not timed.
        self.session
            .warm_up(sccache().envs(sccache::Server::variables(&cache)).arg("nvcc"), &cache)?;
        Ok(server)
    }

    fn cold(self) -> Result<Measurement> {
        let measurement =
            self.measure(self.script(&self.check_out("checkout")?, &self.home().join("target"))?)?;
        files::write(&self.home().join(WARM), "")?;
        Ok(measurement)
    }

    fn heavy_unit(self, edit: Edit) -> Result<Measurement> {
        let workload = self.session.workload;
        let checkout = self.check_out("checkout")?;
        plan::keep_only(&checkout, &[workload.heavy_unit])?;
        let build_dir = self.empty_build_dir()?;
        let build = || self.measure(self.script(&checkout, &build_dir)?.relocking());

        let before = self.contender.caches_stages().then(build).transpose()?;
        workload.edit(&checkout, edit, self.edit_number)?;
        let after = build()?;

        let edits_kernel = edit == Edit::Kernel;
        if let Some(before) = before {
            let changed = before.machine_code != after.machine_code;
            ensure!(changed || !edits_kernel, "the kernel edit left the machine code as it was");
            ensure!(!changed || edits_kernel, "the host edit changed the machine code");
        }
        Ok(Measurement { kernel_edit: edits_kernel.then_some(self.edit_number), ..after })
    }

    fn rebuild(self, change: Change) -> Result<Measurement> {
        let checkout = self.check_out("checkout")?;
        let cold_build_dir = self.home().join("target");
        let script = match change {
            Change::Comment => {
                self.session.workload.edit(&checkout, Edit::Comment, self.edit_number)?;
                self.script(&checkout, &cold_build_dir)?.relocking()
            }
            Change::CargoClean => {
                files::reset_dir(&cold_build_dir)?;
                self.script(&checkout, &cold_build_dir)?
            }
            Change::OtherProfile => {
                self.script(&checkout, &self.empty_build_dir()?)?.profile(Profile::Release)
            }
            Change::OtherCheckout => {
                // A second run must not find the path that the first one taught the cache.
                let other = self.check_out(&format!("checkout-{}", self.edit_number))?;
                self.script(&other, &self.empty_build_dir()?)?
            }
        };
        self.measure(script)
    }

    fn measure(self, script: BuildScript) -> Result<Measurement> {
        let built = script.run()?;
        let archive = files::matching(&built.out_dir, "**/*.a")?
            .pop()
            .context("the script made no archive")?;
        let cubins = self.home().join("cubins");
        Ok(Measurement {
            machine: self.session.machine.clone(),
            workload: self.session.workload.name.to_owned(),
            case: self.case.name.to_owned(),
            cores: self.cores,
            contender: self.contender,
            baseline: self.baseline.map(String::from),
            seconds: built.seconds,
            compiler_seconds: built.compiler_seconds,
            machine_code: machine_code::digest(
                &self.session.toolkit,
                &built.out_dir.join(archive),
                &cubins,
            )?,
            kernel_edit: None,
        })
    }

    /// The contender's build script, told what to build in the words that it understands.
    fn script(self, checkout: &Path, build_dir: &Path) -> Result<BuildScript> {
        let Session { kit, toolkit, .. } = self.session;
        let archs = self.case.archs;
        let command =
            toolkit.command(kit.program(&kit::at_baseline(self.contender.script(), self.baseline)));
        let script = BuildScript::new(command, checkout, build_dir)?
            .jobs(self.cores)
            .env("BENCH_UNITS", spaced(&plan::sources(checkout)?))
            .env("BENCH_HEADERS", spaced(&files::matching(checkout, "**/*.cuh")?))
            .env("BENCH_ARCHS", archs.join(" "));

        let cudaforge = |script: BuildScript| script.env("CUDA_COMPUTE_CAP", archs.join(","));
        let launched_by = |script: BuildScript, launcher| {
            let programs = [kit.program(launcher), "nvcc".into()];
            script.env("BENCH_NVCC", spaced(&programs)).env("LD_LIBRARY_PATH", kit.libraries())
        };
        Ok(match self.contender {
            Contender::Opsmith | Contender::OpsmithSplit => {
                // `-real` leaves out the PTX that opsmith would add, and no peer does.
                let real: Vec<_> = archs.iter().map(|arch| format!("{arch}-real")).collect();
                script.env("OPSMITH_ARCH", real.join(",")).env("OPSMITH_CACHE", self.cache())
            }
            Contender::Cudaforge => cudaforge(script),
            Contender::CudaforgeAllCores => {
                cudaforge(script).env("CUDAFORGE_THREADS", self.cores.to_string())
            }
            Contender::Cc => script,
            Contender::Ccache => launched_by(script, "ccache")
                .env("CCACHE_DIR", self.cache())
                // Without this it misses in another checkout.
                .env("CCACHE_NOHASHDIR", "1"),
            Contender::Sccache => sccache::Server::variables(&self.cache())
                .into_iter()
                .fold(launched_by(script, "sccache"), |script, (name, value)| {
                    script.env(name, value)
                }),
            Contender::Nvcc => script.env("BENCH_NVCC", "nvcc"),
            Contender::NvccThreads => script.env("BENCH_NVCC", "nvcc --threads=0"),
        })
    }

    /// The contender's copy of the workload, with any earlier edit undone.
    fn check_out(self, name: &str) -> Result<PathBuf> {
        let checkout = self.home().join(name);
        files::copy_tree(&self.session.kit.package(self.session.workload.name), &checkout)?;
        if self.contender == Contender::OpsmithSplit {
            plan::enable_split_compile(&checkout)?;
        }
        if self.baseline.is_some() {
            // An older revision may not read the kit's lock.
            std::fs::remove_file(checkout.join(plan::LOCK))?;
            let script = self.script(&checkout, &self.home().join("locking"))?;
            script.env("OPSMITH_SKIP", "1").env("OPSMITH_CACHE", "off").relocking().run()?;
        }
        Ok(checkout)
    }

    fn empty_build_dir(self) -> Result<PathBuf> {
        let build_dir = self.home().join(format!("target-{}", self.case.name));
        files::reset_dir(&build_dir)?;
        Ok(build_dir)
    }

    fn cache(self) -> PathBuf {
        self.home().join("cache")
    }

    /// What the contender keeps from case to case. No two contenders share anything.
    fn home(self) -> PathBuf {
        self.session.state.join(self.name())
    }
}

fn spaced(paths: &[PathBuf]) -> String {
    let words: Vec<_> = paths.iter().map(|path| path.to_string_lossy()).collect();
    words.join(" ")
}

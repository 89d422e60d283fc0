//! The `cuda` back end: nvcc, run stage by stage.

mod advice;
pub mod arch;
pub mod devices;
mod driver_stub;
pub mod dry_run;
pub mod fallback;
mod flags;
mod front_end;
pub mod images;
mod judge;
mod kernels;
mod late_embedding;
pub mod libraries;
mod machine;
mod runtime;
pub mod settings;
mod stages;
mod stand_ins;
pub mod supported;
mod threads;
pub mod toolkit;
mod units;

use std::path::PathBuf;

use arch::Request;
pub use judge::CudaProfile;
use settings::{Cudart, DefaultStream};

use super::cpu::{self, units::Additions};
use super::{Backend, Builder, Description, Gpus, Job};
use crate::bindings::check::front_end::FrontEnd;
use crate::bundle::{Bundle, Manifest};
use crate::cargo::Target;
use crate::emit::directives::Directives;
use crate::emit::receipt::{self, Kernel, Receipt};
use crate::engine::toolchain::Toolchain;
use crate::engine::unit::Unit;
use crate::plan::{Library, Operator, Output, SourcePath, Supported};
use crate::product::{Layout, Product};
use crate::resolve::choice::Alternatives;
use crate::resolve::conditions::Gpu;
use crate::resolve::decision::Decider;
use crate::resolve::host::Language;
use crate::resolve::machine::{GPUS, Machine};
use crate::resolve::refusal::unsupported_gpus;
use crate::resolver::{CandidateRejection as Rejection, HostProfile, Needs, Verdict};
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::Invocation;
use crate::sys::text::{list, strings};

pub struct Cuda;

impl Builder for Cuda {
    fn description(&self) -> &'static Description {
        &Description {
            keys: settings::KEYS,
            conditional_keys: &[settings::NVCC],
            reserved_flags: settings::RESERVED_FLAGS,
            extensions: &["cu", "c", "cc", "cpp", "cxx", "S"],
            has_architectures: true,
            stand_ins: &stand_ins::ALL,
            prelude: "runtime.h",
            rules: concat!(
                include_str!("dry_run.rs"),
                include_str!("late_embedding.rs"),
                include_str!("stages.rs"),
                include_str!("threads.rs"),
                include_str!("units.rs"),
                include_str!("../cpu/units.rs"),
            ),
            ..Description::USUAL
        }
    }

    fn check_settings(&self, operator: &Operator) -> Result<()> {
        settings::check(operator)
    }

    fn read_architecture(&self, entry: &str) -> Option<Result<String>> {
        Some(match entry {
            machine::ALL | machine::ALL_MAJOR => Ok(entry.to_owned()),
            _ => entry.parse().map(|request: Request| request.to_string()),
        })
    }

    fn extensions(&self, operator: &Operator) -> &'static [&'static str] {
        if operator.output == Output::Archive { self.description().extensions } else { &["cu"] }
    }

    fn warm_up(&self, machine: &Machine) {
        let _ = machine.optional_toolkit();
    }

    fn probe(
        &self,
        module: &mut Alternatives,
        machine: &Machine,
        host: &mut HostProfile,
    ) -> Result<bool> {
        Ok(host.cuda.insert(CudaProfile::probe(module, machine)?).toolkit.is_some())
    }

    fn detect(&self, subject: &str, machine: &Machine) -> Vec<String> {
        match subject {
            GPUS => strings(machine.cuda_gpus().as_deref().unwrap_or_default()),
            judge::DRIVER => strings(machine.installed_driver()),
            _ => Vec::new(),
        }
    }

    fn toolchain<'m>(&self, machine: &'m Machine) -> Option<&'m Toolchain> {
        Some(&machine.toolkit_if_used()?.toolchain)
    }

    fn variable_with_flags(&self, env: &Env) -> Option<&'static str> {
        toolkit::variable_with_code_flags(env)
    }

    fn set_named_by(&self, host: &mut HostProfile, variable: Option<String>) {
        host.cuda.get_or_insert_default().named_by = variable;
    }

    fn named_by<'h>(&self, host: &'h HostProfile) -> Option<&'h str> {
        host.cuda.as_ref()?.named_by.as_deref()
    }

    fn gpus_served(&self, needs: &Needs, host: &HostProfile) -> usize {
        judge::served(needs, host).len()
    }

    fn judge(
        &self,
        verdict: &mut Verdict,
        needs: &Needs,
        manifest: Option<&Manifest>,
        _: &[Backend],
        host: &HostProfile,
    ) {
        judge::judge(verdict, needs, manifest, host);
    }

    fn explain(
        &self,
        reason: &Rejection,
        operator: &Operator,
        host: &HostProfile,
        machine: &Machine,
    ) -> Option<Error> {
        match reason {
            Rejection::BackendNotSupported { .. } => machine.toolkit().err(),
            Rejection::CudaProfileMissing => {
                let name = &operator.name;
                let message = format!(
                    "no GPU architecture is selected for operator `{name}`, and no GPU was found"
                );
                Some(machine.no_gpu(message).help("or give the plan an `architecture.fallback`"))
            }
            Rejection::CudaGpuArchUnsupported { .. } => {
                Some(unsupported_gpus(operator, &list(&host.cuda.as_ref()?.gpus)))
            }
            _ => None,
        }
    }

    fn choose_gpus(
        &self,
        decider: &Decider,
        operator: &Operator,
        module: &Alternatives,
        manifest: &mut Manifest,
    ) -> Result<Gpus> {
        let (machine, mut gpus) = (decider.machine, Gpus::default());
        let architectures =
            decider.if_known(fallback::architectures(&module.operators, machine))?;
        if let Some(fallback::Architectures { selected, note }) = architectures {
            gpus.skipped_note = note;
            let (images, left_out) = images::images(operator, &selected.entries)?;
            for image in &images {
                gpus.built.push(Gpu::named(image.arch()));
            }
            gpus.built.dedup();
            (gpus.left_out, gpus.chosen_by) = (strings(left_out), Some(selected.chosen_by));
            manifest.images = images;
        }
        manifest.uses_cudart = operator.cudart() != Cudart::None;
        manifest.toolkit = decider.if_known(machine.toolkit().map(|found| Some(found.version)))?;
        if !decider.is_skipped {
            let toolkit = machine.toolkit()?;
            images::check_buildable(
                &manifest.images,
                &toolkit.capabilities,
                toolkit.version,
                &toolkit.to_string(),
            )?;
        }
        Ok(gpus)
    }

    fn is_among(&self, gpu: &Gpu, set: &Supported) -> bool {
        gpu.name().parse().is_ok_and(|arch| set.includes(arch))
    }

    /// With `-x cu`, nvcc takes every source but assembly.
    fn host_language(&self, job: Job, source: &SourcePath) -> Option<Language> {
        let goes_to_nvcc = flags::choose_cuda_language(job) || units::is_host_only(job, source);
        Language::of(source).filter(|_| source.is_assembly() || !goes_to_nvcc)
    }

    fn front_end<'a>(
        &self,
        job: Job<'a>,
        source: &SourcePath,
        compiler: Invocation,
    ) -> Option<Box<dyn FrontEnd + 'a>> {
        Some(match self.host_language(job, source) {
            Some(language) => cpu::front_end::new(job, language, compiler),
            None if units::is_host_only(job, source) => front_end::for_host_code(compiler),
            None => front_end::new(job, compiler),
        })
    }

    fn unit<'a>(&self, job: Job<'a>, source: &SourcePath, gpus: &[Gpu]) -> Result<Unit<'a>> {
        let Some(language) = self.host_language(job, source) else {
            let mut images = job.manifest.images.clone();
            images.retain(|image| gpus.contains(&Gpu::named(image.arch())));
            return units::unit(job, source, &images);
        };
        let policy = job.settings.nvcc();
        let mut flags = strings(policy.host_flags.split_lists());
        // nvcc defines this itself. Without it, host sources would use another default stream.
        if policy.default_stream == DefaultStream::PerThread {
            flags.push("-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1".into());
        }
        let (toolkit, env) = (job.machine.toolkit()?, job.machine.env);
        let additions = Additions { include_dirs: toolkit.include_dirs.clone(), flags };
        let mut unit = cpu::units::unit(job, source, language, additions)?;
        unit.compiler = Box::new(libraries::HostSource { compiler: unit.compiler, toolkit, env });
        Ok(unit)
    }

    fn joining_unit<'a>(&self, job: Job<'a>, units: &[Unit]) -> Result<Option<Unit<'a>>> {
        let mut relocatable = Vec::new();
        for (compile, unit) in job.settled.compiles.iter().zip(job.own(units)) {
            let own = job.for_compile(compile);
            let has_device_code = self.host_language(own, &compile.source).is_none()
                && !units::is_host_only(own, &compile.source);
            if has_device_code && compile.settings.nvcc().rdc {
                relocatable.push(unit.outputs[0].clone());
            }
        }
        if relocatable.is_empty() {
            return Ok(None);
        }
        units::device_link(job, &relocatable, &job.manifest.images).map(Some)
    }

    fn kernel_names(
        &self,
        job: Job,
        source: &SourcePath,
        unit: Option<&Unit>,
    ) -> Result<Vec<String>> {
        // A unit's last output is PTX.
        Ok(match unit.and_then(|unit| unit.outputs.last()) {
            Some(ptx) => kernels::entry_names(&String::from_utf8_lossy(&files::read(
                &job.sandbox.dir.join(ptx),
            )?)),
            None => kernels::spelled_names(&String::from_utf8_lossy(&job.sandbox.read(source)?)),
        })
    }

    fn warnings_in(&self, log: &str) -> String {
        kernels::without_report(log)
    }

    fn kernels_in(&self, log: &str) -> Vec<Kernel> {
        kernels::usage(log)
    }

    fn pack(
        &self,
        product: &Product,
        carries_runtime: bool,
        machine: &Machine,
        manifest: &mut Manifest,
        members: &mut Vec<(String, Vec<u8>)>,
    ) -> Result<()> {
        runtime::pack(product, carries_runtime, machine, manifest, members)
    }

    fn unpack(
        &self,
        bundle: &Bundle,
        product: &mut Product,
        layout: &Layout,
        target: &Target,
    ) -> Result<()> {
        runtime::unpack(bundle, product, layout, target)
    }

    /// The device runtime registers itself with one device link, and each link waits for it to do so.
    fn private_library(
        &self,
        product: &Product,
        last_object_names: &dyn Fn(&str) -> bool,
        machine: &Machine,
    ) -> Result<Option<PathBuf>> {
        if !product.operator.may_use_rdc() || !last_object_names("cuda_device_runtime") {
            return Ok(None);
        }
        runtime::file(product, runtime::DEVICE_RUNTIME, machine).map(Some)
    }

    fn link_library(
        &self,
        library: &Library,
        layout: &Layout,
        machine: &Machine,
        out: &mut Directives,
    ) -> Result<()> {
        runtime::link_with_toolkit(&library.0, layout, machine, out)
    }

    fn link_runtime(
        &self,
        products: &[&Product],
        layout: &Layout,
        machine: &Machine,
        out: &mut Directives,
    ) -> Result<()> {
        runtime::link(products, layout, machine, out)
    }

    fn warning(&self, product: &Product, machine: &Machine) -> Result<Option<String>> {
        let mut lines = runtime::missing_libraries(product, machine)?;
        lines.extend(judge::unloadable(product, machine)?);
        Ok((!lines.is_empty()).then(|| lines.join("\n")))
    }

    fn describe(&self, machine: &Machine, receipt: &mut Receipt) {
        let Some(toolkit) = machine.toolkit_if_used() else { return };
        for name in [toolkit::FLAG_VARIABLES, &["NVCC_CCBIN", "OPSMITH_LAUNCHER"]].concat() {
            if let Some(value) = machine.env.text(name) {
                receipt.environment.insert(name.to_owned(), value);
            }
        }
        receipt.toolchain = Some(receipt::Toolchain {
            nvcc: toolkit.nvcc.program.clone(),
            root: toolkit.root(),
            version: toolkit.version.to_string(),
            found_by: toolkit.found_by.clone(),
            include_dirs: strings(toolkit.include_dirs.iter().map(|dir| dir.display())),
            host_compiler: toolkit.host_compiler.clone(),
            host_compiler_version: toolkit.toolchain.version.clone(),
        });
    }
}

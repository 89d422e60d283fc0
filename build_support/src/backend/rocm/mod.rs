//! The `rocm` back end: HIP sources through hipcc.

pub mod devices;
mod front_end;
pub mod gfx;
mod hipcc;
mod settings;
mod stand_ins;
mod units;

use std::path::PathBuf;
use std::sync::OnceLock;

use gfx::Gfx;
use hipcc::Tools;

use super::cpu::{self, units::Additions};
use super::{Backend, Builder, Description, Gpus, Job};
use crate::bindings::check::front_end::FrontEnd;
use crate::bundle::Manifest;
use crate::emit::directives::{Directives, Linkage};
use crate::engine::toolchain::Toolchain;
use crate::engine::unit::Unit;
use crate::plan::{ArchList, Operator, SourcePath, Supported};
use crate::product::{Layout, Product};
use crate::resolve::choice::{Alternatives, first_fallback};
use crate::resolve::conditions::Gpu;
use crate::resolve::decision::Decider;
use crate::resolve::host::Language;
use crate::resolve::machine::{GPUS, Machine, Selected, once};
use crate::resolve::refusal::unsupported_gpus;
use crate::resolver::{CandidateRejection as Rejection, HostProfile, Needs, Verdict};
use crate::sys::collections::CollectVec;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::process::Invocation;
use crate::sys::text::{list, strings};

/// AMD GPUs.
#[derive(Clone, Debug, Default)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[non_exhaustive]
pub struct RocmProfile {
    /// The GPUs that the program must run on.
    pub gpus: Vec<Gfx>,
    /// The variable that names those, if one does.
    pub named_by: Option<String>,
}

impl Supported {
    /// Whether `gfx` is in the set. A set that names no AMD GPU includes them all.
    pub fn includes_gfx(&self, gfx: &Gfx) -> bool {
        let Self::List(list) = self else { return true };
        let names = list.names(Backend::Rocm);
        names.is_empty() || names.contains(&gfx.to_string().as_str())
    }
}

pub struct Rocm;

impl Builder for Rocm {
    fn description(&self) -> &'static Description {
        &Description {
            reserved_flags: settings::RESERVED_FLAGS,
            extensions: &["hip", "cu", "c", "cc", "cpp", "cxx", "S"],
            has_architectures: true,
            stand_ins: &stand_ins::ALL,
            prelude: "hip.h",
            rules: concat!(include_str!("units.rs"), include_str!("../cpu/units.rs")),
            ..Description::USUAL
        }
    }

    fn read_architecture(&self, entry: &str) -> Option<Result<String>> {
        entry.starts_with("gfx").then(|| Ok(entry.parse::<Gfx>()?.to_string()))
    }

    fn probe(
        &self,
        module: &mut Alternatives,
        machine: &Machine,
        host: &mut HostProfile,
    ) -> Result<bool> {
        if let Some(selected) = select(module, machine)? {
            let named_by = selected.chosen_by.variable().map(str::to_owned);
            host.rocm = Some(RocmProfile { gpus: selected.entries, named_by });
        }
        Ok(hipcc::locate(machine.env)?.is_some())
    }

    fn detect(&self, subject: &str, machine: &Machine) -> Vec<String> {
        if subject == GPUS { strings(present(machine)) } else { Vec::new() }
    }

    fn toolchain<'m>(&self, machine: &'m Machine) -> Option<&'m Toolchain> {
        Some(&machine.findings::<Found>(Backend::Rocm).get()?.as_ref().ok()?.toolchain)
    }

    fn variable_with_flags(&self, env: &Env) -> Option<&'static str> {
        env.text(hipcc::FLAGS).map(|_| hipcc::FLAGS)
    }

    fn set_named_by(&self, host: &mut HostProfile, variable: Option<String>) {
        host.rocm.get_or_insert_default().named_by = variable;
    }

    fn named_by<'h>(&self, host: &'h HostProfile) -> Option<&'h str> {
        host.rocm.as_ref()?.named_by.as_deref()
    }

    fn gpus_served(&self, needs: &Needs, host: &HostProfile) -> usize {
        served(&needs.supported, selected(host)).len()
    }

    fn judge(
        &self,
        verdict: &mut Verdict,
        needs: &Needs,
        manifest: Option<&Manifest>,
        _: &[Backend],
        host: &HostProfile,
    ) {
        let gpus = selected(host);
        verdict.require(!gpus.is_empty(), || Rejection::RocmProfileMissing);
        let served = served(&needs.supported, gpus);
        let runs =
            manifest.is_none_or(|manifest| served.iter().all(|gpu| manifest.rocm.contains(gpu)));
        verdict.require(gpus.is_empty() || (runs && !served.is_empty()), || {
            let supported =
                manifest.map_or(vec![needs.supported.to_string()], |it| strings(&it.rocm));
            Rejection::RocmGpuArchUnsupported { supported }
        });
    }

    fn explain(
        &self,
        reason: &Rejection,
        operator: &Operator,
        host: &HostProfile,
        machine: &Machine,
    ) -> Option<Error> {
        match reason {
            Rejection::BackendNotSupported { .. } => machine.hipcc().err(),
            Rejection::RocmProfileMissing => Some(
                Error::new(format!("operator `{}`: {reason}", operator.name))
                    .help("name the GPUs, as in OPSMITH_ARCH=gfx90a,gfx1030"),
            ),
            Rejection::RocmGpuArchUnsupported { .. } => {
                Some(unsupported_gpus(operator, &list(selected(host))))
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
        let mut gpus = Gpus::default();
        if let Some(selected) = decider.if_known(select(module, decider.machine))? {
            manifest.rocm = served(&operator.architecture.supported, &selected.entries);
            for gfx in &selected.entries {
                match manifest.rocm.contains(gfx) {
                    true => gpus.built.push(Gpu::named(gfx)),
                    false => gpus.left_out.push(gfx.to_string()),
                }
            }
            gpus.chosen_by = Some(selected.chosen_by);
        }
        Ok(gpus)
    }

    fn is_among(&self, gpu: &Gpu, set: &Supported) -> bool {
        matches!(set, Supported::List(list) if list.names(Backend::Rocm).contains(&gpu.name()))
    }

    fn front_end<'a>(
        &self,
        job: Job<'a>,
        source: &SourcePath,
        compiler: Invocation,
    ) -> Option<Box<dyn FrontEnd + 'a>> {
        Some(match Language::of(source) {
            Some(language) => cpu::front_end::new(job, language, compiler),
            None => front_end::new(compiler),
        })
    }

    fn unit<'a>(&self, job: Job<'a>, source: &SourcePath, gpus: &[Gpu]) -> Result<Unit<'a>> {
        if let Some(language) = Language::of(source) {
            let include_dirs = Vec::from_iter(hipcc::include_dir(&job.machine.hipcc()?));
            let flags = vec!["-D__HIP_PLATFORM_AMD__".into()];
            return cpu::units::unit(job, source, language, Additions { include_dirs, flags });
        }
        let mut own = job.manifest.rocm.clone();
        own.retain(|gfx| gpus.contains(&Gpu::named(gfx)));
        units::unit(job, source, &own)
    }

    fn pack(
        &self,
        _: &Product,
        _: bool,
        _: &Machine,
        manifest: &mut Manifest,
        _: &mut Vec<(String, Vec<u8>)>,
    ) -> Result<()> {
        manifest.needs_toolkit = true;
        Ok(())
    }

    fn link_runtime(
        &self,
        _: &[&Product],
        _: &Layout,
        machine: &Machine,
        out: &mut Directives,
    ) -> Result<()> {
        if let Some(dir) = hipcc::library_dir(&machine.hipcc()?) {
            out.search(&dir);
        }
        out.link(Linkage::Shared, "amdhip64");
        Ok(())
    }
}

type Found = OnceLock<Result<Tools>>;

impl Machine<'_> {
    pub fn hipcc(&self) -> Result<PathBuf> {
        hipcc::locate(self.env)?.ok_or_else(hipcc::not_found)
    }

    fn hip_tools(&self, gfx: &Gfx) -> Result<&Tools> {
        let probe = || Tools::probe(self.hipcc()?, gfx, self.env, self.target, self.cache);
        once(self.findings::<Found>(Backend::Rocm), probe)
    }
}

fn present(machine: &Machine) -> Vec<Gfx> {
    machine.depend_on(Backend::Rocm, GPUS);
    if machine.target.is_cross() { Vec::new() } else { devices::gpus(devices::TOPOLOGY.as_ref()) }
}

fn select(module: &Alternatives, machine: &Machine) -> Result<Option<Selected<Gfx>>> {
    let listed =
        |list: &ArchList| list.names(Backend::Rocm).into_iter().map(str::parse).try_collect_vec();
    machine.select(first_fallback(&module.operators, Backend::Rocm), || present(machine), listed)
}

fn selected(host: &HostProfile) -> &[Gfx] {
    host.rocm.as_ref().map_or(&[], |rocm| &rocm.gpus)
}

/// Those of `gpus` that are `supported`. A set that names no AMD GPU rules out none.
fn served(supported: &Supported, gpus: &[Gfx]) -> Vec<Gfx> {
    let mut served = gpus.to_vec();
    served.retain(|gfx| supported.includes_gfx(gfx));
    served
}

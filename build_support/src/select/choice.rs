//! Gathers a module's candidates and this machine's profile, and takes the resolver's first.

use super::host::Language;
use super::machine::Machine;
use super::resolver::{
    Candidate, CandidateRejection, CudaProfile, HostProfile, Needs, Prebuilt, RocmProfile,
    Selection, Verdict, VulkanProfile, resolve,
};
use super::{architectures, rocm, toolkit};
use crate::base::arch::{ArchList, Image, Request, Variant};
use crate::base::env::Env;
use crate::base::error::Result;
use crate::base::package::Target;
use crate::bundle::{Bundle, Manifest, Shelf};
use crate::lock::{Lock, LockedBundle};
use crate::plan::{Backend, Operator};

/// The operators that can provide one module, and their bundles.
pub struct Alternatives<'a> {
    /// The module's.
    pub name: String,
    pub operators: Vec<&'a Operator>,
    /// What `OPSMITH_SELECT` asks of this module.
    pub selection: Option<Selection>,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    operator: &'a Operator,
    bundle: Option<&'a LockedBundle>,
    candidate: Candidate,
}

pub enum Choice<'a> {
    Source(&'a Operator),
    Prebuilt(&'a Operator, Box<Bundle>),
    /// It is optional, and no selected architecture fits.
    LeftOut,
}

/// The variable that adds flags to the compiler of `backend`, beyond those of the plan.
pub fn variable_with_code_flags(backend: Backend, env: &Env) -> Option<&'static str> {
    match backend {
        Backend::Cuda => toolkit::variable_with_code_flags(env),
        Backend::Rocm => env.text(rocm::FLAGS).map(|_| rocm::FLAGS),
        _ => None,
    }
}

impl Needs {
    pub(crate) fn of(operator: &Operator, lock: &Lock, target: &Target) -> Self {
        let locked = &lock.operators[&operator.name];
        Self {
            backend: operator.backend,
            plan_digest: locked.digest,
            bindings_digest: locked.bindings.map(|bindings| bindings.digest),
            features: operator
                .tested_features()
                .into_iter()
                .filter(|feature| target.has_feature(feature))
                .cloned()
                .collect(),
            supported: operator.architecture.supported.clone(),
        }
    }
}

impl<'a> Alternatives<'a> {
    /// Groups locked operators by the module that they provide.
    pub fn group(
        operators: impl IntoIterator<Item = &'a Operator>,
        lock: &'a Lock,
        target: &Target,
        env: &Env,
    ) -> Result<Vec<Self>> {
        let mut operators: Vec<_> = operators.into_iter().collect();
        operators.sort_by_key(|operator| (operator.module(), operator.backend));
        let groups = operators.chunk_by(|a, b| a.module() == b.module());
        let mut modules =
            groups.map(|group| Self::new(group, lock, target)).collect::<Result<Vec<_>>>()?;
        if let Some(selection) = env.parse::<Selection>("OPSMITH_SELECT")? {
            // One that nothing here offers may be meant for another crate, or be a slip. It
            // matters only where there is a choice.
            let is_offered = modules.iter().any(|module| module.offers(&selection));
            let may_be_a_slip = !is_offered && selection != Selection::Prebuilt;
            for module in &mut modules {
                if module.offers(&selection) || (may_be_a_slip && module.entries.len() > 1) {
                    module.selection = Some(selection.clone());
                }
            }
        }
        Ok(modules)
    }

    fn new(operators: &[&'a Operator], lock: &'a Lock, target: &Target) -> Result<Self> {
        let mut entries = Vec::new();
        for &operator in operators {
            let needs = Needs::of(operator, lock, target);
            for bundle in lock.bundles.iter().filter(|bundle| bundle.operator == operator.name) {
                let prebuilt =
                    Some(Prebuilt { manifest: Manifest::of_locked(bundle)?, fault: None });
                let candidate = Candidate { id: bundle.id.clone(), needs: needs.clone(), prebuilt };
                entries.push(Entry { operator, bundle: Some(bundle), candidate });
            }
            let candidate = Candidate { id: operator.name.clone(), needs, prebuilt: None };
            entries.push(Entry { operator, bundle: None, candidate });
        }
        let (name, operators) = (operators[0].module(), operators.to_vec());
        Ok(Self { name, operators, selection: None, entries })
    }

    /// Whether `selection` names something that this module has, or could have.
    fn offers(&self, selection: &Selection) -> bool {
        self.entries.iter().any(|Entry { operator, candidate, .. }| match selection {
            Selection::Source => true,
            Selection::Prebuilt => !matches!(operator.backend, Backend::Wgsl | Backend::Opencl),
            Selection::Backend(backend) => operator.backend == *backend,
            Selection::CudaMajor(_) => operator.backend == Backend::Cuda,
            Selection::Exact(id) => candidate.id == *id,
        })
    }

    /// Leaves only builds from source.
    pub fn forget_bundles(&mut self) {
        self.entries.retain(|entry| entry.bundle.is_none());
    }

    /// Alternatives are compared on one list of GPUs, so the first fallback serves them all.
    pub fn fallback(&self, backend: Backend) -> Option<&'a ArchList> {
        let mut operators = self.operators.iter().filter(|operator| operator.backend == backend);
        operators.find_map(|operator| operator.architecture.fallback.as_ref())
    }

    /// This machine, as far as these candidates depend on it.
    pub fn profile(&mut self, machine: &Machine) -> Result<HostProfile> {
        let target = machine.target;
        let mut host = HostProfile {
            target: target.triple.clone(),
            os: target.os.clone(),
            arch: target.arch.clone(),
            selection: self.selection.clone(),
            ..HostProfile::default()
        };
        if self.has_bundles() {
            (host.glibc, host.libstdcxx) = (machine.runtime().glibc, machine.runtime().libstdcxx);
        }
        self.entries.iter_mut().for_each(|entry| entry.reject_for_added_flags(machine.env));
        let mut backends: Vec<_> = self.operators.iter().map(|it| it.backend).collect();
        backends.dedup();
        // Naming one vendor's GPUs also bears on a module that has only the other's.
        if backends.iter().any(|backend| matches!(backend, Backend::Cuda | Backend::Rocm))
            && let Some((variable, list)) = machine.named()?
        {
            let named_by = |is_named: bool| is_named.then(|| variable.to_owned());
            host.cuda.get_or_insert_default().named_by = named_by(list.names_cuda());
            host.rocm.get_or_insert_default().named_by = named_by(!list.rocm.is_empty());
        }
        for backend in backends {
            let can_build = match backend {
                Backend::Cuda => host.cuda.insert(self.cuda_profile(machine)?).toolkit.is_some(),
                Backend::Rocm => {
                    if let Some(selected) = machine.rocm_architectures(self.fallback(backend))? {
                        let named_by = selected.origin.variable().map(str::to_owned);
                        host.rocm = Some(RocmProfile { gpus: selected.entries, named_by });
                    }
                    rocm::locate(machine.env)?.is_some()
                }
                Backend::Wgsl => {
                    host.vulkan = machine.vulkan()?.map(|api| VulkanProfile { api });
                    cfg!(feature = "wgsl")
                }
                Backend::Opencl => true,
                Backend::Cpu => machine.compiler(Language::C).is_ok(),
            };
            host.backends.extend(can_build.then_some(backend));
        }
        Ok(host)
    }

    fn has_bundles(&self) -> bool {
        self.entries.iter().any(|entry| entry.bundle.is_some())
    }

    fn cuda_profile(&mut self, machine: &Machine) -> Result<CudaProfile> {
        let mut cuda = CudaProfile::default();
        if let Some(selected) = machine.cuda_architectures(self.fallback(Backend::Cuda))? {
            cuda.gpus = selected.entries.iter().map(|request| request.arch.capability).collect();
            if let Some(variable) = selected.origin.variable() {
                cuda.named_by = Some(variable.to_owned());
                self.entries.iter_mut().for_each(|it| it.require(&selected.entries, variable));
            }
        }
        cuda.toolkit = machine.optional_toolkit()?.map(|toolkit| toolkit.version);
        cuda.driver = if self.has_bundles() { machine.driver()? } else { None };
        Ok(cuda)
    }

    /// The verdicts, taking for granted that every bundle's file can be had.
    pub fn judge(&self, host: &HostProfile) -> Vec<Verdict> {
        resolve(&self.entries.iter().map(|entry| entry.candidate.clone()).collect::<Vec<_>>(), host)
    }

    /// The verdicts and the choice, if there is one. Only a bundle that would win is read and hashed.
    pub fn choose(
        &mut self,
        host: &HostProfile,
        shelf: &Shelf,
    ) -> (Vec<Verdict>, Option<Choice<'a>>) {
        loop {
            let verdicts = self.judge(host);
            let best = verdicts.first().filter(|verdict| verdict.rejections.is_empty());
            let Some(entry) = best.and_then(|best| {
                self.entries.iter_mut().find(|entry| entry.candidate.id == best.id)
            }) else {
                let choice = self.can_be_left_out(&verdicts).then_some(Choice::LeftOut);
                return (verdicts, choice);
            };
            let (Some(locked), Some(prebuilt)) = (entry.bundle, &mut entry.candidate.prebuilt)
            else {
                return (verdicts, Some(Choice::Source(entry.operator)));
            };
            prebuilt.fault =
                Some(match shelf.find(locked).map(|path| Bundle::open(&path, locked)) {
                    Some(Ok(bundle)) => {
                        return (
                            verdicts,
                            Some(Choice::Prebuilt(entry.operator, Box::new(bundle))),
                        );
                    }
                    Some(Err(error)) => {
                        CandidateRejection::BundleDamaged { detail: error.message().to_owned() }
                    }
                    None => CandidateRejection::BundleMissing,
                });
        }
    }

    pub fn can_be_left_out(&self, verdicts: &[Verdict]) -> bool {
        use CandidateRejection::{CudaGpuArchUnsupported, RocmGpuArchUnsupported};
        let misfit = |reason: &CandidateRejection| {
            matches!(reason, CudaGpuArchUnsupported { .. } | RocmGpuArchUnsupported { .. })
        };
        let is_optional = |id: &String| {
            self.operators.iter().any(|op| op.name == *id && op.architecture.optional)
        };
        verdicts
            .iter()
            .any(|verdict| is_optional(&verdict.id) && verdict.rejections.iter().any(misfit))
    }
}

impl Entry<'_> {
    /// A bundle was built without the flags that a variable adds, so they would do nothing.
    fn reject_for_added_flags(&mut self, env: &Env) {
        if let Some(prebuilt) = &mut self.candidate.prebuilt
            && let Some(variable) = variable_with_code_flags(self.operator.backend, env)
        {
            let selection = variable.to_owned();
            prebuilt.fault = Some(CandidateRejection::SelectionMismatch { selection });
        }
    }

    /// Code for 90 runs on a 9.0 GPU, but whoever names 90a wants what only 90a has.
    fn require(&mut self, named: &[Request], variable: &str) {
        let Some(prebuilt) = &mut self.candidate.prebuilt else { return };
        let (wanted, _) = architectures::images(self.operator, named).unwrap_or_default();
        let lacking = named.iter().map(|request| request.arch).find(|&arch| {
            let is_among = |images: &[Image]| images.iter().any(|image| image.arch() == arch);
            arch.variant != Variant::Plain
                && is_among(&wanted)
                && !is_among(&prebuilt.manifest.images)
        });
        if let (Some(arch), Backend::Cuda) = (lacking, self.operator.backend) {
            let selection = format!("{arch} in {variable}");
            prebuilt.fault = Some(CandidateRejection::SelectionMismatch { selection });
        }
    }
}

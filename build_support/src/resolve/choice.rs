//! Gathers a Rust module's candidates and this machine's profile, and takes the best candidate.

use super::machine::Machine;
use super::resolver::{
    Candidate, CandidateRejection, HostProfile, Needs, Prebuilt, Selection, Verdict, resolve,
};
use crate::backend::Backend;
use crate::bundle::{Bundle, BundleFolders, Manifest};
use crate::cargo::Target;
use crate::lock::verify::Verified;
use crate::lock::{Lock, LockedBundle, supplied};
use crate::plan::{ArchList, Operator};
use crate::sys::collections::{CollectVec, Set, sort_by};
use crate::sys::env::Env;
use crate::sys::error::Result;

/// The operators that can provide one Rust module, and their bundles.
pub struct Alternatives<'a> {
    /// The name of the Rust module.
    pub name: String,
    pub operators: Vec<&'a Operator>,
    /// What `OPSMITH_SELECT` asks of this module.
    pub selection: Option<Selection>,
    offered: Vec<Offer<'a>>,
}

/// A candidate, with the operator and the bundle that it stands for.
struct Offer<'a> {
    operator: &'a Operator,
    bundle: Option<&'a LockedBundle>,
    candidate: Candidate,
}

pub enum Choice<'a> {
    Source(&'a Operator),
    Prebuilt(&'a Operator, Box<Bundle>),
    /// The operator is optional, and no selected architecture fits or there is no toolkit.
    LeftOut,
}

impl Needs {
    pub(crate) fn of(operator: &Operator, lock: &Lock, target: &Target) -> Self {
        let locked = &lock.operators[&operator.name];
        let enabled = |tested: Set<&String>, is_enabled: fn(&Target, &str) -> bool| {
            tested.into_iter().filter(|name| is_enabled(target, name)).cloned().collect_vec()
        };
        Self {
            backend: operator.backend,
            plan_digest: locked.digest,
            bindings_digest: locked.bindings.map(|bindings| bindings.digest),
            supplied_digest: None,
            features: enabled(operator.tested_features(), Target::has_feature),
            target_features: enabled(operator.tested_target_features(), Target::has_target_feature),
            supported: operator.architecture.supported.clone(),
        }
    }
}

/// Alternatives are compared on one list of GPUs, so the first fallback serves them all.
pub fn first_fallback<'a>(alternatives: &[&'a Operator], backend: Backend) -> Option<&'a ArchList> {
    let mut operators = alternatives.iter().filter(|operator| operator.backend == backend);
    operators.find_map(|operator| operator.architecture.fallback.as_ref())
}

impl<'a> Alternatives<'a> {
    /// Groups locked operators by the module that they provide.
    pub fn group(
        operators: impl IntoIterator<Item = &'a Operator>,
        lock: &'a Lock,
        target: &Target,
        env: &Env,
    ) -> Result<Vec<Self>> {
        let mut operators = operators.into_iter().collect_vec();
        sort_by(&mut operators, &|a, b| (a.module(), a.backend).cmp(&(b.module(), b.backend)));
        let groups = operators.chunk_by(|a, b| a.module() == b.module());
        let mut modules = groups.map(|group| Self::new(group, lock, target)).try_collect_vec()?;
        if let Some(selection) = env.parse::<Selection>("OPSMITH_SELECT")? {
            // A selection that no module here offers may be meant for another crate, or may be
            // a typing error. It is enforced only on modules that have several candidates.
            let is_offered = modules.iter().any(|module| module.offers(&selection));
            let may_be_a_slip = !is_offered && selection != Selection::Prebuilt;
            for module in &mut modules {
                if module.offers(&selection) || (may_be_a_slip && module.offered.len() > 1) {
                    module.selection = Some(selection.clone());
                }
            }
        }
        Ok(modules)
    }

    fn new(operators: &[&'a Operator], lock: &'a Lock, target: &Target) -> Result<Self> {
        let mut offered = Vec::new();
        for &operator in operators {
            let needs = Needs::of(operator, lock, target);
            for bundle in lock.bundles.iter().filter(|bundle| bundle.operator == operator.name) {
                let manifest = Manifest::of_locked(bundle)?;
                let needs = Needs { supplied_digest: manifest.supplied_digest, ..needs.clone() };
                let prebuilt = Some(Prebuilt { manifest, fault: None });
                let candidate = Candidate { id: bundle.id.clone(), needs, prebuilt };
                offered.push(Offer { operator, bundle: Some(bundle), candidate });
            }
            let candidate = Candidate { id: operator.name.clone(), needs, prebuilt: None };
            offered.push(Offer { operator, bundle: None, candidate });
        }
        let (name, operators) = (operators[0].module(), operators.to_vec());
        Ok(Self { name, operators, selection: None, offered })
    }

    /// Whether `selection` names something that this module has, or could have.
    fn offers(&self, selection: &Selection) -> bool {
        self.offered.iter().any(|Offer { operator, candidate, .. }| match selection {
            Selection::Source => true,
            Selection::Prebuilt => operator.backend.description().compiles_sources,
            Selection::Backend(_) | Selection::CudaMajor(_) => {
                selection.backend() == Some(operator.backend)
            }
            Selection::Exact(id) => candidate.id == *id,
        })
    }

    /// Requires bundles to match this build's supplied files and computed defines. Until this is
    /// called they are assumed to match, which suits `fetch`, since it runs no build script.
    pub fn require_supplied(&mut self, verified: &Verified) {
        for Offer { operator, candidate, .. } in &mut self.offered {
            let survey = &verified.surveys[&operator.name];
            candidate.needs.supplied_digest = supplied::digest(operator, survey);
        }
    }

    /// Leaves only builds from source.
    pub fn forget_bundles(&mut self) {
        self.offered.retain(|offer| offer.bundle.is_none());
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
        let mut backends = self.operators.iter().map(|it| it.backend).collect_vec();
        backends.dedup();
        // Naming one vendor's GPUs also affects a module that has kernels only for another vendor.
        if backends.iter().any(|backend| backend.description().has_architectures)
            && let Some((variable, list)) = machine.named()?
        {
            for &backend in Backend::ALL {
                let named_by = (!list.names(backend).is_empty()).then(|| variable.to_owned());
                backend.builder().set_named_by(&mut host, named_by);
            }
        }
        for backend in backends {
            // A bundle was built without the flags that a variable adds, so they would do nothing.
            if self.has_bundles()
                && let Some(variable) = backend.builder().variable_with_flags(machine.env)
            {
                self.reject_bundles(backend, &|_, _| Some(variable.to_owned()));
            }
            if backend.builder().probe(self, machine, &mut host)? {
                host.backends.push(backend);
            }
        }
        Ok(host)
    }

    pub fn has_bundles(&self) -> bool {
        self.offered.iter().any(|offer| offer.bundle.is_some())
    }

    /// Rules out each bundle of `backend` for which `objection` names a conflicting setting.
    pub fn reject_bundles(
        &mut self,
        backend: Backend,
        objection: &dyn Fn(&Operator, &Manifest) -> Option<String>,
    ) {
        for Offer { operator, candidate, .. } in &mut self.offered {
            if operator.backend == backend
                && let Some(prebuilt) = &mut candidate.prebuilt
                && let Some(selection) = objection(operator, &prebuilt.manifest)
            {
                prebuilt.fault = Some(CandidateRejection::SelectionMismatch { selection });
            }
        }
    }

    /// The verdicts, assuming that every bundle's file is present and intact.
    pub fn judge(&self, host: &HostProfile) -> Vec<Verdict> {
        resolve(&self.offered.iter().map(|offer| offer.candidate.clone()).collect_vec(), host)
    }

    /// The verdicts and the choice, if there is one. Only a bundle that would win is read and hashed.
    pub fn choose(
        &mut self,
        host: &HostProfile,
        bundles: &BundleFolders,
    ) -> (Vec<Verdict>, Option<Choice<'a>>) {
        loop {
            let verdicts = self.judge(host);
            let best = verdicts.first().filter(|verdict| verdict.rejections.is_empty());
            let Some(offer) = best.and_then(|best| {
                self.offered.iter_mut().find(|offer| offer.candidate.id == best.id)
            }) else {
                let choice = self.can_be_left_out(&verdicts).then_some(Choice::LeftOut);
                return (verdicts, choice);
            };
            let (Some(locked), Some(prebuilt)) = (offer.bundle, &mut offer.candidate.prebuilt)
            else {
                return (verdicts, Some(Choice::Source(offer.operator)));
            };
            prebuilt.fault =
                Some(match bundles.find(locked).map(|path| Bundle::open(&path, locked)) {
                    Some(Ok(bundle)) => {
                        return (
                            verdicts,
                            Some(Choice::Prebuilt(offer.operator, Box::new(bundle))),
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
        // A selection that asks for some particular candidate makes a missing toolkit an error again.
        let is_free = matches!(self.selection, None | Some(Selection::Source));
        for verdict in verdicts {
            let Some(operator) = self.operators.iter().find(|it| it.name == verdict.id) else {
                continue;
            };
            let lacks_gpu = verdict.rejections.iter().any(CandidateRejection::is_unsupported_gpu);
            if (lacks_gpu && operator.architecture.optional)
                || (verdict.lacks_toolkit() && operator.is_toolkit_optional && is_free)
            {
                return true;
            }
        }
        false
    }
}

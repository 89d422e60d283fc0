//! Gathers a module's candidates and this machine's profile, and takes the resolver's first.

use super::machine::Machine;
use super::resolver::{
    Candidate, CandidateRejection, HostProfile, Needs, Prebuilt, Selection, Verdict, resolve,
};
use crate::backend::Backend;
use crate::bundle::{Bundle, Manifest, Shelf};
use crate::cargo::Target;
use crate::lock::{Lock, LockedBundle};
use crate::plan::{ArchList, Operator};
use crate::sys::env::Env;
use crate::sys::error::Result;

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
            Selection::Prebuilt => operator.backend.description().compiles_sources,
            Selection::Backend(_) | Selection::CudaMajor(_) => {
                selection.backend() == Some(operator.backend)
            }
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
        let mut backends: Vec<_> = self.operators.iter().map(|it| it.backend).collect();
        backends.dedup();
        // Naming one vendor's GPUs also bears on a module that has only the other's.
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
        self.entries.iter().any(|entry| entry.bundle.is_some())
    }

    /// Rules out each bundle of `backend` for which `objection` names a setting that asks for another.
    pub fn reject_bundles(
        &mut self,
        backend: Backend,
        objection: &dyn Fn(&Operator, &Manifest) -> Option<String>,
    ) {
        for Entry { operator, candidate, .. } in &mut self.entries {
            if operator.backend == backend
                && let Some(prebuilt) = &mut candidate.prebuilt
                && let Some(selection) = objection(operator, &prebuilt.manifest)
            {
                prebuilt.fault = Some(CandidateRejection::SelectionMismatch { selection });
            }
        }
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
        let is_optional = |id: &String| {
            self.operators.iter().any(|op| op.name == *id && op.architecture.optional)
        };
        verdicts.iter().any(|verdict| {
            is_optional(&verdict.id)
                && verdict.rejections.iter().any(CandidateRejection::is_unsupported_gpu)
        })
    }
}

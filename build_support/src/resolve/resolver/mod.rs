//! Choosing among prebuilt bundles and back ends, with every reason against each.
//!
//! [`resolve`] is a pure function: it reads no file and asks no device.

mod profile;
mod rejection;

pub use profile::{HostProfile, Selection};
pub use rejection::CandidateRejection;

use std::cmp::Reverse;

use crate::backend::Backend;
use crate::bundle::{self, Manifest};
use crate::plan::Supported;
use crate::resolver::Fit;
use crate::sys::collections::{CollectVec, sort_by};
use crate::sys::digest::Digest;
use crate::sys::version::Version;
use CandidateRejection as Rejection;

/// One way to get an operator: from source, or from a bundle.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Candidate {
    /// What `OPSMITH_SELECT=exact:<id>` names.
    pub id: String,
    /// The operator as this build needs it.
    pub needs: Needs,
    /// `None` for a build from source.
    pub prebuilt: Option<Prebuilt>,
}

/// An operator as the lock and Cargo's features have it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Needs {
    /// The back end that compiles the operator.
    pub backend: Backend,
    /// The operator's digest in the lock.
    pub plan_digest: Digest,
    /// The digest of its bindings, if it has any.
    pub bindings_digest: Option<Digest>,
    /// The digest of its supplied files and computed defines, if it takes any.
    pub supplied_digest: Option<Digest>,
    /// The enabled features among those that its `when` blocks test, sorted.
    pub features: Vec<String>,
    /// The enabled target features among those that its `when` blocks test, sorted.
    pub target_features: Vec<String>,
    /// The GPUs that the operator is meant for. A bundle need not run on others.
    pub supported: Supported,
}

/// A bundle that the lock records.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Prebuilt {
    /// What the bundle was built from and for.
    pub manifest: Manifest,
    /// Why its file cannot be used, if that is known.
    pub fault: Option<CandidateRejection>,
}

/// The resolver's judgement of one candidate.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Verdict {
    /// The candidate's id.
    pub id: String,
    /// The candidate's back end.
    pub backend: Backend,
    /// Whether the candidate is a bundle.
    pub is_prebuilt: bool,
    /// How the candidate runs on the selected GPU that it suits least.
    pub fit: Fit,
    /// Every reason against the candidate. It can be used if this list is empty.
    pub rejections: Vec<CandidateRejection>,
}

/// Judges every candidate, and ranks them: usable ones first, GPU back ends before the CPU, those
/// for more of the selected GPUs, bundles before source builds, native code before compatible
/// code and PTX, and lastly by id.
pub fn resolve(candidates: &[Candidate], host: &HostProfile) -> Vec<Verdict> {
    let backends = candidates.iter().map(|candidate| candidate.needs.backend).collect_vec();
    let mut ranked = Vec::new();
    for candidate in candidates {
        let verdict = judge(candidate, &backends, host);
        let Verdict { backend, is_prebuilt, fit, .. } = verdict;
        let served = backend.builder().gpus_served(&candidate.needs, host);
        let rank = (!verdict.rejections.is_empty(), backend, Reverse(served), !is_prebuilt, fit);
        ranked.push((rank, verdict));
    }
    sort_by(&mut ranked, &|a, b| (a.0, &a.1.id).cmp(&(b.0, &b.1.id)));
    ranked.into_iter().map(|(_, verdict)| verdict).collect_vec()
}

fn judge(candidate: &Candidate, alternatives: &[Backend], host: &HostProfile) -> Verdict {
    let Candidate { needs, prebuilt, .. } = candidate;
    let manifest = prebuilt.as_ref().map(|prebuilt| &prebuilt.manifest);
    let backend = needs.backend;
    let mut verdict = Verdict::new(candidate);

    if let Some(prebuilt) = prebuilt {
        verdict.check_origin(&prebuilt.manifest, needs);
        verdict.check_platform(&prebuilt.manifest, host);
        verdict.rejections.extend(prebuilt.fault.clone());
    }
    let is_self_contained = manifest.is_some_and(|manifest| !manifest.needs_toolkit);
    verdict.require(is_self_contained || host.backends.contains(&backend), || {
        Rejection::BackendNotSupported { backend }
    });
    backend.builder().judge(&mut verdict, needs, manifest, alternatives, host);
    verdict.check_selection(manifest, alternatives, host);
    verdict
}

impl Verdict {
    /// Whether installing the back end's toolkit would remove a reason against the candidate.
    pub(crate) fn lacks_toolkit(&self) -> bool {
        let backend = self.backend;
        backend.description().is_enabled
            && self.rejections.contains(&Rejection::BackendNotSupported { backend })
    }

    pub(crate) fn require(&mut self, holds: bool, rejection: impl FnOnce() -> Rejection) {
        self.rejections.extend((!holds).then(rejection));
    }

    fn require_equal<T: PartialEq + Clone>(
        &mut self,
        expected: &T,
        actual: &T,
        rejection: fn(T, T) -> Rejection,
    ) {
        self.require(expected == actual, || rejection(expected.clone(), actual.clone()));
    }

    pub(crate) fn require_at_least(
        &mut self,
        required: Option<Version>,
        found: Option<Version>,
        rejection: fn(Version, Version) -> Rejection,
    ) {
        let too_old = required.zip(found).filter(|(required, found)| found < required);
        self.rejections.extend(too_old.map(|(required, found)| rejection(required, found)));
    }

    fn check_origin(&mut self, manifest: &Manifest, needs: &Needs) {
        let abi = |format, bindings: Option<Digest>| {
            format!(
                "format {format}, bindings {}",
                bindings.map_or("none".into(), |digest| digest.to_string())
            )
        };
        let (expected, actual) = (
            abi(bundle::FORMAT, needs.bindings_digest),
            abi(manifest.format, manifest.bindings_digest),
        );
        self.require_equal(&needs.plan_digest, &manifest.plan_digest, |expected, actual| {
            Rejection::PlanMismatch { expected, actual }
        });
        self.require_equal(&expected, &actual, |expected, actual| Rejection::AbiMismatch {
            expected,
            actual,
        });
        self.require_equal(
            &needs.supplied_digest,
            &manifest.supplied_digest,
            |expected, actual| Rejection::SuppliedMismatch { expected, actual },
        );
        self.require_equal(&needs.features, &manifest.features, |expected, actual| {
            Rejection::FeatureMismatch { expected, actual }
        });
        self.require_equal(
            &needs.target_features,
            &manifest.target_features,
            |expected, actual| Rejection::TargetFeatureMismatch { expected, actual },
        );
    }

    fn check_platform(&mut self, manifest: &Manifest, host: &HostProfile) {
        self.require_equal(&host.os, &manifest.os, |expected, actual| Rejection::OsMismatch {
            expected,
            actual,
        });
        self.require_equal(&host.arch, &manifest.arch, |expected, actual| {
            Rejection::ArchMismatch { expected, actual }
        });
        self.require_equal(&host.target, &manifest.target, |expected, actual| {
            Rejection::TargetTripleMismatch { expected, actual }
        });
        self.require_at_least(manifest.glibc, host.glibc, |required, found| {
            Rejection::GlibcTooOld { required, found }
        });
        self.require_at_least(manifest.libstdcxx, host.libstdcxx, |required, found| {
            Rejection::CppRuntimeTooOld { required, found }
        });
    }

    fn check_selection(
        &mut self,
        manifest: Option<&Manifest>,
        alternatives: &[Backend],
        host: &HostProfile,
    ) {
        if let Some(selection) = &host.selection {
            let is_selected = match selection {
                Selection::Source => !self.is_prebuilt,
                Selection::Prebuilt => self.is_prebuilt,
                Selection::Backend(backend) => self.backend == *backend,
                Selection::CudaMajor(major) => {
                    Some(self.backend) == selection.backend()
                        && host.toolkit_major(manifest) == Some(*major)
                }
                Selection::Exact(id) => self.id == *id,
            };
            self.require(is_selected, || Rejection::SelectionMismatch {
                selection: format!("OPSMITH_SELECT={selection}"),
            });
            if !matches!(selection, Selection::Source | Selection::Prebuilt) {
                return;
            }
        }
        // Whoever names a GPU architecture must not get another back end unawares.
        let named_by = |backend: &Backend| backend.builder().named_by(host);
        let has_gpu_alternative = alternatives.iter().any(|it| it.description().has_architectures);
        let has_choice = alternatives.iter().any(|backend| *backend != self.backend);
        if has_gpu_alternative
            && has_choice
            && let Some(variable) = Backend::ALL.iter().find_map(named_by)
        {
            self.require(named_by(&self.backend).is_some(), || Rejection::SelectionMismatch {
                selection: variable.to_owned(),
            });
        }
    }
}

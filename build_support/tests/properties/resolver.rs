//! The resolver, on random candidates and machines.

use crate::resolver::*;
use crate::{CandidateRejection, Digest};
use fastrand::Rng;

use super::{ARCHS, GPUS, for_cases, pick, picks};

const TARGET: &str = "x86_64-unknown-linux-gnu";
const VERSIONS: [Version; 4] =
    [Version::new(12, 4), Version::new(12, 8), Version::new(13, 0), Version::new(13, 1)];

fn candidate(rng: &mut Rng, index: usize) -> Candidate {
    let backend = pick(rng, &[Backend::Cuda, Backend::Cuda, Backend::Cuda, Backend::Cpu]);
    let needs = Needs {
        backend,
        plan_digest: Digest::of("now"),
        bindings_digest: None,
        supplied_digest: None,
        features: Vec::new(),
        target_features: Vec::new(),
        supported: Supported::Any,
    };
    let archs = picks(rng, &ARCHS, 1, 4).into_iter();
    let manifest = Manifest {
        format: 1,
        backend,
        plan_digest: Digest::of(pick(rng, &["now", "now", "now", "before"])),
        bindings_digest: None,
        supplied_digest: None,
        features: Vec::new(),
        target_features: Vec::new(),
        cfg: Vec::new(),
        link: Vec::new(),
        target: TARGET.into(),
        os: "linux".into(),
        arch: "x86_64".into(),
        glibc: Some(Version::new(2, pick(rng, &[17, 28, 39]))),
        libstdcxx: None,
        images: archs
            .map(|arch| format!("{}_{arch}", pick(rng, &["sm", "compute"])).parse().unwrap())
            .collect(),
        toolkit: Some(pick(rng, &VERSIONS)),
        rocm: Vec::new(),
        native_only: false,
        uses_cpp: true,
        uses_cudart: true,
        needs_toolkit: rng.bool(),
    };
    Candidate {
        id: index.to_string(),
        needs,
        prebuilt: (rng.u8(..4) > 0).then_some(Prebuilt { manifest, fault: None }),
    }
}

fn host(rng: &mut Rng) -> HostProfile {
    let toolkit = rng.bool().then(|| pick(rng, &VERSIONS));
    let gpus = picks(rng, &GPUS, 0, 2).iter().map(|gpu| gpu.parse().unwrap()).collect();
    HostProfile {
        target: TARGET.into(),
        os: "linux".into(),
        arch: "x86_64".into(),
        glibc: Some(Version::new(2, 36)),
        backends: [Backend::Cpu].into_iter().chain(toolkit.map(|_| Backend::Cuda)).collect(),
        cuda: Some(CudaProfile {
            gpus,
            named_by: rng.bool().then(|| "OPSMITH_ARCH".into()),
            toolkit,
            driver: Some(pick(rng, &VERSIONS)),
        }),
        ..HostProfile::default()
    }
}

/// Whether a CUDA bundle would link and launch, worked out from the hardware's rules alone.
fn would_work(manifest: &Manifest, cuda: &CudaProfile) -> bool {
    let (built_with, driver) = (manifest.toolkit.unwrap(), cuda.driver.unwrap());
    let loads = |image: &&Image| {
        if matches!(image, Image::Ptx(_)) {
            driver >= built_with
        } else {
            driver.major >= built_with.major
        }
    };
    let runs = |gpu: &Capability| {
        manifest.images.iter().filter(loads).any(|image| image.fit(*gpu).is_some())
    };
    let links = cuda
        .toolkit
        .map_or(!manifest.needs_toolkit, |own| own.major == built_with.major && own >= built_with);
    let is_current =
        manifest.plan_digest == Digest::of("now") && manifest.glibc <= Some(Version::new(2, 36));
    is_current && links && !cuda.gpus.is_empty() && cuda.gpus.iter().all(runs)
}

#[test]
fn a_bundle_is_accepted_exactly_if_it_would_work_and_the_order_is_total() {
    let accepted = std::cell::Cell::new(0);
    for_cases(5000, |rng| {
        let mut candidates: Vec<_> =
            (0..rng.usize(1..7)).map(|index| candidate(rng, index)).collect();
        let host = host(rng);
        let (verdicts, cuda) = (resolve(&candidates, &host), host.cuda.as_ref().unwrap());
        assert_eq!(verdicts.len(), candidates.len());
        for verdict in &verdicts {
            let candidate = &candidates[verdict.id.parse::<usize>().unwrap()];
            match (&candidate.prebuilt, verdict.backend) {
                (Some(bundle), Backend::Cuda) => {
                    assert_eq!(
                        verdict.rejections.is_empty(),
                        would_work(&bundle.manifest, cuda),
                        "{verdict:?} on {host:?}"
                    );
                    let is_outdated = verdict
                        .rejections
                        .iter()
                        .any(|r| matches!(r, CandidateRejection::PlanMismatch { .. }));
                    assert_eq!(
                        is_outdated,
                        bundle.manifest.plan_digest != Digest::of("now"),
                        "every reason is collected"
                    );
                    accepted.set(accepted.get() + usize::from(verdict.rejections.is_empty()));
                }
                (_, Backend::Cpu)
                    if cuda.named_by.is_some()
                        && verdicts.iter().any(|v| v.backend == Backend::Cuda) =>
                {
                    assert!(!verdict.rejections.is_empty(), "a named GPU never gives a CPU build");
                }
                _ => {}
            }
        }
        let usable: Vec<_> =
            verdicts.iter().take_while(|verdict| verdict.rejections.is_empty()).collect();
        assert!(verdicts[usable.len()..].iter().all(|verdict| !verdict.rejections.is_empty()));
        assert!(usable.is_sorted_by_key(|verdict| (
            verdict.backend == Backend::Cpu,
            !verdict.is_prebuilt,
            verdict.fit
        )));

        rng.shuffle(&mut candidates);
        let ids = |verdicts: Vec<Verdict>| {
            verdicts.into_iter().map(|verdict| verdict.id).collect::<Vec<_>>()
        };
        assert_eq!(ids(resolve(&candidates, &host)), ids(verdicts));
    });
    assert!(accepted.get() > 100, "the cases must include bundles that work");
}

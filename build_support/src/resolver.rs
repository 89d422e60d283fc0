//! Chooses among prebuilt bundles and back ends, and gives every reason against each candidate.
//!
//! These types may gain fields and variants. Start from a constructor or from `Default`, and then
//! set the fields that you know:
//!
//! ```
//! use opsmith::resolver::{Backend, Candidate, HostProfile, Needs, resolve};
//!
//! let needs = Needs::new(Backend::Cpu, opsmith::Digest::of("the operator"));
//! let mut host = HostProfile::default();
//! host.backends.push(Backend::Cpu);
//! let verdicts = resolve(&[Candidate::new("saxpy".into(), needs, None)], &host);
//! assert!(verdicts[0].rejections.is_empty());
//! ```

pub use crate::backend::Backend;
pub use crate::backend::cuda::CudaProfile;
pub use crate::backend::cuda::arch::{Arch, Capability, Fit, Image, Variant};
pub use crate::backend::rocm::RocmProfile;
pub use crate::backend::rocm::gfx::Gfx;
pub use crate::backend::wgsl::VulkanProfile;
pub use crate::bundle::Manifest;
pub use crate::plan::{ArchList, Cfg, Library, Supported};
pub use crate::resolve::resolver::{
    Candidate, CandidateRejection, HostProfile, Needs, Prebuilt, Selection, Verdict, resolve,
};
pub use crate::sys::version::{Range, Version};

use crate::cargo::Target;
use crate::sys::digest::Digest;

impl Candidate {
    /// A bundle, or a build from source if `prebuilt` is `None`.
    pub fn new(id: String, needs: Needs, prebuilt: Option<Prebuilt>) -> Self {
        Self { id, needs, prebuilt }
    }
}

impl Needs {
    /// An operator that has no bindings, tests no features and supports every GPU.
    pub fn new(backend: Backend, plan_digest: Digest) -> Self {
        let (features, supported) = (Vec::new(), Supported::Any);
        Self {
            backend,
            plan_digest,
            bindings_digest: None,
            supplied_digest: None,
            features,
            target_features: Vec::new(),
            supported,
        }
    }
}

impl Prebuilt {
    /// A bundle whose file has no known fault.
    pub fn new(manifest: Manifest) -> Self {
        Self { manifest, fault: None }
    }
}

impl Manifest {
    /// The manifest of a bundle that meets `needs` on the target of `host`. It lists no GPU code,
    /// no libraries and no versions.
    pub fn for_host(needs: Needs, host: &HostProfile) -> Self {
        let (target, os, arch) = (host.target.clone(), host.os.clone(), host.arch.clone());
        Self { target, os, arch, ..Self::new(needs, &Target::default()) }
    }
}

impl Verdict {
    /// A verdict that finds `candidate` native, with no reason against it.
    pub fn new(candidate: &Candidate) -> Self {
        Self {
            id: candidate.id.clone(),
            backend: candidate.needs.backend,
            is_prebuilt: candidate.prebuilt.is_some(),
            fit: Fit::Native,
            rejections: Vec::new(),
        }
    }
}

impl VulkanProfile {
    /// A device that offers version `api` of Vulkan.
    pub fn new(api: Version) -> Self {
        Self { api }
    }
}

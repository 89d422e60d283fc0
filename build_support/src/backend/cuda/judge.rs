//! Whether CUDA code, from source or from a bundle, suits a machine.

use super::arch::{Capability, Fit, Image, Variant};
use super::fallback::{Architectures, architectures};
use super::images::{self, required_driver};
use crate::backend::Backend;
use crate::bundle::Manifest;
use crate::product::Product;
use crate::resolve::choice::Alternatives;
use crate::resolve::machine::Machine;
use crate::resolver::{CandidateRejection as Rejection, HostProfile, Needs, Verdict};
use crate::sys::error::Result;
use crate::sys::text::strings;
use crate::sys::version::Version;

/// The subject, for [`Machine::depend_on`], of the driver's version.
pub const DRIVER: &str = "driver";

/// NVIDIA GPUs, their driver and the toolkit.
#[derive(Clone, Debug, Default)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default, deny_unknown_fields)
)]
#[non_exhaustive]
pub struct CudaProfile {
    /// The GPUs that the program must run on.
    pub gpus: Vec<Capability>,
    /// The variable that names those, if one does.
    pub named_by: Option<String>,
    /// The installed toolkit.
    pub toolkit: Option<Version>,
    /// The newest CUDA release that the driver supports, as `nvidia-smi` shows it.
    pub driver: Option<Version>,
}

impl CudaProfile {
    /// Describes `machine`, and rules out the bundles of `module` that lack a named variant.
    pub(super) fn probe(module: &mut Alternatives, machine: &Machine) -> Result<Self> {
        let mut cuda = Self::default();
        if let Some(Architectures { selected, .. }) = architectures(&module.operators, machine)? {
            let named = &selected.entries;
            cuda.gpus = named.iter().map(|request| request.arch.capability).collect();
            if let Some(variable) = selected.chosen_by.variable() {
                cuda.named_by = Some(variable.to_owned());
                // Code for 90 runs on a 9.0 GPU, but whoever names 90a wants what only 90a has.
                module.reject_bundles(Backend::Cuda, &|operator, manifest| {
                    let (wanted, _) = images::images(operator, named).unwrap_or_default();
                    let lacking = named.iter().map(|request| request.arch).find(|&arch| {
                        let is_among = |images: &[Image]| images.iter().any(|it| it.arch() == arch);
                        arch.variant != Variant::Plain
                            && is_among(&wanted)
                            && !is_among(&manifest.images)
                    });
                    Some(format!("{} in {variable}", lacking?))
                });
            }
        }
        cuda.toolkit = machine.optional_toolkit()?.map(|toolkit| toolkit.version);
        if module.has_bundles() {
            cuda.driver = machine.driver()?;
            if machine.env.text("OPSMITH_DRIVER").is_none() {
                machine.depend_on(Backend::Cuda, DRIVER);
            }
        }
        Ok(cuda)
    }
}

impl HostProfile {
    /// The major of the toolkit that built a bundle with `manifest`, or else of the installed one.
    pub(crate) fn toolkit_major(&self, manifest: Option<&Manifest>) -> Option<u32> {
        let installed = self.cuda.as_ref().and_then(|cuda| cuda.toolkit);
        Some(manifest.map_or(installed, |manifest| manifest.toolkit)?.major)
    }
}

/// The selected GPUs that an operator supports.
pub fn served(needs: &Needs, host: &HostProfile) -> Vec<Capability> {
    let mut gpus = host.cuda.as_ref().map(|cuda| cuda.gpus.clone()).unwrap_or_default();
    gpus.retain(|gpu| needs.supported.adapt((*gpu).into()).is_some());
    gpus
}

pub fn judge(
    verdict: &mut Verdict,
    needs: &Needs,
    manifest: Option<&Manifest>,
    host: &HostProfile,
) {
    let cuda = host.cuda.clone().unwrap_or_default();
    verdict.require(!cuda.gpus.is_empty(), || Rejection::CudaProfileMissing);
    let served = served(needs, host);
    let serves_some = !served.is_empty() || cuda.gpus.is_empty();
    let Some(manifest) = manifest else {
        return verdict.require(serves_some, || Rejection::CudaGpuArchUnsupported {
            supported: vec![needs.supported.to_string()],
        });
    };

    let best_fit = |gpu: &Capability| {
        let fits = manifest.images.iter().filter_map(|image: &Image| image.fit(*gpu));
        fits.min().filter(|fit| *fit == Fit::Native || !manifest.native_only)
    };
    let worst_fit =
        served.iter().try_fold(Fit::Native, |worst, gpu| Some(worst.max(best_fit(gpu)?)));
    verdict.require(serves_some && worst_fit.is_some(), || Rejection::CudaGpuArchUnsupported {
        supported: strings(&manifest.images),
    });
    verdict.fit = worst_fit.unwrap_or(Fit::Native);

    let Some(built_with) = manifest.toolkit else { return };
    if let Some(toolkit) = cuda.toolkit.filter(|_| manifest.uses_cudart) {
        // Structures differ between majors, and the linker would not notice.
        verdict.require(toolkit.major == built_with.major, || {
            Rejection::CudaToolkitMajorMismatch { required: built_with.major }
        });
        let required = (toolkit.major == built_with.major).then_some(built_with);
        verdict.require_at_least(required, Some(toolkit), |required, found| {
            Rejection::CudaToolkitTooOld { required, found }
        });
    }
    let required = required_driver(built_with, verdict.fit);
    verdict.require_at_least(Some(required), cuda.driver, |required, found| {
        Rejection::CudaDriverTooOld { required, found }
    });
}

/// Says if this machine's driver is too old for a product.
pub fn unloadable(product: &Product, machine: &Machine) -> Result<Option<String>> {
    let (name, images) = (&product.operator.name, &product.manifest.images);
    let is_only_ptx = images.iter().all(|image| matches!(image, Image::Ptx(_)));
    let (fit, code) = if is_only_ptx { (Fit::Ptx, "PTX") } else { (Fit::Native, "machine code") };
    let is_in_doubt = !images.is_empty() && (is_only_ptx || machine.knows_its_driver());
    let (Some(toolkit), true) = (product.manifest.toolkit, is_in_doubt) else { return Ok(None) };
    let Some(driver) = machine.driver()?.filter(|driver| *driver < required_driver(toolkit, fit))
    else {
        return Ok(None);
    };
    let otherwise = match driver >= required_driver(toolkit, Fit::Native) {
        true => {
            ", or build machine code (`output = \"fatbin\"`, or an architecture without -virtual)"
        }
        false => "",
    };
    Ok(Some(format!(
        "this machine cannot load operator `{name}`: its {code} is from CUDA {toolkit}, and the driver supports up to {driver}\n\
         help: update the driver, or set CUDA_HOME to a toolkit no newer than {driver}{otherwise}"
    )))
}

//! The `wgsl` back end: one shader, translated for Metal and Vulkan. It needs the Cargo feature `wgsl`.

mod devices;
#[cfg(feature = "wgsl")]
pub mod settings;
#[cfg(feature = "wgsl")]
mod translate;

use std::path::Path;

#[cfg(feature = "wgsl")]
use settings::KEYS;

use super::{Backend, Builder, Description, Job};
use crate::bundle::Manifest;
use crate::engine::unit::Unit;
use crate::product::Embedded;
use crate::resolve::choice::Alternatives;
use crate::resolve::machine::Machine;
use crate::resolver::{CandidateRejection, HostProfile, Needs, Selection, Verdict};
use crate::sys::error::Result;
use crate::sys::text::strings;
use crate::sys::version::Version;

// Without the feature these tables go unchecked. The lock records them as written either way.
#[cfg(not(feature = "wgsl"))]
crate::plan::key::keys! { KEYS:
    /// How a WGSL shader is translated.
    WGSL = "wgsl": crate::plan::key::Kind::Custom("{}");
    /// The Metal output of a WGSL shader.
    METAL = "metal": crate::plan::key::Kind::Custom("{}");
    /// The SPIR-V output of a WGSL shader.
    SPIRV = "spirv": crate::plan::key::Kind::Custom("{}");
}

const VULKAN: &str = "vulkan";

/// A Vulkan device.
#[derive(Clone, Debug)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(deny_unknown_fields)
)]
#[non_exhaustive]
pub struct VulkanProfile {
    /// The version of Vulkan that it offers.
    pub api: Version,
}

pub struct Wgsl;

impl Builder for Wgsl {
    fn description(&self) -> &'static Description {
        &Description {
            keys: KEYS,
            extensions: &["wgsl"],
            compiles_sources: false,
            is_enabled: cfg!(feature = "wgsl"),
            ..Description::USUAL
        }
    }

    #[cfg(feature = "wgsl")]
    fn check_settings(&self, operator: &crate::plan::Operator) -> Result<()> {
        settings::WgslPolicy::of(operator).map(drop)
    }

    fn probe(
        &self,
        _: &mut Alternatives,
        machine: &Machine,
        host: &mut HostProfile,
    ) -> Result<bool> {
        let api = match machine.env.text("OPSMITH_VULKAN").as_deref() {
            Some("none") => None,
            Some(_) => machine.env.parse("OPSMITH_VULKAN")?,
            None if machine.target.is_cross() => None,
            None => {
                machine.depend_on(Backend::Wgsl, VULKAN);
                devices::vulkan()
            }
        };
        host.vulkan = api.map(|api| VulkanProfile { api });
        Ok(self.description().is_enabled)
    }

    fn detect(&self, subject: &str, _: &Machine) -> Vec<String> {
        if subject == VULKAN { strings(devices::vulkan()) } else { Vec::new() }
    }

    /// Alone it builds anywhere. Among alternatives it must be able to run.
    fn judge(
        &self,
        verdict: &mut Verdict,
        _: &Needs,
        _: Option<&Manifest>,
        alternatives: &[Backend],
        host: &HostProfile,
    ) {
        let is_alone = alternatives.iter().all(|other| *other == Backend::Wgsl);
        let has_metal = ["macos", "ios"].contains(&host.os.as_str());
        let is_asked_for = host.selection == Some(Selection::Backend(Backend::Wgsl));
        verdict.require(is_alone || has_metal || is_asked_for || host.vulkan.is_some(), || {
            CandidateRejection::VulkanProfileMissing
        });
    }

    #[cfg(feature = "wgsl")]
    fn embed<'a>(&self, job: Job<'a>, dir: &Path, _: bool) -> Result<(Embedded, Option<Unit<'a>>)> {
        Ok((translate::embed(job, dir)?, None))
    }

    #[cfg(not(feature = "wgsl"))]
    fn embed<'a>(&self, job: Job<'a>, _: &Path, _: bool) -> Result<(Embedded, Option<Unit<'a>>)> {
        Err(crate::resolve::refusal::needs_feature(job.operator))
    }
}

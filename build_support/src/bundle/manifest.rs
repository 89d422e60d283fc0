//! What an operator was built from and for.

use crate::backend::Backend;
use crate::backend::cuda::arch::Image;
use crate::backend::cuda::images;
use crate::backend::rocm::gfx::Gfx;
use crate::cargo::Target;
use crate::lock::{self, LockedBundle};
use crate::plan::{Cfg, Library};
use crate::resolver::Needs;
use crate::sys::digest::Digest;
use crate::sys::document::{Node, inline, quoted, quoted_list};
use crate::sys::error::Result;
use crate::sys::text::strings;
use crate::sys::version::Version;

/// What an operator was built from and for.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Manifest {
    /// The version of the bundle format.
    pub format: u32,
    /// What compiled it.
    pub backend: Backend,
    /// The operator's digest in the lock.
    pub plan_digest: Digest,
    /// The digest of the operator's bindings, if it has any.
    pub bindings_digest: Option<Digest>,
    /// The enabled features among those that its `when` blocks test, sorted.
    pub features: Vec<String>,
    /// The cfgs that the conditions in force set.
    pub cfg: Vec<Cfg>,
    /// The libraries that the conditions in force link.
    pub link: Vec<Library>,
    /// Cargo's target triple.
    pub target: String,
    /// The target's `target_os`.
    pub os: String,
    /// The target's `target_arch`.
    pub arch: String,
    /// The glibc that it was compiled against.
    pub glibc: Option<Version>,
    /// The GCC release of the libstdc++ that it was compiled against.
    pub libstdcxx: Option<Version>,
    /// The CUDA toolkit that compiled it.
    pub toolkit: Option<Version>,
    /// Its CUDA code.
    pub images: Vec<Image>,
    /// Its ROCm code.
    pub rocm: Vec<Gfx>,
    /// Whether some sources were compiled for only some images, so that no other GPU is sure to run it.
    pub native_only: bool,
    /// Whether it has C++ code, and so needs the C++ runtime.
    pub uses_cpp: bool,
    /// Whether it calls the CUDA runtime.
    pub uses_cudart: bool,
    /// Whether linking it takes libraries of the back end that the bundle does not carry.
    pub needs_toolkit: bool,
}

impl Manifest {
    /// The manifest of an operator that has no code yet.
    pub(crate) fn new(needs: Needs, target: &Target) -> Self {
        Self {
            format: super::FORMAT,
            backend: needs.backend,
            plan_digest: needs.plan_digest,
            bindings_digest: needs.bindings_digest,
            features: needs.features,
            cfg: Vec::new(),
            link: Vec::new(),
            target: target.triple.clone(),
            os: target.os.clone(),
            arch: target.arch.clone(),
            glibc: None,
            libstdcxx: None,
            toolkit: None,
            images: Vec::new(),
            rocm: Vec::new(),
            native_only: false,
            uses_cpp: false,
            uses_cudart: false,
            needs_toolkit: false,
        }
    }

    /// The generated module's `ARCHS`.
    pub(crate) fn architectures(&self) -> Vec<String> {
        [images::names(&self.images), strings(&self.rocm)].concat()
    }

    pub(crate) fn of_locked(bundle: &LockedBundle) -> Result<Self> {
        let document = Node::parse(lock::FILE, format!("manifest = {}", bundle.manifest))?;
        let manifest = Self::read(document.open_table()?.required("manifest")?);
        manifest.map_err(|error| {
            error
                .help(format!("run `cargo opsmith pack` again, or remove the bundle {}", bundle.id))
        })
    }

    pub(super) fn read(node: &Node) -> Result<Self> {
        let table = node.open_table()?;
        Ok(Self {
            format: table.required("format")?.integer()?,
            backend: table.required("backend")?.parsed()?,
            plan_digest: table.required("plan_digest")?.parsed()?,
            bindings_digest: table.optional("bindings_digest", Node::parsed)?,
            features: table.list("features", Node::string)?,
            cfg: table.list("cfg", Node::parsed)?,
            link: table.list("link", Node::parsed)?,
            target: table.required("target")?.string()?,
            os: table.required("os")?.string()?,
            arch: table.required("arch")?.string()?,
            glibc: table.optional("glibc", Node::parsed)?,
            libstdcxx: table.optional("libstdcxx", Node::parsed)?,
            toolkit: table.optional("toolkit", Node::parsed)?,
            images: table.list("images", Node::parsed)?,
            rocm: table.list("rocm", Node::parsed)?,
            native_only: table.flag("native_only")?,
            uses_cpp: table.flag("uses_cpp")?,
            uses_cudart: table.flag("uses_cudart")?,
            needs_toolkit: table.flag("needs_toolkit")?,
        })
    }

    /// Keys and TOML values, sorted, without those that are absent, empty or false.
    pub(super) fn entries(&self) -> Vec<(&'static str, String)> {
        let optional = |value: Option<Version>| value.map(quoted).unwrap_or_default();
        let mut entries = vec![
            ("format", self.format.to_string()),
            ("backend", quoted(self.backend)),
            ("plan_digest", quoted(self.plan_digest)),
            ("bindings_digest", self.bindings_digest.map(quoted).unwrap_or_default()),
            ("features", quoted_list(&self.features)),
            ("cfg", quoted_list(&self.cfg)),
            ("link", quoted_list(&self.link)),
            ("target", quoted(&self.target)),
            ("os", quoted(&self.os)),
            ("arch", quoted(&self.arch)),
            ("glibc", optional(self.glibc)),
            ("libstdcxx", optional(self.libstdcxx)),
            ("toolkit", optional(self.toolkit)),
            ("images", quoted_list(&self.images)),
            ("rocm", quoted_list(&self.rocm)),
            ("native_only", self.native_only.to_string()),
            ("uses_cpp", self.uses_cpp.to_string()),
            ("uses_cudart", self.uses_cudart.to_string()),
            ("needs_toolkit", self.needs_toolkit.to_string()),
        ];
        entries.retain(|(_, value)| !["", "[]", "false"].contains(&value.as_str()));
        entries.sort();
        entries
    }

    /// As the lock copies it.
    pub(crate) fn to_inline(&self) -> String {
        inline(self.entries())
    }
}

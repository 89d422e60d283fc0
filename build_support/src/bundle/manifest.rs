//! A product's manifest, and its TOML form in bundles and in the lock.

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
    /// The back end that compiled the operator.
    pub backend: Backend,
    /// The operator's digest in the lock.
    pub plan_digest: Digest,
    /// The digest of the operator's bindings, if it has any.
    pub bindings_digest: Option<Digest>,
    /// The digest of its supplied files and computed defines, if it takes any.
    pub supplied_digest: Option<Digest>,
    /// The enabled features among those that its `when` blocks test, sorted.
    pub features: Vec<String>,
    /// The enabled target features among those that its `when` blocks test, sorted.
    pub target_features: Vec<String>,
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
        let mut manifest = Self::empty(super::FORMAT, needs.backend, needs.plan_digest);
        manifest.bindings_digest = needs.bindings_digest;
        manifest.supplied_digest = needs.supplied_digest;
        manifest.features = needs.features;
        manifest.target_features = needs.target_features;
        manifest.target = target.triple.clone();
        manifest.os = target.os.clone();
        manifest.arch = target.arch.clone();
        manifest
    }

    fn empty(format: u32, backend: Backend, plan_digest: Digest) -> Self {
        Self {
            format,
            backend,
            plan_digest,
            bindings_digest: None,
            supplied_digest: None,
            features: Vec::new(),
            target_features: Vec::new(),
            cfg: Vec::new(),
            link: Vec::new(),
            target: String::new(),
            os: String::new(),
            arch: String::new(),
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

    /// The `ARCHS` of the generated Rust module.
    pub(crate) fn architectures(&self) -> Vec<String> {
        let mut names = images::names(&self.images);
        names.append(&mut strings(&self.rocm));
        names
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
        let mut manifest = Self::empty(
            table.required("format")?.integer()?,
            table.required("backend")?.parsed()?,
            table.required("plan_digest")?.parsed()?,
        );
        manifest.bindings_digest = table.optional("bindings_digest", Node::parsed)?;
        manifest.supplied_digest = table.optional("supplied_digest", Node::parsed)?;
        manifest.features = table.list("features", Node::string)?;
        manifest.target_features = table.list("target_features", Node::string)?;
        manifest.cfg = table.list("cfg", Node::parsed)?;
        manifest.link = table.list("link", Node::parsed)?;
        manifest.target = table.required("target")?.string()?;
        manifest.os = table.required("os")?.string()?;
        manifest.arch = table.required("arch")?.string()?;
        manifest.glibc = table.optional("glibc", Node::parsed)?;
        manifest.libstdcxx = table.optional("libstdcxx", Node::parsed)?;
        manifest.toolkit = table.optional("toolkit", Node::parsed)?;
        manifest.images = table.list("images", Node::parsed)?;
        manifest.rocm = table.list("rocm", Node::parsed)?;
        manifest.native_only = table.flag("native_only")?;
        manifest.uses_cpp = table.flag("uses_cpp")?;
        manifest.uses_cudart = table.flag("uses_cudart")?;
        manifest.needs_toolkit = table.flag("needs_toolkit")?;
        Ok(manifest)
    }

    /// The keys in alphabetical order, with their TOML values. Absent, empty and false values are left out.
    pub(super) fn entries(&self) -> Vec<(&'static str, String)> {
        let optional = |value: Option<Version>| value.map(quoted).unwrap_or_default();
        let mut entries = Vec::new();
        let mut add = |key, value: String| {
            if !matches!(value.as_str(), "" | "[]" | "false") {
                entries.push((key, value));
            }
        };
        add("arch", quoted(&self.arch));
        add("backend", quoted(self.backend));
        add("bindings_digest", self.bindings_digest.map(quoted).unwrap_or_default());
        add("cfg", quoted_list(&self.cfg));
        add("features", quoted_list(&self.features));
        add("format", self.format.to_string());
        add("glibc", optional(self.glibc));
        add("images", quoted_list(&self.images));
        add("libstdcxx", optional(self.libstdcxx));
        add("link", quoted_list(&self.link));
        add("native_only", self.native_only.to_string());
        add("needs_toolkit", self.needs_toolkit.to_string());
        add("os", quoted(&self.os));
        add("plan_digest", quoted(self.plan_digest));
        add("rocm", quoted_list(&self.rocm));
        add("supplied_digest", self.supplied_digest.map(quoted).unwrap_or_default());
        add("target", quoted(&self.target));
        add("target_features", quoted_list(&self.target_features));
        add("toolkit", optional(self.toolkit));
        add("uses_cpp", self.uses_cpp.to_string());
        add("uses_cudart", self.uses_cudart.to_string());
        entries
    }

    /// The manifest as an inline table, which is how the lock holds it.
    pub(crate) fn to_inline(&self) -> String {
        inline(self.entries())
    }
}

//! `[operator.NAME]`: sources that are built and linked together.

use std::collections::{BTreeMap, BTreeSet};

use super::architecture::{self, Architecture};
use super::bindings::BindingOptions;
use super::compiler::{self, CcPolicy, NvccPolicy};
use super::opencl::{self, OpenclPolicy};
use super::path::{Pattern, SourcePath};
use super::when::{Cfg, Effects, Library, When};
use crate::base::document::{Node, Table, quoted, quoted_list};
use crate::base::error::{Error, Result};
use crate::base::text::{identifier, is_identifier, serde_as_text, words};

const KEYS: &[&str] = &[
    "sources",
    "exclude",
    "headers",
    "include_dirs",
    "defines",
    "bindings",
    "output",
    "archive_file",
    "state_group",
    "feature",
    "link",
    "cfg",
    "cudart",
    "backend",
    "provides",
    "upstream",
    "architecture",
    "nvcc",
    "cc",
    "opencl",
    "wgsl",
    "metal",
    "spirv",
    "when",
];

words! {
    /// What compiles an operator, in order of preference among alternatives.
    pub enum Backend {
        /// NVIDIA GPUs, through nvcc.
        Cuda = "cuda",
        /// AMD GPUs, through hipcc.
        Rocm = "rocm",
        /// Metal and Vulkan, translated from WGSL.
        Wgsl = "wgsl",
        /// OpenCL C, which the driver compiles at run time.
        Opencl = "opencl",
        /// C and C++ for the processor.
        Cpu = "cpu",
    }
}

serde_as_text!(Backend);

impl Backend {
    /// The extensions of the sources that it compiles.
    pub(crate) fn extensions(self) -> &'static [&'static str] {
        match self {
            Self::Cuda => &["cu", "c", "cc", "cpp", "cxx"],
            Self::Rocm => &["hip", "cu", "c", "cc", "cpp", "cxx"],
            Self::Wgsl => &["wgsl"],
            Self::Opencl => &["cl"],
            Self::Cpu => &["c", "cc", "cpp", "cxx"],
        }
    }
}

words! {
    pub enum Output {
        Archive = "archive",
        Ptx = "ptx",
        Cubin = "cubin",
        Fatbin = "fatbin",
    }
}

words! {
    pub enum Cudart {
        Static = "static",
        Shared = "shared",
        None = "none",
    }
}

/// Where an operator's sources came from.
#[derive(Clone, Debug)]
pub struct Upstream {
    pub repository: String,
    pub revision: String,
    pub license: String,
}

#[derive(Clone)]
pub struct Operator {
    pub name: String,
    pub backend: Backend,
    pub provides: Option<String>,
    pub feature: Option<String>,
    pub always: Effects,
    pub when: Vec<When>,
    pub headers: Vec<Pattern>,
    pub include_dirs: Vec<SourcePath>,
    pub bindings: Option<SourcePath>,
    pub binding_options: BindingOptions,
    pub output: Output,
    /// The archive's file name, without `lib` and `.a`.
    pub archive_name: Library,
    /// Operators with the same one have their inline functions, templates and statics in common.
    pub state_group: Option<String>,
    pub cudart: Cudart,
    pub upstream: Vec<Upstream>,
    pub architecture: Architecture,
    pub nvcc: NvccPolicy,
    pub cc: CcPolicy,
    pub opencl: OpenclPolicy,
    #[cfg(feature = "wgsl")]
    pub wgsl: super::wgsl::WgslPolicy,
    /// Every setting as the lock records it, in canonical TOML.
    pub settings: BTreeMap<String, String>,
}

impl Operator {
    pub(super) fn read(name: &str, node: &Node, package: &str) -> Result<Self> {
        let table = node.table(KEYS)?;
        let name = check_module_name(name).map_err(|error| node.locate(error))?;
        let nvcc = NvccPolicy::read(table.table("nvcc", compiler::NVCC_KEYS)?)?;
        let backend = table.optional("backend", Node::parsed)?.unwrap_or(Backend::Cuda);
        let output = table.optional("output", Node::parsed)?.unwrap_or(Output::Archive);
        let links_cudart = backend == Backend::Cuda && output == Output::Archive;
        let cudart = table.optional("cudart", Node::parsed)?.unwrap_or(Cudart::Static);
        let default_archive = Library(format!("{package}-{}", identifier(&name)));
        let (bindings, binding_options) = BindingOptions::read(table.get("bindings"))?;
        let mut operator = Self {
            backend,
            provides: table
                .optional("provides", |n| check_module_name(n.text()?).map_err(|e| n.locate(e)))?,
            feature: table.optional("feature", Node::string)?,
            always: Effects::read(table)?,
            when: table.list("when", When::read)?,
            headers: table.list("headers", Node::parsed)?,
            include_dirs: table.list("include_dirs", read_include_dir)?,
            bindings,
            binding_options,
            output,
            archive_name: table
                .optional("archive_file", read_archive_name)?
                .unwrap_or(default_archive),
            state_group: table.optional("state_group", Node::string)?,
            cudart: if links_cudart { cudart } else { Cudart::None },
            upstream: table.list("upstream", read_upstream)?,
            architecture: Architecture::read(table.table("architecture", architecture::KEYS)?)?,
            cc: CcPolicy::read(table.table("cc", compiler::CC_KEYS)?, &nvcc)?,
            opencl: OpenclPolicy::read(table.table("opencl", opencl::KEYS)?)?,
            #[cfg(feature = "wgsl")]
            wgsl: super::wgsl::WgslPolicy::read(table)?,
            nvcc,
            name,
            settings: BTreeMap::new(),
        };
        operator.check(table)?;
        operator.settings = operator.spell_settings(node)?;
        Ok(operator)
    }

    fn check(&self, table: Table) -> Result<()> {
        let (problem, remedy) = if self.effects().all(|effects| effects.sources.is_empty()) {
            ("has no sources", "add `sources = [\"kernels/*.cu\"]`")
        } else if self.output != Output::Archive && self.backend != Backend::Cuda {
            ("has an `output` that only the cuda back end makes", "remove `output`")
        } else if self.output != Output::Archive && self.nvcc.rdc {
            ("has `nvcc.rdc`, which needs an archive to link into", "remove `output` or `nvcc.rdc`")
        } else {
            return Ok(());
        };
        Err(table.locate(Error::new(format!("operator `{}` {problem}", self.name)).help(remedy)))
    }

    fn spell_settings(&self, node: &Node) -> Result<BTreeMap<String, String>> {
        let mut settings = BTreeMap::from([
            ("upstream_sources", "[]".to_owned()),
            ("architecture", "{  }".to_owned()),
            ("include_dirs", quoted_list(&self.include_dirs)),
            ("defines", quoted_list(&self.always.defines)),
            ("nvcc_policy", self.nvcc.to_toml()),
            ("archive_file", quoted(format!("lib{}.a", self.archive_name))),
        ]);
        for (key, value) in node.entries()? {
            let key = match key {
                "include_dirs" | "defines" | "nvcc" | "archive_file" => continue,
                "upstream" => "upstream_sources",
                "headers" => "extra_headers",
                _ => key,
            };
            settings.insert(key, value.to_string());
        }
        Ok(settings.into_iter().map(|(key, value)| (key.to_owned(), value)).collect())
    }

    /// The name of its generated Rust module.
    pub fn module(&self) -> String {
        identifier(self.provides.as_ref().unwrap_or(&self.name))
    }

    /// The unconditional settings, then those of each `when` block.
    pub fn effects(&self) -> impl Iterator<Item = &Effects> {
        [&self.always].into_iter().chain(self.when.iter().map(|when| &when.effects))
    }

    /// The cfgs that say that it was built: for its own name, and for the one it provides.
    pub fn marker_cfgs(&self) -> [Cfg; 2] {
        [identifier(&self.name), self.module()]
            .map(|name| Cfg { name: format!("has_{name}"), value: None })
    }

    /// The features that its `when` blocks test.
    pub fn tested_features(&self) -> BTreeSet<&String> {
        self.when
            .iter()
            .flat_map(|when| when.tests.feature.iter().chain(&when.not.feature))
            .collect()
    }

    /// The outside trees that it names.
    pub fn trees(&self) -> BTreeSet<&str> {
        let paths = self.include_dirs.iter().chain(&self.bindings).filter_map(SourcePath::tree);
        paths.chain(self.headers.iter().filter_map(Pattern::tree)).collect()
    }
}

fn check_module_name(name: &str) -> Result<String> {
    let module = name.replace('-', "_");
    if is_identifier(&module) && !["_", "self", "Self", "super", "crate"].contains(&module.as_str())
    {
        return Ok(name.to_owned());
    }
    Err(Error::new(format!("{name:?} cannot name a Rust module"))
        .help("use letters, digits and `_`, starting with a letter"))
}

fn read_include_dir(node: &Node) -> Result<SourcePath> {
    let dir: SourcePath = node.parsed()?;
    dir.check_for_command_line().map_err(|error| node.locate(error))?;
    Ok(dir)
}

fn read_archive_name(node: &Node) -> Result<Library> {
    let file = node.text()?;
    let name = file.strip_suffix(".lib").or_else(|| file.strip_prefix("lib")?.strip_suffix(".a"));
    name.and_then(|name| name.parse().ok())
        .ok_or_else(|| node.expected("a file name such as \"libkernels.a\""))
}

fn read_upstream(node: &Node) -> Result<Upstream> {
    let table = node.table(&["repository", "revision", "license"])?;
    let field = |key| table.required(key)?.string();
    Ok(Upstream {
        repository: field("repository")?,
        revision: field("revision")?,
        license: field("license")?,
    })
}

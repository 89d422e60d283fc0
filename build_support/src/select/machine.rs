//! The facts about this machine that selection needs. Each is found once, and only if asked for.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::architectures::{Origin, Selected, first_of_each_major};
use super::devices::{self, Detected};
use super::host::{HostCompiler, Language, Runtime};
use super::opencl::Checker;
use super::rocm::{self, Rocm};
use super::toolchain::Toolchain;
use super::toolkit::{self, Toolkit};
use crate::base::arch::{ArchList, Gfx, Request};
use crate::base::cache::Cache;
use crate::base::env::Env;
use crate::base::error::{Error, Result};
use crate::base::package::Target;
use crate::base::text::{strings, words};
use crate::base::version::Version;

/// The first architecture variable that names any, and its value.
pub fn named_architectures(env: &Env) -> Result<Option<(&'static str, ArchList)>> {
    for variable in ["OPSMITH_ARCH", "CUDA_COMPUTE_CAP", "CUDAARCHS"] {
        // CMake's way to name none.
        if variable == "CUDAARCHS" && !env.is_on(variable) {
            continue;
        }
        if let Some(list) = env.parse(variable)?.filter(|list| *list != ArchList::default()) {
            return Ok(Some((variable, list)));
        }
    }
    Ok(None)
}

words! {
    /// Something about this machine's GPUs that a build can depend on.
    pub enum Hardware {
        NvidiaGpus = "nvidia-gpus",
        NvidiaDriver = "nvidia-driver",
        AmdGpus = "amd-gpus",
        Vulkan = "vulkan",
    }
}

pub struct Machine<'a> {
    pub env: &'a Env,
    pub target: &'a Target,
    pub cache: &'a Cache,
    toolkit: OnceLock<Result<Option<Toolkit>>>,
    rocm: OnceLock<Result<Rocm>>,
    opencl: OnceLock<Result<Option<Checker>>>,
    c: OnceLock<Result<HostCompiler>>,
    cpp: OnceLock<Result<HostCompiler>>,
    gpus: OnceLock<Detected>,
    driver: OnceLock<Option<Version>>,
    amd_gpus: OnceLock<Vec<Gfx>>,
    vulkan: OnceLock<Option<Version>>,
    runtime: OnceLock<Runtime>,
}

fn once<T>(cell: &OnceLock<Result<T>>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(find).as_ref().map_err(Error::clone)
}

impl<'a> Machine<'a> {
    pub fn new(env: &'a Env, target: &'a Target, cache: &'a Cache) -> Self {
        Self {
            env,
            target,
            cache,
            toolkit: OnceLock::new(),
            rocm: OnceLock::new(),
            opencl: OnceLock::new(),
            c: OnceLock::new(),
            cpp: OnceLock::new(),
            gpus: OnceLock::new(),
            driver: OnceLock::new(),
            amd_gpus: OnceLock::new(),
            vulkan: OnceLock::new(),
            runtime: OnceLock::new(),
        }
    }

    /// The toolkit, if there is one. One that is named but missing, or broken, is an error.
    pub fn optional_toolkit(&self) -> Result<Option<&Toolkit>> {
        let probe = |located| {
            Toolkit::probe(&located, self.env, self.target, self.cache)
                .map_err(|error| self.env.blame_temp_dir(error))
        };
        once(&self.toolkit, || toolkit::locate(self.env)?.map(probe).transpose())
            .map(Option::as_ref)
    }

    pub fn toolkit(&self) -> Result<&Toolkit> {
        self.optional_toolkit()?.ok_or_else(toolkit::not_found)
    }

    /// The toolkit, if this build has had reason to look at it.
    pub fn toolkit_if_used(&self) -> Option<&Toolkit> {
        self.toolkit.get()?.as_ref().ok()?.as_ref()
    }

    /// Every toolchain that this build has looked at.
    pub fn toolchains(&self) -> Vec<&Toolchain> {
        let compilers = [&self.c, &self.cpp]
            .into_iter()
            .flat_map(OnceLock::get)
            .flatten()
            .map(|found| &found.toolchain);
        let rocm = self.rocm.get().into_iter().flatten().map(|rocm| &rocm.toolchain);
        let toolchains =
            compilers.chain(rocm).chain(self.toolkit_if_used().map(|toolkit| &toolkit.toolchain));
        let checker = self.opencl.get().into_iter().flatten().flatten();
        toolchains.chain(checker.map(|checker| &checker.toolchain)).collect()
    }

    pub fn hipcc(&self) -> Result<PathBuf> {
        rocm::locate(self.env)?.ok_or_else(rocm::not_found)
    }

    pub fn rocm(&self, gfx: &Gfx) -> Result<&Rocm> {
        once(&self.rocm, || Rocm::probe(self.hipcc()?, gfx, self.env, self.target, self.cache))
    }

    pub fn opencl_checker(&self) -> Result<Option<&Checker>> {
        once(&self.opencl, || Checker::find(self.env, self.cache)).map(Option::as_ref)
    }

    pub fn compiler(&self, language: Language) -> Result<&HostCompiler> {
        let cell = if language == Language::C { &self.c } else { &self.cpp };
        once(cell, || HostCompiler::find(language, self.env, self.target, self.cache))
    }

    pub fn runtime(&self) -> Runtime {
        *self.runtime.get_or_init(|| {
            self.compiler(Language::Cpp).map(|cpp| cpp.runtime(self.env)).unwrap_or_default()
        })
    }

    /// The newest CUDA release that the driver of the machine that will run the program supports.
    pub fn driver(&self) -> Result<Option<Version>> {
        Ok(self.env.parse("OPSMITH_DRIVER")?.or_else(|| self.installed_driver()))
    }

    fn installed_driver(&self) -> Option<Version> {
        let detect = || if self.target.is_cross() { None } else { devices::cuda_driver(self.env) };
        *self.driver.get_or_init(detect)
    }

    /// Whether [`Self::driver`] is worth its time to a build that does not depend on it: the
    /// driver was named, or the program is for the GPUs that were found here.
    pub fn knows_its_driver(&self) -> bool {
        self.env.text("OPSMITH_DRIVER").is_some() || self.gpus.get().is_some_and(Result::is_ok)
    }

    pub fn vulkan(&self) -> Result<Option<Version>> {
        match self.env.text("OPSMITH_VULKAN").as_deref() {
            Some("none") => Ok(None),
            Some(_) => self.env.parse("OPSMITH_VULKAN"),
            None => {
                Ok(self.vulkan.get_or_init(devices::vulkan).filter(|_| !self.target.is_cross()))
            }
        }
    }

    pub fn named(&self) -> Result<Option<(&'static str, ArchList)>> {
        named_architectures(self.env)
    }

    /// What this build has asked about so far.
    pub fn hardware_asked(&self) -> Vec<Hardware> {
        let asked = [
            (Hardware::NvidiaGpus, self.gpus.get().is_some()),
            (Hardware::NvidiaDriver, self.driver.get().is_some()),
            (Hardware::AmdGpus, self.amd_gpus.get().is_some()),
            (Hardware::Vulkan, self.vulkan.get().is_some()),
        ];
        let asked = asked.into_iter().filter(|(_, was)| *was && !self.target.is_cross());
        asked.map(|(hardware, _)| hardware).collect()
    }

    /// What this machine has, as one word.
    pub fn describe(&self, hardware: Hardware) -> String {
        let found = match hardware {
            Hardware::NvidiaGpus => strings(self.cuda_gpus().iter().flatten()),
            Hardware::NvidiaDriver => strings(self.installed_driver()),
            Hardware::AmdGpus => strings(self.rocm_gpus()),
            Hardware::Vulkan => strings(*self.vulkan.get_or_init(devices::vulkan)),
        };
        if found.is_empty() { "none".into() } else { found.join(",") }
    }

    pub fn cuda_gpus(&self) -> &Detected {
        self.gpus.get_or_init(|| {
            if self.target.is_cross() {
                return Err(vec![format!(
                    "this machine's GPUs say nothing about the target {}",
                    self.target.triple
                )]);
            }
            let toolkit = self.optional_toolkit().ok().flatten();
            let query = toolkit.map(|toolkit| toolkit.program("__nvcc_device_query"));
            devices::cuda_gpus(&devices::cuda_probes(query), self.env)
        })
    }

    fn rocm_gpus(&self) -> Vec<Gfx> {
        if self.target.is_cross() {
            Vec::new()
        } else {
            self.amd_gpus
                .get_or_init(|| devices::rocm_gpus(Path::new(devices::ROCM_TOPOLOGY)))
                .clone()
        }
    }

    /// The CUDA architectures to build for: those named, else those present, else `fallback`.
    pub fn cuda_architectures(
        &self,
        fallback: Option<&ArchList>,
    ) -> Result<Option<Selected<Request>>> {
        let present = || self.cuda_gpus().iter().flatten().map(|gpu| Request::from(*gpu)).collect();
        self.select(fallback, present, |list| {
            let mut capabilities = Vec::new();
            if list.all {
                capabilities.extend(&self.toolkit()?.capabilities);
            } else if list.all_major {
                capabilities.extend(first_of_each_major(&self.toolkit()?.capabilities));
            }
            Ok(capabilities.into_iter().map(Request::from).chain(list.cuda.clone()).collect())
        })
    }

    pub fn rocm_architectures(&self, fallback: Option<&ArchList>) -> Result<Option<Selected<Gfx>>> {
        self.select(fallback, || self.rocm_gpus(), |list| Ok(list.rocm.clone()))
    }

    fn select<T: Ord>(
        &self,
        fallback: Option<&ArchList>,
        present: impl Fn() -> Vec<T>,
        listed: impl Fn(&ArchList) -> Result<Vec<T>>,
    ) -> Result<Option<Selected<T>>> {
        let selected = |mut entries: Vec<T>, origin| {
            entries.sort();
            entries.dedup();
            (!entries.is_empty()).then_some(Selected { entries, origin })
        };
        let expand = |list: &ArchList| {
            Result::Ok(
                listed(list)?
                    .into_iter()
                    .chain(list.native.then(&present).into_iter().flatten())
                    .collect(),
            )
        };
        if let Some((variable, list)) = self.named()? {
            if list.native && self.cuda_gpus().is_err() && self.rocm_gpus().is_empty() {
                return Err(
                    self.no_gpu(format!("{variable} asks for `native`, and no GPU was found"))
                );
            }
            if let Some(named) = selected(expand(&list)?, Origin::Variable(variable)) {
                return Ok(Some(named));
            }
        }
        match (selected(present(), Origin::Present), fallback) {
            (None, Some(list)) => Ok(selected(expand(list)?, Origin::Fallback)),
            (found, _) => Ok(found),
        }
    }

    /// An error that lists what each probe for a GPU said.
    pub fn no_gpu(&self, message: String) -> Error {
        Error::new(message).details(self.cuda_gpus().as_ref().err().into_iter().flatten()).help(
            "set OPSMITH_ARCH to the GPUs that will run the program, as in OPSMITH_ARCH=80,90",
        )
    }
}

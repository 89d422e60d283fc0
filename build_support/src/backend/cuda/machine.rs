//! What the machine has of CUDA: a toolkit, GPUs and a driver. Each is looked for once.

use std::sync::OnceLock;

use super::arch::Request;
use super::devices::{self, Detected};
use super::images::first_of_each_major;
use super::supported::requests;
use super::toolkit::{self, Toolkit};
use crate::backend::Backend;
use crate::plan::ArchList;
use crate::resolve::machine::{GPUS, Machine, Selected, once};
use crate::sys::collections::CollectVec;
use crate::sys::error::{Error, Result};
use crate::sys::version::Version;

/// In a list of architectures, every one that the toolkit builds.
pub const ALL: &str = "all";
/// In a list of architectures, the first of each major that the toolkit builds.
pub const ALL_MAJOR: &str = "all-major";

#[derive(Default)]
struct Found {
    toolkit: OnceLock<Result<Option<Toolkit>>>,
    gpus: OnceLock<Detected>,
    driver: OnceLock<Option<Version>>,
}

impl Machine<'_> {
    fn cuda(&self) -> &Found {
        self.findings(Backend::Cuda)
    }

    /// The toolkit, if there is one. One that is named but missing, or broken, is an error.
    pub fn optional_toolkit(&self) -> Result<Option<&Toolkit>> {
        let find = || match toolkit::locate(self.env)? {
            Some(located) => Toolkit::probe(&located, self.env, self.target, self.cache)
                .map(Some)
                .map_err(|error| self.env.blame_temp_dir(error)),
            None => Ok(None),
        };
        once(&self.cuda().toolkit, find).map(Option::as_ref)
    }

    pub fn toolkit(&self) -> Result<&Toolkit> {
        self.optional_toolkit()?.ok_or_else(toolkit::not_found)
    }

    /// The toolkit, if this build has had reason to look at it.
    pub fn toolkit_if_used(&self) -> Option<&Toolkit> {
        self.cuda().toolkit.get()?.as_ref().ok()?.as_ref()
    }

    /// The newest CUDA release that the driver of the machine that will run the program supports.
    pub fn driver(&self) -> Result<Option<Version>> {
        Ok(self.env.parse("OPSMITH_DRIVER")?.or_else(|| self.installed_driver()))
    }

    pub(super) fn installed_driver(&self) -> Option<Version> {
        let detect = || if self.target.is_cross() { None } else { devices::cuda_driver(self.env) };
        *self.cuda().driver.get_or_init(detect)
    }

    /// Whether [`Self::driver`] is worth its time to a build that does not depend on it: the
    /// driver was named, or the program is for the GPUs that were found here.
    pub(super) fn knows_its_driver(&self) -> bool {
        self.env.text("OPSMITH_DRIVER").is_some()
            || self.cuda().gpus.get().is_some_and(Result::is_ok)
    }

    pub fn cuda_gpus(&self) -> &Detected {
        self.cuda().gpus.get_or_init(|| {
            if self.target.is_cross() {
                let target = &self.target.triple;
                return Err(vec![format!(
                    "this machine's GPUs say nothing about the target {target}"
                )]);
            }
            self.depend_on(Backend::Cuda, GPUS);
            let toolkit = self.optional_toolkit().ok().flatten();
            let query = toolkit.map(|toolkit| toolkit.program("__nvcc_device_query"));
            devices::cuda_gpus(&devices::cuda_probes(query), self.env)
        })
    }

    /// The CUDA architectures to build for: those named, else those present, else `fallback`.
    pub fn cuda_architectures(
        &self,
        fallback: Option<&ArchList>,
    ) -> Result<Option<Selected<Request>>> {
        let present = || {
            let gpus = self.cuda_gpus().as_deref().unwrap_or_default();
            gpus.iter().map(|gpu| Request::from(*gpu)).collect_vec()
        };
        self.select(fallback, present, |list| {
            let mut capabilities = Vec::new();
            if list.names(Backend::Cuda).contains(&ALL) {
                capabilities.extend(&self.toolkit()?.capabilities);
            } else if list.names(Backend::Cuda).contains(&ALL_MAJOR) {
                capabilities.extend(first_of_each_major(&self.toolkit()?.capabilities));
            }
            let mut listed = capabilities.into_iter().map(Request::from).collect_vec();
            listed.extend(requests(list));
            Ok(listed)
        })
    }

    /// An error that lists what each probe for a GPU said.
    pub fn no_gpu(&self, message: String) -> Error {
        let failures = self.cuda_gpus().clone().err().unwrap_or_default();
        Error::new(message).details(failures).help(
            "set OPSMITH_ARCH to the GPUs that will run the program, as in OPSMITH_ARCH=80,90",
        )
    }
}

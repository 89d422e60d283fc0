//! Describes this machine, for `doctor` and `toolkit`.

use std::path::PathBuf;

use crate::backend::cuda::images::required_driver;
use crate::backend::cuda::toolkit::{Located, Toolkit};
use crate::cache::Cache;
use crate::cargo::Target;
use crate::pipeline::Context;
use crate::resolve::host::Language;
use crate::resolve::machine::Machine;
use crate::resolver::{Capability, Fit};
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::text::list;

/// What a CUDA build would find here. Each `Result` holds a one-line summary or the problem.
pub struct MachineReport {
    pub toolkit: Result<String>,
    pub host_compiler: Result<String>,
    pub driver: Result<String>,
    pub gpus: Result<String>,
    pub architectures: Result<String>,
    pub hipcc: Option<String>,
    /// Whether a variable names architectures, even invalid ones.
    pub names_architectures: bool,
    /// The oldest GPU that the toolkit compiles for.
    pub oldest_capability: Option<Capability>,
}

impl MachineReport {
    pub fn of(context: &Context) -> Self {
        let machine = context.machine();
        let toolkit = machine.toolkit();
        let host_compiler = match &toolkit {
            Ok(toolkit) => Ok((&toolkit.host_compiler, &toolkit.toolchain)),
            Err(_) => {
                machine.compiler(Language::Cpp).map(|cpp| (&cpp.invocation.program, &cpp.toolchain))
            }
        };
        let host_compiler = host_compiler
            .map(|(path, toolchain)| format!("{}, {}", path.display(), toolchain.version));
        Self {
            oldest_capability: toolkit
                .as_ref()
                .ok()
                .and_then(|found| found.capabilities.first().copied()),
            toolkit: toolkit
                .map(|toolkit| format!("{toolkit}, found through {}", toolkit.found_by)),
            host_compiler,
            driver: driver(&machine),
            gpus: machine
                .cuda_gpus()
                .as_ref()
                .map(list)
                .map_err(|_| machine.no_gpu("none found".into())),
            architectures: architectures(&machine),
            hipcc: machine.hipcc().ok().map(|hipcc| hipcc.display().to_string()),
            names_architectures: !matches!(machine.named(), Ok(None)),
        }
    }
}

fn driver(machine: &Machine) -> Result<String> {
    let driver = machine.driver()?.ok_or_else(|| {
        Error::new("none found").help("install NVIDIA's driver to run kernels; building needs none")
    })?;
    let Some(toolkit) =
        machine.toolkit().ok().map(|found| found.version).filter(|own| driver < *own)
    else {
        return Ok(format!("supports CUDA {driver}"));
    };
    let what = if driver < required_driver(toolkit, Fit::Native) { "any code" } else { "PTX" };
    Err(Error::new(format!("supports CUDA {driver}, so it cannot load {what} from CUDA {toolkit}"))
        .help(format!("update the driver, or set CUDA_HOME to a toolkit no newer than {driver}")))
}

fn architectures(machine: &Machine) -> Result<String> {
    let selected = machine.cuda_architectures(None)?.ok_or_else(|| {
        Error::new("none selected")
            .help("set OPSMITH_ARCH, or give the plan an `architecture.fallback`")
    })?;
    Ok(format!("{}, from {}", list(&selected.entries), selected.chosen_by))
}

/// The toolkit's root. `found` may be a wrapper script, so this asks nvcc. Without a host compiler
/// nvcc cannot answer, and the root is taken to be the folder above `bin`.
pub fn toolkit_root(found: &Located, env: &Env) -> PathBuf {
    let probe = |cache| Toolkit::probe(found, env, &Target::default(), &cache);
    let above_bin = || found.nvcc.ancestors().nth(2).unwrap_or(&found.nvcc).to_owned();
    Cache::open(env, None).and_then(probe).map_or_else(|_| above_bin(), |toolkit| toolkit.root())
}

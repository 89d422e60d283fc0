//! OpenCL C programs whose includes are resolved before a driver sees them.
//!
//! An operator with `backend = "opencl"` needs none of this: its module has the finished
//! `SOURCE`. [`Program`] is for sources that are put together by code.
//!
//! ```
//! use opsmith::opencl::{Files, List, Memory, Program};
//!
//! let generated = Memory::new()
//!     .with("main.cl", "#include <width.h>\nkernel void fill(global int *out) { *out = WIDTH; }")
//!     .with("width.h", format!("#define WIDTH {}", 4 * 16));
//! let hook = List::new().with(generated).with(Files::new(["kernels"]));
//! let program = Program::new(&hook, "main.cl")?;
//! assert!(program.source().contains("#define WIDTH 64"));
//! # Ok::<(), opsmith::Error>(())
//! ```

mod flatten;
mod hook;
mod log;
mod marker;
mod parsed;

pub use hook::{File, Files, Hook, List, Memory};
pub use log::{Diagnostic, Log, Severity};

use crate::sys::error::Result;

/// A source with all that it includes, as one text.
#[derive(Clone, Debug)]
pub struct Program {
    source: String,
}

impl Program {
    /// Reads `main` and all that it includes through `hook`.
    ///
    /// Conditions are left to the driver, which alone knows the device. So an include under
    /// `#if` that cannot be resolved becomes an `#error`, and any other is an error here.
    pub fn new(hook: &dyn Hook, main: &str) -> Result<Self> {
        flatten::flatten(hook, main).map(|source| Self { source })
    }

    /// The text for `clCreateProgramWithSource`. Its `#line` directives name the original files.
    pub fn source(&self) -> &str {
        &self.source
    }

    /// Builds it through any OpenCL binding. `driver` takes the source, and returns its own
    /// result together with the text of `CL_PROGRAM_BUILD_LOG`.
    pub fn build<T>(&self, driver: impl FnOnce(&str) -> (T, String)) -> (T, Log) {
        let (built, log) = driver(&self.source);
        (built, Log::new(&self.source, &log))
    }
}

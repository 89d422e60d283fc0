//! `nvcc.*` and `cudart`, and the flags of nvcc that a plan may not pass.

use crate::backend::Backend;
use crate::plan::key::{Kind, Record, choices, keys};
use crate::plan::{Flags, OPTIMIZATION_LEVEL, Operator, Output, Reserved, Settings, Values};
use crate::sys::error::Result;

keys! { pub KEYS:
    /// How CUDA sources are compiled.
    pub NVCC = "nvcc": Kind::Table(&[NVCC_KEYS]),
        record: Record::Computed(record_nvcc), locked_as: Some("nvcc_policy");
    /// How the CUDA runtime is linked.
    CUDART = "cudart": Cudart::KIND, default: "static", owns: "cudart";
}

keys! { pub NVCC_KEYS:
    /// The C++ standard.
    pub STD = "std": Kind::Standard, default: "c++17", flag: "-std={}", owns: "std",
        record: Record::Always;
    /// The optimisation level.
    pub OPTIMIZATION = "optimization": OPTIMIZATION_LEVEL, default: "3", flag: "-O{}",
        owns: "O optimize", record: Record::Always;
    /// Use faster and less exact arithmetic (--use_fast_math).
    FAST_MATH = "fast_math": Kind::Switch, flag: "--use_fast_math", owns: "use_fast_math";
    /// Let device code call the host's constexpr functions (--expt-relaxed-constexpr).
    RELAXED_CONSTEXPR = "relaxed_constexpr": Kind::Switch, flag: "--expt-relaxed-constexpr",
        owns: "expt-relaxed-constexpr";
    /// Allow __device__ on lambdas (--expt-extended-lambda).
    EXTENDED_LAMBDA = "extended_lambda": Kind::Switch, flag: "--expt-extended-lambda",
        owns: "expt-extended-lambda extended-lambda";
    /// What stream 0 means.
    DEFAULT_STREAM = "default_stream": DefaultStream::KIND, default: "legacy",
        flag: "--default-stream per-thread", owns: "default-stream", record: Record::Always;
    /// Record source lines for profilers (-lineinfo).
    LINEINFO = "lineinfo": Kind::Switch, flag: "-lineinfo", owns: "lineinfo generate-line-info";
    /// Record debug information, and do not optimise device code (-g -G).
    DEBUG = "debug": Kind::Switch, flag: "-g -G", owns: "G device-debug";
    /// Make relocatable device code, and run its device link.
    pub RDC = "rdc": Kind::Switch, flag: "-rdc=true",
        owns: "rdc relocatable-device-code dc device-c dw device-w dlink device-link";
    /// Optimise one source on many cores (--split-compile). The machine code differs from nvcc's default.
    SPLIT_COMPILE = "split_compile": Kind::Switch, flag: "--split-compile=16", owns: "split-compile";
    /// Compile C++ sources through nvcc, as host code, instead of calling the host compiler.
    COMPILES_CPP = "compiles_cpp": Kind::Switch;
    /// Passed to nvcc. The flags that opsmith owns are refused.
    FLAGS = "flags": Kind::Flags;
    /// Passed to the host compiler.
    HOST_FLAGS = "host_flags": Kind::Flags, owns: "Xcompiler compiler-options";
}

/// The flags that nvcc shares with GCC are reserved by the `cpu` back end.
pub const RESERVED_FLAGS: Reserved = Reserved {
    architecture: "gencode generate-code arch gpu-architecture code gpu-code",
    hidden_inputs: "optf options-file",
    others: &[
        (
            "output-file odir output-directory objtemp objdir-as-tempdir clean clean-targets",
            Reserved::OUTPUTS,
        ),
        (
            "compile preprocess lib link relocatable-link cuda optix-ir ltoir fdevice-syntax-only",
            Reserved::PHASES,
        ),
        ("ptx cubin fatbin", "use `output` in the operator's own table"),
        (
            "t threads jobserver",
            "opsmith runs the stages in parallel itself; use `cargo build -j` or OPSMITH_JOBS",
        ),
        ("include-path system-include", "use `include_dirs`"),
        ("pre-include", Reserved::INCLUDES),
        ("define-macro", "use `defines`"),
        ("ccbin compiler-bindir", "set NVCC_CCBIN"),
        ("ldir libdevice-directory noprof dont-use-profile", "set CUDA_HOME to choose a toolkit"),
        (
            "generate-dependencies generate-nonsystem-dependencies \
             generate-dependencies-with-compile generate-nonsystem-dependencies-with-compile \
             dependency-output dependency-target-name generate-dependency-targets",
            Reserved::DEPENDENCIES,
        ),
        ("keep keep-dir dryrun run", Reserved::COMMANDS),
    ],
};

choices! {
    pub enum Cudart {
        Static = "static",
        Shared = "shared",
        None = "none",
    }
}

choices! {
    pub enum DefaultStream {
        Legacy = "legacy",
        PerThread = "per-thread",
    }
}

/// The `nvcc` keys that opsmith itself acts on. A key that only adds a flag needs no field here.
pub struct NvccPolicy {
    pub lineinfo: bool,
    pub debug: bool,
    pub rdc: bool,
    pub compiles_cpp: bool,
    pub default_stream: DefaultStream,
    pub flags: Flags,
    pub host_flags: Flags,
}

impl Settings {
    pub fn nvcc(&self) -> NvccPolicy {
        let nvcc = self.values().table(NVCC);
        NvccPolicy {
            lineinfo: nvcc.is_on(LINEINFO),
            debug: nvcc.is_on(DEBUG),
            rdc: nvcc.is_on(RDC),
            compiles_cpp: nvcc.is_on(COMPILES_CPP),
            default_stream: nvcc.word(DEFAULT_STREAM),
            flags: nvcc.flags(FLAGS),
            host_flags: nvcc.flags(HOST_FLAGS),
        }
    }
}

impl Operator {
    /// Whether some build could compile a source with `nvcc.rdc`. A bundle does not say if one did.
    pub fn may_use_rdc(&self) -> bool {
        let has_rdc = |table: Values| table.table(NVCC).is_on(RDC);
        has_rdc(self.values()) || self.when.iter().any(|block| has_rdc(block.values()))
    }

    /// Only an archive of this back end links the runtime.
    pub fn cudart(&self) -> Cudart {
        match (self.backend, self.output) {
            (Backend::Cuda, Output::Archive) => self.values().word(CUDART),
            _ => Cudart::None,
        }
    }
}

fn record_nvcc(operator: &Operator) -> String {
    operator.values().table(NVCC).canonical(NVCC_KEYS)
}

/// Refuses the settings that do not go with an `output` of GPU modules.
pub fn check(operator: &Operator) -> Result<()> {
    if operator.output == Output::Archive {
        Ok(())
    } else if operator.backend != Backend::Cuda {
        Err(operator.refuse("has an `output` that only the cuda back end makes", "remove `output`"))
    } else if operator.may_use_rdc() {
        let problem = "has `nvcc.rdc`, which needs an archive to link into";
        Err(operator.refuse(problem, "remove `output` or `nvcc.rdc`"))
    } else {
        Ok(())
    }
}

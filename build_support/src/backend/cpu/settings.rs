//! `cc.*`, and the flags of GCC and clang that a plan may not pass.

use crate::backend::cuda::settings as cuda;
use crate::plan::key::{Kind, keys};
use crate::plan::{Flags, OPTIMIZATION_LEVEL, Reserved, Settings};

keys! { pub KEYS:
    /// How C, C++ and HIP sources are compiled.
    CC = "cc": Kind::Table(&[CC_KEYS]);
}

// Each compiler spells the first two in its own way, so they declare no `flag`.
keys! { CC_KEYS:
    /// The C++ standard. The default is nvcc.std.
    STD = "std": Kind::Standard, owns: "std";
    /// The optimisation level. The default is nvcc.optimization.
    OPTIMIZATION = "optimization": OPTIMIZATION_LEVEL, owns: "O optimize";
    /// Passed to the compiler.
    FLAGS = "flags": Kind::Flags;
}

pub const RESERVED_FLAGS: Reserved = Reserved {
    architecture: "",
    hidden_inputs: "specs config include-pch load fplugin fpass-plugin fauto-profile fprofile-use \
        fprofile-instr-use fprofile-sample-use fprofile-list fsanitize-ignorelist \
        fsanitize-blacklist mlink-bitcode-file mlink-builtin-bitcode",
    others: &[
        ("o", Reserved::OUTPUTS),
        ("c E S r", Reserved::PHASES),
        ("include imacros", Reserved::INCLUDES),
        ("B", "put it in CFLAGS or CXXFLAGS, where the programs that it chooses are tracked"),
        ("M MM MD MMD MF MT MP", Reserved::DEPENDENCIES),
        ("save-temps v verbose", Reserved::COMMANDS),
    ],
};

/// For C and C++ sources, and for the `cpu` and `rocm` back ends.
pub struct CcPolicy {
    /// Such as `c++17`.
    pub std: String,
    pub optimization: u8,
    /// The flags that keys declare, followed by `cc.flags`.
    pub flags: Flags,
}

impl Settings {
    pub fn cc(&self) -> CcPolicy {
        let (cc, nvcc) = (self.values().table(CC), self.values().table(cuda::NVCC));
        let mut flags = cc.arguments(CC_KEYS);
        flags.append(&mut cc.flags(FLAGS).0);
        // Host sources share headers with device sources, so nvcc's settings are the defaults.
        let level = cc.written(OPTIMIZATION).unwrap_or(nvcc.text(cuda::OPTIMIZATION));
        CcPolicy {
            std: cc.written(STD).unwrap_or(nvcc.text(cuda::STD)),
            optimization: level.parse().expect("the level was checked with the plan"),
            flags: Flags(flags),
        }
    }
}

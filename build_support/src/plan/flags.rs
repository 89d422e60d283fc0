//! Flags that a plan passes through, and those that it may not.

use crate::sys::document::Table;
use crate::sys::error::{Error, Result};
use crate::sys::process::shell_syntax;

/// Flags that are passed through, none of which opsmith owns or a shell would interpret.
#[derive(Clone, Debug, Default)]
pub struct Flags(pub Vec<String>);

const ARCHITECTURE: &str = "gencode generate-code arch gpu-architecture code gpu-code \
    offload-arch no-offload-arch cuda-gpu-arch amdgpu-target";

/// Spellings of the flags that opsmith owns, and what to use instead.
const OWNED: &[(&str, &str)] = &[
    (
        "o output-file odir output-directory objtemp objdir-as-tempdir clean clean-targets",
        "opsmith names the outputs",
    ),
    (
        "c compile E preprocess S lib link r relocatable-link cuda optix-ir ltoir genco \
         fdevice-syntax-only cuda-host-only cuda-device-only offload-host-only offload-device-only",
        "opsmith decides where the compiler stops; `output` chooses among the results",
    ),
    ("ptx cubin fatbin", "use `output`"),
    (ARCHITECTURE, "use `architecture`, or set OPSMITH_ARCH"),
    (
        "t threads jobserver",
        "opsmith runs the stages in parallel itself; use `cargo build -j` or OPSMITH_JOBS",
    ),
    ("split-compile", "use `nvcc.split_compile`"),
    ("I include-path isystem system-include iquote idirafter", "use `include_dirs`"),
    ("include pre-include imacros", "`#include` the file from the source, so that it is locked"),
    ("D define-macro", "use `defines`"),
    ("std", "use `nvcc.std` or `cc.std`"),
    ("O optimize", "use `nvcc.optimization` or `cc.optimization`"),
    ("G device-debug", "use `nvcc.debug`"),
    ("lineinfo generate-line-info", "use `nvcc.lineinfo`"),
    ("use_fast_math", "use `nvcc.fast_math`"),
    ("expt-relaxed-constexpr", "use `nvcc.relaxed_constexpr`"),
    ("expt-extended-lambda extended-lambda", "use `nvcc.extended_lambda`"),
    ("default-stream", "use `nvcc.default_stream`"),
    ("rdc relocatable-device-code dc device-c dw device-w dlink device-link", "use `nvcc.rdc`"),
    ("fgpu-rdc", "HIP operators have no device link: keep each kernel's code in one source"),
    ("Xcompiler compiler-options", "use `nvcc.host_flags`"),
    ("ccbin compiler-bindir", "set NVCC_CCBIN"),
    ("B", "put it in CFLAGS or CXXFLAGS, where the programs that it chooses are tracked"),
    ("ldir libdevice-directory noprof dont-use-profile", "set CUDA_HOME to choose a toolkit"),
    (
        "rocm-path hip-path hip-device-lib hip-device-lib-path rocm-device-lib-path",
        "set ROCM_PATH or HIP_DEVICE_LIB_PATH, where the libraries that they choose are tracked",
    ),
    ("cudart", "use `cudart`"),
    (
        "M MM MD MMD MF MT MP generate-dependencies generate-nonsystem-dependencies \
         generate-dependencies-with-compile generate-nonsystem-dependencies-with-compile \
         dependency-output dependency-target-name generate-dependency-targets",
        "opsmith tracks dependencies itself",
    ),
    ("keep keep-dir save-temps dryrun run v verbose", "the receipt in OUT_DIR lists every command"),
];

/// Flags that make nvcc, GCC or clang read files which neither the flag nor a dependency list
/// need name. A file that any other flag names is held against the lock after the compile.
const HIDDEN_INPUTS: &str = "optf options-file specs config include-pch load fplugin fpass-plugin \
    fauto-profile fprofile-use fprofile-instr-use fprofile-sample-use fprofile-list \
    fsanitize-ignorelist fsanitize-blacklist mlink-bitcode-file mlink-builtin-bitcode";

impl Flags {
    pub fn read(table: Table, key: &str) -> Result<Self> {
        let mut flags: Vec<String> = Vec::new();
        for node in table.list(key, Ok)? {
            for flag in node.text()?.split_whitespace() {
                // What follows `-Xptxas` and its kin belongs to that tool.
                let is_forwarded = flags.last().is_some_and(|last| {
                    !last.contains('=') && (last.starts_with("-X") || last.ends_with("-options"))
                });
                Self::check(flag, is_forwarded).map_err(|error| node.locate(error))?;
                flags.push(flag.to_owned());
            }
        }
        Ok(Self(flags))
    }

    fn check(flag: &str, is_forwarded: bool) -> Result<()> {
        if let Some(c) = shell_syntax(flag) {
            let message =
                format!("the flag {flag:?} contains {c:?}, which nvcc would hand to a shell");
            return Err(Error::new(message).help("`defines` takes any text"));
        }
        Self::check_no_hidden_input(flag)?;
        match OWNED.iter().find(|(spellings, _)| is_among(spellings, flag)) {
            Some((_, remedy)) if !is_forwarded && !Self::is_c_standard(flag) => {
                Err(Error::new(format!("opsmith owns the flag `{flag}`")).help(remedy))
            }
            _ => Ok(()),
        }
    }

    /// The flags, with lists such as `-Wall,-Wextra` taken apart as nvcc's `-Xcompiler` would.
    /// A comma within one flag, as in `-fsanitize=address,undefined` or `-Wp,-DX`, stays.
    pub fn split_lists(&self) -> impl Iterator<Item = &str> {
        let mut flags = Vec::new();
        for mut rest in self.0.iter().map(String::as_str) {
            let next_flag = if rest.starts_with('/') { ",/" } else { ",-" };
            while !matches!(rest.get(..4), Some("-Wa," | "-Wl," | "-Wp,"))
                && let Some(comma) = rest.find(next_flag)
            {
                flags.push(&rest[..comma]);
                rest = &rest[comma + 1..];
            }
            flags.push(rest);
        }
        flags.into_iter()
    }

    /// Whether `flags` hold nvcc's `-x cu`, in any spelling.
    pub fn choose_cuda_language(flags: &[String]) -> bool {
        let line = format!(" {} ", flags.join(" ")).replace('=', " ");
        line.contains(" -x cu ") || line.contains(" --x cu ")
    }

    pub fn is_architecture(flag: &str) -> bool {
        is_among(ARCHITECTURE, flag)
    }

    /// Such as `-std=c11`, which no key sets. Only C sources get it.
    pub fn is_c_standard(flag: &str) -> bool {
        flag.starts_with("-std=") && !flag.contains("++")
    }

    /// Refuses options files, plugins and profiles, wherever in `flags` they are nested.
    pub fn check_no_hidden_input(flags: &str) -> Result<()> {
        let is_hidden = |part: &&str| part.starts_with('@') || is_among(HIDDEN_INPUTS, part);
        match flags.split([' ', '\t', '=', ',', '"']).find(is_hidden) {
            None => Ok(()),
            Some(part) => Err(Error::new(format!(
                "`{part}` makes the compiler read a file that cannot be locked"
            ))
            .help("write the flags themselves in the plan")),
        }
    }
}

/// Whether `flag`, without its dashes and its value, is one of `spellings`.
fn is_among(spellings: &str, flag: &str) -> bool {
    let Some(name) = flag.strip_prefix('-') else { return false };
    let name = name.trim_start_matches('-').split('=').next().unwrap_or_default();
    let name = match name.as_bytes() {
        [b'I' | b'D', ..]
        | [b'B', b'/' | b'.', ..]
        | [b'O', b'0'..=b'3']
        | [b't', b'0'..=b'9', ..] => &name[..1],
        _ => name,
    };
    spellings.split(' ').any(|spelling| spelling == name)
}

//! How code outside an operator can reach each kind of symbol.

use super::elf::{Object, Symbol};

#[derive(Clone, Copy, PartialEq)]
pub enum Exposure {
    /// It keeps its name, and the linker picks any copy, because all copies are equal.
    Merged,
    /// Only the operator itself can mean it.
    Internal,
    /// By a weak alias, with no guard. The C++ library has such names too, so they are not the
    /// operator's to claim.
    Standard,
    /// A C++ name, by a weak alias. An operator that refers to it asks who defines it.
    Cpp,
    /// A C function, through a jump that asks who else defines it.
    Function,
    /// A variable or kernel with a C name. Its address matters, so it has a weak alias, and its own
    /// object asks who else defines it.
    Address,
}

/// Registration of device code, pointers for the unwinder, and the statics of functions.
const INTERNAL: [&str; 7] =
    ["__cudaRegisterLinkedBinary", "__fatbinwrap", "__hip_", "hostRef", "DW.ref.", "_ZZ", "_ZGVZ"];

/// How names begin in `std` and the C++ runtime, and those of `new`, `delete` and guard variables.
const STANDARD: [&str; 8] = ["S", "9__gnu_cxx", "10__cxxabiv1", "nw", "na", "dl", "da", "GV"];

impl Exposure {
    pub fn of_definition(symbol: &Symbol, kernels: &[&str]) -> Self {
        match Self::of_name(symbol.name) {
            Self::Function if symbol.is_thread_local() => Self::Standard,
            Self::Function if !symbol.is_function() || kernels.contains(&symbol.name) => {
                Self::Address
            }
            exposure => exposure,
        }
    }

    /// As far as the name tells, which takes any C name for a function's.
    pub fn of_name(name: &str) -> Self {
        // C++ runtimes tell types apart by the text of `_ZTS`, or by its address.
        if name.starts_with("_ZTS") || name.starts_with("DW.ref.__") || name.contains('@') {
            return Self::Merged;
        } else if begins_with_any(name, &INTERNAL) {
            return Self::Internal;
        }
        let Some(path) = name.strip_prefix("_Z") else { return Self::Function };
        let path = path.trim_start_matches(['T', 'V', 'I', 'N', 'K']);
        let is_standard = begins_with_any(path, &STANDARD) || path.contains("__device_stub_");
        if is_standard { Self::Standard } else { Self::Cpp }
    }
}

fn begins_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}

/// The names of an object's kernels, among others. For `k(int)`, nvcc also defines `__device_stub__Z1ki`.
pub fn kernels<'a>(object: &Object<'a>) -> Vec<&'a str> {
    let kernel = |symbol: &Symbol<'a>| {
        let (_, signature) = symbol.name.split_once("__device_stub__Z")?;
        let (length, rest) = signature.split_at(signature.find(|c: char| !c.is_ascii_digit())?);
        rest.get(..length.parse().ok()?)
    };
    object.globals.iter().filter_map(kernel).collect()
}

//! How code outside an operator can reach each kind of symbol.

use super::elf::{Object, Symbol};

#[derive(Clone, Copy, PartialEq)]
pub enum Exposure {
    /// The symbol keeps its name. All copies are equal, so the linker may pick any.
    Merged,
    /// Only the operator itself can refer to the symbol.
    Internal,
    /// A weak alias, with no guard. The C++ library defines such names too, so no operator owns them.
    Standard,
    /// A C++ name, with a weak alias. An operator that refers to the name loads the guards of all
    /// its definitions.
    Cpp,
    /// A C function. Its plain name is a jump, whose object loads the guards of other definitions.
    Function,
    /// A variable or kernel with a C name. Its address matters, so it has a weak alias, and the
    /// object that defines it loads the guards of other definitions.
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

    /// The exposure as far as the name tells. Any C name is taken for the name of a function.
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

/// The names of an object's kernels, and possibly some other names.
/// For `k(int)`, nvcc also defines `__device_stub__Z1ki`.
pub fn kernels<'a>(object: &Object<'a>) -> Vec<&'a str> {
    let mut kernels = Vec::new();
    for symbol in &object.globals {
        if let Some((_, signature)) = symbol.name.split_once("__device_stub__Z")
            && let rest = signature.trim_start_matches(|c: char| c.is_ascii_digit())
            && let Ok(length) = signature[..signature.len() - rest.len()].parse()
            && let Some(name) = rest.get(..length)
        {
            kernels.push(name);
        }
    }
    kernels
}

//! Flags that a plan passes through to a compiler, and the flags that it may not pass.

use super::key::visit_keys;
use super::{operator, when};
use crate::backend::Backend;
use crate::sys::document::{Node, Value};
use crate::sys::error::{Error, Result};
use crate::sys::process::shell_syntax;

/// Flags that are passed through. opsmith owns none of them, and a shell would interpret none.
#[derive(Clone, Default)]
pub struct Flags(pub Vec<String>);

/// The flags of one compiler that a plan may not pass, apart from those that a key owns.
/// Spellings have no dashes and are separated by spaces. Every operator is held to the reserved
/// flags of all back ends, because `[defaults]` and `when` blocks do not name a compiler.
pub struct Reserved {
    /// Flags that choose GPU architectures.
    pub architecture: &'static str,
    /// Flags that make the compiler read files which neither the flag nor a dependency list has to
    /// name. A file that any other flag names is compared with the lock after the compile.
    pub hidden_inputs: &'static str,
    /// Other flags, each group with its remedy.
    pub others: &'static [(&'static str, &'static str)],
}

impl Reserved {
    pub const NONE: Self = Self { architecture: "", hidden_inputs: "", others: &[] };

    // Remedies that several compilers share.
    pub const OUTPUTS: &str = "opsmith names the outputs";
    pub const PHASES: &str = "opsmith decides where the compiler stops";
    pub const INCLUDES: &str = "`#include` the file from the source, so that it is locked";
    pub const DEPENDENCIES: &str = "opsmith tracks dependencies itself";
    pub const COMMANDS: &str = "the receipt in OUT_DIR lists every command";
}

impl Flags {
    /// The flags in a list that has passed [`Self::check_list`]. One item may hold several.
    pub(super) fn of(items: &[Node]) -> Self {
        let mut flags = Vec::new();
        for item in items {
            if let Value::Text(text) = &item.value {
                for flag in text.split_whitespace() {
                    flags.push(flag.to_owned());
                }
            }
        }
        Self(flags)
    }

    pub(super) fn check_list(list: &Node) -> Result<()> {
        let mut previous = "";
        for item in list.items() {
            for flag in item.text()?.split_whitespace() {
                // The word after a flag such as `-Xptxas` is an argument of another tool.
                let is_forwarded = !previous.contains('=')
                    && (previous.starts_with("-X") || previous.ends_with("-options"));
                if let Err(error) = Self::check(flag, is_forwarded) {
                    return Err(item.locate(error));
                }
                previous = flag;
            }
        }
        Ok(())
    }

    /// Refuses a flag that a plan may not pass. A forwarded flag is the argument of another tool.
    pub fn check(flag: &str, is_forwarded: bool) -> Result<()> {
        if let Some(c) = shell_syntax(flag) {
            let message =
                format!("the flag {flag:?} contains {c:?}, which nvcc would hand to a shell");
            return Err(Error::new(message)
                .help("put such text in a header; outside hipcc, `defines` takes it too"));
        }
        Self::check_no_hidden_input(flag)?;
        match remedy_for_owned(flag) {
            Some(remedy) if !is_forwarded && !Self::is_c_standard(flag) => {
                Err(Error::new(format!("opsmith owns the flag `{flag}`")).help(remedy))
            }
            _ => Ok(()),
        }
    }

    /// Whether `flag` chooses GPU architectures for some compiler.
    pub fn is_architecture(flag: &str) -> bool {
        for backend in Backend::ALL {
            if is_among(backend.description().reserved_flags.architecture, flag) {
                return true;
            }
        }
        false
    }

    /// Whether `flag` chooses a C standard, as `-std=c11` does. No key sets that, so a plan may
    /// pass it. Only C sources get it.
    pub fn is_c_standard(flag: &str) -> bool {
        flag.starts_with("-std=") && !flag.contains("++")
    }

    /// Refuses options files, plugins and profiles, however deeply they are nested in `flags`.
    pub fn check_no_hidden_input(flags: &str) -> Result<()> {
        for part in flags.split([' ', '\t', '=', ',', '"']) {
            let mut is_hidden = part.starts_with('@');
            for backend in Backend::ALL {
                is_hidden |= is_among(backend.description().reserved_flags.hidden_inputs, part);
            }
            if is_hidden {
                let message =
                    format!("`{part}` makes the compiler read a file that cannot be locked");
                return Err(Error::new(message).help("write the flags themselves in the plan"));
            }
        }
        Ok(())
    }
}

/// What to do instead of passing `flag`, if opsmith owns it.
fn remedy_for_owned(flag: &str) -> Option<String> {
    if Flags::is_architecture(flag) {
        return Some(
            "use `architecture` in the operator's own table, or set OPSMITH_ARCH".to_owned(),
        );
    }
    if flag.contains("-std=gnu++") {
        let remedy =
            "the keys take only ISO standards: use `nvcc.std` or `cc.std`, as in \"c++17\"";
        return Some(remedy.to_owned());
    }
    for backend in Backend::ALL {
        for (spellings, remedy) in backend.description().reserved_flags.others {
            if is_among(spellings, flag) {
                return Some((*remedy).to_owned());
            }
        }
    }
    let mut owners = Vec::new();
    visit_keys(&operator::all_keys(), "", &mut |table, key| {
        if is_among(key.owns, flag) {
            let is_conditional = when::has_key(table.split_once('.').map_or(key.name, |it| it.0));
            let place = if is_conditional { "" } else { " in the operator's own table" };
            owners.push(format!("`{table}{}`{place}", key.name));
        }
    });
    if owners.is_empty() { None } else { Some(format!("use {}", owners.join(" or "))) }
}

/// Whether `flag`, without its dashes and its value, is one of `spellings`.
pub fn is_among(spellings: &str, flag: &str) -> bool {
    let Some(name) = flag.strip_prefix('-') else { return false };
    let name = name.trim_start_matches('-').split('=').next().unwrap_or_default();
    // These one-letter flags take their value with no `=`, as in `-O2`.
    let name = match name.as_bytes() {
        [b'I' | b'D', ..]
        | [b'B', b'/' | b'.', ..]
        | [b'O', b'0'..=b'3']
        | [b't', b'0'..=b'9', ..] => &name[..1],
        _ => name,
    };
    for spelling in spellings.split_whitespace() {
        if spelling == name {
            return true;
        }
    }
    false
}

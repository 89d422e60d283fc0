//! Headers that stand in for those of the system and the toolkits, so that every machine writes the
//! same bindings. Each back end describes its own in a [`StandIns`].

use super::tokens::{Syntax, tokenize};
use crate::backend::Backend;

pub struct StandIn {
    /// The stand-in's name in the folder `opsmith`.
    pub file: &'static str,
    /// The real headers that it replaces, separated by spaces.
    pub headers: &'static str,
    pub text: &'static str,
}

/// The stand-ins for one toolkit, and what their text cannot say of the real types.
pub struct StandIns {
    pub files: &'static [StandIn],
    /// The enums in `files`. They become constants, whatever style a plan chooses.
    pub enums: &'static [&'static str],
    /// The integer types for error codes, each with the enum that names its values.
    pub errors: &'static [(&'static str, &'static str)],
    /// Whether `files` declare a type through a macro, so that their text does not spell its name.
    pub declares_by_macro: fn(&str) -> bool,
    pub quirk: fn(&str) -> Option<Quirk>,
}

/// How a toolkit's real type differs from its stand-in, which is plain C.
#[derive(Clone, Copy, PartialEq)]
pub enum Quirk {
    Constructors,
    CopyConstructor,
    /// The alignment depends on the toolkit's release, and Rust has the strictest. The text says how.
    Alignment(&'static str),
}

impl StandIns {
    pub const NONE: Self =
        Self { files: &[], enums: &[], errors: &[], declares_by_macro: |_| false, quirk: |_| None };

    /// The names and values of one of [`Self::enums`].
    pub fn constants(&self, name: &str) -> Vec<(&'static str, &'static str)> {
        let mut constants = Vec::new();
        for file in self.files {
            if let Some((_, rest)) = file.text.split_once(&format!("enum {name} {{"))
                && let Some((list, _)) = rest.split_once('}')
            {
                // Each entry is `NAME = VALUE,`.
                for entry in tokenize(list, Syntax::C).chunks(4) {
                    constants.push((entry[0].text, entry[2].text));
                }
            }
        }
        constants
    }
}

#[cfg(feature = "bindgen")]
pub const C_LIBRARY: StandIn = StandIn {
    file: "c.h",
    headers: "stdint.h stddef.h stdbool.h inttypes.h stdlib.h stdio.h string.h math.h assert.h \
                  limits.h float.h stdalign.h stdarg.h errno.h time.h ctype.h unistd.h sys/types.h \
                  cstdint cstddef cstdlib cstdio",
    text: include_str!("c.h"),
};

/// The stand-ins of every back end. Any operator's header may use any of them.
pub fn of_toolkits() -> Vec<&'static StandIns> {
    let mut all = Vec::new();
    for backend in Backend::ALL {
        all.push(backend.description().stand_ins);
    }
    all
}

pub fn quirk(name: &str) -> Option<Quirk> {
    for toolkit in of_toolkits() {
        if let Some(quirk) = (toolkit.quirk)(name) {
            return Some(quirk);
        }
    }
    None
}

/// Whether a toolkit or one of its libraries declares the type `name`.
pub fn declares(name: &str) -> bool {
    let spellings = [format!(" {name};"), format!("*{name};"), format!("struct {name} ")];
    for toolkit in of_toolkits() {
        if (toolkit.declares_by_macro)(name) {
            return true;
        }
        for file in toolkit.files {
            for spelling in &spellings {
                if file.text.contains(spelling) {
                    return true;
                }
            }
        }
    }
    false
}

//! Small objects that make a link fail where a plain name could mean two definitions.
//!
//! A linker stops at the first archive that defines a name, so it has to be led to the others. Each
//! definition has a guard, which defines one mark for each octal digit of its operator's tag. A user
//! of the name wants the marks of all other digits. Another operator's tag differs in some digit, so
//! the linker loads that operator's guard too. A wanted mark that nothing defines is harmless.

use super::Tag;
use super::elf::{Jump, Processor, Table};
use crate::product::static_library::Member;
use crate::sys::digest::fingerprint;

const PLACES: u8 = 8;
const BASE: u8 = 8;

/// The marks by which the definitions of one name find each other.
pub struct Marks(String);

impl Marks {
    pub fn of(name: &str) -> Self {
        Self(format!("opsmith.{}.", &fingerprint(name).to_hex()[..16]))
    }

    /// Has the linker load the guards of all definitions, except the definition with the tag `own`.
    pub fn ask(&self, table: &mut Table, own: Option<Tag>) {
        for place in 0..PLACES {
            for digit in 0..BASE {
                if !matches!(own, Some(tag) if digit_of(tag, place) == digit) {
                    table.want(&self.mark(place, digit));
                }
            }
        }
    }

    fn answer(&self, table: &mut Table, tag: Tag) {
        for place in 0..PLACES {
            table.mark(&self.mark(place, digit_of(tag, place)));
        }
    }

    fn mark(&self, place: u8, digit: u8) -> String {
        format!("{}{place}{digit}", self.0)
    }
}

fn digit_of(tag: Tag, place: u8) -> u8 {
    (tag.0 >> (3 * place)) as u8 % BASE
}

/// What happens when the linker loads a guard.
pub enum Guard {
    /// Nothing happens, unless the linker loads a second guard of the name. The two then define one
    /// symbol, and the link fails.
    Witness,
    /// A witness that also loads the other guards. It defines the plain name as a jump to the given
    /// private name.
    Entrance(String),
    /// Using the plain name fails, because it jumps to an undefined symbol, whose name is the
    /// given message.
    Refusal(String),
}

impl Guard {
    /// The object `file`, which guards the definition of `name` that has `tag`.
    pub fn member(&self, name: &str, tag: Tag, file: String, processor: Processor) -> Member {
        let (marks, mut table) = (Marks::of(name), Table::new());
        marks.answer(&mut table, tag);
        if !matches!(self, Self::Refusal(_)) {
            table.claim(&format!("opsmith: two operators define `{name}`; {REMEDY}"));
        }
        if let Self::Entrance(_) = self {
            marks.ask(&mut table, Some(tag));
        }
        let jump = match self {
            Self::Witness => None,
            Self::Entrance(to) => Some(Jump { from: name, to, is_one_of_many: false }),
            Self::Refusal(to) => Some(Jump { from: name, to, is_one_of_many: true }),
        };
        let head = table.object(processor, jump);
        Member { name: file, index: table.index(), head, body: None, tail: Vec::new() }
    }
}

pub const REMEDY: &str = "use it through an operator's `bindings`, or rename one";

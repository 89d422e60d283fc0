//! Static constructors: a linker leaves out an object that nothing refers to, and so would lose them.

use super::Tag;
use super::elf::{Object, Symbol, Table};

/// An object that refers to one of these has one constructor to register its own device code.
const REGISTRATION: [&str; 2] = ["__cudaUnregisterFatBinary", "__hipRegisterFatBinary"];

/// What `<iostream>` has a constructor refer to, before GCC 13. Thrust and CUB include that header.
const STREAMS: [&str; 4] =
    ["_ZNSt8ios_base4InitC1Ev", "_ZNSt8ios_base4InitD1Ev", "__cxa_atexit", "__dso_handle"];

/// Has each of an operator's objects bring in those whose constructors the program could miss.
pub fn keep(objects: &[Object], tables: &mut [Table], tag: Tag) {
    let link = |number: usize| tag.private(&format!("constructors{number}"));
    let needed: Vec<_> = objects.iter().map(must_run).collect();
    let (total, mut count) = (needed.iter().filter(|is_needed| **is_needed).count(), 0);
    // They form a ring, which the other objects join at any point.
    for (is_in_ring, table) in needed.into_iter().zip(tables) {
        if is_in_ring {
            table.mark(&link(count));
            count += 1;
        }
        if total > usize::from(is_in_ring) {
            table.want(&link(count % total));
        }
    }
}

fn must_run(object: &Object) -> bool {
    let registers = object.globals.iter().any(|symbol| REGISTRATION.contains(&symbol.name));
    match object.constructors().saturating_sub(registers.into()) {
        0 => false,
        1 => !only_opens_streams(object),
        _ => true,
    }
}

/// Whether the C++ constructor reaches nothing but the standard streams and the object's own
/// statics. Other objects open the streams for themselves, and cannot see those statics.
fn only_opens_streams(object: &Object) -> bool {
    let mut functions = [object.locals(), object.globals.clone()].concat();
    functions.retain(|symbol| symbol.is_function() && !symbol.name.contains("__cudaRegisterAll"));
    let Some(constructor) = functions.iter().find(|it| it.name.starts_with("_GLOBAL__sub_I_"))
    else {
        return false;
    };
    // A call within one section needs no relocation, and so would go unseen.
    let is_alone = functions.iter().filter(|it| it.section() == constructor.section()).count() == 1;
    let is_harmless =
        |symbol: &Symbol| STREAMS.contains(&symbol.name) || object.is_zeroed_static(symbol);
    is_alone && object.references(constructor).is_some_and(|all| all.iter().all(is_harmless))
}

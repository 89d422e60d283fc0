//! Keeps static constructors. A linker leaves out an object that nothing refers to, and would lose
//! its constructors.

use super::Tag;
use super::elf::{Object, Table};

/// An object that refers to one of these has one constructor to register its own device code.
const REGISTRATION: [&str; 2] = ["__cudaUnregisterFatBinary", "__hipRegisterFatBinary"];

/// Before GCC 13, `<iostream>` adds a constructor that refers to these.
/// Thrust and CUB include that header.
const STREAMS: [&str; 4] =
    ["_ZNSt8ios_base4InitC1Ev", "_ZNSt8ios_base4InitD1Ev", "__cxa_atexit", "__dso_handle"];

/// Makes each of an operator's objects load all the objects whose constructors must run.
pub fn keep(objects: &[Object], tables: &mut [Table], tag: Tag) {
    let link = |number: usize| tag.private(&format!("constructors{number}"));
    let (mut needed, mut total, mut count) = (Vec::new(), 0, 0);
    for object in objects {
        needed.push(must_run(object));
        total += usize::from(needed[needed.len() - 1]);
    }
    // The needed objects load each other in a ring. Every other object loads one of the ring.
    for (index, &is_in_ring) in needed.iter().enumerate() {
        let table = &mut tables[index];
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
    let registers = object.has_global(&|name| REGISTRATION.contains(&name));
    match object.constructors().saturating_sub(registers.into()) {
        0 => false,
        1 => !only_opens_streams(object),
        _ => true,
    }
}

/// Whether the C++ constructor reaches nothing but the standard streams and the object's own
/// statics. Other objects open the streams for themselves, and cannot see those statics.
fn only_opens_streams(object: &Object) -> bool {
    let (mut symbols, mut functions) = (object.locals(), Vec::new());
    symbols.extend_from_slice(&object.globals);
    for symbol in &symbols {
        if symbol.is_function() && !symbol.name.contains("__cudaRegisterAll") {
            functions.push(*symbol);
        }
    }
    let Some(constructor) = functions.iter().find(|it| it.name.starts_with("_GLOBAL__sub_I_"))
    else {
        return false;
    };
    // A call within one section needs no relocation, and so would go unseen.
    let mut in_its_section = 0;
    for function in &functions {
        in_its_section += usize::from(function.section() == constructor.section());
    }
    let Some(references) = object.references(constructor) else { return false };
    in_its_section == 1
        && references.iter().all(|it| STREAMS.contains(&it.name) || object.is_zeroed_static(it))
}

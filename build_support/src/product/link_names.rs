//! Leads the declarations in an operator's bindings to the private names of its symbols.

use crate::bindings::items::{Items, Kind, Place, splice};

/// `code` with a `#[link_name]` on each declaration whose symbol has one of the `private` names.
pub fn attach(code: &str, private: &[String]) -> String {
    let mut edits = Vec::new();
    for Place { kind, name, span, .. } in &Items::read(code).places {
        if *kind == Kind::Foreign
            && let Some(name) = find(private, name)
        {
            let mut item = format!("\n    #[link_name = {name:?}]");
            // bindgen gives an attribute a line of its own.
            for line in code[span.clone()].split_inclusive('\n') {
                if !line.trim_start().starts_with("#[link_name") {
                    item += line;
                }
            }
            edits.push((span.clone(), item));
        }
    }
    splice(code, &edits)
}

/// The private name of `symbol`, if `private` has one.
pub fn find<'a>(private: &'a [String], symbol: &str) -> Option<&'a String> {
    let prefix = format!("{symbol}.");
    private.iter().find(|name| name.starts_with(&prefix))
}

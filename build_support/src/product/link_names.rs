//! The symbols that an operator's bindings declare, and the attributes that lead them to private names.

use crate::bindings::Bindings;
use crate::bindings::items::{Items, Kind, Place, splice};

/// The functions and statics of the `extern` blocks in an operator's bindings.
pub fn declared<'a>(bindings: &'a Bindings, operator: &str) -> Vec<&'a str> {
    let code = bindings.sections.get(operator).map_or("", String::as_str);
    foreign(code).map(|place| place.name).collect()
}

/// `code` with each declaration bound to its own among the `private` names, if it has one.
pub fn attach(code: &str, private: &[String]) -> String {
    let mut edits = Vec::new();
    for Place { name, span, .. } in foreign(code) {
        let Some(name) = find(private, name) else { continue };
        // bindgen gives an attribute a line of its own.
        let lines = code[span.clone()].split_inclusive('\n');
        let item: String = lines.filter(|it| !it.trim_start().starts_with("#[link_name")).collect();
        edits.push((span, format!("\n    #[link_name = {name:?}]{item}")));
    }
    splice(code, &edits)
}

/// The one of the `private` names that stands for `symbol`.
pub fn find<'a>(private: &'a [String], symbol: &str) -> Option<&'a String> {
    private.iter().find(|name| name.strip_prefix(symbol).is_some_and(|rest| rest.starts_with('.')))
}

fn foreign(code: &str) -> impl Iterator<Item = Place<'_>> {
    Items::read(code).places.into_iter().filter(|place| place.kind == Kind::Foreign)
}

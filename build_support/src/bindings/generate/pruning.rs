//! Takes out of a header's copy what only compiles with the real libraries, and Rust does not need:
//! inline helpers, templates, and the insides of C++ classes.
//!
//! Only what clang complains of goes. A function that Rust is to call always stays, and so does its error.

use std::ops::Range;

use crate::bindings::items::splice;
use crate::bindings::outline::{Declaration, outline};
use crate::bindings::tokens::{Syntax, Token, join, span, spells, tokenize};

/// Drops `__device__` where `__host__` is on the same line, since alone it hides a function.
pub fn as_host_functions(text: &str) -> String {
    let on_host = |line: &str| match line.contains("__host__") {
        true => line.replace("__device__", "          "),
        false => line.to_owned(),
    };
    text.split_inclusive('\n').map(on_host).collect()
}

/// `text` without the declarations in which clang found errors at `offsets`. Lines keep their numbers.
pub fn prune(text: &str, offsets: &[usize], is_wanted: &dyn Fn(&str) -> bool) -> String {
    let is_at_fault = |range: Range<usize>| offsets.iter().any(|at| range.contains(at));
    let tokens = tokenize(text, Syntax::C);
    let mut edits = Vec::new();
    for declaration in outline(&tokens) {
        let whole = declaration.head[0].at..declaration.end;
        if !is_at_fault(whole.clone()) {
            continue;
        }
        let Declaration { head, body, .. } = declaration;
        let members = declaration.definition().map(|it| it.members()).unwrap_or_default();
        let bodies = members.iter().map(|member| member.body).chain([body]);
        let faulty: Vec<_> =
            bodies.filter(|body| body.len() > 2 && is_at_fault(span(body))).collect();
        // A macro or an including file may give it C's linkage, unless it shows itself to be C++.
        let may_be_c = declaration.has_c_linkage || !spells(head, &[":", "&", "<"]);
        let is_for_rust = may_be_c
            && !spells(head, &["static", "inline", "__forceinline__", "__global__", "__device__"])
            && declaration
                .functions()
                .into_iter()
                .any(|at| is_wanted(head[at].text) && !is_assertion(head[at]));
        if !faulty.is_empty() {
            edits.extend(faulty.into_iter().map(|body| replace(text, span(body), "{}")));
        } else if !is_for_rust {
            edits.push(replace(text, whole, &forward_declaration(&declaration)));
        }
    }
    splice(text, &edits)
}

fn is_assertion(name: Token) -> bool {
    ["static_assert", "_Static_assert"].contains(&name.text)
}

/// What keeps a struct usable behind pointers. Nothing for any other declaration.
fn forward_declaration(declaration: &Declaration) -> String {
    let Some(definition) = declaration.definition().filter(|it| it.keyword != "enum") else {
        return String::new();
    };
    let (keyword, names) = (definition.keyword, join(definition.declarators));
    match (
        declaration.head[0].text,
        definition.tag.or(definition.declarators.first().map(|it| it.text)),
    ) {
        ("typedef", Some(tag)) => format!("typedef {keyword} {tag} {names};"),
        (_, Some(tag)) if definition.tag.is_some() => format!("{keyword} {tag};"),
        _ => String::new(),
    }
}

/// Puts `new` in place of the code at `range`, and keeps its line breaks and directives.
fn replace(text: &str, range: Range<usize>, new: &str) -> (Range<usize>, String) {
    let (mut kept, mut is_continued) = (new.to_owned(), false);
    for line in text[range.clone()].split('\n').skip(1) {
        let is_directive = is_continued || line.trim_start().starts_with('#');
        is_continued = is_directive && line.ends_with('\\');
        kept.extend(["\n", if is_directive { line } else { "" }]);
    }
    (range, kept)
}

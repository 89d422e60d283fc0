//! Finds assembly that reads a file, which no compiler's dependency list would name.
//!
//! Locking already refuses a literal `.incbin`. This check reads preprocessed text, so it also
//! finds a directive that macros put together.

use super::unit::Unit;
use crate::sys::error::{Error, Result};

pub fn check(unit: &Unit, preprocessed: &str) -> Result<()> {
    let reads_a_file = match &unit.source {
        Some(source) if source.is_assembly() => has_directive(preprocessed),
        _ => has_inline_directive(preprocessed),
    };
    if !reads_a_file {
        return Ok(());
    }
    Err(Error::new(format!(
        "{} uses `.incbin` or `.include` in assembly, whose data no dependency list names",
        unit.name
    ))
    .help("embed the data from Rust with `include_bytes!`, or as an array in a header")
    .help("include other assembly with `#include`"))
}

/// Looks for the bare names outside strings, since an assembler macro can put the dot before them.
fn has_directive(assembly: &str) -> bool {
    for line in assembly.lines().filter(|line| !line.trim_start().starts_with('#')) {
        for (index, part) in line.to_ascii_lowercase().split('"').enumerate() {
            let mut words = part.split(|c: char| !c.is_alphanumeric() && c != '_');
            let has_name = index % 2 == 0 && words.any(|word| matches!(word, "incbin" | "include"));
            if has_name || part.contains(".incbin") || part.contains(".include ") {
                return true;
            }
        }
    }
    false
}

fn has_inline_directive(mut rest: &str) -> bool {
    while let Some((_, after)) = rest.split_once("asm") {
        let is_keyword = !after.starts_with(|c: char| c.is_alphanumeric());
        let statement = if is_keyword { up_to_end_of_statement(after) } else { "" };
        let text = joined_strings(statement);
        if text.contains(".incbin") || text.contains(".include\\") {
            return true;
        }
        rest = &after[statement.len()..];
    }
    false
}

fn up_to_end_of_statement(text: &str) -> &str {
    for (end, _) in text.match_indices(';') {
        if text[..end].trim_end().ends_with(')') {
            return &text[..end];
        }
    }
    text
}

/// A statement in lower case, without the quotes, spaces and line markers between adjacent strings.
fn joined_strings(statement: &str) -> String {
    let mut text = String::new();
    for line in statement.lines() {
        for c in line.chars() {
            if c != '"' && !c.is_whitespace() && !line.starts_with('#') {
                text.push(c.to_ascii_lowercase());
            }
        }
    }
    text
}

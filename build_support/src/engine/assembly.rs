//! Finds inline assembly that reads a file, which no compiler's dependency list would name.
//!
//! Locking already refuses a literal `.incbin`. This check reads preprocessed text, so it also
//! finds a directive that macros put together.

use super::unit::Unit;
use crate::sys::error::{Error, Result};

pub fn check(unit: &Unit, preprocessed: &str) -> Result<()> {
    let mut rest = preprocessed;
    while let Some((_, after)) = rest.split_once("asm") {
        let is_keyword = !after.starts_with(|c: char| c.is_alphanumeric());
        let statement = if is_keyword { up_to_end_of_statement(after) } else { "" };
        let text = joined_strings(statement);
        if text.contains(".incbin") || text.contains(".include\\") {
            return Err(Error::new(format!(
                "{} uses `.incbin` or `.include` in assembly, whose data no dependency list names",
                unit.name
            ))
            .help("embed the data from Rust with `include_bytes!`, or as an array in a header"));
        }
        rest = &after[statement.len()..];
    }
    Ok(())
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

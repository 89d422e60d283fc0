//! The `#line` directives that tie a flattened source to its files: writing and reading them.

use crate::lock::scan::{Directive, scan};

/// Says that the next line is `line` of `file`.
pub struct Marker {
    pub file: String,
    pub line: usize,
}

impl Marker {
    pub fn directive(file: &str, line: usize) -> String {
        format!("#line {line} {}\n", literal(file))
    }

    /// The markers in `source`, each with the line of `source` that it describes.
    pub fn all_in(source: &str) -> Vec<(usize, Self)> {
        let (mut markers, mut lines) = (Vec::new(), LineCounter::new(source));
        for directive in scan(source.as_bytes()).directives {
            if let Some(marker) = Self::read(&directive) {
                markers.push((lines.at(directive.span.end) + 1, marker));
            }
        }
        markers
    }

    fn read(directive: &Directive) -> Option<Self> {
        let (line, name) = directive.rest.split_once(" \"").filter(|_| directive.name == "line")?;
        let (mut file, mut escaped) = (String::new(), name.strip_suffix('"')?.chars());
        while let Some(c) = escaped.next() {
            file.push(if c == '\\' { escaped.next()? } else { c });
        }
        Some(Self { file, line: line.parse().ok()? })
    }
}

/// `text` as a C string on one line. An unescaped `?` could start a trigraph.
pub fn literal(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        if matches!(c, '"' | '\\' | '?') {
            literal.push('\\');
        }
        literal.push(if c.is_control() { char::REPLACEMENT_CHARACTER } else { c });
    }
    literal + "\""
}

/// Gives the line numbers of ascending offsets in one pass over a text.
pub struct LineCounter<'a> {
    text: &'a str,
    offset: usize,
    line: usize,
}

impl<'a> LineCounter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, offset: 0, line: 1 }
    }

    pub fn at(&mut self, offset: usize) -> usize {
        self.line += self.text[self.offset..offset].matches('\n').count();
        self.offset = offset;
        self.line
    }
}

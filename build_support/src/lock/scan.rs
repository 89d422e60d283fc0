//! Finds the preprocessor directives of a C-family source, without evaluating any.

use std::ops::Range;
use std::path::Path;

use crate::plan::SourcePath;

/// One logical line that starts with `#`.
#[derive(Debug, PartialEq)]
pub struct Directive {
    /// Such as `include` or `if`.
    pub name: String,
    /// The rest, trimmed, without comments or line continuations.
    pub rest: String,
    /// The bytes from its `#` up to the line break that ends it.
    pub span: Range<usize>,
}

/// A file name that a directive looks up.
#[derive(Clone, Debug, PartialEq)]
pub struct Include {
    pub name: String,
    pub style: Style,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    /// `"name"`: beside the including file, then in the include folders.
    Quoted,
    /// `<name>`: in the include folders.
    Angled,
    /// `#include_next`: in some later include folder.
    Next,
}

impl Include {
    /// The `"name"` or `<name>` that starts `text`.
    pub fn parse(text: &str) -> Option<Self> {
        let (close, style) = match text.chars().next()? {
            '"' => ('"', Style::Quoted),
            '<' => ('>', Style::Angled),
            _ => return None,
        };
        Some(Self { name: text[1..].split_once(close)?.0.to_owned(), style })
    }

    /// The folders to search, in order, for this include in the file `from`. An absolute path has
    /// none. It may be the toolkit's, so it is judged after the compile.
    pub fn search_dirs(
        &self,
        from: &SourcePath,
        include_dirs: &[SourcePath],
    ) -> std::vec::IntoIter<SourcePath> {
        let mut dirs = Vec::new();
        if !Path::new(&self.name).has_root() {
            if self.style == Style::Quoted {
                dirs.push(from.parent());
            }
            dirs.extend_from_slice(include_dirs);
        }
        dirs.into_iter()
    }
}

impl Directive {
    /// Whether the directive includes a file whose name comes from a macro.
    pub fn is_macro_include(&self) -> bool {
        ["include", "import", "include_next"].contains(&&*self.name) && self.includes().is_empty()
    }

    /// Whether it looks for a file whose name only the preprocessor can work out.
    pub fn computes_a_name(&self) -> bool {
        for test in self.has_include_tests() {
            let is_computed = match test.trim_start_matches("_next").trim_start().strip_prefix('(')
            {
                Some(operand) => Include::parse(operand.trim_start()).is_none(),
                None => self.name == "define",
            };
            if is_computed {
                return true;
            }
        }
        self.is_macro_include()
    }

    /// The text after each `__has_include`.
    fn has_include_tests(&self) -> std::str::Split<'_, &'static str> {
        let mut parts = self.rest.split("__has_include");
        parts.next();
        parts
    }

    /// Whether the effect depends on whether the compiler takes two paths for the same file.
    pub fn depends_on_identity(&self) -> bool {
        self.name == "import" || (self.name == "pragma" && self.rest == "once")
    }

    /// The files that it includes, or tests with `__has_include`. A macro include names none.
    pub fn includes(&self) -> Vec<Include> {
        let mut includes = Vec::new();
        let mut add = |text: &str, is_next| {
            if let Some(Include { name, style }) = Include::parse(text) {
                includes.push(Include { name, style: if is_next { Style::Next } else { style } });
            }
        };
        match self.name.as_str() {
            "include" | "import" => add(&self.rest, false),
            "include_next" => add(&self.rest, true),
            _ => {
                for test in self.has_include_tests() {
                    if let Some((_, operand)) = test.split_once('(') {
                        add(operand.trim_start(), test.starts_with("_next"));
                    }
                }
            }
        }
        includes
    }
}

/// What a source holds that matters to a lock.
#[derive(Debug, Default)]
pub struct Scan {
    /// In order, from every `#if` branch.
    pub directives: Vec<Directive>,
    /// Whether it pulls in a file as data, with `.incbin` or `#embed`.
    pub embeds: bool,
}

/// Scans a source in any ASCII-compatible encoding.
pub fn scan(source: &[u8]) -> Scan {
    let start = if source.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 };
    let mut scanner = Scanner { source, at: start, found: Scan::default() };
    while scanner.at < source.len() {
        scanner.logical_line();
    }
    scanner.found
}

struct Scanner<'a> {
    source: &'a [u8],
    at: usize,
    found: Scan,
}

impl Scanner<'_> {
    fn logical_line(&mut self) {
        let source = self.source;
        let mut is_blank = true;
        let mut directive: Option<(usize, Vec<u8>)> = None;
        while self.at < source.len() && source[self.at] != b'\n' {
            let start = self.at;
            let kept = match source[start] {
                b'\\' if self.skip_continuation() => &b""[..],
                b'/' if self.skip_comment() => b" ",
                b' ' | b'\t' | b'\r' | 0x0b | 0x0c => {
                    self.at += 1;
                    b" "
                }
                b'#' if is_blank => {
                    (self.at, is_blank, directive) = (start + 1, false, Some((start, Vec::new())));
                    b""
                }
                _ => {
                    is_blank = false;
                    self.skip_token();
                    &source[start..self.at]
                }
            };
            if let Some((_, text)) = &mut directive {
                text.extend_from_slice(kept);
            }
        }
        if let Some((start, text)) = directive {
            let text = String::from_utf8_lossy(&text);
            let text = text.trim();
            let (name, rest) = text.split_at(
                text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len()),
            );
            self.found.embeds |= name == "embed";
            self.found.directives.push(Directive {
                name: name.into(),
                rest: rest.trim().into(),
                span: start..self.at,
            });
        }
        self.at += 1;
    }

    fn skip_continuation(&mut self) -> bool {
        let rest = &self.source[self.at + 1..];
        let blanks = rest.iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count();
        let continues = rest.get(blanks) == Some(&b'\n');
        if continues {
            self.at += blanks + 2;
        }
        continues
    }

    fn skip_comment(&mut self) -> bool {
        match self.source.get(self.at + 1) {
            Some(b'*') => {
                self.at += 2;
                self.skip_past(b"*/");
            }
            Some(b'/') => {
                while self.at < self.source.len() && self.source[self.at] != b'\n' {
                    if self.source[self.at] != b'\\' || !self.skip_continuation() {
                        self.at += 1;
                    }
                }
            }
            _ => return false,
        }
        true
    }

    /// Skips a literal, a name or number, or one other byte.
    fn skip_token(&mut self) {
        let (source, start) = (self.source, self.at);
        let first = source[start];
        self.at += 1;
        match first {
            b'"' | b'\'' => self.skip_literal(first),
            b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' => {
                while self.at < source.len() {
                    match source[self.at] {
                        b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' | b'_' => self.at += 1,
                        // The separator in 1'000 opens no literal.
                        b'\'' if first <= b'9' => self.at += 1,
                        b'"' if matches!(
                            &source[start..self.at],
                            b"R" | b"LR" | b"uR" | b"UR" | b"u8R"
                        ) =>
                        {
                            self.skip_raw_string();
                            break;
                        }
                        _ => break,
                    }
                }
            }
            _ => return,
        }
        if self.source[self.at - 1] == b'"' {
            self.found.embeds |=
                source[start..self.at].windows(7).any(|word| word.eq_ignore_ascii_case(b".incbin"));
        }
    }

    /// An unclosed literal ends with its line. An apostrophe in `#if 0` or `#error` starts such a literal.
    fn skip_literal(&mut self, quote: u8) {
        while self.at < self.source.len() && self.source[self.at] != b'\n' {
            let byte = self.source[self.at];
            if byte == b'\\' && self.skip_continuation() {
                continue;
            }
            self.at = (self.at + if byte == b'\\' { 2 } else { 1 }).min(self.source.len());
            if byte == quote {
                return;
            }
        }
    }

    fn skip_raw_string(&mut self) {
        const LONGEST_DELIMITER: usize = 16;
        let rest = &self.source[self.at + 1..];
        if let Some(length) = rest.iter().take(LONGEST_DELIMITER + 1).position(|byte| *byte == b'(')
        {
            self.at += length + 2;
            self.skip_past(&[b")", &rest[..length], b"\""].concat());
        }
    }

    fn skip_past(&mut self, end: &[u8]) {
        while self.at < self.source.len()
            && (self.source[self.at] != end[0] || !self.source[self.at..].starts_with(end))
        {
            self.at += 1;
        }
        self.at = (self.at + end.len()).min(self.source.len());
    }
}

//! Splits C, C++ or generated Rust into tokens, just finely enough to find declarations.

use std::ops::Range;

/// A name, a number, a literal, or one other byte.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The byte offset at which the token starts.
    pub at: usize,
}

impl Token<'_> {
    pub fn end(self) -> usize {
        self.at + self.text.len()
    }

    pub fn is_name(self) -> bool {
        matches!(self.text.as_bytes()[0], b'a'..=b'z' | b'A'..=b'Z' | b'_' | b'$' | 0x80..)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// Directives are skipped, and every `#if` branch is read.
    C,
    Rust,
}

pub fn tokenize(text: &str, syntax: Syntax) -> Vec<Token<'_>> {
    let (bytes, is_c) = (text.as_bytes(), syntax == Syntax::C);
    let (mut tokens, mut at, mut is_directive) = (Vec::new(), 0, false);
    let past = |from: usize, end: &str| Some(from + text[from..].find(end)? + end.len());
    while at < bytes.len() {
        let start = at;
        at += 1;
        match bytes[start] {
            b'\n' => {
                is_directive = is_directive && text[..start].trim_end_matches('\r').ends_with('\\');
                continue;
            }
            0..=b' ' => continue,
            b'#' if is_c => is_directive = true,
            b'/' if bytes.get(at) == Some(&b'/') => {
                at = past(at, "\n").unwrap_or(bytes.len() + 1) - 1;
                continue;
            }
            b'/' if bytes.get(at) == Some(&b'*') => {
                at = past(at + 1, "*/").unwrap_or(bytes.len());
                continue;
            }
            b'"' => at = end_of_literal(bytes, start),
            b'\'' if is_c => at = end_of_literal(bytes, start),
            first @ (b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80..) => {
                while at < bytes.len() {
                    match bytes[at] {
                        b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'$' | 0x80.. => at += 1,
                        b'\'' if first.is_ascii_digit() => at += 1,
                        b'"' if matches!(&text[start..at], "R" | "LR" | "uR" | "UR" | "u8R") => {
                            let delimiter = text[at + 1..].split('(').next().unwrap_or_default();
                            at = past(at, &format!("){delimiter}\"")).unwrap_or(at);
                            break;
                        }
                        _ => break,
                    }
                }
            }
            _ => {}
        }
        if !is_directive {
            tokens.push(Token { text: &text[start..at], at: start });
        }
    }
    tokens
}

/// An unclosed literal ends with its line.
fn end_of_literal(bytes: &[u8], start: usize) -> usize {
    let mut at = start + 1;
    while at < bytes.len() && bytes[at] != b'\n' {
        if bytes[at] == bytes[start] {
            return at + 1;
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    at.min(bytes.len())
}

/// The index of the bracket that closes the one at `open`, or else of the last token.
pub fn closing(tokens: &[Token], open: usize) -> usize {
    let (mut depth, mut at) = (0, open);
    while at < tokens.len() {
        match tokens[at].text.as_bytes() {
            [b'(' | b'[' | b'{'] => depth += 1,
            [b')' | b']' | b'}'] => depth -= 1,
            _ => {}
        }
        if depth <= 0 {
            return at;
        }
        at += 1;
    }
    tokens.len() - 1
}

/// The parts between commas that no brackets enclose. `<` counts as a bracket.
pub fn split_at_commas<'t, 'a>(tokens: &'t [Token<'a>]) -> Vec<&'t [Token<'a>]> {
    let (mut parts, mut start, mut at, mut angles) = (Vec::new(), 0, 0, 0);
    while at < tokens.len() {
        match tokens[at].text {
            "<" => angles += 1,
            ">" if at > 0 && tokens[at - 1].text != "-" => angles -= 1,
            "," if angles == 0 => {
                parts.push(&tokens[start..at]);
                start = at + 1;
            }
            _ => at = closing(tokens, at),
        }
        at += 1;
    }
    if start < tokens.len() {
        parts.push(&tokens[start..]);
    }
    parts
}

/// The index of the first token that is one of `words`.
pub fn find(tokens: &[Token], words: &[&str]) -> Option<usize> {
    let mut at = 0;
    while at < tokens.len() && !words.contains(&tokens[at].text) {
        at += 1;
    }
    (at < tokens.len()).then_some(at)
}

/// The index of the last token that is `word`.
pub fn find_last(tokens: &[Token], word: &str) -> Option<usize> {
    let mut end = tokens.len();
    while end > 0 && tokens[end - 1].text != word {
        end -= 1;
    }
    end.checked_sub(1)
}

/// The text of the token at `index`. It is empty past the last token.
pub fn text_at<'a>(tokens: &[Token<'a>], index: usize) -> &'a str {
    if index < tokens.len() { tokens[index].text } else { "" }
}

/// Whether any of `tokens` is one of `words`.
pub fn spells(tokens: &[Token], words: &[&str]) -> bool {
    find(tokens, words).is_some()
}

/// The bytes from the first of `tokens` to the last.
pub fn span(tokens: &[Token]) -> Range<usize> {
    match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => first.at..last.end(),
        _ => 0..0,
    }
}

/// `tokens` on one line, with a space wherever the text had any.
pub fn join(tokens: &[Token]) -> String {
    let (mut line, mut end) = (String::new(), usize::MAX);
    for token in tokens {
        if token.at > end {
            line.push(' ');
        }
        line.push_str(token.text);
        end = token.end();
    }
    line
}

//! One file of a program: its text, its directives, and what keeps it from being read twice.

use std::path::PathBuf;

use super::hook::File;
use super::marker::LineCounter;
use crate::lock::scan::{Directive, scan};
use crate::sys::digest::fingerprint;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::text::decode_source;

pub struct Parsed {
    pub name: String,
    pub dir: PathBuf,
    /// The last line is complete, so that another file can follow it.
    pub text: String,
    pub directives: Vec<Directive>,
    /// The macro that stands in for its `#pragma once`, which means nothing in a flat text.
    pub once: Option<String>,
    /// The file's include guard: a macro that the file defines first, and that hides the whole file
    /// from then on.
    pub guard: Option<String>,
}

/// What a directive means for flattening.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Include,
    Once,
    If,
    Else,
    EndIf,
    Define,
    Undefine,
    Other,
}

impl Role {
    pub fn of(directive: &Directive) -> Self {
        match directive.name.as_str() {
            "include" | "include_next" | "import" => Self::Include,
            "pragma" if directive.rest == "once" => Self::Once,
            "if" | "ifdef" | "ifndef" => Self::If,
            "else" | "elif" | "elifdef" | "elifndef" => Self::Else,
            "endif" => Self::EndIf,
            "define" => Self::Define,
            "undef" => Self::Undefine,
            _ => Self::Other,
        }
    }
}

impl Parsed {
    pub fn new(file: &File) -> Result<Self> {
        let path = files::normalize(&file.path);
        let name = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
        let mut text = decode_source(&file.bytes);
        // The empty line ends a last line that a backslash continues.
        text.push_str(if text.ends_with('\n') { "\n" } else { "\n\n" });

        // The scanner misses the added `#` if the file leaves a comment open.
        let mut directives = scan(format!("{text}#").as_bytes()).directives;
        if directives.pop().is_none_or(|last| last.span.start != text.len()) {
            return Err(Error::new(format!("{name} ends inside a comment")).help("add the `*/`"));
        }
        let is_once = |directive: &Directive| Role::of(directive) == Role::Once;
        let once = (directives.iter().any(is_once))
            .then(|| format!("OPSMITH_ONCE_{}", &fingerprint(&name).to_hex()[..16]));
        let guard = once.clone().filter(|_| is_once(&directives[0]));

        let dir = path.parent().map(PathBuf::from).unwrap_or_default();
        let mut parsed = Self { name, dir, text, directives, once, guard };
        if parsed.is_one_conditional()? {
            parsed.guard = parsed.include_guard();
        }
        Ok(parsed)
    }

    /// `error`, pointing at one of its directives.
    pub fn locate(&self, directive: &Directive, error: Error) -> Error {
        let line = LineCounter::new(&self.text).at(directive.span.start);
        error.details([format!("--> {}:{line}", self.name)])
    }

    /// Whether one `#if` without an `#else` holds all the file's directives. Fails where conditionals
    /// do not pair up, since in a flat text they would pair with those of other files.
    fn is_one_conditional(&self) -> Result<bool> {
        let unpaired = |directive: &Directive, missing: &str| {
            let message = format!("this `#{}` has no `#{missing}` in its file", directive.name);
            self.locate(directive, Error::new(message).help("add one, or remove it"))
        };
        let (mut open, mut outermost) = (Vec::new(), 0);
        for directive in &self.directives {
            let role = Role::of(directive);
            outermost += usize::from(open.is_empty() || (open.len() == 1 && role == Role::Else));
            match role {
                Role::If => open.push(directive),
                Role::Else | Role::EndIf if open.is_empty() => {
                    return Err(unpaired(directive, "if"));
                }
                Role::EndIf => drop(open.pop()),
                _ => {}
            }
        }
        match open.pop() {
            Some(directive) => Err(unpaired(directive, "endif")),
            None => Ok(outermost == 1 && Role::of(&self.directives[0]) == Role::If),
        }
    }

    /// The `NAME` of `#ifndef NAME`, `#define NAME` … `#endif`, if only comments lie outside.
    fn include_guard(&self) -> Option<String> {
        let [test, define, .., end] = self.directives.as_slice() else { return None };
        let name = macro_name(define);
        let tests_it = match test.name.as_str() {
            "ifndef" => test.rest == name,
            "if" => test.rest.replace([' ', '(', ')'], "") == format!("!defined{name}"),
            _ => false,
        };
        let is_whole =
            is_blank(&self.text[..test.span.start]) && is_blank(&self.text[end.span.end..]);
        (Role::of(define) == Role::Define && tests_it && is_whole).then(|| name.to_owned())
    }
}

/// The macro of a `#define` or `#undef`.
pub fn macro_name(directive: &Directive) -> &str {
    directive.rest.split([' ', '(']).next().unwrap_or_default()
}

fn is_blank(mut text: &str) -> bool {
    loop {
        text = text.trim_start();
        let end = match text.get(..2) {
            Some("//") => "\n",
            Some("/*") => "*/",
            _ => return text.is_empty(),
        };
        text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}

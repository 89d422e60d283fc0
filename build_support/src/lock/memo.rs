//! Remembers each source's SHA-256 and includes, which unoptimised code is slow to work out.
//!
//! The memo is keyed by content and not by time stamps, so it cannot miss an edit.

use std::sync::Arc;

use super::scan::{Include, Style, scan};
use crate::cache::Cache;
use crate::cache::key::KeyInputs;
use crate::sys::collections::Map;
use crate::sys::digest::{Digest, Fingerprint, fingerprint};

/// What follows from a file's bytes alone.
pub struct Facts {
    pub fingerprint: Fingerprint,
    pub size: u64,
    pub sha256: Digest,
    pub includes: Vec<Include>,
    pub embeds: bool,
    /// Whether the file includes, or tests for, a file whose name comes from a macro.
    pub computes_names: bool,
    /// Whether the file has `#pragma once`.
    pub is_read_once: bool,
}

pub struct Memo<'a> {
    cache: &'a Cache,
    key: Fingerprint,
    /// Lines from the last run, by the fingerprint that starts them.
    remembered: Map<String, String>,
    /// The lines for the files of this run, which replace the remembered lines.
    used: String,
    has_learned: bool,
}

impl<'a> Memo<'a> {
    pub fn open(cache: &'a Cache, package: &str) -> Self {
        let key = KeyInputs::of("memo")
            .with("scanner", fingerprint(concat!(include_str!("scan.rs"), include_str!("memo.rs"))))
            .with("package", package)
            .key();
        let text = cache.note(key).unwrap_or_default();
        let mut remembered = Map::new();
        for line in text.lines() {
            if let Some((hash, facts)) = line.split_once('\t') {
                remembered.insert(hash.to_owned(), facts.to_owned());
            }
        }
        Self { cache, key, remembered, used: String::new(), has_learned: false }
    }

    pub fn facts(&mut self, source: &[u8]) -> Arc<Facts> {
        let fingerprint = fingerprint(source);
        let (hash, size) = (fingerprint.to_hex(), source.len() as u64);
        let facts = if let Some(line) = self.remembered.get(hash.as_str())
            && let Some(facts) = decode(fingerprint, size, line)
        {
            facts
        } else {
            self.has_learned = true;
            learn(fingerprint, source)
        };
        if !facts.embeds {
            self.used.push_str(&format!("{hash}\t{}\n", encode(&facts)));
        }
        Arc::new(facts)
    }

    pub fn save(self) {
        if self.has_learned {
            self.cache.put_note(self.key, &self.used);
        }
    }
}

fn learn(fingerprint: Fingerprint, source: &[u8]) -> Facts {
    let scan = scan(source);
    let mut facts = Facts {
        fingerprint,
        size: source.len() as u64,
        sha256: Digest::of(source),
        includes: Vec::new(),
        embeds: scan.embeds,
        computes_names: false,
        is_read_once: false,
    };
    for directive in &scan.directives {
        facts.computes_names |= directive.computes_a_name();
        facts.is_read_once |= directive.depends_on_identity();
        for include in directive.includes() {
            if !include.name.contains(char::is_control) {
                facts.includes.push(include);
            }
        }
    }
    facts
}

fn encode(facts: &Facts) -> String {
    let mut line = format!("{}\t{}\t{}", facts.sha256, facts.computes_names, facts.is_read_once);
    for include in &facts.includes {
        line += match include.style {
            Style::Quoted => "\t\"",
            Style::Angled => "\t<",
            Style::Next => "\t>",
        };
        line += &include.name;
    }
    line
}

fn decode(fingerprint: Fingerprint, size: u64, line: &str) -> Option<Facts> {
    let mut fields = line.split('\t');
    let mut facts = Facts {
        fingerprint,
        size,
        sha256: fields.next()?.parse().ok()?,
        computes_names: fields.next()?.parse().ok()?,
        is_read_once: fields.next()?.parse().ok()?,
        includes: Vec::new(),
        embeds: false,
    };
    for field in fields {
        let style = match field.get(..1)? {
            "\"" => Style::Quoted,
            "<" => Style::Angled,
            ">" => Style::Next,
            _ => return None,
        };
        facts.includes.push(Include { name: field[1..].to_owned(), style });
    }
    Some(facts)
}

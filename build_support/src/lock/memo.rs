//! Remembers each source's SHA-256 and includes, which are slow to work out unoptimised.
//!
//! It is keyed by content, not by time stamps, so there is no edit that it can miss.

use std::collections::HashMap;
use std::sync::Arc;

use super::scan::{Directive, Include, Style, scan};
use crate::cache::Cache;
use crate::cache::key::KeyInputs;
use crate::sys::digest::{Digest, Fingerprint, fingerprint};

/// What follows from a file's bytes alone.
pub struct Facts {
    pub fingerprint: Fingerprint,
    pub size: u64,
    pub sha256: Digest,
    pub includes: Vec<Include>,
    pub embeds: bool,
    /// Whether a macro spells the name of a file that it looks for.
    pub computes_names: bool,
    /// Whether it has `#pragma once`.
    pub is_read_once: bool,
}

const STYLES: [(char, Style); 3] = [('"', Style::Quoted), ('<', Style::Angled), ('>', Style::Next)];

pub struct Memo<'a> {
    cache: &'a Cache,
    key: Fingerprint,
    /// Lines from the last run, by the fingerprint that starts them.
    remembered: HashMap<String, String>,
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
        let lines = text.lines().filter_map(|line| line.split_once('\t'));
        let remembered = lines.map(|(hash, facts)| (hash.to_owned(), facts.to_owned())).collect();
        Self { cache, key, remembered, used: String::new(), has_learned: false }
    }

    pub fn facts(&mut self, source: &[u8]) -> Arc<Facts> {
        let fingerprint = fingerprint(source);
        let (hash, size) = (fingerprint.to_hex(), source.len() as u64);
        let recalled =
            self.remembered.get(hash.as_str()).and_then(|line| decode(fingerprint, size, line));
        let facts = recalled.unwrap_or_else(|| {
            self.has_learned = true;
            let scan = scan(source);
            let includes = scan.directives.iter().flat_map(Directive::includes);
            let includes =
                includes.filter(|include| !include.name.contains(char::is_control)).collect();
            Facts {
                fingerprint,
                size,
                sha256: Digest::of(source),
                includes,
                embeds: scan.embeds,
                computes_names: scan.directives.iter().any(Directive::computes_a_name),
                is_read_once: scan.directives.iter().any(Directive::depends_on_identity),
            }
        });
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

fn encode(facts: &Facts) -> String {
    let mut line = format!("{}\t{}\t{}", facts.sha256, facts.computes_names, facts.is_read_once);
    for include in &facts.includes {
        line.push('\t');
        line.extend(STYLES.iter().filter(|style| style.1 == include.style).map(|style| style.0));
        line.push_str(&include.name);
    }
    line
}

fn decode(fingerprint: Fingerprint, size: u64, line: &str) -> Option<Facts> {
    let include = |field: &str| {
        STYLES.iter().find_map(|&(mark, style)| {
            Some(Include { name: field.strip_prefix(mark)?.into(), style })
        })
    };
    let mut fields = line.split('\t');
    let sha256 = fields.next()?.parse().ok()?;
    Some(Facts {
        fingerprint,
        size,
        sha256,
        computes_names: fields.next()?.parse().ok()?,
        is_read_once: fields.next()?.parse().ok()?,
        includes: fields.map(include).collect::<Option<_>>()?,
        embeds: false,
    })
}

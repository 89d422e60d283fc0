//! Decides which sources need a check. The other sources agree with the bindings by construction.
//!
//! A source is spared the check of its signatures in two cases:
//!
//! - No file that the source reaches spells the name of a bound function, or can paste such a name
//!   together. So the source defines no bound function.
//! - The source always includes the header, and sees there the very declarations that bindgen saw.
//!   Its own compile then refuses any other definition with C's linkage.
//!
//! Two sources lay out the bound types alike if they take the same header files into the same
//! compiler, for the same GPUs and under the same `when` blocks, and set nothing that those files
//! use. Only the first is checked.

use super::RULES;
use crate::backend::Job;
use crate::bindings::items::{Items, Shape};
use crate::bindings::outline::outline;
use crate::bindings::tokens::{Syntax, join, text_at, tokenize};
use crate::cache::key::KeyInputs;
use crate::engine::unit::Unit;
use crate::lock::scan::{Directive, Include, scan};
use crate::lock::survey::Survey;
use crate::plan::{Output, SourcePath};
use crate::resolve::conditions::Compile;
use crate::resolve::host::Language;
use crate::sys::collections::{Map, Set};
use crate::sys::digest::fingerprint;
use crate::sys::error::Result;
use crate::sys::text::{decode_source, strings};

/// What a source must be checked for. Each variant includes the ones before it.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Nothing,
    Signatures,
    /// In the host pass and the first device pass.
    Layouts,
    LayoutsOnEveryGpu,
}

impl Need {
    const ALL: &[Self] = &[Self::Nothing, Self::Signatures, Self::Layouts, Self::LayoutsOnEveryGpu];

    pub fn name(self) -> &'static str {
        ["nothing", "signatures", "layouts", "layouts on every GPU"][self as usize]
    }
}

/// Facts about the bindings header and the locked files that it reaches.
#[derive(Default)]
struct Header {
    /// Every name in those files.
    words: Set<String>,
    /// Whether a condition could give some compile other declarations than bindgen got.
    varies: bool,
    /// Whether the files may define a bound function.
    may_define: bool,
    /// The bound functions that the files declare with `extern "C"`.
    with_c_linkage: Set<String>,
    /// Whether a bound function is declared as `f()`, which in C agrees with any parameters.
    has_empty_list: bool,
    /// Whether a macro in the files says `extern "C"`.
    has_linkage_macro: bool,
}

/// Facts about files that are no part of the [`Header`].
#[derive(Clone, Copy, Default)]
struct Facts {
    /// Whether the files may define a bound function.
    may_define: bool,
    has_namespace: bool,
    /// Whether the files say `extern "C"` anywhere.
    has_linkage: bool,
    /// Whether the files set a macro that the header uses, or the packing of structs.
    disturbs: bool,
}

struct File {
    facts: Facts,
    /// The locked files that this file includes, each with whether it always does.
    includes: Vec<(SourcePath, bool)>,
}

struct Selector<'s> {
    job: Job<'s>,
    survey: &'s Survey,
    items: &'s Items<'s>,
    /// The bound functions.
    symbols: Set<String>,
    header: Header,
    files: Map<&'s SourcePath, File>,
    /// The kinds of source whose layouts are checked already.
    represented: Vec<String>,
}

/// What each source needs, in the order of `compiles`. The answer is cached, since working it out
/// reads every file.
pub fn needs(job: Job, survey: &Survey, rust: &str, compiles: &[&Unit]) -> Result<Vec<Need>> {
    let mut key = KeyInputs::of("needed checks").with("opsmith", *RULES);
    key.add("bindings", fingerprint(rust));
    key.add("operator", job.manifest.plan_digest);
    for unit in compiles {
        key.add("unit", unit.key_inputs.key());
    }
    let (cache, key, mut needs) = (job.machine.cache, key.key(), Vec::new());
    for line in cache.note(key).unwrap_or_default().lines() {
        for &need in Need::ALL {
            if need.name() == line {
                needs.push(need);
            }
        }
    }
    if needs.len() == compiles.len() {
        return Ok(needs);
    }

    let items = &Items::read(rust);
    let (symbols, header, files, represented) = Default::default();
    let mut selector = Selector { job, survey, items, symbols, header, files, represented };
    for function in &items.functions {
        selector.symbols.insert(function.symbol.to_owned());
    }
    for path in &survey.bindings {
        selector.read_header(path)?;
    }
    let (mut needs, mut note) = (Vec::new(), String::new());
    for (index, compile) in job.settled.compiles.iter().enumerate() {
        needs.push(selector.need(compile, &compiles[index].by_hand.args)?);
        note += needs[index].name();
        note += "\n";
    }
    cache.put_note(key, &note);
    Ok(needs)
}

impl<'s> Selector<'s> {
    fn need(&mut self, compile: &'s Compile, flags: &[String]) -> Result<Need> {
        let Compile { source, gpus, settings } = compile;
        // Assembly has no types to compare.
        if source.is_assembly() {
            return Ok(Need::Nothing);
        }
        let (survey, mut own, mut has_header_files) = (self.survey, Facts::default(), false);
        self.add_facts(source, &mut own)?;
        for path in &survey.units[source] {
            match survey.bindings.contains(path) {
                true => has_header_files = true,
                false => self.add_facts(path, &mut own)?,
            }
        }
        for flag in flags {
            own.disturbs |= self.disturbs(flag);
            own.may_define |= flag.starts_with("-D") && self.may_spell(flag);
        }
        // Further include folders can lead to files that bindgen and `entries` did not see.
        own.disturbs |= settings.include_dirs != self.job.operator.include_dirs;
        let is_as_bound = !own.disturbs && !self.header.varies;
        let (sure, possible) = (self.entries(source, true), self.entries(source, false));

        let kind = format!(
            "{} {:?} {:?} {:?}",
            source.extension(),
            strings(gpus),
            settings.blocks,
            strings(&sure)
        );
        let is_typical = !own.disturbs && sure.len() == possible.len() && !sure.is_empty();
        let is_represented = is_typical && self.represented.contains(&kind);
        if has_header_files && !is_represented && self.has_type_in_doubt(is_as_bound) {
            if is_typical {
                self.represented.push(kind);
            }
            return Ok(if is_as_bound { Need::Layouts } else { Need::LayoutsOnEveryGpu });
        }

        let operator = self.job.operator;
        let has_header = matches!(&operator.bindings, Some(header) if sure.contains(&header));
        let may_define = own.may_define || has_header_files && self.header.may_define;
        let is_proved = has_header && is_as_bound && self.refuses_other_definitions(compile, own);
        let needs_signatures = operator.output == Output::Archive && may_define && !is_proved;
        Ok(if needs_signatures { Need::Signatures } else { Need::Nothing })
    }

    fn add_facts(&mut self, path: &'s SourcePath, all: &mut Facts) -> Result<()> {
        if !self.files.contains_key(&path) {
            self.files.insert(path, self.read_file(path)?);
        }
        let facts = self.files[&path].facts;
        all.may_define |= facts.may_define;
        all.has_namespace |= facts.has_namespace;
        all.has_linkage |= facts.has_linkage;
        all.disturbs |= facts.disturbs;
        Ok(())
    }

    /// Whether a compile that sees the header fails on a definition that differs from it.
    fn refuses_other_definitions(&self, compile: &Compile, own: Facts) -> bool {
        match self.job.builder().host_language(self.job.for_compile(compile), &compile.source) {
            Some(Language::C) => !self.header.has_empty_list,
            // GCC and nvcc only warn of a conflict with a declaration in another namespace.
            _ if own.has_namespace && (own.has_linkage || self.header.has_linkage_macro) => false,
            _ => self.header.with_c_linkage.len() == self.symbols.len(),
        }
    }

    /// A struct always needs a check. An alias needs none if the source sees the header as bindgen did.
    fn has_type_in_doubt(&self, is_as_bound: bool) -> bool {
        for (_, shape) in &self.items.types {
            if matches!((shape, is_as_bound), (Shape::Record(_), _) | (Shape::Alias(_), false)) {
                return true;
            }
        }
        false
    }

    /// The header's files that `source` includes, directly or through files that are not the
    /// header's. If `is_sure`, includes under a condition do not count.
    fn entries(&self, source: &'s SourcePath, is_sure: bool) -> Vec<&SourcePath> {
        let (mut entries, mut reached, mut pending) = (Vec::new(), Set::new(), vec![source]);
        while let Some(path) = pending.pop() {
            let Some(file) = self.files.get(&path) else { continue };
            for (included, always) in &file.includes {
                if (*always || !is_sure) && reached.insert(included) {
                    let is_entry = self.survey.bindings.contains(included);
                    if is_entry { &mut entries } else { &mut pending }.push(included);
                }
            }
        }
        entries
    }

    /// Whether a compiler's flag can change the header in a way that bindgen did not see.
    fn disturbs(&self, flag: &str) -> bool {
        const CHANGING: &[&str] = &["short-enums", "pack-struct", "define-macro", "-Zp", "/Zp"];
        match flag.strip_prefix("-D").or(flag.strip_prefix("-U")) {
            Some("") => true,
            Some(define) => {
                let seen = &self.job.operator.always.defines;
                self.sets_header_word(define) && !strings(seen).contains(&define.to_owned())
            }
            None => CHANGING.iter().any(|part| flag.contains(part)),
        }
    }

    fn sets_header_word(&self, mut define: &str) -> bool {
        matches!(take_word(&mut define), Some(name) if self.header.words.contains(name))
    }

    /// Whether `text` spells a bound function's name, or could paste such a name together.
    fn may_spell(&self, mut text: &str) -> bool {
        if text.contains("##") {
            return !self.symbols.is_empty();
        }
        while let Some(word) = take_word(&mut text) {
            if self.symbols.contains(word) {
                return true;
            }
        }
        false
    }

    fn read_header(&mut self, path: &SourcePath) -> Result<()> {
        let text = decode_source(&self.job.sandbox.read(path)?);
        let directives = scan(text.as_bytes()).directives;
        for (index, directive) in directives.iter().enumerate() {
            let (name, mut rest) = (directive.name.as_str(), directive.rest.as_str());
            self.header.may_define |= name == "define" && self.may_spell(rest);
            self.header.has_linkage_macro |= rest.contains("\"C\"");
            let is_condition = name.starts_with("if") || name.starts_with("el");
            self.header.varies |= directive.is_macro_include()
                || is_condition
                    && !is_guard(&directives, index)
                    && !only_sets_linkage(&directives[index..], &text);
            while let Some(word) = take_word(&mut rest) {
                self.header.words.insert(word.to_owned());
            }
        }
        let tokens = tokenize(&text, Syntax::C);
        for token in &tokens {
            self.header.words.insert(token.text.to_owned());
        }
        for declaration in &outline(&tokens) {
            for at in declaration.functions() {
                let name = declaration.head[at].text;
                if self.symbols.contains(name) {
                    self.header.may_define |= !declaration.body.is_empty();
                    self.header.has_empty_list |= text_at(declaration.head, at + 2) == ")";
                    if declaration.has_c_linkage {
                        self.header.with_c_linkage.insert(name.to_owned());
                    }
                }
            }
        }
        Ok(())
    }

    fn read_file(&self, path: &SourcePath) -> Result<File> {
        let text = decode_source(&self.job.sandbox.read(path)?);
        let mut facts = Facts {
            may_define: self.may_spell(&text),
            has_namespace: text.contains("namespace"),
            has_linkage: text.contains("\"C\""),
            disturbs: text.contains("\"pack"),
        };
        // For each open `#if`, whether it is a real condition and not an include guard.
        let (mut conditions, mut includes) = (Vec::new(), Vec::new());
        let directives = scan(text.as_bytes()).directives;
        for (index, directive) in directives.iter().enumerate() {
            match directive.name.as_str() {
                "if" | "ifdef" | "ifndef" => conditions.push(!is_guard(&directives, index)),
                "endif" => drop(conditions.pop()),
                "define" | "undef" => facts.disturbs |= self.sets_header_word(&directive.rest),
                "pragma" => facts.disturbs |= directive.rest.starts_with("pack"),
                _ => {}
            }
            for include in &directive.includes() {
                if let Some(found) = self.resolve(include, path) {
                    let always = directive.name == "include" && !conditions.contains(&true);
                    includes.push((found, always));
                }
            }
        }
        Ok(File { facts, includes })
    }

    /// The locked file that an include in the file `from` leads to.
    fn resolve(&self, include: &Include, from: &SourcePath) -> Option<SourcePath> {
        for dir in include.search_dirs(from, &self.job.operator.include_dirs) {
            if let Some(path) = dir.join(&include.name)
                && self.survey.files.contains_key(&path)
            {
                return Some(path);
            }
        }
        None
    }
}

/// Removes from `text` all up to the end of its first name or number, and returns that word.
fn take_word<'t>(text: &mut &'t str) -> Option<&'t str> {
    let (bytes, mut start, mut end) = (text.as_bytes(), 0, 0);
    while end < bytes.len() {
        match bytes[end] {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => {}
            _ if start < end => break,
            _ => start = end + 1,
        }
        end += 1;
    }
    let word = &text[start..end];
    *text = &text[end..];
    (start < end).then_some(word)
}

/// Whether the directive at `index` opens the file's include guard.
fn is_guard(directives: &[Directive], index: usize) -> bool {
    let is_first = directives[..index].iter().all(|earlier| earlier.name == "pragma");
    matches!(&directives[index..], [test, set, .., end] if is_first
        && (&*test.name, &*set.name, &*end.name) == ("ifndef", "define", "endif")
        && test.rest == set.rest)
}

/// Whether `directives` start with the usual block that opens or closes `extern "C"` for C++.
fn only_sets_linkage(directives: &[Directive], text: &str) -> bool {
    let [test, end, ..] = directives else { return false };
    let block = join(&tokenize(&text[test.span.end..end.span.start], Syntax::C)).replace(' ', "");
    test.name != "ifndef"
        && ["__cplusplus", "defined(__cplusplus)", "defined __cplusplus"].contains(&&*test.rest)
        && end.name == "endif"
        && ["extern\"C\"{", "extern\"C\"", "}"].contains(&&*block)
}

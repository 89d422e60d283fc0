//! Which sources need a check. The rest agree with the bindings by construction.
//!
//! A source is spared the check of its signatures in two cases:
//!
//! - Nothing that it reaches spells or can paste the name of a bound function, so it defines none.
//! - It surely includes the header, and sees there the very declarations that bindgen saw. Its own
//!   compile then refuses any other definition with C's linkage.
//!
//! Sources that take the same header files into the same compiler for the same GPUs, and set
//! nothing that those files use, lay out their types alike. The first of them stands for all.

use std::collections::{BTreeMap, BTreeSet};

use super::RULES;
use crate::backend::Job;
use crate::bindings::items::{Items, Shape};
use crate::bindings::outline::outline;
use crate::bindings::tokens::{Syntax, join, tokenize};
use crate::cache::key::KeyInputs;
use crate::engine::unit::Unit;
use crate::lock::scan::{Directive, scan};
use crate::lock::survey::Survey;
use crate::plan::{Output, SourcePath};
use crate::resolve::host::Language;
use crate::sys::digest::fingerprint;
use crate::sys::error::Result;
use crate::sys::text::{decode_source, strings, words};

words! {
    /// Each includes those before it.
    pub enum Need {
        Nothing = "nothing",
        Signatures = "signatures",
        Layouts = "layouts",
        LayoutsOnEveryGpu = "layouts on every GPU",
    }
}

/// The header and the locked files that it reaches.
#[derive(Default)]
struct Header {
    /// Every name in them.
    words: BTreeSet<String>,
    /// Whether a condition could give some compile other declarations than bindgen got.
    varies: bool,
    may_define: bool,
    /// The bound functions that they declare with `extern "C"`.
    with_c_linkage: BTreeSet<String>,
    /// Whether one is declared as `f()`, which in C agrees with any parameters.
    has_empty_list: bool,
    /// Whether a macro of theirs says `extern "C"`.
    has_linkage_macro: bool,
}

/// What a file that is no part of the [`Header`] can do to it.
#[derive(Default)]
struct File {
    may_define: bool,
    has_namespace: bool,
    /// Whether it says `extern "C"` anywhere.
    has_linkage: bool,
    /// Whether it sets a macro that the header uses, or the packing of structs.
    disturbs: bool,
    /// The locked files that it includes, and whether it always does.
    includes: Vec<(SourcePath, bool)>,
}

struct Selector<'s> {
    job: Job<'s>,
    survey: &'s Survey,
    items: &'s Items<'s>,
    symbols: BTreeSet<&'s str>,
    header: Header,
    files: BTreeMap<&'s SourcePath, File>,
    /// The kinds of source whose layouts are checked already.
    represented: Vec<String>,
}

/// What each source needs, in the order of `compiles`. The answer is remembered, since working it
/// out reads every file.
pub fn needs(job: Job, survey: &Survey, rust: &str, compiles: &[&Unit]) -> Result<Vec<Need>> {
    let mut key = KeyInputs::of("needed checks").with("opsmith", *RULES);
    key.add("bindings", fingerprint(rust));
    key.add("operator", job.manifest.plan_digest);
    compiles.iter().for_each(|unit| key.add("unit", unit.key_inputs.key()));
    let (cache, key) = (job.machine.cache, key.key());
    let note = cache.note(key).unwrap_or_default();
    let remembered: Vec<Need> = note.lines().flat_map(str::parse).collect();
    if remembered.len() == compiles.len() {
        return Ok(remembered);
    }

    let items = &Items::read(rust);
    let symbols = items.functions.iter().map(|function| function.symbol).collect();
    let (header, files, represented) = Default::default();
    let mut selector = Selector { job, survey, items, symbols, header, files, represented };
    survey.bindings.iter().try_for_each(|path| selector.read_header(path))?;
    let mut needs = Vec::new();
    for (source, compile) in job.settled.sources.keys().zip(compiles) {
        needs.push(selector.need(source, &compile.by_hand.args)?);
    }
    cache.put_note(key, &strings(&needs).join("\n"));
    Ok(needs)
}

impl<'s> Selector<'s> {
    fn need(&mut self, source: &'s SourcePath, flags: &[String]) -> Result<Need> {
        let survey = self.survey;
        let mut own = vec![source];
        own.extend(survey.units[source].iter().filter(|path| !survey.bindings.contains(path)));
        for &path in &own {
            if !self.files.contains_key(path) {
                self.files.insert(path, self.read_file(path)?);
            }
        }
        let any = |test: fn(&File) -> bool| own.iter().any(|path| test(&self.files[path]));
        let is_disturbed =
            any(|file| file.disturbs) || flags.iter().any(|flag| self.disturbs(flag));
        let is_as_bound = !is_disturbed && !self.header.varies;
        let (sure, possible) = (self.entries(source, true), self.entries(source, false));

        let language = self.job.builder().host_language(self.job, source);
        let refuses_others = match language {
            Some(Language::C) => !self.header.has_empty_list,
            // GCC and nvcc only warn of a conflict with a declaration in another namespace.
            _ if any(|file| file.has_namespace)
                && (any(|file| file.has_linkage) || self.header.has_linkage_macro) =>
            {
                false
            }
            _ => self.header.with_c_linkage.len() == self.symbols.len(),
        };
        let has_header = self.job.operator.bindings.as_ref().is_some_and(|it| sure.contains(&it));
        let has_header_files = survey.units[source].len() >= own.len();
        let may_define = any(|file| file.may_define)
            || has_header_files && self.header.may_define
            || flags.iter().any(|flag| flag.starts_with("-D") && self.may_spell(flag));
        let needs_signatures = self.job.operator.output == Output::Archive
            && may_define
            && !(has_header && is_as_bound && refuses_others);

        // An alias is what its target is, unless the header can say something else.
        let is_in_doubt = |shape: &Shape| match shape {
            Shape::Record(_) => true,
            Shape::Alias(_) => !is_as_bound,
            Shape::Opaque => false,
        };
        let kind = format!(
            "{} {:?} {:?}",
            source.extension(),
            strings(&self.job.settled.sources[source]),
            strings(&sure)
        );
        let is_typical = !is_disturbed && sure.len() == possible.len() && !sure.is_empty();
        let is_represented = is_typical && self.represented.contains(&kind);
        if has_header_files && !is_represented && self.items.types.values().any(is_in_doubt) {
            self.represented.extend(is_typical.then_some(kind));
            return Ok(if is_as_bound { Need::Layouts } else { Need::LayoutsOnEveryGpu });
        }
        Ok(if needs_signatures { Need::Signatures } else { Need::Nothing })
    }

    /// The header's files that `source` includes from outside them: whatever holds, or possibly.
    fn entries(&self, source: &'s SourcePath, is_sure: bool) -> Vec<&SourcePath> {
        let (mut entries, mut reached, mut pending) = (Vec::new(), BTreeSet::new(), vec![source]);
        while let Some(path) = pending.pop() {
            for (included, always) in self.files.get(path).map_or(&[][..], |file| &file.includes) {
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
        let is_seen = |define: &str| {
            self.job.operator.always.defines.iter().any(|it| it.to_string() == define)
        };
        match flag.strip_prefix("-D").or(flag.strip_prefix("-U")) {
            Some("") => true,
            Some(define) => !is_seen(define) && self.sets_header_word(define),
            None => ["short-enums", "pack-struct", "define-macro", "-Zp", "/Zp"]
                .iter()
                .any(|it| flag.contains(it)),
        }
    }

    fn sets_header_word(&self, define: &str) -> bool {
        words_in(define).next().is_some_and(|name| self.header.words.contains(name))
    }

    /// Whether `text` spells a bound function's name, or could paste one together.
    fn may_spell(&self, text: &str) -> bool {
        !self.symbols.is_empty()
            && (text.contains("##") || words_in(text).any(|word| self.symbols.contains(word)))
    }

    fn read_header(&mut self, path: &SourcePath) -> Result<()> {
        let text = decode_source(&self.job.sandbox.read(path)?);
        let directives = scan(text.as_bytes()).directives;
        let tokens = tokenize(&text, Syntax::C);
        for (index, directive) in directives.iter().enumerate() {
            self.header.words.extend(words_in(&directive.rest).map(str::to_owned));
            self.header.may_define |= directive.name == "define" && self.may_spell(&directive.rest);
            self.header.has_linkage_macro |= directive.rest.contains("\"C\"");
            let rest = &directives[index..];
            let is_condition = directive.name.starts_with("if") || directive.name.starts_with("el");
            self.header.varies |= directive.is_macro_include()
                || is_condition && !is_guard(&directives, index) && !only_sets_linkage(rest, &text);
        }
        self.header.words.extend(tokens.iter().map(|token| token.text.to_owned()));
        for declaration in outline(&tokens) {
            for at in declaration.functions() {
                let (name, first) = (declaration.head[at].text, declaration.head.get(at + 2));
                if self.symbols.contains(name) {
                    self.header.may_define |= !declaration.body.is_empty();
                    self.header.has_empty_list |= first.is_some_and(|token| token.text == ")");
                    self.header
                        .with_c_linkage
                        .extend(declaration.has_c_linkage.then(|| name.to_owned()));
                }
            }
        }
        Ok(())
    }

    fn read_file(&self, path: &SourcePath) -> Result<File> {
        let text = decode_source(&self.job.sandbox.read(path)?);
        let mut file = File {
            may_define: self.may_spell(&text),
            has_namespace: text.contains("namespace"),
            has_linkage: text.contains("\"C\""),
            disturbs: text.contains("\"pack"),
            includes: Vec::new(),
        };
        let (directives, mut conditions) = (scan(text.as_bytes()).directives, Vec::new());
        for (index, directive) in directives.iter().enumerate() {
            match directive.name.as_str() {
                "if" | "ifdef" | "ifndef" => conditions.push(!is_guard(&directives, index)),
                "endif" => drop(conditions.pop()),
                "define" | "undef" => file.disturbs |= self.sets_header_word(&directive.rest),
                "pragma" => file.disturbs |= directive.rest.starts_with("pack"),
                _ => {}
            }
            for include in directive.includes() {
                let dirs = include.search_dirs(path, &self.job.operator.include_dirs);
                let mut candidates = dirs.filter_map(|dir| dir.join(&include.name));
                let found = candidates.find(|path| self.survey.files.contains_key(path));
                let always = directive.name == "include" && !conditions.contains(&true);
                file.includes.extend(found.map(|path| (path, always)));
            }
        }
        Ok(file)
    }
}

fn words_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').filter(|word| !word.is_empty())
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

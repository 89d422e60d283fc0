//! Puts each included file in the place of its `#include`, without evaluating any condition.
//!
//! The flat text must mean what the files mean, whichever branches the driver takes. So a guarded
//! header is left out only where it is certain to have been read, and repeated everywhere else.

use std::rc::Rc;

use super::hook::Hook;
use super::marker::{LineCounter, Marker, literal};
use super::parsed::{Parsed, Role, macro_name};
use crate::lock::scan::{Directive, Include, Style};
use crate::sys::collections::Map;
use crate::sys::error::{Error, Result};
use crate::sys::files::MAX_TEXT_SIZE;

const MAX_DEPTH: usize = 200;
const MAX_EXPANSIONS: usize = 10_000;
/// A file may include itself once, as templates in C do. Only conditions could end a longer cycle.
const MAX_REENTRIES: usize = 1;

const HAS_INCLUDE: &str = "__has_include";

/// The serial number of one branch of one conditional.
type Branch = usize;
const UNCONDITIONAL: Branch = 0;

pub fn flatten(hook: &dyn Hook, main: &str) -> Result<String> {
    let file = hook.find(main, None)?.ok_or_else(|| not_found(main))?;
    let mut flattener = Flattener {
        hook,
        flat: String::new(),
        found: Map::new(),
        open: Vec::new(),
        expansions: 0,
        branches: vec![UNCONDITIONAL],
        last_branch: UNCONDITIONAL,
        expanded_in: Map::new(),
        definers: Map::new(),
    };
    flattener.expand(&Rc::new(Parsed::new(&file)?))?;
    Ok(flattener.flat)
}

struct Flattener<'a> {
    hook: &'a dyn Hook,
    flat: String,
    /// What each include led to, so that no file is read and scanned at every mention.
    found: Map<String, Rc<Parsed>>,
    /// The files being expanded, outermost first.
    open: Vec<Rc<Parsed>>,
    expansions: usize,
    /// The branches that the end of the text is in, outermost first.
    branches: Vec<Branch>,
    last_branch: Branch,
    /// The branch of each file's latest expansion.
    expanded_in: Map<String, Branch>,
    /// The file that defines each macro. The name is empty once a second file defines the macro,
    /// or any file undefines it.
    definers: Map<String, String>,
}

impl Flattener<'_> {
    fn expand(&mut self, file: &Rc<Parsed>) -> Result<()> {
        let (outer, is_guarded) = (self.branch(), self.is_guarded(file));
        self.expanded_in.insert(file.name.clone(), outer);
        self.open.push(file.clone());
        self.expansions += 1;
        self.check_limits(file)?;
        if let Some(once) = &file.once {
            self.flat += &format!("#ifndef {once}\n");
            self.enter_branch(is_guarded);
        }
        self.flat += &Marker::directive(&file.name, 1);

        let (mut copied, mut lines) = (0, LineCounter::new(&file.text));
        for (index, directive) in file.directives.iter().enumerate() {
            let (role, span) = (Role::of(directive), &directive.span);
            self.follow(file, directive, is_guarded && index == 0);
            let is_replaced = match role {
                Role::Include | Role::Once => true,
                Role::If | Role::Else if directive.rest.contains(HAS_INCLUDE) => true,
                // The markers in a branch that is not taken have no effect, but its lines count.
                Role::Else | Role::EndIf if copied > 0 => false,
                _ => continue,
            };
            self.flat += &file.text[copied..if is_replaced { span.start } else { span.end + 1 }];
            if is_replaced {
                self.replace(file, directive)?;
            }
            self.flat += &Marker::directive(&file.name, lines.at(span.end) + 1);
            copied = span.end + 1;
        }
        self.flat += &file.text[copied..];

        if file.once.is_some() {
            self.flat += "#endif\n";
            self.branches.pop();
        }
        self.open.pop();
        Ok(())
    }

    /// Keeps track of conditionals and macros.
    fn follow(&mut self, file: &Parsed, directive: &Directive, is_guard: bool) {
        match Role::of(directive) {
            Role::If => self.enter_branch(is_guard),
            Role::Else => {
                self.branches.pop();
                self.enter_branch(false);
            }
            Role::EndIf => drop(self.branches.pop()),
            role @ (Role::Define | Role::Undefine) => {
                let name = macro_name(directive).to_owned();
                let definer = self.definers.or_insert(name, file.name.clone());
                if role == Role::Undefine || *definer != file.name {
                    definer.clear();
                }
            }
            Role::Include | Role::Once | Role::Other => {}
        }
    }

    /// An include guard does not count as a branch, because it hides only a file that was read before.
    fn enter_branch(&mut self, is_guard: bool) {
        self.last_branch += 1;
        self.branches.push(if is_guard { self.branch() } else { self.last_branch });
    }

    fn branch(&self) -> Branch {
        self.branches[self.branches.len() - 1]
    }

    /// Whether `file` has a guard that nothing else has touched so far.
    fn is_guarded(&self, file: &Parsed) -> bool {
        let Some(guard) = &file.guard else { return false };
        self.definers.get(guard).is_none_or(|definer| *definer == file.name)
    }

    /// Writes what stands for a directive that would make the driver look at files.
    fn replace(&mut self, file: &Parsed, directive: &Directive) -> Result<()> {
        let line = match (Role::of(directive), &file.once) {
            (Role::Include, _) => return self.include(file, directive),
            (Role::Once, Some(once)) => format!("#define {once}\n"),
            _ => format!("#{} {}\n", directive.name, self.answer_tests(file, &directive.rest)?),
        };
        self.flat += &line;
        Ok(())
    }

    fn include(&mut self, from: &Parsed, directive: &Directive) -> Result<()> {
        let problem = match directive.includes().first().filter(|_| directive.name == "include") {
            None => Error::new(format!("cannot follow `#{} {}`", directive.name, directive.rest))
                .help("write `#include` with the file's name, in quotes or angle brackets"),
            Some(include) => match self.find(from, include)? {
                None => not_found(&include.name),
                Some(file) if self.was_read(&file) => return Ok(()),
                Some(file) if self.times_open(&file) <= MAX_REENTRIES => return self.expand(&file),
                Some(file) => Error::new(format!("{} includes itself over and over", file.name))
                    .help("start it with `#pragma once`"),
            },
        };
        if self.branch() == UNCONDITIONAL {
            return Err(from.locate(directive, problem));
        }
        self.flat += &format!("#error {}\n", literal(problem.message()));
        Ok(())
    }

    fn was_read(&self, file: &Parsed) -> bool {
        self.is_guarded(file)
            && self.expanded_in.get(&file.name).is_some_and(|branch| self.branches.contains(branch))
    }

    fn times_open(&self, file: &Parsed) -> usize {
        let mut times = 0;
        for open in &self.open {
            times += usize::from(open.name == file.name);
        }
        times
    }

    /// `condition`, with 1 or 0 for each `__has_include(file)`.
    fn answer_tests(&mut self, from: &Parsed, mut condition: &str) -> Result<String> {
        let mut answered = String::new();
        while let Some((before, after)) = condition.split_once(HAS_INCLUDE) {
            answered += before;
            let test = after.trim_start().strip_prefix('(').and_then(|call| {
                let include = Include::parse(call.trim_start())?;
                let rest = &call.trim_start()[include.name.len() + 2..];
                Some((include, rest.trim_start().strip_prefix(')')?))
            });
            (answered, condition) = match test {
                Some((include, rest)) if self.find(from, &include)?.is_some() => {
                    (answered + "1", rest)
                }
                Some((_, rest)) => (answered + "0", rest),
                None => (answered + HAS_INCLUDE, after),
            };
        }
        Ok(answered + condition)
    }

    fn find(&mut self, from: &Parsed, include: &Include) -> Result<Option<Rc<Parsed>>> {
        let beside = (include.style == Style::Quoted).then_some(from.dir.as_path());
        let key = format!("{beside:?}{}", include.name);
        if let Some(known) = self.found.get(&key) {
            return Ok(Some(known.clone()));
        }
        let mut file = self.hook.find(&include.name, beside)?;
        if file.is_none() && beside.is_some() {
            file = self.hook.find(&include.name, None)?;
        }
        let Some(file) = file else { return Ok(None) };
        Ok(Some(self.found.or_insert(key, Rc::new(Parsed::new(&file)?)).clone()))
    }

    fn check_limits(&self, file: &Parsed) -> Result<()> {
        let excess = if self.open.len() > MAX_DEPTH {
            format!("nests includes more than {MAX_DEPTH} deep")
        } else if self.expansions > MAX_EXPANSIONS {
            format!("includes files more than {MAX_EXPANSIONS} times")
        } else if (self.flat.len() + file.text.len()) as u64 > MAX_TEXT_SIZE {
            format!("is larger than {} MiB with its includes", MAX_TEXT_SIZE >> 20)
        } else {
            return Ok(());
        };
        Err(Error::new(format!("the program {excess}, at {}", file.name))
            .help("start its headers with `#pragma once`, and include them outside any `#if`"))
    }
}

fn not_found(name: &str) -> Error {
    Error::new(format!("cannot find the file `{name}`"))
        .help("correct the name, or add its folder to the include folders")
}

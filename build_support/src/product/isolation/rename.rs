//! Gives each definition of a crate's operators a private name, and binds references to those names.

use super::elf::{Object, Processor, Symbol, Table};
use super::exposure::{self, Exposure};
use super::guard::{Guard, Marks, REMEDY};
use super::{Input, Tag, constructors};
use crate::product::static_library::Member;
use crate::sys::collections::Map;
use crate::sys::error::{Error, Result};

/// The objects of all of a crate's operators, and what they define.
pub struct Definitions<'a> {
    operators: &'a [Input<'a>],
    objects: &'a [Vec<Object<'a>>],
    processor: Processor,
    /// For each name, one entry for each operator that defines it.
    by_name: Map<&'a str, Vec<Definition>>,
}

#[derive(Clone, Copy)]
struct Definition {
    operator: usize,
    tag: Tag,
    exposure: Exposure,
}

/// What a name means to one operator.
enum Meaning {
    /// No operator of the crate defines it.
    Foreign,
    One(Definition),
    /// Two of the operators that define the name differently.
    Several(usize, usize),
}

impl<'a> Definitions<'a> {
    pub fn new(
        operators: &'a [Input<'a>],
        objects: &'a [Vec<Object<'a>>],
        processor: Processor,
    ) -> Self {
        let mut all = Self { operators, objects, processor, by_name: Map::new() };
        for (operator, objects) in objects.iter().enumerate() {
            for object in objects {
                let kernels = exposure::kernels(object);
                for symbol in &object.globals {
                    if symbol.is_defined() {
                        all.add(operator, symbol, Exposure::of_definition(symbol, &kernels));
                    }
                }
            }
        }
        all
    }

    fn add(&mut self, operator: usize, symbol: &Symbol<'a>, exposure: Exposure) {
        let input = &self.operators[operator];
        // An anonymous namespace is named after its file, which two versions of a crate have in common.
        let is_shared = symbol.is_weak() && !symbol.name.contains("_GLOBAL__N_");
        let tag = if is_shared { input.shared_tag } else { input.tag };
        if exposure == Exposure::Merged {
            return;
        }
        let definition = Definition { operator, tag, exposure };
        let known = self.by_name.or_default(symbol.name);
        match known.last_mut() {
            Some(last) if last.operator == operator && symbol.is_weak() => {}
            Some(last) if last.operator == operator => *last = definition,
            _ => known.push(definition),
        }
    }

    /// An operator's own definition comes first, and then those of the crate's other operators.
    fn meaning(&self, name: &str, operator: usize) -> Meaning {
        let Some(known) = self.by_name.get(name) else { return Meaning::Foreign };
        match own(known, operator) {
            Some(own) => Meaning::One(own),
            None if matches!(known[0].exposure, Exposure::Internal | Exposure::Standard) => {
                Meaning::Foreign
            }
            None => match rival(known) {
                Some(other) => Meaning::Several(known[0].operator, other.operator),
                None => Meaning::One(known[0]),
            },
        }
    }

    /// The symbol that the Rust of `operator` reaches by `name`, if the crate has exactly one.
    pub fn link_name(&self, name: &str, operator: usize) -> Option<String> {
        let Meaning::One(definition) = self.meaning(name, operator) else { return None };
        Some(definition.tag.private(name))
    }

    /// Whether an operator refers to something that only another operator defines.
    pub fn are_entangled(&self) -> bool {
        for (operator, objects) in self.objects.iter().enumerate() {
            for object in objects {
                if object.has_global(&|name| {
                    matches!(self.by_name.get(name), Some(known) if own(known, operator).is_none())
                }) {
                    return true;
                }
            }
        }
        false
    }

    /// The objects of `operator` with their symbols renamed.
    pub fn members(&self, operator: usize) -> Result<Vec<Member>> {
        let (input, objects) = (&self.operators[operator], &self.objects[operator]);
        let mut tables = Vec::new();
        for (index, object) in objects.iter().enumerate() {
            let (mut table, file) = (object.table(), &input.objects[index].name);
            for symbol in &object.globals {
                self.bind(symbol, operator, file, &mut table)?;
            }
            for symbol in &object.local_signatures() {
                table.rename(symbol, &input.shared_tag.private(symbol.name));
            }
            tables.push(table);
        }
        constructors::keep(objects, &mut tables, input.tag);
        let mut members = Vec::new();
        for (index, object) in objects.iter().enumerate() {
            let (head, tail) = object.with_table(&tables[index]);
            members.push(input.objects[index].member(&tables[index], head, tail));
        }
        Ok(members)
    }

    fn bind(&self, symbol: &Symbol, operator: usize, file: &str, table: &mut Table) -> Result<()> {
        let name = symbol.name;
        match self.meaning(name, operator) {
            Meaning::One(Definition { tag, exposure, .. }) => {
                table.rename(symbol, &tag.private(name));
                if symbol.is_defined() && self.has_alias(name, exposure) {
                    table.alias(symbol);
                    if exposure == Exposure::Address {
                        Marks::of(name).ask(table, Some(tag));
                    }
                }
            }
            Meaning::Several(first, second) => {
                let name_of = |number: usize| &self.operators[number].operator.name;
                let (user, first, second) = (name_of(operator), name_of(first), name_of(second));
                let message = format!(
                    "operator `{user}` uses `{name}`, which both `{first}` and `{second}` define"
                );
                return Err(Error::new(message).details([format!("used in {file}")]).help(
                    "rename one of them, or add the source that is meant to the operator that uses it",
                ));
            }
            Meaning::Foreign if symbol.is_defined() => table.weaken(symbol),
            Meaning::Foreign if Exposure::of_name(name) == Exposure::Cpp => {
                self.check_not_static(symbol, operator, file)?;
                Marks::of(name).ask(table, None);
            }
            Meaning::Foreign => {}
        }
        Ok(())
    }

    fn has_alias(&self, name: &str, exposure: Exposure) -> bool {
        match exposure {
            Exposure::Standard => true,
            Exposure::Cpp | Exposure::Address => rival(&self.by_name[name]).is_none(),
            _ => false,
        }
    }

    /// From CUDA 13 on, nvcc makes a kernel template's host side static, and references to it hidden.
    fn check_not_static(&self, symbol: &Symbol, operator: usize, file: &str) -> Result<()> {
        if !symbol.is_hidden() || !self.has_local(symbol.name) {
            return Ok(());
        }
        let user = &self.operators[operator].operator.name;
        Err(Error::new(format!("operator `{user}` launches a kernel template that another file instantiates"))
            .details([format!("{} in {file}", symbol.name)])
            .help("add \"-static-global-template-stub=false\" to `nvcc.flags` for both files, or set `nvcc.rdc = true`"))
    }

    fn has_local(&self, name: &str) -> bool {
        for objects in self.objects {
            for object in objects {
                if object.locals().iter().any(|local| local.name == name) {
                    return true;
                }
            }
        }
        false
    }

    /// The guards of the names that `operator` is the first to define.
    pub fn guards(&self, operator: usize) -> Vec<Member> {
        let (input, mut guards) = (&self.operators[operator], Vec::new());
        for (&name, known) in &self.by_name {
            if known[0].operator != operator {
                continue;
            }
            let Definition { tag, exposure, .. } = known[0];
            let refusal = |who| Guard::Refusal(format!("opsmith: {who} define `{name}`; {REMEDY}"));
            let guard = match (exposure, rival(known)) {
                (Exposure::Merged | Exposure::Internal | Exposure::Standard, _) => continue,
                (_, Some(other)) => {
                    refusal(format!("{input} and {}", self.operators[other.operator]))
                }
                (Exposure::Cpp, None) => Guard::Witness,
                (Exposure::Function, None) => Guard::Entrance(tag.private(name)),
                (Exposure::Address, None) => refusal(format!("{input} and one of another crate")),
            };
            let file = format!("{}-{}.o", input.file_stem(), guards.len());
            guards.push(guard.member(name, tag, file, self.processor));
        }
        guards
    }
}

fn own(known: &[Definition], operator: usize) -> Option<Definition> {
    known.iter().find(|definition| definition.operator == operator).copied()
}

/// A definition that differs from the first. The definitions of one state group count as the same.
fn rival(known: &[Definition]) -> Option<Definition> {
    known.iter().find(|definition| definition.tag != known[0].tag).copied()
}

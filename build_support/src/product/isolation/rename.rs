//! Gives each definition of a crate's operators a private name, and binds references to those.

use std::collections::BTreeMap;

use super::elf::{self, Object, Processor, Symbol, Table};
use super::exposure::{self, Exposure};
use super::guard::{Guard, Marks, REMEDY};
use super::{Input, Tag, constructors};
use crate::product::static_library::Member;
use crate::sys::error::{Error, Result};

/// The objects of all of a crate's operators, and what they define.
pub struct Definitions<'a> {
    operators: &'a [Input<'a>],
    objects: &'a [Vec<Object<'a>>],
    processor: Processor,
    /// For each name, one entry for each operator that defines it.
    by_name: BTreeMap<&'a str, Vec<Definition>>,
}

#[derive(Clone, Copy)]
struct Definition {
    operator: usize,
    tag: Tag,
    exposure: Exposure,
}

/// What a name means to one operator.
enum Meaning<'a> {
    /// No operator of the crate defines it.
    Foreign,
    One(Definition),
    Several(&'a [Definition]),
}

impl<'a> Definitions<'a> {
    pub fn new(
        operators: &'a [Input<'a>],
        objects: &'a [Vec<Object<'a>>],
        processor: Processor,
    ) -> Self {
        let mut all = Self { operators, objects, processor, by_name: BTreeMap::new() };
        for (operator, objects) in objects.iter().enumerate() {
            for object in objects {
                let kernels = exposure::kernels(object);
                for symbol in object.globals.iter().filter(|symbol| symbol.is_defined()) {
                    all.add(operator, symbol, Exposure::of_definition(symbol, &kernels));
                }
            }
        }
        all
    }

    fn add(&mut self, operator: usize, symbol: &Symbol<'a>, exposure: Exposure) {
        let input = &self.operators[operator];
        // An anonymous namespace is named after its file, which two versions of a crate have in common.
        let is_shared = symbol.is_weak() && !symbol.name.contains("_GLOBAL__N_");
        let tag = input.group.filter(|_| is_shared).unwrap_or(input.tag);
        if exposure == Exposure::Merged {
            return;
        }
        let definition = Definition { operator, tag, exposure };
        let known = self.by_name.entry(symbol.name).or_default();
        match known.last_mut().filter(|last| last.operator == operator) {
            Some(_) if symbol.is_weak() => {}
            Some(last) => *last = definition,
            None => known.push(definition),
        }
    }

    /// An operator's own definition comes first, and then those of the crate's other operators.
    fn meaning(&self, name: &str, operator: usize) -> Meaning<'_> {
        let Some(known) = self.by_name.get(name) else { return Meaning::Foreign };
        match known.iter().find(|definition| definition.operator == operator) {
            Some(own) => Meaning::One(*own),
            None if matches!(known[0].exposure, Exposure::Internal | Exposure::Standard) => {
                Meaning::Foreign
            }
            None if rival(known).is_some() => Meaning::Several(known),
            None => Meaning::One(known[0]),
        }
    }

    /// The symbol that the Rust of `operator` reaches by `name`, if the crate has exactly one.
    pub fn link_name(&self, name: &str, operator: usize) -> Option<String> {
        let Meaning::One(definition) = self.meaning(name, operator) else { return None };
        Some(definition.tag.private(name))
    }

    /// Whether an operator refers to something that only another defines.
    pub fn are_entangled(&self) -> bool {
        let is_siblings = |name, from| match self.by_name.get(name) {
            Some(known) => known.iter().all(|definition| definition.operator != from),
            None => false,
        };
        self.objects.iter().enumerate().any(|(from, objects)| {
            objects.iter().any(|object| object.globals.iter().any(|it| is_siblings(it.name, from)))
        })
    }

    /// The objects of `operator` with their symbols renamed.
    pub fn members(&self, operator: usize) -> Result<Vec<Member>> {
        let (input, objects) = (&self.operators[operator], &self.objects[operator]);
        let mut tables = Vec::new();
        for (object, (file, _)) in objects.iter().zip(&input.objects) {
            let mut table = object.table();
            for symbol in &object.globals {
                self.bind(symbol, operator, file, &mut table)?;
            }
            for symbol in object.local_signatures() {
                table.rename(&symbol, &input.group.unwrap_or(input.tag).private(symbol.name));
            }
            tables.push(table);
        }
        constructors::keep(objects, &mut tables, input.tag);
        Ok(members(input, objects, &tables))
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
            Meaning::Several(known) => {
                let user = &self.operators[operator].operator.name;
                let message =
                    format!("operator `{user}` uses `{name}`, which {}", self.both(known));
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
        let mut objects = self.objects.iter().flatten();
        let has_it = |object: &Object| object.locals().iter().any(|it| it.name == symbol.name);
        if !symbol.is_hidden() || !objects.any(has_it) {
            return Ok(());
        }
        let user = &self.operators[operator].operator.name;
        Err(Error::new(format!("operator `{user}` launches a kernel template that another file instantiates"))
            .details([format!("{} in {file}", symbol.name)])
            .help("add \"-static-global-template-stub=false\" to `nvcc.flags` for both files, or set `nvcc.rdc = true`"))
    }

    /// The guards of the names that `operator` is the first to define.
    pub fn guards(&self, operator: usize) -> Vec<Member> {
        let (input, mut guards) = (&self.operators[operator], Vec::new());
        for (&name, known) in self.by_name.iter().filter(|(_, known)| known[0].operator == operator)
        {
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

    fn both(&self, known: &[Definition]) -> String {
        let [first, second] = [known[0], rival(known).unwrap_or(known[0])]
            .map(|definition| &self.operators[definition.operator].operator.name);
        format!("both `{first}` and `{second}` define")
    }
}

/// A definition that is not the same as the first. Those of one group are the same.
fn rival(known: &[Definition]) -> Option<Definition> {
    known.iter().find(|definition| definition.tag != known[0].tag).copied()
}

fn members(input: &Input, objects: &[Object], tables: &[Table]) -> Vec<Member> {
    let mut members = Vec::new();
    for ((object, table), (name, bytes)) in objects.iter().zip(tables).zip(&input.objects) {
        let ((head, tail), body) = (object.with_table(table), Some(bytes.len() - elf::HEADER_SIZE));
        members.push(Member { name: name.clone(), index: table.index(), head, body, tail });
    }
    members
}

/// The objects as they were compiled, which is how a bundle holds them.
pub fn unchanged(input: &Input, objects: &[Object]) -> Vec<Member> {
    let mut members = Vec::new();
    for (object, (name, bytes)) in objects.iter().zip(&input.objects) {
        let (head, body) = bytes.split_at(elf::HEADER_SIZE);
        let (index, head, body) = (object.table().index(), head.to_vec(), Some(body.len()));
        members.push(Member { name: name.clone(), index, head, body, tail: Vec::new() });
    }
    members
}

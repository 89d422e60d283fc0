//! What becomes of the committed bindings' types in `operators.rs`.
//!
//! The plan's replacements go in, operators share the toolkit's types, and error codes get their
//! names. None of this changes a layout, so `Operators.rs` and bundles stay as they are.

use std::ops::Range;

use crate::bindings::items::{Items, Kind, Place, Shape, Type, splice};
use crate::bindings::{Bindings, stand_ins};
use crate::plan::{Operator, RustPath};

/// One operator's bindings.
struct Section<'a> {
    operator: &'a Operator,
    code: &'a str,
    items: Items<'a>,
}

/// The declarations of each of `operators`, for a module that lies two deep in `operators.rs`.
pub fn declarations(operators: &[&Operator], bindings: &Bindings, triple: &str) -> Vec<String> {
    let mut sections = Vec::new();
    for &operator in operators {
        let code = bindings.sections.get(&operator.name).map_or("", String::as_str);
        sections.push(Section { operator, code, items: Items::read_for(triple, code) });
    }
    sections.iter().map(|section| section.rewrite(&sections) + &section.error_codes()).collect()
}

impl Section<'_> {
    fn rewrite(&self, all: &[Self]) -> String {
        let mut edits = Vec::new();
        for place in
            self.items.places.iter().filter(|it| matches!(it.kind, Kind::Type | Kind::Impl))
        {
            let (name, sharers) = (place.name, self.sharers(place.name, all));
            let text = match (self.replacement(name), sharers.first()) {
                (Some(path), _) => self.replace(name, path),
                (None, Some((owner, _))) if owner.operator.name != self.operator.name => {
                    format!("\npub use super::super::r#{}::{name};", owner.operator.module())
                }
                (None, _) => {
                    edits.extend(
                        place
                            .derives
                            .clone()
                            .map(|list| (list, derives(&sharers)))
                            .filter(|_| sharers.len() > 1 && place.kind == Kind::Type),
                    );
                    continue;
                }
            };
            edits.push((
                place.span.clone(),
                if place.kind == Kind::Type { text } else { String::new() },
            ));
        }
        splice(self.code, &edits)
    }

    fn replacement(&self, name: &str) -> Option<&RustPath> {
        self.operator
            .binding_options
            .types
            .iter()
            .find(|(old, _)| old == name)
            .map(|(_, path)| path)
    }

    fn replace(&self, name: &str, path: &RustPath) -> String {
        let alias = format!("\npub type {name} = {path};");
        let Some(layout) = self.items.layout(&Type::Named(name)) else { return alias };
        let (size, align) = (layout.size, layout.align);
        format!(
            "{alias}
const _: () = ::core::assert!(
    ::core::mem::size_of::<{name}>() == {size} && ::core::mem::align_of::<{name}>() == {align},
    \"`{path}` cannot replace `{name}`, which has size {size} and alignment {align}\",
);"
        )
    }

    /// The sections that have this very struct of the toolkit's, this one included. The first
    /// defines it for all. An operator's own types stay its own, whatever their names.
    fn sharers<'s>(&self, name: &str, all: &'s [Self]) -> Vec<(&'s Self, &'s Place<'s>)> {
        let mut sharers = Vec::new();
        if all.len() > 1
            && stand_ins::declares(name)
            && let Some((_, own)) = self.definition(name)
        {
            for other in all {
                match other.definition(name) {
                    Some((place, text)) if text == own => sharers.push((other, place)),
                    _ => {}
                }
            }
        }
        sharers
    }

    /// The struct `name` and its text without the derives, unless the plan replaces any part of it.
    fn definition(&self, name: &str) -> Option<(&Place<'_>, String)> {
        let place = self.items.places.iter().find(|it| it.kind == Kind::Type && it.name == name)?;
        let is_struct = !matches!(self.items.types.get(name)?, Shape::Alias(_));
        let is_kept = |part: &&str| self.replacement(part).is_none();
        let Range { start, end } = place.derives.clone()?;
        let text = [&self.code[place.span.start..start], &self.code[end..place.span.end]].concat();
        (is_struct && self.items.parts(&Type::Named(name)).iter().all(is_kept))
            .then(|| (place, text.trim().to_owned()))
    }

    /// Constants for the toolkits' error codes, except those that the header or the plan defines.
    fn error_codes(&self) -> String {
        let mut code = String::new();
        for toolkit in stand_ins::of_toolkits() {
            for (name, values) in toolkit.errors {
                let shape = self.items.types.get(name);
                let is_integer = matches!(shape, Some(Shape::Alias(Type::Integer { size: 4, .. })));
                if !is_integer || self.replacement(name).is_some() {
                    continue;
                }
                for (constant, value) in toolkit.constants(values) {
                    if !self.items.places.iter().any(|place| place.name == constant) {
                        code += &format!("pub const {constant}: {name} = {value};\n");
                    }
                }
            }
        }
        code
    }
}

/// Every trait that one of `sharers` derives.
fn derives(sharers: &[(&Section, &Place)]) -> String {
    let mut traits = Vec::new();
    for (section, place) in sharers {
        for name in
            section.code[place.derives.clone().unwrap_or_default()].split(',').map(str::trim)
        {
            if !traits.contains(&name) {
                traits.push(name);
            }
        }
    }
    traits.join(", ")
}

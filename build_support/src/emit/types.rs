//! Adapts the types of the committed bindings for `operators.rs`.
//!
//! The plan's replacements go in, operators share the toolkit's types, and error codes get their
//! names. None of this changes a layout, so `Operators.rs` and bundles stay as they are.

use std::ops::Range;

use crate::bindings::items::{Items, Kind, Place, Shape, Type, splice};
use crate::bindings::{Bindings, stand_ins};
use crate::plan::{Operator, RustPath};
use crate::product::Product;

/// One operator's bindings.
struct Section<'a> {
    operator: &'a Operator,
    code: &'a str,
    items: Items<'a>,
}

/// The declarations of each of `products`, for a Rust module two levels deep in `operators.rs`.
pub fn declarations(products: &[Product], bindings: &Bindings, triple: &str) -> Vec<String> {
    let (mut sections, mut declarations) = (Vec::new(), Vec::new());
    for &Product { operator, .. } in products {
        let code = bindings.code(&operator.name);
        sections.push(Section { operator, code, items: Items::read_for(triple, code) });
    }
    for section in &sections {
        declarations.push(section.rewrite(&sections) + &section.error_codes());
    }
    declarations
}

impl Section<'_> {
    fn rewrite(&self, all: &[Self]) -> String {
        let mut edits = Vec::new();
        for Place { kind, name, span, derives } in &self.items.places {
            if !matches!(kind, Kind::Type | Kind::Impl) {
                continue;
            }
            let sharers = self.sharers(name, all);
            let text = match (self.replacement(name), &sharers[..], derives) {
                (Some(path), ..) => self.replace(name, path),
                (None, [(owner, _), ..], _) if owner.operator.name != self.operator.name => {
                    format!("\npub use super::super::r#{}::{name};", owner.operator.module())
                }
                (None, [_, _, ..], Some(list)) if *kind == Kind::Type => {
                    edits.push((list.clone(), derived_by_any(&sharers)));
                    continue;
                }
                _ => continue,
            };
            // The `impl` blocks of a type go with its definition.
            edits.push((span.clone(), if *kind == Kind::Type { text } else { String::new() }));
        }
        splice(self.code, &edits)
    }

    fn replacement(&self, name: &str) -> Option<&RustPath> {
        Some(&self.operator.binding_options.types.iter().find(|(old, _)| old == name)?.1)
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

    /// The sections that define the toolkit's struct `name` just as this section does, including this
    /// section. The first of them defines the struct for all. An operator's own types are never shared.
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

    /// The place of the struct `name`, and its text without the derives. `None` if the plan replaces
    /// the struct or any part of it.
    fn definition(&self, name: &str) -> Option<(&Place<'_>, String)> {
        let place = self.items.places.iter().find(|it| it.kind == Kind::Type && it.name == name)?;
        if let Shape::Alias(_) = self.items.types.get(name)? {
            return None;
        }
        for part in self.items.parts(&Type::Named(name)) {
            if self.replacement(part).is_some() {
                return None;
            }
        }
        let Range { start, end } = place.derives.clone()?;
        let text = self.code[place.span.start..start].to_owned() + &self.code[end..place.span.end];
        Some((place, text.trim().to_owned()))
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
fn derived_by_any(sharers: &[(&Section, &Place)]) -> String {
    let mut traits = Vec::new();
    for (section, place) in sharers {
        for name in section.code[place.derives.clone().unwrap_or_default()].split(',') {
            let name = name.trim();
            if !traits.contains(&name) {
                traits.push(name);
            }
        }
    }
    traits.join(", ")
}

//! Refuses a function that takes or returns by value what some target passes otherwise than Rust does.
//!
//! Rust follows C. C++ passes by address a type that has a copy constructor or a destructor, and
//! on Windows it returns by address even a small one that has any constructor.

use std::collections::BTreeSet;

use super::TARGETS;
use super::reader::Reader;
use crate::bindings::items::{Items, Shape, Type};
use crate::bindings::outline::{Declaration, outline};
use crate::bindings::stand_ins::{Quirk, quirk};
use crate::bindings::tokens::{Syntax, tokenize};
use crate::plan::{HeaderLanguage, SourcePath};
use crate::sys::error::{Error, Result};

/// What clang says of the header's own C++ types, by their names in Rust.
#[derive(Default)]
struct Classes {
    copied_by_code: BTreeSet<String>,
    constructed: BTreeSet<String>,
}

pub fn check(header: &SourcePath, items: &Items, reader: &Reader) -> Result<()> {
    let values = items.functions.iter().flat_map(|it| it.parameters.iter().chain([&it.result]));
    let classes = Classes::ask(reader, &values.flat_map(|it| items.parts(it)).collect())?;
    let mut refused = Vec::new();
    for function in &items.functions {
        let parameters = function.parameters.iter().map(|it| ("takes", it));
        for (verb, value) in parameters.chain([("returns", &function.result)]) {
            if let (Type::Named(name), Some(reason)) =
                (value, classes.obstacle(value, verb == "returns", items))
            {
                refused.push(format!("`{}` {verb} `{name}`: {reason}", function.symbol));
            }
        }
    }
    if refused.is_empty() {
        return Ok(());
    }
    refused.dedup();
    Err(Error::new(format!(
        "{header} passes by value what Rust cannot pass in the same way on every target"
    ))
    .details(refused)
    .help("pass it through a pointer, or as plain data such as `uint16_t` or `__half_raw`"))
}

impl Classes {
    fn ask(reader: &Reader, names: &BTreeSet<&str>) -> Result<Self> {
        let mut questions = String::new();
        if reader.language == HeaderLanguage::Cpp {
            let mut classes = BTreeSet::new();
            for text in reader.texts()? {
                let tokens = tokenize(&text, Syntax::C);
                outline(&tokens)
                    .iter()
                    .for_each(|it| collect_classes(it, &it.namespaces, &mut classes));
            }
            for (name, class) in classes.iter().filter(|(name, _)| names.contains(name.as_str())) {
                questions += &format!(
                    "const bool opsmith_copied_{name} = !__is_trivially_constructible({class}, const {class} &) \
                     || !__is_trivially_constructible({class}, {class} &&);\n\
                     const bool opsmith_constructed_{name} = !__is_aggregate({class}) || !__is_trivial({class});\n"
                );
            }
        }
        if questions.is_empty() {
            return Ok(Self::default());
        }
        let answers = reader.evaluate(TARGETS[0], &questions)?;
        let affirmed = |question: &str| {
            let name = |line: &str| {
                Some(line.split_once(question)?.1.strip_suffix(": bool = true;")?.to_owned())
            };
            answers.lines().filter_map(name).collect()
        };
        Ok(Self {
            copied_by_code: affirmed("opsmith_copied_"),
            constructed: affirmed("opsmith_constructed_"),
        })
    }

    fn obstacle<'a>(&self, value: &Type<'a>, is_result: bool, items: &Items<'a>) -> Option<String> {
        let fits_a_register = items.layout(value).is_some_and(|it| [1, 2, 4, 8].contains(&it.size));
        if let Type::Array(..) = items.resolve(value) {
            return Some("Rust passes no vector type as C does".into());
        }
        for part in items.parts(value) {
            let quirk = quirk(part);
            let reason =
                if quirk == Some(Quirk::CopyConstructor) || self.copied_by_code.contains(part) {
                    "has a copy constructor or a destructor, so C++ passes it by address"
                } else if is_result
                    && fits_a_register
                    && (quirk == Some(Quirk::Constructors) || self.constructed.contains(part))
                {
                    "has constructors, so on Windows C++ returns it by address"
                } else if let Some(Quirk::Alignment(difference)) = quirk {
                    difference
                } else if part == "__BindgenFloat16" {
                    "is a float to C, and an integer to Rust"
                } else if matches!(items.types.get(part), Some(Shape::Opaque)) {
                    "has no definition that can be read without the real libraries"
                } else {
                    continue;
                };
            return Some(format!("`{part}` {reason}"));
        }
        None
    }
}

/// Adds the structs and unions that `declaration` defines, as Rust and C++ name them.
fn collect_classes(
    declaration: &Declaration,
    around: &[&str],
    classes: &mut BTreeSet<(String, String)>,
) {
    let Some(definition) = declaration.definition().filter(|it| it.keyword != "enum") else {
        return;
    };
    let (keyword, name) = match (definition.tag, definition.declarators) {
        (Some(tag), _) => (definition.keyword, tag),
        (None, [name]) if declaration.head[0].text == "typedef" => ("", name.text),
        (None, _) => return,
    };
    let path = [around, &[name]].concat();
    classes.insert((path.join("_"), format!("{keyword} ::{}", path.join("::"))));
    definition.members().iter().for_each(|member| collect_classes(member, &path, classes));
}

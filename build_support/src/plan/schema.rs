//! The JSON Schema of the plan, made from the declarations of its keys.

use jzon::{JsonValue, array, object};

use super::key::{Key, Keys, Kind, STRINGS};
use super::values::default_of;
use super::{FILE, KEYS, operator, when};
use crate::backend::Backend;
use crate::sys::text::strings;

/// The text of `docs/operators.schema.json`.
pub fn json_schema() -> String {
    let mut schema = object! {
        "$schema": "http://json-schema.org/draft-07/schema#",
        title: FILE,
        description: "opsmith's plan of a crate's GPU kernels.",
    };
    extend(&mut schema, &of_table(&[KEYS]));
    schema["required"] = array!["schema_version", "operator"];
    schema["definitions"]["operator"] = of_table(&operator::all_keys());
    schema.pretty(2)
}

fn of_table(groups: &[Keys]) -> JsonValue {
    let mut schema = object! { type: "object", properties: {}, additionalProperties: false };
    let mut required = Vec::new();
    for key in groups.concat() {
        schema["properties"][key.name] = of_key(key);
        required.extend(key.is_required.then_some(key.name));
    }
    if !required.is_empty() {
        schema["required"] = required.into();
    }
    schema
}

fn of_key(key: &Key) -> JsonValue {
    let mut schema = object! { description: key.description.trim() };
    extend(&mut schema, &of_kind(&key.kind));
    match (&key.kind, default_of(key)) {
        (_, "") => {}
        (Kind::Switch | Kind::Integer(..), default) => schema["default"] = parse(default),
        (_, default) => schema["default"] = default.into(),
    }
    schema
}

fn of_kind(kind: &Kind) -> JsonValue {
    match *kind {
        Kind::Switch => object! { type: "boolean" },
        Kind::Integer(lowest, highest) => {
            object! { type: "integer", minimum: lowest, maximum: highest }
        }
        Kind::Text => object! { type: "string" },
        Kind::Word(words) => object! { enum: words },
        Kind::Standard => {
            object! { type: "string", pattern: r"^c\+\+[0-9]+$", examples: ["c++17", "c++20"] }
        }
        Kind::Backend => {
            object! { enum: strings(Backend::ALL), default: Backend::DEFAULT.to_string() }
        }
        Kind::Flags => of_kind(&STRINGS),
        Kind::List(Kind::Text) => object! { type: ["string", "array"], items: { type: "string" } },
        Kind::List(item) => {
            object! { anyOf: [of_kind(item), { type: "array", items: of_kind(item) }] }
        }
        Kind::Table(groups) => of_table(groups),
        Kind::When => of_table(&when::all_keys()),
        Kind::TextOrTable(groups) => object! { anyOf: [of_table(groups), { type: "string" }] },
        Kind::Named(value) => object! { type: "object", additionalProperties: of_kind(value) },
        // Draft 7 ignores whatever stands beside a `$ref`, such as a description.
        Kind::Operator => object! { allOf: [{ "$ref": "#/definitions/operator" }] },
        Kind::Narrowed(kind, rules) => {
            let mut schema = of_kind(kind);
            extend(&mut schema, &parse(rules));
            schema
        }
        Kind::Custom(schema) => parse(schema),
    }
}

fn extend(schema: &mut JsonValue, more: &JsonValue) {
    for (keyword, value) in more.entries() {
        schema[keyword] = value.clone();
    }
}

fn parse(json: &str) -> JsonValue {
    jzon::parse(json).expect("a declaration holds valid JSON")
}

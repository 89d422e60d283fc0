//! The JSON Schema describes the plans that the reader accepts.

use std::collections::BTreeSet;

use opsmith::tool::{Package, Plan};
use serde_json::Value;

use crate::support::Project;

/// The reader's error for a plan that ends in `line`.
fn refusal(line: &str) -> opsmith::Error {
    let text = format!("schema_version = 1\noperator.k.sources = \"a.cu\"\n{line}");
    Plan::parse(&Package { name: "p".into(), root: ".".into() }, text).err().unwrap()
}

/// What the reader offers in place of the nonsense in `line`.
fn offered(line: &str) -> BTreeSet<String> {
    let error = refusal(line);
    let mut lists = error.remedies().iter().map(String::as_str).chain([error.message()]);
    let list = lists.find_map(|text| Some(text.split_once("one of")?.1));
    let words = list.unwrap_or_else(|| panic!("{line}: {error}")).split(", ");
    let words = words.take_while(|word| !word.starts_with("found"));
    words.map(|word| word.trim_matches([':', ' ', '"']).to_owned()).collect()
}

/// Compares the keys and fixed words at and below `path`. Returns how many places that was.
fn compare(root: &Value, schema: &Value, path: &str) -> usize {
    let set = |rest: &str| offered(&format!("{path}{rest}"));
    if let Some(target) = schema["$ref"].as_str() {
        return compare(root, root.pointer(&target[1..]).unwrap(), path);
    }
    if let Some(first) = schema["allOf"].get(0).or(schema["anyOf"].get(0)) {
        return compare(root, first, path);
    }
    if let Some(words) = schema["enum"].as_array() {
        let words = words.iter().map(|word| word.as_str().unwrap().to_owned()).collect();
        assert_eq!(set(" = \"?\""), words, "the values of {path}");
        return 1;
    }
    let prefix = if path.is_empty() { String::new() } else { format!("{path}.") };
    if schema["additionalProperties"].is_object() {
        return compare(root, &schema["additionalProperties"], &format!("{prefix}k"));
    }
    let Some(keys) = schema["properties"].as_object() else { return 0 };
    assert_eq!(
        offered(&format!("{prefix}9 = 0")),
        keys.keys().cloned().collect(),
        "the keys of {path}"
    );
    1 + keys
        .iter()
        .map(|(key, below)| compare(root, below, &format!("{prefix}{key}")))
        .sum::<usize>()
}

#[test]
fn the_schema_and_the_reader_know_the_same_keys_and_words() {
    let schema: Value =
        serde_json::from_str(&Project::empty().cli(&["schema"]).ok().stdout).unwrap();
    assert!(compare(&schema, &schema, "") >= 26);
}

#[test]
fn the_schema_in_the_docs_is_current() {
    let in_docs = include_str!("../../../docs/operators.schema.json").replace("\r\n", "\n");
    assert!(
        Project::empty().cli(&["schema"]).ok().stdout == in_docs,
        "run `cargo run -- schema > docs/operators.schema.json`"
    );
}

#[test]
fn a_flag_that_a_key_sets_is_refused_with_the_name_of_that_key() {
    for (flag, remedy) in [
        ("--use_fast_math", "use `nvcc.fast_math`"),
        ("-std=c++20", "use `nvcc.std` or `cc.std`"),
        ("-O2", "use `nvcc.optimization` or `cc.optimization`"),
        ("-Xcompiler", "use `nvcc.host_flags`"),
        ("--cudart=none", "use `cudart` in the operator's own table"),
        ("-Iinclude", "use `include_dirs`"),
        ("-DX", "use `defines`"),
    ] {
        let error = refusal(&format!("operator.k.nvcc.flags = {flag:?}"));
        assert_eq!(error.remedies(), [remedy]);
    }
}

//! No help text names a remedy that opsmith then refuses.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use opsmith::tool::{Package, Plan, files};
use serde_json::Value;

use crate::support::{Project, REPOSITORY, Run, nvcc};

fn schema() -> Value {
    serde_json::from_str(include_str!("../../docs/operators.schema.json")).unwrap()
}

/// The schemas that `schema` stands for, with references followed and alternatives spelled out.
fn forms<'a>(root: &'a Value, schema: &'a Value) -> Vec<&'a Value> {
    let target = schema["$ref"].as_str().map(|target| root.pointer(&target[1..]).unwrap());
    let parts = ["allOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    parts.chain(target).flat_map(|part| forms(root, part)).chain([schema]).collect()
}

/// Every key at or below `schema`, by its whole path. A name that the user chooses is `k`.
fn keys<'a>(root: &'a Value, schema: &'a Value, path: &str) -> Vec<(String, &'a Value)> {
    let mut found = Vec::new();
    for form in forms(root, schema) {
        let listed = form["properties"].as_object().into_iter().flatten();
        let named = Some(("k", &form["additionalProperties"])).filter(|(_, it)| it.is_object());
        for (name, below) in listed.map(|(name, below)| (name.as_str(), below)).chain(named) {
            found.push((format!("{path}{name}"), below));
            found.extend(keys(root, below, &format!("{path}{name}.")));
        }
    }
    found
}

/// Reads a plan that has `lines` in the table `table` of its one operator.
fn read(table: &str, lines: &str) -> opsmith::Result<Plan> {
    let text =
        format!("schema_version = 1\ndefaults.sources = ['a.cu']\n[operator.k]\n{table}\n{lines}");
    Plan::parse(&Package { name: "p".into(), root: ".".into() }, text)
}

const OPERATOR: &str = "";
const WHEN: &str = "[[operator.k.when]]";
const WHEN_FILES: &str = "[[operator.k.when]]\nfiles = 'a.cu'";

fn in_backquotes(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

#[test]
fn the_key_that_replaces_a_refused_flag_works_where_the_flag_stood() {
    let help = Run::of(Command::new(nvcc()).arg("--help")).ok().stdout;
    let headings = help.lines().filter(|line| line.starts_with("--"));
    let words = headings.flat_map(|line| line.split([' ', '(', ')']));
    let flags: BTreeSet<_> = words.filter(|word| word.starts_with('-')).collect();
    let schema = schema();
    let keys = keys(&schema, &schema["definitions"]["operator"], "");
    let setting = |key: &str| {
        let (_, schema) = keys.iter().find(|(path, _)| path == key)?;
        let example = [&schema["enum"][0], &schema["examples"][0], &schema["minimum"]];
        let value = match (example.into_iter().find(|it| !it.is_null()), schema["type"].as_str()) {
            (Some(value), _) => value.to_string(),
            (_, Some("boolean")) => "true".into(),
            (_, Some("object")) => "{}".into(),
            _ => "'x'".into(),
        };
        Some(format!("{key} = {value}"))
    };

    let mut tried = BTreeSet::new();
    for (table, list) in [
        (OPERATOR, "nvcc.flags"),
        (OPERATOR, "cc.flags"),
        (WHEN, "flags"),
        (WHEN, "nvcc.flags"),
        (WHEN_FILES, "nvcc.host_flags"),
    ] {
        for flag in &flags {
            let Err(error) = read(table, &format!("{list} = '{flag}'")) else { continue };
            for remedy in error.remedies() {
                let table =
                    if remedy.contains("the operator's own table") { OPERATOR } else { table };
                for line in in_backquotes(remedy).filter_map(setting) {
                    if let Err(refusal) = read(table, &line) {
                        panic!("{list} = {flag} in {table:?} says {remedy:?}, but then: {refusal}");
                    }
                    tried.insert((table, line));
                }
            }
        }
    }
    assert!(tried.contains(&(WHEN, "nvcc.debug = true".into())) && tried.len() > 30, "{tried:?}");
}

/// The text in backquotes within the string literals of the Rust files below `dir`.
fn quoted_in_messages(dir: &Path, found: &mut BTreeSet<String>) {
    for path in files::entries(dir) {
        if path.is_dir() {
            quoted_in_messages(&path, found);
        } else if path.extension().is_some_and(|ending| ending == "rs") {
            let code = files::read_text(&path).unwrap();
            for line in code.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let text = line.split_once('"').map_or("", |(_, rest)| rest).replace("\\\"", "\"");
                found.extend(in_backquotes(&text).map(str::to_owned));
            }
        }
    }
}

fn quoted_in_all_messages() -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for dir in ["src", "build_support/src"] {
        quoted_in_messages(&Path::new(REPOSITORY).join(dir), &mut found);
    }
    found
}

#[test]
fn every_key_and_setting_that_a_message_names_is_accepted() {
    let schema = schema();
    let keys = keys(&schema, &schema["definitions"]["operator"], "");
    let is_key = |name: &str| keys.iter().any(|(path, _)| path == name);
    let mut tried = 0;
    for text in quoted_in_all_messages().iter().filter(|text| !text.contains(['{', '…'])) {
        let key = text.split(" = ").next().unwrap();
        let top = key.split('.').next().unwrap();
        let table = match top {
            _ if is_key(top) => OPERATOR,
            _ if is_key(&format!("when.{top}")) => WHEN,
            _ => continue,
        };
        if key == text {
            let is_known = is_key(key) || is_key(&format!("when.{key}"));
            assert!(is_known || key.contains([' ', '*']), "there is no key `{key}`");
        } else if let Err(refusal) = read(table, text) {
            panic!("a message recommends `{text}`, but then: {refusal}");
        }
        tried += 1;
    }
    assert!(tried > 30);
}

#[test]
fn every_command_that_a_message_names_is_accepted() {
    let (project, mut tried) = (Project::empty(), 0);
    for text in quoted_in_all_messages() {
        let Some(command) = text.strip_prefix("cargo opsmith ") else { continue };
        // The arguments are read in order, so a wrong one is refused before `--help` is seen.
        let words = command.split(' ').map(|word| if word.contains('{') { "13.0" } else { word });
        let words: Vec<_> = words.chain(["--help"]).collect();
        if words[0] != "13.0" {
            project.cli(&words).ok();
            tried += 1;
        }
    }
    assert!(tried > 10);
}

#[test]
fn only_an_operator_that_can_be_gpu_modules_is_told_to_be() {
    let mut project = Project::with_kernel("", "");
    project.env("CARGO_CFG_TARGET_OS", "haiku").script().fails(&["or set `output"]);
    project.edit("Operators.toml", "[operator.k]", "[operator.k]\nnvcc.rdc = true").lock();
    project.script().fails(&["nvcc cannot make host code"]).never_says("`output");
}

#[test]
fn a_gpu_module_is_not_told_to_use_a_device_link() {
    let source = "__device__ int f(); __global__ void g(int* x) { *x = f(); }";
    let project = Project::with_kernel("output = 'cubin'", source);
    project.script().fails(&["include that file"]).never_says("nvcc.rdc");
}

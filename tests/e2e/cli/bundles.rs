//! `pack`, and builds from what it makes.

use std::path::PathBuf;

use opsmith::tool::files;

use super::{KERNEL, c_project, files_under, report};
use crate::support::Project;

/// Packs the crate's one operator, and returns the bundle's file.
pub fn pack(project: &Project, flags: &[&str]) -> PathBuf {
    project
        .root
        .join(report(project, &[&["pack"], flags].concat())["bundles"][0]["file"].as_str().unwrap())
}

#[test]
fn a_bundle_is_reproducible_and_links_with_no_toolkit_and_an_empty_cache() {
    let source = format!(
        "{KERNEL}extern \"C\" int runtime() {{ int v; cudaRuntimeGetVersion(&v); return CUDART_VERSION; }}\n"
    );
    let [mut project, elsewhere] = [(); 2].map(|()| Project::with_kernel("", &source));
    let [bundle, again] =
        [&project, &elsewhere].map(|project| files::read(&pack(project, &[])).unwrap());
    assert!(bundle == again && project.read("Operators.lock") == elsewhere.read("Operators.lock"));
    let lean = files::read(&pack(&elsewhere, &["--no-cudart"])).unwrap();
    assert!(lean.len() * 10 < bundle.len());

    let empty = project.outside("empty-cache");
    project.unset("CUDA_HOME").env("OPSMITH_CACHE", empty).env("OPSMITH_ARCH", "86");
    project.script().ok();
    assert!(project.operator("k")["origin"] == "prebuilt" && project.units().is_empty());
    project.main("unsafe extern \"C\" { safe fn runtime() -> i32; } println!(\"cudart {}\", runtime() / 1000);");
    project.cargo(&["run"]).ok().says(&["cudart 1"]);
}

#[test]
fn after_an_edit_old_bundles_are_rejected_and_the_source_is_built() {
    let project = c_project("");
    let old = pack(&project, &[]);
    project.script().ok();
    assert_eq!(project.operator("k")["origin"], "prebuilt");

    project.edit("k/value.h", "41", "42");
    project.cli(&["pack"]).fails(&["differs from Operators.lock", "cargo opsmith lock"]);
    project.cli(&["lock"]).ok().says(&["pass over 1 bundle", "pack --prune"]);
    project.script().ok().says(&["is built from source", "built from plan"]);
    assert_eq!(project.operator("k")["origin"], "source");

    let new = pack(&project, &[]);
    project.file("prebuilt/README", "mine").cli(&["pack", "--prune"]).ok().says(&["Dropped"]);
    assert!(!old.exists() && new.exists() && project.read("prebuilt/README") == "mine");
    assert_eq!(project.read("Operators.lock").matches("[[bundle]]").count(), 1);
}

#[test]
fn whoever_names_a_variant_gets_no_bundle_without_it() {
    let mut project = Project::with_kernel("output = \"fatbin\"", KERNEL);
    pack(project.env("OPSMITH_ARCH", "90"), &[]);
    project
        .env("OPSMITH_ARCH", "90a")
        .script()
        .ok()
        .says(&["90a in OPSMITH_ARCH asks for another"]);
    assert_eq!(project.operator("k")["origin"], "source");
    pack(&project, &[]);
    project.script().ok();
    assert_eq!(project.operator("k")["origin"], "prebuilt");
    assert_eq!(project.operator("k")["architectures"][0], "sm_90a");
}

#[test]
fn packing_again_replaces_the_record() {
    let mut project = c_project("");
    let name = files::name(&pack(&project, &["--url", "https://example.com/v1/"]));
    let lock = project.read("Operators.lock");
    assert!(lock.contains(&format!("url = \"https://example.com/v1/{name}\"")));
    pack(&project, &[]);
    assert_eq!(project.read("Operators.lock"), lock);
    assert_eq!(files_under(&project.root.join("prebuilt")), [name]);
    project.cli(&["pack", "--url", "example.com"]).fails(&["not an HTTP URL"]);

    project.cli(&["pack", "--out", "../shelf"]).ok();
    assert!(!project.read("Operators.lock").contains("path = \"prebuilt"));
    project.env("OPSMITH_PREBUILT", "../shelf").script().ok();
    assert_eq!(project.operator("k")["origin"], "prebuilt");
}

#[test]
fn there_must_be_something_to_pack() {
    c_project("feature = \"gpu\"").cli(&["pack"]).fails(&["nothing to pack", "features"]);
}

#[test]
fn a_damaged_bundle_is_never_linked() {
    let mut project = c_project("");
    let file = pack(&project, &[]);
    let whole = files::read(&file).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 100] ^= 1;
    for damaged in [&flipped, &whole[..whole.len() / 2], &[]] {
        project.file(&file, damaged).script().ok().says(&["is damaged", "SHA-256"]);
        assert_eq!(project.operator("k")["origin"], "source");
    }
    project.env("OPSMITH_SELECT", "prebuilt").script().fails(&[
        "nothing can provide `k`",
        "is damaged",
        "asks for another",
    ]);
}

//! `lock` and `verify`.

use opsmith::Digest;
use opsmith::tool::Lock;
use opsmith::tool::testing::Bindings;
use serde_json::json;

use super::{c_project, files_under, report};

#[test]
fn lock_says_what_changed_and_which_units_it_affects() {
    let project = c_project("");
    assert_eq!(project.cli(&["lock"]).ok().says(&["Unchanged"]).stdout, "");

    project.edit("k/value.h", "41", "42");
    project.cli(&["verify", "--json"]).fails(&["\"ok\":false", "k/value.h", "cargo opsmith lock"]);
    project.cli(&["lock"]).ok().says(&[
        "k: changed, 1 unit affected",
        "k/value.h",
        "used by k/a.c",
    ]);

    project.edit("Operators.toml", "backend", "defines = \"FAST\"\nbackend");
    let changed = &report(&project, &["lock"])["operators"][0];
    assert_eq!(changed["differences"][0]["subject"], "defines");
    assert_eq!(changed["units"], json!(["k/a.c", "k/b.c"]));

    project.edit("Operators.toml", "operator.k", "operator.renamed");
    project.cli(&["lock"]).ok().says(&["k: removed", "renamed: added, 2 units"]);
}

#[test]
fn files_that_cargo_package_would_leave_out_are_reported() {
    let project = c_project("bindings = \"k/api.h\"");
    project.cli(&["pack"]).ok();
    let cargo_lock = project.read("Cargo.lock");
    project.cli(&["verify"]).ok().never_says("warning");

    project.manifest("exclude = [\"*.h\", \"Operators.*\", \"prebuilt\"]");
    let missing =
        ["k/value.h", "k/api.h", "Operators.toml", "Operators.lock", "Operators.rs", "prebuilt/"];
    project
        .cli(&["lock"])
        .ok()
        .says(&["warning: `cargo package` would leave out 6 files"])
        .says(&missing);
    project
        .cli(&["verify"])
        .fails(&["error: `cargo package` would leave out", "`exclude`"])
        .says(&missing);
    assert_eq!(project.read("Cargo.lock"), cargo_lock);

    project.manifest("exclude = [\"*.h\"]\npublish = false");
    project.cli(&["verify"]).ok().says(&["warning", "k/value.h"]);
}

#[test]
fn verify_generates_the_bindings_again() {
    let mut project = c_project("bindings = \"k/api.h\"");
    // Bindings that are wrong, under a lock that vouches for them.
    project.edit("Operators.rs", "c_int", "c_long");
    let mut lock = Lock::load(&project.root).unwrap();
    let recorded = lock.operators.get_mut("k").unwrap().bindings.as_mut().unwrap();
    recorded.digest = Digest::of(&Bindings::load(&project.root).unwrap().sections["k"]);
    project.file("Operators.lock", lock.to_string());

    project.cli(&["verify", "--no-bindings"]).ok();
    project.cli(&["verify"]).fails(&["not what its header gives", "lock --regenerate"]);
    project.cli(&["lock", "--regenerate"]).ok().says(&["Operators.rs"]);
    project.cli(&["verify"]).ok();
    project
        .env("LIBCLANG_PATH", "/nonexistent")
        .cli(&["verify"])
        .fails(&["libclang", "--no-bindings"]);
}

#[test]
fn lock_never_loses_a_bundles_record() {
    let project = c_project("");
    project.cli(&["pack"]).ok();
    let lock = project.read("Operators.lock");
    project.file("Operators.lock", [b"stray \xe9\n", lock.as_bytes()].concat());
    assert_eq!(project.lock().read("Operators.lock"), lock);
    for (old, new) in
        [("\nmanifest", "\nstray\nmanifest"), ("[[bundle]]", ""), ("id = \"", "id = \"../")]
    {
        project.file("Operators.lock", &lock).edit("Operators.lock", old, new);
        project.cli(&["lock"]).fails(&["a bundle's record", "id = ", "version control"]);
    }
    project.cli(&["verify"]).fails(&["expected a bundle's id"]);

    project.file("Operators.lock", &lock).edit("Operators.toml", "operator.k", "operator.renamed");
    project.cli(&["lock"]).ok().says(&["pass over 1 bundle", "pack --prune"]);
    project.script().ok();
    project.cli(&["pack", "--prune"]).ok();
    assert!(files_under(&project.root.join("prebuilt")).is_empty());
}

#[test]
fn a_when_blocks_defines_may_add_declarations_but_change_none() {
    let project = c_project("bindings = \"k/api.h\"");
    let header = "struct P {\n int x;\n#if A && B\n int y;\n#endif\n};\n\
        #if WIDE\nint answer(double);\n#else\nint answer(float);\n#endif\n\
        #if A\ntypedef int more;\nint other(void);\n#endif\n";
    let plan = project.file("k/api.h", header).lock().read("Operators.toml");
    let lock_with = |defines: &[&str]| {
        let block =
            |name| format!("[[operator.k.when]]\ntarget_os = \"linux\"\ndefines = {name:?}\n");
        project
            .file("Operators.toml", plan.clone() + &defines.iter().map(block).collect::<String>());
        project.cli(&["lock"])
    };
    lock_with(&["WIDE"]).fails(&["k/api.h means something else with WIDE", "arg1: f32"]);
    lock_with(&["A", "B"]).fails(&["with A, B", "pub struct P"]);
    lock_with(&["A"]).ok();
}

#[test]
fn bindings_follow_an_include_that_a_macro_spells() {
    let mut project = c_project("bindings = \"k/api.h\"");
    project.file("k/api.h", "#define CONFIG \"config.h\"\n#include CONFIG\n");
    project.file("k/config.h", "#define TILE 8\n").cli(&["lock"]).fails(&["under `headers`"]);
    project.edit("Operators.toml", "backend", "headers = \"k/config.h\"\nbackend").lock();
    project.edit("k/config.h", "8", "16").lock();
    assert!(project.read("Operators.rs").contains("TILE: u32 = 16"));
    project.env("LIBCLANG_PATH", "/nonexistent").edit("k/value.h", "41", "42").lock();
}

#[test]
fn the_machines_clang_settings_do_not_shape_the_bindings() {
    let mut project = c_project("bindings = \"k/api.h\"");
    project.file("k/api.h", "#if WIDE\n#define TILE 8\n#endif\n");
    project.env("BINDGEN_EXTRA_CLANG_ARGS", "-DWIDE").lock();
    assert!(!project.read("Operators.rs").contains("TILE"));
    let outside = project.outside("include");
    project.file(outside.join("local.h"), "").file("k/api.h", "#include <local.h>\n");
    project.env("CPATH", outside).cli(&["lock"]).fails(&["local.h", "not locked"]);
}

#[test]
fn a_headers_names_yield_to_the_generated_ones() {
    let project = c_project("bindings = \"k/api.h\"");
    project.file("k/api.h", "#define BACKEND 2\nint answer(void);\n").lock();
    project.main("println!(\"{} {}\", k::BACKEND, unsafe { k::answer() });");
    project.cargo(&["run"]).ok().says(&["cpu 41"]).never_says("warning");
}

#[test]
fn a_feature_that_the_package_lacks_is_reported() {
    let project = c_project("feature = \"cdua\"\n[[operator.k.when]]\nnot.feature = \"fats\"");
    project.manifest("[features]\ncuda = []\nfast = []");
    project.cli(&["lock"]).ok().says(&["warning: there is no feature `cdua`"]).never_says("error");
    project.cli(&["verify"]).fails(&["`cuda`?", "no feature `fats`", "operator `k`"]);
}

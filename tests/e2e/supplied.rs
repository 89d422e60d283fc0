//! Inputs that the lock does not hold: supplied trees and computed defines. Also `[export]`.

use std::path::Path;

use crate::support::{Project, cuda_version};

const USES_HEADERS: &str = "[tree.dep]\nenv = \"DEP_HEADERS_ROOT\"\n\
    [operator.k]\nbackend = \"cpu\"\nsources = \"a.c\"\ninclude_dirs = [\"@dep\", \"inc\"]";

/// A locked crate whose source includes `value.h` from a supplied tree.
fn with_supplied_header(more: &str) -> Project {
    let mut project = Project::new(&format!("{USES_HEADERS}\n{more}"));
    project.file("a.c", "#include <value.h>\nint value(void) { return VALUE; }\n");
    project.file("inc/own.h", "#define OWN 5\n");
    let tree = project.outside("dep");
    project.file(tree.join("value.h"), "#define VALUE 1\n");
    project.env("DEP_HEADERS_ROOT", tree).lock();
    project
}

fn supply(project: &Project, name: &str, text: &str) {
    project.file(project.outside("dep").join(name), text);
}

#[test]
fn a_supplied_header_is_in_the_key_and_the_receipt_but_not_in_the_lock() {
    let mut project = with_supplied_header("");
    let (lock, header) = (project.read("Operators.lock"), project.outside("dep/value.h"));
    let run = project.script().ok();
    assert!(run.directives("rerun-if-changed").contains(&header.to_str().unwrap()));
    let (first, supplied) = (project.archive("k"), project.operator("k")["supplied"].clone());
    assert_eq!(
        supplied["files"]["@dep/value.h"],
        opsmith::Digest::of("#define VALUE 1\n").to_string()
    );

    supply(&project, "value.h", "#include \"more.h\"\n");
    supply(&project, "more.h", "#define VALUE 2\n");
    project.script().ok();
    assert_ne!(project.archive("k"), first);
    assert_ne!(project.operator("k")["supplied"]["digest"], supplied["digest"]);

    // The folder's place is in no key.
    let moved = project.outside("moved");
    std::fs::rename(project.outside("dep"), &moved).unwrap();
    project.script().fails(&["the tree `dep` is not at", "DEP_HEADERS_ROOT"]);
    project.env("DEP_HEADERS_ROOT", moved);
    project.script().ok();
    assert!(project.built().is_empty());

    project.unset("DEP_HEADERS_ROOT").lock();
    assert_eq!(project.read("Operators.lock"), lock);
    project.script().fails(&["DEP_HEADERS_ROOT, which is not set", "`[dependencies]`"]);
}

#[test]
fn a_file_of_the_package_that_only_a_supplied_file_includes_must_be_listed() {
    let project = with_supplied_header("");
    supply(&project, "value.h", "#include <own.h>\n#define VALUE OWN\n");
    project.script().fails(&["1 file outside the lock", "inc/own.h", "`headers`"]);
    project.plan(&format!("{USES_HEADERS}\nheaders = \"inc/*.h\"")).lock().script().ok();
    project.file("inc/own.h", "#define OWN 6\n").script().fails(&["changed", "inc/own.h"]);
}

#[test]
fn a_supplied_header_may_come_to_hide_a_locked_one() {
    let project = with_supplied_header("");
    project.file("a.c", "#include <own.h>\nint value(void) { return OWN; }\n").lock().script().ok();
    let first = project.archive("k");
    supply(&project, "own.h", "#define OWN 7\n");
    project.script().ok();
    assert_ne!(project.archive("k"), first);
}

#[test]
fn sources_come_from_any_tree() {
    let mut project = Project::new(
        "tree.near.path = \"../near\"\ntree.far.env = \"FAR\"\n[operator.k]\nbackend = \"cpu\"\n\
         sources = [\"@near/**/*.c\", \"@far/*.c\"]\nexclude = \"@far/broken.c\"",
    );
    let far = project.outside("far");
    project.file("../near/sub/a.c", "int a;\n").file(far.join("b.c"), "int b;\n");
    project.file(far.join("broken.c"), "#error\n").lock();
    project.env("FAR", &far);
    let run = project.script().ok();
    assert_eq!(project.built(), ["@far/b.c", "@near/sub/a.c"]);
    assert!(run.directives("rerun-if-env-changed").contains(&"FAR"));
    assert!(run.directives("rerun-if-changed").contains(&far.to_str().unwrap()));

    project.file(far.join("c.c"), "int c;\n").script().ok();
    assert_eq!(project.built(), ["@far/c.c"]);
    project.file("../near/d.c", "int d;\n").script().fails(&["differ", "@near"]);
}

#[test]
fn a_bundle_is_taken_only_with_the_supplied_files_that_it_was_built_from() {
    let project = with_supplied_header("");
    let packed = project.pipeline(opsmith::tool::Goal::Pack { carries_runtime: true }).unwrap();
    let (mut bundle, bytes) = packed.bundles.into_iter().next().unwrap();
    bundle.path = Some("k.opsmith".parse().unwrap());
    let mut lock = opsmith::tool::Lock::load(&project.root).unwrap();
    lock.bundles.push(bundle);
    project.file("k.opsmith", bytes).file("Operators.lock", lock.to_string()).script().ok();
    assert_eq!(project.operator("k")["origin"], "prebuilt");

    supply(&project, "value.h", "#define VALUE 2\n");
    project.script().ok();
    assert_eq!(project.operator("k")["origin"], "source");
    assert!(project.operator("k")["candidates"].to_string().contains("other supplied files"));
}

#[test]
fn bindings_are_tied_to_the_supplied_headers_that_they_were_made_from() {
    let project = with_supplied_header("");
    project.file("api.h", "#include <value.h>\nenum { COPY = VALUE };\nint value(void);\n");
    project.plan(&format!("{USES_HEADERS}\nbindings = \"api.h\"")).lock().script().ok();
    supply(&project, "unrelated.h", "");
    project.script().ok();
    supply(&project, "value.h", "#define VALUE 4242\n");
    project.script().fails(&["Operators.rs", "a supplied file such as @dep/value.h"]);
    project.lock().script().ok();
    assert!(project.read("Operators.rs").contains("4242"));
}

#[test]
fn exports_add_to_and_replace_the_default_metadata() {
    let mut project = with_supplied_header(
        "[export]\nroot = { path = \"inc\" }\nkind = \"a=b c\"\ntheirs = { path = \"@dep\" }",
    );
    project.script().fails(&["has no `links`"]);
    let run = project.env("CARGO_MANIFEST_LINKS", "k").script().ok();
    let path = |key| Vec::from_iter(run.directives(key).into_iter().map(Path::new));
    assert_eq!(path("root"), [project.root.join("inc")]);
    assert_eq!(path("theirs"), [project.outside("dep")]);
    assert_eq!((run.directives("kind"), run.directives("operators")), (vec!["a=b c"], vec!["k"]));
    project.edit("Operators.toml", "path = \"inc\"", "path = \"lost\"");
    project.script().fails(&["the exported path `lost` is not at"]);
}

#[test]
fn mistakes_in_trees_and_exports_are_named() {
    let project = with_supplied_header("");
    for (line, phrase) in [
        ("tree.t.out_dir = \".\"", "a folder of its own below OUT_DIR"),
        ("tree.t.out_dir = \"../up\"", "a folder of its own below OUT_DIR"),
        ("tree.t.out_dir = \"opsmith/lib\"", "a folder of its own below OUT_DIR"),
        ("tree.t.env = \"$HOME\"", "a variable's name"),
        ("tree.t = { env = \"A\", path = \"b\" }", "either `path`"),
        ("defaults.exclude = \"@none/a.c\"", "the unknown tree `none`"),
        ("export.rustc-cfg = \"x\"", "a key of lowercase letters"),
        ("export.warning = \"x\"", "a key of lowercase letters"),
        ("export.a = \"x\\ncargo:rustc-cfg=y\"", "one line of text"),
        ("export.a.path = \"@none/x\"", "the unknown tree `none`"),
    ] {
        project.plan(&format!("{line}\noperator.k.sources = \"a.c\"")).script().fails(&[phrase]);
    }
}

const GENERATES: &str = r##"fn main() -> opsmith::Result<()> {
    let dir = std::path::Path::new(&std::env::var("OUT_DIR").unwrap()).join("made");
    std::fs::create_dir_all(&dir).unwrap();
    std::fs::write(dir.join("sum.c"), "#include <value.h>\nint sum(void) { return VALUE + ARCH + MAJOR; }\n").unwrap();
    let build = opsmith::Build::new();
    let major = build.toolkit_version()?.map_or(0, |version| version.major);
    let arch = build.selected_architectures("k")?[0].to_string();
    let digits = arch.trim_start_matches("sm_");
    build.define("k", format!("MAJOR={major}00")).define("k", format!("ARCH={digits}")).run().map(drop)
}"##;

#[test]
fn the_command_and_cargo_agree_on_what_a_build_script_supplies() {
    let mut project = Project::new(
        "tree.dep.env = \"DEP_HEADERS_ROOT\"\ntree.made.out_dir = \"made\"\n\
         [operator.k]\nbackend = \"cpu\"\nsources = \"@made/*.c\"\ninclude_dirs = \"@dep\"",
    );
    let mut dependency = Project::new(
        "export.root.path = \"inc\"\n[operator.d]\nbackend = \"cpu\"\nsources = \"d.c\"",
    );
    dependency.name = "exports-headers".into();
    dependency.manifest("links = \"headers\"").remove("src/main.rs").file("src/lib.rs", "");
    dependency.file("inc/value.h", "#define VALUE 1\n").file("d.c", "int d;\n").lock();
    project.manifest(&format!("[dependencies]\nexports-headers.path = {:?}", dependency.root));
    project.main("unsafe extern \"C\" { safe fn sum() -> i32; } print!(\"{}\", sum());");
    project.file("build.rs", GENERATES).lock();
    project.env("OPSMITH_ARCH", "86");
    let major: i32 = cuda_version().split('.').next().unwrap().parse().unwrap();
    let sum = |value: i32| (value + 86 + major * 100).to_string();

    project.cli(&["verify"]).ok().says(&["1 operator, 2 files"]);
    project.cli(&["build"]).ok().says(&["1 unit built"]);
    assert_eq!(project.cargo(&["run"]).ok().stdout, sum(1));
    // From here on the script is fresh, and asking it leaves it so.
    project.cli(&["explain", "sum.c"]).ok().says(&["cached", "-DARCH=86"]);
    project.cargo(&["build", "-v"]).ok().says(&[&format!("Fresh {}", project.name)]);

    project.cli(&["pack"]).ok();
    dependency.cli(&["pack"]).ok();
    project.env("OPSMITH_SELECT", "prebuilt");
    assert_eq!(project.cargo(&["run"]).ok().stdout, sum(1));
    project.env("OPSMITH_ARCH", "80").cli(&["select"]).fails(&["computed defines"]);

    project.unset("OPSMITH_SELECT").env("OPSMITH_ARCH", "86").cargo(&["build"]).ok();
    dependency.file("inc/value.h", "#define VALUE 2\n");
    assert_eq!(project.cargo(&["run"]).ok().stdout, sum(2));
}

#[test]
fn a_computed_define_must_name_an_operator_and_leave_the_bindings_alone() {
    let project =
        Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"a.c\"\nbindings = \"a.h\"");
    project.file("a.c", "").file("a.h", "#ifndef TILE\n#define TILE 8\n#endif\n").lock();
    let error = |operator: &str, define: &str| {
        let mut env = opsmith::tool::Env::default();
        for (name, value) in project.script_command().get_envs() {
            env.set(name, value.unwrap_or_default());
        }
        let mut context = opsmith::tool::Context::new(env).unwrap();
        context.script.defines.insert(operator.into(), vec![define.into()]);
        let outcome =
            opsmith::tool::run_pipeline(&context, opsmith::tool::Goal::Explain, &mut |_| {});
        outcome.err().unwrap().to_string()
    };
    assert!(error("kk", "A").contains("the operator `kk`, which the plan lacks"));
    assert!(error("k", "-DA").contains("is not a define"));
    assert!(error("k", "TILE=16").contains("which the bindings of `k` would not see"));
}

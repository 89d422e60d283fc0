//! What a plan can say, and how its mistakes are reported.

use serde_json::json;

use crate::support::{Project, contains};

#[test]
fn mistakes_are_named_with_their_place_and_remedy() {
    let project = Project::new("");
    project.file("a.cu", "").file("a.txt", "").file("a$b.cu", "");
    let mistakes: &[(&str, &[&str])] = &[
        (
            "nvcc.fastmath = true",
            &["unknown key `fastmath`", "Operators.toml:4:6", "did you mean `fast_math`?"],
        ),
        ("output = \"cubim\"", &["unknown value \"cubim\"", ":4:10", "`cubin`"]),
        ("nvcc.rdc = \"yes\"", &["expected true or false"]),
        ("nvcc.optimization = 7", &["expected 0, 1, 2 or 3"]),
        ("defines = [", &["not valid TOML"]),
        ("defines = [\"-DX\"]", &["without -D"]),
        (
            "nvcc.flags = [\"-gencode\", \"arch=compute_80,code=sm_80\"]",
            &["owns the flag `-gencode`", "`architecture`"],
        ),
        ("nvcc.flags = [\"--threads=4\"]", &["owns the flag", "OPSMITH_JOBS"]),
        ("nvcc.flags = [\"-o x\"]", &["owns the flag `-o`"]),
        ("headers = [\"*.hpp\"]", &["`*.hpp` of operator `k` matches no file"]),
        ("exclude = [\"b.cu\"]", &["`b.cu` of operator `k` matches no file"]),
        ("exclude = [\"a.cu\"]", &["excludes all its sources"]),
        ("include_dirs = [\"nowhere\"]", &["the include folder `nowhere`"]),
        (
            "include_dirs = [\"@cutlas/include\"]\n[tree.cutlass]\npath = \"x\"",
            &["unknown tree `cutlas`", "`cutlass`?"],
        ),
        ("[tree.t]\ngit = \"u\"\nrev = \"main\"", &["not a full commit hash"]),
        ("archive_file = \"../libx.a\"", &["a file name such as"]),
        ("architecture.supported = [\"80a\"]", &["there is no architecture 80a"]),
        ("[[operator.k.when]]\ntarget_env = \"!msvc\"", &["not.target_env"]),
        ("[operator.self]\nsources = \"a.cu\"", &["cannot name a Rust module"]),
        ("[operator.text]\nsources = \"a.txt\"", &["cannot compile a.txt", ".cu"]),
        ("[operator.odd]\nsources = \"*b.cu\"", &["\"a$b.cu\" contains '$'", "rename"]),
    ];
    for (line, phrases) in mistakes {
        project
            .plan(&format!("[operator.k]\nsources = [\"a.cu\"]\n{line}"))
            .cli(&["lock"])
            .fails(phrases);
    }
    project
        .file("Operators.toml", "schema_version = 2\nnew_key = 1")
        .script()
        .fails(&["a newer opsmith"]);
    project.file("Operators.toml", b"# caf\xe9").script().fails(&["not UTF-8", "save it as UTF-8"]);
    project
        .plan("[operator.k]\nsources = \"a.cu\"")
        .script()
        .fails(&["there is no Operators.lock", "cargo opsmith lock"]);
    project
        .remove("Operators.toml")
        .script()
        .fails(&["there is no Operators.toml", "cargo opsmith init"]);
}

#[test]
fn defaults_features_and_conditions_decide_what_is_built() {
    let mut project = Project::new(
        r#"
        [defaults]
        backend = "cpu"
        defines = ['SHARED="shared-"']

        [operator.base]
        sources = ["base.c", "generic.c"]
        defines = ['OWN="own"']

        [[operator.base.when]]
        feature = "fast-path"
        target_os = ["linux", "android"]
        not.target_env = "msvc"
        sources = ["fast.c"]
        exclude = ["generic.c"]
        link = ["m"]
        cfg = ['path="fast"']

        [operator.extra]
        feature = "extra"
        sources = ["extra.c"]
        "#,
    );
    project
        .manifest("[features]\nfast-path = []\nextra = []")
        .file("base.c", "const char *text = SHARED OWN;");
    project.file("generic.c", "").file("fast.c", "").file("extra.c", "").lock();

    // An operator that is switched off is not even verified.
    let run = project.remove("extra.c").script().ok();
    assert_eq!(
        (project.built(), run.directives("rustc-cfg")),
        (vec!["base.c".into(), "generic.c".into()], vec!["has_base"])
    );
    assert!(contains(&project.archive("base"), "shared-own"));

    project
        .file("extra.c", "")
        .main("println!(\"{:?}\", [cfg!(has_base), cfg!(has_extra), cfg!(path = \"fast\")]);");
    project.cargo(&["run"]).ok().says(&["[true, false, false]"]).never_says("warning");
    project.cargo(&["run", "--all-features"]).ok().says(&["[true, true, true]"]);
    project.env("CARGO_FEATURE_FAST_PATH", "1").script().ok().says(&["rustc-link-lib=dylib=m"]);
    assert_eq!(
        project.units().iter().map(|unit| &unit["name"]).collect::<Vec<_>>(),
        ["base.c", "fast.c"]
    );
}

#[test]
fn lists_add_to_their_defaults_and_lone_values_and_pairs_override_them() {
    let project = Project::new(
        "[defaults]\ndefines = \"A\"\nnvcc.flags = \"-w\"\nmetal.inline_samplers.s.lod_clamp = [0, 1]\n\
         [operator.k]\nsources = \"a.cu\"\ndefines = \"B\"\nnvcc.flags = [\"-restrict\"]\nmetal.inline_samplers.s.lod_clamp = [2, 3]",
    );
    let lock = project.file("a.cu", "").lock().read("Operators.lock");
    for setting in [r#"defines = ["B"]"#, r#"["-w", "-restrict"]"#, "lod_clamp = [2, 3]"] {
        assert!(lock.contains(setting), "{setting} is not in {lock}");
    }
}

#[test]
fn a_condition_that_holds_for_some_architectures_must_say_how_it_counts() {
    let mut project = Project::new(
        "[operator.k]\noutput = \"fatbin\"\nsources = \"all.cu\"\n[[operator.k.when]]\narch = \">=90\"\nsources = \"hopper.cu\"",
    );
    project
        .file("all.cu", "__global__ void a() {}")
        .file("hopper.cu", "static_assert(__CUDA_ARCH__ == 900);\n__global__ void h() {}");
    project.env("OPSMITH_ARCH", "80,90").lock().script().ok();
    let archs = |unit: &serde_json::Value| {
        json!(
            unit["kernels"]
                .as_array()
                .unwrap()
                .iter()
                .map(|kernel| &kernel["arch"])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(
        project.units().iter().map(archs).collect::<Vec<_>>(),
        [json!(["sm_80", "sm_90"]), json!(["sm_90"])]
    );

    project
        .env("OPSMITH_SKIP", "1")
        .edit("Operators.toml", "arch =", "cfg = \"hopper\"\narch =")
        .lock();
    project.script().fails(&["holds for 90 but not for 80", "match = \"any\""]);
    project
        .edit("Operators.toml", "arch =", "match = \"any\"\narch =")
        .lock()
        .script()
        .ok()
        .says(&["rustc-cfg=hopper"]);
    project
        .edit("Operators.toml", "\"any\"", "\"all\"")
        .lock()
        .script()
        .ok()
        .never_says("rustc-cfg=hopper");
    project.env("OPSMITH_ARCH", "90").script().ok().says(&["rustc-cfg=hopper"]);
}

#[test]
fn an_outside_tree_is_locked_by_the_files_that_are_reached() {
    let mut project = Project::new(
        "[tree.lib]\npath = \"../lib\"\n[operator.k]\nbackend = \"cpu\"\nsources = \"a.c\"\ninclude_dirs = [\"@lib/include\"]",
    );
    project
        .file("../lib/include/lib/used.h", "const char *file = __FILE__;")
        .file("../lib/include/lib/unused.h", "");
    project.file("a.c", "#include <lib/used.h>").lock().script().ok();
    let (archive, lock) = (project.archive("k"), project.read("Operators.lock"));
    assert!(lock.contains("tree = \"lib\", files = 1") && !lock.contains("unused.h"));
    project.file("../lib/include/lib/unused.h", "changed").script().ok();

    let moved = project.outside("moved");
    std::fs::rename(project.outside("lib"), &moved).unwrap();
    project.script().fails(&["the tree `lib` is not at ../lib", "OPSMITH_TREE_LIB"]);
    project.env("OPSMITH_SKIP", "1").script().ok();
    project
        .unset("OPSMITH_SKIP")
        .env("OPSMITH_TREE_LIB", &moved)
        .env("OPSMITH_CACHE", "off")
        .script()
        .ok();
    assert!(project.archive("k") == archive);
    project
        .file(moved.join("include/lib/used.h"), "#error oops")
        .script()
        .fails(&["changed   @lib", moved.to_str().unwrap()]);
    project.lock().script().fails(&[&format!("{}/include/lib/used.h:1", moved.display())]);
}

#[test]
fn a_damaged_or_newer_lock_names_the_cause() {
    let project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"a.c\"");
    let lock = project.file("a.c", "").lock().read("Operators.lock");
    project.edit(
        "Operators.lock",
        "defines = []\n",
        "<<<<<<< HEAD\ndefines = []\n=======\ndefines = [\"X\"]\n>>>>>>> other\n",
    );
    project.script().fails(&["merge-conflict markers", "cargo opsmith lock"]);
    assert_eq!(project.lock().read("Operators.lock"), lock);

    project
        .file("Operators.lock", &lock[..lock.len() - 9])
        .script()
        .fails(&["not valid TOML", "cargo opsmith lock"]);
    assert_eq!(project.lock().read("Operators.lock"), lock);

    let newer = lock.replace("schema_version = 1", "schema_version = 2");
    project.file("Operators.lock", &newer).script().fails(&["schema_version 2", "update opsmith"]);
    project.cli(&["lock"]).fails(&["schema_version 2"]);
    assert_eq!(project.read("Operators.lock"), newer);
}

#[test]
fn the_builder_returns_a_report_or_an_error() {
    let mut project = Project::new("[operator.k]\nsources = \"a.cu\"\noutput = \"ptx\"");
    project.file("gpu/Operators.toml", project.read("Operators.toml")).remove("Operators.toml");
    project.file("gpu/a.cu", "");
    let script = "fn main() -> opsmith::Result<()> {\n\
        let report = opsmith::Build::new().plan_dir(\"gpu\").architectures(\"86\").env(\"OPSMITH_RELOCK\", env!(\"CARGO_PKG_NAME\")).run()?;\n\
        println!(\"cargo:warning=built {}, receipt {}\", report.built, report.receipt.exists());\nOk(()) }";
    project.file("build.rs", script).main("println!(\"{:?}\", k::ARCHS);");
    project
        .unset("OPSMITH_ARCH")
        .cargo(&["run"])
        .ok()
        .says(&["built 1, receipt true", "[\"compute_86\"]"]);
    project.cli(&["verify", "--plan-dir", "gpu"]).ok();
    project
        .env("OPSMITH_ARCH", "8")
        .cargo(&["run"])
        .fails(&["\"8\" is not a GPU architecture", "help: "]);
}

//! `when` blocks that test files and processors, and that change the compilers' settings.

use crate::support::{Project, contains};

/// The command of each unit that a build would run, by the unit's name.
pub fn commands(project: &Project) -> Vec<(String, String)> {
    let receipt = project.explanation();
    let units = receipt["operators"][0]["units"].as_array().unwrap();
    let command = |unit: &serde_json::Value| {
        let words: Vec<String> = serde_json::from_value(unit["command"].clone()).unwrap();
        (unit["name"].as_str().unwrap().to_owned(), words[1..].join(" "))
    };
    units.iter().map(command).collect()
}

/// Asserts which of `flags` the command of each unit has.
#[track_caller]
fn assert_flags(project: &Project, flags: &[&str], expected: &[(&str, &[&str])]) {
    let commands = commands(project);
    let found: Vec<(&str, Vec<&str>)> = (commands.iter())
        .map(|(name, line)| {
            (&**name, flags.iter().copied().filter(|it| line.contains(it)).collect())
        })
        .collect();
    let expected: Vec<_> = expected.iter().map(|(name, flags)| (*name, flags.to_vec())).collect();
    assert_eq!(found, expected, "{commands:#?}");
}

#[test]
fn a_block_changes_the_settings_of_the_files_that_it_names() {
    let project = Project::new(
        r#"
        [operator.k]
        sources = ["*.cu", "*.cpp"]
        nvcc = { fast_math = true, flags = "-UFIRST" }
        [[operator.k.when]]
        files = "exact*"
        nvcc = { fast_math = false, std = "c++20", flags = "--fmad=false" }
        [[operator.k.when]]
        not.files = "exact.cu"
        nvcc.debug = true
        cc.optimization = 1
        [[operator.k.when]]
        files = "fast.cu"
        feature = "off"
        nvcc.fast_math = false
        "#,
    );
    project.file("exact.cu", "").file("exact.cpp", "").file("fast.cu", "").lock();
    assert_flags(
        &project,
        &["--use_fast_math", "-UFIRST", "-UFIRST --fmad=false", "c++20", "-G", "-O1"],
        &[
            ("exact.cpp", &["c++20", "-O1"]),
            ("exact.cu", &["-UFIRST", "-UFIRST --fmad=false", "c++20"]),
            ("fast.cu", &["--use_fast_math", "-UFIRST", "-G"]),
        ],
    );
}

#[test]
fn a_block_with_files_tests_the_architectures_of_each_file() {
    let plan = |files: &str| {
        format!(
            "[operator.k]\nsources = 'all.cu'\n\
             [[operator.k.when]]\narch = '>=90'\nsources = 'new.cu'\n\
             [[operator.k.when]]\narch = '>=90'\nfiles = '{files}'\nnvcc.lineinfo = true"
        )
    };
    let mut project = Project::new(&plan("new.cu"));
    project.env("OPSMITH_ARCH", "80,90").file("all.cu", "").file("new.cu", "").lock();
    assert_flags(&project, &["-lineinfo"], &[("all.cu", &[]), ("new.cu", &["-lineinfo"])]);
    project.plan(&plan("*.cu")).lock().script().fails(&["holds for 90 but not for 80"]);
}

#[test]
fn every_folder_that_a_block_could_add_is_locked_and_only_its_own_is_searched() {
    let mut project = Project::new(
        r#"
        [operator.k]
        backend = "cpu"
        sources = "*.c"
        [[operator.k.when]]
        target_arch = "aarch64"
        include_dirs = "arm"
        [[operator.k.when]]
        target_feature = ["avx2", "avx512f"]
        files = "a.c"
        include_dirs = "wide"
        [[operator.k.when]]
        target_arch = "x86_64"
        include_dirs = "plain"
        "#,
    );
    for dir in ["arm", "wide", "plain"] {
        project.file(format!("{dir}/kind.h"), format!("#define KIND \"{dir}\"\n"));
    }
    for name in ["a", "b"] {
        let source = format!("#include <kind.h>\nconst char {name}[] = \"{name} is \" KIND;\n");
        project.file(format!("{name}.c"), source);
    }
    project.lock().script().ok();
    assert!(contains(&project.archive("k"), "a is plain"));

    project.env("CARGO_CFG_TARGET_FEATURE", "avx,avx2").script().ok();
    assert_eq!(project.built(), ["a.c"]);
    assert!(["a is wide", "b is plain"].iter().all(|it| contains(&project.archive("k"), it)));

    project.edit("wide/kind.h", "wide", "wider").lock().script().ok();
    assert!(contains(&project.archive("k"), "a is wider"));
    project.edit("arm/kind.h", "arm", "neon").script().fails(&["changed", "arm/kind.h"]);
}

#[test]
fn a_bundle_is_only_for_the_tested_target_features_that_it_was_built_with() {
    let mut project = Project::new(
        "[operator.k]\nbackend = 'cpu'\nsources = 'a.c'\n\
         [[operator.k.when]]\nnot.target_feature = 'avx2'\ndefines = 'NARROW'",
    );
    project.file("a.c", "int a;").lock().cli(&["pack"]).ok();
    let origin = |project: &mut Project, features: &str| {
        project.env("CARGO_CFG_TARGET_FEATURE", features).script().ok();
        project.operator("k")["origin"].clone()
    };
    assert_eq!(origin(&mut project, "sse2,bmi2"), "prebuilt");
    assert_eq!(origin(&mut project, "sse2,avx2"), "source");
    project.script().says(&["built with target features [], and this build has [avx2]"]);

    project.env("RUSTFLAGS", "-Ctarget-feature=+avx2").cli(&["pack"]).ok();
    assert_eq!(origin(&mut project, "sse2,avx2"), "prebuilt");
}

#[test]
fn a_block_can_make_some_files_relocatable() {
    let project = Project::new(
        "[operator.k]\nsources = '*.cu'\nbindings = 'api.h'\n\
         [[operator.k.when]]\nfiles = 'linked_*.cu'\nnvcc.rdc = true",
    );
    let caller = "__device__ int f(); __global__ void g(int* x) { *x = f(); }\n\
        extern \"C\" int answer() { return 42; }";
    project.file("linked_a.cu", "__device__ int f() { return 1; }").file("linked_b.cu", caller);
    project.file("whole.cu", "").file("api.h", "int answer(void);");
    project.main("println!(\"answer {}\", unsafe { k::answer() });").lock();
    project.cargo(&["run"]).ok().says(&["answer 42"]);
    assert!(!commands(&project)[2].1.contains("-rdc"));
}

#[test]
fn each_files_layouts_are_checked_under_its_own_settings() {
    let project = Project::new(
        "[operator.k]\nbackend = 'cpu'\nsources = '*.c'\nbindings = 'api.h'\n\
         [[operator.k.when]]\nfiles = 'b.c'\ncc.flags = '-fpack-struct'",
    );
    project.file("api.h", "struct pair { char a; int b; };\nint get(struct pair*);");
    project.file("a.c", "#include \"api.h\"\n");
    project.file("b.c", "#include \"api.h\"\nint get(struct pair* p) { return p->b; }");
    project.lock().script().fails(&["does not match its Rust bindings", "b.c"]);
}

#[test]
fn mistakes_in_blocks_are_named() {
    let project = Project::new("");
    project.file("a.cu", "").file("a.cl", "");
    let mistakes: &[(&str, &[&str])] = &[
        ("files = 'b.cu'", &["`b.cu` in `files` matches no source"]),
        ("not.files = '*.cuh'", &["`*.cuh` in `files` matches no source"]),
        ("files = 'a.cu'\nlink = 'm'", &["`link` cannot differ", "Operators.toml:6:8"]),
        ("nvcc.fastmath = true", &["did you mean `fast_math`?"]),
        ("cc.flags = '-o'", &["owns the flag `-o`"]),
        ("include_dirs = 'nowhere'", &["the include folder `nowhere`"]),
        ("include_dirs = '@lost'", &["unknown tree `lost`"]),
        ("target_feature = '+avx2'", &["leave out the sign"]),
        ("nvcc.rdc = true\n[defaults]\noutput = 'ptx'", &["needs an archive"]),
        ("files = 'a.cl'\n[defaults]\nbackend = 'opencl'", &["is one program"]),
    ];
    for (lines, phrases) in mistakes {
        project.plan(&format!("[operator.k]\nsources = 'a.cu'\n[[operator.k.when]]\n{lines}"));
        project.cli(&["lock"]).fails(phrases);
    }
}

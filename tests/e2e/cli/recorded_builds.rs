//! `init --from-build`, which writes the plan that makes a build script's nvcc calls.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::{Project, Run};

/// What the scripts below share: `nvcc(..)` splits its line at spaces, and fills in `OUT_DIR`.
const PRELUDE: &str = r#"
#![allow(unused)]
use std::{env, fs};
fn nvcc(line: &str) {
    let out = env::var("OUT_DIR").unwrap();
    let words = line.split(' ').map(|word| word.replace("OUT_DIR", &out));
    assert!(std::process::Command::new("nvcc").args(words).status().unwrap().success());
}
"#;

/// A crate that does not use opsmith. `manifest` continues its `[package]` table.
fn crate_with(manifest: &str, sources: &[&str], script: &str) -> Project {
    let project = Project::empty();
    let package =
        format!("[package]\nname = {:?}\nversion = \"0.1.0\"\nedition = \"2021\"", project.name);
    project.file("Cargo.toml", format!("{package}\n{manifest}\n")).pin_dependencies();
    project.file("build.rs", format!("{PRELUDE}fn main() {{ {script} }}\n"));
    project.file("src/main.rs", "fn main() {}\n");
    for source in sources {
        project.file(source, "");
    }
    project
}

fn init(project: &Project, more: &[&str]) -> Run {
    project.cli(&[&["init", "--from-build"], more].concat())
}

#[track_caller]
fn assert_plan(project: &Project, expected: &str) {
    let plan = project.read("Operators.toml");
    assert!(plan == format!("schema_version = 1\n{expected}"), "the plan is:\n{plan}");
}

fn contents(dir: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let of_entry = |path: PathBuf| match path.is_dir() {
        true => contents(&path),
        false => [(path.clone(), fs::read(path).unwrap())].into(),
    };
    fs::read_dir(dir).unwrap().flat_map(|entry| of_entry(entry.unwrap().path())).collect()
}

#[test]
fn a_recorded_plan_has_globs_keys_defaults_and_conditions() {
    let sources = [
        "k/add.cu",
        "k/mul.cu",
        "k/sub.cu",
        "k/sum.cu",
        "k/old.cu",
        "lib/mma.cu",
        "lib/mma_stub.cu",
        "lib/sort.cu",
        "extra/fft.cu",
        "inc/a.h",
    ];
    let project = crate_with(
        "[features]\ngpu = []\nfft = [\"gpu\"]\nmetal = []",
        &sources,
        r#"
        if !cfg!(feature = "gpu") { return; }
        let cap: u32 = env::var("CUDA_COMPUTE_CAP").unwrap().parse().unwrap();
        let arch = format!("{cap}{}", if cap >= 90 { "a" } else { "" });
        let common = format!("-arch sm_{arch} -O3 -std=c++20 --use_fast_math -I inc -t 4 --fmad false");
        for name in ["add", "mul", "sub", "sum"] {
            nvcc(&format!("{common} --ptx --output-directory OUT_DIR k/{name}.cu"));
            fs::read(format!("{}/{name}.ptx", env::var("OUT_DIR").unwrap())).unwrap();
        }
        let mut sources = vec!["lib/sort.cu", if cap >= 80 { "lib/mma.cu" } else { "lib/mma_stub.cu" }];
        sources.extend(cfg!(feature = "fft").then_some("extra/fft.cu"));
        let mut objects = String::new();
        for (n, source) in sources.iter().enumerate() {
            nvcc(&format!(r"{common} -c {source} -o OUT_DIR/{n}.o -DA=1,B -D PAIR=1\,2 -Xcompiler -fPIC,-Wall"));
            objects += &format!(" OUT_DIR/{n}.o");
        }
        nvcc(&format!("--lib -o OUT_DIR/libsolver.a{objects}"));
        for library in ["static=solver", "dylib=cudart", "stdc++", "cublas"] {
            println!("cargo:rustc-link-lib={library}");
        }
        if cap >= 80 { println!("cargo::rustc-cfg=has_mma"); }
        "#,
    );
    init(&project, &[]).fails(&["compiled nothing with nvcc", "--features with: fft, gpu, metal"]);
    let old_script = project.read("build.rs");
    project.file("build.rs.old", "mine");

    init(&project, &["--features", "fft"]).ok().says(&["features metal"]).never_says("warning");

    assert_plan(
        &project,
        r#"
[defaults]
feature = "gpu"
include_dirs = ["inc"]
architecture.specific = true
nvcc.fast_math = true
nvcc.std = "c++20"
nvcc.flags = ["--fmad=false"]

[operator.ptx]
output = "ptx"
sources = ["k/*.cu"]
exclude = ["k/old.cu"]

[operator.solver]
sources = ["lib/*.cu"]
defines = ["A=1", "B", "PAIR=1,2"]
link = ["cublas"]
cudart = "shared"
nvcc.host_flags = ["-Wall"]

[[operator.solver.when]]
feature = "fft"
sources = ["extra/fft.cu"]

[[operator.solver.when]]
arch = "<80"
match = "any"
exclude = ["lib/mma.cu"]

[[operator.solver.when]]
arch = ">=80"
match = "all"
exclude = ["lib/mma_stub.cu"]
cfg = ["has_mma"]
"#,
    );
    assert_eq!(
        [project.read("build.rs.old"), project.read("build.rs.old.old")],
        ["mine", &old_script]
    );
    assert!(project.read("build.rs").contains("opsmith::build()"));
    project
        .cli(&["explain", "sort", "--features", "gpu"])
        .ok()
        .says(&["-std=c++20", "--fmad=false"]);
    init(&project, &[]).fails(&["already has an Operators.toml"]);
}

#[test]
fn a_crate_on_cc_still_runs_after_its_build_is_recorded() {
    let project = crate_with(
        "[build-dependencies]\ncc = \"1\"",
        &[],
        r#"cc::Build::new().cuda(true).file("k/answer.cu").include("../shared/include")
            .define("HALF", "21").flag("-gencode").flag("arch=compute_86,code=sm_86")
            .flag("--pre-include=stdio.h").compile("answer");
        println!("cargo:rustc-env=FLAVOUR=cuda");"#,
    );
    project.file("../shared/include/twice.h", "#define TWICE(x) (2 * (x))\n");
    project.file(
        "k/answer.cu",
        "#include <twice.h>\nextern \"C\" int answer() { return TWICE(HALF); }\n",
    );
    project.file("src/main.rs", "extern \"C\" { fn answer() -> i32; }\nfn main() { println!(\"got {}\", unsafe { answer() }); }\n");

    init(&project, &[]).ok().says(&[
        "not carried over: the flag `-include=stdio.h`",
        "`#include` the file from the source",
        "builds k/answer.cu for 86 on any machine",
        "the variable FLAVOUR",
    ]);

    let plan = project.read("Operators.toml");
    for part in [
        "[tree.shared]\npath = \"../shared\"",
        "[operator.answer]",
        "[\"@shared/include\"]",
        "fallback = [\"86\"]",
    ] {
        assert!(plan.contains(part), "{part:?} is not in:\n{plan}");
    }
    assert!(!plan.contains("debug") && !plan.contains("optimization"), "{plan}");
    project.cargo(&["run"]).ok().says(&["got 42"]);
}

#[test]
fn a_recording_that_fails_changes_nothing() {
    let project = crate_with(
        "",
        &["a.cu"],
        r#"
        fs::write("src/main.rs", "overwritten").unwrap();
        match &*fs::read_to_string("mode").unwrap() {
            "fail" => { eprintln!("no luck today"); std::process::exit(1) }
            "unlockable" => nvcc("-c absent.cu -o OUT_DIR/a.o"),
            _ => nvcc("-c a.cu -o OUT_DIR/a.o"),
        }"#,
    );
    let refuses = |mode: &str, more: &[&str], phrases: &[&str]| {
        let before = contents(project.file("mode", mode).root.as_path());
        init(&project, more).fails(phrases);
        assert_eq!(contents(&project.root), before, "{mode}");
    };
    refuses("fail", &[], &["no luck today"]);
    refuses("unlockable", &[], &["absent.cu", "nothing was written"]);
    refuses("fine", &["--features", "cuda"], &["there is no feature `cuda`"]);
    // With every name for the old script's copy taken, the last write fails.
    for count in 1..=61 {
        project.file(format!("build.rs{}", ".old".repeat(count)), "");
    }
    refuses("fine", &[], &["Added opsmith", "the package is as it was before"]);
    project.remove("build.rs");
    refuses("fine", &[], &["has no build script"]);
}

#[test]
fn a_workspace_member_is_recorded_without_compiling_its_dependencies() {
    let mut project = crate_with(
        "[dependencies]\nbroken.workspace = true\n[features]\ndefault = [\"broken/on\"]",
        &["a.cu"],
        r#"nvcc("-c a.cu -o OUT_DIR/a.o");"#,
    );
    project.remove("Cargo.lock").file(
        "../Cargo.toml",
        "[workspace]\nmembers = [\"crate\"]\n[workspace.dependencies]\nbroken.path = \"broken\"\n",
    );
    project.file("../broken/Cargo.toml", "[package]\nname = \"broken\"\n[features]\non = []\n");
    project.file("../broken/src/lib.rs", "compile_error!(\"compiled\");\n");
    project.root.pop();

    init(&project, &["-p", &project.name]).ok();

    assert!(!project.root.join("Cargo.lock").exists());
    project.root.push("crate");
    assert_plan(&project, "\n[operator.kernels]\nsources = [\"a.cu\"]\n");
}

#[test]
fn settings_for_some_files_and_instances_are_recorded() {
    let project = crate_with(
        "",
        &["k/a.cu", "k/exact_b.cu", "k/exact_c.cu", "k/gemm.cu"],
        r#"
        nvcc("-c k/a.cu -o OUT_DIR/a.o -use_fast_math -DALL=1");
        nvcc("-c k/exact_b.cu k/exact_c.cu -odir OUT_DIR -Xptxas -O1 -DALL=1");
        for (t, tile) in [("int", 16), ("int", 64), ("float", 16), ("float", 64)] {
            nvcc(&format!("-c k/gemm.cu -o OUT_DIR/{t}{tile}.o -DALL=1 -DT={t} -DTILE={tile}"));
        }"#,
    );

    init(&project, &[]).ok().never_says("warning");

    assert_plan(
        &project,
        r#"
[operator.kernels]
sources = ["k/*.cu"]
defines = ["ALL=1"]

[[operator.kernels.when]]
files = ["k/a.cu"]
nvcc.fast_math = true

[[operator.kernels.when]]
files = ["k/exact_*.cu"]
nvcc.flags = ["-Xptxas=-O1"]

[[operator.kernels.instances]]
source = "k/gemm.cu"
matrix.T = ["float", "int"]
matrix.TILE = ["16", "64"]
"#,
    );
}

#[test]
fn generated_files_and_a_dependencys_headers_become_supplied_trees() {
    let project = crate_with(
        "[dependencies]\nfield = { path = \"../field\" }",
        &["a.cu"],
        r#"
        let made = env::var("OUT_DIR").unwrap() + "/made";
        fs::create_dir_all(&made).unwrap();
        fs::write(made + "/table.cu", "").unwrap();
        let field = env::var("DEP_FIELD_ROOT").unwrap();
        nvcc(&format!("-lib -o OUT_DIR/libmsm.a a.cu OUT_DIR/made/table.cu -I{field}/inc"));"#,
    );
    project.file("../field/Cargo.toml", "[package]\nname = \"field\"\nlinks = \"field\"\n");
    project
        .file("../field/src/lib.rs", "")
        .file("../field/inc/field.h", "")
        .file("../field/own.cu", "");
    let exports = r#"nvcc("-c own.cu -o OUT_DIR/own.o");
        println!("cargo:root={}", env::var("CARGO_MANIFEST_DIR").unwrap());"#;
    project.file("../field/build.rs", format!("{PRELUDE}fn main() {{ {exports} }}"));
    let script = project.read("build.rs");

    init(&project, &[]).ok().says(&["build.rs does more than run nvcc", "opsmith::build()"]);

    assert_eq!(project.read("build.rs"), script);
    assert_plan(
        &project,
        r#"
[tree.generated]
out_dir = "made"

[tree.field]
env = "DEP_FIELD_ROOT"

[operator.msm]
sources = ["@generated/table.cu", "a.cu"]
include_dirs = ["@field/inc"]
"#,
    );
}

#[test]
fn a_script_that_also_builds_host_code_is_kept_and_that_code_is_not_compiled() {
    let project = crate_with(
        "[build-dependencies]\ncc = \"1\"",
        &["a.cu", "b.cpp"],
        r#"
        cc::Build::new().cuda(true).files(["a.cu", "b.cpp"]).compile("gpu");
        cc::Build::new().cpp(true).file("cpu.cpp").compile("cpu");"#,
    );
    project.file("cpu.cpp", "#error compiled\n");

    init(&project, &[]).ok().says(&["builds libcpu.a without nvcc", "is left as it is"]);

    let plan = project.read("Operators.toml");
    assert!(plan.contains("sources = [\"a.cu\", \"b.cpp\"]"), "{plan}");
    assert!(plan.contains("nvcc.compiles_cpp = true"), "{plan}");
}

//! Each operator runs its own code, whatever names other operators have.

use std::path::Path;

use super::{LINKERS, library, link, link_and_run, prints, user_of, with_each_linker};
use crate::support::{Project, REPOSITORY, Run, contains, has_gpu_for};

/// Every name in it is the same for any `VALUE`. The kernels' results stay 0 without a GPU.
const SOURCE: &str = r#"
namespace { __global__ void anonymous(int *x) { x[0] = VALUE; } }
extern "C" __global__ void plain(int *x) { x[1] = VALUE; }
template <class T> __global__ void generic(T *x) { x[2] = VALUE; }
template <class T> __attribute__((noipa)) int launcher(T *x) {
    if (x) generic<<<1, 1>>>(x);
    return VALUE;
}
inline int &calls() { static int count; return count; }
int global = VALUE;

extern "C" void run(int *host, int *kernels) {
    int *x = nullptr;
    if (cudaMalloc(&x, 3 * sizeof *x) == cudaSuccess) {
        anonymous<<<1, 1>>>(x);
        plain<<<1, 1>>>(x);
    }
    host[0] = global, host[1] = launcher(x), host[2] = ++calls();
    if (x) cudaMemcpy(kernels, x, 3 * sizeof *x, cudaMemcpyDeviceToHost);
}
"#;
const HEADER: &str = "void run(int *host, int *kernels);";
const SETTINGS: &str = "sources = \"*.cu\"\nbindings = \"k.h\"";
const ARCHITECTURES: &str = "80,90";

/// A `main` that prints a line for the `run` of each of two modules.
fn running(first: &str, second: &str) -> String {
    format!(
        "for run in [{first}::run, {second}::run] {{
            let (mut host, mut kernels) = ([0; 3], [0; 3]);
            unsafe {{ run(host.as_mut_ptr(), kernels.as_mut_ptr()) }};
            println!(\"host {{host:?}} kernels {{kernels:?}}\");
        }}"
    )
}

/// The first module must have been built with 16, and the second with 64.
#[track_caller]
fn check_own_results(project: &Project) {
    let has_gpu = has_gpu_for("the results of isolated kernels");
    let line = |value: i32| {
        let kernels = [if has_gpu { value } else { 0 }; 3];
        format!("host [{value}, {value}, 1] kernels {kernels:?}\n")
    };
    for run in with_each_linker(project) {
        assert_eq!(run.ok().stdout, line(16) + &line(64));
    }
}

/// Checks the program with the operators of `crates` built from source, and then with no toolkit.
fn check_from_source_and_bundles(project: &mut Project, crates: &[&Path]) {
    check_own_results(project.env("OPSMITH_ARCH", ARCHITECTURES));
    let home = project.root.clone();
    for root in crates {
        project.root = root.into();
        project.cli(&["pack"]).ok();
    }
    project.root = home;
    let name = format!("{}-bundled", project.name);
    project.edit(
        "Cargo.toml",
        "[build-dep",
        &format!("[[bin]]\nname = {name:?}\npath = \"src/main.rs\"\n[build-dep"),
    );
    project.name = name;
    check_own_results(project.unset("CUDA_HOME"));
}

fn two_operators(settings: &str) -> Project {
    let project = Project::new(&format!(
        "[defaults]\n{settings}\n[operator.a]\ndefines = [\"VALUE=16\"]\n[operator.b]\ndefines = [\"VALUE=64\"]"
    ));
    project.file("k.h", HEADER).main(&running("a", "b"));
    project
}

fn check_two_crates(crates: [(&str, &str, i32); 2]) {
    let libraries = crates.map(|(name, version, value)| {
        let source = SOURCE.replace("VALUE", &value.to_string());
        library(name, version, SETTINGS, &[("k.cu", &source), ("k.h", HEADER)], "")
    });
    let mut project = user_of(&libraries, &running("one::k", "two::k"));
    check_from_source_and_bundles(&mut project, &[&libraries[0].root, &libraries[1].root]);
}

#[test]
fn two_operators_from_one_source_run_their_own_code() {
    let mut project = two_operators(SETTINGS);
    let root = project.file("k.cu", SOURCE).lock().root.clone();
    check_from_source_and_bundles(&mut project, &[&root]);
}

#[test]
fn two_crates_with_one_c_name_run_their_own_code() {
    check_two_crates([("one-c-name-a", "0.1.0", 16), ("one-c-name-b", "0.1.0", 64)]);
}

#[test]
fn two_versions_of_a_crate_run_their_own_code() {
    check_two_crates([("two-versions", "1.0.0", 16), ("two-versions", "2.0.0", 64)]);
}

/// A kernel that launches another needs the device runtime, which registers with each device link.
#[test]
fn two_rdc_operators_run_their_own_code() {
    let mut project = two_operators(&format!("{SETTINGS}\nnvcc.rdc = true"));
    let launch = "{ child<<<1, 1>>>(x + 1); }";
    let source = SOURCE
        .replace("{ x[0] = VALUE; }", "{ x[0] = value(); }")
        .replace("{ x[1] = VALUE; }", launch);
    project
        .file("k.cu", format!("__device__ int value();\n__global__ void child(int *x);\n{source}"));
    let other =
        "__device__ int value() { return VALUE; }\n__global__ void child(int *x) { *x = VALUE; }";
    let root = project.file("other.cu", other).lock().root.clone();
    check_from_source_and_bundles(&mut project, &[&root]);

    let program = crate::support::shared_target_dir().join("debug").join(&project.name);
    let symbols = Run::of(project.command("nm").arg(program)).ok().stdout;
    let is_runtime = |line: &&str| line.contains("__fatbinwrap") && line.contains("device_runtime");
    assert_eq!(symbols.lines().filter(is_runtime).count(), 2);
}

#[test]
fn a_new_version_gets_new_names_and_compiles_nothing() {
    let mut project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"k.c\"");
    project.file("k.c", "int f(void) { return 1; }").lock();
    project.env("CARGO_PKG_VERSION", "1.0.0").script().ok();
    let first = project.archive("k");
    project.env("CARGO_PKG_VERSION", "1.0.1").script().ok();
    assert!(project.built().is_empty() && project.archive("k") != first);
    project.env("CARGO_PKG_VERSION", "1.0.0").script().ok();
    assert!(project.archive("k") == first);
}

#[test]
fn a_released_bundle_is_isolated_too() {
    let mut project = Project::new("");
    let released = Path::new(REPOSITORY).join("tests/released/1/.");
    Run::of(project.command("cp").arg("-r").arg(released).arg(".")).ok();
    project.name = "released".into();
    let rival = "#[unsafe(no_mangle)] extern \"C\" fn answer() -> i32 { -1 }";
    project
        .main(&format!("{rival} println!(\"{{}} {{}}\", answer(), unsafe {{ host::answer() }});"));
    prints(&project, "-1 42");
    assert_eq!(project.operator("host")["origin"], "prebuilt");
}

const COUNTING: &str = "struct Counter { Counter(); int step; };\n\
    __attribute__((noipa)) inline Counter::Counter() : step(1) {}\n\
    inline int &count() { static int count; return count; }\n\
    extern \"C\" int next() { return count() += Counter().step; }";

#[test]
fn operators_of_one_state_group_share_statics_and_others_do_not() {
    let project = Project::new(
        "[defaults]\nbackend = \"cpu\"\nsources = \"k.cpp\"\nbindings = \"k.h\"\n[operator.alone]\n\
         [operator.b]\nstate_group = \"pool\"\n[operator.c]\nstate_group = \"pool\"",
    );
    project.file("k.cpp", COUNTING).file("k.h", "int next(void);").lock();
    project.main("println!(\"{:?}\", unsafe { [alone::next(), b::next(), c::next(), alone::next(), b::next()] });");
    prints(&project, "[1, 1, 2, 2, 3]");
}

#[test]
fn variables_and_renamed_functions_of_the_bindings_are_the_operators_own() {
    let project = two_operators("backend = \"cpu\"\nsources = \"k.c\"\nbindings = \"k.h\"");
    project.file("k.h", "extern int counter;\nextern const int tile;\nint match(void);");
    project.file(
        "k.c",
        "int counter;\nconst int tile = VALUE;\nint match(void) { return ++counter + VALUE; }",
    );
    project.lock().main("println!(\"{:?}\", unsafe { [a::match_(), a::counter, b::counter, a::tile, b::tile, b::match_()] });");
    prints(&project, "[17, 1, 0, 16, 64, 65]");
}

#[test]
fn exceptions_and_casts_cross_between_operators() {
    let project = Project::new(
        "[defaults]\nbackend = \"cpu\"\n[operator.a]\nsources = \"throws.cpp\"\n[operator.b]\nsources = \"catches.cpp\"",
    );
    project.file("error.h", "#include <stdexcept>\nstruct Error : std::runtime_error { int code = 7; Error() : runtime_error(\"\") {} };\nvoid fail();\nstd::exception *make();");
    project.file("throws.cpp", "#include \"error.h\"\nvoid fail() { throw Error(); }\nstd::exception *make() { return new Error; }");
    project.file("catches.cpp", "#include \"error.h\"\nextern \"C\" int f() { try { fail(); } catch (const Error &e) { return e.code + dynamic_cast<Error &>(*make()).code; } return 0; }");
    project.lock().main("unsafe extern \"C\" { safe fn f() -> i32; } println!(\"{}\", f());");
    prints(&project, "14");
}

#[test]
fn a_used_operator_runs_its_constructors_and_adds_nothing_else() {
    let project = Project::new(
        "[operator.used]\nsources = \"used/*\"\n[operator.idle]\nsources = \"idle.cpp\"",
    );
    let registering = |name: &str| {
        format!(
            "#include <cstdio>\n#include <iostream>\nextern int registered;\nstatic int done = (std::fputs(\"{name} \", stdout), std::fflush(stdout), ++registered);"
        )
    };
    project.file("used/count.c", "int registered;\nint count(void) { return registered; }");
    project.file("used/first.cu", registering("ran")).file("used/second.cpp", registering("ran"));
    project.file("used/spare.cu", "#include <iostream>\n__global__ void never_launched() {}");
    project.file("idle.cpp", registering("never-used")).lock();
    project.main("unsafe extern \"C\" { safe fn count() -> i32; } println!(\"{}\", count());");
    for linker in LINKERS {
        assert_eq!(link_and_run(&project, &[linker]).stdout, "ran ran 2\n");
        let program = std::fs::read(project.outside("program")).unwrap();
        assert!(!contains(&program, "never-used") && !contains(&program, "never_launched"));
    }
}

#[test]
fn an_object_with_more_sections_than_sixteen_bits_count_is_isolated() {
    let project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"k.c\"");
    let sections: String =
        (0..66_000).map(|n| format!(".section .rodata.{n}\\n.byte 0\\n")).collect();
    let last = ".section .data.last\\n.globl last\\nlast: .long 5\\n.text";
    project.file("k.c", format!("__asm__(\"{sections}{last}\");")).lock();
    project.main("unsafe extern \"C\" { safe static last: [u8; 4]; } println!(\"{}\", last[0]);");
    link(&project, &[]).ok();
    assert_eq!(Run::of(&mut project.command(project.outside("program"))).stdout, "5\n");
}

#[test]
fn where_operators_cannot_be_isolated_a_clash_is_named() {
    for (triple, os, format) in [
        ("x86_64-apple-darwin", "macos", "darwin"),
        ("powerpc64le-unknown-linux-gnu", "linux", "gnu"),
    ] {
        let mut project = two_operators("backend = \"cpu\"\nsources = \"k.c\"\nbindings = \"k.h\"");
        project.file("k.c", "void run(int *host, int *kernels) { *host = VALUE; }").lock();
        let archiver = crate::support::tool("llvm-ar");
        let archiver =
            project.stand_in("ar", &format!("exec {archiver:?} --format={format} \"$@\""));
        let compiler = project.stand_in("cc", &format!("exec clang --target={triple} \"$@\""));
        project.env("TARGET", triple).env("CARGO_CFG_TARGET_OS", os).env("AR", archiver);
        project.env("CC", compiler).env("CRATE_CC_NO_DEFAULTS", "1");
        project.script().fails(&["cannot keep them apart", "run   in `a` and `b`"]);

        project.edit("Operators.toml", "VALUE=64\"", "VALUE=64\", \"run=run_64\"").lock();
        let run = project.script().ok();
        assert!(run.directives("rerun-if-env-changed").contains(&"AR"));
    }
}

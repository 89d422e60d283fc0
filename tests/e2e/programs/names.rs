//! Plain names: they reach the one definition that there is, and fail where there are two.

use super::{LINKERS, depend, library, link, link_and_run, prints, user_of, with_each_linker};
use crate::support::{Project, Run, cuda_version};

const CALL: &str = "unsafe extern \"C\" { safe fn f() -> i32; } println!(\"{}\", f());";
const TEMPLATE: &str =
    "template <class T> T twice(T x) { return 2 * x; }\ntemplate int twice(int);";
const TEMPLATE_USER: &str =
    "template <class T> T twice(T);\nextern \"C\" int f() { return twice(21); }";

/// Two crates whose operator has one of `sources` each.
fn libraries(name: &str, file: &str, sources: [&str; 2], code: &str) -> [Project; 2] {
    let settings = format!("backend = \"cpu\"\nsources = {file:?}");
    [("1.0.0", sources[0]), ("2.0.0", sources[1])]
        .map(|(version, source)| library(name, version, &settings, &[(file, source)], code))
}

#[test]
fn operators_call_each_other_in_any_order() {
    let project = Project::new(
        "[defaults]\nbackend = \"cpu\"\n[operator.a]\nsources = \"a*.cpp\"\n[operator.z]\nsources = \"z.cpp\"",
    );
    project
        .file("a1.cpp", TEMPLATE)
        .file("a2.cpp", "extern int base;\nint offset() { return base; }");
    project.file("z.cpp", "template <class T> T twice(T);\nint base = 2, offset();\nextern \"C\" int f() { return twice(20) + offset(); }");
    prints(project.lock().main(CALL), "42");
}

#[test]
fn a_name_that_two_operators_of_a_crate_define_fails_only_where_it_is_used() {
    let plan = "[defaults]\nbackend = \"cpu\"\n[operator.a]\nsources = \"t.cpp\"\n[operator.b]\nsources = \"t.cpp\"";
    let project = Project::new(plan);
    project
        .file("t.cpp", format!("{TEMPLATE}\nint total;\nextern \"C\" int f() {{ return 1; }}"))
        .lock();
    for (name, body) in [
        ("f", CALL),
        ("total", "unsafe extern \"C\" { safe static total: i32; } println!(\"{total}\");"),
    ] {
        for linker in LINKERS {
            link(project.main(body), &[linker]).fails(&[
                "operator `a` of",
                "and operator `b` of",
                &format!("define `{name}`"),
            ]);
        }
    }
    project.plan(&format!("{plan}\n[operator.c]\nsources = \"user.cpp\""));
    project.file("user.cpp", TEMPLATE_USER).lock();
    project.script().fails(&["operator `c` uses `_Z5twiceIiET_S0_`", "both `a` and `b` define"]);
}

#[test]
fn a_hand_written_function_that_two_crates_define_names_both() {
    let code = "unsafe extern \"C\" { pub safe fn f() -> i32; }";
    let libraries = libraries(
        "by-hand",
        "k.c",
        ["int f(void) { return 1; }", "int f(void) { return 2; }"],
        code,
    );
    let project = user_of(&libraries, "println!(\"{} {}\", one::f(), two::f());");
    for run in with_each_linker(&project) {
        run.fails(&["two operators define `f`", "by-hand-1.0.0-k", "by-hand-2.0.0-k"]);
    }
}

#[test]
fn a_variable_that_two_crates_define_fails_only_where_it_is_named() {
    let sources = [
        "int total = 1;\nint first(void) { return total; }",
        "int total = 2, own = 3;\nint second(void) { return total; }",
    ];
    let code = "unsafe extern \"C\" { pub safe fn first() -> i32; pub safe fn second() -> i32; pub safe static total: i32; pub safe static own: i32; }";
    let libraries = libraries("one-variable", "k.c", sources, code);
    let project =
        user_of(&libraries, "println!(\"{} {} {}\", one::first(), two::second(), two::own);");
    for run in with_each_linker(&project) {
        assert_eq!(run.ok().stdout, "1 2 3\n");
    }
    for run in with_each_linker(project.edit("src/main.rs", "two::own", "two::total")) {
        run.fails(&["operator `k` of one-variable", "define `total`"]);
    }
}

#[test]
fn a_template_of_another_crate_links_unless_two_crates_instantiate_it() {
    let libraries = libraries("instances", "k.cpp", [TEMPLATE, ""], "");
    let project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"k.cpp\"");
    depend(&project, &libraries);
    project
        .file("k.cpp", TEMPLATE_USER)
        .lock()
        .main(&format!("use {{one as _, two as _}}; {CALL}"));
    for run in with_each_linker(&project) {
        assert_eq!(run.ok().stdout, "42\n");
    }
    libraries[1].file("k.cpp", TEMPLATE).lock();
    for run in with_each_linker(&project) {
        run.fails(&["two operators define", "instances-1.0.0-k", "instances-2.0.0-k"]);
    }
}

#[test]
fn guards_leave_no_trace_in_a_shared_library_and_need_no_garbage_collection() {
    let mut project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"k.cpp\"");
    let source =
        format!("{TEMPLATE}\nint total = 21;\nextern \"C\" int f() {{ return twice(total); }}");
    project.file("k.cpp", source).lock().main(CALL);
    for compiler in ["g++", "clang++"] {
        project.env("CXX", compiler);
        for linker in LINKERS {
            link_and_run(&project, &[linker, "-Clink-dead-code"]).says(&["42"]);
        }
    }
    project.edit("src/main.rs", "fn main", "#[unsafe(no_mangle)] extern \"C\" fn exported");
    for linker in LINKERS {
        link(&project, &[linker, "--crate-type=cdylib", "-Clink-arg=-Wl,--no-undefined"]).ok();
        let symbols = Run::of(project.command("nm").arg("-D").arg(project.outside("program")));
        symbols.ok().says(&["exported"]).never_says("opsmith").never_says("total");
    }
}

/// The CUDA runtime knows a kernel by its address.
#[test]
fn a_kernels_plain_name_is_its_registered_address() {
    let source = "extern \"C\" __global__ void kernel() {}\nextern \"C\" void *address() { return (void *)kernel; }";
    let project = Project::with_kernel("", source);
    project.main("unsafe extern \"C\" { fn kernel(); safe fn address() -> *const (); } println!(\"{}\", kernel as *const () == address());");
    prints(&project, "true");
}

#[test]
fn a_kernel_template_of_another_file_links_or_names_the_flag() {
    let project = Project::new("[operator.k]\nsources = \"*.cu\"");
    project
        .file("a.cu", "template <int N> __global__ void k() {}\ntemplate __global__ void k<1>();");
    project.file("b.cu", "template <int N> __global__ void k();\nextern \"C\" int f() { k<1><<<1, 1>>>(); return 1; }");
    project.lock().main(CALL);
    if cuda_version() >= "13" {
        let flag = "-static-global-template-stub=false";
        project.script().fails(&["a kernel template that another file instantiates", flag]);
        project.plan(&format!("[operator.k]\nsources = \"*.cu\"\nnvcc.flags = {flag:?}")).lock();
    }
    prints(&project, "1");
}

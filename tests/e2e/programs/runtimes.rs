//! The C++ and CUDA runtimes that a program gets, and compilers other than the system's.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::{LINKERS, link, link_and_run, prints};
use crate::support::{Project, REPOSITORY, Run, cuda_version, tool};
use crate::toolkits::arrange;

const GREETING: &str = "#include <iostream>\n#include <string>\n\
    extern \"C\" void greet(int n) { std::cout << std::string(n, 'x') + \"!\" << std::endl; }";
const GREET: &str = "unsafe extern \"C\" { safe fn greet(n: i32); } greet(3);";

/// A file that `scripts/test` installs.
fn installed(path: &str) -> PathBuf {
    let path = Path::new(REPOSITORY).join("target/tools").join(path);
    assert!(path.exists(), "{} is not installed: run the tests with scripts/test", path.display());
    path
}

fn greeter(file: &str, settings: &str) -> Project {
    let project = Project::new(&format!("[operator.k]\nsources = {file:?}\n{settings}"));
    project.file(file, GREETING).lock().main(GREET);
    project
}

fn dynamic_section(project: &Project) -> Run {
    Run::of(project.command("readelf").arg("-d").arg(project.outside("program"))).ok()
}

#[test]
fn a_static_program_with_cpp_strings_starts() {
    let mut project = greeter("k.cu", "");
    project.env("CARGO_CFG_TARGET_FEATURE", "crt-static");
    for linker in LINKERS {
        link_and_run(&project, &[linker, "-Ctarget-feature=+crt-static"]).says(&["xxx!"]);
        dynamic_section(&project).never_says("NEEDED");
    }
}

#[test]
fn the_cpp_library_is_chosen_as_the_cc_crate_does() {
    let mut project = greeter("k.cpp", "backend = \"cpu\"");
    for (variable, value) in [
        ("CXXSTDLIB", "static:-bundle=stdc++"),
        ("HOST_CXXSTDLIB", "static=stdc++"),
        ("CXXSTDLIB_STATIC", "1"),
    ] {
        prints(project.env(variable, value), "xxx!");
        dynamic_section(&project).never_says("stdc++");
        project.unset(variable);
    }
    project.env("CXXSTDLIB", "").script().ok().never_says("stdc++");
    link_and_run(&project, &["-lstdc++"]).says(&["xxx!"]);
}

/// From GCC 13 on, it is the library that sets up `std::cout`, so an older one leaves it unset.
#[test]
fn a_host_compiler_that_is_newer_than_the_system_brings_its_own_library() {
    let compiler = installed("gcc-13/bin/x86_64-conda-linux-gnu-g++");
    let mut project = greeter("k.cpp", "backend = \"cpu\"");
    prints(project.env("CXX", &compiler), "xxx!");
    let script =
        format!("case $1 in *libstdc++.a) echo libstdc++.a;; *) exec {compiler:?} \"$@\";; esac");
    let without_archive = project.stand_in("g++", &script);
    project.env("CXX", &without_archive).script().fails(&["needs a newer libstdc++", "_LINKER="]);
    project.env("RUSTC_LINKER", &without_archive).script().ok().says(&["dylib=stdc++"]);

    // An older nvcc cannot read the headers of GCC 13, so there the bundle is of the C++ source.
    if cuda_version() >= "12.4" {
        project = greeter("k.cu", "");
        prints(project.env("NVCC_CCBIN", &compiler), "xxx!");
    }
    project.cli(&["pack"]).ok();
    assert!(project.read("Operators.lock").contains("libstdcxx = \"13"));
}

#[test]
fn the_shared_runtime_is_of_the_toolkits_own_major() {
    let mut project =
        Project::new("[operator.k]\nsources = \"k.c\"\ncudart = \"shared\"\nlink = [\"cublas\"]");
    project.file("k.c", "int f(void) { return 1; }").lock();
    let profile =
        "INCLUDES += \"-I$(TOP)/include\" $(_SPACE_)\nLIBRARIES =+ $(_SPACE_) \"-L$(TOP)/lib\"";
    let root = arrange(&project, "several", "include", "lib", profile);
    let major: u32 = cuda_version().split('.').next().unwrap().parse().unwrap();
    for name in ["cudart", "cublas"] {
        for version in [major - 1, major, major + 1] {
            project.file(root.join(format!("lib/lib{name}.so.{version}")), "");
        }
        symlink(format!("lib{name}.so.{}", major + 1), root.join(format!("lib/lib{name}.so")))
            .unwrap();
    }
    let own = ["cudart", "cublas"].map(|name| format!("verbatim=lib{name}.so.{major}"));
    project.env("CUDA_HOME", root).script().ok().says(&[&own[0], &own[1]]);
}

#[test]
fn link_time_optimisation_links_or_is_named() {
    prints(greeter("k.cpp", "backend = \"cpu\"").env("CXXFLAGS", "-O2 -flto=auto"), "xxx!");

    let project = greeter("k.cpp", "backend = \"cpu\"\ncc.flags = \"-flto\"");
    project.script().fails(&["holds no machine code", "-flto", "-ffat-lto-objects"]);
    prints(project.edit("Operators.toml", "-flto", "-flto -ffat-lto-objects").lock(), "xxx!");
}

#[test]
fn an_aarch64_program_links_and_starts() {
    let mut project = Project::new(
        "[operator.a]\nsources = \"k.cu\"\nbindings = \"k.h\"\ndefines = [\"N=1\"]\n\
         [operator.b]\nsources = \"k.cu\"\nbindings = \"k.h\"\ndefines = [\"N=2\"]\n[operator.c]\nsources = \"greet.cpp\"",
    );
    let source = "__global__ void kernel(int *x) { *x = N; }\n\
        extern \"C\" int own() { int *x; if (!cudaMalloc(&x, 4)) kernel<<<1, 1>>>(x); return N; }";
    project.file("k.cu", source).file("k.h", "int own(void);").file("greet.cpp", GREETING);
    project
        .lock()
        .main(&format!("{GREET} println!(\"{{:?}}\", unsafe {{ [a::own(), b::own()] }});"));

    let profile = "INCLUDES += \"-I$(TOP)/$(_TARGET_DIR_)/include\" $(_SPACE_)";
    let root = arrange(&project, "cross", "targets/sbsa-linux/include", "unused", profile);
    symlink(installed("cudart-aarch64/nvidia/cu13/lib"), root.join("targets/sbsa-linux/lib"))
        .unwrap();
    let triple = "aarch64-unknown-linux-gnu";
    project.env("CUDA_HOME", root).env("TARGET", triple).env("CARGO_CFG_TARGET_ARCH", "aarch64");

    let linker = format!("-Clinker={}", tool("aarch64-linux-gnu-gcc").display());
    project
        .stand_in("bin/rustc", &format!("exec {:?} \"$@\"", installed("rust-aarch64/bin/rustc")));
    link(&project, &["--target", triple, &linker]).ok();
    let mut qemu = project.command(tool("qemu-aarch64"));
    qemu.args(["-L", "/usr/aarch64-linux-gnu"]).arg(project.outside("program"));
    assert_eq!(Run::of(&mut qemu).ok().stdout, "xxx!\n[1, 2]\n");
}

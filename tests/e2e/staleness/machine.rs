//! Changes to the machine reach the next `cargo build`, and other changes do not.

use super::{c_project, shell};
use crate::support::{Project, contains, nvcc, tool, toolkit};

#[track_caller]
fn assert_prints(project: &Project, expected: &str) {
    assert_eq!(project.cargo(&["run"]).ok().stdout.trim(), expected);
}

#[track_caller]
fn assert_fresh(project: &Project) {
    project.cargo(&["build", "-v"]).ok().says(&[&format!("Fresh {} ", project.name)]);
}

/// A program that prints `VALUE`, with `system` as one of its compiler's own include folders.
fn with_system_folder(source: &str) -> Project {
    let project = c_project("", &format!("{source}\nint value(void) {{ return VALUE; }}"));
    let system = project.outside("system");
    // Setting `CC` would make Cargo compile opsmith's own dependencies again.
    project.stand_in("bin/cc", &format!("exec {:?} -isystem {system:?} \"$@\"", tool("gcc")));
    project.file(system.join("sub/value.h"), "#define VALUE 1");
    project
        .main("unsafe extern \"C\" { fn value() -> i32; } println!(\"{}\", unsafe { value() });");
    project.lock();
    project
}

#[test]
fn a_header_replaced_by_an_older_file_is_noticed() {
    let project = with_system_folder("#include <sub/value.h>");
    assert_prints(&project, "1");
    assert_fresh(&project);
    shell(
        &project,
        "echo '#define VALUE 2' > ../old; touch -d 2001-01-01 ../old; mv ../old ../system/sub/value.h",
    );
    assert_prints(&project, "2");

    // Overwritten in place, it leaves no new time anywhere for Cargo to see.
    project.cli(&["verify"]).ok();
    shell(
        &project,
        "cd ../system/sub; echo '#define VALUE 3' > value.h; touch -d 2001-01-01 value.h",
    );
    project.cli(&["verify"]).fails(&["is out of date", "value.h changed"]);
    assert_prints(&project, "3");
    project.cli(&["verify"]).ok();
}

#[test]
fn a_new_system_header_in_a_subfolder_is_noticed() {
    let project = with_system_folder(
        "#define VALUE (PROBE)\n#if __has_include(<sub/new.h>)\n#define PROBE 2\n#else\n#define PROBE 1\n#endif",
    );
    assert_prints(&project, "1");
    project.file(project.outside("system/sub/new.h"), "");
    assert_prints(&project, "2");
}

#[test]
fn a_link_moved_to_another_toolkit_is_noticed() {
    let mut project =
        Project::with_kernel("output = \"ptx\"", "extern \"C\" __global__ void NAME() {}");
    for name in ["first", "again"] {
        let script = format!("exec {:?} -DNAME={name} \"$@\"", nvcc());
        project.stand_in(&format!("local/{name}/bin/nvcc"), &script);
    }
    shell(&project, "ln -s first ../local/cuda");
    let link = project.outside("local/cuda");
    project.env("CUDA_HOME", link).main("println!(\"{}\", k::a::ALL[0]);");
    assert_prints(&project, "first");
    assert_fresh(&project);
    shell(&project, "ln -sfn again ../local/cuda");
    assert_prints(&project, "again");
}

#[test]
fn a_link_moved_to_another_compiler_is_noticed() {
    let project = with_system_folder("");
    for value in [1, 2] {
        let script = format!("exec {:?} -DVALUE={value} \"$@\"", tool("gcc"));
        project.stand_in(&format!("versions-{value}/cc"), &script);
    }
    shell(
        &project,
        "mkdir ../alternatives; ln -s ../versions-1/cc ../alternatives; ln -sf ../alternatives/cc ../bin",
    );
    assert_prints(&project, "1");
    shell(&project, "ln -sf ../versions-2/cc ../alternatives");
    assert_prints(&project, "2");
}

#[test]
fn a_toolkit_installed_after_a_fallback_is_noticed() {
    let plan = "[operator.gpu]\nprovides = \"k\"\nsources = \"a.cu\"\narchitecture.fallback = \"80\"\n\
        [operator.cpu]\nprovides = \"k\"\nbackend = \"cpu\"\nsources = \"a.c\"";
    let mut project = Project::new(plan);
    project.file("a.cu", "").file("a.c", "").main("println!(\"{}\", k::BACKEND);").lock();
    project.unset("CUDA_HOME").unset("OPSMITH_ARCH");
    assert_prints(&project, "cpu");
    assert_fresh(&project);
    let toolkits = project.outside("data/opsmith/toolkits");
    shell(&project, &format!("mkdir -p {toolkits:?}; ln -s {:?} {toolkits:?}/13.0", toolkit()));
    assert_prints(&project, "cuda");
}

#[test]
fn another_gpu_is_noticed() {
    let mut project = Project::with_kernel("output = \"ptx\"", "");
    let (gpu, temp) = (project.outside("gpu"), project.outside("temp"));
    project.stand_in("bin/nvidia-smi", &format!("cat {gpu:?}"));
    project.unset("OPSMITH_ARCH").env("TMPDIR", &temp).main("println!(\"{}\", k::ARCHS[0]);");
    shell(&project, "mkdir ../temp; echo 8.0 > ../gpu");
    assert_prints(&project, "compute_80");
    assert_fresh(&project);

    // A second machine has its own temporary files.
    shell(&project, "rm -r ../temp; mkdir ../temp; echo 9.0 > ../gpu");
    assert_prints(&project, "compute_90");

    project.file(&gpu, "8.6").cli(&["verify"]).fails(&["built for 90, and this machine has 86"]);
    assert_prints(&project, "compute_86");
}

#[test]
fn a_changed_library_of_the_compiler_is_a_miss() {
    let mut project = c_project("", "int a;");
    let library = "mkdir -p ../lib; cp \"$(ldd \"$(gcc -print-prog-name=cc1)\" | grep -o '/[^ ]*libz.so[^ ]*')\" ../lib";
    shell(&project, library);
    let dir = project.outside("lib");
    project.env("LD_LIBRARY_PATH", dir).lock().script().ok();
    shell(&project, "for file in ../lib/*; do echo >> $file; done");
    project.script().ok();
    assert_eq!(project.units()[0]["reason"], "the compiler's libraries changed");
}

#[test]
fn a_compiler_cache_in_front_of_the_compiler_cannot_miss_a_new_header() {
    let mut project = c_project("include_dirs = [\"first\", \"second\"]", "#include <v.h>");
    project.file("first/other.h", "").file("second/v.h", "char a[] = \"second\";");
    let (cc, store) = (format!("exec ccache {:?} \"$@\"", tool("gcc")), project.outside("ccache"));
    let cc = project.stand_in("tools/cc", &cc);
    project.env("CC", cc).env("CCACHE_DIR", store).env("CCACHE_SLOPPINESS", "include_file_ctime");
    project.edit("Operators.toml", "sources", "headers = \"*/v.h\"\nsources").lock().script().ok();
    project.file("first/v.h", "char a[] = \"hiding\";").lock().script().ok();
    assert!(contains(&project.archive("k"), "hiding"));
}

/// sccache removes the variable from the compiler's environment.
#[test]
fn the_date_is_fixed_for_a_compiler_that_ignores_source_date_epoch() {
    let mut project = c_project("", "char built[] = __DATE__ \" \" __TIME__;");
    let cc = format!("exec env -u SOURCE_DATE_EPOCH {:?} \"$@\"", tool("gcc"));
    let cc = project.stand_in("tools/cc", &cc);
    project.env("CC", cc).env("CFLAGS", "-Werror").lock().script().ok();
    assert!(contains(&project.archive("k"), "Jan  1 1980 00:00:00"));
    project.env("SOURCE_DATE_EPOCH", "951868799").script().ok();
    assert!(contains(&project.archive("k"), "Feb 29 2000 23:59:59"));
}

#[test]
fn with_both_compilers_named_another_path_leaves_the_build_fresh() {
    let mut project = Project::with_kernel("architecture.fallback = \"80\"", "");
    project.unset("OPSMITH_ARCH").env("NVCC_CCBIN", tool("g++")).cargo(&["build"]).ok();
    let path = format!("/nowhere:{}", std::env::var("PATH").unwrap());
    assert_fresh(project.env("PATH", path));
}

#[test]
fn sources_in_the_top_folder_stay_fresh_with_a_separate_build_folder() {
    let mut project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"*.c\"");
    project.file("a.c", "int a;").lock();
    let shared = crate::support::shared_target_dir();
    project.unset("CARGO_TARGET_DIR").env("CARGO_BUILD_BUILD_DIR", shared).cargo(&["build"]).ok();
    assert_fresh(&project);
}

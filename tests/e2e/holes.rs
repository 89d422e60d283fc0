//! Every way round the lock that we know of is locked or refused by name.

use std::os::unix::fs::symlink;

use crate::support::{Project, contains};

fn c_project(settings: &str, source: &str) -> Project {
    let project =
        Project::new(&format!("[operator.k]\nbackend = \"cpu\"\nsources = \"k/a.c\"\n{settings}"));
    project.file("k/a.c", source).file(project.outside("stray.h"), "int stray;\n");
    project
}

#[test]
fn a_macro_include_must_be_listed() {
    let project = c_project("", "#define NAME \"chosen.h\"\n#include NAME\n");
    project
        .file("k/chosen.h", "const char *text = \"first\";")
        .lock()
        .script()
        .fails(&["chosen.h", "`headers`"]);
    project.edit("Operators.toml", "sources", "headers = \"k/*.h\"\nsources").lock().script().ok();
    project.edit("k/chosen.h", "first", "again").script().fails(&["changed   k/chosen.h"]);
}

#[test]
fn a_macro_include_of_another_units_header_is_tracked() {
    let project = c_project(
        "[[operator.k.when]]\nsources = \"k/b.c\"",
        "#define NAME \"shared.h\"\n#include NAME\nconst char *a = TEXT \"-a\";",
    );
    project
        .file("k/b.c", "#include \"shared.h\"")
        .file("k/shared.h", "#define TEXT \"first\"")
        .lock()
        .script()
        .ok();
    project.edit("k/shared.h", "first", "again").lock().script().ok();
    assert!(contains(&project.archive("k"), "again-a"));
}

#[test]
fn paths_that_leave_the_package_are_refused() {
    let project = c_project("", "#include \"../../stray.h\"");
    project
        .cli(&["lock"])
        .fails(&["k/a.c includes \"../../stray.h\", which is outside the package"]);
    let stray = project.outside("stray.h");
    project
        .file("k/a.c", format!("#include {stray:?}"))
        .lock()
        .script()
        .fails(&["read 1 file outside the lock", stray.to_str().unwrap()]);
    project
        .file("k/a.c", "#define UP \"../../../../../stray.h\"\n#include UP")
        .lock()
        .script()
        .fails(&[stray.to_str().unwrap()]);
    // The package's own file, but not the copy that was verified.
    project
        .file("k/a.c", format!("#include {:?}", project.root.join("k/b.h")))
        .file("k/b.h", "")
        .lock()
        .script()
        .fails(&["k/b.h"]);
    for setting in [
        "headers = \"../stray.h\"",
        "include_dirs = \"/usr/include\"",
        "include_dirs = \"k/../..\"",
    ] {
        c_project(setting, "").cli(&["lock"]).fails(&["leaves the package", "[tree.NAME]"]);
    }
}

#[test]
fn a_link_is_locked_by_what_it_leads_to() {
    let project = c_project("", "#include \"link.h\"\n#include \"empty/../link.h\"");
    project.file(project.outside("stray.h"), "#pragma once\nint stray = 1;");
    symlink(project.outside("stray.h"), project.root.join("k/link.h")).unwrap();
    project.lock().script().ok();
    project.file(project.outside("stray.h"), "int other;").script().fails(&["changed   k/link.h"]);
}

#[test]
fn flags_that_add_files_are_refused() {
    for flag in [
        "-I/tmp",
        "-include x.h",
        "--pre-include=x.h",
        "-isystem /tmp",
        "--options-file x",
        "-Xptxas -optf=x",
        "@file",
        "--config /tmp/clang.cfg",
        "-fpass-plugin=x.so",
        "-B/tmp",
        "--hip-device-lib-path=/tmp",
    ] {
        let project =
            Project::new(&format!("[operator.k]\nsources = \"a.cu\"\nnvcc.flags = [{flag:?}]"));
        project.file("a.cu", "").cli(&["lock"]).fails(&["Operators.toml:4:15", "help: "]);
    }
    let stray = |project: &Project| project.outside("stray.h").display().to_string();
    let project = c_project("", "");
    project.edit(
        "Operators.toml",
        "sources",
        &format!("cc.flags = \"-Wp,-include,{}\"\nsources", stray(&project)),
    );
    project.lock().script().fails(&["outside the lock", &stray(&project)]);
}

#[test]
fn flags_that_change_what_is_made_are_refused() {
    for flag in
        ["-optix-ir", "-fdevice-syntax-only", "-r", "-t2", "-fgpu-rdc", "--amdgpu-target=gfx90a"]
    {
        let project =
            Project::new(&format!("[operator.k]\nsources = \"a.cu\"\nnvcc.flags = [{flag:?}]"));
        project.file("a.cu", "").cli(&["lock"]).fails(&["opsmith owns the flag", "help: "]);
    }
    let mut project = Project::with_kernel("output = \"fatbin\"", "");
    let run = project.env("NVCC_APPEND_FLAGS", "-gencode arch=compute_90,code=sm_90").script();
    run.fails(&["NVCC_APPEND_FLAGS adds architectures", "OPSMITH_ARCH"]);
}

#[test]
fn variables_that_add_files_are_refused() {
    let mut project = Project::with_kernel(
        "output = \"ptx\"",
        "#if __has_include(<stray.h>)\n#include <stray.h>\n#endif",
    );
    let (dir, stray) = (
        project.outside("extra").display().to_string(),
        project.outside("extra/stray.h").display().to_string(),
    );
    project.file(&stray, "").script().ok();
    let settings = [
        ("NVCC_APPEND_FLAGS", format!("-I{dir}")),
        ("NVCC_PREPEND_FLAGS", format!("-include {stray}")),
        ("NVCC_APPEND_FLAGS", format!("-Xcompiler -isystem,{dir}")),
        ("INCLUDES", format!("-I{dir}")),
        ("CPATH", dir.clone()),
        ("CPLUS_INCLUDE_PATH", dir.clone()),
    ];
    for plain in ["0", "1"] {
        for (variable, value) in settings.iter().take(if plain == "1" { 1 } else { usize::MAX }) {
            project
                .env("OPSMITH_PLAIN", plain)
                .env(variable, value)
                .script()
                .fails(&["outside the lock", &stray]);
            project.unset(variable);
        }
    }
    project
        .env("NVCC_APPEND_FLAGS", "-Xcompiler @flags.txt")
        .script()
        .fails(&["`@flags.txt`", "cannot be locked"]);
    project.unset("NVCC_APPEND_FLAGS").env("OCG_FLAGS", "-optf x").script().fails(&["`-optf`"]);
}

#[test]
fn an_absolute_include_of_only_one_pass_is_found_with_plain_nvcc_too() {
    for condition in ["!defined(__CUDA_ARCH__)", "__CUDA_ARCH__ == 800"] {
        let mut project = Project::with_kernel("", "");
        let stray = project.outside("stray.h");
        project
            .file(&stray, "")
            .file("kernels/a.cu", format!("#if {condition}\n#include {stray:?}\n#endif"))
            .lock();
        project.env("OPSMITH_ARCH", "80,90").script().fails(&["outside the lock", "stray.h"]);
        project.env("OPSMITH_PLAIN", "1").script().fails(&["outside the lock", "stray.h"]);
    }
}

#[test]
fn data_that_the_assembler_includes_is_refused() {
    for source in ["asm(\".incbin \\\"data.bin\\\"\");", "char data[] = {\n#embed \"data.bin\"\n};"]
    {
        c_project("", source)
            .cli(&["lock"])
            .fails(&["k/a.c uses `.incbin` or `#embed`", "include_bytes!"]);
    }
    c_project("", "// .incbin is only mentioned here.").lock();
}

#[test]
fn a_header_that_hides_another_is_noticed() {
    let project = c_project(
        "include_dirs = [\"first\", \"second\"]",
        "#include <value.h>\n#include <stdio.h>\nconst char *text = TEXT;",
    );
    project
        .file("first/other.h", "")
        .file("second/value.h", "#define TEXT \"second\"")
        .lock()
        .script()
        .ok();
    project
        .file("first/value.h", "#define TEXT \"hiding\"")
        .script()
        .fails(&["new       first/value.h", "unused    second/value.h"]);
    project.lock().script().ok();
    assert!(contains(&project.archive("k"), "hiding"));

    // No locked file includes this one, but the system's stdio.h does.
    project
        .file("first/stdarg.h", "#include_next <stdarg.h>\n#undef TEXT\n#define TEXT \"shadow\"");
    project.script().fails(&["first/stdarg.h is not locked", "`headers`"]);
    project
        .edit("Operators.toml", "sources", "headers = \"first/stdarg.h\"\nsources")
        .lock()
        .script()
        .ok();
    assert!(contains(&project.archive("k"), "shadow"));
}

#[test]
fn a_header_that_hides_the_toolkits_is_noticed() {
    let project = Project::with_kernel("output = \"ptx\"\ninclude_dirs = \"kernels\"", "");
    project.script().ok();
    project
        .file("kernels/cuda_runtime.h", "")
        .script()
        .fails(&["kernels/cuda_runtime.h is not locked"]);
}

#[test]
fn an_edited_lock_or_edited_bindings_are_refused() {
    let project = c_project("bindings = \"k/a.h\"", "#include \"a.h\"\nint f(int x) { return x; }");
    project.file("k/a.h", "int f(int x);").lock();
    let (lock, bindings, source) =
        (project.read("Operators.lock"), project.read("Operators.rs"), project.read("k/a.c"));

    let hash = |text: &str| opsmith::Digest::of(text).to_string();
    project.file("k/a.c", "int f(int x) { return 0; }\n#include \"a.h\"");
    project
        .edit("Operators.lock", &hash(&source), &hash(&project.read("k/a.c")))
        .script()
        .fails(&["Operators.lock   edited by hand"]);
    project
        .file("k/a.c", source)
        .file("Operators.lock", lock.replace("headers = [\"k/a.h\"]", "headers = []"));
    project.script().fails(&["k/a.c   reaches other headers"]);

    project.file("Operators.lock", &lock);
    for edited in [
        bindings.replace("c_int)", "c_long)"),
        format!("{bindings}fn extra() {{}}"),
        format!("fn extra() {{}}\n{bindings}"),
    ] {
        project.file("Operators.rs", edited).script().fails(&["changed   Operators.rs"]);
    }
    project.remove("Operators.rs").script().fails(&["missing   Operators.rs"]);
}

//! What is rebuilt after a change, and what is not.

use std::time::SystemTime;

use crate::support::{Project, Run, contains, nvcc, tool};

/// `value()` comes from a header two includes deep.
fn nested() -> Project {
    let project = Project::new(
        "[operator.k]\nsources = \"kernels/*.cu\"\ninclude_dirs = [\"include\"]\nbindings = \"kernels/k.h\"",
    );
    project
        .file("kernels/k.h", "int value(void);\n")
        .file("include/outer.cuh", "#include \"deep/inner.cuh\"\n");
    project.file("include/deep/inner.cuh", "#define VALUE 1\n");
    project
        .file("kernels/a.cu", "#include <outer.cuh>\nextern \"C\" int value() { return VALUE; }\n");
    project.main("println!(\"value {}\", unsafe { k::value() });").lock();
    project
}

fn touch(project: &Project, path: &str) {
    std::fs::File::open(project.root.join(path)).unwrap().set_modified(SystemTime::now()).unwrap();
}

#[track_caller]
fn assert_script_does_not_run(project: &Project) {
    project
        .cargo(&["build", "-v"])
        .ok()
        .says(&[&format!("Fresh {}", project.name)])
        .never_says("Running");
}

#[test]
fn an_edited_header_fails_by_name_and_then_gives_the_new_value() {
    let mut project = nested();
    project.cargo(&["run"]).ok().says(&["value 1"]);
    assert_script_does_not_run(&project);
    project.main("println!(\"now {}\", unsafe { k::value() });");
    project.cargo(&["build", "-v"]).ok().never_says("build-script-build`");

    project.edit("include/deep/inner.cuh", "1", "2");
    let relock = format!("OPSMITH_RELOCK={}", project.name);
    project.cargo(&["run"]).fails(&[
        "changed   include/deep/inner.cuh",
        "used by kernels/a.cu",
        &relock,
    ]);
    project
        .env("OPSMITH_RELOCK", "another-package")
        .cargo(&["run"])
        .fails(&["include/deep/inner.cuh"]);
    let names = format!("another-package, {}", project.name);
    project.env("OPSMITH_RELOCK", names).cargo(&["run"]).ok().says(&["now 2"]);
    assert_script_does_not_run(&project);

    // Only a change to the bindings needs libclang.
    project.edit("kernels/k.h", "int value", "/** Documented. */ int value");
    project.cargo(&["run"]).fails(&[
        "bindings of kernels/k.h",
        "cargo opsmith lock",
        "`bindgen` feature",
    ]);
}

#[test]
fn every_difference_is_reported_at_once() {
    let project = nested();
    project
        .edit("Operators.toml", "[operator.k]", "# A comment changes nothing.\n[operator.k]")
        .cli(&["verify"])
        .ok();
    project.edit("Operators.toml", "[operator.k]", "[operator.k]\nnvcc.fast_math = true");
    project
        .edit("kernels/a.cu", "VALUE", "VALUE + 1")
        .remove("include/deep/inner.cuh")
        .file("kernels/b.cu", "");
    project.script().fails(&[
        "3 files and 1 setting differ from Operators.lock (operator `k`)",
        "setting   nvcc_policy",
        "changed   kernels/a.cu",
        "missing   include/deep/inner.cuh",
        "new       kernels/b.cu",
    ]);
}

#[test]
fn includes_of_only_the_host_or_one_architecture_are_tracked() {
    let mut project = Project::new("[operator.k]\nsources = \"a.cu\"");
    let source = "#ifndef __CUDA_ARCH__\n#include \"host.h\"\n#elif __CUDA_ARCH__ == 900\n#include \"hopper.h\"\n#endif";
    project
        .file("a.cu", source)
        .file("host.h", "const char *text = \"host-one\";")
        .file("hopper.h", "")
        .lock();
    project.env("OPSMITH_ARCH", "80,90").script().ok();

    project
        .edit("host.h", "one", "two")
        .file("hopper.h", "extern \"C\" __global__ void only_on_hopper() {}");
    project.script().fails(&["host.h", "hopper.h"]);
    project.file("hopper.h", "// Nothing.").lock().script().ok();
    assert!(contains(&project.archive("k"), "host-two"));
    assert_eq!(project.units()[0]["reason"], "hopper.h changed, host.h changed");
}

#[test]
fn only_changed_units_are_compiled_and_old_members_go() {
    let mut project = Project::new("[operator.k]\nsources = \"kernels/*.cu\"");
    project
        .file("kernels/a.cu", "extern \"C\" void from_a() {}")
        .file("kernels/b.cu", "extern \"C\" void from_b() {}");
    project.env("OPSMITH_CACHE", "off").lock().script().ok();
    touch(&project, "kernels/a.cu");
    project.script().ok();
    assert!(project.steps().is_empty());

    project.remove("kernels/b.cu").file("kernels/c.cu", "extern \"C\" void from_c() {}");
    project.script().fails(&["missing   kernels/b.cu", "new       kernels/c.cu"]);
    project.lock().script().ok();
    assert_eq!(project.built(), ["kernels/c.cu"]);
    let archive = project.archive("k");
    assert!(
        contains(&archive, "from_a")
            && contains(&archive, "from_c")
            && !contains(&archive, "from_b")
    );
}

#[test]
fn cargo_notices_a_new_file_that_a_glob_matches() {
    let project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"kernels/**/*.c\"");
    project.file("kernels/deep/a.c", "").lock().cargo(&["build"]).ok();
    project.file("kernels/deep/b.c", "").cargo(&["build"]).fails(&["new       kernels/deep/b.c"]);
}

#[test]
fn a_changed_toolchain_rebuilds() {
    let mut project =
        Project::with_kernel("output = \"ptx\"", "extern \"C\" __global__ void NAME() {}");
    let module =
        |project: &Project| project.read(project.operator("k")["modules"][0].as_str().unwrap());
    let compiler = |name: &str| format!("exec '{}' -DNAME={name} \"$@\"", tool("gcc").display());
    let gcc = project.stand_in("bin/gcc", &compiler("first"));
    let run = project.script().ok();
    assert!(module(&project).contains("first"));
    assert!(run.directives("rerun-if-changed").contains(&gcc.to_str().unwrap()));
    assert!(
        run.directives("rerun-if-changed")
            .contains(&nvcc().canonicalize().unwrap().to_str().unwrap())
    );
    for variable in [
        "NVCC_APPEND_FLAGS",
        "NVCC_PREPEND_FLAGS",
        "NVCC_CCBIN",
        "NVVM_FLAGS",
        "CUDA_HOME",
        "OPSMITH_ARCH",
        "PATH",
    ] {
        assert!(run.directives("rerun-if-env-changed").contains(&variable), "{variable}");
    }

    project.stand_in("bin/gcc", &compiler("again"));
    project.script().ok();
    assert!(module(&project).contains("again"));
    assert_eq!(project.units()[0]["reason"], "host compiler changed");

    project.env("NVCC_APPEND_FLAGS", "-Dagain=third").script().ok();
    assert!(module(&project).contains("third"));
    assert_eq!(project.receipt()["environment"]["NVCC_APPEND_FLAGS"], "-Dagain=third");
}

#[test]
fn a_changed_system_header_rebuilds() {
    let mut project = Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"a.c\"");
    let header = project.outside("system/sys/thing.h");
    let cc = project.stand_in(
        "cc",
        &format!(
            "exec '{}' -isystem '{}' \"$@\"",
            tool("gcc").display(),
            project.outside("system").display()
        ),
    );
    project
        .file(&header, "#define TEXT \"first\"")
        .file("a.c", "#include <sys/thing.h>\nconst char *text = TEXT;")
        .lock();
    let run = project.env("CC", cc).script().ok();
    assert!(run.directives("rerun-if-changed").contains(&header.to_str().unwrap()));
    for variable in ["CFLAGS", "CPPFLAGS", "HOST_CFLAGS"] {
        assert!(run.directives("rerun-if-env-changed").contains(&variable), "{variable}");
    }
    project.file(&header, "#define TEXT \"again\"").script().ok();
    assert!(contains(&project.archive("k"), "again"));
    assert_eq!(project.units()[0]["reason"], format!("{} changed", header.display()));
}

#[test]
fn a_compile_error_comes_whole_with_a_command_to_paste() {
    let project = Project::with_kernel(
        "defines = ['TEXT=\"a b\"']",
        "const char *text = TEXT;\nint broken = nonsense;\n",
    );
    let run = project.script().fails(&["cannot compile kernels/a.cu (operator `k`)"]);
    assert!(
        run.stderr.starts_with("kernels/a.cu(2): error: identifier \"nonsense\" is undefined"),
        "{}",
        run.stderr
    );
    assert_eq!(
        (run.stdout.as_str(), run.stderr.matches("nonsense\" is undefined").count()),
        ("", 1)
    );
    let pasted = run.stderr.split("to run it by hand: ").nth(1).unwrap();
    Run::of(project.command("sh").current_dir("/").args(["-c", pasted]))
        .fails(&["kernels/a.cu(2)", "1 error detected"]);
}

#[test]
fn docs_and_clippy_need_no_toolkit_and_the_next_build_compiles() {
    let mut project = nested();
    project.unset("CUDA_HOME").unset("OPSMITH_ARCH").env("NVCC", "/nowhere");
    project.env("DOCS_RS", "1").cargo(&["doc", "--no-deps"]).ok().never_says("warning");
    project.unset("DOCS_RS").env("OPSMITH_SKIP", "1").cargo(&["clippy", "--", "-Dwarnings"]).ok();
    project.edit("kernels/a.cu", "VALUE", "5").script().fails(&["kernels/a.cu"]);
    project.lock();
    project
        .unset("OPSMITH_SKIP")
        .env("NVCC", nvcc())
        .env("OPSMITH_ARCH", "80")
        .cargo(&["run"])
        .ok()
        .says(&["value 5"]);
}

#[test]
fn a_packaged_crate_builds_from_sources_that_it_never_writes() {
    let mut project = nested();
    // The published manifest would look for opsmith in the registry.
    let patch =
        format!("patch.crates-io.opsmith.path = \"{}/build_support\"", crate::support::REPOSITORY);
    project.cargo(&["package", "--no-verify", "--config", &patch]).ok();
    let (unpacked, file) =
        (project.outside("vendor"), format!("package/{}-0.1.0.crate", project.name));
    std::fs::create_dir(&unpacked).unwrap();
    Run::of(
        project
            .command("tar")
            .arg("-xf")
            .arg(crate::support::shared_target_dir().join(file))
            .arg("-C")
            .arg(&unpacked),
    )
    .ok();
    project.root = unpacked.join(format!("{}-0.1.0", project.name));
    project.cargo(&["generate-lockfile", "--offline", "--config", &patch]).ok();

    // Root may write anywhere, so look at the files instead of protecting them.
    let listing = |project: &Project| {
        Run::of(project.command("find").args([".", "-printf", "%p %s %C@\n"])).ok().stdout
    };
    let before = listing(&project);
    project.cargo(&["run", "--locked", "--config", &patch]).ok().says(&["value 1"]);
    assert_eq!(listing(&project), before);
}

#[test]
fn line_endings_marks_and_odd_folders_change_nothing() {
    let mut project = nested();
    project
        .file("include/outer.cuh", b"/* caf\xe9 */\n#include \"deep/inner.cuh\"\n")
        .lock()
        .script()
        .ok();
    let (archive, lock) = (project.archive("k"), project.read("Operators.lock"));

    let moved = project.outside("a déjà vu $HOME, 'too'");
    std::fs::rename(&project.root, &moved).unwrap();
    project.root = moved.clone();
    for path in [
        "Operators.toml",
        "Operators.lock",
        "Operators.rs",
        "kernels/a.cu",
        "kernels/k.h",
        "include/deep/inner.cuh",
    ] {
        let mark = if path.starts_with("Operators") { "\u{feff}" } else { "" };
        project.file(path, mark.to_owned() + &project.read(path).replace('\n', "\r\n"));
    }
    project.env("OPSMITH_CACHE", "off").env("OUT_DIR", moved.join("out")).script().ok();
    assert!(project.archive("k") == archive);
    assert_eq!(project.built(), ["kernels/a.cu", "the bindings against kernels/a.cu"]);
    assert_eq!(
        project.lock().read("Operators.lock").trim_start_matches('\u{feff}').replace('\r', ""),
        lock
    );

    project
        .file("kernels/a.cu", format!("\u{feff}{}", project.read("kernels/a.cu")))
        .lock()
        .script()
        .ok();
    assert!(project.archive("k") == archive);
}

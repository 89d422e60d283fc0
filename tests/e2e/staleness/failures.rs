//! Failures that once hung, were hidden, or blamed the wrong thing.

use std::process::Stdio;

use super::{c_project, shell};
use crate::support::{Project, REPOSITORY, Run, tool, wait_until};

#[test]
fn a_suspended_build_does_not_hold_up_another() {
    let mut project = c_project("", "int a;");
    let started = project.outside("started");
    let script = format!(
        "case \"$*\" in *a.c*-c*|*-c*a.c*) mkdir {started:?} 2>/dev/null && sleep 100;; esac\nexec {:?} \"$@\"",
        tool("gcc")
    );
    let cc = project.stand_in("tools/cc", &script);
    project.env("CC", cc).lock();
    let mut first = project.script_command().stdout(Stdio::null()).spawn().unwrap();
    wait_until("the first build compiles", || started.exists());
    shell(&project, &format!("kill -STOP {}", first.id()));

    let out_dir = project.outside("second");
    let second = Run::of(&mut project.env("OUT_DIR", out_dir).script_under(&["timeout", "60"]));
    first.kill().unwrap();
    first.wait().unwrap();
    second.ok().says(&["seems to be suspended"]);
}

#[test]
fn every_broken_source_is_counted() {
    let mut project = Project::new("[operator.k]\nsources = \"*.cu\"\noutput = \"ptx\"");
    for name in ["a", "b", "c", "d", "e"] {
        project.file(format!("{name}.cu"), "#include <broken>");
    }
    let run = project.env("NUM_JOBS", "4").lock().script();
    run.fails(&["after 5 errors", "cannot compile a.cu", "cannot compile e.cu"]);
}

#[test]
fn a_missing_folder_for_temporary_files_is_named() {
    let mut project = Project::with_kernel("", "");
    let run = project.env("TMPDIR", "/nowhere").script();
    run.fails(&["TMPDIR=/nowhere is not a folder"]).never_says("CUDA_HOME");
}

#[test]
fn verify_reports_an_unconditional_include_of_nothing() {
    let project = c_project("", "#include \"a.h\"\n#include \"stdio.h\"\n#include \"cuda_fp16.h\"");
    let header =
        "#ifndef A\n#define A\n#if X\n#include \"optional.h\"\n#endif\n#include <mpi.h>\n#endif";
    project.file("k/a.h", header).lock();
    project.cli(&["verify"]).ok().says(&["k/a.h includes mpi.h"]).never_says("optional.h");
    project.edit("k/a.h", "<mpi.h>", "\"typo.h\"").lock();
    project.cli(&["verify"]).fails(&["k/a.h includes typo.h", "`include_dirs`"]);
}

#[test]
fn the_lowest_versions_that_the_manifest_allows_work() {
    let mut project = Project::with_kernel("", "__global__ void k() {}");
    let manifest = project.read(format!("{REPOSITORY}/build_support/Cargo.toml"));
    let manifest: toml_edit::DocumentMut = manifest.parse().unwrap();
    let mut pins = String::new();
    for (name, needed) in manifest["dependencies"].as_table().unwrap() {
        if needed.get("optional").is_none() {
            let lowest = needed.get("version").unwrap_or(needed).as_str().unwrap();
            let zeros = ".0".repeat(2 - lowest.matches('.').count());
            pins += &format!(
                "{name} = {{ version = \"={lowest}{zeros}\", default-features = false }}\n"
            );
        }
    }
    project.file("Cargo.toml", project.read("Cargo.toml") + &pins).remove("Cargo.lock");
    project.env("OPSMITH_JOBS", "1").cargo(&["build"]).ok().never_says("warning");
}

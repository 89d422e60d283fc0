//! The kinds and sources of errors, as a build script sees them.

use std::error::Error as _;
use std::io;

use opsmith::ErrorKind;
use opsmith::tool::Goal;

use crate::support::Project;

fn failure(project: &Project) -> opsmith::Error {
    project.pipeline(Goal::Build).map(drop).unwrap_err()
}

fn locked(settings: &str, source: &str) -> Project {
    let project = Project::new(&format!("[operator.k]\nsources = \"k/*\"\n{settings}"));
    project.file(source, "").lock();
    project
}

#[test]
fn each_stage_gives_its_own_kind() {
    let project = locked("backend = \"cpu\"", "k/a.c");
    project.file("k/a.c", "not C").file("k/b.c", "nor this");
    assert_eq!(failure(&project).kind(), ErrorKind::Lock);
    let error = failure(project.lock());
    assert_eq!(error.kind(), ErrorKind::Compile);
    assert!(error.source().is_none());
    assert_eq!(failure(project.remove("Operators.lock")).kind(), ErrorKind::Lock);
    assert_eq!(failure(project.edit("Operators.toml", "cpu", "abacus")).kind(), ErrorKind::Plan);
    assert_eq!(failure(project.remove("Operators.toml")).kind(), ErrorKind::Plan);
}

#[test]
fn an_io_error_is_the_source() {
    let mut project = locked("backend = \"cpu\"", "k/a.c");
    let out_dir = project.root.join("k/a.c/out");
    let error = failure(project.env("OUT_DIR", out_dir));
    assert_eq!(error.kind(), ErrorKind::Io);
    let source = error.source().unwrap().downcast_ref::<io::Error>().unwrap();
    assert_eq!(source.kind(), io::ErrorKind::NotADirectory);
}

#[test]
fn a_missing_toolkit_differs_from_a_wrong_variable_and_from_a_missing_gpu() {
    let mut project = locked("architecture.supported = \">=80\"", "k/a.cu");
    assert_eq!(failure(project.env("OPSMITH_ARCH", "75")).kind(), ErrorKind::NoCandidate);
    project.stand_in("bin/nvidia-smi", "exit 1");
    assert_eq!(failure(project.unset("OPSMITH_ARCH")).kind(), ErrorKind::NoArchitecture);
    assert_eq!(failure(project.env("CUDA_HOME", "/nowhere")).kind(), ErrorKind::Other);
    assert_eq!(failure(project.unset("CUDA_HOME")).kind(), ErrorKind::NoToolkit);
}

#[test]
fn the_manuals_build_script_goes_on_without_a_toolkit_until_there_is_one() {
    let mut project = locked("", "k/a.cu");
    let page = include_str!("../../docs/getting-started.md");
    project.file("build.rs", crate::docs::blocks(page, "rust").last().unwrap());
    project.main("println!(\"has kernels: {}\", cfg!(has_kernels));");
    project.unset("CUDA_HOME").cargo(&["run"]).ok().says(&["has kernels: false"]);
    project
        .env("CUDA_HOME", crate::support::toolkit())
        .cargo(&["run"])
        .ok()
        .says(&["has kernels: true"]);
}

#[test]
fn an_error_can_cross_threads_and_panics() {
    fn check(_: impl Send + Sync + std::panic::UnwindSafe + std::panic::RefUnwindSafe) {}
    let error = opsmith::Error::new("mine");
    assert_eq!(error.kind(), ErrorKind::Other);
    check(error);
}

//! Builds that once linked other code than plain nvcc would make of the package, or hid an error.

mod failures;
mod flags;
mod machine;
mod sandbox;
mod shortcuts;

use std::path::Path;

use crate::support::{Project, Run, tool};

/// Each function's instructions, without the names, which hold the module id.
pub fn machine_code(project: &Project, file: &Path) -> Vec<String> {
    let listing = Run::of(project.command(tool("cuobjdump")).arg("-sass").arg(file)).ok().stdout;
    let instructions =
        |function: &str| function.lines().filter(|line| line.contains("/*")).collect::<String>();
    let mut functions: Vec<_> = listing.split("Function :").skip(1).map(instructions).collect();
    functions.sort();
    functions
}

/// A crate, not yet locked, whose operator `k` has the one C source `k/a.c`.
fn c_project(settings: &str, source: &str) -> Project {
    let project =
        Project::new(&format!("[operator.k]\nbackend = \"cpu\"\nsources = \"k/a.c\"\n{settings}"));
    project.file("k/a.c", source);
    project
}

fn module(project: &Project) -> Vec<u8> {
    std::fs::read(project.operator("k")["modules"][0].as_str().unwrap()).unwrap()
}

fn shell(project: &Project, script: &str) {
    Run::of(project.command("sh").args(["-ec", script])).ok();
}

//! Runs each `sh` block of the command's manual pages, in order, as one script for each page.

use std::os::unix::fs::symlink;
use std::path::Path;

use super::import::add_ferrum_plan;
use super::{COMMAND, KERNEL, repository};
use crate::support::{Project, REPOSITORY, Run, toolkit};

/// The page's fenced blocks in `language`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = std::fs::read_to_string(Path::new(REPOSITORY).join("docs").join(page)).unwrap();
    crate::docs::blocks(&text, language).map(str::to_owned).collect()
}

fn run_page(project: &Project, page: &str) -> Run {
    project.stand_in("bin/cargo-opsmith", &format!("exec '{COMMAND}' \"$@\""));
    // Cargo prefers its own `bin` folder to `PATH`, and an older command may be installed there.
    let cargo = "cargo() { if [ $1 = opsmith ]; then cargo-opsmith \"$@\"; else command cargo \"$@\"; fi; }";
    let script = format!("{cargo}\n{}", blocks(page, "sh").concat());
    Run::of(project.command("bash").args(["-exc", &script])).ok()
}

#[test]
fn the_commands_page() {
    let mut project = Project::empty();
    let top = project.root.clone();
    for name in ["existing-crate", "ferrum-kernels"] {
        project.root = top.join(name);
        project.file("Cargo.toml", format!("[package]\nname = \"{name}\"\nedition = \"2024\"\n"));
        add_ferrum_plan(project.file("src/lib.rs", ""), "compute80_ptx");
    }
    project.root = top;
    // As if it had been installed already, which spares the download.
    let installed = project.outside("data/opsmith/toolkits/13.0");
    opsmith::tool::files::create_parent(&installed).unwrap();
    symlink(toolkit(), installed).unwrap();
    run_page(project.env("CARGO_TARGET_DIR", "target"), "commands.md")
        .says(&["1 unit built", "compiled a kernel"]);
}

#[test]
fn the_getting_started_page() {
    run_page(&Project::empty(), "getting-started.md").says(&["built saxpy with cuda"]);
}

#[test]
fn the_publishing_page() {
    let project = Project::new("");
    let (url, commit) = repository(&project, &[("LICENSE", ""), ("include/tile/tile.h", "")]);
    let [include, _sibling, plan] = &blocks("publishing.md", "toml")[..] else {
        panic!("expected three TOML blocks")
    };
    let plan = plan.replace("https://example.com/tile.git", &url);
    let pinned = plan.split("rev = \"").nth(1).unwrap()[..40].to_owned();
    project
        .manifest(include.strip_prefix("[package]").unwrap())
        .file("Operators.toml", plan.replace(&pinned, &commit));
    project.file("kernels/gemm.cu", format!("#include <tile/tile.h>\n{KERNEL}"));
    run_page(&project, "publishing.md")
        .says(&["vendored/tile/include/tile/tile.h"])
        .never_says("leave out");
}

#[test]
fn the_prebuilt_page() {
    let project = Project::with_kernel("", KERNEL);
    project.file("old-server.toml", &blocks("prebuilt.md", "toml")[0]);
    run_page(&project, "prebuilt.md").says(&["upload it to", "Fresh", "chosen"]);
}

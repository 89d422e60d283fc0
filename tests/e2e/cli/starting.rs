//! `new` and `init`.

use std::path::Path;

use opsmith::tool::files;

use super::{COMMAND, files_under, report};
use crate::support::{Project, REPOSITORY, Run};

#[test]
fn every_template_is_offered_and_verifies_without_libclang() {
    let mut project = Project::empty();
    project.env("LIBCLANG_PATH", "/nonexistent");
    let templates = files::names(&Path::new(REPOSITORY).join("templates"));
    assert!(templates.len() >= 4);
    for template in &templates {
        let name = format!("from-{template}");
        project.cli(&["new", &name, "--template", template]).ok();
        let manifest = format!("{name}/Cargo.toml");
        assert!(!project.read(&manifest).contains("{{"));
        project
            .cli(&["verify", "--no-bindings", "--manifest-path", &manifest])
            .ok()
            .never_says("warning");
    }
}

#[test]
fn a_new_crate_runs_even_under_another_workspace() {
    let mut project = Project::empty();
    project.env("OPSMITH_SELECT", "cpu").file("Cargo.toml", "[workspace]\n");
    project.cli(&["new", "target/inner", "--name", &project.name, "--template", "fallback"]).ok();
    project.root.push("target/inner");
    project.pin_dependencies().cargo(&["run"]).ok().says(&["cpu"]);
}

#[test]
fn new_refuses_to_overwrite_or_to_write_what_cannot_build() {
    let project = Project::empty();
    project.file("taken/notes.txt", "mine");
    project.cli(&["new", "taken"]).fails(&["already exists", "init"]);
    project.cli(&["new", "2 fast"]).fails(&["cannot name the package", "--name"]);
    project.cli(&["new", "x", "--template", "cdua"]).fails(&["cuda"]);
    project
        .cli(&["new", "x", "--opsmith-path", "taken"])
        .fails(&["library is not in", "--opsmith-git"]);
    assert_eq!(files_under(&project.root), ["taken/notes.txt"]);
}

#[test]
fn new_depends_on_the_source_that_the_command_was_installed_from() {
    let project = Project::empty();
    let installed = project.outside("root/bin/cargo-opsmith");
    Run::of(project.command("install").arg("-D").arg(COMMAND).arg(&installed)).ok();
    let dependency = |name: &str, source: &str, flags: &[&str]| {
        let record = format!("[v1]\n\"cargo-opsmith 0.1.0 ({source})\" = [\"cargo-opsmith\"]\n");
        project.file(project.outside("root/.crates.toml"), record);
        Run::of(project.command(&installed).args(["new", name]).args(flags)).ok();
        let manifest = project.read(format!("{name}/Cargo.toml"));
        manifest.lines().find(|line| line.starts_with("opsmith")).unwrap().to_owned()
    };
    let (git, library) = (
        "git+file:///srv/opsmith?branch=main#0123abcd",
        format!("path = \"{REPOSITORY}/build_support\""),
    );
    assert!(
        dependency("a", git, &[]).ends_with("git = \"file:///srv/opsmith\", rev = \"0123abcd\" }")
    );
    assert!(dependency("b", "path+file:///unpacked", &[]).contains(&library));
    assert!(dependency("e", "sparse+https://example.com/", &[]).ends_with("\"0.1.0\" }"));
    assert!(dependency("c", git, &["--opsmith-path", REPOSITORY]).contains(&library));
    assert!(
        dependency("d", git, &["--opsmith-git", "file:///fork"])
            .ends_with("git = \"file:///fork\" }")
    );
}

#[test]
fn the_commands_own_package_has_all_that_it_embeds() {
    let project = Project::empty();
    let manifest = format!("--manifest-path={REPOSITORY}/Cargo.toml");
    let listed = project
        .cargo(&["package", "--list", "--allow-dirty", "--exclude-lockfile", &manifest])
        .ok();
    for dir in ["templates", "src"] {
        for file in files_under(&Path::new(REPOSITORY).join(dir)) {
            assert!(
                listed.stdout.lines().any(|line| line == format!("{dir}/{file}")),
                "{dir}/{file}"
            );
        }
    }
}

#[test]
fn init_finds_units_and_include_folders() {
    let project = Project::empty();
    let manifest =
        format!("[package] # mine\r\nname = \"{}\"\r\nedition = \"2024\"\r\n", project.name);
    project.file("Cargo.toml", &manifest).file("src/lib.rs", "");
    project.file(
        "gpu/ops/a.cu",
        "#include <math.h>\n#include \"lib/util.cuh\"\n#include \"part.cu\"\n",
    );
    project.file("gpu/ops/part.cu", "").file("gpu/more/b.cu", "");
    project.file("include/lib/util.cuh", "").file("compat/math.h", "");
    project.file("other/Cargo.toml", "").file("other/theirs.cu", "").file("target/stale.cu", "");

    project.cli(&["init"]).ok().says(&["2 units", "Created build.rs", "Added opsmith"]);
    let plan = "sources = [\"gpu/**/*.cu\"]\nexclude = [\"gpu/ops/part.cu\"]\ninclude_dirs = [\"include\"]\n";
    assert!(project.read("Operators.toml").contains(plan), "{}", project.read("Operators.toml"));
    assert!(project.read("Cargo.toml").starts_with(&manifest));
    assert_eq!(report(&project, &["verify"])["ok"], true);
    let mut check = project.pin_dependencies().command(env!("CARGO"));
    Run::of(check.arg("check").env("OPSMITH_SKIP", "1")).ok();
}

#[test]
fn init_overwrites_nothing() {
    let project = Project::new("");
    project.remove("Operators.toml").file("build.rs", "fn main() {}\n");
    project.cli(&["init"]).fails(&["no .cu or .hip file", "cargo opsmith new"]);
    project.file("a.cu", "").file("Operators.lock", "mine");
    project.cli(&["init"]).fails(&["already has an Operators.lock"]);

    project.remove("Operators.lock").plan("[operator.mine]\nsources = \"a.cu\"");
    let kept = || ["Operators.toml", "Cargo.toml", "build.rs"].map(|name| project.read(name));
    let before = kept();
    project.cli(&["init"]).ok().says(&["Locked", "build.rs exists", "opsmith::build();"]);
    assert_eq!(kept(), before);
}

#[test]
fn init_writes_a_script_that_finds_the_plans_folder() {
    let mut project = Project::new("");
    project.remove("Operators.toml").remove("build.rs").file("gpu/a.cu", "").file("src/lib.rs", "");
    project.cli(&["init", "--plan-dir", "gpu"]).ok().says(&["in src/lib.rs"]);
    project.env("OPSMITH_SKIP", "1").cargo(&["check"]).ok();
}

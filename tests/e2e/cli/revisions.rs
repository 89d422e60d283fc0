//! The lock names a git tree's commit only beside the files of that commit.

use super::repository;
use crate::support::{Project, tool};

const VARIABLE: &str = "OPSMITH_TREE_T";

/// A crate whose plan pins the first of two commits, and both commits. `../upstream` is a checkout
/// of the second. The crate is not yet fetched or locked.
fn with_two_commits() -> (Project, [String; 2]) {
    let project = Project::new("");
    let (url, first) = repository(&project, &[("t.h", "#define VALUE 1\n")]);
    let (_, second) = repository(&project, &[("t.h", "#define VALUE 2\n")]);
    project.plan(&format!(
        "[tree.t]\ngit = {url:?}\nrev = {first:?}\n\
         [operator.k]\nbackend = \"cpu\"\nsources = \"a.c\"\ninclude_dirs = \"@t\""
    ));
    project.file("a.c", "#include <t.h>\nint value = VALUE;\n");
    (project, [first, second])
}

#[test]
fn a_checkout_of_another_commit_is_not_locked() {
    let (mut project, [first, second]) = with_two_commits();
    let (checkout, name) = (project.outside("upstream"), project.name.clone());
    let refusal = [first.as_str(), "t.h differs from that commit", VARIABLE];
    project.env(VARIABLE, checkout).cli(&["lock"]).fails(&refusal);
    project.env("OPSMITH_RELOCK", name).script().fails(&refusal);
    assert!(!project.root.join("Operators.lock").exists());

    project.edit("Operators.toml", &first, &second).lock();
    project.file("../upstream/t.h", "#define VALUE 3\n").cli(&["lock"]).fails(&["t.h differs"]);
}

#[test]
fn a_folder_without_history_is_locked_only_if_it_equals_the_download() {
    let (mut project, _) = with_two_commits();
    project.file("../unpacked/t.h", "#define VALUE 1\r\n");
    let unpacked = project.outside("unpacked");
    project.env(VARIABLE, &unpacked).cli(&["lock"]).fails(&["git cannot show t.h", "`path`"]);
    project.unset(VARIABLE).cli(&["fetch", "--no-deps"]).ok();
    project.env(VARIABLE, &unpacked).lock();
}

#[test]
fn an_old_vendored_copy_is_not_locked_as_a_new_commit() {
    let (project, [first, second]) = with_two_commits();
    project.cli(&["fetch", "--no-deps"]).ok();
    project.lock().cli(&["vendor"]).ok();
    project.cli(&["cache", "clear", "--downloads"]).ok();
    project.edit("a.c", "value", "renamed").lock();

    project.edit("Operators.toml", &first, &second);
    project.cli(&["lock"]).fails(&["vendored/t", &second, "cargo opsmith fetch"]);
    project.cli(&["fetch", "--no-deps"]).ok();
    project.lock();
}

#[test]
fn fetch_needs_no_option_that_git_2_25_lacks() {
    let (project, _) = with_two_commits();
    let old_git = format!(
        "case \"$*\" in *--object-format*) echo 'error: unknown option' >&2; exit 129;; esac\nexec {:?} \"$@\"",
        tool("git")
    );
    project.stand_in("bin/git", &old_git);
    project.cli(&["fetch", "--no-deps"]).ok();
    project.lock();
}

#[test]
fn a_repository_with_sha256_commits_is_fetched() {
    let mut project = Project::new("");
    let (url, commit) = repository(project.env("GIT_DEFAULT_HASH", "sha256"), &[("t.h", "")]);
    assert_eq!(commit.len(), 64);
    let plan =
        format!("[tree.t]\ngit = {url:?}\nrev = {commit:?}\n[operator.k]\nsources = \"a.cu\"");
    project.unset("GIT_DEFAULT_HASH").plan(&plan).cli(&["fetch", "--no-deps"]).ok();
    assert!(project.outside("cache/downloads/trees").join(commit).join("t.h").is_file());
}

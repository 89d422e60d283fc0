//! `fetch` and `vendor` for outside header trees.

use super::{files_under, repository};
use crate::support::Project;

const UPSTREAM: [(&str, &str); 5] = [
    ("LICENSE.txt", "Upstream's terms\n"),
    ("include/lib/top.h", "#include \"detail.h\"\n"),
    ("include/lib/detail.h", "#define VALUE 5\n"),
    ("include/lib/unused.h", ""),
    ("tools/unused.h", ""),
];

/// A crate that uses a git tree, not yet fetched or locked, and the tree's commit.
fn with_tree() -> (Project, String) {
    let project = Project::new("");
    let (url, commit) = repository(&project, &UPSTREAM);
    project.plan(&format!(
        "[tree.lib]\ngit = {url:?}\nrev = {commit:?}\n\
         [operator.k]\nbackend = \"cpu\"\nsources = \"a.c\"\ninclude_dirs = [\"@lib/include\", \"@lib/tools\"]"
    ));
    project.file("a.c", "#include <lib/top.h>\nint value = VALUE;\n");
    (project, commit)
}

#[test]
fn a_vendored_crate_builds_without_its_tree() {
    let (mut project, _) = with_tree();
    project.cli(&["lock"]).fails(&["cargo opsmith fetch"]);
    project.cli(&["fetch", "--no-deps"]).ok().says(&["Fetching tree `lib`"]);
    project.cli(&["fetch", "--no-deps"]).ok().says(&["Fresh tree `lib`"]);
    project.lock().cli(&["vendor", "lbi"]).fails(&["no tree `lbi`"]);
    project.cli(&["vendor"]).ok().says(&["2 headers of `lib`"]).never_says("warning");
    let copied = [
        "LICENSE.txt",
        "include/lib/detail.h",
        "include/lib/top.h",
        "opsmith-files.txt",
        "tools/opsmith-keep.txt",
    ];
    assert_eq!(files_under(&project.root.join("vendored/lib")), copied);

    let empty = project.outside("empty-cache");
    project.env("OPSMITH_CACHE", empty).script().ok();
    project
        .manifest("exclude = [\"detail.h\"]")
        .cli(&["verify"])
        .fails(&["vendored/lib/include/lib/detail.h"]);
}

#[test]
fn vendoring_again_follows_the_lock_and_spares_other_files() {
    let (project, _) = with_tree();
    project.cli(&["fetch", "--no-deps"]).ok();
    project.lock().cli(&["vendor"]).ok();
    project.file("a.c", "#include <lib/unused.h>\n").file("vendored/lib/NOTES.md", "mine");
    project.cli(&["vendor"]).fails(&["cargo opsmith lock"]);
    project.lock().cli(&["verify"]).fails(&["vendored headers", "cargo opsmith vendor"]);

    project
        .file("vendored/lib/include/lib/unused.h", "mine")
        .cli(&["vendor"])
        .fails(&["opsmith did not write it"]);
    project.remove("vendored/lib/include/lib/unused.h").cli(&["vendor"]).ok();
    project.cli(&["verify"]).ok();
    assert_eq!(files_under(&project.root.join("vendored/lib/include")), ["lib/unused.h"]);
    assert_eq!(project.read("vendored/lib/NOTES.md"), "mine");
}

#[test]
fn a_tree_without_a_licence_is_vendored_with_a_warning() {
    let project = Project::new(
        "[tree.t]\npath = \"../t\"\n[operator.k]\nsources = \"a.cu\"\ninclude_dirs = \"@t\"",
    );
    project.file("../t/x.h", "").file("../TERMS", "terms").file("a.cu", "#include <x.h>\n").lock();
    std::os::unix::fs::symlink(project.outside("TERMS"), project.outside("t/LICENSE")).unwrap();
    project.cli(&["vendor"]).ok().says(&["no licence was found", "--license"]);
    project.cli(&["vendor", "--license", "../TERMS"]).ok().never_says("warning");
    project.cli(&["vendor"]).ok().never_says("warning");
    assert_eq!(
        files_under(&project.root.join("vendored/t")),
        ["LICENSE-TERMS", "opsmith-files.txt", "x.h"]
    );

    project.file("../t/COPYING", "one").file("../COPYING", "another");
    project.cli(&["vendor", "--license", "../COPYING"]).ok();
    let copies = ["COPYING", "COPYING_"].map(|name| project.read(format!("vendored/t/{name}")));
    assert_eq!(copies, ["one", "another"]);
}

#[test]
fn trees_are_fetched_for_dependencies_and_checked_against_the_lock() {
    let (mut project, commit) = with_tree();
    project.cli(&["fetch", "--no-deps"]).ok();
    project.lock().file("src/lib.rs", "").cli(&["cache", "clear", "--downloads"]).ok();

    let dependency = format!("{} = {{ path = \"../crate\" }}", project.name);
    project.root = project.outside("app");
    project.file(
        "Cargo.toml",
        format!("[package]\nname = \"app\"\nedition = \"2024\"\n[dependencies]\n{dependency}\n"),
    );
    project.file("src/lib.rs", "").pin_dependencies();
    project.cli(&["fetch"]).ok().says(&["Fetching tree `lib`", "1 package"]);

    project.file(
        format!("../cache/downloads/trees/{commit}/include/lib/detail.h"),
        "#define VALUE 6\n",
    );
    project.cli(&["fetch"]).fails(&[
        "is not the one in Operators.lock",
        "@lib",
        "cache clear --downloads",
    ]);
}

#[test]
fn a_bad_url_or_revision_fetches_nothing() {
    let (project, commit) = with_tree();
    project.edit("Operators.toml", &commit, &"1".repeat(40));
    project
        .cli(&["fetch", "--no-deps"])
        .fails(&["wanted 1111", "check the tree's `git` and `rev`"]);

    let marker = project.outside("marker");
    for url in [
        format!("--upload-pack=touch {}", marker.display()),
        format!("ext::touch {}", marker.display()),
    ] {
        project.plan(&format!(
            "[tree.t]\ngit = {url:?}\nrev = {commit:?}\n[operator.k]\nsources = \"a.c\""
        ));
        project.cli(&["fetch", "--no-deps"]).fails(&["`git fetch` failed"]);
    }
    assert!(!marker.exists());
    assert!(opsmith::tool::files::names(&project.outside("cache/downloads/trees")).is_empty());
}

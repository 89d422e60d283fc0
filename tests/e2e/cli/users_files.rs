//! The command loses none of the user's files, and nothing that the lock records.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use super::{COMMAND, c_project, files_under};
use crate::support::{Project, Run};

/// A locked crate that reaches `a.h` and `b.h` in the tree `tile`, which is the folder `../tile`.
fn with_tree() -> Project {
    let project = Project::new(
        "[tree.tile]\npath = \"../tile\"\n[operator.k]\nsources = \"a.cu\"\ninclude_dirs = \"@tile\"",
    );
    project.file("../tile/a.h", "// a\n").file("../tile/b.h", "// b\n");
    project.file("a.cu", "#include <a.h>\n#include <b.h>\n").lock();
    project
}

fn stop_reaching_b(project: &Project) -> Run {
    project.file("a.cu", "#include <a.h>\n").lock().cli(&["vendor"])
}

/// Makes `path` a link to `target`.
fn link(project: &Project, path: &str, target: &str) {
    let path = project.root.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    symlink(project.root.join(target), path).unwrap();
}

fn set_mode(project: &Project, path: &str, mode: u32) {
    fs::set_permissions(project.root.join(path), fs::Permissions::from_mode(mode)).unwrap();
}

/// Runs the command with `path` in `mode`. Root gives up its right to ignore permissions.
fn with_mode(project: &Project, path: &str, mode: u32, args: &[&str]) -> Run {
    let mut command = project.command(COMMAND);
    if project.root.metadata().unwrap().uid() == 0 {
        let rights = "-dac_override,-dac_read_search";
        command = project.command("setpriv");
        command.args(["--bounding-set", rights, "--inh-caps", rights, COMMAND]);
    }
    let usual = project.root.join(path).metadata().unwrap().mode();
    set_mode(project, path, mode);
    let run = Run::of(command.args(args));
    set_mode(project, path, usual);
    run
}

#[test]
fn vendor_leaves_a_tree_alone_that_its_folder_links_to() {
    let project = with_tree();
    link(&project, "vendored/tile", "../tile");
    project.cli(&["vendor"]).ok();
    stop_reaching_b(&project).ok();
    assert_eq!(files_under(&project.outside("tile")), ["a.h", "b.h"]);
}

#[test]
fn vendor_writes_and_removes_nothing_through_a_link() {
    let project = with_tree();
    link(&project, "vendored/tile/b.h", "../tile/b.h");
    project.cli(&["vendor"]).ok();
    stop_reaching_b(&project).ok();
    assert!(project.root.join("vendored/tile/b.h").is_symlink());

    fs::rename(project.root.join("vendored/tile"), project.outside("shared")).unwrap();
    link(&project, "vendored/tile", "../shared");
    project.file("../tile/a.h", "// new\n").lock().cli(&["vendor"]).fails(&["is a link"]);
    assert_eq!(project.read("../shared/a.h"), "// a\n");
}

#[test]
fn vendor_never_takes_over_a_copy_made_by_hand() {
    let project = with_tree();
    project.file("vendored/tile/b.h", "// b\n").cli(&["vendor"]).ok();
    stop_reaching_b(&project).ok();
    assert_eq!(project.read("vendored/tile/b.h"), "// b\n");

    let list = "vendored/tile/opsmith-files.txt";
    project.file(list, "mine").cli(&["vendor"]).fails(&["opsmith did not write it"]);
    assert_eq!(project.read(list), "mine");
}

#[test]
fn vendor_keeps_edits_to_its_copies() {
    let project = with_tree();
    project.cli(&["vendor"]).ok();
    project.file("vendored/tile/b.h", "// patched\n");
    project.cli(&["vendor"]).fails(&["b.h was edited after it was vendored"]);
    stop_reaching_b(&project).ok().says(&["b.h is no longer needed"]);
    assert_eq!(project.read("vendored/tile/b.h"), "// patched\n");

    // Line endings that git changed are no edit.
    project.file("vendored/tile/a.h", "// a\r\n").file("../tile/a.h", "// new\n");
    project.lock().cli(&["vendor"]).ok();
    assert_eq!(project.read("vendored/tile/a.h"), "// new\n");
}

#[test]
fn vendor_updates_a_copy_whose_list_has_no_digests() {
    let project = with_tree();
    let list = "# cargo opsmith wrote these files, and removes no others.\na.h\nb.h\n";
    project.file("vendored/tile/opsmith-files.txt", list);
    project.file("vendored/tile/a.h", "// old\n").file("vendored/tile/b.h", "// old\n");
    stop_reaching_b(&project).ok();
    assert_eq!(files_under(&project.root.join("vendored/tile")), ["a.h", "opsmith-files.txt"]);
    assert_eq!(project.read("vendored/tile/a.h"), "// a\n");
}

#[test]
fn a_file_that_cannot_be_read_is_never_overwritten() {
    let project = with_tree();
    project.file("vendored/tile/a.h", "mine");
    with_mode(&project, "vendored/tile/a.h", 0, &["vendor"]).fails(&["a.h", "Permission denied"]);
    assert_eq!(project.read("vendored/tile/a.h"), "mine");

    let project = c_project("");
    project.file("page.html", "mine").file("../taken/Cargo.toml", "mine").cli(&["build"]).ok();
    with_mode(&project, "page.html", 0, &["timings", "-o", "page.html"]).fails(&["denied"]);
    with_mode(&project, "../taken", 0o300, &["new", "../taken"]).fails(&["denied"]);
    assert_eq!(["page.html", "../taken/Cargo.toml"].map(|path| project.read(path)), ["mine"; 2]);
}

#[test]
fn a_lock_that_cannot_be_read_is_not_replaced() {
    let project = c_project("");
    project.cli(&["pack", "--url", "https://example.com/v1"]).ok();
    let lock = project.read("Operators.lock");
    with_mode(&project, "Operators.lock", 0, &["lock"]).fails(&["Operators.lock", "denied"]);
    assert_eq!(project.read("Operators.lock"), lock);

    let utf16 =
        |text: &str, order: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(order).collect();
    let latin1 =
        lock.replace("/v1/", "/v\0/").bytes().map(|b| if b == 0 { 0xe9 } else { b }).collect();
    let encodings: [(Vec<u8>, _); 3] = [
        (utf16(&format!("\u{feff}{lock}"), u16::to_le_bytes), "UTF-16"),
        (utf16(&lock, u16::to_be_bytes), "UTF-16"),
        (latin1, "a bundle's record"),
    ];
    for (bytes, cause) in encodings {
        project.file("Operators.lock", &bytes).cli(&["lock"]).fails(&["Operators.lock", cause]);
        assert_eq!(fs::read(project.root.join("Operators.lock")).unwrap(), bytes);
    }
}

#[test]
fn sources_that_cannot_be_reached_do_not_vanish_from_the_lock() {
    let project = c_project("");
    project.edit("Operators.toml", "k/*.c", "k/**/*.c").file("k/more/c.c", "").lock();
    let lock = project.read("Operators.lock");
    // The first mode hides the folder's names, and the second what the names lead to.
    for mode in [0o000, 0o444] {
        with_mode(&project, "k/more", mode, &["lock"]).fails(&["k/more", "Permission denied"]);
    }
    link(&project, "k/d.c", "../unmounted/d.c");
    project.cli(&["lock"]).fails(&["k/d.c is a link to", "missing"]);
    project.remove("k/d.c").file(OsStr::from_bytes(b"k/caf\xe9/e.c"), "");
    project.cli(&["lock"]).fails(&["e.c is not UTF-8"]);
    assert_eq!(project.read("Operators.lock"), lock);
}

#[test]
fn headers_that_cannot_be_reached_do_not_vanish_from_the_lock() {
    let project = with_tree();
    project.file("own/c.h", "").file("a.cu", "#include <a.h>\n#include \"own/c.h\"\n").lock();
    for dir in ["own", "../tile"] {
        with_mode(&project, dir, 0, &["lock"]).fails(&[dir, "Permission denied"]);
    }
}

#[test]
fn replaced_files_keep_their_links_and_modes() {
    let project = c_project("bindings = \"k/api.h\"");
    let build = ["build", "--compile-commands"];
    project.cli(&build).ok();
    project.cli(&["timings", "-o", "page.html"]).ok();
    let names =
        ["Cargo.toml", "Operators.lock", "Operators.rs", "compile_commands.json", "page.html"];
    project.file("Cargo.toml", "[package]\nname = \"plain\"\nedition = \"2024\"\n");
    for name in names {
        let target = format!("../linked-{name}");
        fs::rename(project.root.join(name), project.root.join(&target)).unwrap();
        link(&project, name, &target);
        set_mode(&project, name, 0o600);
    }

    let before = names.map(|name| project.read(name));
    project.file("k/api.h", "int other(void);\n").file("k/c.c", "").lock().cli(&["init"]).ok();
    for args in [&build[..], &["timings", "-o", "page.html"], &["pack"]] {
        project.cli(args).ok();
    }
    for (name, before) in names.into_iter().zip(before) {
        assert!(project.root.join(name).is_symlink(), "{name} is no longer a link");
        assert_eq!(project.root.join(name).metadata().unwrap().mode() & 0o777, 0o600, "{name}");
        assert_ne!(project.read(name), before);
    }
}

#[test]
fn a_link_to_another_file_or_to_nothing_is_not_written_through() {
    let project = c_project("");
    project.cli(&["pack"]).ok();
    let bundle = format!("prebuilt/{}", files_under(&project.root.join("prebuilt"))[0]);
    for (path, command) in [(bundle.as_str(), "pack"), ("Operators.lock", "lock")] {
        link(project.remove(path).file("../notes", "mine"), path, "../notes");
        project.cli(&[command]).fails(&["opsmith did not write it"]);
        assert_eq!(project.read("../notes"), "mine");
    }
    project.remove("../notes").cli(&["lock"]).fails(&["Operators.lock is a link to", "missing"]);
}

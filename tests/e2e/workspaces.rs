//! Headers in a folder beside the package, and what `verify` says of publishing such a crate.

use crate::support::Project;

const OPERATOR: &str = "[operator.k]\nbackend = \"cpu\"\nsources = \"*.c\"";

/// A locked crate whose `a.c` includes `../common/inc/outer.h`, which includes `inner.h`.
fn with_sibling() -> Project {
    let project = Project::new(&format!("{OPERATOR}\ninclude_dirs = \"../common/inc\""));
    project.file("../common/inc/outer.h", "#include \"inner.h\"\n");
    project.file("../common/inc/inner.h", "#define VALUE 1\n");
    project.file("a.c", "#include <outer.h>\nint a = VALUE;\n").file("b.c", "int b;\n").lock();
    project
}

#[test]
fn a_path_to_a_sibling_folder_is_short_for_a_tree() {
    let project = with_sibling();
    project.script().ok();
    let lock = project.read("Operators.lock");
    let tree = "[tree.common]\npath = \"../common\"";
    project.plan(&format!("{tree}\n{OPERATOR}\ninclude_dirs = \"@common/inc\""));
    assert_eq!(project.lock().read("Operators.lock"), lock);

    let sources = "[[operator.k.when]]\ntarget_os = \"linux\"\nsources = \"../common/src/*.c\"";
    project.file("../common/src/c.c", "int from_the_sibling = 1;\n");
    project.plan(&format!("[defaults]\ninclude_dirs = \"../common/inc\"\n{OPERATOR}\n{sources}"));
    project.lock().script().ok();
    assert!(crate::support::contains(&project.archive("k"), "from_the_sibling"));

    project.plan(&format!("{OPERATOR}\ninclude_dirs = [\"../common\", \"../../common\"]"));
    project.cli(&["lock"]).fails(&["../../common would be the tree `common`", "[tree.NAME]"]);
}

#[test]
fn a_changed_header_is_named_with_the_sources_that_use_it() {
    let project = with_sibling();
    project.file("../common/inc/inner.h", "#include \"more.h\"\n");
    project.file("../common/inc/more.h", "#define VALUE 2\n");
    let names = ["changed   @common/inc/inner.h", "new       @common/inc/more.h", "used by a.c"];
    project.script().fails(&names).says(&["2 files differ"]).never_says("b.c");
    project.cli(&["lock"]).ok().says(&names).says(&["1 unit affected"]);

    project.remove("../common/inc/more.h").script().fails(&["missing   @common/inc/more.h"]);
}

#[test]
fn a_lock_that_lists_no_files_of_a_tree_stays_valid() {
    let project = with_sibling();
    let lock = project.read("Operators.lock");
    let (start, end) = (lock.find(", listing = [").unwrap(), lock.find("    ] }").unwrap());
    project.file("Operators.lock", format!("{}{}", &lock[..start], &lock[end + 5..]));
    project.script().ok();
    project.file("../common/inc/inner.h", "").script().fails(&["changed   @common ", "(2 files)"]);

    // Only the tree's digest counts, so a listing that a merge has spoilt is not believed.
    project.file("Operators.lock", lock.replace("inc/inner.h", "inc/other.h"));
    project.script().fails(&["changed   @common "]).never_says("other.h");
}

#[test]
fn verify_fails_until_the_package_holds_the_sibling_headers() {
    let project = with_sibling();
    project.cli(&["verify"]).fails(&["would not hold the tree `common`", "cargo opsmith vendor"]);
    project.manifest("publish = false").cli(&["verify"]).ok().never_says("warning");
    project.manifest("").cli(&["vendor"]).ok();
    project.cli(&["verify"]).ok().never_says("warning");

    std::fs::remove_dir_all(project.outside("common")).unwrap();
    project.script().ok();
}

#[test]
fn verify_fails_if_the_package_would_lack_anything_else() {
    let project = Project::new(&format!("{OPERATOR}\ninclude_dirs = \"inc\"\nexclude = \"old.c\""));
    project.file("a.c", "").file("old.c", "").file("inc/unused.h", "").lock();
    project.cli(&["verify"]).ok();
    for (excluded, cause) in [
        ("inc", "the include folder `inc`"),
        ("old.c", "`old.c` of operator `k` matches no file"),
        ("build.rs", "would leave out 1 file"),
    ] {
        project.manifest(&format!("exclude = [{excluded:?}]")).cli(&["verify"]).fails(&[cause]);
    }
}

//! To a compiler the sandbox looks as the package does: names, links and identity.

use super::{c_project, shell};
use crate::support::{contains, tool};

#[test]
fn a_test_for_a_name_from_a_define_gets_the_packages_answer() {
    let source =
        "#if __has_include(TUNING)\nchar a[] = \"tuned\";\n#else\nchar a[] = \"plain\";\n#endif";
    let project = c_project("defines = 'TUNING=\"../tuning/a.cfg\"'", source);
    project.lock().script().ok();
    assert!(contains(&project.archive("k"), "plain"));
    project.file("tuning/a.cfg", "").script().ok();
    assert!(contains(&project.archive("k"), "tuned"));
    project.remove("tuning/a.cfg").script().ok();
    assert!(contains(&project.archive("k"), "plain"));
}

#[test]
fn a_macro_include_does_not_pass_over_an_unlocked_file() {
    let settings = "include_dirs = \"later\"\nheaders = \"later/v.h\"";
    let project = c_project(settings, "#define NAME \"v.h\"\n#include NAME");
    project.file("later/v.h", "int later;").lock().script().ok();
    project.file("k/v.h", "int beside;").script().fails(&["k/v.h is not locked", "`headers`"]);
}

#[test]
fn an_include_that_leaves_a_linked_folder_is_refused() {
    for include in ["#include \"../x.h\"", "#define UP \"../x.h\"\n#include UP"] {
        let project = c_project("headers = \"k/x.h\"", "#include \"linked/y.h\"");
        project.file("real/inner/y.h", include).file("real/x.h", "int real;").file("k/x.h", "");
        shell(&project, "ln -s ../real/inner k/linked");
        let locked = project.cli(&["lock"]);
        let run = if locked.success { project.script() } else { locked };
        run.fails(&["leaves a linked folder", "real/x.h"]);
    }
}

#[test]
fn an_include_through_a_missing_folder_goes_on_to_the_next() {
    let project = c_project("include_dirs = \"other\"", "#include \"sub/../x.h\"");
    project.file("k/x.h", "char a[] = \"beside\";").file("other/x.h", "char a[] = \"other\";");
    project.file("other/sub/y.h", "").lock().script().ok();
    assert!(contains(&project.archive("k"), "other"));
}

#[test]
fn two_names_are_one_file_exactly_when_they_are_in_the_package() {
    let source =
        "#include \"one/x.h\"\n#include \"two/x.h\"\nchar a[] = { 'n', '=', '0' + __COUNTER__ };";
    let cases = [
        ("clang", "ln -s ../one/x.h k/two/x.h", "n=1"),
        ("gcc", "cp k/one/x.h k/two; touch -d 2001-01-01 k/two/x.h", "n=2"),
        ("gcc", "cp -p k/one/x.h k/two", "n=1"),
    ];
    for (compiler, twin, expected) in cases {
        let mut project = c_project("", source);
        project.file("k/one/x.h", "#pragma once\n#if __COUNTER__\n#endif\n");
        shell(&project, &format!("mkdir k/two; {twin}"));
        project.env("CC", tool(compiler)).lock().script().ok();
        assert!(contains(&project.archive("k"), expected), "{twin}");
    }
}

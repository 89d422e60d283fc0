//! The `opencl` back end, on clang and PoCL.

mod program;

use opsmith::opencl::Log;
use opsmith::tool::Goal;
use serde_json::json;

use crate::support::{Project, tool};

const KERNEL: &str = "kernel void fill(global int *out) { *out = VALUE; }\n";

fn with_program(settings: &str, source: impl AsRef<[u8]>) -> Project {
    tool("clang");
    let project = Project::new(&format!(
        "[operator.k]\nbackend = \"opencl\"\nsources = \"*.cl\"\n{settings}"
    ));
    project.file("a.cl", source).lock();
    project
}

fn source(project: &Project) -> String {
    project.read(project.operator("k")["modules"][0].as_str().unwrap())
}

#[test]
fn the_template_runs_on_pocl_and_an_error_three_includes_deep_has_its_own_line() {
    let mut project = Project::from_template("opencl");
    let (driver_cache, no_drivers) = (project.outside("pocl"), project.outside("no-drivers"));
    project.env("POCL_CACHE_DIR", driver_cache).env("OCL_ICD_VENDORS", "pocl.icd");
    let run = project.cargo(&["run"]).ok().never_says("warning");
    run.says(&["all 10000 results from ", "agree with the CPU"]);

    const PLACE: &str = "kernels/math/real.h:3:9";
    project.edit("kernels/math/real.h", "float", "flaot").lock();
    project.cargo(&["build"]).fails(&[&format!("{PLACE}: error: unknown type name 'flaot'")]);

    project.env("OPSMITH_OPENCL_CC", "off").cargo(&["build"]).ok();
    let driver = project.cargo(&["run", "--quiet"]).fails(&[PLACE]);
    let log = Log::new("", driver.stderr.split_once("build log: ").unwrap().1).to_string();
    assert!(log.contains(&format!("{PLACE}: error: unknown type name 'flaot'")), "{log}");

    project.env("OCL_ICD_VENDORS", no_drivers).cargo(&["run"]).ok().says(&["no OpenCL device"]);
}

#[test]
fn the_check_is_cached_with_its_warnings_until_an_input_changes() {
    let project = with_program("opencl.headers.\"v.h\" = '#include \"deep/value.h\"'", "");
    project.file("a.cl", format!("#include <v.h>\n{KERNEL}"));
    project.file("deep/value.h", "#define VALUE 1\n#warning provisional").lock();
    for built in [1, 0] {
        project.script().ok().says(&["cargo:warning=deep/value.h:2:2: warning: provisional"]);
        assert_eq!(project.built().len(), built);
        assert!(project.operator("k")["checked_by"].as_str().unwrap().contains("clang version"));
    }

    project.edit("deep/value.h", "VALUE 1", "VALUE one");
    project.script().fails(&["differs from Operators.lock", "deep/value.h"]);
    project.lock().script().fails(&["a.cl:2:44: error: use of undeclared identifier 'one'"]);

    project.edit("deep/value.h", "VALUE one", "VALUE 1");
    project.edit("Operators.toml", "backend", "opencl.flags = \"-Werror\"\nbackend").lock();
    project.script().fails(&["deep/value.h:2:2: error: provisional"]);
}

#[test]
fn the_receipt_says_when_nothing_checked_the_program() {
    let assert_unchecked = |project: &Project, why: &str| {
        project.script().ok();
        let operator = project.operator("k");
        assert_eq!(operator["checked_by"], json!(null));
        assert_eq!(operator["notes"], json!([format!("no OpenCL C compiler checked it: {why}")]));
        assert!(source(project).contains("not OpenCL C"));
    };
    assert_unchecked(
        &with_program("opencl.check = false", "not OpenCL C"),
        "the plan has `opencl.check = false`",
    );
    let mut project = with_program("", "not OpenCL C");
    assert_unchecked(
        project.env("PATH", "/nowhere"),
        "there is no clang, or OPSMITH_OPENCL_CC is `off`",
    );
    project
        .env("OPSMITH_OPENCL_CC", "clnag")
        .script()
        .fails(&["=clnag is no program", "or to `off`"]);
    assert_unchecked(project.env("DOCS_RS", "1"), "this build compiles nothing");
}

#[test]
fn explain_writes_nothing_and_pack_passes_it_over() {
    let project = with_program("defines = \"VALUE=1\"", KERNEL);
    let explained = project.explanation();
    assert_eq!(explained["operators"][0]["units"][0]["state"], "stale");
    assert!(!project.out_dir().exists());
    assert!(project.pipeline(Goal::Pack { carries_runtime: false }).unwrap().bundles.is_empty());
}

#[test]
fn the_plan_reaches_the_program_as_text() {
    let project = with_program(
        r#"defines = ['VALUE=TWICE(ON)', 'TWICE(x)=(2 * x)', 'SLASH=\', 'ON']
        opencl = { std = "CL2.0", flags = "-cl-mad-enable" }
        when = [{ target_os = "linux", flags = "-w" }]"#,
        format!("{KERNEL}_Static_assert(VALUE == 2 && __OPENCL_C_VERSION__ == 200, \"\");"),
    );
    project.edit("Operators.toml", "\"*.cl\"", "\"**/*.cl\"");
    project.file("odd ??/{b}#.cl", "// \"# \u{202e}\nconstant char name[] = __FILE__;").lock();
    project.main("print!(\"{} {}\", k::OPTIONS, k::SOURCE);").cargo(&["run"]).ok().says(&[
        "-cl-std=CL2.0 -cl-mad-enable -w",
        r#"#line 1 "odd \?\?/{b}#.cl""#,
        "// \"# \u{202e}",
    ]);
}

#[test]
fn crlf_a_byte_order_mark_and_latin_1_change_only_comments() {
    let flat = |bytes: &[u8]| {
        let project = with_program("", bytes);
        project.script().ok();
        source(&project)
    };
    assert_eq!(
        flat(b"\xef\xbb\xbf#pragma once\r\n// caf\xe9\r\nconstant int \\\r\nx = 1;\r\n"),
        flat(b"#pragma once\n// caf?\nconstant int \\\nx = 1;\n").replace('?', "\u{fffd}")
    );
}

#[test]
fn a_file_outside_the_lock_is_never_read() {
    let project = with_program("", "");
    let outside = project.outside("outside.h");
    project.file(&outside, "").file("a.cl", format!("\n#include {outside:?}")).lock();
    project.script().fails(&["cannot find the file", "--> a.cl:2", "operator `k`"]);
}

#[test]
fn it_is_chosen_among_alternatives_and_wgsl_needs_its_feature() {
    let mut project = with_program("provides = \"m\"", "");
    let shader = "[operator.w]\nbackend = \"wgsl\"\nsources = \"w.wgsl\"\nprovides = \"m\"";
    project.edit("Operators.toml", "[operator.k]", &format!("{shader}\n[operator.k]"));
    project.file("w.wgsl", "@compute @workgroup_size(1) fn main() {}").lock();
    for skip in ["0", "1"] {
        project.env("OPSMITH_SKIP", skip).unset("OPSMITH_SELECT").script().ok();
        assert_eq!(project.operator("m")["backend"], "opencl");
        project.env("OPSMITH_SELECT", "wgsl").script().fails(&["features = [\"wgsl\"]"]);
    }
    for (vulkan, backend) in [("1.3", "wgsl"), ("none", "opencl")] {
        project
            .unset("OPSMITH_SELECT")
            .env("OPSMITH_VULKAN", vulkan)
            .pipeline(Goal::Build)
            .unwrap();
        assert_eq!(project.operator("m")["backend"], backend);
    }
}

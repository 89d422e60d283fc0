//! The `wgsl` back end, on spirv-val and lavapipe.
//!
//! Only the template is built by Cargo. The rest runs in this process, which has naga already.

mod metal;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use opsmith::tool::Goal;
use serde_json::Value;

use crate::support::{Project, Run, tool};

const EMPTY_KERNEL: &str = "@compute @workgroup_size(1) fn main() {}";

/// A crate whose operator `k` has `settings` and the source `a.wgsl`. It is not locked yet.
fn with_shader(settings: &str, source: impl AsRef<[u8]>) -> Project {
    let project = Project::new(&format!(
        "[operator.k]\nbackend = \"wgsl\"\nsources = \"*.wgsl\"\n{settings}"
    ));
    project.file("a.wgsl", source);
    project
}

#[derive(Debug, PartialEq)]
struct Translated {
    msl: String,
    spirv: Vec<u8>,
}

impl Project {
    /// Locks and builds, and holds the SPIR-V against its validator.
    #[track_caller]
    fn translate(&self) -> Translated {
        self.lock().pipeline(Goal::Build).unwrap();
        let files = &self.receipt()["operators"][0]["modules"];
        let [msl, spirv] = [0, 1].map(|index| files[index].as_str().unwrap());
        Run::of(Command::new(tool("spirv-val")).args(["--target-env", "vulkan1.2", spirv])).ok();
        Translated { msl: self.read(msl), spirv: fs::read(spirv).unwrap() }
    }

    /// Asserts that locking or building fails with each of `phrases`.
    #[track_caller]
    fn assert_refused(&self, phrases: &[&str]) {
        let locked = self.cli(&["lock"]);
        let stderr = match locked.success {
            true => self.pipeline(Goal::Build).err().expect("it was built").to_string(),
            false => locked.stderr,
        };
        Run { success: false, stdout: String::new(), stderr }.fails(phrases);
    }

    /// Runs `body` as a program over the code that the last build generated.
    #[track_caller]
    fn host(&self, body: &str) -> Run {
        let program = self.main(body).outside("host");
        let mut rustc = self.command(tool("rustc"));
        rustc.args(["--edition=2024", "-Dwarnings", "src/main.rs", "-o"]).arg(&program);
        Run::of(rustc.env("OUT_DIR", self.out_dir())).ok();
        Run::of(&mut self.command(program)).ok()
    }
}

#[test]
fn the_template_runs_on_lavapipe_and_its_spirv_is_the_same_in_dev_and_release() {
    let mut project = Project::from_template("wgsl");
    let lavapipe = "/usr/share/vulkan/icd.d/lvp_icd.x86_64.json";
    project.env("VK_ICD_FILENAMES", lavapipe).env("MESA_SHADER_CACHE_DISABLE", "true");
    // All that `--release` changes for naga and opsmith, without compiling everything else again.
    let as_in_release =
        "[profile.dev.package]\nnaga.debug-assertions = false\nopsmith.debug-assertions = false";
    project.file(".cargo/config.toml", format!("{as_in_release}\nash.debug = false"));
    let run = project.cargo(&["run", "--message-format=json-render-diagnostics"]).ok();
    let run = run
        .says(&["all 100000 results from llvmpipe", "agree with the CPU"])
        .never_says("warning:");

    let messages: Vec<Value> = run.stdout.lines().flat_map(serde_json::from_str).collect();
    let naga = messages.iter().find(|message| message["target"]["name"] == "naga").unwrap();
    assert_ne!(naga["profile"]["debug_assertions"], cfg!(debug_assertions));
    let out_dir = messages.iter().rev().find_map(|message| {
        message["out_dir"].as_str().filter(|dir| dir.contains(&project.name)).map(PathBuf::from)
    });
    let in_release = fs::read(out_dir.unwrap().join("opsmith/modules/saxpy/program.spv")).unwrap();
    assert_eq!(project.translate().spirv, in_release);

    project.env("VK_ICD_FILENAMES", "/nowhere").cargo(&["run"]).ok().says(&["no Vulkan device"]);
}

#[test]
fn naga_is_absent_without_the_feature() {
    let project = with_shader("", EMPTY_KERNEL);
    project.cargo(&["tree"]).ok().says(&["opsmith v"]).never_says("naga v");
}

#[test]
fn the_lock_is_the_same_without_the_feature() {
    let settings = "metal.inline_samplers.s.lod_clamp = [0, 1.5]\nspirv.lang_version = \"1.4\"\nwgsl.overrides.n = 2";
    let mut project = with_shader(settings, EMPTY_KERNEL);
    let (with_feature, name) = (project.lock().read("Operators.lock"), project.name.clone());
    project.env("OPSMITH_RELOCK", name).remove("Operators.lock");
    project.script().fails(&["needs opsmith's `wgsl` feature"]);
    assert_eq!(project.read("Operators.lock"), with_feature);
    assert!(with_feature.contains("lod_clamp = [0, 1.5]"));
}

#[test]
fn errors_name_their_file_and_line() {
    for (second, phrases) in [
        ("\nconst x = y;", &["no definition in scope for identifier: `y`", "b.wgsl:2:11"][..]),
        ("\n\nfn main() {}", &["redefinition of `main`", "a.wgsl:1:32", "b.wgsl:3:4"]),
        ("\nvar<storage> unbound: u32;", &["invalid WGSL", "b.wgsl:2:1"]),
        ("fn f() -> u32 {\n  return 1u;", &["invalid WGSL", "b.wgsl:"]),
    ] {
        with_shader("", EMPTY_KERNEL).file("b.wgsl", second).assert_refused(phrases);
    }
    with_shader("", "").assert_refused(&["no entry point", "operator `k`"]);
    let array =
        "enable wgpu_binding_array;\n@group(0) @binding(0) var all: binding_array<sampler, 2>;";
    with_shader("", format!("{array}{EMPTY_KERNEL}"))
        .assert_refused(&["`binding_array`", "a.wgsl:2:"]);
}

#[test]
fn deep_statements_translate_or_end_at_a_limit() {
    let with_body = |body: String| {
        let rule = "-".repeat(3000);
        let function = format!("// {rule}\n/* /**/ {rule} */ fn f(x: u32) -> u32 {{ {body} x; }}");
        with_shader("", format!("{EMPTY_KERNEL}{function}"))
    };
    with_body(format!("_ = array({}); return", "-1.5,".repeat(2000))).translate();
    with_body(format!("return {}", "x+".repeat(1990))).translate();
    for chain in ["x+", "if x == 1 {} else "] {
        with_body(chain.repeat(100_000))
            .assert_refused(&["more than 2000 operations", "a.wgsl:2:"]);
    }
    with_body(format!("return {}", "(".repeat(100_000))).assert_refused(&["invalid WGSL"]);
}

#[test]
fn crlf_a_byte_order_mark_and_latin_1_change_nothing() {
    let odd = [b"\xef\xbb\xbf// caf\xe9 \x85 x\r\n", EMPTY_KERNEL.as_bytes(), b"\r\n"].concat();
    assert_eq!(with_shader("", odd).translate(), with_shader("", EMPTY_KERNEL).translate());
}

#[test]
fn overrides_take_their_values_from_the_plan() {
    let source = "@id(7) override width: u32; override height = 2u; override tall = false;
        @compute @workgroup_size(width, height, select(1, 3, tall)) fn main() {}";
    let project = with_shader("wgsl.overrides = { width = 8, tall = true }", source);
    project.translate();
    project.host("assert_eq!(k::entry_point::MAIN.workgroup_size, [8, 2, 3]);");
    with_shader("", source).assert_refused(&["Missing value", "`wgsl.overrides`"]);
    with_shader("wgsl.overrides.widht = 8", source)
        .assert_refused(&["Operators.toml:5", "mean `width`"]);
    with_shader("wgsl.overrides.width = 2.9", source)
        .assert_refused(&["Operators.toml:5", "a whole number, since `width`"]);
}

#[test]
fn subgroups_need_a_version_that_has_them() {
    let source = "@group(0) @binding(0) var<storage, read_write> x: u32;
        @compute @workgroup_size(64) fn main() { x = subgroupAdd(x); }";
    with_shader("metal.lang_version = \"2.1\"", source).translate();
    for setting in ["spirv.lang_version = \"1.2\"", "metal.lang_version = \"1.2\""] {
        with_shader(setting, source).assert_refused(&["a.wgsl:2:", "for subgroups, raise"]);
    }
}

#[test]
fn spirv_options_change_the_spirv_alone() {
    let usual = with_shader("", metal::CHECKED).translate();
    for setting in [
        "lang_version = \"1.0\"",
        "bounds_check_policies.buffer = \"unchecked\"",
        "zero_initialize_workgroup_memory = false",
        "force_loop_bounding = false",
        "emit_int_div_checks = false",
    ] {
        let changed = with_shader(&format!("spirv.{setting}"), metal::CHECKED).translate();
        assert!(changed.spirv != usual.spirv && changed.msl == usual.msl, "{setting}");
    }
}

#[test]
fn a_skipped_build_has_the_same_code_explain_writes_nothing_and_pack_passes_it_over() {
    let project = with_shader("", EMPTY_KERNEL);
    let explained = project.lock().explanation();
    assert_eq!(explained["operators"][0]["checked_by"], "naga");
    assert!(!project.out_dir().exists());
    let code = |goal| {
        assert!(project.pipeline(goal).unwrap().bundles.is_empty());
        project.read(project.out_dir().join("operators.rs"))
    };
    assert_eq!(code(Goal::Skip), code(Goal::Build));
    code(Goal::Pack { carries_runtime: false });
}

//! `build`, `explain` and `progress`.

use std::time::{Duration, SystemTime};

use opsmith::tool::files;
use serde_json::{Value, json};

use super::{Background, COMMAND, KERNEL, c_project, names, report, wait_until};
use crate::support::{Project, Run, nvcc, tool};

#[test]
fn cargo_build_starts_no_compiler_after_the_commands_build() {
    let plan = "[operator.k]\nsources = [\"a.cu\", \"host.c\"]\n\
                [[operator.k.when]]\nfeature = \"inner\"\ndefines = \"FAST\"";
    let mut project = Project::new(plan);
    project.manifest("[features]\nouter = [\"inner\"]\ninner = []");
    project.file("a.cu", KERNEL).file("host.c", "int host;\n").lock();
    project.file(".cargo/config.toml", "[env]\nOPSMITH_ARCH = \"86\"\nCFLAGS = \"-fno-common\"\n");
    project.unset("OPSMITH_ARCH");
    project
        .cli(&["build", "-F", "outer", "-j1"])
        .ok()
        .says(&["2 units built, 0 reused, for sm_86"]);

    let messages = project.cargo(&["build", "-F", "outer", "--message-format=json"]).ok().stdout;
    let mut messages = messages.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let script = messages.rfind(|message| message["reason"] == "build-script-executed").unwrap();
    project.env("OUT_DIR", script["out_dir"].as_str().unwrap());
    assert_eq!(project.units().len(), 2);
    assert!(project.built().is_empty() && project.steps().is_empty());
}

#[test]
fn features_and_cargos_configuration_reach_the_pipeline() {
    let when =
        |feature| format!("[[operator.k.when]]\nfeature = \"{feature}\"\ncfg = \"{feature}\"\n");
    let mut project = c_project(&(when("usual") + &when("extra")));
    project.manifest("[features]\ndefault = [\"usual\"]\nusual = []\nextra = []");
    let cfgs = |flags: &[&str]| {
        report(&project, &[&["explain"], flags].concat())["operators"][0]["cfg"].clone()
    };
    assert_eq!(cfgs(&[]), json!(["usual"]));
    assert_eq!(cfgs(&["--no-default-features", "--features", "extra"]), json!(["extra"]));
    assert_eq!(cfgs(&["--all-features"]).as_array().unwrap().len(), 2);
    project.cli(&["build", "-F", "extar"]).fails(&["no feature `extar`", "did you mean `extra`"]);
    project.cli(&["build", "--target", "z80"]).fails(&["z80", "check the target's name"]);

    project.file(project.outside(".cargo/config.toml"), "[env]\nOPSMITH_JOBS = \"far\"\n");
    project.cli(&["explain"]).fails(&["OPSMITH_JOBS=far"]);
    project.file(".cargo/config.toml", "[env]\nOPSMITH_JOBS = \"near\"\n");
    project.cli(&["explain"]).fails(&["OPSMITH_JOBS=near"]);
    assert_eq!(report(project.env("OPSMITH_JOBS", "1"), &["explain"])["jobs"], 1);
    project.remove("../.cargo/config.toml");
    project
        .file(".cargo/config.toml", "[env]\nOPSMITH_JOBS = { value = \"forced\", force = true }\n");
    project.cli(&["explain"]).fails(&["OPSMITH_JOBS=forced"]);

    project.file(".cargo/config.toml", "[build]\ntarget = \"x86_64-unknown-linux-musl\"\n");
    assert_eq!(
        report(project.env("CC", "gcc"), &["explain"])["target"],
        "x86_64-unknown-linux-musl"
    );
}

#[test]
fn a_static_c_runtime_does_not_part_the_command_from_the_build_script() {
    let mut project = c_project("");
    project.env("RUSTFLAGS", "-C target-feature=+crt-static").cli(&["build"]).ok();
    project.env("CARGO_CFG_TARGET_FEATURE", "crt-static").script().ok();
    assert!(project.units().len() == 2 && project.built().is_empty());
}

#[test]
fn a_failed_or_unshared_build_says_so() {
    let mut project = c_project("");
    project.env("OPSMITH_CACHE", "off").cli(&["build"]).ok().says(&["will compile all this again"]);
    project.file("k/b.c", "int broken(void) { return nope; }\n");
    project.cli(&["build"]).fails(&["differs from Operators.lock"]);
    project.lock().cli(&["build"]).fails(&["k/b.c:1", "nope", "cannot compile k/b.c"]);
}

#[test]
fn explain_names_the_header_or_flag_behind_a_rebuild() {
    let project = c_project("");
    project.cli(&["explain"]).ok().says(&["would build   k/a.c   it has not been built before"]);
    project.script().ok();
    project.edit("k/value.h", "41", "42").lock();
    project
        .cli(&["explain"])
        .ok()
        .says(&["would build   k/a.c   k/value.h changed", "cached        k/b.c"]);

    project.script().ok();
    let explained = report(&project, &["explain"]);
    assert_eq!(explained["last_build"]["operators"][0]["units"][0]["reason"], "k/value.h changed");
    assert!(
        explained["operators"][0]["units"][0]["command"]
            .as_array()
            .unwrap()
            .contains(&json!("k/a.c"))
    );
    project
        .cli(&["explain"])
        .ok()
        .says(&["The last build that compiled", "k/value.h changed"])
        .never_says("would build");

    project.edit("Operators.toml", "backend", "defines = \"FAST\"\nbackend").lock();
    project.cli(&["explain", "b.c"]).ok().says(&["-DFAST added", "-c k/b.c"]).never_says("k/a.c");
    project.cli(&["explain", "zzz"]).fails(&["no unit's path contains `zzz`"]);
}

#[test]
fn explain_says_why_these_architectures() {
    let mut project = Project::with_kernel("architecture.supported = \">=80\"", KERNEL);
    project.env("OPSMITH_ARCH", "75,90").cli(&["explain"]).ok().says(&[
        "code for sm_90, compute_90, from OPSMITH_ARCH",
        "supports >=80, so it is not built for",
        "found through CUDA_HOME",
    ]);
}

#[test]
fn watch_relocks_and_rebuilds_and_outlives_errors() {
    let project = c_project("");
    let watch = Background::start(
        project.command(COMMAND).args(["build", "--watch"]),
        project.outside("log"),
    );
    watch.wait_for("Watching");
    project.edit("k/value.h", "41", "nope");
    watch.wait_for("cannot compile k/a.c");
    project.edit("k/value.h", "nope", "43");
    watch.wait_for("1 unit built, 1 reused");
    project.edit("Operators.toml", "sources", "sorces");
    watch.wait_for("did you mean `sources`");
    project.edit("Operators.toml", "sorces", "sources").file("k/c.c", "int third;\n");
    watch.wait_for("1 unit built, 2 reused");
    project.cli(&["verify"]).ok();
}

#[test]
fn progress_shows_a_running_build_script_and_not_a_dead_one() {
    let mut project = c_project("");
    let gate = project.outside("gate");
    project.file(&gate, "");
    let held = format!(
        "case \"$*\" in *k/a.c*) while [ -e '{}' ]; do sleep 0.1; done;; esac\nexec gcc \"$@\"",
        gate.display()
    );
    let compiler = project.stand_in("bin/held-cc", &held);
    project.env("CC", compiler).env("TERM", "xterm");
    project.cli(&["progress", "--once"]).ok().says(&["no build is compiling"]);

    let build = Background::start(&mut project.script_command(), project.outside("build.log"));
    let running = || report(&project, &["progress"])["builds"].clone();
    wait_until("the unit is shown", || running()[0]["running"].to_string().contains("k/a.c"));
    let mut terminal = project.command(tool("script"));
    terminal
        .args(["-qfec", &format!("exec '{COMMAND}' progress"), "/dev/null"])
        .stdin(std::process::Stdio::piped());
    Background::start(&mut terminal, project.outside("terminal.log")).wait_for("k/a.c");

    drop(build);
    let left = files::entries(&project.outside("cache/progress"));
    assert!(!left.is_empty());
    left.iter().for_each(|file| {
        files::set_modified(file, SystemTime::now() - Duration::from_secs(6)).unwrap()
    });
    assert_eq!(running(), json!([]));
}

#[test]
fn clangd_understands_the_kernels() {
    let source = "#include <cuda_fp16.h>\n#include \"width.cuh\"\n\
                  static_assert(sizeof(NAME) == 4);\n\
                  __global__ void fill(__half* x) { x[threadIdx.x] = __float2half(WIDTH); }\n\
                  void launch(__half* x) { fill<<<1, WIDTH>>>(x); }\n";
    let mut project = Project::new(
        "[operator.k]\nsources = \"a.cu\"\ninclude_dirs = \"inc\"\ndefines = 'NAME=\"a,$\"'",
    );
    project.file("a.cu", source).file("inc/width.cuh", "#define WIDTH 32\n").lock();
    // The database must be there even when the build fails, which also saves this test a compile.
    let refusing =
        format!("case \"$*\" in *a.cu*) exit 1;; esac\nexec '{}' \"$@\"", nvcc().display());
    let launcher = project.stand_in("bin/refusing", &refusing);
    project
        .env("OPSMITH_LAUNCHER", launcher)
        .cli(&["build", "--compile-commands"])
        .fails(&["Wrote compile_commands.json"]);
    Run::of(project.command(tool("clangd-19")).args(["--check=a.cu", "--check-locations=false"]))
        .ok()
        .says(&[" 0 errors"]);

    project.file("compile_commands.json", "[{\"file\": \"from-cmake.cu\"}]");
    project.cli(&["build", "--compile-commands"]).fails(&["opsmith did not write it"]);
    assert!(project.read("compile_commands.json").contains("from-cmake"));
}

#[test]
fn compile_commands_follow_a_relock() {
    let mut project = c_project("");
    let name = project.name.clone();
    project.env("OPSMITH_RELOCK", name).file("k/new.c", "");
    project.cli(&["build", "--compile-commands"]).ok();
    assert!(project.read("compile_commands.json").contains("k/new.c"));
}

#[test]
fn build_reports_its_receipt_as_json() {
    let project = c_project("");
    assert_eq!(names(&report(&project, &["build"])["operators"][0]["units"]), ["k/a.c", "k/b.c"]);
    project.cli(&["build"]).ok().says(&["0 units built, 2 reused"]);
}

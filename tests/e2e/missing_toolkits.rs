//! Plans that go on when the toolkit is missing, or cannot build every architecture.

use serde_json::json;

use crate::support::{Project, toolkit};

#[test]
fn an_optional_operator_is_left_out_until_a_toolkit_appears() {
    let settings = "toolkit.optional = true\narchitecture.fallback = '80'\noutput = 'ptx'";
    let mut project = Project::with_kernel(settings, "");
    project.unset("CUDA_HOME").unset("OPSMITH_ARCH").main("println!(\"built: {}\", cfg!(has_k));");
    let warning = "`k` is left out, because no cuda toolkit was found";
    project.cargo(&["run"]).ok().says(&["built: false", warning]);
    project.cargo(&["build", "-v"]).ok().says(&[&format!("Fresh {}", project.name)]);

    let installed = project.outside("data/opsmith/toolkits/13.0");
    std::os::unix::fs::symlink(toolkit(), installed).unwrap();
    project.cargo(&["run"]).ok().says(&["built: true"]).never_says(warning);
}

#[test]
fn only_a_missing_toolkit_leaves_an_optional_operator_out() {
    let mut project =
        Project::with_kernel("toolkit.optional = true\narchitecture.fallback = 'all'", "broken");
    project.script().fails(&["a.cu"]);
    project.env("CUDA_HOME", "/nowhere").script().fails(&["does not lead to nvcc"]);

    project.unset("CUDA_HOME").script().ok();
    assert_eq!(project.operator("k")["origin"], "left out");
    project.unset("OPSMITH_ARCH").script().ok();
    project.env("OPSMITH_SELECT", "cuda").script().fails(&["no CUDA toolkit was found"]);
}

/// The architectures that a build of the operator `k` would be for.
fn architectures(project: &Project) -> serde_json::Value {
    project.explanation()["operators"][0]["architectures"].clone()
}

#[test]
fn a_fallback_skips_what_this_nvcc_cannot_build() {
    let mut project = Project::with_kernel("architecture.fallback = [30, 80, 990]", "");
    project.stand_in("bin/nvidia-smi", "exit 1");
    // No GPU of this machine says anything about another target.
    project.unset("OPSMITH_ARCH").env("HOST", "x86_64-unknown-linux-musl");
    assert_eq!(architectures(&project), json!(["sm_80"]));
    let notes = project.explanation()["operators"][0]["notes"].to_string();
    assert!(notes.contains("not built for 30, 990 of `architecture.fallback`"), "{notes}");

    let mut build = opsmith::Build::new();
    for (name, value) in project.script_command().get_envs() {
        build = build.env(name, value.unwrap_or_default());
    }
    assert_eq!(build.selected_architectures("k").unwrap(), ["80".parse().unwrap()]);

    project.edit("Operators.toml", "80, ", "").lock().script().fails(&["990 is too new"]);
    project.env("OPSMITH_ARCH", "30,80").script().fails(&["30 was removed"]);
}

#[test]
fn specific_takes_a_range_or_a_list() {
    let mut project = Project::with_kernel("", "");
    project.env("OPSMITH_ARCH", "80,90");
    for (specific, built) in [
        ("true", "sm_90a"),
        ("false", "sm_90"),
        ("'>=90, <100'", "sm_90a"),
        ("'>=100'", "sm_90"),
        ("[90, 120]", "sm_90a"),
    ] {
        project.plan(&format!(
            "[defaults]\narchitecture.specific = [90]\n\
             [operator.k]\nsources = 'kernels/a.cu'\narchitecture.specific = {specific}"
        ));
        assert_eq!(architectures(project.lock()), json!(["sm_80", built]), "{specific}");
    }
}

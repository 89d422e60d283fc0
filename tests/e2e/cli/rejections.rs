//! `select`: each reason against a candidate, from a case that gives it.

use opsmith::resolver::{
    Candidate, CandidateRejection, CudaProfile, HostProfile, Needs, Prebuilt, Version, resolve,
};
use opsmith::tool::Lock;
use opsmith::tool::testing::manifest_of;
use serde_json::Value;

use super::bundles::pack;
use super::{KERNEL, c_project, report};
use crate::support::{Project, cuda_version, tool};

/// The first candidate that `is_wanted`, as `select` judges it with `flags`.
fn verdict(project: &Project, flags: &[&str], is_wanted: impl Fn(&Value) -> bool) -> Value {
    let run = project.cli(&[&["select", "--json"], flags].concat());
    let json: Value =
        serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.text()));
    json["modules"][0]["candidates"]
        .as_array()
        .unwrap()
        .iter()
        .find(|each| is_wanted(each))
        .unwrap()
        .clone()
}

/// The names of a verdict's rejections.
fn reasons(verdict: &Value) -> String {
    let name = |reason: &Value| match reason {
        Value::Object(variant) => variant.keys().next().unwrap().clone(),
        unit => unit.as_str().unwrap().to_owned(),
    };
    verdict["rejections"].as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" ")
}

fn bundle(project: &Project, flags: &[&str]) -> Value {
    verdict(project, flags, |candidate| candidate["is_prebuilt"] == true)
}

/// The bundle's verdict on the machine that `description` describes.
fn bundle_on(project: &Project, description: &str) -> Value {
    bundle(project.file("../host", description), &["--host", "../host"])
}

#[test]
fn a_bundle_is_for_one_plan_and_one_set_of_features() {
    let mut project = c_project(
        "bindings = \"k/api.h\"\n[[operator.k.when]]\nfeature = \"wide\"\ndefines = \"WIDE\"",
    );
    project.manifest("[features]\nwide = []\nunrelated = []");
    let file = pack(&project, &[]);
    assert_eq!(reasons(&bundle(&project, &["-F", "unrelated"])), "");
    assert_eq!(reasons(&bundle(&project, &["-F", "wide"])), "FeatureMismatch");
    assert_eq!(reasons(&bundle(project.env("OPSMITH_SELECT", "source"), &[])), "SelectionMismatch");
    project.env("OPSMITH_SELECT", "prebiult").cli(&["select"]).fails(&["did you mean `prebuilt`"]);
    project.unset("OPSMITH_SELECT");
    assert_eq!(
        reasons(&bundle(project.file(&file, "a pointer that git-lfs left"), &[])),
        "BundleDamaged"
    );
    assert_eq!(reasons(&bundle(project.remove(file.to_str().unwrap()), &[])), "BundleMissing");
    assert_eq!(reasons(&bundle(project.edit("k/value.h", "41", "42").lock(), &[])), "PlanMismatch");
    assert_eq!(
        reasons(&bundle(project.edit("k/api.h", "void", "int").lock(), &[])),
        "PlanMismatch AbiMismatch"
    );
}

#[test]
fn a_bundle_is_for_one_target_and_its_system_libraries() {
    let project = c_project("");
    project.file("k/c.cpp", "").edit("Operators.toml", "k/*.c", "k/*.c*").lock();
    pack(&project, &[]);
    let cases = [
        ("target = \"x86_64-unknown-linux-musl\"", "TargetTripleMismatch"),
        ("target = \"aarch64-unknown-linux-gnu\"", "ArchMismatch TargetTripleMismatch"),
        ("{\"target\": \"x86_64-pc-windows-msvc\"}", "OsMismatch TargetTripleMismatch"),
        ("glibc = \"2.17\"\nlibstdcxx = \"4\"", "GlibcTooOld CppRuntimeTooOld"),
    ];
    for (description, expected) in cases {
        assert_eq!(reasons(&bundle_on(&project, description)), expected);
    }
    let every_reason = [
        "nothing can provide `k`",
        "needs glibc",
        "needs the libstdc++",
        "k (cpu, from source)",
        "were not found",
    ];
    project.cli(&["select", "--host", "../host"]).fails(&every_reason);
    project
        .file("../host", "glbic = \"2.17\"")
        .cli(&["select", "--host", "../host"])
        .fails(&["unknown field `glbic`"]);

    let own = report(&project, &["select"])["modules"][0]["host"].to_string();
    assert_eq!(reasons(&bundle_on(&project, &own)), "");
    project
        .cli(&["select"])
        .ok()
        .says(&["chosen   cpu   prebuilt, native", "usable   cpu   source"]);
}

#[test]
fn a_cuda_bundle_needs_its_gpus_runtime_and_driver() {
    let project = Project::with_kernel("", KERNEL);
    pack(&project, &["--no-cudart"]);
    let built_with: Version = cuda_version().parse().unwrap();
    let on = |gpus: &str, toolkit: Version, driver: Version| {
        bundle_on(
            &project,
            &format!("[cuda]\ngpus = {gpus}\ntoolkit = \"{toolkit}\"\ndriver = \"{driver}\""),
        )
    };
    for (gpu, fit) in [("8.0", "native"), ("8.6", "compatible"), ("9.0", "ptx")] {
        let verdict = on(&format!("[{gpu:?}]"), built_with, built_with);
        assert_eq!(
            (reasons(&verdict), verdict["fit"].as_str().unwrap().to_lowercase()),
            (String::new(), fit.into())
        );
    }
    let earlier = Version::new(built_with.major - 1, 8);
    assert_eq!(reasons(&on("[]", built_with, built_with)), "CudaProfileMissing");
    assert_eq!(
        reasons(&on("[\"7.5\", \"8.0\"]", built_with, built_with)),
        "CudaGpuArchUnsupported"
    );
    assert_eq!(
        reasons(&on("[\"8.0\"]", earlier, earlier)),
        "CudaToolkitMajorMismatch CudaDriverTooOld"
    );
    assert_eq!(reasons(&bundle_on(&project, "cuda.gpus = [\"8.0\"]")), "BackendNotSupported");

    // No toolkit here is a later release of another's major, so the manifest says that one was.
    let mut manifest = manifest_of(&Lock::load(&project.root).unwrap().bundles[0]).unwrap();
    let required = Version::new(built_with.major, built_with.minor + 2);
    manifest.toolkit = Some(required);
    let mut cuda = CudaProfile::default();
    (cuda.gpus, cuda.toolkit) = (vec!["8.0".parse().unwrap()], Some(built_with));
    let mut host = HostProfile::default();
    (host.os, host.arch) = (manifest.os.clone(), manifest.arch.clone());
    host.target.clone_from(&manifest.target);
    (host.backends, host.cuda) = (vec![manifest.backend], Some(cuda));
    let needs = Needs::new(manifest.backend, manifest.plan_digest);
    let candidate = Candidate::new("newer".into(), needs, Some(Prebuilt::new(manifest)));
    assert_eq!(
        resolve(&[candidate], &host)[0].rejections,
        [CandidateRejection::CudaToolkitTooOld { required, found: built_with }]
    );
}

#[test]
fn a_rocm_bundle_needs_its_very_gpu() {
    let mut project = Project::new("[operator.k]\nbackend = \"rocm\"\nsources = \"a.hip\"");
    project.file("a.hip", format!("#include <hip/hip_runtime.h>\n{KERNEL}")).lock();
    pack(project.env("HIPCC", tool("hipcc")).env("OPSMITH_ARCH", "gfx90a"), &[]);
    let on = |gpus: &str| {
        reasons(&bundle_on(&project, &format!("backends = [\"rocm\"]\nrocm.gpus = {gpus}")))
    };
    assert_eq!(on("[\"gfx90a\"]"), "");
    assert_eq!(on("[\"gfx1030\"]"), "RocmGpuArchUnsupported");
    assert_eq!(on("[]"), "RocmProfileMissing");
}

#[test]
fn a_shader_yields_to_the_cpu_where_there_is_no_vulkan_device() {
    let project = c_project("");
    project.edit("Operators.toml", "[operator.k]", "[operator.shader]\nprovides = \"k\"\nbackend = \"wgsl\"\nsources = \"a.wgsl\"\n[operator.k]");
    project.file("a.wgsl", "@compute @workgroup_size(1) fn main() {}\n").lock();
    let on = |more: &str| {
        project.file("../host", format!("backends = [\"wgsl\", \"cpu\"]\n{more}"));
        reasons(&verdict(&project, &["--host", "../host"], |candidate| candidate["id"] == "shader"))
    };
    assert_eq!(on(""), "VulkanProfileMissing");
    assert_eq!(on("vulkan.api = \"1.3\""), "");
}

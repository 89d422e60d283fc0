//! Which architectures are built, and where that choice comes from.

use serde_json::json;

use crate::support::{Project, Run, cuda_version, nvcc, tool, toolkit};

const KERNEL: &str = "__global__ void k(float *x) { *x = 1; }\n";

/// A crate whose one PTX module is the quickest thing that nvcc really builds.
fn ptx_project(settings: &str) -> Project {
    Project::with_kernel(&format!("output = \"ptx\"\n{settings}"), KERNEL)
}

/// An nvcc whose toolkit has a stand-in for the device query, and so no real GPU.
fn fake_device_query(project: &mut Project, script: &str) {
    let root = project.outside("toolkit");
    Run::of(project.command("cp").arg("-as").arg(toolkit().join(".")).arg(&root)).ok();
    std::fs::remove_file(root.join("bin/nvcc")).unwrap();
    Run::of(project.command("install").arg(nvcc()).arg(root.join("bin"))).ok();
    project.stand_in("toolkit/bin/__nvcc_device_query", script);
    project.env("CUDA_HOME", root).unset("OPSMITH_ARCH");
}

#[test]
fn no_gpu_and_no_fallback_is_an_error_that_lists_each_probe() {
    let mut project = ptx_project("");
    fake_device_query(&mut project, "echo 'no driver' >&2; exit 1");
    let broken = [
        (
            "echo 'NVIDIA-SMI has failed because it could not communicate'",
            "printed \"NVIDIA-SMI has failed",
        ),
        ("echo '[N/A]'", "printed \"[N/A]\""),
        ("echo 8.6; echo '[N/A]'", "[N/A]"),
        ("true", "printed \"\""),
        ("echo 9.0; exit 2", "exit status: 2"),
        ("exec sleep 60", "gave no answer in 10 s"),
    ];
    for (script, complaint) in broken {
        project.stand_in("bin/nvidia-smi", script);
        project.script().fails(&[
            "OPSMITH_ARCH=80,90",
            complaint,
            "wsl/lib/nvidia-smi",
            "__nvcc_device_query failed",
        ]);
    }
    project.env("OPSMITH_ARCH", "native").script().fails(&["asks for `native`"]);
}

#[test]
fn sources_of_architectures_are_tried_in_order() {
    let mut project = ptx_project("architecture.fallback = [\"75\"]");
    let expect = |project: &Project, arch: &str, origin: &str| {
        project.script().ok();
        let operator = project.operator("k");
        assert_eq!(
            (&operator["architectures"], &operator["architectures_from"]),
            (&json!([arch]), &json!(origin))
        );
    };
    fake_device_query(&mut project, "exit 1");
    project.stand_in("bin/nvidia-smi", "exit 9");
    expect(&project, "compute_75", "`architecture.fallback`");
    // As on a Jetson, which has no nvidia-smi.
    project.stand_in("toolkit/bin/__nvcc_device_query", "printf 87");
    expect(&project, "compute_87", "the GPUs present");

    project.env("OPSMITH_SKIP", "1").stand_in("bin/nvidia-smi", "echo 8.9");
    expect(&project, "compute_89", "the GPUs present");
    expect(project.env("CUDAARCHS", "OFF"), "compute_89", "the GPUs present");
    let oldest = if cuda_version() == "12.6" { "compute_50" } else { "compute_75" };
    expect(project.env("CUDAARCHS", "all"), oldest, "CUDAARCHS");
    expect(project.env("CUDAARCHS", "86-real;90"), "compute_86", "CUDAARCHS");
    expect(project.env("CUDA_COMPUTE_CAP", "90"), "compute_90", "CUDA_COMPUTE_CAP");
    expect(project.env("OPSMITH_ARCH", " "), "compute_90", "CUDA_COMPUTE_CAP");
    expect(project.env("OPSMITH_ARCH", "80"), "compute_80", "OPSMITH_ARCH");
    expect(project.env("OPSMITH_ARCH", "native"), "compute_89", "OPSMITH_ARCH");
}

#[test]
fn a_later_probe_finds_the_gpu_that_an_earlier_one_cannot() {
    use opsmith::tool::testing::{cuda_gpus, cuda_probes};
    let project = Project::empty();
    let mut probes = cuda_probes(None);
    assert_eq!(probes[1].program.to_str(), Some("/usr/lib/wsl/lib/nvidia-smi"));
    probes[0].program = project.outside("absent");
    probes[1].program = project.stand_in("wsl/nvidia-smi", "printf '8.6\\r\\n'");
    assert_eq!(
        cuda_gpus(&probes, &opsmith::tool::Env::from_process()),
        Ok(vec!["86".parse().unwrap()])
    );
}

#[test]
fn unsupported_gpus_are_left_out_and_named() {
    let mut project = Project::with_kernel("architecture.supported = \">=80\"", KERNEL);
    project.unset("OPSMITH_ARCH").stand_in("bin/nvidia-smi", "printf '6.1\\n6.1\\n8.6\\n'");
    project.script().ok().says(&["warning=operator `k` supports >=80, so it is not built for 61"]);
    assert_eq!(project.operator("k")["images"], json!(["sm_86", "compute_86"]));

    project.env("OPSMITH_ARCH", "75").script().fails(&["supports >=80", "architecture.optional"]);
    project
        .edit("Operators.toml", "[operator.k]", "[operator.k]\narchitecture.optional = true")
        .lock();
    let run = project.script().ok();
    assert_eq!(
        (run.directives("rustc-cfg"), run.directives("rustc-check-cfg")),
        (vec![], vec!["cfg(has_k)"])
    );
    assert_eq!(project.operator("k")["origin"], "left out");
}

#[test]
fn every_spelling_is_one_and_the_same_build() {
    let mut project = Project::with_kernel("", KERNEL);
    project.env("OPSMITH_ARCH", "80,90").script().ok();
    let archive = project.archive("k");
    let listing = Run::of(
        project.command(tool("cuobjdump")).args(["-lelf", "-lptx"]).arg(project.archive_path("k")),
    );
    listing.ok().says(&["sm_80.cubin", "sm_90.cubin", "sm_90.ptx"]).never_says("sm_80.ptx");
    for spelling in
        ["9.0;8.0", "SM_90 sm_80", "8.0 9.0+PTX", "90,80,90", "80-real, 90-real, compute_90"]
    {
        project.env("OPSMITH_ARCH", spelling).script().ok();
        assert!(project.built().is_empty() && project.archive("k") == archive, "{spelling}");
    }
    project
        .env("OPSMITH_ARCH", "80,ampere")
        .script()
        .fails(&["\"ampere\" is not a GPU architecture", "OPSMITH_ARCH="]);
}

#[test]
fn each_operator_gets_what_it_supports() {
    let mut project = Project::new(
        "[defaults]\noutput = \"fatbin\"\n\
         [operator.hopper]\nsources = \"hopper.cu\"\narchitecture.supported = [\"90a\"]\n\
         [operator.portable]\nsources = \"portable.cu\"",
    );
    project
        .file("hopper.cu", "__global__ void k() { asm volatile(\"wgmma.fence.sync.aligned;\"); }");
    project.file("portable.cu", KERNEL).lock();
    let (other, expected) = if cuda_version() == "12.6" {
        ("80", ["sm_80", "sm_90"])
    } else {
        ("120", ["sm_90", "sm_120"])
    };
    project.env("OPSMITH_ARCH", format!("90,{other}")).script().ok();
    assert_eq!(project.operator("hopper")["images"], json!(["sm_90a"]));
    assert_eq!(project.operator("portable")["architectures"], json!(expected));
}

#[test]
fn what_nvcc_cannot_build_is_refused_before_compiling() {
    let mut project = Project::with_kernel("", "this would not compile");
    let (removed, too_new) = if cuda_version() == "12.6" { ("35", "120") } else { ("70", "130") };
    let toolkit =
        format!("CUDA {} at {}", cuda_version(), nvcc().canonicalize().unwrap().display());
    project
        .env("OPSMITH_ARCH", removed)
        .script()
        .fails(&[&format!("{removed} was removed from {toolkit}")]);
    project
        .env("OPSMITH_ARCH", too_new)
        .script()
        .fails(&[&format!("{too_new} is too new for {toolkit}")]);
}

#[test]
fn toolkits_of_the_future_work() {
    let mut project = Project::with_kernel(
        "output = \"ptx\"\n[[operator.k.when]]\ncuda = \">=13.9\"\ncfg = \"new\"",
        KERNEL,
    );
    for version in ["13.10", "14.0"] {
        let script = format!(
            "[ \"$1\" = --version ] && exec echo 'release {version}, V{version}.1'\nexec '{}' \"$@\"",
            nvcc().display()
        );
        let wrapper = project.stand_in("future/nvcc", &script);
        project.env("NVCC", wrapper).script().ok().says(&["rustc-cfg=new"]);
        assert_eq!(project.receipt()["toolchain"]["version"], version);
        assert_eq!(project.built(), ["kernels/a.cu"]);
    }
}

#[test]
fn ptx_that_the_driver_cannot_load_is_reported_when_building() {
    let project = ptx_project("");
    project.stand_in(
        "bin/nvidia-smi",
        "echo '| NVIDIA-SMI 535.54  Driver Version: 535.54  CUDA Version: 12.2 |'",
    );
    project
        .script()
        .ok()
        .says(&["this machine cannot load operator `k`", "a toolkit no newer than 12.2"]);
    project.stand_in("bin/nvidia-smi", "echo 'CUDA Version: 14.1'");
    project.script().ok().never_says("cannot load");
}

#[test]
fn machine_code_that_the_driver_cannot_load_is_reported_too() {
    let mut project = Project::with_kernel("output = \"cubin\"", KERNEL);
    let smi = |driver| format!("[ $# = 0 ] && echo 'CUDA Version: {driver}' || echo 8.0");
    project.unset("OPSMITH_ARCH").stand_in("bin/nvidia-smi", &smi("11.8"));
    project.script().ok().says(&["cannot load operator `k`: its machine code"]);
    project.stand_in("bin/nvidia-smi", &smi(&cuda_version().replace(".6", ".0")));
    project.script().ok().never_says("cannot load");
}

#[test]
fn cross_compiling_ignores_the_gpu_of_the_build_machine() {
    let mut project = ptx_project("");
    project.stand_in(
        "bin/nvidia-smi",
        &format!("touch '{}'; echo 8.6", project.outside("asked").display()),
    );
    project
        .unset("OPSMITH_ARCH")
        .env("TARGET", "aarch64-unknown-linux-gnu")
        .env("CARGO_CFG_TARGET_ARCH", "aarch64");
    project
        .script()
        .fails(&["say nothing about the target aarch64-unknown-linux-gnu", "OPSMITH_ARCH"]);
    assert!(!project.outside("asked").exists());
}

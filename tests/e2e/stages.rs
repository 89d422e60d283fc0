//! nvcc's stages: which run after an edit, and that the result is nvcc's own.

use crate::staleness::machine_code;
use crate::support::{Project, Run, cuda_version, has_gpu_for, nvcc};

const SOURCE: &str = r#"
#include "note.cuh"
__device__ int counter = 40;
static __device__ int hidden = 100;
static __global__ void add_one() { counter += 1; }
namespace { __global__ void add_hidden(int *result) { *result = counter + hidden; } }

extern "C" int run() {
    int *on_device, result = -1, start = 1;
    if (cudaMalloc(&on_device, sizeof result) != cudaSuccess) return -2;
    cudaMemcpyToSymbol(hidden, &start, sizeof start);
    add_one<<<1, 1>>>();
    add_hidden<<<1, 1>>>(on_device);
    cudaMemcpy(&result, on_device, sizeof result, cudaMemcpyDeviceToHost);
    return result;
}
"#;

fn project(settings: &str) -> Project {
    let project = Project::new(&format!("[operator.k]\nsources = \"a.cu\"\n{settings}"));
    project.file("a.cu", SOURCE).file("note.cuh", "// A comment.\n").lock();
    project
}

#[test]
fn an_edit_reruns_only_the_stages_that_it_reaches() {
    let mut project = project("");
    project.env("OPSMITH_ARCH", "80,90").script().ok();
    assert_eq!(
        project.stages_run(),
        ["assemble", "cicc", "cudafe++", "fatbinary", "host compile", "preprocess", "ptxas"]
    );
    let (archive, step) = (project.archive("k"), &project.steps()[0]);
    assert!(
        step["peak_memory"].as_u64().unwrap() > 1 << 20 && step["seconds"].as_f64().unwrap() > 0.0
    );
    assert_eq!(project.units()[0]["kernels"].as_array().unwrap().len(), 4);

    let by_hand: Vec<String> =
        serde_json::from_value(project.units()[0]["command"].clone()).unwrap();
    Run::of(
        project.command(&by_hand[0]).args(&by_hand[1..]).arg("-o").arg(project.outside("plain.o")),
    )
    .ok();
    let plain = machine_code(&project, &project.outside("plain.o"));
    assert_eq!((plain.len(), &plain), (4, &machine_code(&project, &project.archive_path("k"))));

    project.edit("note.cuh", "A comment", "Other words").lock().script().ok();
    assert_eq!(project.stages_run(), ["assemble", "fatbinary", "preprocess"]);
    assert!(project.archive("k") == archive);

    project.edit("a.cu", "start = 1", "start = 2").lock().script().ok();
    assert_eq!(
        project.stages_run(),
        ["assemble", "cicc", "cudafe++", "fatbinary", "host compile", "preprocess"]
    );

    // The program's host code is new and its machine code is from the first build.
    project.main(
        "unsafe extern \"C\" { fn run() -> i32; } println!(\"result {}\", unsafe { run() });",
    );
    let expected =
        if has_gpu_for("launching partly cached kernels") { "result 43" } else { "result -2" };
    project.cargo(&["run"]).ok().says(&[expected]);
}

#[test]
fn archives_are_the_same_from_any_folder_at_any_parallelism() {
    let build = |jobs: &str| {
        // With no external definition, nvcc would put a process id into this unit's symbols.
        let mut project =
            project("nvcc.lineinfo = true\nnvcc.rdc = true\nnvcc.split_compile = true");
        project.file("a.cu", "namespace { __global__ void k() {} const char *built = __DATE__ __TIME__ __FILE__; }\nstatic __device__ __noinline__ int f(int x) { return x; }\nstatic __device__ int (*pointer)(int) = f;\nstatic int x = (k<<<1, 1>>>(), *built);");
        project.env("OPSMITH_JOBS", jobs).lock().script().ok();
        (
            project.archive("k"),
            project.steps().iter().map(|step| step["slot"].as_u64().unwrap()).max(),
        )
    };
    let ((serial, slots), (parallel, _)) = (build("1"), build("8"));
    assert!(serial == parallel && slots == Some(0));
}

#[test]
fn another_checkout_and_profile_start_no_compiler_and_keep_the_warnings() {
    let first = Project::with_kernel("", "__global__ void k() { int unused; }");
    first.script().ok().says(&["warning=kernels/a.cu(1): warning", "\"unused\" was declared"]);
    let mut second = Project::with_kernel("", &first.read("kernels/a.cu"));
    second
        .env("OPSMITH_CACHE", first.outside("cache"))
        .env("PROFILE", "release")
        .env("OPT_LEVEL", "3")
        .env("DEBUG", "false");
    second.script().ok().says(&["\"unused\" was declared"]);
    assert!(second.steps().is_empty() && second.archive("k") == first.archive("k"));
}

#[test]
fn a_dry_run_that_is_not_understood_goes_to_plain_nvcc() {
    let build = |line: &str, reason: &str| {
        let mut project = project("");
        let script = format!(
            "case \"$*\" in *--dryrun*) echo '#$ {line}';; esac\nexec '{}' \"$@\"",
            nvcc().display()
        );
        let wrapper = project.stand_in("nvcc", &script);
        project.env("NVCC", wrapper).script().ok();
        assert_eq!(
            (project.stages_run(), &project.units()[0]["plain_because"]),
            (vec!["nvcc".into()], &reason.into())
        );
        project.archive("k")
    };
    let first = build("true --new-stage", "the stage `true` is not known");
    assert!(first == build("cat a > b", "this stage needs a shell: cat a > b"));
}

#[test]
fn nvccs_own_threads_cost_neither_the_stages_nor_the_cache() {
    let mut project = project("");
    project.env("NVCC_APPEND_FLAGS", "--threads 4 -DKEPT").env("NVCC_PREPEND_FLAGS", "-t=2");
    project.script().ok();
    assert!(project.stages_run().contains(&"cicc".into()));
    assert!(project.steps()[0]["command"].to_string().contains("KEPT"));
    project.script().ok();
    assert!(project.built().is_empty());
}

#[test]
fn the_variable_that_chooses_ciccs_optimiser_does_what_it_does_for_nvcc() {
    let mut project = project("output = \"ptx\"");
    project.script().ok();
    project.env("NV_NVVM_VERSION", "nvvm-latest").script().ok();
    assert_eq!(project.built(), ["a.cu"]);
    let by_hand = Run::of(project.command(nvcc()).args(["-ptx", "a.cu", "-o", "../plain.ptx"]));
    by_hand.ok();
    let optimiser =
        |ptx: String| ptx.lines().find(|line| line.contains("Based on")).map(String::from);
    let module = project.read(project.operator("k")["modules"][0].as_str().unwrap());
    assert_eq!(optimiser(module).unwrap(), optimiser(project.read("../plain.ptx")).unwrap());
}

#[test]
fn debug_code_and_split_compile_are_opt_in() {
    let mut project = project("");
    project
        .env("PROFILE", "debug")
        .env("DEBUG", "true")
        .plan("[operator.k]\nsources = \"a.cu\"\noutput = \"cubin\"")
        .lock()
        .script()
        .ok();
    let commands = |project: &Project, stage: &str| {
        let steps = project
            .steps()
            .into_iter()
            .filter(|step| step["name"].as_str().unwrap().starts_with(stage));
        steps.map(|step| step["command"].to_string()).collect::<String>()
    };
    assert!(
        !commands(&project, "cicc").contains("split-compile")
            && !commands(&project, "ptxas").contains("\"-g\"")
    );
    assert_eq!(commands(&project, "ptxas").contains("split-compile"), cuda_version() >= "13");
    project
        .edit("Operators.toml", "output", "nvcc.split_compile = true\noutput")
        .lock()
        .script()
        .ok();
    assert!(commands(&project, "cicc").contains("split-compile"));
    project
        .edit("Operators.toml", "split_compile = true\noutput = \"cubin\"", "debug = true")
        .lock()
        .script()
        .ok();
    assert!(commands(&project, "ptxas").contains("\"-g\""));
}

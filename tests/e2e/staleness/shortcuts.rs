//! What skips or rearranges nvcc's work gives nvcc's result.

use super::{machine_code, module, shell};
use crate::support::{Project, REPOSITORY, Run, contains, nvcc, tool, toolkit};

/// The machine code of the first unit, compiled by the one command in the receipt.
fn plain_code(project: &Project) -> Vec<String> {
    let words: Vec<String> = serde_json::from_value(project.units()[0]["command"].clone()).unwrap();
    let object = project.outside("plain.o");
    Run::of(project.command(&words[0]).args(&words[1..]).arg("-o").arg(&object)).ok();
    machine_code(project, &object)
}

#[test]
fn an_edited_assumption_reaches_a_heavy_unit() {
    let source = format!(
        "extern \"C\" __global__ void k(int *x, int dim) {{
            if (!(dim == 64)) __builtin_unreachable();
            *x = dim;
            _Pragma(\"unroll\") for (int i = 0; i < 200; i++) asm volatile(\"// {}\");
        }}",
        "x".repeat(10_000)
    );
    let mut project = Project::with_kernel("output = \"ptx\"", &source);
    project.env("NUM_JOBS", "8").script().ok();
    assert!(contains(&module(&project), ", 64;"));
    project.edit("kernels/a.cu", "64", "96").lock().script().ok();
    assert!(contains(&module(&project), ", 96;"));
}

fn assert_device_edit_arrives(project: &mut Project) {
    let source = "__global__ void k(int *x) {\n#ifdef __CUDA_ARCH__\n*x = 0x1111;\n#endif\n}";
    project.file("kernels/a.cu", source).lock().script().ok();
    project.edit("kernels/a.cu", "0x1111", "0x2222").lock().script().ok();
    let code = machine_code(project, &project.archive_path("k"));
    assert!(code.concat().contains("0x2222") && code == plain_code(project), "{code:?}");
}

#[test]
fn a_device_edit_arrives_with_clang_as_host_compiler() {
    assert_device_edit_arrives(Project::with_kernel("", "").env("NVCC_CCBIN", tool("clang++")));
}

/// The stand-in keys an assembly file by its text alone, as sccache does from 0.16 on.
#[test]
fn a_device_edit_arrives_behind_a_cache_of_assembly_files() {
    let mut project = Project::with_kernel("", "");
    let (compiler, store) = (tool("g++"), project.outside("object-"));
    let script = format!(
        r#"for word; do case $word in *.s) input=$word;; *.o) object=$word;; esac; done
        [ "$input" ] && [ "$object" ] || exec {compiler:?} "$@"
        entry={store:?}$(cksum < "$input" | tr ' ' -)
        [ -f "$entry" ] || {{ {compiler:?} "$@" && cp "$object" "$entry"; }}
        cp "$entry" "$object""#
    );
    let wrapper = project.stand_in("cached/g++", &script);
    assert_device_edit_arrives(project.env("NVCC_CCBIN", wrapper));
}

#[test]
fn relocatable_code_that_divides_is_nvccs() {
    let source = "__global__ void k(double *x) { x[threadIdx.x] = x[0] / x[1] + x[2] / x[3]; }";
    let project = Project::with_kernel("nvcc.rdc = true", source);
    project.script().ok();
    let ours = machine_code(&project, &project.archive_path("k"));
    assert!(plain_code(&project).iter().all(|function| ours.contains(function)));
    let ptxas = project.steps().into_iter().find(|step| step["stage"] == "ptxas").unwrap();
    assert!(!ptxas["command"].to_string().contains("split-compile"));
}

/// A toolkit that is the one under test, except that `script` stands for ptxas, whose path is `$real`.
fn wrap_ptxas(project: &mut Project, script: &str) {
    let (root, real) = (project.outside("toolkit"), toolkit().canonicalize().unwrap());
    shell(project, &format!("cp -as {real:?} {root:?}; cd {root:?}; rm bin/nvcc bin/ptxas"));
    shell(project, &format!("install {:?} {root:?}/bin", nvcc()));
    project.stand_in("toolkit/bin/ptxas", &format!("real={:?}\n{script}", real.join("bin/ptxas")));
    project.env("CUDA_HOME", root);
}

/// From CUDA 13.1 on, a cubin records all of ptxas's options.
#[test]
fn the_job_limit_changes_neither_the_command_of_ptxas_nor_its_bytes() {
    let mut project = Project::with_kernel("output = \"cubin\"", "__global__ void k() {}");
    let log = project.outside("log");
    wrap_ptxas(&mut project, &format!("echo \"$*\" > {log:?}; exec $real \"$@\""));
    let mut build = |jobs: &str| {
        let cache = project.outside(jobs);
        project.env("NUM_JOBS", jobs).env("OPSMITH_CACHE", cache);
        project.script().ok().never_says("jobserver");
        (project.read(&log), module(&project))
    };
    let (one, eight) = (build("1"), build("8"));
    assert_eq!(one.0, eight.0);
    assert!(one.1 == eight.1);
}

#[test]
fn an_output_that_was_cut_short_is_an_error_and_is_not_stored() {
    let mut project = Project::with_kernel("output = \"cubin\"", "__global__ void k() {}");
    let script = "$real \"$@\" || exit\n\
        for word; do case $word in *.cubin) truncate -s \"$(cat \"$ROOM\")\" \"$word\";; esac; done";
    wrap_ptxas(&mut project, script);
    let room = project.outside("room");
    project.env("ROOM", &room);
    for (size, plain) in [("0", "0"), ("900", "0"), ("900", "1")] {
        project.file(&room, size);
        project.env("OPSMITH_PLAIN", plain).script().fails(&["wrote only part of", "disk"]);
    }
    project.env("OPSMITH_PLAIN", "0").file(&room, "+0").script().ok();
    assert!(project.stages_run().contains(&"ptxas".into()) && module(&project).len() > 900);
}

#[test]
fn a_change_to_opsmiths_own_rules_is_a_miss_for_every_stage() {
    let mut project = Project::with_kernel("output = \"cubin\"", "__global__ void k() {}");
    project.script().ok();
    let copy = project.outside("opsmith");
    shell(
        &project,
        &format!(
            "mkdir {copy:?}; cd {REPOSITORY:?}; cp -r build_support src Cargo.toml {copy:?}
            echo '// Another rule.' >> {copy:?}/build_support/src/backend/cuda/threads.rs"
        ),
    );
    let cache = project.outside("cache");
    project.edit("Cargo.toml", REPOSITORY, copy.to_str().unwrap());
    project.main(
        "print!(\"{}\", include_str!(concat!(env!(\"OUT_DIR\"), \"/opsmith-receipt.json\")));",
    );
    let receipt = project.env("OPSMITH_CACHE", cache).cargo(&["run"]).ok();
    receipt.says(&["\"ptxas\""]).never_says("\"ran\": false");
}

#[test]
fn a_wrapper_of_nvcc_that_sets_variables_gets_plain_nvcc() {
    let mut project = Project::with_kernel("", "extern const char built[] = __DATE__;");
    let script = format!("export SOURCE_DATE_EPOCH=1000000000\nexec {:?} \"$@\"", nvcc());
    let wrapper = project.stand_in("wrapper/nvcc", &script);
    project.env("NVCC", wrapper).script().ok();
    assert!(contains(&project.archive("k"), "2001"));
}

/// sccache starts the compiler itself, and tells it the folder's real path.
#[test]
fn debug_information_does_not_name_the_sandbox_behind_a_launcher() {
    let mut project = Project::with_kernel("nvcc.debug = true\nnvcc.rdc = true", "int a;");
    let script = format!("exec env -u PWD {:?} \"$@\"", tool("clang++"));
    let script = format!("case \"$*\" in *-E*) exec {:?} \"$@\";; esac\n{script}", tool("clang++"));
    let wrapper = project.stand_in("wrapper/clang++", &script);
    project.env("NVCC_CCBIN", wrapper).script().ok();
    assert!(!contains(&project.archive("k"), project.out_dir().to_str().unwrap()));
}

/// ptxas writes each source file's size and time into line tables.
#[test]
fn line_tables_follow_edits_that_leave_the_ptx_alone() {
    let source = "#include <system.h>\n__global__ void k(int *x) { set(x); }";
    let mut project = Project::with_kernel("output = \"cubin\"\nnvcc.lineinfo = true", source);
    let system = project.outside("system");
    project.stand_in("bin/gcc", &format!("exec {:?} -isystem {system:?} \"$@\"", tool("gcc")));
    project.file(system.join("system.h"), "__device__ void set(int *x) { *x = 1; }").script().ok();
    let cache = project.outside("cache");
    for edit in ["echo '// More.' >> kernels/a.cu", "touch -d 2001-01-01 ../system/system.h"] {
        let before = module(&project);
        shell(&project, edit);
        project.env("OPSMITH_CACHE", &cache).lock().script().ok();
        let cached = module(&project);
        shell(&project, "rm -rf ../empty");
        let empty = project.outside("empty");
        project.env("OPSMITH_CACHE", empty).script().ok();
        assert!(cached == module(&project) && cached != before, "{edit}");
    }
}

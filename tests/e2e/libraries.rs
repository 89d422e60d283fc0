//! NVIDIA's libraries: adding them to a toolkit, naming the missing ones, and starting programs.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use opsmith::tool::files;

use crate::support::{Project, Run, cuda_version, shared_target_dir, toolkit};
use crate::toolkits::arrange;

/// Puts the toolkit under test, with none of its libraries, into the project's own store as 13.0.
fn install_bare_toolkit(project: &mut Project) -> PathBuf {
    let profile =
        "INCLUDES += \"-I$(TOP)/include\" $(_SPACE_)\nLIBRARIES =+ $(_SPACE_) \"-L$(TOP)/lib\"";
    let root = arrange(project, "data/opsmith/toolkits/13.0", "all-headers", "lib", profile);
    files::create_dir(&root.join("include")).unwrap();
    for header in files::entries(&root.join("all-headers")) {
        let name = files::name(&header);
        if opsmith::tool::CudaLibrary::owner_of(&name).is_none() {
            symlink(header, root.join("include").join(name)).unwrap();
        }
    }
    project.env("CUDA_HOME", &root);
    root
}

/// Records its arguments and constraints, and copies the folder `wheels` to `--target`.
const PIP: &str = r#"
case "$*" in *--help*) exit;; esac
here=$(dirname "$0"); echo "$@" >> "$here/pip.log"
while [ "$1" != --constraint ]; do shift; done
cp "$2" "$here/constraints" && cp -r "$here/../wheels/." "$4""#;

/// With NVIDIA's real wheel, which is small.
#[test]
fn a_missing_header_names_the_command_that_adds_it() {
    let mut project = Project::new("[operator.k]\nsources = \"k.c\"");
    install_bare_toolkit(&mut project);
    project.file("k.c", "#include <nvtx3/nvToolsExt.h>\nvoid f(void) { nvtxMarkA(\"f\"); }\n");
    let failure = project.lock().script().fails(&["NVTX is not part of CUDA"]).text();
    let command = failure.split("run `cargo opsmith ").nth(1).unwrap().split('`').next().unwrap();
    assert_eq!(command, "toolkit install 13.0 --with nvtx");

    project.cli(&Vec::from_iter(command.split(' '))).ok().says(&["Installed NVTX for CUDA 13.0"]);
    project.script().ok();
    project.cli(&["toolkit", "list"]).ok().says(&["with nvtx; used by builds"]);

    project.file("k.c", "#include <cuda_profiler_api.h>\n").lock();
    project.script().fails(&["toolkit install 13.0 --with profiler"]);

    // The library is there, so a header of a similar name must be the user's.
    project.file("k.c", "#include <nvtx_helpers.h>\n").lock();
    project.script().fails(&["nvtx_helpers.h"]).never_says("--with");
}

#[test]
fn another_toolkit_is_not_sent_to_a_command_that_leaves_it_alone() {
    let mut project = Project::with_kernel("", "#include <cudnn.h>\n");
    project.script().fails(&["cuDNN is not part of CUDA", "--with cudnn` and set CUDA_HOME"]);
    project.stand_in("bin/python3", PIP);
    project
        .env("CUDA_HOME", toolkit())
        .cli(&["toolkit", "install", "--if-missing", "--with", "cudnn"])
        .ok()
        .says(&["`--with` adds nothing to it"]);
    assert!(!project.outside("bin/pip.log").exists());
}

#[test]
fn libraries_join_an_installed_toolkit_once_and_whole() {
    let project = Project::empty();
    project.stand_in("bin/python3", PIP);
    project.stand_in("data/opsmith/toolkits/13.4/bin/nvcc", "");
    let root = project.outside("data/opsmith/toolkits/13.4");
    project.file(root.join("wheels/nvidia_cuda_nvrtc-13.4.7.dist-info/LICENSE"), "");
    project.file(root.join("include/cuda.h"), "");
    let install = |with| project.cli(&["toolkit", "install", "--with", with]);

    install("cublass").fails(&["cublas, cudnn, cufft"]);
    install("cudnn").fails(&["pip could not install cuBLAS, cuDNN for CUDA 13.4"]);
    project.file("../wheels/nvidia/cu13/include/cublas_v2.h", "");
    project.file("../wheels/nvidia_cublas-13.4.1.dist-info/LICENSE", "");
    install("cudnn").fails(&["wheels for CUDA 13.4 have no cuDNN"]);
    assert_eq!(files::names(&root.join("include")), ["cuda.h"]);

    project.file("../wheels/nvidia/cudnn/include/cudnn.h", "");
    project.file("../wheels/nvidia_cudnn_cu13-9.1.dist-info/LICENSE", "");
    install("cuDNN").ok().says(&["Found NVRTC", "Installed cuBLAS, cuDNN", "set CUDA_HOME to"]);
    assert_eq!(files::names(&root.join("include")), ["cublas_v2.h", "cuda.h", "cudnn.h"]);
    assert_eq!(files::names(root.parent().unwrap()), ["13.4"]);
    let log = project.read("../bin/pip.log");
    assert!(log.ends_with(" nvidia-cudnn-cu13 cuda-toolkit[cublas]==13.4.*\n"), "{log}");
    assert_eq!(project.read("../bin/constraints"), "nvidia_cuda_nvrtc==13.4.7\n");

    install("cublas,cudnn").ok().never_says("Installing");
    assert_eq!(project.read("../bin/pip.log"), log);
}

/// The stand-ins load each other as NVIDIA's libraries do, which are too large to download here.
#[test]
fn a_program_starts_with_the_libraries_that_it_links_and_those_that_they_load() {
    let mut project = Project::new("[operator.k]\nsources = \"k.c\"\nlink = [\"cublas\"]");
    let lib = install_bare_toolkit(&mut project).join("lib");
    project.file("k.c", "int blas(void);\nint answer(void) { return blas(); }\n").lock();
    project.main(
        "unsafe extern \"C\" { safe fn answer() -> i32; } println!(\"answer {}\", answer()); }\n\
         #[test] fn starts() { main();",
    );
    let warning = ["`k` links cublas, but cuBLAS is not part of", "install 13.0 --with cublas"];
    project.cargo(&["build"]).fails(&warning);

    let major = cuda_version().split('.').next().unwrap();
    let [blas, lt, rtc] = ["cublas", "cublasLt", "nvrtc"].map(|it| format!("lib{it}.so.{major}"));
    let make = |file: &str, source: &str, needs: &[&str]| {
        project.file(lib.join("source.c"), source);
        let mut cc = project.command("cc");
        cc.current_dir(&lib).args([
            "-shared",
            "-fPIC",
            "-Wl,-rpath,$ORIGIN",
            "source.c",
            "-o",
            file,
        ]);
        Run::of(cc.arg(format!("-Wl,-soname,{file}")).args(needs)).ok();
    };
    make(&rtc, "int rtc(void) { return 40; }", &[]);
    let open = format!("((int (*)(void))dlsym(dlopen(\"{rtc}\", RTLD_NOW), \"rtc\"))");
    make(&lt, &format!("#include <dlfcn.h>\nint lt(void) {{ return {open}() + 1; }}"), &[]);
    make(&blas, "int lt(void);\nint blas(void) { return lt() + 1; }", &[&lt]);
    // conda keeps such libraries in the same folder.
    project.file(lib.join("libc.so.6"), "must not hide the system's");
    project.file(lib.join("stubs/libcuda.so.1"), "must not hide the driver's");

    project.cargo(&["run"]).ok().says(&["answer 42"]).never_says(warning[0]);
    project.cargo(&["test", "--", "--nocapture"]).ok().says(&["answer 42"]);

    // As docs/libraries.md says to ship it.
    project.cargo(&["rustc", "--", "-Clink-arg=-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib"]).ok();
    let program = project.outside("dist/program");
    files::create_dir(&project.outside("dist/lib")).unwrap();
    std::fs::copy(shared_target_dir().join("debug").join(&project.name), &program).unwrap();
    for file in [blas, lt, rtc] {
        std::fs::rename(lib.join(&file), project.outside("dist/lib").join(file)).unwrap();
    }
    Run::of(&mut project.command(program)).ok().says(&["answer 42"]);
}

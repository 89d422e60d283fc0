//! From archives to programs: link lines, bindings and what dependents see.

use crate::support::{Project, Run, has_gpu_for, shared_target_dir};

/// A source that launches its own anonymous kernel, and answers `value`.
fn answering(function: &str, value: u32) -> String {
    format!(
        "#include <string>\nnamespace {{ __global__ void kernel(int *x) {{ *x = {value}; }} }}\n\
         extern \"C\" int {function}() {{\n\
           int *x, found = std::stoi(\"{value}\");\n\
           if (cudaMalloc(&x, sizeof *x) != cudaSuccess) return found;\n\
           kernel<<<1, 1>>>(x);\n\
           return cudaMemcpy(&found, x, sizeof *x, cudaMemcpyDeviceToHost) == cudaSuccess ? found : -1;\n\
         }}\n"
    )
}

fn dynamic_section(project: &Project, file: &str) -> Run {
    Run::of(project.command("readelf").arg("-d").arg(shared_target_dir().join("debug").join(file)))
        .ok()
}

#[test]
fn a_cdylib_links_with_nothing_undefined() {
    let project = Project::with_kernel("", &answering("answer", 7));
    project.manifest("[lib]\ncrate-type = [\"cdylib\"]").remove("src/main.rs");
    project.file("src/lib.rs", "unsafe extern \"C\" { fn answer() -> i32; }\n#[unsafe(no_mangle)] extern \"C\" fn exported() -> i32 { unsafe { answer() } }");
    project.cargo(&["rustc", "--", "-Clink-arg=-Wl,--no-undefined"]).ok();
    let library = format!("lib{}.so", project.name.replace('-', "_"));
    dynamic_section(&project, &library)
        .says(&["libstdc++"])
        .never_says("TEXTREL")
        .never_says("cudart");
}

#[test]
fn shared_cudart_and_the_driver_link_without_a_driver() {
    let project =
        Project::new("[operator.k]\nsources = \"*.c\"\ncudart = \"shared\"\nlink = [\"cuda\"]");
    project.file("runtime.c", "#include <cuda_runtime.h>\nint version() { int v = 0; cudaRuntimeGetVersion(&v); return v; }");
    project.file("driver.c", "#include <cuda.h>\nint init() { return cuInit(0); }").lock();
    project.main("unsafe extern \"C\" { fn version() -> i32; } println!(\"runtime {}\", unsafe { version() });");
    project.cargo(&["run"]).ok().says(&["runtime "]);
    dynamic_section(&project, &project.name).says(&["[libcudart.so.1"]);

    project.main("unsafe extern \"C\" { fn init() -> i32; } assert_eq!(unsafe { init() }, 0);");
    project.cargo(&["build"]).ok();
    dynamic_section(&project, &project.name).says(&["[libcuda.so.1]"]);
    match has_gpu_for("calling the driver") {
        true => project.cargo(&["run"]).ok(),
        // The stub served the linker, and must not serve the program.
        false => project.cargo(&["run"]).fails(&["libcuda.so.1: cannot open"]),
    };
}

#[test]
fn device_code_of_another_file_suggests_rdc_only_for_an_archive() {
    let source = "extern __device__ int f();\n__global__ void k(int *x) { *x = f(); }";
    for (output, remedy) in [("archive", "nvcc.rdc = true"), ("cubin", "include that file")] {
        let project = Project::with_kernel(&format!("output = {output:?}"), source);
        project.script().fails(&["Unresolved extern function", remedy]);
    }
}

#[test]
fn the_plans_flags_reach_the_device_link() {
    let settings = "nvcc.rdc = true\nnvcc.flags = \"-x cu -Xnvlink --suppress-stack-size-warning\"";
    let project = Project::with_kernel(settings, "__global__ void k() {}");
    project.script().ok();
    project.edit("Operators.toml", "suppress-stack-size-warning", "no-such-option").lock();
    project.script().fails(&["cannot compile device link", "no-such-option"]);
}

#[test]
fn a_declared_function_that_nothing_defines_is_named() {
    let project = Project::new("[operator.k]\nsources = \"k.cu\"\nbindings = \"k.h\"");
    project.file("k.h", "int defined(void);\nint forgotten(void);\nint mangled(void);\n");
    project
        .file("k.cu", "extern \"C\" int defined() { return 1; }\nint mangled() { return 2; }")
        .lock();
    project.script().fails(&[
        "k.h declares 2 functions",
        "  forgotten\n",
        "mangled   defined, but without `extern \"C\"`",
    ]);
}

#[test]
fn crates_and_folders_that_share_a_file_name_keep_their_own_code() {
    let mut dependency =
        Project::new("[operator.k]\nsources = \"kernel.cu\"\nbindings = \"include/dep.h\"");
    dependency.name = "same-file-name".into();
    dependency
        .manifest("links = \"dep\"")
        .remove("src/main.rs")
        .file("include/dep.h", "int third(void);");
    dependency.file("src/lib.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/operators.rs\"));");
    dependency.file("kernel.cu", answering("third", 3)).lock();

    let project = Project::new("[operator.k]\nsources = \"**/kernel.cu\"\nbindings = \"k.h\"");
    project
        .manifest(&format!("[dependencies]\nsame-file-name = {{ path = {:?} }}", dependency.root));
    project.file("kernel.cu", answering("first", 1)).file("b/kernel.cu", answering("second", 2));
    project.file("k.h", "int first(void); int second(void);").lock();
    project.main(
        "println!(\"{:?}\", unsafe { [k::first(), k::second(), same_file_name::k::third()] });",
    );
    project.file("build.rs", "fn main() { opsmith::build(); for key in [\"INCLUDE\", \"ARCHS\"] { println!(\"cargo:warning={}\", std::env::var(format!(\"DEP_DEP_{key}\")).unwrap()); } }");
    project.cargo(&["run"]).ok().says(&[
        "[1, 2, 3]",
        dependency.root.join("include").to_str().unwrap(),
        ": sm_80",
    ]);
}

#[test]
fn host_sources_join_the_archive() {
    let project = Project::new(
        "[operator.k]\nsources = \"src/*.c*\"\nbindings = \"src/k.h\"\ndefines = [\"BASE=40\"]\n\
         cc.flags = \"-std=c99 -Werror\"",
    );
    project.file(
        "src/k.h",
        "#include <cuda_runtime.h>\nint from_c(void);\nint from_cpp(cudaStream_t stream);\n",
    );
    project.file(
        "src/a.c",
        "int from_c(void) { int class = BASE + __STDC_VERSION__ - 199901; return class; }",
    );
    project.file("src/b.cpp", "#include <cuda_runtime.h>\n#include <vector>\nextern \"C\" int from_cpp(cudaStream_t) { return std::vector{1, 2}.size(); }");
    project
        .lock()
        .main("println!(\"sum {}\", unsafe { k::from_c() + k::from_cpp(std::ptr::null_mut()) });");
    project.cargo(&["run"]).ok().says(&["sum 42"]);
}

#[test]
fn bindings_must_suit_every_target() {
    let project = Project::new("[operator.k]\nsources = \"k.c\"\nbindings = \"k.h\"");
    project
        .file("k.c", "")
        .file("k.h", "#ifdef _WIN32\ntypedef int id;\n#else\ntypedef short id;\n#endif\n");
    project.cli(&["lock"]).fails(&["k.h means different things on different targets", "windows"]);
    project.file("k.h", "#include <stdint.h>\n#include <stddef.h>\nenum mode { A, B };\nint64_t f(size_t n, long l, enum mode m);").lock();
    let bindings = project.read("Operators.rs");
    assert!(
        bindings.contains("n: usize, l: ::core::ffi::c_long") && bindings.contains("-> i64"),
        "{bindings}"
    );
}

#[test]
fn modules_are_embedded_with_their_kernels_names() {
    let mut project = Project::new(
        "[defaults]\nsources = \"k/**/*.cu\"\n[operator.text]\noutput = \"ptx\"\n\
         [operator.image]\noutput = \"cubin\"\nexclude = \"k/*/*.cu\"",
    );
    // The host compiler would refuse this source, and must never see it.
    let source = "#define MAKE(name) extern \"C\" __global__ void name() {}\nMAKE(made_by_macro)\n\
                  extern \"C\" __global__ void __launch_bounds__(64) add() {}\n#ifndef __CUDA_ARCH__\n#error\n#endif";
    project.file("k/type.cu", source).file("k/a/same.cu", "").file("k/b/same.cu", "").lock();
    project.main(
        "assert!(text::TYPE.contains(\".target sm_80\") && text::K_A_SAME == text::K_B_SAME);\n\
         assert!(image::TYPE.starts_with(b\"\\x7fELF\") && image::TYPE.as_ptr().addr() % 16 == 0);\n\
         println!(\"{:?} {} {:?} {:?}\", text::r#type::ALL, image::r#type::ADD, text::ARCHS, image::ARCHS);",
    );
    project
        .cargo(&["run"])
        .ok()
        .says(&[r#"["add", "made_by_macro"] add ["compute_80"] ["sm_80"]"#]);
    dynamic_section(&project, &project.name).never_says("stdc++");

    project.env("OPSMITH_ARCH", "80,90").script().fails(&["no single cubin", "fatbin"]);
    project.env("OPSMITH_ARCH", "80").env("OPSMITH_SKIP", "1").cargo(&["check"]).ok();
}

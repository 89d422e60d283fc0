//! Headers as projects write them, and the table form of `bindings`.

use std::fmt::Write;

use crate::support::{Project, Run, cuda_version, nvcc, toolkit};

/// An operator that compiles nothing of note, with `header` as `k.h`.
fn with_header(settings: &str, header: &str) -> Project {
    let project =
        Project::new(&format!("[operator.k]\nsources = \"k.cu\"\nbindings = \"k.h\"\n{settings}"));
    project.file("k.cu", "").file("k.h", header);
    project
}

/// Compiles and runs `body` against the generated Rust, without Cargo or any kernel.
fn run_rust(project: &mut Project, items: &str, body: &str) -> Run {
    project.env("OPSMITH_SKIP", "1").script().ok();
    let (generated, program) = (project.out_dir().join("operators.rs"), project.outside("program"));
    project.file("main.rs", format!("include!({generated:?});\n{items}\nfn main() {{ {body} }}"));
    let mut rustc = project.command("rustc");
    let compiled =
        Run::of(rustc.args(["--edition=2024", "-Dwarnings", "main.rs", "-o"]).arg(&program));
    if compiled.success { Run::of(&mut project.command(program)) } else { compiled }
}

#[test]
fn cudas_types_cross_the_boundary() {
    let header = r#"#pragma once
        #include <cuda.h>
        #include <cuda_runtime.h>
        #include <cuda_fp16.h>
        #include <cuda_fp8.h>
        struct Params { char tag; float4 scale; dim3 grid; __half2 pair; __nv_fp8_e4m3 small; };
        __global__ void kernel(Params p);
        __device__ float helper(float x);
        inline bool is_ok(cudaError_t status) { return status == cudaSuccess; }
        extern "C" {
        __global__ void plain_kernel(float *x);
        __host__ __device__ int both(int x);
        cudaError_t go(Params const *p, float4 v, dim3 d, __half h, const CUtensorMap *map, CUcontext c);
        }"#;
    let project = with_header("", header);
    project.file(
        "k.cu",
        "#include \"k.h\"\n__host__ __device__ int both(int x) { return x; }\n\
         cudaError_t go(Params const *p, float4 v, dim3 d, __half h, const CUtensorMap *, CUcontext) {\n\
         bool is_right = p->scale.w == 4 && p->grid.z == 7 && v.y == 2 && d.y == 6 && __half2float(h) == 1;\n\
         return is_right ? cudaErrorNotReady : cudaSuccess; }",
    );
    project.lock().main(
        "let (v, d) = (k::float4 { x: 1., y: 2., z: 3., w: 4. }, k::dim3 { x: 5, y: 6, z: 7 });
         let p = k::Params { scale: v, grid: d, ..unsafe { std::mem::zeroed() } };
         let status = unsafe { k::go(&p, v, d, k::__half { bits: 0x3c00 }, std::ptr::null(), std::ptr::null_mut()) };
         println!(\"{} {} {}\", status == k::cudaErrorNotReady, k::cudaSuccess, unsafe { k::both(9) });",
    );
    project.cargo(&["run"]).ok().says(&["true 0 9"]).never_says("warning");
    let rust = project.read("Operators.rs");
    assert!(!rust.contains("kernel") && !rust.contains("helper"), "{rust}");
}

/// The build's own check compares the layouts. Constants and constructors are compared here.
#[test]
fn the_stand_ins_agree_with_the_toolkit() {
    let read = |name: &str| {
        let folders = ["include", "targets/x86_64-linux/include"].map(|it| toolkit().join(it));
        folders.iter().find_map(|dir| std::fs::read_to_string(dir.join(name)).ok()).unwrap()
    };
    let real = [
        "driver_types.h",
        "vector_types.h",
        "library_types.h",
        "cuda.h",
        "cuda_fp16.h",
        "cuda_fp8.hpp",
        "cuda_bf16.h",
    ]
    .map(read)
    .concat();
    // An older toolkit lacks the newest names.
    let is_there = |name: &str| {
        cuda_version().starts_with("13")
            || real.contains(&format!(" {name} "))
            || real.contains(&format!("{name};"))
    };
    let mut types: Vec<_> = "dim3 cudaError_t cudaStream_t cudaEvent_t cudaGraph_t cudaGraphExec_t \
        cudaGraphNode_t cudaFunction_t cudaMemPool_t cudaArray_t cudaTextureObject_t cudaSurfaceObject_t \
        cudaMemcpyKind cudaDataType CUresult CUdevice CUdeviceptr CUcontext CUmodule CUfunction CUlibrary \
        CUkernel CUarray CUgraph CUgraphExec CUgraphNode CUmemoryPool CUtexObject CUsurfObject CUtensorMap \
        half half2 __half_raw __half2_raw nv_bfloat16 nv_bfloat162 __nv_bfloat16_raw __nv_bfloat162_raw"
        .split(' ').map(str::to_owned).collect();
    for item in ["char", "short", "int", "longlong"] {
        types.extend((1..=4).flat_map(|n| [format!("{item}{n}"), format!("u{item}{n}")]));
    }
    types.extend((1..=4).flat_map(|n| [format!("float{n}"), format!("double{n}")]));
    let mut newer = ["double4_16a", "double4_32a", "longlong4_32a", "ulonglong4_16a"]
        .map(str::to_owned)
        .to_vec();
    for format in ["e4m3", "e5m2", "e8m0"] {
        newer.extend(["", "x2", "x4"].map(|n| format!("__nv_fp8{n}_{format}")));
    }
    types.extend(newer.into_iter().filter(|name| is_there(name)));
    let mut header =
        String::from("#include <cuda.h>\n#include <cuda_runtime.h>\n#include <cuda_fp8.h>\n");
    for name in &types {
        writeln!(header, "struct of_{name} {{ char before; {name} value; }};").unwrap();
    }
    // Its alignment differs between releases, and so would its offset.
    let header = header.replace("char before; CUtensorMap", "CUtensorMap");
    let project = with_header("", &header);
    project.file("k.cu", "#include \"k.h\"").lock().script().ok();
    assert_eq!(project.built(), ["k.cu", "the bindings against k.cu"]);

    let mut source = header + "#include <type_traits>\n";
    let rust = project.read(project.out_dir().join("operators.rs"));
    for line in rust.lines().filter(|line| line.to_lowercase().starts_with("pub const cuda")) {
        let (name, value) =
            (line[10..].split(':').next().unwrap(), line.rsplit("= ").next().unwrap());
        if is_there(name) {
            writeln!(
                source,
                "static_assert({name} == {}, \"{name}\");",
                value.trim_end_matches(';')
            )
            .unwrap();
        }
    }
    assert!(source.matches("static_assert").count() > 200, "{source}");
    for name in ["__half", "__nv_bfloat16", "dim3", "__nv_fp8x4_e4m3"] {
        writeln!(source, "static_assert(std::is_trivially_copy_constructible_v<{name}> && !std::is_aggregate_v<{name}>);").unwrap();
    }
    source += "static_assert(!std::is_trivially_copy_constructible_v<__half2>);";
    project.file("facts.cu", source);
    Run::of(project.command(nvcc()).args(["-std=c++17", "-arch=sm_80", "-ptx", "facts.cu"])).ok();
}

#[test]
fn what_needs_the_real_libraries_is_left_out() {
    let header = r#"#pragma once
        #include <cstdio>
        #include <stdexcept>
        #include <vector>
        #include <cublas_v2.h>
        using std::vector;
        inline void check(cudaError_t code) {
        #ifndef QUIET
            std::fprintf(stderr, "%s }\n", cudaGetErrorString(code));
        #endif
            if (code != cudaSuccess) throw std::runtime_error("failed");
        }
        static inline std::vector<int> sizes() { return {1, 2}; }
        template <class T> std::vector<T> filled(T value);
        extern __constant__ float table[4];
        int run(double for_cpp_only);
        struct Engine { std::vector<float> weights; };
        struct Shape { int rows, columns; int largest() const { return std::max(rows, columns); } };
        enum { TILE = 16 };
        #define TILE 16
        struct Flags { unsigned a : 1, gen : 2; };
        extern "C" int run(Engine *engine, Shape shape, cublasHandle_t handle);"#;
    let mut project = with_header("", header);
    project.lock();
    let signature = "unsafe extern \"C\" fn(*mut k::Engine, k::Shape, k::cublasHandle_t) -> i32";
    let items = format!("const _: {signature} = k::run;");
    run_rust(&mut project, &items, "println!(\"{} {}\", size_of::<k::Shape>(), k::TILE);")
        .ok()
        .says(&["8 16"]);

    project
        .edit("k.h", "Engine *engine", "Engine engine")
        .cli(&["lock"])
        .fails(&["`run` takes `Engine`"]);
    project
        .edit("k.h", "Engine engine", "std::vector<int> *v")
        .cli(&["lock"])
        .fails(&["k.h:22", "vector"]);
}

#[test]
fn a_header_may_only_include_others() {
    let project = with_header("", "#include \"a.h\"\n#include \"b.h\"");
    project.file("a.h", "extern \"C\" { enum class Mode : char { A }; int first(Mode); }");
    project.file("b.h", "#include <cstddef>\nextern \"C\" int second(bool, std::size_t);").lock();
    assert!(["fn first(", "fn second("].iter().all(|it| project.read("Operators.rs").contains(it)));

    // nvcc includes the runtime's header by itself.
    project
        .file("k.h", "__global__ void kernel(int *);\nint third(float2 *x, cudaStream_t s);")
        .lock();
    assert!(project.read("Operators.rs").contains("fn third("));
}

#[test]
fn what_rust_cannot_pass_or_express_is_refused_when_locking() {
    let project = with_header("", "");
    let refused = [
        ("__half go(void);", "`go` returns `__half`"),
        ("struct W { __nv_bfloat16 x; }; struct W go(void);", "`go` returns `W`"),
        ("void go(half2 x);", "`go` takes `half2`"),
        (
            "struct C { int x; C(const C &); }; extern \"C\" void go(C);",
            "`C` has a copy constructor",
        ),
        ("struct C { int x = 1; }; extern \"C\" C go();", "on Windows"),
        ("typedef float v __attribute__((vector_size(16))); void go(v);", "`go` takes `v`"),
        ("namespace a { struct b { int x; }; } struct a_b { char y; };", "Rust cannot express"),
    ];
    for (declaration, cause) in refused {
        project.file("k.h", format!("#include <cuda_bf16.h>\n{declaration}"));
        project.cli(&["lock"]).fails(&["k.h", cause]);
    }
    let plain = "struct C { int x = 1; }; extern \"C\" __half_raw go(C, __half, half2 *);";
    project.file("k.h", format!("#include <cuda_fp16.h>\n{plain}")).lock();
}

#[test]
fn operators_share_the_toolkits_types_and_the_plan_can_replace_them() {
    let plan = "[defaults]\nsources = \"k.cu\"\n[operator.a]\nbindings = \"a.h\"\n[operator.b]\nbindings = \"b.h\"";
    let mut project = Project::new(plan);
    project
        .file("k.cu", "")
        .file("a.h", "#include <cuda_runtime.h>\nvoid f(cudaStream_t s, float2 *x);");
    project.file("b.h", "#include <cuda_runtime.h>\nstruct P { float2 x; };\nextern \"C\" void g(cudaStream_t s);").lock();
    let takes = |stream: &str| format!("const _: unsafe extern \"C\" fn({stream}) = b::g;");
    run_rust(&mut project, &takes("a::cudaStream_t"), "").ok();

    project
        .plan(&plan.replace(
            "bindings = \"b.h\"",
            "bindings = { header = \"b.h\", derives = \"PartialEq\" }",
        ))
        .lock();
    let compare = "let p = b::P { x: a::float2 { x: 1., y: 2. } }; assert_eq!(p, p);";
    run_rust(&mut project, "", compare).ok();

    let replaced = "[defaults]\nbindings.types.cudaStream_t = \"crate::Stream\"";
    project.plan(&plan.replace("[defaults]", replaced)).lock();
    let items = takes("a::cudaStream_t") + &takes("Stream");
    run_rust(&mut project, &format!("pub enum Raw {{}} pub type Stream = *mut Raw; {items}"), "")
        .ok();
    let narrow = run_rust(&mut project, "pub type Stream = u32;", "");
    assert!(!narrow.says(&["`crate::Stream` cannot replace `cudaStream_t`"]).success);
}

#[test]
fn the_table_chooses_language_items_enums_and_derives() {
    let header = "enum mode { FAST, EXACT };\ntypedef struct { enum mode m; int n; } options;\n\
                  struct unused { int x; };\nint launch_a(options o, int class);\nint other(FILE *log);";
    let mut project = with_header("", header);
    let lock_with = |project: &Project, table: &str| {
        project.plan(&format!("[operator.k]\nsources = \"k.cu\"\n[operator.k.bindings]\n{table}"));
        project.cli(&["lock"])
    };
    let base = "header = \"k.h\"\nitems = \"launch_*\"\n";
    for (style, exact) in [
        ("constants", "k::EXACT"),
        ("prefixed", "k::mode_EXACT"),
        ("module", "k::mode::EXACT"),
        ("newtype", "k::mode::EXACT"),
        ("rust", "k::mode::EXACT"),
    ] {
        lock_with(
            &project,
            &format!("{base}enums = \"{style}\"\nderives = [\"Default\", \"Ord\"]"),
        )
        .ok();
        let body = format!("assert!(k::options::default() < k::options {{ m: {exact}, n: 0 }});");
        run_rust(&mut project, "", &body).ok();
        assert!(!project.read("Operators.rs").contains("unused"));
    }
    for (table, cause) in [
        (format!("{base}language = \"c++\""), "k.h:4"),
        ("header = \"k.h\"".into(), "FILE"),
        ("items = \"go\"".into(), "names no header"),
        ("header = \"k.h\"\nitems = \"a|b\"".into(), "cannot name an item"),
        (format!("{base}types.option = \"u64\""), "did you mean `options`?"),
        (
            format!("{base}types.options = \"u64; fn evil() {{}}\""),
            "is not the path of a Rust type",
        ),
    ] {
        lock_with(&project, &table).fails(&[cause]);
    }
}

//! The real compilers hold definitions and layouts against the Rust bindings.

use crate::support::{Project, tool};

const MISMATCH: &str = "does not match its Rust bindings";

/// An operator with the header `k.h` and one source.
fn project(settings: &str, header: &str, source: &str, text: &str) -> Project {
    let project = Project::new(&format!(
        "[operator.k]\nsources = \"{source}\"\nbindings = \"k.h\"\n{settings}"
    ));
    project.file("k.h", header).file(source, text).lock();
    project
}

fn cpu(header: &str, source: &str, text: &str) -> Project {
    project("backend = \"cpu\"", header, source, text)
}

#[test]
fn a_definition_that_differs_from_the_header_is_named() {
    let source = "__global__ void kernel(int *x) { *x = 1; }\n\
                  extern \"C\" int go(long n, double a, int more) { kernel<<<1, 1>>>(0); return n; }";
    let project = project("", "int go(int n, float a);", "k.cu", source);
    project.script().fails(&[MISMATCH, "`go` takes 2 parameters", "k.cu", "go(long n, double a"]);
    project.edit("k.cu", "long n, double a, int more", "int n, float a").lock().script().ok();
    let checked = project.archive("k");
    project.script().ok().never_says("warning");
    assert_eq!((project.built(), project.stages_run()), (vec![], vec![]));

    // The check leaves the compiled code alone.
    project.edit("Operators.toml", "bindings = \"k.h\"", "").lock().script().ok();
    let kernel_code = |archive: &[u8]| {
        project.file(project.outside("k.a"), archive);
        let mut dump = project.command(tool("cuobjdump"));
        crate::support::Run::of(dump.arg("-sass").arg(project.outside("k.a")))
            .ok()
            .says(&["kernel"])
            .stdout
    };
    assert_eq!(kernel_code(&checked), kernel_code(&project.archive("k")));
}

#[test]
fn each_part_of_a_signature_is_compared_in_c_and_cpp() {
    let header = "#include <stdint.h>\nenum mode { A };\n\
                  int go(int64_t n, float a, const float *x, void *stream, enum mode m, int k);";
    let right = "int go(long long n, float a, float x[], struct s *stream, int m, int k)";
    let wrong = [
        ("int go", "void go", "returns i32"),
        ("int go", "float go", "returns i32"),
        ("long long n", "int n", "takes i64 as parameter 1"),
        ("long long n", "double n", "takes i64 as parameter 1"),
        ("float a", "int a", "takes f32 as parameter 2"),
        ("float x[]", "const double *x", "takes a pointer to f32 as parameter 3"),
        ("struct s *stream", "long stream", "takes a pointer as parameter 4"),
        ("int k", "unsigned k", "takes i32 as parameter 6"),
        ("int k", "int k, ...", "takes 6 parameters"),
    ];
    for (source, linkage) in [("k.c", ""), ("k.cpp", "extern \"C\"")] {
        let define = |head: &str| format!("struct s;\n{linkage} {head} {{ for (;;) {{}} }}");
        for compiler in [["gcc", "g++"], ["clang", "clang++"]] {
            let mut project = cpu(header, source, &define(right));
            project.env("CC", tool(compiler[0])).env("CXX", tool(compiler[1])).script().ok();
            for (old, new, claim) in wrong {
                project.file(source, define(&right.replace(old, new))).lock();
                project.script().fails(&[MISMATCH, &format!("`go` {claim} in Rust, but {source}")]);
            }
        }
    }
}

#[test]
fn a_mismatch_cannot_hide_in_an_overload_a_namespace_or_a_macro() {
    let guarded = "#ifdef __cplusplus\nextern \"C\"\n#endif\nint go(int n);";
    let hidden = [
        ("int go(int n);", "#include \"k.h\"\nextern \"C\" int go(double n) { return n; }"),
        (
            guarded,
            "#include \"k.h\"\nnamespace a { namespace b { extern \"C\" int go(double n) { return n; } } }",
        ),
        (
            guarded,
            "#if 0\n#include \"k.h\"\n#endif\nextern \"C\" { int go(double n) { return n; } }",
        ),
        (guarded, "#define MAKE(a, b) extern \"C\" int a##b(double n) { return n; }\nMAKE(g, o)"),
        (
            "#ifndef REAL\n#define REAL int\n#endif\nextern \"C\" int go(REAL n);",
            "#define REAL double\n#include \"k.h\"\nint go(REAL n) { return n; }",
        ),
    ];
    for (header, source) in hidden {
        cpu(header, "k.cpp", source).script().fails(&["`go` takes i32 as parameter 1"]);
    }
    cpu("int go();", "k.c", "#include \"k.h\"\nint go(int n) { return n; }")
        .script()
        .fails(&["`go` takes 0 parameters"]);
    project("", guarded, "k.cu", hidden[1].1).script().fails(&["`go` takes i32 as parameter 1"]);

    let innocent = "int go(double n) { return n; }\nnamespace a { static int go(char *) { return 0; } }\n\
                    struct S { int go(float); };\nint S::go(float) { return 0; }\n\
                    namespace b { extern \"C\" int go(int n) noexcept; int go(int n) noexcept { return n; } }";
    cpu(guarded, "k.cpp", innocent).script().ok();
}

#[test]
fn definitions_are_found_after_any_cpp() {
    let source = "#include <concepts>\n#include <functional>\n#include <ranges>\n\
        template <class T> requires requires(T t) { t + 1; } T next(T t) { return t + 1; }\n\
        template <class T> T same(T t) requires requires { t + 1; } { return t; }\n\
        struct S { S(); int a, b; };\nS::S() : a{1}, b{2} {}\n\
        int (*hook)(int){nullptr};\nconst char *text = R\"x(\" } /*)x\";\n\
        template <int N, std::enable_if_t<N < 3, int> = 0> int small() { return N; }\n\
        extern \"C\" int go(int n) try { return next(n); } catch (int) { return 0; } catch (...) { return 1; }";
    let project =
        project("backend = \"cpu\"\ncc.std = \"c++20\"", "int go(int n);", "k.cpp", source);
    project.script().ok();
    project.edit("k.cpp", "go(int n)", "go(short n)").lock().script().fails(&["`go` takes i32"]);
}

#[test]
fn a_check_gets_the_bodies_that_it_needs() {
    // The parameter's type comes from a template that only the body of `choose` instantiates.
    let source = "template <class T> struct Tag { friend auto find(Tag); };\n\
        template <class T> struct Set { friend auto find(Tag<int>) { return T{}; } };\n\
        void choose() { Set<int> set; }\n\
        extern \"C\" int go(decltype(find(Tag<int>{})) n) { return n; }";
    let project = cpu("int go(int n);", "k.cpp", source);
    project.script().ok();
    project.script().ok();
    assert!(project.built().is_empty());
    project.edit("k.cpp", "Set<int>", "Set<float>").lock().script().fails(&["`go` takes i32"]);
}

#[test]
fn hip_definitions_and_layouts_are_checked() {
    let header = "struct P {\n int x;\n#ifdef __HIP_DEVICE_COMPILE__\n int y;\n#endif\n};\n\
                  #ifdef __cplusplus\nextern \"C\"\n#endif\nint go(int n);";
    let source = "extern \"C\" int go(float n) { return n; }";
    let mut project = project("backend = \"rocm\"", header, "k.hip", source);
    project.env("OPSMITH_ARCH", "gfx90a").script().fails(&["`go` takes i32 as parameter 1"]);
    project.file("k.hip", "#include \"k.h\"\nint go(int n) { return n; }").lock();
    project.script().fails(&["`P` has size 4 in Rust", "device pass for gfx90a"]);
}

#[test]
fn a_struct_that_nvcc_lays_out_otherwise_is_named() {
    let header = "#ifdef __CUDACC__\n#define ALIGNED __align__(16)\n#else\n#define ALIGNED\n#endif\n\
                  struct ALIGNED Inner { float x, y; };\nstruct Params { int n; struct Inner inner; int m; };";
    let source = "#include \"k.h\"\n__global__ void kernel(Params p, int *x) { *x = p.m; }";
    let mut project = project("", header, "k.cu", source);
    project.script().fails(&[MISMATCH, "`Params` has size 16 in Rust", "`Inner` has alignment 4"]);

    let header =
        "struct Params {\n#if __CUDA_ARCH__ >= 900\n int m, n;\n#else\n int n, m;\n#endif\n};";
    project.file("k.h", header).lock().script().ok();
    project
        .env("OPSMITH_ARCH", "80,90")
        .script()
        .fails(&["`Params.m` is i32 at offset 4 in Rust", "device pass for compute_90"])
        .never_says("host pass");

    // nvcc's own front ends know nothing of this flag.
    project.file("k.h", "enum mode { A };\nstruct Params { enum mode m; };");
    project.edit("Operators.toml", "bindings", "nvcc.host_flags = \"-fshort-enums\"\nbindings");
    project.env("OPSMITH_ARCH", "80").lock().script().fails(&["`Params` has size 4", "host pass"]);
}

#[test]
fn a_modules_parameters_are_checked_under_any_path() {
    let project =
        Project::new("[operator.k]\nsources = \"k.cu\"\nbindings = \"é x/k.h\"\noutput = \"ptx\"");
    project.file(
        "é x/k.h",
        "\u{feff}struct P {\r\n#ifdef __CUDA_ARCH__\r\n long\r\n#endif\r\n int n; };\r\n",
    );
    project
        .file("k.cu", "#include \"é x/k.h\"\nextern \"C\" __global__ void kernel(P p) {}")
        .lock();
    project.script().fails(&["`P` has size 4 in Rust", "device pass"]);
    project.edit("é x/k.h", "long", "").lock().script().ok();
}

#[test]
fn a_sources_own_copy_of_a_struct_is_checked() {
    let header = "typedef struct { int n; union { float a; char type; }; struct { short x, y; } at; } P;\n\
                  struct Unrelated { int x; };\nint go(const P *p);";
    let copy = header.replace("int x;", "char x;").replace("*p);", "*p) { return p->n; }");
    let project = cpu(header, "k.c", &copy);
    project.script().ok();
    project.edit("k.c", "x, y", "y, x").lock().script().fails(&["`P.at.x` is i16 at offset 8"]);
    project.file("k.c", copy.replace("float a", "int a")).lock().script().fails(&["`P.a` is f32"]);
}

#[test]
fn layouts_are_those_of_the_target() {
    let header =
        "struct P { char c; double d; void *p; long l; };\nlong go(struct P p, void *more);";
    let source = header.replace("more);", "more) { return 0; }");
    for triple in ["i686-unknown-linux-gnu", "armv7-unknown-linux-gnueabihf"] {
        let mut project = cpu(header, "k.c", &source);
        let compiler = project.stand_in("cc", &format!("exec clang --target={triple} \"$@\""));
        project.env("TARGET", triple).env("CC", compiler).env("CRATE_CC_NO_DEFAULTS", "1");
        project.env("AR", tool("llvm-ar")).script().ok();
        project.edit("k.c", "long l", "long long l").lock().script().fails(&["`P.l` is i32"]);
    }
}

#[test]
fn only_sources_that_could_disagree_are_checked() {
    let project =
        Project::new("[operator.k]\nbackend = \"cpu\"\nsources = \"*.c\"\nbindings = \"k.h\"");
    project.file("k.h", "#ifndef K\n#define K\nstruct P { char c; int n; };\nint one(void);\nint two(void);\n#endif");
    project
        .file("a.c", "#include \"k.h\"")
        .file("b.c", "#include \"k.h\"\nint one(void) { return 1; }");
    project
        .file("c.c", "int two(void) { return 2; }")
        .file("d.c", "int other;")
        .lock()
        .script()
        .ok();
    assert_eq!(project.built()[4..], ["the bindings against a.c", "the bindings against c.c"]);

    project.file("d.c", "#pragma pack(1)\n#include \"k.h\"").lock();
    project.script().fails(&["`P` has size 8 in Rust, but not in d.c"]);
}

#[test]
fn a_broken_source_is_reported_once() {
    for broken in ["#include \"missing.h\"", "nonsense x;"] {
        let project =
            cpu("int go(void);", "k.c", &format!("{broken}\nint go(void) {{ return 0; }}"));
        project.script().fails(&["cannot compile k.c"]).never_says("bindings");
    }
}

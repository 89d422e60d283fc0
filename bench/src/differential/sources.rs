//! The units of a generated package. Each defines one host function, which prints what it computes.

use super::choices::Chooser;
use super::grammar::expand;
use super::world::Tree;

const PROLOGUE: &str = "\
$comment
#include <assert.h>
#include <stdio.h>
#include \"config.h\"
#ifdef __cplusplus
static unsigned at_start = printf(\"\") + $number;
extern \"C\" void HOST_FUNCTION(int n);
#endif
";

const DEVICE_DECLARATIONS: &str = "\
typedef $type T;
$storage __constant__ T table[4] = {$number, 2, 3, $number};
$storage __device__ T total = $number;
constexpr int on_host(int n) { return n * $number; }
template <int N> struct Scale { static __device__ T of(T x) { return T(x * N + Scale<N / 8>::of(x)); } };
template <> struct Scale<0> { static __device__ T of(T x) { return x; } };
$storage $inlining __device__ T helper(T acc, int n) { int i = n / 2; return $value; }
template <class F> __global__ void apply(F f, T* out) { *out = f(*out); }
";

/// About a megabyte of PTX, most of it commentary, which ptxas gets through quickly.
const HEAVY_LOOP: &str = "\
#define FOUR(text) text text text text
#pragma unroll
for (int u = 0; u < 256; ++u)
    asm volatile(\"add.s32 %0, %0, %1; //\" FOUR(FOUR(FOUR(FOUR(\" sixteen letters\")))) : \"+r\"(i) : \"r\"(u));
";

const EXTENDED_LAMBDA: &str = "\
#ifdef __CUDACC_EXTENDED_LAMBDA__
if (n < 0) apply<<<1, 1>>>([=] __device__(T x) { return T(x $operator T(n + $number)); }, (T*)0);
#endif
";

/// Writes the units, and returns their paths in the package.
pub fn write(chooser: &Chooser, with_host_sources: bool, tree: &mut Tree) -> Vec<String> {
    let mut names = vec!["first.cu"];
    names.extend(chooser.chance("second_unit", 20).then_some("second.cu"));
    if with_host_sources {
        names.extend(chooser.chance("c_unit", 25).then_some("in_c.c"));
        names.extend(chooser.chance("cpp_unit", 25).then_some("in_cpp.cpp"));
    }
    let mut paths = Vec::new();
    for name in names {
        let (chooser, path) = (chooser.at(name), format!("src/{name}"));
        let mut text = expand(PROLOGUE, &chooser.at("prologue"));
        text += &match name.strip_suffix(".cu") {
            Some(stem) => cuda_unit(&chooser, stem),
            None => host_function(&chooser, ""),
        };
        text = text.replace("HOST_FUNCTION", &host_function_name(&path));
        if chooser.chance("mistake", 1) {
            text += "int mistake = undeclared;\n";
        }
        if chooser.chance("crlf", 10) {
            text = text.replace('\n', "\r\n");
        }
        tree.file(&format!("package/{path}"), text);
        paths.push(path);
    }
    paths
}

/// A C program that calls the host function of each unit.
pub fn caller(sources: &[String]) -> String {
    let calls: String = (sources.iter().map(|path| host_function_name(path)))
        .map(|name| format!("    void {name}(int);\n    {name}(3);\n    {name}(4);\n"))
        .collect();
    format!("int main(void) {{\n{calls}    return 0;\n}}\n")
}

fn host_function_name(path: &str) -> String {
    path.replace(['/', '.'], "_")
}

fn cuda_unit(chooser: &Chooser, stem: &str) -> String {
    // Two units then have the same names, and only their module ids tell them apart.
    let namespace = if chooser.chance("anonymous", 50) { "" } else { stem };
    let declarations = expand(DEVICE_DECLARATIONS, &chooser.at("declarations"));
    let mut text = format!(
        "namespace {stem} {{}}\nusing namespace {stem};\nnamespace {namespace} {{\n{declarations}}}\n"
    );
    text += &match stem {
        "first" => expand("__device__ int across_units(int n) { return n * $number; }\n", chooser),
        _ => "extern __device__ int across_units(int n);\n".into(),
    };

    let mut launches = expand(EXTENDED_LAMBDA, &chooser.at("lambda"));
    for index in 0..chooser.pick("kernels", &[1, 1, 2]) {
        let (chooser, name) = (chooser.at(format!("kernel{index}")), format!("{stem}_{index}"));
        let (before, after, arguments) =
            match chooser.pick("linkage", &["c", "c++", "static", "anonymous", "template"]) {
                "c" => ("extern \"C\"", "", ""),
                "static" => ("static", "", ""),
                "anonymous" => ("namespace {", "}", ""),
                "template" => ("template <class U, int N>", "", "<T, $number>"),
                _ => ("", "", ""),
            };
        text += &format!("{before} {}{after}\n", kernel(&chooser, &name));
        let launch = format!("if (n < 0) {name}{arguments}<<<$number, 32>>>((T*)0, n);\n");
        launches += &expand(&launch, &chooser.at("launch"));
    }
    text + &host_function(chooser, &launches)
}

fn kernel(chooser: &Chooser, name: &str) -> String {
    let heavy_loop = if chooser.chance("heavy", 25) { HEAVY_LOOP } else { "" };
    let statements = "$statement\n".repeat(chooser.pick("statements", &[1, 2, 3, 4]));
    let template = format!(
        "__global__ void $bounds {name}(T* out, int n) {{\nint i = threadIdx.x;\nT acc = out[i];\n\
         $assumption\n{heavy_loop}{statements}out[i] = acc + T(n) + T(FROM_FILES + FROM_FLAGS);\n}}"
    );
    expand(&template, chooser)
}

fn host_function(chooser: &Chooser, launches: &str) -> String {
    let statements =
        expand("$host_statement\n$host_statement\n$host_statement\n", &chooser.at("host"));
    format!(
        "void HOST_FUNCTION(int n) {{\nunsigned acc = 1;\n{launches}{statements}\
         printf(\"%u %d %d\\n\", acc, FROM_FILES, FROM_FLAGS);\n}}\n"
    )
}

//! `[[operator.NAME.instances]]`: one source, compiled for each combination of some defines.

use crate::conditions::commands;
use crate::support::{Project, contains};

#[test]
fn each_combination_is_a_unit_of_its_own() {
    let project = Project::new(
        r#"
        [operator.k]
        backend = "cpu"
        sources = "*.c"
        defines = "TILE=1"
        bindings = "api.h"
        [[operator.k.instances]]
        source = "size.c"
        matrix = { TILE = [16, 64], T = ["char", "int"] }
        "#,
    );
    let source = "#define PASTE(t, n) size_##t##_##n\n#define NAME(t, n) PASTE(t, n)\n\
        int NAME(T, TILE)(void) { return sizeof(T) * TILE; }";
    project.file("size.c", source).file("plain.c", "int plain(void) { return TILE; }");
    project.file("api.h", "int size_char_16(void); int size_int_64(void); int plain(void);");
    let calls = "unsafe { [k::size_char_16(), k::size_int_64(), k::plain()] }";
    project.main(&format!("println!(\"{{:?}}\", {calls});")).lock();
    project.cargo(&["run"]).ok().says(&["[16, 256, 1]"]).never_says("redefined");

    project.edit("Operators.toml", "[16, 64]", "[16, 32, 64]").script().fails(&["instances"]);
    project.lock().script().ok();
    let mut built = project.built();
    built.retain(|name| name.starts_with("size.c"));
    assert_eq!(built, ["size.c [T=char, TILE=32]", "size.c [T=int, TILE=32]"]);

    project.edit("api.h", "int size_int_64(void)", "int size_int_64(int)").lock();
    project.script().fails(&["does not match its Rust bindings", "size_int_64"]);
}

#[test]
fn instances_may_not_define_the_same_function() {
    let project = Project::new(
        "[operator.k]\nbackend = 'cpu'\n[[operator.k.instances]]\nsource = 'a.c'\nmatrix.N = [1, 2]",
    );
    project.file("a.c", "int size(void) { return N; }").lock();
    project.script().fails(&["defines `size` twice"]);
    project.cli(&["pack"]).fails(&["defines `size` twice"]);
}

#[test]
fn each_instance_has_its_own_gpu_module() {
    let project = Project::new(
        "[operator.k]\noutput = 'ptx'\n[[operator.k.instances]]\nsource = 'fill.cu'\nmatrix.N = [1234, 5678]",
    );
    project.file("fill.cu", "extern \"C\" __global__ void fill(int* x) { *x = N; }");
    project.lock().script().ok();
    let code = project.read(project.out_dir().join("operators.rs"));
    for (index, number) in ["1234", "5678"].into_iter().enumerate() {
        let file = project.operator("k")["modules"][index].as_str().unwrap().to_owned();
        assert!(project.read(&file).contains(number));
        assert!(
            code.contains(&format!("FILL_N_{number}: &str = include_str!({file:?})")),
            "{code}"
        );
    }
}

#[test]
fn relocatable_instances_link_together() {
    let project = Project::new(
        "[operator.k]\nnvcc.rdc = true\n[[operator.k.instances]]\nsource = 'a.cu'\nmatrix.N = [1, 2]",
    );
    let source = "static __device__ int own = N;\n\
        template <int n> __global__ void fill(int* x) { *x = own++; }\n\
        template __global__ void fill<N>(int*);";
    project.file("a.cu", source).lock().script().ok();
    assert!(["_Z4fillILi1E", "_Z4fillILi2E"].iter().all(|it| contains(&project.archive("k"), it)));
}

#[test]
fn blocks_choose_and_change_instances() {
    let mut project = Project::new(
        "[operator.k]\nsources = 'a.cu'\n\
         [[operator.k.instances]]\nsource = 'new.cu'\nmatrix.CAUSAL = [true, false]\n\
         [[operator.k.when]]\narch = '>=90'\nsources = 'new.cu'\n\
         [[operator.k.when]]\nfiles = 'new.cu'\nnvcc.fast_math = true",
    );
    project.file("a.cu", "").file("new.cu", "").lock();
    assert_eq!(commands(&project).len(), 1);
    let (name, command) = commands(project.env("OPSMITH_ARCH", "80,90")).remove(2);
    assert_eq!(name, "new.cu [CAUSAL=false]");
    assert!(command.contains("-DCAUSAL=false") && command.contains("--use_fast_math"), "{command}");
    assert!(!command.contains("sm_80"), "{command}");
}

#[test]
fn mistakes_in_instances_are_named() {
    let project = Project::new("");
    project.file("a.cu", "");
    let huge: String = (0..64).map(|axis| format!("matrix.N{axis} = [0, 1]\n")).collect();
    let mistakes: &[(&str, &str, &str)] = &[
        ("b.cu", "matrix.N = 1", "`b.cu` of operator `k` matches no file"),
        ("*.cu", "matrix.N = 1", "without wildcards"),
        ("a.cu", "", "the key `matrix` is missing"),
        ("a.cu", "matrix = {}", "the matrix is empty"),
        ("a.cu", "matrix.N = []", "at least one value"),
        ("a.cu", "matrix.N = [1.5]", "a whole number, true, false or a string"),
        ("a.cu", "matrix.N = \"a\\nb\"", "on one line"),
        ("a.cu", "matrix.'N=1' = 1", "cannot name a macro"),
        ("a.cu", "matrix.N = [1, '1']", "the instance a.cu [N=1] is listed twice"),
        ("a.cu", &huge, "at most 4096 instances"),
    ];
    for (source, matrix, phrase) in mistakes {
        project.plan(&format!("[[operator.k.instances]]\nsource = '{source}'\n{matrix}"));
        project.cli(&["lock"]).fails(&[phrase]);
    }
}

//! Assembly sources, and C++ sources that go through nvcc.

use crate::conditions::commands;
use crate::support::{Project, contains, tool};

#[test]
fn assembly_is_preprocessed_locked_and_linked() {
    let mut project = Project::new(
        "[operator.k]\nbackend = 'cpu'\nsources = 'empty.S'\nbindings = 'api.h'\ndefines = 'MORE=2'\n\
         [[operator.k.when]]\ntarget_arch = 'x86_64'\nsources = 'x86.S'\n\
         [[operator.k.when]]\ntarget_arch = 'aarch64'\nsources = 'arm.S'",
    );
    let source = "#include \"base.h\"\n# it's a comment\n.text\n.globl answer\n\
        answer: mov $(BASE + MORE), %eax\nret\n.data\n.ascii \"include me\"\n";
    project.file("x86.S", source).file("arm.S", "mov w0, 42").file("empty.S", "");
    project.file("base.h", "#define BASE 40\n").file("api.h", "int answer(void);");
    project.main("println!(\"answer {}\", unsafe { k::answer() });").lock();
    project.cargo(&["run"]).ok().says(&["answer 42"]);
    project.edit("base.h", "40", "50").script().fails(&["base.h", "x86.S"]);
    project.env("CC", tool("clang")).lock().cargo(&["run"]).ok().says(&["answer 52"]);
}

#[test]
fn assembly_cannot_read_files_that_the_lock_misses() {
    let project = Project::new("[operator.k]\nbackend = 'cpu'\nsources = 'a.S'");
    project.file("data", "nop");
    let data = project.root.join("data");
    for source in [
        format!(".incbin {data:?}\n"),
        format!("nop; .INCLUDE {data:?}\n"),
        format!(".irp name, incbin\n.\\name {data:?}\n.endr\n"),
    ] {
        project.file("a.S", source).lock().script().fails(&["a.S uses `.incbin` or `.include`"]);
    }
}

#[test]
fn nvcc_never_takes_assembly_for_cuda() {
    let project = Project::new("[operator.k]\nsources = ['a.S', 'b.cpp']\nnvcc.flags = '-x cu'");
    let commands = commands(project.file("a.S", "").file("b.cpp", "").lock());
    assert_eq!([0, 1].map(|index| commands[index].1.contains("-x cu")), [false, true]);
}

#[test]
fn cpp_goes_through_nvcc_on_request() {
    let project = Project::new(
        "[operator.k]\nsources = '*.cpp'\nbindings = 'api.h'\nnvcc.rdc = true\n\
         [[operator.k.when]]\nfiles = 'b.cpp'\nnvcc.compiles_cpp = true",
    );
    let source = |name: &str| {
        format!(
            "#include \"how.h\"\nextern \"C\" const char* {name}() {{ return \"{name} \" HOW; }}\n"
        )
    };
    let how = "#if defined(__CUDACC__)\n#define HOW \"as cuda\"\n#elif defined(__NVCC__)\n\
        #define HOW \"by nvcc\"\n#else\n#define HOW \"directly\"\n#endif\n";
    project.file("a.cpp", source("a")).file("b.cpp", source("b")).file("how.h", how);
    project.file("api.h", "const char* b(void);").lock().script().ok();
    assert!(["a directly", "b by nvcc"].iter().all(|it| contains(&project.archive("k"), it)));
    project.script().ok();
    assert_eq!(project.built(), [""; 0]);

    project.edit("api.h", "(void)", "(int)").lock();
    project.script().fails(&["does not match its Rust bindings"]);

    let embeds = "#define D \".inc\" \"bin\"\nasm(D \" \\\"api.h\\\"\");\n";
    project.file("api.h", "").file("b.cpp", embeds).lock();
    project.script().fails(&["b.cpp uses `.incbin`"]);
}

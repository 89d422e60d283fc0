//! Every flag is honoured and in the cache's keys, or refused with the remedy.

use super::{c_project, module};
use crate::support::{Project, contains, nvcc, tool};

#[test]
fn flags_that_a_wrapper_takes_from_a_variable_are_in_the_key() {
    let mut project =
        Project::with_kernel("output = \"ptx\"", "extern \"C\" __global__ void NAME() {}");
    let wrapper =
        project.stand_in("wrapper/g++", &format!("exec {:?} $MY_FLAGS \"$@\"", tool("g++")));
    project.env("NVCC_CCBIN", wrapper);
    for name in ["first", "again"] {
        let run = project.env("MY_FLAGS", format!("-DNAME={name}")).script().ok();
        assert!(contains(&module(&project), name));
        assert!(name == "first" || run.directives("rerun-if-env-changed").contains(&"MY_FLAGS"));
    }
}

#[test]
fn an_incbin_that_macros_make_is_refused() {
    let mut project = c_project("", "");
    let data = project.outside("data");
    let source = format!("#define S(x) #x\n__asm__(\".data\\n.\" S(inc) \"bin \" S({data:?}));");
    project.file(&data, "bytes").file("k/a.c", &source).lock().script().fails(&["`.incbin`"]);
    project.plan("[operator.k]\nsources = \"a.cu\"").file("a.cu", source).lock();
    for plain in ["0", "1"] {
        project.env("OPSMITH_PLAIN", plain).script().fails(&["`.incbin`", "include_bytes!"]);
    }
}

/// No list of flags knows this one, as none knows those of the next compiler.
#[test]
fn a_file_that_any_flag_names_is_locked_or_refused() {
    let mut project = Project::new("[operator.k]\nsources = \"a.cu\"\nheaders = \"controls\"");
    project.file("a.cu", "extern const char a[] = TEXT;").file("controls", "first");
    let script = format!(
        r#"for word; do shift; case $word in -Wcontrols=*) word="-DTEXT=\"$(cat "${{word#*=}}")\"";; esac
        set -- "$@" "$word"; done; exec {:?} "$@""#,
        tool("g++")
    );
    let wrapper = project.stand_in("wrapper/g++", &script);
    project.env("NVCC_CCBIN", wrapper).edit(
        "Operators.toml",
        "headers",
        "nvcc.host_flags = \"-Wcontrols=controls\"\nheaders",
    );
    project.lock().script().ok();
    project.file("controls", "again").lock().script().ok();
    assert!(contains(&project.archive("k"), "again"));

    let outside = project.outside("controls").display().to_string();
    project.file(&outside, "stray").edit("Operators.toml", "=controls", &format!("={outside}"));
    project.lock().script().fails(&["outside the lock", &outside]);
}

#[test]
fn architectures_from_a_variable_or_a_wrapper_are_refused() {
    const FLAG: &str = "--generate-code arch=compute_90,code=sm_90";
    let mut project = Project::with_kernel("", "");
    project.env("NVCC_APPEND_FLAGS", FLAG).script().fails(&["adds architectures", "OPSMITH_ARCH"]);
    let wrapper = project.stand_in("wrapper/nvcc", &format!("exec {:?} {FLAG} \"$@\"", nvcc()));
    let run = project.unset("NVCC_APPEND_FLAGS").env("NVCC", wrapper).script();
    run.fails(&["wrapper/nvcc adds architectures"]);
}

#[test]
fn a_list_of_host_flags_is_taken_apart() {
    let plan = "[operator.k]\nsources = [\"a.cu\", \"b.cpp\"]\n\
        nvcc.host_flags = [\"-Wno-unused,-ffast-math\", \"-fsanitize-recover=address,undefined\"]";
    let source = "#ifndef __FAST_MATH__\n#error the second flag was lost\n#endif";
    Project::new(plan).file("a.cu", source).file("b.cpp", source).lock().script().ok();
}

#[test]
fn x_cu_sends_a_cpp_source_to_nvcc() {
    let project = Project::new("[operator.k]\nsources = \"a.cpp\"\nnvcc.flags = \"-x cu\"");
    project.file("a.cpp", "#ifdef __CUDACC__\n__global__ void k() {}\n#endif").lock().script().ok();
    assert_eq!(project.units()[0]["kernels"].as_array().unwrap().len(), 1);
}

#[test]
fn flags_in_a_variable_rule_out_bundles() {
    let mut project = Project::with_kernel("output = \"cubin\"", "__global__ void k() {}");
    project.cli(&["pack"]).ok();
    project.env("NVCC_PREPEND_FLAGS", "-allow-unsupported-compiler -t4").script().ok();
    assert_eq!(project.operator("k")["origin"], "prebuilt");
    project
        .env("NVCC_APPEND_FLAGS", "-G")
        .script()
        .ok()
        .says(&["NVCC_APPEND_FLAGS asks for another"]);
    assert_eq!(project.operator("k")["origin"], "source");
    project.cli(&["pack"]).fails(&["NVCC_APPEND_FLAGS adds flags", "move the flags into the plan"]);
}

#[test]
fn cudaarchs_off_leaves_the_choice_to_the_build_script() {
    let mut project = Project::with_kernel("output = \"ptx\"", "");
    let script = "fn main() { opsmith::Build::new().architectures(\"86\").run().unwrap(); }";
    project.file("build.rs", script).main("println!(\"{:?}\", k::ARCHS);");
    project
        .unset("OPSMITH_ARCH")
        .env("CUDAARCHS", "OFF")
        .cargo(&["run"])
        .ok()
        .says(&["compute_86"]);
}

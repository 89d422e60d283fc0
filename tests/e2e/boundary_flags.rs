//! A check of the bindings copes with the flags that its source is compiled with.

use crate::support::Project;

#[test]
fn a_define_that_is_passed_on_to_the_host_compiler_is_no_obstacle() {
    let project = Project::new(
        "[operator.k]\nsources = \"k.cu\"\nbindings = \"k.h\"\n\
         nvcc.host_flags = [\"-DFOR_HOST=1\", \"-fno-strict-aliasing\"]",
    );
    project.file("k.h", "int go(int n);").file("k.cu", "extern \"C\" int go(int n) { return n; }");
    project.lock().script().ok();
    project.edit("k.cu", "int n", "long n").lock();
    project.script().fails(&["does not match its Rust bindings", "takes i32 as parameter 1"]);
}

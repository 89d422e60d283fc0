//! What the command takes over from the crate's set-up without being told.

use super::{c_project, report};
use crate::support::{Project, tool};

#[test]
fn a_configured_linker_chooses_the_cross_compiler_as_in_a_build_script() {
    let project = c_project("");
    for name in ["gcc", "ar"] {
        let real = tool(&format!("aarch64-linux-gnu-{name}"));
        project.stand_in(&format!("bin/board-{name}"), &format!("exec {real:?} \"$@\""));
    }
    for table in ["aarch64-unknown-linux-gnu", "'cfg(target_arch = \"aarch64\")'"] {
        project.file(".cargo/config.toml", format!("target.{table}.linker = \"board-gcc\""));
        let receipt = report(&project, &["explain", "--target", "aarch64-unknown-linux-gnu"]);
        let compiler = &receipt["operators"][0]["units"][0]["command"][0];
        assert!(compiler.as_str().unwrap().ends_with("board-gcc"), "{compiler}");
    }
}

#[test]
fn init_keeps_the_default_stream_of_the_old_build_tool() {
    for (tool, is_per_thread) in [("cudaforge", true), ("bindgen_cuda", true), ("cc", false)] {
        let project = Project::empty();
        let manifest = format!(
            "[package]\nname = \"old\"\nedition = \"2024\"\n[build-dependencies]\n{tool} = \"*\""
        );
        project.file("Cargo.toml", manifest).file("src/lib.rs", "").file("src/a.cu", "");
        project.cli(&["init"]).ok();
        assert_eq!(project.read("Operators.lock").contains("per-thread"), is_per_thread);
    }
}

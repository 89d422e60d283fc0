//! Programs that are linked and started: which code each name reaches, and the libraries under it.

mod isolation;
mod names;
mod runtimes;

use crate::support::{Project, Run, shared_target_dir};

const LINKERS: [&str; 2] = ["-Clink-arg=-fuse-ld=lld", "-Clink-arg=-fuse-ld=bfd"];
const GENERATED: &str = "include!(concat!(env!(\"OUT_DIR\"), \"/operators.rs\"));";

/// A locked library crate with one operator `k`. `code` follows the generated code.
fn library(
    name: &str,
    version: &str,
    settings: &str,
    files: &[(&str, &str)],
    code: &str,
) -> Project {
    let mut library = Project::new(&format!("[operator.k]\n{settings}"));
    library.name = name.into();
    library.manifest("").edit("Cargo.toml", "0.1.0", version).remove("src/main.rs");
    for (path, text) in files {
        library.file(path, text);
    }
    library.file("src/lib.rs", format!("{GENERATED}\n{code}")).lock();
    library
}

/// Makes `libraries` the dependencies of `project`, as `one` and `two`.
fn depend(project: &Project, libraries: &[Project; 2]) {
    let line = |(alias, library): (&str, &Project)| {
        format!("{alias} = {{ package = {:?}, path = {:?} }}\n", library.name, library.root)
    };
    let lines: String = ["one", "two"].into_iter().zip(libraries).map(line).collect();
    project.manifest(&format!("[dependencies]\n{lines}"));
}

/// A program with no operators of its own, whose `main` is `body`.
fn user_of(libraries: &[Project; 2], body: &str) -> Project {
    let project = Project::empty();
    depend(&project, libraries);
    project.file("src/main.rs", format!("fn main() {{ {body} }}"));
    project
}

/// Builds the program with Cargo and each linker, and runs it if it links.
fn with_each_linker(project: &Project) -> [Run; 2] {
    LINKERS.map(|linker| match project.cargo(&["rustc", "--", linker]) {
        built if built.success => {
            Run::of(&mut project.command(shared_target_dir().join("debug").join(&project.name)))
        }
        failed => failed,
    })
}

/// Runs the build script, and then rustc as Cargo would, to make the file `program` outside the crate.
fn link(project: &Project, flags: &[&str]) -> Run {
    let (script, mut rustc) = (project.script().ok(), project.command("rustc"));
    for (key, flag) in [("rustc-link-search", "-L"), ("rustc-link-lib", "-l")] {
        rustc.args(script.directives(key).into_iter().flat_map(|value| [flag, value]));
    }
    rustc.env("OUT_DIR", project.out_dir()).args(["--edition=2024", "src/main.rs"]).args(flags);
    Run::of(rustc.arg("-o").arg(project.outside("program")))
}

#[track_caller]
fn link_and_run(project: &Project, flags: &[&str]) -> Run {
    link(project, flags).ok();
    Run::of(&mut project.command(project.outside("program"))).ok()
}

/// Asserts that the program prints `expected`, whichever linker made it.
#[track_caller]
fn prints(project: &Project, expected: &str) {
    for linker in LINKERS {
        assert_eq!(link_and_run(project, &[linker]).stdout.trim(), expected, "with {linker}");
    }
}

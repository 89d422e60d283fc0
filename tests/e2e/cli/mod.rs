//! The `cargo opsmith` command. Operators are plain C wherever CUDA is not the point.

mod building;
mod bundles;
mod cache;
mod doctor;
mod downloads;
mod import;
mod inheritance;
mod locking;
mod manners;
mod manual;
mod recorded_builds;
mod rejections;
mod revisions;
mod schema;
mod starting;
mod timings;
mod toolkits;
mod trees;
mod users_files;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use opsmith::tool::files;
use serde_json::Value;

use crate::support::{Project, Run, wait_until};

const COMMAND: &str = env!("CARGO_BIN_EXE_cargo-opsmith");

const KERNEL: &str = "extern \"C\" __global__ void fill(int* x) { *x = 7; }\n";

/// A locked crate whose operator `k` has `settings` and two C units. `a.c` includes `value.h`.
fn c_project(settings: &str) -> Project {
    let project =
        Project::new(&format!("[operator.k]\nbackend = \"cpu\"\nsources = \"k/*.c\"\n{settings}"));
    project.file("k/value.h", "#define VALUE 41\n").file("k/api.h", "int answer(void);\n");
    project.file("k/a.c", "#include \"value.h\"\nint answer(void) { return VALUE; }\n");
    project.file("k/b.c", "int other(void) { return 2; }\n").lock();
    project
}

/// What a command that must succeed reports with `--json`.
#[track_caller]
fn report(project: &Project, args: &[&str]) -> Value {
    serde_json::from_str(&project.cli(&[args, &["--json"]].concat()).ok().stdout).unwrap()
}

/// The `name` of each item of a JSON list.
fn names(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|item| item["name"].as_str().unwrap()).collect()
}

/// Every file under `dir`, relative to it and sorted.
fn files_under(dir: &Path) -> Vec<String> {
    let below = |name: String| match dir.join(&name) {
        path if path.is_dir() => {
            files_under(&path).iter().map(|rest| format!("{name}/{rest}")).collect()
        }
        _ => vec![name],
    };
    files::names(dir).into_iter().flat_map(below).collect()
}

/// Commits `files` to a new repository beside the crate. Returns its URL and the commit.
fn repository(project: &Project, files: &[(&str, &str)]) -> (String, String) {
    let dir = project.outside("upstream");
    files.iter().for_each(|(path, text)| _ = project.file(dir.join(path), text));
    let script = "git init -q && git add -A && git -c user.name=t -c user.email=t@example.com commit -qm files && git rev-parse HEAD";
    let commit = Run::of(project.command("sh").args(["-c", script]).current_dir(&dir)).ok().stdout;
    (format!("file://{}", dir.display()), commit.trim().to_owned())
}

/// A command that runs until it is dropped, with its output in a file.
struct Background {
    child: Child,
    log: PathBuf,
}

impl Background {
    fn start(command: &mut Command, log: PathBuf) -> Self {
        let file = File::create(&log).unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    fn output(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    fn wait_for(&self, phrase: &str) {
        wait_until(&format!("it says {phrase:?}"), || self.output().contains(phrase));
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

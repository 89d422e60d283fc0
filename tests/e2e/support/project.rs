//! A scratch crate with the two-line build.rs, its own cache, and its own environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use opsmith::tool::{Context, Env, Goal, Outcome, run_pipeline};
use tempfile::TempDir;

use super::{REPOSITORY, Run, TARGET, shared_target_dir, toolkit};

pub struct Project {
    /// Unique to the test, since all crates share one target folder.
    pub name: String,
    pub root: PathBuf,
    scratch: TempDir,
    env: BTreeMap<OsString, OsString>,
}

impl Project {
    /// A folder with nothing in it. Builds are for architecture 80, with the toolkit under test.
    pub fn empty() -> Self {
        let scratch = tempfile::Builder::new().prefix("opsmith-test-").tempdir().unwrap();
        let test = std::thread::current()
            .name()
            .unwrap_or("scratch")
            .rsplit("::")
            .next()
            .unwrap()
            .replace('_', "-");
        let is_ours = |name: &str| {
            name != "CARGO_HOME"
                && ["CARGO_", "OPSMITH_", "CUDA", "NVCC", "OUT_DIR"]
                    .iter()
                    .any(|p| name.starts_with(p))
        };
        let env =
            std::env::vars_os().filter(|(name, _)| !is_ours(&name.to_string_lossy())).collect();
        let mut project = Self { name: test, root: scratch.path().join("crate"), scratch, env };
        fs::create_dir(&project.root).unwrap();

        let mut path = OsString::from(project.outside("bin"));
        path.extend([":".as_ref(), project.env[&OsString::from("PATH")].as_os_str()]);
        let (cache, data) = (project.outside("cache"), project.outside("data"));
        project.env("PATH", path).env("OPSMITH_CACHE", cache).env("XDG_DATA_HOME", data);
        project
            .env("CUDA_HOME", toolkit())
            .env("OPSMITH_ARCH", "80")
            .env("CARGO_TARGET_DIR", shared_target_dir());
        project
    }

    /// A crate whose plan is `plan` after the line with the schema. It is not locked yet.
    pub fn new(plan: &str) -> Self {
        let project = Self::empty();
        project.manifest("").plan(plan);
        project.file("build.rs", "fn main() { opsmith::build(); }\n").main("");
        project
    }

    /// A locked crate whose operator `k` has the one source `kernels/a.cu`, and `settings`.
    pub fn with_kernel(settings: &str, source: &str) -> Self {
        let project = Self::new(&format!("[operator.k]\nsources = [\"kernels/*.cu\"]\n{settings}"));
        project.file("kernels/a.cu", source).lock();
        project
    }

    /// What `cargo opsmith new` writes, with no architecture selected.
    pub fn from_template(template: &str) -> Self {
        let mut project = Self::empty();
        project.name = format!("template-{template}");
        // The templates bring their bindings, so none of this may need libclang.
        project.env("LIBCLANG_PATH", "/nowhere").unset("OPSMITH_ARCH");
        project.cli(&["new", &project.name, "--template", template]).ok();
        project.root.push(&project.name);
        project.pin_dependencies();
        project
    }

    /// Writes Cargo.toml. `more` continues its `[package]` table.
    pub fn manifest(&self, more: &str) -> &Self {
        let package =
            format!("[package]\nname = {:?}\nversion = \"0.1.0\"\nedition = \"2024\"", self.name);
        let dependency = format!(
            "[build-dependencies]\nopsmith = {{ version = \"0.1\", path = \"{REPOSITORY}/build_support\" }}"
        );
        self.file("Cargo.toml", format!("{package}\n{more}\n{dependency}\n")).pin_dependencies()
    }

    /// Takes the repository's versions, which are already downloaded and compiled.
    pub fn pin_dependencies(&self) -> &Self {
        self.file("Cargo.lock", fs::read(Path::new(REPOSITORY).join("Cargo.lock")).unwrap())
    }

    pub fn plan(&self, plan: &str) -> &Self {
        self.file("Operators.toml", format!("schema_version = 1\n{plan}\n"))
    }

    /// Writes a program that includes the generated code and runs `body`.
    pub fn main(&self, body: &str) -> &Self {
        self.file(
            "src/main.rs",
            format!(
                "include!(concat!(env!(\"OUT_DIR\"), \"/operators.rs\"));\nfn main() {{ {body} }}\n"
            ),
        )
    }

    /// `path` is relative to the crate, or absolute.
    pub fn file(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Replaces `old`, which must be there.
    #[track_caller]
    pub fn edit(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "{old:?} is not in {path}:\n{text}");
        self.file(path, text.replace(old, new))
    }

    pub fn remove(&self, path: &str) -> &Self {
        fs::remove_file(self.root.join(path)).unwrap();
        self
    }

    /// A scratch path that is not in the crate. `bin` is first on `PATH`.
    pub fn outside(&self, path: &str) -> PathBuf {
        self.scratch.path().join(path)
    }

    /// Writes a shell script to [`Self::outside`].
    pub fn stand_in(&self, path: &str, script: &str) -> PathBuf {
        let (path, draft) = (self.outside(path), self.outside("stand-in"));
        self.file(&draft, format!("#!/bin/sh\n{script}\n"));
        fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
        // Another test's fork could hold a file that we wrote open, and so make it busy.
        Run::of(Command::new("install").arg("-D").arg(draft).arg(&path)).ok();
        path
    }

    pub fn env(&mut self, name: &str, value: impl Into<OsString>) -> &mut Self {
        self.env.insert(name.into(), value.into());
        self
    }

    pub fn unset(&mut self, name: &str) -> &mut Self {
        self.env.remove(&OsString::from(name));
        self
    }

    /// A command in the crate's folder and environment.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(&self.root).env_clear().envs(&self.env);
        command
    }

    pub fn cargo(&self, args: &[&str]) -> Run {
        Run::of(self.command(env!("CARGO")).args(args))
    }

    /// Runs `cargo opsmith`.
    pub fn cli(&self, args: &[&str]) -> Run {
        Run::of(self.command(env!("CARGO_BIN_EXE_cargo-opsmith")).arg("opsmith").args(args))
    }

    #[track_caller]
    pub fn lock(&self) -> &Self {
        self.cli(&["lock"]).ok();
        self
    }

    /// The `OUT_DIR` of [`Self::script`].
    pub fn out_dir(&self) -> PathBuf {
        self.env.get(&OsString::from("OUT_DIR")).map_or(self.outside("out"), PathBuf::from)
    }

    /// Runs the build script as Cargo would, but whether or not anything changed.
    pub fn script(&self) -> Run {
        Run::of(&mut self.script_command())
    }

    pub fn script_command(&self) -> Command {
        self.script_under(&[])
    }

    /// Like [`Self::script`], but in this test program's own opsmith, which has every feature.
    pub fn pipeline(&self, goal: Goal) -> opsmith::Result<Outcome> {
        let mut env = Env::default();
        for (name, value) in self.script_command().get_envs() {
            env.set(name, value.unwrap_or_default());
        }
        run_pipeline(&Context::new(env)?, goal, &mut |_| {})
    }

    /// The build script as the last argument of the command `wrapper`.
    pub fn script_under(&self, wrapper: &[&str]) -> Command {
        let words = [wrapper, &[BUILD_SCRIPT.to_str().unwrap()]].concat();
        let mut command = self.command(words[0]);
        command.args(&words[1..]);
        command
            .env("CARGO_PKG_NAME", &self.name)
            .env("CARGO_MANIFEST_DIR", &self.root)
            .env("OUT_DIR", self.out_dir());
        command.env("TARGET", TARGET).env("HOST", TARGET);
        command.envs([
            ("CARGO_CFG_TARGET_OS", "linux"),
            ("CARGO_CFG_TARGET_ENV", "gnu"),
            ("CARGO_CFG_TARGET_ARCH", "x86_64"),
        ]);
        command.envs(&self.env);
        command
    }
}

/// The two-line build.rs, as Cargo compiles it.
static BUILD_SCRIPT: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut project = Project::new("");
    project.name = "build-script".into();
    project.env("OPSMITH_SKIP", "1").manifest("");
    project.plan("[operator.k]\nsources = \"a.cu\"").file("a.cu", "").lock();
    let messages = project.cargo(&["check", "--message-format=json"]).ok().stdout;
    let messages =
        messages.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let is_script = |message: &serde_json::Value| {
        message["target"]["kind"][0] == "custom-build"
            && message["manifest_path"] == project.root.join("Cargo.toml").to_str().unwrap()
    };
    messages.into_iter().find(is_script).unwrap()["filenames"][0].as_str().unwrap().into()
});

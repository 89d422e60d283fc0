//! The CUDA toolkit under test.

use std::env;
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::process;

#[derive(Clone)]
pub struct Toolkit {
    bin: PathBuf,
    /// As in `13.0.88`.
    pub version: String,
}

impl Toolkit {
    /// The toolkit at `root`, or else the one whose nvcc is on PATH.
    pub fn find(root: Option<&Path>) -> Result<Self> {
        let nvcc = match root {
            Some(root) => path::absolute(root.join("bin/nvcc"))?,
            None => process::find("nvcc").context("name a toolkit with --toolkit")?,
        };
        let banner = process::run(Command::new(&nvcc).arg("--version"))?;
        let version = banner
            .lines()
            .find_map(|line| line.split_once(", V"))
            .map(|(_, version)| version.to_owned())
            .with_context(|| format!("no version in nvcc's answer:\n{banner}"))?;
        Ok(Self { bin: nvcc.with_file_name(""), version })
    }

    pub fn nvcc(&self) -> PathBuf {
        self.bin.join("nvcc")
    }

    /// The major and the minor version.
    pub fn release(&self) -> (u32, u32) {
        let mut numbers = self.version.split('.').flat_map(str::parse);
        (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0))
    }

    /// Where NVIDIA's installers, its wheels and conda put the libraries.
    pub fn library_dirs(&self) -> [PathBuf; 2] {
        ["lib64", "lib"].map(|name| self.bin.join("..").join(name))
    }

    /// This toolkit, with `bin` first on PATH in place of its own programs.
    pub fn behind(&self, bin: &Path) -> Self {
        Self { bin: bin.to_owned(), ..self.clone() }
    }

    /// A command that finds this toolkit first. It inherits so little of the environment that no
    /// stray setting can favour a contender.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let inherited = ["CARGO_HOME", "HOME", "LD_LIBRARY_PATH", "RUSTUP_HOME", "TMPDIR"]
            .into_iter()
            .filter_map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(inherited).env("PATH", self.search_path());
        command
    }

    fn search_path(&self) -> OsString {
        let dirs = [self.bin.clone()].into_iter().chain(process::search_path());
        env::join_paths(dirs).expect("the toolkit's path holds no colon")
    }
}

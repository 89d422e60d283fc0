//! A CUDA toolkit whose nvcc writes down its arguments and compiles nothing.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, io};

use super::NvccCall;
use crate::sys::env::Env;
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;

/// Questions go to the real nvcc, and so do the trial compiles with which the `cc` crate tests a
/// flag. Each output is a file that lists the call's arguments. An archive therefore names its
/// objects, whether nvcc or `ar` made it.
const NVCC: &str = r#"#!/bin/sh
root=${0%/*}/..
for word; do
    case $word in
        -V | --version | -h | --help | --list-gpu-* | -arch-ls | -code-ls | -dryrun | --dryrun | \
        -E | */flag_check* | *detect_compiler_family*) exec "$(cat "$root/real-nvcc")" "$@" ;;
    esac
done
printf '%s\0' "$(pwd -P)" "$OUT_DIR" "$(env | grep '^DEP_')" "$@" > "$(mktemp "$root/calls/XXXXXX")"

folder=. extension=o output= previous=
for word; do
    case $previous=$word in
        -o=* | --output-file=*) output=$word ;;
        -odir=* | --output-directory=*) folder=$word ;;
        *=-o=* | *=--output-file=*) output=${word#*=} ;;
        *=-odir=* | *=--output-directory=*) folder=${word#*=} ;;
        *-ptx | *-cubin | *-fatbin) extension=${word##*-} ;;
    esac
    previous=$word
done
[ "$output" ] && { printf '%s\n' "$@" > "$output"; exit; }
for word; do
    name=${word##*/}
    case $word in *.cu) printf '%s\n' "$@" > "$folder/${name%.cu}.$extension" ;; esac
done
"#;

/// Leaves empty the objects that one package's script compiles from C++ into its `OUT_DIR`.
const CXX: &str = r#"#!/bin/sh
root=${0%/*}/..
compiles= output= previous=
for word; do
    [ "$word" = -c ] && compiles=yes
    [ "$previous" = -o ] && output=$word
    previous=$word
done
case $compiles:$CARGO_MANIFEST_DIR:$output in
    *flag_check*) ;;
    "yes:$(cat "$root/package"):$OUT_DIR"/*) : > "$output"; exit ;;
esac
# A wrapper such as ccache looks for the next `c++` on PATH, which must not be this one.
PATH=${PATH#*"${0%/*}":} exec "$(cat "$root/real-c++")" "$@"
"#;

/// The variables through which build scripts find a toolkit's root.
const ROOT_VARIABLES: [&str; 4] = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDA_TOOLKIT_ROOT_DIR"];

pub struct RecordingToolkit {
    pub root: PathBuf,
    pub real_root: PathBuf,
}

/// A call of the recording nvcc, and where it came from.
pub struct RecordedCall {
    pub call: NvccCall,
    pub working_dir: PathBuf,
    /// The `OUT_DIR` of the build script, which tells a package from its dependencies. It is empty
    /// if the script cleared the environment.
    pub out_dir: PathBuf,
    /// The `DEP_*` variables, with their values.
    pub dependency_variables: Vec<(String, String)>,
}

impl RecordingToolkit {
    /// Creates the folder `root`, with links to the headers and libraries of `real_nvcc`'s toolkit.
    pub fn create(root: &Path, real_nvcc: &Path) -> Result<Self> {
        let real_root = real_nvcc.ancestors().nth(2).unwrap_or(real_nvcc).to_owned();
        files::create_dir(&root.join("calls"))?;
        add_stand_in(root, "nvcc", NVCC, real_nvcc)?;
        for entry in files::entries(&real_root) {
            let link = root.join(files::name(&entry));
            if !link.exists() {
                symlink(&entry, &link)?;
            }
        }
        Ok(Self { root: root.to_owned(), real_root })
    }

    /// Also skips the C++ that the script in `package` compiles with `c++`, as the `cc` crate does.
    /// A crate's CPU fallback can take minutes to compile, and tells nothing about its kernels.
    pub fn skip_cpp_of(&self, package: &Path) -> Result<()> {
        let Some(real) = Env::from_process().which("c++") else { return Ok(()) };
        files::write(&self.root.join("package"), package.as_os_str().as_encoded_bytes())?;
        add_stand_in(&self.root, "c++", CXX, &real)
    }

    /// Makes `command` find this toolkit in each of the usual ways.
    pub fn offer_to(&self, command: &mut Command) -> Result<()> {
        let own = command.get_envs().find(|(name, _)| *name == "PATH").and_then(|(_, path)| path);
        let process = Env::from_process();
        let rest = env::split_paths(own.or(process.unwatched("PATH")).unwrap_or_default());
        let path = env::join_paths([self.root.join("bin")].into_iter().chain(rest));
        command.env("PATH", path.map_err(Error::new)?);
        command.envs(["NVCC", "CUDACXX"].map(|name| (name, self.root.join("bin/nvcc"))));
        command.envs(ROOT_VARIABLES.map(|name| (name, &self.root)));
        Ok(())
    }

    /// The calls since the last time that they were taken, sorted by source.
    pub fn take_calls(&self) -> Result<Vec<RecordedCall>> {
        let (dir, mut calls) = (self.root.join("calls"), Vec::new());
        for file in files::entries(&dir) {
            let text = String::from_utf8_lossy(&files::read(&file)?).into_owned();
            let mut fields = text.split('\0');
            let [working_dir, out_dir, variables] = [(); 3].map(|()| fields.next().unwrap_or(""));
            for call in NvccCall::parse(fields) {
                let variables = variables.lines().filter_map(|line| line.split_once('='));
                calls.push(RecordedCall {
                    call,
                    working_dir: working_dir.into(),
                    out_dir: out_dir.into(),
                    dependency_variables: variables.map(|(n, v)| (n.into(), v.into())).collect(),
                });
            }
        }
        files::remove_dir(&dir)?;
        files::create_dir(&dir)?;
        calls.sort_by_key(|it| (it.call.source.clone(), it.call.flags.clone()));
        Ok(calls)
    }
}

fn add_stand_in(root: &Path, name: &str, script: &str, real: &Path) -> Result<()> {
    let path = root.join("bin").join(name);
    files::create_parent(&path)?;
    files::write(&root.join(format!("real-{name}")), real.as_os_str().as_encoded_bytes())?;
    files::write(&path, script)?;
    system::make_executable(&path).doing("set the permissions of", &path)
}

/// Makes `link` a symbolic link to `target`. It works only where the recording nvcc does.
pub fn symlink(target: &Path, link: &Path) -> Result<()> {
    system::symlink(target, link).doing("create", link)
}

#[cfg(unix)]
mod system {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;
    pub use std::os::unix::fs::symlink;

    pub fn make_executable(path: &super::Path) -> super::io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(0o755))
    }
}

#[cfg(not(unix))]
mod system {
    use super::{Path, io};

    const REFUSAL: &str = "the recording nvcc needs a Unix system, such as WSL";

    pub fn symlink(_: &Path, _: &Path) -> io::Result<()> {
        Err(io::Error::other(REFUSAL))
    }

    pub fn make_executable(_: &Path) -> io::Result<()> {
        Err(io::Error::other(REFUSAL))
    }
}

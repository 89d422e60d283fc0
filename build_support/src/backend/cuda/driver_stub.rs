//! A stand-in for the driver's library, to link against where neither a driver nor a stub is installed.

use std::path::{Path, PathBuf};

use super::toolkit::Toolkit;
use crate::sys::collections::Set;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{self, Invocation, PATIENCE};

/// Makes a library in `dir` that defines the functions of `cuda.h`. A program linked against it
/// asks for `libcuda.so.1`, and as no file here has that name, it only ever loads the real driver.
pub fn create(dir: &Path, toolkit: &Toolkit, env: &Env) -> Result<PathBuf> {
    let header =
        toolkit.include_dirs.iter().map(|dir| dir.join("cuda.h")).find(|path| path.is_file());
    let header = header.ok_or_else(|| {
        Error::new(format!(
            "`link = [\"cuda\"]` needs the driver's library, and {toolkit} has no stub of it"
        ))
        .help("install NVIDIA's driver, or the toolkit's driver development package")
    })?;
    let text = String::from_utf8_lossy(&files::read(&header)?).into_owned();
    let mut names = Set::default();
    for word in text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_') {
        if word.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase)) {
            // Macros in the header add these suffixes for the per-thread default stream.
            for suffix in ["", "_ptsz", "_ptds"] {
                names.insert(format!("{word}{suffix}"));
            }
        }
    }
    let mut code = "static int stub(void) { return 34; }\n".to_owned();
    for name in &names {
        code += &format!("int {name}(void) __attribute__((alias(\"stub\")));\n");
    }

    let [source, library] = ["driver-stub.c", "libdriver-stub.so"].map(|name| dir.join(name));
    files::write(&source, code)?;
    let compile = Invocation::new(&toolkit.host_compiler).args([
        "-xc",
        "-shared",
        "-fPIC",
        "-nostdlib",
        "-Wl,-soname,libcuda.so.1",
    ]);
    process::ask(
        compile.args([source.display()]).args(["-o"]).args([library.display()]).command(env),
        PATIENCE,
    )?;
    Ok(library)
}

//! Writes `compile_commands.json`, with each unit's command translated for clangd.

use std::path::Path;

use opsmith::Result;
use opsmith::tool::receipt::{Operator, Receipt, Toolchain, Unit};
use opsmith::tool::{BINDINGS_CHECK, compiles_sources, files};
use serde_json::{Value, json};

use crate::project::Project;

pub const FILE: &str = "compile_commands.json";

/// Every entry's `output` starts with this, so that opsmith can recognise its own file.
const OUTPUT_DIR: &str = ".opsmith/";

/// Clang includes these headers in every CUDA source. CUDA 13 dropped the first, and NVIDIA's
/// wheels lack the second, so empty files stand in for them.
const PRELUDE_HEADERS: [&str; 2] = ["texture_fetch_functions.h", "curand_mtgp32_kernel.h"];

pub fn write(project: &Project, receipt: &Receipt) -> Result<()> {
    let path = project.package.root.join(FILE);
    if path.exists() && !is_ours(&path) {
        return Err(files::foreign(&path));
    }
    let stand_ins = project.work_dir.join("clangd");
    PRELUDE_HEADERS
        .iter()
        .try_for_each(|name| files::update(&stand_ins.join(name), "").map(drop))?;

    let entry = |unit: &Unit| {
        let runs_nvcc = |cuda: &&Toolchain| unit.command.first().map(Path::new) == Some(&cuda.nvcc);
        let arguments = match receipt.toolchain.as_ref().filter(runs_nvcc) {
            Some(toolchain) => for_clang(unit, toolchain, &stand_ins),
            None => unit.command.clone(),
        };
        json!({
            "directory": project.package.root.to_string_lossy(),
            "file": source_of(unit),
            "arguments": arguments,
            "output": format!("{OUTPUT_DIR}{}.o", unit.name),
        })
    };
    // Shaders and OpenCL programs have no command that would serve an editor.
    let is_c_family = |it: &&Operator| compiles_sources(it.backend);
    let units = receipt.providers().filter(is_c_family).flat_map(|operator| &operator.units);
    let entries: Value =
        units.filter(|unit| !unit.name.starts_with(BINDINGS_CHECK)).map(entry).collect();
    files::update(&path, format!("{entries:#}\n")).map(drop)
}

fn source_of(unit: &Unit) -> &str {
    unit.source.as_ref().unwrap_or(&unit.name)
}

fn is_ours(path: &Path) -> bool {
    let entries = files::read(path).ok().and_then(|json| serde_json::from_slice(&json).ok());
    entries.is_some_and(|entries: Vec<Value>| {
        entries
            .iter()
            .all(|entry| entry["output"].as_str().is_some_and(|o| o.starts_with(OUTPUT_DIR)))
    })
}

/// Translates an nvcc command. Clang rejects most of nvcc's flags, so only the defines, the
/// include folders and the language standard are kept.
fn for_clang(unit: &Unit, toolchain: &Toolchain, stand_ins: &Path) -> Vec<String> {
    let mut arguments =
        ["clang++", "-xcuda", "-nocudalib", "--no-cuda-version-check", "-Wno-unknown-cuda-version"]
            .map(str::to_owned)
            .to_vec();
    arguments.push(format!("--cuda-path={}", toolchain.root.display()));
    arguments.extend(toolchain.include_dirs.iter().map(|dir| format!("-isystem{dir}")));
    arguments.push(format!("-idirafter{}", stand_ins.display()));
    for argument in &unit.command {
        if argument.starts_with("-D") {
            // A define is escaped once for nvcc, and once for the shell that nvcc starts.
            let for_shell = unescape(argument);
            arguments.push(if cfg!(windows) { for_shell } else { unescape(&for_shell) });
        } else if argument.starts_with("-I") || argument.starts_with("-std=") {
            arguments.push(argument.clone());
        }
    }
    arguments.extend(["-c".to_owned(), source_of(unit).to_owned()]);
    arguments
}

fn unescape(text: &str) -> String {
    let mut chars = text.chars();
    std::iter::from_fn(|| chars.next().and_then(|c| if c == '\\' { chars.next() } else { Some(c) }))
        .collect()
}

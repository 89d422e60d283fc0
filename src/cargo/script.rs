//! Has Cargo run a package's build script just far enough to learn what the script computes.

use std::io::BufReader;
use std::path::PathBuf;

use cargo_metadata::Message;
use opsmith::tool::{Inquiry, IoContext, ScriptInputs, files};
use opsmith::{Error, Result};

use crate::project::Project;
use crate::ui;

/// Whether the package's build script could add defines or variables to its plan. A script that
/// calls `opsmith::build()` and never names `Build` cannot.
pub fn may_compute(project: &Project) -> bool {
    let Some(Ok(text)) = project.member.build_script().map(files::read_text) else { return false };
    let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let code: String = lines.flat_map(|line| [line, "\n"]).collect();
    let mut words = code.split(|c: char| !c.is_alphanumeric() && c != '_');
    !code.contains("opsmith::build()") || words.any(|word| word == "Build")
}

/// What the script computes in a `cargo build` with these `flags`.
///
/// Cargo may have to run the scripts of dependencies first. With `skips_others`, those that use
/// opsmith compile nothing, and so need no toolkit.
pub fn inputs(project: &Project, flags: &[&str], skips_others: bool) -> Result<ScriptInputs> {
    let Project { package, member, .. } = project;
    ui::status("Asking", format!("the build script of {} what it supplies", package.name));
    let mut cargo = super::command();
    cargo.args(["check", "--quiet", "--color=never", "--message-format=json-render-diagnostics"]);
    cargo.arg("--manifest-path").arg(&member.manifest_path).args(["--package", &member.id.repr]);
    cargo.args(flags).env(Inquiry::VARIABLE, Inquiry::new(package, skips_others).value());
    let output = cargo.output().doing("run", "cargo".as_ref())?;

    let stderr = String::from_utf8_lossy(&output.stderr);
    if let Some(file) = stderr.lines().find_map(|line| line.trim().strip_prefix(Inquiry::ANSWER)) {
        return ScriptInputs::load(file.as_ref());
    }
    let out_dir = |message| match message {
        Ok(Message::BuildScriptExecuted(script)) if script.package_id == member.id => {
            Some(PathBuf::from(script.out_dir))
        }
        _ => None,
    };
    match Message::parse_stream(BufReader::new(&output.stdout[..])).find_map(out_dir) {
        Some(out_dir) => match ScriptInputs::file(&out_dir, package) {
            file if file.exists() => ScriptInputs::load(&file),
            _ => {
                ui::warn(format!(
                    "the build script of {} did not build this plan, so it supplies nothing\n\
                     help: if the script needs a feature for that, pass --features",
                    package.name
                ));
                Ok(ScriptInputs::default())
            }
        },
        None => Err(Error::new(format!(
            "cannot learn what the build script of {} supplies",
            package.name
        ))
        .details(stderr.lines().filter(|line| !line.is_empty()))
        .help("the script must get as far as calling opsmith under `cargo check`")),
    }
}

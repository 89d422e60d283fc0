//! Puts an operator's locked files together as one [`Program`].

use std::path::Path;

use super::checker::{Checker, VARIABLE};
use super::program::{File, Hook, List, Memory, Program};
use super::settings::OpenclPolicy;
use super::{Found, check};
use crate::backend::{Backend, Job};
use crate::engine::unit::Unit;
use crate::plan::SourcePath;
use crate::product::Embedded;
use crate::resolve::conditions::Compile;
use crate::resolve::machine::{Machine, once};
use crate::sys::error::Result;

/// The name of the file that holds the plan's defines and includes its sources.
const MAIN: &str = "<plan>";

pub fn embed<'a>(
    job: Job<'a>,
    dir: &Path,
    is_skipped: bool,
) -> Result<(Embedded, Option<Unit<'a>>)> {
    let policy = OpenclPolicy::of(job.operator)?;
    let source = match program(job) {
        Ok(program) => program.source().as_bytes().to_vec(),
        // A build that compiles nothing does not need the plan's trees to be there.
        Err(_) if is_skipped => Vec::new(),
        Err(error) => return Err(error),
    };
    let mut options = policy.options;
    options.extend_from_slice(&job.settings.flags);

    let (checker, why_none) = if is_skipped {
        (None, "this build compiles nothing".to_owned())
    } else if !policy.check {
        (None, "the plan has `opencl.check = false`".to_owned())
    } else {
        (checker(job.machine)?, format!("there is no clang, or {VARIABLE} is `off`"))
    };
    let file = dir.join("program.cl");
    let (mut embedded, mut unit) = (Embedded::default(), None);
    match checker {
        Some(checker) => {
            unit = Some(check::unit(job, checker, &options, &source, &file));
            embedded.checked_by = Some(checker.toolchain.version.clone());
        }
        None => embedded.note = Some(format!("no OpenCL C compiler checked it: {why_none}")),
    }
    embedded.code = format!(
        "/// The program for `clCreateProgramWithSource`, with its includes and defines.
pub const SOURCE: &str = include_str!({:?});
/// The options for `clBuildProgram`.
pub const OPTIONS: &str = {:?};
",
        file.display().to_string(),
        options.join(" ")
    );
    embedded.files.push((file, source));
    Ok((embedded, unit))
}

fn checker<'m>(machine: &'m Machine) -> Result<Option<&'m Checker>> {
    let find = || Checker::find(machine.env, machine.cache);
    once(machine.findings::<Found>(Backend::Opencl), find).map(Option::as_ref)
}

fn program(job: Job) -> Result<Program> {
    let mut main = String::new();
    for define in &job.settings.defines {
        // The comment keeps a backslash at the end of a value from joining two lines.
        main += &format!("#define {} {} /**/\n", define.name(), define.value());
    }
    for Compile { source, .. } in &job.settled.compiles {
        main += &format!("#include \"{source}\"\n");
    }
    let mut memory = Memory::new();
    for (name, text) in &OpenclPolicy::of(job.operator)?.headers {
        memory = memory.with(name.to_string(), text.as_str());
    }
    let hook = List::new().with(Locked(job)).with(memory.with(MAIN, main));
    Program::new(&hook, MAIN)
        .map_err(|error| error.details([format!("in operator `{}`", job.operator.name)]))
}

/// Gives the files of the lock, and no others.
struct Locked<'a>(Job<'a>);

impl Hook for Locked<'_> {
    fn find(&self, name: &str, beside: Option<&Path>) -> Result<Option<File>> {
        let Self(Job { sandbox, settings, .. }) = self;
        let in_dir = |dir: &SourcePath| {
            dir.join(name).filter(|path| sandbox.is_locked(path) && !Path::new(name).has_root())
        };
        let found = match beside {
            Some(dir) => dir.to_string_lossy().parse().ok().as_ref().and_then(in_dir),
            None => settings.include_dirs.iter().find_map(in_dir),
        };
        let Some(path) = found else { return Ok(None) };
        Ok(Some(File { bytes: sandbox.read(&path)?, path: path.to_string().into() }))
    }
}

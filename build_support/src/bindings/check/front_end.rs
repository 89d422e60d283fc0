//! What a check asks of a compiler: to preprocess a source, and to parse the result.

use std::fmt;

use super::Dialect;
use crate::backend::Job;
use crate::engine::sandbox::View;
use crate::engine::unit::Unit;
use crate::plan::SourcePath;
use crate::sys::process::Invocation;

/// The compiler of one source. Each back end hands out its own.
pub trait FrontEnd: Sync {
    /// The implementation's source code, for cache keys.
    fn rules(&self) -> &'static str;

    /// The architectures that have a device pass. A C or C++ compiler has none.
    fn architectures(&self) -> &[String] {
        &[]
    }

    fn dialect(&self) -> Dialect {
        Dialect::Cpp
    }

    /// The extension of a preprocessed file.
    fn extension(&self) -> &'static str;

    fn preprocess(&self, pass: Pass, source: &str, output: &str) -> Invocation;

    /// The commands that parse the preprocessed `file`. There is at least one. If `is_thorough`,
    /// they include every program that lays types out in this pass.
    fn parse(&self, pass: Pass, file: &str, is_thorough: bool) -> Vec<Stage>;
}

#[derive(Clone, Copy)]
pub enum Pass<'a> {
    Host,
    /// Holds the architecture, as the compiler spells it.
    Device(&'a str),
}

impl fmt::Display for Pass<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Host => "host",
            Self::Device(architecture) => architecture,
        })
    }
}

pub struct Stage {
    pub invocation: Invocation,
    /// The file that the next stage reads.
    pub output: Option<String>,
}

impl Stage {
    pub fn only(invocation: Invocation) -> Vec<Self> {
        vec![Self { invocation, output: None }]
    }
}

/// The compiler and flags of the unit that compiles `source`, for use in the sandbox. The command
/// has no source and no action such as `-c`, and gives no warnings.
pub fn compiler_of(job: Job, source: &SourcePath, compile: &Unit) -> Invocation {
    let (outside, inside) = (job.include_flags(View::Package), job.include_flags(View::Sandbox));
    let source = job.sandbox.spell(source, View::Package);
    let action = format!("-{}", job.operator.output);
    let mut command = compile.by_hand.clone();
    for arg in std::mem::take(&mut command.args) {
        match outside.iter().position(|flag| *flag == arg) {
            Some(index) => command.args.push(inside[index].clone()),
            None if arg == source || arg == action || arg == "-c" => {}
            None => command.args.push(arg),
        }
    }
    command.args(["-w"])
}

/// Removes the `-D` flags. Some compilers preprocess a preprocessed file again, and would expand
/// those macros twice.
pub fn without_defines(mut command: Invocation) -> Invocation {
    command.args.retain(|arg| arg == "-D" || !arg.starts_with("-D"));
    command
}

//! How each compiler preprocesses a source for one pass, and parses the result without compiling it.

use std::fmt;

use super::expressions::Dialect;
use crate::backend::cuda::dry_run::DryRun;
use crate::backend::{Backend, Job};
use crate::engine::sandbox::View;
use crate::plan::SourcePath;
use crate::resolve::host::Language;
use crate::sys::files;
use crate::sys::process::{self, Invocation, PATIENCE};

#[derive(PartialEq)]
pub enum Pass {
    Host,
    /// For an architecture such as `compute_90` or `gfx90a`.
    Device(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Driver {
    Host(Language),
    Nvcc,
    Hipcc,
}

pub struct FrontEnd {
    driver: Driver,
    is_msvc: bool,
    /// The compile's command, without its source, action, language and architectures.
    command: Invocation,
    source: String,
    architectures: Vec<String>,
}

/// A command, and the file that it writes for the next one.
type Stage = (Invocation, Option<String>);

impl FrontEnd {
    /// `by_hand` compiles `source` in the package's folder.
    pub fn of(job: Job, source: &SourcePath, by_hand: &Invocation) -> Self {
        let driver = match (job.builder().host_language(job, source), job.operator.backend) {
            (Some(language), _) => Driver::Host(language),
            (None, Backend::Rocm) => Driver::Hipcc,
            (None, _) => Driver::Nvcc,
        };
        let mut command = Invocation { args: Vec::new(), ..by_hand.clone() };
        let mut architectures = Vec::new();
        let [outside, inside] = [View::Package, View::Sandbox].map(|view| job.include_flags(view));
        let (own_path, action) =
            (job.sandbox.spell(source, View::Package), format!("-{}", job.operator.output));
        let mut args = by_hand.args.iter();
        while let Some(arg) = args.next() {
            let architecture = match arg.as_str() {
                "-gencode" => args.next().and_then(|pair| pair.split(['=', ',']).nth(1)),
                "-x" | "--x" if driver == Driver::Nvcc => args.next().and(None),
                "-c" | "-xhip" | "-x=cu" | "--x=cu" => None,
                _ if *arg == own_path || *arg == action => None,
                _ if arg.starts_with("--offload-arch=") => arg.split('=').nth(1),
                _ => {
                    let folder = outside.iter().position(|flag| flag == arg);
                    command.args.push(folder.map_or(arg, |index| &inside[index]).clone());
                    None
                }
            };
            architectures.extend(architecture.map(str::to_owned));
        }
        architectures.dedup();
        let (is_msvc, source) =
            (job.machine.target.is_msvc(), job.sandbox.spell(source, View::Sandbox));
        Self { driver, is_msvc, command: command.args(["-w"]), source, architectures }
    }

    /// The host's first.
    pub fn passes(&self) -> Vec<Pass> {
        [Pass::Host]
            .into_iter()
            .chain(self.architectures.iter().cloned().map(Pass::Device))
            .collect()
    }

    /// What follows the source's name in a finding.
    pub fn describe(&self, pass: &Pass) -> String {
        match (self.driver, pass) {
            (Driver::Host(_), _) => String::new(),
            (_, Pass::Host) => " (host pass)".into(),
            (_, Pass::Device(architecture)) => format!(" (device pass for {architecture})"),
        }
    }

    pub fn dialect(&self) -> Dialect {
        match (self.driver, self.is_msvc) {
            (Driver::Host(Language::C), false) => Dialect::GnuC,
            (Driver::Host(Language::C), true) => Dialect::MicrosoftC,
            _ => Dialect::Cpp,
        }
    }

    /// Of a preprocessed file.
    pub fn extension(&self) -> &'static str {
        match self.driver {
            Driver::Host(Language::C) => "i",
            Driver::Host(Language::Cpp) => "ii",
            Driver::Nvcc => "cup",
            Driver::Hipcc => "hipi",
        }
    }

    pub fn preprocess(&self, pass: &Pass, output: &str) -> Invocation {
        let command = self.for_pass(pass);
        match (self.driver, pass) {
            (Driver::Host(_), _) if self.is_msvc => command.args(["-P", &format!("-Fi{output}")]),
            // nvcc's `-E` is the device pass, which this macro sets apart from the host's.
            (Driver::Nvcc, Pass::Host) => command.args(["-E", "-U__CUDA_ARCH__", "-o", output]),
            (Driver::Hipcc, _) => command.args(["-E", "-o", output, "-xhip"]),
            _ => command.args(["-E", "-o", output]),
        }
        .args([&self.source])
    }

    /// The commands that parse the preprocessed file named after `stem`. At least one.
    pub fn parse(&self, job: Job, pass: &Pass, stem: &str, asks_host_compiler: bool) -> Vec<Stage> {
        let (mut command, file) = (self.for_pass(pass), format!("{stem}.{}", self.extension()));
        // cl preprocesses it again. So must hipcc, or its device pass would get an empty file.
        command.args.retain(|arg| arg == "-D" || !arg.starts_with("-D"));
        let command = match self.driver {
            Driver::Host(language) if self.is_msvc => {
                command.args(["-Zs", if language == Language::C { "-TC" } else { "-TP" }, &file])
            }
            Driver::Host(_) => command.args(["-fsyntax-only", &file]),
            Driver::Hipcc => command.args(["-fsyntax-only", "-nogpuinc", "-xhip", &file]),
            Driver::Nvcc => {
                if *pass == Pass::Host
                    && let Some(mut stages) = host_front_ends(job, &command, &file)
                {
                    stages.truncate(if asks_host_compiler { 2 } else { 1 });
                    return stages;
                }
                // Functions have lost their bodies, so cicc has next to nothing to compile.
                command.args(["-ptx", &file, "-o", &format!("{stem}.ptx")])
            }
        };
        vec![(command, None)]
    }

    fn for_pass(&self, pass: &Pass) -> Invocation {
        let (command, architecture) = match (pass, self.architectures.last()) {
            (Pass::Device(architecture), _) | (Pass::Host, Some(architecture)) => {
                (self.command.clone(), architecture)
            }
            (Pass::Host, None) => return self.command.clone(),
        };
        if self.driver == Driver::Nvcc {
            return command.args(["-gencode", &format!("arch={architecture},code={architecture}")]);
        }
        let only = if *pass == Pass::Host { "--cuda-host-only" } else { "--cuda-device-only" };
        command.args([only, &format!("--offload-arch={architecture}")])
    }
}

/// cudafe++, and then the host compiler, which has the last word on layouts. nvcc has no option
/// that runs just these, so they come from its dry run, if that is understood.
fn host_front_ends(job: Job, nvcc: &Invocation, file: &str) -> Option<Vec<Stage>> {
    let (dir, object) = (file.rsplit_once('/')?.0, format!("{file}.o"));
    let question =
        nvcc.clone().args(["-c", file, "-o", &object, "--keep", "--keep-dir", dir, "--dryrun"]);
    let answer = process::ask(job.sandbox.command(&question, job.machine.env), PATIENCE).ok()?;
    let run = Some(DryRun::parse(&answer)).filter(|run| run.not_understood.is_empty())?;
    let stage = |flag: &str| {
        let words = run.commands.iter().find(|words| words.iter().any(|word| word == flag))?;
        let program =
            which::which_in(&words[0], run.variables.get("PATH"), &job.sandbox.dir).ok()?;
        let env = run.variables.clone().into_iter().collect();
        Some(Invocation { program, args: words[1..].to_vec(), env })
    };
    let (cudafe, host) = (stage("--parse_templates")?, stage(&object)?);
    let value = |flag: &str| cudafe.args.iter().skip_while(|arg| *arg != flag).nth(1).cloned();
    // The stub, which cicc would write, only launches kernels.
    files::write(&job.sandbox.dir.join(dir).join(value("--stub_file_name")?), "").ok()?;
    let translated = value("--gen_c_file_name")?;
    Some(vec![(cudafe, Some(translated)), (host.args(["-fsyntax-only"]), None)])
}

impl fmt::Display for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Host => "host",
            Self::Device(architecture) => architecture,
        })
    }
}

//! How nvcc checks a source against the bindings.

use super::dry_run::DryRun;
use super::stages::value_of;
use crate::backend::Job;
use crate::bindings::check::front_end::{FrontEnd, Pass, Stage, without_defines};
use crate::sys::files;
use crate::sys::process::{self, Invocation, PATIENCE};

struct Nvcc<'a> {
    job: Job<'a>,
    /// Names no language and no architecture.
    command: Invocation,
    /// Virtual architectures, such as `compute_90`.
    architectures: Vec<String>,
}

pub fn new<'a>(job: Job<'a>, mut command: Invocation) -> Box<dyn FrontEnd + 'a> {
    let mut architectures = Vec::new();
    let mut args = std::mem::take(&mut command.args).into_iter();
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "-gencode" => {
                if let Some(pair) = args.next()
                    && let Some(pair) = pair.strip_prefix("arch=")
                    && let Some((architecture, _)) = pair.split_once(',')
                {
                    architectures.push(architecture.to_owned());
                }
            }
            "-x" | "--x" => drop(args.next()),
            "-x=cu" | "--x=cu" => {}
            _ => command.args.push(arg),
        }
    }
    architectures.dedup();
    Box::new(Nvcc { job, command, architectures })
}

impl FrontEnd for Nvcc<'_> {
    fn rules(&self) -> &'static str {
        concat!(include_str!("front_end.rs"), include_str!("stand_ins/mod.rs"))
    }

    fn architectures(&self) -> &[String] {
        &self.architectures
    }

    fn extension(&self) -> &'static str {
        "cup"
    }

    fn preprocess(&self, pass: Pass, source: &str, output: &str) -> Invocation {
        let mut command = self.for_pass(pass).args(["-E"]);
        // nvcc's `-E` runs the device pass, which differs from the host pass by this macro.
        if let Pass::Host = pass {
            command = command.args(["-U__CUDA_ARCH__"]);
        }
        command.args(["-o", output, source])
    }

    fn parse(&self, pass: Pass, file: &str, is_thorough: bool) -> Vec<Stage> {
        let command = without_defines(self.for_pass(pass));
        if let Pass::Host = pass
            && let Some(stages) = self.host_stages(&command, file, is_thorough)
        {
            return stages;
        }
        // Functions have lost their bodies, so cicc has next to nothing to compile.
        Stage::only(command.args(["-ptx", file, "-o", &format!("{file}.ptx")]))
    }
}

impl Nvcc<'_> {
    fn for_pass(&self, pass: Pass) -> Invocation {
        let arch = match (pass, self.architectures.last()) {
            (Pass::Device(arch), _) => arch,
            (Pass::Host, Some(arch)) => arch,
            (Pass::Host, None) => return self.command.clone(),
        };
        self.command.clone().args(["-gencode", &format!("arch={arch},code={arch}")])
    }

    /// cudafe++ and, if `is_thorough`, the host compiler. The two lay types out alike unless flags
    /// or macros set them apart.
    ///
    /// nvcc has no option that runs just these, so they come from its dry run. `None` if the dry
    /// run is not understood.
    fn host_stages(&self, nvcc: &Invocation, file: &str, is_thorough: bool) -> Option<Vec<Stage>> {
        let Job { sandbox, machine, .. } = self.job;
        let (dir, object) = (file.rsplit_once('/')?.0, format!("{file}.o"));
        let question = nvcc.clone().args(["-c", file, "-o", &object]);
        let question = question.args(["--keep", "--keep-dir", dir, "--dryrun"]);
        let answer = process::ask(sandbox.command(&question, machine.env), PATIENCE).ok()?;
        let run = DryRun::parse(&answer);
        if !run.not_understood.is_empty() {
            return None;
        }
        let cudafe = self.command_with(&run, "--parse_templates")?;
        let host = self.command_with(&run, &object)?.args(["-fsyntax-only"]);
        // The stub, which cicc would write, only launches kernels.
        let stub = value_of(&cudafe.args, "--stub_file_name")?;
        files::write(&sandbox.dir.join(dir).join(stub), "").ok()?;
        if !is_thorough {
            return Some(Stage::only(cudafe));
        }
        let output = Some(value_of(&cudafe.args, "--gen_c_file_name")?.to_owned());
        Some(vec![Stage { invocation: cudafe, output }, Stage { invocation: host, output: None }])
    }

    /// The first command of a dry run that has the argument `word`.
    fn command_with(&self, run: &DryRun, word: &str) -> Option<Invocation> {
        let word = word.to_owned();
        let words = run.commands.iter().find(|words| words.contains(&word))?;
        let (path, dir) = (run.variables.get("PATH"), &self.job.sandbox.dir);
        let mut command = Invocation::new(which::which_in(&words[0], path, dir).ok()?);
        command.args.extend_from_slice(&words[1..]);
        for (name, value) in &run.variables {
            command.env.push((name.clone(), value.clone()));
        }
        Some(command)
    }
}

/// nvcc with a C++ source, which has only a host pass.
struct HostCode(Invocation);

pub fn for_host_code(command: Invocation) -> Box<dyn FrontEnd> {
    Box::new(HostCode(command))
}

impl FrontEnd for HostCode {
    fn rules(&self) -> &'static str {
        include_str!("front_end.rs")
    }

    fn extension(&self) -> &'static str {
        "ii"
    }

    fn preprocess(&self, _: Pass, source: &str, output: &str) -> Invocation {
        self.0.clone().args(["-E", "-o", output, source])
    }

    fn parse(&self, _: Pass, file: &str, _: bool) -> Vec<Stage> {
        Stage::only(without_defines(self.0.clone()).args(["-c", file, "-o", &format!("{file}.o")]))
    }
}

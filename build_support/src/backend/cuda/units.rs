//! The units that run nvcc: one for each source, and one for the device link.

use std::path::{Path, PathBuf};

use super::arch::Image;
use super::dry_run::DryRun;
use super::toolkit::{self, Toolkit};
use super::{advice, flags, libraries, stages};
use crate::backend::Job;
use crate::engine::sandbox::View;
use crate::engine::unit::{Compiler, Recipe, Step, Unit};
use crate::plan::{Output, SourcePath};
use crate::resolve::host::Language;
use crate::sys::digest::fingerprint;
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{self, Invocation, PATIENCE};
use crate::sys::version::Version;

/// How nvcc is run.
enum Mode {
    /// Stage by stage, where its dry run is understood.
    Staged,
    /// As one command, for this reason.
    Plain(&'static str),
    /// As one command, through sccache or ccache.
    Launched(PathBuf),
}

pub struct Nvcc<'a> {
    pub job: Job<'a>,
    pub toolkit: &'a Toolkit,
    pub source: SourcePath,
    images: Vec<Image>,
    /// With the flags, the source and the output.
    command: Invocation,
    /// Small files that the command needs.
    given: Vec<(String, Vec<u8>)>,
    mode: Mode,
}

pub fn unit<'a>(job: Job<'a>, source: &SourcePath, images: &[Image]) -> Result<Unit<'a>> {
    let (toolkit, output) = (job.machine.toolkit()?, job.operator.output);
    if output == Output::Archive {
        check_target(job)?;
    }
    let (action, extension) = match output {
        Output::Archive => ("-c".to_owned(), job.object_extension().to_owned()),
        _ => (format!("-{output}"), output.to_string()),
    };
    let mut unit = job.unit_of_source(&toolkit.toolchain, source, &extension);
    let policy = job.settings.nvcc();
    unit.user_flags.extend_from_slice(&policy.flags.0);
    unit.user_flags.extend_from_slice(&policy.host_flags.0);
    unit.cpp_compiler = Some(toolkit.host_compiler.clone());
    if let Some(variable) = toolkit::variable_with_architectures(job.machine.env) {
        return Err(adds_architectures(variable));
    }
    if matches!(output, Output::Cubin | Output::Fatbin) {
        unit.outputs.push(kept_ptx(&unit, source, images));
    }

    let command = |view| {
        let flags = flags::compile(job, images, view);
        toolkit.nvcc.clone().args(flags).args([action.clone(), job.sandbox.spell(source, view)])
    };
    unit.by_hand = command(View::Package);
    // The report of registers and spills costs nothing and changes no code.
    let mut command = command(View::Sandbox).args(["-Xptxas", "-v", "-o", &unit.outputs[0]]);
    let mut given = Vec::new();
    if let Some(text) = flags::defines_header(job) {
        let path = format!("{}/defines.h", unit.dir);
        unit.key_inputs.add("defines", &text);
        command = command.args(["-include", &path]);
        given.push((path, text.into_bytes()));
    }
    unit.records_file_times = policy.lineinfo || policy.debug || toolkit.adds_line_tables;
    let mode = match mode(job, toolkit)? {
        Mode::Staged if is_host_only(job, source) => Mode::Plain("the source has only host code"),
        mode => mode,
    };
    unit.add_flags(&command.args);
    unit.key_inputs.add(
        "nvcc is run",
        match mode {
            Mode::Staged => "in stages",
            Mode::Plain(_) => "plainly",
            Mode::Launched(_) => "through a launcher",
        },
    );
    unit.compiler = Box::new(Nvcc {
        job,
        toolkit,
        source: source.clone(),
        images: images.to_vec(),
        command,
        given,
        mode,
    });
    Ok(unit)
}

/// Whether nvcc compiles `source` as C++, which it only passes on to its host compiler.
pub fn is_host_only(job: Job, source: &SourcePath) -> bool {
    Language::of(source) == Some(Language::Cpp)
        && job.settings.nvcc().compiles_cpp
        && !flags::choose_cuda_language(job)
}

/// The unit that links the device code of relocatable `objects`, which are already made.
pub fn device_link<'a>(job: Job<'a>, objects: &[String], images: &[Image]) -> Result<Unit<'a>> {
    let toolkit = job.machine.toolkit()?;
    let mut unit = job.new_unit(&toolkit.toolchain, "device link".into());
    unit.add_output("device_link", job.object_extension());
    unit.user_flags.extend_from_slice(&job.settings.nvcc().flags.0);
    for object in objects {
        unit.key_inputs.add(
            &files::name(object.as_ref()),
            fingerprint(files::read(&job.sandbox.dir.join(object))?),
        );
    }
    let mut flags = flags::device_link(job, images);
    // The one file that it compiles is NVIDIA's stub, whose debug information would name the sandbox.
    if !job.machine.target.is_msvc() {
        flags.push("-Xcompiler=-g0".into());
    }
    // The wheels keep libcudadevrt where nvcc does not look.
    if let Some(runtime) =
        toolkit.library(&job.machine.target.static_library("cudadevrt"), job.machine.env)
    {
        unit.key_inputs.add("device runtime", fingerprint(files::read(&runtime)?));
        flags.extend(runtime.parent().map(|dir| format!("-L{}", dir.display())));
    }
    unit.add_flags(&flags);
    unit.by_hand = toolkit.nvcc.clone().args(flags).args(objects);

    let command =
        unit.by_hand.clone().args(["--keep", "--keep-dir", &unit.dir, "-o", &unit.outputs[0]]);
    let step = Step { depfile: None, ..Step::whole("nvlink", command, &unit, 0) };
    unit.compiler = Box::new(Recipe { steps: vec![step], ..Recipe::default() });
    Ok(unit)
}

/// Where `--keep` leaves the PTX behind a cubin or fatbin. It names the kernels.
fn kept_ptx(unit: &Unit, source: &SourcePath, images: &[Image]) -> String {
    let highest = images[images.len() - 1].arch();
    let infix =
        if images[0].arch() == highest { String::new() } else { format!(".compute_{highest}") };
    format!("{}/{}{infix}.ptx", unit.dir, source.stem())
}

/// For any other target, nvcc would make objects for the build machine without a word.
fn check_target(job: Job) -> Result<()> {
    let target = job.machine.target;
    if target.is_msvc() || ["linux", "android", "nto"].contains(&target.os.as_str()) {
        return Ok(());
    }
    let error = Error::new(format!("nvcc cannot make host code for {}", target.triple))
        .help("on Windows, use a target that ends in `-msvc`");
    let has_other_sources = job.settled.compiles.iter().any(|it| it.source.extension() != "cu");
    if has_other_sources || job.operator.may_use_rdc() {
        return Err(error);
    }
    Err(error.help("or set `output = \"ptx\"` or `\"fatbin\"`, which has no host code"))
}

/// `ARCHS`, `when` blocks and bundles would all be wrong about such a build.
fn adds_architectures(culprit: impl std::fmt::Display) -> Error {
    Error::new(format!("{culprit} adds architectures to those that opsmith selected"))
        .help("remove that flag, and name the architectures in OPSMITH_ARCH instead")
}

fn mode(job: Job, toolkit: &Toolkit) -> Result<Mode> {
    let env = job.machine.env;
    // Launchers cache only objects.
    if let Some(name) =
        env.path("OPSMITH_LAUNCHER").filter(|_| job.operator.output == Output::Archive)
    {
        let missing = || {
            Error::new(format!("OPSMITH_LAUNCHER={} is not a program", name.display()))
                .help("install it, or unset OPSMITH_LAUNCHER")
        };
        return env.which(name).map(Mode::Launched).ok_or_else(missing);
    }
    Ok(if env.is_on("OPSMITH_PLAIN") {
        Mode::Plain("OPSMITH_PLAIN is set")
    } else if job.machine.target.is_msvc() {
        Mode::Plain("the stages of an MSVC build are not understood")
    } else if toolkit.toolchain.wrapper_sets_variables {
        Mode::Plain("a wrapper of nvcc sets variables that its dry run does not show")
    } else {
        Mode::Staged
    })
}

impl Compiler for Nvcc<'_> {
    fn recipe(&self, unit: &Unit) -> Result<Recipe> {
        let (invocation, remark) = match &self.mode {
            Mode::Staged => match self.staged(unit) {
                Ok(recipe) => return self.check_architectures(&recipe).map(|()| recipe),
                Err(reason) => (self.plain(unit)?, reason),
            },
            Mode::Plain(reason) => (self.plain(unit)?, (*reason).to_owned()),
            Mode::Launched(launcher) => {
                (self.launched(unit, launcher)?, "OPSMITH_LAUNCHER is set".to_owned())
            }
        };
        let invocation = invocation.args(["-MD", "-MF", &unit.depfile()]);
        let step =
            Step::whole("nvcc", invocation, unit, self.job.sandbox.bytes_behind(&self.source));
        // A launcher keeps no intermediate file.
        let is_kept = !matches!(self.mode, Mode::Launched(_))
            && self.job.operator.output == Output::Archive
            && !self.job.machine.target.is_msvc();
        let preprocessed = is_kept.then(|| format!("{}/{}.cpp4.ii", unit.dir, self.source.stem()));
        let steps = match is_kept && is_host_only(self.job, &self.source) {
            true => self.after_preprocessing(step, unit),
            false => vec![Step { preprocessed, ..step }],
        };
        Ok(Recipe { given: self.given.clone(), steps, remark: Some(remark), ..Recipe::default() })
    }

    fn advise(&self, output: &str) -> Vec<String> {
        let mut advice = advice::advise(output, self.toolkit, self.job);
        advice.append(&mut libraries::advise(output, self.toolkit, self.job.machine.env));
        advice
    }
}

impl Nvcc<'_> {
    /// The command with fixed names for intermediate files, which otherwise hold a process id.
    fn keeping(&self, unit: &Unit) -> Invocation {
        self.command.clone().args(["--keep", "--keep-dir", &unit.dir])
    }

    /// nvcc keeps no preprocessed text of host code, so a step before `compile` writes that text.
    fn after_preprocessing(&self, mut compile: Step, unit: &Unit) -> Vec<Step> {
        let mut step = Step::preprocess("host".into(), Invocation::default(), unit, 0);
        let flags = flags::compile(self.job, &self.images, View::Sandbox);
        let source = self.job.sandbox.spell(&self.source, View::Sandbox);
        // nvcc refuses to list dependencies beside `-E`. The compile lists them.
        step.depfile = None;
        step.invocation = self.toolkit.nvcc.clone().args(flags).args([
            "-E",
            "-w",
            "-o",
            &step.outputs[0],
            &source,
        ]);
        compile.inputs.clone_from(&step.outputs);
        vec![step, compile]
    }

    /// The stages, or why they are not understood.
    fn staged(&self, unit: &Unit) -> Result<Recipe, String> {
        let (sandbox, env) = (self.job.sandbox, self.job.machine.env);
        let output =
            process::ask(sandbox.command(&self.keeping(unit).args(["--dryrun"]), env), PATIENCE);
        let mut output =
            output.map_err(|error| format!("the dry run failed: {}", error.message()))?;
        // The only absolute path, which the front ends hash into symbol names.
        if let Ok(dir) = dunce::canonicalize(&sandbox.dir) {
            output =
                output.replace(&format!("\"{}/", dir.to_string_lossy().replace('"', "\\\"")), "\"");
        }
        stages::recipe(&DryRun::parse(&output), self, unit)
    }

    /// The stages show what a wrapper of nvcc adds.
    fn check_architectures(&self, recipe: &Recipe) -> Result<()> {
        let is_selected = |step: &Step| {
            self.images.iter().any(|image| match step.stage {
                stages::CICC => step.variant == Image::Ptx(image.arch()).to_string(),
                stages::PTXAS => step.variant == image.to_string(),
                _ => true,
            })
        };
        match recipe.steps.iter().all(is_selected) {
            true => Ok(()),
            false => Err(adds_architectures(self.toolkit.nvcc.program.display())),
        }
    }

    fn plain(&self, unit: &Unit) -> Result<Invocation> {
        const FIRST_WITH_SEED: Version = Version::new(12, 9);
        self.check_for_shell()?;
        let mut command = self.keeping(unit);
        if self.toolkit.names_source_path {
            let path = format!("--orig_src_path_name={}", unit.id());
            command = command.args(["-Xcudafe", &path, "-Xcicc", &path]);
        }
        let seed = format!("--frandom-seed={}", unit.id());
        Ok(command.args((self.toolkit.version >= FIRST_WITH_SEED).then_some(seed)))
    }

    fn launched(&self, unit: &Unit, launcher: &Path) -> Result<Invocation> {
        self.check_for_shell()?;
        // Launchers hash `nvcc -E`, which shows no host-only header. This flag adds our own key.
        let seed = [
            "-Xcompiler".to_owned(),
            format!("-frandom-seed={}", &unit.key_inputs.key().to_hex()[..32]),
        ];
        let seed = seed.iter().filter(|_| !self.job.machine.target.is_msvc());
        Ok(Invocation {
            program: launcher.to_owned(),
            args: self.command.words(),
            env: self.command.env.clone(),
        }
        .args(seed))
    }

    /// nvcc puts the source's absolute path on a shell's command line, unescaped.
    fn check_for_shell(&self) -> Result<()> {
        let dir = dunce::canonicalize(&self.job.sandbox.dir)
            .unwrap_or_else(|_| self.job.sandbox.dir.clone());
        if !dir.to_string_lossy().contains(['$', '`', '"']) {
            return Ok(());
        }
        Err(Error::new(format!("nvcc would hand the folder {} to a shell", dir.display()))
            .help("set CARGO_TARGET_DIR to a path without `$`, backquotes or double quotes"))
    }
}

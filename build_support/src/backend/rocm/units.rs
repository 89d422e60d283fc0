//! The unit that compiles one HIP source.

use super::gfx::Gfx;
use crate::backend::Job;
use crate::engine::sandbox::View;
use crate::engine::unit::{Recipe, Reuse, Step, Unit};
use crate::plan::{Flags, SourcePath};
use crate::sys::error::{Error, Result};
use crate::sys::process::shell_syntax;

/// `gpus` must not be empty.
pub fn unit<'a>(job: Job<'a>, source: &SourcePath, gpus: &[Gfx]) -> Result<Unit<'a>> {
    let rocm = job.machine.hip_tools(&gpus[0])?;
    let mut unit = job.unit_of_source(&rocm.toolchain, source, "o");
    let policy = job.settings.cc();
    unit.user_flags.extend_from_slice(&policy.flags.0);
    let command = |view, gpus: &[Gfx]| {
        (rocm.hipcc.clone())
            .args([
                format!("-std={}", policy.std),
                format!("-O{}", policy.optimization),
                "-fPIC".into(),
            ])
            .args(job.include_flags(view))
            .args(job.settings.defines.iter().map(|define| format!("-D{define}")))
            .args(policy.flags.0.iter().filter(|flag| !Flags::is_c_standard(flag)))
            .args(&job.settings.flags)
            .args(gpus.iter().map(|gfx| format!("--offload-arch={gfx}")))
            .args(["-xhip".into(), job.sandbox.spell(source, view)])
    };
    // clang derives this id from the source's absolute path unless it is given one.
    let compile = command(View::Sandbox, gpus).args([
        &format!("-cuid={}", unit.id()),
        "-c",
        "-o",
        &unit.outputs[0],
    ]);
    check_for_shell(&compile.args)?;
    unit.add_flags(&compile.args);
    unit.by_hand = command(View::Package, gpus).args(["-c"]);

    // One compile writes the dependency list of only one pass, so each pass is asked for its own.
    let bytes = job.sandbox.bytes_behind(source);
    let preprocess = |variant: String, only: &str, gpus: &[Gfx]| {
        Step::preprocess(variant, command(View::Sandbox, gpus).args([only]), &unit, bytes)
    };
    let mut steps = Vec::new();
    for gfx in gpus {
        steps.push(preprocess(gfx.to_string(), "--cuda-device-only", std::slice::from_ref(gfx)));
    }
    steps.push(preprocess("host".into(), "--cuda-host-only", gpus));
    steps.push(Step {
        depfile: None,
        reuse: Reuse::Never,
        ..Step::whole("hipcc", compile, &unit, bytes)
    });
    unit.compiler = Box::new(Recipe { steps, ..Recipe::default() });
    Ok(unit)
}

/// hipcc joins its arguments into a shell command, and each release quotes them differently.
fn check_for_shell(args: &[String]) -> Result<()> {
    match args.iter().find(|arg| shell_syntax(arg).is_some()) {
        None => Ok(()),
        Some(arg) => Err(Error::new(format!("hipcc would hand {arg:?} to a shell"))
            .help("rename the file, or move the define into a header")),
    }
}

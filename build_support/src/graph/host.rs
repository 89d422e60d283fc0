//! C and C++ sources: the `cpu` back end, and the host side of the others.

use std::path::PathBuf;

use super::sandbox::{View, debug_folder_flag};
use super::{Job, Recipe, Step, Unit};
use crate::base::error::Result;
use crate::plan::{Backend, DefaultStream, Flags, SourcePath};
use crate::select::host::Language;
use crate::select::rocm;

/// The language of a source that the host compiler takes.
pub fn language(source: &SourcePath) -> Option<Language> {
    match source.extension() {
        "c" => Some(Language::C),
        "cc" | "cpp" | "cxx" => Some(Language::Cpp),
        _ => None,
    }
}

pub fn unit<'a>(job: Job<'a>, source: &SourcePath, language: Language) -> Result<Unit<'a>> {
    let compiler = job.machine.compiler(language)?;
    let mut unit = Unit::of_source(job, &compiler.toolchain, source, job.object_extension());
    let toolkit_dirs = match job.operator.backend {
        Backend::Cuda => job.machine.toolkit()?.include_dirs.clone(),
        Backend::Rocm => Vec::from_iter(rocm::include_dir(&job.machine.hipcc()?)),
        _ => Vec::new(),
    };

    let command = |view| {
        let flags = flags(job, language, compiler.is_msvc, &toolkit_dirs, view);
        compiler.invocation.clone().args(flags).args([job.sandbox.spell(source, view)])
    };
    let (object, depfile) = (unit.outputs[0].clone(), unit.depfile());
    let compile = command(View::Sandbox).args(["-c"]);
    let compile = match compiler.is_msvc {
        true => compile.args(["-Brepro", &format!("-Fo{object}"), "-sourceDependencies", &depfile]),
        false => {
            let debug_folder = debug_folder_flag(&compile.args);
            compile.args(["-MD", "-MF", &depfile, "-o", &object]).args(debug_folder)
        }
    };
    unit.add_flags(&compile.args);
    unit.by_hand = command(View::Package).args(["-c"]);

    // A C compiler gets through a source many times faster than nvcc does.
    let bytes = job.sandbox.bytes_behind(source) / 16;
    let mut steps = vec![Step::whole("compile", compile, &unit, bytes)];
    // Only inline assembly calls for the preprocessed text, and Microsoft's compiler has none.
    if !compiler.is_msvc {
        let preprocess = Step::preprocess("host".into(), command(View::Sandbox), &unit, bytes);
        steps[0].inputs.clone_from(&preprocess.outputs);
        steps.insert(0, preprocess);
    }
    unit.more_include_roots = toolkit_dirs;
    unit.compiler = Box::new(Recipe { steps, ..Recipe::default() });
    Ok(unit)
}

fn flags(
    job: Job,
    language: Language,
    is_msvc: bool,
    toolkit_dirs: &[PathBuf],
    view: View,
) -> Vec<String> {
    let (operator, policy) = (job.operator, &job.operator.cc);
    let mut flags = vec![match (is_msvc, policy.optimization) {
        (true, 0) => "-Od".to_owned(),
        (true, level) => format!("-O{}", level.min(2)),
        (false, level) => format!("-O{level}"),
    }];
    match (language, is_msvc) {
        (Language::C, _) => {}
        (Language::Cpp, true) => flags.extend([
            format!("-std:{}", policy.std),
            "-EHsc".into(),
            "-Zc:preprocessor".into(),
        ]),
        (Language::Cpp, false) => flags.push(format!("-std={}", policy.std)),
    }
    flags.extend(job.include_flags(view));
    flags.extend(toolkit_dirs.iter().map(|dir| format!("-I{}", dir.display())));
    flags.extend(job.settled.defines.iter().map(|define| format!("-D{define}")));
    match operator.backend {
        Backend::Cuda => {
            flags.extend(operator.nvcc.host_flags.split_lists().map(str::to_owned));
            // nvcc defines this itself; without it, host sources would use another default stream.
            let is_per_thread = operator.nvcc.default_stream == DefaultStream::PerThread;
            flags.extend(is_per_thread.then(|| "-DCUDA_API_PER_THREAD_DEFAULT_STREAM=1".into()));
        }
        Backend::Rocm => flags.push("-D__HIP_PLATFORM_AMD__".into()),
        _ => flags.extend(job.settled.flags.iter().cloned()),
    }
    flags.extend(policy.flags.0.iter().cloned());
    flags.retain(|flag| language == Language::C || !Flags::is_c_standard(flag));
    flags
}

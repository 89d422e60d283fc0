//! C and C++ sources: the `cpu` back end, and the host side of the others.

use std::path::PathBuf;

use crate::backend::{Job, clock};
use crate::engine::sandbox::{View, debug_folder_flag};
use crate::engine::unit::{Recipe, Step, Unit};
use crate::plan::{Flags, SourcePath};
use crate::resolve::host::Language;
use crate::sys::error::{Error, Result};

/// What an operator's back end adds to the compile of a C or C++ source.
pub struct Additions {
    /// Those of its toolkit.
    pub include_dirs: Vec<PathBuf>,
    pub flags: Vec<String>,
}

pub fn unit<'a>(
    job: Job<'a>,
    source: &SourcePath,
    language: Language,
    additions: Additions,
) -> Result<Unit<'a>> {
    let compiler = job.machine.compiler(language)?;
    if compiler.is_msvc && source.is_assembly() {
        return Err(Error::new(format!("Microsoft's compiler cannot assemble {source}"))
            .help("add it in a `when` block with `not.target_env = \"msvc\"`"));
    }
    let mut unit = job.unit_of_source(&compiler.toolchain, source, job.object_extension());
    unit.user_flags.extend_from_slice(&additions.flags);
    unit.user_flags.extend_from_slice(&job.settings.cc().flags.0);
    unit.cpp_compiler = (language == Language::Cpp).then(|| compiler.invocation.program.clone());

    let command = |view, action: &[&str]| {
        let flags = flags(job, language, compiler.is_msvc, &additions, view);
        let mut command = compiler.invocation.clone().args(flags);
        if matches!(view, View::Sandbox) && !compiler.is_msvc {
            command.args.extend(clock::flags(job.machine.env, &command.args));
        }
        command.args(action).args([job.sandbox.spell(source, view)])
    };
    let (object, depfile) = (unit.outputs[0].clone(), unit.depfile());
    // Isolation needs a symbol table, which an assembler omits if `#if` leaves the source empty.
    let local_symbol = source.is_assembly().then_some("-Wa,-defsym,opsmith_assembly=1");
    let compile = command(View::Sandbox, &["-c"]).args(local_symbol);
    let compile = match compiler.is_msvc {
        true => compile.args(["-Brepro", &format!("-Fo{object}"), "-sourceDependencies", &depfile]),
        false => {
            let debug_folder = debug_folder_flag(&compile.args);
            compile.args(["-MD", "-MF", &depfile, "-o", &object]).args(debug_folder)
        }
    };
    unit.add_flags(&compile.args);
    unit.by_hand = command(View::Package, &["-c"]);

    // A C compiler gets through a source many times faster than nvcc does.
    let bytes = job.sandbox.bytes_behind(source) / 16;
    let mut steps = vec![Step::whole("compile", compile, &unit, bytes)];
    // Only inline assembly calls for the preprocessed text, and Microsoft's compiler has none.
    if !compiler.is_msvc {
        let preprocess = Step::preprocess("host".into(), command(View::Sandbox, &[]), &unit, bytes);
        steps[0].inputs.clone_from(&preprocess.outputs);
        steps.insert(0, preprocess);
    }
    unit.more_include_roots = additions.include_dirs;
    unit.compiler = Box::new(Recipe { steps, ..Recipe::default() });
    Ok(unit)
}

fn flags(
    job: Job,
    language: Language,
    is_msvc: bool,
    additions: &Additions,
    view: View,
) -> Vec<String> {
    let policy = job.settings.cc();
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
    flags.extend(additions.include_dirs.iter().map(|dir| format!("-I{}", dir.display())));
    flags.extend(job.settings.defines.iter().map(|define| format!("-D{define}")));
    flags.extend_from_slice(&additions.flags);
    flags.extend(policy.flags.0.iter().cloned());
    flags.retain(|flag| language == Language::C || !Flags::is_c_standard(flag));
    flags
}

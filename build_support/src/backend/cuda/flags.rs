//! nvcc's flags for a plan's settings.

use super::arch::Image;
use super::settings::DefaultStream;
use crate::backend::Job;
use crate::engine::sandbox::View;
use crate::plan::{Define, Output};

pub fn compile(job: Job, images: &[Image], view: View) -> Vec<String> {
    let policy = job.operator.nvcc();
    let switches = [
        (policy.fast_math, "--use_fast_math"),
        (policy.relaxed_constexpr, "--expt-relaxed-constexpr"),
        (policy.extended_lambda, "--expt-extended-lambda"),
        (policy.default_stream == DefaultStream::PerThread, "--default-stream per-thread"),
        (policy.lineinfo, "-lineinfo"),
        (policy.debug, "-g -G"),
        (policy.rdc, "-rdc=true"),
        (policy.split_compile, "--split-compile=16"),
        (job.is_for_bundle && job.operator.output == Output::Archive, "-Xfatbin -compress-all"),
    ];
    let mut flags = vec![format!("-std={}", policy.std), format!("-O{}", policy.optimization)];
    flags.extend(
        switches
            .iter()
            .filter(|switch| switch.0)
            .flat_map(|switch| switch.1.split(' '))
            .map(str::to_owned),
    );
    flags.extend(host(job));
    flags.extend(job.include_flags(view));
    let is_msvc = job.machine.target.is_msvc();
    for define in &job.settled.defines {
        if matches!(view, View::Package) || !needs_header(define, is_msvc) {
            flags.push(format!("-D{}", escape(define, is_msvc)));
        }
    }
    flags.extend(policy.flags.0.iter().chain(&job.settled.flags).cloned());
    flags.extend(gencode(images));
    flags
}

/// The text of a header with the defines that cannot be on nvcc's command line, if there are any.
pub fn defines_header(job: Job) -> Option<String> {
    let mut text = String::new();
    for define in &job.settled.defines {
        if needs_header(define, job.machine.target.is_msvc()) {
            text += &format!("#define {} {}\n", define.name(), define.value());
        }
    }
    (!text.is_empty()).then_some(text)
}

/// On Windows nvcc starts its stages through cmd.exe, which expands `%NAME%` even between quotes.
fn needs_header(define: &Define, is_msvc: bool) -> bool {
    is_msvc && define.value().contains('%')
}

pub fn device_link(job: Job, images: &[Image]) -> Vec<String> {
    let policy = job.operator.nvcc();
    let mut flags = vec!["-dlink".to_owned()];
    flags.extend(policy.debug.then(|| "-G".to_owned()));
    flags.extend(host(job));
    let mut own = policy.flags.0.iter().chain(&job.settled.flags);
    while let Some(flag) = own.next() {
        // A language would have nvcc take the objects for sources.
        match flag.trim_start_matches('-') {
            "x" => drop(own.next()),
            name if name.starts_with("x=") => {}
            _ => flags.push(flag.clone()),
        }
    }
    flags.extend(gencode(images));
    flags
}

fn host(job: Job) -> impl Iterator<Item = String> {
    let target = job.machine.target;
    let own: &[&str] = match (target.is_msvc(), target.static_crt) {
        (true, true) => &["/MT", "/Zc:preprocessor", "/bigobj", "/Brepro"],
        (true, false) => &["/MD", "/Zc:preprocessor", "/bigobj", "/Brepro"],
        // Rust links position-independent executables, and the crate may be a cdylib.
        (false, _) => &["-fPIC"],
    };
    let flags = own.iter().copied().chain(job.operator.nvcc().host_flags.split_lists());
    flags.flat_map(|flag| ["-Xcompiler".to_owned(), flag.replace(',', "\\,")])
}

/// Pairs, because `-arch=sm_90a` also makes plain PTX, which refuses Hopper's instructions.
fn gencode(images: &[Image]) -> impl Iterator<Item = String> {
    images.iter().flat_map(|image| {
        ["-gencode".to_owned(), format!("arch=compute_{},code={image}", image.arch())]
    })
}

/// nvcc splits a define at commas and removes one level of backslashes. Outside Windows it then
/// puts the rest between double quotes for a shell, escaping nothing but those.
fn escape(define: &Define, is_msvc: bool) -> String {
    let backslashed = |text: String, special: &str| {
        text.chars()
            .flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c]))
            .collect()
    };
    backslashed(backslashed(define.to_string(), if is_msvc { "" } else { "\\$`" }), "\\,\"")
}

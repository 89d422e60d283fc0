//! nvcc's flags for a plan's settings.

use super::arch::Image;
use super::settings::{NVCC, NVCC_KEYS};
use crate::backend::Job;
use crate::engine::sandbox::View;
use crate::plan::{Define, Flags, Output};

pub fn compile(job: Job, images: &[Image], view: View) -> Vec<String> {
    let mut flags = job.settings.values().table(NVCC).arguments(NVCC_KEYS);
    if job.is_for_bundle && job.operator.output == Output::Archive {
        add_pair(&mut flags, "-Xfatbin", "-compress-all".to_owned());
    }
    add_host_flags(&mut flags, job);
    flags.extend(job.include_flags(view));
    let is_msvc = job.machine.target.is_msvc();
    for define in &job.settings.defines {
        if matches!(view, View::Package) || !needs_header(define, is_msvc) {
            flags.push(format!("-D{}", escape(define, is_msvc)));
        }
    }
    flags.append(&mut passed_through(job));
    add_gencode(&mut flags, images);
    flags
}

/// The text of a header with the defines that cannot be on nvcc's command line, if there are any.
pub fn defines_header(job: Job) -> Option<String> {
    let mut text = String::new();
    for define in &job.settings.defines {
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
    let mut flags = vec!["-dlink".to_owned()];
    if job.settled.compiles.iter().any(|compile| compile.settings.nvcc().debug) {
        flags.push("-G".to_owned());
    }
    add_host_flags(&mut flags, job);
    let mut passed = passed_through(job).into_iter();
    while let Some(flag) = passed.next() {
        // With `-x cu`, nvcc would take the objects for sources.
        match flag.trim_start_matches('-') {
            "x" => drop(passed.next()),
            name if name.starts_with("x=") => {}
            _ => flags.push(flag),
        }
    }
    add_gencode(&mut flags, images);
    flags
}

/// `nvcc.flags`, followed by the `flags` of the `when` blocks that hold.
fn passed_through(job: Job) -> Vec<String> {
    let Flags(mut flags) = job.settings.nvcc().flags;
    flags.extend_from_slice(&job.settings.flags);
    flags
}

/// Whether the flags hold nvcc's `-x cu`, in any spelling.
pub fn choose_cuda_language(job: Job) -> bool {
    let line = format!(" {} ", passed_through(job).join(" ")).replace('=', " ");
    line.contains(" -x cu ") || line.contains(" --x cu ")
}

fn add_pair(flags: &mut Vec<String>, flag: &str, value: String) {
    flags.push(flag.to_owned());
    flags.push(value);
}

fn add_host_flags(flags: &mut Vec<String>, job: Job) {
    let target = job.machine.target;
    let own: &[&str] = match (target.is_msvc(), target.static_crt) {
        (true, true) => &["/MT", "/Zc:preprocessor", "/bigobj", "/Brepro"],
        (true, false) => &["/MD", "/Zc:preprocessor", "/bigobj", "/Brepro"],
        // Rust links position-independent executables, and the crate may be a cdylib.
        (false, _) => &["-fPIC"],
    };
    let host_flags = job.settings.nvcc().host_flags;
    for flag in [own, &host_flags.split_lists()].concat() {
        add_pair(flags, "-Xcompiler", flag.replace(',', "\\,"));
    }
}

/// `-arch=sm_90a` would be shorter, but it also makes PTX for compute_90, which refuses Hopper's
/// instructions.
fn add_gencode(flags: &mut Vec<String>, images: &[Image]) {
    for image in images {
        add_pair(flags, "-gencode", format!("arch=compute_{},code={image}", image.arch()));
    }
}

/// nvcc splits a define at commas and removes one level of backslashes. Outside Windows it then
/// puts the result between double quotes for a shell, and escapes only the double quotes in it.
fn escape(define: &Define, is_msvc: bool) -> String {
    let for_shell = backslashed(&define.to_string(), if is_msvc { "" } else { "\\$`" });
    backslashed(&for_shell, "\\,\"")
}

fn backslashed(text: &str, special: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if special.contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

impl Flags {
    /// The flags, with lists such as `-Wall,-Wextra` taken apart as nvcc's `-Xcompiler` would.
    /// A comma within one flag, as in `-fsanitize=address,undefined` or `-Wp,-DX`, stays.
    pub fn split_lists(&self) -> Vec<&str> {
        let mut flags = Vec::new();
        for list in &self.0 {
            let mut rest = list.as_str();
            let next_flag = if rest.starts_with('/') { ",/" } else { ",-" };
            while !matches!(rest.get(..4), Some("-Wa," | "-Wl," | "-Wp,"))
                && let Some(comma) = rest.find(next_flag)
            {
                flags.push(&rest[..comma]);
                rest = &rest[comma + 1..];
            }
            flags.push(rest);
        }
        flags
    }
}

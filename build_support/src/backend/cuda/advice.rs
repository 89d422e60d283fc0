//! Remedies for failures of nvcc whose own message does not give one.

use super::settings::{NVCC, NVCC_KEYS, RDC};
use super::toolkit::Toolkit;
use crate::backend::Job;
use crate::plan::key::Kind;
use crate::plan::{Output, is_among};

pub fn advise(output: &str, toolkit: &Toolkit, job: Job) -> Vec<String> {
    let says = |words: &str| output.contains(words);
    let (host, cuda) = (toolkit.host_compiler.display(), toolkit.version);
    let mut advice = Vec::new();
    if says("unsupported GNU version")
        || says("unsupported clang version")
        || says("unsupported Microsoft Visual Studio version")
    {
        advice.push(format!("the host compiler {host} is too new or too old for CUDA {cuda}"));
        advice.push("set NVCC_CCBIN to a version that the message above allows, or CUDA_HOME to a newer toolkit".into());
    }
    if says("exception specification is incompatible") && says("mathcalls") {
        advice.push(format!("this system's glibc is too new for the math headers of CUDA {cuda}"));
        advice.push("set CUDA_HOME to a newer toolkit, or NVCC_CCBIN to a compiler with an older sysroot, such as conda's".into());
    }
    if (says("Unresolved extern function") || says("is treated as a static definition"))
        && !job.settings.nvcc().rdc
    {
        let change = match job.operator.output {
            Output::Archive => "set `nvcc.rdc = true` in",
            _ => "include that file, since nothing links the GPU modules of",
        };
        let name = &job.operator.name;
        advice.push(format!("to use device code from another file, {change} operator `{name}`"));
    }
    // nvcc may recommend a flag that a plan cannot pass. Name the switch that sets it.
    let nvcc = job.settings.values().table(NVCC);
    for word in output.split(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_') {
        if !word.starts_with("--") {
            continue;
        }
        for key in NVCC_KEYS {
            let is_refused = key.name == RDC.name && job.operator.output != Output::Archive;
            if matches!(key.kind, Kind::Switch)
                && !is_refused
                && is_among(key.owns, word)
                && !nvcc.is_on(key)
            {
                advice.push(format!("in the plan, {word} is `nvcc.{} = true`", key.name));
            }
        }
    }
    advice
}

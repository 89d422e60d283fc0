//! Remedies for failures of nvcc whose own message does not give one.

use super::toolkit::Toolkit;
use crate::plan::Operator;

pub fn advise(output: &str, toolkit: &Toolkit, operator: &Operator) -> Vec<String> {
    let says = |words: &str| output.contains(words);
    let (host, cuda) = (toolkit.host_compiler.display(), toolkit.version);
    let mut advice = Vec::new();
    if ["GNU", "clang", "Microsoft Visual Studio"]
        .iter()
        .any(|name| says(&format!("unsupported {name} version")))
    {
        advice.push(format!("the host compiler {host} is too new or too old for CUDA {cuda}"));
        advice.push("set NVCC_CCBIN to a version that the message above allows, or CUDA_HOME to a newer toolkit".into());
    }
    if says("exception specification is incompatible") && says("mathcalls") {
        advice.push(format!("this system's glibc is too new for the math headers of CUDA {cuda}"));
        advice.push("set CUDA_HOME to a newer toolkit, or NVCC_CCBIN to a compiler with an older sysroot, such as conda's".into());
    }
    if (says("Unresolved extern function") || says("is treated as a static definition"))
        && !operator.nvcc().rdc
    {
        advice.push(format!(
            "to use device code from another file, set `nvcc.rdc = true` in operator `{}`",
            operator.name
        ));
    }
    for (flag, key) in [
        ("--expt-relaxed-constexpr", "relaxed_constexpr"),
        ("--extended-lambda", "extended_lambda"),
    ] {
        advice.extend(says(flag).then(|| format!("in the plan, {flag} is `nvcc.{key} = true`")));
    }
    advice
}

//! The threads of cicc and ptxas.
//!
//! NVIDIA documents ptxas's threads as changing only its speed, but with some flags they change
//! the code too. So ptxas gets threads only with flags under which its code has been compared with
//! plain nvcc's. cicc's threads always change the code, so the plan must ask for them.

use super::stages::{CICC, PTXAS};
use crate::engine::unit::{Step, Threading};

/// The ptxas flags under which the comparison has passed. Relocatable code (`-c`)
/// fails it.
const COMPARED: [&str; 5] = ["-arch", "-m64", "-v", "-o", "--generate-line-info"];

/// Lets the step use idle cores, if that leaves its code as nvcc would make it.
pub fn use_idle_cores(step: &mut Step) {
    let args = &mut step.invocation.args;
    let is_compared = |arg: &String| {
        !arg.starts_with('-') || arg.split('=').next().is_some_and(|flag| COMPARED.contains(&flag))
    };
    let is_split = args.iter().any(|arg| arg.starts_with("-split-compile"));
    let most = match step.stage {
        CICC | PTXAS if is_split => 16,
        PTXAS if args.iter().all(is_compared) => {
            args.push("-split-compile=9".into());
            9
        }
        _ => return,
    };
    args.push("-jobserver".into());
    step.threading = Some(Threading { most, no_jobserver_warning: "no compatible jobserver" });
}

//! How hipcc checks a source against the bindings.

use crate::bindings::check::front_end::{FrontEnd, Pass, Stage, without_defines};
use crate::sys::process::Invocation;

struct Hipcc {
    /// Names no language and no architecture.
    command: Invocation,
    architectures: Vec<String>,
}

pub fn new(mut command: Invocation) -> Box<dyn FrontEnd> {
    let mut architectures = Vec::new();
    for arg in std::mem::take(&mut command.args) {
        match arg.strip_prefix("--offload-arch=") {
            Some(gfx) => architectures.push(gfx.to_owned()),
            None if arg == "-xhip" => {}
            None => command.args.push(arg),
        }
    }
    architectures.dedup();
    Box::new(Hipcc { command, architectures })
}

impl Hipcc {
    fn for_pass(&self, pass: Pass) -> Invocation {
        let (only, gfx) = match (pass, self.architectures.last()) {
            (Pass::Device(gfx), _) => ("--cuda-device-only", gfx),
            (Pass::Host, Some(gfx)) => ("--cuda-host-only", gfx.as_str()),
            (Pass::Host, None) => return self.command.clone(),
        };
        self.command.clone().args([only, &format!("--offload-arch={gfx}")])
    }
}

impl FrontEnd for Hipcc {
    fn rules(&self) -> &'static str {
        include_str!("front_end.rs")
    }

    fn architectures(&self) -> &[String] {
        &self.architectures
    }

    fn extension(&self) -> &'static str {
        "hipi"
    }

    fn preprocess(&self, pass: Pass, source: &str, output: &str) -> Invocation {
        self.for_pass(pass).args(["-E", "-o", output]).args(["-xhip", source])
    }

    fn parse(&self, pass: Pass, file: &str, _: bool) -> Vec<Stage> {
        // hipcc must take the file for a source, or its device pass would get an empty one.
        let command = without_defines(self.for_pass(pass));
        Stage::only(command.args(["-fsyntax-only", "-nogpuinc", "-xhip", file]))
    }
}

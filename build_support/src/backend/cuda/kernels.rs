//! The kernels of a unit: their names, and what ptxas says that they use.

use crate::emit::receipt::Kernel;
use crate::sys::collections::CollectVec;
use crate::sys::text::is_identifier;

/// The entry points that a PTX text defines.
pub fn entry_names(ptx: &str) -> Vec<String> {
    let name = |line: &str| {
        let declaration =
            line.strip_prefix(".visible ").or(line.strip_prefix(".weak ")).unwrap_or(line);
        Some(declaration.strip_prefix(".entry ")?.split('(').next()?.trim().to_owned())
    };
    ptx.lines().filter_map(name).collect_vec()
}

/// The kernels that a source spells out, for builds that compile nothing. It misses those made by macros.
pub fn spelled_names(source: &str) -> Vec<String> {
    let name = |declaration: &str| {
        let mut before_parentheses =
            declaration.split('(').filter_map(|part| part.split_whitespace().last());
        before_parentheses
            .find(|word| !word.starts_with("__"))
            .filter(|word| is_identifier(word))
            .map(str::to_owned)
    };
    source.split("__global__").skip(1).filter_map(name).collect_vec()
}

const INFO: &str = "ptxas info    : ";

fn is_frame(line: &str) -> bool {
    line.starts_with("    ") && line.ends_with(" bytes spill loads")
}

/// A log without ptxas's report, which leaves the warnings.
pub fn without_report(log: &str) -> String {
    // Advice, such as on lost performance, starts with its number in parentheses.
    let is_report = |line: &str| {
        is_frame(line) || line.strip_prefix(INFO).is_some_and(|text| !text.starts_with('('))
    };
    let mut kept = String::new();
    for line in log.lines() {
        if !is_report(line) {
            kept.extend([line, "\n"]);
        }
    }
    kept
}

/// ptxas's report in a log.
pub fn usage(log: &str) -> Vec<Kernel> {
    let mut kernels = Vec::<Kernel>::new();
    // Frames are reported for device functions too.
    let mut is_in_kernel = false;
    for line in log.lines() {
        let info = line.strip_prefix(INFO);
        let text = info.unwrap_or(line);
        if let Some(entry) = text.strip_prefix("Compiling entry function '") {
            let (name, arch) =
                entry.trim_end_matches('\'').split_once("' for '").unwrap_or((entry, ""));
            kernels.push(Kernel { name: name.into(), arch: arch.into(), ..Kernel::default() });
        } else if let Some(function) = text.strip_prefix("Function properties for ") {
            is_in_kernel = kernels.last().is_some_and(|kernel| kernel.name == function);
        } else if let Some(kernel) = kernels.last_mut().filter(|_| is_in_kernel)
            && (is_frame(line) || (info.is_some() && text.starts_with("Used ")))
        {
            text.trim()
                .trim_start_matches("Used ")
                .split(", ")
                .for_each(|figure| kernel.record(figure));
        }
    }
    kernels
}

impl Kernel {
    fn record(&mut self, figure: &str) {
        let Some((Ok(number), what)) =
            figure.split_once(' ').map(|(number, what)| (number.parse(), what))
        else {
            return;
        };
        match what {
            "registers" => self.registers = number,
            "bytes smem" => self.shared_memory = number,
            "bytes stack frame" => self.stack = number,
            "bytes spill stores" => self.spill_stores = number,
            "bytes spill loads" => self.spill_loads = number,
            _ => {}
        }
    }
}

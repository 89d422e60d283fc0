//! Writes one self-contained HTML page that shows where a build's time went.

mod critical_path;
mod tables;
mod timeline;

use std::path::Path;

use maud::{Markup, PreEscaped, html};
use opsmith::tool::receipt::{Receipt, State, Unit};
use opsmith::tool::{count, files, list};
use opsmith::{Error, Result};

use crate::ui;
use critical_path::CriticalPath;

pub const FILE: &str = "timings.html";

/// Every page starts with this, so that opsmith can recognise its own file.
const PREAMBLE: &str = "<!DOCTYPE html>\n<!-- Written by cargo opsmith. -->\n";

pub fn write(receipt: &Receipt, path: &Path) -> Result<()> {
    let old = if files::exists(path)? { files::read_regular(path)? } else { Vec::new() };
    if !old.is_empty() && !old.starts_with(PREAMBLE.as_bytes()) {
        return Err(Error::new(format!("{} exists, and is no timings page", path.display()))
            .help("choose another file with --output"));
    }
    files::update(path, format!("{PREAMBLE}{}\n", page(receipt).into_string()))?;
    ui::status("Wrote", ui::path(path));
    Ok(())
}

fn page(receipt: &Receipt) -> Markup {
    let critical = CriticalPath::of(receipt);
    let cuda = receipt.toolchain.iter().map(|toolchain| format!("CUDA {}", toolchain.version));
    let architectures = Some(list(receipt.architectures())).filter(|list| !list.is_empty());
    let facts = [receipt.target.clone()].into_iter().chain(cuda).chain(architectures);
    let facts: Vec<_> = facts.chain([count(receipt.jobs, "job slot")]).collect();
    html! {
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            title { (receipt.package) ": opsmith timings" }
            style { (PreEscaped(include_str!("page.css"))) }
            h1 { (receipt.package) }
            p.faint { (facts.join(" · ")) }
            div.figures { (figures(receipt, &critical)) }
            h2 { "Timeline" } (timeline::render(receipt, &critical))
            h2 { "Units" } (tables::units(receipt))
            h2 { "Kernels" } (tables::kernels(receipt))
            script { (PreEscaped(include_str!("page.js"))) }
        }
    }
}

/// The totals at the top of the page.
fn figures(receipt: &Receipt, critical: &CriticalPath) -> Markup {
    let total =
        |seconds: fn(&Unit) -> f64| receipt.units().map(seconds).fold(0.0, |sum, each| sum + each);
    let spent = total(Unit::seconds_spent);
    let saved = total(|unit| {
        match unit.state == State::Reused || unit.steps.iter().any(|step| !step.ran) {
            true => (unit.compile_seconds - unit.seconds_spent()).max(0.0),
            false => 0.0,
        }
    });
    let busy = 100.0 * spent / (receipt.seconds * receipt.jobs as f64).max(f64::EPSILON);
    let steps = || receipt.units().flat_map(|unit| &unit.steps);
    let (restored, peak) =
        (steps().filter(|step| !step.ran).count(), steps().map(|step| step.peak_memory).max());
    let reused =
        format!("{} of {}", receipt.count(State::Reused), count(receipt.units().count(), "unit"));
    let figures = [
        ("wall time", ui::time(receipt.seconds), format!("slots {busy:.0}% busy")),
        ("compiler time", ui::time(spent), count(steps().count() - restored, "step")),
        (
            "critical path",
            ui::time(critical.seconds),
            critical.unit.map_or("nothing ran", |unit| &unit.name).to_owned(),
        ),
        (
            "saved by the cache",
            ui::time(saved),
            format!("{reused}, and {}", count(restored, "step")),
        ),
        ("largest process", ui::size(peak.unwrap_or(0)), "peak memory".to_owned()),
    ];
    html! {
        @for (name, value, note) in figures { div { span { (name) } b { (value) } span { (note) } } }
    }
}

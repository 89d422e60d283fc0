//! The tables of units and kernels, costliest first.

use std::cmp::{Ordering, Reverse};
use std::fmt::Display;

use maud::{Markup, html};
use opsmith::tool::receipt::{Receipt, State, Unit};

use super::timeline::colour;
use crate::ui;

pub fn units(receipt: &Receipt) -> Markup {
    let mut units: Vec<_> = receipt.units().collect();
    let cost = |unit: &Unit| (unit.seconds_spent(), unit.compile_seconds);
    units.sort_by(|a, b| cost(b).partial_cmp(&cost(a)).unwrap_or(Ordering::Equal));
    let times = units.iter().flat_map(|unit| [unit.seconds_spent(), unit.compile_seconds]);
    let longest = times.fold(0.001, f64::max);
    let segment = |colour: &str, name: &str, seconds: f64| {
        let width = format!("width:{:.2}%", 100.0 * seconds / longest);
        html! { i class=(colour) style=(width) title={ (name) ": " (ui::time(seconds)) } {} }
    };
    let rows = html! {
        @for unit in &units {
            @let is_cached = unit.state == State::Reused;
            @let memory = unit.steps.iter().map(|step| step.peak_memory).max().unwrap_or(0);
            tr {
                td.name { (unit.name) }
                td { @if is_cached { "cached" } @else { "built" } }
                (number_cell(unit.seconds_spent(), ui::time(unit.seconds_spent())))
                (number_cell(memory, ui::size(memory)))
                td.stages { div {
                    @if is_cached { (segment("cached", "saved", unit.compile_seconds)) }
                    @for step in &unit.steps { (segment(colour(step), &step.name, step.seconds)) }
                } }
                td.faint { (unit.reason) }
            }
        }
    };
    let headings = html! {
        th { "unit" } th { "state" } th.n { "time" } th.n { "memory" } th { "stages" } th { "why" }
    };
    table(headings, units.len(), rows)
}

pub fn kernels(receipt: &Receipt) -> Markup {
    let mut kernels: Vec<_> = receipt
        .units()
        .flat_map(|unit| unit.kernels.iter().map(move |kernel| (unit, kernel)))
        .collect();
    if kernels.is_empty() {
        return html! { p { "ptxas reported on no kernel in this build." } };
    }
    kernels.sort_by_key(|(_, it)| Reverse((it.spill_stores, it.spill_loads, it.registers)));
    let rows = html! {
        @for (unit, it) in &kernels {
            @let name = demangle(&it.name);
            tr.spills[it.spill_stores > 0] {
                td.name title=(name) { (name) }
                td { (unit.name.rsplit('/').next().unwrap_or_default()) }
                td { (it.arch) }
                @for value in [it.registers, it.shared_memory, it.stack, it.spill_stores, it.spill_loads] {
                    (number_cell(value, value.to_string()))
                }
            }
        }
    };
    let figures =
        ["registers", "static shared (B)", "stack (B)", "spill stores (B)", "spill loads (B)"];
    let headings = html! {
        th { "kernel" } th { "unit" } th { "arch" }
        @for name in figures { th.n { (name) } }
    };
    table(headings, kernels.len(), rows)
}

/// A cell that shows `text` and sorts by `value`.
fn number_cell(value: impl Display, text: String) -> Markup {
    html! { td.n data-value=(value.to_string()) { (text) } }
}

fn table(headings: Markup, row_count: usize, rows: Markup) -> Markup {
    html! {
        section {
            input type="search" placeholder={ "Filter " (row_count) " rows" } aria-label="Filter";
            div.scroll { table { thead { tr { (headings) } } tbody { (rows) } } }
        }
    }
}

fn demangle(name: &str) -> String {
    let options = cpp_demangle::DemangleOptions::new().no_params().no_return_type();
    // A plain C name such as `f` would be taken for a mangled type.
    let symbol = name.starts_with("_Z").then(|| cpp_demangle::Symbol::new(name).ok()).flatten();
    symbol
        .and_then(|symbol| symbol.demangle_with_options(&options).ok())
        .unwrap_or_else(|| name.to_owned())
}

//! Draws what ran in each job slot, and when.

use std::collections::BTreeMap;

use maud::{Markup, html};
use opsmith::tool::receipt::{Receipt, Step, Unit};

use super::critical_path::CriticalPath;
use crate::ui;

/// The style sheet's class for a step's colour.
pub fn colour(step: &Step) -> &'static str {
    match step.stage.as_str() {
        _ if !step.ran => "cached",
        "preprocess" => "preprocess",
        "cudafe++" => "cudafe",
        "cicc" => "cicc",
        "ptxas" => "ptxas",
        "host compile" | "compile" | "nvcc" | "hipcc" => "compile",
        _ => "other",
    }
}

pub fn render(receipt: &Receipt, critical: &CriticalPath) -> Markup {
    let mut slots = BTreeMap::<_, Vec<_>>::new();
    let mut stages = BTreeMap::<_, f64>::new();
    for unit in receipt.units() {
        for step in &unit.steps {
            slots.entry(step.slot).or_default().push((unit, step));
            let stage = if step.ran { &step.stage } else { "from the cache" };
            *stages.entry((stage, colour(step))).or_default() += step.seconds;
        }
    }
    if slots.is_empty() {
        return html! { p { "No compiler ran in this build." } };
    }
    let ends = slots.values().flatten().map(|(_, step)| step.start + step.seconds);
    let span = ends.fold(receipt.seconds, f64::max).max(0.001);
    let percent = |seconds: f64| format!("{:.3}%", 100.0 * seconds / span);

    let bar = |unit: &Unit, step: &Step| {
        let (time, memory) = (ui::time(step.seconds), ui::size(step.peak_memory));
        let has_room = step.seconds / span > 0.05;
        html! {
            i.(colour(step)).critical[critical.contains(step)]
                style={ "left:" (percent(step.start)) ";width:" (percent(step.seconds)) }
                title={ (unit.name) "\n" (step.name) ": " (time) ", " (memory) }
            {
                @if has_room { (unit.name.rsplit('/').next().unwrap_or_default()) }
            }
        }
    };
    let interval = tick_interval(span);
    let ticks = (0..).map(|n| f64::from(n) * interval).take_while(|at| *at < span * 0.97).take(12);
    let mut stages: Vec<_> = stages.into_iter().collect();
    stages.sort_by(|a, b| b.1.total_cmp(&a.1));
    let chain =
        critical.steps.iter().map(|step| format!("{} {}", step.name, ui::time(step.seconds)));
    html! {
        div.timeline {
            @for (slot, steps) in &slots {
                span { "slot " (slot.saturating_add(1)) }
                div.lane { @for (unit, step) in steps { (bar(unit, step)) } }
            }
            span {}
            div.axis {
                @for at in ticks { span style={ "left:" (percent(at)) } { ((at * 1e3).round() / 1e3) " s" } }
            }
        }
        p.legend {
            @for ((stage, colour), seconds) in stages {
                span { i class=(colour) {} (stage) " " (ui::time(seconds)) }
            }
        }
        p.legend { span { i.critical {} "critical path: " (chain.collect::<Vec<_>>().join(" → ")) } }
    }
}

/// A round number of seconds that gives at most ten ticks.
fn tick_interval(span: f64) -> f64 {
    let power = 10f64.powf((span / 10.0).log10().floor());
    let mut rounded = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
    rounded.find(|interval| span / interval <= 10.0).unwrap_or(10.0 * power)
}

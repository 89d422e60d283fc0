//! Finds the longest chain of steps that wait for each other. More cores cannot shorten it.

use opsmith::tool::receipt::{Receipt, Step, Unit};

#[derive(Default)]
pub struct CriticalPath<'a> {
    pub unit: Option<&'a Unit>,
    /// In the order that they ran.
    pub steps: Vec<&'a Step>,
    pub seconds: f64,
}

impl<'a> CriticalPath<'a> {
    pub fn of(receipt: &'a Receipt) -> Self {
        longest(receipt.units().flat_map(Self::within))
    }

    /// For each step of `unit`, the longest chain that ends with that step.
    fn within(unit: &'a Unit) -> Vec<Self> {
        let mut order: Vec<_> = unit.steps.iter().enumerate().collect();
        // In order of starting time, a step comes after every step that it waited for.
        order.sort_by(|a, b| a.1.start.total_cmp(&b.1.start));
        let mut chains: Vec<_> = order.iter().map(|_| Self::default()).collect();
        for (index, step) in order {
            let before = step.after.iter().filter_map(|&earlier| chains.get(earlier));
            let mut chain =
                longest(before.map(|chain| Self { steps: chain.steps.clone(), ..*chain }));
            chain.steps.push(step);
            chains[index] =
                Self { unit: Some(unit), seconds: chain.seconds + step.seconds, ..chain };
        }
        chains
    }

    pub fn contains(&self, step: &Step) -> bool {
        self.steps.iter().any(|own| std::ptr::eq(*own, step))
    }
}

fn longest<'a>(chains: impl Iterator<Item = CriticalPath<'a>>) -> CriticalPath<'a> {
    chains.max_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap_or_default()
}

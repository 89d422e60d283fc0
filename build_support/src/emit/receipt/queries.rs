//! The questions that the command asks of a receipt.

use super::{Operator, Receipt, State, Unit};
use crate::sys::json::ToJson;

impl Receipt {
    /// The receipt as JSON on one line.
    pub fn to_line(&self) -> String {
        self.to_json().dump()
    }

    /// The operators of the modules that were not left out.
    pub fn providers(&self) -> impl Iterator<Item = &Operator> {
        self.operators.iter().flat_map(|module| &module.operator)
    }

    pub fn units(&self) -> impl Iterator<Item = &Unit> {
        self.providers().flat_map(|operator| &operator.units)
    }

    /// How many units are in `state`.
    pub fn count(&self, state: State) -> usize {
        self.units().filter(|unit| unit.state == state).count()
    }

    /// Every architecture that some operator was built for, each once.
    pub fn architectures(&self) -> std::collections::BTreeSet<&String> {
        self.providers().flat_map(|operator| &operator.architectures).collect()
    }
}

impl Unit {
    /// The compiler time that this build spent on the unit.
    pub fn seconds_spent(&self) -> f64 {
        self.steps.iter().filter(|step| step.ran).fold(0.0, |sum, step| sum + step.seconds)
    }
}

//! Deciding what to build and with what: toolkit, architectures, conditions and candidate.
//!
//! `conditions` and `resolver` hold the rules, as pure functions. The other files gather the facts
//! that the rules need.

pub mod choice;
pub mod conditions;
pub mod decision;
pub mod host;
pub mod machine;
pub mod refusal;
pub mod resolver;

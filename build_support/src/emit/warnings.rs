//! What a build that succeeded still has to tell its user.

use crate::engine::record::UnitRecord;
use crate::resolve::decision::{Decision, Provider};
use crate::resolve::machine::ChosenBy;
use crate::resolve::refusal;
use crate::resolver::Fit;
use crate::sys::collections::Set;

pub fn of_decisions(decisions: &[Decision]) -> Vec<String> {
    let mut warnings = Vec::new();
    for decision in decisions {
        warnings.extend(second_choice(decision));
        warnings.extend(decision.toolkit_note());
    }
    for decision in decisions {
        // Only GPUs that were detected get a warning. A user who names architectures expects that
        // some operators do not support them all.
        if let Some(source) = decision.source()
            && source.chosen_by.and_then(ChosenBy::variable).is_none()
        {
            warnings.extend(source.left_out_note());
        }
    }
    warnings
}

/// Each warning once. Every pass over a source repeats the source's warnings, and every source
/// repeats those of its headers.
pub fn of_compilers(units: &[UnitRecord]) -> Vec<String> {
    let (mut warnings, mut seen) = (Vec::new(), Set::new());
    for unit in units {
        for message in unit.backend.builder().warnings_in(&unit.log).split("\n\n") {
            let message = message.trim_end();
            if !message.is_empty() && seen.insert(message.to_owned()) {
                warnings.push(message.to_owned());
            }
        }
    }
    warnings
}

/// Says why a Rust module does not come from the candidate that would rank first if all were usable.
fn second_choice(decision: &Decision) -> Option<String> {
    let (module, chosen) = (&decision.module, decision.verdicts.first()?);
    let headline = match &decision.provider {
        Provider::LeftOut => return None,
        Provider::Prebuilt(..) if chosen.fit == Fit::Ptx => {
            return Some(format!(
                "`{module}` is prebuilt as PTX, which the driver compiles at first use; OPSMITH_SELECT=source builds machine code"
            ));
        }
        Provider::Prebuilt(..) => format!("`{module}` comes from the bundle {}", chosen.id),
        Provider::Source(source) => {
            format!("`{module}` is built from source with the {} back end", source.operator.backend)
        }
    };
    let mut passed_over = Vec::new();
    for other in &decision.verdicts {
        if (other.backend, !other.is_prebuilt) < (chosen.backend, !chosen.is_prebuilt) {
            passed_over.push(other.clone());
        }
    }
    let reasons = refusal::describe(&passed_over).join("\n");
    if reasons.is_empty() {
        return None;
    }
    Some(format!("{headline}, because these cannot be used:\n{reasons}"))
}

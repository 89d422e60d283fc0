//! What a build that succeeded still has to tell its user.

use std::collections::BTreeSet;

use crate::engine::record::UnitRecord;
use crate::resolve::decision::{Decision, FromSource, Way};
use crate::resolve::machine::ChosenBy;
use crate::resolve::refusal;
use crate::resolver::{Fit, Verdict};

pub fn of_decisions(decisions: &[Decision]) -> Vec<String> {
    // Whoever names architectures knows that operators differ. A GPU that was found is news.
    let unnamed = (decisions.iter().filter_map(Decision::source))
        .filter(|source| source.chosen_by.and_then(ChosenBy::variable).is_none());
    let left_out = unnamed.filter_map(FromSource::left_out_note);
    decisions.iter().filter_map(second_choice).chain(left_out).collect()
}

/// Each pass over a source repeats its warnings, and each source those of its headers.
pub fn of_compilers(units: &[UnitRecord]) -> Vec<String> {
    let logs: Vec<_> =
        units.iter().map(|unit| unit.backend.builder().warnings_in(&unit.log)).collect();
    let messages = logs.iter().flat_map(|log| log.split("\n\n")).map(str::trim_end);
    let mut seen = BTreeSet::from([""]);
    messages.filter(|message| seen.insert(message)).map(str::to_owned).collect()
}

/// Says why a module does not come from the candidate that would rank first if all were usable.
fn second_choice(decision: &Decision) -> Option<String> {
    let (module, chosen) = (&decision.module, decision.verdicts.first()?);
    let headline = match &decision.way {
        Way::LeftOut => return None,
        Way::Prebuilt(..) if chosen.fit == Fit::Ptx => {
            return Some(format!(
                "`{module}` is prebuilt as PTX, which the driver compiles at first use; OPSMITH_SELECT=source builds machine code"
            ));
        }
        Way::Prebuilt(..) => format!("`{module}` comes from the bundle {}", chosen.id),
        Way::Source(source) => {
            format!("`{module}` is built from source with the {} back end", source.operator.backend)
        }
    };
    let outranks = |other: &&Verdict| {
        (other.backend, !other.is_prebuilt) < (chosen.backend, !chosen.is_prebuilt)
    };
    let passed_over: Vec<_> = decision.verdicts.iter().filter(outranks).cloned().collect();
    let reasons = refusal::describe(&passed_over);
    (!reasons.is_empty())
        .then(|| format!("{headline}, because these cannot be used:\n{}", reasons.join("\n")))
}

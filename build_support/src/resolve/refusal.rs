//! Saying why candidates cannot be used, and what would make one usable.

use super::choice::Alternatives;
use super::machine::Machine;
use super::resolver::{CandidateRejection, HostProfile, Verdict};
use crate::plan::Operator;
use crate::sys::error::{Error, ErrorKind};

/// The error for when nothing fits. If there is only one candidate, its reasons are explained in full.
pub fn nothing_fits(
    module: &Alternatives,
    verdicts: &[Verdict],
    host: &HostProfile,
    machine: &Machine,
) -> Error {
    let mut errors = Vec::new();
    for operator in &module.operators {
        let Some(verdict) = verdicts.iter().find(|it| it.id == operator.name) else { continue };
        for reason in &verdict.rejections {
            errors.push(in_full(operator, reason, host, machine).or_kind(kind_of(reason)));
        }
    }
    if let ([_], Err(error)) = (verdicts, Error::all(errors.clone())) {
        return error;
    }
    let mut error = Error::new(format!("nothing can provide `{}` here", module.name))
        .or_kind(errors.first().map_or(ErrorKind::NoCandidate, Error::kind))
        .details(describe(verdicts));
    for cause in &errors {
        for remedy in cause.remedies() {
            error = error.help(remedy);
        }
    }
    error
}

/// Each rejected candidate, with a line for each of its reasons.
pub fn describe(verdicts: &[Verdict]) -> Vec<String> {
    let mut lines = Vec::new();
    for verdict in verdicts {
        if !verdict.rejections.is_empty() {
            let kind = if verdict.is_prebuilt { "prebuilt" } else { "from source" };
            lines.push(format!("{} ({}, {kind})", verdict.id, verdict.backend));
        }
        for reason in &verdict.rejections {
            lines.push(format!("  - {reason}"));
        }
    }
    lines
}

/// The error for an operator whose back end is not compiled into this opsmith.
pub fn needs_feature(Operator { name, backend, .. }: &Operator) -> Error {
    Error::new(format!("operator `{name}` needs opsmith's `{backend}` feature"))
        .help(format!("add `features = [\"{backend}\"]` to opsmith under [build-dependencies]"))
}

/// The error for an operator that supports none of the `selected` architectures.
pub fn unsupported_gpus(operator: &Operator, selected: &str) -> Error {
    let (name, supported) = (&operator.name, &operator.architecture.supported);
    Error::new(format!(
        "operator `{name}` supports {supported}, and the selected architectures are {selected}"
    ))
    .help("set OPSMITH_ARCH to an architecture that it supports")
    .help("or set `architecture.optional = true`, to leave it out of such builds")
}

fn kind_of(reason: &CandidateRejection) -> ErrorKind {
    use CandidateRejection::{CudaProfileMissing, RocmProfileMissing};
    match reason {
        CudaProfileMissing | RocmProfileMissing => ErrorKind::NoArchitecture,
        _ => ErrorKind::NoCandidate,
    }
}

fn in_full(
    operator: &Operator,
    reason: &CandidateRejection,
    host: &HostProfile,
    machine: &Machine,
) -> Error {
    match operator.backend.builder().explain(reason, operator, host, machine) {
        Some(error) => error,
        None if matches!(reason, CandidateRejection::BackendNotSupported { .. }) => {
            needs_feature(operator)
        }
        None => Error::new(format!(
            "operator `{}` cannot be built from source: {reason}",
            operator.name
        ))
        .help("`cargo opsmith select` shows the candidates; OPSMITH_SELECT chooses among them"),
    }
}

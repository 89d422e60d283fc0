//! Narrows `architecture.fallback` to what the toolkit builds, so that one list serves every toolkit.

use super::arch::{Image, Request};
use super::images::check_buildable;
use super::toolkit::Toolkit;
use crate::backend::Backend;
use crate::plan::Operator;
use crate::resolve::choice::first_fallback;
use crate::resolve::machine::{ChosenBy, Machine, Selected};
use crate::sys::error::{ErrorKind, Result};
use crate::sys::text::list;

pub struct Architectures {
    pub selected: Selected<Request>,
    /// Says which entries of the fallback list were skipped, if any.
    pub note: Option<String>,
}

/// The CUDA architectures that the `alternatives` for one Rust module are judged by and built for.
pub fn architectures(
    alternatives: &[&Operator],
    machine: &Machine,
) -> Result<Option<Architectures>> {
    let is_optional = alternatives.iter().any(|operator| operator.is_toolkit_optional);
    let mut selected = match machine.cuda_architectures(first_fallback(alternatives, Backend::Cuda))
    {
        Ok(Some(selected)) => selected,
        Ok(None) => return Ok(None),
        // Only a toolkit can say what `all` stands for.
        Err(error) if error.kind() == ErrorKind::NoToolkit && is_optional => return Ok(None),
        Err(error) => return Err(error),
    };
    let mut note = None;
    if selected.chosen_by == ChosenBy::Fallback
        && let Ok(Some(toolkit)) = machine.optional_toolkit()
    {
        let (mut kept, mut skipped) = (Vec::new(), Vec::new());
        for &request in &selected.entries {
            if can_build(toolkit, request, alternatives) { &mut kept } else { &mut skipped }
                .push(request);
        }
        // If nothing would be left, the list stays whole, and the build says what is wrong with it.
        if !kept.is_empty() && !skipped.is_empty() {
            selected.entries = kept;
            note = Some(format!(
                "`{}` is not built for {} of `architecture.fallback`, which CUDA {} cannot build",
                alternatives[0].module(),
                list(skipped),
                toolkit.version
            ));
        }
    }
    Ok(Some(Architectures { selected, note }))
}

/// An operator may turn a request into a variant, such as 100 into 100f, that needs a newer toolkit.
fn can_build(toolkit: &Toolkit, request: Request, alternatives: &[&Operator]) -> bool {
    let mut images = Vec::new();
    for operator in alternatives {
        if operator.backend == Backend::Cuda
            && let Some(adapted) = operator.architecture.adapt(request)
        {
            images.push(Image::Machine(adapted.arch));
        }
    }
    check_buildable(&images, &toolkit.capabilities, toolkit.version, "").is_ok()
}

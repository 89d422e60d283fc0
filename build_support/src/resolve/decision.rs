//! Decides which candidate provides each Rust module, for which GPUs and with which `when` blocks.

use super::choice::{Alternatives, Choice};
use super::conditions::{Settled, Situation, settle};
use super::machine::{ChosenBy, Machine};
use super::refusal::{describe, nothing_fits};
use super::resolver::{HostProfile, Needs, Selection, Verdict};
use crate::backend::{Backend, Gpus};
use crate::bundle::{Bundle, BundleFolders, Manifest};
use crate::lock::supplied;
use crate::lock::survey::Survey;
use crate::lock::verify::Verified;
use crate::plan::{Match, Operator};
use crate::sys::collections::CollectVec;
use crate::sys::error::Result;
use crate::sys::text::list;

pub struct Decider<'a> {
    pub verified: &'a Verified<'a>,
    pub machine: &'a Machine<'a>,
    pub bundles: &'a BundleFolders,
    /// Whether nothing will be compiled, so that a toolkit and architectures may be lacking.
    pub is_skipped: bool,
}

pub struct Decision<'a> {
    pub module: String,
    pub verdicts: Vec<Verdict>,
    pub provider: Provider<'a>,
}

/// A decision with its reasons. The reasons are kept even if no candidate can be used.
pub struct Judgement<'a> {
    pub host: HostProfile,
    pub verdicts: Vec<Verdict>,
    pub provider: Result<Provider<'a>>,
}

/// Where the code of a Rust module comes from.
pub enum Provider<'a> {
    Source(Box<FromSource<'a>>),
    Prebuilt(&'a Operator, Box<Bundle>),
    LeftOut,
}

pub struct FromSource<'a> {
    pub operator: &'a Operator,
    pub survey: &'a Survey,
    pub settled: Settled,
    pub manifest: Manifest,
    /// Where the architectures came from.
    pub chosen_by: Option<ChosenBy>,
    /// The selected architectures that the operator does not support.
    left_out: Vec<String>,
    skipped_note: Option<String>,
}

impl<'a> Decider<'a> {
    pub fn decide(&self, mut module: Alternatives<'a>) -> Result<Decision<'a>> {
        let (verdicts, provider) = if self.is_skipped {
            (Vec::new(), self.prepare(likeliest(&module), &module, &[])?)
        } else {
            let Judgement { verdicts, provider, .. } = self.judge(&mut module)?;
            (verdicts, provider?)
        };
        Ok(Decision { module: module.name, verdicts, provider })
    }

    pub fn judge(&self, module: &mut Alternatives<'a>) -> Result<Judgement<'a>> {
        module.require_supplied(self.verified);
        let host = module.profile(self.machine)?;
        let (verdicts, choice) = module.choose(&host, self.bundles);
        let provider = match choice {
            Some(Choice::Source(operator)) => self.prepare(operator, module, &verdicts),
            Some(Choice::Prebuilt(operator, bundle)) => Ok(Provider::Prebuilt(operator, bundle)),
            Some(Choice::LeftOut) => Ok(Provider::LeftOut),
            None => Err(nothing_fits(module, &verdicts, &host, self.machine)),
        };
        Ok(Judgement { host, verdicts, provider })
    }

    /// Settles the architectures, sources and flags for building `operator` from source.
    fn prepare(
        &self,
        operator: &'a Operator,
        module: &Alternatives,
        verdicts: &[Verdict],
    ) -> Result<Provider<'a>> {
        let survey = &self.verified.surveys[&operator.name];
        let (builder, mut manifest) = (operator.backend.builder(), self.manifest(operator));
        let Gpus { built, left_out, chosen_by, skipped_note } =
            builder.choose_gpus(self, operator, module, &mut manifest)?;
        if operator.architecture.optional && built.is_empty() && !left_out.is_empty() {
            return Ok(Provider::LeftOut);
        }
        if let (Some(error), false) = (&survey.absent_tree, self.is_skipped) {
            return Err(error.clone().details(describe(verdicts)));
        }
        let situation =
            Situation { target: self.machine.target, toolkit: manifest.toolkit, gpus: built };
        let settled = settle(operator, &survey.units.keys().collect_vec(), &situation)?;

        let gpus = situation.gpus.len();
        let may_be_partial =
            gpus > 1 && operator.when.iter().any(|when| when.matching == Some(Match::Any));
        manifest.native_only =
            may_be_partial || settled.compiles.iter().any(|own| own.gpus.len() != gpus);
        manifest.supplied_digest = supplied::digest(operator, survey);
        manifest.uses_cpp = builder.uses_cpp(&settled);
        manifest.cfg = settled.cfg.clone();
        manifest.link = settled.link.clone();
        let source =
            FromSource { operator, survey, settled, manifest, chosen_by, left_out, skipped_note };
        Ok(Provider::Source(Box::new(source)))
    }

    /// A build that compiles nothing goes on without the facts that it cannot have.
    pub fn if_known<T>(&self, fact: Result<Option<T>>) -> Result<Option<T>> {
        if self.is_skipped { Ok(fact.unwrap_or(None)) } else { fact }
    }

    /// The part of a manifest that depends on neither the back end nor the `when` blocks.
    fn manifest(&self, operator: &Operator) -> Manifest {
        let target = self.machine.target;
        Manifest::new(Needs::of(operator, &self.verified.lock, target), target)
    }
}

/// The alternative to generate Rust for in a build that compiles nothing.
fn likeliest<'a>(module: &Alternatives<'a>) -> &'a Operator {
    let rank = |operator: &&&Operator| {
        let is_selected = module.selection == Some(Selection::Backend(operator.backend));
        (!is_selected, !operator.backend.description().is_enabled)
    };
    module.operators.iter().min_by_key(rank).expect("a module has an operator")
}

impl<'a> Decision<'a> {
    pub fn source(&self) -> Option<&FromSource<'a>> {
        match &self.provider {
            Provider::Source(source) => Some(source),
            _ => None,
        }
    }

    /// The back end whose toolkit is missing, if the module is left out and one is.
    pub fn missing_toolkit(&self) -> Option<Backend> {
        let verdict = self.verdicts.iter().find(|verdict| verdict.lacks_toolkit())?;
        matches!(self.provider, Provider::LeftOut).then_some(verdict.backend)
    }

    /// Says what is not built because the toolkit is missing, too old or too new.
    pub fn toolkit_note(&self) -> Option<String> {
        let Some(backend) = self.missing_toolkit() else {
            return self.source()?.skipped_note.clone();
        };
        Some(format!("`{}` is left out, because no {backend} toolkit was found", self.module))
    }
}

impl FromSource<'_> {
    /// Says which selected architectures the operator does not support, if any.
    pub fn left_out_note(&self) -> Option<String> {
        let (name, supported) = (&self.operator.name, &self.operator.architecture.supported);
        let (origin, left_out) = (self.chosen_by?, list(&self.left_out));
        (!left_out.is_empty()).then(|| {
            format!(
                "operator `{name}` supports {supported}, so it is not built for {left_out} (from {origin})"
            )
        })
    }
}

//! For each module: which candidate provides it, for which GPUs, under which conditions.

use super::choice::{Alternatives, Choice};
use super::conditions::{Settled, Situation, settle};
use super::machine::{ChosenBy, Machine};
use super::refusal::{describe, nothing_fits};
use super::resolver::{HostProfile, Needs, Selection, Verdict};
use crate::backend::Gpus;
use crate::bundle::{Bundle, Manifest, Shelf};
use crate::lock::survey::Survey;
use crate::lock::verify::Verified;
use crate::plan::{Match, Operator};
use crate::sys::error::Result;
use crate::sys::text::list;

pub struct Decider<'a> {
    pub verified: &'a Verified<'a>,
    pub machine: &'a Machine<'a>,
    pub shelf: &'a Shelf,
    /// Whether nothing will be compiled, so that a toolkit and architectures may be lacking.
    pub is_skipped: bool,
}

pub struct Decision<'a> {
    pub module: String,
    pub verdicts: Vec<Verdict>,
    pub way: Way<'a>,
}

/// A decision with its grounds, which stand even if there is no way.
pub struct Judgement<'a> {
    pub host: HostProfile,
    pub verdicts: Vec<Verdict>,
    pub way: Result<Way<'a>>,
}

pub enum Way<'a> {
    Source(Box<FromSource<'a>>),
    Prebuilt(&'a Operator, Box<Bundle>),
    LeftOut,
}

pub struct FromSource<'a> {
    pub operator: &'a Operator,
    pub survey: &'a Survey,
    pub settled: Settled,
    pub manifest: Manifest,
    /// Where its architectures came from.
    pub chosen_by: Option<ChosenBy>,
    /// The selected architectures that it does not support.
    left_out: Vec<String>,
}

impl<'a> Decider<'a> {
    pub fn decide(&self, mut module: Alternatives<'a>) -> Result<Decision<'a>> {
        let (verdicts, way) = if self.is_skipped {
            (Vec::new(), self.prepare(likeliest(&module), &module, &[])?)
        } else {
            let Judgement { verdicts, way, .. } = self.judge(&mut module)?;
            (verdicts, way?)
        };
        Ok(Decision { module: module.name, verdicts, way })
    }

    pub fn judge(&self, module: &mut Alternatives<'a>) -> Result<Judgement<'a>> {
        let host = module.profile(self.machine)?;
        let (verdicts, choice) = module.choose(&host, self.shelf);
        let way = match choice {
            Some(Choice::Source(operator)) => self.prepare(operator, module, &verdicts),
            Some(Choice::Prebuilt(operator, bundle)) => Ok(Way::Prebuilt(operator, bundle)),
            Some(Choice::LeftOut) => Ok(Way::LeftOut),
            None => Err(nothing_fits(module, &verdicts, &host, self.machine)),
        };
        Ok(Judgement { host, verdicts, way })
    }

    /// Works out what building `operator` from source comes to.
    fn prepare(
        &self,
        operator: &'a Operator,
        module: &Alternatives,
        verdicts: &[Verdict],
    ) -> Result<Way<'a>> {
        let survey = &self.verified.surveys[&operator.name];
        let (builder, mut manifest) = (operator.backend.builder(), self.manifest(operator));
        let Gpus { built, left_out, chosen_by } =
            builder.choose_gpus(self, operator, module, &mut manifest)?;
        if operator.architecture.optional && built.is_empty() && !left_out.is_empty() {
            return Ok(Way::LeftOut);
        }
        if let (Some(error), false) = (&survey.absent_tree, self.is_skipped) {
            return Err(error.clone().details(describe(verdicts)));
        }
        let situation =
            Situation { target: self.machine.target, toolkit: manifest.toolkit, gpus: built };
        let settled =
            settle(operator, Vec::from_iter(survey.units.keys()).into_iter(), &situation)?;

        let gpus = situation.gpus.len();
        let may_be_partial =
            gpus > 1 && operator.when.iter().any(|when| when.matching == Some(Match::Any));
        manifest.native_only =
            may_be_partial || settled.sources.values().any(|own| own.len() != gpus);
        manifest.uses_cpp = builder.uses_cpp(&settled);
        manifest.cfg = settled.cfg.clone();
        manifest.link = settled.link.clone();
        let source = FromSource { operator, survey, settled, manifest, chosen_by, left_out };
        Ok(Way::Source(Box::new(source)))
    }

    /// A build that compiles nothing goes on without the facts that it cannot have.
    pub fn if_known<T>(&self, fact: Result<Option<T>>) -> Result<Option<T>> {
        if self.is_skipped { Ok(fact.unwrap_or(None)) } else { fact }
    }

    /// The part of a manifest that no back end and no `when` block has a say in.
    fn manifest(&self, operator: &Operator) -> Manifest {
        let target = self.machine.target;
        Manifest::new(Needs::of(operator, &self.verified.lock, target), target)
    }
}

/// The alternative to generate Rust for, when the machine has no say.
fn likeliest<'a>(module: &Alternatives<'a>) -> &'a Operator {
    let rank = |operator: &&&Operator| {
        let is_selected = module.selection == Some(Selection::Backend(operator.backend));
        (!is_selected, !operator.backend.description().is_enabled)
    };
    module.operators.iter().min_by_key(rank).expect("a module has an operator")
}

impl<'a> Decision<'a> {
    pub fn source(&self) -> Option<&FromSource<'a>> {
        match &self.way {
            Way::Source(source) => Some(source),
            _ => None,
        }
    }
}

impl FromSource<'_> {
    /// Says which selected architectures it does not support, if any.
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

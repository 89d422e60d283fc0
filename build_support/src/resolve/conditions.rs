//! Applies an operator's `when` blocks to one build.

use crate::cargo::Target;
use crate::plan::{
    Cfg, Effects, Library, Match, Operator, Pattern, Settings, SourcePath, Tests, When,
};
use crate::sys::collections::{CollectVec, Map};
use crate::sys::error::{Error, Result};
use crate::sys::text::list;
use crate::sys::version::Version;

/// An architecture that sources are compiled for, by its name in a `when.arch` test.
#[derive(Clone, Debug, PartialEq)]
pub struct Gpu(String);

impl Gpu {
    pub fn named(architecture: impl std::fmt::Display) -> Self {
        Self(architecture.to_string())
    }

    pub fn name(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

/// What `when` blocks test.
pub struct Situation<'a> {
    pub target: &'a Target,
    pub toolkit: Option<Version>,
    pub gpus: Vec<Gpu>,
}

/// An operator with its conditions decided.
pub struct Settled {
    /// In the order of their sources' paths, and then of a source's instances.
    pub compiles: Vec<Compile>,
    /// Whether no `when` block left a locked source out.
    pub has_every_source: bool,
    /// The settings without those of the blocks that test `files`.
    pub shared: Settings,
    pub link: Vec<Library>,
    pub cfg: Vec<Cfg>,
}

/// One run of a compiler: a source, or one of its instances.
pub struct Compile {
    pub source: SourcePath,
    pub gpus: Vec<Gpu>,
    pub settings: Settings,
}

/// Each source to compile, with the GPUs to compile it for.
type Sources = Map<SourcePath, Vec<Gpu>>;

/// `locked` are all the sources that the operator could compile.
pub fn settle(
    operator: &Operator,
    locked: &[&SourcePath],
    situation: &Situation,
) -> Result<Settled> {
    let (own, mut sources) = (Settings::of(operator), Sources::new());
    let mut settled = Settled {
        compiles: Vec::new(),
        has_every_source: false,
        shared: own.clone(),
        link: operator.always.link.clone(),
        cfg: operator.always.cfg.clone(),
    };
    change_sources(&mut sources, &operator.always, locked, &situation.gpus);
    for instances in &operator.instances {
        if let Some(source) = instances.source.literal()
            && !operator.when.iter().any(|when| Pattern::any_of(&when.effects.sources)(source))
            && locked.contains(&source)
        {
            sources.insert(source.clone(), situation.gpus.clone());
        }
    }

    // The blocks that may apply to a source, each with its `files` and `not.files` tests.
    let mut blocks = Vec::new();
    for (index, when) in operator.when.iter().enumerate() {
        if !situation.passes(when) {
            continue;
        }
        if !when.tests_files() {
            let Some(gpus) = test_arch(operator, index, &situation.gpus)? else { continue };
            change_sources(&mut sources, &when.effects, locked, &gpus);
            settled.shared.add_block(index, when);
            settled.link.extend_from_slice(&when.effects.link);
            settled.cfg.extend_from_slice(&when.effects.cfg);
        }
        blocks.push((index, Pattern::any_of(&when.tests.files), Pattern::any_of(&when.not.files)));
    }

    for (source, gpus) in &sources {
        let mut settings = own.clone();
        for (index, is_named, is_spared) in &blocks {
            let when = &operator.when[*index];
            let is_meant = (when.tests.files.is_empty() || is_named(source)) && !is_spared(source);
            if is_meant && (!when.tests_files() || test_arch(operator, *index, gpus)?.is_some()) {
                settings.add_block(*index, when);
            }
        }
        for instance in operator.instances_of(source) {
            let settings = settings.with_instance(instance);
            settled.compiles.push(Compile { source: source.clone(), gpus: gpus.clone(), settings });
        }
    }
    settled.has_every_source = sources.len() == locked.len();
    Ok(settled)
}

/// Those of `gpus` that pass the `arch` tests of the block at `index`, if the block then applies.
fn test_arch(operator: &Operator, index: usize, gpus: &[Gpu]) -> Result<Option<Vec<Gpu>>> {
    let (when, builder) = (&operator.when[index], operator.backend.builder());
    let holds = |gpu: &&Gpu| {
        when.tests.arch.as_ref().is_none_or(|set| builder.is_among(gpu, set))
            && !when.not.arch.as_ref().is_some_and(|set| builder.is_among(gpu, set))
    };
    let passing = gpus.iter().filter(holds).cloned().collect_vec();
    let tests_arch = when.tests.arch.is_some() || when.not.arch.is_some();
    let is_partial = passing.len() < gpus.len();
    match when.matching {
        _ if tests_arch && passing.is_empty() => Ok(None),
        Some(Match::All) if is_partial => Ok(None),
        None if is_partial && !when.only_adds_sources() => {
            Err(ambiguous(operator, index, &passing, gpus))
        }
        _ => Ok(Some(passing)),
    }
}

/// Adds the `sources` of `effects` for `gpus`, and then removes those that it excludes.
fn change_sources(sources: &mut Sources, effects: &Effects, locked: &[&SourcePath], gpus: &[Gpu]) {
    let (is_added, is_excluded) =
        (Pattern::any_of(&effects.sources), Pattern::any_of(&effects.exclude));
    for &source in locked {
        if is_excluded(source) {
            sources.remove(source);
        } else if is_added(source) {
            let wanted = sources.or_default(source.clone());
            for gpu in gpus {
                if !wanted.contains(gpu) {
                    wanted.push(gpu.clone());
                }
            }
        }
    }
}

impl Situation<'_> {
    /// Whether the block's tests other than `arch` and `files` hold.
    fn passes(&self, when: &When) -> bool {
        !self.outcomes(&when.tests).contains(&Some(false))
            && !self.outcomes(&when.not).contains(&Some(true))
    }

    /// Whether each test holds, or `None` for a test that the block does not make.
    fn outcomes(&self, tests: &Tests) -> Vec<Option<bool>> {
        fn any<T>(entries: &[T], holds: impl Fn(&T) -> bool) -> Option<bool> {
            (!entries.is_empty()).then(|| entries.iter().any(holds))
        }
        vec![
            any(&tests.cuda, |range| self.toolkit.is_some_and(|version| range.contains(&version))),
            any(&tests.target_os, |os| *os == self.target.os),
            any(&tests.target_env, |env| *env == self.target.env),
            any(&tests.target_arch, |arch| *arch == self.target.arch),
            any(&tests.target_feature, |feature| self.target.has_target_feature(feature)),
            any(&tests.feature, |feature| self.target.has_feature(feature)),
        ]
    }
}

fn ambiguous(operator: &Operator, index: usize, holding: &[Gpu], all: &[Gpu]) -> Error {
    let others = all.iter().filter(|gpu| !holding.contains(gpu));
    Error::new(format!("`when` block {} of operator `{}` holds for {} but not for {}", index + 1, operator.name, list(holding), list(others)))
        .details(["only its `sources` can apply to some architectures and not to others"])
        .help("add `match = \"any\"` to apply it if any selected architecture passes, or `match = \"all\"` if all must")
}

//! Applies an operator's `when` blocks to one build.

use crate::cargo::Target;
use crate::plan::{
    Cfg, Define, Effects, Library, Match, Operator, Pattern, SourcePath, Tests, When,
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
#[derive(Default)]
pub struct Settled {
    /// Each source to compile, with the GPUs to compile it for.
    pub sources: Map<SourcePath, Vec<Gpu>>,
    pub defines: Vec<Define>,
    pub flags: Vec<String>,
    pub link: Vec<Library>,
    pub cfg: Vec<Cfg>,
}

/// `locked` are all the sources that the operator could compile.
pub fn settle(
    operator: &Operator,
    locked: &[&SourcePath],
    situation: &Situation,
) -> Result<Settled> {
    let mut settled = Settled::default();
    settled.apply(&operator.always, locked, &situation.gpus);
    for (index, when) in operator.when.iter().enumerate() {
        if !situation.passes(when) {
            continue;
        }
        let holds = |gpu: &&Gpu| {
            when.tests.arch.as_ref().is_none_or(|set| operator.backend.builder().is_among(gpu, set))
                && !when
                    .not
                    .arch
                    .as_ref()
                    .is_some_and(|set| operator.backend.builder().is_among(gpu, set))
        };
        let gpus = situation.gpus.iter().filter(holds).cloned().collect_vec();
        let tests_arch = when.tests.arch.is_some() || when.not.arch.is_some();
        let is_partial = gpus.len() < situation.gpus.len();
        match when.matching {
            _ if tests_arch && gpus.is_empty() => {}
            Some(Match::All) if is_partial => {}
            None if is_partial && !when.effects.only_adds_sources() => {
                return Err(ambiguous(operator, index, &gpus, &situation.gpus));
            }
            _ => settled.apply(&when.effects, locked, &gpus),
        }
    }
    Ok(settled)
}

impl Settled {
    fn apply(&mut self, effects: &Effects, locked: &[&SourcePath], gpus: &[Gpu]) {
        let (is_added, is_excluded) =
            (Pattern::any_of(&effects.sources), Pattern::any_of(&effects.exclude));
        for &source in locked.iter().filter(|path| is_added(path)) {
            let wanted = self.sources.or_default(source.clone());
            for gpu in gpus {
                if !wanted.contains(gpu) {
                    wanted.push(gpu.clone());
                }
            }
        }
        for excluded in self.sources.keys().filter(|path| is_excluded(path)).cloned().collect_vec()
        {
            self.sources.remove(&excluded);
        }
        self.defines.extend_from_slice(&effects.defines);
        self.flags.extend_from_slice(&effects.flags.0);
        self.link.extend_from_slice(&effects.link);
        self.cfg.extend_from_slice(&effects.cfg);
    }
}

impl Situation<'_> {
    /// Whether the block's tests other than `arch` hold.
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

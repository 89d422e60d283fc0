//! Compares the runs of a build script, to find the condition under which each fact holds.

use std::collections::{BTreeMap, BTreeSet};

use opsmith::tool::{list, quoted, quoted_list, short_list};

use super::USUAL_CAPABILITY;
use super::facts::{Build, Built, Fact};
use super::flags::Setting;
use super::instances::Matrix;

#[derive(Default)]
pub struct Runs {
    pub by_capability: BTreeMap<u32, Build>,
    /// The runs at the usual capability that each left out a feature.
    pub without_feature: Vec<(String, Build)>,
}

/// The tests of a `when` block, as lines of TOML. With no tests, the condition always holds.
pub type Condition = Vec<String>;

#[derive(Default)]
pub struct Operator {
    pub name: String,
    pub sources: Vec<(Condition, String)>,
    pub excluded: Vec<(Condition, String)>,
    pub instances: Vec<(String, Matrix)>,
    /// Each with the sources that it is limited to, if it is limited.
    pub settings: Vec<(Condition, Setting, BTreeSet<String>)>,
}

impl Operator {
    fn set(&mut self, setting: Setting) {
        self.settings.push((Condition::new(), setting, BTreeSet::new()));
    }
}

impl Runs {
    /// Whether any source was built for the capability that the script was given.
    pub fn follow_capability(&self) -> bool {
        self.by_capability.iter().any(|(capability, build)| {
            let mut all = build.values().flat_map(|built| built.architectures.values());
            all.any(|architectures| is_only(architectures, *capability))
        })
    }

    pub fn merge(&self, omissions: &mut BTreeSet<String>) -> Vec<Operator> {
        let names: BTreeSet<_> = self.builds().flat_map(Build::keys).collect();
        names.into_iter().map(|name| self.operator(name, omissions)).collect()
    }

    fn builds(&self) -> impl Iterator<Item = &Build> {
        self.by_capability.values().chain(self.without_feature.iter().map(|(_, build)| build))
    }

    fn operator(&self, name: &str, omissions: &mut BTreeSet<String>) -> Operator {
        let mut operator = Operator { name: name.to_owned(), ..Operator::default() };
        let built: BTreeMap<_, _> =
            self.by_capability.iter().filter_map(|(at, run)| Some((*at, run.get(name)?))).collect();
        let mut lacking = self.without_feature.iter().filter(|(_, run)| !run.contains_key(name));
        if !built.contains_key(&USUAL_CAPABILITY) {
            if built.is_empty() {
                omissions.insert(format!("the script builds `{name}` only while a feature is off"));
            }
        } else if let Some((feature, _)) = lacking.next() {
            operator.set(Setting::single("feature", quoted(feature)));
        }
        if let Some((range, _)) = range(&self.by_capability, |run| run.contains_key(name)) {
            operator.set(Setting::single("architecture.supported", range));
            operator.set(Setting::single("architecture.optional", true));
        }
        choose_architectures(&mut operator, &built, omissions);

        let mut seen = Vec::new();
        for fact in self.builds().filter_map(|run| run.get(name)).flat_map(|it| &it.facts) {
            if seen.contains(&fact) {
                continue;
            }
            seen.push(fact);
            let feature = Condition::from_iter(self.feature_test(name, fact));
            let holds = |built: &&Built| built.facts.contains(fact);
            match fact {
                // A `when` block would compile its own sources for only some of the selected
                // architectures. Excluding them keeps a kernel and its stub out of the same build.
                Fact::Source(source) => {
                    let absent = range(&built, |it| !holds(it)).map(arch_test);
                    operator.excluded.extend(absent.map(|test| (test, source.clone())));
                    operator.sources.push((feature, source.clone()));
                }
                // Instances take no condition, so the plan gets those of one run.
                Fact::Instances(source, matrix) => {
                    let usual = self.by_capability[&USUAL_CAPABILITY].get(name);
                    let mut runs =
                        usual.into_iter().chain(self.builds().filter_map(|it| it.get(name)));
                    if runs
                        .find(|it| it.architectures.contains_key(source))
                        .is_some_and(|it| holds(&it))
                    {
                        operator.instances.push((source.clone(), matrix.clone()));
                    }
                    if !feature.is_empty() || range(&built, holds).is_some() {
                        omissions.insert(format!("the conditions for the instances of {source}"));
                    }
                }
                Fact::Setting(setting, sources) => {
                    let arch = range(&built, holds).map(arch_test).unwrap_or_default();
                    let mut condition = [feature, arch].concat();
                    if setting.key == "cudart" && !condition.is_empty() {
                        omissions.insert("the script's condition for `cudart`".to_owned());
                        condition.clear();
                    }
                    operator.settings.push((condition, setting.clone(), sources.clone()));
                }
            }
        }
        operator
    }

    /// The test for the first feature whose absence changes whether `fact` holds.
    fn feature_test(&self, operator: &str, fact: &Fact) -> Option<String> {
        let holds_in = |run: &Build| Some(run.get(operator)?.facts.contains(fact));
        let usually = holds_in(&self.by_capability[&USUAL_CAPABILITY])?;
        let mut runs = self.without_feature.iter();
        let (feature, _) = runs.find(|(_, run)| holds_in(run) == Some(!usually))?;
        Some(format!("{}feature = {}", if usually { "" } else { "not." }, quoted(feature)))
    }
}

fn choose_architectures(
    operator: &mut Operator,
    built: &BTreeMap<u32, &Built>,
    omissions: &mut BTreeSet<String>,
) {
    let all: BTreeSet<_> = built.values().flat_map(|it| it.architectures.values()).collect();
    if all.iter().copied().flatten().any(|architecture| architecture.ends_with('a')) {
        operator.set(Setting::single("architecture.specific", true));
    }
    let mut own_choices = BTreeMap::<_, BTreeSet<_>>::new();
    for (capability, built) in built {
        for (source, architectures) in &built.architectures {
            if !architectures.is_empty() && !is_only(architectures, *capability) {
                own_choices.entry(architectures).or_default().insert(source);
            }
        }
    }
    for (architectures, sources) in own_choices {
        if all.len() == 1 {
            operator.set(Setting::single("architecture.fallback", quoted_list(architectures)));
        }
        omissions.insert(format!(
            "the script builds {} for {} on any machine; opsmith builds for the selected GPUs",
            short_list(sources),
            list(architectures)
        ));
    }
}

fn is_only(architectures: &BTreeSet<String>, capability: u32) -> bool {
    let is_it = |name: &String| name.trim_end_matches(['a', 'f']).parse() == Ok(capability);
    !architectures.is_empty() && architectures.iter().all(is_it)
}

/// The capabilities whose runs satisfy `holds`, in TOML, and the `match` that suits them. A build
/// for several GPUs gets what the script gave to the oldest of them. The result is `None` if the
/// capability makes no difference.
fn range<T>(runs: &BTreeMap<u32, T>, holds: impl Fn(&T) -> bool) -> Option<(String, &'static str)> {
    let (inside, outside): (Vec<u32>, Vec<u32>) = runs.keys().partition(|at| holds(&runs[at]));
    Some(if inside.first()? > outside.last()? {
        (quoted(format!(">={}", inside[0])), "all")
    } else if inside[inside.len() - 1] < outside[0] {
        (quoted(format!("<{}", outside[0])), "any")
    } else {
        (quoted_list(inside), "all")
    })
}

fn arch_test((range, quantifier): (String, &str)) -> Condition {
    vec![format!("arch = {range}"), format!("match = {}", quoted(quantifier))]
}

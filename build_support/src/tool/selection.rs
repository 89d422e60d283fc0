//! Judges candidates without building anything, for `select` and `fetch`.

use crate::bundle::{self, BundleFolders};
use crate::lock::roots::Roots;
use crate::lock::verify::verify;
use crate::lock::{Lock, LockedBundle};
use crate::pipeline::Context;
use crate::plan::Plan;
use crate::resolve::choice::Alternatives;
use crate::resolve::decision::{Decider, Judgement};
use crate::resolve::refusal::describe;
use crate::resolver::{Backend, HostProfile, Manifest, Selection, Verdict};
use crate::sys::error::{Error, Result};

/// The verdicts on the candidates for one generated Rust module.
pub struct JudgedModule {
    pub name: String,
    /// The id of the candidate that a build would use.
    pub chosen: Option<String>,
    pub host: HostProfile,
    /// The best candidate comes first.
    pub verdicts: Vec<Verdict>,
    /// The error that a build would fail with.
    pub error: Option<Error>,
}

/// Judges every candidate for the `described` machine, or else for this one.
pub fn judge_modules(
    context: &Context,
    described: Option<&HostProfile>,
) -> Result<Vec<JudgedModule>> {
    let plan = &context.load_plan()?;
    let roots = &Roots::find(plan, &context.env);
    let verified = verify(plan, roots, &context.cache, &|operator| context.wants(operator))?;
    let (machine, bundles) = (&context.machine(), &BundleFolders::new(plan.root(), &context.env)?);
    let decider = Decider { verified: &verified, machine, bundles, is_skipped: false };
    let mut judged = Vec::new();
    for mut module in context.modules(plan, &verified.lock)? {
        let (host, verdicts, error) = match described {
            Some(host) => {
                let host = with_defaults(host.clone(), context, module.selection.clone());
                module.require_supplied(&verified);
                let verdicts = module.judge(&host);
                let error = no_candidate_error(&module, &verdicts);
                (host, verdicts, error)
            }
            None => {
                let Judgement { host, verdicts, provider } = decider.judge(&mut module)?;
                (host, verdicts, provider.err())
            }
        };
        let (name, chosen) = (module.name.to_string(), best(&verdicts).map(|best| best.id.clone()));
        judged.push(JudgedModule { name, chosen, host, verdicts, error });
    }
    Ok(judged)
}

fn best(verdicts: &[Verdict]) -> Option<&Verdict> {
    verdicts.first().filter(|best| best.rejections.is_empty())
}

/// The error for a required module that has no usable candidate on the described machine.
fn no_candidate_error(module: &Alternatives, verdicts: &[Verdict]) -> Option<Error> {
    (best(verdicts).is_none() && !module.can_be_left_out(verdicts)).then(|| {
        Error::new(format!("nothing can provide `{}` on that machine", module.name))
            .details(describe(verdicts))
            .help("pack a bundle for it, or list the back ends it can build under `backends`")
    })
}

/// Fills in the fields that a machine's description may leave out.
fn with_defaults(
    mut host: HostProfile,
    context: &Context,
    selection: Option<Selection>,
) -> HostProfile {
    let target = &context.target;
    let fields = [
        (&mut host.target, &target.triple),
        (&mut host.os, &target.os),
        (&mut host.arch, &target.arch),
    ];
    for (field, default) in fields.into_iter().filter(|(field, _)| field.is_empty()) {
        field.clone_from(default);
    }
    if host.cuda.as_ref().is_some_and(|cuda| cuda.toolkit.is_some())
        && !host.backends.contains(&Backend::Cuda)
    {
        host.backends.push(Backend::Cuda);
    }
    host.selection = host.selection.or(selection);
    host
}

/// For each Rust module, the best usable bundle that is on this machine or can be downloaded.
pub fn best_bundles<'a>(
    plan: &'a Plan,
    lock: &'a Lock,
    context: &Context,
    warn: fn(&Error),
) -> Result<Vec<&'a LockedBundle>> {
    let machine = context.machine();
    let bundles = BundleFolders::new(plan.root(), &context.env)?;
    let mut best = Vec::new();
    for mut module in context.modules(plan, lock)? {
        let is_offered = |bundle: &LockedBundle| {
            bundle.url.is_some()
                && module.operators.iter().any(|operator| operator.name == bundle.operator)
        };
        if !lock.bundles.iter().any(is_offered) {
            continue;
        }
        let host = module.profile(&machine)?;
        let verdicts = module.judge(&host);
        let usable =
            verdicts.iter().take_while(|each| each.is_prebuilt && each.rejections.is_empty());
        let mut usable =
            usable.flat_map(|verdict| lock.bundles.iter().find(|each| each.id == verdict.id));
        match usable.find(|bundle| bundle.url.is_some() || bundles.find(bundle).is_some()) {
            Some(bundle) => best.push(bundle),
            None => warn(
                &Error::new(format!("a build here would take no bundle of `{}`", module.name))
                    .details(describe(&verdicts))
                    .help("to fetch for another machine, set OPSMITH_ARCH or pass --all"),
            ),
        }
    }
    Ok(best)
}

/// Whether the bundle was built from the sources, settings and bindings that are locked now.
pub fn is_current_bundle(bundle: &LockedBundle, lock: &Lock) -> bool {
    let built = Manifest::of_locked(bundle).ok().zip(lock.operators.get(&bundle.operator));
    built.is_some_and(|(manifest, operator)| {
        manifest.format == bundle::FORMAT
            && manifest.plan_digest == operator.digest
            && manifest.bindings_digest == operator.bindings.map(|bindings| bindings.digest)
    })
}

//! `select`: shows the verdict on every candidate, for this machine or one that a file describes.

use std::path::{Path, PathBuf};

use opsmith::resolver::{Backend, HostProfile, Selection, Verdict};
use opsmith::tool::{Alternatives, Context, Decider, Judgement, Shelf, describe, files, verify};
use opsmith::{Error, Result};
use serde_json::json;

use crate::cargo::{BuildOptions, PackageBuild};
use crate::project::LoadedPlan;
use crate::ui::{self, Format};

/// Show which bundle or back end a build would use, and why each other one is rejected
///
/// This fails if a required module has no usable candidate.
#[derive(clap::Args)]
pub struct Select {
    /// Choose for the machine that this TOML or JSON file describes
    #[arg(long, value_name = "FILE")]
    host: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: BuildOptions,
}

impl Select {
    pub fn run(mut self) -> Result<()> {
        let described = self.host.as_deref().map(read_host).transpose()?;
        if let Some(host) = described.as_ref().filter(|host| !host.target.is_empty()) {
            self.options.target.get_or_insert_with(|| host.target.clone());
        }
        self.options.each(|build| self.select(build, described.as_ref()))
    }

    fn select(
        &self,
        PackageBuild { project, context }: &PackageBuild,
        described: Option<&HostProfile>,
    ) -> Result<()> {
        let LoadedPlan { plan, roots, cache } = project.load_plan()?;
        let verified = verify(&plan, &roots, &cache, |operator| context.wants(operator))?;
        let (machine, shelf) = (&context.machine(), &Shelf::new(plan.root(), &context.env)?);
        let decider = Decider { verified: &verified, machine, shelf, is_skipped: false };
        let (mut modules, mut lines, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for mut module in context.modules(&plan, &verified.lock)? {
            let (host, verdicts, error) = match described {
                Some(host) => {
                    let host = with_defaults(host.clone(), context, module.selection.clone());
                    let verdicts = module.judge(&host);
                    let error = no_candidate_error(&module, &verdicts);
                    (host, verdicts, error)
                }
                None => {
                    let Judgement { host, verdicts, way } = decider.judge(&mut module)?;
                    (host, verdicts, way.err())
                }
            };
            let (name, chosen) = (&module.name, best(&verdicts).map(|best| &best.id));
            let note =
                if chosen.is_none() && error.is_none() { " is optional, and left out" } else { "" };
            errors.extend(error);
            lines.push(format!("{}{note}", ui::STRONG.apply_to(name)));
            lines.extend(ui::indented(table(&verdicts)));
            modules.push(
                json!({ "module": name, "chosen": chosen, "candidates": verdicts, "host": host }),
            );
        }
        self.format.report(json!({ "package": project.package.name, "modules": modules }), lines);
        Error::all(errors)
    }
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

fn read_host(path: &Path) -> Result<HostProfile> {
    let text = files::read_text(path)?;
    let parsed = match text.trim_start().starts_with('{') {
        true => serde_json::from_str(&text).map_err(|cause| cause.to_string()),
        false => toml_edit::de::from_str(&text).map_err(|cause| cause.to_string()),
    };
    parsed.map_err(|cause| {
        Error::new(format!("{} does not describe a machine", path.display()))
            .details(cause.lines())
            .help("`cargo opsmith select --json` shows this machine's description, under `host`")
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

/// A row for each candidate, best first. A rejected candidate's reasons follow its row.
fn table(verdicts: &[Verdict]) -> Vec<String> {
    let row = |(rank, verdict): (usize, &Verdict)| {
        let mark = match (rank, verdict.rejections.is_empty()) {
            (0, true) => ui::GOOD.apply_to("chosen"),
            (_, true) => ui::ACCENT.apply_to("usable"),
            (_, false) => ui::BAD.apply_to("rejected"),
        };
        let kind = match (verdict.is_prebuilt, verdict.rejections.is_empty()) {
            (false, _) => "source".to_owned(),
            (true, true) => format!("prebuilt, {}", verdict.fit),
            (true, false) => "prebuilt".to_owned(),
        };
        [mark.to_string(), verdict.backend.to_string(), kind, verdict.id.clone()]
    };
    let rows = ui::table(&verdicts.iter().enumerate().map(row).collect::<Vec<_>>());
    let with_reasons = |(row, verdict): (String, &Verdict)| {
        let reasons = verdict.rejections.iter().map(|reason| format!("  - {reason}"));
        [row].into_iter().chain(reasons).collect::<Vec<_>>()
    };
    rows.into_iter().zip(verdicts).flat_map(with_reasons).collect()
}

//! `select`: shows the verdict on every candidate, for this machine or one that a file describes.

use std::path::{Path, PathBuf};

use opsmith::resolver::{HostProfile, Verdict};
use opsmith::tool::{JudgedModule, fail_with_all, files, judge_modules};
use opsmith::{Error, Result};
use serde_json::json;

use crate::cargo::{BuildOptions, PackageBuild};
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
        let (mut modules, mut lines, mut errors) = (Vec::new(), Vec::new(), Vec::new());
        for module in judge_modules(context, described)? {
            let JudgedModule { name, chosen, host, verdicts, error } = module;
            let note =
                if chosen.is_none() && error.is_none() { " is optional, and left out" } else { "" };
            errors.extend(error);
            lines.push(format!("{}{note}", ui::STRONG.apply_to(&name)));
            lines.extend(ui::indented(table(&verdicts)));
            modules.push(
                json!({ "module": name, "chosen": chosen, "candidates": verdicts, "host": host }),
            );
        }
        self.format.report(json!({ "package": project.package.name, "modules": modules }), lines);
        fail_with_all(errors)
    }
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

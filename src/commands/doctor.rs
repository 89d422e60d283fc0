//! `doctor`: checks everything that a build depends on, and gives a remedy for each problem.

use std::collections::BTreeSet;

use opsmith::resolver::Capability;
use opsmith::tool::{
    Cache, Context, Goal, IoContext, LoadedPlan, MachineReport, PLAN_FILE, Package, Regenerate,
    check_libclang, count, evidence_of, files, list, run_pipeline,
};
use opsmith::{Error, Result};
use serde::Serialize;
use serde_json::json;

use crate::cargo::Platform;
use crate::ui::{self, Format};

const PROBE_PLAN: &str = "schema_version = 1\n[operator.probe]\nsources = \"probe.cu\"\n";
/// The probe includes `<cmath>`, where a toolkit and a newer C library often clash.
const PROBE_SOURCE: &str =
    "#include <cmath>\n__global__ void probe(float* x) { *x = sqrtf(*x); }\n";

/// Check the toolkit, compilers, driver, GPUs, libclang and cache, and compile a probe
///
/// This fails if a CUDA build would fail. A missing GPU, driver or libclang is only a warning.
#[derive(clap::Args)]
pub struct Doctor {
    /// The target to check for
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    #[command(flatten)]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Level {
    Ok,
    Warning,
    Error,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    summary: String,
    evidence: Vec<String>,
    remedies: Vec<String>,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let scratch = tempfile::tempdir().doing("write", &std::env::temp_dir())?;
        let package = Package { name: "opsmith-doctor".into(), root: scratch.path().join("probe") };
        let platform = Platform::probe(self.target.as_deref())?;
        // SAFETY: no other thread has been started.
        unsafe { platform.export_linker() };
        let new_context =
            || platform.context(&package, "0.0.0", None, &BTreeSet::new(), scratch.path());
        let findings = examine(&new_context()?, new_context()?);

        let problems = findings.iter().filter(|finding| finding.level == Level::Error).count();
        let json = json!({ "ok": problems == 0, "checks": findings });
        self.format.report(json, findings.iter().flat_map(Finding::lines));
        match problems {
            0 => Ok(()),
            _ => Err(Error::new(format!("{} would stop a CUDA build", count(problems, "problem")))),
        }
    }
}

fn examine(context: &Context, for_probe: Context) -> Vec<Finding> {
    let report = MachineReport::of(context);
    // If no variable names an architecture, finding none is only a warning, because a plan may
    // have a fallback.
    let architectures_level =
        if report.names_architectures { Level::Error } else { Level::Warning };
    let has_toolkit = report.toolkit.is_ok();
    let last_resort = report.oldest_capability.filter(|_| report.architectures.is_err());
    let mut findings = vec![
        Finding::new("toolkit", Level::Error, report.toolkit),
        Finding::new("host compiler", Level::Error, report.host_compiler),
        Finding::new("driver", Level::Warning, report.driver),
        Finding::new("GPUs", Level::Warning, report.gpus),
        Finding::new("architectures", architectures_level, report.architectures),
    ];
    if has_toolkit {
        findings.push(Finding::new("probe", Level::Error, probe(for_probe, last_resort)));
    }
    findings.extend(report.hipcc.map(|path| Finding::new("hipcc", Level::Warning, Ok(path))));
    let libclang = check_libclang().map(|()| "found; `lock` needs it for bindings".to_owned());
    findings.push(Finding::new("libclang", Level::Warning, libclang));
    findings.push(Finding::new("cache", Level::Warning, cache(context)));
    findings
}

/// Builds one kernel as a crate would, with a cache of its own so that the compilers really run.
fn probe(mut context: Context, architecture: Option<Capability>) -> Result<String> {
    context.env.set("OPSMITH_CACHE", context.out_dir.join("cache"));
    context.env.set("OPSMITH_SELECT", "source");
    if let Some(architecture) = architecture {
        context.env.set("OPSMITH_ARCH", architecture.to_string());
    }
    let context = Context::new(context.env)?;
    let root = &context.package.root;
    files::write(&root.join(PLAN_FILE), PROBE_PLAN)?;
    files::write(&root.join("probe.cu"), PROBE_SOURCE)?;
    LoadedPlan::load(&context.package)?.draft(Regenerate::Outdated)?.save(root)?;
    let receipt = run_pipeline(&context, Goal::Build, &mut |_| {})?.receipt;
    let (architectures, time) = (list(receipt.architectures()), ui::time(receipt.seconds));
    Ok(format!("compiled a kernel for {architectures} in {time}"))
}

fn cache(context: &Context) -> Result<String> {
    let problem = match Cache::shared_dir(&context.env)? {
        Some(dir) if context.cache.dir() == Some(&dir) => return Ok(dir.display().to_string()),
        Some(dir) => format!("{} cannot be written", dir.display()),
        None => "off".to_owned(),
    };
    Err(Error::new(problem).help("to share results between builds, set OPSMITH_CACHE to a folder"))
}

impl Finding {
    /// The finding has `level` if the check failed, and [`Level::Ok`] otherwise.
    fn new(check: &'static str, level: Level, outcome: Result<String>) -> Self {
        let (level, summary, error) = match outcome {
            Ok(summary) => (Level::Ok, summary, None),
            Err(error) => (level, error.message().to_owned(), Some(error)),
        };
        let evidence = error.iter().flat_map(evidence_of).map(|line| line.trim().to_owned());
        let remedies = error.iter().flat_map(Error::remedies).cloned().collect();
        Self { check, level, evidence: evidence.collect(), remedies, summary }
    }

    fn lines(&self) -> Vec<String> {
        let mark = match self.level {
            Level::Ok => ui::GOOD.apply_to("ok"),
            Level::Warning => ui::WARNING.apply_to("warning"),
            Level::Error => ui::BAD.apply_to("error"),
        };
        let help = ui::ACCENT.apply_to("help:");
        let remedies = self.remedies.iter().map(|remedy| format!("{help} {remedy}"));
        let more =
            self.evidence.iter().cloned().chain(remedies).map(|line| format!("{:25}{line}", ""));
        [format!("{mark:9}{:16}{}", self.check, self.summary)].into_iter().chain(more).collect()
    }
}

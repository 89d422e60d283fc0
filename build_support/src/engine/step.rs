//! Running one step, or restoring what it made before.

use std::time::{Duration, Instant};

use super::record::StepRecord;
use super::scheduler::{Attempt, End};
use super::summary::{self, RunSummary};
use super::toolchain::processor_if_native;
use super::unit::{Reuse, Step, Unit};
use super::{Runner, UnitBuild, assembly, depfile, truncation};
use crate::cache::key::KeyInputs;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{Finished, Started, quote};

impl Runner<'_> {
    pub(super) fn run_step(
        &self,
        build: &UnitBuild,
        index: usize,
        attempt: Attempt,
    ) -> Result<End> {
        let (unit, step) = (build.unit, &build.recipe.steps[index]);
        let start = Instant::now();
        let key = match step.reuse {
            Reuse::Never => None,
            Reuse::ByInputs => Some(self.key_by_inputs(unit, step)?),
            Reuse::AsUnit => Some(build.key),
        };
        // Another build may be running this very step. Its result is then worth waiting for.
        let _claim = key.and_then(|key| self.cache.claim(key));
        let (summary, ran, peak_memory) = match key.and_then(|key| self.restore(unit, step, key)) {
            Some(summary) => (summary, false, 0),
            None => {
                let since = Instant::now();
                let ended = self.execute(unit, step, attempt)?;
                if ended.was_killed() && !attempt.is_alone {
                    return Ok(End::Killed { peak_memory: ended.peak_memory });
                }
                let summary = self.conclude(build, step, &ended, since.elapsed())?;
                if let Some(key) = key {
                    self.store(unit, key, &summary, &step.outputs)?;
                }
                (summary, true, ended.peak_memory)
            }
        };
        let record = StepRecord {
            label: step.label(),
            stage: step.stage,
            command: step.invocation.words(),
            after: build.makers_of_inputs(index),
            slot: attempt.slot,
            start: start - self.started,
            time: start.elapsed(),
            peak_memory,
            ran,
            reason: reason(step, ran, attempt),
        };
        build.finished[index].get_or_init(|| (record, summary));
        Ok(End::Done { peak_memory })
    }

    fn restore(&self, unit: &Unit, step: &Step, key: Fingerprint) -> Option<RunSummary> {
        let entry = self.cache.get(key)?;
        let summary = RunSummary::of(&entry)
            .filter(|summary| self.auditor.first_change(unit, &summary.reads).is_none())?;
        summary::restore(&entry, &unit.sandbox.dir, &step.outputs).then_some(summary)
    }

    fn execute(&self, unit: &Unit, step: &Step, attempt: Attempt) -> Result<Finished> {
        let mut command = unit.sandbox.command(&step.invocation, self.env);
        let Some(threading) = step.threading else { return Started::new(command)?.finish() };

        // Threads cost memory and a tenth more processor time, so they pay off only on idle cores.
        let most = if attempt.is_alone || attempt.is_crowded { 1 } else { threading.most };
        let grant = self.slots.grant(most, &mut command)?;
        let process = Started::new(command)?;
        if grant.yields {
            process.lower_priority();
        }
        let finished = process.finish()?;
        if grant.jobserver.is_some() {
            return Ok(finished);
        }
        let is_warning = |line: &str| line.contains(threading.no_jobserver_warning);
        let output = without_lines(&finished.output, &is_warning);
        Ok(Finished { output, ..finished })
    }

    /// Checks that a step succeeded and read only what it may.
    fn conclude(
        &self,
        build: &UnitBuild,
        step: &Step,
        finished: &Finished,
        time: Duration,
    ) -> Result<RunSummary> {
        let unit = build.unit;
        if !finished.status.success() {
            return Err(self.env.blame_temp_dir(failure(unit, step, finished)));
        }
        truncation::check(unit, step)?;
        let read = |path: &str| files::read(&unit.sandbox.dir.join(path));
        if let Some(path) = &step.preprocessed {
            assembly::check(unit, &String::from_utf8_lossy(&read(path)?))?;
        }
        let mut listed = self.auditor.named_by_flags(unit);
        if let Some(path) = &step.depfile {
            for path in depfile::parse(&depfile::decode(read(path)?)) {
                listed.push(if unit.is_msvc { path.replace('\\', "/") } else { path });
            }
        }
        let reads = self.auditor.admit(unit, &listed)?;
        let log = without_lines(&finished.output, &|line| unit.is_msvc && is_source_name(line));
        Ok(RunSummary {
            log: unit.sandbox.unveil(&log),
            reads,
            time,
            remark: build.recipe.remark.clone(),
        })
    }

    /// The key covers the bytes of the step's inputs, not the keys of earlier steps. So if an edit
    /// leaves an intermediate file unchanged, the steps after that file stay cached.
    fn key_by_inputs(&self, unit: &Unit, step: &Step) -> Result<Fingerprint> {
        let mut key_inputs =
            KeyInputs::of("step").with("opsmith", unit.rules).with("stage", step.stage);
        key_inputs.extend(&unit.toolchain.identity);
        key_inputs.extend(&processor_if_native(&step.invocation.args));
        if step.depfile.is_some() {
            key_inputs.extend(&self.auditor.include_search(unit).key_inputs);
        }
        key_inputs.add_each("argument", &step.invocation.args);
        key_inputs.add_each("output", &step.outputs);
        for input in &step.inputs {
            key_inputs.add(input, fingerprint(files::read(&unit.sandbox.dir.join(input))?));
        }
        if let Some(find) = step.stamped_files {
            let text = files::read(&unit.sandbox.dir.join(&step.inputs[0]))?;
            for name in find(&String::from_utf8_lossy(&text)) {
                let file = unit.sandbox.dir.join(unit.sandbox.unveil_folder(name)).metadata().ok();
                key_inputs
                    .add(name, format!("{:?}", file.map(|it| (it.len(), it.modified().ok()))));
            }
        }
        Ok(key_inputs.key())
    }
}

fn without_lines(text: &str, is_unwanted: &dyn Fn(&str) -> bool) -> String {
    let mut kept = String::new();
    for line in text.split_inclusive('\n') {
        if !is_unwanted(line) {
            kept.push_str(line);
        }
    }
    kept
}

/// Whether a line is only a source's name. Microsoft's compiler prints such a line for each source.
fn is_source_name(line: &str) -> bool {
    matches!(line.trim_end().rsplit_once('.'), Some((_, "cu" | "c" | "cc" | "cpp" | "cxx")))
        && !line.contains([':', '(', '/', '\\'])
}

fn reason(step: &Step, ran: bool, attempt: Attempt) -> &'static str {
    match step.reuse {
        _ if !ran => "the same command had the same inputs before",
        _ if attempt.is_alone => "it was killed beside other steps, and ran again alone",
        Reuse::Never if step.depfile.is_some() => "it reads the sources",
        Reuse::Never => "it is quicker than the cache",
        Reuse::ByInputs => "no result is cached for these inputs",
        Reuse::AsUnit => "it makes the whole unit",
    }
}

fn failure(unit: &Unit, step: &Step, finished: &Finished) -> Error {
    let (sandbox, output) = (unit.sandbox, &finished.output);
    let (label, peak) = (step.label(), finished.peak_memory >> 20);
    let mut advice = unit.compiler.advise(output);
    let detail = if finished.was_killed() {
        advice.push("signal 9 usually comes from the out-of-memory killer: give the build more memory, or split the source".into());
        format!("{label} was killed by signal 9 after using {peak} MiB, although it ran alone")
    } else {
        format!("{label} failed ({})", finished.status)
    };
    if output.contains("No such file or directory") || output.contains("file not found") {
        advice.push("if the header is yours, add its folder to `include_dirs`".into());
    }
    let package = quote(&sandbox.roots.package().display().to_string());
    let error =
        Error::new(format!("cannot compile {} (operator `{}`)", unit.name, sandbox.operator.name));
    let error =
        advice.iter().fold(error.after(&sandbox.unveil(output)).details([detail]), Error::help);
    error.help(format!("to run it by hand: cd {package} && {}", unit.by_hand))
}

//! Running one step, or restoring what it made before.

use std::time::{Duration, Instant};

use super::outcome::{self, Outcome};
use super::record::StepRecord;
use super::scheduler::{Attempt, End};
use super::toolchain::processor_if_native;
use super::unit::{Reuse, Step, Unit};
use super::{Runner, Work, assembly, depfile, truncation};
use crate::cache::key::KeyInputs;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::{Error, Result};
use crate::sys::files;
use crate::sys::process::{Finished, Started, quote};

impl Runner<'_> {
    pub(super) fn run_step(&self, work: &Work, index: usize, attempt: Attempt) -> Result<End> {
        let (unit, step) = (work.unit, &work.recipe.steps[index]);
        let start = Instant::now();
        let key = match step.reuse {
            Reuse::Never => None,
            Reuse::ByInputs => Some(self.key_by_inputs(unit, step)?),
            Reuse::AsUnit => Some(work.key),
        };
        // Another build may be running this very step. Its result is then worth waiting for.
        let _claim = key.and_then(|key| self.cache.claim(key));
        let (outcome, ran, peak_memory) = match key.and_then(|key| self.restore(unit, step, key)) {
            Some(outcome) => (outcome, false, 0),
            None => {
                let since = Instant::now();
                let ended = self.execute(unit, step, attempt)?;
                if ended.was_killed() && !attempt.is_alone {
                    return Ok(End::Killed { peak_memory: ended.peak_memory });
                }
                let outcome = self.conclude(work, step, &ended, since.elapsed())?;
                if let Some(key) = key {
                    self.store(unit, key, &outcome, &step.outputs)?;
                }
                (outcome, true, ended.peak_memory)
            }
        };
        let record = StepRecord {
            label: step.label(),
            stage: step.stage,
            command: step.invocation.words(),
            after: work.makers_of_inputs(index).collect(),
            slot: attempt.slot,
            start: start - self.started,
            time: start.elapsed(),
            peak_memory,
            ran,
            reason: reason(step, ran, attempt),
        };
        work.finished[index].get_or_init(|| (record, outcome));
        Ok(End::Done { peak_memory })
    }

    fn restore(&self, unit: &Unit, step: &Step, key: Fingerprint) -> Option<Outcome> {
        let entry = self.cache.get(key)?;
        let outcome = Outcome::of(&entry)
            .filter(|outcome| self.auditor.first_change(unit, &outcome.reads).is_none())?;
        outcome::restore(&entry, &unit.sandbox.dir, &step.outputs).then_some(outcome)
    }

    fn execute(&self, unit: &Unit, step: &Step, attempt: Attempt) -> Result<Finished> {
        let mut command = unit.sandbox.command(&step.invocation, self.env);
        let Some(threading) = step.threading else { return Started::new(command)?.finish() };

        // Threads take memory, and a tenth more processor time, which only idle cores repay.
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
        let lines = finished.output.split_inclusive('\n');
        let output = lines.filter(|line| !line.contains(threading.no_jobserver_warning)).collect();
        Ok(Finished { output, ..finished })
    }

    /// Checks that a step succeeded and read only what it may.
    fn conclude(
        &self,
        work: &Work,
        step: &Step,
        finished: &Finished,
        time: Duration,
    ) -> Result<Outcome> {
        let unit = work.unit;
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
            let paths = depfile::parse(&depfile::decode(read(path)?)).into_iter();
            listed.extend(paths.map(|it| if unit.is_msvc { it.replace('\\', "/") } else { it }));
        }
        let reads = self.auditor.admit(unit, &listed)?;
        // Microsoft's compiler prints the name of each file that it is given.
        let is_echo = |line: &&str| {
            let is_source =
                [".cu", ".c", ".cc", ".cpp", ".cxx"].iter().any(|it| line.trim_end().ends_with(it));
            unit.is_msvc && is_source && !line.contains([':', '(', '/', '\\'])
        };
        let log: String =
            finished.output.split_inclusive('\n').filter(|line| !is_echo(line)).collect();
        Ok(Outcome {
            log: unit.sandbox.unveil(&log),
            reads,
            time,
            remark: work.recipe.remark.clone(),
        })
    }

    /// Keyed on bytes, never on an earlier step's key, so that an edit stops where its effect does.
    fn key_by_inputs(&self, unit: &Unit, step: &Step) -> Result<Fingerprint> {
        let mut key_inputs =
            KeyInputs::of("step").with("opsmith", unit.rules).with("stage", step.stage);
        key_inputs.extend(&unit.toolchain.identity);
        key_inputs.extend(&processor_if_native(&step.invocation.args));
        if step.depfile.is_some() {
            key_inputs.extend(&self.auditor.surroundings(unit).key_inputs);
        }
        step.invocation.args.iter().for_each(|arg| key_inputs.add("argument", arg));
        step.outputs.iter().for_each(|output| key_inputs.add("output", output));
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

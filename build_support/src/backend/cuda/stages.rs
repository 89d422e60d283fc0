//! Turns nvcc's dry run into steps that are connected by the files they read and write.
//!
//! Three changes let more of them run at once. The module id is given, so cicc need not wait for
//! cudafe++ to compute it. [`threads`] lets ptxas use idle cores. With [`late_embedding`], the host
//! compiler does not wait for ptxas.

use super::dry_run::DryRun;
use super::toolkit::OPTIMISER_VARIABLE;
use super::units::Nvcc;
use super::{late_embedding, threads};
use crate::backend::clock;
use crate::engine::sandbox::debug_folder_flag;
use crate::engine::unit::{Cost, Recipe, Reuse, Step, Unit};
use crate::sys::collections::{CollectVec, Set};
use crate::sys::files;
use crate::sys::process::Invocation;
use crate::sys::text::identifier;

const PREPROCESS: &str = "preprocess";
const CUDAFE: &str = "cudafe++";
pub const CICC: &str = "cicc";
pub const PTXAS: &str = "ptxas";
pub const FATBINARY: &str = "fatbinary";
pub const HOST: &str = "host compile";

/// Each stage's usual share of a unit's time.
const SHARES: [(&str, f64); 6] = [
    (PREPROCESS, 0.01),
    (CUDAFE, 0.03),
    (CICC, 0.55),
    (PTXAS, 0.35),
    (FATBINARY, 0.002),
    (HOST, 0.08),
];

/// The flags that precede a file that a stage writes.
const OUTPUT_FLAGS: [&str; 6] = [
    "-o",
    "--gen_c_file_name",
    "--stub_file_name",
    "--gen_device_file_name",
    "--create",
    "--embedded-fatbin",
];

/// Why a unit must go to plain nvcc.
type Reason = String;

pub(super) fn recipe(run: &DryRun, nvcc: &Nvcc, unit: &Unit) -> Result<Recipe, Reason> {
    if let Some(line) = run.not_understood.first() {
        return Err(format!("this stage needs a shell: {line}"));
    }
    let stages = Stages { run, nvcc, unit };
    let commands = run.commands.iter().filter(|words| words[0] != "rm");
    let steps = commands.map(|words| stages.step(words)).try_collect_vec()?;
    let mut recipe = Recipe { steps, log: run.messages.clone(), ..Recipe::default() };

    stages.give_module_id(&mut recipe);
    stages.connect_host_compile(&mut recipe)?;
    let env = nvcc.job.machine.env;
    late_embedding::apply(&mut recipe, unit, env);
    if nvcc.toolkit.has_threads(env) {
        recipe.steps.iter_mut().for_each(threads::use_idle_cores);
    }
    stages.finish(&mut recipe)?;
    Ok(recipe)
}

struct Stages<'a> {
    run: &'a DryRun,
    nvcc: &'a Nvcc<'a>,
    unit: &'a Unit<'a>,
}

impl Stages<'_> {
    fn step(&self, words: &[String]) -> Result<Step, Reason> {
        let (name, args) = (&words[0], &words[1..]);
        let program = which::which_in(name, self.run.variables.get("PATH"), &self.unit.sandbox.dir);
        let program = program.map_err(|_| format!("the stage `{name}` was not found"))?;
        let has = |flag: &str| args.iter().any(|arg| arg == flag);
        let is_host_compiler = program == self.nvcc.toolkit.host_compiler;
        let stage =
            match [CUDAFE, CICC, PTXAS, FATBINARY].into_iter().find(|tool| program.ends_with(tool))
            {
                Some(CICC) if has("-show-src") || has("--show-src") => {
                    return Err("cicc copies source text into the PTX".into());
                }
                Some(tool) => tool,
                None if is_host_compiler && has("-E") => PREPROCESS,
                None if is_host_compiler && has("-c") => HOST,
                None => return Err(format!("the stage `{name}` is not known")),
            };

        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        let scratch = format!("{}/", self.unit.dir);
        for (previous, arg) in words.iter().zip(args) {
            let Some((flag, file)) = arg.find(&scratch).map(|at| arg.split_at(at)) else {
                continue;
            };
            let flag = flag.strip_suffix('=').unwrap_or(previous);
            if OUTPUT_FLAGS.contains(&flag) { &mut outputs } else { &mut inputs }
                .push(file.to_owned());
        }
        let variant = match stage {
            PREPROCESS => Some(
                attached(args, "-D__CUDA_ARCH__=")
                    .and_then(|n| n.strip_suffix('0'))
                    .map_or("host".into(), |n| format!("compute_{n}")),
            ),
            CICC => value_of(args, "-arch").map(str::to_owned),
            PTXAS => attached(args, "-arch=").map(str::to_owned),
            _ => None,
        };
        let share = SHARES.iter().find(|(name, _)| *name == stage).map_or(0.0, |(_, share)| *share);
        let is_host_pass = stage == PREPROCESS && variant.as_deref() == Some("host");
        Ok(Step {
            stage,
            variant: variant.unwrap_or_default(),
            invocation: Invocation { program, args: args.to_vec(), env: self.variables() },
            preprocessed: outputs.first().filter(|_| is_host_pass).cloned(),
            inputs,
            outputs,
            depfile: None,
            reuse: if matches!(stage, PREPROCESS | FATBINARY) {
                Reuse::Never
            } else {
                Reuse::ByInputs
            },
            guess: Cost::guess(self.unit.sandbox.bytes_behind(&self.nvcc.source), share),
            threading: None,
            stamped_files: (stage == PTXAS && self.unit.records_file_times).then_some(source_files),
        })
    }

    /// What nvcc would set for its stages. One that it only passes on is printed in quotes.
    fn variables(&self) -> Vec<(String, String)> {
        let variables = self.run.variables.clone().into_iter();
        variables.filter(|(name, _)| name != OPTIMISER_VARIABLE).collect_vec()
    }

    /// The id ties a unit's host and device symbols together, and appears only in their names.
    /// nvcc's own varies with the folder, the first definition in the source and sometimes the
    /// process id. So no program can depend on its value, and any id that is unique will do.
    fn give_module_id(&self, recipe: &mut Recipe) {
        let name = identifier(&files::name(self.unit.name.as_ref()));
        let (first, second) = self.unit.id().split_at(8);
        let id = format!("_{first}_{}_{name}_{second}", name.len());
        let mut paths = Set::default();
        for step in &mut recipe.steps {
            step.invocation.args.retain(|arg| arg != "--gen_module_id_file");
            paths.extend(
                value_of(&step.invocation.args, "--module_id_file_name").map(str::to_owned),
            );
        }
        recipe.given.extend(paths.into_iter().map(|path| (path, id.clone().into_bytes())));
    }

    /// The host compile includes a stub from cicc and the embedded fatbin without naming them.
    fn connect_host_compile(&self, recipe: &mut Recipe) -> Result<(), Reason> {
        let Some(host) = position(recipe, HOST) else { return Ok(()) };
        let argument =
            |stage, flag| value_of(&recipe.steps[position(recipe, stage)?].invocation.args, flag);
        let stub = argument(CUDAFE, "--stub_file_name").ok_or("cudafe++ names no stub")?;
        let fatbin = argument(CICC, "--include_file_name").ok_or("cicc names no fatbin")?;
        let included = [stub, fatbin].map(|name| format!("{}/{name}", self.unit.dir));
        recipe.steps[host].inputs.extend(included);
        Ok(())
    }

    /// Adds dependency lists, drops outputs that nothing reads, and checks that every file has one maker.
    fn finish(&self, recipe: &mut Recipe) -> Result<(), Reason> {
        let (mut needed, mut made) = (Set::default(), Set::default());
        for step in &recipe.steps {
            needed.extend(step.inputs.clone());
        }
        needed.extend(self.unit.outputs.clone());
        for (path, _) in &recipe.given {
            made.insert(path.clone());
        }
        for (index, step) in recipe.steps.iter_mut().enumerate() {
            if let Some(twice) = step.outputs.iter().find(|output| !made.insert((*output).clone()))
            {
                return Err(format!("two stages write {twice}"));
            }
            step.outputs.retain(|output| needed.contains(output));
            if matches!(step.stage, PREPROCESS | HOST) {
                let name = if step.stage == HOST { "host".into() } else { index.to_string() };
                let depfile = format!("{}/{name}.d", self.unit.dir);
                step.invocation.args.extend(["-MD", "-MF", &depfile].map(str::to_owned));
                step.depfile = Some(depfile);
            }
            let args = &mut step.invocation.args;
            match step.stage {
                PREPROCESS => args.extend(clock::flags(self.nvcc.job.machine.env, args)),
                HOST => args.extend(debug_folder_flag(args)),
                _ => {}
            }
        }
        match needed.iter().find(|path| !made.contains(*path)) {
            Some(orphan) => Err(format!("no stage is known to write {orphan}")),
            None if position(recipe, PREPROCESS).is_none() => {
                Err("no stage reads the source".into())
            }
            None => Ok(()),
        }
    }
}

/// The files that a PTX text's line tables name. ptxas looks each one up.
fn source_files(ptx: &str) -> Vec<&str> {
    let directives = ptx.lines().filter(|line| line.trim_start().starts_with(".file"));
    directives.filter_map(|line| line.split('"').nth(1)).collect_vec()
}

pub fn position(recipe: &Recipe, stage: &str) -> Option<usize> {
    recipe.steps.iter().position(|step| step.stage == stage)
}

/// The argument after `flag`.
pub fn value_of<'a>(args: &'a [String], flag: &str) -> Option<&'a str> {
    args.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].as_str())
}

/// The rest of the argument that starts with `prefix`.
pub fn attached<'a>(args: &'a [String], prefix: &str) -> Option<&'a str> {
    args.iter().find_map(|arg| arg.strip_prefix(prefix))
}

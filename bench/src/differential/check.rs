//! The three builds after an edit, and what must hold between them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::Session;
use super::behaviour::Product;
use super::freshness::Watched;
use super::settings::Output;
use super::world::World;
use crate::build_script::{BuildScript, Finished};
use crate::files;
use crate::receipt::Receipt;

pub enum Verdict {
    /// The cached build has the clean build's bytes, and behaves as plain nvcc's does.
    Equal,
    /// The plain compilers reject the package with this error, and opsmith rejects it too.
    Invalid(String),
    /// Only opsmith rejects the package, with an error that names this excuse.
    Refused(&'static str),
}

pub struct Checker<'a> {
    session: &'a Session<'a>,
    home: &'a Path,
    /// The script's last run in the cached build, unless Cargo has to run it whatever it watches.
    last_run: Option<(Finished, Watched)>,
}

impl<'a> Checker<'a> {
    pub fn new(session: &'a Session, home: &'a Path) -> Self {
        Self { session, home, last_run: None }
    }

    pub fn cache(&self) -> PathBuf {
        self.home.join("cache")
    }

    pub fn touch_script(&mut self) {
        self.last_run = None;
    }

    pub fn cargo_clean(&mut self) -> Result<()> {
        self.touch_script();
        files::reset_dir(&self.home.join("cached"))
    }

    /// `jobs` is the `-j` of the cached build and that of the clean one.
    pub fn check(&mut self, world: &World, jobs: [usize; 2]) -> Result<Verdict> {
        let (toolkit, home) = (&self.session.tools.toolkit, self.home);
        let cached = self.build_as_cargo(world, jobs[0]);
        let clean = self.build_clean(world, jobs[1]);
        let plain =
            Product::of_plain_compilers(world, toolkit, &home.join("package"), &home.join("plain"));
        let (was_run, clean, plain) = match (cached, clean, plain) {
            (Ok(was_run), Ok(clean), Ok(plain)) => (was_run, clean, plain),
            (Err(cached), Err(clean), plain) => {
                return judge_errors(world, [cached, clean], plain.err());
            }
            (Ok(_), Ok(_), Err(error)) => {
                return Err(error.context("only the plain compilers fail"));
            }
            (Err(error), Ok(_), _) => {
                return Err(error.context("the cached build fails, but not the clean one"));
            }
            (Ok(_), Err(error), _) => {
                return Err(error.context("the clean build fails, but not the cached one"));
            }
        };

        let (cached, _) = self.last_run.as_ref().context("the cached build left no result")?;
        let (ours, theirs) = (results(cached)?, results(&clean)?);
        ensure!(ours.len() == theirs.len(), "the cached and the clean build made different files");
        for ((path, bytes), (clean_path, clean_bytes)) in ours.iter().zip(&theirs) {
            let cause = if was_run { "" } else { ", because Cargo would not run the script" };
            ensure!(
                bytes == clean_bytes,
                "the cached build differs from the clean one{cause}\n  {}\n  {}",
                path.display(),
                clean_path.display()
            );
        }

        // The two have the same bytes, so one can stand for both.
        let product = match world.settings.output {
            Output::Archive => Product::of_directives(cached)?,
            Output::Module(_) => Product::Modules(products(cached)?),
        };
        let [ours, theirs] = [(product, "cached"), (plain, "plain")].map(|(product, name)| {
            let behaviour = product.behaviour(toolkit, home, &home.join(name));
            let behaviour = behaviour.with_context(|| format!("cannot use the {name} build"))?;
            files::write(&home.join(name).with_extension("txt"), &behaviour)?;
            anyhow::Ok(behaviour)
        });
        compare(&ours?, &Product::with_promised_date(world, &theirs?)?)?;
        Ok(Verdict::Equal)
    }

    /// Runs the script if Cargo would, and until Cargo would not. Returns whether it ran.
    fn build_as_cargo(&mut self, world: &World, jobs: usize) -> Result<bool> {
        /// A run that rewrites the lock makes Cargo run the script once more.
        const MOST_RUNS: usize = 4;
        let (variables, build_dir) = (&world.machine.variables, self.home.join("cached"));
        if self.session.args.always_run {
            self.touch_script();
        }
        for runs in 0.. {
            if let Some((_, watched)) = &self.last_run {
                let Some(change) = watched.change(variables) else { return Ok(runs > 0) };
                ensure!(
                    runs < MOST_RUNS,
                    "Cargo would run the script for ever, because of {change}"
                );
            }
            self.last_run = None;
            // Cargo too takes the time from a file, since files have a coarser clock.
            let stamp = build_dir.join("invoked.timestamp");
            files::write(&stamp, "now")?;
            let run = self.script(world, &build_dir, &self.cache())?.jobs(jobs).run()?;
            let watched = Watched::new(
                &run,
                stamp.metadata()?.modified()?,
                &self.home.join("package"),
                variables,
            );
            self.last_run = Some((run, watched));
        }
        unreachable!("the loop ends after a few runs")
    }

    fn build_clean(&self, world: &World, jobs: usize) -> Result<Finished> {
        let clean = self.home.join("clean");
        files::reset_dir(&clean)?;
        let script = self.script(world, &clean.join("in another folder"), &clean.join("cache"))?;
        script.env("CCACHE_RECACHE", "1").env("SCCACHE_RECACHE", "1").jobs(jobs).run()
    }

    fn script(&self, world: &World, build_dir: &Path, cache: &Path) -> Result<BuildScript> {
        let mut command = self.session.tools.toolkit.command(&self.session.script);
        command.env("OPSMITH_CACHE", cache).envs(&world.machine.variables);
        Ok(BuildScript::new(command, &self.home.join("package"), build_dir)?.relocking())
    }
}

/// Both of opsmith's builds failed. Each must have said why, and what to do.
fn judge_errors(
    world: &World,
    errors: [anyhow::Error; 2],
    plain: Option<anyhow::Error>,
) -> Result<Verdict> {
    let messages = errors.map(|error| format!("{error:#}"));
    for message in &messages {
        let is_clear = message.contains("help:") && !message.contains("panicked");
        ensure!(is_clear, "opsmith fails without a clear error\n{message}");
    }
    if let Some(error) = plain.map(|error| error.to_string()) {
        let cause =
            error.lines().skip(1).find(|line| line.contains("error") || line.contains("fatal"));
        return Ok(Verdict::Invalid(cause.unwrap_or(&error).to_owned()));
    }
    // The directives and the command to run by hand name every file and define.
    let names = |message: &str, excuse: &str| {
        let mut lines =
            message.lines().filter(|line| !line.contains("rerun-if") && !line.contains("by hand"));
        lines.any(|line| line.contains(excuse))
    };
    match world.excuses.iter().find(|excuse| messages.iter().all(|it| names(it, excuse))) {
        Some(excuse) => Ok(Verdict::Refused(excuse)),
        None => bail!("opsmith rejects what the plain compilers accept\n{}", messages[1]),
    }
}

/// The archive or the modules of a build.
fn products(run: &Finished) -> Result<Vec<PathBuf>> {
    let operators = Receipt::read(&run.out_dir)?.operators;
    let products: Vec<_> = operators.iter().flat_map(|it| it.products()).cloned().collect();
    ensure!(!products.is_empty(), "the receipt names no archive and no module");
    Ok(products)
}

/// The bytes of all that a crate is compiled from.
fn results(run: &Finished) -> Result<Vec<(PathBuf, Vec<u8>)>> {
    let rust = run.out_dir.join("operators.rs");
    let text = files::read_text(&rust)?.replace(&*run.out_dir.to_string_lossy(), "");
    let mut results = vec![(rust, text.into_bytes())];
    for path in products(run)? {
        results.push((path.clone(), files::read(&path)?));
    }
    Ok(results)
}

fn compare(ours: &str, plain: &str) -> Result<()> {
    let same = ours.lines().zip(plain.lines()).take_while(|(a, b)| a == b).count();
    let [our_line, plain_line] =
        [ours, plain].map(|text| text.lines().nth(same).unwrap_or("the end"));
    ensure!(
        ours == plain,
        "opsmith's build differs from plain nvcc's, at line {} of cached.txt and plain.txt\n  opsmith: {our_line}\n  nvcc:    {plain_line}",
        same + 1
    );
    Ok(())
}

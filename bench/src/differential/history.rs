//! One seed: a world, and edit after edit to it.

use std::cell::RefCell;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use fastrand::Rng;
use walkdir::WalkDir;

use super::Session;
use super::check::{Checker, Verdict};
use super::choices::{Choices, Decision, Draws, choose_to_edit};
use super::machine::WRAPPER_VARIABLE;
use super::world::{Tree, World, Writing};
use crate::{files, sccache};

/// A world, and the decisions that made it.
struct State {
    world: World,
    draws: Draws,
    decisions: Vec<Decision>,
}

/// What else happens between an edit and its build.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Event {
    Nothing,
    OldDates,
    CargoClean,
    CacheDamage,
}

pub struct History<'a> {
    session: &'a Session<'a>,
    home: &'a Path,
    rng: Rng,
    checker: Checker<'a>,
    on_disk: Option<World>,
    /// The states that were built, oldest first.
    built: Vec<State>,
    /// Whether the world on the disk is the last of them.
    is_sound: bool,
    sccache: Option<sccache::Server>,
    /// A line for each edit so far.
    pub log: Vec<String>,
}

impl<'a> History<'a> {
    pub fn new(session: &'a Session, seed: u64, home: &'a Path) -> Self {
        Self {
            session,
            home,
            rng: Rng::with_seed(seed),
            checker: Checker::new(session, home),
            on_disk: None,
            built: Vec::new(),
            is_sound: false,
            sccache: None,
            log: Vec::new(),
        }
    }

    /// Makes the first world or the next edit, and checks the builds.
    pub fn step(&mut self) -> Result<Verdict> {
        use Event::*;
        let (state, edit) = self.next_state()?;
        let events =
            [Nothing, Nothing, Nothing, Nothing, Nothing, OldDates, CargoClean, CacheDamage];
        let event = events[self.rng.usize(..events.len())];
        let jobs = [(); 2].map(|()| [1, 2, 4, 8, 16][self.rng.usize(..5)]);

        let changed = self.write(&state.world, event)?;
        let line = format!(
            "{edit}; files [{}]; {event:?}; -j{}, clean -j{}",
            changed.join(" "),
            jobs[0],
            jobs[1]
        );
        self.log.push(line);
        // How many files the cache holds must not decide which edits follow.
        let mut rng = self.rng.fork();
        if event == CacheDamage {
            damage(&self.checker.cache(), &mut rng)?;
        }
        if matches!(event, CargoClean | CacheDamage) {
            self.checker.cargo_clean()?;
        }
        if state.world.machine.uses_sccache && self.sccache.is_none() {
            self.sccache = Some(self.session.tools.start_sccache(self.home)?);
        }

        let verdict = self.checker.check(&state.world, jobs)?;
        self.is_sound = matches!(verdict, Verdict::Equal);
        if self.is_sound {
            self.built.push(state);
        }
        Ok(verdict)
    }

    /// Until a package has been built, each step makes a new one.
    pub fn has_built(&self) -> bool {
        !self.built.is_empty()
    }

    /// The topics of the holds that the last world to be built obeys.
    pub fn obeyed(&self) -> Vec<String> {
        let decisions = self.built.last().map_or(&[][..], |state| &state.decisions);
        let holds = self.session.args.hold.iter();
        holds
            .filter(|hold| decisions.iter().any(|it| it.obeys(hold)))
            .map(|hold| hold.topic.clone())
            .collect()
    }

    fn next_state(&mut self) -> Result<(State, String)> {
        const ATTEMPTS: usize = 10_000;
        let mut rng = self.rng.fork();
        let Some(last) = self.built.last() else {
            return Ok((self.generate(Draws::new(), &mut rng), "a new package".into()));
        };
        if !self.is_sound {
            return Ok((self.generate(last.draws.clone(), &mut rng), "undo".into()));
        }
        let earlier = &self.built[rng.usize(..self.built.len())];
        if rng.usize(..10) == 0 && earlier.world != last.world {
            return Ok((
                self.generate(earlier.draws.clone(), &mut rng),
                "back to an earlier state".into(),
            ));
        }

        let topics = &self.session.args.edit;
        let is_open = |it: &&Decision| {
            topics.is_empty() || topics.iter().any(|topic| it.topic.starts_with(topic))
        };
        let open: Vec<_> = last.decisions.iter().filter(is_open).collect();
        // Drawing again and giving up if nothing changes, in place of forcing a change, keeps rare things rare.
        let edit = (0..ATTEMPTS).find_map(|_| {
            let old = choose_to_edit(&open, &mut rng)?;
            let mut draws = last.draws.clone();
            draws.remove(&old.place);
            let state = self.generate(draws, &mut rng);
            let new = state.decisions.iter().find(|it| it.place == old.place)?;
            let edit = format!("{}: {:?} to {:?}", old.place, old.answer, new.answer);
            (state.world != last.world).then_some((state, edit))
        });
        edit.context("no topic of --edit changes this package")
    }

    fn generate(&self, draws: Draws, rng: &mut Rng) -> State {
        let holds = &self.session.args.hold;
        let choices = RefCell::new(Choices { draws, taken: Vec::new(), holds, rng: rng.fork() });
        let world = World::generate(&choices, &self.session.tools, self.home);
        let Choices { draws, taken, .. } = &mut *choices.borrow_mut();
        State { world, draws: std::mem::take(draws), decisions: std::mem::take(taken) }
    }

    /// Puts `world` on the disk, and returns the paths that changed.
    fn write(&mut self, world: &World, event: Event) -> Result<Vec<String>> {
        let old = self.on_disk.replace(world.clone());
        let writing = if event == Event::OldDates { Writing::Backdated } else { Writing::InPlace };
        let mut date = SystemTime::UNIX_EPOCH
            + Duration::from_secs(1_000_000_000 + 1000 * self.log.len() as u64);
        let old_date = || {
            date += Duration::from_secs(1);
            date
        };
        let Some(old) = old else {
            world.tree.replace(&Tree::default(), self.home, writing, old_date)?;
            return Ok(vec!["all".into()]);
        };
        let changed = world.tree.replace(&old.tree, self.home, writing, old_date)?;

        // No directive can make Cargo see these two. The package's top folder holds the target folder.
        let [before, after] = [&old, world].map(|it| it.machine.variables.get(WRAPPER_VARIABLE));
        let is_at_top = |path: &String| Path::new(path).parent() == Some(Path::new("package"));
        if before != after || (writing == Writing::Backdated && changed.iter().any(is_at_top)) {
            self.checker.touch_script();
        }
        Ok(changed)
    }
}

/// Removes, cuts or corrupts about a third of the files in a cache.
fn damage(cache: &Path, rng: &mut Rng) -> Result<()> {
    let entries = WalkDir::new(cache).sort_by_file_name().into_iter().flatten();
    let paths: Vec<PathBuf> =
        entries.filter(|it| it.file_type().is_file()).map(|it| it.into_path()).collect();
    for path in paths {
        let mut bytes = files::read(&path)?;
        let at = rng.usize(..bytes.len().max(1));
        match rng.usize(..9) {
            0 => fs::remove_file(&path)?,
            1 => files::write(&path, &bytes[..at])?,
            2 if !bytes.is_empty() => {
                bytes[at] ^= 1;
                files::write(&path, bytes)?;
            }
            _ => {}
        }
    }
    Ok(())
}

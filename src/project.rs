//! Chooses the packages that a command works on, and loads their plans.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction};
use opsmith::tool::{
    Draft, LOCK_FILE, LoadedPlan, Operator, PLAN_FILE, Package, Plan, Regenerate, count,
    fail_with_all, feature_variable, files, list, suggest,
};
use opsmith::{Error, Result};

use crate::cargo::{self, Member};
use crate::ui;

/// The options that choose packages.
#[derive(clap::Args, Default)]
#[command(next_help_heading = "Package selection")]
pub struct Scope {
    /// Work on this package of the workspace; may be repeated
    #[arg(short, long, value_name = "NAME")]
    package: Vec<String>,
    /// Work on every package of the workspace that has a plan
    #[arg(long, conflicts_with = "package")]
    workspace: bool,
    /// The Cargo.toml to start from
    #[arg(long, value_name = "PATH")]
    manifest_path: Option<PathBuf>,
    /// The folder of the plan within the package, as given to `Build::plan_dir`
    #[arg(long, value_name = "DIR")]
    pub plan_dir: Option<PathBuf>,
}

/// A package, which may not have a plan yet.
pub struct Project {
    pub package: Package,
    pub member: Member,
    /// The package's folder under `target/opsmith`, for what the command builds and writes.
    pub work_dir: PathBuf,
    /// The folder in which Cargo runs build scripts: the target folder, unless `build.build-dir` is set.
    pub build_dir: PathBuf,
}

impl Scope {
    /// Makes a command that needs no package accept `-p` and `--manifest-path`, so that a script
    /// can pass the same options to every command.
    pub fn accept_and_ignore(command: clap::Command) -> clap::Command {
        if command.get_arguments().any(|argument| argument.get_id() == "package") {
            return command;
        }
        let ignored =
            |name| Arg::new(name).long(name).action(ArgAction::Append).global(true).hide(true);
        command.args([ignored("package").short('p'), ignored("manifest-path")])
    }

    /// The packages that Cargo would choose, with or without a plan.
    pub fn packages(&self) -> Result<Vec<Project>> {
        let metadata = cargo::workspace(self.manifest_path.as_deref())?;
        let names: Vec<_> = metadata.packages.iter().map(|member| member.name.as_str()).collect();
        if let Some(unknown) = self.package.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Error::new(format!("the workspace has no package `{unknown}`"))
                .help(suggest(unknown, &names)));
        }
        let is_chosen = |member: &Member| match self.package.is_empty() {
            true => self.workspace || metadata.workspace_default_members.contains(&member.id),
            false => self.package.iter().any(|name| member.name == *name),
        };
        let target_dir = metadata.target_directory.as_std_path();
        let build_dir = metadata.build_directory.as_ref().map_or(target_dir, |dir| dir.as_ref());
        let project = |member| Project {
            build_dir: build_dir.to_owned(),
            ..Project::new(member, self.plan_dir.as_deref(), target_dir)
        };
        Ok(metadata.packages.into_iter().map(Member).filter(is_chosen).map(project).collect())
    }

    /// Like [`Self::packages`], but skips packages that have no plan. A package that `-p` names, or
    /// that is the only one, is kept so that its missing plan is reported.
    pub fn packages_with_plans(&self) -> Result<Vec<Project>> {
        let mut projects = self.packages()?;
        if projects.len() != 1 && self.package.is_empty() {
            let names = list(projects.iter().map(|project| &project.package.name));
            projects.retain(Project::has_plan);
            if projects.is_empty() {
                return Err(Error::new(format!("no package has an {PLAN_FILE}"))
                    .details([format!("looked at {names}")])
                    .help("run `cargo opsmith init -p NAME` to write one"));
            }
        }
        Ok(projects)
    }

    pub fn each(&self, work: impl FnMut(&Project) -> Result<()>) -> Result<()> {
        each(&self.packages_with_plans()?, |project| project, work)
    }

    /// The one package that Cargo would choose.
    pub fn one(&self) -> Result<Project> {
        match <[_; 1]>::try_from(self.packages()?) {
            Ok([project]) => Ok(project),
            Err(all) => Err(Error::new("this command works on one package").help(format!(
                "choose with -p among: {}",
                list(all.iter().map(|project| &project.package.name))
            ))),
        }
    }
}

/// Runs `work` on every item, even after a failure, and reports all the errors together.
pub fn each<T>(
    items: &[T],
    project_of: impl Fn(&T) -> &Project,
    mut work: impl FnMut(&T) -> Result<()>,
) -> Result<()> {
    fail_with_all(items.iter().filter_map(|item| {
        let place = format!("in package {}", project_of(item).package.name);
        Some(work(item).err()?.details((items.len() > 1).then_some(place)))
    }))
}

pub fn unknown_feature(name: &str, known: &[&str]) -> Error {
    let remedy = match known.is_empty() {
        true => "declare it under [features] in Cargo.toml".to_owned(),
        false => suggest(name, known),
    };
    Error::new(format!("there is no feature `{name}`")).help(remedy)
}

impl Project {
    pub fn new(member: Member, plan_dir: Option<&Path>, target_dir: &Path) -> Self {
        let root = plan_dir.map_or(member.dir().to_owned(), |dir| member.dir().join(dir));
        Self {
            package: Package { name: member.name.to_string(), root },
            work_dir: target_dir.join("opsmith").join(member.name.as_str()),
            build_dir: target_dir.to_owned(),
            member,
        }
    }

    pub fn has_plan(&self) -> bool {
        self.package.root.join(PLAN_FILE).exists()
    }

    pub fn load_plan(&self) -> Result<LoadedPlan> {
        LoadedPlan::load(&self.package)
    }

    /// Like [`Self::load_plan`], but also finds the supplied trees of the operators that
    /// `needs_them`. It asks the build script, with Cargo's default features and the operators' own.
    pub fn load_supplied(&self, needs_them: fn(&Operator) -> bool) -> Result<LoadedPlan> {
        let mut loaded = self.load_plan()?;
        let may_compute = cargo::script::may_compute(self);
        let is_unknown = |tree: &String| may_compute || loaded.roots.tree(tree).is_err();
        let mut operators: Vec<_> =
            loaded.plan.operators.iter().filter(|it| needs_them(it)).collect();
        operators.retain(|operator| operator.supplied_trees.iter().any(is_unknown));
        if !operators.is_empty() {
            let features = operators.iter().flat_map(|operator| &operator.feature);
            let flags: Vec<_> = features.flat_map(|feature| ["--features", feature]).collect();
            loaded.find_trees(&cargo::script::inputs(self, &flags, true)?);
        }
        Ok(loaded)
    }

    /// An error for each feature that the plan names and Cargo.toml lacks. A build script cannot
    /// check this: to it, a misspelt feature looks like a disabled one.
    pub fn unknown_features(&self, plan: &Plan) -> Vec<Error> {
        let known: Vec<_> = self.member.features.keys().map(String::as_str).collect();
        let is_known =
            |name: &str| known.iter().any(|it| feature_variable(it) == feature_variable(name));
        let errors = plan.operators.iter().flat_map(|operator| {
            let named = operator.feature.iter().chain(operator.tested_features());
            named.filter(|name| !is_known(name)).map(|name| {
                unknown_feature(name, &known).details([format!("in operator `{}`", operator.name)])
            })
        });
        errors.collect()
    }

    pub fn check_has_no_plan(&self) -> Result<()> {
        let mut taken = [PLAN_FILE, LOCK_FILE].into_iter();
        if let Some(name) =
            taken.find(|name| self.package.root.join(name).symlink_metadata().is_ok())
        {
            return Err(Error::new(format!("package {} already has an {name}", self.package.name))
                .help("this command overwrites nothing, so move that file away first"));
        }
        Ok(())
    }

    /// Works out the lock for a package's first plan, whose TOML is `text`. It writes nothing.
    pub fn draft_first_lock(&self, text: &str) -> Result<Draft> {
        self.check_has_no_plan()?;
        LoadedPlan::new(Plan::parse(&self.package, text.to_owned())?)?.draft(Regenerate::Outdated)
    }

    /// Writes a first plan, and the lock that [`Self::draft_first_lock`] worked out for it.
    pub fn save_first_plan(&self, text: &str, draft: &Draft) -> Result<()> {
        files::update(&self.package.root.join(PLAN_FILE), text)?;
        draft.save(&self.package.root)?;
        let units = draft.surveys.values().map(|survey| survey.units.len()).sum();
        let units = count(units, "unit");
        ui::status("Created", format!("{PLAN_FILE} and {LOCK_FILE}, with {units}"));
        Ok(())
    }
}

//! The flags of `cargo build` that decide what a build script does.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use opsmith::Result;
use opsmith::tool::{Context, Tree, both};

use super::{Member, Platform, script};
use crate::project::{self, Project, Scope};

#[derive(clap::Args)]
#[command(next_help_heading = "As for `cargo build`")]
pub struct BuildOptions {
    /// Features to enable, separated by commas or spaces
    #[arg(short = 'F', long)]
    features: Vec<String>,
    /// Enable every feature
    #[arg(long)]
    all_features: bool,
    /// Leave out the `default` feature
    #[arg(long)]
    no_default_features: bool,
    /// The target to build for
    #[arg(long, value_name = "TRIPLE")]
    pub target: Option<String>,
    /// Tell the build script that the profile is `release`
    #[arg(short, long)]
    release: bool,
    /// Tell the build script that this is the profile
    #[arg(long, value_name = "NAME", conflicts_with = "release")]
    profile: Option<String>,
    /// The most compilers to run at once [default: Cargo's `build.jobs`, or one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    pub scope: Scope,
}

/// A package, with the context that Cargo would give its build script.
pub struct PackageBuild {
    pub project: Project,
    pub context: Context,
}

impl PackageBuild {
    pub fn new(project: Project, platform: &Platform, features: &BTreeSet<String>) -> Result<Self> {
        let version = project.member.version.to_string();
        let context = platform.context(
            &project.package,
            &version,
            project.member.links.as_deref(),
            features,
            &project.work_dir,
        )?;
        Ok(Self { project, context })
    }
}

impl BuildOptions {
    pub fn platform(&self) -> Result<Platform> {
        let mut platform = Platform::probe(self.target.as_deref())?;
        platform.jobs = self.jobs.map(usize::from).or(platform.jobs);
        Ok(platform)
    }

    pub fn builds(&self) -> Result<Vec<PackageBuild>> {
        let (projects, platform) = both(|| self.scope.packages_with_plans(), || self.platform());
        let mut builds = self.prepare(projects?, &platform?)?;
        for PackageBuild { project, context } in &mut builds {
            // A plan that cannot be read is reported when the package's turn comes.
            let Ok(plan) = context.load_plan() else { continue };
            if plan.trees.values().any(Tree::is_supplied) || script::may_compute(project) {
                context.script =
                    script::inputs(project, &self.cargo_flags(&project.member), false)?;
                context.script.set_variables(&mut context.env);
            }
        }
        Ok(builds)
    }

    /// The flags that make Cargo run the build script of `member` as these options say.
    fn cargo_flags(&self, member: &Member) -> Vec<&str> {
        let mut flags = self.feature_flags(member);
        flags.extend(self.target.iter().flat_map(|target| ["--target", target]));
        flags.extend(self.profile.iter().flat_map(|profile| ["--profile", profile]));
        flags.extend(self.release.then_some("--release"));
        flags
    }

    pub fn prepare(
        &self,
        projects: Vec<Project>,
        platform: &Platform,
    ) -> Result<Vec<PackageBuild>> {
        let members = || projects.iter().map(|project| &project.member);
        let known: Vec<_> =
            members().flat_map(|member| member.features.keys().map(String::as_str)).collect();
        if let Some(unknown) =
            self.named_features().find(|name| !name.contains('/') && !known.contains(name))
        {
            return Err(project::unknown_feature(unknown, &known));
        }
        // SAFETY: the threads that asked Cargo and rustc have ended, and no build has started.
        unsafe { platform.export_linker() };
        let prepare = |project: Project| {
            let features = self.enabled_features(&project.member);
            PackageBuild::new(project, platform, &features)
        };
        projects.into_iter().map(prepare).collect()
    }

    pub fn each(&self, work: impl FnMut(&PackageBuild) -> Result<()>) -> Result<()> {
        project::each(&self.builds()?, |build| &build.project, work)
    }

    /// The flags that ask Cargo for the same features of `member`.
    pub fn feature_flags(&self, member: &Member) -> Vec<&str> {
        let switches = [
            (self.all_features, "--all-features"),
            (self.no_default_features, "--no-default-features"),
        ];
        let switches = switches.into_iter().filter_map(|(is_on, flag)| is_on.then_some(flag));
        let named = self.named_features().filter(|entry| member.accepts_feature(entry));
        switches.chain(named.flat_map(|name| ["--features", name])).collect()
    }

    fn named_features(&self) -> impl Iterator<Item = &str> {
        self.features.iter().flat_map(|list| list.split([',', ' '])).filter(|name| !name.is_empty())
    }

    /// The features that the flags ask for, and every feature that those enable in turn.
    fn enabled_features(&self, member: &Member) -> BTreeSet<String> {
        let own = format!("{}/", member.name);
        let mut pending: Vec<_> =
            self.named_features().map(|name| name.strip_prefix(&own).unwrap_or(name)).collect();
        pending.extend((!self.no_default_features).then_some("default"));
        pending.extend(member.features.keys().filter(|_| self.all_features).map(String::as_str));
        member.features_enabled_by(pending)
    }
}

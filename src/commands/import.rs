//! `import`: turns ferrum's locked plans into a plan and a lock.

use std::path::PathBuf;

use opsmith::Result;
use opsmith::tool::{SourcePath, fail_with_all, short_list};

use super::init::PLAN_HEADING;
use crate::project::Scope;
use crate::{ferrum, ui};

/// Write a plan and a lock from ferrum's locked plans, if their files still match their hashes
#[derive(clap::Args)]
pub struct Import {
    /// One JSON file for each operator. Paths in these files are relative to the package
    #[arg(required = true, value_name = "PLAN.json")]
    plans: Vec<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

impl Import {
    pub fn run(self) -> Result<()> {
        let plans =
            self.plans.iter().map(|path| ferrum::Plan::load(path)).collect::<Result<Vec<_>>>()?;
        let project = self.scope.one()?;
        fail_with_all(plans.iter().filter_map(|plan| plan.check(&project.package.root).err()))?;

        let mut text = PLAN_HEADING.to_owned();
        for plan in &plans {
            // A trial lock shows which headers opsmith finds by itself. The plan lists the rest.
            let scanned =
                project.draft_first_lock(&format!("{PLAN_HEADING}{}", plan.to_toml(&[])))?;
            let (reached, listed) = (&scanned.surveys[&plan.name()].files, plan.paths()?);
            let unreached: Vec<SourcePath> =
                listed.iter().filter(|path| !reached.contains_key(path)).cloned().collect();
            text += &plan.to_toml(&unreached);
            let unlisted: Vec<_> = reached.keys().filter(|path| !listed.contains(path)).collect();
            if !unlisted.is_empty() {
                ui::warn(format!(
                    "`{}` also includes {}, which ferrum did not lock; it is locked as it is now",
                    plan.name(),
                    short_list(unlisted)
                ));
            }
        }
        project.save_first_plan(&text, &project.draft_first_lock(&text)?)?;
        ui::help("`cargo opsmith init` adds build.rs and the dependency, if the crate lacks them");
        Ok(())
    }
}

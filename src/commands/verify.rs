//! `verify`: the checks for CI. A build is not enough, since Cargo goes by file times alone.

use opsmith::tool::{
    BINDINGS_FILE, LoadedPlan, Regenerate, Verified, check_includes, check_last_builds, count,
    fail_with_all,
};
use opsmith::{Error, Result};
use serde_json::json;

use crate::packaged;
use crate::project::{Project, Scope};
use crate::shipping::{self, PackageListing};
use crate::ui::{self, Format};

/// Check the lock, the bindings, earlier builds and what `cargo package` would ship
///
/// It covers every operator, whatever its feature. It writes nothing in the package, and needs no
/// CUDA toolkit.
#[derive(clap::Args)]
pub struct Verify {
    /// Trust the hash of the bindings instead of generating them again, which needs libclang
    #[arg(long)]
    no_bindings: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

impl Verify {
    pub fn run(self) -> Result<()> {
        self.scope.each(|project| {
            let outcome = self.check(project);
            if self.format.json {
                let error = outcome.as_ref().err().map(Error::to_string);
                let name = &project.package.name;
                ui::print(json!({ "package": name, "ok": error.is_none(), "error": error }));
            }
            outcome
        })
    }

    fn check(&self, project: &Project) -> Result<()> {
        let loaded = project.load_supplied(|_| true)?;
        let listing = PackageListing::start(project);
        let verified = loaded.verify_all()?;

        let mut errors = project.unknown_features(&loaded.plan);
        errors.extend(loaded.check_vendored().err());
        if !self.no_bindings && !verified.bindings.sections.is_empty() {
            errors.extend(check_bindings(&loaded, &verified).err());
        }
        let needed = shipping::needed(&loaded.plan, &verified.lock, verified.surveys.values());
        let shipped = listing.finish();
        match shipping::left_out_error(&shipping::left_out(project, shipped.as_ref(), needed)) {
            Some(error) if !project.member.is_publishable() => ui::warn_of(&error),
            complaint => errors.extend(complaint),
        }
        if project.member.is_publishable() {
            errors.extend(packaged::missing_trees(project, &loaded.plan, &verified));
            // After another error, the copy would only fail for the same cause.
            if let Some(shipped) = shipped.filter(|_| errors.is_empty()) {
                errors.extend(packaged::verify_copy(project, &loaded, &shipped).err());
            }
        }
        for operator in &verified.operators {
            let survey = &verified.surveys[&operator.name];
            errors.extend(check_includes(&loaded, operator, survey, ui::warn_of).err());
        }
        errors.extend(check_last_builds(&project.package, &project.build_dir, &loaded.cache).err());
        fail_with_all(errors)?;

        let files = verified.surveys.values().flat_map(|survey| survey.files.keys());
        let files = count(files.collect::<std::collections::BTreeSet<_>>().len(), "file");
        let operators = count(verified.operators.len(), "operator");
        ui::status("Verified", format!("{}: {operators}, {files}", project.package.name));
        Ok(())
    }
}

fn check_bindings(loaded: &LoadedPlan, verified: &Verified) -> Result<()> {
    let fresh = loaded
        .draft(Regenerate::All)
        .map_err(|error| error.help("to verify all but the bindings, pass --no-bindings"))?;
    let differing = (fresh.bindings.sections.iter())
        .filter(|(operator, code)| verified.bindings.sections.get(*operator) != Some(code));
    fail_with_all(differing.map(|(operator, _)| {
        Error::new(format!(
            "the bindings of `{operator}` in {BINDINGS_FILE} are not what its header gives"
        ))
        .help("run `cargo opsmith lock --regenerate`")
    }))
}

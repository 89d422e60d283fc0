//! `lock`: records the plan's files and settings, and says what changed.

use std::collections::BTreeSet;

use opsmith::Result;
use opsmith::tool::{
    BINDINGS_FILE, Difference, Draft, LOCK_FILE, LoadedPlan, Regenerate, Roots, SourcePath,
    compare, count, difference_table, list, strings,
};
use serde_json::{Value, json};

use crate::outdated;
use crate::project::{Project, Scope};
use crate::shipping::{self, PackageListing};
use crate::ui::{self, Format};

/// Write Operators.lock and the bindings, and say what changed
///
/// This needs no CUDA toolkit. It needs libclang only when a bindings header or its defines
/// have changed.
#[derive(clap::Args)]
pub struct Lock {
    /// Generate all bindings again, even those whose headers are unchanged
    #[arg(long)]
    regenerate: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

/// How one operator's record changed.
struct Change<'a> {
    operator: &'a str,
    kind: Kind,
    differences: Vec<Difference>,
    units: BTreeSet<SourcePath>,
}

#[derive(Clone, Copy)]
enum Kind {
    Added,
    Changed,
    Removed,
}

impl Kind {
    fn word(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Changed => "changed",
            Self::Removed => "removed",
        }
    }
}

impl Lock {
    pub fn run(self) -> Result<()> {
        self.scope.each(|project| self.lock(project))
    }

    /// The command with its default options, for other commands that relock.
    pub fn with_format(format: Format) -> Self {
        Self { regenerate: false, format, scope: Scope::default() }
    }

    pub fn lock(&self, project: &Project) -> Result<()> {
        let loaded = project.load_supplied(|operator| operator.bindings.is_some())?;
        let name = &project.package.name;
        let LoadedPlan { plan, roots, .. } = &loaded;
        let mut listing = PackageListing::start(project);
        let regenerate = if self.regenerate { Regenerate::All } else { Regenerate::Outdated };
        let draft = loaded.draft(regenerate)?;
        let is_first = !plan.root().join(LOCK_FILE).exists();
        let had_bindings = plan.root().join(BINDINGS_FILE).exists();
        let written = draft.save(plan.root())?;
        if is_first || !had_bindings && written.contains(&BINDINGS_FILE) {
            // Cargo lists only files that exist, so ask again now that the new files do.
            listing = PackageListing::start(project);
        }
        let needed = shipping::needed(plan, &draft.lock, draft.surveys.values());
        let left_out = shipping::left_out(project, listing.finish().as_ref(), needed);

        let (changes, outdated) = (changes(&draft, roots), outdated::ids(&draft.lock));
        let json = json!({
            "package": name,
            "plan_digest": draft.lock.digest(),
            "written": written,
            "operators": changes.iter().map(Change::to_json).collect::<Vec<_>>(),
            "outdated_bundles": outdated,
            "left_out_of_package": strings(left_out.iter().map(|path| path.display())),
        });
        self.format.report(json, changes.iter().flat_map(Change::lines));
        match written.is_empty() {
            true => ui::status("Unchanged", format!("{name}: {LOCK_FILE} is up to date")),
            false => ui::status("Locked", format!("{name}: wrote {}", list(written))),
        }
        project.unknown_features(plan).iter().for_each(ui::warn_of);
        outdated::warn_of(&outdated);
        shipping::left_out_error(&left_out).iter().for_each(ui::warn_of);
        Ok(())
    }
}

fn changes<'a>(draft: &'a Draft, roots: &Roots) -> Vec<Change<'a>> {
    let (old, new) = (&draft.old.operators, &draft.lock.operators);
    let change = |operator: &'a String| {
        let (kind, differences, units) = match (old.get(operator), new.get(operator)) {
            (Some(old), Some(new)) => {
                let differences = compare(old, new, &draft.surveys[operator], roots);
                let units = differences.iter().flat_map(|each| each.units.clone()).collect();
                (!differences.is_empty()).then_some((Kind::Changed, differences, units))?
            }
            (None, new) => (Kind::Added, Vec::new(), new?.closures.keys().cloned().collect()),
            (old, None) => (Kind::Removed, Vec::new(), old?.closures.keys().cloned().collect()),
        };
        Some(Change { operator, kind, differences, units })
    };
    old.keys().chain(new.keys()).collect::<BTreeSet<_>>().into_iter().filter_map(change).collect()
}

impl Change<'_> {
    fn lines(&self) -> Vec<String> {
        let (operator, units) =
            (ui::STRONG.apply_to(self.operator), count(self.units.len(), "unit"));
        let headline = format!("{operator}: {}, {units} affected", self.kind.word());
        [headline].into_iter().chain(ui::indented(difference_table(&self.differences))).collect()
    }

    fn to_json(&self) -> Value {
        let difference = |Difference { change, subject, detail, units }: &Difference| {
            let (change, units) = (change.to_string(), strings(units));
            json!({ "change": change, "subject": subject, "detail": detail, "units": units })
        };
        json!({
            "name": self.operator,
            "change": self.kind.word(),
            "differences": self.differences.iter().map(difference).collect::<Vec<_>>(),
            "units": strings(&self.units),
        })
    }
}

//! Checks that the files locked for a git tree are those of the commit that the plan names.
//!
//! The lock records both the commit and a digest of the files. If the two disagree, anyone
//! who fetches that commit gets a tree that the lock rejects.

use std::path::Path;

use super::LockedOperator;
use super::roots::Roots;
use super::write::Draft;
use crate::plan::{Plan, Revision, Tree};
use crate::sys::env::Env;
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;

/// Inside a git hook, these variables would point git at the user's own repository.
pub const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"];

/// Checks each git tree that `draft` read from a folder other than the download of `fetch`.
///
/// A record that the old lock already had is not checked again, so editing a kernel needs no git.
pub(super) fn check(draft: &Draft, plan: &Plan, roots: &Roots, env: &Env) -> Result<()> {
    for (operator, locked) in &draft.lock.operators {
        for name in locked.trees.keys() {
            let Some(Tree::Git { revision, .. }) = plan.trees.get(name) else { continue };
            let (dir, download) = (roots.tree(name)?, Roots::fetched(env, revision)?);
            let is_known = draft.old.operators.values().any(|old| is_same(old, locked, name));
            if is_known || download.as_deref() == Some(dir) {
                continue;
            }
            let download = download.filter(|download| download.is_dir());
            for path in draft.surveys[operator].files.keys() {
                if path.tree() != Some(name) {
                    continue;
                }
                let pinned = match &download {
                    Some(download) => files::read_source(&download.join(path.relative())),
                    None => committed(dir, revision, path.relative(), env),
                };
                let cause = match pinned {
                    Ok(bytes) if bytes == files::read_source(&roots.on_disk(path)?)? => continue,
                    Ok(_) => format!("{} differs from that commit", path.relative()),
                    Err(error) => error.message().to_owned(),
                };
                return Err(refusal(name, revision, dir, env).details([cause]));
            }
        }
    }
    Ok(())
}

/// Whether both records have the same commit and the same files for `tree`.
fn is_same(old: &LockedOperator, new: &LockedOperator, tree: &str) -> bool {
    let setting = format!("tree_{tree}");
    old.trees.get(tree) == new.trees.get(tree)
        && old.settings.get(&setting) == new.settings.get(&setting)
}

/// The contents of `path` at `revision`, read from the git repository that holds `checkout`.
fn committed(checkout: &Path, revision: &Revision, path: &str, env: &Env) -> Result<Vec<u8>> {
    // For a link, git would give the target's name instead of its contents.
    let (top, file) = (files::real_path(checkout)?, files::real_path(&checkout.join(path))?);
    let target = file.strip_prefix(top).unwrap_or(Path::new(path));
    let object = format!("{revision}:{}", target.to_string_lossy().replace('\\', "/"));

    let mut git = env.command("git");
    for name in REPOSITORY_VARIABLES {
        git.env_remove(name);
    }
    git.env("GIT_NO_LAZY_FETCH", "1").current_dir(checkout).args(["cat-file", "blob", &object]);
    let output = git.output().doing("run", Path::new("git"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let said = said.lines().next().unwrap_or_default();
        return Err(Error::new(format!("git cannot show {path} of that commit there: {said}")));
    }
    Ok(files::without_crlf(output.stdout))
}

fn refusal(name: &str, revision: &Revision, dir: &Path, env: &Env) -> Error {
    let variable = Tree::variable(name);
    let error =
        Error::new(format!("cannot lock {} as commit {revision} of tree `{name}`", dir.display()));
    if env.path(&variable).is_none() {
        return error.help("run `cargo opsmith fetch`, then lock and vendor again");
    }
    error
        .help(format!("check out that commit, or unset {variable} and run `cargo opsmith fetch`"))
        .help(
            "to lock the files as they are, correct the tree's `rev`, or give it a `path` instead",
        )
}

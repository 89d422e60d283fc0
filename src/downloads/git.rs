//! Puts the files of one git commit in a folder.

use std::path::Path;

use opsmith::tool::{Env, IoContext, REPOSITORY_VARIABLES, Revision, files};
use opsmith::{Error, Result};

use crate::inventory::Inventory;
use crate::process::output_of;

/// Creates `destination` whole or not at all. A relative `url` is resolved from `base`.
pub fn check_out(url: &str, revision: &Revision, base: &Path, destination: &Path) -> Result<()> {
    let env = Env::from_process();
    let program = env.which("git").ok_or_else(|| {
        Error::new("fetching a tree needs git, which was not found").help("install git")
    })?;
    let parent = destination.parent().unwrap_or(destination);
    files::create_dir(parent)?;
    let staging = tempfile::tempdir_in(parent).doing("write", parent)?;
    let tree = staging.path().join("tree");
    files::create_dir(&tree)?;
    let revision = revision.to_string();
    let git = |args: &[&str]| {
        let mut command = env.command(&program);
        REPOSITORY_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command.env("GIT_DIR", staging.path().join("git")).env("GIT_WORK_TREE", &tree);
        // Unlike `--object-format`, this variable does not trouble a git that is older than 2.28.
        command.env("GIT_DEFAULT_HASH", if revision.len() == 64 { "sha256" } else { "sha1" });
        // The URL may come from a dependency's plan, so it must not make git run a helper program.
        command.env("GIT_ALLOW_PROTOCOL", "file:git:http:https:ssh");
        output_of(command.current_dir(base).args(args))
    };

    git(&["init", "--quiet", "--template="])?;
    let unreachable = |error: Error| {
        error
            .details([format!("wanted {revision} from {url}")])
            .help("check the tree's `git` and `rev`")
    };
    // Some servers refuse to send a single commit. Then fetch every branch and tag.
    git(&["fetch", "--quiet", "--depth=1", "--", url, &revision])
        .or_else(|_| {
            git(&["fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/remotes/all/*"])
        })
        .map_err(unreachable)?;
    git(&["read-tree", "--reset", "-u", &format!("{revision}^{{commit}}")]).map_err(unreachable)?;

    let listing = git(&["ls-tree", "-r", "-z", "--name-only", "--full-tree", &revision])?;
    let files = listing.split_terminator('\0').map(|name| (name.to_owned(), None)).collect();
    Inventory { dir: tree.clone(), files }.save()?;
    match std::fs::rename(&tree, destination).doing("create", destination) {
        // If another `fetch` finished first, its copy serves as well.
        Err(error) if !is_whole(destination) => Err(error.help("move that folder away")),
        _ => Ok(()),
    }
}

/// Whether [`check_out`] has completed at `destination`.
pub fn is_whole(destination: &Path) -> bool {
    Inventory::load(destination).is_ok_and(|tree| !tree.files.is_empty())
}

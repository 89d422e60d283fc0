//! `pack`: builds bundles from source, and records them in the lock.

use std::path::{Path, PathBuf};

use opsmith::tool::{
    BundleFolders, Goal, IoContext, LOCK_FILE, Lock, LockedBundle, files, is_current_bundle,
};
use opsmith::{Digest, Error, Result};
use serde_json::json;

use crate::cargo::{BuildOptions, PackageBuild};
use crate::downloads::http;
use crate::project::Project;
use crate::ui::{self, Format};
use crate::{live, outdated};

const DEFAULT_DIR: &str = "prebuilt";
/// Every bundle is an `ar` archive, and starts with these bytes.
const BUNDLE_MAGIC: &[u8] = b"!<arch>\n";

/// Build a prebuilt bundle of each operator, and record it in the lock
///
/// It chooses the architectures as the build script does. Run it once for each set of
/// architectures, target and toolkit that you want to offer.
#[derive(clap::Args)]
pub struct Pack {
    /// Where to write the bundles [default: prebuilt/ in the package]
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The URL of the folder that you will upload the bundles to, for `cargo opsmith fetch`
    #[arg(long, value_name = "BASE")]
    url: Option<String>,
    /// Leave out the static CUDA runtime; users then need a toolkit to link
    #[arg(long)]
    no_cudart: bool,
    /// Build nothing; drop the bundles that were made from an earlier lock, and their files
    #[arg(long, conflicts_with_all = ["out", "url", "no_cudart"])]
    prune: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: BuildOptions,
}

impl Pack {
    pub fn run(self) -> Result<()> {
        self.url.as_deref().map_or(Ok(()), http::check_url)?;
        match self.prune {
            true => self.options.scope.each(|project| self.prune(project)),
            false => self.options.each(|build| self.pack(build)),
        }
    }

    fn pack(&self, PackageBuild { project, context }: &PackageBuild) -> Result<()> {
        let root = &project.package.root;
        let dir = self.out.clone().unwrap_or_else(|| root.join(DEFAULT_DIR));
        let bundles = live::run(context, Goal::Pack { carries_runtime: !self.no_cudart })?.bundles;
        if bundles.is_empty() {
            return Err(Error::new("this build compiles no operator, so there is nothing to pack")
                .help("enable the operators' features, or select architectures that they support")
                .help("opencl and wgsl operators need no bundle: they build without a toolkit"));
        }
        let (mut lock, mut packed) = (Lock::load(root)?, Vec::new());
        for (mut bundle, bytes) in bundles {
            let name = BundleFolders::file_name(&bundle.id);
            let file = dir.join(&name);
            // A link is followed, so it must not lead to some other kind of file.
            if file.is_symlink() && !files::read_regular(&file)?.starts_with(BUNDLE_MAGIC) {
                return Err(files::foreign(&file));
            }
            files::update(&file, &bytes)?;
            bundle.path = within(root, &file).map(|path| path.parse()).transpose()?;
            let replaced = lock.bundles.extract_if(.., |old| old.id == bundle.id).last();
            // If the bytes are unchanged, the old URL still serves them.
            let old_url =
                replaced.filter(|old| old.sha256 == bundle.sha256).and_then(|old| old.url);
            let url =
                self.url.as_ref().map(|base| format!("{}/{name}", base.trim_end_matches('/')));
            bundle.url = url.or(old_url);

            ui::status("Packed", format!("{} ({})", ui::path(&file), ui::size(bytes.len() as u64)));
            match (&bundle.url, &bundle.path) {
                (Some(url), _) => ui::help(format!("upload it to {url}")),
                (None, None) => ui::help(
                    "the bundle is outside the package, so builds need OPSMITH_PREBUILT to find it",
                ),
                (None, Some(_)) => {}
            }
            let LockedBundle { id, operator, sha256, url, .. } = &bundle;
            packed.push(json!({
                "id": id, "operator": operator, "sha256": sha256, "url": url,
                "file": file.to_string_lossy(), "size": bytes.len(),
            }));
            lock.bundles.push(bundle);
        }
        lock.bundles.sort();
        files::update(&root.join(LOCK_FILE), lock.to_string())?;
        if self.format.json {
            ui::print(json!({ "package": project.package.name, "bundles": packed }));
        }
        outdated::warn_of(&outdated::ids(&lock));
        Ok(())
    }

    fn prune(&self, project: &Project) -> Result<()> {
        let root = &project.package.root;
        let mut lock = Lock::load(root)?;
        let (current, outdated): (_, Vec<_>) =
            lock.bundles.iter().cloned().partition(|bundle| is_current_bundle(bundle, &lock));
        lock.bundles = current;
        files::update(&root.join(LOCK_FILE), lock.to_string())?;
        for bundle in &outdated {
            let file = bundle.path.as_ref().map(|path| root.join(path.relative()));
            let is_ours = |file: &PathBuf| {
                files::read(file).is_ok_and(|bytes| Digest::of(bytes) == bundle.sha256)
            };
            if let Some(file) = file.filter(is_ours) {
                std::fs::remove_file(&file).doing("remove", &file)?;
            }
            ui::status("Dropped", &bundle.id);
        }
        if outdated.is_empty() {
            ui::status("Unchanged", format!("{}: no bundle is outdated", project.package.name));
        }
        if self.format.json {
            let ids: Vec<_> = outdated.iter().map(|bundle| &bundle.id).collect();
            ui::print(json!({ "package": project.package.name, "dropped": ids }));
        }
        Ok(())
    }
}

/// The path of `file` below `root`, if it is there.
fn within(root: &Path, file: &Path) -> Option<String> {
    let [root, file] = [root, file].map(|path| dunce::canonicalize(path).ok());
    Some(file?.strip_prefix(root?).ok()?.to_str()?.to_owned())
}

//! `cache`: shows what the cache holds and the time that it has saved, or makes it smaller.

use std::time::Duration;

use opsmith::tool::{Cache as Store, Env, count, parse_size};
use opsmith::{Error, Result};
use serde_json::json;

use crate::downloads::Download;
use crate::ui::{self, Format};

/// Show the cache's size and the time it has saved, or make it smaller
///
/// It never removes a file that opsmith did not write.
#[derive(clap::Args)]
pub struct Cache {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Remove the entries that were used least recently
    Prune {
        /// The size to keep, as in 2G [default: OPSMITH_CACHE_SIZE, or 10G]
        #[arg(long, value_name = "SIZE", value_parser = size)]
        max_size: Option<u64>,
        /// Also remove entries that no build has used for this many days
        #[arg(long, value_name = "DAYS")]
        older_than: Option<u32>,
    },
    /// Remove every compiled entry
    Clear {
        /// Also remove the trees and bundles that `fetch` downloaded
        #[arg(long)]
        downloads: bool,
    },
}

fn size(text: &str) -> Result<u64, &'static str> {
    parse_size(text).ok_or("write it as in 512M or 8G")
}

impl Cache {
    pub fn run(self) -> Result<()> {
        let env = Env::from_process();
        let store = Store::open(&env, None)?;
        let Some(action) = self.action else { return show(&store, &env, self.format) };
        if let (Some(dir), None) = (Store::shared_dir(&env)?, store.dir()) {
            return Err(Error::new(format!("the cache in {} cannot be written", dir.display()))
                .help("check its permissions"));
        }
        let freed = match action {
            Action::Prune { max_size, older_than } => {
                let age =
                    older_than.map_or(Duration::MAX, |days| Duration::from_secs(86_400) * days);
                let stored = store.stored().into_iter();
                let recent =
                    stored.filter(|file| file.last_used.elapsed().unwrap_or_default() < age);
                let recent_size: u64 = recent.map(|file| file.size).sum();
                store.shrink_to(recent_size.min(max_size.unwrap_or(store.limit)))
            }
            Action::Clear { downloads } => {
                let mut freed = store.clear();
                for download in if downloads { Download::all(&env)? } else { Vec::new() } {
                    freed += download.size();
                    download.remove()?;
                }
                freed
            }
        };
        self.format.report(json!({ "freed": freed }), [format!("freed {}", ui::size(freed))]);
        Ok(())
    }
}

fn show(store: &Store, env: &Env, format: Format) -> Result<()> {
    let dir = Store::shared_dir(env)?.map(|dir| dir.display().to_string());
    let (entries, downloads, builds) = (store.stored(), Download::all(env)?, store.ledger());
    let size = entries.iter().map(|file| file.size).sum();
    let downloads_size = downloads.iter().map(Download::size).sum();
    let (saved, spent) = builds.iter().fold((0.0, 0.0), |(saved, spent), build| {
        (saved + build.0.as_secs_f64(), spent + build.1.as_secs_f64())
    });
    let hit_rate = (saved + spent > 0.0).then(|| saved / (saved + spent));
    let json = json!({
        "dir": dir,
        "writable": store.dir().is_some(),
        "entries": entries.len(),
        "size": size,
        "limit": store.limit,
        "downloads": downloads.len(),
        "downloads_size": downloads_size,
        "builds": builds.len(),
        "seconds_saved": saved,
        "seconds_spent": spent,
        "hit_rate": hit_rate,
    });
    let folder = match (dir, store.dir()) {
        (None, _) => "none: the cache is off".to_owned(),
        (Some(dir), None) => format!("{dir} (cannot be written, so it is not measured)"),
        (Some(dir), Some(_)) => dir,
    };
    let hit_rate = hit_rate.map_or("no build yet".to_owned(), |rate| {
        let (saved, spent, builds) =
            (ui::time(saved), ui::time(spent), count(builds.len(), "build"));
        format!("{:.0}% of compiler time: {saved} saved, {spent} spent, in {builds}", rate * 100.0)
    });
    let (files, limit) = (count(entries.len(), "file"), ui::size(store.limit));
    let rows = [
        ("folder", folder),
        ("size", format!("{} in {files}; the limit is {limit}", ui::size(size))),
        (
            "downloads",
            format!("{} in {}", ui::size(downloads_size), count(downloads.len(), "item")),
        ),
        ("hit rate", hit_rate),
    ];
    format.report(
        json,
        ui::table(&rows.map(|(name, value)| [ui::STRONG.apply_to(name).to_string(), value])),
    );
    Ok(())
}

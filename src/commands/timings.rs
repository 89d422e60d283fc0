//! `timings`: writes the page of `build --timings` for a build that has already happened.

use std::path::PathBuf;

use opsmith::tool::{Cache, Env, files};
use opsmith::{Error, Result};

use crate::project::Scope;
use crate::{receipt, timings};

/// Write an HTML page of where an earlier build's time went
#[derive(clap::Args)]
pub struct Timings {
    /// An opsmith-receipt.json [default: the package's last build that compiled something]
    receipt: Option<PathBuf>,
    /// Where to write the page [default: under target/opsmith, or beside the receipt]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    scope: Scope,
}

impl Timings {
    pub fn run(self) -> Result<()> {
        let write = |text: &str, default: PathBuf| {
            timings::write(&receipt::parse(text)?, self.output.as_ref().unwrap_or(&default))
        };
        if let Some(path) = &self.receipt {
            return write(&files::read_text(path)?, path.with_extension("html"));
        }
        let cache = Cache::open(&Env::from_process(), None)?;
        self.scope.each(|project| {
            let text = receipt::last(&project.package, &cache).ok_or_else(|| {
                Error::new(format!("the cache knows of no build of {}", project.package.name))
                    .help("run `cargo opsmith build --timings`, or name a receipt")
            })?;
            write(&text, project.work_dir.join(timings::FILE))
        })
    }
}

//! `build`: runs the build script's pipeline outside Cargo, where its progress can be shown.

use opsmith::Result;
use opsmith::tool::receipt::{Origin, Receipt, State};
use opsmith::tool::{Cache, Goal, Roots, count, list, run_pipeline};

use super::lock::Lock;
use crate::cargo::{BuildOptions, PackageBuild};
use crate::ui::{self, Format};
use crate::watch::Watcher;
use crate::{compile_commands, live, timings};

/// Compile the kernels with live progress, into the cache that `cargo build` uses
///
/// It chooses the toolkit and the architectures as the build script does, from variables such as
/// OPSMITH_ARCH, which `[env]` in .cargo/config.toml may set. With --json it prints the receipt.
#[derive(clap::Args)]
pub struct Build {
    /// Relock and rebuild whenever a source or the plan is saved
    #[arg(short, long)]
    watch: bool,
    /// Write an HTML page of where the time went, under target/opsmith
    #[arg(long)]
    timings: bool,
    /// Write compile_commands.json beside the plan, for clangd
    #[arg(long)]
    compile_commands: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    options: BuildOptions,
}

impl Build {
    pub fn run(self) -> Result<()> {
        if !self.watch {
            return self.options.each(|package| self.build(package));
        }
        let (packages, mut watcher) = (self.options.builds()?, Watcher::default());
        loop {
            // Observe before building, so that an edit during this build starts the next one.
            packages.iter().for_each(|package| watcher.observe(&package.project));
            for package in &packages {
                let relocked = Lock::with_format(self.format).lock(&package.project);
                if let Err(error) = relocked.and_then(|()| self.build(package)) {
                    ui::error(&error);
                }
            }
            ui::status("Watching", "for changes; Ctrl-C stops");
            watcher.wait();
        }
    }

    fn build(&self, PackageBuild { project, context }: &PackageBuild) -> Result<()> {
        if self.compile_commands {
            // Write the file before compiling, since the editor needs it most when the build fails.
            let plan = context.load_plan()?;
            context.relock_if_asked(&plan, &Roots::find(&plan, &context.env))?;
            let planned = run_pipeline(context, Goal::Explain, &mut |_| {})?;
            compile_commands::write(project, &planned.receipt)?;
            ui::status("Wrote", ui::path(&project.package.root.join(compile_commands::FILE)));
        }
        let receipt = live::run(context, Goal::Build)?.receipt;
        if self.format.json {
            ui::print(receipt.to_line());
        }
        if self.timings {
            timings::write(&receipt, &project.work_dir.join(timings::FILE))?;
        }
        if context.cache.dir() != Cache::shared_dir(&context.env)?.as_deref() {
            ui::warn(
                "the shared cache is off or read-only, so `cargo build` will compile all this again\n\
                 help: set OPSMITH_CACHE to a folder that you can write",
            );
        }
        ui::status("Finished", summary(&receipt));
        Ok(())
    }
}

fn summary(receipt: &Receipt) -> String {
    let (built, reused) = (receipt.count(State::Built), receipt.count(State::Reused));
    let mut text = format!("{}: {} built, {reused} reused", receipt.package, count(built, "unit"));
    match receipt.operators.iter().filter(|operator| operator.origin == Origin::Prebuilt).count() {
        0 => {}
        prebuilt => text += &format!(", {} prebuilt", count(prebuilt, "operator")),
    }
    if !receipt.architectures().is_empty() {
        text += &format!(", for {}", list(receipt.architectures()));
    }
    format!("{text} in {}", ui::time(receipt.seconds))
}

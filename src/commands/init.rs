//! `init`: adds opsmith to an existing crate, and loses none of its files.

use std::path::{Path, PathBuf};

use opsmith::tool::{BINDINGS_FILE, LOCK_FILE, PLAN_FILE, discover_operators, files, list};
use opsmith::{Error, Result};
use toml_edit::{DocumentMut, Item};

use super::lock::Lock;
use crate::cargo::{LibrarySource, Member};
use crate::from_build;
use crate::project::{self, Project, Scope};
use crate::ui::{self, Format};

pub const PLAN_HEADING: &str = "schema_version = 1\n";
const DEPENDENCIES: &str = "build-dependencies";

/// Add opsmith to an existing crate: a plan for its kernels, the lock, build.rs and the dependency
///
/// If the crate already has any of these, it is kept.
#[derive(clap::Args)]
pub struct Init {
    /// Write the plan that makes the same nvcc calls as the crate's build script
    ///
    /// This runs the script in a copy of the crate, against an nvcc that only records its arguments.
    /// The script is then replaced, and kept beside the new one with the extension `.old`.
    #[arg(long)]
    from_build: bool,
    /// Features to enable in that script besides the default ones, separated by commas
    #[arg(short = 'F', long, requires = "from_build", value_delimiter = ',')]
    features: Vec<String>,
    #[command(flatten)]
    source: LibrarySource,
    #[command(flatten)]
    scope: Scope,
}

impl Init {
    pub fn run(self) -> Result<()> {
        let project = self.scope.one()?;
        // Everything that can be refused is checked before the first write.
        let manifest = Manifest::read(project.member.manifest_path.as_ref())?;
        let dependency = (!manifest.has_dependency()).then(|| self.source.to_toml()).transpose()?;
        if self.from_build {
            self.adopt_build_script(&project, manifest, dependency)?;
        } else {
            self.add_what_is_missing(&project, manifest, dependency)?;
        }
        // If the package has a library, Cargo links the kernels only into the library.
        let place = project.member.library().map(|root| format!(" in {}", ui::path(root)));
        ui::help(format!(
            "get the generated modules with `include!(concat!(env!(\"OUT_DIR\"), \"/operators.rs\"));`{}",
            place.unwrap_or_default()
        ));
        Ok(())
    }

    fn add_what_is_missing(
        &self,
        project: &Project,
        manifest: Manifest,
        dependency: Option<String>,
    ) -> Result<()> {
        if !project.has_plan() {
            let operators = discover_operators(&project.package.root)?;
            let text = PLAN_HEADING.to_owned() + &inherited_defaults(&project.member) + &operators;
            project.save_first_plan(&text, &project.draft_first_lock(&text)?)?;
        } else if !project.package.root.join(LOCK_FILE).exists() {
            Lock::with_format(Format::default()).lock(project)?;
        }
        add_build_script(project, &manifest, self.scope.plan_dir.as_deref())?;
        dependency.map_or(Ok(()), |dependency| manifest.add_dependency(&dependency))
    }

    fn adopt_build_script(
        &self,
        project: &Project,
        manifest: Manifest,
        dependency: Option<String>,
    ) -> Result<()> {
        let script = project.member.build_script().ok_or_else(|| {
            Error::new(format!("package {} has no build script", project.package.name))
                .help("leave out --from-build, to get a plan for the sources that it has")
        })?;
        project.check_has_no_plan()?;
        let known: Vec<_> = project.member.features.keys().map(String::as_str).collect();
        let named = self.features.iter().map(String::as_str);
        if let Some(unknown) = named.clone().find(|name| !known.contains(name)) {
            return Err(project::unknown_feature(unknown, &known));
        }
        let features = project.member.features_enabled_by(named.chain(["default"]).collect());
        let plan = from_build::record(project, &features)?;
        let text = PLAN_HEADING.to_owned() + &plan.text;
        let draft = project.draft_first_lock(&text).map_err(|error| {
            let heading = "nothing was written; the plan would have been:";
            error.details([heading].into_iter().chain(text.lines()))
        })?;

        let mut backup = script.with_extension("rs.old");
        while backup.symlink_metadata().is_ok() {
            backup.as_mut_os_string().push(".old");
        }
        let in_root = [PLAN_FILE, LOCK_FILE, BINDINGS_FILE].map(|it| project.package.root.join(it));
        let written =
            [&in_root[..], &[manifest.path.into(), script.into(), backup.clone()]].concat();
        let (call, new_script) = build_script(self.scope.plan_dir.as_deref());
        all_or_nothing(&written, || {
            project.save_first_plan(&text, &draft)?;
            dependency.map_or(Ok(()), |dependency| manifest.add_dependency(&dependency))?;
            if !plan.needs_script {
                files::update(&backup, files::read(script)?)?;
                files::update(script, new_script)?;
                ui::status(
                    "Replaced",
                    format!("{}; the old script is {}", ui::path(script), ui::path(&backup)),
                );
            }
            Ok(())
        })?;

        for omission in &plan.omissions {
            ui::warn(format!("not carried over: {omission}"));
        }
        if plan.needs_script {
            ui::warn(format!(
                "{} does more than run nvcc, so it is left as it is\nhelp: call `{call}` in it, in place of its own kernel build",
                ui::path(script)
            ));
        }
        let off = from_build::features_left_off(project, &features);
        let off = (!off.is_empty()).then(|| format!(", and for the features {}", list(off)));
        ui::help(format!(
            "check what the old script does for other targets, toolkits and variables{}",
            off.unwrap_or_default()
        ));
        Ok(())
    }
}

/// Runs `write`. If it fails, puts each of `paths` back as it was, in their order.
fn all_or_nothing(paths: &[PathBuf], write: impl FnOnce() -> Result<()>) -> Result<()> {
    let read = |path: &PathBuf| path.exists().then(|| files::read(path)).transpose();
    let before = paths.iter().map(read).collect::<Result<Vec<_>>>()?;
    let Err(error) = write() else { return Ok(()) };
    for (path, bytes) in paths.iter().zip(before) {
        match bytes {
            // Stopping here keeps the later files, and the old script's copy is the last of them.
            Some(bytes) => _ = files::update(path, bytes)?,
            None => _ = std::fs::remove_file(path),
        }
    }
    Err(error.details(["the package is as it was before"]))
}

/// The one flag of the crate's old build tool whose loss would change how the program behaves.
fn inherited_defaults(member: &Member) -> String {
    let tool = ["cudaforge", "bindgen_cuda"].into_iter().find(|tool| member.depends_on(tool));
    tool.map_or(String::new(), |tool| {
        format!(
            "\n[defaults]\n# {tool} added this by itself.\nnvcc.default_stream = \"per-thread\"\n"
        )
    })
}

fn add_build_script(project: &Project, manifest: &Manifest, plan_dir: Option<&Path>) -> Result<()> {
    let (call, text) = build_script(plan_dir);
    let usual = project.member.dir().join("build.rs");
    let script = project.member.build_script().unwrap_or(&usual);
    if script.symlink_metadata().is_err() {
        files::write(script, text)?;
        ui::status("Created", ui::path(script));
    } else if !String::from_utf8_lossy(&files::read(script)?).contains("opsmith::") {
        ui::warn(format!(
            "{} exists, and is left as it is\nhelp: call `{call}` in it, in place of its own kernel build",
            ui::path(script)
        ));
    }
    if manifest.document.get("package").and_then(|package| package.get("build")?.as_bool())
        == Some(false)
    {
        ui::warn("Cargo.toml turns the build script off\nhelp: remove `build = false`");
    }
    Ok(())
}

/// Returns the statement that builds the plan, and a whole build.rs that contains it.
fn build_script(plan_dir: Option<&Path>) -> (String, String) {
    let (call, returned, end) = match plan_dir {
        None => ("opsmith::build();".to_owned(), "", ""),
        Some(dir) => (
            format!("opsmith::Build::new().plan_dir({dir:?}).run()?;"),
            " -> opsmith::Result<()>",
            "    Ok(())\n",
        ),
    };
    let script = format!("fn main(){returned} {{\n    {call}\n{end}}}\n");
    (call, script)
}

struct Manifest<'a> {
    path: &'a Path,
    document: DocumentMut,
}

impl<'a> Manifest<'a> {
    fn read(path: &'a Path) -> Result<Self> {
        let document = files::read_text(path)?.parse().map_err(|cause| cannot_edit(path, cause))?;
        Ok(Self { path, document })
    }

    fn has_dependency(&self) -> bool {
        self.document.get(DEPENDENCIES).is_some_and(|table| table.get("opsmith").is_some())
    }

    fn add_dependency(mut self, fields: &str) -> Result<()> {
        let dependency: Item =
            format!("{{ {fields} }}").parse().map_err(|cause| cannot_edit(self.path, cause))?;
        self.document.entry(DEPENDENCIES).or_insert_with(toml_edit::table)["opsmith"] = dependency;
        let mut text = self.document.to_string();
        if files::read(self.path)?.windows(2).any(|pair| pair == b"\r\n") {
            text = text.replace('\n', "\r\n");
        }
        files::update(self.path, text)?;
        ui::status("Added", format!("opsmith to [{DEPENDENCIES}]"));
        Ok(())
    }
}

fn cannot_edit(path: &Path, cause: toml_edit::TomlError) -> Error {
    Error::new(format!("cannot edit {}: {}", path.display(), cause.message()))
        .help(format!("add opsmith to [{DEPENDENCIES}] yourself"))
}

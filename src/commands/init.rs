//! `init`: adds opsmith to an existing crate, overwriting nothing.

use std::path::Path;

use opsmith::tool::{LOCK_FILE, discover_operators, files};
use opsmith::{Error, Result};
use toml_edit::{DocumentMut, Item};

use super::lock::Lock;
use crate::cargo::{LibrarySource, Member};
use crate::project::{Project, Scope};
use crate::ui::{self, Format};

pub const PLAN_HEADING: &str = "schema_version = 1\n";
const DEPENDENCIES: &str = "build-dependencies";

/// Add opsmith to an existing crate: a plan for its kernels, the lock, build.rs and the dependency
///
/// If the crate already has any of these, it is kept.
#[derive(clap::Args)]
pub struct Init {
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
        if !project.has_plan() {
            let operators = discover_operators(&project.package.root)?;
            let text = PLAN_HEADING.to_owned() + &inherited_defaults(&project.member) + &operators;
            project.save_first_plan(&text, &project.draft_first_lock(&text)?)?;
        } else if !project.package.root.join(LOCK_FILE).exists() {
            Lock::with_format(Format::default()).lock(&project)?;
        }
        add_build_script(&project, &manifest, self.scope.plan_dir.as_deref())?;
        dependency.map_or(Ok(()), |dependency| manifest.add_dependency(&dependency))?;
        // If the package has a library, Cargo links the kernels only into the library.
        let place = project.member.library().map(|root| format!(" in {}", ui::path(root)));
        ui::help(format!(
            "get the generated modules with `include!(concat!(env!(\"OUT_DIR\"), \"/operators.rs\"));`{}",
            place.unwrap_or_default()
        ));
        Ok(())
    }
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

//! Units and their steps: all that the engine knows of a compiler.

use std::path::PathBuf;
use std::time::Duration;

use super::sandbox::{SCRATCH, Sandbox};
use super::toolchain::{Toolchain, processor_if_native};
use crate::cache::key::KeyInputs;
use crate::cargo::Target;
use crate::plan::SourcePath;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::Result;
use crate::sys::process::Invocation;
use crate::sys::text::identifier;

/// The engine's code that turns a unit into its outputs. This code and the back end's code are in
/// every cache key. opsmith's version is not enough, since a git or path dependency can change
/// without a new version.
pub const RULES: &str = concat!(
    include_str!("assembly.rs"),
    include_str!("audit.rs"),
    include_str!("depfile.rs"),
    include_str!("source_layout.rs"),
    include_str!("summary.rs"),
    include_str!("sandbox.rs"),
    include_str!("step.rs"),
    include_str!("truncation.rs"),
    include_str!("unit.rs"),
);

/// What is cached as a whole: usually one source and the file made from it.
pub struct Unit<'a> {
    pub sandbox: &'a Sandbox<'a>,
    pub toolchain: &'a Toolchain,
    /// A hash of [`RULES`] and of the back end's code.
    pub rules: Fingerprint,
    /// The host compiler, if the unit has C++ code. That compiler's C++ library must be linked.
    pub cpp_compiler: Option<PathBuf>,
    /// Header folders that the unit may read in addition to the toolchain's folders.
    pub more_include_roots: Vec<PathBuf>,
    /// The path of the unit's source with its instance, or a description of the unit's job.
    pub name: String,
    /// The source that the unit compiles, if it compiles one.
    pub source: Option<SourcePath>,
    /// The folder in the sandbox for the unit's intermediate files and outputs.
    pub dir: String,
    /// Everything that decides the outputs, apart from the system's headers.
    pub key_inputs: KeyInputs,
    /// The words of the user's flags, any of which may name a file that the compiler reads.
    pub user_flags: Vec<String>,
    /// Whether the outputs contain the modification times of headers.
    pub records_file_times: bool,
    /// Whether Microsoft's compiler takes part in the build.
    pub is_msvc: bool,
    /// Paths in the sandbox, with the main output first.
    pub outputs: Vec<String>,
    /// One command, run from the package's folder, that compiles the same thing.
    pub by_hand: Invocation,
    pub compiler: Box<dyn Compiler + 'a>,
}

/// A back end's part in building one unit.
pub trait Compiler: Sync {
    /// The unit's steps. This is called only for a unit that is not cached, after its sandbox is filled.
    fn recipe(&self, unit: &Unit) -> Result<Recipe>;

    /// Remedies for a failure that printed `output`.
    fn advise(&self, _output: &str) -> Vec<String> {
        Vec::new()
    }
}

/// A unit whose steps are known in advance.
impl Compiler for Recipe {
    fn recipe(&self, _: &Unit) -> Result<Recipe> {
        Ok(self.clone())
    }
}

#[derive(Clone, Default)]
pub struct Recipe {
    /// Small files to write before any step runs.
    pub given: Vec<(String, Vec<u8>)>,
    /// Each step runs after the steps that make its inputs.
    pub steps: Vec<Step>,
    /// Why the unit is one opaque step, where it could have been several.
    pub remark: Option<String>,
    /// What the compiler said while the recipe was made.
    pub log: String,
}

#[derive(Clone)]
pub struct Step {
    /// The kind of work, such as `preprocess`.
    pub stage: &'static str,
    /// Distinguishes the steps of one unit that have the same stage.
    pub variant: String,
    pub invocation: Invocation,
    /// The intermediate files that the step reads.
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
    /// The file in which the compiler lists the sources and headers that it read.
    pub depfile: Option<String>,
    pub reuse: Reuse,
    /// The cost to assume if no earlier run is remembered.
    pub guess: Cost,
    pub threading: Option<Threading>,
    /// The output that holds preprocessed source, which is searched for files that the assembler would read.
    pub preprocessed: Option<String>,
    /// Given the text of the first input, finds the files whose size and time the step writes into line tables.
    pub stamped_files: Option<fn(&str) -> Vec<&str>>,
}

/// How a step uses idle cores. Its command always asks for the same number of threads, and only a
/// jobserver limits how many of them run. So the number of idle cores cannot affect the outputs.
#[derive(Clone, Copy)]
pub struct Threading {
    pub most: usize,
    /// Part of the warning that the program prints when it is given no jobserver.
    pub no_jobserver_warning: &'static str,
}

/// When a step's earlier result can stand in for running it.
#[derive(Clone, Copy, PartialEq)]
pub enum Reuse {
    /// The step reads the sources, or takes less time than restoring its outputs would.
    Never,
    /// When its command and the bytes of its inputs are the same.
    ByInputs,
    /// The step makes the whole unit, so it is cached under the unit's key.
    AsUnit,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub time: Duration,
    /// Peak, in bytes.
    pub memory: u64,
}

impl Cost {
    /// A guess from the size of a unit's sources and the share of the whole compile that a
    /// step takes. Sources with megabytes of template headers take minutes and gigabytes.
    pub fn guess(source_bytes: u64, share: f64) -> Self {
        let seconds = 2.0 + (source_bytes as f64).sqrt() / 12.0;
        let memory = ((200 << 20) + source_bytes * 600).min(4 << 30) as f64 * share.sqrt();
        Self { time: Duration::from_secs_f64(seconds * share), memory: memory as u64 }
    }
}

impl Step {
    /// A step that makes the whole unit with one command.
    pub fn whole(
        stage: &'static str,
        invocation: Invocation,
        unit: &Unit,
        source_bytes: u64,
    ) -> Self {
        Self {
            stage,
            variant: String::new(),
            invocation,
            inputs: Vec::new(),
            outputs: unit.outputs.clone(),
            depfile: Some(unit.depfile()),
            reuse: Reuse::AsUnit,
            guess: Cost::guess(source_bytes, 1.0),
            threading: None,
            preprocessed: None,
            stamped_files: None,
        }
    }

    /// A step that only preprocesses, and lists what it read. `variant` also names its files.
    pub fn preprocess(
        variant: String,
        compiler: Invocation,
        unit: &Unit,
        source_bytes: u64,
    ) -> Self {
        let (depfile, text) =
            (format!("{}/{variant}.d", unit.dir), format!("{}/{variant}.ii", unit.dir));
        let invocation = compiler.args(["-E", "-w", "-MD", "-MF", &depfile, "-o", &text]);
        Self {
            variant,
            outputs: vec![text.clone()],
            preprocessed: Some(text),
            depfile: Some(depfile),
            reuse: Reuse::Never,
            guess: Cost::guess(source_bytes, 0.05),
            ..Self::whole("preprocess", invocation, unit, source_bytes)
        }
    }

    pub fn label(&self) -> String {
        format!("{} {}", self.stage, self.variant).trim_end().to_owned()
    }
}

impl<'a> Unit<'a> {
    /// A unit with no steps and no outputs yet.
    pub fn new(
        sandbox: &'a Sandbox<'a>,
        toolchain: &'a Toolchain,
        name: String,
        rules: Fingerprint,
        target: &Target,
    ) -> Self {
        // The id differs between operators and crates that share a file name. It is the same in every checkout.
        let id = fingerprint(format!("{}\n{name}", sandbox.owner)).to_hex();
        let dir = format!("{SCRATCH}/{}", &id[..16]);
        let mut key_inputs = KeyInputs::of("unit").with("opsmith", rules).with("unit", &dir);
        key_inputs.add("target", &target.triple);
        key_inputs.extend(&toolchain.identity);
        Self {
            sandbox,
            toolchain,
            rules,
            more_include_roots: Vec::new(),
            records_file_times: false,
            is_msvc: target.is_msvc(),
            user_flags: toolchain.user_flags.clone(),
            cpp_compiler: None,
            outputs: Vec::new(),
            name,
            source: None,
            dir,
            key_inputs,
            by_hand: Invocation::default(),
            compiler: Box::new(Recipe::default()),
        }
    }

    /// Adds an output that is named after `stem`, and returns its path.
    pub fn add_output(&mut self, stem: &str, extension: &str) -> String {
        let path = format!("{}/{}-{}.{extension}", self.dir, identifier(stem), &self.id()[..8]);
        self.outputs.push(path.clone());
        path
    }

    pub fn add_flags(&mut self, flags: &[String]) {
        self.key_inputs.add_each("flags", flags);
        self.key_inputs.extend(&processor_if_native(flags));
    }

    /// Sixteen hexadecimal digits.
    pub fn id(&self) -> &str {
        &self.dir[SCRATCH.len() + 1..]
    }

    pub fn depfile(&self) -> String {
        format!("{}/reads.d", self.dir)
    }
}

//! What the rest of the library asks of a back end.

#![allow(unused_variables, reason = "a default method ignores the arguments that others need")]

use std::path::{Path, PathBuf};

use super::{Backend, Job};
use crate::bindings::check::front_end::FrontEnd;
use crate::bindings::stand_ins::StandIns;
use crate::bundle::{Bundle, Manifest};
use crate::cargo::Target;
use crate::emit::directives::{Directives, Linkage};
use crate::emit::receipt::{Kernel, Receipt};
use crate::engine::toolchain::Toolchain;
use crate::engine::unit::Unit;
use crate::plan::key::Keys;
use crate::plan::{Library, Operator, Reserved, SourcePath, Supported};
use crate::product::{Embedded, Layout, Product};
use crate::resolve::choice::Alternatives;
use crate::resolve::conditions::{Gpu, Settled};
use crate::resolve::decision::Decider;
use crate::resolve::host::Language;
use crate::resolve::machine::{ChosenBy, Machine};
use crate::resolve::resolver::{CandidateRejection, HostProfile, Needs, Verdict};
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::process::Invocation;

/// The facts about a back end that never change.
pub struct Description {
    /// Its own keys in an operator's table.
    pub keys: Keys,
    /// Those of `keys` that a `when` block may set too. Units read them from `Job::settings`.
    pub conditional_keys: Keys,
    /// The flags of its compiler that a plan may not pass.
    pub reserved_flags: Reserved,
    /// The extensions of the sources that it takes.
    pub extensions: &'static [&'static str],
    /// Whether it compiles each source to a file. If not, [`Builder::embed`] makes one program of all.
    pub compiles_sources: bool,
    /// Whether its code is for particular GPU architectures.
    pub has_architectures: bool,
    /// False if it needs a Cargo feature of opsmith's that is off.
    pub is_enabled: bool,
    /// The headers that stand in for its toolkit's when bindings are generated.
    pub stand_ins: &'static StandIns,
    /// The stand-in header that declares what its compiler includes in every source.
    pub prelude: &'static str,
    /// Its source code that decides what a unit comes to. This is part of cache keys.
    pub rules: &'static str,
}

impl Description {
    /// For a back end to start from.
    pub const USUAL: Self = Self {
        keys: &[],
        conditional_keys: &[],
        reserved_flags: Reserved::NONE,
        extensions: &[],
        compiles_sources: true,
        has_architectures: false,
        is_enabled: true,
        stand_ins: &StandIns::NONE,
        prelude: "c.h",
        rules: "",
    };
}

/// The GPUs that one operator is built for.
#[derive(Default)]
pub struct Gpus {
    pub built: Vec<Gpu>,
    /// Those that were selected, and that the operator does not support.
    pub left_out: Vec<String>,
    pub chosen_by: Option<ChosenBy>,
    /// Says which entries of a fallback list the toolkit cannot build, if any.
    pub skipped_note: Option<String>,
}

/// A back end. The methods stand in the order in which a build calls them.
pub trait Builder: Sync {
    fn description(&self) -> &'static Description;

    // Reading the plan.

    /// Checks what the declarations of its keys cannot express. This is called for operators of
    /// every back end, because `[defaults]` can give any operator these keys.
    fn check_settings(&self, operator: &Operator) -> Result<()> {
        Ok(())
    }

    /// The usual spelling of an entry in a list of architectures. `None` if it is not this back end's.
    fn read_architecture(&self, entry: &str) -> Option<Result<String>> {
        None
    }

    /// The extensions that the sources of `operator` may have.
    fn extensions(&self, operator: &Operator) -> &'static [&'static str] {
        self.description().extensions
    }

    /// The names and texts of headers that exist only in the plan.
    fn headers_in_plan(&self, operator: &Operator) -> Result<Vec<(SourcePath, String)>> {
        Ok(Vec::new())
    }

    // Looking at the machine.

    /// Starts slow probes early, while the lock is being verified.
    fn warm_up(&self, machine: &Machine) {}

    /// Adds to `host` what `module`'s candidates are judged by. Says whether its tools are there.
    fn probe(
        &self,
        module: &mut Alternatives,
        machine: &Machine,
        host: &mut HostProfile,
    ) -> Result<bool> {
        Ok(self.description().is_enabled)
    }

    /// What this machine has of `subject`, such as `gpus`. See [`Machine::depend_on`].
    fn detect(&self, subject: &str, machine: &Machine) -> Vec<String> {
        Vec::new()
    }

    /// Its toolchain, if this build has looked at one.
    fn toolchain<'m>(&self, machine: &'m Machine) -> Option<&'m Toolchain> {
        None
    }

    /// The variable that adds flags to its compiler beyond those of the plan, if one is set.
    fn variable_with_flags(&self, env: &Env) -> Option<&'static str> {
        None
    }

    // Judging candidates. These are pure functions.

    /// Records in `host` the variable that names its GPUs.
    fn set_named_by(&self, host: &mut HostProfile, variable: Option<String>) {}

    fn named_by<'h>(&self, host: &'h HostProfile) -> Option<&'h str> {
        None
    }

    /// How many of the selected GPUs an operator supports.
    fn gpus_served(&self, needs: &Needs, host: &HostProfile) -> usize {
        0
    }

    /// Adds its reasons against a bundle with `manifest`, or against a build from source.
    fn judge(
        &self,
        verdict: &mut Verdict,
        needs: &Needs,
        manifest: Option<&Manifest>,
        alternatives: &[Backend],
        host: &HostProfile,
    ) {
    }

    /// The whole error, with remedies, for one of its reasons against building `operator`.
    fn explain(
        &self,
        reason: &CandidateRejection,
        operator: &Operator,
        host: &HostProfile,
        machine: &Machine,
    ) -> Option<Error> {
        None
    }

    // Building from source.

    /// Chooses the GPUs to build `operator` for, and records them and the toolkit in `manifest`.
    fn choose_gpus(
        &self,
        decider: &Decider,
        operator: &Operator,
        module: &Alternatives,
        manifest: &mut Manifest,
    ) -> Result<Gpus> {
        Ok(Gpus::default())
    }

    /// Whether a `when.arch` test holds for one of its GPUs.
    fn is_among(&self, gpu: &Gpu, set: &Supported) -> bool {
        false
    }

    fn uses_cpp(&self, settled: &Settled) -> bool {
        true
    }

    /// The language of a source that goes to the host compiler.
    fn host_language(&self, job: Job, source: &SourcePath) -> Option<Language> {
        Language::of(source)
    }

    /// The unit that compiles one source for `gpus`.
    fn unit<'a>(&self, job: Job<'a>, source: &SourcePath, gpus: &[Gpu]) -> Result<Unit<'a>> {
        Err(Error::new(format!("the {} back end cannot compile {source}", job.operator.backend)))
    }

    /// What checks `source` against the bindings. `compiler` has the flags of the source's unit.
    fn front_end<'a>(
        &self,
        job: Job<'a>,
        source: &SourcePath,
        compiler: Invocation,
    ) -> Option<Box<dyn FrontEnd + 'a>> {
        None
    }

    /// The operator's one program, whose files belong in `dir`, and a unit that checks it.
    fn embed<'a>(
        &self,
        job: Job<'a>,
        dir: &Path,
        is_skipped: bool,
    ) -> Result<(Embedded, Option<Unit<'a>>)> {
        Ok((Embedded::default(), None))
    }

    /// A further unit that needs the outputs of `units`, such as a device link.
    fn joining_unit<'a>(&self, job: Job<'a>, units: &[Unit]) -> Result<Option<Unit<'a>>> {
        Ok(None)
    }

    /// The names of the kernels in a GPU module, from the unit that made it or else from its source.
    fn kernel_names(
        &self,
        job: Job,
        source: &SourcePath,
        unit: Option<&Unit>,
    ) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// The part of a compiler's log that is meant for the user.
    fn warnings_in(&self, log: &str) -> String {
        log.to_owned()
    }

    /// What a compiler's log says that each kernel uses.
    fn kernels_in(&self, log: &str) -> Vec<Kernel> {
        Vec::new()
    }

    // Bundles.

    /// Adds its runtime to a bundle's `members` if `carries_runtime`, and completes `manifest`.
    fn pack(
        &self,
        product: &Product,
        carries_runtime: bool,
        machine: &Machine,
        manifest: &mut Manifest,
        members: &mut Vec<(String, Vec<u8>)>,
    ) -> Result<()> {
        Ok(())
    }

    /// Takes from `bundle` what [`Self::pack`] added.
    fn unpack(
        &self,
        bundle: &Bundle,
        product: &mut Product,
        layout: &Layout,
        target: &Target,
    ) -> Result<()> {
        Ok(())
    }

    // Linking.

    /// A static library of which the operator needs its own copy. `last_object_names` tells whether
    /// the operator's last object has a symbol that contains some text.
    fn private_library(
        &self,
        product: &Product,
        last_object_names: &dyn Fn(&str) -> bool,
        machine: &Machine,
    ) -> Result<Option<PathBuf>> {
        Ok(None)
    }

    /// Links one entry of an operator's `link`.
    fn link_library(
        &self,
        library: &Library,
        layout: &Layout,
        machine: &Machine,
        out: &mut Directives,
    ) -> Result<()> {
        out.link(Linkage::Shared, library);
        Ok(())
    }

    /// Links the runtime that its own among the crate's `products` call. There is at least one.
    fn link_runtime(
        &self,
        products: &[&Product],
        layout: &Layout,
        machine: &Machine,
        out: &mut Directives,
    ) -> Result<()> {
        Ok(())
    }

    // Reporting.

    /// Says if this machine could not run a product.
    fn warning(&self, product: &Product, machine: &Machine) -> Result<Option<String>> {
        Ok(None)
    }

    /// Adds what it knows of the machine to the receipt.
    fn describe(&self, machine: &Machine, receipt: &mut Receipt) {}
}

//! Reads and checks ferrum's locked plans (schema 3), and translates them to opsmith's plans.

use std::collections::BTreeSet;
use std::path::Path;

use opsmith::tool::{
    Change, Difference, SourcePath, count, difference_table, fail_with_all, files, identifier,
    inline, quoted, quoted_list,
};
use opsmith::{Digest, Error, Result};
use serde::{Deserialize, Serialize};

const SCHEMA_VERSION: u64 = 3;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    #[serde(rename = "schema_version")]
    _schema_version: u64,
    operator: String,
    source_package: SourcePackage,
    upstream_sources: Vec<Upstream>,
    translation_units: Vec<FileLock>,
    headers: Vec<FileLock>,
    dependency_closures: Vec<Closure>,
    include_dirs: Vec<String>,
    defines: Vec<String>,
    nvcc_policy: Policy,
    architecture: Architecture,
    archive_file: String,
}

#[derive(Deserialize)]
struct SourcePackage {
    sha256: Digest,
}

#[derive(Deserialize, Serialize)]
struct Upstream {
    repository: String,
    revision: String,
    license: String,
}

#[derive(Deserialize, Serialize, PartialEq, Eq, PartialOrd, Ord)]
struct FileLock {
    path: String,
    sha256: Digest,
}

#[derive(Deserialize)]
struct Closure {
    translation_unit: String,
    headers: Vec<FileLock>,
    closure_sha256: Digest,
}

/// The JSON that `closure_sha256` is the digest of. The order of the fields matters.
#[derive(Serialize)]
struct HashedClosure<'a> {
    translation_unit: Option<&'a FileLock>,
    headers: &'a [FileLock],
}

/// The JSON that `source_package.sha256` is the digest of. The order of the fields matters.
#[derive(Serialize)]
struct HashedSources<'a> {
    operator: &'a str,
    upstream_sources: &'a [Upstream],
    translation_units: &'a [FileLock],
    headers: &'a [FileLock],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Policy {
    cpp_standard: String,
    optimization: Optimization,
    use_fast_math: bool,
    relaxed_constexpr: bool,
    extended_lambda: bool,
    /// Ignored: opsmith's host code is always position independent, which links anywhere.
    #[serde(rename = "host_position_independent_code")]
    _position_independent: bool,
    host_default_visibility: bool,
    #[serde(default)]
    host_msvc_standard_cplusplus: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Optimization {
    O0,
    O1,
    O2,
    O3,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Architecture {
    DeviceComputeCapability,
    Compute80Ptx,
    Compute80PtxWithSm120Native,
    Sm120ArchitectureSpecific,
}

impl Plan {
    pub fn load(path: &Path) -> Result<Self> {
        let unreadable = |cause: String| {
            Error::new(format!("{} is not a ferrum plan: {cause}", path.display()))
                .help(format!("give a locked plan of schema {SCHEMA_VERSION}, as ferrum wrote it"))
        };
        let text = files::read_text(path)?;
        let json: serde_json::Value =
            serde_json::from_str(&text).map_err(|cause| unreadable(cause.to_string()))?;
        if json["schema_version"] != SCHEMA_VERSION {
            return Err(unreadable(format!("its schema_version is {}", json["schema_version"])));
        }
        serde_json::from_str(&text).map_err(|cause| unreadable(cause.to_string()))
    }

    /// The operator's name in opsmith's plan, which is the last part of ferrum's dotted name.
    pub fn name(&self) -> String {
        identifier(self.operator.rsplit('.').next().unwrap_or_default())
    }

    /// Every file that the plan locks.
    pub fn paths(&self) -> Result<BTreeSet<SourcePath>> {
        self.files().iter().map(|file| file.source_path()).collect()
    }

    fn files(&self) -> BTreeSet<&FileLock> {
        let closures = self.dependency_closures.iter().flat_map(|closure| &closure.headers);
        self.translation_units.iter().chain(&self.headers).chain(closures).collect()
    }

    /// Checks that the plan's digests match its lists of files, and that the files under `root`
    /// match their hashes.
    pub fn check(&self, root: &Path) -> Result<()> {
        fail_with_all(
            [self.check_digests(), self.check_files(root)].into_iter().filter_map(Result::err),
        )
    }

    fn check_digests(&self) -> Result<()> {
        let Self { operator, upstream_sources, translation_units, headers, .. } = self;
        let sources = HashedSources { operator, upstream_sources, translation_units, headers };
        let whole =
            ("source_package.sha256".to_owned(), self.source_package.sha256, digest(&sources));
        let closures = self.dependency_closures.iter().map(|closure| {
            let Closure { translation_unit: path, headers, closure_sha256 } = closure;
            let translation_unit = translation_units.iter().find(|unit| unit.path == *path);
            let hashed = HashedClosure { translation_unit, headers };
            (format!("closure_sha256 of {path}"), *closure_sha256, digest(&hashed))
        });
        let wrong =
            [whole].into_iter().chain(closures).filter(|(_, stated, actual)| stated != actual);
        let lines: Vec<_> = wrong
            .map(|(name, stated, actual)| {
                format!(
                    "{name} is {}, but the listed files give {}",
                    stated.short(),
                    actual.short()
                )
            })
            .collect();
        if lines.is_empty() {
            return Ok(());
        }
        Err(Error::new(format!("the plan of `{operator}` was changed after it was locked"))
            .details(lines)
            .help("copy the plan again from the original ferrum package"))
    }

    fn check_files(&self, root: &Path) -> Result<()> {
        let (all, mut differences) = (self.files(), Vec::new());
        for file in &all {
            let path = root.join(file.source_path()?.relative());
            let bytes = path.is_file().then(|| files::read(&path)).transpose()?;
            let difference = match bytes.map(Digest::of) {
                None => Difference::new(Change::Missing, &file.path, ""),
                Some(found) if found == file.sha256 => continue,
                Some(found) => Difference::changed(&file.path, file.sha256, found),
            };
            let users = self.dependency_closures.iter().filter(|each| each.headers.contains(file));
            let units = users.map(|each| each.translation_unit.parse()).collect::<Result<_>>()?;
            differences.push(Difference { units, ..difference });
        }
        if differences.is_empty() {
            return Ok(());
        }
        let (drifted, all) = (differences.len(), count(all.len(), "file"));
        Err(Error::new(format!("{drifted} of {all} drifted from the plan of `{}`", self.operator))
            .details(difference_table(&differences))
            .help("put the locked versions of these files in the package, then import again")
            .help("or run `cargo opsmith init` to lock the files as they are"))
    }

    /// The plan as an `[operator.NAME]` table. `unreached` are the headers that no `#include`
    /// line names.
    pub fn to_toml(&self, unreached: &[SourcePath]) -> String {
        let policy = &self.nvcc_policy;
        let upstream = self.upstream_sources.iter().map(|source| {
            let Upstream { repository, revision, license } = source;
            let fields = [("repository", repository), ("revision", revision), ("license", license)];
            format!("\n    {},\n", inline(fields.map(|(key, value)| (key, quoted(value)))))
        });
        let supported: &[&str] = match self.architecture {
            Architecture::DeviceComputeCapability => &[],
            Architecture::Compute80Ptx => &["80-virtual"],
            Architecture::Compute80PtxWithSm120Native => &["80-virtual", "120-real"],
            Architecture::Sm120ArchitectureSpecific => &["120a"],
        };
        let visibility = policy.host_default_visibility.then_some("-fvisibility=default");
        let entries = [
            ("sources", quoted_list(self.translation_units.iter().map(|unit| &unit.path))),
            ("headers", quoted_list(unreached)),
            ("include_dirs", quoted_list(&self.include_dirs)),
            ("defines", quoted_list(&self.defines)),
            ("archive_file", quoted(&self.archive_file)),
            ("upstream", format!("[{}]", upstream.collect::<String>().replace("\n\n", "\n"))),
            ("architecture.supported", quoted_list(supported)),
            ("nvcc.std", quoted(policy.cpp_standard.replacen("cpp", "c++", 1))),
            ("nvcc.optimization", (policy.optimization as u8).to_string()),
            ("nvcc.fast_math", policy.use_fast_math.to_string()),
            ("nvcc.relaxed_constexpr", policy.relaxed_constexpr.to_string()),
            ("nvcc.extended_lambda", policy.extended_lambda.to_string()),
            ("nvcc.host_flags", quoted_list(visibility)),
        ];
        let name = self.name();
        let mut text = format!("\n[operator.{name}]\n");
        for (key, value) in entries.iter().filter(|(_, value)| value != "[]" && value != "false") {
            text += &format!("{key} = {value}\n");
        }
        if policy.host_msvc_standard_cplusplus {
            let flags = quoted_list(["--forward-unknown-to-host-compiler", "-Zc:__cplusplus"]);
            text +=
                &format!("\n[[operator.{name}.when]]\ntarget_env = \"msvc\"\nflags = {flags}\n");
        }
        text
    }
}

impl FileLock {
    fn source_path(&self) -> Result<SourcePath> {
        self.path.parse()
    }
}

/// The SHA-256 of compact JSON.
fn digest(value: &impl Serialize) -> Digest {
    Digest::of(serde_json::to_string(value).unwrap_or_default())
}

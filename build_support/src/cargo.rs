//! What Cargo tells a build script: the package, and the target that it is built for.

use std::path::PathBuf;

use crate::sys::collections::Set;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};

#[derive(Clone)]
pub struct Package {
    pub name: String,
    /// The folder of the plan.
    pub root: PathBuf,
}

impl Package {
    pub fn from_cargo(env: &Env) -> Result<Self> {
        let name = from_cargo(env, "CARGO_PKG_NAME")?;
        Ok(Self { name, root: from_cargo(env, "CARGO_MANIFEST_DIR")?.into() })
    }
}

#[derive(Clone, Default)]
pub struct Target {
    pub triple: String,
    /// The triple of the machine that builds.
    pub host: String,
    pub os: String,
    pub env: String,
    pub arch: String,
    pub static_crt: bool,
    /// The value of `cfg(target_feature)`, separated by commas.
    target_features: String,
    /// The variables of the enabled features, such as `CARGO_FEATURE_FP8`.
    features: Set<String>,
}

impl Target {
    pub fn from_cargo(env: &Env) -> Result<Self> {
        let optional = |name| from_cargo(env, name).unwrap_or_default();
        let features = env.names().filter(|name| name.starts_with("CARGO_FEATURE_"));
        Ok(Self {
            triple: from_cargo(env, "TARGET")?,
            host: from_cargo(env, "HOST")?,
            os: from_cargo(env, "CARGO_CFG_TARGET_OS")?,
            env: optional("CARGO_CFG_TARGET_ENV"),
            arch: from_cargo(env, "CARGO_CFG_TARGET_ARCH")?,
            static_crt: optional("CARGO_CFG_TARGET_FEATURE").split(',').any(|f| f == "crt-static"),
            target_features: optional("CARGO_CFG_TARGET_FEATURE"),
            features: Set::from_iter(features.map(str::to_owned)),
        })
    }

    pub fn is_cross(&self) -> bool {
        self.triple != self.host
    }

    /// Whether the target has another kind of processor than the build machine has.
    pub fn is_foreign(&self) -> bool {
        self.triple.split('-').next() != self.host.split('-').next()
    }

    pub fn is_msvc(&self) -> bool {
        self.env == "msvc"
    }

    pub fn has_target_feature(&self, feature: &str) -> bool {
        self.target_features.split(',').any(|enabled| enabled == feature)
    }

    pub fn has_feature(&self, feature: &str) -> bool {
        self.features.contains(&feature_variable(feature))
    }

    /// The file name of the static library `name`.
    pub fn static_library(&self, name: &str) -> String {
        if self.is_msvc() { format!("{name}.lib") } else { format!("lib{name}.a") }
    }
}

/// The variable by which Cargo tells a build script that `feature` is enabled.
pub fn feature_variable(feature: &str) -> String {
    format!("CARGO_FEATURE_{}", feature.to_uppercase().replace('-', "_"))
}

/// A variable that Cargo sets for every build script.
pub fn from_cargo(env: &Env, name: &str) -> Result<String> {
    let value = env.unwatched(name).ok_or_else(|| {
        Error::new(format!("{name} is not set"))
            .help("call opsmith from a build script that Cargo runs")
    })?;
    match value.to_str() {
        Some(text) if !text.contains('\n') => Ok(text.to_owned()),
        _ => Err(Error::new(format!("{name}={value:?} cannot be named in a Cargo directive"))
            .help("use a folder whose path is UTF-8 and has no line break")),
    }
}

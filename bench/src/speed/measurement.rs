//! One timed build, and the JSON-lines file that collects them.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::contender::Contender;
use crate::{files, kit};

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub machine: String,
    pub workload: String,
    pub case: String,
    pub cores: usize,
    pub contender: Contender,
    /// The other revision of opsmith that ran, if one did.
    pub baseline: Option<String>,
    pub seconds: f64,
    /// CPU time of the script's child processes. sccache's server is not one of them.
    pub compiler_seconds: f64,
    /// A digest of the kernels' instructions.
    pub machine_code: String,
    /// The number that a kernel edit wrote: machine code is comparable only where it is the same.
    pub kernel_edit: Option<u32>,
}

impl Measurement {
    /// The contender's name, with the revision of a baseline.
    pub fn name(&self) -> String {
        kit::at_baseline(self.contender.name(), self.baseline.as_deref())
    }

    pub fn append_to(&self, path: &Path) -> Result<()> {
        files::create_parent(path)?;
        let line = serde_json::to_string(self)? + "\n";
        OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .and_then(|mut file| file.write_all(line.as_bytes()))
            .with_context(|| format!("cannot append to {}", path.display()))
    }

    pub fn read_all(path: &Path) -> Result<Vec<Self>> {
        serde_json::Deserializer::from_slice(&files::read(path)?)
            .into_iter()
            .collect::<Result<_, _>>()
            .with_context(|| format!("cannot parse {}", path.display()))
    }
}

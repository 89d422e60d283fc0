//! The parts of opsmith's receipt that the checks read. `cargo opsmith explain` prints the same.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use opsmith::tool::NvccCall;
use serde::Deserialize;

use crate::files;

#[derive(Deserialize)]
pub struct Receipt {
    pub operators: Vec<Operator>,
}

#[derive(Deserialize)]
pub struct Operator {
    pub module: String,
    pub archive: Option<PathBuf>,
    pub modules: Vec<PathBuf>,
    pub units: Vec<Unit>,
}

#[derive(Deserialize)]
pub struct Unit {
    command: Vec<String>,
    /// Why opsmith ran plain nvcc and not its stages, if it did.
    pub plain_because: Option<String>,
}

impl Receipt {
    pub fn read(out_dir: &Path) -> Result<Self> {
        Self::parse(&files::read_text(&out_dir.join("opsmith-receipt.json"))?)
    }

    pub fn parse(json: &str) -> Result<Self> {
        serde_json::from_str(json).context("cannot parse opsmith's receipt")
    }
}

impl Operator {
    /// Its archive, or its modules.
    pub fn products(&self) -> impl Iterator<Item = &PathBuf> {
        self.archive.iter().chain(&self.modules)
    }
}

impl Unit {
    /// The one nvcc call that compiles the same thing.
    pub fn plain_call(&self) -> Result<NvccCall> {
        let mut calls = NvccCall::parse(self.command.iter().skip(1).map(String::as_str));
        calls.pop().context("nvcc was given no source")
    }
}

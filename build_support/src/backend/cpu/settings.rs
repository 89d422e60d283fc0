//! `cc.*`: how C and C++ sources are compiled.

use crate::backend::cuda::settings::NvccPolicy;
use crate::plan::{Flags, Operator, Standard, read_optimization};
use crate::sys::document::{Node, Table};
use crate::sys::error::Result;

pub const KEYS: &[&str] = &["std", "optimization", "flags"];

/// For C and C++ sources, and for the `cpu` and `rocm` back ends.
#[derive(Clone, Debug)]
pub struct CcPolicy {
    pub std: Standard,
    pub optimization: u8,
    pub flags: Flags,
}

impl CcPolicy {
    /// Host sources share headers with device sources, so nvcc's settings are the defaults.
    pub fn read(table: Table, nvcc: &NvccPolicy) -> Result<Self> {
        Ok(Self {
            std: table.optional("std", Node::parsed)?.unwrap_or(nvcc.std),
            optimization: table
                .optional("optimization", read_optimization)?
                .unwrap_or(nvcc.optimization),
            flags: Flags::read(table, "flags")?,
        })
    }
}

impl Operator {
    pub fn cc(&self) -> &CcPolicy {
        self.policy()
    }
}

//! `opencl.*`: how an OpenCL program is put together and checked.

use crate::plan::Flags;
use crate::plan::SourcePath;
use crate::sys::document::{Node, Table};
use crate::sys::error::Result;
use crate::sys::text::words;

pub(super) const KEYS: &[&str] = &["std", "flags", "headers", "check"];

words! {
    pub enum OpenclStandard {
        V1_1 = "CL1.1",
        V1_2 = "CL1.2",
        V2_0 = "CL2.0",
        V3_0 = "CL3.0",
    }
}

#[derive(Clone, Debug)]
pub struct OpenclPolicy {
    pub std: OpenclStandard,
    pub flags: Flags,
    /// The name and text of each header that exists only in memory.
    pub headers: Vec<(SourcePath, String)>,
    /// Whether a compiler checks the program at build time, if there is one.
    pub check: bool,
}

impl OpenclPolicy {
    pub(super) fn read(table: Table) -> Result<Self> {
        let mut headers = Vec::new();
        for (name, node) in table.entries("headers")? {
            let text = node.string().map_err(|error| {
                error.help("quote the header's name, as in `opencl.headers.\"config.h\" = \"…\"`")
            })?;
            headers.push((name.parse().map_err(|error| node.locate(error))?, text));
        }
        Ok(Self {
            std: table.optional("std", Node::parsed)?.unwrap_or(OpenclStandard::V1_2),
            flags: Flags::read(table, "flags")?,
            headers,
            check: table.optional("check", Node::boolean)?.unwrap_or(true),
        })
    }
}

//! `nvcc.*` and `cudart`.

use crate::backend::Backend;
use crate::plan::{Flags, Operator, Output, Standard, read_optimization};
use crate::sys::document::{Node, Table, inline, quoted, quoted_list};
use crate::sys::error::Result;
use crate::sys::text::words;

const KEYS: &[&str] = &[
    "std",
    "optimization",
    "fast_math",
    "relaxed_constexpr",
    "extended_lambda",
    "lineinfo",
    "debug",
    "rdc",
    "split_compile",
    "default_stream",
    "flags",
    "host_flags",
];

words! {
    pub enum Cudart {
        Static = "static",
        Shared = "shared",
        None = "none",
    }
}

words! {
    pub enum DefaultStream {
        Legacy = "legacy",
        PerThread = "per-thread",
    }
}

#[derive(Clone, Debug)]
pub struct NvccPolicy {
    pub std: Standard,
    pub optimization: u8,
    pub fast_math: bool,
    pub relaxed_constexpr: bool,
    pub extended_lambda: bool,
    pub lineinfo: bool,
    pub debug: bool,
    pub rdc: bool,
    pub split_compile: bool,
    pub default_stream: DefaultStream,
    pub flags: Flags,
    pub host_flags: Flags,
}

impl NvccPolicy {
    fn read(table: Table) -> Result<Self> {
        Ok(Self {
            std: table.optional("std", Node::parsed)?.unwrap_or(Standard(17)),
            optimization: table.optional("optimization", read_optimization)?.unwrap_or(3),
            fast_math: table.flag("fast_math")?,
            relaxed_constexpr: table.flag("relaxed_constexpr")?,
            extended_lambda: table.flag("extended_lambda")?,
            lineinfo: table.flag("lineinfo")?,
            debug: table.flag("debug")?,
            rdc: table.flag("rdc")?,
            split_compile: table.flag("split_compile")?,
            default_stream: table
                .optional("default_stream", Node::parsed)?
                .unwrap_or(DefaultStream::Legacy),
            flags: Flags::read(table, "flags")?,
            host_flags: Flags::read(table, "host_flags")?,
        })
    }

    /// Inline TOML for the lock. Switches that are off stay out, so that adding one outdates no lock.
    fn to_toml(&self) -> String {
        let switches = [
            ("fast_math", self.fast_math),
            ("relaxed_constexpr", self.relaxed_constexpr),
            ("extended_lambda", self.extended_lambda),
            ("lineinfo", self.lineinfo),
            ("debug", self.debug),
            ("rdc", self.rdc),
            ("split_compile", self.split_compile),
        ];
        let lists = [("flags", &self.flags.0), ("host_flags", &self.host_flags.0)];
        let mut entries = vec![
            ("std", quoted(self.std)),
            ("optimization", self.optimization.to_string()),
            ("default_stream", quoted(self.default_stream)),
        ];
        entries.extend(
            switches.iter().filter(|switch| switch.1).map(|(key, on)| (*key, on.to_string())),
        );
        entries.extend(
            lists
                .iter()
                .filter(|list| !list.1.is_empty())
                .map(|(key, list)| (*key, quoted_list(*list))),
        );
        entries.sort();
        inline(entries)
    }
}

pub fn read(table: Table, operator: &mut Operator) -> Result<()> {
    let nvcc = NvccPolicy::read(table.table("nvcc", KEYS)?)?;
    let cudart = table.optional("cudart", Node::parsed)?.unwrap_or(Cudart::Static);
    let (is_ours, is_archive) =
        (operator.backend == Backend::Cuda, operator.output == Output::Archive);
    if !is_archive && !is_ours {
        return Err(operator.refuse(
            table,
            "has an `output` that only the cuda back end makes",
            "remove `output`",
        ));
    }
    if !is_archive && nvcc.rdc {
        return Err(operator.refuse(
            table,
            "has `nvcc.rdc`, which needs an archive to link into",
            "remove `output` or `nvcc.rdc`",
        ));
    }
    operator.settings.remove("nvcc");
    operator.settings.insert("nvcc_policy".into(), nvcc.to_toml());
    operator.add_policy(nvcc);
    operator.add_policy(if is_ours && is_archive { cudart } else { Cudart::None });
    Ok(())
}

impl Operator {
    pub fn nvcc(&self) -> &NvccPolicy {
        self.policy()
    }

    pub fn cudart(&self) -> Cudart {
        *self.policy()
    }
}

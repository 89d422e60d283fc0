//! The only place that speaks to Cargo. Directives are values, printed last.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use crate::plan::Cfg;

#[derive(Default)]
pub struct Directives {
    lines: Vec<String>,
    seen: BTreeSet<String>,
}

/// How a library is linked.
#[derive(Clone, Copy)]
pub enum Linkage {
    Static,
    /// A static library that the linker finds itself, when it makes the program.
    StaticAtTheEnd,
    Shared,
    /// A shared library by its exact file name.
    File,
}

impl Directives {
    pub fn watch(&mut self, path: &Path) {
        self.add("rerun-if-changed", path.display());
    }

    pub fn watch_variable(&mut self, name: &str) {
        self.add("rerun-if-env-changed", name);
    }

    pub fn search(&mut self, dir: &Path) {
        self.add("rustc-link-search", format_args!("native={}", dir.display()));
    }

    pub fn link(&mut self, linkage: Linkage, name: impl Display) {
        let kind = match linkage {
            Linkage::Static => "static",
            Linkage::StaticAtTheEnd => "static:-bundle",
            Linkage::Shared => "dylib",
            Linkage::File => "dylib:+verbatim",
        };
        self.link_as_written(format_args!("{kind}={name}"));
    }

    /// `library` is as rustc's `-l` takes it.
    pub fn link_as_written(&mut self, library: impl Display) {
        self.add("rustc-link-lib", library);
    }

    pub fn set_cfg(&mut self, cfg: &Cfg) {
        self.add("rustc-cfg", cfg);
    }

    pub fn declare_cfg(&mut self, Cfg { name, value }: &Cfg) {
        let values =
            value.as_ref().map(|value| format!(", values(\"{value}\")")).unwrap_or_default();
        self.add("rustc-check-cfg", format_args!("cfg({name}{values})"));
    }

    /// Reaches the build scripts of dependents as `DEP_<LINKS>_<KEY>`.
    pub fn metadata(&mut self, key: &str, value: impl Display) {
        self.add(key, value);
    }

    pub fn warn(&mut self, text: &str) {
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        self.lines.extend(lines.map(|line| format!("cargo:warning={line}")));
    }

    /// A single colon, because Cargo refuses `cargo::` in a package whose `rust-version` is old.
    fn add(&mut self, key: &str, value: impl Display) {
        // A line break would start a directive of the text's choosing.
        let line = format!("cargo:{key}={value}").replace('\n', "\u{fffd}");
        if self.seen.insert(line.clone()) {
            self.lines.push(line);
        }
    }

    pub fn print(&self) -> io::Result<()> {
        io::stdout().write_all((self.lines.join("\n") + "\n").as_bytes())
    }
}

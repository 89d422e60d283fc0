//! The build script's `cargo:` directives. They are collected here, and printed when the build ends.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use crate::plan::Cfg;
use crate::sys::collections::Set;

#[derive(Default)]
pub struct Directives {
    lines: Vec<String>,
    seen: Set<String>,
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
        self.add("rerun-if-changed", &path.display());
    }

    pub fn watch_variable(&mut self, name: &str) {
        self.add("rerun-if-env-changed", &name);
    }

    pub fn search(&mut self, dir: &Path) {
        self.add("rustc-link-search", &format_args!("native={}", dir.display()));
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
        self.add("rustc-link-lib", &library);
    }

    pub fn set_cfg(&mut self, cfg: &Cfg) {
        self.add("rustc-cfg", &cfg);
    }

    pub fn declare_cfg(&mut self, Cfg { name, value }: &Cfg) {
        match value {
            Some(value) => {
                self.add("rustc-check-cfg", &format_args!("cfg({name}, values(\"{value}\"))"))
            }
            None => self.add("rustc-check-cfg", &format_args!("cfg({name})")),
        }
    }

    /// Reaches the build scripts of dependents as `DEP_<LINKS>_<KEY>`.
    pub fn metadata(&mut self, key: &str, value: impl Display) {
        self.add(key, &value);
    }

    pub fn warn(&mut self, text: &str) {
        for line in text.lines() {
            if !line.trim().is_empty() {
                self.lines.push(format!("cargo:warning={line}"));
            }
        }
    }

    /// Directives have a single colon, because Cargo refuses `cargo::` in a package whose `rust-version` is old.
    fn add(&mut self, key: &str, value: &dyn Display) {
        // A line break in a user's text must not start another directive.
        let line = format!("cargo:{key}={value}").replace('\n', "\u{fffd}");
        if self.seen.insert(line.clone()) {
            self.lines.push(line);
        }
    }

    pub fn print(&self) -> io::Result<()> {
        io::stdout().write_all((self.lines.join("\n") + "\n").as_bytes())
    }
}

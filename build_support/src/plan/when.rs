//! `[[operator.NAME.when]]`: settings that hold only for some builds.

use std::fmt;
use std::str::FromStr;

use super::architecture::{ARCHITECTURES, Supported};
use super::compiler::Define;
use super::flags::Flags;
use super::key::{Key, Keys, Kind, Record, STRINGS, choices, keys};
use super::operator::Operator;
use super::path::{Pattern, SourcePath};
use super::settings::compiler_tables;
use super::values::Values;
use crate::backend::Backend;
use crate::sys::document::{Node, quoted_list};
use crate::sys::error::{Error, Result};
use crate::sys::text::is_identifier;
use crate::sys::version::{Range, Version};

keys! { TEST_KEYS:
    /// Holds for these GPU architectures: a range such as >=80, or a list.
    ARCH = "arch": ARCHITECTURES;
    /// Holds for these toolkit versions, such as >=12.8.
    TOOLKIT = "cuda": STRINGS;
    /// Holds for these values of target_os.
    TARGET_OS = "target_os": STRINGS;
    /// Holds for these values of target_env.
    TARGET_ENV = "target_env": STRINGS;
    /// Holds for these values of target_arch.
    TARGET_ARCH = "target_arch": STRINGS;
    /// Holds when one of these target features is enabled, such as avx2.
    TARGET_FEATURE = "target_feature": STRINGS;
    /// Holds for the sources that match one of these paths or globs.
    FILES = "files": STRINGS;
    /// Holds when one of these Cargo features is enabled.
    FEATURE = "feature": STRINGS;
}

// An operator's own table has these keys too.
keys! { pub(super) EFFECT_KEYS:
    /// Paths or globs of the sources. One that matches nothing is an error.
    SOURCES = "sources": STRINGS;
    /// Paths or globs of sources to leave out.
    EXCLUDE = "exclude": STRINGS;
    /// Macros, as NAME or NAME=VALUE.
    DEFINES = "defines": STRINGS, owns: "D", record: Record::Computed(record_defines);
    /// Include folders in search order. @NAME/dir is inside the tree NAME.
    INCLUDE_DIRS = "include_dirs": STRINGS, owns: "I isystem iquote idirafter",
        record: Record::Computed(|operator| quoted_list(&operator.include_dirs));
    /// Further libraries to link, such as cublas.
    LINK = "link": STRINGS;
    /// Rust cfgs to set, as name or name="value".
    CFG = "cfg": STRINGS;
}

keys! { BLOCK_KEYS:
    /// Further compiler flags.
    FLAGS = "flags": Kind::Flags;
    /// Tests none of which may hold.
    NOT = "not": Kind::Table(&[TEST_KEYS]);
    /// For how many of the selected architectures the arch test must hold.
    MATCH = "match": Match::KIND;
}

/// The keys of back ends that a block may set.
pub(super) fn compiler_keys() -> Vec<Keys> {
    let mut groups = Vec::new();
    for backend in Backend::ALL {
        groups.push(backend.description().conditional_keys);
    }
    groups
}

pub(super) fn all_keys() -> Vec<Keys> {
    [&[TEST_KEYS, EFFECT_KEYS, BLOCK_KEYS], &compiler_keys()[..]].concat()
}

pub(super) fn has_key(name: &str) -> bool {
    all_keys().concat().iter().any(|key| key.name == name)
}

fn record_defines(operator: &Operator) -> String {
    quoted_list(&operator.always.defines)
}

#[derive(Clone)]
pub struct When {
    /// All of these must hold.
    pub tests: Tests,
    /// None of these may hold.
    pub not: Tests,
    pub matching: Option<Match>,
    pub effects: Effects,
    pub include_dirs: Vec<SourcePath>,
    /// The block's tables for compilers, such as `nvcc`.
    pub(super) compiler_tables: Node,
}

choices! {
    pub enum Match {
        Any = "any",
        All = "all",
    }
}

impl When {
    pub(super) fn read(node: &Node) -> Result<Self> {
        let table = Values::of(node);
        let block = Self {
            tests: Tests::read(table)?,
            not: Tests::read(table.table(NOT))?,
            matching: table.optional(MATCH)?,
            effects: Effects::read(table)?,
            include_dirs: read_include_dirs(table)?,
            compiler_tables: compiler_tables(node),
        };
        for key in [SOURCES, EXCLUDE, LINK, CFG] {
            if let (Some(value), true) = (table.get(key), block.tests_files()) {
                let message = format!("`{}` cannot differ from one source to another", key.name);
                let error = Error::new(message).help("move it to a block that has no `files` test");
                return Err(value.locate(error));
            }
        }
        Ok(block)
    }

    /// The values of the keys that back ends let a block set.
    pub fn values(&self) -> Values<'_> {
        Values::of(&self.compiler_tables)
    }

    pub fn tests_files(&self) -> bool {
        !self.tests.files.is_empty() || !self.not.files.is_empty()
    }

    /// Adding sources is the only effect that can apply to some architectures and not to others.
    pub fn only_adds_sources(&self) -> bool {
        let Effects { sources: _, exclude, defines, flags, link, cfg } = &self.effects;
        let lists = exclude.len() + defines.len() + flags.0.len() + link.len() + cfg.len();
        lists + self.include_dirs.len() == 0
            && self.compiler_tables.entries().is_ok_and(|mut tables| tables.next().is_none())
    }
}

pub(super) fn read_include_dirs(table: Values) -> Result<Vec<SourcePath>> {
    let mut dirs = Vec::new();
    for item in table.items(INCLUDE_DIRS) {
        let dir: SourcePath = item.parsed()?;
        dir.check_for_command_line().map_err(|error| item.locate(error))?;
        dirs.push(dir);
    }
    Ok(dirs)
}

/// A test that is absent or empty is skipped. A list holds if any of its entries does.
#[derive(Clone)]
pub struct Tests {
    pub arch: Option<Supported>,
    pub cuda: Vec<Range<Version>>,
    pub target_os: Vec<String>,
    pub target_env: Vec<String>,
    pub target_arch: Vec<String>,
    pub target_feature: Vec<String>,
    pub files: Vec<Pattern>,
    pub feature: Vec<String>,
}

impl Tests {
    fn read(table: Values) -> Result<Self> {
        Ok(Self {
            arch: Supported::read(table.get(ARCH))?,
            cuda: table.list(TOOLKIT)?,
            target_os: read_names(table, TARGET_OS)?,
            target_env: read_names(table, TARGET_ENV)?,
            target_arch: read_names(table, TARGET_ARCH)?,
            target_feature: read_names(table, TARGET_FEATURE)?,
            files: table.list(FILES)?,
            feature: read_names(table, FEATURE)?,
        })
    }
}

fn read_names(table: Values, key: &Key) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for item in table.items(key) {
        if item.text()?.starts_with(['!', '+', '-']) {
            let remedy = "leave out the sign, and negate a test as in `not.target_env = \"msvc\"`";
            return Err(item.expected("a name").help(remedy));
        }
        names.push(item.string()?);
    }
    Ok(names)
}

/// The settings that an operator always has, or that one `when` block adds.
#[derive(Clone)]
pub struct Effects {
    pub sources: Vec<Pattern>,
    pub exclude: Vec<Pattern>,
    pub defines: Vec<Define>,
    pub flags: Flags,
    pub link: Vec<Library>,
    pub cfg: Vec<Cfg>,
}

impl Effects {
    pub(super) fn read(table: Values) -> Result<Self> {
        Ok(Self {
            sources: table.list(SOURCES)?,
            exclude: table.list(EXCLUDE)?,
            defines: table.list(DEFINES)?,
            flags: table.flags(FLAGS),
            link: table.list(LINK)?,
            cfg: table.list(CFG)?,
        })
    }
}

/// A library's name, without `lib` or an extension.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Library(pub String);

impl FromStr for Library {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-+.".contains(c);
        if text.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
            && text.chars().all(is_allowed)
        {
            return Ok(Self(text.to_owned()));
        }
        Err(Error::new(format!("{text:?} is not a library's name"))
            .help("write it as in \"cublas\""))
    }
}

impl fmt::Display for Library {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A Rust `cfg`: `name` or `name="value"`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Cfg {
    /// The part before `=`.
    pub name: String,
    /// The part after `=`, without its quotes.
    pub value: Option<String>,
}

impl FromStr for Cfg {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, value) =
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        let value = value.map(|value| value.trim().trim_matches('"').to_owned());
        let is_plain =
            |value: &String| !value.contains(|c: char| c.is_control() || "\"\\".contains(c));
        if is_identifier(name.trim()) && value.as_ref().is_none_or(is_plain) {
            return Ok(Self { name: name.trim().to_owned(), value });
        }
        Err(Error::new(format!("{text:?} is not a cfg")).help("write `name` or `name=\"value\"`"))
    }
}

impl fmt::Display for Cfg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        match &self.value {
            Some(value) => write!(f, "=\"{value}\""),
            None => Ok(()),
        }
    }
}

//! Says what the flags of one nvcc call are in a plan's terms.

use std::collections::BTreeSet;

use opsmith::tool::{Flags, nvcc_switch, quoted};

/// Flags that change nothing in the code, or that opsmith passes anyway.
const NEEDLESS: &str = "-c -lib -ptx -cubin -fatbin -dw --device-w -v --verbose -t --threads \
    -ccbin -cudart --cudart -m64 -keep --keep -keep-dir --keep-dir -MD -MMD -MP -MF -MT";
const NEEDLESS_FOR_HOST: [&str; 3] = ["-fPIC", "-fpic", "-m64"];

/// A key of an operator, with its value or with part of its list.
#[derive(Clone, PartialEq)]
pub struct Setting {
    pub key: String,
    pub value: Value,
}

#[derive(Clone, PartialEq)]
pub enum Value {
    /// In TOML.
    Single(String),
    Items(Vec<String>),
}

impl Setting {
    pub fn single(key: &str, toml: impl ToString) -> Self {
        Self { key: key.to_owned(), value: Value::Single(toml.to_string()) }
    }

    pub fn items(key: &str, items: impl Into<Vec<String>>) -> Self {
        Self { key: key.to_owned(), value: Value::Items(items.into()) }
    }
}

#[derive(Default)]
pub struct Meaning {
    pub settings: Vec<Setting>,
    /// As nvcc got them.
    pub include_dirs: Vec<String>,
    /// Such as `90a`.
    pub architectures: BTreeSet<String>,
    /// The flags that a plan cannot hold, each with the reason.
    pub refused: Vec<String>,
}

impl Meaning {
    pub fn of(flags: &[String]) -> Self {
        let mut meaning = Self::default();
        flags.iter().for_each(|flag| meaning.read(flag));
        if meaning.settings.contains(&Setting::single("nvcc.debug", true)) {
            meaning.settings.retain(|it| *it != Setting::items("nvcc.flags", ["-g".to_owned()]));
        }
        meaning
    }

    fn read(&mut self, flag: &str) {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        let is_thread_count = flag.strip_prefix("-t").is_some_and(|n| n.parse::<u8>().is_ok());
        match name {
            _ if is_thread_count || NEEDLESS.split_whitespace().any(|it| it == name) => {}
            "-gencode" | "-arch" | "-code" => self.architectures.extend(architectures(value)),
            "--default-stream" => self.choose("nvcc.default_stream", quoted(value), "\"legacy\""),
            "-isystem" => self.include_dirs.extend(split(value)),
            "-Xcompiler" => {
                let lists = split(value);
                for flag in lists.iter().flat_map(|list| list.split_whitespace()) {
                    if !NEEDLESS_FOR_HOST.contains(&flag) && !self.read_common(flag) {
                        self.pass("nvcc.host_flags", flag);
                    }
                }
            }
            _ if self.read_common(flag) => {}
            _ => match nvcc_switch(flag) {
                Some(key) => self.choose(&format!("nvcc.{key}"), value != "false", "false"),
                None => self.pass("nvcc.flags", flag),
            },
        }
    }

    /// Reads `flag` if it is one that nvcc shares with its host compiler.
    fn read_common(&mut self, flag: &str) -> bool {
        if let Some(dirs) = flag.strip_prefix("-I") {
            self.include_dirs.extend(split(dirs));
        } else if let Some(defines) = flag.strip_prefix("-D") {
            split(defines).into_iter().for_each(|it| self.add(Setting::items("defines", [it])));
        } else if let Some(level @ ("0" | "1" | "2" | "3")) = flag.strip_prefix("-O") {
            self.choose("nvcc.optimization", level, "3");
        } else if let Some(standard) = flag.strip_prefix("-std=").filter(|it| it.starts_with("c++"))
        {
            self.choose("nvcc.std", quoted(standard), "\"c++17\"");
        } else {
            return false;
        }
        true
    }

    /// Sets a key that has one value. As for nvcc, the last flag wins.
    fn choose(&mut self, key: &str, toml: impl ToString, default: &str) {
        self.settings.retain(|setting| setting.key != key);
        if toml.to_string() != default {
            self.settings.push(Setting::single(key, toml));
        }
    }

    fn pass(&mut self, key: &str, flag: &str) {
        match Flags::check(flag, false) {
            Ok(()) => self.add(Setting::items(key, [flag.to_owned()])),
            Err(error) => {
                let reason = error.to_string().replace("\nhelp:", ";");
                let reason = reason.trim().trim_start_matches("error: ");
                self.refused.push(format!("the flag `{flag}`: {reason}"));
            }
        }
    }

    fn add(&mut self, setting: Setting) {
        if !self.settings.contains(&setting) {
            self.settings.push(setting);
        }
    }
}

/// The architectures in a value such as `arch=compute_90a,code=sm_90a`.
fn architectures(value: &str) -> impl Iterator<Item = String> {
    let words = value.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names = words.filter_map(|word| word.strip_prefix("sm_").or(word.strip_prefix("compute_")));
    names.map(str::to_owned)
}

/// Splits a flag's value as nvcc does: at commas that are neither escaped nor between quotes.
fn split(value: &str) -> Vec<String> {
    let (mut items, mut item, mut is_quoted) = (Vec::new(), String::new(), false);
    let mut characters = value.chars();
    while let Some(c) = characters.next() {
        is_quoted ^= c == '"';
        match c {
            '\\' => item.extend(characters.next()),
            ',' if !is_quoted => items.push(std::mem::take(&mut item)),
            _ => item.push(c),
        }
    }
    items.push(item);
    items
}

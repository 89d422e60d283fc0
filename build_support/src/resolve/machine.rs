//! The facts about this machine that selection needs. Each is found once, and only if asked for.

use std::any::Any;
use std::sync::{Mutex, OnceLock};

use super::host::{HostCompiler, Language, Runtime};
use crate::backend::Backend;
use crate::cache::Cache;
use crate::cargo::Target;
use crate::engine::toolchain::Toolchain;
use crate::plan::ArchList;
use crate::sys::collections::sort;
use crate::sys::env::Env;
use crate::sys::error::{Error, Result};
use crate::sys::threads::hold;

/// The subject, for [`Machine::depend_on`], of a back end's GPUs.
pub const GPUS: &str = "gpus";

/// The architectures to build for. There is at least one.
#[derive(Clone, Debug)]
pub struct Selected<T> {
    pub entries: Vec<T>,
    pub chosen_by: ChosenBy,
}

/// Where architectures came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ChosenBy {
    Variable(&'static str),
    Present,
    Fallback,
}

impl ChosenBy {
    /// The variable that named the architectures, if one did. No other architecture may then be used.
    pub fn variable(self) -> Option<&'static str> {
        if let Self::Variable(name) = self { Some(name) } else { None }
    }
}

impl std::fmt::Display for ChosenBy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Variable(name) => name,
            Self::Present => "the GPUs present",
            Self::Fallback => "`architecture.fallback`",
        })
    }
}

/// The first architecture variable that names any, and its value.
pub fn named_architectures(env: &Env) -> Result<Option<(&'static str, ArchList)>> {
    for variable in ["OPSMITH_ARCH", "CUDA_COMPUTE_CAP", "CUDAARCHS"] {
        // CMake users set it to `OFF` to name no architecture.
        if variable == "CUDAARCHS" && !env.is_on(variable) {
            continue;
        }
        if let Some(list) = env.parse(variable)?.filter(|list| *list != ArchList::default()) {
            return Ok(Some((variable, list)));
        }
    }
    Ok(None)
}

pub struct Machine<'a> {
    pub env: &'a Env,
    pub target: &'a Target,
    pub cache: &'a Cache,
    /// What each back end has found, in a type of its own.
    findings: [OnceLock<Box<dyn Any + Send + Sync>>; Backend::ALL.len()],
    c: OnceLock<Result<HostCompiler>>,
    cpp: OnceLock<Result<HostCompiler>>,
    runtime: OnceLock<Runtime>,
    hardware: Mutex<Vec<String>>,
}

/// The value in `cell`, which `find` puts there the first time.
pub fn once<T>(cell: &OnceLock<Result<T>>, find: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(find).as_ref().map_err(Error::clone)
}

impl<'a> Machine<'a> {
    pub fn new(env: &'a Env, target: &'a Target, cache: &'a Cache) -> Self {
        Self {
            env,
            target,
            cache,
            findings: [const { OnceLock::new() }; Backend::ALL.len()],
            c: OnceLock::new(),
            cpp: OnceLock::new(),
            runtime: OnceLock::new(),
            hardware: Mutex::default(),
        }
    }

    /// The place where `backend` remembers what it has found.
    pub fn findings<T: Any + Default + Send + Sync>(&self, backend: Backend) -> &T {
        let findings = self.findings[backend as usize].get_or_init(|| Box::new(T::default()));
        findings.downcast_ref().expect("a back end has one type for its findings")
    }

    /// Every toolchain that this build has looked at.
    pub fn toolchains(&self) -> Vec<&Toolchain> {
        let mut toolchains = Vec::new();
        for compiler in [&self.c, &self.cpp] {
            if let Some(Ok(compiler)) = compiler.get() {
                toolchains.push(&compiler.toolchain);
            }
        }
        for backend in Backend::ALL {
            toolchains.extend(backend.builder().toolchain(self));
        }
        toolchains
    }

    pub fn compiler(&self, language: Language) -> Result<&HostCompiler> {
        let cell = if language == Language::C { &self.c } else { &self.cpp };
        once(cell, || HostCompiler::find(language, self.env, self.target, self.cache))
    }

    pub fn runtime(&self) -> Runtime {
        *self.runtime.get_or_init(|| {
            self.compiler(Language::Cpp).map(|cpp| cpp.runtime(self.env)).unwrap_or_default()
        })
    }

    /// Notes that the result depends on what `backend` detects of `subject`.
    pub fn depend_on(&self, backend: Backend, subject: &str) {
        let (mut hardware, name) = (hold(&self.hardware), format!("{backend}-{subject}"));
        if !self.target.is_cross() && !hardware.contains(&name) {
            hardware.push(name);
        }
    }

    /// The hardware that the result depends on, by names such as `cuda-gpus`.
    pub fn hardware(&self) -> Vec<String> {
        hold(&self.hardware).clone()
    }

    /// What this machine has of the hardware `name`, as one word. `None` if no back end knows the name.
    pub fn describe(&self, name: &str) -> Option<String> {
        let (backend, subject) = name.split_once('-')?;
        let found = backend.parse::<Backend>().ok()?.builder().detect(subject, self);
        Some(if found.is_empty() { "none".into() } else { found.join(",") })
    }

    pub fn named(&self) -> Result<Option<(&'static str, ArchList)>> {
        named_architectures(self.env)
    }

    fn has_any_gpu(&self) -> bool {
        Backend::ALL.iter().any(|backend| !backend.builder().detect(GPUS, self).is_empty())
    }

    /// The architectures of one back end: those named, else those `present`, else `fallback`.
    pub fn select<T: Ord>(
        &self,
        fallback: Option<&ArchList>,
        present: impl Fn() -> Vec<T>,
        listed: impl Fn(&ArchList) -> Result<Vec<T>>,
    ) -> Result<Option<Selected<T>>> {
        let selected = |mut entries: Vec<T>, chosen_by| {
            sort(&mut entries);
            entries.dedup();
            (!entries.is_empty()).then_some(Selected { entries, chosen_by })
        };
        let expand = |list: &ArchList| {
            let mut entries = listed(list)?;
            if list.native {
                entries.extend(present());
            }
            Result::Ok(entries)
        };
        if let Some((variable, list)) = self.named()? {
            if list.native && !self.has_any_gpu() {
                return Err(
                    self.no_gpu(format!("{variable} asks for `native`, and no GPU was found"))
                );
            }
            if let Some(named) = selected(expand(&list)?, ChosenBy::Variable(variable)) {
                return Ok(Some(named));
            }
        }
        match (selected(present(), ChosenBy::Present), fallback) {
            (None, Some(list)) => Ok(selected(expand(list)?, ChosenBy::Fallback)),
            (found, _) => Ok(found),
        }
    }
}

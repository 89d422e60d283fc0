//! Makes each operator behave like a shared library of its own. docs/linking.md has the argument.
//!
//! Objects are cached and bundled as they were compiled. Only on their way into an archive do they
//! get new symbol tables, so a new version of a crate compiles nothing again.

mod constructors;
mod elf;
mod exposure;
mod guard;
mod input;
mod rename;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use super::{Layout, Product};
use crate::bindings::Bindings;
use crate::cache::key::KeyInputs;
use crate::cache::{Cache, CacheEntry};
use crate::cargo::Target;
use crate::plan::Library;
use crate::product::static_library::{self, Member};
use crate::resolve::machine::Machine;
use crate::sys::collections::CollectVec;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;
use crate::sys::text::strings;
pub use elf::Processor;
use elf::{HEADER_SIZE, Object};
use input::{Input, read_library, read_objects};
use rename::Definitions;

/// The code that decides the new symbol tables, for cache keys.
const RULES: &str = concat!(
    include_str!("mod.rs"),
    include_str!("constructors.rs"),
    include_str!("elf/mod.rs"),
    include_str!("elf/new_object.rs"),
    include_str!("elf/object.rs"),
    include_str!("elf/table.rs"),
    include_str!("exposure.rs"),
    include_str!("guard.rs"),
    include_str!("input.rs"),
    include_str!("rename.rs"),
    include_str!("../static_library.rs"),
    include_str!("../../sys/ar.rs"),
);

/// The processor, if the target's objects are of a kind that can be isolated.
pub fn processor(target: &Target) -> Option<Processor> {
    let is_other = ["apple", "windows", "cygwin", "uefi", "x32", "ilp32"];
    match target.triple.split('-').next()? {
        _ if is_other.iter().any(|word| target.triple.contains(word)) => None,
        "x86_64" => Some(Processor::X86_64),
        "aarch64" => Some(Processor::Aarch64),
        _ => None,
    }
}

/// Sets apart the symbols of one operator, or of one group that shares state.
#[derive(Clone, Copy, PartialEq)]
struct Tag(u64);

impl Tag {
    fn of(key: Fingerprint) -> Self {
        Self(u64::from_le_bytes(key.as_bytes().as_chunks().0[0]))
    }

    /// Demanglers take what follows a dot for a note, so debuggers still show a C++ name.
    fn private(self, name: &str) -> String {
        format!("{name}.opsmith_{:016x}", self.0)
    }
}

/// A crate's archives without the bodies of their objects. An outline is small enough to cache.
#[derive(Default)]
struct Outline {
    /// A [`static_library::frame`] for each operator. If operators call each other, a last frame
    /// is for the joint archive.
    frames: Vec<Vec<Vec<u8>>>,
    /// For each operator, a line with the private name of each declared symbol that has one.
    link_names: Vec<String>,
}

/// A crate's archives, ready to be written.
pub struct Isolated<'a> {
    inputs: Vec<Input<'a>>,
    outline: Outline,
    joint_archive: PathBuf,
}

/// What all of a crate's operators have in common.
pub struct Isolator<'a> {
    pub package: &'a str,
    pub bindings: &'a Bindings,
    pub layout: &'a Layout,
    pub machine: &'a Machine<'a>,
    /// Whether the archives are for bundles, and so keep the compiler's names.
    pub is_packing: bool,
}

impl<'a> Isolator<'a> {
    /// Works out the archives, and sets each product's `link_names` and `library`.
    pub fn run(&self, products: &mut [Product<'a>], processor: Processor) -> Result<Isolated<'a>> {
        let mut inputs = Vec::new();
        for product in products.iter() {
            if let Some(archive) = &product.archive {
                inputs.push(self.input(product, archive, processor)?);
            }
        }
        let outline =
            if inputs.is_empty() { Outline::default() } else { self.cached(&inputs, processor)? };

        // GNU ld reads each archive once, so no order of several could serve calls in both directions.
        let joint = Library(format!("{}.all", self.package));
        let mut link_names = outline.link_names.iter();
        for product in products {
            if product.archive.is_some()
                && let Some(names) = link_names.next()
            {
                product.link_names = strings(names.lines());
                if outline.frames.len() > inputs.len() {
                    product.library = joint.clone();
                }
            }
        }
        let joint_archive = self.layout.archive(&joint, self.machine.target);
        Ok(Isolated { inputs, outline, joint_archive })
    }

    fn input(
        &self,
        product: &Product<'a>,
        archive: &Path,
        processor: Processor,
    ) -> Result<Input<'a>> {
        let operator = product.operator;
        let mut objects = match product.objects.is_empty() {
            true => read_library(archive)?,
            false => read_objects(&product.objects)?,
        };
        let last_object_names = |text: &str| {
            let Some(last) = objects.last() else { return false };
            let Some(object) = Object::parse(&last.bytes, processor) else { return false };
            object.has_global(&|name| name.contains(text))
        };
        if !self.is_packing
            && let Some(library) = operator.backend.builder().private_library(
                product,
                &last_object_names,
                self.machine,
            )?
        {
            objects.append(&mut read_library(&library)?);
        }

        let version = self.machine.env.unwatched("CARGO_PKG_VERSION").unwrap_or_default();
        let package = format!("{} {}", self.package, version.display()).trim_end().to_owned();
        // Crates from two sources can have one name and version, so the code itself counts too.
        let mut identity = KeyInputs::of("operator").with(&package, &operator.name);
        for object in &objects {
            identity.add(&object.name, object.hash);
        }
        let (key, declared) = (identity.key(), self.bindings.symbols(&operator.name));
        let tag = Tag::of(key);
        let shared_tag = match &operator.state_group {
            Some(name) => Tag::of(fingerprint(name)),
            None => tag,
        };
        let archive = archive.to_owned();
        Ok(Input { operator, package, archive, objects, declared, key, tag, shared_tag })
    }

    /// The cache key is complete: no tool runs, so an outline depends only on the inputs and [`RULES`].
    fn cached(&self, inputs: &[Input], processor: Processor) -> Result<Outline> {
        let mut key_inputs = KeyInputs::of("isolation").with("opsmith", fingerprint(RULES));
        key_inputs.add("form", format_args!("{} {}", processor as u16, self.is_packing));
        for Input { key, shared_tag, declared, .. } in inputs {
            key_inputs.add("operator", format!("{key} {} {}", shared_tag.0, declared.join(" ")));
        }
        let key = key_inputs.key();
        if let Some(entry) = self.machine.cache.get(key) {
            return Ok(Outline::load(&entry));
        }
        let outline = self.outline(inputs, processor)?;
        outline.store(self.machine.cache, key);
        Ok(outline)
    }

    fn outline(&self, inputs: &[Input], processor: Processor) -> Result<Outline> {
        let (mut outline, mut objects) = (Outline::default(), Vec::new());
        for input in inputs {
            objects.push(input.parse(processor)?);
        }
        if self.is_packing {
            for (number, input) in inputs.iter().enumerate() {
                outline.frames.push(frame(&input.unchanged(&objects[number]), &[])?);
            }
            return Ok(outline);
        }

        let definitions = Definitions::new(inputs, &objects, processor);
        let (mut all_members, mut all_guards) = (Vec::new(), Vec::new());
        for (number, input) in inputs.iter().enumerate() {
            let (mut members, mut guards) =
                (definitions.members(number)?, definitions.guards(number));
            outline.frames.push(frame(&members, &guards)?);
            let mut names = String::new();
            for symbol in &input.declared {
                if let Some(name) = definitions.link_name(symbol, number) {
                    names += &(name + "\n");
                }
            }
            outline.link_names.push(names);
            all_members.append(&mut members);
            all_guards.append(&mut guards);
        }
        if definitions.are_entangled() {
            outline.frames.push(frame(&all_members, &all_guards)?);
        }
        Ok(outline)
    }
}

/// In a cache entry, the pieces of each frame are parts that are named by the frame's number.
impl Outline {
    const LINK_NAMES: &str = "names";

    fn load(entry: &CacheEntry) -> Self {
        let mut outline = Self::default();
        for names in entry.parts(Self::LINK_NAMES) {
            outline.link_names.push(String::from_utf8_lossy(names).into_owned());
        }
        loop {
            let mut frame = Vec::new();
            for piece in entry.parts(&outline.frames.len().to_string()) {
                frame.push(piece.to_vec());
            }
            if frame.is_empty() {
                return outline;
            }
            outline.frames.push(frame);
        }
    }

    fn store(&self, cache: &Cache, key: Fingerprint) {
        let (numbers, mut parts) = (strings(0..self.frames.len()), Vec::new());
        for names in &self.link_names {
            parts.push((Self::LINK_NAMES, names.as_bytes()));
        }
        for (number, frame) in self.frames.iter().enumerate() {
            for piece in frame {
                parts.push((&numbers[number], piece));
            }
        }
        cache.put(key, parts);
    }
}

impl Isolated<'_> {
    pub fn write(&self) -> Result<()> {
        for (number, frame) in self.outline.frames.iter().enumerate() {
            let (path, inputs) = match self.inputs.get(number) {
                Some(input) => (&input.archive, std::slice::from_ref(input)),
                None => (&self.joint_archive, &self.inputs[..]),
            };
            files::create_parent(path)?;
            write_archive(path, frame, inputs).doing("write", path)?;
        }
        Ok(())
    }
}

/// Writes the pieces of `frame`, with the body of an object between each two.
fn write_archive(path: &Path, frame: &[Vec<u8>], inputs: &[Input]) -> io::Result<()> {
    let (mut file, mut done) = (File::create(path)?, 0);
    for input in inputs {
        for object in &input.objects {
            file.write_all(&frame[done])?;
            file.write_all(&object.bytes[HEADER_SIZE..])?;
            done += 1;
        }
    }
    file.write_all(&frame[done])
}

/// Guards come last, so that a linker finds a variable's alias before the refusal of that name.
fn frame(members: &[Member], guards: &[Member]) -> Result<Vec<Vec<u8>>> {
    static_library::frame(&members.iter().chain(guards).collect_vec()).ok_or_else(|| {
        Error::new("an archive would be larger than 4 GiB").help("build for fewer architectures")
    })
}

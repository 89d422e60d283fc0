//! Makes each operator behave like a shared library of its own. docs/linking.md has the argument.
//!
//! Objects are cached and bundled as they were compiled. Only on their way into an archive do they
//! get new symbol tables, so a new version of a crate compiles nothing again.

mod constructors;
mod elf;
mod exposure;
mod guard;
mod rename;

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::{Layout, Product};
use crate::bindings::Bindings;
use crate::cache::key::KeyInputs;
use crate::cargo::Target;
use crate::plan::{Library, Operator};
use crate::product::static_library::{self, Member};
use crate::resolve::machine::Machine;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::{files, threads};
use elf::Object;
pub use elf::Processor;
use rename::Definitions;

/// The code that decides what objects come to.
const RULES: &str = concat!(
    include_str!("mod.rs"),
    include_str!("constructors.rs"),
    include_str!("elf.rs"),
    include_str!("exposure.rs"),
    include_str!("guard.rs"),
    include_str!("rename.rs"),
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

/// One operator's objects, and all else that decides their new names.
struct Input<'a> {
    operator: &'a Operator,
    /// The crate's name and version.
    package: String,
    archive: PathBuf,
    objects: Vec<(String, Vec<u8>)>,
    /// The symbols that its bindings declare.
    declared: Vec<&'a str>,
    key: Fingerprint,
    tag: Tag,
    group: Option<Tag>,
}

impl Input<'_> {
    /// Linkers name an object's file in their errors.
    fn file_stem(&self) -> String {
        format!("{}-{}", self.package.replace(' ', "-"), self.operator.name)
    }
}

impl fmt::Display for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "operator `{}` of {}", self.operator.name, self.package)
    }
}

/// All that isolation makes of a crate's objects. It leaves out their bodies, so it is small.
#[derive(Default)]
struct Outline {
    /// An [`static_library::frame`] for each operator, and a last one with all of them if they call each other.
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
    /// Also tells each product by which names Rust and the linker reach it.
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
        let archived = products.iter_mut().filter(|product| product.archive.is_some());
        for (product, names) in archived.zip(&outline.link_names) {
            product.link_names = names.lines().map(str::to_owned).collect();
            if outline.frames.len() > inputs.len() {
                product.library = joint.clone();
            }
        }
        let joint_archive =
            self.layout.libraries.join(self.machine.target.static_library(&joint.0));
        Ok(Isolated { inputs, outline, joint_archive })
    }

    fn input(
        &self,
        product: &Product<'a>,
        archive: &Path,
        processor: Processor,
    ) -> Result<Input<'a>> {
        let operator = product.operator;
        let mut objects =
            if product.objects.is_empty() { read_library(archive)? } else { Vec::new() };
        for object in
            in_parallel(&product.objects, |path| Ok((files::name(path), files::read(path)?)))
        {
            objects.push(object?);
        }
        let last_object_names = |text: &str| {
            let last = objects.last().and_then(|(_, bytes)| Object::parse(bytes, processor));
            last.is_some_and(|object| object.globals.iter().any(|it| it.name.contains(text)))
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
        for (name, content) in
            in_parallel(&objects, |(name, bytes)| (name.clone(), fingerprint(bytes)))
        {
            identity.add(&name, content);
        }
        Ok(Input {
            operator,
            package,
            archive: archive.to_owned(),
            objects,
            declared: super::link_names::declared(self.bindings, &operator.name),
            key: identity.key(),
            tag: Tag::of(identity.key()),
            group: operator.state_group.as_ref().map(|name| Tag::of(fingerprint(name))),
        })
    }

    /// An outline depends on nothing but the inputs and the rules, and no tool takes part in it.
    fn cached(&self, inputs: &[Input], processor: Processor) -> Result<Outline> {
        let mut key_inputs = KeyInputs::of("isolation").with("opsmith", fingerprint(RULES));
        key_inputs.add("form", format_args!("{} {}", processor as u16, self.is_packing));
        for Input { key, operator, declared, .. } in inputs {
            key_inputs
                .add("operator", format_args!("{key} {:?} {declared:?}", operator.state_group));
        }
        let key = key_inputs.key();
        if let Some(entry) = self.machine.cache.get(key) {
            let frame = |number: usize| entry.parts(&number.to_string()).map(Vec::from).collect();
            let text = |part| String::from_utf8_lossy(part).into_owned();
            return Ok(Outline {
                frames: (0..).map(frame).take_while(|frame: &Vec<_>| !frame.is_empty()).collect(),
                link_names: entry.parts("names").map(text).collect(),
            });
        }

        let outline = self.outline(inputs, processor)?;
        let numbers: Vec<_> = (0..outline.frames.len()).map(|number| number.to_string()).collect();
        let mut parts: Vec<_> =
            outline.link_names.iter().map(|it| ("names", it.as_bytes())).collect();
        for (number, frame) in numbers.iter().zip(&outline.frames) {
            parts.extend(frame.iter().map(|piece| (number.as_str(), piece.as_slice())));
        }
        self.machine.cache.put(key, parts);
        Ok(outline)
    }

    fn outline(&self, inputs: &[Input], processor: Processor) -> Result<Outline> {
        let objects = inputs.iter().map(|input| parse(input, processor));
        let objects = objects.collect::<Result<Vec<_>>>()?;
        let mut outline = Outline::default();
        if self.is_packing {
            for (input, objects) in inputs.iter().zip(&objects) {
                outline.frames.push(frame(&rename::unchanged(input, objects), &[])?);
            }
            return Ok(outline);
        }

        let definitions = Definitions::new(inputs, &objects, processor);
        let (mut all_members, mut all_guards) = (Vec::new(), Vec::new());
        for (number, input) in inputs.iter().enumerate() {
            let (mut members, mut guards) =
                (definitions.members(number)?, definitions.guards(number));
            outline.frames.push(frame(&members, &guards)?);
            let names =
                input.declared.iter().filter_map(|name| definitions.link_name(name, number));
            outline.link_names.push(names.map(|name| name + "\n").collect());
            all_members.append(&mut members);
            all_guards.append(&mut guards);
        }
        if definitions.are_entangled() {
            outline.frames.push(frame(&all_members, &all_guards)?);
        }
        Ok(outline)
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
            let mut file = File::create(path).doing("write", path)?;
            let mut objects = inputs.iter().flat_map(|input| &input.objects);
            for piece in frame {
                let body = objects.next().map_or(&[][..], |(_, bytes)| &bytes[elf::HEADER_SIZE..]);
                file.write_all(piece).and_then(|()| file.write_all(body)).doing("write", path)?;
            }
        }
        Ok(())
    }
}

/// Guards come last, so that a linker finds a variable's alias before the refusal of that name.
fn frame(members: &[Member], guards: &[Member]) -> Result<Vec<Vec<u8>>> {
    static_library::frame(&members.iter().chain(guards).collect::<Vec<_>>()).ok_or_else(|| {
        Error::new("an archive would be larger than 4 GiB").help("build for fewer architectures")
    })
}

/// Reading and hashing objects is most of what isolation adds to a cached build.
fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    const THREADS: usize = 4;
    let shares: Vec<_> = items.chunks(items.len().div_ceil(THREADS).max(1)).collect();
    let results = threads::each(&shares, |share| share.iter().map(&work).collect::<Vec<_>>());
    results.into_iter().flatten().collect()
}

fn read_library(path: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    let library = files::read(path)?;
    Ok(static_library::objects(&library)
        .into_iter()
        .map(|(name, bytes)| (name, bytes.to_vec()))
        .collect())
}

fn parse<'a>(input: &'a Input, processor: Processor) -> Result<Vec<Object<'a>>> {
    let is_for_lto = |object: &Object| object.globals.iter().any(|it| it.name == "__gnu_lto_slim");
    let object = |(name, bytes): &'a (String, Vec<u8>)| {
        Object::parse(bytes, processor).filter(|object| !is_for_lto(object)).ok_or_else(|| {
            Error::new(format!("{name} of {input} holds no machine code for the target"))
                .help("if the plan or a variable passes -flto, remove it or add -ffat-lto-objects")
                .help("otherwise check that CC, CXX and NVCC_CCBIN name compilers for the target")
        })
    };
    input.objects.iter().map(object).collect()
}

//! An operator's objects as they were compiled.

use std::fmt;
use std::path::{Path, PathBuf};

use super::Tag;
use super::elf::{HEADER_SIZE, Object, Processor, Table};
use super::exposure::Exposure;
use crate::plan::Operator;
use crate::product::static_library::{self, Member};
use crate::sys::collections::CollectVec;
use crate::sys::collections::Set;
use crate::sys::digest::{Fingerprint, fingerprint};
use crate::sys::error::{Error, Result};
use crate::sys::{files, threads};

/// One operator's objects, and all else that decides their new names.
pub struct Input<'a> {
    pub operator: &'a Operator,
    /// The crate's name and version.
    pub package: String,
    pub archive: PathBuf,
    pub objects: Vec<ObjectFile>,
    /// The symbols that its bindings declare.
    pub declared: Vec<&'a str>,
    /// A hash of the crate, the operator's name and the objects.
    pub key: Fingerprint,
    pub tag: Tag,
    /// The tag for inline functions and templates. It is the state group's if there is a group.
    pub shared_tag: Tag,
}

pub struct ObjectFile {
    pub name: String,
    pub bytes: Vec<u8>,
    pub hash: Fingerprint,
}

impl ObjectFile {
    fn new(name: String, bytes: Vec<u8>) -> Self {
        Self { name, hash: fingerprint(&bytes), bytes }
    }

    /// The object as a member of an archive, with a new header and `tail` after its end.
    pub fn member(&self, table: &Table, head: Vec<u8>, tail: Vec<u8>) -> Member {
        let body = Some(self.bytes.len() - HEADER_SIZE);
        Member { name: self.name.clone(), index: table.index(), head, body, tail }
    }
}

impl Input<'_> {
    /// Linkers name an object's file in their errors.
    pub fn file_stem(&self) -> String {
        format!("{}-{}", self.package.replace(' ', "-"), self.operator.name)
    }

    pub fn parse(&self, processor: Processor) -> Result<Vec<Object<'_>>> {
        let mut objects = Vec::new();
        for ObjectFile { name, bytes, .. } in &self.objects {
            match Object::parse(bytes, processor) {
                Some(object) if !object.has_global(&|name| name == "__gnu_lto_slim") => {
                    objects.push(object)
                }
                _ => return Err(Error::new(format!(
                    "{name} of {self} holds no machine code for the target"
                ))
                .help("if the plan or a variable passes -flto, remove it or add -ffat-lto-objects")
                .help(
                    "otherwise check that CC, CXX and NVCC_CCBIN name compilers for the target",
                )),
            }
        }
        if !self.operator.instances.is_empty() {
            self.check_distinct(&objects)?;
        }
        Ok(objects)
    }

    /// A linker takes the first definition in an archive without a word, so a function whose name
    /// does not depend on the matrix would always run the first instance's code.
    fn check_distinct(&self, objects: &[Object]) -> Result<()> {
        let mut defined = Set::new();
        for object in objects {
            for symbol in &object.globals {
                let is_exempt =
                    matches!(Exposure::of_name(symbol.name), Exposure::Merged | Exposure::Internal);
                if symbol.is_defined()
                    && !symbol.is_weak()
                    && !is_exempt
                    && !defined.insert(symbol.name)
                {
                    return Err(Error::new(format!("{self} defines `{}` twice", symbol.name))
                        .help("make its name depend on the defines of the instances' matrix, or make it `static`"));
                }
            }
        }
        Ok(())
    }

    /// The objects with their original symbols, which is how a bundle holds them.
    pub fn unchanged(&self, parsed: &[Object]) -> Vec<Member> {
        let mut members = Vec::new();
        for (index, file) in self.objects.iter().enumerate() {
            let head = file.bytes[..HEADER_SIZE].to_vec();
            members.push(file.member(&parsed[index].table(), head, Vec::new()));
        }
        members
    }
}

impl fmt::Display for Input<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "operator `{}` of {}", self.operator.name, self.package)
    }
}

pub fn read_objects(paths: &[PathBuf]) -> Result<Vec<ObjectFile>> {
    in_parallel(paths.len(), &|index| {
        Ok(ObjectFile::new(files::name(&paths[index]), files::read(&paths[index])?))
    })
}

pub fn read_library(path: &Path) -> Result<Vec<ObjectFile>> {
    let library = files::read(path)?;
    let members = static_library::objects(&library);
    in_parallel(members.len(), &|index| {
        let (name, bytes) = &members[index];
        Ok(ObjectFile::new(name.clone(), bytes.to_vec()))
    })
}

/// Loads `count` objects. Reading and hashing them is most of what isolation adds to a cached build.
fn in_parallel(
    count: usize,
    load: &(dyn Fn(usize) -> Result<ObjectFile> + Sync),
) -> Result<Vec<ObjectFile>> {
    const THREADS: usize = 4;
    let threads = THREADS.min(count);
    let shares = threads::each(&(0..threads).collect_vec(), |thread| {
        let mut share = Vec::new();
        for index in thread * count / threads..(thread + 1) * count / threads {
            share.push(load(index)?);
        }
        Ok(share)
    });
    let mut objects = Vec::new();
    for share in shares {
        objects.append(&mut share?);
    }
    Ok(objects)
}

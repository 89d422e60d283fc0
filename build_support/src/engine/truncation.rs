//! Notices an output that was cut short. Some compilers report success when the disk fills up.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::unit::{Reuse, Step, Unit};
use crate::sys::error::{Error, IoContext, Result};
use crate::sys::files;

const ELF_MAGIC: &[u8] = b"\x7fELF\x02\x01";

/// The first bytes of a file, padded with zeros.
pub struct Header(Vec<u8>);

/// A kind of file, particular to one toolchain, whose header tells how long the file must be.
pub struct CodeFormat {
    pub extension: &'static str,
    /// Returns `None` for the header of another format.
    pub declared_size: fn(&Header) -> Option<u64>,
}

impl Header {
    pub fn starts_with(&self, magic: &[u8]) -> bool {
        self.0.starts_with(magic)
    }

    /// The little-endian number of `length` bytes at `offset`.
    pub fn number(&self, offset: usize, length: usize) -> u64 {
        let mut bytes = [0; 8];
        bytes[..length].copy_from_slice(&self.0[offset..offset + length]);
        u64::from_le_bytes(bytes)
    }

    /// An ELF file ends with its table of segments or its table of sections.
    pub fn elf_size(&self) -> Option<u64> {
        let table_end = |start, entry_size| {
            let table_size = self.number(entry_size, 2) * self.number(entry_size + 2, 2);
            self.number(start, 8).saturating_add(table_size)
        };
        self.starts_with(ELF_MAGIC)
            .then_some(table_end(0x20, 0x36).max(table_end(0x28, 0x3A)).max(64))
    }
}

/// Fails if the disk is full now, or if a file that `step` wrote is shorter than its header says.
pub fn check(unit: &Unit, step: &Step) -> Result<()> {
    let (dir, formats) = (unit.sandbox.dir.join(&unit.dir), unit.toolchain.code_formats);
    files::write(&dir.join(format!("room after {}", step.label())), [0; 4096])?;

    let mut written = Vec::new();
    for output in &step.outputs {
        written.push(unit.sandbox.dir.join(output));
    }
    if step.reuse == Reuse::AsUnit {
        // A compiler driver that runs all the stages leaves their files in the unit's folder.
        for path in files::entries(&dir) {
            if formats.iter().any(|format| path.extension() == Some(format.extension.as_ref())) {
                written.push(path);
            }
        }
    }
    for path in written {
        if !is_whole(&path, formats).doing("read", &path)? {
            let (label, name) = (step.label(), files::name(&path));
            return Err(Error::new(format!("{label} wrote only part of {name} for {}", unit.name))
                .help("the disk was probably full: free some disk space and try again"));
        }
    }
    Ok(())
}

fn is_whole(path: &Path, formats: &[CodeFormat]) -> std::io::Result<bool> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut header = Header(Vec::new());
    file.take(64).read_to_end(&mut header.0)?;
    header.0.resize(64, 0);
    let mut declared = header.elf_size();
    for format in formats {
        declared = declared.or((format.declared_size)(&header));
    }
    Ok(size >= declared.unwrap_or(1))
}

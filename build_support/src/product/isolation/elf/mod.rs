//! The part of 64-bit ELF that isolation needs. This file has the format's constants and fields.

mod new_object;
mod object;
mod table;

use std::ffi::CStr;

pub use new_object::Jump;
pub use object::{Object, Symbol};
pub use table::Table;

pub const HEADER_SIZE: usize = 64;
type SectionEntry = [u8; 64];
type SymbolEntry = [u8; 24];

// Where the fields lie in the file's header, and in the entry of a section, symbol or relocation.
const E_MACHINE: usize = 18;
const E_SHOFF: usize = 40;
const E_SHNUM: usize = 60;
const E_SHSTRNDX: usize = 62;
const SH_TYPE: usize = 4;
const SH_FLAGS: usize = 8;
const SH_OFFSET: usize = 24;
const SH_SIZE: usize = 32;
const SH_LINK: usize = 40;
const SH_INFO: usize = 44;
const ST_INFO: usize = 4;
const ST_OTHER: usize = 5;
const ST_SHNDX: usize = 6;
const ST_VALUE: usize = 8;
const ST_SIZE: usize = 16;
const R_SYM: usize = 12;

const SHT_PROGBITS: u32 = 1;
const SHT_SYMTAB: u32 = 2;
const SHT_STRTAB: u32 = 3;
const SHT_RELA: u32 = 4;
const SHT_NOBITS: u32 = 8;
const SHT_INIT_ARRAY: u32 = 14;
const SHT_PREINIT_ARRAY: u32 = 16;
const SHT_GROUP: u32 = 17;
const SHT_SYMTAB_SHNDX: u32 = 18;
const SHF_ALLOC: u64 = 0x2;
const SHF_EXECINSTR: u64 = 0x4;
const SHF_GROUP: u64 = 0x200;
const SHF_EXCLUDE: u32 = 1 << 31;
const SHN_ABS: u16 = 0xfff1;
const SHN_COMMON: u16 = 0xfff2;
const SHN_XINDEX: u16 = 0xffff;
const STB_GLOBAL: u8 = 1;
const STB_WEAK: u8 = 2;
const STT_FUNC: u8 = 2;
const STT_TLS: u8 = 6;
const STT_GNU_IFUNC: u8 = 10;
const STV_HIDDEN: u8 = 2;
const GRP_COMDAT: u32 = 1;

/// Little-endian, of 64 bits, and of version 1.
const MAGIC: &[u8] = b"\x7fELF\x02\x01\x01";

#[derive(Clone, Copy)]
pub enum Processor {
    X86_64 = 62,
    Aarch64 = 183,
}

/// Adds `data`, aligned, to the part of a file that begins at `start`. Returns its place in the file.
fn append(part: &mut Vec<u8>, start: usize, data: &[u8]) -> usize {
    let offset = (start + part.len()).next_multiple_of(8);
    part.resize(offset - start, 0);
    part.extend_from_slice(data);
    offset
}

fn contents<'a>(file: &'a [u8], section: &SectionEntry) -> Option<&'a [u8]> {
    file.get(long(section, SH_OFFSET)..)?.get(..long(section, SH_SIZE))
}

fn text(strings: &[u8], offset: u32) -> Option<&CStr> {
    CStr::from_bytes_until_nul(strings.get(offset as usize..)?).ok()
}

fn short(entry: &[u8], at: usize) -> u16 {
    entry[at] as u16 | (entry[at + 1] as u16) << 8
}

fn word(entry: &[u8], at: usize) -> u32 {
    short(entry, at) as u32 | (short(entry, at + 2) as u32) << 16
}

fn long(entry: &[u8], at: usize) -> usize {
    (word(entry, at) as u64 | (word(entry, at + 4) as u64) << 32) as usize
}

fn put(entry: &mut [u8], at: usize, long: usize) {
    entry[at..at + 8].copy_from_slice(&(long as u64).to_le_bytes());
}

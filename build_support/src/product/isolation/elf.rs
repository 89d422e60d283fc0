//! The little of 64-bit ELF that isolation needs: reading an object's symbols, giving it a new
//! table of them, and making an object that holds one jump.

use std::ffi::CStr;

use crate::product::static_library::Index;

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

// The numbers of a new object's sections.
const EMPTY: u32 = 2;
const STRINGS: u32 = 3;
const SYMBOLS: u32 = 4;
const CODE: u32 = 6;

/// Little-endian, of 64 bits, and of version 1.
const MAGIC: &[u8] = b"\x7fELF\x02\x01\x01";

#[derive(Clone, Copy)]
pub enum Processor {
    X86_64 = 62,
    Aarch64 = 183,
}

/// A relocatable object, as a compiler wrote it.
pub struct Object<'a> {
    bytes: &'a [u8],
    sections: &'a [SectionEntry],
    /// Which of the sections is the symbol table.
    table: usize,
    symbols: &'a [SymbolEntry],
    strings: &'a [u8],
    /// The symbols that other objects can see: definitions and references.
    pub globals: Vec<Symbol<'a>>,
}

#[derive(Clone, Copy)]
pub struct Symbol<'a> {
    pub name: &'a str,
    number: usize,
    entry: &'a SymbolEntry,
}

impl Symbol<'_> {
    pub fn section(&self) -> u16 {
        short(self.entry, ST_SHNDX)
    }

    /// A tentative definition of `-fcommon` is none, since it is meant to merge with others.
    pub fn is_defined(&self) -> bool {
        !matches!(self.section(), 0 | SHN_COMMON)
    }

    /// Whether a linker keeps one of several definitions, as for inline functions and their statics.
    pub fn is_weak(&self) -> bool {
        self.entry[ST_INFO] >> 4 != STB_GLOBAL
    }

    pub fn is_function(&self) -> bool {
        matches!(self.entry[ST_INFO] & 0xf, STT_FUNC | STT_GNU_IFUNC)
    }

    pub fn is_thread_local(&self) -> bool {
        self.entry[ST_INFO] & 0xf == STT_TLS
    }

    pub fn is_hidden(&self) -> bool {
        self.entry[ST_OTHER] & 3 == STV_HIDDEN
    }
}

impl<'a> Object<'a> {
    /// `None` unless it is a whole object for `processor`.
    pub fn parse(bytes: &'a [u8], processor: Processor) -> Option<Self> {
        let header = bytes.get(..HEADER_SIZE).filter(|header| header.starts_with(MAGIC))?;
        let sections: &[SectionEntry] = bytes.get(long(header, E_SHOFF)..)?.as_chunks().0;
        let sections = match short(header, E_SHNUM) {
            0 => sections.get(..long(sections.first()?, SH_SIZE))?,
            count => sections.get(..count.into())?,
        };
        let table = sections.iter().position(|section| word(section, SH_TYPE) == SHT_SYMTAB)?;
        let symbols = contents(bytes, &sections[table])?.as_chunks().0;
        let strings = contents(bytes, sections.get(word(&sections[table], SH_LINK) as usize)?)?;
        let mut object = Self { bytes, sections, table, symbols, strings, globals: Vec::new() };
        for number in object.first_global()..symbols.len() {
            object.globals.push(object.symbol(number)?);
        }
        (short(header, E_MACHINE) == processor as u16).then_some(object)
    }

    fn first_global(&self) -> usize {
        word(&self.sections[self.table], SH_INFO) as usize
    }

    fn symbol(&self, number: usize) -> Option<Symbol<'a>> {
        let entry = self.symbols.get(number)?;
        Some(Symbol { name: text(self.strings, word(entry, 0))?.to_str().ok()?, number, entry })
    }

    pub fn locals(&self) -> Vec<Symbol<'a>> {
        (0..self.first_global()).filter_map(|number| self.symbol(number)).collect()
    }

    /// The symbols that the code of `function` refers to through relocations.
    pub fn references(&self, function: &Symbol) -> Option<Vec<Symbol<'a>>> {
        let is_for_it = |section: &&SectionEntry| {
            word(*section, SH_TYPE) == SHT_RELA
                && word(*section, SH_INFO) == u32::from(function.section())
        };
        let relocations = contents(self.bytes, self.sections.iter().find(is_for_it)?)?;
        let (start, size) = (long(function.entry, ST_VALUE), long(function.entry, ST_SIZE));
        let mut symbols = Vec::new();
        for relocation in relocations.as_chunks::<24>().0 {
            if long(relocation, 0).wrapping_sub(start) < size {
                symbols.push(self.symbol(word(relocation, R_SYM) as usize)?);
            }
        }
        Some(symbols)
    }

    /// Whether `symbol` is a static variable that starts as zeros, or the section of those.
    pub fn is_zeroed_static(&self, symbol: &Symbol) -> bool {
        let section = self.sections.get(usize::from(symbol.section()));
        symbol.number < self.first_global()
            && section.is_some_and(|section| word(section, SH_TYPE) == SHT_NOBITS)
    }

    /// The local symbols that name a COMDAT group, as for a C++ constructor and its variants.
    pub fn local_signatures(&self) -> Vec<Symbol<'a>> {
        let mut signatures = Vec::new();
        for section in self.sections {
            let number = word(section, SH_INFO) as usize;
            if word(section, SH_TYPE) == SHT_GROUP && number < self.first_global() {
                signatures.extend(self.symbol(number).filter(|symbol| !symbol.name.is_empty()));
            }
        }
        signatures
    }

    /// How many functions it has run when the program starts or ends.
    pub fn constructors(&self) -> usize {
        let mut count = 0;
        for section in self.sections {
            if (SHT_INIT_ARRAY..=SHT_PREINIT_ARRAY).contains(&word(section, SH_TYPE)) {
                count += long(section, SH_SIZE) / size_of::<u64>();
            }
        }
        count
    }

    /// A copy of its symbol table, to be changed and given to [`Self::with_table`].
    pub fn table(&self) -> Table {
        Table { symbols: self.symbols.to_vec(), strings: self.strings.to_vec(), copied: Vec::new() }
    }

    /// The header that replaces the object's own and the bytes to append to it, so that `table` is
    /// its symbol table. No symbol changes its number, so code and relocations stay as they are.
    pub fn with_table(&self, table: &Table) -> (Vec<u8>, Vec<u8>) {
        let (mut sections, mut tail) = (self.sections.to_vec(), Vec::new());
        let mut place = |section: &mut SectionEntry, data: &[u8]| {
            put(section, SH_OFFSET, append(&mut tail, self.bytes.len(), data));
            put(section, SH_SIZE, data.len());
        };
        let strings = word(&sections[self.table], SH_LINK) as usize;
        place(&mut sections[self.table], table.symbols.as_flattened());
        place(&mut sections[strings], &table.strings);
        for section in &mut sections {
            if word(section, SH_TYPE) == SHT_SYMTAB_SHNDX {
                place(section, &table.long_indexes(contents(self.bytes, section).unwrap_or(&[])));
            } else if word(section, SH_FLAGS) & SHF_EXCLUDE != 0 && self.is_for_lto(section) {
                // GCC's linker plugin would take the old names from here. It goes by the section's name.
                section[..4].fill(0);
            }
        }
        let mut header = self.bytes[..HEADER_SIZE].to_vec();
        put(&mut header, E_SHOFF, append(&mut tail, self.bytes.len(), sections.as_flattened()));
        (header, tail)
    }

    fn is_for_lto(&self, section: &SectionEntry) -> bool {
        let names = match short(self.bytes, E_SHSTRNDX) {
            SHN_XINDEX => word(&self.sections[0], SH_LINK) as usize,
            number => number.into(),
        };
        let names = self.sections.get(names).and_then(|names| contents(self.bytes, names));
        let name = text(names.unwrap_or_default(), word(section, 0)).unwrap_or_default();
        name.to_bytes().starts_with(b".gnu.lto_")
    }
}

/// A symbol table that is being written.
pub struct Table {
    symbols: Vec<SymbolEntry>,
    strings: Vec<u8>,
    /// The number of each alias, and of the symbol that it copies.
    copied: Vec<(usize, usize)>,
}

impl Table {
    /// The table of a new object.
    pub fn new() -> Self {
        Self { symbols: vec![[0; 24]], strings: vec![0], copied: Vec::new() }
    }

    pub fn rename(&mut self, symbol: &Symbol, name: &str) {
        let name = self.intern(name);
        self.symbols[symbol.number][..4].copy_from_slice(&name);
    }

    pub fn weaken(&mut self, symbol: &Symbol) {
        self.symbols[symbol.number][ST_INFO] = STB_WEAK << 4 | symbol.entry[ST_INFO] & 0xf;
    }

    /// Adds a weak symbol with the address and the original name of `symbol`.
    pub fn alias(&mut self, symbol: &Symbol) {
        let number = self.symbols.len();
        self.copied.push((number, symbol.number));
        self.symbols.push(*symbol.entry);
        self.weaken(&Symbol { number, ..*symbol });
    }

    /// Defines a name that has no address. It only leads the linker to this object.
    pub fn mark(&mut self, name: &str) {
        self.add(name, STB_WEAK << 4, STV_HIDDEN, SHN_ABS);
    }

    /// In a new object, defines a name that no other object of the program may define.
    pub fn claim(&mut self, name: &str) {
        self.add(name, STB_GLOBAL << 4, STV_HIDDEN, EMPTY as u16);
    }

    /// Has the linker load the object that defines `name`. No code refers to the name, so it is no
    /// error if there is none.
    pub fn want(&mut self, name: &str) {
        self.add(name, STB_GLOBAL << 4, 0, 0);
    }

    fn add(&mut self, name: &str, info: u8, visibility: u8, section: u16) -> u32 {
        let ([a, b, c, d], [low, high]) = (self.intern(name), section.to_le_bytes());
        let mut entry = [0; 24];
        entry[..8].copy_from_slice(&[a, b, c, d, info, visibility, low, high]);
        self.symbols.push(entry);
        self.symbols.len() as u32 - 1
    }

    fn intern(&mut self, name: &str) -> [u8; 4] {
        let offset = self.strings.len() as u32;
        self.strings.extend_from_slice(name.as_bytes());
        self.strings.push(0);
        offset.to_le_bytes()
    }

    /// An object with 65,280 sections or more lists each symbol's section in a second table.
    fn long_indexes(&self, old: &[u8]) -> Vec<u8> {
        let mut indexes = old.to_vec();
        indexes.resize(4 * self.symbols.len(), 0);
        for (alias, original) in &self.copied {
            indexes.copy_within(4 * original..4 * original + 4, 4 * alias);
        }
        indexes
    }

    /// What an archive's index lists for an object with this table.
    pub fn index(&self) -> Index {
        let mut index = Index::default();
        for entry in &self.symbols {
            if entry[ST_INFO] >> 4 != 0 && short(entry, ST_SHNDX) != 0 {
                index.add(text(&self.strings, word(entry, 0)).unwrap_or_default());
            }
        }
        index
    }

    /// An object with these symbols, which also defines the function of `jump` if there is one.
    pub fn object(&mut self, processor: Processor, jump: Option<Jump>) -> Vec<u8> {
        let mut file = NewObject::new(processor);
        let names =
            [".note.GNU-stack", ".rodata", ".strtab", ".symtab", ".group", ".text", ".rela.text"];
        let [note, rodata, strtab, symtab, group, text, rela] = names.map(|name| self.intern(name));
        let ends = jump.map(|Jump { from, to, is_one_of_many }| {
            let from = self.add(from, STB_GLOBAL << 4 | STT_FUNC, 0, CODE as u16);
            // Unless the target is hidden, a shared library may leave it to be found at run time.
            let to = self.add(to, STB_GLOBAL << 4, STV_HIDDEN, 0);
            (is_one_of_many.then_some(from), to)
        });
        file.add(note, SHT_PROGBITS, 0, [0, 0], 0, &[]);
        file.add(rodata, SHT_PROGBITS, SHF_ALLOC, [0, 0], 0, &[]);
        file.add(strtab, SHT_STRTAB, 0, [0, 0], 0, &self.strings);
        file.add(symtab, SHT_SYMTAB, 0, [STRINGS, 1], 24, self.symbols.as_flattened());
        if let Some((signature, to)) = ends {
            let (code, offset, kind, addend): (&[u8], _, _, _) = match processor {
                // `jmp` with R_X86_64_PLT32, and `b` with R_AARCH64_JUMP26.
                Processor::X86_64 => (&[0xe9, 0, 0, 0, 0], 1, 4, -4),
                Processor::Aarch64 => (&[0, 0, 0, 0x14], 0, 282, 0),
            };
            let members = [GRP_COMDAT, CODE, CODE + 1].map(u32::to_le_bytes);
            let relocation = [offset, i64::from(to) << 32 | kind, addend].map(i64::to_le_bytes);
            match signature {
                Some(name) => {
                    file.add(group, SHT_GROUP, 0, [SYMBOLS, name], 4, members.as_flattened())
                }
                None => file.add(rodata, SHT_PROGBITS, SHF_ALLOC, [0, 0], 0, &[]),
            }
            let grouped = signature.map_or(0, |_| SHF_GROUP);
            file.add(text, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR | grouped, [0, 0], 0, code);
            file.add(rela, SHT_RELA, grouped, [SYMBOLS, CODE], 24, relocation.as_flattened());
        }
        file.finish(STRINGS as u8)
    }
}

/// A function that only jumps to another.
#[derive(Clone, Copy)]
pub struct Jump<'a> {
    pub from: &'a str,
    pub to: &'a str,
    /// Whether the linker keeps the first of several with its name, instead of failing.
    pub is_one_of_many: bool,
}

struct NewObject {
    bytes: Vec<u8>,
    sections: Vec<SectionEntry>,
}

impl NewObject {
    fn new(processor: Processor) -> Self {
        let mut bytes = MAGIC.to_vec();
        bytes.resize(HEADER_SIZE, 0);
        // Its type, machine and version, then the sizes of this header and of a section's entry.
        (bytes[16], bytes[E_MACHINE], bytes[20]) = (1, processor as u8, 1);
        (bytes[52], bytes[58]) = (HEADER_SIZE as u8, size_of::<SectionEntry>() as u8);
        Self { bytes, sections: vec![[0; 64]] }
    }

    fn add(
        &mut self,
        name: [u8; 4],
        kind: u32,
        flags: u64,
        links: [u32; 2],
        row: u64,
        data: &[u8],
    ) {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let (offset, size) = (append(&mut self.bytes, 0, data) as u64, data.len() as u64);
        let (name, links) = (pair(u32::from_le_bytes(name), kind), pair(links[0], links[1]));
        let alignment = if kind == SHT_GROUP { 4 } else { 8 };
        let fields = [name, flags, 0, offset, size, links, alignment, row].map(u64::to_le_bytes);
        self.sections.extend_from_slice(fields.as_flattened().as_chunks().0);
    }

    fn finish(mut self, names: u8) -> Vec<u8> {
        let offset = append(&mut self.bytes, 0, self.sections.as_flattened());
        put(&mut self.bytes, E_SHOFF, offset);
        (self.bytes[E_SHNUM], self.bytes[E_SHSTRNDX]) = (self.sections.len() as u8, names);
        self.bytes
    }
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

//! Reads an object's symbols, and gives the object a new table of them.

use super::*;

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
    pub(super) number: usize,
    pub(super) entry: &'a SymbolEntry,
}

impl Symbol<'_> {
    pub fn section(&self) -> u16 {
        short(self.entry, ST_SHNDX)
    }

    /// A tentative definition under `-fcommon` does not count, since it is meant to merge with others.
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
    /// `None` unless `bytes` are a whole object for `processor`.
    pub fn parse(bytes: &'a [u8], processor: Processor) -> Option<Self> {
        let header = bytes.get(..HEADER_SIZE)?;
        if !header.starts_with(MAGIC) || short(header, E_MACHINE) != processor as u16 {
            return None;
        }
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
        Some(object)
    }

    fn first_global(&self) -> usize {
        word(&self.sections[self.table], SH_INFO) as usize
    }

    fn symbol(&self, number: usize) -> Option<Symbol<'a>> {
        let entry = self.symbols.get(number)?;
        Some(Symbol { name: text(self.strings, word(entry, 0))?.to_str().ok()?, number, entry })
    }

    /// Whether the name of some global definition or reference passes `test`.
    pub fn has_global(&self, test: &dyn Fn(&str) -> bool) -> bool {
        self.globals.iter().any(|symbol| test(symbol.name))
    }

    pub fn locals(&self) -> Vec<Symbol<'a>> {
        let mut locals = Vec::new();
        for number in 0..self.first_global() {
            if let Some(symbol) = self.symbol(number) {
                locals.push(symbol);
            }
        }
        locals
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

    /// Whether `symbol` is a static variable that starts as zeros, or the section of such variables.
    pub fn is_zeroed_static(&self, symbol: &Symbol) -> bool {
        let section = self.sections.get(usize::from(symbol.section()));
        symbol.number < self.first_global()
            && matches!(section, Some(section) if word(section, SH_TYPE) == SHT_NOBITS)
    }

    /// The local symbols that name a COMDAT group, as for a C++ constructor and its variants.
    pub fn local_signatures(&self) -> Vec<Symbol<'a>> {
        let mut signatures = Vec::new();
        for section in self.sections {
            let number = word(section, SH_INFO) as usize;
            if word(section, SH_TYPE) == SHT_GROUP
                && number < self.first_global()
                && let Some(symbol) = self.symbol(number)
                && !symbol.name.is_empty()
            {
                signatures.push(symbol);
            }
        }
        signatures
    }

    /// How many of its functions run when the program starts or ends.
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
        Table::copy_of(self.symbols, self.strings)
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
                // GCC's linker plugin would read the old symbols from this section, which it finds by name.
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
        let Some(names) = self.sections.get(names) else { return false };
        let names = contents(self.bytes, names);
        let name = text(names.unwrap_or_default(), word(section, 0)).unwrap_or_default();
        name.to_bytes().starts_with(b".gnu.lto_")
    }
}

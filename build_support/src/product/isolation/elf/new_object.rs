//! Makes a small object that holds some symbols and at most one jump.

use super::*;

// The numbers of a new object's sections.
pub(super) const EMPTY: u32 = 2;
const STRINGS: u32 = 3;
const SYMBOLS: u32 = 4;
const CODE: u32 = 6;

impl Table {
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
                Processor::X86_64 => (&[0xe9, 0, 0, 0, 0], 1, 4, (-4_i64).cast_unsigned()),
                Processor::Aarch64 => (&[0, 0, 0, 0x14], 0, 282, 0),
            };
            let members = [GRP_COMDAT.to_le_bytes(), CODE.to_le_bytes(), (CODE + 1).to_le_bytes()];
            let relocation = little_endian(&[offset, u64::from(to) << 32 | kind, addend]);
            match signature {
                Some(name) => {
                    file.add(group, SHT_GROUP, 0, [SYMBOLS, name], 4, members.as_flattened())
                }
                None => file.add(rodata, SHT_PROGBITS, SHF_ALLOC, [0, 0], 0, &[]),
            }
            let grouped = if signature.is_some() { SHF_GROUP } else { 0 };
            file.add(text, SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR | grouped, [0, 0], 0, code);
            file.add(rela, SHT_RELA, grouped, [SYMBOLS, CODE], 24, &relocation);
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
        let fields = little_endian(&[name, flags, 0, offset, size, links, alignment, row]);
        self.sections.extend_from_slice(fields.as_chunks().0);
    }

    fn finish(mut self, names: u8) -> Vec<u8> {
        let offset = append(&mut self.bytes, 0, self.sections.as_flattened());
        put(&mut self.bytes, E_SHOFF, offset);
        (self.bytes[E_SHNUM], self.bytes[E_SHSTRNDX]) = (self.sections.len() as u8, names);
        self.bytes
    }
}

fn little_endian(fields: &[u64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for field in fields {
        bytes.extend_from_slice(&field.to_le_bytes());
    }
    bytes
}

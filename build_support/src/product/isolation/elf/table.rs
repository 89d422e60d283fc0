//! Changes a symbol table, or writes a new one.

use super::*;
use crate::product::static_library::Index;

/// A symbol table that is being written.
pub struct Table {
    pub(super) symbols: Vec<SymbolEntry>,
    pub(super) strings: Vec<u8>,
    /// The number of each alias, and of the symbol that it copies.
    copied: Vec<(usize, usize)>,
}

impl Table {
    /// The table of a new object.
    pub fn new() -> Self {
        Self::copy_of(&[[0; 24]], &[0])
    }

    pub(super) fn copy_of(symbols: &[SymbolEntry], strings: &[u8]) -> Self {
        Self { symbols: symbols.to_vec(), strings: strings.to_vec(), copied: Vec::new() }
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
        self.add(name, STB_GLOBAL << 4, STV_HIDDEN, new_object::EMPTY as u16);
    }

    /// Has the linker load the object that defines `name`. No code refers to the name, so it is no
    /// error if there is none.
    pub fn want(&mut self, name: &str) {
        self.add(name, STB_GLOBAL << 4, 0, 0);
    }

    pub(super) fn add(&mut self, name: &str, info: u8, visibility: u8, section: u16) -> u32 {
        let ([a, b, c, d], [low, high]) = (self.intern(name), section.to_le_bytes());
        let mut entry = [0; 24];
        entry[..8].copy_from_slice(&[a, b, c, d, info, visibility, low, high]);
        self.symbols.push(entry);
        self.symbols.len() as u32 - 1
    }

    pub(super) fn intern(&mut self, name: &str) -> [u8; 4] {
        let offset = self.strings.len() as u32;
        self.strings.extend_from_slice(name.as_bytes());
        self.strings.push(0);
        offset.to_le_bytes()
    }

    /// An object with 65,280 sections or more lists each symbol's section in a second table.
    pub(super) fn long_indexes(&self, old: &[u8]) -> Vec<u8> {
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
}

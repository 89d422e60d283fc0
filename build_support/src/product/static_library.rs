//! Static libraries: their symbol index and their long member names, on top of the `ar` format.

use std::ffi::CStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::sys::ar::{HEADER_SIZE, MAGIC, header, member, members, pack, push_header};
use crate::sys::error::{IoContext, Result};

/// The C names that a static library defines, if it starts with a GNU, Microsoft or Apple index.
pub fn read_index(library: &Path) -> Result<Option<Vec<String>>> {
    let mut bytes = Vec::new();
    let mut read = |mut file: File| {
        (&mut file).take((MAGIC.len() + HEADER_SIZE) as u64).read_to_end(&mut bytes)?;
        let size = bytes.get(MAGIC.len()..).and_then(header).map_or(0, |(_, size)| size);
        file.take(size as u64).read_to_end(&mut bytes)
    };
    File::open(library).and_then(&mut read).doing("read", library)?;
    let symbols = |(name, index): (&str, &[u8])| {
        let (names, prefix) = match name.strip_prefix("#1/") {
            Some(length) => (apple_names(index, length.parse().ok()?)?, "_"),
            None => {
                let (count, rest) = index.split_first_chunk().filter(|_| name.is_empty())?;
                (rest.get(4 * u32::from_be_bytes(*count) as usize..)?, "")
            }
        };
        let names = String::from_utf8_lossy(names);
        let names = names.split_terminator('\0').filter_map(|name| name.strip_prefix(prefix));
        Some(names.map(str::to_owned).collect())
    };
    Ok(members(&bytes).next().and_then(symbols))
}

/// Apple's index is its own name, a table of offsets and the names, each table after its size.
fn apple_names(index: &[u8], name_length: usize) -> Option<&[u8]> {
    let (name, tables) = index.split_at_checked(name_length)?;
    let is_index = name.starts_with(b"__.SYMDEF") && !name.starts_with(b"__.SYMDEF_64");
    let (size, rest) = tables.split_first_chunk().filter(|_| is_index)?;
    rest.get(u32::from_le_bytes(*size) as usize + 4..)
}

/// The objects of a GNU static library, with their whole names.
pub fn objects(library: &[u8]) -> Vec<(String, &[u8])> {
    let long_names = String::from_utf8_lossy(member(library, "/").unwrap_or_default());
    let long_name = |name: &str| {
        let offset: usize = name.strip_prefix('/')?.parse().ok()?;
        long_names.get(offset..)?.split("/\n").next()
    };
    let objects = members(library).filter(|(name, _)| !["", "/", "/SYM64"].contains(name));
    objects.map(|(name, bytes)| (long_name(name).unwrap_or(name).to_owned(), bytes)).collect()
}

/// The symbols that one member of a static library defines.
#[derive(Default)]
pub struct Index {
    names: Vec<u8>,
    count: usize,
}

impl Index {
    pub fn add(&mut self, name: &CStr) {
        self.names.extend_from_slice(name.to_bytes_with_nul());
        self.count += 1;
    }
}

/// A member of a static library: `head`, then a body that is not at hand, then `tail`.
pub struct Member {
    pub name: String,
    pub index: Index,
    pub head: Vec<u8>,
    /// The body's size, if it has one.
    pub body: Option<usize>,
    pub tail: Vec<u8>,
}

/// A GNU static library without its members' bodies: the pieces before, between and after them.
/// `None` if it is too large for its index.
pub fn frame(members: &[&Member]) -> Option<Vec<Vec<u8>>> {
    let size = |member: &Member| member.head.len() + member.body.unwrap_or(0) + member.tail.len();
    let (mut symbols, mut count, mut names) = (Vec::new(), 0, Vec::new());
    let mut name_offsets = Vec::new();
    for member in members {
        symbols.extend_from_slice(&member.index.names);
        count += member.index.count;
        name_offsets.push(names.len());
        names.extend_from_slice(format!("{}/\n", member.name).as_bytes());
    }
    symbols.resize(symbols.len().next_multiple_of(2), 0);
    names.resize(names.len().next_multiple_of(2), b'\n');

    let mut index = u32::try_from(count).ok()?.to_be_bytes().to_vec();
    let mut offset = MAGIC.len() + 2 * HEADER_SIZE + 4 * (count + 1) + symbols.len() + names.len();
    for member in members {
        index.append(&mut u32::try_from(offset).ok()?.to_be_bytes().repeat(member.index.count));
        offset += HEADER_SIZE + size(member).next_multiple_of(2);
    }
    index.append(&mut symbols);

    let (mut pieces, mut piece) = (Vec::new(), pack([("", &index[..]), ("/", &names[..])]));
    for (member, name) in members.iter().zip(name_offsets) {
        push_header(&mut piece, &format!("/{name}"), size(member));
        piece.extend_from_slice(&member.head);
        if member.body.is_some() {
            pieces.push(std::mem::take(&mut piece));
        }
        piece.extend_from_slice(&member.tail);
        piece.resize(piece.len() + size(member) % 2, b'\n');
    }
    pieces.push(piece);
    Some(pieces)
}

//! The files of GPU code that nvcc's stages write. ptxas reports success even if it wrote only part.

use crate::engine::truncation::{CodeFormat, Header};

pub const CODE_FORMATS: &[CodeFormat] = &[
    CodeFormat { extension: "cubin", declared_size: Header::elf_size },
    CodeFormat { extension: "fatbin", declared_size: fatbin_size },
];

/// The size of the header plus the size of the images.
fn fatbin_size(header: &Header) -> Option<u64> {
    let size = header.number(6, 2).saturating_add(header.number(8, 8));
    header.starts_with(&0xBA55_ED50_u32.to_le_bytes()).then_some(size)
}

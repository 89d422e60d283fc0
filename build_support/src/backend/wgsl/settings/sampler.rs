//! `metal.inline_samplers.NAME`: a sampler that is a constant of the shader and needs no slot.

use std::num::NonZeroU32;
use std::ops::Range;

use naga::back::msl::sampler::{Address, BorderColor, CompareFunc, Coord, Filter, InlineSampler};

use super::{read_number, read_word};
use crate::sys::document::{Node, Table};
use crate::sys::error::Result;

const KEYS: &[&str] = &[
    "coord",
    "address",
    "border_color",
    "mag_filter",
    "min_filter",
    "mip_filter",
    "lod_clamp",
    "max_anisotropy",
    "compare_func",
];

const COORDS: &[(&str, Coord)] = &[("normalized", Coord::Normalized), ("pixel", Coord::Pixel)];
const FILTERS: &[(&str, Filter)] = &[("nearest", Filter::Nearest), ("linear", Filter::Linear)];
const ADDRESSES: &[(&str, Address)] = &[
    ("repeat", Address::Repeat),
    ("mirrored_repeat", Address::MirroredRepeat),
    ("clamp_to_edge", Address::ClampToEdge),
    ("clamp_to_zero", Address::ClampToZero),
    ("clamp_to_border", Address::ClampToBorder),
];
const BORDER_COLORS: &[(&str, BorderColor)] = &[
    ("transparent_black", BorderColor::TransparentBlack),
    ("opaque_black", BorderColor::OpaqueBlack),
    ("opaque_white", BorderColor::OpaqueWhite),
];
const COMPARISONS: &[(&str, CompareFunc)] = &[
    ("never", CompareFunc::Never),
    ("less", CompareFunc::Less),
    ("less_equal", CompareFunc::LessEqual),
    ("greater", CompareFunc::Greater),
    ("greater_equal", CompareFunc::GreaterEqual),
    ("equal", CompareFunc::Equal),
    ("not_equal", CompareFunc::NotEqual),
    ("always", CompareFunc::Always),
];

pub(super) fn read(node: &Node) -> Result<InlineSampler> {
    let table = node.table(KEYS)?;
    Ok(InlineSampler {
        coord: word(table, "coord", COORDS)?.unwrap_or_default(),
        address: table.optional("address", read_address)?.unwrap_or_default(),
        border_color: word(table, "border_color", BORDER_COLORS)?.unwrap_or_default(),
        mag_filter: word(table, "mag_filter", FILTERS)?.unwrap_or_default(),
        min_filter: word(table, "min_filter", FILTERS)?.unwrap_or_default(),
        mip_filter: word(table, "mip_filter", FILTERS)?,
        lod_clamp: table.optional("lod_clamp", read_lod_clamp)?,
        max_anisotropy: table.optional("max_anisotropy", read_anisotropy)?,
        compare_func: word(table, "compare_func", COMPARISONS)?.unwrap_or_default(),
    })
}

fn word<T: Copy>(table: Table, key: &str, words: &[(&str, T)]) -> Result<Option<T>> {
    table.optional(key, |node| read_word(node, words))
}

fn read_address(node: &Node) -> Result<[Address; 3]> {
    let mode = |node| read_word(node, ADDRESSES);
    match node.items() {
        [all] => Ok([mode(all)?; 3]),
        [s, t, r] => Ok([mode(s)?, mode(t)?, mode(r)?]),
        _ => Err(node.expected("one address mode, or one each for s, t and r")),
    }
}

fn read_lod_clamp(node: &Node) -> Result<Range<f32>> {
    let level = |node| read_number(node).map(|level| level.min(f32::MAX.into()) as f32);
    match node.items().iter().map(level).collect::<Result<Vec<_>>>()?[..] {
        [lowest, highest] if (0.0..=highest).contains(&lowest) => Ok(lowest..highest),
        _ => Err(node.expected("the lowest and the highest level, as in [0, 4]")),
    }
}

fn read_anisotropy(node: &Node) -> Result<NonZeroU32> {
    let samples = node.integer().ok().filter(|samples| *samples <= 16).and_then(NonZeroU32::new);
    samples.ok_or_else(|| node.expected("a whole number from 1 to 16"))
}

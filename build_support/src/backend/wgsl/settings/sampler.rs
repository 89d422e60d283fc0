//! `metal.inline_samplers.NAME`: a sampler that is a constant of the shader and needs no slot.

use std::ops::Range;

use naga::back::msl::sampler::{Address, BorderColor, CompareFunc, Coord, Filter, InlineSampler};

use super::{meaning, read_number, words_of};
use crate::plan::Values;
use crate::plan::key::{Kind, keys};
use crate::sys::document::Node;
use crate::sys::error::Result;

keys! { pub(super) KEYS:
    /// The unit of coordinates.
    COORD = "coord": Kind::Word(&words_of(&COORDS));
    /// One address mode, or one each for s, t and r.
    ADDRESS = "address": Kind::Narrowed(&Kind::List(&MODE), r#"{"minItems": 1, "maxItems": 3}"#),
        replaces: true;
    /// The colour beyond the border.
    BORDER_COLOR = "border_color": Kind::Word(&words_of(&BORDER_COLORS));
    /// The filter for magnifying.
    MAG_FILTER = "mag_filter": FILTER;
    /// The filter for minifying.
    MIN_FILTER = "min_filter": FILTER;
    /// The filter between mipmap levels.
    MIP_FILTER = "mip_filter": FILTER;
    /// The lowest and the highest level of detail.
    LOD_CLAMP = "lod_clamp": LEVELS, replaces: true;
    /// The most samples to take.
    MAX_ANISOTROPY = "max_anisotropy": Kind::Integer(1, 16);
    /// The comparison of a depth sampler.
    COMPARE_FUNC = "compare_func": Kind::Word(&words_of(&COMPARISONS));
}

const MODE: Kind = Kind::Word(&words_of(&ADDRESSES));
const FILTER: Kind = Kind::Word(&words_of(&FILTERS));
const LEVELS: Kind = Kind::Custom(
    r#"{"type": "array", "items": {"type": "number", "minimum": 0}, "minItems": 2, "maxItems": 2}"#,
);

const COORDS: [(&str, Coord); 2] = [("normalized", Coord::Normalized), ("pixel", Coord::Pixel)];
const FILTERS: [(&str, Filter); 2] = [("nearest", Filter::Nearest), ("linear", Filter::Linear)];
const ADDRESSES: [(&str, Address); 5] = [
    ("repeat", Address::Repeat),
    ("mirrored_repeat", Address::MirroredRepeat),
    ("clamp_to_edge", Address::ClampToEdge),
    ("clamp_to_zero", Address::ClampToZero),
    ("clamp_to_border", Address::ClampToBorder),
];
const BORDER_COLORS: [(&str, BorderColor); 3] = [
    ("transparent_black", BorderColor::TransparentBlack),
    ("opaque_black", BorderColor::OpaqueBlack),
    ("opaque_white", BorderColor::OpaqueWhite),
];
const COMPARISONS: [(&str, CompareFunc); 8] = [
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
    let table = Values::of(node);
    Ok(InlineSampler {
        coord: meaning(&table.text(COORD), &COORDS).unwrap_or_default(),
        address: table.get(ADDRESS).map(read_address).transpose()?.unwrap_or_default(),
        border_color: meaning(&table.text(BORDER_COLOR), &BORDER_COLORS).unwrap_or_default(),
        mag_filter: meaning(&table.text(MAG_FILTER), &FILTERS).unwrap_or_default(),
        min_filter: meaning(&table.text(MIN_FILTER), &FILTERS).unwrap_or_default(),
        mip_filter: meaning(&table.text(MIP_FILTER), &FILTERS),
        lod_clamp: table.get(LOD_CLAMP).map(read_lod_clamp).transpose()?,
        max_anisotropy: table.text(MAX_ANISOTROPY).parse().ok(),
        compare_func: meaning(&table.text(COMPARE_FUNC), &COMPARISONS).unwrap_or_default(),
    })
}

fn read_address(node: &Node) -> Result<[Address; 3]> {
    let mode = |node: &Node| Result::Ok(meaning(node.text()?, &ADDRESSES).unwrap_or_default());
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

//! Where Rust puts the bound types' fields, by the Reference's rules for `repr(C)`.

use super::items::{Items, Record, Shape, Type};

/// In bytes.
#[derive(Clone, Copy)]
pub struct Layout {
    pub size: u64,
    pub align: u64,
}

/// What differs between targets, in bytes.
pub(super) struct DataModel {
    pub pointer_size: u64,
    pub long_size: u64,
    /// The greatest alignment of a number.
    number_align: u64,
}

impl DataModel {
    pub fn of(triple: &str) -> Self {
        let arch = triple.split('-').next().unwrap_or_default();
        let is_wide = arch.contains("64") || ["s390x", "sparcv9"].contains(&arch);
        let pointer_size = if is_wide && !triple.ends_with("32") { 8 } else { 4 };
        let is_windows = triple.contains("windows");
        Self {
            pointer_size,
            long_size: if is_windows { 4 } else { pointer_size },
            number_align: if arch.ends_with("86") && !is_windows { 4 } else { 16 },
        }
    }
}

impl<'a> Items<'a> {
    /// What `of` stands for, past any aliases.
    pub fn resolve<'s>(&'s self, mut of: &'s Type<'a>) -> &'s Type<'a> {
        while let Type::Named(name) = of
            && let Some(Shape::Alias(target)) = self.types.get(name)
        {
            of = target;
        }
        of
    }

    /// `None` for `void`, and for an opaque or generic type.
    pub fn layout(&self, of: &Type<'a>) -> Option<Layout> {
        match *self.resolve(of) {
            Type::Void | Type::Generic => None,
            Type::Integer { size, .. } | Type::Float { size } => {
                Some(Layout { size, align: size.min(self.model.number_align) })
            }
            Type::Pointer(_) => {
                Some(Layout { size: self.model.pointer_size, align: self.model.pointer_size })
            }
            Type::Array(ref item, length) => {
                let item = self.layout(item)?;
                Some(Layout { size: item.size * length, ..item })
            }
            Type::Named(_) => Some(self.arrange(self.record(of)?)?.0),
        }
    }

    pub fn record(&self, of: &Type<'a>) -> Option<&Record<'a>> {
        match self.resolve(of) {
            Type::Named(name) => match self.types.get(name)? {
                Shape::Record(record) => Some(record),
                _ => None,
            },
            _ => None,
        }
    }

    /// A record's layout, and the offset of each field.
    pub fn arrange(&self, record: &Record<'a>) -> Option<(Layout, Vec<u64>)> {
        let (mut end, mut align, mut offsets) = (0_u64, record.align.unwrap_or(1), Vec::new());
        for (_, field) in &record.fields {
            let field = self.layout(field)?;
            let field_align = field.align.min(record.packed.unwrap_or(u64::MAX));
            let offset = if record.is_union { 0 } else { end.next_multiple_of(field_align) };
            offsets.push(offset);
            end = end.max(offset + field.size);
            align = align.max(field_align);
        }
        Some((Layout { size: end.next_multiple_of(align), align }, offsets))
    }

    /// Adds to `names` the types that a value of `of` consists of. With `past_pointers`, it also
    /// adds the types that the value can point to.
    pub fn collect_names(&self, of: &Type<'a>, past_pointers: bool, names: &mut Vec<&'a str>) {
        match of {
            Type::Array(item, _) => self.collect_names(item, past_pointers, names),
            Type::Pointer(target) if past_pointers => self.collect_names(target, true, names),
            Type::Named(name) if !names.contains(name) => {
                names.push(name);
                match self.types.get(name) {
                    Some(Shape::Alias(target)) => self.collect_names(target, past_pointers, names),
                    Some(Shape::Record(record)) => {
                        for (_, field) in &record.fields {
                            self.collect_names(field, past_pointers, names);
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// The types that a value of `of` consists of, starting with `of` itself.
    pub fn parts(&self, of: &Type<'a>) -> Vec<&'a str> {
        let mut names = Vec::new();
        self.collect_names(of, false, &mut names);
        names
    }
}

//! Reads back the Rust that bindgen wrote, so that a build knows its types and functions without libclang.

use std::ops::Range;

use super::layout::DataModel;
use super::tokens::{
    Syntax, Token, closing, find, span, spells, split_at_commas, text_at, tokenize,
};
use crate::sys::collections::Map;

pub enum Type<'a> {
    Void,
    /// The size is in bytes. Whether C's `char` and enums are signed depends on the target.
    Integer {
        size: u64,
        is_signed: Option<bool>,
    },
    Float {
        size: u64,
    },
    Pointer(Box<Type<'a>>),
    Array(Box<Type<'a>>, u64),
    /// One of [`Items::types`].
    Named(&'a str),
    /// An instance of a template, or one of bindgen's wrappers.
    Generic,
}

pub enum Shape<'a> {
    /// A typedef or an enum.
    Alias(Type<'a>),
    Record(Record<'a>),
    /// A struct that C only declares.
    Opaque,
}

#[derive(Default)]
pub struct Record<'a> {
    pub is_union: bool,
    pub align: Option<u64>,
    pub packed: Option<u64>,
    pub fields: Vec<(&'a str, Type<'a>)>,
}

/// A function in an `extern` block.
pub struct Function<'a> {
    pub symbol: &'a str,
    pub parameters: Vec<Type<'a>>,
    pub is_variadic: bool,
    pub result: Type<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Type,
    /// An `impl` block, under the name of its type.
    Impl,
    Constant,
    /// A function or static in an `extern` block, under the name of its symbol.
    Foreign,
}

/// Where an item stands in the code, with its comments and attributes.
pub struct Place<'a> {
    pub kind: Kind,
    pub name: &'a str,
    pub span: Range<usize>,
    /// The list in its `#[derive(...)]`.
    pub derives: Option<Range<usize>>,
}

pub struct Items<'a> {
    pub places: Vec<Place<'a>>,
    pub types: Map<&'a str, Shape<'a>>,
    pub functions: Vec<Function<'a>>,
    pub(super) model: DataModel,
}

/// The outer attributes of an item.
#[derive(Default)]
struct Attributes<'t, 'a> {
    repr: Vec<Token<'a>>,
    derives: Option<&'t [Token<'a>]>,
    link_name: Option<&'a str>,
}

impl<'a> Items<'a> {
    /// Reads `code` with the sizes of 64-bit Linux.
    pub fn read(code: &'a str) -> Self {
        Self::read_for("x86_64-unknown-linux-gnu", code)
    }

    /// Reads `code` with the sizes of the target `triple`.
    pub fn read_for(triple: &str, code: &'a str) -> Self {
        let model = DataModel::of(triple);
        let mut items =
            Self { places: Vec::new(), types: Map::new(), functions: Vec::new(), model };
        items.add_all(&tokenize(code, Syntax::Rust), 0);
        items
    }

    /// `start` is the offset at which the first item's comments may begin.
    fn add_all(&mut self, mut tokens: &[Token<'a>], mut start: usize) {
        while !tokens.is_empty() {
            let attributes = Attributes::take(&mut tokens);
            let (item, rest) = tokens.split_at(length_of_item(tokens));
            let end = span(item).end;
            if let Some((kind, name)) = self.add(item, &attributes) {
                let derives = attributes.derives.map(span);
                self.places.push(Place { kind, name, span: start..end, derives });
            }
            (tokens, start) = (rest, end);
        }
    }

    fn add(
        &mut self,
        item: &[Token<'a>],
        attributes: &Attributes<'_, 'a>,
    ) -> Option<(Kind, &'a str)> {
        let keywords = [
            "struct", "union", "enum", "type", "mod", "const", "static", "fn", "impl", "extern",
            "use",
        ];
        let at = find(item, &keywords)?;
        let (name, rest) = (item.get(at + 1)?.text, item.get(at + 2..item.len() - 1)?);
        let inside = match find(item, &["{"]) {
            Some(open) => &item[open + 1..item.len() - 1],
            None => &[],
        };
        let shape = match item[at].text {
            "extern" => {
                self.add_all(inside, rest.first()?.end());
                return None;
            }
            "fn" => {
                let symbol = attributes.link_name.unwrap_or(name);
                self.functions.push(self.function(symbol, rest));
                return Some((Kind::Foreign, symbol));
            }
            "static" => {
                let name = if name == "mut" { rest.first()?.text } else { name };
                return Some((Kind::Foreign, attributes.link_name.unwrap_or(name)));
            }
            "const" => return Some((Kind::Constant, name)),
            "impl" => return Some((Kind::Impl, item[find(item, &["{"])? - 1].text)),
            // `pub use self::tag as name;`, or `self::tag::Type`.
            "use" => {
                let name = rest.last()?.text;
                self.types.insert(name, Shape::Alias(Type::Named(rest.get(2)?.text)));
                return Some((Kind::Type, name));
            }
            _ if rest.first()?.text == "<" => Shape::Alias(Type::Generic),
            "type" => Shape::Alias(self.parse(&rest[1..])),
            "enum" => Shape::Alias(self.parse(&attributes.repr)),
            "mod" => {
                Shape::Alias(self.parse(&inside[find(inside, &["="])? + 1..find(inside, &[";"])?]))
            }
            _ if rest[0].text == "(" => Shape::Alias(self.parse(&rest[2..rest.len() - 1])),
            _ if spells(inside, &["_unused"]) && spells(inside, &["0"]) && inside.len() < 10 => {
                Shape::Opaque
            }
            keyword => Shape::Record(Record {
                is_union: keyword == "union",
                align: attributes.repr_argument("align"),
                packed: attributes.repr_argument("packed"),
                fields: self.typed_names(inside),
            }),
        };
        self.types.insert(name, shape);
        Some((Kind::Type, name))
    }

    fn function(&self, symbol: &'a str, signature: &[Token<'a>]) -> Function<'a> {
        let close = closing(signature, 0);
        let (list, mut parameters) = (&signature[1..close], Vec::new());
        for (_, parameter) in self.typed_names(list) {
            parameters.push(parameter);
        }
        let is_variadic =
            matches!(split_at_commas(list).last(), Some(last) if spells(&last[..1], &["."]));
        // The result follows `) ->`.
        let result = self.parse(&signature[signature.len().min(close + 3)..]);
        Function { symbol, parameters, is_variadic, result }
    }

    /// Reads `name: Type, ...`.
    fn typed_names(&self, list: &[Token<'a>]) -> Vec<(&'a str, Type<'a>)> {
        let mut all = Vec::new();
        for mut entry in split_at_commas(list) {
            Attributes::take(&mut entry);
            if let Some(colon @ 1..) = find(entry, &[":"]) {
                all.push((entry[colon - 1].text, self.parse(&entry[colon + 1..])));
            }
        }
        all
    }

    fn parse(&self, tokens: &[Token<'a>]) -> Type<'a> {
        let boxed = |tokens| Box::new(self.parse(tokens));
        match tokens {
            [] => return Type::Void,
            [star, _, target @ ..] if star.text == "*" => return Type::Pointer(boxed(target)),
            [open, item @ .., _, length, _] if open.text == "[" => {
                return self.array(item, length);
            }
            [module, _, _, name] if name.text == "Type" => return Type::Named(module.text),
            _ => {}
        }
        let Some(open @ 1..) = find(tokens, &["<"]) else {
            return self.by_name(tokens[tokens.len() - 1].text);
        };
        let arguments = split_at_commas(&tokens[open + 1..tokens.len() - 1]);
        match (tokens[open - 1].text, &arguments[..]) {
            ("Option", _) => Type::Pointer(Box::new(Type::Void)),
            ("__BindgenBitfieldUnit" | "ManuallyDrop", [inner]) => self.parse(inner),
            ("__IncompleteArrayField", [item]) => Type::Array(boxed(item), 0),
            ("__BindgenComplex", [part]) => Type::Array(boxed(part), 2),
            ("__BindgenUnionField" | "PhantomData", _) => {
                Type::Array(Box::new(self.by_name("u8")), 0)
            }
            ("__BindgenOpaqueArray", [item, [length]]) => self.array(item, length),
            _ => Type::Generic,
        }
    }

    fn array(&self, item: &[Token<'a>], length: &Token) -> Type<'a> {
        match length.text.trim_end_matches("usize").parse() {
            Ok(length) => Type::Array(Box::new(self.parse(item)), length),
            Err(_) => Type::Generic,
        }
    }

    fn by_name(&self, name: &'a str) -> Type<'a> {
        let size = match name {
            "c_void" | "!" => return Type::Void,
            "f32" => return Type::Float { size: 4 },
            "f64" => return Type::Float { size: 8 },
            "c_char" => return Type::Integer { size: 1, is_signed: None },
            "i8" | "u8" | "c_schar" | "c_uchar" | "bool" => 1,
            "i16" | "u16" | "c_short" | "c_ushort" => 2,
            "i32" | "u32" | "c_int" | "c_uint" => 4,
            "c_long" | "c_ulong" => self.model.long_size,
            "isize" | "usize" => self.model.pointer_size,
            "i64" | "u64" | "c_longlong" | "c_ulonglong" => 8,
            "i128" | "u128" => 16,
            _ => return Type::Named(name),
        };
        Type::Integer {
            size,
            is_signed: Some(!name.trim_start_matches("c_").starts_with('u') && name != "bool"),
        }
    }
}

/// An item ends at a `;`, or at a closing brace with no `;` after it.
fn length_of_item(tokens: &[Token]) -> usize {
    let mut at = 0;
    while at < tokens.len() {
        let first = tokens[at].text;
        at = closing(tokens, at) + 1;
        if first == ";" || first == "{" && text_at(tokens, at) != ";" {
            break;
        }
    }
    at
}

impl<'t, 'a> Attributes<'t, 'a> {
    /// Removes the attributes from the start of `tokens`.
    fn take(tokens: &mut &'t [Token<'a>]) -> Self {
        let mut attributes = Self::default();
        while tokens.len() > 3 && tokens[0].text == "#" {
            let (attribute, rest) = tokens.split_at(closing(tokens, 1) + 1);
            let arguments = attribute.get(4..attribute.len() - 2).unwrap_or_default();
            match text_at(attribute, 2) {
                "repr" => attributes.repr.extend_from_slice(arguments),
                "derive" => attributes.derives = Some(arguments),
                "link_name" => {
                    let name = text_at(attribute, 4).trim_matches('"');
                    attributes.link_name = Some(name.trim_start_matches("\\u{1}"));
                }
                _ => {}
            }
            *tokens = rest;
        }
        attributes
    }

    /// The number in `align(8)` or `packed(2)`. A bare `packed` means 1.
    fn repr_argument(&self, name: &str) -> Option<u64> {
        Some(text_at(&self.repr, find(&self.repr, &[name])? + 2).parse().unwrap_or(1))
    }
}

/// `code` with each span replaced by its text. The spans must be in order, and not overlap.
pub fn splice(code: &str, edits: &[(Range<usize>, String)]) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for (span, text) in edits {
        result.push_str(&code[done..span.start]);
        result.push_str(text);
        done = span.end;
    }
    result + &code[done..]
}

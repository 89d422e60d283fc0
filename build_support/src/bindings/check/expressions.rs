//! Constant expressions of C and C++ that compare the type of a value with a Rust type.
//!
//! Types are compared by what decides a call, so `long` matches `long long` where they have one
//! size, and `void *` matches any pointer.

use crate::bindings::items::{Items, Type};
use crate::bindings::layout::Layout;
use crate::sys::text::count;

pub const TRAITS: &str = include_str!("traits.hpp");

/// What encloses an assertion's message in a compiler's output.
const MARKS: [&str; 2] = ["[[opsmith ", " opsmith]]"];

/// Stands for a backquote in a message, which CUDA 12.0 would print as `?`.
const QUOTE: &str = "%";

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Cpp,
    GnuC,
    /// Its expressions can tell a value's size, and nothing else about the type.
    MicrosoftC,
}

/// A parameter, a result or a field, as the compiler sees it.
pub enum Value {
    /// The `opsmith_check::shape` of its type.
    Cpp(String),
    /// An expression of the same type.
    GnuC(String),
    MicrosoftC(String),
}

impl Dialect {
    /// A line that fails to compile, saying `finding`, unless `condition` holds.
    pub fn assert(self, condition: &str, finding: &str) -> String {
        let keyword = if self == Self::GnuC { "_Static_assert" } else { "static_assert" };
        let mut message = String::new();
        for c in finding.chars() {
            match c {
                '"' | '\\' | '\'' => {}
                '`' => message += QUOTE,
                _ => message.push(if c.is_ascii() { c } else { '_' }),
            }
        }
        format!("{keyword}({condition}, \"{}{message}{}\");\n", MARKS[0], MARKS[1])
    }

    pub fn align_of(self, name: &str) -> String {
        let keyword = match self {
            Self::Cpp => "alignof",
            Self::GnuC => "_Alignof",
            Self::MicrosoftC => "__alignof",
        };
        format!("{keyword}({name})")
    }

    pub fn offset_of(self, name: &str, field: &str) -> String {
        match self {
            Self::MicrosoftC => format!("(unsigned long long)&(({name} *)0)->{field}"),
            _ => format!("__builtin_offsetof({name}, {field})"),
        }
    }

    pub fn value(self, expression: String) -> Value {
        match self {
            Self::Cpp => Value::Cpp(format!("::opsmith_check::shape<decltype({expression})>")),
            Self::GnuC => Value::GnuC(expression),
            Self::MicrosoftC => Value::MicrosoftC(expression),
        }
    }
}

/// The messages of the assertions that failed in a compiler's `output`, each once.
pub fn findings(mut output: &str) -> Vec<String> {
    let mut all = Vec::new();
    while let Some((_, rest)) = output.split_once(MARKS[0]) {
        output = rest;
        // A compiler that quotes a long line of source may cut it short of the closing mark.
        if let Some((finding, _)) = rest.split_once(MARKS[1])
            && !finding.contains('\n')
            && !finding.contains(MARKS[0])
        {
            let finding = finding.replace(QUOTE, "`");
            if !all.contains(&finding) {
                all.push(finding);
            }
        }
    }
    all
}

/// GCC's `__builtin_classify_type` gives 1 to 4 for integers, and these classes for pointers and floats.
const POINTER_CLASS: u8 = 5;
const FLOAT_CLASS: u8 = 8;

/// The numbers that a pointer of C can point to, apart from bytes.
const NUMBERS: &[&str] = &[
    "short",
    "unsigned short",
    "int",
    "unsigned",
    "long",
    "unsigned long",
    "long long",
    "unsigned long long",
    "float",
    "double",
];

impl Value {
    /// A condition that holds if the value is passed in the way that Rust passes `rust`.
    pub fn matches<'a>(&self, rust: &Type<'a>, items: &Items<'a>) -> String {
        let size = match items.layout(rust) {
            Some(layout) => format!("{} == {}", self.size(), layout.size),
            None => "1".into(),
        };
        let (integer, float, pointer) = (self.is_integer(), self.is_float(), self.is_pointer());
        let kind = match (self, items.resolve(rust)) {
            (Self::MicrosoftC(_), _) => "1".into(),
            (Self::Cpp(shape), Type::Void) => format!("{shape}::kind == ::opsmith_check::is_void"),
            (_, Type::Float { .. }) => float,
            (_, Type::Pointer(target)) => format!("{pointer} && {}", self.points_to(target, items)),
            // A name may stand for an enum, which has no sign of its own.
            (_, Type::Integer { size: ..=8, .. }) => match rust {
                Type::Integer { is_signed: Some(is_signed), .. } => {
                    format!("{integer} && !{}", self.has_sign(!is_signed))
                }
                _ => integer,
            },
            (_, Type::Named(_)) => format!("!{integer} && !{float} && !{pointer}"),
            _ => "1".into(),
        };
        format!("({size} && {kind})")
    }

    /// A condition that fails if one language has an integer where the other has a float.
    pub fn is_stored_as<'a>(&self, rust: &Type<'a>, items: &Items<'a>) -> String {
        match items.resolve(rust) {
            Type::Integer { .. } => format!("!{}", self.is_float()),
            Type::Float { .. } => format!("!{}", self.is_integer()),
            _ => "1".into(),
        }
    }

    /// A condition that holds if this pointer may point to `rust`. Only two numbers or two structs can
    /// disagree, because bytes and `void` stand for anything, and kernels read floats as `float4`.
    fn points_to<'a>(&self, rust: &Type<'a>, items: &Items<'a>) -> String {
        let Some(Layout { size: size @ 2.., .. }) = items.layout(rust) else {
            return "1".into();
        };
        let is_float = matches!(items.resolve(rust), Type::Float { .. });
        let is_number = is_float || matches!(items.resolve(rust), Type::Integer { .. });
        match self {
            Self::Cpp(shape) => {
                let shape = format!("::opsmith_check::shape<{shape}::target>");
                let is_other = format!("{shape}::kind == ::opsmith_check::is_other");
                let target = Self::Cpp(shape);
                let (found, stored) = (target.size(), target.is_stored_as(rust, items));
                let compared = match items.record(rust) {
                    Some(_) => is_other,
                    None if is_number => {
                        format!("{} || {}", target.is_integer(), target.is_float())
                    }
                    None => return "1".into(),
                };
                format!("({found} < 2 || !({compared}) || ({found} == {size} && {stored}))")
            }
            Self::GnuC(value) if is_number => {
                let mut cases = String::new();
                for &number in NUMBERS {
                    let is_alike = u8::from(is_float == ["float", "double"].contains(&number));
                    let agrees = format!("{is_alike} && sizeof({number}) == {size}");
                    cases += &format!("{number} *: {agrees}, const {number} *: {agrees}, ");
                }
                format!("_Generic({value}, {cases}default: 1)")
            }
            _ => "1".into(),
        }
    }

    fn size(&self) -> String {
        match self {
            Self::Cpp(shape) => format!("{shape}::size"),
            Self::GnuC(value) | Self::MicrosoftC(value) => format!("sizeof({value})"),
        }
    }

    fn is_integer(&self) -> String {
        self.is_among(["is_signed", "is_enum"], [1, POINTER_CLASS - 1])
    }

    fn is_float(&self) -> String {
        self.is_among(["is_float"; 2], [FLOAT_CLASS; 2])
    }

    fn is_pointer(&self) -> String {
        self.is_among(["is_pointer"; 2], [POINTER_CLASS; 2])
    }

    /// A condition that holds if the type is within `kinds` in C++, or within `classes` in C.
    fn is_among(&self, kinds: [&str; 2], classes: [u8; 2]) -> String {
        match self {
            Self::Cpp(shape) => format!(
                "({shape}::kind >= ::opsmith_check::{} && {shape}::kind <= ::opsmith_check::{})",
                kinds[0], kinds[1]
            ),
            Self::GnuC(value) => {
                let class = format!("__builtin_classify_type({value})");
                format!("({class} >= {} && {class} <= {})", classes[0], classes[1])
            }
            Self::MicrosoftC(_) => "0".into(),
        }
    }

    fn has_sign(&self, is_signed: bool) -> String {
        let sign = if is_signed { "signed" } else { "unsigned" };
        match self {
            Self::Cpp(shape) => format!("({shape}::kind == ::opsmith_check::is_{sign})"),
            Self::GnuC(value) | Self::MicrosoftC(value) => {
                // An enum is compatible with one integer type, but never with another enum.
                let is_enum = format!(
                    "(__builtin_types_compatible_p(__typeof__({value}), unsigned) && !__builtin_types_compatible_p(__typeof__({value}), enum opsmith_enum))"
                );
                format!(
                    "(!{is_enum} && _Generic({value}, {sign} char: 1, {sign} short: 1, {sign} int: 1, {sign} long: 1, {sign} long long: 1, default: 0))"
                )
            }
        }
    }
}

/// `rust` in words.
pub fn describe<'a>(rust: &Type<'a>, items: &Items<'a>) -> String {
    let bytes = |size: u64| count(size as usize, "byte");
    match rust {
        Type::Void => "nothing".into(),
        Type::Integer { size, is_signed: None } => format!("an integer of {}", bytes(*size)),
        Type::Integer { size, is_signed: Some(is_signed) } => {
            format!("{}{}", if *is_signed { 'i' } else { 'u' }, 8 * size)
        }
        Type::Float { size } => format!("f{}", 8 * size),
        Type::Pointer(target) if matches!(**target, Type::Void) => "a pointer".into(),
        Type::Pointer(target) => format!("a pointer to {}", describe(target, items)),
        Type::Array(item, length) => format!("[{}; {length}]", describe(item, items)),
        Type::Named(name) => match items.layout(rust) {
            Some(layout) => format!("{name} ({})", bytes(layout.size)),
            None => (*name).into(),
        },
        Type::Generic => "a generic type".into(),
    }
}

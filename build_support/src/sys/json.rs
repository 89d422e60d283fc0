//! Writes structs as JSON without serde, whose macros would slow every user's first build.

use std::path::PathBuf;
use std::time::Duration;

pub use jzon::JsonValue;

use super::collections::Map;

pub trait ToJson {
    fn to_json(&self) -> JsonValue;
}

/// Declares structs whose fields are the keys of a JSON object. With the `serde` feature, they can
/// also be read back.
macro_rules! json_objects {
    ($($(#[$meta:meta])* pub struct $name:ident {
        $($(#[$field_meta:meta])* pub $field:ident: $type:ty,)+
    })+) => {$(
        #[cfg_attr(feature = "serde", derive(serde::Deserialize))]
        $(#[$meta])*
        pub struct $name { $($(#[$field_meta])* pub $field: $type,)+ }

        impl $crate::sys::json::ToJson for $name {
            fn to_json(&self) -> jzon::JsonValue {
                let mut object = jzon::object::Object::new();
                $(object.insert(stringify!($field), self.$field.to_json());)+
                jzon::JsonValue::Object(object)
            }
        }
    )+};
}
pub(crate) use json_objects;

/// Implements [`ToJson`] for several types, by one expression.
macro_rules! json_values {
    ($($type:ty),+ => |$value:ident| $expression:expr) => {$(
        impl $crate::sys::json::ToJson for $type {
            fn to_json(&self) -> jzon::JsonValue {
                let $value = self;
                $expression.into()
            }
        }
    )+};
}
pub(crate) use json_values;

json_values!(bool, u32, u64, usize, f64 => |value| *value);
json_values!(String => |text| text.as_str());
json_values!(PathBuf => |path| path.display().to_string());

impl<T: ToJson> ToJson for Option<T> {
    fn to_json(&self) -> JsonValue {
        match self {
            Some(value) => value.to_json(),
            None => JsonValue::Null,
        }
    }
}

impl<T: ToJson> ToJson for Vec<T> {
    fn to_json(&self) -> JsonValue {
        let mut items = Vec::new();
        for item in self {
            items.push(item.to_json());
        }
        JsonValue::Array(items)
    }
}

impl<T: ToJson> ToJson for Map<String, T> {
    fn to_json(&self) -> JsonValue {
        let mut object = JsonValue::new_object();
        for (key, value) in self {
            object[key] = value.to_json();
        }
        object
    }
}

/// A time in seconds, to the millisecond.
pub fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}

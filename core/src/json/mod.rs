//! The one JSON form of model values. Specified in `spec/jsonl.md`, under "Values".
//!
//! It is written and parsed by hand, because serde would need a tree of values for each event,
//! and could keep neither repeated keys nor text that is not UTF-8.

mod depth;
mod keys;
mod pack;
mod parse;
mod put;
mod reader;
mod string;
#[cfg(test)]
mod tests;
mod unpack;

#[doc(hidden)]
pub use depth::{check_type_depth, depth};
pub(crate) use keys::has_repeats;
#[doc(hidden)]
pub use keys::{KnownFields, spell_key, unique_keys};
#[doc(hidden)]
pub use pack::pack_members;
pub use parse::parse_value;
pub use put::{put_fields, put_value};
#[doc(hidden)]
pub use reader::{Bookmark, Reader};
pub use string::put_string;
pub(crate) use unpack::key_name;
#[doc(hidden)]
pub use unpack::put_dynamic;

/// How closely JSON follows a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Style {
    /// For people and scripts: bytes that are not UTF-8 become U+FFFD, and all NaNs look alike.
    Readable,
    /// The same wherever that loses nothing, and a small tagged object elsewhere, so that
    /// [`parse_value`] gives back the very same bytes.
    Exact,
}

/// The only key of an object that stands for what JSON cannot say.
mod tag {
    pub const HEX: &str = "$hex";
    pub const BITS: &str = "$bits";
    pub const SOME: &str = "$some";
    pub const FLOAT32: &str = "$f32";
    pub const FLOAT64: &str = "$f64";
    pub const BINARY: &str = "$bin";
    pub const MAP: &str = "$map";
    pub const MESSAGEPACK: &str = "$msgpack";

    /// Appends the start of a tagged object.
    pub fn open(out: &mut Vec<u8>, tag: &str) {
        out.extend_from_slice(b"{\"");
        out.extend_from_slice(tag.as_bytes());
        out.extend_from_slice(b"\":");
    }

    /// Appends a tagged object that holds `bytes`.
    pub fn put_hex(out: &mut Vec<u8>, tag: &str, bytes: &[u8]) {
        open(out, tag);
        super::string::put_hex_string(out, bytes);
        out.push(b'}');
    }
}

/// The bits of the NaN that needs no tag. Those of `f64::NAN` are not promised.
const PLAIN_NAN: u64 = 0x7ff8 << 48;

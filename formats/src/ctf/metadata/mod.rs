//! From a `metadata` file of CTF 1.8 or 2 to the one type [`tree`].
//!
//! [`unpack()`] gets the text out of the file, and [`tsdl`] or [`json`] parses it. Errors carry a
//! position but no file: the caller adds it. Specified in `spec/ctf-metadata.md`.

pub(super) mod assembly;
pub(super) mod attribute;
pub(super) mod bitfields;
pub(super) mod document;
pub(super) mod json;
pub(super) mod lexer;
pub(super) mod sizes;
#[cfg(test)]
pub(super) mod tests;
pub(crate) mod tree;
pub(super) mod tsdl;
mod unpack;
mod validate;

pub(crate) use self::unpack::{HeadForm, MetadataText, Packetized, byte_order_of, text_of, unpack};

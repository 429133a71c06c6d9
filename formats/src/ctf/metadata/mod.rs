//! From a `metadata` file of any dialect to the one type [`tree`].
//!
//! [`unpack()`] gets the text out of the file, and [`parse`] turns it into a tree. Errors carry a
//! position but no file: the caller adds it. Specified in `spec/ctf-metadata.md`.

pub(super) mod assembly;
pub(super) mod attribute;
pub(super) mod bitfields;
pub(super) mod document;
mod json;
pub(super) mod lexer;
pub(super) mod sizes;
#[cfg(test)]
pub(super) mod tests;
pub(crate) mod tree;
mod tsdl;
mod unpack;
mod validate;

use tracebridge_core::{Limits, Report, Result};

pub(crate) use self::unpack::{MetadataText, Packetized, byte_order_of, text_of, unpack};
use self::{
    document::Document,
    tree::{Dialect, TraceClass},
};

/// The tree that `metadata` describes. Salvage keeps the whole declarations of a text that is cut.
pub(crate) fn parse(metadata: &MetadataText, limits: &Limits, report: &Report) -> Result<TraceClass> {
    if let Some(damage) = &metadata.damage {
        report.damage(damage.clone())?;
    }
    if metadata.text.trim().is_empty() {
        return Err(document::bad_metadata("the metadata is empty"));
    }
    let document = Document::new(&metadata.text, limits, report);
    match metadata.dialect {
        Dialect::V1 => tsdl::parse(&document),
        Dialect::V2 => json::parse(&document),
        Dialect::Draft => super::draft::language::parse(&document, metadata.packets),
    }
}

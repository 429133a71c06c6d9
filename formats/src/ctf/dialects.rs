//! Hands a `metadata` file to the front end of its dialect.
//!
//! This lies above both [`metadata`] and [`draft`], so that only the second imports the first.

use tracebridge_core::{Limit, Limits, Report, Result};

use super::{
    draft,
    metadata::{
        self, MetadataText,
        document::{Document, bad_metadata},
        tree::{Dialect, TraceClass},
    },
};

/// The text in `file`, without packet heads, a byte order mark or trailing zeros.
pub(super) fn unpack(file: &[u8], limits: &Limits) -> Result<MetadataText> {
    limits.check(Limit::MetadataSize, file.len() as u64, "the metadata's size")?;
    if metadata::byte_order_of(file, draft::packet::MAGIC).is_some() {
        return draft::entries::unpack(file, limits);
    }
    metadata::unpack(file)
}

/// The tree that `text` describes. Salvage keeps the whole declarations of a text that is cut.
pub(super) fn parse(text: &MetadataText, limits: &Limits, report: &Report) -> Result<TraceClass> {
    if let Some(damage) = &text.damage {
        report.damage(damage.clone())?;
    }
    if text.text.trim().is_empty() {
        return Err(bad_metadata("the metadata is empty"));
    }
    let document = Document::new(&text.text, limits, report);
    match text.dialect {
        Dialect::V1 => metadata::tsdl::parse(&document),
        Dialect::V2 => metadata::json::parse(&document),
        Dialect::Draft => draft::language::parse(&document, text.packets),
    }
}

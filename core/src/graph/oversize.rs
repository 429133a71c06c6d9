//! Warns of an output that reading would refuse under the default limits.
//!
//! Only reading it can tell for sure, whatever its format. That costs a pass, so it is done only
//! for a trace that comes anywhere near a limit.

use std::path::Path;

use super::{Reader, Target};
use crate::{
    data::Batch,
    diagnostics::{Error, ErrorKind, Result, codes},
    format::{Limits, Order, Source},
    model::{Meaning, Schema, Type},
};

/// No format spells a value in more than 32 times its size, and a block may have 256 MiB.
const LARGE_BATCH: usize = 8 << 20;
/// With these, metadata of a few hundred bytes for each item stays far below 64 MiB.
const MANY_ITEMS: usize = 50_000;
const NAME_BYTES_PER_ITEM: usize = 64;
/// A format may spend several levels on one of the model.
const DEEP: usize = 24;

pub(super) fn is_large(batch: &Batch) -> bool {
    batch.values_size() >= LARGE_BATCH
}

pub(super) fn is_elaborate(schema: &Schema) -> bool {
    let classes = schema.classes().iter().map(|class| {
        let fields = class.fields().map(|(_, field)| items(&field.name, &field.ty, 0));
        2 + class.name.len() / NAME_BYTES_PER_ITEM + fields.sum::<usize>()
    });
    schema.streams().len() + classes.sum::<usize>() >= MANY_ITEMS
}

fn items(name: &str, ty: &Type, depth: usize) -> usize {
    let parts = match ty {
        _ if depth >= DEEP => MANY_ITEMS,
        Type::Struct(fields) | Type::Variant(fields) => {
            fields.iter().map(|field| items(&field.name, &field.ty, depth + 1)).sum()
        }
        Type::Array(inner, _) | Type::List(inner) | Type::Optional(inner) => items("", inner, depth + 1),
        Type::Integer(integer) => match &integer.meaning {
            Meaning::Enumeration(labels) | Meaning::Bits(labels) => labels.len(),
            _ => 0,
        },
        _ => 0,
    };
    1 + name.len() / NAME_BYTES_PER_ITEM + parts
}

/// Reads the output at `place`. Of one that went down a pipe, we can only say that it is near a limit.
pub(super) fn warn_if_over_limits(target: &Target, place: Option<&Path>) {
    let warning = match place.map(|place| read(target, place)) {
        Some(Err(refusal)) if refusal.kind() == ErrorKind::Limit => Limits::warning_of(&refusal),
        Some(Err(failure)) => {
            let cause = format!("the output does not read back: {}", failure.finding().cause);
            Error::invalid(codes::VERIFY_FAILED, cause).remedy("keep the original")
        }
        Some(Ok(())) => return,
        None => Error::invalid(
            codes::OVER_LIMIT,
            "this trace is so large in some respect that reading may refuse it",
        )
        .remedy("if so, pass the --max that the message names"),
    };
    target.context.report.warn(warning.in_file(target.name()));
}

fn read(target: &Target, place: &Path) -> Result<()> {
    let mut reader = Reader::open(&target.registry, place, &target.read_back_context(Limits::default()))?;
    reader.set_order(Order::PerStream);
    let mut batch = Batch::default();
    while reader.read(&mut batch)? {}
    Ok(())
}

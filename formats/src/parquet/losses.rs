//! The table of what the tracer lost and what salvage skipped.

use tracebridge_core::{
    model::{Class, Field, Mark, MarkKind, Type},
    values::PutValues,
};

/// No class's file starts with an underscore, and tools that read a whole folder pass it over.
pub(super) const NAME: &str = "_losses";

/// The class that gives the table its columns.
pub(super) fn class() -> Class {
    let count = Field::new("count", Type::Optional(Box::new(Type::unsigned(64))));
    Class::new(NAME, vec![Field::new("kind", Type::Text), count])
}

/// The values of the row for `mark`, if it is a loss.
pub(super) fn values(mark: &Mark) -> Option<Vec<u8>> {
    let kind = match mark.kind {
        MarkKind::LostEvents => "lost-events",
        MarkKind::LostPackets => "lost-packets",
        MarkKind::Gap => "gap",
        _ => return None,
    };
    let mut values = Vec::new();
    values.put_bytes(kind.as_bytes());
    values.put_word(mark.count.is_some().into());
    mark.count.into_iter().for_each(|count| values.put_word(count));
    Some(values)
}

//! Checks that the bytes of events are what their classes say.

use std::sync::Arc;

use super::{
    Batch, Head,
    datum::in_field,
    dynamic::DynamicCursor,
    values::{Cursor, WORD},
};
use crate::{
    diagnostics::{Error, Result},
    model::{Class, Type},
};

impl Batch {
    /// Fails unless each event has exactly the values that its class calls for, each in its range.
    ///
    /// Sinks rely on that without checking, so call it in the tests of a source or a stage that
    /// appends values itself.
    pub fn validate(&self) -> Result<()> {
        for (index, event) in self.events().enumerate() {
            let class = self.class_of(event.head)?;
            check_values(class, event.cursor()).map_err(|error| {
                Error::usage(format!(
                    "event {index} of the batch, `{}`: {}",
                    class.name,
                    error.finding().cause
                ))
            })?;
        }
        self.marks().iter().try_for_each(|(_, mark)| self.schema().check_mark(mark))
    }

    /// The class of an event with this head, if the schema has that and its stream.
    pub(super) fn class_of(&self, head: Head) -> Result<&Arc<Class>> {
        let unknown = |what: &str, id: u32| {
            Error::usage(format!("the batch's schema has no {what} {id}"))
                .remedy("add it to the schema, then call `Batch::set_schema`")
        };
        let schema = self.schema();
        schema.streams().get(head.stream.index()).ok_or_else(|| unknown("stream", head.stream.0))?;
        schema.classes().get(head.class.index()).ok_or_else(|| unknown("class", head.class.0))
    }
}

pub(crate) fn check_values(class: &Class, mut values: Cursor<'_>) -> Result<()> {
    for scope in &class.scopes {
        for field in &scope.fields {
            check(&field.ty, &mut values).map_err(in_field(&field.name))?;
        }
    }
    require(values.rest().is_empty(), "there are more values than fields")
}

/// Checks the most common types in line, so that only the others cost a call.
#[inline(always)]
fn check(ty: &Type, values: &mut Cursor<'_>) -> Result<()> {
    match ty {
        Type::Integer(integer) => {
            require(integer.holds_word(word(values)?), "an integer is out of its range")
        }
        Type::Text | Type::Blob => bytes(values).map(drop),
        _ => check_other(ty, values),
    }
}

fn check_other(ty: &Type, values: &mut Cursor<'_>) -> Result<()> {
    match ty {
        Type::Integer(_) | Type::Text | Type::Blob => check(ty, values),
        Type::Bool => require(word(values)? <= 1, "a bool is neither 0 nor 1"),
        Type::Float(_) => word(values).map(drop),
        Type::Dynamic => {
            let mut cursor = DynamicCursor::new(bytes(values)?);
            require(cursor.skip().is_some() && cursor.end().is_ok(), "it is not one MessagePack value")
        }
        Type::Struct(fields) => {
            fields.iter().try_for_each(|field| check(&field.ty, values).map_err(in_field(&field.name)))
        }
        Type::Array(element, count) => check_elements(element, *count, values),
        Type::List(element) => check_elements(element, word(values)?, values),
        Type::Optional(inner) => {
            let count = word(values)?;
            require(count <= 1, "an optional starts with neither 0 nor 1")?;
            check_elements(inner, count, values)
        }
        Type::Variant(options) => match options.get(word(values)? as usize) {
            Some(option) => check(&option.ty, values),
            None => Err(Error::usage("the variant has no such option")),
        },
    }
}

fn check_elements(element: &Type, count: u64, values: &mut Cursor<'_>) -> Result<()> {
    // Elements without bytes have nothing to check, and there may be very many.
    let count = if element.empty_parts().is_some() { 0 } else { count };
    (0..count).try_for_each(|_| check(element, values))
}

#[inline(always)]
fn word(values: &mut Cursor<'_>) -> Result<u64> {
    require(values.rest().len() >= WORD, "the values end too soon")?;
    Ok(values.word())
}

#[inline(always)]
fn bytes<'a>(values: &mut Cursor<'a>) -> Result<&'a [u8]> {
    let length = word(values)?;
    require(length <= values.rest().len() as u64, "the values end too soon")?;
    Ok(values.take(length as usize))
}

#[inline(always)]
fn require(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Error::usage(fault)) }
}

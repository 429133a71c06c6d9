//! Checks a schema that came from a file, before anything relies on it.

use super::{Class, Field, Mark, Schema, Stream, Type};
use crate::{
    diagnostics::{Error, Result, codes},
    format::{Limit, Limits},
};

fn broken(cause: String) -> Error {
    Error::invalid(codes::BAD_METADATA, cause)
}

fn check_id(what: &str, id: u32, declared: usize) -> Result<()> {
    if (id as usize) < declared { Ok(()) } else { Err(broken(format!("{what} {id} is not declared"))) }
}

impl Schema {
    /// Fails unless `stream` can be added: what it points to must exist.
    pub fn check_stream(&self, stream: &Stream, limits: &Limits) -> Result<()> {
        limits.check(Limit::Streams, self.streams().len() as u64 + 1, "the number of streams")?;
        check_id("trace", stream.trace.0, self.traces().len())?;
        stream.clock.map_or(Ok(()), |clock| check_id("clock", clock.0, self.clocks().len()))
    }

    /// Fails unless `class` can be added: its trace must exist, and its types be sound.
    pub fn check_class(&self, class: &Class, limits: &Limits) -> Result<()> {
        limits.check(Limit::Classes, self.classes().len() as u64 + 1, "the number of classes")?;
        check_id("trace", class.trace.0, self.traces().len())?;
        if !class.scopes.is_sorted_by(|earlier, later| earlier.role < later.role) {
            return Err(broken(format!("the scopes of class `{}` repeat or are out of order", class.name)));
        }
        class.fields().try_for_each(|(_, field)| field.ty.check(1, limits))
    }

    /// Fails unless the stream of `mark` exists.
    pub fn check_mark(&self, mark: &Mark) -> Result<()> {
        mark.stream.map_or(Ok(()), |stream| check_id("stream", stream.0, self.streams().len()))
    }
}

impl Type {
    fn check(&self, depth: u64, limits: &Limits) -> Result<()> {
        limits.check(Limit::Nesting, depth, "the depth of a type")?;
        let check_all =
            |fields: &[Field]| fields.iter().try_for_each(|field| field.ty.check(depth + 1, limits));
        match self {
            Self::Integer(integer) if !(1..=64).contains(&integer.bits) => {
                Err(broken(format!("an integer has {} bits, not 1 to 64", integer.bits)))
            }
            Self::Float(bits) if ![16, 32, 64].contains(bits) => {
                Err(broken(format!("a float has {bits} bits, not 16, 32 or 64")))
            }
            Self::Struct(fields) | Self::Variant(fields) => check_all(fields),
            Self::Array(element, count) => {
                element.check(depth + 1, limits)?;
                limits.check(Limit::Length, *count, "the length of an array")?;
                limits.check(
                    Limit::EmptyElements,
                    self.empty_parts().unwrap_or(0),
                    "the number of empty elements",
                )
            }
            Self::List(element) | Self::Optional(element) => element.check(depth + 1, limits),
            _ => Ok(()),
        }
    }

    /// If its values have no bytes, how many structs and arrays each consists of.
    pub(crate) fn empty_parts(&self) -> Option<u64> {
        match self {
            Self::Struct(fields) => {
                fields.iter().try_fold(1u64, |sum, field| Some(sum.saturating_add(field.ty.empty_parts()?)))
            }
            Self::Array(_, 0) => Some(1),
            Self::Array(element, count) => Some(element.empty_parts()?.saturating_mul(*count)),
            _ => None,
        }
    }
}

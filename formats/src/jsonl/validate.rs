//! Checks a class that a file declares, because every consumer relies on the model's rules.

use tracebridge_core::{
    Error, Limit, Limits, Result,
    model::{Class, Type},
};

pub(super) fn check_class(class: &Class, limits: &Limits) -> Result<()> {
    if !class.scopes.is_sorted_by(|earlier, later| earlier.role < later.role) {
        return Err(bad_schema("the scopes of the class repeat a role, or are out of order".to_owned()));
    }
    class.fields().try_for_each(|(_, field)| check_type(&field.ty, 1, limits))
}

fn check_type(ty: &Type, depth: u64, limits: &Limits) -> Result<()> {
    limits.check(Limit::Nesting, depth - 1, "the depth of a type")?;
    match ty {
        Type::Integer(integer) if !(1..=64).contains(&integer.bits) => {
            Err(bad_schema(format!("an integer has {} bits, not 1 to 64", integer.bits)))
        }
        Type::Float(bits) if ![16, 32, 64].contains(bits) => {
            Err(bad_schema(format!("a float has {bits} bits, not 16, 32 or 64")))
        }
        Type::Struct(fields) | Type::Variant(fields) => {
            fields.iter().try_for_each(|field| check_type(&field.ty, depth + 1, limits))
        }
        Type::Array(element, count) => {
            limits.check(Limit::Length, *count, "the length of an array")?;
            check_type(element, depth + 1, limits)
        }
        Type::List(element) | Type::Optional(element) => check_type(element, depth + 1, limits),
        _ => Ok(()),
    }
}

pub(super) fn bad_schema(cause: String) -> Error {
    Error::invalid("bad-metadata", cause)
}

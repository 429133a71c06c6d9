//! Finds an integer among decoded values by its name.

use tracebridge_core::{
    model::{Field, Type},
    values::Cursor,
};

use super::fields::Reading;

/// Where an integer lies in some values.
#[derive(Clone, Debug)]
pub(super) struct NumberField {
    before: Vec<Field>,
    pub(super) bits: u8,
}

impl NumberField {
    /// The last of `fields` that is an integer called `name`. A dot leads into a struct.
    pub(super) fn find(fields: &[Field], name: &str) -> Option<Self> {
        fields.iter().enumerate().rev().find_map(|(index, field)| {
            let mut found = match (&field.ty, name.strip_prefix(&field.name)?) {
                (Type::Integer(integer), "") => Self { before: Vec::new(), bits: integer.bits },
                (Type::Struct(members), rest) => Self::find(members, rest.strip_prefix('.')?)?,
                _ => return None,
            };
            found.before.splice(..0, fields[..index].iter().cloned());
            Some(found)
        })
    }

    pub(super) fn read(&self, values: &[u8]) -> Reading {
        let mut cursor = Cursor::new(values);
        cursor.skip_fields(&self.before);
        Reading { value: cursor.word() & u64::MAX >> (64 - self.bits), size: self.bits }
    }
}

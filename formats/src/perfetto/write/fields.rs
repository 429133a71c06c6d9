//! Finds the values of an event by the names of their fields. An edit may have removed any of them.

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Result,
    model::{Class, Field, Role, Type},
    values::Cursor,
};

use crate::perfetto::{NAME, hints::Form, messages::Table, proto::PutProto};

/// What is worked out once for a class.
pub(super) struct Layout {
    /// None for a class that a program has added.
    pub form: Option<Form>,
    pub fields: Vec<(Role, Field)>,
    /// By name: the first of the fields outside the payload, and the first inside.
    contexts: FxHashMap<String, usize>,
    payload: FxHashMap<String, usize>,
}

impl Layout {
    pub fn new(class: &Class) -> Result<Self> {
        let fields: Vec<_> = class.fields().map(|(role, field)| (role, field.clone())).collect();
        let places = |is_payload| {
            let own =
                fields.iter().enumerate().filter(|(_, (role, _))| (*role == Role::Payload) == is_payload);
            own.rev().map(|(index, (_, field))| (field.name.clone(), index)).collect()
        };
        Ok(Self { form: class.hints.get(NAME)?, contexts: places(false), payload: places(true), fields })
    }

    /// Locates the `values` of an event. `offsets` is only room.
    pub fn locate<'a>(&'a self, values: &'a [u8], offsets: &'a mut Vec<usize>) -> Values<'a> {
        let mut cursor = Cursor::new(values);
        offsets.clear();
        for (_, field) in &self.fields {
            offsets.push(values.len() - cursor.rest().len());
            cursor.skip(&field.ty);
        }
        Values { layout: self, values, offsets }
    }
}

/// The fields of one event.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub layout: &'a Layout,
    values: &'a [u8],
    offsets: &'a [usize],
}

/// One of them.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub role: Role,
    pub field: &'a Field,
    pub cursor: Cursor<'a>,
}

impl<'a> Value<'a> {
    pub fn word(mut self) -> Option<u64> {
        self.field.ty.is_word().then(|| self.cursor.word())
    }

    pub fn bytes(mut self) -> Option<&'a [u8]> {
        matches!(self.field.ty, Type::Text | Type::Blob).then(|| self.cursor.bytes())
    }

    /// The elements of a list of numbers, or else the one number.
    pub fn words(mut self) -> impl Iterator<Item = u64> {
        let count = match &self.field.ty {
            Type::List(element) if element.is_word() => self.cursor.word(),
            ty => ty.is_word().into(),
        };
        (0..count).map(move |_| self.cursor.word())
    }
}

impl<'a> Values<'a> {
    fn at(self, index: usize) -> Value<'a> {
        let (role, field) = &self.layout.fields[index];
        Value { role: *role, field, cursor: Cursor::new(&self.values[self.offsets[index]..]) }
    }

    pub fn all(self) -> impl DoubleEndedIterator<Item = Value<'a>> {
        (0..self.offsets.len()).map(move |index| self.at(index))
    }

    pub fn context(self, name: &str) -> Option<Value<'a>> {
        self.layout.contexts.get(name).map(|&index| self.at(index))
    }

    pub fn payload(self, name: &str) -> Option<Value<'a>> {
        self.layout.payload.get(name).map(|&index| self.at(index))
    }

    /// Appends the fields of `role` that `table` has, and then those that lie unread in the blob `unread`.
    pub fn put_message(self, out: &mut Vec<u8>, role: Role, table: Table, unread: &str) {
        for value in self.all().filter(|value| value.role == role) {
            match (table.iter().find(|(_, name, _)| *name == value.field.name), value.bytes()) {
                (Some(&(number, ..)), Some(text)) => out.text(number, text),
                (Some(&(number, ..)), None) => value.words().for_each(|word| out.number(number, word)),
                (None, Some(fields)) if value.field.name == unread => out.extend_from_slice(fields),
                (None, _) => {}
            }
        }
    }
}

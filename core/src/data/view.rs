//! Typed access to an event's fields, by name, without copying.

use std::fmt;

use crate::{
    data::{Batch, Event, values::Cursor},
    diagnostics::Result,
    format::Source,
    graph::Reader,
    json::{self, Style},
    model::{Class, Meaning, Role, Schema, Stream, Type},
};

/// An event together with the schema that explains it.
#[derive(Clone, Copy, Debug)]
pub struct EventView<'a> {
    event: Event<'a>,
    schema: &'a Schema,
}

impl Batch {
    /// The events, each with its schema.
    pub fn views(&self) -> impl ExactSizeIterator<Item = EventView<'_>> {
        self.events().map(|event| EventView { event, schema: self.schema() })
    }
}

impl Reader {
    /// Calls `visit` with each event, up to the end or the first error.
    pub fn for_each(&mut self, mut visit: impl FnMut(EventView<'_>)) -> Result<()> {
        let mut batch = Batch::default();
        loop {
            let outcome = self.read(&mut batch);
            batch.views().for_each(&mut visit);
            if !outcome? {
                return Ok(());
            }
        }
    }
}

impl<'a> EventView<'a> {
    /// The event as it lies in its batch, with its raw times.
    pub fn event(&self) -> Event<'a> {
        self.event
    }

    /// Its class.
    pub fn class(&self) -> &'a Class {
        &self.schema[self.event.head.class]
    }

    /// Its stream.
    pub fn stream(&self) -> &'a Stream {
        &self.schema[self.event.head.stream]
    }

    /// The name of its class.
    pub fn name(&self) -> &'a str {
        &self.class().name
    }

    /// Its time in nanoseconds from its clock's origin.
    pub fn nanos(&self) -> Option<i128> {
        self.event.head.time.map(|raw| self.schema.timebase(self.event.head.stream).nanos(raw))
    }

    /// The fields of all its scopes, in order.
    pub fn fields(&self) -> impl Iterator<Item = (Role, &'a str, Value<'a>)> + use<'a> {
        let mut values = self.event.cursor();
        self.class()
            .fields()
            .map(move |(role, field)| (role, &*field.name, Value::next(&field.ty, &mut values)))
    }

    /// The payload field called `name`, or else the context field.
    pub fn get(&self, name: &str) -> Option<Value<'a>> {
        let named = self.fields().filter(|&(_, own, _)| own == name);
        named.min_by_key(|&(role, ..)| role != Role::Payload).map(|(.., value)| value)
    }
}

/// The value of a field. It prints as JSON.
///
/// Its methods look through variants and optionals, and give `None` for a value of another kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value<'a> {
    ty: &'a Type,
    bytes: &'a [u8],
}

impl<'a> Value<'a> {
    fn next(ty: &'a Type, values: &mut Cursor<'a>) -> Self {
        Self { ty, bytes: values.skip(ty) }
    }

    /// Its type.
    pub fn ty(self) -> &'a Type {
        self.ty
    }

    /// A bool.
    pub fn as_bool(self) -> Option<bool> {
        let (Type::Bool, mut values) = self.inner()? else { return None };
        Some(values.word() != 0)
    }

    /// An integer that `T` can hold.
    pub fn as_integer<T: TryFrom<i128>>(self) -> Option<T> {
        let (Type::Integer(integer), mut values) = self.inner()? else { return None };
        integer.value(values.word()).try_into().ok()
    }

    /// A float, or the float nearest to an integer.
    pub fn as_f64(self) -> Option<f64> {
        let (Type::Float(_), mut values) = self.inner()? else {
            return self.as_integer().map(|it: i128| it as f64);
        };
        Some(f64::from_bits(values.word()))
    }

    /// The bytes of a text or a blob.
    pub fn as_bytes(self) -> Option<&'a [u8]> {
        let (Type::Text | Type::Blob, mut values) = self.inner()? else { return None };
        Some(values.bytes())
    }

    /// A text that is UTF-8, or the first label of an enumeration's value.
    pub fn as_str(self) -> Option<&'a str> {
        match self.inner()? {
            (Type::Text, mut values) => str::from_utf8(values.bytes()).ok(),
            (Type::Integer(integer), mut values) => {
                let (Meaning::Enumeration(labels), value) = (&integer.meaning, integer.value(values.word()))
                else {
                    return None;
                };
                labels.iter().find(|label| label.covers(value)).map(|label| &*label.name)
            }
            _ => None,
        }
    }

    /// The member `name` of a struct.
    pub fn get(self, name: &str) -> Option<Self> {
        let (Type::Struct(fields), mut values) = self.inner()? else { return None };
        fields
            .iter()
            .find_map(|field| Some(Self::next(&field.ty, &mut values)).filter(|_| field.name == name))
    }

    /// The elements of an array or a list.
    pub fn elements(self) -> Option<impl Iterator<Item = Self>> {
        let (element, count, mut values) = match self.inner()? {
            (Type::Array(element, count), values) => (element, *count, values),
            (Type::List(element), mut values) => (element, values.word(), values),
            _ => return None,
        };
        Some((0..count).map(move |_| Self::next(element, &mut values)))
    }

    fn inner(self) -> Option<(&'a Type, Cursor<'a>)> {
        let (mut ty, mut values) = (self.ty, Cursor::new(self.bytes));
        loop {
            ty = match ty {
                Type::Variant(options) => &options.get(values.word() as usize)?.ty,
                Type::Optional(inner) => (values.word() == 1).then_some(inner)?,
                _ => return Some((ty, values)),
            };
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        json::put_value(&mut text, self.ty, &mut Cursor::new(self.bytes), Style::Readable);
        out.write_str(&String::from_utf8_lossy(&text))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        data::{Head, values::PutValues},
        model::{Field, Scope, StreamId},
    };

    #[test]
    fn fields_are_found_by_name_and_kind() {
        let point = Type::Struct(vec![Field::new("x", Type::Optional(Box::new(Type::signed(8))))]);
        let mut class =
            Class::new("e", vec![Field::new("id", Type::Text), Field::new("path", Type::list(point))]);
        class.scopes.insert(0, Scope::new(Role::Stream, vec![Field::new("id", Type::Bool)]));
        let (mut schema, mut batch) = (Schema::default(), Batch::default());
        batch.values_mut().put_word(1);
        batch.values_mut().put_bytes(b"seven");
        [2, 0, 1, -3i64 as u64].into_iter().for_each(|word| batch.values_mut().put_word(word));
        batch.commit(Head::new(schema.add_class(class), StreamId(0), None));
        batch.set_schema(&Arc::new(schema));

        let event = batch.views().next().unwrap();
        let (id, path) = (event.get("id").unwrap(), event.get("path").unwrap());
        assert_eq!((id.as_str(), id.as_bool(), event.get("other")), (Some("seven"), None, None));
        let xs: Vec<_> = path.elements().unwrap().map(|point| point.get("x").unwrap()).collect();
        assert_eq!((xs[0].as_f64(), xs[1].as_integer(), xs[1].as_integer::<u8>()), (None, Some(-3), None));
        assert_eq!(path.to_string(), r#"[{"x":null},{"x":-3}]"#);
    }
}

//! Typed access to an event's fields, by name, without copying.

use crate::{
    data::{Batch, Event, Value},
    model::{Class, Role, Schema, Stream},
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

impl<'a> EventView<'a> {
    pub(crate) fn new(event: Event<'a>, schema: &'a Schema) -> Self {
        Self { event, schema }
    }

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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        data::{Head, values::PutValues},
        model::{Field, Scope, StreamId, Type},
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

//! Classes whose events carry their own name and the names of their fields. See `spec/model.md`.
//!
//! Input without a schema puts its events there once it has too many shapes. Such a class is known
//! by its form alone, so it is still known after a conversion, and no stored digest changes.

use std::sync::Arc;

use super::{
    Batch, Entry, Event,
    dynamic::{DynamicCursor, Token},
    values::{Cursor, PutValues},
};
use crate::{
    json,
    model::{Class, Field, Role, Schema, Scope, Type},
};

/// The name of a class whose events have their own.
const SHARED_NAME: &str = "event";
/// Deeper values stay dynamic when they are unfolded.
const DEEPEST: usize = 16;

/// How the events of a class carry their names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Folding {
    /// The context and the payload are each one dynamic map. The class has the right name.
    Maps,
    /// The same, after the event's name.
    NamedMaps,
    /// The payload is the event's name, and a list of names with a variant each.
    Pairs,
    /// The event's name is the context `@name`, and its payload starts with one dynamic map. All else is typed.
    NamedPayload,
}

impl Folding {
    /// The contexts of [`Folding::NamedPayload`] that stand for those of a class.
    pub const NAME: &str = "@name";
    /// See [`Folding::NAME`].
    pub const CATEGORY: &str = "@category";

    /// The class for events called `name`, in the form [`Folding::Maps`].
    pub fn maps(name: &str) -> Class {
        with_context(name, vec![Field::new("", Type::Dynamic)])
    }

    /// The class in the form [`Folding::NamedMaps`].
    pub fn named_maps() -> Class {
        with_context(SHARED_NAME, vec![Field::new("name", Type::Text), Field::new("context", Type::Dynamic)])
    }

    /// The class in the form [`Folding::Pairs`], for values that are one of `options`.
    pub fn pairs(options: Vec<Field>) -> Class {
        let pair = vec![Field::new("name", Type::Text), Field::new("value", Type::Variant(options))];
        let pairs = Field::new("attributes", Type::list(Type::Struct(pair)));
        Class::new(SHARED_NAME, vec![Field::new("description", Type::Text), pairs])
    }

    /// The class in the form [`Folding::NamedPayload`]. `contexts` are its scopes before the class's own.
    pub fn named_payload(contexts: Vec<Scope>) -> Class {
        let own = [Self::NAME, Self::CATEGORY].map(|name| Field::new(name, Type::Text));
        let mut class = with_context(SHARED_NAME, own.into());
        class.scopes.splice(..0, contexts);
        class
    }

    /// The form of `class`, if it is folded.
    #[inline]
    pub fn of(class: &Class) -> Option<Self> {
        let is = |field: &Field, name: &str, ty: &Type| field.name == name && field.ty == *ty;
        let is_shared = class.name == SHARED_NAME;
        let has_own_name = |scope: &Scope| {
            scope.role == Role::Class
                && scope.fields.first().is_some_and(|it| is(it, Self::NAME, &Type::Text))
        };
        match &class.scopes.last()?.fields[..] {
            [map, ..]
                if is_shared && is(map, "", &Type::Dynamic) && class.scopes.iter().any(has_own_name) =>
            {
                Some(Self::NamedPayload)
            }
            [payload] if is(payload, "", &Type::Dynamic) => match &class.scopes[..] {
                [Scope { role: Role::Class, fields }, _] => match &fields[..] {
                    [context] if is(context, "", &Type::Dynamic) => Some(Self::Maps),
                    [name, context] if is_shared && is(name, "name", &Type::Text) => {
                        is(context, "context", &Type::Dynamic).then_some(Self::NamedMaps)
                    }
                    _ => None,
                },
                _ => None,
            },
            [name, pairs] if is_shared && is(name, "description", &Type::Text) => {
                let is_last = class.scopes.last()?.role == Role::Payload;
                (is_last && pairs.name == "attributes" && options_of(&pairs.ty).is_some())
                    .then_some(Self::Pairs)
            }
            _ => None,
        }
    }

    /// If `class` is folded: an ordinary class for `event` alone, and its values in that.
    pub(crate) fn unfold_one(class: &Class, event: Event<'_>) -> Option<(Class, Vec<u8>)> {
        let mut values = Vec::new();
        Some((Self::of(class)?.unfold(class, event, &mut values)?, values))
    }

    /// Appends the values of `event` as those of an ordinary class, and returns that class.
    fn unfold(self, folded: &Class, event: Event<'_>, out: &mut Vec<u8>) -> Option<Class> {
        let mut class = Class { scopes: Vec::new(), ..folded.clone() };
        let mut values = event.cursor();
        if self == Self::Pairs {
            let (payload, contexts) = folded.scopes.split_last()?;
            for scope in contexts {
                out.extend_from_slice(values.skip_fields(&scope.fields));
            }
            class.name = text(&mut values);
            let fields = unfold_pairs(options_of(&payload.fields[1].ty)?, values, out)?;
            class.scopes = [contexts, &[Scope::new(Role::Payload, fields)]].concat();
            return Some(class);
        }
        if self == Self::NamedPayload {
            return unfold_payload(folded, values, out);
        }
        if self == Self::NamedMaps {
            class.name = text(&mut values);
        }
        for role in [Role::Class, Role::Payload] {
            let fields = match infer(values.bytes(), DEEPEST + 1, out) {
                Some(Type::Struct(fields)) => fields,
                Some(other) => vec![Field::new("", other)],
                None => return None,
            };
            if role == Role::Payload || !fields.is_empty() {
                class.scopes.push(Scope::new(role, fields));
            }
        }
        Some(class)
    }
}

impl Batch {
    /// If some events are folded: the same entries, each event with a class of its own name and fields.
    ///
    /// Input without a schema folds its events once it has thousands of shapes. The classes that are
    /// added here hold for the returned batch alone.
    pub fn unfolded(&self) -> Option<Self> {
        let folding = |event: Event<'_>| Folding::of(&self.schema()[event.head.class]);
        self.events().find_map(folding)?;
        let mut schema = Schema::clone(self.schema());
        let mut batch = Self::default();
        for entry in self.entries() {
            if let Entry::Event(event) = entry
                && let Some(folding) = folding(event)
                && let Some(class) = folding.unfold(&schema[event.head.class], event, batch.values_mut())
            {
                batch.commit(super::Head { class: schema.add_class(class), ..event.head });
            } else {
                batch.rollback();
                batch.push_entry(entry);
            }
        }
        batch.set_schema(&Arc::new(schema));
        Some(batch)
    }
}

fn with_context(name: &str, context: Vec<Field>) -> Class {
    let mut class = Class::new(name, vec![Field::new("", Type::Dynamic)]);
    class.scopes.insert(0, Scope::new(Role::Class, context));
    class
}

/// If `pairs` is a list of names with a variant each: the options of that.
pub(crate) fn options_of(pairs: &Type) -> Option<&[Field]> {
    let Type::List(pair) = pairs else { return None };
    let Type::Struct(fields) = &**pair else { return None };
    let [name, value] = &fields[..] else { return None };
    let Type::Variant(options) = &value.ty else { return None };
    (name.name == "name" && name.ty == Type::Text && value.name == "value").then_some(options)
}

fn text(values: &mut Cursor<'_>) -> String {
    String::from_utf8_lossy(values.bytes()).into_owned()
}

fn unfold_payload(folded: &Class, mut values: Cursor<'_>, out: &mut Vec<u8>) -> Option<Class> {
    let mut class = Class { scopes: Vec::new(), ..folded.clone() };
    for scope in &folded.scopes {
        let mut fields = Vec::new();
        for (index, field) in scope.fields.iter().enumerate() {
            match (scope.role, field.name.as_str(), &field.ty) {
                (Role::Class, Folding::NAME, Type::Text) => class.name = text(&mut values),
                (Role::Class, Folding::CATEGORY, Type::Text) => {
                    class.category = Some(text(&mut values)).filter(|category| !category.is_empty());
                }
                (Role::Payload, ..) if index == 0 => match infer(values.bytes(), DEEPEST + 1, out)? {
                    Type::Struct(members) => fields = members,
                    other => fields.push(Field::new("", other)),
                },
                _ => {
                    out.extend_from_slice(values.skip(&field.ty));
                    fields.push(field.clone());
                }
            }
        }
        if scope.role == Role::Payload || !fields.is_empty() {
            class.scopes.push(Scope::new(scope.role, fields));
        }
    }
    Some(class)
}

fn unfold_pairs(options: &[Field], mut values: Cursor<'_>, out: &mut Vec<u8>) -> Option<Vec<Field>> {
    let mut fields = Vec::new();
    for _ in 0..values.word() {
        let name = text(&mut values);
        let ty = &options.get(values.word() as usize)?.ty;
        out.extend_from_slice(values.skip(ty));
        fields.push(Field::new(name, ty.clone()));
    }
    Some(fields)
}

/// Appends a MessagePack value with the type that suits it, and returns that type.
fn infer(packed: &[u8], depth: usize, out: &mut Vec<u8>) -> Option<Type> {
    let mut cursor = DynamicCursor::new(packed);
    let start = out.len();
    let mut word = |word: u64, ty: Type| {
        out.put_word(word);
        Some(ty)
    };
    match cursor.token()? {
        Token::Bool(truth) => return word(truth.into(), Type::Bool),
        Token::Unsigned(number) if i64::try_from(number).is_err() => return word(number, Type::unsigned(64)),
        Token::Unsigned(number) => return word(number, Type::signed(64)),
        Token::Signed(number) => return word(number as u64, Type::signed(64)),
        Token::Double(bits) => return word(bits, Type::Float(64)),
        Token::Text(text) => {
            out.put_bytes(text);
            return Some(Type::Text);
        }
        Token::Map(count) if depth > 0 => {
            let mut member = || {
                let name = json::key_name(cursor.skip()?);
                Some(Field::new(name, infer(cursor.skip()?, depth - 1, out)?))
            };
            return (0..count).map(|_| member()).collect::<Option<_>>().map(Type::Struct);
        }
        Token::Array(count) if depth > 0 => {
            out.put_word(count.into());
            let mut types = (0..count).map(|_| infer(cursor.skip()?, depth - 1, out));
            let first = types.next().unwrap_or(Some(Type::signed(64)))?;
            if types.all(|ty| ty.as_ref() == Some(&first)) {
                return Some(Type::list(first));
            }
        }
        _ => {}
    }
    out.truncate(start);
    out.put_bytes(packed);
    Some(Type::Dynamic)
}

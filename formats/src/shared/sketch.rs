//! Builds events for formats in which each one names its own fields, and gives each shape of event a class.
//!
//! A [`Sketch`] holds one event: its values, and a *shape* that spells its name and each field's name and type.
//! The [`Catalog`] looks shapes up. Once it is full, events of new shapes are folded.

use std::sync::Arc;

use tracebridge_core::{
    Folding, Interner, Limits, Result, ShapeCap,
    dynamic::{Put, Token},
    model::{Base, Class, ClassId, Fact, Field, Integer, Role, Schema, Scope, Type},
    values::{Cursor, PutValues},
};

const CAP: ShapeCap = ShapeCap { shapes: 4096, bytes: 4 << 20 };

/// Where a field goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    Hidden,
    Context,
    Payload,
}

const PARTS: [(Part, Role); 3] =
    [(Part::Hidden, Role::Hidden), (Part::Context, Role::Stream), (Part::Payload, Role::Payload)];

/// A field's type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Signed,
    Unsigned,
    Signed32,
    Unsigned32,
    Hex,
    Float,
    Text,
    Blob,
    Dynamic,
    /// A list of unsigned integers.
    Words,
}

impl Kind {
    const ALL: [Self; 11] = {
        use Kind::*;
        [Bool, Signed, Unsigned, Signed32, Unsigned32, Hex, Float, Text, Blob, Dynamic, Words]
    };

    fn ty(self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::Signed => Type::signed(64),
            Self::Unsigned => Type::unsigned(64),
            Self::Signed32 => Type::signed(32),
            Self::Unsigned32 => Type::unsigned(32),
            Self::Hex => {
                let mut integer = Integer::new(64, false);
                integer.base = Base::Hex;
                Type::Integer(integer)
            }
            Self::Float => Type::Float(64),
            Self::Text => Type::Text,
            Self::Blob => Type::Blob,
            Self::Dynamic => Type::Dynamic,
            Self::Words => Type::list(Type::unsigned(64)),
        }
    }
}

/// One element of a shape. Each comes with a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Item {
    Field(Part, Kind),
    Name,
    Category,
    /// Events of this shape are never folded.
    Typed,
    /// Something that only the format understands, by a number below 128.
    Note(u8),
}

impl Item {
    #[inline(always)]
    fn tag(self) -> u8 {
        match self {
            Self::Field(part, kind) => (part as u8) << 4 | kind as u8,
            Self::Name => 0x40,
            Self::Category => 0x41,
            Self::Typed => 0x42,
            Self::Note(number) => 0x80 | number,
        }
    }

    fn of_tag(tag: u8) -> Self {
        match tag {
            0x40 => Self::Name,
            0x41 => Self::Category,
            0x42 => Self::Typed,
            0x80.. => Self::Note(tag & 0x7f),
            _ => Self::Field(PARTS[usize::from(tag >> 4)].0, Kind::ALL[usize::from(tag & 0xf)]),
        }
    }

    #[inline(always)]
    fn put(self, shape: &mut Vec<u8>, text: &[u8]) {
        shape.extend_from_slice(&[self.tag(), text.len().min(0xff) as u8]);
        if text.len() >= 0xff {
            shape.put_word(text.len() as u64);
        }
        shape.extend_from_slice(text);
    }
}

/// The items of a shape, in the order in which they were added.
pub(crate) fn items(mut shape: &[u8]) -> impl Iterator<Item = (Item, &[u8])> + Clone {
    std::iter::from_fn(move || {
        let (&[tag, length], rest) = shape.split_first_chunk()?;
        let mut rest = Cursor::new(rest);
        let text = if length == 0xff { rest.bytes() } else { rest.take(length.into()) };
        shape = rest.rest();
        Some((Item::of_tag(tag), text))
    })
}

/// One event while it is read. Its fields may come in any mix of parts.
#[derive(Debug, Default, Hash)]
pub(crate) struct Sketch {
    shape: Vec<u8>,
    values: [Vec<u8>; 3],
}

impl Sketch {
    #[inline]
    pub fn clear(&mut self) {
        self.shape.clear();
        self.values.iter_mut().for_each(Vec::clear);
    }

    /// Adds an item that is no field.
    #[inline(always)]
    pub fn add(&mut self, item: Item, text: &[u8]) {
        item.put(&mut self.shape, text);
    }

    /// Adds a field, whose value the caller has to append to the result.
    #[inline(always)]
    pub fn field(&mut self, part: Part, kind: Kind, name: &[u8]) -> &mut Vec<u8> {
        Item::Field(part, kind).put(&mut self.shape, name);
        &mut self.values[part as usize]
    }

    /// Room for the values of fields that the format appends to the payload when it describes the class.
    pub fn further_values(&mut self) -> &mut Vec<u8> {
        &mut self.values[Part::Payload as usize]
    }

    #[inline]
    pub fn shape(&self) -> &[u8] {
        &self.shape
    }

    #[inline]
    pub fn put_values(&self, out: &mut Vec<u8>) {
        self.values.iter().for_each(|values| out.extend_from_slice(values));
    }
}

/// The class of a shape.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Found {
    pub class: ClassId,
    /// If so, its events' values have to go through [`put_folded`].
    pub is_folded: bool,
}

/// The schema of a trace that is read as sketches.
pub(crate) struct Catalog {
    pub schema: Arc<Schema>,
    typed: Interner<Box<[u8]>>,
    folded: Interner<Box<[u8]>>,
    limits: Limits,
    /// Adds hints and semantics to the class of a shape.
    describe: fn(&[u8], &mut Class),
    scratch: Vec<u8>,
}

impl Catalog {
    pub fn new(schema: Schema, limits: Limits, describe: fn(&[u8], &mut Class)) -> Self {
        let schema = Arc::new(schema);
        Self {
            schema,
            typed: Interner::default(),
            folded: Interner::default(),
            limits,
            describe,
            scratch: Vec::new(),
        }
    }

    #[inline]
    pub fn find(&mut self, shape: &[u8]) -> Result<Found> {
        match self.typed.get(shape) {
            Some(class) => Ok(Found { class, is_folded: false }),
            None => self.add(shape),
        }
    }

    fn add(&mut self, shape: &[u8]) -> Result<Found> {
        if self.typed.has_room(CAP, shape.len()) || items(shape).any(|(item, _)| item == Item::Typed) {
            let mut class = class_of(shape);
            (self.describe)(shape, &mut class);
            let class = self.typed.add(shape.into(), shape.len(), class, &mut self.schema, &self.limits)?;
            return Ok(Found { class, is_folded: false });
        }
        self.scratch.clear();
        for (item, text) in items(shape).filter(|(item, _)| !matches!(item, Item::Field(Part::Payload, _))) {
            item.put(&mut self.scratch, if matches!(item, Item::Name | Item::Category) { &[] } else { text });
        }
        let shape = &self.scratch[..];
        if let Some(class) = self.folded.get(shape) {
            return Ok(Found { class, is_folded: true });
        }
        let mut contexts = class_of(shape).scopes;
        contexts.pop();
        let mut class = Folding::named_payload(contexts);
        (self.describe)(shape, &mut class);
        class
            .semantics
            .get_or_insert_default()
            .facts
            .insert(Fact::Name, format!("context.{}", Folding::NAME));
        let class = self.folded.add(shape.into(), shape.len(), class, &mut self.schema, &self.limits)?;
        Ok(Found { class, is_folded: true })
    }
}

fn class_of(shape: &[u8]) -> Class {
    let mut class = Class::default();
    class.scopes = PARTS.map(|(_, role)| Scope::new(role, Vec::new())).into();
    for (item, text) in items(shape) {
        let text = String::from_utf8_lossy(text).into_owned();
        match item {
            Item::Field(part, kind) => class.scopes[part as usize].fields.push(Field::new(text, kind.ty())),
            Item::Name => class.name = text,
            Item::Category => class.category = Some(text),
            Item::Typed | Item::Note(_) => {}
        }
    }
    class.scopes.retain(|scope| scope.role == Role::Payload || !scope.fields.is_empty());
    class
}

/// Appends the `values` of an event of `shape` as those of its folded class.
pub(crate) fn put_folded(shape: &[u8], values: &[u8], out: &mut Vec<u8>) {
    let fields = |wanted| {
        items(shape).filter_map(move |(item, name)| match item {
            Item::Field(part, kind) if part == wanted => Some((kind, name)),
            _ => None,
        })
    };
    let mut values = Cursor::new(values);
    for (kind, _) in fields(Part::Hidden).chain(fields(Part::Context)) {
        out.extend_from_slice(values.skip(&kind.ty()));
    }
    for wanted in [Item::Name, Item::Category] {
        out.put_bytes(items(shape).find(|(item, _)| *item == wanted).map_or(&[], |(_, text)| text));
    }
    put_sized(out, |out| {
        out.put(Token::Map(fields(Part::Payload).count() as u32));
        for (kind, name) in fields(Part::Payload) {
            out.put(Token::Text(name));
            match kind {
                Kind::Bool => out.put(Token::Bool(values.word() != 0)),
                Kind::Signed | Kind::Signed32 => out.put(Token::Signed(values.word() as i64)),
                Kind::Unsigned | Kind::Unsigned32 | Kind::Hex => out.put(Token::Unsigned(values.word())),
                Kind::Float => out.put(Token::Double(values.word())),
                Kind::Text => out.put(Token::Text(values.bytes())),
                Kind::Blob => out.put(Token::Blob(values.bytes())),
                Kind::Dynamic => out.extend_from_slice(values.bytes()),
                Kind::Words => {
                    let count = values.word();
                    out.put(Token::Array(count as u32));
                    (0..count).for_each(|_| out.put(Token::Unsigned(values.word())));
                }
            }
        }
    });
}

/// Appends a text, blob or dynamic value whose bytes `fill` appends.
#[inline]
pub(crate) fn put_sized<T>(out: &mut Vec<u8>, fill: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    let length = out.reserve_word();
    let start = out.len();
    let outcome = fill(out);
    out.patch_word(length, (out.len() - start) as u64);
    outcome
}

/// Puts the head of a MessagePack map or array before its items. `start` is the one byte that was left for it.
#[inline]
pub(crate) fn insert_head(out: &mut Vec<u8>, start: usize, head: Token<'_>) {
    let end = out.len();
    out.put(head);
    if out.len() == end + 1 {
        out[start] = out[end];
        out.truncate(end);
    } else {
        let size = out.len() - end;
        out[start..].rotate_right(size);
        out.remove(start + size);
    }
}

/// Says that the context `name` holds `fact`, if `class` has such a context.
pub(crate) fn state_context(class: &mut Class, fact: Fact, name: &str) {
    if class.fields().any(|(role, field)| role != Role::Payload && field.name == name) {
        class.semantics.get_or_insert_default().facts.insert(fact, format!("context.{name}"));
    }
}

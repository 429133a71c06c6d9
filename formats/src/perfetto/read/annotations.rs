//! Turns a track event's debug annotations into the fields of its payload.

use tracebridge_core::{
    Limit, Limits,
    dynamic::{Put, Token},
    json::{self, Style},
    values::PutValues,
};

use super::sequence::State;
use crate::{
    perfetto::{
        interning::Use,
        layout::{annotation, event, nested},
        proto::PutProto,
        wire::{Fields, Malformed, Wire},
    },
    shared::sketch::{Kind, Part, Sketch, put_sized},
};

#[derive(Clone, Copy)]
enum Value<'a> {
    None,
    Word(Kind, u64),
    Text(&'a [u8]),
    Json(&'a [u8]),
    /// In the older form.
    Nested(&'a [u8]),
    /// With the annotation that has the members or the elements.
    Map(&'a [u8]),
    Array(&'a [u8]),
    /// A message whose schema we lack.
    Unknown,
}

/// Why an annotation does not become a field.
enum Failure {
    Unknown,
    Malformed(Malformed),
}

impl From<Malformed> for Failure {
    fn from(fault: Malformed) -> Self {
        Self::Malformed(fault)
    }
}

const TOO_DEEP: Malformed = Malformed("an annotation is nested deeper than `--max nesting` allows");

pub(super) struct Annotations<'a> {
    pub state: &'a State,
    pub limits: &'a Limits,
    /// Counts the ids that no table has.
    pub unknown_ids: &'a mut u64,
}

impl<'a> Annotations<'a> {
    /// Adds an annotation to `sketch`, or else to the event's `unread` fields.
    #[inline]
    pub fn add(
        &mut self,
        message: &'a [u8],
        sketch: &mut Sketch,
        unread: &mut Vec<u8>,
    ) -> Result<(), Malformed> {
        let (name, value) = self.parse(message)?;
        match value {
            Value::Word(kind, word) => sketch.field(Part::Payload, kind, name).put_word(word),
            Value::Text(text) => sketch.field(Part::Payload, Kind::Text, name).put_bytes(text),
            _ => {
                let (mut packed, depth) = (Vec::new(), self.limits.get(Limit::Nesting));
                match self.pack(value, &mut packed, depth) {
                    Ok(()) => add_packed(sketch, name, &packed),
                    Err(Failure::Unknown) => self.put_alone(event::ANNOTATIONS, message, unread, depth)?,
                    Err(Failure::Malformed(fault)) => return Err(fault),
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub fn text(&mut self, purpose: Use, iid: u64) -> &'a [u8] {
        self.state.text(purpose, iid).unwrap_or_else(|| {
            *self.unknown_ids += 1;
            &[]
        })
    }

    #[inline(always)]
    fn parse(&mut self, message: &'a [u8]) -> Result<(&'a [u8], Value<'a>), Malformed> {
        let (mut name, mut value, mut is_known) = (&[][..], Value::None, true);
        let mut fields = Fields(message);
        while let Some(field) = fields.next()? {
            match (field.number, field.value) {
                (annotation::NAME_IID, Wire::Number(iid)) => name = self.text(Use::Key, iid),
                (annotation::NAME, Wire::Bytes(text)) => name = text,
                (annotation::BOOL, Wire::Number(word)) => {
                    value = Value::Word(Kind::Bool, u64::from(word != 0))
                }
                (annotation::UNSIGNED, Wire::Number(word)) => value = Value::Word(Kind::Unsigned, word),
                (annotation::SIGNED, Wire::Number(word)) => value = Value::Word(Kind::Signed, word),
                (annotation::POINTER, Wire::Number(word)) => value = Value::Word(Kind::Hex, word),
                (annotation::DOUBLE, Wire::Fixed64(word)) => value = Value::Word(Kind::Float, word),
                (annotation::STRING, Wire::Bytes(text)) => value = Value::Text(text),
                (annotation::STRING_IID, Wire::Number(iid)) => {
                    value = Value::Text(self.text(Use::Value, iid))
                }
                (annotation::JSON, Wire::Bytes(text)) => value = Value::Json(text),
                (annotation::NESTED, Wire::Bytes(inner)) => value = Value::Nested(inner),
                (annotation::MEMBERS, Wire::Bytes(_)) => value = Value::Map(message),
                (annotation::ELEMENTS, Wire::Bytes(_)) => value = Value::Array(message),
                _ => is_known = false,
            }
        }
        Ok((name, if is_known { value } else { Value::Unknown }))
    }

    /// Appends a value as MessagePack. `depth` more levels are allowed.
    fn pack(&mut self, value: Value<'a>, out: &mut Vec<u8>, depth: u64) -> Result<(), Failure> {
        let depth = depth.checked_sub(1).ok_or(TOO_DEEP)?;
        match value {
            Value::Unknown => return Err(Failure::Unknown),
            Value::None => out.put(Token::Nil),
            Value::Word(Kind::Bool, word) => out.put(Token::Bool(word != 0)),
            Value::Word(Kind::Signed, word) => out.put(Token::Signed(word as i64)),
            Value::Word(Kind::Float, word) => out.put(Token::Double(word)),
            Value::Word(_, word) => out.put(Token::Unsigned(word)),
            Value::Text(text) => out.put(Token::Text(text)),
            Value::Json(text) => {
                let (start, mut reader) = (out.len(), json::Reader::new(text, 1, self.limits));
                if reader.pack(out, Style::Readable).and_then(|()| reader.end()).is_err() {
                    out.truncate(start);
                    out.put(Token::Text(text));
                }
            }
            Value::Nested(inner) => pack_nested(Fields(inner), out, depth)?,
            Value::Map(message) | Value::Array(message) => {
                let is_map = matches!(value, Value::Map(_));
                let items =
                    || Fields(message).all(if is_map { annotation::MEMBERS } else { annotation::ELEMENTS });
                let count = items().count() as u32;
                out.put(if is_map { Token::Map(count) } else { Token::Array(count) });
                for item in items() {
                    let (name, value) = self.parse(item)?;
                    if is_map {
                        out.put(Token::Text(name));
                    }
                    self.pack(value, out, depth)?;
                }
            }
        }
        Ok(())
    }

    /// Appends an annotation as the field `number`, with its texts written out, so that it needs no table of ours.
    fn put_alone(
        &mut self,
        number: u32,
        message: &'a [u8],
        out: &mut Vec<u8>,
        depth: u64,
    ) -> Result<(), Malformed> {
        let depth = depth.checked_sub(1).ok_or(TOO_DEEP)?;
        let (mut own, mut fields) = (Vec::new(), Fields(message));
        while let Some(field) = fields.next()? {
            match (field.number, field.value) {
                (annotation::NAME_IID, Wire::Number(iid)) => {
                    own.text(annotation::NAME, self.text(Use::Key, iid))
                }
                (annotation::STRING_IID, Wire::Number(iid)) => {
                    own.text(annotation::STRING, self.text(Use::Value, iid))
                }
                (annotation::MEMBERS | annotation::ELEMENTS, Wire::Bytes(inner)) => {
                    self.put_alone(field.number, inner, &mut own, depth)?;
                }
                _ => own.extend_from_slice(field.raw),
            }
        }
        out.text(number, &own);
        Ok(())
    }
}

/// Adds a field for a packed value. A scalar gets the type that it will have once it is written back.
fn add_packed(sketch: &mut Sketch, name: &[u8], packed: &[u8]) {
    let mut word = |kind, word| sketch.field(Part::Payload, kind, name).put_word(word);
    match tracebridge_core::dynamic::DynamicCursor::new(packed).token() {
        Some(Token::Bool(value)) => word(Kind::Bool, value.into()),
        Some(Token::Unsigned(number)) if i64::try_from(number).is_err() => word(Kind::Unsigned, number),
        Some(Token::Unsigned(number)) => word(Kind::Signed, number),
        Some(Token::Signed(number)) => word(Kind::Signed, number as u64),
        Some(Token::Double(bits)) => word(Kind::Float, bits),
        Some(Token::Text(text)) => sketch.field(Part::Payload, Kind::Text, name).put_bytes(text),
        _ => put_sized(sketch.field(Part::Payload, Kind::Dynamic, name), |out| out.extend_from_slice(packed)),
    }
}

fn pack_nested(value: Fields<'_>, out: &mut Vec<u8>, depth: u64) -> Result<(), Malformed> {
    let inner =
        |item, out: &mut Vec<u8>| pack_nested(Fields(item), out, depth.checked_sub(1).ok_or(TOO_DEEP)?);
    match value.number(nested::TYPE) {
        Some(nested::MAP) => {
            let members = || value.all(nested::KEYS).zip(value.all(nested::MEMBERS));
            out.put(Token::Map(members().count() as u32));
            for (key, member) in members() {
                out.put(Token::Text(key));
                inner(member, out)?;
            }
        }
        Some(nested::ARRAY) => {
            out.put(Token::Array(value.all(nested::ELEMENTS).count() as u32));
            value.all(nested::ELEMENTS).try_for_each(|element| inner(element, out))?;
        }
        _ => {
            let scalars = value.sound().filter_map(|field| match (field.number, field.value) {
                (nested::SIGNED, Wire::Number(word)) => Some(Token::Signed(word as i64)),
                (nested::DOUBLE, Wire::Fixed64(word)) => Some(Token::Double(word)),
                (nested::BOOL, Wire::Number(word)) => Some(Token::Bool(word != 0)),
                (nested::STRING, Wire::Bytes(text)) => Some(Token::Text(text)),
                _ => None,
            });
            out.put(scalars.last().unwrap_or(Token::Nil));
        }
    }
    Ok(())
}

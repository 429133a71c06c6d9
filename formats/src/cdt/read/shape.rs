//! The shape of a row: inferred from its MessagePack, widened by other rows, and used to decode.
//!
//! A shape only accepts bytes that its type gives back exactly. Whatever would come back in
//! another spelling is irregular, and is kept as it is.

use tracebridge_core::{
    model::{Field, Type},
    short::Fragment,
    values::{self, PutValues},
};

use crate::cdt::msgpack::{self, DEEPEST, Reader, Token};

/// Values deeper than this are irregular, so that every target can hold the types.
const TYPED_DEPTH: u32 = 24;
/// A map with more keys than this is a table, not a record.
const MOST_MEMBERS: u32 = 4096;
const NIL: &[u8] = &[0xc0];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// No value has been seen here, as in a list that was always empty.
    Unseen,
    Bool,
    /// Integers that both a signed and an unsigned word hold.
    Natural,
    Signed,
    Unsigned,
    Single,
    Double,
    Text,
    Blob,
    Struct(Vec<Member>),
    List(Box<Shape>),
    Optional(Box<Shape>),
    Irregular,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// The name as MessagePack.
    key: Fragment,
    shape: Shape,
}

/// What joining does where two shapes disagree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnConflict {
    Fail,
    MakeIrregular,
}

impl Shape {
    /// The narrowest shape of `row`, which is one sound value.
    pub fn of(row: &[u8]) -> Self {
        Self::infer(&mut Reader::new(row), TYPED_DEPTH)
    }

    fn infer(reader: &mut Reader<'_>, depth: u32) -> Self {
        let start = *reader;
        Self::infer_regular(reader, depth).unwrap_or_else(|| {
            *reader = start;
            _ = reader.value(DEEPEST);
            Self::Irregular
        })
    }

    fn infer_regular(reader: &mut Reader<'_>, depth: u32) -> Option<Self> {
        Some(match reader.shortest_token()? {
            Token::Nil => Self::Optional(Box::new(Self::Unseen)),
            Token::Bool(_) => Self::Bool,
            Token::Unsigned(number) if i64::try_from(number).is_ok() => Self::Natural,
            Token::Unsigned(_) => Self::Unsigned,
            Token::Signed(_) => Self::Signed,
            Token::Single(_) => Self::Single,
            Token::Double(_) => Self::Double,
            Token::Text(_) => Self::Text,
            Token::Blob(_) => Self::Blob,
            Token::Array(count) => {
                let (mut item, depth) = (Self::Unseen, depth.checked_sub(1)?);
                for _ in 0..count {
                    item = item.join(&Self::infer(reader, depth), OnConflict::MakeIrregular)?;
                }
                Self::List(Box::new(item))
            }
            Token::Map(count @ ..=MOST_MEMBERS) => {
                let depth = depth.checked_sub(1)?;
                Self::Struct((0..count).map(|_| Member::infer(reader, depth)).collect::<Option<_>>()?)
            }
            Token::Map(_) | Token::Extension(_) => return None,
        })
    }

    /// The narrowest shape that accepts the values of both.
    pub fn join(self, other: &Self, on_conflict: OnConflict) -> Option<Self> {
        let optional = |shape| match shape {
            Self::Irregular => Self::Irregular,
            shape => Self::Optional(Box::new(shape)),
        };
        Some(match (self, other) {
            (Self::Unseen, other) => other.clone(),
            (shape, Self::Unseen) => shape,
            (Self::Natural, Self::Signed | Self::Unsigned) => other.clone(),
            (shape @ (Self::Signed | Self::Unsigned), Self::Natural) => shape,
            (Self::Optional(inner), Self::Optional(other)) => optional(inner.join(other, on_conflict)?),
            (Self::Optional(inner), other) => optional(inner.join(other, on_conflict)?),
            (shape, Self::Optional(other)) => optional(shape.join(other, on_conflict)?),
            (Self::List(item), Self::List(other)) => Self::List(Box::new(item.join(other, on_conflict)?)),
            (Self::Struct(members), Self::Struct(others))
                if members.iter().map(|member| &member.key).eq(others.iter().map(|other| &other.key)) =>
            {
                let join = |(Member { key, shape }, other): (Member, &Member)| {
                    Some(Member { key, shape: shape.join(&other.shape, on_conflict)? })
                };
                Self::Struct(members.into_iter().zip(others).map(join).collect::<Option<_>>()?)
            }
            (shape, other) if shape == *other => shape,
            _ if on_conflict == OnConflict::MakeIrregular => Self::Irregular,
            _ => return None,
        })
    }

    pub fn to_type(&self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::Unseen | Self::Natural | Self::Signed => Type::signed(64),
            Self::Unsigned => Type::unsigned(64),
            Self::Single => Type::Float(32),
            Self::Double => Type::Float(64),
            Self::Text => Type::Text,
            Self::Blob => Type::Blob,
            Self::Struct(members) => Type::Struct(members.iter().map(Member::to_field).collect()),
            Self::List(item) => Type::list(item.to_type()),
            Self::Optional(inner) => Type::Optional(Box::new(inner.to_type())),
            Self::Irregular => Type::Dynamic,
        }
    }

    /// Roughly the bytes that its type takes in memory.
    pub fn weight(&self) -> u64 {
        let inner = match self {
            Self::Struct(members) => {
                members.iter().map(|member| member.key.bytes().len() as u64 + member.shape.weight()).sum()
            }
            Self::List(inner) | Self::Optional(inner) => inner.weight(),
            _ => 0,
        };
        size_of::<Field>() as u64 + inner
    }

    /// Appends the values of `row` if it has this shape, and nothing otherwise.
    pub fn decode(&self, row: &[u8], out: &mut Vec<u8>) -> bool {
        let start = out.len();
        let fits = self.decode_nested(Reader::new(row), out).is_some();
        if !fits {
            out.truncate(start);
        }
        fits
    }

    /// Decodes single words in line, so that only what is nested costs a call.
    #[inline(always)]
    fn decode_value<'a>(&self, mut reader: Reader<'a>, out: &mut Vec<u8>) -> Option<Reader<'a>> {
        let word = match self {
            Self::Natural | Self::Signed | Self::Unsigned => match (reader.shortest_token()?, self) {
                (Token::Unsigned(number), Self::Unsigned) => number,
                (Token::Unsigned(number), _) => i64::try_from(number).ok()? as u64,
                (Token::Signed(number), Self::Signed) => number as u64,
                _ => return None,
            },
            Self::Bool | Self::Single | Self::Double => match (reader.token()?, self) {
                (Token::Bool(value), Self::Bool) => value.into(),
                (Token::Single(bits), Self::Single) => values::widen(bits),
                (Token::Double(bits), Self::Double) => bits,
                _ => return None,
            },
            _ => return self.decode_nested(reader, out),
        };
        out.put_word(word);
        Some(reader)
    }

    fn decode_nested<'a>(&self, mut reader: Reader<'a>, out: &mut Vec<u8>) -> Option<Reader<'a>> {
        match self {
            Self::Irregular => out.put_bytes(reader.value(DEEPEST).ok()?),
            Self::Optional(_) if reader.eat(NIL) => out.put_word(0),
            Self::Optional(inner) => {
                out.put_word(1);
                reader = inner.decode_value(reader, out)?;
            }
            _ => match (reader.shortest_token()?, self) {
                (Token::Text(bytes), Self::Text) | (Token::Blob(bytes), Self::Blob) => out.put_bytes(bytes),
                (Token::Array(count), Self::List(item)) => {
                    out.put_word(count.into());
                    for _ in 0..count {
                        reader = item.decode_value(reader, out)?;
                    }
                }
                (Token::Map(count), Self::Struct(members)) if members.len() == count as usize => {
                    for member in members {
                        reader.eat_fragment(&member.key).then_some(())?;
                        reader = member.shape.decode_value(reader, out)?;
                    }
                }
                _ => return None,
            },
        }
        Some(reader)
    }
}

impl Member {
    fn infer(reader: &mut Reader<'_>, depth: u32) -> Option<Self> {
        let start = *reader;
        let Token::Text(name) = reader.shortest_token()? else { return None };
        str::from_utf8(name).ok()?;
        Some(Self { key: Fragment::new(reader.since(start)), shape: Shape::infer(reader, depth) })
    }

    fn to_field(&self) -> Field {
        Field::new(
            String::from_utf8_lossy(msgpack::text(self.key.bytes()).unwrap_or_default()),
            self.shape.to_type(),
        )
    }
}

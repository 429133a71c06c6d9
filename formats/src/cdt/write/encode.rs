//! Turns the event for a row back into its MessagePack.

use tracebridge_core::{
    Error, Event, Result,
    model::{Class, Field, Role, Schema, Type},
    values::{self, Cursor},
};

use crate::cdt::{
    NAME,
    block::{self, CLASS_NAME, ClassHint},
    msgpack::{self, DEEPEST, Put, Token},
};

/// How to write one value.
enum Plan {
    Bool,
    Signed,
    Unsigned,
    Single,
    Double,
    Text,
    Blob,
    /// Each key as MessagePack, with the plan of its value.
    Map(Vec<(Vec<u8>, Plan)>),
    Array(Box<Plan>),
    Optional(Box<Plan>),
    Verbatim,
}

impl Plan {
    fn of_class(class: &Class) -> Result<Self> {
        let mut plain = Class::new(CLASS_NAME, class.payload().to_vec());
        plain.hints = class.hints.clone();
        if *class != plain {
            let roles: Vec<Role> = class.scopes.iter().map(|scope| scope.role).collect();
            let name = &class.name;
            return Err(not_a_row(&format!(
                "its class is `{name}` with {roles:?}, not a plain `{CLASS_NAME}`"
            )));
        }
        match (class.hints.get::<ClassHint>(NAME)?, class.payload()) {
            (Some(ClassHint { whole_row: true, .. }), [row]) => Self::of_field(row),
            (_, fields) => Self::of_fields(fields),
        }
    }

    fn of_fields(fields: &[Field]) -> Result<Self> {
        let key = |field: &Field| msgpack::spell(&[Token::Text(field.name.as_bytes())]);
        let members = fields.iter().map(|field| Ok((key(field), Self::of_field(field)?)));
        members.collect::<Result<_>>().map(Self::Map)
    }

    fn of_field(field: &Field) -> Result<Self> {
        Self::of_type(&field.ty, &field.name)
    }

    fn of_type(ty: &Type, name: &str) -> Result<Self> {
        Ok(match ty {
            Type::Bool => Self::Bool,
            Type::Integer(integer) if integer.signed => Self::Signed,
            Type::Integer(_) => Self::Unsigned,
            Type::Float(64) => Self::Double,
            Type::Float(_) => Self::Single,
            Type::Text => Self::Text,
            Type::Blob => Self::Blob,
            Type::Struct(fields) => Self::of_fields(fields)?,
            Type::List(item) => Self::Array(Box::new(Self::of_type(item, name)?)),
            Type::Optional(inner) => Self::Optional(Box::new(Self::of_type(inner, name)?)),
            Type::Dynamic => Self::Verbatim,
            Type::Array(..) | Type::Variant(_) => {
                return Err(not_a_row(&format!("its field `{name}` is a fixed array or a variant")));
            }
        })
    }

    /// Writes single words in line, so that only what is nested costs a call.
    #[inline(always)]
    fn write(&self, values: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Bool => out.put(Token::Bool(values.word() != 0)),
            Self::Signed => out.put(Token::Signed(values.word() as i64)),
            Self::Unsigned => out.put(Token::Unsigned(values.word())),
            Self::Single => out.put(Token::Single(values::narrow(values.word()))),
            Self::Double => out.put(Token::Double(values.word())),
            _ => return self.write_nested(values, out),
        }
        Ok(())
    }

    fn write_nested(&self, values: &mut Cursor<'_>, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Text => out.put(Token::Text(values.bytes())),
            Self::Blob => out.put(Token::Blob(values.bytes())),
            Self::Map(members) => {
                out.put(Token::Map(members.len() as u32));
                for (key, plan) in members {
                    out.extend_from_slice(key);
                    plan.write(values, out)?;
                }
            }
            Self::Array(item) => {
                let count = values.word();
                let count =
                    u32::try_from(count).map_err(|_| not_a_row(&format!("a list has {count} items")))?;
                out.put(Token::Array(count));
                (0..count).try_for_each(|_| item.write(values, out))?;
            }
            Self::Optional(inner) if values.word() != 0 => inner.write(values, out)?,
            Self::Optional(_) => out.put(Token::Nil),
            _ => {
                let value = values.bytes();
                msgpack::validate(value, DEEPEST)
                    .map_err(|_| not_a_row("a dynamic value is not MessagePack"))?;
                out.extend_from_slice(value);
            }
        }
        Ok(())
    }
}

/// Writes rows, with a plan for each class that has had one.
#[derive(Default)]
pub struct RowEncoder {
    plans: Vec<Option<Plan>>,
}

impl RowEncoder {
    /// Appends the row for `event`, and returns its `tick_index`.
    pub fn encode(&mut self, schema: &Schema, event: Event<'_>, out: &mut Vec<u8>) -> Result<i32> {
        self.plans.resize_with(self.plans.len().max(schema.classes().len()), || None);
        let plan = match &mut self.plans[event.head.class.index()] {
            Some(plan) => plan,
            absent => absent.insert(Plan::of_class(&schema[event.head.class])?),
        };
        let start = out.len();
        plan.write(&mut event.cursor(), out)?;
        block::tick_of(&out[start..], DEEPEST).map_err(|_| not_a_row("it lacks a 32-bit `tick_index`"))
    }
}

pub fn not_a_row(cause: &str) -> Error {
    Error::unsupported(format!("an event is no CDT row: {cause}"))
}

//! How formats, units and the rest of the schema look in the model, and the way back.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tracebridge_core::{
    HintOwner, Result,
    model::{
        Base, Bytes, Class, Clock, ClockId, Field, Hints, Integer, Level, Role, Scope, SourceLocation,
        Stream, Trace, Type,
    },
};

use super::{
    NAME,
    layout::ArgType,
    tables::{Category, FormatEntry, Tables, Unit},
};

/// What `trace_reader` prints for an event that it cannot decode.
const UNKNOWN_FORMAT: &str = "[unknown format]";
/// By their byte in the schema.
const LEVELS: [Level; 4] = [Level::Debug, Level::Info, Level::Warning, Level::Error];
/// The level that Chronon stores for a format that is not a log message.
const NO_LEVEL: u8 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TraceHint {
    #[serde(skip_serializing_if = "is_default")]
    pub created: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub no_schema: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub no_index: bool,
    #[serde(skip_serializing_if = "is_default")]
    schema_version: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    config_hash: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub categories: Vec<Category>,
    /// Only if it is not UTF-8.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<Bytes>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClassHint {
    pub id: u32,
    /// For the events whose count is not that of their format's known types.
    #[serde(skip_serializing_if = "is_default")]
    pub arg_count: Option<u8>,
    /// The types from the first unknown one on.
    #[serde(skip_serializing_if = "is_default")]
    more_types: Vec<u8>,
    /// Whether it is a log message, and the level's byte, if the class's level does not imply them.
    #[serde(skip_serializing_if = "is_default")]
    level: Option<(bool, u8)>,
    /// Only if it is not UTF-8.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<Bytes>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StreamHint {
    pub id: u16,
    #[serde(skip_serializing_if = "is_default")]
    unlisted: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub type_name: Bytes,
    /// Only if it is not UTF-8.
    #[serde(skip_serializing_if = "is_default")]
    pub name: Option<Bytes>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The nearest text, and the bytes too where that text does not give them back.
fn text_of(bytes: &Bytes) -> (String, Option<Bytes>) {
    (String::from_utf8_lossy(bytes).into_owned(), str::from_utf8(bytes).is_err().then(|| bytes.clone()))
}

/// What `trace_reader info` shows of a file's categories, a unit or a format.
pub fn explain(owner: HintOwner, hints: &Hints) -> Option<Vec<(&'static str, Value)>> {
    let text = |bytes: &Bytes| String::from_utf8_lossy(bytes).into_owned();
    Some(match owner {
        HintOwner::Trace => {
            let category = |it: &Category| json!({"name": text(&it.name), "mask": it.mask, "description": text(&it.description)});
            vec![(
                "categories",
                hints.get::<TraceHint>(NAME).ok()??.categories.iter().map(category).collect(),
            )]
        }
        HintOwner::Stream => {
            let hint: StreamHint = hints.get(NAME).ok()??;
            vec![("id", hint.id.into()), ("type", text(&hint.type_name).into())]
        }
        HintOwner::Class => vec![("id", hints.get::<ClassHint>(NAME).ok()??.id.into())],
    })
}

pub fn clock() -> Clock {
    Clock::new("cycles", None)
}

/// The trace of a file with these tables. `hint` has the facts from outside them.
pub fn trace(tables: &Tables, hint: TraceHint) -> Trace {
    let (mut trace, (text, name)) = (Trace::new(NAME), text_of(&tables.simulation));
    let (schema_version, config_hash, categories) =
        (tables.version, tables.config_hash, tables.categories.clone());
    trace.name = Some(text).filter(|text| !text.is_empty());
    trace.hints = Hints::of(NAME, &TraceHint { schema_version, config_hash, categories, name, ..hint });
    trace
}

/// The reverse of [`trace`], with no formats and units yet.
pub fn tables_of(trace: &Trace) -> Result<(Tables, TraceHint)> {
    let mut hint: TraceHint = trace.hints.get(NAME)?.unwrap_or_default();
    let tables = Tables {
        version: hint.schema_version,
        categories: std::mem::take(&mut hint.categories),
        simulation: hint.name.take().unwrap_or_else(|| trace.name.as_deref().unwrap_or_default().into()),
        config_hash: hint.config_hash,
        ..Tables::default()
    };
    Ok((tables, hint))
}

/// The stream of a unit, which the schema may not list.
pub fn stream(unit: &Unit, is_listed: bool) -> Stream {
    let (text, name) = text_of(&unit.name);
    let hint = StreamHint { id: unit.id, unlisted: !is_listed, type_name: unit.type_name.clone(), name };
    let mut stream = Stream::new(text, Some(ClockId(0)));
    stream.hints = Hints::of(NAME, &hint);
    stream
}

/// The arguments from which [`stream`] makes this stream, if there are any.
pub fn unit_of(stream: &Stream) -> Option<(Unit, bool)> {
    let hint: StreamHint = stream.hints.get(NAME).ok()??;
    let name = hint.name.unwrap_or_else(|| stream.name[..].into());
    let unit = Unit { id: hint.id, name, type_name: hint.type_name };
    let is_whole = !hint.unlisted || (unit.name.is_empty() && unit.type_name.is_empty());
    (is_whole && *stream == self::stream(&unit, !hint.unlisted)).then_some((unit, !hint.unlisted))
}

/// The class of a format's events, or of those of them that have an unexpected `arg_count`.
pub fn class(format: &FormatEntry, arg_count: Option<u8>) -> Class {
    let types = format.known_types();
    let count = arg_count.map_or(types.len(), usize::from);
    let fields =
        types.iter().take(count).enumerate().map(|(at, &ty)| Field::new(format!("arg{at}"), type_of(ty)));
    let mut class = framed(&format.text, fields.collect());
    if count > types.len() {
        class.scopes.insert(1, Scope::new(Role::Class, vec![Field::new("more_args", Type::Blob)]));
    }
    let ((text, file), level) = (text_of(&format.file), (format.is_log, format.level));
    class.level = LEVELS.get(usize::from(format.level)).copied().filter(|_| format.is_log);
    class.location =
        (!text.is_empty() || format.line != 0).then(|| SourceLocation::new(text, format.line.into()));
    let hint = ClassHint {
        id: format.id,
        arg_count,
        more_types: format.types[types.len()..].to_vec(),
        level: Some(level).filter(|&level| level != stored_level(class.level)),
        file,
    };
    class.hints = Hints::of(NAME, &hint);
    class
}

/// The class of every event that can be framed, but not decoded.
pub fn undecoded_class() -> Class {
    let fields = [("format_id", Type::unsigned(32)), ("arg_count", Type::unsigned(8)), ("args", Type::Blob)];
    framed(&UNKNOWN_FORMAT.into(), fields.map(|(name, ty)| Field::new(name, ty)).into())
}

/// The names in the `Stream` scope of every class.
pub const CONTEXT: &[&str] = &["category"];

pub fn category() -> Field {
    Field::new(CONTEXT[0], hexadecimal(32))
}

fn framed(text: &Bytes, payload: Vec<Field>) -> Class {
    let mut class = Class::new(String::from_utf8_lossy(text), payload);
    class.scopes.insert(0, Scope::new(Role::Stream, vec![category()]));
    class.template = Some(text.clone());
    class
}

/// The format nearest to a class, if arguments can hold its payload.
pub fn format_of(class: &Class, hint: ClassHint) -> Option<FormatEntry> {
    let types = class.payload().iter().map(|field| arg_type_of(&field.ty).map(|ty| ty as u8));
    let (is_log, level) = hint.level.unwrap_or(stored_level(class.level));
    let (file, line) = class.location.as_ref().map_or(("", 0), |place| (&place.file, place.line));
    Some(FormatEntry {
        id: hint.id,
        text: class.template.clone().unwrap_or_default(),
        file: hint.file.unwrap_or_else(|| file.into()),
        line: line.try_into().unwrap_or(0),
        types: types.chain(hint.more_types.into_iter().map(Some)).collect::<Option<_>>()?,
        is_log,
        level,
    })
}

fn stored_level(level: Option<Level>) -> (bool, u8) {
    let nearest = |level| LEVELS.iter().rposition(|&stored| level <= stored).unwrap_or(0) as u8;
    level.map_or((false, NO_LEVEL), |level| (true, nearest(level)))
}

fn hexadecimal(bits: u8) -> Type {
    let mut integer = Integer::new(bits, false);
    integer.base = Base::Hex;
    Type::Integer(integer)
}

fn type_of(ty: ArgType) -> Type {
    match ty {
        ArgType::Int8 => Type::signed(8),
        ArgType::Int16 => Type::signed(16),
        ArgType::Int32 => Type::signed(32),
        ArgType::Int64 => Type::signed(64),
        ArgType::UInt8 => Type::unsigned(8),
        ArgType::UInt16 => Type::unsigned(16),
        ArgType::UInt32 => Type::unsigned(32),
        ArgType::UInt64 => Type::unsigned(64),
        ArgType::Float => Type::Float(32),
        ArgType::Double => Type::Float(64),
        ArgType::Pointer => hexadecimal(64),
        ArgType::String => Type::Text,
        ArgType::Bool => Type::Bool,
    }
}

/// The smallest type of argument that holds every value of `ty`.
pub fn arg_type_of(ty: &Type) -> Option<ArgType> {
    Some(match ty {
        Type::Integer(integer) => match (integer.signed, integer.bits) {
            (true, ..=8) => ArgType::Int8,
            (true, ..=16) => ArgType::Int16,
            (true, ..=32) => ArgType::Int32,
            (true, _) => ArgType::Int64,
            (false, ..=8) => ArgType::UInt8,
            (false, ..=16) => ArgType::UInt16,
            (false, ..=32) => ArgType::UInt32,
            (false, _) if integer.base == Base::Hex => ArgType::Pointer,
            (false, _) => ArgType::UInt64,
        },
        Type::Float(32) => ArgType::Float,
        Type::Float(_) => ArgType::Double,
        Type::Text => ArgType::String,
        Type::Bool => ArgType::Bool,
        _ => return None,
    })
}

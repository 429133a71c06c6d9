//! All that a schema declares, for `info --verbose`.

use serde::Serialize;
use serde_json::{Map, Value};
use tracebridge_core::{
    HintOwner, Registry,
    model::{Base, Class, Field, Hints, Integer, Meaning, Role, Schema, Type},
};

/// The declarations of a trace.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Details {
    /// For each recording, what only its format knows, such as `categories`.
    pub traces: Vec<Map<String, Value>>,
    /// Its streams, by id.
    pub streams: Vec<StreamDetails>,
    /// Its classes, by id.
    pub classes: Vec<ClassDetails>,
}

/// One stream.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StreamDetails {
    /// Its name.
    pub name: String,
    /// What only its format knows, such as its `id`.
    #[serde(flatten)]
    pub facts: Map<String, Value>,
}

/// One class.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ClassDetails {
    /// Its name.
    pub name: String,
    /// How many events it has.
    pub events: u64,
    /// Those that it has of `id`, `level`, `category`, `source`, `uri` and `template`.
    #[serde(flatten)]
    pub facts: Map<String, Value>,
    /// Its context and its payload.
    pub fields: Vec<FieldDetails>,
}

/// One field of a class.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FieldDetails {
    /// Its name.
    pub name: String,
    /// The scope that it is in.
    pub scope: Role,
    /// Its type, for people.
    #[serde(rename = "type")]
    pub ty: String,
    /// What the class's template calls it, if that is another name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub called: Option<String>,
}

impl Details {
    pub(super) fn new(schema: &Schema, events_by_class: &[u64], registry: &Registry) -> Self {
        let explain = |owner, hints: &Hints| -> Map<String, Value> {
            let facts = registry.formats().iter().flat_map(|format| format.explain_hints(owner, hints));
            facts.map(|(name, fact)| (name.replace(' ', "_"), fact)).collect()
        };
        let streams = schema.streams().iter().map(|stream| StreamDetails {
            name: stream.name.clone(),
            facts: explain(HintOwner::Stream, &stream.hints),
        });
        let classes = schema.classes().iter().enumerate().map(|(index, class)| {
            let events = events_by_class.get(index).copied().unwrap_or(0);
            ClassDetails::new(class, events, explain(HintOwner::Class, &class.hints))
        });
        Self {
            traces: schema.traces().iter().map(|trace| explain(HintOwner::Trace, &trace.hints)).collect(),
            streams: streams.collect(),
            classes: classes.collect(),
        }
    }
}

impl ClassDetails {
    fn new(class: &Class, events: u64, mut facts: Map<String, Value>) -> Self {
        let texts = [
            ("level", class.level.map(|level| level.name().to_owned())),
            ("category", class.category.clone()),
            ("source", class.location.as_ref().map(|place| format!("{}:{}", place.file, place.line))),
            ("uri", class.uri.clone()),
            ("template", class.template.as_ref().map(|text| String::from_utf8_lossy(text).into_owned())),
        ];
        facts.extend(texts.into_iter().filter_map(|(key, text)| Some((key.to_owned(), text?.into()))));
        let mut argument_names = class.argument_names();
        let field = |(scope, field): (Role, &Field)| {
            let called = if scope == Role::Payload { argument_names.next().flatten() } else { None };
            let called = called.filter(|&name| name != field.name).map(str::to_owned);
            FieldDetails { name: field.name.clone(), scope, ty: spell(&field.ty), called }
        };
        let fields = class.fields().filter(|(scope, _)| *scope != Role::Hidden).map(field).collect();
        Self { name: class.name.clone(), events, facts, fields }
    }
}

/// A type in the short spelling of recipes.
fn spell(ty: &Type) -> String {
    let members = |fields: &[Field], separator| {
        fields.iter().map(|it| format!("{}: {}", it.name, spell(&it.ty))).collect::<Vec<_>>().join(separator)
    };
    match ty {
        Type::Bool => "bool".to_owned(),
        Type::Integer(integer) => spell_integer(integer),
        Type::Float(bits) => format!("f{bits}"),
        Type::Text => "text".to_owned(),
        Type::Blob => "blob".to_owned(),
        Type::Dynamic => "dynamic".to_owned(),
        Type::Struct(fields) => format!("{{{}}}", members(fields, ", ")),
        Type::Variant(options) => format!("({})", members(options, " | ")),
        Type::Array(element, count) => format!("{}[{count}]", spell(element)),
        Type::List(element) => format!("{}[]", spell(element)),
        Type::Optional(inner) => format!("{}?", spell(inner)),
    }
}

fn spell_integer(integer: &Integer) -> String {
    let number = format!("{}{}", if integer.signed { 'i' } else { 'u' }, integer.bits);
    match (&integer.meaning, integer.base) {
        (Meaning::Enumeration(labels) | Meaning::Bits(labels), _) if !labels.is_empty() => {
            let names: Vec<_> = labels.iter().map(|label| label.name.as_str()).collect();
            format!("{number}<{}>", names.join(", "))
        }
        (_, Base::Binary) => number + "<binary>",
        (_, Base::Octal) => number + "<octal>",
        (_, Base::Hex) => number + "<hex>",
        (_, Base::Decimal) => number,
    }
}

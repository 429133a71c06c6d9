//! Builds a type tree for a trace that was lowered to [`capacity`].

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Capacity, Error, Result, UniqueNames,
    model::{self, Base, Class, Clock, Field, Label, Meaning, Role, Schema, Type},
};

use super::{
    framing::{Framer, structure},
    mend,
    names::{one_line, word},
    uuid,
};
use crate::ctf::metadata::tree::{
    Array, Callsite, ClockClass, ClockOrigin, Dialect, EnvValue, EventClass, FieldClass, Integer, Kind,
    Length, Location, Mapping, Member, Scope, StreamClass, Text, TraceClass, Variant, VariantOption,
};

/// Babeltrace holds nanoseconds in 64 signed bits. This leaves room for its rounding.
pub(super) const LATEST: u64 = i64::MAX as u64 - (1 << 20);
/// The entries of the environment that Babeltrace prints on each line, and takes for texts.
const SHOWN_TEXTS: [&str; 4] = ["hostname", "procname", "domain", "trace_name"];

/// What CTF holds of a foreign trace.
pub(super) fn capacity(dialect: Dialect) -> Capacity {
    let mut capacity = Capacity::default();
    (capacity.nested, capacity.sorted, capacity.latest) = (true, true, Some(LATEST));
    if dialect == Dialect::Draft {
        (capacity.variants, capacity.nanoseconds, capacity.latest) = (false, true, None);
    }
    capacity
}

/// Whether Babeltrace can count the nanoseconds to a clock's raw value 0.
pub(super) fn has_usable_offset(clock: &Clock) -> bool {
    clock.timebase().nanos(0).unsigned_abs() < (LATEST - 2_000_000_000).into()
}

/// The tree of `schema`, with one stream class that has the classes so far.
pub(super) fn tree(schema: &Schema, dialect: Dialect, framer: &Framer<'_>) -> Result<TraceClass> {
    let mut tree = TraceClass { dialect, byte_order: Some(framer.order), ..TraceClass::default() };
    if let Some(trace) = schema.traces().first() {
        tree.uuid = trace.uid.as_deref().map(uuid::standing_for);
        (tree.identity.name, tree.identity.uid) = (trace.name.clone(), trace.uid.clone());
        tree.environment = environment(&trace.environment);
    }
    tree.clocks.push(clock(schema.clocks().first().map_or(&Clock::default(), |clock| clock)));
    let stream_name = Member::new("stream", text());
    let common_context = Some(structure(vec![stream_name], 1));
    let mut stream = StreamClass { clock: Some(0), common_context, ..StreamClass::default() };
    add_classes(&mut stream, schema, dialect, framer)?;
    framer.frame_events(&mut stream);
    tree.streams.push(stream);
    framer.frame_packets(&mut tree, true);
    Ok(tree)
}

fn environment(entries: &[(String, model::EnvValue)]) -> Vec<(String, EnvValue)> {
    let mut namer = UniqueNames::default();
    let entry = |(name, value): &(String, model::EnvValue)| {
        let (name, value) = match value {
            _ if SHOWN_TEXTS.contains(&name.as_str()) => {
                (&name[..], EnvValue::Text(one_line(&value.to_string())))
            }
            model::EnvValue::Integer(number) => (&name[..], EnvValue::Integer((*number).into())),
            // Babeltrace takes `vpid` for a number.
            model::EnvValue::Text(text) if name == "vpid" => ("vpid_text", EnvValue::Text(text.clone())),
            model::EnvValue::Text(text) => (&name[..], EnvValue::Text(text.clone())),
        };
        (namer.claim(without_nul(name)), value)
    };
    entries.iter().map(entry).collect()
}

fn clock(clock: &Clock) -> ClockClass {
    let name = if clock.name.is_empty() { "default".to_owned() } else { one_line(&clock.name) };
    let mut class = ClockClass { id: name.clone(), ..ClockClass::default() };
    (class.identity.name, class.identity.uid) = (Some(name), clock.origin.clone());
    class.frequency = clock.frequency.filter(|&hertz| hertz > 0).unwrap_or(1_000_000_000).min(u64::MAX - 1);
    if has_usable_offset(clock) {
        (class.offset_seconds, class.offset_cycles) = (clock.offset_seconds, clock.offset_cycles);
        class.origin = if clock.unix_epoch { ClockOrigin::UnixEpoch } else { ClockOrigin::Unknown };
    }
    class
}

/// Adds the classes of `schema` that `stream` lacks. A class's id is its position.
pub(super) fn add_classes(
    stream: &mut StreamClass,
    schema: &Schema,
    dialect: Dialect,
    framer: &Framer<'_>,
) -> Result<()> {
    for class in schema.classes().iter().skip(stream.events.len()) {
        let event =
            own_scopes(class).and_then(|own| event_class(class, own, dialect, framer)).ok_or_else(|| {
                Error::unsupported(format!("the class `{}` was not lowered to what CTF holds", class.name))
            })?;
        stream.events.push(EventClass { id: stream.events.len() as u64, ..event });
    }
    Ok(())
}

/// The scopes after the one that names the original stream.
fn own_scopes(class: &Class) -> Option<&[model::Scope]> {
    let (first, others) = class.scopes.split_first()?;
    matches!((first.role, &first.fields[..]), (Role::Stream, [Field { ty: Type::Text, .. }]))
        .then_some(others)
}

pub(super) fn event_class(
    class: &Class,
    own: &[model::Scope],
    dialect: Dialect,
    framer: &Framer<'_>,
) -> Option<EventClass> {
    let mut event = EventClass::default();
    event.identity.name = Some(one_line(&class.name));
    (event.log_level, event.emf_uri) = (class.level.map(|level| level as i64), class.uri.clone());
    event.callsites.extend(class.location.as_ref().map(|place| Callsite {
        file: Some(place.file.clone()),
        line: Some(place.line),
        ..Callsite::default()
    }));
    for model::Scope { role, fields, .. } in own {
        let (scope, place) = match role {
            Role::Class => (Scope::SpecificContext, &mut event.specific_context),
            Role::Payload => (Scope::Payload, &mut event.payload),
            _ => return None,
        };
        *place = Some(scope_class(scope, fields, dialect, framer)?);
    }
    Some(event)
}

pub(super) fn scope_class(
    scope: Scope,
    fields: &[Field],
    dialect: Dialect,
    framer: &Framer<'_>,
) -> Option<FieldClass> {
    let mut built = Builder { framer, here: Location { scope, path: Vec::new() } }.structure(fields)?;
    mend::mend_types(&mut built, dialect, framer.order);
    Some(built)
}

struct Builder<'a> {
    framer: &'a Framer<'a>,
    /// The location of the field that is being built.
    here: Location,
}

impl Builder<'_> {
    fn structure(&mut self, fields: &[Field]) -> Option<FieldClass> {
        let (mut namer, mut members) = (UniqueNames::default(), Vec::<Member>::new());
        for field in fields {
            let previous = members.last().filter(|member| matches!(member.class.kind, Kind::Integer(_)));
            let previous = previous.map(|member| {
                let path = self.here.path.iter().chain([&member.name]).cloned().collect();
                Location { scope: self.here.scope, path }
            });
            self.here.path.push(namer.claim(word(&field.name)));
            let class = self.field_class(&field.ty, previous)?;
            members.push(Member::new(self.here.path.pop()?, class));
        }
        Some(structure(members, 1))
    }

    /// `previous` is the integer before the field, which holds a list's length or a variant's index.
    fn field_class(&mut self, ty: &Type, previous: Option<Location>) -> Option<FieldClass> {
        let kind = match ty {
            Type::Bool => Kind::Bool(self.framer.bits(8)),
            Type::Integer(integer) => self.integer(integer),
            Type::Float(size) => Kind::Float(self.framer.bits(if *size <= 32 { 32 } else { 64 })),
            Type::Text => text(),
            Type::Struct(fields) => return self.structure(fields),
            Type::Array(element, count) => self.array(element, Length::Static(*count))?,
            Type::List(element) => self.array(element, Length::Dynamic(previous?))?,
            // No value has this type, so any other will do.
            Type::Variant(options) if options.is_empty() => return self.structure(&[]),
            Type::Variant(options) => {
                Kind::Variant(Variant { selector: previous?, options: self.options(options)? })
            }
            Type::Blob | Type::Optional(_) | Type::Dynamic => return None,
        };
        Some(kind.into())
    }

    fn array(&mut self, element: &Type, length: Length) -> Option<Kind> {
        Some(Kind::Array(Array {
            element: Box::new(self.field_class(element, None)?),
            length,
            min_alignment: 1,
        }))
    }

    fn options(&mut self, options: &[Field]) -> Option<Vec<VariantOption>> {
        let mut namer = UniqueNames::default();
        let option = |(index, option): (i128, &Field)| {
            let (name, class) = (Some(namer.claim(word(&option.name))), self.field_class(&option.ty, None)?);
            Some(VariantOption { name, ranges: vec![(index, index)], class, attributes: Default::default() })
        };
        (0..).zip(options).map(option).collect()
    }

    fn integer(&self, integer: &model::Integer) -> Kind {
        let bits = self.framer.bits(integer.bits.clamp(1, 64));
        let base = match integer.base {
            Base::Binary => 2,
            Base::Octal => 8,
            Base::Decimal => 10,
            Base::Hex => 16,
        };
        let span = 1i128 << bits.size;
        let lowest = if integer.signed { -span / 2 } else { 0 };
        let mappings = match &integer.meaning {
            Meaning::Enumeration(labels) => mappings(labels, lowest, lowest + span - 1),
            Meaning::Bits(flags) if !integer.signed => {
                let flags = mappings(flags, 0, i128::from(bits.size) - 1);
                return if flags.is_empty() { Kind::BitArray(bits) } else { Kind::BitMap(bits, flags) };
            }
            _ => Vec::new(),
        };
        Kind::Integer(Integer { base, mappings, ..Integer::new(bits, integer.signed) })
    }
}

fn text() -> Kind {
    Kind::String(Text { length: None, encoding: Default::default() })
}

/// The parts of `labels` from `lowest` to `highest`, each name once.
fn mappings(labels: &[Label], lowest: i128, highest: i128) -> Vec<Mapping> {
    let (mut mappings, mut positions) = (Vec::new(), FxHashMap::default());
    for label in labels {
        let ranges = label.ranges.iter().map(|&(low, high)| (low.max(lowest), high.min(highest)));
        for range in ranges.filter(|(low, high)| low <= high) {
            let position = *positions.entry(without_nul(&label.name)).or_insert_with_key(|name| {
                mappings.push(Mapping { name: name.clone(), ranges: Vec::new() });
                mappings.len() - 1
            });
            mappings[position].ranges.push(range);
        }
    }
    mappings
}

/// Babeltrace ends a name at a zero byte, which could make two the same.
fn without_nul(name: &str) -> String {
    name.replace('\0', "\\0")
}

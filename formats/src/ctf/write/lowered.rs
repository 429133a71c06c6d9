//! Builds a type tree for a trace that was lowered to [`capacity`].

use tracebridge_core::{
    Capacity, Error, FieldLayout, Result, UniqueNames,
    model::{self, Class, Clock, Field, Role, Schema, Type},
};

use super::{
    field_classes::{scope_class, text, without_nul},
    framing::{Framer, structure},
    names::one_line,
    uuid,
    walk::{dependency, descendants},
};
use crate::ctf::metadata::tree::{
    Callsite, ClockClass, ClockOrigin, Dialect, EnvValue, EventClass, Member, Scope, StreamClass, TraceClass,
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
        let build = |own: &[model::Scope]| event_class(class, own, &[], dialect, framer);
        let event = own_scopes(class).and_then(|own| match build(own)? {
            event if crashes_babeltrace(&event, dialect) => {
                let fields = own.iter().flat_map(|scope| scope.fields.clone()).collect();
                build(&[model::Scope::new(Role::Payload, fields)])
            }
            event => Some(event),
        });
        let event = event.ok_or_else(|| {
            Error::unsupported(format!("the class `{}` was not lowered to what CTF holds", class.name))
        })?;
        stream.events.push(EventClass { id: stream.events.len() as u64, ..event });
    }
    Ok(())
}

/// Babeltrace 2.1 crashes on a length or a selector in the context of a 1.8 event class.
pub(super) fn crashes_babeltrace(event: &EventClass, dialect: Dialect) -> bool {
    let mut classes = event.specific_context.iter().flat_map(descendants);
    dialect == Dialect::V1 && classes.any(|class| dependency(class).is_some())
}

/// The scopes after the one that names the original stream.
fn own_scopes(class: &Class) -> Option<&[model::Scope]> {
    let (first, others) = class.scopes.split_first()?;
    matches!((first.role, &first.fields[..]), (Role::Stream, [Field { ty: Type::Text, .. }]))
        .then_some(others)
}

/// The class with the scopes `own`. A fixture has `layouts` for their fields.
pub(super) fn event_class(
    class: &Class,
    own: &[model::Scope],
    mut layouts: &[FieldLayout],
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
        *place = Some(scope_class(scope, fields, layouts, dialect, framer)?);
        layouts = layouts.get(fields.len()..).unwrap_or_default();
    }
    Some(event)
}

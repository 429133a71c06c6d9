//! From the type tree to the model. It is a pure function, so a sink can tell whether some
//! metadata still describes a schema.
//!
//! An event's values are those of its class's scopes, which differ from the order in the file in
//! one point: the event header (`Hidden`) comes before the packet context (`Packet`).

use tracebridge_core::model::{
    Base, Class, Clock, EnvValue, Field, Integer, Label, Level, Meaning, Role, Scope, SourceLocation, Trace,
    TraceId, Type,
};

use super::{
    hints::{ClassHint, Hint},
    metadata::tree::{
        self, ClockClass, ClockOrigin, EventClass, FieldClass, Identity, Kind, Length, Mapping, StreamClass,
        TraceClass,
    },
};

/// The trace, without its path and hints.
pub(crate) fn trace(tree: &TraceClass) -> Trace {
    let mut trace = Trace::new(tree.dialect.name());
    trace.name = tree.identity.name.clone();
    trace.streams_are_files = true;
    trace.uid = tree.identity.uid.clone().or_else(|| tree.uuid.map(uuid_text));
    trace.environment = tree.environment.iter().map(|(key, value)| (key.clone(), env_value(value))).collect();
    trace
}

/// What tells a trace from others. 1.8 has only a UUID, from which Babeltrace makes the same.
pub(crate) fn identity(tree: &TraceClass) -> Identity {
    if tree.dialect == tree::Dialect::V2 {
        return tree.identity.clone();
    }
    Identity {
        namespace: is_by_lttng(tree).then(|| "lttng.org,2009".to_owned()),
        name: tree.uuid.map(|_| String::new()),
        uid: tree.uuid.map(uuid_text),
    }
}

/// A UUID in its usual spelling.
pub(crate) fn uuid_text(uuid: [u8; 16]) -> String {
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&uuid[part])).join("-")
}

fn env_value(value: &tree::EnvValue) -> EnvValue {
    match value {
        tree::EnvValue::Integer(number) => {
            i64::try_from(*number).map_or_else(|_| EnvValue::Text(number.to_string()), EnvValue::Integer)
        }
        tree::EnvValue::Text(text) => EnvValue::Text(text.clone()),
    }
}

/// The clocks, in the order of [`TraceClass::clocks`].
pub(crate) fn clocks(tree: &TraceClass) -> Vec<Clock> {
    tree.clocks.iter().map(|class| clock(class, is_by_lttng(tree))).collect()
}

/// Whether the environment names one of LTTng's tracers.
pub(crate) fn is_by_lttng(tree: &TraceClass) -> bool {
    tree.environment.iter().any(|(key, value)| {
        key == "tracer_name" && matches!(value, tree::EnvValue::Text(name) if name.starts_with("lttng"))
    })
}

fn clock(class: &ClockClass, by_lttng: bool) -> Clock {
    let mut clock = Clock::new(class.identity.name.as_ref().unwrap_or(&class.id), Some(class.frequency));
    (clock.offset_seconds, clock.offset_cycles) = (class.offset_seconds, class.offset_cycles);
    match &class.origin {
        ClockOrigin::UnixEpoch => clock.unix_epoch = true,
        ClockOrigin::Named(origin) => clock.origin = Some(origin_name(origin)),
        // LTTng offsets this clock from the epoch, and doesn't say so.
        ClockOrigin::Unknown if by_lttng && clock.name == "monotonic" => clock.unix_epoch = true,
        ClockOrigin::Unknown => clock.origin = class.identity.uid.clone(),
    }
    if class.is_implied { clock.with_implied_frequency() } else { clock }
}

/// The clock of a trace that declares none.
pub(crate) fn implied_clock() -> Clock {
    clock(&ClockClass::implied(), false)
}

fn origin_name(Identity { namespace, name, uid }: &Identity) -> String {
    [namespace, name, uid].into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join("/")
}

/// Every event class in the order of the model: by the id of its stream class, then by its own.
pub(crate) fn event_classes(tree: &TraceClass) -> Vec<(&StreamClass, &EventClass)> {
    let pairs = tree.streams.iter().flat_map(|stream| stream.events.iter().map(move |event| (stream, event)));
    let mut pairs: Vec<_> = pairs.collect();
    pairs.sort_by_key(|(stream, event)| (stream.id, event.id));
    pairs
}

/// The classes, in the order of [`event_classes`].
pub(crate) fn classes(tree: &TraceClass, trace: TraceId) -> Vec<Class> {
    let pairs = event_classes(tree);
    let of_stream = |pairs: &[(&StreamClass, &EventClass)]| {
        let shared = shared_scopes(pairs[0].0);
        pairs.iter().map(|(stream, event)| class(stream, &shared, event, trace)).collect::<Vec<_>>()
    };
    pairs.chunk_by(|one, other| one.0.id == other.0.id).flat_map(of_stream).collect()
}

/// The scopes that all classes of a stream class start with.
fn shared_scopes(stream: &StreamClass) -> Vec<Scope> {
    let heads = [scope(Role::Hidden, &stream.event_header), scope(Role::Packet, &stream.packet_context)];
    let heads = heads.into_iter().flatten().filter(|scope| !scope.fields.is_empty());
    heads.chain(scope(Role::Stream, &stream.common_context)).collect()
}

fn scope(role: Role, class: &Option<FieldClass>) -> Option<Scope> {
    Some(Scope::new(role, fields(class.as_ref()?)))
}

/// One class. It has an empty name if the metadata gives none.
fn class(stream: &StreamClass, shared: &[Scope], event: &EventClass, trace: TraceId) -> Class {
    let own = [scope(Role::Class, &event.specific_context), scope(Role::Payload, &event.payload)];
    let mut class = Class::default();
    class.name = event.identity.name.clone().unwrap_or_default();
    class.trace = trace;
    class.scopes = shared.iter().cloned().chain(own.into_iter().flatten()).collect();
    class.level = event.log_level.and_then(|level| Some(Level::ALL.get(usize::try_from(level).ok()?)?.0));
    class.uri = event.emf_uri.clone();
    class.location =
        event.callsites.iter().find_map(|site| Some(SourceLocation::new(site.file.as_ref()?, site.line?)));
    class.hints = ClassHint { stream_class: stream.id, id: event.id }.to_hints();
    class
}

/// The members of a struct that have values in the model.
pub(crate) fn fields(structure: &FieldClass) -> Vec<Field> {
    let mut fields = Vec::with_capacity(structure.members().len());
    let kept = structure.members().iter().filter(|member| !is_framing(&member.class));
    fields.extend(kept.map(|member| Field::new(&member.name, value_type(&member.class))));
    fields
}

/// Whether a field has no value in the model: it has a role, or is made of fields that have.
///
/// Where only some options of a variant are framing, each of those is an empty struct.
pub(crate) fn is_framing(class: &FieldClass) -> bool {
    any_leaf(class, &|leaf| !leaf.roles.is_empty()) && !any_leaf(class, &|leaf| leaf.roles.is_empty())
}

/// Whether `test` holds for a field in `class` that has no fields inside.
pub(crate) fn any_leaf(class: &FieldClass, test: &impl Fn(&FieldClass) -> bool) -> bool {
    match &class.kind {
        Kind::Struct(structure) => structure.members.iter().any(|member| any_leaf(&member.class, test)),
        Kind::Array(array) => any_leaf(&array.element, test),
        Kind::Optional(optional) => any_leaf(&optional.content, test),
        Kind::Variant(variant) => variant.options.iter().any(|option| any_leaf(&option.class, test)),
        _ => test(class),
    }
}

/// The type of a field's value. A string of any encoding is UTF-8 there.
pub(crate) fn value_type(class: &FieldClass) -> Type {
    match &class.kind {
        Kind::Bool(_) => Type::Bool,
        Kind::BitArray(bits) => bit_array(bits.size, &[]),
        Kind::BitMap(bits, flags) => bit_array(bits.size, flags),
        Kind::Integer(integer) => Type::Integer(number(integer)),
        Kind::Float(bits) => Type::Float(bits.size),
        Kind::String(_) => Type::Text,
        Kind::Blob(_) => Type::Blob,
        Kind::Struct(_) => Type::Struct(fields(class)),
        Kind::Array(array) => match array.length {
            Length::Static(count) => Type::Array(Box::new(value_type(&array.element)), count),
            Length::Dynamic(_) => Type::list(value_type(&array.element)),
        },
        Kind::Optional(optional) => Type::Optional(Box::new(value_type(&optional.content))),
        Kind::Variant(variant) => Type::Variant(variant.options.iter().map(option).collect()),
    }
}

fn option(option: &tree::VariantOption) -> Field {
    let ty = if is_framing(&option.class) { Type::Struct(Vec::new()) } else { value_type(&option.class) };
    Field::new(option.name.as_deref().unwrap_or_default(), ty)
}

fn number(class: &tree::Integer) -> Integer {
    let mut integer = Integer::new(class.fixed.map_or(64, |bits| bits.size), class.signed);
    integer.base = match class.base {
        2 => Base::Binary,
        8 => Base::Octal,
        16 => Base::Hex,
        _ => Base::Decimal,
    };
    if !class.mappings.is_empty() {
        integer.meaning = Meaning::Enumeration(labels(&class.mappings));
    }
    integer
}

fn bit_array(size: u8, flags: &[Mapping]) -> Type {
    let mut integer = Integer::new(size, false);
    (integer.base, integer.meaning) = (Base::Hex, Meaning::Bits(labels(flags)));
    Type::Integer(integer)
}

fn labels(mappings: &[Mapping]) -> Vec<Label> {
    mappings.iter().map(|mapping| Label::new(&mapping.name, mapping.ranges.clone())).collect()
}

/// The word for a 16-bit float. A NaN keeps its fraction in the top bits of the double's.
pub(crate) fn widen_half(bits: u16) -> u64 {
    let (exponent, fraction) = (u64::from(bits >> 10 & 0x1f), bits & 0x3ff);
    let magnitude = match exponent {
        0 => (f64::from(fraction) / f64::from(1 << 24)).to_bits(),
        0x1f => f64::INFINITY.to_bits() | u64::from(fraction) << 42,
        _ => (exponent + 1023 - 15) << 52 | u64::from(fraction) << 42,
    };
    u64::from(bits >> 15) << 63 | magnitude
}

//! Prints a type tree as the JSON fragments of CTF 2.

use rustc_hash::FxHashSet;
use serde_json::{Map, Value, json};

use crate::ctf::metadata::tree::{
    Attributes, Bits, ByteOrder, ClockClass, ClockOrigin, Encoding, EnvValue, EventClass, FieldClass,
    Identity, Kind, LOG_LEVELS, Length, Location, Mapping, Ranges, StreamClass, TraceClass,
};
use crate::ctf::write::walk::{descendants, scopes};

/// The namespace of the attributes in which Babeltrace looks for log levels and links.
const BABELTRACE: &str = "babeltrace.org,2020";

/// The metadata text of `trace`.
pub(super) fn print(trace: &TraceClass) -> String {
    let preamble = Object::typed("preamble").with("version", 2).maybe("uuid", trace.uuid.map(Vec::from));
    let mut fragments = vec![preamble.attributes(&trace.preamble_attributes), trace_class(trace)];
    fragments.extend(aliases(trace));
    fragments.extend(trace.clocks.iter().map(clock_class));
    let fragments = fragments.into_iter().chain(trace.streams.iter().flat_map(|stream| {
        let events = stream.events.iter().map(|event| event_class(stream, event));
        [stream_class(trace, stream)].into_iter().chain(events)
    }));
    fragments.map(|fragment| format!("\x1e{:#}\n", Value::from(fragment))).collect()
}

/// A fragment for each named type, after those of the types inside it.
fn aliases(trace: &TraceClass) -> Vec<Object> {
    let mut declared = FxHashSet::default();
    let classes: Vec<_> = scopes(trace).flat_map(descendants).filter(|class| class.name.is_some()).collect();
    let alias = |class: &FieldClass| {
        let name = Some(&class.name.as_ref()?.text).filter(|&name| declared.insert(name.clone()))?;
        Some(
            Object::typed("field-class-alias")
                .with("name", name.as_str())
                .with("field-class", spelled_out(class)),
        )
    };
    classes.into_iter().rev().filter_map(alias).collect()
}

fn trace_class(trace: &TraceClass) -> Object {
    let entries = trace.environment.iter().map(|(name, value)| match value {
        EnvValue::Integer(integer) => (name.clone(), number(*integer)),
        EnvValue::Text(text) => (name.clone(), text.as_str().into()),
    });
    Object::typed("trace-class")
        .identity(&trace.identity)
        .maybe("environment", (!trace.environment.is_empty()).then(|| Object(entries.collect())))
        .scope("packet-header-field-class", &trace.packet_header)
        .attributes(&trace.attributes)
}

fn clock_class(clock: &ClockClass) -> Object {
    let origin = match &clock.origin {
        ClockOrigin::Unknown => None,
        ClockOrigin::UnixEpoch => Some(Value::from("unix-epoch")),
        ClockOrigin::Named(identity) => Some(Object::default().identity(identity).into()),
    };
    // CTF 2 wants less than a second of cycles.
    let seconds = clock.offset_seconds.saturating_add_unsigned(clock.offset_cycles / clock.frequency);
    let cycles = clock.offset_cycles % clock.frequency;
    Object::typed("clock-class")
        .with("id", clock.id.as_str())
        .identity(&clock.identity)
        .maybe("description", clock.description.as_deref())
        .with("frequency", clock.frequency)
        .maybe("origin", origin)
        .with("offset-from-origin", json!({ "seconds": seconds, "cycles": cycles }))
        .maybe("precision", clock.precision)
        .maybe("accuracy", clock.accuracy)
        .attributes(&clock.attributes)
}

fn stream_class(trace: &TraceClass, stream: &StreamClass) -> Object {
    let clock = stream.clock.and_then(|index| trace.clocks.get(index));
    Object::typed("data-stream-class")
        .with("id", stream.id)
        .identity(&stream.identity)
        .maybe("default-clock-class-id", clock.map(|clock| clock.id.as_str()))
        .scope("packet-context-field-class", &stream.packet_context)
        .scope("event-record-header-field-class", &stream.event_header)
        .scope("event-record-common-context-field-class", &stream.common_context)
        .attributes(&stream.attributes)
}

fn event_class(stream: &StreamClass, event: &EventClass) -> Object {
    let level = event.log_level.and_then(|level| LOG_LEVELS.get(usize::try_from(level).ok()?));
    let known = Object::default().maybe("log-level", level.copied()).maybe("emf-uri", event.emf_uri.clone());
    let mut attributes = event.attributes.map().cloned().unwrap_or_default();
    if !known.0.is_empty() {
        attributes.entry(BABELTRACE).or_insert(known.into());
    }
    Object::typed("event-record-class")
        .with("id", event.id)
        .with("data-stream-class-id", stream.id)
        .identity(&event.identity)
        .scope("specific-context-field-class", &event.specific_context)
        .scope("payload-field-class", &event.payload)
        .attributes(&attributes.into())
}

fn field_class(class: &FieldClass) -> Value {
    class.name.as_ref().map_or_else(|| spelled_out(class).into(), |name| name.text.as_str().into())
}

fn spelled_out(class: &FieldClass) -> Object {
    let object = match &class.kind {
        Kind::Bool(bits) => fixed("boolean", bits),
        Kind::BitArray(bits) => fixed("bit-array", bits),
        Kind::BitMap(bits, flags) => fixed("bit-map", bits).with("flags", mappings(flags)),
        Kind::Float(bits) => fixed("floating-point-number", bits),
        Kind::Integer(integer) => {
            let kind = if integer.signed { "signed-integer" } else { "unsigned-integer" };
            let variable = || Object::typed(&format!("variable-length-{kind}"));
            (integer.fixed.map_or_else(variable, |bits| fixed(kind, &bits)))
                .maybe("preferred-display-base", (integer.base != 10).then_some(integer.base))
                .maybe("mappings", (!integer.mappings.is_empty()).then(|| mappings(&integer.mappings)))
        }
        Kind::String(text) => {
            let terminated = || Object::typed("null-terminated-string");
            (text.length.as_ref().map_or_else(terminated, |length| sized("string", length)))
                .maybe("encoding", encoding(text.encoding))
        }
        Kind::Blob(blob) => sized("blob", &blob.length).maybe("media-type", blob.media_type.as_deref()),
        Kind::Struct(structure) => {
            let members = structure.members.iter().map(|member| {
                (Object::default().with("name", member.name.as_str()))
                    .with("field-class", field_class(&member.class))
                    .attributes(&member.attributes)
            });
            (Object::typed("structure").alignment("minimum-alignment", structure.min_alignment))
                .with("member-classes", members.collect::<Value>())
        }
        Kind::Array(array) => sized("array", &array.length)
            .alignment("minimum-alignment", array.min_alignment)
            .with("element-field-class", field_class(&array.element)),
        Kind::Optional(optional) => Object::typed("optional")
            .with("selector-field-location", location(&optional.selector))
            .maybe("selector-field-ranges", optional.ranges.as_ref().map(ranges))
            .with("field-class", field_class(&optional.content)),
        Kind::Variant(variant) => {
            let options = variant.options.iter().map(|option| {
                (Object::default().maybe("name", option.name.as_deref()))
                    .with("selector-field-ranges", ranges(&option.ranges))
                    .with("field-class", field_class(&option.class))
                    .attributes(&option.attributes)
            });
            (Object::typed("variant").with("selector-field-location", location(&variant.selector)))
                .with("options", options.collect::<Value>())
        }
    };
    let roles: Vec<_> = class.roles.iter().map(|role| role.json_name()).collect();
    object.maybe("roles", (!roles.is_empty()).then_some(roles)).attributes(&class.attributes)
}

fn fixed(kind: &str, bits: &Bits) -> Object {
    let (byte_order, reversed_bit_order) = match bits.byte_order {
        ByteOrder::Little => ("little-endian", "last-to-first"),
        ByteOrder::Big => ("big-endian", "first-to-last"),
    };
    Object::typed(&format!("fixed-length-{kind}"))
        .with("length", bits.size)
        .with("byte-order", byte_order)
        .maybe("bit-order", bits.reversed.then_some(reversed_bit_order))
        .alignment("alignment", bits.alignment)
}

fn sized(kind: &str, length: &Length) -> Object {
    match length {
        Length::Static(length) => Object::typed(&format!("static-length-{kind}")).with("length", *length),
        Length::Dynamic(field) => {
            Object::typed(&format!("dynamic-length-{kind}")).with("length-field-location", location(field))
        }
    }
}

fn encoding(encoding: Encoding) -> Option<&'static str> {
    match encoding {
        Encoding::Utf8 => None,
        Encoding::Utf16(ByteOrder::Little) => Some("utf-16le"),
        Encoding::Utf16(ByteOrder::Big) => Some("utf-16be"),
        Encoding::Utf32(ByteOrder::Little) => Some("utf-32le"),
        Encoding::Utf32(ByteOrder::Big) => Some("utf-32be"),
    }
}

fn location(location: &Location) -> Value {
    json!({ "origin": location.scope.json_name(), "path": location.path })
}

fn mappings(mappings: &[Mapping]) -> Object {
    Object(mappings.iter().map(|mapping| (mapping.name.clone(), ranges(&mapping.ranges))).collect())
}

fn ranges(ranges: &Ranges) -> Value {
    ranges.iter().map(|&(low, high)| Value::from([number(low), number(high)])).collect()
}

fn number(value: i128) -> Value {
    if value < 0 { (value as i64).into() } else { (value as u64).into() }
}

/// A JSON object under construction, which keeps its keys in order.
#[derive(Default)]
struct Object(Map<String, Value>);

impl Object {
    fn typed(kind: &str) -> Self {
        Self::default().with("type", kind)
    }

    fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.to_owned(), value.into());
        self
    }

    fn maybe(self, key: &str, value: Option<impl Into<Value>>) -> Self {
        match value {
            Some(value) => self.with(key, value),
            None => self,
        }
    }

    fn alignment(self, key: &str, bits: u64) -> Self {
        self.maybe(key, (bits != 1).then_some(bits))
    }

    fn scope(self, key: &str, scope: &Option<FieldClass>) -> Self {
        self.maybe(key, scope.as_ref().map(field_class))
    }

    fn identity(self, identity: &Identity) -> Self {
        self.maybe("namespace", identity.namespace.as_deref())
            .maybe("name", identity.name.as_deref())
            .maybe("uid", identity.uid.as_deref())
    }

    fn attributes(self, attributes: &Attributes) -> Self {
        self.maybe("attributes", attributes.map().cloned())
    }
}

impl From<Object> for Value {
    fn from(object: Object) -> Self {
        Self::Object(object.0)
    }
}

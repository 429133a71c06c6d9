//! The type tree: what the metadata of any dialect says, with nothing left to look up.
//!
//! It is modelled on CTF 2. Aliases are expanded, defaults are filled in, special names and clock
//! mappings have become [`Role`]s, and every [`Location`] is absolute. A tree from
//! [`super::parse`] keeps the rules that these comments state; one from anywhere else (it can be
//! stored as JSON) keeps them once [`super::validate`] accepts it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The language that a trace is described in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Dialect {
    /// CTF 1.8, described in TSDL.
    #[default]
    #[serde(rename = "ctf")]
    V1,
    /// CTF 2, described in JSON fragments.
    #[serde(rename = "ctf2")]
    V2,
    /// The proposal of 2010.
    #[serde(rename = "ctf-draft")]
    Draft,
}

impl Dialect {
    /// The name of the dialect's format.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::V1 => "ctf",
            Self::V2 => "ctf2",
            Self::Draft => "ctf-draft",
        }
    }
}

/// CTF 2's user attributes, by namespace. The other dialects have none.
pub(crate) type Attributes = Map<String, Value>;

/// Inclusive ranges of integers.
pub(crate) type Ranges = Vec<(i128, i128)>;

/// All that one metadata file says.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TraceClass {
    pub(crate) dialect: Dialect,
    /// What a field with [`Role::MetadataUuid`] must hold.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) uuid: Option<[u8; 16]>,
    /// 1.8's default byte order. Every field states its own, so only printers need it.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) byte_order: Option<ByteOrder>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) identity: Identity,
    /// In the order written, with unique names.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) environment: Vec<(String, EnvValue)>,
    /// A struct, as every scope is.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) packet_header: Option<FieldClass>,
    /// In the order written, with unique ids.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) clocks: Vec<ClockClass>,
    /// In the order written, with unique ids. 1.8 without a `stream` block gets an empty class 0.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) streams: Vec<StreamClass>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) attributes: Attributes,
    /// The attributes of CTF 2's preamble fragment.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) preamble_attributes: Attributes,
}

/// How CTF 2 names a thing. 1.8 has only the name, and only for events and clocks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Identity {
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) namespace: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) name: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) uid: Option<String>,
}

/// A value of the trace's environment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum EnvValue {
    /// Within `i64::MIN..=u64::MAX`.
    Integer(i128),
    Text(String),
}

/// A clock.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct ClockClass {
    /// What stream classes call it. In 1.8 this is the name, which `identity` repeats.
    pub(crate) id: String,
    /// In 1.8 the uid is the clock's UUID as lower-case text.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) identity: Identity,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) description: Option<String>,
    /// Cycles per second, never 0.
    pub(crate) frequency: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) offset_seconds: i64,
    /// As written, so often more than a second. A negative one borrows from `offset_seconds`.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) offset_cycles: u64,
    /// 1.8's `absolute = true` is the Unix epoch. Nothing is inferred from the tracer's name.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) origin: ClockOrigin,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) precision: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) accuracy: Option<u64>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) attributes: Attributes,
}

impl ClockClass {
    /// A clock with 1.8's defaults.
    pub(crate) fn named(name: &str) -> Self {
        let identity = Identity { name: Some(name.to_owned()), ..Identity::default() };
        Self { id: name.to_owned(), identity, frequency: 1_000_000_000, ..Self::default() }
    }
}

/// The moment that a clock counts from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ClockOrigin {
    #[default]
    Unknown,
    UnixEpoch,
    Named(Identity),
}

/// The layout that some data streams share.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct StreamClass {
    pub(crate) id: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) identity: Identity,
    /// An index into [`TraceClass::clocks`]. There is one whenever a field has a time role.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) clock: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) packet_context: Option<FieldClass>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) event_header: Option<FieldClass>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) common_context: Option<FieldClass>,
    /// In the order written, with unique ids.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) events: Vec<EventClass>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) attributes: Attributes,
}

/// One kind of event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct EventClass {
    pub(crate) id: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) identity: Identity,
    /// LTTng's number, an index into [`LOG_LEVELS`] if it is a known one. CTF 2 has it in
    /// `attributes`, where it stays too.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) log_level: Option<i64>,
    /// CTF 2 has it in `attributes`, where it stays too.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) emf_uri: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) callsites: Vec<Callsite>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) specific_context: Option<FieldClass>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) payload: Option<FieldClass>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) attributes: Attributes,
}

/// What CTF 2's attributes call the log levels 0 to 14.
pub(crate) const LOG_LEVELS: [&str; 15] = [
    "emergency",
    "alert",
    "critical",
    "error",
    "warning",
    "notice",
    "info",
    "debug:system",
    "debug:program",
    "debug:process",
    "debug:module",
    "debug:unit",
    "debug:function",
    "debug:line",
    "debug",
];

/// A place in the traced program that emits an event: 1.8's `callsite` block.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Callsite {
    pub(crate) function: Option<String>,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u64>,
    pub(crate) address: Option<u64>,
}

/// The layout and meaning of one field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct FieldClass {
    pub(crate) kind: Kind,
    /// Only in the packet header, the packet context and the event header; only on unsigned
    /// integers, apart from [`Role::MetadataUuid`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) roles: Vec<Role>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) attributes: Attributes,
}

impl From<Kind> for FieldClass {
    fn from(kind: Kind) -> Self {
        Self { kind, roles: Vec::new(), attributes: Attributes::new() }
    }
}

impl FieldClass {
    /// The multiple of bits, counted from the packet's start, at which such a field begins.
    ///
    /// It is 1 for a variant or an optional, whose content aligns itself once it is chosen.
    pub(crate) fn alignment(&self) -> u64 {
        match &self.kind {
            Kind::Bool(bits) | Kind::Float(bits) | Kind::BitArray(bits) | Kind::BitMap(bits, _) => {
                bits.alignment
            }
            Kind::Integer(integer) => integer.fixed.map_or(8, |bits| bits.alignment),
            Kind::String(_) | Kind::Blob(_) => 8,
            Kind::Struct(Struct { members, min_alignment }) => {
                members.iter().map(|member| member.class.alignment()).fold(*min_alignment, u64::max)
            }
            Kind::Array(array) => array.element.alignment().max(array.min_alignment),
            Kind::Optional(_) | Kind::Variant(_) => 1,
        }
    }

    /// The members of a struct; none for anything else.
    pub(crate) fn members(&self) -> &[Member] {
        match &self.kind {
            Kind::Struct(structure) => &structure.members,
            _ => &[],
        }
    }
}

/// The kinds of field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Kind {
    /// True if any bit is set.
    Bool(Bits),
    BitArray(Bits),
    /// A bit array with flags, whose ranges are bit indices.
    BitMap(Bits, Vec<Mapping>),
    Integer(Integer),
    /// IEEE 754, of 16, 32 or 64 bits.
    Float(Bits),
    String(Text),
    Blob(Blob),
    Struct(Struct),
    Array(Array),
    Optional(Optional),
    Variant(Variant),
}

/// Where the bits of a fixed-length field lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Bits {
    /// From 1 to 64.
    pub(crate) size: u8,
    /// In bits, a power of two.
    pub(crate) alignment: u64,
    pub(crate) byte_order: ByteOrder,
    /// Whether the bit order is the opposite of the byte order's usual one (first to last for
    /// little-endian, last to first for big-endian): the value is then mirrored over `size` bits.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) reversed: bool,
}

impl Bits {
    /// A field in the usual bit order.
    pub(crate) fn new(size: u8, alignment: u64, byte_order: ByteOrder) -> Self {
        Self { size, alignment, byte_order, reversed: false }
    }
}

/// The order of bytes, which also says from which end of a byte bit fields fill it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ByteOrder {
    #[default]
    Little,
    Big,
}

/// An integer or an enumeration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Integer {
    /// With none it has a variable length: LEB128, on a byte boundary.
    pub(crate) fixed: Option<Bits>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) signed: bool,
    /// The preferred display base: 2, 8, 10 or 16.
    pub(crate) base: u8,
    /// An enumeration has at least one. Names are unique and in order of first appearance.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) mappings: Vec<Mapping>,
}

impl Integer {
    /// A fixed-length decimal integer without labels.
    pub(crate) fn new(bits: Bits, signed: bool) -> Self {
        Self { fixed: Some(bits), signed, base: 10, mappings: Vec::new() }
    }
}

/// A label of an enumeration, or a flag of a bit map.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Mapping {
    pub(crate) name: String,
    pub(crate) ranges: Ranges,
}

impl Mapping {
    /// One mapping for each name among `labels`, in order of first appearance.
    pub(crate) fn gather(labels: Vec<(String, (i128, i128))>) -> Vec<Self> {
        let (mut mappings, mut places) = (Vec::new(), rustc_hash::FxHashMap::default());
        for (name, range) in labels {
            let place = *places.entry(name).or_insert_with_key(|name| {
                mappings.push(Self { name: name.clone(), ranges: Vec::new() });
                mappings.len() - 1
            });
            mappings[place].ranges.push(range);
        }
        mappings
    }
}

/// A string. 1.8's arrays and sequences of byte-aligned characters are strings too.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Text {
    /// In bytes, all of which it takes though it ends at its first zero code unit. With none it
    /// is null-terminated.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) length: Option<Length>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) encoding: Encoding,
}

/// The encoding of a string. 1.8's ASCII counts as UTF-8.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Encoding {
    #[default]
    Utf8,
    Utf16(ByteOrder),
    Utf32(ByteOrder),
}

/// Bytes that are not text.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Blob {
    /// In bytes.
    pub(crate) length: Length,
    /// With none it is `application/octet-stream`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) media_type: Option<String>,
}

/// The length of a string, a blob or an array.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Length {
    Static(u64),
    /// The value of an earlier unsigned integer.
    Dynamic(Location),
}

/// Named members, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Struct {
    pub(crate) members: Vec<Member>,
    /// In bits, a power of two.
    pub(crate) min_alignment: u64,
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Member {
    /// As shown, and unique in its struct: 1.8's one leading underscore is gone, unless that
    /// would make two names the same.
    pub(crate) name: String,
    pub(crate) class: FieldClass,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) attributes: Attributes,
}

impl Member {
    /// A member without attributes.
    pub(crate) fn new(name: impl Into<String>, class: impl Into<FieldClass>) -> Self {
        Self { name: name.into(), class: class.into(), attributes: Attributes::new() }
    }
}

/// Elements of one class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Array {
    pub(crate) element: Box<FieldClass>,
    /// In elements.
    pub(crate) length: Length,
    /// In bits, a power of two.
    pub(crate) min_alignment: u64,
}

/// A field that an earlier one turns on or off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Optional {
    pub(crate) content: Box<FieldClass>,
    pub(crate) selector: Location,
    /// The values of an integer selector that turn it on; none if the selector is a boolean.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) ranges: Option<Ranges>,
}

/// One of several fields, chosen by an earlier integer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Variant {
    pub(crate) selector: Location,
    /// At least one. The first whose ranges hold the selector's value is chosen.
    pub(crate) options: Vec<VariantOption>,
}

/// An option of a variant.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct VariantOption {
    /// As shown, like a member's.
    pub(crate) name: Option<String>,
    /// Empty for a 1.8 option that no label of the selector names.
    pub(crate) ranges: Ranges,
    pub(crate) class: FieldClass,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) attributes: Attributes,
}

/// The way to a field that was decoded earlier.
///
/// The path names struct members only. An array on the way stands for the element being decoded,
/// a variant for its chosen option and an optional for its content, also at the path's end. So one
/// location can lead to several field classes, one for each option, and all of the same kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Location {
    pub(crate) scope: Scope,
    pub(crate) path: Vec<String>,
}

/// The six top-level structs, in the order of decoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scope {
    PacketHeader,
    PacketContext,
    EventHeader,
    CommonContext,
    SpecificContext,
    Payload,
}

impl Scope {
    /// Every scope, in order.
    pub(crate) const ALL: [Self; 6] = [
        Self::PacketHeader,
        Self::PacketContext,
        Self::EventHeader,
        Self::CommonContext,
        Self::SpecificContext,
        Self::Payload,
    ];

    /// The start of an absolute path in TSDL.
    pub(crate) fn tsdl_name(self) -> &'static str {
        match self {
            Self::PacketHeader => "trace.packet.header",
            Self::PacketContext => "stream.packet.context",
            Self::EventHeader => "stream.event.header",
            Self::CommonContext => "stream.event.context",
            Self::SpecificContext => "event.context",
            Self::Payload => "event.fields",
        }
    }

    /// The origin of a field location in CTF 2.
    pub(crate) fn json_name(self) -> &'static str {
        match self {
            Self::PacketHeader => "packet-header",
            Self::PacketContext => "packet-context",
            Self::EventHeader => "event-record-header",
            Self::CommonContext => "event-record-common-context",
            Self::SpecificContext => "event-record-specific-context",
            Self::Payload => "event-record-payload",
        }
    }
}

/// What a field means to the decoder. Where several fields have a role, the last one read counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    /// Packet header: holds 0xC1FC1FC1.
    PacketMagic,
    /// Packet header: always a static blob of 16 bytes, into which 1.8's `uuid[16]` is turned.
    MetadataUuid,
    /// Packet header.
    StreamClassId,
    /// Packet header: 1.8's `stream_instance_id`.
    StreamId,
    /// Packet context: in bits.
    PacketTotalLength,
    /// Packet context: in bits.
    PacketContentLength,
    /// Packet context (the packet's begin time) or event header: updates the stream's clock.
    ClockTimestamp,
    /// Packet context: leaves the stream's clock as it is.
    PacketEndTimestamp,
    /// Packet context: a running total.
    DiscardedEvents,
    /// Packet context.
    PacketSequenceNumber,
    /// Event header.
    EventClassId,
}

impl Role {
    /// Every role.
    pub(crate) const ALL: [Self; 11] = [
        Self::PacketMagic,
        Self::MetadataUuid,
        Self::StreamClassId,
        Self::StreamId,
        Self::PacketTotalLength,
        Self::PacketContentLength,
        Self::ClockTimestamp,
        Self::PacketEndTimestamp,
        Self::DiscardedEvents,
        Self::PacketSequenceNumber,
        Self::EventClassId,
    ];

    /// The role's name in CTF 2.
    pub(crate) fn json_name(self) -> &'static str {
        match self {
            Self::PacketMagic => "packet-magic-number",
            Self::MetadataUuid => "metadata-stream-uuid",
            Self::StreamClassId => "data-stream-class-id",
            Self::StreamId => "data-stream-id",
            Self::PacketTotalLength => "packet-total-length",
            Self::PacketContentLength => "packet-content-length",
            Self::ClockTimestamp => "default-clock-timestamp",
            Self::PacketEndTimestamp => "packet-end-default-clock-timestamp",
            Self::DiscardedEvents => "discarded-event-record-counter-snapshot",
            Self::PacketSequenceNumber => "packet-sequence-number",
            Self::EventClassId => "event-record-class-id",
        }
    }

    /// The member name that gives a field of `scope` this role in 1.8; none if the role has no
    /// place in that scope.
    pub(crate) fn tsdl_name(self, scope: Scope) -> Option<&'static str> {
        Some(match (scope, self) {
            (Scope::PacketHeader, Self::PacketMagic) => "magic",
            (Scope::PacketHeader, Self::MetadataUuid) => "uuid",
            (Scope::PacketHeader, Self::StreamClassId) => "stream_id",
            (Scope::PacketHeader, Self::StreamId) => "stream_instance_id",
            (Scope::PacketContext, Self::PacketTotalLength) => "packet_size",
            (Scope::PacketContext, Self::PacketContentLength) => "content_size",
            (Scope::PacketContext, Self::ClockTimestamp) => "timestamp_begin",
            (Scope::PacketContext, Self::PacketEndTimestamp) => "timestamp_end",
            (Scope::PacketContext, Self::DiscardedEvents) => "events_discarded",
            (Scope::PacketContext, Self::PacketSequenceNumber) => "packet_seq_num",
            (Scope::EventHeader, Self::ClockTimestamp) => "timestamp",
            (Scope::EventHeader, Self::EventClassId) => "id",
            _ => return None,
        })
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

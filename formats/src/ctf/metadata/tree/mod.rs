//! The type tree: what the metadata of any dialect says, with nothing left to look up.
//!
//! It is modelled on CTF 2. Aliases are expanded, defaults are filled in, special names and clock
//! mappings have become [`Role`]s, and every [`Location`] is absolute. A tree from
//! [`super::parse`] keeps the rules that these comments state.

mod fields;
mod roles;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::{fields::*, roles::*};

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
///
/// Boxed, because an empty map would be half the size of every field.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Attributes(Option<Box<Map<String, Value>>>);

impl Attributes {
    /// None if there are none.
    pub(crate) fn map(&self) -> Option<&Map<String, Value>> {
        self.0.as_deref()
    }
}

impl From<Map<String, Value>> for Attributes {
    fn from(map: Map<String, Value>) -> Self {
        Self((!map.is_empty()).then(|| Box::new(map)))
    }
}

/// Inclusive ranges of integers.
pub(crate) type Ranges = Vec<(i128, i128)>;

/// All that one metadata file says.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TraceClass {
    pub(crate) dialect: Dialect,
    /// What a field with [`Role::MetadataUuid`] must hold.
    pub(crate) uuid: Option<[u8; 16]>,
    /// 1.8's default byte order. Every field states its own, so only printers need it.
    pub(crate) byte_order: Option<ByteOrder>,
    pub(crate) identity: Identity,
    /// In the order written, with unique names.
    pub(crate) environment: Vec<(String, EnvValue)>,
    /// A struct, as every scope is.
    pub(crate) packet_header: Option<FieldClass>,
    /// In the order written, with unique ids.
    pub(crate) clocks: Vec<ClockClass>,
    /// In the order written, with unique ids. 1.8 without a `stream` block gets an empty class 0.
    pub(crate) streams: Vec<StreamClass>,
    pub(crate) attributes: Attributes,
    /// The attributes of CTF 2's preamble fragment.
    pub(crate) preamble_attributes: Attributes,
}

/// How CTF 2 names a thing. 1.8 has only the name, and only for events and clocks.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Identity {
    pub(crate) namespace: Option<String>,
    pub(crate) name: Option<String>,
    pub(crate) uid: Option<String>,
}

/// A value of the trace's environment.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum EnvValue {
    /// Within `i64::MIN..=u64::MAX`.
    Integer(i128),
    Text(String),
}

/// A clock.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct ClockClass {
    /// What stream classes call it. In 1.8 this is the name, which `identity` repeats.
    pub(crate) id: String,
    /// In 1.8 the uid is the clock's UUID as lower-case text.
    pub(crate) identity: Identity,
    pub(crate) description: Option<String>,
    /// Cycles per second, never 0.
    pub(crate) frequency: u64,
    /// Whether the metadata has times, but declares no clock for them.
    pub(crate) is_implied: bool,
    pub(crate) offset_seconds: i64,
    /// As written, so often more than a second. A negative one borrows from `offset_seconds`.
    pub(crate) offset_cycles: u64,
    /// 1.8's `absolute = true` is the Unix epoch. Nothing is inferred from the tracer's name.
    pub(crate) origin: ClockOrigin,
    pub(crate) precision: Option<u64>,
    pub(crate) accuracy: Option<u64>,
    pub(crate) attributes: Attributes,
}

impl ClockClass {
    /// The clock of times for which the metadata declares none.
    pub(crate) fn implied() -> Self {
        Self { is_implied: true, ..Self::named("default") }
    }

    /// A clock with 1.8's defaults.
    pub(crate) fn named(name: &str) -> Self {
        let identity = Identity { name: Some(name.to_owned()), ..Identity::default() };
        Self { id: name.to_owned(), identity, frequency: 1_000_000_000, ..Self::default() }
    }
}

/// The moment that a clock counts from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum ClockOrigin {
    #[default]
    Unknown,
    UnixEpoch,
    Named(Identity),
}

/// The layout that some data streams share.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct StreamClass {
    pub(crate) id: u64,
    pub(crate) identity: Identity,
    /// An index into [`TraceClass::clocks`]. There is one whenever a field has a time role.
    pub(crate) clock: Option<usize>,
    pub(crate) packet_context: Option<FieldClass>,
    pub(crate) event_header: Option<FieldClass>,
    pub(crate) common_context: Option<FieldClass>,
    /// In the order written, with unique ids.
    pub(crate) events: Vec<EventClass>,
    pub(crate) attributes: Attributes,
}

/// One kind of event.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct EventClass {
    pub(crate) id: u64,
    pub(crate) identity: Identity,
    /// LTTng's number, an index into [`LOG_LEVELS`] if it is a known one. CTF 2 has it in
    /// `attributes`, where it stays too.
    pub(crate) log_level: Option<i64>,
    /// CTF 2 has it in `attributes`, where it stays too.
    pub(crate) emf_uri: Option<String>,
    pub(crate) callsites: Vec<Callsite>,
    pub(crate) specific_context: Option<FieldClass>,
    pub(crate) payload: Option<FieldClass>,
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
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Callsite {
    pub(crate) function: Option<String>,
    pub(crate) file: Option<String>,
    pub(crate) line: Option<u64>,
    pub(crate) address: Option<u64>,
}

//! Where the events of a foreign trace lie: under keys that the game's reader skips.

use serde::{Deserialize, Serialize};
use tracebridge_core::{
    Error, Result, Seal, codes,
    model::{Clock, Type},
};

use super::{layout::Version, meta::Meta, msgpack, record::Record, schemas::RowSchema};

/// The key of a row that holds an array of events.
pub const EVENTS: &str = "events";
/// The key of a block or of the footer that holds a piece of the origin record.
pub const ORIGIN: &str = "tracebridge_origin";

// The keys of an event as MessagePack, in the order in which they are written.
pub const NAME_KEY: &[u8] = b"\xa4name";
pub const TIME_KEY: &[u8] = b"\xa4time";
pub const END_KEY: &[u8] = b"\xa3end";
pub const STREAM_KEY: &[u8] = b"\xa6stream";
pub const FIELDS_KEY: &[u8] = b"\xa6fields";

/// The key of META's `config` that holds a [`Config`].
const CONFIG: &str = "tracebridge";
/// Schema 12 has no `config`. There, `source.kind` is this text and then the same map as JSON.
const KIND_PREFIX: &str = "tracebridge ";
const LAYOUT: u32 = 1;

/// The type of a field, as far as its spelling shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Unsigned,
    Signed,
    Single,
    Double,
    Text,
}

impl Scalar {
    pub fn of(ty: &Type) -> Option<Self> {
        Some(match ty {
            Type::Bool => Self::Bool,
            Type::Integer(integer) if integer.signed => Self::Signed,
            Type::Integer(_) => Self::Unsigned,
            Type::Float(64) => Self::Double,
            Type::Float(_) => Self::Single,
            Type::Text => Self::Text,
            _ => return None,
        })
    }

    pub fn to_type(self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::Unsigned => Type::unsigned(64),
            Self::Signed => Type::signed(64),
            Self::Single => Type::Float(32),
            Self::Double => Type::Float(64),
            Self::Text => Type::Text,
        }
    }
}

/// What META says of the foreign events.
#[derive(Debug, Serialize, Deserialize)]
pub struct Config {
    version: u32,
    pub clock: Option<Clock>,
    pub has_origin: bool,
}

impl Config {
    pub fn new(clock: Option<Clock>, has_origin: bool) -> Self {
        Self { version: LAYOUT, clock, has_origin }
    }

    /// What `meta` says, if its file holds foreign events.
    pub fn of(meta: &Meta) -> Result<Option<Self>> {
        let stored = stored_config(meta);
        let Some(ours) = stored.as_deref().and_then(Record::parse) else { return Ok(None) };
        let error = match (ours.integer("version"), rmp_serde::from_slice(&ours.to_vec())) {
            (Some(version), _) if version != LAYOUT.into() => {
                Error::unsupported(format!("the events are stored in layout {version}, not {LAYOUT}"))
            }
            (_, Ok(config)) => return Ok(Some(config)),
            (_, Err(cause)) => {
                Error::invalid(codes::BAD_METADATA, format!("`config.{CONFIG}` is malformed: {cause}"))
            }
        };
        Err(error.remedy("use a newer tracebridge, or pass --as-stored to read the rows"))
    }

    pub fn meta(&self, schema: RowSchema) -> Meta {
        let mut meta = schema.meta(Version::One as u32);
        match meta.get_mut("config") {
            Some(config) => config[CONFIG] = serde_json::json!(self),
            None => meta["source"]["kind"] = format!("{KIND_PREFIX}{}", serde_json::json!(self)).into(),
        }
        Meta::from_json(Version::One, &meta)
    }
}

/// The MessagePack of the [`Config`] in `meta`, if it has one.
fn stored_config(meta: &Meta) -> Option<Vec<u8>> {
    let meta = meta.record();
    if let Some(config) = meta.record("config") {
        return config.record(CONFIG).map(|ours| ours.to_vec());
    }
    let source = meta.record("source")?;
    let json = msgpack::text(source.get("kind")?)?.strip_prefix(KIND_PREFIX.as_bytes())?;
    Some(msgpack::serialize(&serde_json::from_slice::<serde_json::Value>(json).ok()?))
}

/// The seal of the events of one row. Rows without any only carry the record, and do not count.
pub fn seal_of(tick: i32, events: &[u8]) -> Seal {
    if events.is_empty() { Seal::default() } else { Seal::of(tick as u64, events) }
}

/// If `meta` is that of foreign events: the same for rows that are only rows.
pub fn without_config(meta: &Meta) -> Option<Meta> {
    stored_config(meta)?;
    let own = meta.record();
    let (outer, key) = if own.get("config").is_some() { ("config", CONFIG) } else { ("source", "kind") };
    let mut holder = own.record(outer)?;
    holder.remove(key);
    let mut changed = own.clone();
    changed.set(outer, holder.to_vec());
    Meta::new(meta.version, changed.to_vec())
}

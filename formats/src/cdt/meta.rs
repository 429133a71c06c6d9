//! The META chunk, and the trace, clock and stream that it stands for.

use serde::{Deserialize, Serialize};
use tracebridge_core::{
    Editor, Seal,
    model::{Bytes, Clock, EnvValue, Hints, Schema, Stream, Trace},
};

use super::{
    NAME,
    block::Tally,
    layout::Version,
    msgpack::{self, Reader, Token},
    record::Record,
};

const TICK_RANGE: &str = "tick_range";
/// The maps in META whose entries are in the environment too, and how their names start there.
const PARTS: [(&str, &str); 2] = [("producer", "producer_"), ("source", "source_")];

/// The hint of a trace.
#[derive(Serialize, Deserialize)]
struct TraceHint {
    container: u32,
    /// The payload of META.
    meta: Bytes,
}

/// What a file says of itself before its rows.
#[derive(Clone, Debug)]
pub struct Meta {
    pub version: Version,
    /// Always one MessagePack map.
    payload: Vec<u8>,
}

impl Meta {
    /// Fails unless `payload` is a map.
    pub fn new(version: Version, payload: Vec<u8>) -> Option<Self> {
        Record::parse(&payload)?;
        Some(Self { version, payload })
    }

    /// The META that has the keys and values of `map`.
    pub fn from_json(version: Version, map: &serde_json::Value) -> Self {
        Self { version, payload: msgpack::serialize(map) }
    }

    /// The META that a trace was read with, if it was read from rows of CDT.
    pub fn of(trace: &Trace) -> Option<Self> {
        let hint: TraceHint = trace.hints.get(NAME).ok()??;
        let version = Version::ALL.into_iter().find(|&version| version as u32 == hint.container)?;
        Self::new(version, hint.meta.0)
    }

    pub fn payload(&self) -> &[u8] {
        &self.payload
    }

    /// It leaves out the range of ticks, which the last piece of the origin record may still extend.
    pub fn seal(&self) -> Seal {
        Seal::of(0, &self.payload_for(Tally::default()))
    }

    pub fn schema_number(&self) -> Option<i128> {
        self.record().integer("trace_schema_version")
    }

    pub fn record(&self) -> Record<'_> {
        Record::parse(&self.payload).expect("META was checked to be a map")
    }

    /// The names in `channels`, a key that later schemas lack.
    pub fn channels(&self) -> Option<Vec<String>> {
        rmp_serde::from_slice(self.record().get("channels")?).ok()
    }

    /// The payload, with whatever `tick_range` states made true of `tally`.
    pub fn payload_for(&self, tally: Tally) -> Vec<u8> {
        let mut meta = self.record();
        if let Some(mut range) = meta.record(TICK_RANGE) {
            range.set_integer("start_tick", tally.ends.0);
            range.set_integer("end_tick", tally.ends.1);
            range.set_integer("tick_count", tally.rows);
            meta.set(TICK_RANGE, range.to_vec());
        }
        meta.to_vec()
    }

    /// The schema of the rows, before it has any class. `clock` is the footer's, if that has one.
    pub fn schema(&self, clock: Option<Clock>) -> Schema {
        // A trace has no format once its clock is changed.
        let mut trace = Trace::new(if clock.is_some() { "" } else { NAME });
        trace.environment = self.environment();
        trace.hints = self.hints();
        let mut schema = Schema::default();
        schema.add_trace(trace);
        let clock = schema.add_clock(clock.unwrap_or_else(|| self.clock()));
        schema.add_stream(Stream::new("", Some(clock)));
        schema
    }

    pub fn hints(&self) -> Hints {
        Hints::of(NAME, &TraceHint { container: self.version as u32, meta: self.payload[..].into() })
    }

    pub fn clock(&self) -> Clock {
        Clock::new("tick", self.tick_rate())
    }

    /// META with the `environment` that an edit has left, and its other texts hidden if that is asked for.
    pub fn edited(&self, environment: &[(String, EnvValue)], editor: &mut dyn Editor) -> Self {
        let own = self.record();
        let hidden = editor.packed(&self.payload);
        let mut meta = Record::parse(&hidden).unwrap_or_else(|| own.clone());
        // They name fields.
        if let Some(channels) = own.get("channels") {
            meta.set("channels", channels.to_vec());
        }
        set_entries(&mut meta, &own, "", environment);
        for (name, prefix) in PARTS {
            if let Some((mut part, own)) = meta.record(name).zip(own.record(name)) {
                set_entries(&mut part, &own, prefix, environment);
                meta.set(name, part.to_vec());
            }
        }
        Self { version: self.version, payload: meta.to_vec() }
    }

    fn tick_rate(&self) -> Option<u64> {
        let rate = match Reader::new(self.record().record("source")?.get("tick_rate")?).token()? {
            Token::Single(bits) => f32::from_bits(bits).into(),
            Token::Double(bits) => f64::from_bits(bits),
            token => token.integer()? as f64,
        };
        (rate >= 1.0 && rate.fract() == 0.0).then_some(rate as u64)
    }

    /// The texts and integers of META itself, of `producer` and of `source`.
    fn environment(&self) -> Vec<(String, EnvValue)> {
        let meta = self.record();
        let inner = PARTS.map(|(name, prefix)| (prefix, meta.record(name)));
        let parts = [&[("", Some(meta.clone()))][..], &inner].concat();
        let mut environment = Vec::new();
        for (prefix, part) in &parts {
            for (key, value) in part.iter().flat_map(Record::entries) {
                environment.extend(env_value(value).map(|value| (format!("{prefix}{key}"), value)));
            }
        }
        environment
    }
}

/// Gives `part`, which was `before`, the values that `environment` has for it under `prefix`.
fn set_entries(part: &mut Record<'_>, before: &Record<'_>, prefix: &str, environment: &[(String, EnvValue)]) {
    for (key, spelled) in before.entries() {
        let Some(old) = env_value(spelled) else { continue };
        let entry = environment.iter().find(|(name, _)| name.strip_prefix(prefix) == Some(key));
        match entry.map(|(_, value)| value) {
            None => part.remove(key),
            Some(value) if *value == old => part.set(key, spelled.to_vec()),
            Some(EnvValue::Integer(number)) => part.set_integer(key, *number),
            Some(EnvValue::Text(text)) => part.set(key, msgpack::spell(&[Token::Text(text.as_bytes())])),
        }
    }
}

fn env_value(value: &[u8]) -> Option<EnvValue> {
    match Reader::new(value).token()? {
        Token::Text(text) => Some(EnvValue::Text(str::from_utf8(text).ok()?.to_owned())),
        token => Some(EnvValue::Integer(token.integer()?.try_into().ok()?)),
    }
}

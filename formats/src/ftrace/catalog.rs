//! Builds the schema that the text lacks: a class for each shape of event, and a stream for each CPU.

use std::{hash::RandomState, sync::Arc};

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Folding, Head, Interner, Limit, Limits, Result, ShapeCap,
    model::{Class, ClassId, Clock, ClockId, EnvValue, Field, Role, Schema, Scope, Stream, StreamId, Type},
    values::{Cursor, PutValues},
};

use super::{
    NAME,
    fields::{Fields, Kind},
    line::{Columns, Time},
};
use crate::shared::tracepoints::{self, clock, id_field, marker::Marker};

/// Free text can hold any keys, so the number of shapes can grow with the trace. Memory must not.
pub const CAP: ShapeCap = ShapeCap { shapes: 1 << 14, bytes: 16 << 20 };
/// About what a field costs in the schema, beyond its name.
const FIELD_BYTES: usize = 128;
/// In the order of [`Kind`].
const OPTION_NAMES: [&str; 6] = ["signed", "unsigned", "hex", "text", "numbers", "texts"];

pub struct Catalog {
    pub schema: Arc<Schema>,
    limits: Limits,
    /// The user's name for the clock.
    clock_name: Option<String>,
    /// With a seeded hash, because there may be many keys, and the file chooses them.
    classes: Interner<Box<[u8]>, RandomState>,
    key: Vec<u8>,
    /// By instance, CPU and clock.
    streams: FxHashMap<Vec<u8>, StreamId>,
    /// By stream: the time of its latest event.
    pub latest: Vec<Option<u64>>,
    /// The same, but not forgotten where another trace follows.
    previous: Vec<Option<u64>>,
    /// Whether an event was printed with an earlier time than the one before it in its stream.
    pub has_time_fallen: bool,
}

fn context(columns: &Columns<'_>) -> Vec<Field> {
    let fields = [
        Some(id_field("cpu_id")),
        columns.pid.map(|_| id_field("pid")),
        Some(id_field("tid")),
        Some(Field::new("comm", Type::Text)),
        (!columns.flags.is_empty()).then(|| Field::new("irq_info", Type::Text)),
    ];
    fields.into_iter().flatten().collect()
}

fn put_context(columns: &Columns<'_>, out: &mut Vec<u8>) {
    for id in [Some(columns.cpu), columns.pid, Some(columns.tid)].into_iter().flatten() {
        out.put_word(i64::from(id) as u64);
    }
    out.put_bytes(columns.comm);
    if !columns.flags.is_empty() {
        out.put_bytes(columns.flags);
    }
}

impl Catalog {
    pub fn new(facts: Vec<(&str, EnvValue)>, clock_name: Option<String>, limits: Limits) -> Self {
        let mut schema = Schema::default();
        schema.add_trace(tracepoints::trace(NAME, "ftrace", facts));
        Self {
            schema: Arc::new(schema),
            limits,
            clock_name,
            classes: Interner::default(),
            key: Vec::new(),
            streams: FxHashMap::default(),
            latest: Vec::new(),
            previous: Vec::new(),
            has_time_fallen: false,
        }
    }

    /// The clock of times that are printed so.
    pub fn clock(&mut self, time: Option<Time>) -> ClockId {
        let clock = match (time, self.clock_name.as_deref()) {
            (None, _) => Clock::new("durations", Some(1_000_000_000)),
            (Some(Time::Count(_)), name) => clock::named(name.unwrap_or("counter")),
            (Some(Time::Nanos(_)), name) => {
                let mut clock = name.map_or_else(|| Clock::new("ftrace", None), clock::named);
                clock.frequency = Some(1_000_000_000);
                clock
            }
        };
        match self.schema.clocks().iter().position(|known| **known == clock) {
            Some(index) => ClockId(index as u32),
            None => Arc::make_mut(&mut self.schema).add_clock(clock),
        }
    }

    /// The stream of `columns`, if it has one yet.
    #[inline]
    pub fn known_stream(&mut self, columns: &Columns<'_>) -> Option<StreamId> {
        self.key.clear();
        self.key.extend_from_slice(&columns.cpu.to_le_bytes());
        self.key.push(columns.time.map_or(0, |time| if matches!(time, Time::Nanos(_)) { 1 } else { 2 }));
        self.key.extend_from_slice(columns.instance);
        self.streams.get(&self.key).copied()
    }

    #[inline]
    pub fn stream(&mut self, columns: &Columns<'_>) -> Result<StreamId> {
        if let Some(stream) = self.known_stream(columns) {
            return Ok(stream);
        }
        self.limits.check(Limit::Streams, self.streams.len() as u64 + 1, "the number of CPUs")?;
        let name = tracepoints::stream_name(&String::from_utf8_lossy(columns.instance), columns.cpu);
        let stream = Stream::new(name, Some(self.clock(columns.time)));
        let stream = Arc::make_mut(&mut self.schema).add_stream(stream);
        self.streams.insert(self.key.clone(), stream);
        self.latest.push(None);
        self.previous.push(None);
        Ok(stream)
    }

    /// Appends an event at `time`.
    pub fn put(
        &mut self,
        (columns, time): (&Columns<'_>, u64),
        fields: &Fields,
        marker: Option<Marker<'_>>,
        batch: &mut Batch,
    ) -> Result<()> {
        let stream = self.stream(columns)?;
        let printed = columns.time.map(Time::raw);
        self.latest[stream.index()] = printed;
        self.has_time_fallen |= printed < std::mem::replace(&mut self.previous[stream.index()], printed);
        self.key.clear();
        self.key.push(u8::from(columns.pid.is_some()) | u8::from(columns.flags.is_empty()) << 1);
        self.key.push(marker.as_ref().map_or(0, |marker| marker.kind as u8 + 1));
        self.key.extend_from_slice(&fields.shape);
        let known = self.classes.get(&self.key[..]);
        let bytes = || 2 * fields.shape.len() + FIELD_BYTES * fields.declared().count();
        // Markers have few shapes, and a folded one would lose its meaning.
        let is_folded = known.is_none() && marker.is_none() && !self.classes.has_room(CAP, bytes());
        let class = match known {
            Some(class) => class,
            None if is_folded => self.folded_class(columns)?,
            None => {
                let name = String::from_utf8_lossy(fields.name());
                let mut class = tracepoints::class(&name, context(columns), fields.payload());
                marker.iter().for_each(|marker| marker.kind.extend(&mut class));
                self.add_class(bytes(), class)?
            }
        };
        let out = batch.values_mut();
        put_context(columns, out);
        if is_folded {
            put_folded(fields, out)
        } else {
            out.extend_from_slice(&fields.values)
        }
        marker.iter().for_each(|marker| marker.put(out));
        batch.commit(Head::new(class, stream, Some(time)));
        Ok(())
    }

    /// Adds a class under the present key.
    fn add_class(&mut self, bytes: usize, class: Class) -> Result<ClassId> {
        self.classes.add(self.key[..].into(), bytes, class, &mut self.schema, &self.limits)
    }

    fn folded_class(&mut self, columns: &Columns<'_>) -> Result<ClassId> {
        // Only what tells the context stays of the key.
        self.key.truncate(1);
        if let Some(class) = self.classes.get(&self.key[..]) {
            return Ok(class);
        }
        let options = OPTION_NAMES.into_iter().zip(Kind::ALL).map(|(name, kind)| Field::new(name, kind.ty()));
        let mut class = Folding::pairs(options.collect());
        class.scopes.insert(0, Scope::new(Role::Stream, context(columns)));
        self.add_class(0, class)
    }
}

fn put_folded(fields: &Fields, out: &mut Vec<u8>) {
    out.put_bytes(fields.name());
    out.put_word(fields.declared().count() as u64);
    let mut values = Cursor::new(&fields.values);
    for (name, kind) in fields.declared() {
        out.put_bytes(name);
        out.put_word(kind as u64);
        out.extend_from_slice(values.skip(&kind.ty()));
    }
}

//! Reads events that have no declared class, and infers their types, streams and clock.

mod keys;
mod shape;
mod time;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Folding, Head, Interner, Limit, Limits, Options, ReadContext, Result, ShapeCap,
    json::{self, Reader},
    model::{Class, ClassId, ClockId, Role, Schema, Scope, Stream, StreamId},
    values::{PutValues, WORD},
};

pub(super) use self::keys::RESHAPE;
use self::{
    keys::{KeyChoice, Member, Parts},
    shape::Shape,
    time::Clocks,
};
use super::lines::Lines;

/// Up to this many classes have typed fields. As many again have a name and dynamic fields.
pub(super) const MOST_SHAPES: usize = 4096;
const TYPED: ShapeCap = ShapeCap { shapes: MOST_SHAPES, bytes: 4 << 20 };
const NAMED: ShapeCap = ShapeCap { shapes: 2 * TYPED.shapes, bytes: 2 * TYPED.bytes };

/// How much of a file decides its clock.
const SAMPLE_LINES: u64 = 1000;
const SAMPLE_BYTES: u64 = 1 << 20;
/// How long the first event of a slow pipe is held back for that, in a listing.
const SAMPLE_WAIT: Duration = Duration::from_millis(500);
const SAMPLE_WAIT_WHEN_FOLLOWING: Duration = Duration::from_millis(30);

/// The name of an event that has none.
const NAMELESS: &[u8] = b"event";

pub(super) struct Inference {
    keys: KeyChoice,
    clocks: Clocks,
    streams: FxHashMap<Option<ClockId>, FxHashMap<Vec<u8>, StreamId>>,
    /// By name and shape.
    classes: Interner<Box<[u8]>>,
    shape: Shape,
}

impl Inference {
    pub fn new(options: &Options) -> Result<Self> {
        Ok(Self {
            keys: KeyChoice::new(options),
            clocks: Clocks::new(options)?,
            streams: FxHashMap::default(),
            classes: Interner::default(),
            shape: Shape::default(),
        })
    }

    /// Settles the clock by the current line and the next. Their faults are reported when they are read.
    pub fn look_ahead(
        &mut self,
        lines: &mut Lines,
        schema: &mut Arc<Schema>,
        context: &ReadContext,
    ) -> Result<()> {
        let limits = &context.limits;
        let wait = if context.follow { SAMPLE_WAIT_WHEN_FOLLOWING } else { SAMPLE_WAIT };
        let deadline = context.prompt.then(|| Instant::now() + wait);
        let mut sample = Vec::new();
        loop {
            let parts = self.keys.split(Reader::new(&lines.text, lines.number, limits));
            sample.extend(parts.map(|parts| parts.times));
            let is_enough = lines.number >= SAMPLE_LINES || lines.offset >= SAMPLE_BYTES;
            let mut is_late = |deadline| !lines.wait(deadline).unwrap_or(false);
            if is_enough || deadline.is_some_and(&mut is_late) || !lines.advance()? {
                break;
            }
        }
        self.clocks.settle(&sample, schema);
        Ok(())
    }

    /// Appends the values of the event at `reader`, and adds what it needs to the schema.
    pub fn event(
        &mut self,
        reader: Reader<'_>,
        schema: &mut Arc<Schema>,
        values: &mut Vec<u8>,
        limits: &Limits,
    ) -> Result<Head> {
        let parts = self.keys.split(reader)?;
        let at_time = parts.at_time.unwrap_or(reader);
        let (clock, time, end) =
            self.clocks.place(&parts.times, schema).map_err(|error| at_time.locate(error))?;
        let class = self.class(&parts, schema, values, limits)?;
        let stream = self.stream(parts.stream.as_deref().unwrap_or_default(), clock, schema, limits)?;
        Ok(Head::new(class, stream, time).until(end))
    }

    fn stream(
        &mut self,
        name: &[u8],
        clock: Option<ClockId>,
        schema: &mut Arc<Schema>,
        limits: &Limits,
    ) -> Result<StreamId> {
        let streams = self.streams.entry(clock).or_default();
        if let Some(&stream) = streams.get(name) {
            return Ok(stream);
        }
        limits.check(Limit::Streams, schema.streams().len() as u64 + 1, "the number of streams")?;
        let stream = Arc::make_mut(schema).add_stream(Stream::new(String::from_utf8_lossy(name), clock));
        streams.insert(name.to_vec(), stream);
        Ok(stream)
    }

    fn class(
        &mut self,
        parts: &Parts<'_>,
        schema: &mut Arc<Schema>,
        values: &mut Vec<u8>,
        limits: &Limits,
    ) -> Result<ClassId> {
        let (start, name) = (values.len(), parts.name.as_deref().unwrap_or(NAMELESS));
        self.shape.start(name);
        self.shape.add_members(&parts.context, values, limits)?;
        self.shape.add_members(&parts.fields, values, limits)?;
        if let Some(class) = self.intern(Some(TYPED), schema, limits)? {
            return Ok(class);
        }
        // There are too many shapes, as when keys are data. If names are data too, they become so.
        values.truncate(start);
        self.shape.set_to(name, &Folding::maps(""));
        let class = match self.intern(Some(NAMED), schema, limits)? {
            Some(class) => class,
            None => {
                values.put_bytes(name);
                let folded = Folding::named_maps();
                self.shape.set_to(folded.name.as_bytes(), &folded);
                self.intern(None, schema, limits)?.unwrap_or_default()
            }
        };
        put_map(&parts.context, values)?;
        put_map(&parts.fields, values)?;
        Ok(class)
    }

    /// The class of the current shape, unless it is new and over `cap`.
    fn intern(
        &mut self,
        cap: Option<ShapeCap>,
        schema: &mut Arc<Schema>,
        limits: &Limits,
    ) -> Result<Option<ClassId>> {
        let key = self.shape.key();
        let known = self.classes.get(key);
        if known.is_some() || cap.is_some_and(|cap| !self.classes.has_room(cap, key.len())) {
            return Ok(known);
        }
        let (name, [context, payload]) = self.shape.describe();
        let mut class = Class::new(name, payload);
        if !context.is_empty() {
            class.scopes.insert(0, Scope::new(Role::Class, context));
        }
        self.classes.add(key.into(), key.len(), class, schema, limits).map(Some)
    }
}

/// Appends `members` as one dynamic value.
fn put_map(members: &[Member<'_>], values: &mut Vec<u8>) -> Result<()> {
    let at = values.reserve_word();
    json::pack_members(members, values)?;
    values.patch_word(at, (values.len() - at - WORD) as u64);
    Ok(())
}

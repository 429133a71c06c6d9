//! Builds the schema that a Heph file lacks: a class for each shape of event, a stream for each
//! stream id and a clock for each epoch.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    sync::Arc,
};

use rustc_hash::{FxBuildHasher, FxHashMap};
use tracebridge_core::{
    Interner, Limit, Limits, Result, ShapeCap,
    model::{Class, ClassId, ClockId, Schema, Stream, StreamId, Trace},
};

use super::{
    NAME,
    layout::{self, Body, Kind},
    mapping,
    shape::{self, Shape},
};

/// Descriptions can hold ids, so the number of shapes can grow with the trace. Memory must not.
pub const MOST_SHAPES: usize = 1 << 16;
const CAP: ShapeCap = ShapeCap { shapes: MOST_SHAPES, bytes: 48 << 20 };
/// The key of the self-describing class. Any other has a type after this byte.
const FOLDED_KEY: &[u8] = &[END];
/// No UTF-8 holds this byte, so it keeps the names in a key apart.
const END: u8 = 0xff;
/// About what a field costs in the schema and in a shape, beyond its name.
const FIELD_BYTES: usize = 128;
const GUESSES: usize = 1024;

pub struct Catalog {
    schema: Arc<Schema>,
    limits: Limits,
    /// Whether an origin record needs each payload as it was written, and has no use for names.
    raising: bool,
    /// By class. The self-describing class has none.
    shapes: Vec<Option<Shape>>,
    /// With a seeded hash, because there may be many keys, and the file chooses them.
    classes: Interner<Box<[u8]>, RandomState>,
    /// The latest class for each hash of a description, which spares most events the look-up.
    guesses: Vec<ClassId>,
    key: Vec<u8>,
    clocks: HashMap<u64, ClockId>,
    clock: ClockId,
    streams: FxHashMap<(ClockId, u32), StreamId>,
}

impl Catalog {
    pub fn new(first_epoch: Option<u64>, raising: bool, limits: Limits) -> Self {
        let mut schema = Schema::default();
        schema.add_trace(Trace::new(NAME));
        let clock = schema.add_clock(mapping::clock(first_epoch));
        Self {
            schema: Arc::new(schema),
            limits,
            raising,
            shapes: Vec::new(),
            classes: Interner::default(),
            guesses: vec![ClassId(0); GUESSES],
            key: Vec::new(),
            clocks: first_epoch.map(|epoch| (epoch, clock)).into_iter().collect(),
            clock,
            streams: FxHashMap::default(),
        }
    }

    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// Makes later events count from `epoch`.
    pub fn set_epoch(&mut self, epoch: u64) -> Result<()> {
        self.limits.check(Limit::Streams, self.clocks.len() as u64, "the number of epochs")?;
        let add = || Arc::make_mut(&mut self.schema).add_clock(mapping::clock(Some(epoch)));
        self.clock = *self.clocks.entry(epoch).or_insert_with(add);
        Ok(())
    }

    /// The model's stream for Heph's stream `id` under the present epoch.
    #[inline]
    pub fn stream(&mut self, id: u32) -> Result<StreamId> {
        if let Some(&stream) = self.streams.get(&(self.clock, id)) {
            return Ok(stream);
        }
        self.limits.check(Limit::Streams, self.streams.len() as u64 + 1, "the number of streams")?;
        let stream =
            Arc::make_mut(&mut self.schema).add_stream(Stream::new(id.to_string(), Some(self.clock)));
        self.streams.insert((self.clock, id), stream);
        Ok(stream)
    }

    /// Appends the payload of an event's body to `values`, and returns its class.
    #[inline]
    pub fn decode(&mut self, body: &[u8], values: &mut Vec<u8>) -> Result<ClassId> {
        let slot = FxBuildHasher.hash_one(Body(body).string()) as usize % GUESSES;
        let (guess, start) = (self.guesses[slot], values.len());
        if let Some(Some(shape)) = self.shapes.get(guess.index())
            && shape.decode(body, values).is_some()
        {
            return Ok(guess);
        }
        values.truncate(start);
        let class = self.look_up(body)?;
        self.guesses[slot] = class;
        match &self.shapes[class.index()] {
            Some(shape) if shape.decode(body, values).is_some() => {}
            // A nameless class has a shape that no stored event matches.
            Some(_) => {
                values.truncate(start);
                shape::decode_nameless(body, values)?;
            }
            None => shape::decode_self_describing(body, values)?,
        }
        Ok(class)
    }

    /// Whether a new shape would get no class of its own.
    pub fn is_full(&self) -> bool {
        !self.classes.has_room(CAP, 1)
    }

    /// The class of an event's body.
    pub fn look_up(&mut self, body: &[u8]) -> Result<ClassId> {
        self.key.clear();
        let description = layout::walk_event(body, |attribute| {
            self.key.extend_from_slice(attribute.name.as_bytes());
            self.key.extend_from_slice(&[END, attribute.kind.tag()]);
        })?;
        self.key.extend_from_slice(description.as_bytes());
        if let Some(class) = self.classes.get(&self.key[..]) {
            return Ok(class);
        }
        let is_full = self.is_full();
        if is_full && !self.raising {
            return self.self_describing_class();
        }
        let mut attributes = Vec::new();
        layout::walk_event(body, |attribute| attributes.push((attribute.name, attribute.kind)))?;
        if !is_full {
            return self.add_shape(description, &attributes);
        }
        attributes.iter_mut().for_each(|(name, _)| *name = "");
        self.key = attributes.iter().flat_map(|(_, kind)| [END, kind.tag()]).collect();
        self.classes.get(&self.key[..]).map_or_else(|| self.add_shape("", &attributes), Ok)
    }

    fn add_shape(&mut self, description: &str, attributes: &[(&str, Kind)]) -> Result<ClassId> {
        let fields = (attributes.len() * FIELD_BYTES) as u64;
        self.limits.check(Limit::MetadataSize, fields, "the memory for one event's attributes")?;
        let shape = Shape::new(description, attributes)?;
        // The names lie in the key, the shape and the class.
        let bytes = 3 * self.key.len() + fields as usize;
        self.add_class(bytes, mapping::class(description, attributes), Some(shape))
    }

    fn self_describing_class(&mut self) -> Result<ClassId> {
        if let Some(class) = self.classes.get(FOLDED_KEY) {
            return Ok(class);
        }
        self.key = FOLDED_KEY.to_vec();
        self.add_class(0, mapping::self_describing_class(), None)
    }

    /// Adds a class under the present key.
    fn add_class(&mut self, bytes: usize, class: Class, shape: Option<Shape>) -> Result<ClassId> {
        let class = self.classes.add(self.key[..].into(), bytes, class, &mut self.schema, &self.limits)?;
        self.shapes.push(shape);
        Ok(class)
    }
}

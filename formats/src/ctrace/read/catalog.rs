//! Turns the ids in events into classes and streams.
//!
//! Workers decode with the fixed [`Lookup`]. For what the file's schema lacks they make up an id
//! beyond it, which the [`Catalog`] replaces in file order.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Limit, Limits, Result,
    model::{ClassId, Schema, StreamId, Trace},
};

use crate::ctrace::{
    layout::ArgType,
    mapping,
    tables::{FormatEntry, Tables, Unit},
};

/// As many as leave room for the ids that workers make up.
const MOST_FORMATS: usize = (u32::MAX / 257) as usize - 1;

pub struct Lookup {
    formats: FxHashMap<u32, (ClassId, Vec<ArgType>)>,
    units: FxHashMap<u16, StreamId>,
    listed_classes: u32,
    listed_streams: u32,
}

impl Lookup {
    /// The class and the known types of a format.
    #[inline]
    pub fn format(&self, id: u32) -> Option<(ClassId, &[ArgType])> {
        self.formats.get(&id).map(|(class, types)| (*class, &types[..]))
    }

    #[inline]
    pub fn stream(&self, unit: u16) -> Option<StreamId> {
        self.units.get(&unit).copied()
    }

    pub fn unlisted_stream(&self, unit: u16) -> StreamId {
        StreamId(self.listed_streams + u32::from(unit))
    }

    pub fn undecoded_class(&self) -> ClassId {
        ClassId(self.listed_classes)
    }

    /// Stands for the events of `class` that have an unexpected `arg_count`.
    pub fn recounted_class(&self, class: ClassId, arg_count: u8) -> ClassId {
        ClassId(self.listed_classes + 1 + (class.0 << 8 | u32::from(arg_count)))
    }
}

pub struct Catalog {
    pub schema: Arc<Schema>,
    pub lookup: Arc<Lookup>,
    formats: Vec<FormatEntry>,
    late_classes: FxHashMap<ClassId, ClassId>,
    late_streams: FxHashMap<StreamId, StreamId>,
    limits: Limits,
}

impl Catalog {
    pub fn new(trace: Trace, tables: Tables, limits: Limits) -> Result<Self> {
        limits.check(Limit::Classes, tables.formats.len() as u64, "the number of formats")?;
        limits.check(Limit::Streams, tables.units.len() as u64, "the number of units")?;
        let (mut schema, mut formats, mut units) =
            (Schema::default(), FxHashMap::default(), FxHashMap::default());
        schema.add_trace(trace);
        schema.add_clock(mapping::clock());
        // Of repeated ids, `trace_reader` takes the first format and the last unit.
        for format in tables.formats.iter().take(MOST_FORMATS) {
            let class = schema.add_class(mapping::class(format, None));
            formats.entry(format.id).or_insert_with(|| (class, format.known_types()));
        }
        for unit in &tables.units {
            units.insert(unit.id, schema.add_stream(mapping::stream(unit, true)));
        }
        let (listed_classes, listed_streams) = (schema.classes().len() as u32, schema.streams().len() as u32);
        Ok(Self {
            schema: Arc::new(schema),
            lookup: Arc::new(Lookup { formats, units, listed_classes, listed_streams }),
            formats: tables.formats,
            late_classes: FxHashMap::default(),
            late_streams: FxHashMap::default(),
            limits,
        })
    }

    /// Replaces the ids that a worker made up.
    pub fn settle(&mut self, batch: &mut Batch) -> Result<()> {
        batch.map_heads(|mut head| {
            if let Some(late) = head.class.0.checked_sub(self.lookup.listed_classes) {
                let class = || match late.checked_sub(1) {
                    Some(key) => mapping::class(&self.formats[key as usize >> 8], Some(key as u8)),
                    None => mapping::undecoded_class(),
                };
                let add = || Arc::make_mut(&mut self.schema).add_class(class());
                head.class = *self.late_classes.entry(head.class).or_insert_with(add);
            }
            if let Some(id) = head.stream.0.checked_sub(self.lookup.listed_streams) {
                let stream = || mapping::stream(&Unit { id: id as u16, ..Unit::default() }, false);
                let add = || Arc::make_mut(&mut self.schema).add_stream(stream());
                head.stream = *self.late_streams.entry(head.stream).or_insert_with(add);
            }
            head
        });
        self.limits.check(Limit::Classes, self.schema.classes().len() as u64, "the number of event classes")
    }
}

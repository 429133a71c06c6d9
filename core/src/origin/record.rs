//! The parts of the origin record that are JSON: its opening, schema additions and its closing.

use std::sync::Arc;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    facts::Run,
    index::{Index, Indexer},
    mismatch,
    segment::{Framer, Kind},
};
use crate::{
    diagnostics::Result,
    format::{Limits, Seal, Sink},
    json::{check_type_depth, depth},
    model::{Class, Clock, Schema, Stream, Trace},
};

#[derive(Serialize, Deserialize)]
pub(super) struct Opening {
    pub(super) mode: Mode,
    pub(super) thinned: bool,
    pub(super) schema: Additions,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Mode {
    Retyped,
    Lowered(Lowered),
}

/// What raising has to know of the capacity that a trace was lowered to.
#[derive(Serialize, Deserialize)]
pub(super) struct Lowered {
    pub(super) nested: bool,
    pub(super) variants: bool,
    pub(super) ends: bool,
    /// What the stored times count.
    pub(super) clock: Clock,
    /// See [`crate::Capacity::own_context`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) own_context: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Closing {
    pub(super) schema: Additions,
    pub(super) stored_events: u64,
    pub(super) seal: Seal,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) metadata_seal: Option<Seal>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) index: Option<Index>,
}

/// The numbers of traces, clocks, streams and classes.
type Counts = [usize; 4];

fn counts(schema: &Schema) -> Counts {
    [schema.traces().len(), schema.clocks().len(), schema.streams().len(), schema.classes().len()]
}

/// What a schema has gained since the previous segment.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Additions {
    after: Counts,
    traces: Vec<Arc<Trace>>,
    clocks: Vec<Arc<Clock>>,
    streams: Vec<Arc<Stream>>,
    classes: Vec<Arc<Class>>,
}

impl Additions {
    /// The rows of `schema` between two sizes of its tables.
    fn between(after: Counts, until: Counts, schema: &Schema) -> Self {
        Self {
            after,
            traces: schema.traces()[after[0]..until[0]].to_vec(),
            clocks: schema.clocks()[after[1]..until[1]].to_vec(),
            streams: schema.streams()[after[2]..until[2]].to_vec(),
            classes: schema.classes()[after[3]..until[3]].to_vec(),
        }
    }

    /// All rows of `schema`.
    pub(super) fn all_of(schema: &Schema) -> Self {
        Self::between(Counts::default(), counts(schema), schema)
    }

    pub(super) fn apply(self, schema: &mut Arc<Schema>, limits: &Limits) -> Result<()> {
        if self.after != counts(schema) {
            return Err(mismatch("a part of the origin record's schema is missing"));
        }
        let schema = Arc::make_mut(schema);
        self.traces.into_iter().for_each(|trace| _ = schema.add_trace(trace));
        self.clocks.into_iter().for_each(|clock| _ = schema.add_clock(clock));
        for stream in self.streams {
            schema.check_stream(&stream, limits)?;
            schema.add_stream(stream);
        }
        for class in self.classes {
            schema.check_class(&class, limits)?;
            schema.add_class(class);
        }
        Ok(())
    }
}

/// Writes the segments of a record into a sink.
pub(super) struct Recorder {
    framer: Framer,
    /// The part of the schema that the opening has, and that which the record has so far.
    opening: Counts,
    recorded: Counts,
    size: u64,
}

impl Recorder {
    pub(super) fn open(sink: &mut dyn Sink, mode: Mode, schema: &Schema, thinned: bool) -> Result<Self> {
        let all = counts(schema);
        let mut recorder = Self { framer: Framer::default(), opening: all, recorded: all, size: 0 };
        let opening = Opening { mode, thinned, schema: Additions::all_of(schema) };
        recorder.write(sink, Kind::Opening, &to_json(&opening))?;
        Ok(recorder)
    }

    /// The bytes of the record so far.
    pub(super) fn size(&self) -> u64 {
        self.size
    }

    pub(super) fn lacks(&self, schema: &Schema) -> bool {
        self.recorded != counts(schema)
    }

    /// Records the first `streams` and `classes` of `schema`, as a run without entries.
    ///
    /// No more is recorded than is needed, since how far `schema` is ahead depends on its source's batches.
    pub(super) fn catch_up(
        &mut self,
        sink: &mut dyn Sink,
        schema: &Schema,
        streams: usize,
        classes: usize,
    ) -> Result<()> {
        let [_, recorded_clocks, recorded_streams, recorded_classes] = self.recorded;
        if streams <= recorded_streams && classes <= recorded_classes {
            return Ok(());
        }
        let streams = streams.max(recorded_streams);
        let new_clocks = schema.streams()[recorded_streams..streams].iter().filter_map(|stream| stream.clock);
        let clocks = new_clocks.fold(recorded_clocks, |count, clock| count.max(clock.index() + 1));
        let needed = [schema.traces().len(), clocks, streams, classes.max(recorded_classes)];
        let additions = to_json(&Additions::between(self.recorded, needed, schema));
        self.recorded = needed;
        let run =
            Run { position: 0, stored_events: 0, checks: Vec::new(), additions: &additions, entries: &[] };
        self.write(sink, Kind::Run, &run.to_bytes())
    }

    pub(super) fn write_segment(&mut self, sink: &mut dyn Sink, segment: &[u8]) -> Result<()> {
        self.size += segment.len() as u64;
        sink.write_origin(segment)
    }

    fn write(&mut self, sink: &mut dyn Sink, kind: Kind, payload: &[u8]) -> Result<()> {
        let segment = self.framer.frame(kind, payload)?;
        self.write_segment(sink, &segment)
    }

    /// `stored` is the schema that the sink was given.
    pub(super) fn close(
        mut self,
        sink: &mut dyn Sink,
        schema: &Schema,
        stored: &Arc<Schema>,
        stored_events: u64,
        indexer: Option<Indexer>,
    ) -> Result<()> {
        let since = |after| Additions::between(after, counts(schema), schema);
        let seal = sink.seal(stored)?;
        let index = indexer.and_then(|indexer| indexer.finish(&sink.bookmarks(), since(self.opening)));
        let metadata_seal = sink.metadata_seal();
        let closing = Closing { schema: since(self.recorded), stored_events, seal, metadata_seal, index };
        self.write(sink, Kind::Closing, &to_json(&closing))
    }
}

pub(super) fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("the model has a JSON form")
}

pub(super) fn from_json<T: DeserializeOwned>(json: &[u8], limits: &Limits) -> Result<T> {
    // Types can nest more deeply than serde_json's own limit allows.
    check_type_depth(depth(json), limits, "the depth of the origin record")?;
    let mut parser = serde_json::Deserializer::from_slice(json);
    parser.disable_recursion_limit();
    T::deserialize(&mut parser).map_err(|error| mismatch(format!("the origin record is malformed: {error}")))
}

//! The parts of the origin record that are JSON: its opening, schema additions and its closing.

use std::sync::Arc;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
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
}

#[derive(Serialize, Deserialize)]
pub(super) struct Closing {
    pub(super) schema: Additions,
    pub(super) stored_events: u64,
    pub(super) seal: Seal,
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
    recorded: Counts,
}

impl Recorder {
    pub(super) fn open(sink: &mut dyn Sink, mode: Mode, schema: &Schema, thinned: bool) -> Result<Self> {
        let mut recorder = Self { framer: Framer::new()?, recorded: Counts::default() };
        let opening = Opening { mode, thinned, schema: recorder.additions(schema) };
        recorder.write(sink, Kind::Opening, &to_json(&opening))?;
        Ok(recorder)
    }

    /// The JSON of what is new in `schema`; empty if nothing is.
    pub(super) fn news(&mut self, schema: &Schema) -> Vec<u8> {
        if self.lacks(schema) { to_json(&self.additions(schema)) } else { Vec::new() }
    }

    pub(super) fn lacks(&self, schema: &Schema) -> bool {
        self.recorded != counts(schema)
    }

    pub(super) fn write(&mut self, sink: &mut dyn Sink, kind: Kind, payload: &[u8]) -> Result<()> {
        sink.write_origin(self.framer.frame(kind, payload)?)
    }

    /// `stored` is the schema that the sink was given.
    pub(super) fn close(
        mut self,
        sink: &mut dyn Sink,
        schema: &Schema,
        stored: &Arc<Schema>,
        events: u64,
    ) -> Result<()> {
        let closing =
            Closing { schema: self.additions(schema), stored_events: events, seal: sink.seal(stored)? };
        self.write(sink, Kind::Closing, &to_json(&closing))
    }

    fn additions(&mut self, schema: &Schema) -> Additions {
        let after = std::mem::replace(&mut self.recorded, counts(schema));
        Additions {
            after,
            traces: schema.traces()[after[0]..].to_vec(),
            clocks: schema.clocks()[after[1]..].to_vec(),
            streams: schema.streams()[after[2]..].to_vec(),
            classes: schema.classes()[after[3]..].to_vec(),
        }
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

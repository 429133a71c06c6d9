//! Takes the traces that a filter has emptied out of the schema, so that nothing of them reaches an output.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::names::Globs;
use crate::{
    data::{Batch, Entry, Head},
    diagnostics::Result,
    format::{Effects, Flow, Stage},
    model::{Class, ClassId, ClockId, Mark, Schema, Stream, StreamId, TraceId},
};

pub(crate) struct KeepTraces {
    names: Globs,
    after: Arc<Schema>,
    /// The ids afterwards, by those from before.
    traces: Vec<Option<TraceId>>,
    clocks: FxHashMap<ClockId, ClockId>,
    streams: Vec<Option<StreamId>>,
    classes: Vec<Option<ClassId>>,
    spare: Batch,
}

impl KeepTraces {
    /// None if no trace of `schema` has one of `names`, since an output needs one.
    pub(crate) fn new(names: &[String], schema: &Schema) -> Option<Self> {
        let mut names = Globs::new(names);
        (!names.is_empty() && schema.traces().iter().any(|trace| names.matches_trace(trace))).then(|| Self {
            names,
            after: Arc::default(),
            traces: Vec::new(),
            clocks: FxHashMap::default(),
            streams: Vec::new(),
            classes: Vec::new(),
            spare: Batch::default(),
        })
    }
}

impl Stage for KeepTraces {
    fn describe(&self) -> String {
        "leave out the other traces".to_owned()
    }

    fn effects(&self) -> Effects {
        Effects { drops_events: true, ..Effects::default() }
    }

    fn adapt(&mut self, before: &Arc<Schema>) -> Result<Arc<Schema>> {
        let after = Arc::make_mut(&mut self.after);
        for trace in &before.traces()[self.traces.len()..] {
            self.traces.push(self.names.matches_trace(trace).then(|| after.add_trace(Arc::clone(trace))));
        }
        for stream in &before.streams()[self.streams.len()..] {
            self.streams.push(self.traces[stream.trace.index()].map(|trace| {
                let keep = |id| *self.clocks.entry(id).or_insert_with(|| after.add_clock(before[id].clone()));
                let clock = stream.clock.map(keep);
                after.add_stream(Stream { trace, clock, ..Stream::clone(stream) })
            }));
        }
        for class in &before.classes()[self.classes.len()..] {
            let trace = self.traces[class.trace.index()];
            self.classes.push(trace.map(|trace| after.add_class(Class { trace, ..Class::clone(class) })));
        }
        Ok(Arc::clone(&self.after))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        self.spare.clear();
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    let ids =
                        self.classes[event.head.class.index()].zip(self.streams[event.head.stream.index()]);
                    ids.into_iter().for_each(|(class, stream)| {
                        self.spare.push(Head { class, stream, ..event.head }, event.values)
                    });
                }
                Entry::Mark(mark) => match mark.stream.map(|stream| self.streams[stream.index()]) {
                    Some(None) => {}
                    stream => self.spare.push_mark(Mark { stream: stream.flatten(), ..mark.clone() }),
                },
            }
        }
        std::mem::swap(batch, &mut self.spare);
        Ok(Flow::Continue)
    }

    fn metadata_text(&self, before: Option<Vec<u8>>) -> Option<Vec<u8>> {
        before.filter(|_| self.traces.iter().all(Option::is_some))
    }
}

//! Joins several traces into one, on clocks that may have been moved.

use std::{sync::Arc, time::Duration};

use crate::{
    data::Batch,
    diagnostics::Result,
    exec::{Lane, Merger},
    format::{Order, Polled, Upstream, Window},
    model::{Class, ClassId, Clock, ClockId, Schema, Stream, StreamId, Trace, TraceId},
};

/// A change to the clocks of one input. Raw times stay as they are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Retiming {
    /// Nanoseconds to add to its times. They are rounded to whole cycles.
    pub shift: i128,
    /// The frequency of its clocks.
    pub frequency: Option<u64>,
    /// The frequency of those of its clocks that have none.
    pub default_frequency: Option<u64>,
    /// Whether the origin is to be 1970, and else the name that it is to have.
    pub(super) origin: Option<(bool, Option<String>)>,
}

impl Retiming {
    pub(super) fn apply(&self, original: &Clock) -> Clock {
        let mut clock = original.clone();
        clock.frequency = self.frequency.or(clock.frequency).or(self.default_frequency);
        if self.shift != 0 || clock.frequency != original.frequency {
            clock.set_offset(original.timebase().nanos(0).saturating_add(self.shift));
        }
        if let Some(origin) = &self.origin {
            (clock.unix_epoch, clock.origin) = origin.clone();
        }
        clock
    }
}

/// One of the traces to join.
pub(super) struct Member {
    pub(super) source: Box<dyn Upstream>,
    pub(super) retiming: Retiming,
    /// The folder that its traces get, to tell them from those of other members.
    pub(super) folder: Option<String>,
}

/// A member, with where its ids are in the joint schema.
struct Joined {
    member: Member,
    traces: Vec<TraceId>,
    clocks: Vec<ClockId>,
    streams: Vec<StreamId>,
    classes: Vec<ClassId>,
}

impl Joined {
    fn follow(&mut self, own: &Schema, joint: &mut Arc<Schema>) {
        let is_retimed = own.clocks().iter().any(|clock| self.member.retiming.apply(clock) != **clock);
        for trace in own.traces().iter().skip(self.traces.len()) {
            let mut trace = Trace::clone(trace);
            if let Some(folder) = &self.member.folder {
                trace.path =
                    if trace.path.is_empty() { folder.clone() } else { format!("{folder}/{}", trace.path) };
            }
            if is_retimed {
                trace.format.clear();
            }
            self.traces.push(Arc::make_mut(joint).add_trace(trace));
        }
        for clock in own.clocks().iter().skip(self.clocks.len()) {
            self.clocks.push(Arc::make_mut(joint).add_clock(self.member.retiming.apply(clock)));
        }
        for stream in own.streams().iter().skip(self.streams.len()) {
            let (trace, clock) =
                (self.traces[stream.trace.index()], stream.clock.map(|it| self.clocks[it.index()]));
            self.streams.push(Arc::make_mut(joint).add_stream(Stream {
                trace,
                clock,
                ..Stream::clone(stream)
            }));
        }
        for class in own.classes().iter().skip(self.classes.len()) {
            let trace = self.traces[class.trace.index()];
            self.classes.push(Arc::make_mut(joint).add_class(Class { trace, ..Class::clone(class) }));
        }
    }

    fn read(&mut self, batch: &mut Batch, joint: &mut Arc<Schema>) -> Result<bool> {
        let outcome = self.member.source.read(batch);
        self.follow(&Arc::clone(self.member.source.schema()), joint);
        batch.map_heads(|mut head| {
            (head.class, head.stream) = (self.classes[head.class.index()], self.streams[head.stream.index()]);
            head
        });
        batch
            .marks_mut()
            .for_each(|mark| mark.stream = mark.stream.map(|stream| self.streams[stream.index()]));
        batch.set_schema(joint);
        outcome
    }
}

/// The members' events merged by time, each member in its own order.
pub(super) struct Combined {
    members: Vec<Joined>,
    schema: Arc<Schema>,
    merger: Merger,
    /// The member being read, if they need no merging and so come one after another.
    in_turn: Option<Lane>,
}

impl Combined {
    pub(super) fn new(members: Vec<Member>) -> Self {
        let (mut schema, count) = (Arc::default(), members.len());
        let join = |member: Member| {
            let (own, (traces, clocks, streams, classes)) =
                (Arc::clone(member.source.schema()), Default::default());
            let mut joined = Joined { member, traces, clocks, streams, classes };
            joined.follow(&own, &mut schema);
            joined
        };
        let members = members.into_iter().map(join).collect();
        Self { members, schema, merger: Merger::new(count), in_turn: (count == 1).then_some(0) }
    }
}

impl Upstream for Combined {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn poll(&mut self, batch: &mut Batch, _patience: Duration) -> Result<Polled> {
        let Some(turn) = &mut self.in_turn else {
            let outcome =
                self.merger.read(batch, |lane, batch| self.members[lane].read(batch, &mut self.schema));
            batch.set_schema(&self.schema);
            return outcome.map(Polled::of_read);
        };
        while let Some(member) = self.members.get_mut(*turn) {
            if member.read(batch, &mut self.schema)? {
                return Ok(Polled::Batch);
            }
            *turn += 1;
        }
        Ok(Polled::End)
    }

    fn set_order(&mut self, order: Order) {
        if order == Order::PerStream {
            self.in_turn = Some(0);
        }
        self.members.iter_mut().for_each(|joined| joined.member.source.set_order(order));
    }

    fn narrow(&mut self, window: &Window) {
        self.members
            .iter_mut()
            .for_each(|joined| joined.member.source.narrow(&window.of_clocks(&joined.clocks)));
    }

    fn is_thinned(&self) -> bool {
        self.members.iter().any(|joined| joined.member.source.is_thinned())
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        if let [only] = &self.members[..] { only.member.source.facts() } else { Vec::new() }
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        if let [only] = &self.members[..] { only.member.source.metadata_text() } else { None }
    }
}

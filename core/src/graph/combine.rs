//! Joins several traces into one, on clocks that may have been moved.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use super::repeats::Repeats;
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
    /// The frequency of those of its clocks that state none.
    pub default_frequency: Option<u64>,
    /// Whether the origin is to be 1970, and else the name that it is to have.
    pub(super) origin: Option<(bool, Option<String>)>,
}

impl Retiming {
    pub(super) fn apply(&self, original: &Clock) -> Clock {
        let mut clock = original.clone();
        let stated = clock.frequency.filter(|_| !clock.frequency_is_implied.0);
        clock.frequency = self.frequency.or(stated).or(self.default_frequency).or(clock.frequency);
        if self.shift != 0 || clock.frequency != original.frequency {
            clock.set_offset(original.timebase().nanos(0).saturating_add(self.shift));
        }
        if let Some(origin) = &self.origin {
            (clock.unix_epoch, clock.origin) = origin.clone();
        }
        clock
    }

    /// The watermark after the change, if it can be told without knowing the clock.
    fn watermark(&self, nanos: i128) -> Option<i128> {
        /// A shift is rounded to whole cycles, and no clock is slower than 1 Hz.
        const LONGEST_CYCLE: i128 = 1_000_000_000;
        let rounding = if self.shift == 0 { 0 } else { LONGEST_CYCLE };
        let keeps_pace = self.frequency.or(self.default_frequency).is_none();
        keeps_pace.then(|| nanos.saturating_add(self.shift).saturating_sub(rounding))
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

    fn poll(&mut self, batch: &mut Batch, joint: &mut Arc<Schema>, patience: Duration) -> Result<Polled> {
        let outcome = self.member.source.poll(batch, patience).map(|polled| match polled {
            Polled::Idle { watermark } => {
                Polled::Idle { watermark: watermark.and_then(|nanos| self.member.retiming.watermark(nanos)) }
            }
            other => other,
        });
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
    /// The members that are not done, if they need no merging and so come one after another.
    in_turn: Option<VecDeque<Lane>>,
    /// Present if several members have parts of one recording.
    repeats: Option<Repeats>,
}

impl Combined {
    pub(super) fn new(members: Vec<Member>) -> Self {
        let mut schema = Arc::default();
        let join = |member: Member| {
            let own = Arc::clone(member.source.schema());
            let mut joined = Joined {
                member,
                traces: Vec::new(),
                clocks: Vec::new(),
                streams: Vec::new(),
                classes: Vec::new(),
            };
            joined.follow(&own, &mut schema);
            joined
        };
        let members: Vec<_> = members.into_iter().map(join).collect();
        // The parts of a split share packets, and no events.
        let whole = members.iter().filter(|joined| !joined.member.source.is_thinned());
        Self {
            repeats: Repeats::among(whole.map(|joined| &joined.traces[..]), &schema),
            merger: Merger::new(members.len()),
            in_turn: (members.len() == 1).then(|| VecDeque::from([0])),
            members,
            schema,
        }
    }

    fn poll_merged(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        let start = Instant::now();
        loop {
            let outcome = self.merger.poll(batch, |lane, batch, may_wait| {
                let patience =
                    if may_wait { patience.saturating_sub(start.elapsed()) } else { Duration::ZERO };
                self.members[lane].poll(batch, &mut self.schema, patience)
            });
            batch.set_schema(&self.schema);
            if let Some(repeats) = &mut self.repeats {
                repeats.remove(batch, outcome == Ok(Polled::End));
            }
            match outcome? {
                _ if !batch.is_empty() => return Ok(Polled::Batch),
                Polled::Batch => {}
                other => return Ok(other),
            }
        }
    }
}

impl Upstream for Combined {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        let Some(turns) = &mut self.in_turn else { return self.poll_merged(batch, patience) };
        while let Some(&lane) = turns.front() {
            match self.members[lane].poll(batch, &mut self.schema, patience)? {
                Polled::End => _ = turns.pop_front(),
                Polled::Idle { .. } if turns.len() > 1 => return Ok(Polled::Idle { watermark: None }),
                other => return Ok(other),
            }
        }
        Ok(Polled::End)
    }

    fn set_order(&mut self, order: Order) {
        if self.repeats.is_some() {
            return;
        }
        if order == Order::PerStream {
            self.in_turn = Some((0..self.members.len()).collect());
        }
        self.members.iter_mut().for_each(|joined| joined.member.source.set_order(order));
    }

    fn narrow(&mut self, window: &Window) {
        self.members.iter_mut().for_each(|joined| {
            joined.member.source.narrow(&window.of_member(&joined.clocks, &joined.classes))
        });
    }

    fn is_thinned(&self) -> bool {
        self.repeats.is_some() || self.members.iter().any(|joined| joined.member.source.is_thinned())
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        if let [only] = &self.members[..] { only.member.source.facts() } else { Vec::new() }
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        if let [only] = &self.members[..] { only.member.source.metadata_text() } else { None }
    }
}

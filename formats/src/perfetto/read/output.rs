//! Where the events of a packet go.

use tracebridge_core::{Batch, Error, Head, model::StreamId, values::PutValues};

use super::{
    classes::{self, add_context, add_unread, note},
    sequence::State,
};
use crate::{
    perfetto::{hints::field, wire::Malformed},
    shared::sketch::{Catalog, Item, Kind, Part, Sketch, put_folded},
};

/// Why a packet was not read to its end.
pub(super) enum Failure {
    Malformed(Malformed),
    /// The trace is over a limit.
    Refused(Error),
}

impl From<Malformed> for Failure {
    fn from(fault: Malformed) -> Self {
        Self::Malformed(fault)
    }
}

/// When a packet was written.
#[derive(Clone, Copy, Debug, Default)]
pub(super) enum When {
    #[default]
    Unsaid,
    /// On the trace's clock.
    At(u64),
    /// A timestamp, and a clock that no snapshot relates to the trace's.
    Unrelated(u64, u64),
}

impl When {
    #[inline]
    pub fn time(self) -> Option<u64> {
        if let Self::At(time) = self { Some(time) } else { None }
    }
}

pub(super) struct Output {
    pub sketch: Sketch,
    pub catalog: Catalog,
    pub batch: Batch,
    /// That of the packet at hand.
    pub machine: u64,
    /// How many states have a number.
    numbered: u64,
    scratch: Vec<u8>,
}

impl Output {
    pub fn new(catalog: Catalog) -> Self {
        Self {
            sketch: Sketch::default(),
            catalog,
            batch: Batch::default(),
            machine: 0,
            numbered: 0,
            scratch: Vec::new(),
        }
    }

    /// Says that the sketch's unread bytes may refer to what `state` has interned.
    #[inline]
    pub fn tie_to(&mut self, state: &mut State) {
        let number = *state.number.get_or_insert_with(|| {
            self.numbered += 1;
            self.numbered
        });
        self.sketch.field(Part::Hidden, Kind::Unsigned, field::SEQUENCE.as_bytes()).put_word(number);
    }

    /// Adds the sketch as an event of the trace's own stream.
    #[inline(always)]
    pub fn commit_at(&mut self, when: When, end: Option<u64>) -> Result<(), Failure> {
        if let When::Unrelated(timestamp, clock) = when {
            add_context(&mut self.sketch, Kind::Unsigned, field::TIMESTAMP, Some(timestamp));
            add_context(&mut self.sketch, Kind::Unsigned, field::CLOCK, Some(clock));
        }
        self.commit(StreamId(0), when.time(), end)
    }

    /// Adds the sketch as a declaration, whose time is only a field.
    pub fn declare(&mut self, when: When) -> Result<(), Failure> {
        add_context(&mut self.sketch, Kind::Unsigned, field::TIMESTAMP, when.time());
        self.commit(StreamId(0), None, None)
    }

    #[inline(always)]
    pub fn commit(&mut self, stream: StreamId, time: Option<u64>, end: Option<u64>) -> Result<(), Failure> {
        add_context(
            &mut self.sketch,
            Kind::Unsigned,
            field::MACHINE,
            Some(self.machine).filter(|&id| id != 0),
        );
        let found = self.catalog.find(self.sketch.shape()).map_err(Failure::Refused)?;
        if found.is_folded {
            self.scratch.clear();
            self.sketch.put_values(&mut self.scratch);
            put_folded(self.sketch.shape(), &self.scratch, self.batch.values_mut());
        } else {
            self.sketch.put_values(self.batch.values_mut());
        }
        self.batch.commit(Head::new(found.class, stream, time).until(end));
        Ok(())
    }

    /// Adds `fields` of a packet, unread. With no time they hold for the whole trace, if they have a `state`.
    pub fn carry(
        &mut self,
        kind: &str,
        fields: &[u8],
        when: When,
        state: Option<&mut State>,
    ) -> Result<(), Failure> {
        classes::start(&mut self.sketch, note::CARRIED, 0, kind.as_bytes());
        if let Some(state) = state {
            self.tie_to(state);
            if let When::Unsaid = when {
                self.sketch.add(Item::Note(note::STANDING), b"");
            }
        }
        add_unread(&mut self.sketch, Part::Payload, field::UNREAD, fields);
        self.commit_at(when, None)
    }
}

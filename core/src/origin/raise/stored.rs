//! The stored events that have been read and not yet raised.

use std::{ops::Range, sync::Arc};

use super::{Carrier, align::Found};
use crate::{
    data::{
        Batch, Event,
        values::{Cursor, WORD},
    },
    model::{Class, MarkKind, Role, Schema},
    origin::facts::fingerprint,
};

#[derive(Default)]
pub(super) struct StoredEvents {
    /// The batches that the events lie in.
    batches: Vec<Arc<Batch>>,
    events: Vec<Place>,
    fingerprints: Vec<u32>,
    /// The words of the format's own context for each event, if some events are stored as they are.
    pub(super) contexts: Option<Vec<[u64; 2]>>,
    gaps: Vec<usize>,
    /// The bytes that the source skipped since they were last asked for.
    skipped: u64,
    /// By class: the size of the format's own fields, if they are all words.
    framing: Vec<Option<usize>>,
}

/// Where a stored event lies.
#[derive(Clone, Copy)]
struct Place {
    batch: u32,
    event: u32,
    /// The bytes of its values that are the format's own.
    framing: usize,
}

impl StoredEvents {
    pub(super) fn new(keeps_contexts: bool) -> Self {
        Self { contexts: keeps_contexts.then(Vec::new), ..Self::default() }
    }

    pub(super) fn len(&self) -> usize {
        self.events.len()
    }

    /// An event, with only the values that it carries for us.
    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> Event<'_> {
        let place = self.events[index];
        let event = self.batches[place.batch as usize].event(place.event as usize);
        Event { values: &event.values[place.framing..], ..event }
    }

    pub(super) fn found(&self) -> Found<'_> {
        Found { fingerprints: &self.fingerprints, gaps: &self.gaps }
    }

    pub(super) fn take_skipped(&mut self) -> u64 {
        std::mem::take(&mut self.skipped)
    }

    /// Forgets all events.
    pub(super) fn clear(&mut self) {
        self.batches.clear();
        self.events.clear();
        self.fingerprints.clear();
        self.contexts.iter_mut().for_each(Vec::clear);
        self.gaps.clear();
    }

    /// Notes that the source has no more events.
    pub(super) fn end(&mut self) {
        self.gaps.push(self.len());
    }

    /// Forgets the first `count` events.
    pub(super) fn consume(&mut self, count: usize) {
        self.events.drain(..count);
        let done = self.events.first().map_or(self.batches.len() as u32, |place| place.batch);
        self.batches.drain(..done as usize);
        self.events.iter_mut().for_each(|place| place.batch -= done);
        self.fingerprints.drain(..count);
        self.contexts.iter_mut().for_each(|contexts| _ = contexts.drain(..count));
        self.gaps.retain(|&gap| gap >= count);
        self.gaps.iter_mut().for_each(|gap| *gap -= count);
    }

    /// Reads on until there are `count` events, or no more.
    pub(super) fn fill(&mut self, count: usize, carrier: &mut Carrier) {
        while self.len() < count {
            let mut incoming = Batch::default();
            if !carrier.read(&mut incoming) {
                return self.end();
            }
            for (before, gap) in incoming.marks().iter().filter(|(_, mark)| mark.kind == MarkKind::Gap) {
                self.gaps.push(self.events.len() + before);
                self.skipped += gap.count.unwrap_or(0);
            }
            let all = 0..incoming.len();
            self.take_events(&Arc::new(incoming), all);
        }
    }

    /// Adds the events of `batch` at `indices`.
    pub(super) fn take_events(&mut self, batch: &Arc<Batch>, indices: Range<usize>) {
        let schema: &Schema = batch.schema();
        self.framing
            .extend(schema.classes().iter().skip(self.framing.len()).map(|class| fixed_framing(class)));
        let number = self.batches.len() as u32;
        self.batches.extend((!indices.is_empty()).then(|| Arc::clone(batch)));
        for (index, event) in (indices.start as u32..).zip(batch.events_in(indices)) {
            let mut values = event.cursor();
            if let Some(contexts) = &mut self.contexts {
                let mut words = values;
                contexts.push([words.word(), words.word()]);
            }
            match self.framing[event.head.class.index()] {
                Some(size) => _ = values.take(size),
                None => skip_framing(&schema[event.head.class], &mut values),
            }
            self.fingerprints.push(fingerprint(event.head.time.unwrap_or(0), values.rest()));
            let framing = event.values.len() - values.rest().len();
            self.events.push(Place { batch: number, event: index, framing });
        }
    }
}

fn fixed_framing(class: &Class) -> Option<usize> {
    class
        .fields()
        .filter(|(role, _)| *role < Role::Class)
        .map(|(_, field)| field.ty.is_word().then_some(WORD))
        .sum()
}

fn skip_framing(class: &Class, values: &mut Cursor<'_>) {
    class
        .scopes
        .iter()
        .filter(|scope| scope.role < Role::Class)
        .for_each(|scope| _ = values.skip_fields(&scope.fields));
}

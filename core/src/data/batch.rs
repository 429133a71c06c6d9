//! The unit of flow: some thousand events in flat, reused buffers.

use std::{ops::Range, sync::Arc};

use crate::{
    data::{short, values::Cursor},
    model::{ClassId, Mark, Schema, StreamId},
};

pub(super) const FULL_EVENTS: usize = 4096;
pub(super) const FULL_BYTES: usize = 1 << 20;
/// The values of most events take no more bytes than this.
const USUAL_VALUES: usize = 96;

/// Everything about an event but its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Head {
    /// What kind of event it is.
    pub class: ClassId,
    /// Where it happened.
    pub stream: StreamId,
    /// When it happened or started, as a raw value of the stream's clock.
    pub time: Option<u64>,
    /// When it ended, if it is a span.
    pub end: Option<u64>,
}

impl Head {
    /// The head of an event that has no end.
    #[inline]
    pub fn new(class: ClassId, stream: StreamId, time: Option<u64>) -> Self {
        Self { class, stream, time, end: None }
    }

    /// The same head, ending at `end`.
    #[inline]
    #[must_use]
    pub fn until(self, end: Option<u64>) -> Self {
        Self { end, ..self }
    }
}

/// An event, borrowed from its batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event<'a> {
    /// Its class, stream and times.
    pub head: Head,
    /// The values of all its scopes, as [`crate::values`] lays them out.
    pub values: &'a [u8],
}

impl<'a> Event<'a> {
    /// A cursor at its first value.
    #[inline]
    pub fn cursor(&self) -> Cursor<'a> {
        Cursor::new(self.values)
    }
}

/// An event or a mark.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry<'a> {
    /// An event.
    Event(Event<'a>),
    /// A mark.
    Mark(&'a Mark),
}

/// A [`Head`] packed so that two share a cache line.
#[derive(Clone, Copy, Debug)]
struct Slot {
    time: u64,
    end: u64,
    class: ClassId,
    stream: StreamId,
    /// Where the values end, above the bits `HAS_TIME` and `HAS_END`.
    tail: u64,
}

const _: () = assert!(size_of::<Slot>() == 32);
const HAS_TIME: u64 = 1;
const HAS_END: u64 = 2;

impl Slot {
    #[inline(always)]
    fn new(head: Head, values_end: usize) -> Self {
        let flags = u64::from(head.time.is_some()) * HAS_TIME + u64::from(head.end.is_some()) * HAS_END;
        let (time, end) = (head.time.unwrap_or(0), head.end.unwrap_or(0));
        Self { time, end, class: head.class, stream: head.stream, tail: (values_end as u64) << 2 | flags }
    }

    #[inline(always)]
    fn head(&self) -> Head {
        let time = (self.tail & HAS_TIME != 0).then_some(self.time);
        let end = (self.tail & HAS_END != 0).then_some(self.end);
        Head { class: self.class, stream: self.stream, time, end }
    }

    #[inline(always)]
    fn values_end(&self) -> usize {
        (self.tail >> 2) as usize
    }
}

/// Events and marks in order, with a schema that covers them.
///
/// To add an event, append its values to [`Batch::values_mut`], then [`Batch::commit`] it.
#[derive(Debug, Default)]
pub struct Batch {
    schema: Arc<Schema>,
    slots: Vec<Slot>,
    values: Vec<u8>,
    marks: Vec<(usize, Mark)>,
}

impl Clone for Batch {
    fn clone(&self) -> Self {
        let mut copy = Self::default();
        copy.clone_from(self);
        copy
    }

    /// Reuses the buffers, which a derived one would not.
    fn clone_from(&mut self, other: &Self) {
        self.schema.clone_from(&other.schema);
        self.slots.clone_from(&other.slots);
        self.values.clone_from(&other.values);
        self.marks.clone_from(&other.marks);
    }
}

impl Batch {
    /// The schema that the ids in this batch point into.
    #[inline]
    pub fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    /// Sets the schema. A source does so last, once it has added what the batch needs.
    pub fn set_schema(&mut self, schema: &Arc<Schema>) {
        self.schema = Arc::clone(schema);
    }

    /// Forgets the events and marks, and keeps the memory.
    pub fn clear(&mut self) {
        self.slots.clear();
        self.values.clear();
        self.marks.clear();
    }

    /// The number of events.
    #[inline]
    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether there is no event and no mark.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.marks.is_empty()
    }

    /// Whether it has reached the size at which it should be passed on.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.slots.len() + self.marks.len() >= FULL_EVENTS || self.values.len() >= FULL_BYTES
    }

    /// The number of events and marks.
    pub(crate) fn entry_count(&self) -> usize {
        self.slots.len() + self.marks.len()
    }

    /// Adds the first few of `other`'s events at `indices`: up to the one whose values bring its own to
    /// `bytes`. Returns how many.
    pub(super) fn extend_up_to(&mut self, other: &Self, indices: Range<usize>, bytes: usize) -> usize {
        let start = other.values_start(indices.start);
        let own_end = self.values.len();
        let slots = &other.slots[indices];
        let below = slots.partition_point(|slot| own_end + slot.values_end() - start < bytes);
        let slots = &slots[..slots.len().min(below + 1)];
        let shift = (own_end as u64).wrapping_sub(start as u64) << 2;
        self.slots.extend(slots.iter().map(|slot| Slot { tail: slot.tail.wrapping_add(shift), ..*slot }));
        self.values.extend_from_slice(&other.values[start..slots.last().map_or(start, Slot::values_end)]);
        slots.len()
    }

    /// The bytes of all values.
    pub(crate) fn values_size(&self) -> usize {
        self.values.len()
    }

    /// The buffer to which the next event's values are appended. What it holds must stay.
    #[inline]
    pub fn values_mut(&mut self) -> &mut Vec<u8> {
        &mut self.values
    }

    /// Adds the event whose values were just appended.
    #[inline(always)]
    pub fn commit(&mut self, head: Head) {
        self.slots.push(Slot::new(head, self.values.len()));
    }

    /// Adds the event whose values end at `end`, for a decoder that makes room for many at once.
    /// It has to cut off the rest of that room.
    #[doc(hidden)]
    #[inline(always)]
    pub fn commit_until(&mut self, head: Head, end: usize) {
        self.slots.push(Slot::new(head, end));
    }

    /// Drops the values appended since the last event.
    pub fn rollback(&mut self) {
        self.values.truncate(self.values_start(self.slots.len()));
    }

    /// Adds an event whose values lie elsewhere.
    #[inline(always)]
    pub fn push(&mut self, head: Head, values: &[u8]) {
        self.values.extend_from_slice(values);
        self.commit(head);
    }

    /// Adds a copy of the event at `index` of `other`.
    #[inline(always)]
    pub(crate) fn push_from(&mut self, other: &Self, index: usize) {
        let (slot, start) = (&other.slots[index], other.values_start(index));
        short::append_start::<USUAL_VALUES>(
            &mut self.values,
            &other.values[start..],
            slot.values_end() - start,
        );
        let flags = slot.tail & (HAS_TIME | HAS_END);
        self.slots.push(Slot { tail: (self.values.len() as u64) << 2 | flags, ..*slot });
    }

    /// Adds a mark after the events so far.
    pub fn push_mark(&mut self, mark: Mark) {
        self.marks.push((self.slots.len(), mark));
    }

    /// Adds a copy of an entry of another batch.
    #[inline]
    pub fn push_entry(&mut self, entry: Entry<'_>) {
        match entry {
            Entry::Event(event) => self.push(event.head, event.values),
            Entry::Mark(mark) => self.push_mark(mark.clone()),
        }
    }

    /// Keeps the first `events` events, and the marks up to the next one.
    pub fn truncate(&mut self, events: usize) {
        self.slots.truncate(events);
        self.marks.retain(|&(before, _)| before <= events);
        self.rollback();
    }

    /// The event at `index`.
    ///
    /// # Panics
    /// If `index` is not below [`Batch::len`].
    #[inline(always)]
    pub fn event(&self, index: usize) -> Event<'_> {
        let slot = &self.slots[index];
        Event { head: slot.head(), values: &self.values[self.values_start(index)..slot.values_end()] }
    }

    /// The events, without the marks.
    #[inline]
    pub fn events(&self) -> impl ExactSizeIterator<Item = Event<'_>> {
        self.events_in(0..self.len())
    }

    /// The heads of its events.
    #[inline]
    pub(crate) fn heads(&self) -> impl DoubleEndedIterator<Item = Head> {
        self.slots.iter().map(Slot::head)
    }

    /// The events at `indices`.
    #[inline]
    pub fn events_in(&self, indices: Range<usize>) -> impl ExactSizeIterator<Item = Event<'_>> {
        let mut start = self.values_start(indices.start);
        self.slots[indices].iter().map(move |slot| {
            let values = &self.values[start..slot.values_end()];
            start = slot.values_end();
            Event { head: slot.head(), values }
        })
    }

    /// The marks, each with the number of events that come before it.
    #[inline]
    pub fn marks(&self) -> &[(usize, Mark)] {
        &self.marks
    }

    /// The events and marks in order.
    #[inline]
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        self.entries_from(0)
    }

    /// The same without the first few. `skip` would cost every later entry a detour through memory.
    #[doc(hidden)]
    #[inline]
    pub fn entries_from(&self, first: usize) -> impl Iterator<Item = Entry<'_>> {
        let marks_before =
            (0..).zip(&self.marks).take_while(|(marks, (events, _))| marks + events < first).count();
        let event = first - marks_before;
        Entries {
            batch: self,
            event,
            values_start: self.values_start(event.min(self.len())),
            marks: &self.marks[marks_before..],
        }
    }

    /// Changes every head in place.
    pub fn map_heads(&mut self, mut change: impl FnMut(Head) -> Head) {
        for slot in &mut self.slots {
            *slot = Slot::new(change(slot.head()), slot.values_end());
        }
    }

    /// The marks, to be changed in place.
    pub fn marks_mut(&mut self) -> impl Iterator<Item = &mut Mark> {
        self.marks.iter_mut().map(|(_, mark)| mark)
    }

    #[inline(always)]
    fn values_start(&self, index: usize) -> usize {
        index.checked_sub(1).map_or(0, |previous| self.slots[previous].values_end())
    }
}

/// What is left of a batch's entries.
struct Entries<'a> {
    batch: &'a Batch,
    event: usize,
    values_start: usize,
    marks: &'a [(usize, Mark)],
}

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Entry<'a>> {
        if let [(before, mark), later @ ..] = self.marks
            && *before == self.event
        {
            self.marks = later;
            return Some(Entry::Mark(mark));
        }
        let slot = self.batch.slots.get(self.event)?;
        let values = &self.batch.values[self.values_start..slot.values_end()];
        self.event += 1;
        self.values_start = slot.values_end();
        Some(Entry::Event(Event { head: slot.head(), values }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::MarkKind;

    #[test]
    fn marks_keep_their_place_among_events() {
        let (mut batch, mark) = (Batch::default(), Mark::new(MarkKind::Note, None));
        let head = Head::new(ClassId(1), StreamId(2), Some(0)).until(Some(u64::MAX));
        batch.push_mark(mark.clone());
        batch.push(head, b"first");
        batch.values_mut().extend_from_slice(b"abandoned");
        batch.rollback();
        batch.push(head.until(None), b"");
        batch.push_mark(mark.clone());
        let wanted = [
            Entry::Mark(&mark),
            Entry::Event(Event { head, values: b"first" }),
            Entry::Event(Event { head: head.until(None), values: b"" }),
            Entry::Mark(&mark),
        ];
        assert_eq!(batch.entries().collect::<Vec<_>>(), wanted);
        for first in 0..=wanted.len() {
            assert_eq!(batch.entries_from(first).collect::<Vec<_>>(), wanted[first..]);
        }
    }
}

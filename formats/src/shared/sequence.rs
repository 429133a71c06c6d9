//! Looks for lost events by the number that a tracer gives each event of a stream.
//!
//! A jump alone proves nothing, because threads that share a stream append out of order. So a number that
//! was jumped over is missing only if it does not come later.

use tracebridge_core::{
    Batch, ByClass, Event,
    model::{Class, Mark, MarkKind, Role, Schema, StreamId, Type},
};

/// The field of the `Stream` scope that numbers events.
const COUNTER: &str = "counter";
/// Further jumps of a stream are joined to its last one, so that memory stays flat.
const MOST_GAPS: usize = 1024;

/// Follows the numbers of one stream. A place is any position that is given with them, such as a time.
#[derive(Debug, Default)]
pub(crate) struct Sequence {
    /// The number that is due, and the place of the one before it.
    next: Option<(u32, u64)>,
    gaps: Vec<Gap>,
    /// How many numbers came after a higher one.
    pub(crate) late: u64,
}

/// Numbers that were jumped over.
#[derive(Debug)]
pub(crate) struct Gap {
    first: u32,
    width: u32,
    pub(crate) missing: u64,
    /// The places of the events around it.
    pub(crate) places: [u64; 2],
}

impl Sequence {
    #[inline]
    pub(crate) fn see(&mut self, number: u32, place: u64) {
        let (due, last_place) = self.next.unwrap_or((number, place));
        match number.wrapping_sub(due).cast_signed() {
            0 => {}
            ..0 => return self.fill(number),
            ahead => self.open(Gap {
                first: due,
                width: ahead as u32,
                missing: ahead as u64,
                places: [last_place, place],
            }),
        }
        self.next = Some((number.wrapping_add(1), place));
    }

    pub(crate) fn gaps(&self) -> &[Gap] {
        &self.gaps
    }

    pub(crate) fn missing(&self) -> u64 {
        self.gaps.iter().map(|gap| gap.missing).sum()
    }

    fn open(&mut self, gap: Gap) {
        let is_full = self.gaps.len() == MOST_GAPS;
        let Some(last) = self.gaps.last_mut().filter(|_| is_full) else { return self.gaps.push(gap) };
        last.width = gap.first.wrapping_sub(last.first).saturating_add(gap.width);
        last.missing = last.missing.saturating_add(gap.missing);
        last.places[1] = gap.places[1];
    }

    fn fill(&mut self, number: u32) {
        if let Some(index) = self.gaps.iter().rposition(|gap| number.wrapping_sub(gap.first) < gap.width) {
            self.late += 1;
            self.gaps[index].missing -= 1;
            if self.gaps[index].missing == 0 {
                self.gaps.remove(index);
            }
        }
    }
}

/// Follows the counters of a trace whose events start with a `counter` and a `substream`, in whatever format.
#[derive(Default)]
pub struct CounterGaps {
    is_counted: ByClass<bool>,
    streams: Vec<Sequence>,
}

impl CounterGaps {
    /// Takes in the next events.
    pub fn add(&mut self, batch: &Batch) {
        batch.events().for_each(|event| self.see(event, batch.schema()));
    }

    /// How many numbers never came. None if no event had one.
    pub fn missing(&self) -> Option<u64> {
        (!self.streams.is_empty()).then(|| self.streams.iter().map(Sequence::missing).sum())
    }

    /// A mark of lost events for each gap.
    pub fn marks(&self) -> impl Iterator<Item = Mark> {
        (0..).map(StreamId).zip(&self.streams).flat_map(|(stream, sequence)| {
            sequence.gaps().iter().map(move |gap| {
                let mut mark = Mark::new(MarkKind::LostEvents, Some(stream));
                [mark.time, mark.end] = gap.places.map(Some);
                mark.count = Some(gap.missing);
                mark
            })
        })
    }

    #[inline]
    fn see(&mut self, event: Event<'_>, schema: &Schema) {
        let head = event.head;
        if *self.is_counted.get(head.class.index(), || is_counted(&schema[head.class])) {
            if self.streams.len() <= head.stream.index() {
                self.streams.resize_with(head.stream.index() + 1, Sequence::default);
            }
            // An event gets its number when it ends.
            self.streams[head.stream.index()]
                .see(event.cursor().word() as u32, head.end.or(head.time).unwrap_or(0));
        }
    }
}

/// The name alone is too common: other tracers' counters count other things.
fn is_counted(class: &Class) -> bool {
    class.scopes.first().is_some_and(|scope| {
        matches!(&scope.fields[..], [counter, other] if scope.role == Role::Stream
            && (counter.name.as_str(), &counter.ty) == (COUNTER, &Type::unsigned(32))
            && other.name == "substream")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_numbers_that_never_come_are_missing() {
        let cases: [(&[u32], u64); 5] = [
            (&[5, 6, 9, 7], 1),
            (&[0, 2, 1, 3], 0),
            (&[u32::MAX - 1, u32::MAX, 0, 3], 2),
            // A second series, and a number from before the first, fill no gap.
            (&[0, 0, 1, 2, 5, 1], 2),
            (&[1, 0, 3], 1),
        ];
        for (numbers, missing) in cases {
            let mut sequence = Sequence::default();
            numbers.iter().for_each(|&number| sequence.see(number, 0));
            assert_eq!(sequence.missing(), missing, "{numbers:?}");
        }
        let mut sequence = Sequence::default();
        (0..5000).for_each(|number| sequence.see(2 * number, 0));
        assert_eq!((sequence.missing(), sequence.gaps().len()), (4999, MOST_GAPS));
    }
}

//! Moves entries into batches that end by their content alone, wherever the source ended its own.

use super::batch::{Batch, FULL_BYTES, FULL_EVENTS};

/// How many events and marks of a batch have been taken.
#[derive(Default)]
pub(crate) struct Progress {
    events: usize,
    marks: usize,
}

impl Batch {
    /// Whether its last entry is the one that made it full. It may miss such a batch, which only costs a copy.
    pub(crate) fn is_just_full(&self) -> bool {
        self.entry_count() == FULL_EVENTS && self.values_size() < FULL_BYTES
    }

    /// Adds the entries of `other` from `taken` on, until one makes it full or they end.
    pub(crate) fn fill_from(&mut self, other: &Self, taken: &mut Progress) {
        while !self.is_full() {
            let next_mark = other.marks().get(taken.marks);
            let end = next_mark.map_or(other.len(), |(before, _)| *before);
            if taken.events < end {
                let end = end.min(taken.events + FULL_EVENTS - self.entry_count());
                taken.events += self.extend_up_to(other, taken.events..end, FULL_BYTES);
            } else if let Some((_, mark)) = next_mark {
                self.push_mark(mark.clone());
                taken.marks += 1;
            } else {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        data::Head,
        model::{ClassId, Mark, MarkKind, StreamId},
    };

    #[test]
    fn batches_end_as_if_filled_entry_by_entry() {
        let mut whole = Batch::default();
        for number in 0..20_000u64 {
            let size = if number < 10_000 { number % 7 } else { number % 900 };
            whole.push(Head::new(ClassId(0), StreamId(0), Some(number)), &vec![number as u8; size as usize]);
            (0..number % 1000 / 998).for_each(|_| whole.push_mark(Mark::new(MarkKind::Note, None)));
        }
        let mut entries = whole.entries();
        let mut taken = Progress::default();
        loop {
            let [mut wanted, mut filled] = [Batch::default(), Batch::default()];
            while let Some(entry) = (!wanted.is_full()).then(|| entries.next()).flatten() {
                wanted.push_entry(entry);
            }
            filled.fill_from(&whole, &mut taken);
            assert!(filled.entries().eq(wanted.entries()));
            if wanted.is_empty() {
                break;
            }
        }
    }
}

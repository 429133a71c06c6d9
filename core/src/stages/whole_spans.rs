//! Lets the end of a timeline's span pass a filter exactly if its begin does. Events come in the order of time.

use rustc_hash::FxHashMap;

use super::nesting::{Pile, name_of};
use crate::{
    data::{Batch, ByClass, Event, Finder, Head},
    model::Class,
};

/// With more begins open, or more bytes of them held, a further begin and its end are each tested alone.
const MOST_OPEN: usize = 1 << 17;
const MOST_BYTES: usize = 32 << 20;
const DEEPEST: usize = 8192;

/// What the filter says of a begin.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Keep,
    Drop,
    /// It is before the window, and is kept if its span reaches that.
    Early,
}

struct Begin {
    name: Option<u64>,
    is_kept: bool,
    /// While it is early: its number among all begins, and the event.
    held: Option<(u64, Head, Vec<u8>)>,
}

#[derive(Default)]
pub(super) struct WholeSpans {
    finders: ByClass<Finder>,
    piles: FxHashMap<Pile, Vec<Begin>>,
    begins: u64,
    open: usize,
    held_bytes: usize,
    has_early: bool,
}

impl WholeSpans {
    fn place(&mut self, event: Event<'_>, class: &Class) -> (Pile, Option<u64>) {
        let finder = || class.semantics.as_ref().map(|it| Finder::of(class, it)).unwrap_or_default();
        let facts = self.finders.get(event.head.class.index(), finder).read(event.values);
        (Pile::of(class, &facts), name_of(class, &facts))
    }

    pub(super) fn begin(&mut self, event: Event<'_>, class: &Class, verdict: Verdict) {
        let (pile, name) = self.place(event, class);
        if self.open == MOST_OPEN || self.piles.get(&pile).is_some_and(|open| open.len() == DEEPEST) {
            return;
        }
        let is_held = verdict == Verdict::Early && self.held_bytes < MOST_BYTES;
        let held = is_held.then(|| (self.begins, event.head, event.values.to_vec()));
        self.held_bytes += if is_held { event.values.len() } else { 0 };
        self.has_early |= is_held;
        self.begins += 1;
        self.open += 1;
        self.piles.entry(pile).or_default().push(Begin { name, is_kept: verdict == Verdict::Keep, held });
    }

    /// Whether the begin of this end was kept, if it has one.
    pub(super) fn end(&mut self, event: Event<'_>, class: &Class) -> Option<bool> {
        let (pile, name) = self.place(event, class);
        let open = self.piles.get_mut(&pile)?;
        let begin = open.remove(pile.find(name, open.iter().map(|begin| begin.name))?);
        if open.is_empty() {
            self.piles.remove(&pile);
        }
        self.open -= 1;
        self.held_bytes -= begin.held.map_or(0, |(.., values)| values.len());
        Some(begin.is_kept)
    }

    /// The window has begun: adds the begins that are still open to `out`. Returns whether there were any.
    #[inline]
    pub(super) fn carry_in(&mut self, out: &mut Batch) -> bool {
        if !std::mem::take(&mut self.has_early) {
            return false;
        }
        let mut early = Vec::new();
        for begin in self.piles.values_mut().flatten() {
            begin.is_kept |= begin.held.is_some();
            early.extend(begin.held.take());
        }
        early.sort_unstable_by_key(|&(number, ..)| number);
        early.iter().for_each(|(_, head, values)| out.push(*head, values));
        self.held_bytes = 0;
        !early.is_empty()
    }
}

//! Which begin an end of a timeline belongs to. Joining and cutting have to agree on that.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::{
    data::Facts,
    model::{Class, Fact, TraceId},
};

/// A pile of open spans: those with one key, or else those of one thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Pile {
    Key(TraceId, u64),
    Thread(TraceId, Option<u64>, Option<u64>),
}

impl Pile {
    #[inline]
    pub(crate) fn of(class: &Class, facts: &Facts<'_>) -> Self {
        let pid = facts.id(Fact::Process);
        match facts.key(Fact::Key) {
            Some(key) => Self::Key(class.trace, key),
            None => Self::Thread(class.trace, pid, facts.id(Fact::Thread).or(pid)),
        }
    }

    /// The depth of the begin that an end called `name` closes, among the `open` ones from the outermost on.
    ///
    /// In a thread, an end of an unknown name closes the innermost. Under a key, spans need not nest.
    #[inline]
    pub(crate) fn find(
        self,
        name: Option<u64>,
        mut open: impl DoubleEndedIterator<Item = Option<u64>> + ExactSizeIterator,
    ) -> Option<usize> {
        let innermost = open.len().checked_sub(1);
        match (name, self) {
            (None, _) => innermost,
            (_, Self::Key(..)) => open.rposition(|own| own == name),
            (_, Self::Thread(..)) => open.rposition(|own| own == name).or(innermost),
        }
    }
}

/// The hash of an event's name, if it has one.
#[inline]
pub(crate) fn name_of(class: &Class, facts: &Facts<'_>) -> Option<u64> {
    let name = if facts.has(Fact::Name) { facts.text(Fact::Name) } else { class.name.as_bytes() };
    (!name.is_empty()).then(|| FxBuildHasher.hash_one(name))
}

//! Holds back each packet's boundary until one of its events is wanted.

use rustc_hash::FxHashMap;

use crate::{
    data::Batch,
    model::{Mark, StreamId},
};

/// The latest boundary of each stream, and of the whole trace, that has not been passed on.
#[derive(Clone, Default)]
pub(crate) struct Boundaries(FxHashMap<Option<StreamId>, Mark>);

impl Boundaries {
    pub(crate) fn hold(&mut self, boundary: &Mark) {
        self.0.insert(boundary.stream, boundary.clone());
    }

    /// Adds to `out` the boundaries that have to come before an event of `stream`.
    #[inline]
    pub(crate) fn release(&mut self, stream: StreamId, out: &mut Batch) {
        if !self.0.is_empty() {
            [None, Some(stream)]
                .iter()
                .filter_map(|owner| self.0.remove(owner))
                .for_each(|mark| out.push_mark(mark));
        }
    }
}

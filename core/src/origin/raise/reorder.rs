//! Puts raised entries back into their original order.

use std::path::PathBuf;

use crate::{
    data::Batch,
    diagnostics::Result,
    exec::{Sorted, Sorter},
    format::ReadContext,
};

/// Lets entries through for as long as they come in order, and sorts all from then on.
pub(super) struct Reorder {
    /// Whether they are known to be in order, however many are skipped.
    pub(super) is_needless: bool,
    temp_dir: PathBuf,
    threads: usize,
    next: u64,
    sorter: Option<Sorter>,
    sorted: Option<Sorted>,
}

impl Reorder {
    pub(super) fn new(context: &ReadContext) -> Self {
        let temp_dir = context.temp_dir.clone();
        Self { is_needless: false, temp_dir, threads: context.threads, next: 0, sorter: None, sorted: None }
    }

    /// Takes the entries of `batch`, which have these `positions`, unless they can stay.
    pub(super) fn take(&mut self, batch: &mut Batch, positions: &[u64]) -> Result<()> {
        let are_next = || positions.iter().zip(self.next..).all(|(&position, next)| position == next);
        if self.is_needless || (self.sorter.is_none() && are_next()) {
            self.next += positions.len() as u64;
            return Ok(());
        }
        let sorter = self.sorter.get_or_insert_with(|| Sorter::new(&self.temp_dir, self.threads));
        sorter.push(batch, positions.iter().map(|&position| (position, 0)))
    }

    /// After the last [`Reorder::take`], fills `batch` with the next of what was taken.
    pub(super) fn give(&mut self, batch: &mut Batch) -> Result<()> {
        if let Some(sorter) = self.sorter.take() {
            self.sorted = Some(sorter.finish()?);
        }
        self.sorted.as_mut().map_or(Ok(()), |sorted| sorted.fill(batch, drop))
    }
}

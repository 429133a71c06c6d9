//! Puts raised entries back into their original order.

use std::path::PathBuf;

use crate::{
    data::Batch,
    diagnostics::Result,
    exec::{Sorted, Sorter},
    io::spool,
};

/// Lets entries through for as long as they come in order, and sorts all from then on.
pub(super) struct Reorder {
    temp_dir: PathBuf,
    next: u64,
    sorter: Option<Sorter>,
    sorted: Option<Sorted>,
}

impl Reorder {
    pub(super) fn new(temp_dir: PathBuf) -> Self {
        Self { temp_dir, next: 0, sorter: None, sorted: None }
    }

    /// Takes the entries of `batch`, which have these `positions`, unless they can stay.
    pub(super) fn take(&mut self, batch: &mut Batch, positions: &[u64]) -> Result<()> {
        if self.sorter.is_none()
            && positions.iter().zip(self.next..).all(|(&position, next)| position == next)
        {
            self.next += positions.len() as u64;
            return Ok(());
        }
        let sorter = self.sorter.get_or_insert_with(|| Sorter::new(&self.temp_dir));
        for (entry, &position) in batch.entries().zip(positions) {
            sorter.push((position, 0), |out| spool::put(entry, out))?;
        }
        batch.clear();
        Ok(())
    }

    /// After the last [`Reorder::take`], fills `batch` with the next of what was taken.
    pub(super) fn give(&mut self, batch: &mut Batch) -> Result<()> {
        if let Some(sorter) = self.sorter.take() {
            self.sorted = Some(sorter.finish()?);
        }
        while let Some(sorted) = self.sorted.as_mut().filter(|_| !batch.is_full()) {
            match sorted.next()? {
                Some((_, record)) => spool::unpack(record, batch)?,
                None => self.sorted = None,
            }
        }
        Ok(())
    }
}

//! Reads FlatBuffers without generated code, whose accessors are `unsafe`.
//!
//! Every step goes through the crate's [`Verifier`], which checks bounds and alignment, and limits
//! how much a buffer with shared parts can make us read.

use std::ops::Range;

use flatbuffers::{Verifier, VerifierOptions, field_index_to_field_offset};

/// Why a buffer was refused.
pub struct Fault(pub String);

impl From<flatbuffers::InvalidFlatbuffer> for Fault {
    fn from(error: flatbuffers::InvalidFlatbuffer) -> Self {
        Self(error.to_string().trim_end_matches(['\n', '.']).to_lowercase())
    }
}

/// Where a field lies in the buffer, if it is there.
pub type Slot = Option<usize>;

pub struct Flat<'a> {
    bytes: &'a [u8],
    verifier: Verifier<'a, 'a>,
    reach: usize,
}

impl<'a> Flat<'a> {
    /// Options under which a buffer may seem to be `most` bytes when its shared parts are repeated.
    pub fn options(most: u64) -> VerifierOptions {
        let max_apparent_size = most.try_into().unwrap_or(usize::MAX);
        VerifierOptions { max_tables: usize::MAX, max_apparent_size, ..VerifierOptions::default() }
    }

    pub fn new(bytes: &'a [u8], options: &'a VerifierOptions) -> Self {
        Self { bytes, verifier: Verifier::new(options, bytes), reach: 0 }
    }

    /// The end of the furthest thing that was read.
    pub fn reach(&self) -> usize {
        self.reach
    }

    /// The first `N` fields of the table to which the offset at `at` points. The root's is at 0.
    pub fn table<const N: usize>(&mut self, at: usize) -> Result<[Slot; N], Fault> {
        let table = self.follow(at)?;
        let (mut table, mut slots) = (self.verifier.visit_table(table)?, [None; N]);
        for (index, slot) in (0..).zip(&mut slots) {
            *slot = table.deref(field_index_to_field_offset(index))?;
        }
        table.finish();
        Ok(slots)
    }

    /// Reads each table of a vector with `read`.
    pub fn tables<const N: usize, T>(
        &mut self,
        slot: Slot,
        mut read: impl FnMut(&mut Self, [Slot; N]) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let offsets = self.locate(slot, 4)?;
        self.take(offsets.clone())?;
        offsets.step_by(4).map(|at| self.table(at).and_then(|slots| read(self, slots))).collect()
    }

    /// An unsigned number, which is 0 if it is absent.
    pub fn number<T: TryFrom<u64> + Default>(&mut self, slot: Slot) -> Result<T, Fault> {
        let Some(at) = slot else { return Ok(T::default()) };
        self.verifier.is_aligned::<T>(at)?;
        let mut word = [0; 8];
        word[..size_of::<T>()].copy_from_slice(self.take(at..at + size_of::<T>())?);
        Ok(u64::from_le_bytes(word).try_into().unwrap_or_default())
    }

    /// A vector of bytes.
    pub fn bytes(&mut self, slot: Slot) -> Result<&'a [u8], Fault> {
        let range = self.locate(slot, 1)?;
        self.take(range)
    }

    /// A string, which comes from C++ and need not be UTF-8.
    pub fn string(&mut self, slot: Slot) -> Result<&'a [u8], Fault> {
        let range = self.locate(slot, 1)?;
        if slot.is_some() && self.take(range.end..range.end + 1)? != [0] {
            return Err(Fault(format!("the string at position {} lacks its NUL", range.start)));
        }
        self.take(range)
    }

    /// Where a vector with elements of `width` bytes claims to be. It need not be in the buffer.
    pub fn locate(&mut self, slot: Slot, width: usize) -> Result<Range<usize>, Fault> {
        let Some(at) = slot else { return Ok(0..0) };
        let start = self.follow(at)?;
        let count = self.number::<u32>(Some(start))? as usize;
        Ok(start + 4..count.saturating_mul(width).saturating_add(start + 4))
    }

    fn follow(&mut self, at: usize) -> Result<usize, Fault> {
        Ok(at.saturating_add(self.number::<u32>(Some(at))? as usize))
    }

    fn take(&mut self, range: Range<usize>) -> Result<&'a [u8], Fault> {
        self.verifier.range_in_buffer(range.start, range.len())?;
        self.reach = self.reach.max(range.end);
        Ok(&self.bytes[range])
    }
}

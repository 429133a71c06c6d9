//! Finds the blocks: by the index, or else by their own headers, searching on after damage.

use std::ops::{Range, RangeInclusive};

use tracebridge_core::{Error, Limit, Limits, ReadAt, Result, Window, codes, model::ClockId};

use super::{decode::Decoder, file::block_header};
use crate::ctrace::{
    index::Index,
    layout::{BlockHeader, Header, MOST_ARGUMENT_BYTES, Record},
};

const HEADER: u64 = BlockHeader::SIZE as u64;
const ZSTD_MAGIC: u32 = 0xfd2f_b528;
const SKIPPABLE_MAGIC: RangeInclusive<u32> = 0x184d_2a50..=0x184d_2a5f;
/// A block's header, and enough of its data to see a zstd magic or a first cycle.
const GLIMPSE: usize = BlockHeader::SIZE + 10;
const SEARCH_STEP: u64 = 64 << 10;

/// A stretch of the file that is, or should be, one block.
pub struct Block {
    /// Where it lies in the file, with its header.
    pub place: Range<u64>,
    /// How many blocks come before it.
    pub number: u64,
    pub header: BlockHeader,
    /// What the index says, if that differs from the header.
    pub listed: Option<BlockHeader>,
    /// Where its data lies in the bytes that were loaded.
    pub data: Range<usize>,
    pub state: State,
}

pub enum State {
    Whole,
    /// No event in it is wanted, so it was not loaded.
    Unwanted,
    /// The file ends inside it.
    Cut(Error),
    /// No sound block starts here. The next one starts at the end of the place.
    Lost(Error),
}

pub struct Blocks {
    pub storage: ReadAt,
    pub window: Option<Window>,
    limits: Limits,
    index: Option<Index>,
    /// The part of the file that is still to be read.
    rest: Range<u64>,
    number: u64,
    /// If only some blocks are wanted: the numbers of those to come, the next ones last.
    wanted: Option<Vec<Range<u64>>>,
    /// Tries out the blocks that may not be any.
    decoder: Decoder,
    /// How many more bytes it may try in vain, so that a file full of false headers cannot stall us.
    patience: u64,
}

impl Blocks {
    pub fn new(
        storage: ReadAt,
        place: Range<u64>,
        index: Option<Index>,
        limits: Limits,
        decoder: Decoder,
    ) -> Self {
        let patience = storage.size().saturating_mul(16).max(1 << 30);
        Self { storage, window: None, limits, index, rest: place, number: 0, wanted: None, decoder, patience }
    }

    /// Starts again, with only the blocks of these numbers. That takes an index.
    pub fn read_only(&mut self, numbers: impl DoubleEndedIterator<Item = Range<u64>>) -> bool {
        let Some(count) = self.index.as_ref().map(|index| index.blocks.len() as u64) else { return false };
        let present = numbers.map(|numbers| numbers.start..numbers.end.min(count));
        self.wanted = Some(present.filter(|numbers| !numbers.is_empty()).rev().collect());
        true
    }

    pub fn is_done(&self) -> bool {
        match (&self.wanted, &self.index) {
            (Some(wanted), _) => wanted.is_empty(),
            (None, Some(index)) => self.number == index.blocks.len() as u64,
            (None, None) => self.rest.is_empty(),
        }
    }

    /// Finds the next block, and appends its data to `stored`.
    pub fn next(&mut self, stored: &mut Vec<u8>) -> Result<Block> {
        if let Some(wanted) = &mut self.wanted {
            self.number = wanted.last_mut().and_then(Iterator::next).unwrap_or_default();
            wanted.pop_if(|numbers| numbers.is_empty());
        }
        let mut block = match self.index.as_ref().map(|index| index.blocks[self.number as usize]) {
            Some((offset, listed)) => {
                let header = block_header(&self.storage, offset)?.unwrap_or(listed);
                let block = self.block(offset..offset + listed.span(), header, State::Whole);
                Block { listed: Some(listed).filter(|&listed| listed != header), ..block }
            }
            None => self.walk()?,
        };
        if matches!(block.state, State::Whole) && block.listed.is_none() && self.is_unwanted(&block.header) {
            block.state = State::Unwanted;
        }
        let (start, data) = (stored.len(), block.place.start + HEADER..block.place.end);
        let size = data.end.saturating_sub(data.start);
        match (&block.state, self.limits.check(Limit::BlockSize, size, "the block's size")) {
            (State::Whole, Err(error)) => block.state = State::Lost(error),
            (State::Unwanted, _) | (_, Err(_)) => {}
            _ => self.storage.append(data, stored)?,
        }
        block.data = start..stored.len();
        (self.rest.start, self.number) = (block.place.end, self.number + 1);
        Ok(block)
    }

    fn block(&self, place: Range<u64>, header: BlockHeader, state: State) -> Block {
        Block { place, number: self.number, header, listed: None, data: 0..0, state }
    }

    fn is_unwanted(&self, header: &BlockHeader) -> bool {
        let (min, max) = (header.min_cycle, header.max_cycle);
        // A writer that does not track cycles leaves both at 0.
        let are_credible = min <= max && max > 0;
        are_credible && self.window.as_ref().is_some_and(|window| !window.touches(ClockId(0), min, max))
    }

    fn walk(&mut self) -> Result<Block> {
        if self.number == 0 && !looks_like_block(&self.storage.load(self.rest.start, GLIMPSE as u64)?) {
            // A damaged length can make the schema of an unclosed file seem to reach into the blocks.
            self.rest.start = self.rest.start.min(self.search(Header::SIZE as u64)?);
        }
        let (start, end) = (self.rest.start, self.rest.end);
        let left = end - start;
        let Some(header) = block_header(&self.storage, start)?.filter(|_| left >= HEADER) else {
            let error = Error::invalid(
                codes::TRUNCATED,
                format!("a block's header needs 28 bytes, and {left} remain"),
            );
            return Ok(self.block(start..end, BlockHeader::default(), State::Cut(error)));
        };
        // A size that leads to another block needs no further proof.
        let next = start + header.span();
        if header.events > 0
            && next <= end
            && (next == end
                || looks_like_block(&self.storage.load(next, GLIMPSE as u64)?)
                || self.is_sound(start, header)?)
        {
            return Ok(self.block(start..next, header, State::Whole));
        }
        let found = self.search(start + 1)?;
        let state =
            if found == end && next > end && looks_like_block(&self.storage.load(start, GLIMPSE as u64)?) {
                State::Cut(Error::invalid(
                    codes::TRUNCATED,
                    format!("the block needs {} bytes, and {left} remain", header.span()),
                ))
            } else {
                let BlockHeader { events, stored_size, .. } = header;
                let cause = format!("no block of {events} events in {stored_size} bytes follows its header");
                State::Lost(Error::invalid(codes::BAD_SIZE, cause))
            };
        Ok(self.block(start..found, header, state))
    }

    /// The offset of the first sound block from `start` on, or the end.
    fn search(&mut self, start: u64) -> Result<u64> {
        for base in (start..self.rest.end).step_by(SEARCH_STEP as usize) {
            let bytes = self.storage.load(base, SEARCH_STEP + GLIMPSE as u64 - 1)?;
            for (offset, glimpse) in (base..).zip(bytes.windows(GLIMPSE)) {
                if looks_like_block(glimpse)
                    && let Some(header) = BlockHeader::parse(glimpse)
                    && self.is_sound(offset, header)?
                {
                    return Ok(offset);
                }
            }
        }
        Ok(self.rest.end)
    }

    fn is_sound(&mut self, offset: u64, header: BlockHeader) -> Result<bool> {
        let size = header.stored_size.into();
        if offset + header.span() > self.rest.end
            || size > self.limits.get(Limit::BlockSize).min(self.patience)
        {
            return Ok(false);
        }
        let is_sound = self.decoder.is_sound(header, &self.storage.load(offset + HEADER, size)?);
        if !is_sound {
            self.patience -= size;
        }
        Ok(is_sound)
    }
}

/// Whether these can be the first bytes of a block, which has no magic of its own.
fn looks_like_block(bytes: &[u8]) -> bool {
    let Some(header) = BlockHeader::parse(bytes) else { return false };
    let (events, cycles) = (u64::from(header.events), header.min_cycle..=header.max_cycle);
    let sizes = events * Record::SIZE as u64..=events * (2 + Record::SIZE + MOST_ARGUMENT_BYTES) as u64;
    if events == 0 || cycles.is_empty() || !sizes.contains(&header.size.into()) {
        return false;
    }
    let data = &bytes[BlockHeader::SIZE..];
    if header.is_raw() && !starts_like_zstd(data) {
        // The first cycle comes after the size of the arguments, or at once in version 1.0.
        let cycle = |at: usize| Some(u64::from_le_bytes(*data.get(at..)?.first_chunk()?));
        return [2, 0].into_iter().any(|at| cycle(at).is_none_or(|cycle| cycles.contains(&cycle)));
    }
    data.len() < size_of::<u32>() || starts_like_zstd(data)
}

pub fn starts_like_zstd(data: &[u8]) -> bool {
    let magic = data.first_chunk().map(|&magic| u32::from_le_bytes(magic));
    magic.is_some_and(|magic| magic == ZSTD_MAGIC || SKIPPABLE_MAGIC.contains(&magic))
}

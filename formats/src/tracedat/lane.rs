//! Reads one CPU's pages of one buffer, and holds its next record.

use std::ops::Range;

use tracebridge_core::{
    Batch, Error, ErrorKind, Limit, ReadAt, ReadContext, Result, codes,
    model::{Mark, StreamId},
};

use super::{
    compression::{Block, Unpacker},
    options::Options,
    outline::Buffer,
    page::Page,
};
use crate::shared::tracepoints::{loss, metadata::Metadata};

/// About how much is read at once. All lanes together should stay in the processor's cache.
const READ_SIZE: u64 = 64 << 10;

/// What all lanes read from.
pub struct Supply {
    pub file: ReadAt,
    pub context: ReadContext,
    pub kernel: Metadata,
    pub options: Options,
    pub unpacker: Unpacker,
    /// The memory of all lanes' pages.
    pub held: u64,
}

pub struct Lane {
    pub stream: StreamId,
    pub cpu: i32,
    /// Of the record at hand.
    pub time: u64,
    record: Range<usize>,
    has_had_record: bool,
    /// The part of the file that is not read yet.
    unread: Range<u64>,
    page_size: usize,
    packing: Packing,
    /// Some pages, and where the file has them.
    pages: Vec<u8>,
    pages_offset: u64,
    next_page: usize,
    page: Page,
}

#[derive(Clone, Copy, PartialEq)]
enum Packing {
    Plain,
    /// Compressed, and the number of blocks comes next.
    Uncounted,
    BlocksLeft(u32),
}

impl Lane {
    pub fn new(buffer: &Buffer, cpu: i32, data: Range<u64>, stream: StreamId) -> Self {
        Self {
            stream,
            cpu,
            time: 0,
            record: 0..0,
            has_had_record: false,
            pages_offset: data.start,
            unread: data,
            page_size: buffer.page_size as usize,
            packing: if buffer.is_compressed { Packing::Uncounted } else { Packing::Plain },
            pages: Vec::new(),
            next_page: 0,
            page: Page::default(),
        }
    }

    #[inline]
    pub fn record(&self) -> &[u8] {
        &self.pages[self.record.clone()]
    }

    /// Moves to the next record, and returns whether there is one. Marks on the way go into `batch`.
    #[inline(always)]
    pub fn advance(&mut self, supply: &mut Supply, batch: &mut Batch) -> Result<bool> {
        loop {
            match self.page.next(&self.pages, supply.kernel.endian) {
                Ok(Some(record)) => {
                    self.record = record;
                    self.time = supply.options.time(self.page.time);
                    self.has_had_record = true;
                    return Ok(true);
                }
                Ok(None) if self.turn_page(supply, batch)? => {}
                Ok(None) => return Ok(false),
                Err(error) => self.skip_page(error, supply, batch)?,
            }
        }
    }

    /// Hands the record at hand to salvage.
    #[cold]
    pub fn skip_record(&self, error: Error, supply: &Supply, batch: &mut Batch) -> Result<()> {
        let size = self.record.len() as u64;
        self.skip(error.skipping(size, 1), self.place_of(self.record.start), supply, batch)
    }

    #[cold]
    fn skip_page(&mut self, error: Error, supply: &Supply, batch: &mut Batch) -> Result<()> {
        let rest = std::mem::take(&mut self.page.unread);
        // The cut is reported when the next page is asked for.
        if self.packing == Packing::Plain && self.next_page > self.pages.len() && !self.unread.is_empty() {
            return Ok(());
        }
        self.skip(error.skipping(rest.len() as u64, 0), self.place_of(rest.start), supply, batch)
    }

    fn skip(&self, error: Error, offset: u64, supply: &Supply, batch: &mut Batch) -> Result<()> {
        let skipped = error.finding().skipped_bytes;
        supply.context.report.damage(error.at_byte(offset))?;
        batch.push_mark(Mark::gap(Some(self.stream), skipped));
        Ok(())
    }

    /// The place in the file of a byte of the pages, or of the block that it came from.
    fn place_of(&self, at: usize) -> u64 {
        self.pages_offset + if self.packing == Packing::Plain { at as u64 } else { 0 }
    }

    /// Returns false at the end.
    #[inline(never)]
    fn turn_page(&mut self, supply: &mut Supply, batch: &mut Batch) -> Result<bool> {
        if self.next_page >= self.pages.len() {
            return self.refill(supply, batch);
        }
        let start = self.next_page;
        self.next_page += self.page_size;
        let Metadata { endian, long_size, .. } = supply.kernel;
        match Page::open(&self.pages, start, self.page_size, endian, long_size) {
            Ok(page) => self.page = page,
            Err(error) => {
                self.skip(error.skipping(self.page_size as u64, 0), self.place_of(start), supply, batch)?
            }
        }
        if let Some(count) = self.page.loss.take() {
            let mut mark = loss(Some(self.stream), count);
            let end = supply.options.time(self.page.time);
            mark.time = Some(if self.has_had_record { self.time.min(end) } else { end });
            mark.end = Some(end);
            batch.push_mark(mark);
        }
        Ok(true)
    }

    /// Reads the next pages. Returns false at the end.
    fn refill(&mut self, supply: &mut Supply, batch: &mut Batch) -> Result<bool> {
        supply.held -= self.pages.capacity() as u64;
        self.next_page = 0;
        self.pages_offset = self.unread.start;
        let outcome = match self.packing {
            Packing::BlocksLeft(1..) => self.load_block(supply),
            _ if self.unread.is_empty() => {
                self.pages = Vec::new();
                return Ok(false);
            }
            Packing::Plain => self.load_pages(supply),
            Packing::Uncounted => self.load_count(supply),
            Packing::BlocksLeft(0) => Err(self.give_up(codes::BAD_SIZE, "more data follows the last block")),
        };
        let passed = self.unread.start - self.pages_offset;
        if let Err(error) = outcome {
            self.pages.clear();
            if matches!(error.kind(), ErrorKind::Io(_)) {
                return Err(error);
            }
            self.skip(error.skipping(passed, 0), self.pages_offset.min(supply.file.size()), supply, batch)?;
        }
        supply.held += self.pages.capacity() as u64;
        supply.context.limits.check(Limit::BlockSize, supply.held, "the memory for one page of each CPU")?;
        supply.context.advance(passed.min(supply.file.size()));
        Ok(true)
    }

    /// Ends the lane because of a fault.
    fn give_up(&mut self, code: &'static str, cause: &str) -> Error {
        self.unread.start = self.unread.end.max(self.unread.start);
        if self.packing != Packing::Plain {
            self.packing = Packing::BlocksLeft(0);
        }
        Error::invalid(code, format!("in the data of CPU {}: {cause}", self.cpu))
    }

    fn cut(&mut self) -> Error {
        self.give_up(codes::TRUNCATED, "the file ends too early")
    }

    fn load_pages(&mut self, supply: &Supply) -> Result<()> {
        let page_size = self.page_size as u64;
        let wanted = (READ_SIZE / page_size).max(1) * page_size;
        supply.file.load_into(
            self.unread.start,
            wanted.min(self.unread.end - self.unread.start),
            &mut self.pages,
        )?;
        self.unread.start += self.pages.len() as u64;
        if self.pages.is_empty() { Err(self.cut()) } else { Ok(()) }
    }

    fn load_count(&mut self, supply: &Supply) -> Result<()> {
        let count = supply.kernel.endian.u32(&supply.file.load(self.unread.start, 4)?, 0);
        self.packing = Packing::BlocksLeft(count.ok_or_else(|| self.cut())?);
        self.unread.start += 4;
        Ok(())
    }

    fn load_block(&mut self, supply: &mut Supply) -> Result<()> {
        let block = Block::at(&supply.file, self.unread.start, supply.kernel.endian)?;
        let block = block.ok_or_else(|| self.cut())?;
        // The size of a CPU's data may leave out the count before it.
        if block.end() > self.unread.end.saturating_add(4) {
            return Err(self.give_up(codes::BAD_SIZE, "a block reaches beyond the end"));
        }
        if block.end() > supply.file.size() {
            return Err(self.cut());
        }
        self.unread.start = block.end();
        if let Packing::BlocksLeft(count) = &mut self.packing {
            *count -= 1;
        }
        supply.unpacker.unpack(&supply.file, block, Limit::BlockSize, &mut self.pages)
    }
}

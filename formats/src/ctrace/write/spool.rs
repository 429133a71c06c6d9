//! Holds back the blocks and the origin record, because the schema before them is not known yet.

use std::{
    io::{self, BufReader, Read, Seek, SeekFrom, Write},
    path::Path,
};

use tracebridge_core::{LateTempFile, Limit, Limits, Report, Result, Seal, Workers, WriteContext};

use crate::ctrace::{index::Index, layout::BlockHeader};

/// A queue moves from memory to a temporary file at this size.
const IN_MEMORY: usize = 8 << 20;
const COPY_SIZE: usize = 256 << 10;
/// A block of this size is waited for, so that several do not fill memory.
const HUGE_BLOCK: usize = 8 << 20;

/// Bytes that leave in the order in which they came.
pub struct Queue {
    file: LateTempFile,
    start: u64,
    end: u64,
}

impl Queue {
    pub fn new(temp_dir: &Path) -> Self {
        Self { file: LateTempFile::new(IN_MEMORY, temp_dir), start: 0, end: 0 }
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.end - self.start
    }

    pub fn push(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.start == self.end {
            (self.start, self.end) = (0, 0);
        }
        self.file.seek(SeekFrom::Start(self.end))?;
        self.end += bytes.len() as u64;
        self.file.write_all(bytes)
    }

    /// Moves up to `most` bytes to `out`.
    pub fn pop(&mut self, most: u64, out: &mut impl Write) -> io::Result<()> {
        let size = most.min(self.len());
        self.file.seek(SeekFrom::Start(self.start))?;
        self.start += size;
        let capacity = size.min(COPY_SIZE as u64) as usize;
        io::copy(&mut BufReader::with_capacity(capacity, (&mut self.file).take(size)), out).map(drop)
    }
}

/// A block on its way through a worker.
#[derive(Default)]
pub struct Block {
    pub header: BlockHeader,
    pub plain: Vec<u8>,
    number: u64,
    packed: Vec<u8>,
    seal: Seal,
}

/// Compresses blocks on several threads, and collects them with their index.
pub struct Spool {
    workers: Workers<Block, io::Result<Block>>,
    pub submitted: u64,
    report: Report,
    pub blocks: Queue,
    /// Its offsets count from the first block.
    pub index: Index,
    pub seal: Seal,
}

impl Spool {
    /// With no `level`, blocks stay raw.
    pub fn new(level: Option<i32>, context: &WriteContext) -> Self {
        let workers = Workers::new(context.threads, move || {
            let mut zstd = None;
            move |block| pack(block, level, &mut zstd)
        });
        Self {
            workers,
            submitted: 0,
            blocks: Queue::new(&context.temp_dir),
            report: context.report.clone(),
            index: Index::default(),
            seal: Seal::default(),
        }
    }

    /// Takes the events of `block`, if it has any, and leaves it empty.
    pub fn add(&mut self, block: &mut Block) -> Result<()> {
        if block.header.events == 0 {
            return Ok(());
        }
        let mut spare = if self.workers.is_busy() { self.store_next()? } else { None }.unwrap_or_default();
        spare.header = BlockHeader::default();
        spare.plain.clear();
        Limits::warn_if_over_default(
            Limit::BlockSize,
            block.plain.len() as u64,
            "a block's size",
            &self.report,
        );
        let is_huge = block.plain.len() >= HUGE_BLOCK;
        self.workers.submit(Block { number: self.submitted, ..std::mem::replace(block, spare) });
        self.submitted += 1;
        if is_huge { self.drain() } else { Ok(()) }
    }

    /// Waits until every block is stored.
    pub fn drain(&mut self) -> Result<()> {
        while self.store_next()?.is_some() {}
        Ok(())
    }

    fn store_next(&mut self) -> Result<Option<Block>> {
        let Some(block) = self.workers.next_result().transpose()? else { return Ok(None) };
        self.index.blocks.push((self.blocks.len(), block.header));
        self.blocks.push(&block.header.to_bytes())?;
        self.blocks.push(if block.header.is_raw() { &block.plain } else { &block.packed })?;
        self.seal += block.seal;
        Ok(Some(block))
    }
}

fn pack(
    mut block: Block,
    level: Option<i32>,
    zstd: &mut Option<zstd::bulk::Compressor<'static>>,
) -> io::Result<Block> {
    let mut stored_size = block.plain.len();
    if let Some(level) = level {
        let zstd = match zstd {
            Some(zstd) => zstd,
            None => zstd.insert(zstd::bulk::Compressor::new(level)?),
        };
        block.packed.clear();
        block.packed.reserve(zstd::zstd_safe::compress_bound(block.plain.len()));
        // Equal sizes mean raw, so a frame of just that size must not be stored either.
        stored_size = stored_size.min(zstd.compress_to_buffer(&block.plain, &mut block.packed)?);
    }
    (block.header.size, block.header.stored_size) = (block.plain.len() as u32, stored_size as u32);
    block.seal = Seal::of(block.number, &block.plain);
    Ok(block)
}

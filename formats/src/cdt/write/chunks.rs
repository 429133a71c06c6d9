//! Hashes and compresses chunks on the workers, and writes them in order.

use std::{
    borrow::Cow,
    io::{self, Write},
};

use tracebridge_core::{Error, Limit, Limits, Report, Result, Workers, WriteContext};
use zstd::bulk::Compressor;

use crate::cdt::{
    block::{self, Tally},
    footer::Footer,
    layout::{
        self, BYTES_AT_ONCE, HASHED_AT_ONCE, HEADER_SIZE, Header, IndexEntry, Kind, NO_SPAN, PREAMBLE_SIZE,
        Span, Version,
    },
};

/// No further block is taken while this many payload bytes are under way.
const BYTES_AHEAD: usize = 32 << 20;

/// Turns payloads into chunks.
pub struct Packer {
    level: Option<i32>,
    compressor: Option<Compressor<'static>>,
    compressed: Vec<u8>,
}

impl Packer {
    pub fn new(level: Option<i32>) -> Self {
        Self { level, compressor: None, compressed: Vec::new() }
    }

    /// Writes the preamble and META, and returns their size.
    pub fn start_file(&mut self, out: &mut dyn Write, version: Version, meta: &[u8]) -> Result<u64> {
        let mut bytes = version.preamble();
        let header = self.pack(Kind::Meta, NO_SPAN, meta, layout::checksum(meta), &mut bytes)?;
        out.write_all(&bytes)?;
        Ok(PREAMBLE_SIZE as u64 + header.chunk_size())
    }

    /// Writes the footer, which comes to lie at `offset`, and the trailer.
    pub fn end_file(
        &mut self,
        out: &mut dyn Write,
        version: Version,
        footer: &[u8],
        offset: u64,
    ) -> Result<()> {
        let mut bytes = Vec::new();
        self.pack(Kind::Footer, NO_SPAN, footer, layout::checksum(footer), &mut bytes)?;
        bytes.extend(version.trailer(offset));
        out.write_all(&bytes)?;
        Ok(out.flush()?)
    }

    /// Appends the chunk for `payload`.
    fn pack(
        &mut self,
        kind: Kind,
        span: Span,
        payload: &[u8],
        checksum: u64,
        out: &mut Vec<u8>,
    ) -> Result<Header> {
        let size = |bytes: &[u8]| {
            let cause = || format!("a chunk of {} bytes is too large for CDT", bytes.len());
            u32::try_from(bytes.len()).map_err(|_| Error::unsupported(cause()))
        };
        let (compressed, payload_size) = (self.level.is_some(), size(payload)?);
        let stored = self.store(payload)?;
        let header = Header { kind, span, compressed, stored_size: size(stored)?, payload_size, checksum };
        out.reserve(HEADER_SIZE + stored.len());
        header.put(out);
        out.extend_from_slice(stored);
        Ok(header)
    }

    fn pack_ticks(&mut self, mut group: Vec<Block>) -> Result<Vec<Block>> {
        let sums = layout::checksums(group.iter().map(|block| &block.payload[..]));
        for (block, sum) in group.iter_mut().zip(sums) {
            block.chunk.clear();
            block.header = self.pack(Kind::Tick, block.bounds, &block.payload, sum, &mut block.chunk)?;
        }
        Ok(group)
    }

    fn store<'a>(&'a mut self, payload: &'a [u8]) -> io::Result<&'a [u8]> {
        let compressor = match (&mut self.compressor, self.level) {
            (_, None) => return Ok(payload),
            (Some(compressor), _) => compressor,
            (absent, Some(level)) => absent.insert(Compressor::new(level)?),
        };
        self.compressed.clear();
        self.compressed.reserve(zstd::zstd_safe::compress_bound(payload.len()));
        // Compressing in one call makes the frame declare its size, which the game's reader needs.
        compressor.compress_to_buffer(payload, &mut self.compressed)?;
        Ok(&self.compressed)
    }
}

/// A closed block on its way to a worker, and its chunk on the way back.
#[derive(Default)]
struct Block {
    bounds: Span,
    payload: Vec<u8>,
    header: Header,
    chunk: Vec<u8>,
}

/// Gathers rows into blocks, and writes a TICK chunk for each.
pub struct Blocks<W> {
    /// The rows of the open block. Append a row here, then count it in `open`.
    pub rows: Vec<u8>,
    pub open: Tally,
    /// The rows of the closed blocks.
    pub closed: Tally,
    /// How many blocks are closed.
    pub count: u64,
    out: W,
    /// The closed blocks that wait for more, to be hashed at once.
    group: Vec<Block>,
    workers: Workers<Vec<Block>, Result<Vec<Block>>>,
    spare: Vec<Block>,
    bytes_ahead: usize,
    /// Offsets count from the first TICK chunk.
    index: Vec<IndexEntry>,
    size: u64,
    report: Report,
}

impl<W: Write> Blocks<W> {
    pub fn new(out: W, level: Option<i32>, context: &WriteContext) -> Self {
        let workers = Workers::new(context.threads, move || {
            let mut packer = Packer::new(level);
            move |group| packer.pack_ticks(group)
        })
        .with_long_jobs();
        Self {
            rows: vec![],
            open: Tally::default(),
            closed: Tally::default(),
            count: 0,
            report: context.report.clone(),
            out,
            group: vec![],
            workers,
            spare: vec![],
            bytes_ahead: 0,
            index: vec![],
            size: 0,
        }
    }

    /// Closes the open block, if it has rows, inside `frame` or else the usual one.
    pub fn close(&mut self, frame: Option<&[u8]>) -> Result<()> {
        let tally = std::mem::take(&mut self.open);
        if tally.rows == 0 {
            return Ok(());
        }
        let frame = frame.map_or_else(|| block::usual_frame(tally.ends, None).into(), Cow::Borrowed);
        block::enclose(&mut self.rows, tally, &frame)
            .ok_or_else(|| super::bad_hint("the frame of a block is no map with an empty array `ticks`"))?;
        Limits::warn_if_over_default(
            Limit::BlockSize,
            self.rows.len() as u64,
            "a chunk's size",
            &self.report,
        );
        self.closed.add(tally);
        self.count += 1;
        let mut block = self.spare.pop().unwrap_or_default();
        block.payload.clear();
        std::mem::swap(&mut block.payload, &mut self.rows);
        block.bounds = tally.bounds;
        self.group.push(block);
        if self.group.len() == HASHED_AT_ONCE || payload_bytes(&self.group) >= BYTES_AT_ONCE {
            self.submit()?;
        }
        Ok(())
    }

    fn submit(&mut self) -> Result<()> {
        while (self.workers.is_busy() || self.bytes_ahead >= BYTES_AHEAD) && self.write_group()? {}
        self.bytes_ahead += payload_bytes(&self.group);
        self.workers.submit(std::mem::take(&mut self.group));
        Ok(())
    }

    /// Writes the closed blocks. Returns the output, their footer and the offset after them, given
    /// that they come to lie at `start`.
    pub fn finish(mut self, start: u64) -> Result<(W, Footer, u64)> {
        self.submit()?;
        while self.write_group()? {}
        self.index.iter_mut().for_each(|entry| entry.file_offset += start);
        Ok((self.out, Footer::new(self.index, self.closed), start + self.size))
    }

    /// Waits for the oldest group of chunks and writes it, if there is one.
    fn write_group(&mut self) -> Result<bool> {
        let Some(group) = self.workers.next_result().transpose()? else { return Ok(false) };
        self.bytes_ahead -= payload_bytes(&group);
        for block in group {
            self.out.write_all(&block.chunk)?;
            self.index.push(block.header.entry(self.size));
            self.size += block.header.chunk_size();
            self.spare.push(block);
        }
        Ok(true)
    }
}

fn payload_bytes(group: &[Block]) -> usize {
    group.iter().map(|block| block.payload.len()).sum()
}

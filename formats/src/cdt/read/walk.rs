//! Walks the chunks in file order, while workers unpack and parse the next few.
//!
//! The walk goes from header to header and needs no footer. When it meets one, it checks it
//! against what it has seen.

use std::collections::{HashSet, VecDeque};

use tracebridge_core::{Error, Limits, Result, Window, Workers, codes, model::ClockId};

use super::{
    Opened,
    file::{Chunk, ChunkFile, Unpacker},
};
use crate::cdt::{
    block::Tally,
    footer::Footer,
    layout::{self, BYTES_AT_ONCE, HASHED_AT_ONCE, IndexEntry, Kind, TRAILER_SIZE},
    meta::Meta,
    msgpack::{self, Fault},
};

/// No further chunk is started while this many payload bytes are under way.
const BYTES_AHEAD: u64 = 32 << 20;

/// What a worker makes of a block.
pub trait Content: Default + Send + 'static {
    /// Replaces itself with what `payload` holds, and sums up the rows.
    fn parse(&mut self, payload: &[u8], depth: u32) -> Result<Tally, Fault>;
}

/// A chunk and what it holds.
#[derive(Default)]
pub struct Block<C> {
    pub chunk: Chunk,
    pub tally: Tally,
    pub content: C,
}

/// What comes next in a file.
pub enum Step<C> {
    Block(Block<C>),
    /// Salvage skipped this many bytes.
    Gap(u64),
    /// The footer, and its payload.
    Footer(Footer, Vec<u8>),
    End,
}

/// How far the walk has got.
#[derive(Clone, Copy)]
enum Stage {
    Chunks,
    Trailer { footer_offset: u64, offset: u64 },
    Done,
}

/// A block, and how it has fared so far.
type Attempt<C> = (Block<C>, Result<()>);

pub struct Walk<C> {
    pub file: ChunkFile,
    pub meta: Meta,
    /// The rows so far.
    tally: Tally,
    /// A job is a few blocks, which are hashed at once.
    workers: Workers<Vec<Attempt<C>>, Vec<Attempt<C>>>,
    /// What is left of the latest job.
    parsed: VecDeque<Attempt<C>>,
    spare: Vec<Block<C>>,
    stage: Stage,
    /// The next chunk to hand to the workers, until the footer or a bad header stops that.
    ahead: Option<u64>,
    bytes_ahead: u64,
    /// How much of the file has been counted as done.
    done: u64,
    /// The chunks that a window makes needless, last first.
    needless: Vec<IndexEntry>,
    /// The TICK chunks so far, unless some were skipped.
    seen: Option<Vec<IndexEntry>>,
    gap: Option<u64>,
    is_compressed: bool,
    chunks_read: u64,
}

impl<C: Content> Walk<C> {
    pub fn new(Opened { file, meta, offset, gap }: Opened) -> Self {
        let limits = file.context().limits;
        let workers = Workers::new(file.context().threads, move || {
            let mut unpacker = Unpacker::default();
            move |group| unpack(&mut unpacker, group, &limits)
        })
        .with_long_jobs();
        Self {
            is_compressed: file.header(offset).is_ok_and(|header| header.compressed),
            stage: if gap.is_some() && offset == file.size() { Stage::Done } else { Stage::Chunks },
            file,
            meta,
            tally: Tally::default(),
            workers,
            parsed: VecDeque::new(),
            spare: Vec::new(),
            ahead: Some(offset),
            bytes_ahead: 0,
            done: offset,
            needless: Vec::new(),
            seen: gap.is_none().then(Vec::new),
            gap,
            chunks_read: 0,
        }
    }

    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = vec![("container", (self.meta.version as u32).to_string())];
        let schema = self.meta.record().integer("trace_schema_version");
        facts.extend(schema.map(|schema| ("schema", schema.to_string())));
        facts.push(("compression", if self.is_compressed { "zstd" } else { "none" }.to_owned()));
        facts.extend((self.chunks_read > 0).then(|| ("chunks", self.chunks_read.to_string())));
        facts
    }

    /// Skips the chunks outside `window`, if the footer's index is sound and in order.
    pub fn narrow(&mut self, window: &Window) {
        let Some(mut index) = self.read_index() else { return };
        let ticks = index.iter().flat_map(|entry| [entry.start_tick, entry.end_tick]);
        if [0].into_iter().chain(ticks).is_sorted() {
            index.retain(|entry| !window.touches(ClockId(0), entry.start_tick as u64, entry.end_tick as u64));
            index.reverse();
            self.needless = index;
        }
    }

    /// Starts again, with only the TICK chunks whose numbers are wanted. That takes the footer's index.
    pub fn read_only(&mut self, is_wanted: impl Fn(u64) -> bool) -> bool {
        let Some(index) = self.read_index().filter(|index| !index.is_empty()) else { return false };
        self.drop_blocks_ahead();
        self.ahead = Some(index[0].file_offset);
        self.bytes_ahead = 0;
        self.seen = None;
        self.stage = Stage::Chunks;
        self.needless =
            (0..).zip(index).filter(|&(number, _)| !is_wanted(number)).map(|(_, entry)| entry).collect();
        self.needless.reverse();
        true
    }

    pub fn next(&mut self) -> Result<Step<C>> {
        if let Some(bytes) = self.gap.take() {
            return Ok(Step::Gap(bytes));
        }
        match std::mem::replace(&mut self.stage, Stage::Done) {
            Stage::Chunks => self.next_chunk(),
            Stage::Trailer { footer_offset, offset } => {
                self.advance_to(self.file.size());
                self.check_trailer(footer_offset, offset)
            }
            Stage::Done => Ok(Step::End),
        }
    }

    /// Takes back the buffers of a block.
    pub fn recycle(&mut self, block: Block<C>) {
        self.spare.push(block);
    }

    fn next_chunk(&mut self) -> Result<Step<C>> {
        self.start_chunks();
        let Some((block, parsed)) = self.next_parsed() else { return Ok(Step::End) };
        let (offset, end) = (block.chunk.offset, block.chunk.end());
        self.bytes_ahead = self.bytes_ahead.saturating_sub(block.chunk.header.payload_size.into());
        if let Err(error) = parsed {
            return self.skip_damage(offset, error);
        }
        if block.chunk.header.kind == Kind::Tick {
            self.advance_to(end);
            self.count(&block);
            self.stage = Stage::Chunks;
            return Ok(Step::Block(block));
        }
        let Some(footer) = Footer::parse(&block.chunk.payload) else {
            let error =
                Error::invalid(codes::BAD_INDEX, "the footer lacks a sound `tick_blocks` or `tick_count`");
            return self.skip_damage(offset, error);
        };
        self.check_footer(&footer, offset)?;
        self.stage = Stage::Trailer { footer_offset: offset, offset: end };
        Ok(Step::Footer(footer, block.chunk.payload))
    }

    fn next_parsed(&mut self) -> Option<Attempt<C>> {
        while self.parsed.is_empty() {
            self.parsed = self.workers.next_result()?.into();
        }
        self.parsed.pop_front()
    }

    fn drop_blocks_ahead(&mut self) {
        while let Some((block, _)) = self.next_parsed() {
            self.spare.push(block);
        }
    }

    fn start_chunks(&mut self) {
        while self.ahead.is_some() && !self.workers.is_busy() && self.bytes_ahead < BYTES_AHEAD {
            let group = self.load_group();
            self.workers.submit(group);
        }
    }

    fn load_group(&mut self) -> Vec<Attempt<C>> {
        let mut group = Vec::new();
        let enough = self.bytes_ahead + BYTES_AT_ONCE as u64;
        while let Some(offset) = self.ahead
            && group.len() < HASHED_AT_ONCE
            && self.bytes_ahead < enough
        {
            if let Some(size) = self.needless_size(offset) {
                (self.ahead, self.seen) = (Some(offset + size), None);
                continue;
            }
            let mut block = self.spare.pop().unwrap_or_default();
            let loaded = self.file.load(offset, &mut block.chunk);
            let header = block.chunk.header;
            self.ahead = (loaded.is_ok() && header.kind == Kind::Tick).then(|| block.chunk.end());
            self.bytes_ahead += u64::from(header.payload_size);
            group.push((block, loaded));
        }
        group
    }

    /// The size of the chunk at `offset`, if both the index and its own header put it outside the window.
    fn needless_size(&mut self, offset: u64) -> Option<u64> {
        while self.needless.pop_if(|entry| entry.file_offset < offset).is_some() {}
        let entry = self.needless.pop_if(|entry| entry.file_offset == offset)?;
        let header = self.file.header(offset).ok()?;
        (header.kind == Kind::Tick && header.entry(offset) == entry).then(|| header.chunk_size())
    }

    fn read_index(&mut self) -> Option<Vec<IndexEntry>> {
        Some(Footer::parse(&self.read_footer()?)?.tick_blocks)
    }

    /// The payload of the footer that the trailer points at.
    pub fn read_footer(&mut self) -> Option<Vec<u8>> {
        let (mut trailer, mut chunk) = (Vec::new(), Chunk::default());
        let trailer_offset = self.file.size().checked_sub(TRAILER_SIZE as u64)?;
        self.file.read_at(trailer_offset, TRAILER_SIZE, &mut trailer).ok()?;
        self.file.load(u64::from_le_bytes(*trailer.last_chunk()?), &mut chunk).ok()?;
        Unpacker::default().unpack(&mut chunk).ok()?;
        Some(chunk.payload)
    }

    fn skip_damage(&mut self, offset: u64, error: Error) -> Result<Step<C>> {
        let resume = self.file.recover(offset, error)?;
        self.drop_blocks_ahead();
        (self.ahead, self.bytes_ahead, self.seen) = (Some(resume), 0, None);
        self.advance_to(resume);
        if resume < self.file.size() {
            self.stage = Stage::Chunks;
        }
        Ok(Step::Gap(resume - offset))
    }

    fn count(&mut self, Block { chunk, tally, .. }: &Block<C>) {
        if tally.rows == 0 {
            self.file.warn(chunk.offset, Error::invalid(codes::EMPTY_CHUNK, "the TICK chunk has no rows"));
        } else if chunk.header.span != tally.bounds {
            let ((first, last), (low, high)) = (chunk.header.span, tally.bounds);
            let cause =
                format!("the chunk holds ticks {low} to {high}, but its header says {first} to {last}");
            self.file.warn(chunk.offset, Error::invalid(codes::BAD_INDEX, cause).remedy(REBUILD));
        }
        self.tally.add(*tally);
        self.chunks_read += 1;
        if let Some(seen) = &mut self.seen {
            seen.push(chunk.header.entry(chunk.offset));
        }
    }

    fn check_footer(&mut self, footer: &Footer, offset: u64) -> Result<()> {
        let Some(seen) = &mut self.seen else { return Ok(()) };
        let found = Footer::new(std::mem::take(seen), self.tally);
        let sums: HashSet<_> = found.tick_blocks.iter().map(|entry| entry.checksum).collect();
        let absent = footer.tick_blocks.iter().find(|entry| !sums.contains(&entry.checksum));
        if let Some(entry) = absent.filter(|_| footer.tick_count > found.tick_count) {
            let (first, last) = (entry.start_tick, entry.end_tick);
            let cause = format!("the footer lists a chunk of ticks {first} to {last}, which the file lacks");
            let lost = footer.tick_count - found.tick_count;
            (self.gap, self.seen) = (Some(0), None);
            return self.file.damage(offset, Error::invalid(codes::BAD_INDEX, cause).skipping(0, lost));
        }
        let cause = if footer.tick_blocks != found.tick_blocks {
            "the footer's index differs from the headers of the chunks".to_owned()
        } else if footer.tick_count != found.tick_count {
            format!("the footer counts {} rows, but there are {}", footer.tick_count, found.tick_count)
        } else if found.tick_count > 0 && *footer != found {
            let (first, last) = self.tally.ends;
            format!("the footer does not say that the ticks run from {first} to {last}")
        } else {
            return Ok(());
        };
        self.file.warn(offset, Error::invalid(codes::BAD_INDEX, cause).remedy(REBUILD));
        Ok(())
    }

    fn check_trailer(&mut self, footer_offset: u64, offset: u64) -> Result<Step<C>> {
        let mut trailer = Vec::new();
        self.file.read_at(offset, TRAILER_SIZE, &mut trailer)?;
        let (left, end) = (self.file.size() - offset, offset + TRAILER_SIZE as u64);
        let (at, code, cause) = if trailer.len() < TRAILER_SIZE {
            (offset, codes::TRUNCATED, format!("the trailer needs {TRAILER_SIZE} bytes, {left} remain"))
        } else if trailer != self.meta.version.trailer(footer_offset) {
            (
                offset,
                codes::BAD_INDEX,
                format!("the trailer does not point at the footer, byte {footer_offset}"),
            )
        } else if end == self.file.size() {
            return Ok(Step::End);
        } else if self.file.is_zero_from(end)? {
            let cause = format!("{} zero bytes follow the trailer", self.file.size() - end);
            self.file.warn(end, Error::invalid(codes::ZERO_TAIL, cause).remedy(REBUILD));
            return Ok(Step::End);
        } else {
            (end, codes::BAD_SIZE, format!("{} bytes follow the trailer", self.file.size() - end))
        };
        let skipped = self.file.size() - at;
        self.file.damage(at, Error::invalid(code, cause).skipping(skipped, 0))?;
        Ok(Step::Gap(skipped))
    }

    fn advance_to(&mut self, offset: u64) {
        self.file.context().advance(offset.saturating_sub(self.done));
        self.done = self.done.max(offset);
    }
}

const REBUILD: &str = "convert the file to CDT to mend that";

fn unpack<C: Content>(
    unpacker: &mut Unpacker,
    mut group: Vec<Attempt<C>>,
    limits: &Limits,
) -> Vec<Attempt<C>> {
    for (block, outcome) in group.iter_mut().filter(|(_, outcome)| outcome.is_ok()) {
        *outcome = unpacker.expand(&mut block.chunk);
    }
    let sums = layout::checksums(group.iter().map(|(block, _)| &block.chunk.payload[..]));
    for ((block, outcome), sum) in group.iter_mut().zip(sums).filter(|((_, outcome), _)| outcome.is_ok()) {
        *outcome = block.chunk.check(sum).and_then(|()| parse(block, limits));
    }
    group
}

fn parse<C: Content>(block: &mut Block<C>, limits: &Limits) -> Result<()> {
    let (payload, depth) = (&block.chunk.payload, msgpack::depth_within(limits));
    match block.chunk.header.kind {
        Kind::Tick => {
            let parsed = block.content.parse(payload, depth);
            block.tally = parsed.map_err(|fault| fault.error(codes::BAD_EVENT, "the TICK chunk", limits))?;
            Ok(())
        }
        Kind::Footer => msgpack::validate(payload, depth)
            .map_err(|fault| fault.error(codes::BAD_INDEX, "the footer", limits)),
        Kind::Meta => Err(Error::invalid(codes::BAD_METADATA, "the file has a second META chunk")),
    }
}

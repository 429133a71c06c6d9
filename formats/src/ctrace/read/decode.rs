//! A worker's job: decompresses and decodes some blocks, and keeps what is intact of damaged ones.

use std::{io::Read, sync::Arc};

use tracebridge_core::{
    Error, Limit, Limits, Result, Seal, codes,
    model::{Mark, MarkKind},
};

use super::{
    blocks::{Block, State, starts_like_zstd},
    catalog::Lookup,
    events::{Events, Framing},
};
use crate::ctrace::layout::{BlockHeader, Record};

/// Some blocks on their way to a worker, and what they hold on the way back.
#[derive(Default)]
pub struct Job {
    pub blocks: Vec<Block>,
    pub stored: Vec<u8>,
    pub events: Events,
    pub seal: Seal,
    pub findings: Vec<Found>,
    /// About how many plain bytes the blocks have.
    pub weight: u64,
}

pub enum Found {
    Oddity(Error),
    Damage(Error),
}

/// What every decoder of one file is given.
#[derive(Clone)]
pub struct Settings {
    pub lookup: Arc<Lookup>,
    /// The framings to try on each block, in order.
    pub framings: &'static [Framing],
    pub limits: Limits,
    pub is_salvaging: bool,
}

pub struct Decoder {
    settings: Settings,
    zstd: Option<zstd::bulk::Decompressor<'static>>,
    plain: Vec<u8>,
    /// Whether the last whole block was compressed, so that its events are in `plain`.
    was_packed: bool,
}

impl Decoder {
    pub fn new(settings: Settings) -> Self {
        Self { settings, zstd: None, plain: Vec::new(), was_packed: false }
    }

    pub fn run(&mut self, mut job: Job) -> Job {
        let (mut blocks, stored) = (std::mem::take(&mut job.blocks), std::mem::take(&mut job.stored));
        for block in blocks.drain(..) {
            if let Err(damage) = self.read_block(&block, &stored[block.data.clone()], &mut job) {
                let skipped = damage.finding().skipped_bytes;
                job.findings.push(Found::Damage(damage.at_byte(block.place.start)));
                if !self.settings.is_salvaging {
                    break;
                }
                if skipped > 0 {
                    job.events.batch.push_mark(Mark::gap(None, skipped));
                }
            }
        }
        Job { blocks, stored, ..job }
    }

    /// Whether `data` is a whole block as `header` describes it.
    pub fn is_sound(&mut self, header: BlockHeader, data: &[u8]) -> bool {
        self.decode_whole(header, data, &mut Events::default()).is_ok()
    }

    fn read_block(&mut self, block: &Block, data: &[u8], job: &mut Job) -> Result<()> {
        let header = block.listed.unwrap_or(block.header);
        if header.events > 0 && !matches!(block.state, State::Lost(_)) {
            job.events.batch.push_mark(Mark::new(MarkKind::Boundary, None));
        }
        let error = match &block.state {
            State::Unwanted => return Ok(()),
            State::Cut(error) | State::Lost(error) => error.clone(),
            State::Whole => match self.read_whole(block, data, job) {
                Ok(found) => return check_headers(block, found, job),
                Err(error) => error,
            },
        };
        // Bytes that zstd makes of damaged data are all in doubt. Those before a cut are not.
        let is_cut = matches!(block.state, State::Cut(_));
        let kept = if is_cut || (header.is_raw() && self.settings.is_salvaging) {
            self.decode_start(header, data, &mut job.events)
        } else {
            BlockHeader::default()
        };
        let used = if header.is_raw() && kept.events > 0 {
            BlockHeader::SIZE as u64 + u64::from(kept.size)
        } else {
            0
        };
        let lost = if matches!(block.state, State::Lost(_)) { 0 } else { header.events - kept.events };
        Err(error.skipping(block.place.end - block.place.start - used, lost.into()))
    }

    /// Decodes a block by its own header, or else by the index.
    fn read_whole(&mut self, block: &Block, data: &[u8], job: &mut Job) -> Result<BlockHeader> {
        let mut outcome = self.decode_whole(block.header, data, &mut job.events);
        if let (Err(_), Some(listed)) = (&outcome, block.listed) {
            outcome = self.decode_whole(listed, data, &mut job.events);
        }
        let found = outcome?;
        if job.events.tails.is_some() {
            job.seal += Seal::of(block.number, if self.was_packed { &self.plain } else { data });
        }
        Ok(found)
    }

    /// Adds all events of a block or none, and returns the header that it should have.
    fn decode_whole(&mut self, header: BlockHeader, data: &[u8], events: &mut Events) -> Result<BlockHeader> {
        let outcome = self.decode_as(!header.is_raw(), header, data, events);
        // Chronon never keeps a frame that is as long as its content, but another writer may.
        if outcome.is_err() && header.is_raw() && starts_like_zstd(data) {
            return self.decode_as(true, header, data, events).or(outcome);
        }
        outcome
    }

    fn decode_as(
        &mut self,
        is_packed: bool,
        header: BlockHeader,
        data: &[u8],
        events: &mut Events,
    ) -> Result<BlockHeader> {
        self.was_packed = is_packed;
        if is_packed {
            self.decompress(data, header.size)?;
        }
        let plain = if is_packed { &self.plain } else { data };
        let (before, tails) = (events.batch.len(), events.tails.as_ref().map_or(0, Vec::len));
        let mut found = BlockHeader::default();
        for &framing in self.settings.framings {
            found = events.decode(&self.settings.lookup, framing, plain, |_, _| true);
            if found.events == header.events && found.size as usize == plain.len() {
                return Ok(BlockHeader { stored_size: data.len() as u32, ..found });
            }
            events.batch.truncate(before);
            events.tails.iter_mut().for_each(|record| record.truncate(tails));
            events.misfit = None;
        }
        let cause = format!(
            "the block should have {} events in {} bytes, but has {} in the first {}",
            header.events, header.size, found.events, found.size
        );
        Err(Error::invalid(codes::BAD_EVENT, cause))
    }

    fn decompress(&mut self, data: &[u8], size: u32) -> Result<()> {
        let failed = |cause: String| {
            Error::invalid(codes::BAD_COMPRESSION, format!("the block does not unpack: {cause}"))
        };
        self.settings.limits.check(Limit::BlockSize, size.into(), "the block's size")?;
        self.plain.clear();
        self.plain.reserve(size as usize);
        let zstd = self.zstd.get_or_insert_default();
        match zstd.decompress_to_buffer(data, &mut self.plain) {
            Ok(unpacked) if unpacked == size as usize => Ok(()),
            Ok(unpacked) => Err(failed(format!("it has {unpacked} bytes, not {size}"))),
            Err(error) => Err(failed(error.to_string().to_lowercase())),
        }
    }

    /// Adds the events at the start of a damaged block, for as long as they agree with its header.
    fn decode_start(&mut self, header: BlockHeader, data: &[u8], events: &mut Events) -> BlockHeader {
        self.plain.clear();
        if let (false, Ok(stream)) = (header.is_raw(), zstd::Decoder::with_buffer(data)) {
            let most = self.settings.limits.get(Limit::BlockSize).min(header.size.into());
            // It fails at the cut, and leaves what came before.
            _ = stream.take(most).read_to_end(&mut self.plain);
        }
        let plain = if header.is_raw() { data } else { &self.plain };
        events.decode(&self.settings.lookup, self.settings.framings[0], plain, |record, found| {
            let is_in_range = (header.min_cycle..=header.max_cycle).contains(&record.cycle);
            is_in_range && found.events < header.events && *record != Record::default()
        })
    }
}

/// Compares what the block's header and the index say with what the block holds.
fn check_headers(block: &Block, found: BlockHeader, job: &mut Job) -> Result<()> {
    let mut warn = |error: Error| job.findings.push(Found::Oddity(error.at_byte(block.place.start)));
    if let Some(format) = job.events.misfit.take() {
        let cause = format!("an event does not fit the types of its format {format}, and is kept as bytes");
        warn(Error::invalid(codes::UNKNOWN_EVENT, cause));
    }
    let claims = [("its header", Some(block.header)), ("the index", block.listed)];
    for (who, claim) in claims.into_iter().filter_map(|(who, claim)| Some((who, claim?))) {
        let [said, seen] = [claim, found].map(|header| (header.events, header.size, header.stored_size));
        if said != seen {
            let cause =
                format!("the block's events, size and stored size are {seen:?}, but {who} says {said:?}");
            return Err(Error::invalid(codes::BAD_INDEX, cause));
        }
        let [said, seen] = [claim, found].map(|header| header.min_cycle..=header.max_cycle);
        if said != seen && found.events > 0 {
            let cause = format!("the block has the cycles {seen:?}, but {who} says {said:?}");
            warn(Error::invalid(codes::BAD_INDEX, cause).remedy("convert the file to get a true index"));
        }
    }
    Ok(())
}

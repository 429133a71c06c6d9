//! The sink for a trace that came from CDT.
//!
//! META comes first in a file and states the range of ticks, which a filter anywhere earlier in a
//! chain of conversions may have changed. So the TICK chunks are spooled until the range is known.

use std::{
    collections::BTreeSet,
    io::{self, Seek, Write},
    sync::Arc,
};

use tracebridge_core::{
    Batch, Entry, Error, Event, LateTempFile, Report, Result, Sink, WriteContext, codes,
    model::{Bytes, Clock, Mark, MarkKind, Schema},
};

use super::{
    Settings, USUAL_CHUNK_ROWS, bad_hint,
    chunks::{Blocks, Packer},
    encode::{RowEncoder, not_a_row},
};
use crate::cdt::{
    NAME,
    block::{self, BlockHint, ClassHint},
    fixture,
    footer::{EndHint, with_clock},
    layout::Version,
    meta::Meta,
    required,
};

const SPOOL_MEMORY: usize = 16 << 20;
/// A block is closed at this size whatever the marks say, to stay within a reader's limits.
const MOST_BLOCK_BYTES: usize = 192 << 20;

pub struct RowSink {
    out: Box<dyn Write + Send>,
    meta: Meta,
    /// Present if the footer has to state it.
    clock: Option<Clock>,
    settings: Settings,
    report: Report,
    encoder: RowEncoder,
    blocks: Blocks<LateTempFile>,
    /// The frame of the open block, if it is not the usual one.
    frame: Option<Bytes>,
    /// The most rows of a block.
    block_rows: u64,
    end: Option<EndHint>,
    previous_tick: Option<i32>,
    has_warned_of_order: bool,
    is_made_up: bool,
}

impl RowSink {
    pub fn new(
        out: Box<dyn Write + Send>,
        meta: Meta,
        clock: Option<Clock>,
        settings: Settings,
        context: &WriteContext,
    ) -> Self {
        let spool = LateTempFile::new(SPOOL_MEMORY, &context.temp_dir);
        Self {
            out,
            meta,
            clock,
            settings,
            report: context.report.clone(),
            encoder: RowEncoder::default(),
            blocks: Blocks::new(spool, settings.level, context),
            frame: None,
            block_rows: settings.chunk_rows.unwrap_or(USUAL_CHUNK_ROWS),
            end: None,
            previous_tick: None,
            has_warned_of_order: false,
            is_made_up: context.made_up,
        }
    }

    fn write_row(&mut self, schema: &Schema, event: Event<'_>) -> Result<()> {
        let start = self.blocks.rows.len();
        let tick = self.encoder.encode(schema, event, &mut self.blocks.rows)?;
        if let Some(wanted) = self.settings.schema {
            fixture::adapt_row(&mut self.blocks.rows, start, wanted)?;
        }
        let head = event.head;
        if head.time != block::time_of(tick) || head.end.is_some() || head.stream.index() != 0 {
            let cause = format!("the row of tick {tick} has another time, an end or a stream of its own");
            return Err(not_a_row(&cause).remedy("give each row its `tick_index` as its time"));
        }
        self.check_order(tick);
        self.blocks.open.add_row(tick);
        if self.blocks.open.rows >= self.block_rows || self.blocks.rows.len() >= MOST_BLOCK_BYTES {
            self.close_block()?;
        }
        Ok(())
    }

    /// Rows out of order are still written, because to drop or move them would lose more.
    fn check_order(&mut self, tick: i32) {
        let cause = match self.previous_tick.replace(tick) {
            _ if self.has_warned_of_order => return,
            _ if tick < 0 => format!("tick {tick} is negative"),
            Some(previous) if tick < previous => format!("tick {tick} follows tick {previous}"),
            Some(previous) if self.meta.version == Version::Two && tick - 1 != previous => {
                format!("tick {tick} follows tick {previous}, but container 2 wants consecutive ticks")
            }
            _ => return,
        };
        self.has_warned_of_order = true;
        self.report
            .warn(Error::invalid(codes::TICK_ORDER, format!("the game may refuse the output: {cause}")));
    }

    fn write_mark(&mut self, mark: &Mark) -> Result<()> {
        match mark.kind {
            MarkKind::Gap => {}
            MarkKind::Boundary => {
                let frame = mark.hints.get::<BlockHint>(NAME)?.map(|hint| hint.frame);
                // The user's chunk size replaces the boundaries, but not one that has keys to keep.
                if self.settings.chunk_rows.is_none() || frame.is_some() {
                    self.close_block()?;
                    (self.frame, self.block_rows) = (frame, self.settings.chunk_rows.unwrap_or(u64::MAX));
                }
            }
            MarkKind::Note if mark.hints.get::<EndHint>(NAME)?.is_some() => {
                self.end = mark.hints.get(NAME)?;
            }
            kind => {
                return Err(Error::unsupported(format!("CDT rows cannot hold a mark of the kind {kind:?}")));
            }
        }
        Ok(())
    }

    fn warn_of_lacking_keys(&self, schema: &Schema) -> Result<()> {
        let mut keys =
            BTreeSet::from_iter(required::lacking_entries(&self.meta).into_iter().map(String::from));
        for class in schema.classes() {
            keys.extend(class.hints.get::<ClassHint>(NAME)?.unwrap_or_default().lacks);
        }
        if !keys.is_empty() && !self.is_made_up {
            self.report.warn(required::warning(&Vec::from_iter(keys)));
        }
        Ok(())
    }

    fn close_block(&mut self) -> Result<()> {
        self.blocks.close(self.frame.take().as_deref())
    }
}

impl Sink for RowSink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        batch.entries().try_for_each(|entry| match entry {
            Entry::Event(event) => self.write_row(batch.schema(), event),
            Entry::Mark(mark) => self.write_mark(mark),
        })
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        self.close_block()?;
        self.warn_of_lacking_keys(schema)?;
        let Self { mut out, meta, clock, settings, blocks, end, .. } = *self;
        if blocks.closed.rows == 0 && !settings.allows_empty {
            let cause = "no row is left to write, and the game refuses a CDT file without one";
            return Err(
                Error::invalid(codes::NO_ROWS, cause).remedy("widen the filter, or choose another format")
            );
        }
        let is_whole = end.as_ref().is_some_and(|end| end.rows == blocks.closed.rows);
        let payload = if is_whole { meta.payload().to_vec() } else { meta.payload_for(blocks.closed) };
        let mut packer = Packer::new(settings.level);
        let start = packer.start_file(&mut out, meta.version, &payload)?;
        let (mut spool, footer, offset) = blocks.finish(start)?;
        spool.rewind()?;
        io::copy(&mut io::BufReader::with_capacity(1 << 18, spool), &mut out)?;
        let payload = match end.and_then(|end| end.footer) {
            Some(pattern) => {
                footer.payload_like(&pattern).ok_or_else(|| bad_hint("the footer lacks its index"))?
            }
            None => footer.usual_payload(&meta),
        };
        packer.end_file(&mut out, meta.version, &with_clock(&payload, clock.as_ref()), offset)
    }
}

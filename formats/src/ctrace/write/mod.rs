//! The sink: fills blocks with events, and puts the file together once the schema is final.

mod plans;
mod settings;
mod spool;

use std::{io::Write, sync::Arc};

use tracebridge_core::{
    Batch, Capacity, Error, Fit, Head, Report, Result, Seal, Sink, WriteContext, codes,
    model::{Mark, MarkKind, Schema},
};

pub use self::{plans::holds_class, settings::OPTIONS};
use self::{
    plans::{BEFORE_ARGUMENTS, EventEncoder, Plans, fill_in_size},
    settings::{BLOCK_SIZE, LARGEST_BLOCK_SIZE, Settings},
    spool::{Block, Queue, Spool},
};
use super::{
    NAME, fixture,
    layout::{COMPRESSED, HAS_INDEX, HAS_SCHEMA, Header, MOST_ARGUMENT_BYTES, VERSION_1_0, cannot_hold},
    mapping::{self, TraceHint},
    tables::Tables,
};
use crate::shared::encoding::{Container, Encoding};

/// What every lowered event leaves free, so that the origin record can keep up with the events.
const ROOM_FOR_ORIGIN: usize = 16 << 10;

pub fn fit(schema: &Schema, context: &WriteContext) -> Result<Fit> {
    let settings = Settings::new(&context.options)?;
    let changes_index = schema.traces().iter().any(|trace| {
        let hint = trace.hints.get::<TraceHint>(NAME).ok().flatten().unwrap_or_default();
        settings.index == Some(hint.no_index)
    });
    if schema.is_native_to(NAME) && Plans::new(&fixture::with_hints(schema, context), true).is_ok() {
        return Ok(match settings.block_size {
            size if changes_index => Fit::Reindexed { keeps_boundaries: size.is_none() },
            Some(_) => Fit::Repacked,
            None => Fit::Exact,
        });
    }
    let mut capacity = Capacity::default();
    (capacity.fields, capacity.event_bytes) = (u8::MAX.into(), MOST_ARGUMENT_BYTES - ROOM_FOR_ORIGIN);
    if schema.traces().iter().any(|trace| matches!(trace.hints.get::<TraceHint>(NAME), Ok(Some(_)))) {
        capacity.own_context = mapping::CONTEXT;
    }
    Ok(Fit::Lowered(capacity))
}

pub struct Writer {
    out: Box<dyn Write + Send>,
    settings: Settings,
    hint: TraceHint,
    report: Report,
    plans: Plans,
    encoding: Encoding<EventEncoder, Blocks>,
    has_origin: bool,
}

/// Gathers encoded events into blocks.
struct Blocks {
    settings: Settings,
    open: Block,
    /// The size at which a block ends without a mark.
    block_size: usize,
    spool: Spool,
    /// The part of the origin record that no event has taken yet.
    record: Queue,
}

impl Writer {
    pub fn new(
        out: Box<dyn Write + Send>,
        schema: &Schema,
        fit: &Fit,
        context: &WriteContext,
    ) -> Result<Self> {
        let settings = Settings::new(&context.options)?;
        let is_native = !matches!(fit, Fit::Lowered(_));
        let native = schema.traces().first().filter(|_| is_native);
        let mut plans = Plans::new(&fixture::with_hints(schema, context), is_native)?;
        Arc::make_mut(&mut plans.encoder).is_unsized = settings.version == VERSION_1_0;
        let blocks = Blocks {
            settings,
            open: Block::default(),
            block_size: settings.block_size.unwrap_or(BLOCK_SIZE),
            spool: Spool::new(settings.level, context),
            record: Queue::new(&context.temp_dir),
        };
        Ok(Self {
            out,
            settings,
            hint: native.map(|trace| mapping::tables_of(trace)).transpose()?.unwrap_or_default().1,
            report: context.report.clone(),
            plans,
            encoding: Encoding::new(blocks, context.threads),
            has_origin: context.has_origin,
        })
    }

    fn end_events(&mut self, schema: &Schema) -> Result<()> {
        self.plans.catch_up(schema)?;
        self.encoding.drain()?;
        let Blocks { open, spool, .. } = &mut self.encoding.container;
        spool.add(open)?;
        spool.drain()
    }

    fn write_file(&mut self) -> Result<()> {
        let Blocks { spool, record, .. } = &mut self.encoding.container;
        let is_bare = self.plans.tables == Tables::default() && !self.has_origin;
        let has_schema = !(is_bare && self.hint.no_schema);
        let has_index = self.settings.index.unwrap_or(!self.hint.no_index);
        let flags =
            [(self.settings.level.is_some(), COMPRESSED), (has_index, HAS_INDEX), (has_schema, HAS_SCHEMA)];
        let flags = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum();
        let mut header = Header { version: self.settings.version, flags, ..Header::default() };
        // Chronon writes only the header for a run without events.
        if is_bare && spool.blocks.len() == 0 && self.hint.created == 0 {
            return Ok(self.out.write_all(&header.to_bytes())?);
        }
        let digits = 2 * record.len();
        let mut before = Vec::new();
        let mut after = Vec::new();
        let mut footer = Vec::new();
        let mut first_block = Header::SIZE as u64;
        if has_schema {
            (before, after) = self.plans.tables.build(self.has_origin.then_some(digits))?;
            (header.schema_offset, header.schema_size) =
                (first_block, (before.len() + after.len()) as u64 + digits);
            first_block += header.schema_size;
            header.first_block = first_block;
        }
        if has_index {
            spool.index.created = self.hint.created;
            footer = spool.index.build(first_block)?;
            (header.footer_offset, header.footer_size) =
                (first_block + spool.blocks.len(), footer.len() as u64);
        }
        self.out.write_all(&[header.to_bytes(), before].concat())?;
        while record.len() > 0 {
            let mut piece = Vec::new();
            record.pop(1 << 20, &mut piece)?;
            self.out.write_all(hex::encode(piece).as_bytes())?;
        }
        self.out.write_all(&after)?;
        spool.blocks.pop(u64::MAX, &mut self.out)?;
        Ok(self.out.write_all(&footer)?)
    }
}

impl Container for Blocks {
    #[inline]
    fn put_event(&mut self, head: Head, bytes: &[u8]) -> Result<()> {
        let out = &mut self.open.plain;
        let start = out.len();
        out.extend_from_slice(bytes);
        if self.record.len() > 0 && self.settings.version != VERSION_1_0 {
            self.record.pop((BEFORE_ARGUMENTS + MOST_ARGUMENT_BYTES - bytes.len()) as u64, out)?;
            fill_in_size(&mut out[start..])?;
        }
        self.open.header.count_event(head.time.unwrap_or(0));
        if out.len() >= self.block_size { self.spool.add(&mut self.open) } else { Ok(()) }
    }

    fn put_mark(&mut self, mark: &Mark) -> Result<()> {
        match mark.kind {
            MarkKind::Boundary if self.settings.block_size.is_none() => {
                self.block_size = LARGEST_BLOCK_SIZE;
                self.spool.add(&mut self.open)
            }
            MarkKind::Boundary | MarkKind::Gap => Ok(()),
            _ => cannot_hold("a mark that is not the start of a block"),
        }
    }

    fn put_origin(&mut self, record: &[u8]) -> Result<()> {
        Ok(self.record.push(record)?)
    }

    /// The place is the number of a block.
    fn bookmark(&mut self) -> Result<Option<u64>> {
        if self.record.len() > 0 || self.settings.block_size.is_some() {
            return Ok(None);
        }
        self.spool.add(&mut self.open)?;
        Ok(Some(self.spool.submitted))
    }
}

impl Sink for Writer {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.plans.catch_up(batch.schema())?;
        self.encoding.write(batch, &self.plans.encoder)
    }

    fn write_origin(&mut self, record: &[u8]) -> Result<()> {
        self.encoding.write_origin(record)
    }

    fn bookmark(&mut self) -> Result<()> {
        self.encoding.bookmark();
        Ok(())
    }

    fn bookmarks(&self) -> Vec<Option<u64>> {
        self.encoding.bookmarks.clone()
    }

    fn seal(&mut self, schema: &Arc<Schema>) -> Result<Seal> {
        self.end_events(schema)?;
        let mut seal = self.plans.tables.seal();
        seal += self.encoding.container.spool.seal;
        Ok(seal)
    }

    fn metadata_seal(&self) -> Option<Seal> {
        Some(self.plans.tables.seal())
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        self.end_events(schema)?;
        let nameless = self.plans.nameless_streams();
        if nameless > 0 && !self.has_origin {
            let cause =
                format!("the last {nameless} streams share one unit, because a unit's id has 16 bits");
            self.report.warn(
                Error::invalid(codes::SHARED_UNIT, cause).remedy("leave out --plain to keep them apart"),
            );
        }
        self.write_file()?;
        Ok(self.out.flush()?)
    }
}

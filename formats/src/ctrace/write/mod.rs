//! The sink: fills blocks with events, and puts the file together once the schema is final.

mod plans;
mod settings;
mod spool;

use std::{io::Write, sync::Arc};

use tracebridge_core::{
    Batch, Capacity, Entry, Error, Event, Fit, Report, Result, Seal, Sink, WriteContext, codes,
    model::{Mark, MarkKind, Schema},
};

pub use self::settings::OPTIONS;
use self::{
    plans::Plans,
    settings::{BLOCK_SIZE, LARGEST_BLOCK_SIZE, Settings},
    spool::{Block, Queue, Spool},
};
use super::{
    NAME, fixture,
    layout::{
        COMPRESSED, HAS_INDEX, HAS_SCHEMA, Header, MOST_ARGUMENT_BYTES, Record, VERSION_1_0, cannot_hold,
    },
    mapping::{self, TraceHint},
    tables::Tables,
};

/// What every lowered event leaves free, so that the origin record can keep up with the events.
const ROOM_FOR_ORIGIN: usize = 16 << 10;

pub fn fit(schema: &Schema, context: &WriteContext) -> Result<Fit> {
    let settings = Settings::new(&context.options)?;
    if schema.is_native_to(NAME) && Plans::new(&fixture::with_hints(schema, context), true).is_ok() {
        return Ok(if settings.block_size.is_some() { Fit::Repacked } else { Fit::Exact });
    }
    let mut capacity = Capacity::default();
    (capacity.fields, capacity.event_bytes) = (u8::MAX.into(), MOST_ARGUMENT_BYTES - ROOM_FOR_ORIGIN);
    Ok(Fit::Lowered(capacity))
}

pub struct Writer {
    out: Box<dyn Write + Send>,
    settings: Settings,
    hint: TraceHint,
    report: Report,
    plans: Plans,
    block: Block,
    /// The size at which a block ends without a mark.
    block_size: usize,
    spool: Spool,
    has_origin: bool,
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
        let (settings, is_native) = (Settings::new(&context.options)?, !matches!(fit, Fit::Lowered(_)));
        let native = schema.traces().first().filter(|_| is_native);
        Ok(Self {
            out,
            settings,
            hint: native.map(|trace| mapping::tables_of(trace)).transpose()?.unwrap_or_default().1,
            report: context.report.clone(),
            plans: Plans::new(&fixture::with_hints(schema, context), is_native)?,
            block: Block::default(),
            block_size: settings.block_size.unwrap_or(BLOCK_SIZE),
            spool: Spool::new(settings.level, context),
            has_origin: context.has_origin,
            record: Queue::new(&context.temp_dir),
        })
    }

    #[inline]
    fn write_event(&mut self, event: Event<'_>) -> Result<()> {
        let (Some(cycle), None) = (event.head.time, event.head.end) else {
            return cannot_hold("an event with an end, or without a time");
        };
        let out = &mut self.block.plain;
        if self.settings.version == VERSION_1_0 {
            if !self.plans.encode(event, cycle, out)? {
                let cause =
                    format!("version 1.0 cannot hold the event at cycle {cycle}, whose types are unknown");
                return Err(Error::unsupported(cause).remedy("leave out -O version=1.0"));
            }
        } else {
            let size_at = out.len();
            out.extend_from_slice(&[0; 2]);
            self.plans.encode(event, cycle, out)?;
            let args_at = size_at + 2 + Record::SIZE;
            let Some(room) = MOST_ARGUMENT_BYTES.checked_sub(out.len() - args_at) else {
                return cannot_hold(&format!("arguments of {} bytes", out.len() - args_at));
            };
            if self.record.len() > 0 {
                self.record.pop(room as u64, out)?;
            }
            let size = (out.len() - args_at) as u16;
            out[size_at..size_at + 2].copy_from_slice(&size.to_le_bytes());
        }
        self.block.header.count_event(cycle);
        if out.len() >= self.block_size { self.spool.add(&mut self.block) } else { Ok(()) }
    }

    fn write_mark(&mut self, mark: &Mark) -> Result<()> {
        match mark.kind {
            MarkKind::Boundary if self.settings.block_size.is_none() => {
                self.block_size = LARGEST_BLOCK_SIZE;
                self.spool.add(&mut self.block)
            }
            MarkKind::Boundary | MarkKind::Gap => Ok(()),
            _ => cannot_hold("a mark that is not the start of a block"),
        }
    }

    fn end_events(&mut self, schema: &Schema) -> Result<()> {
        self.plans.catch_up(schema)?;
        self.spool.add(&mut self.block)?;
        self.spool.drain()
    }

    fn write_file(&mut self) -> Result<()> {
        let is_bare = self.plans.tables == Tables::default() && !self.has_origin;
        let (has_schema, has_index) = (!(is_bare && self.hint.no_schema), !self.hint.no_index);
        let flags =
            [(self.settings.level.is_some(), COMPRESSED), (has_index, HAS_INDEX), (has_schema, HAS_SCHEMA)];
        let flags = flags.iter().filter(|(is_set, _)| *is_set).map(|(_, flag)| flag).sum();
        let mut header = Header { version: self.settings.version, flags, ..Header::default() };
        // Chronon writes only the header for a run without events.
        if is_bare && self.spool.blocks.len() == 0 && self.hint.created == 0 {
            return Ok(self.out.write_all(&header.to_bytes())?);
        }
        let digits = 2 * self.record.len();
        let (mut before, mut after, mut footer) = Default::default();
        let mut first_block = Header::SIZE as u64;
        if has_schema {
            (before, after) = self.plans.tables.build(self.has_origin.then_some(digits))?;
            (header.schema_offset, header.schema_size) =
                (first_block, (before.len() + after.len()) as u64 + digits);
            first_block += header.schema_size;
            header.first_block = first_block;
        }
        if has_index {
            self.spool.index.created = self.hint.created;
            footer = self.spool.index.build(first_block)?;
            (header.footer_offset, header.footer_size) =
                (first_block + self.spool.blocks.len(), footer.len() as u64);
        }
        self.out.write_all(&[header.to_bytes(), before].concat())?;
        while self.record.len() > 0 {
            let mut piece = Vec::new();
            self.record.pop(1 << 20, &mut piece)?;
            self.out.write_all(hex::encode(piece).as_bytes())?;
        }
        self.out.write_all(&after)?;
        self.spool.blocks.pop(u64::MAX, &mut self.out)?;
        Ok(self.out.write_all(&footer)?)
    }
}

impl Sink for Writer {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.plans.catch_up(batch.schema())?;
        batch.entries().try_for_each(|entry| match entry {
            Entry::Event(event) => self.write_event(event),
            Entry::Mark(mark) => self.write_mark(mark),
        })
    }

    fn write_origin(&mut self, record: &[u8]) -> Result<()> {
        Ok(self.record.push(record)?)
    }

    fn seal(&mut self, schema: &Arc<Schema>) -> Result<Seal> {
        self.end_events(schema)?;
        let mut seal = self.plans.tables.seal();
        seal += self.spool.seal;
        Ok(seal)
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

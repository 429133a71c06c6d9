//! The sink for a foreign trace: rows in which nothing happens, each with many events.

use std::{
    fs::File,
    io::{self, Seek, Write},
    sync::Arc,
};

use rmp::Marker;
use tracebridge_core::{
    Batch, Error, Event, Head, Result, Seal, Sink, UniqueNames, WriteContext,
    dynamic::{spell_signed, spell_unsigned},
    model::{Class, Field, Mark, Schema},
    short::{ANY, Fragment, ShortText},
    temp_file, values,
};

use super::{
    Settings, USUAL_CHUNK_ROWS,
    chunks::{Blocks, Packer},
};
use crate::cdt::{
    block::{self, TICK_INDEX},
    foreign::{self, Config, END_KEY, EVENTS, FIELDS_KEY, NAME_KEY, ORIGIN, STREAM_KEY, Scalar, TIME_KEY},
    meta::Meta,
    msgpack::{self, Put, Token},
    schemas::RowSchema,
};
use crate::shared::encoding::{Container, Encoder, Encoding};

/// A row is closed at this many events, or once they take this many bytes.
const ROW_EVENTS: u16 = 1024;
const ROW_BYTES: usize = 128 << 10;
/// A block is closed once its rows, or its piece of the origin record, take this many bytes.
const BLOCK_BYTES: usize = 1 << 20;

/// The MessagePack that all events of a class share.
struct Plan {
    /// From the key `name` to the key `time`.
    opening: Fragment,
    /// Each key, and the type of its value.
    fields: Vec<(Fragment, Scalar)>,
}

impl Plan {
    fn new(class: &Class) -> Result<Self> {
        let mut names = UniqueNames::default();
        let field = |(_, field): (_, &Field)| {
            let unlowered = || Error::unsupported(format!("the field `{}` has not been lowered", field.name));
            Ok((
                Fragment::new(spell_text(&names.claim(&field.name))),
                Scalar::of(&field.ty).ok_or_else(unlowered)?,
            ))
        };
        let fields = class.fields().map(field).collect::<Result<_>>()?;
        Ok(Self { opening: Fragment::new([NAME_KEY, &spell_text(&class.name), TIME_KEY].concat()), fields })
    }

    /// `stream` runs from the key `stream` to the key `fields`.
    #[inline(always)]
    fn write(&self, event: Event<'_>, stream: &Fragment, out: &mut Vec<u8>) {
        out.push(Marker::FixMap(4 + u8::from(event.head.end.is_some())).to_u8());
        self.opening.put_before(out, |room| match event.head.time {
            Some(time) => spell_unsigned(room, time),
            None => {
                room[0] = Marker::Null.to_u8();
                1
            }
        });
        if let Some(end) = event.head.end {
            out.extend_from_slice(END_KEY);
            out.put(Token::Unsigned(end));
        }
        stream.put(out);
        out.put(Token::Map(self.fields.len() as u32));
        let mut values = event.cursor();
        for (key, scalar) in &self.fields {
            match scalar {
                Scalar::Unsigned => key.put_before(out, |room| spell_unsigned(room, values.word())),
                Scalar::Signed => key.put_before(out, |room| spell_signed(room, values.word() as i64)),
                Scalar::Text if let Some(text) = values.short_text(ANY) => key
                    .put_before::<{ 1 + ShortText::LONGEST }>(out, |room| {
                        room[0] = Marker::FixStr(text.length() as u8).to_u8();
                        1 + text.copy_to(&mut room[1..])
                    }),
                Scalar::Text => put_entry(out, key, Token::Text(values.bytes())),
                Scalar::Bool => put_entry(out, key, Token::Bool(values.word() != 0)),
                Scalar::Single => put_entry(out, key, narrowest_float(values.word())),
                Scalar::Double => put_entry(out, key, Token::Double(values.word())),
            }
        }
    }
}

#[inline(always)]
fn put_entry(out: &mut Vec<u8>, key: &Fragment, value: Token<'_>) {
    key.put(out);
    out.put(value);
}

fn narrowest_float(word: u64) -> Token<'static> {
    let bits = values::narrow(word);
    if values::widen(bits) == word { Token::Single(bits) } else { Token::Double(word) }
}

fn spell_text(text: &str) -> Vec<u8> {
    msgpack::spell(&[Token::Text(text.as_bytes())])
}

/// What a row holds between its tick and its events, and how many entries that is.
fn neutral_entries(schema: RowSchema) -> (Vec<u8>, u32) {
    let row = schema.neutral_row();
    let entries = row.as_object().into_iter().flatten();
    let entries: Vec<_> =
        entries.map(|(key, value)| [spell_text(key), msgpack::serialize(value)].concat()).collect();
    (entries.concat(), entries.len() as u32)
}

pub struct EventSink {
    meta: Meta,
    packer: Packer,
    encoder: Arc<EventEncoder>,
    encoding: Encoding<EventEncoder, Rows>,
    start: Start,
}

/// How the file begins.
enum Start {
    /// META is written, and the first TICK chunk lies at this offset.
    Written(u64),
    /// META has to state the range of ticks, so the chunks wait in the file until that is known.
    Waiting(File, Box<dyn Write + Send>),
}

#[derive(Clone, Default)]
struct EventEncoder {
    plans: Vec<Arc<Plan>>,
    /// By stream: from the key `stream` to the key `fields`.
    streams: Vec<Arc<Fragment>>,
}

/// Gathers encoded events into rows, and those into blocks.
struct Rows {
    blocks: Blocks<Box<dyn Write + Send>>,
    block_rows: u64,
    neutral_entries: Vec<u8>,
    row_keys: u32,
    /// The events of the open row, and their number.
    events: Vec<u8>,
    event_count: u16,
    /// The bytes of the origin record that no block holds yet.
    origin: Vec<u8>,
    seal: Seal,
}

impl EventSink {
    pub fn new(
        mut out: Box<dyn Write + Send>,
        schema: &Schema,
        settings: Settings,
        context: &WriteContext,
    ) -> Result<Self> {
        let clock = schema.clocks().first().map(|clock| (**clock).clone());
        let row_schema = settings.schema.unwrap_or_default();
        let meta = Config::new(clock, context.has_origin).meta(row_schema);
        let mut packer = Packer::new(settings.level);
        let start = if row_schema == RowSchema::Twelve {
            let spool = temp_file(&context.temp_dir)?;
            Start::Waiting(spool.try_clone()?, std::mem::replace(&mut out, Box::new(spool)))
        } else {
            Start::Written(packer.start_file(&mut out, meta.version, meta.payload())?)
        };
        let (neutral_entries, neutral_keys) = neutral_entries(row_schema);
        let rows = Rows {
            blocks: Blocks::new(out, settings.level, context),
            block_rows: settings.chunk_rows.unwrap_or(USUAL_CHUNK_ROWS),
            neutral_entries,
            // With the tick and the events.
            row_keys: neutral_keys + 2,
            events: Vec::new(),
            event_count: 0,
            origin: Vec::new(),
            seal: Seal::default(),
        };
        Ok(Self {
            meta,
            packer,
            encoder: Arc::default(),
            encoding: Encoding::new(rows, context.threads),
            start,
        })
    }

    fn learn(&mut self, schema: &Schema) -> Result<()> {
        for class in schema.classes().iter().skip(self.encoder.plans.len()) {
            Arc::make_mut(&mut self.encoder).plans.push(Arc::new(Plan::new(class)?));
        }
        for stream in schema.streams().iter().skip(self.encoder.streams.len()) {
            let spelled = [STREAM_KEY, &spell_text(&stream.name), FIELDS_KEY].concat();
            Arc::make_mut(&mut self.encoder).streams.push(Arc::new(Fragment::new(spelled)));
        }
        Ok(())
    }
}

impl Encoder for EventEncoder {
    #[inline]
    fn encode(&self, event: Event<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.plans[event.head.class.index()].write(event, &self.streams[event.head.stream.index()], out);
        Ok(())
    }
}

impl Rows {
    fn close_row(&mut self) -> Result<()> {
        let tick = i32::try_from(self.blocks.closed.rows + self.blocks.open.rows)
            .map_err(|_| Error::unsupported("the trace needs more rows than CDT can number"))?;
        let row = &mut self.blocks.rows;
        row.put(Token::Map(self.row_keys));
        row.put_text(TICK_INDEX);
        row.put(Token::Signed(tick.into()));
        row.extend_from_slice(&self.neutral_entries);
        row.put_text(EVENTS);
        row.put(Token::Array(std::mem::take(&mut self.event_count).into()));
        row.extend_from_slice(&self.events);
        self.seal += foreign::seal_of(tick, &self.events);
        self.events.clear();
        self.blocks.open.add_row(tick);
        Ok(())
    }

    fn close_block(&mut self) -> Result<()> {
        let piece = (!self.origin.is_empty()).then_some((ORIGIN, Token::Blob(&self.origin)));
        let frame = block::usual_frame(self.blocks.open.ends, piece);
        self.origin.clear();
        self.blocks.close(Some(&frame))
    }

    /// Closes what is open. A file without events gets an empty row, as the game wants one.
    fn close_all(&mut self) -> Result<()> {
        if self.event_count > 0 || self.blocks.closed.rows + self.blocks.open.rows == 0 {
            self.close_row()?;
        }
        if self.blocks.open.rows > 0 { self.close_block() } else { Ok(()) }
    }
}

impl Container for Rows {
    #[inline]
    fn put_event(&mut self, _head: Head, bytes: &[u8]) -> Result<()> {
        self.events.extend_from_slice(bytes);
        self.event_count += 1;
        if self.event_count == ROW_EVENTS || self.events.len() >= ROW_BYTES {
            self.close_row()?;
            if self.blocks.open.rows >= self.block_rows || self.blocks.rows.len() >= BLOCK_BYTES {
                self.close_block()?;
            }
        }
        Ok(())
    }

    /// A lowered trace has none.
    fn put_mark(&mut self, _mark: &Mark) -> Result<()> {
        Ok(())
    }

    /// The place is the number of a TICK chunk.
    fn bookmark(&mut self) -> Result<Option<u64>> {
        self.close_all()?;
        Ok(self.origin.is_empty().then_some(self.blocks.count))
    }

    fn put_origin(&mut self, mut record: &[u8]) -> Result<()> {
        while let Some((piece, rest)) = record.split_at_checked(BLOCK_BYTES - self.origin.len()) {
            self.origin.extend_from_slice(piece);
            self.close_row()?;
            self.close_block()?;
            record = rest;
        }
        self.origin.extend_from_slice(record);
        Ok(())
    }
}

impl Sink for EventSink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.learn(batch.schema())?;
        self.encoding.write(batch, &self.encoder)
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

    fn seal(&mut self, _schema: &Arc<Schema>) -> Result<Seal> {
        self.encoding.drain()?;
        self.encoding.container.close_all()?;
        Ok(self.encoding.container.seal)
    }

    fn metadata_seal(&self) -> Option<Seal> {
        Some(self.meta.seal())
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        self.seal(schema)?;
        let Self { meta, mut packer, encoding, start, .. } = *self;
        let Rows { blocks, origin, .. } = encoding.container;
        let (mut out, footer, offset) = match start {
            Start::Written(offset) => blocks.finish(offset)?,
            Start::Waiting(mut spool, mut out) => {
                let start = packer.start_file(&mut out, meta.version, &meta.payload_for(blocks.closed))?;
                let (_, footer, offset) = blocks.finish(start)?;
                spool.rewind()?;
                io::copy(&mut io::BufReader::with_capacity(1 << 18, spool), &mut out)?;
                (out, footer, offset)
            }
        };
        let mut payload = footer.usual_payload(&meta);
        if !origin.is_empty() {
            // The footer has few enough keys for their count to lie in its first byte.
            payload[0] += 1;
            payload.put_text(ORIGIN);
            payload.put(Token::Blob(&origin));
        }
        packer.end_file(&mut out, meta.version, &payload, offset)
    }
}

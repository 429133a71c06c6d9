//! The source of the foreign events that a file carries.
//!
//! Workers decode whole blocks. They number the outlines that they meet (an event without its
//! times and values), and the reading thread turns those into classes and streams, in file order.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Head, Limit, Result, Seal, Section, Source,
    model::{Class, ClassId, ClockId, Field, Mark, Schema, Stream, StreamId, Trace},
    short::{self, Fragment, ShortText},
    values::{self, PutValues},
};

use super::{
    Opened,
    walk::{Block, Content, Step, Walk},
};
use crate::cdt::{
    NAME,
    block::{self, Tally},
    foreign::{self, Config, END_KEY, EVENTS, FIELDS_KEY, NAME_KEY, ORIGIN, STREAM_KEY, Scalar, TIME_KEY},
    msgpack::{self, Fault, Reader, Token},
    record::Record,
};

impl Scalar {
    /// Appends the next value, and returns its type.
    #[inline(always)]
    fn decode(reader: &mut Reader<'_>, out: &mut Vec<u8>) -> Option<Self> {
        let start = reader.rest();
        let (word, scalar) = match reader.token()? {
            Token::Bool(value) => (value.into(), Self::Bool),
            Token::Unsigned(number) => (number, Self::Unsigned),
            Token::Signed(number) => (number as u64, Self::Signed),
            Token::Single(bits) => (values::widen(bits), Self::Single),
            Token::Double(bits) => (bits, Self::Double),
            Token::Text(text) => {
                let header = start.len() - reader.rest().len() - text.len();
                match ShortText::at(&start[header..], text.len()) {
                    Some(text) => text.put_value(out),
                    None => out.put_bytes(text),
                }
                return Some(Self::Text);
            }
            _ => return None,
        };
        out.put_word(word);
        Some(scalar)
    }
}

/// The name of an event, and the key and type of each field. Keys are still MessagePack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Outline<B> {
    name: B,
    fields: Vec<(B, Scalar)>,
}

impl<'a> Outline<&'a [u8]> {
    /// Appends the values of the next `count` fields, and returns their outline.
    fn learn(name: &'a [u8], count: u32, reader: &mut Reader<'a>, out: &mut Vec<u8>) -> Option<Self> {
        let field = |_| {
            let key = reader.value(0).ok().filter(|key| msgpack::text(key).is_some())?;
            Some((key, Scalar::decode(reader, out)?))
        };
        Some(Self { name, fields: (0..count).map(field).collect::<Option<_>>()? })
    }

    fn to_owned(&self) -> Outline<Box<[u8]>> {
        let fields = self.fields.iter().map(|&(key, scalar)| (key.into(), scalar)).collect();
        Outline { name: self.name.into(), fields }
    }
}

impl Outline<Box<[u8]>> {
    fn to_class(&self) -> Class {
        let field = |(key, scalar): &(Box<[u8]>, Scalar)| {
            Field::new(String::from_utf8_lossy(msgpack::text(key).unwrap_or_default()), scalar.to_type())
        };
        Class::new(String::from_utf8_lossy(&self.name), self.fields.iter().map(field).collect())
    }
}

/// The fields of an outline, ready to be compared with those of an event.
struct Expected(Vec<(Fragment, Scalar)>);

impl Expected {
    fn of(outline: &Outline<&[u8]>) -> Self {
        Self(outline.fields.iter().map(|&(key, scalar)| (Fragment::new(key), scalar)).collect())
    }

    /// Appends the values of the next `count` fields, as far as they are these.
    #[inline(always)]
    fn decode<'r>(&self, count: u32, mut reader: Reader<'r>, out: &mut Vec<u8>) -> Option<Reader<'r>> {
        (self.0.len() == count as usize).then_some(())?;
        for (key, scalar) in &self.0 {
            (reader.eat_fragment(key) && Scalar::decode(&mut reader, out)? == *scalar).then_some(())?;
        }
        Some(reader)
    }
}

/// A number for each of some names.
struct Names<'a> {
    all: FxHashMap<&'a [u8], u32>,
    /// The latest name for each [`Names::slot`], which spares most events the look-up.
    recent: [Option<(&'a [u8], u32)>; 64],
}

impl Default for Names<'_> {
    fn default() -> Self {
        Self { all: FxHashMap::default(), recent: [None; _] }
    }
}

impl<'a> Names<'a> {
    #[inline(always)]
    fn get(&mut self, name: &'a [u8]) -> Option<u32> {
        let slot = self.slot(name);
        match self.recent[slot] {
            Some((recent, number)) if short::same(recent, name) => Some(number),
            _ => self.all.get(name).copied().inspect(|&number| self.recent[slot] = Some((name, number))),
        }
    }

    fn set(&mut self, name: &'a [u8], number: u32) {
        self.all.insert(name, number);
        self.recent[self.slot(name)] = Some((name, number));
    }

    /// Names mostly differ in their length or their end.
    #[inline(always)]
    fn slot(&self, name: &[u8]) -> usize {
        (5 * name.len() + usize::from(name.last().copied().unwrap_or(0))) % self.recent.len()
    }
}

/// Numbers the outlines and the streams of one block as it decodes the events.
#[derive(Default)]
struct Decoder<'a> {
    outlines: Vec<Outline<&'a [u8]>>,
    expected: Vec<Expected>,
    outline_ids: FxHashMap<Outline<&'a [u8]>, u32>,
    /// For each name, the outline that it had last.
    latest: Names<'a>,
    streams: Vec<&'a [u8]>,
    stream_ids: Names<'a>,
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    fn event(&mut self, mut reader: Reader<'a>, batch: &mut Batch) -> Option<Reader<'a>> {
        let Token::Map(keys @ (4 | 5)) = reader.token()? else { return None };
        let Token::Text(name) = after(&mut reader, NAME_KEY)? else { return None };
        let time = time_after(&mut reader, TIME_KEY)?;
        let end = if keys == 5 { time_after(&mut reader, END_KEY)? } else { None };
        let Token::Text(stream) = after(&mut reader, STREAM_KEY)? else { return None };
        let Token::Map(count) = after(&mut reader, FIELDS_KEY)? else { return None };
        let (outline, reader) = self.fields(name, count, reader, batch)?;
        let stream = self.stream_ids.get(stream).unwrap_or_else(|| {
            self.stream_ids.set(stream, self.streams.len() as u32);
            push(&mut self.streams, stream)
        });
        batch.commit(Head::new(ClassId(outline), StreamId(stream), time).until(end));
        Some(reader)
    }

    #[inline(always)]
    fn fields(
        &mut self,
        name: &'a [u8],
        count: u32,
        mut reader: Reader<'a>,
        batch: &mut Batch,
    ) -> Option<(u32, Reader<'a>)> {
        if let Some(id) = self.latest.get(name)
            && let Some(rest) = self.expected[id as usize].decode(count, reader, batch.values_mut())
        {
            return Some((id, rest));
        }
        batch.rollback();
        let outline = Outline::learn(name, count, &mut reader, batch.values_mut())?;
        let add = |outline: &Outline<_>| {
            self.expected.push(Expected::of(outline));
            push(&mut self.outlines, outline.clone())
        };
        let id = *self.outline_ids.entry(outline).or_insert_with_key(add);
        self.latest.set(name, id);
        Some((id, reader))
    }
}

#[inline(always)]
fn after<'a>(reader: &mut Reader<'a>, key: &[u8]) -> Option<Token<'a>> {
    if reader.eat(key) { reader.token() } else { None }
}

#[inline(always)]
fn time_after(reader: &mut Reader<'_>, key: &[u8]) -> Option<Option<u64>> {
    match after(reader, key)? {
        Token::Unsigned(time) => Some(Some(time)),
        Token::Nil => Some(None),
        _ => None,
    }
}

fn push<T>(items: &mut Vec<T>, item: T) -> u32 {
    items.push(item);
    items.len() as u32 - 1
}

/// The events of one block. Their ids point into `outlines` and `streams`.
#[derive(Default)]
struct Events {
    batch: Batch,
    outlines: Vec<Outline<Box<[u8]>>>,
    streams: Vec<Box<[u8]>>,
    frame: Vec<u8>,
    seal: Seal,
}

impl Events {
    /// Decodes the events of the next row, and returns its tick.
    fn row<'a>(
        &mut self,
        decoder: &mut Decoder<'a>,
        reader: &mut Reader<'a>,
        depth: u32,
    ) -> Result<i32, Fault> {
        const LACKING: &str = "foreign events as tracebridge writes them (--as-stored reads the rows)";
        let (tick, mut has_events) = (block::tick_of(reader.rest(), depth)?, false);
        for _ in 0..reader.map(LACKING)? {
            if !reader.is_key(EVENTS, depth)? {
                reader.value(depth)?;
                continue;
            }
            let (count, start) = (reader.array(LACKING)?, *reader);
            let rest = (0..count).try_fold(start, |reader, _| decoder.event(reader, &mut self.batch));
            *reader = rest.ok_or(Fault::Lacks(LACKING))?;
            self.seal += foreign::seal_of(tick, reader.since(start));
            has_events = true;
        }
        has_events.then_some(tick).ok_or(Fault::Lacks(LACKING))
    }
}

impl Content for Events {
    fn parse(&mut self, payload: &[u8], depth: u32) -> Result<Tally, Fault> {
        let (mut decoder, mut tally) = (Decoder::default(), Tally::default());
        self.batch.clear();
        self.seal = Seal::default();
        self.frame = block::split(payload, depth, |reader| {
            self.row(&mut decoder, reader, depth).map(|tick| tally.add_row(tick))
        })?;
        self.outlines = decoder.outlines.iter().map(Outline::to_owned).collect();
        self.streams = decoder.streams.into_iter().map(Box::from).collect();
        Ok(tally)
    }
}

/// What a lost META would have said, if `block` holds foreign events. Their clock is lost with it.
pub fn config_from(block: &[u8], depth: u32) -> Option<Config> {
    let mut events = Events::default();
    events.parse(block, depth).ok().filter(|tally| tally.rows > 0)?;
    Some(Config::new(None, Record::parse(&events.frame)?.get(ORIGIN).is_some()))
}

pub struct EventSource {
    walk: Walk<Events>,
    schema: Arc<Schema>,
    clock: Option<ClockId>,
    classes: FxHashMap<Outline<Box<[u8]>>, ClassId>,
    streams: FxHashMap<Box<[u8]>, StreamId>,
    has_origin: bool,
    /// The bytes of the origin record that have been met and not yet asked for.
    origin: Vec<u8>,
    /// False if the last section is not read, from which the footer's piece of the record goes on.
    reads_to_end: bool,
    seal: Seal,
}

impl EventSource {
    pub fn new(opened: Opened, config: Config) -> Self {
        let mut schema = Schema::default();
        schema.add_trace(Trace::new(NAME));
        Self {
            walk: Walk::new(opened),
            clock: config.clock.map(|clock| schema.add_clock(clock)),
            schema: Arc::new(schema),
            classes: FxHashMap::default(),
            streams: FxHashMap::default(),
            has_origin: config.has_origin,
            origin: Vec::new(),
            reads_to_end: true,
            seal: Seal::default(),
        }
    }

    fn fill(&mut self, batch: &mut Batch) -> Result<bool> {
        loop {
            match self.walk.next()? {
                Step::Block(mut block) => {
                    let offset = block.chunk.offset;
                    self.take_events(&mut block, batch)
                        .map_err(|error| self.walk.file.locate(offset, error))?;
                    self.walk.recycle(block);
                }
                Step::Gap(bytes) => batch.push_mark(Mark::gap(None, bytes)),
                Step::Footer(_, payload) => {
                    if self.reads_to_end {
                        self.take_origin(&payload);
                    }
                    continue;
                }
                Step::End => return Ok(false),
            }
            return Ok(true);
        }
    }

    fn take_events(&mut self, Block { content, .. }: &mut Block<Events>, batch: &mut Batch) -> Result<()> {
        let (schema, clock) = (&mut self.schema, self.clock);
        let class = |outline| {
            let add = |outline: &Outline<_>| Arc::make_mut(schema).add_class(outline.to_class());
            *self.classes.entry(outline).or_insert_with_key(add)
        };
        let classes: Vec<_> = content.outlines.drain(..).map(class).collect();
        let stream = |name| {
            *self.streams.entry(name).or_insert_with_key(|name| {
                Arc::make_mut(schema).add_stream(Stream::new(String::from_utf8_lossy(name), clock))
            })
        };
        let streams: Vec<_> = content.streams.drain(..).map(stream).collect();
        let limits = &self.walk.file.context().limits;
        limits.check(Limit::Classes, self.classes.len() as u64, "the number of classes")?;
        limits.check(Limit::Streams, self.streams.len() as u64, "the number of streams")?;

        std::mem::swap(batch, &mut content.batch);
        batch.map_heads(|mut head| {
            (head.class, head.stream) = (classes[head.class.index()], streams[head.stream.index()]);
            head
        });
        self.seal += content.seal;
        self.take_origin(&content.frame);
        Ok(())
    }

    /// Keeps the piece of the origin record that a block's frame or the footer holds.
    fn take_origin(&mut self, record: &[u8]) {
        if self.has_origin {
            self.origin.extend(piece_of_origin(record).unwrap_or_default());
        }
    }
}

fn piece_of_origin(record: &[u8]) -> Option<Vec<u8>> {
    match Reader::new(Record::parse(record)?.get(ORIGIN)?).token()? {
        Token::Blob(piece) => Some(piece.to_vec()),
        _ => None,
    }
}

impl Source for EventSource {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        let filled = self.fill(batch);
        batch.set_schema(&self.schema);
        filled
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.walk.facts()
    }

    fn has_origin(&self) -> bool {
        self.has_origin
    }

    fn read_origin(&mut self, record: &mut Vec<u8>) -> Result<()> {
        record.append(&mut self.origin);
        Ok(())
    }

    fn origin_end(&mut self, _size: usize) -> Option<Vec<u8>> {
        piece_of_origin(&self.walk.read_footer()?)
    }

    fn read_only(&mut self, sections: &[Section]) -> bool {
        let is_wanted = |number| Section::any_has(sections, number);
        if !self.walk.read_only(is_wanted) {
            return false;
        }
        self.origin.clear();
        self.reads_to_end = is_wanted(u64::MAX - 1);
        true
    }

    fn metadata_seal(&self) -> Option<Seal> {
        Some(self.walk.meta.seal())
    }

    fn seal(&self) -> Seal {
        self.seal
    }
}

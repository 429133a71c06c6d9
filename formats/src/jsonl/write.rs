//! Writes a whole trace, or only its events.

use std::{
    io::{self, Write},
    sync::Arc,
};

use serde::Serialize;
use tracebridge_core::{
    Batch, Entry, Result, Sink,
    json::Style,
    model::{Schema, StreamId},
};

use super::{
    event::EventPrinter,
    layout::{Header, Item, Kind, Tally, VERSION},
};
use crate::shared::listing::{Listing, Printer};

type Stream = Box<dyn Write + Send>;

/// One readable object for each event, and nothing else.
pub(super) struct EventSink(Listing<EventPrinter, Stream>);

impl EventSink {
    pub fn new(out: Stream, threads: usize) -> Self {
        Self(Listing::new(out, EventPrinter::new(Style::Readable), (), threads))
    }
}

impl Sink for EventSink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.0.write(batch)
    }

    fn flush(&mut self) -> Result<()> {
        self.0.flush()
    }

    fn finish(self: Box<Self>, _schema: &Arc<Schema>) -> Result<()> {
        self.0.finish().map(drop)
    }
}

/// Everything, exactly.
pub(super) struct TraceSink {
    listing: Listing<TracePrinter, Tallied>,
    events: u64,
}

impl TraceSink {
    pub fn new(out: Stream, schema: &Schema, threads: usize, thinned: bool) -> Result<Self> {
        let (mut out, mut text) = (Tallied(out, Tally::default()), Vec::new());
        put_line(&mut text, &Header { kind: Kind::Tracebridge, version: VERSION, thinned });
        Declared::default().put_up_to(&mut text, Declared::all(schema), schema);
        out.write_all(&text)?;
        let printer = TracePrinter(EventPrinter::new(Style::Exact));
        Ok(Self { listing: Listing::new(out, printer, Declared::all(schema), threads), events: 0 })
    }
}

impl Sink for TraceSink {
    fn keeps_gaps(&self) -> bool {
        true
    }

    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.events += batch.len() as u64;
        self.listing.write(batch)
    }

    fn flush(&mut self) -> Result<()> {
        self.listing.flush()
    }

    fn finish(self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        let ((mut out, declared), mut text) = (self.listing.finish()?, Vec::new());
        declared.put_up_to(&mut text, Declared::all(schema), schema);
        out.write_all(&text)?;
        text.clear();
        put_line(&mut text, &out.1.end(self.events));
        out.write_all(&text)?;
        Ok(out.flush()?)
    }
}

/// Sums up the whole lines that pass through it.
struct Tallied(Stream, Tally);

impl Write for Tallied {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', text) {
            self.1.add(&text[start..end]);
            start = end + 1;
        }
        self.0.write_all(text).map(|()| text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// How much of each table of the schema the file has.
///
/// A later addition is written before the first line that needs it, not when a batch brings it,
/// so that the bytes do not depend on where batches end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Declared {
    traces: usize,
    clocks: usize,
    streams: usize,
    classes: usize,
}

impl Declared {
    fn all(schema: &Schema) -> Self {
        Self {
            traces: schema.traces().len(),
            clocks: schema.clocks().len(),
            streams: schema.streams().len(),
            classes: schema.classes().len(),
        }
    }

    /// This, and what `entry` needs.
    #[inline]
    fn with(mut self, entry: Entry<'_>, schema: &Schema) -> Self {
        let stream = match entry {
            Entry::Event(event) => {
                self.classes = self.classes.max(event.head.class.index() + 1);
                Some(event.head.stream)
            }
            Entry::Mark(mark) => mark.stream,
        };
        while stream.is_some_and(|stream| stream.index() >= self.streams) {
            let clock = schema[StreamId(self.streams as u32)].clock;
            self.clocks = self.clocks.max(clock.map_or(0, |clock| clock.index() + 1));
            self.streams += 1;
        }
        self
    }

    fn put_up_to(self, out: &mut Vec<u8>, next: Self, schema: &Schema) {
        put_items(out, Kind::Trace, &schema.traces()[..next.traces], self.traces);
        put_items(out, Kind::Clock, &schema.clocks()[..next.clocks], self.clocks);
        put_items(out, Kind::Stream, &schema.streams()[..next.streams], self.streams);
        put_items(out, Kind::Class, &schema.classes()[..next.classes], self.classes);
    }
}

fn put_items(out: &mut Vec<u8>, kind: Kind, table: &[impl Serialize], first: usize) {
    for (id, value) in table.iter().enumerate().skip(first) {
        put_line(out, &Item { kind, id: Some(id as u32), value });
    }
}

fn put_line(out: &mut Vec<u8>, line: &impl Serialize) {
    serde_json::to_writer(&mut *out, line).expect("the model has a JSON form");
    out.push(b'\n');
}

#[derive(Clone)]
struct TracePrinter(EventPrinter);

impl Printer for TracePrinter {
    type Carry = Declared;
    const UNFOLDS: bool = false;

    fn print(&mut self, out: &mut Vec<u8>, entry: Entry<'_>, schema: &Arc<Schema>, declared: &mut Declared) {
        let needed = declared.with(entry, schema);
        if needed != *declared {
            std::mem::replace(declared, needed).put_up_to(out, needed, schema);
        }
        match entry {
            Entry::Event(event) => self.0.put(out, event, schema),
            Entry::Mark(value) => put_line(out, &Item { kind: Kind::Mark, id: None, value }),
        }
    }

    fn pass_over(&self, batch: &Batch, declared: &mut Declared) {
        *declared = batch.entries().fold(*declared, |declared, entry| declared.with(entry, batch.schema()));
    }
}

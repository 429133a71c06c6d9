//! The sink: writes a Heph trace back as it was, or a lowered one as Heph's own tools want it.

use std::{io::Write, sync::Arc};

use tracebridge_core::{
    Batch, Entry, Event, Result, Seal, Sink, WriteContext,
    model::{Class, Mark, MarkKind, Role, Schema, Stream},
};

use super::{
    NAME,
    framer::Framer,
    layout::{EPOCH, EventHeader, ORIGIN_TAG, cannot_hold},
    mapping::{self, Note},
    shape::{self, Shape},
};

pub struct Writer {
    framer: Framer,
    is_native: bool,
    /// Whether the marks that hold the epochs may be missing.
    thinned: bool,
    /// By class. The self-describing class has no shape.
    shapes: Vec<Option<Shape>>,
    streams: Vec<StreamState>,
}

struct StreamState {
    id: u32,
    epoch: Option<u64>,
    /// The counter of the next event of a foreign trace.
    counter: u32,
}

/// Whether reading the file would give back the classes and streams of `schema`.
pub fn holds_exactly(schema: &Schema) -> bool {
    schema.classes().iter().all(|class| compile(class, true).is_ok())
        && schema.streams().iter().all(|stream| native_stream(schema, stream).is_ok())
}

impl Writer {
    pub fn new(
        out: Box<dyn Write + Send>,
        schema: &Schema,
        is_native: bool,
        context: &WriteContext,
    ) -> Result<Self> {
        let mut framer = Framer::new(out, !is_native || context.thinned);
        if !is_native {
            let epoch = schema.clocks().first().map_or(0, |clock| mapping::epoch_of(clock));
            if context.has_origin { framer.start_origin(epoch)? } else { framer.put_epoch(epoch, &[])? }
        }
        Ok(Self { framer, is_native, thinned: context.thinned, shapes: Vec::new(), streams: Vec::new() })
    }

    fn catch_up(&mut self, schema: &Schema) -> Result<()> {
        for class in schema.classes().iter().skip(self.shapes.len()) {
            self.shapes.push(compile(class, self.is_native)?);
        }
        for (id, stream) in (0..).zip(schema.streams()).skip(self.streams.len()) {
            let foreign = StreamState { id, epoch: None, counter: 0 };
            self.streams.push(if self.is_native { native_stream(schema, stream)? } else { foreign });
        }
        Ok(())
    }

    #[inline]
    fn write_event(&mut self, event: Event<'_>) -> Result<()> {
        let (head, mut values) = (event.head, event.cursor());
        let stream = &mut self.streams[head.stream.index()];
        let start = head.time.ok_or_else(|| cannot_hold("an event without a time"))?;
        let mut header = EventHeader {
            stream: stream.id,
            counter: stream.counter,
            substream: 0,
            start,
            end: head.end.unwrap_or(start),
        };
        stream.counter = stream.counter.wrapping_add(1);
        if self.is_native {
            head.end.ok_or_else(|| cannot_hold("an event without an end"))?;
            header.counter = values.word().try_into().map_err(|_| cannot_hold("a counter over 32 bits"))?;
            header.substream = values.word();
            // In a whole trace, the first epoch may be still to come.
            if let Some(epoch) = stream.epoch
                && self.framer.epoch().map_or(self.thinned, |current| current != epoch)
            {
                self.framer.put_epoch(epoch, &[])?;
            }
        }
        let out = self.framer.bytes_mut();
        out.extend_from_slice(&header.to_bytes());
        match &self.shapes[head.class.index()] {
            Some(shape) => shape.encode(&mut values, out)?,
            None => shape::encode_self_describing(&mut values, out)?,
        }
        self.framer.end_event()
    }

    fn write_mark(&mut self, mark: &Mark) -> Result<()> {
        match (mark.kind, mark.hints.get(NAME)?) {
            (MarkKind::Gap, _) => Ok(()),
            (MarkKind::Note, Some(Note::Epoch { nanos, extra })) => {
                if self.framer.is_empty() && extra.starts_with(ORIGIN_TAG) {
                    // Keeps the stray piece from passing for the start of a record.
                    self.framer.put_epoch(nanos, &[])?;
                }
                self.framer.put_epoch(nanos, &[&extra])
            }
            (MarkKind::Note, Some(Note::Padding { nanos, zeros })) => {
                self.framer.put_epoch(nanos, &[&vec![0; zeros.into()]])
            }
            (MarkKind::Note, Some(Note::Option { name, value })) if name != EPOCH => {
                self.framer.put_option(&name, &value)
            }
            _ => Err(cannot_hold("a mark that is not one of its options")),
        }
    }
}

impl Sink for Writer {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        self.catch_up(batch.schema())?;
        batch.entries().try_for_each(|entry| match entry {
            Entry::Event(event) => self.write_event(event),
            Entry::Mark(mark) => self.write_mark(mark),
        })
    }

    fn flush(&mut self) -> Result<()> {
        self.framer.flush()
    }

    fn write_origin(&mut self, record: &[u8]) -> Result<()> {
        self.framer.put_origin(record)
    }

    fn seal(&mut self, _schema: &Arc<Schema>) -> Result<Seal> {
        Ok(self.framer.seal())
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        if let Some(clock) = schema.clocks().first().filter(|clock| clock.unix_epoch)
            && self.framer.epoch().is_none()
        {
            self.framer.put_epoch(mapping::epoch_of(clock), &[&[0]])?;
        }
        self.framer.finish()
    }
}

fn compile(class: &Class, is_native: bool) -> Result<Option<Shape>> {
    let unfit = || cannot_hold(&format!("the event class `{}`", class.name));
    let attributes: Option<Vec<_>> =
        class.payload().iter().map(|field| Some((&field.name[..], mapping::kind_of(&field.ty)?))).collect();
    let Some(attributes) = attributes else {
        return (is_native && *class == mapping::self_describing_class()).then_some(None).ok_or_else(unfit);
    };
    let fits = if is_native {
        *class == mapping::class(&class.name, &attributes)
    } else {
        class.fields().all(|(role, _)| role == Role::Payload)
    };
    if fits { Shape::new(&class.name, &attributes).map(Some) } else { Err(unfit()) }
}

fn native_stream(schema: &Schema, stream: &Stream) -> Result<StreamState> {
    let clock = stream.clock.and_then(|clock| schema.clocks().get(clock.index()));
    let epoch = clock.filter(|clock| clock.unix_epoch).map(|clock| mapping::epoch_of(clock));
    match stream.name.parse() {
        Ok(id) if clock.is_some_and(|clock| **clock == mapping::clock(epoch)) => {
            Ok(StreamState { id, epoch, counter: 0 })
        }
        _ => Err(cannot_hold(&format!("the name or the clock of the stream `{}`", stream.name))),
    }
}

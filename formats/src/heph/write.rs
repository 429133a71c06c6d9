//! The sink: writes a Heph trace back as it was, or a lowered one as Heph's own tools want it.

use std::{io::Write, sync::Arc};

use tracebridge_core::{
    Batch, Event, Head, Result, Seal, Sink, WriteContext,
    model::{Class, Mark, MarkKind, Role, Schema, Stream},
};

use super::{
    NAME,
    framer::Framer,
    layout::{self, EPOCH, EventHeader, ORIGIN_TAG, cannot_hold},
    mapping::{self, Note},
    shape::{self, Shape},
};
use crate::shared::encoding::{Container, Encoder, Encoding};

pub struct Writer {
    encoder: Arc<PacketEncoder>,
    encoding: Encoding<PacketEncoder, File>,
}

#[derive(Clone)]
struct PacketEncoder {
    is_native: bool,
    /// By class. The self-describing class has no shape.
    shapes: Vec<Option<Arc<Shape>>>,
    /// Heph's id of each stream.
    streams: Vec<u32>,
}

struct File {
    framer: Framer,
    /// Whether the marks that hold the epochs may be missing.
    thinned: bool,
    streams: Vec<StreamState>,
}

enum StreamState {
    Native { epoch: Option<u64> },
    Foreign { next_counter: u32 },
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
        let file = File { framer, thinned: context.thinned, streams: Vec::new() };
        let encoder = Arc::new(PacketEncoder { is_native, shapes: Vec::new(), streams: Vec::new() });
        Ok(Self { encoder, encoding: Encoding::new(file, context.threads) })
    }

    fn catch_up(&mut self, schema: &Schema) -> Result<()> {
        let is_native = self.encoder.is_native;
        for class in schema.classes().iter().skip(self.encoder.shapes.len()) {
            Arc::make_mut(&mut self.encoder).shapes.push(compile(class, is_native)?.map(Arc::new));
        }
        for (number, stream) in (0..).zip(schema.streams()).skip(self.encoder.streams.len()) {
            let foreign = (number, StreamState::Foreign { next_counter: 0 });
            let (id, state) = if is_native { native_stream(schema, stream)? } else { foreign };
            Arc::make_mut(&mut self.encoder).streams.push(id);
            self.encoding.container.streams.push(state);
        }
        Ok(())
    }

    /// The framer, once it has all that was written.
    fn framer(&mut self) -> Result<&mut Framer> {
        self.encoding.drain()?;
        Ok(&mut self.encoding.container.framer)
    }
}

impl Encoder for PacketEncoder {
    #[inline]
    fn encode(&self, event: Event<'_>, out: &mut Vec<u8>) -> Result<()> {
        let head = event.head;
        let mut values = event.cursor();
        let start = head.time.ok_or_else(|| cannot_hold("an event without a time"))?;
        let stream = self.streams[head.stream.index()];
        let mut header =
            EventHeader { stream, counter: 0, substream: 0, start, end: head.end.unwrap_or(start) };
        if self.is_native {
            head.end.ok_or_else(|| cannot_hold("an event without an end"))?;
            header.counter = values.word().try_into().map_err(|_| cannot_hold("a counter over 32 bits"))?;
            header.substream = values.word();
        }
        let packet_start = out.len();
        out.extend_from_slice(&header.to_bytes());
        match &self.shapes[head.class.index()] {
            Some(shape) => shape.encode(&mut values, out)?,
            None => shape::encode_self_describing(&mut values, out)?,
        }
        layout::fill_in_size(&mut out[packet_start..])
    }
}

impl Container for File {
    #[inline]
    fn put_event(&mut self, head: Head, packet: &[u8]) -> Result<()> {
        match &mut self.streams[head.stream.index()] {
            StreamState::Foreign { next_counter } => {
                let counter = std::mem::replace(next_counter, next_counter.wrapping_add(1));
                self.framer.put_event(packet, Some(counter))
            }
            &mut StreamState::Native { epoch } => {
                // In a whole trace, the first epoch may be still to come.
                if let Some(epoch) = epoch
                    && self.framer.epoch().map_or(self.thinned, |current| current != epoch)
                {
                    self.framer.put_epoch(epoch, &[])?;
                }
                self.framer.put_event(packet, None)
            }
        }
    }

    fn put_origin(&mut self, record: &[u8]) -> Result<()> {
        self.framer.put_origin(record)
    }

    fn bookmark(&mut self) -> Result<Option<u64>> {
        Ok(self.framer.bookmark())
    }

    fn put_mark(&mut self, mark: &Mark) -> Result<()> {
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
        self.encoding.write(batch, &self.encoder)
    }

    fn flush(&mut self) -> Result<()> {
        self.framer()?.flush()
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
        Ok(self.framer()?.seal())
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        let framer = self.framer()?;
        if let Some(clock) = schema.clocks().first().filter(|clock| clock.unix_epoch)
            && framer.epoch().is_none()
        {
            framer.put_epoch(mapping::epoch_of(clock), &[&[0]])?;
        }
        self.encoding.container.framer.finish()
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

/// Heph's id of the stream, and its epoch.
fn native_stream(schema: &Schema, stream: &Stream) -> Result<(u32, StreamState)> {
    let clock = stream.clock.and_then(|clock| schema.clocks().get(clock.index()));
    let epoch = clock.filter(|clock| clock.unix_epoch).map(|clock| mapping::epoch_of(clock));
    match stream.name.parse() {
        Ok(id) if clock.is_some_and(|clock| **clock == mapping::clock(epoch)) => {
            Ok((id, StreamState::Native { epoch }))
        }
        _ => Err(cannot_hold(&format!("the name or the clock of the stream `{}`", stream.name))),
    }
}

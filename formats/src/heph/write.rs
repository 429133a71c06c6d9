//! The sink: writes a Heph trace back as it was, or a lowered one as Heph's own tools want it.

use std::{io::Write, sync::Arc};

use rustc_hash::FxHashSet;
use tracebridge_core::{
    Batch, Event, Fit, Head, Report, Result, Seal, Sink, WriteContext,
    model::{Class, Mark, MarkKind, Role, Schema, Stream},
};

use super::{
    NAME,
    framer::Framer,
    layout::{self, EPOCH, EventHeader, Kind, ORIGIN_TAG, cannot_hold},
    mapping::{self, COUNTER, Note, SUBSTREAM},
    own_tool::{self, BadJson, Crowd},
    shape::{self, Shape},
};
use crate::shared::encoding::{Container, Encoder, Encoding};

const ID_STEP: u32 = 1000;

pub struct Writer {
    encoder: Arc<PacketEncoder>,
    encoding: Encoding<PacketEncoder, File>,
    /// The ids that are taken, if the streams of a lowered trace keep their own.
    stream_ids: Option<FxHashSet<u32>>,
    report: Report,
}

#[derive(Clone)]
struct PacketEncoder {
    is_native: bool,
    /// By class.
    plans: Vec<Plan>,
    /// Heph's id of each stream.
    streams: Vec<u32>,
    bad_json: Arc<BadJson>,
}

#[derive(Clone)]
struct Plan {
    /// The self-describing class has none.
    shape: Option<Arc<Shape>>,
    has_counter: bool,
    has_substream: bool,
    /// Of a foreign class: whether its names would trip `convert_trace`.
    has_special_name: bool,
}

struct File {
    framer: Framer,
    /// Whether the marks that hold the epochs may be missing.
    thinned: bool,
    streams: Vec<StreamState>,
    /// By class: whether its events bring their own counter.
    has_counter: Vec<bool>,
}

enum StreamState {
    Native { epoch: Option<u64> },
    Foreign { next_counter: u32, crowd: Crowd },
}

/// Whether reading the file would give back the classes and streams of `schema`.
pub fn holds_exactly(schema: &Schema) -> bool {
    schema.classes().iter().all(|class| holds_natively(class))
        && schema.streams().iter().all(|stream| native_stream(schema, stream).is_ok())
}

/// Whether reading the file would give back `class`.
pub fn holds_natively(class: &Class) -> bool {
    compile(class, true).is_ok()
}

/// Whether `class` is one of Heph's own, perhaps without a part of its context.
pub fn holds_class(class: &Class) -> bool {
    let [context, payload] = &class.scopes[..] else { return false };
    (context.role, payload.role) == (Role::Stream, Role::Payload)
        && mapping::context().iter().filter(|field| context.fields.contains(field)).eq(&context.fields)
        && attributes(class).is_some_and(|attributes| {
            mapping::class(&class.name, &attributes).payload() == class.payload()
                && Shape::new(&class.name, &attributes).is_ok()
        })
}

impl Writer {
    pub fn new(
        out: Box<dyn Write + Send>,
        schema: &Schema,
        fit: &Fit,
        context: &WriteContext,
    ) -> Result<Self> {
        let is_native = *fit == Fit::Exact;
        let mut framer = Framer::new(out, !is_native || context.thinned);
        if !is_native {
            let epoch = schema.clocks().first().map_or(0, |clock| mapping::epoch_of(clock));
            if context.has_origin { framer.start_origin(epoch)? } else { framer.put_epoch(epoch, &[])? }
        }
        let file = File { framer, thinned: context.thinned, streams: Vec::new(), has_counter: Vec::new() };
        let encoder = Arc::new(PacketEncoder {
            is_native,
            plans: Vec::new(),
            streams: Vec::new(),
            bad_json: Arc::default(),
        });
        let keeps_ids = matches!(fit, Fit::Lowered(capacity) if !capacity.own_context.is_empty());
        let stream_ids = keeps_ids.then(FxHashSet::default);
        Ok(Self {
            encoder,
            encoding: Encoding::new(file, context.threads),
            stream_ids,
            report: context.report.clone(),
        })
    }

    fn catch_up(&mut self, schema: &Schema) -> Result<()> {
        let is_native = self.encoder.is_native;
        for class in schema.classes().iter().skip(self.encoder.plans.len()) {
            let has = |name| class.fields().any(|(role, field)| role == Role::Stream && field.name == name);
            let shape = compile(class, is_native)?.map(Arc::new);
            let foreign = attributes(class).filter(|_| !is_native);
            let mut names = foreign.iter().flat_map(|all| all.iter().map(|it| it.0).chain([&class.name[..]]));
            let plan = Plan {
                shape,
                has_counter: has(COUNTER),
                has_substream: has(SUBSTREAM),
                has_special_name: names.any(|name| own_tool::needs_escape(name.as_bytes())),
            };
            self.encoding.container.has_counter.push(plan.has_counter);
            Arc::make_mut(&mut self.encoder).plans.push(plan);
        }
        for (number, stream) in (0..).zip(schema.streams()).skip(self.encoder.streams.len()) {
            let (id, state) = match is_native {
                true => native_stream(schema, stream)?,
                false => (
                    self.foreign_id(number, stream),
                    StreamState::Foreign { next_counter: 0, crowd: Crowd::default() },
                ),
            };
            Arc::make_mut(&mut self.encoder).streams.push(id);
            self.encoding.container.streams.push(state);
        }
        Ok(())
    }

    /// The id of a stream of a lowered trace. In a merge, a second stream 3 becomes 1003.
    fn foreign_id(&mut self, number: u32, stream: &Stream) -> u32 {
        let Some(taken) = &mut self.stream_ids else { return number };
        let mut id = stream.name.parse().unwrap_or(number.wrapping_add(ID_STEP));
        while !taken.insert(id) {
            id = id.wrapping_add(ID_STEP);
        }
        id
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
        let plan = &self.plans[head.class.index()];
        if self.is_native {
            head.end.ok_or_else(|| cannot_hold("an event without an end"))?;
        }
        if plan.has_counter {
            header.counter = values.word().try_into().map_err(|_| cannot_hold("a counter over 32 bits"))?;
        }
        if plan.has_substream {
            header.substream = values.word();
        }
        if plan.has_special_name {
            self.bad_json.see_special_text();
        }
        let packet_start = out.len();
        header.put(out);
        match &plan.shape {
            Some(shape) => shape.encode(values, out, &self.bad_json)?,
            None => shape::encode_self_describing(values, out)?,
        }
        layout::fill_in_size(&mut out[packet_start..])
    }
}

impl Container for File {
    #[inline]
    fn put_event(&mut self, head: Head, packet: &[u8]) -> Result<()> {
        match &mut self.streams[head.stream.index()] {
            StreamState::Foreign { next_counter, crowd } => {
                crowd.see(head.time.unwrap_or(0));
                let counter = std::mem::replace(next_counter, next_counter.wrapping_add(1));
                self.framer.put_event(packet, Some(counter).filter(|_| !self.has_counter[head.class.index()]))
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
        let streams = &self.encoding.container.streams;
        let is_crowded =
            streams.iter().any(|it| matches!(it, StreamState::Foreign { crowd, .. } if crowd.was_large));
        let warning = own_tool::warning(&self.encoder.bad_json, is_crowded);
        if let Some(warning) = warning.filter(|_| !self.encoder.is_native) {
            self.report.warn(warning);
        }
        self.encoding.container.framer.finish()
    }
}

fn attributes(class: &Class) -> Option<Vec<(&str, Kind)>> {
    class.payload().iter().map(|field| Some((&field.name[..], mapping::kind_of(&field.ty)?))).collect()
}

fn compile(class: &Class, is_native: bool) -> Result<Option<Shape>> {
    let unfit = || cannot_hold(&format!("the event class `{}`", class.name));
    let Some(attributes) = attributes(class) else {
        return (is_native && *class == mapping::self_describing_class()).then_some(None).ok_or_else(unfit);
    };
    let fits = if is_native {
        *class == mapping::class(&class.name, &attributes)
    } else {
        class.fields().all(|(role, _)| role == Role::Payload) || holds_class(class)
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

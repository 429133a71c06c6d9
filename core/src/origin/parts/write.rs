//! Hands each entry to the output of its part, and records their turns.

use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    path::PathBuf,
    sync::Arc,
};

use super::{
    Contents, Turn,
    group::{self, PartSchema},
};
use crate::{
    data::{Batch, Entry, Head},
    diagnostics::{Error, Result},
    format::{Fit, Format, Output, WriteContext},
    io::LateTempFile,
    model::{Mark, MarkKind, Schema},
    origin::{
        self, Adapter, Stored,
        facts::put_varint,
        record::{Additions, to_json},
        segment::{Framer, Kind},
    },
};

const SEGMENT_BYTES: usize = 1 << 18;
const SPOOL_MEMORY: usize = 1 << 20;

pub(in crate::origin) struct PartsWriter {
    destination: Destination,
    parts: Vec<PartWriter>,
    /// By trace.
    part_of: Vec<usize>,
    turns: TurnRecorder,
    stored: Stored,
}

struct Destination {
    format: Arc<dyn Format>,
    folder: PathBuf,
    context: WriteContext,
    plain: bool,
}

struct PartWriter {
    own: PartSchema,
    is_lowered: bool,
    /// Started with the first entry, because only then is its clock known.
    adapter: Option<Box<dyn Adapter>>,
    batch: Batch,
}

struct TurnRecorder {
    open: Option<Turn>,
    bytes: Vec<u8>,
    framer: Framer,
    /// The segments wait here, because they follow the schema, which is whole only at the end.
    segments: LateTempFile,
}

impl PartsWriter {
    pub(in crate::origin) fn new(
        format: &Arc<dyn Format>,
        output: Output,
        schema: &Schema,
        context: &WriteContext,
        plain: bool,
    ) -> Result<Self> {
        let mut parts = Vec::new();
        let mut part_of = vec![0; schema.traces().len()];
        for (part, fit) in group::choose(&**format, schema, context)? {
            part.traces.iter().for_each(|(trace, _)| part_of[trace.index()] = parts.len());
            let is_lowered = matches!(fit, Fit::Lowered(_));
            parts.push(PartWriter {
                own: PartSchema::new(part, schema),
                is_lowered,
                adapter: None,
                batch: Batch::default(),
            });
        }
        let segments = LateTempFile::new(SPOOL_MEMORY, &context.temp_dir);
        Ok(Self {
            destination: Destination {
                format: Arc::clone(format),
                folder: output.into_folder()?,
                context: context.clone(),
                plain,
            },
            parts,
            part_of,
            turns: TurnRecorder { open: None, bytes: Vec::new(), framer: Framer::default(), segments },
            stored: Stored::default(),
        })
    }

    /// A mark of no stream goes to a lowered part, which holds any: that of its own format if there is one.
    fn part_for(&self, mark: &Mark, schema: &Schema) -> usize {
        if let Some(stream) = mark.stream {
            return self.part_of[schema[stream].trace.index()];
        }
        let is_own = |part: &PartWriter| {
            let mut formats = part.own.schema.traces().iter().map(|trace| &trace.format);
            part.is_lowered && formats.any(|format| mark.hints.formats().any(|name| name == format))
        };
        let own = self.parts.iter().position(is_own);
        own.or_else(|| self.parts.iter().position(|part| part.is_lowered)).unwrap_or(0)
    }

    fn write_record(self, schema: &Schema) -> Result<()> {
        let Self { destination, parts, mut turns, .. } = self;
        let path = destination.folder.join(destination.format.info().origin_file.unwrap_or_default());
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let parts = parts.into_iter().map(|part| part.own.part).collect();
        let contents =
            Contents { thinned: destination.context.thinned, schema: Additions::all_of(schema), parts };
        turns.end_turn()?;
        turns.end_segment()?;
        let mut file = File::create_new(path)?;
        file.write_all(&turns.framer.frame(Kind::Parts, &to_json(&contents))?)?;
        turns.segments.rewind()?;
        io::copy(&mut turns.segments, &mut file)?;
        Ok(file.write_all(&turns.framer.frame(Kind::Closing, &[])?)?)
    }
}

impl PartWriter {
    fn adapter(&mut self, destination: &Destination) -> Result<Box<dyn Adapter>> {
        if let Some(adapter) = self.adapter.take() {
            return Ok(adapter);
        }
        let Destination { format, folder, context, plain } = destination;
        let folder = folder.join(&self.own.part.folder);
        fs::create_dir_all(&folder)?;
        let fit = format.fit(&self.own.schema, context)?;
        origin::adapt(format, Output::Folder(folder), &self.own.schema, &fit, context, *plain)
    }
}

impl Adapter for PartsWriter {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let schema = batch.schema();
        self.parts.iter_mut().for_each(|part| part.own.follow(schema));
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    let index = self.part_of[schema[event.head.stream].trace.index()];
                    let PartWriter { own, batch, .. } = &mut self.parts[index];
                    let ids =
                        own.classes[event.head.class.index()].zip(own.streams[event.head.stream.index()]);
                    let (class, stream) = ids.ok_or_else(|| {
                        Error::unsupported("an event has the class of one trace and the stream of another")
                    })?;
                    batch.push(Head { class, stream, ..event.head }, event.values);
                    self.turns.add(Turn { part: index, events: 1 })?;
                }
                Entry::Mark(mark) => {
                    let index = self.part_for(mark, schema);
                    let PartWriter { own, batch, is_lowered, .. } = &mut self.parts[index];
                    let stream = mark.stream.and_then(|stream| own.streams[stream.index()]);
                    batch.push_mark(Mark { stream, ..mark.clone() });
                    if *is_lowered || mark.kind != MarkKind::Gap {
                        self.turns.add(Turn { part: index, events: 0 })?;
                    }
                }
            }
        }
        for part in self.parts.iter_mut().filter(|part| !part.batch.is_empty()) {
            let adapter = part.adapter(&self.destination)?;
            part.batch.set_schema(&part.own.schema);
            part.adapter.insert(adapter).write(&mut part.batch)?;
            part.batch.clear();
        }
        Ok(())
    }

    /// Nobody sees a folder before it is complete.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<Stored> {
        for part in &mut self.parts {
            part.own.follow(schema);
            let stored = part.adapter(&self.destination)?.finish(&part.own.schema)?;
            self.stored.events += stored.events;
            self.stored.add_dropped(&stored);
        }
        let mut stored = std::mem::take(&mut self.stored);
        if self.destination.plain {
            stored.drop_some("orders of the traces among each other", 1);
        } else {
            self.write_record(schema)?;
        }
        Ok(stored)
    }
}

impl TurnRecorder {
    #[inline]
    fn add(&mut self, turn: Turn) -> Result<()> {
        match &mut self.open {
            Some(open) if open.part == turn.part && open.events > 0 && turn.events > 0 => {
                open.events += turn.events
            }
            _ => {
                self.end_turn()?;
                self.open = Some(turn);
            }
        }
        Ok(())
    }

    fn end_turn(&mut self) -> Result<()> {
        if let Some(Turn { part, events }) = self.open.take() {
            put_varint(&mut self.bytes, part as u64);
            put_varint(&mut self.bytes, events);
        }
        if self.bytes.len() >= SEGMENT_BYTES { self.end_segment() } else { Ok(()) }
    }

    fn end_segment(&mut self) -> Result<()> {
        self.segments.write_all(&self.framer.frame(Kind::Run, &self.bytes)?)?;
        self.bytes.clear();
        Ok(())
    }
}

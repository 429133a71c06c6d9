//! The sink: hands each event and mark to its stream, and keeps memory flat.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    ops::Range,
    path::PathBuf,
    sync::Arc,
};

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, Error, ErrorKind, Event, Fit, Report, Result, Seal, Sink, WriteContext, codes,
    model::{ClassId, Mark, MarkKind, Schema, StreamId, TraceId},
};

use super::{
    behind::Appender,
    clashes::Renamed,
    draft::Envelope,
    encode::Misfit,
    file::PacketFile,
    hinted::Described,
    layout::Layout,
    packet::PacketWriter,
    paths, print,
    program::{EventPlan, HeadPlan},
    stream::Stream,
};
use crate::ctf::origin;

/// Once all streams together take more memory than this, they move what they have to their files.
const MEMORY: usize = 48 << 20;

const RECIPE_REMEDY: &str = "in the recipe, make each text and blob fit its size in bytes, and give each stream a \
                             `mix` of its own stream class";

pub(super) struct CtfSink {
    folder: PathBuf,
    layout: Layout,
    renamed: Renamed,
    /// By trace and the id of the stream class.
    heads: FxHashMap<(TraceId, u64), Arc<HeadPlan>>,
    /// By class, each compiled for its first event.
    plans: Vec<Option<EventPlan>>,
    streams: Vec<Stream>,
    appender: Appender,
    /// The sum of the streams' footprints.
    held: usize,
    origin: Option<BufWriter<File>>,
    bookmarks: Vec<Option<u64>>,
    /// The seal, once the events have ended.
    seal: Option<Seal>,
    metadata_seal: Seal,
    report: Report,
}

impl CtfSink {
    pub(super) fn new(
        folder: PathBuf,
        mut layout: Layout,
        schema: &Schema,
        context: &WriteContext,
    ) -> Result<Self> {
        let renamed = Renamed::settle(&mut layout, schema, context);
        for (trace, described) in (0..).map(TraceId).zip(&layout.traces) {
            for (index, piece) in described.hint.pieces.iter().enumerate() {
                let piece_folder = folder.join(paths::folder(&piece.folder)?);
                fs::create_dir_all(&piece_folder)?;
                for name in &piece.empty_files {
                    File::create_new(piece_folder.join(renamed.file_name(trace, index, name)?))?;
                }
            }
        }
        // Such a trace is decoded or raised on the pool.
        let was_ctf = !matches!(layout.fit, Fit::Lowered(_)) && !layout.is_made_up;
        let mut record = None;
        if context.has_origin {
            fs::create_dir_all(folder.join(origin::FOLDER))?;
            record = Some(BufWriter::new(File::create_new(folder.join(origin::FOLDER).join(origin::FILE))?));
        }
        Ok(Self {
            folder,
            layout,
            renamed,
            heads: FxHashMap::default(),
            plans: Vec::new(),
            streams: Vec::new(),
            appender: Appender::new(context.threads, was_ctf),
            held: 0,
            origin: record,
            bookmarks: Vec::new(),
            seal: None,
            metadata_seal: Seal::default(),
            report: context.report.clone(),
        })
    }

    /// Catches up with the streams and classes that `schema` has added.
    fn follow(&mut self, schema: &Schema) -> Result<()> {
        self.layout.add_classes(schema)?;
        self.plans.resize_with(schema.classes().len(), || None);
        for id in (self.streams.len()..schema.streams().len()).map(|index| StreamId(index as u32)) {
            let (trace, hint) = (schema[id].trace, self.layout.stream_hint(schema, id)?);
            let pieces = &self.layout.traces[trace.index()].hint.pieces;
            let files = hint.files.iter().map(|file| {
                let folder = self.folder.join(paths::folder(&pieces[file.piece].folder)?);
                Ok(PacketFile::new(
                    &folder,
                    &self.renamed.file_name(trace, file.piece, &file.name)?,
                    self.layout.settings.index,
                    &self.appender,
                ))
            });
            let files = files.collect::<Result<_>>()?;
            let (head, instance) = (self.head(trace, hint.class)?, hint.instance.unwrap_or(0));
            let envelope = Envelope::of(&self.layout.traces[trace.index()].tree, &self.layout.settings);
            let writer = PacketWriter::new(head, instance, files, envelope, self.origin.is_some());
            self.streams.push(Stream::new(writer, self.layout.cutting));
        }
        Ok(())
    }

    fn head(&mut self, trace: TraceId, class: u64) -> Result<Arc<HeadPlan>> {
        if !self.heads.contains_key(&(trace, class)) {
            let (tree, stream) = self.layout.stream_class(trace, class)?;
            self.heads.insert((trace, class), Arc::new(HeadPlan::new(self.heads.len(), tree, stream)));
        }
        Ok(Arc::clone(&self.heads[&(trace, class)]))
    }

    #[cold]
    fn compile(&mut self, schema: &Schema, class: ClassId) -> Result<()> {
        let (trace, (stream, event)) = (schema[class].trace, self.layout.places[class.index()]);
        let head = self.head(trace, self.layout.traces[trace.index()].tree.streams[stream].id)?;
        let tree = &self.layout.traces[trace.index()].tree;
        let (stream, extended) = (&tree.streams[stream], self.layout.settings.always_extended);
        self.plans[class.index()] =
            Some(EventPlan::new(&head, tree, stream, &stream.events[event], extended));
        Ok(())
    }

    fn write_events(&mut self, batch: &Batch, mut indices: Range<usize>) -> Result<()> {
        while let Some(first) = batch.events_in(indices.clone()).next() {
            if self.plans[first.head.class.index()].is_none() {
                self.compile(batch.schema(), first.head.class)?;
            }
            let stream = &mut self.streams[first.head.stream.index()];
            let before = stream.writer.footprint();
            // The events of one stream mostly come in long runs.
            while let Some(event) = batch.events_in(indices.clone()).next() {
                let plan = &self.plans[event.head.class.index()];
                let Some(plan) = plan.as_ref().filter(|_| event.head.stream == first.head.stream) else {
                    break;
                };
                let taken = match plan.quick {
                    Some(_) => {
                        stream.write_fast(event.head.stream, &self.plans, batch.events_in(indices.clone()))
                    }
                    None => 0,
                };
                if taken == 0 {
                    write_event(stream, plan, event)
                        .map_err(|error| about_event(error, batch.schema(), event))?;
                }
                indices.start += taken.max(1);
            }
            self.account(first.head.stream, before)?;
        }
        Ok(())
    }

    fn write_batch(&mut self, batch: &Batch) -> Result<()> {
        self.follow(batch.schema())?;
        let mut start = 0;
        for (before, mark) in batch.marks() {
            self.write_events(batch, start..*before)?;
            self.write_mark(batch.schema(), mark)?;
            start = *before;
        }
        self.write_events(batch, start..batch.len())
    }

    fn write_mark(&mut self, schema: &Schema, mark: &Mark) -> Result<()> {
        if mark.kind == MarkKind::Gap {
            return Ok(());
        }
        let id =
            mark.stream.ok_or_else(|| Error::invalid(codes::MISFIT, "CTF has no mark without a stream"))?;
        let stream = &mut self.streams[id.index()];
        let before = stream.writer.footprint();
        stream.mark(mark).map_err(|error| about(error, "a packet", schema, id))?;
        self.account(id, before)
    }

    /// Notes the memory that `stream` has taken since its footprint was `before`.
    fn account(&mut self, stream: StreamId, before: usize) -> Result<()> {
        self.held = self.held + self.streams[stream.index()].writer.footprint() - before;
        if self.held > MEMORY {
            self.streams.iter_mut().try_for_each(|stream| stream.writer.release())?;
            self.held = self.streams.iter().map(|stream| stream.writer.footprint()).sum();
        }
        Ok(())
    }

    /// Ends every stream and writes the metadata, once.
    fn end(&mut self, schema: &Schema) -> Result<Seal> {
        if let Some(seal) = self.seal {
            return Ok(seal);
        }
        self.follow(schema)?;
        let mut seal = Seal::default();
        for (id, stream) in (0..).map(StreamId).zip(&mut self.streams) {
            stream.finish().map_err(|error| about(error, "a packet", schema, id))?;
            seal += stream.writer.seal.unwrap_or_default();
        }
        if self.streams.iter().any(|stream| stream.has_twins) {
            let cause = "the inputs are filtered or split copies of one recording, and Babeltrace shows only one of \
                         the packets that they have for the same time";
            let remedy = "name them as inputs with --align origin, which keeps them apart";
            self.report.warn(Error::invalid(codes::NOT_NATIVE, cause).remedy(remedy));
        }
        self.appender.wait()?;
        self.layout.describe_classes()?;
        for Described { tree, hint } in &self.layout.traces {
            let envelope = Envelope::of(tree, &self.layout.settings);
            let file = |(index, metadata)| match envelope {
                Some(envelope) => envelope.metadata_file(metadata),
                None => Ok(print::file(
                    metadata,
                    hint.metadata[..index].iter().filter(|it| *it == metadata).count(),
                )),
            };
            let files = hint.metadata.iter().enumerate().map(file).collect::<Result<Vec<_>>>()?;
            for piece in &hint.pieces {
                let path = self.folder.join(paths::folder(&piece.folder)?).join(paths::METADATA);
                File::create_new(path)?.write_all(&files[piece.metadata])?;
                self.metadata_seal += origin::seal_metadata(&files[piece.metadata]);
            }
        }
        seal += self.metadata_seal;
        Ok(*self.seal.insert(seal))
    }
}

impl Sink for CtfSink {
    fn write(&mut self, batch: &mut Batch) -> Result<()> {
        let is_made_up = self.layout.is_made_up;
        self.write_batch(batch).map_err(|error| match error.finding().code {
            codes::MISFIT if is_made_up => error.remedy(RECIPE_REMEDY),
            _ => error,
        })
    }

    fn write_origin(&mut self, record: &[u8]) -> Result<()> {
        let file = self.origin.as_mut().ok_or_else(|| Error::usage("no origin record was announced"))?;
        Ok(file.write_all(record)?)
    }

    /// The place is the number of a packet of the one stream that a lowered trace has.
    fn bookmark(&mut self) -> Result<()> {
        let mut place = None;
        if let [stream] = &mut self.streams[..] {
            place = stream.bookmark()?;
            self.held = stream.writer.footprint();
        }
        self.bookmarks.push(place);
        Ok(())
    }

    fn bookmarks(&self) -> Vec<Option<u64>> {
        self.bookmarks.clone()
    }

    fn seal(&mut self, schema: &Arc<Schema>) -> Result<Seal> {
        self.end(schema)
    }

    fn metadata_seal(&self) -> Option<Seal> {
        Some(self.metadata_seal)
    }

    fn finish(mut self: Box<Self>, schema: &Arc<Schema>) -> Result<()> {
        self.end(schema)?;
        Ok(self.origin.as_mut().map_or(Ok(()), Write::flush)?)
    }
}

#[inline(always)]
fn write_event(stream: &mut Stream, plan: &EventPlan, event: Event<'_>) -> Result<()> {
    if plan.head != stream.writer.head.number {
        return Err(Misfit::Stream.into());
    }
    if event.head.end.is_some() {
        return Err(Misfit::Span.into());
    }
    stream.event(plan, event)
}

#[cold]
fn about_event(error: Error, schema: &Schema, event: Event<'_>) -> Error {
    let time = event.head.time.map(|time| format!(" at time {time}")).unwrap_or_default();
    about(error, &format!("the event `{}`{time}", schema[event.head.class].name), schema, event.head.stream)
}

/// Says of an error in the trace `what` could not be written.
fn about(error: Error, what: &str, schema: &Schema, stream: StreamId) -> Error {
    if error.kind() != ErrorKind::Invalid {
        return error;
    }
    let (name, finding) = (&schema[stream].name, error.finding());
    Error::invalid(finding.code, format!("cannot write {what} of stream `{name}` as CTF: {}", finding.cause))
        .remedy("if the trace was edited, undo that, or remove its `ctf` hints")
}

//! Builds the schema of an input, and a walk for each of its streams.

use std::{
    collections::BTreeMap,
    ffi::{OsStr, OsString},
    sync::Arc,
};

use tracebridge_core::{
    Align, Error, Limit, ReadContext, Result, Seal, codes,
    model::{Bytes, ClassId, ClockId, Hints, Mark, Schema, Stream, Trace, TraceId},
};

use super::{
    file::DataFile,
    folders::Folder,
    index::IndexCheck,
    program::Program,
    settings::Settings,
    strand::Strand,
    stray,
    stream::{Peeked, StreamWalk},
    traces::{Description, Joined, Piece},
    walk::{FileWalk, Note, Scanner},
};
use crate::ctf::{
    hints::{self, Hint, StreamFile, StreamHint, TraceHint},
    metadata::tree::Dialect,
    model,
};

/// What an input holds.
#[derive(Default)]
pub(super) struct Catalog {
    pub(super) schema: Schema,
    /// In the order in which they go on equal times.
    pub(super) streams: Vec<StreamWalk>,
    /// For files so damaged that they are of no stream.
    pub(super) gaps: Vec<Mark>,
    /// Of all metadata files.
    pub(super) seal: Seal,
    pub(super) files: usize,
    pub(super) bytes: u64,
}

/// The class id and instance id of a stream, and the number of its strand if it can't have several.
type StreamKey = (u64, Option<u64>, Option<usize>);

struct Builder<'a> {
    catalog: Catalog,
    settings: &'a Settings,
    context: &'a ReadContext,
    scanner: Scanner,
    strands: usize,
}

impl Catalog {
    /// Reads the first packet head of every file.
    pub(super) fn new(traces: &[Joined], settings: &Settings, context: &ReadContext) -> Result<Self> {
        let scanner = Scanner { salvage: context.report.is_salvaging(), ..Scanner::default() };
        let mut builder = Builder { catalog: Self::default(), settings, context, scanner, strands: 0 };
        traces.iter().try_for_each(|trace| builder.add_trace(trace))?;
        let mut catalog = builder.catalog;
        let schema = &catalog.schema;
        let ranks: Vec<_> =
            traces.iter().zip(schema.traces()).map(|(joined, trace)| rank(joined, trace)).collect();
        catalog.streams.sort_by_key(|stream| &ranks[schema[stream.id].trace.index()]);
        if let Some(warning) = unrelated_clocks(schema).filter(|_| context.align != Align::Origin) {
            context.report.warn(warning);
        }
        Ok(catalog)
    }
}

impl Builder<'_> {
    fn add_trace(&mut self, joined: &Joined) -> Result<()> {
        let (tree, limits, schema) = (&joined.main.tree, self.context.limits, &mut self.catalog.schema);
        let mut trace = model_trace(joined);
        if self.settings.time_key.is_some() {
            // The metadata would put the times where they are not.
            trace.hints = Hints::default();
        }
        let id = schema.add_trace(trace);
        let (first_clock, first_class) = (schema.clocks().len(), ClassId(schema.classes().len() as u32));
        self.settings.clocks(tree).into_iter().for_each(|clock| _ = schema.add_clock(clock));
        model::classes(tree, id).into_iter().for_each(|class| _ = schema.add_class(class));
        limits.check(Limit::Classes, schema.classes().len() as u64, "the number of event classes")?;
        let program = Arc::new(Program::new(Arc::clone(tree), first_class, limits));
        let mut streams = BTreeMap::<StreamKey, Vec<_>>::new();
        for (index, piece) in joined.pieces.iter().enumerate() {
            self.catalog.seal += piece.seal;
            self.warn_of_missing_files(piece);
            for (name, file) in piece.folder.files.iter().filter(|(_, file)| file.size > 0) {
                let strands = self.open_file(&program, piece, name, file)?;
                for (name, (key, peeked)) in strand_names(name, strands.len(), &piece.folder).zip(strands) {
                    let hint = StreamFile { piece: index, name: name.as_encoded_bytes().into() };
                    streams.entry(key).or_default().push((hint, peeked));
                }
            }
        }
        streams
            .into_iter()
            .try_for_each(|(key, files)| self.add_stream(&program, id, first_clock, key, files))
    }

    fn add_stream(
        &mut self,
        program: &Arc<Program>,
        trace: TraceId,
        first_clock: usize,
        (class, instance, _): StreamKey,
        files: Vec<(StreamFile, Peeked)>,
    ) -> Result<()> {
        let (files, peeked): (Vec<_>, _) = files.into_iter().unzip();
        let clock = self.settings.clock_of(&program.streams[program.find_stream(Some(class))?]);
        let clock = clock.map(|index| ClockId((first_clock + index) as u32));
        let mut stream = Stream::new(String::from_utf8_lossy(&files[0].name), clock);
        (stream.trace, stream.hints) = (trace, StreamHint { class, instance, files }.to_hints());
        let id = self.catalog.schema.add_stream(stream);
        self.catalog.streams.push(StreamWalk::new(program, id, clock, peeked, self.context.thorough));
        self.context.limits.check(Limit::Streams, self.catalog.streams.len() as u64, "the number of streams")
    }

    /// Finds out which streams a file is of, if any.
    fn open_file(
        &mut self,
        program: &Arc<Program>,
        piece: &Piece,
        name: &OsStr,
        file: &Arc<DataFile>,
    ) -> Result<Vec<(StreamKey, Peeked)>> {
        let (report, index) = (&self.context.report, piece.folder.indexes.get(name));
        let walk =
            FileWalk::new(program, file, self.settings.skip).borrowing_metadata(piece.borrows_metadata);
        if index.is_none()
            && (stray::has_stray_name(name, &piece.folder)
                || stray::is_stray(program, &walk, &mut self.scanner)?)
        {
            report.warn(stray::warning(file));
            return Ok(Vec::new());
        }
        if self.settings.skip >= file.size {
            let cause = format!("-I skip={} leaves nothing of its {} bytes", self.settings.skip, file.size);
            report.warn(Error::invalid(codes::STRAY_FILE, cause).in_file(&file.name));
        }
        // Tracers that write files of their own keep them apart and in order.
        let is_orderly =
            index.is_some() || piece.folder.origin.is_some() || model::is_by_lttng(&program.tree);
        let index = index.filter(|_| self.context.thorough).and_then(|index| {
            IndexCheck::open(index, &mut self.scanner.index).map_err(|warning| report.warn(warning)).ok()
        });
        let strands = match is_orderly || program.tree.dialect == Dialect::Draft || !program.labels_packets()
        {
            true => vec![Strand::whole(walk.checking(index))],
            false => Strand::all_of(program, walk, &mut self.scanner)?,
        };
        (self.catalog.files, self.catalog.bytes) = (self.catalog.files + 1, self.catalog.bytes + file.size);
        strands.into_iter().filter_map(|strand| self.open_strand(program, strand).transpose()).collect()
    }

    fn open_strand(&mut self, program: &Program, strand: Strand) -> Result<Option<(StreamKey, Peeked)>> {
        let peeked = Peeked::new(strand, &mut self.scanner)?;
        let Some(packet) = &peeked.packet else {
            for note in peeked.notes {
                if let Note::Damage(damage) = &note {
                    self.catalog.gaps.push(Mark::gap(None, damage.finding().skipped_bytes));
                }
                note.report(&self.context.report)?;
            }
            return Ok(None);
        };
        self.strands += 1;
        let is_alone = packet.instance.is_none() || packet.begin.is_none();
        let key = (program.streams[packet.class].id, packet.instance, is_alone.then_some(self.strands));
        Ok(Some((key, peeked)))
    }

    fn warn_of_missing_files(&self, Piece { folder, .. }: &Piece) {
        for name in folder.indexes.keys().filter(|&name| !folder.files.contains_key(name)) {
            let error =
                Error::invalid(codes::MISSING_STREAM, "this stream file has an index, but is not there");
            let remedy = "its events are missing; copy the trace again if you can";
            self.context.report.warn(error.in_file(folder.name.join(name)).remedy(remedy));
        }
    }
}

/// What to call the `count` streams in the file `name`: that, or names that sort in order and are no other file's.
fn strand_names(name: &OsStr, count: usize, folder: &Folder) -> impl Iterator<Item = OsString> {
    let width = count.saturating_sub(1).to_string().len();
    (0..count).map(move |number| {
        let mut name = name.to_owned();
        if count > 1 {
            name.push(format!("_{number:0width$}"));
            while folder.files.contains_key(&name) {
                name.push("_");
            }
        }
        name
    })
}

fn model_trace(Joined { main, pieces }: &Joined) -> Trace {
    let mut distinct: Vec<&Arc<Description>> = vec![main];
    let mut hint = TraceHint::default();
    for Piece { folder, description, .. } in pieces {
        let metadata =
            distinct.iter().position(|known| Arc::ptr_eq(known, description)).unwrap_or_else(|| {
                distinct.push(description);
                distinct.len() - 1
            });
        let empty = folder.files.iter().filter(|(_, file)| file.size == 0);
        let empty_files = empty.map(|(name, _)| Bytes::from(name.as_encoded_bytes())).collect();
        hint.pieces.push(hints::Piece { folder: folder.below.clone(), metadata, empty_files });
    }
    hint.metadata = distinct.into_iter().map(|description| description.file.clone()).collect();
    let mut trace = model::trace(&main.tree);
    // A trace of several folders has no one path.
    if let [only] = &pieces[..] {
        trace.path = String::from_utf8_lossy(&only.folder.below).into_owned();
    }
    trace.hints = hint.to_hints();
    trace
}

/// What orders traces on equal times, as in Babeltrace: a value that is there goes first.
fn rank(joined: &Joined, trace: &Trace) -> impl Ord + use<> {
    let identity = model::identity(&joined.main.tree);
    let parts = [
        trace.env("hostname").map(ToString::to_string),
        Some(trace.path.clone()).filter(|path| !path.is_empty()),
    ];
    let shown = parts.into_iter().flatten().reduce(|host, path| format!("{host}/{path}"));
    [identity.namespace, identity.name, identity.uid, shown].map(|value| (value.is_none(), value))
}

pub(super) fn unrelated_clocks(schema: &Schema) -> Option<Error> {
    let mut clocks = schema.streams().iter().filter_map(|stream| stream.clock);
    let first = clocks.next()?;
    let other = clocks.find(|&other| other != first && !schema[other].relates_to(&schema[first]))?;
    let (first, other) = (&schema[first].name, &schema[other].name);
    let cause = format!(
        "the clocks `{first}` and `{other}` have no common origin, so their events may be out of order"
    );
    Some(
        Error::invalid(codes::UNRELATED_CLOCKS, cause)
            .remedy("if they do agree, pass -I force-correlate=true"),
    )
}

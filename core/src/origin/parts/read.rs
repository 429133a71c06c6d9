//! Opens the parts of a folder, and puts their entries back into one trace.

use std::{
    fs::File,
    io::Read,
    path::{Component, Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use super::{Contents, Part, Turn};
use crate::{
    data::{Batch, Head},
    diagnostics::{Error, Result},
    exec::Merger,
    format::{Format, Limits, Order, Polled, ReadContext, Upstream, Window, upstream},
    io::Input,
    model::{ClassId, ClockId, Schema, StreamId, Trace},
    origin::{
        self,
        facts::Varints,
        record::from_json,
        segment::{self, Kind, Parsed},
    },
};

const READ_STEP: u64 = 64 << 10;

/// The original trace, if `input` is a folder of parts. Adds the files that it is read from to `files`.
pub(crate) fn open_parts(
    format: &dyn Format,
    input: &Input,
    context: &ReadContext,
    files: &mut Vec<PathBuf>,
) -> Result<Option<Box<dyn Upstream>>> {
    let Some(path) = format.info().origin_file.map(|file| input.path.join(file)) else { return Ok(None) };
    if context.as_stored || !path.is_file() {
        return Ok(None);
    }
    let mut record = Record { file: File::open(&path)?, held: Vec::new(), limits: context.limits };
    record.read_more()?;
    if !segment::starts_with(&record.held, Kind::Parts) {
        return Ok(None);
    }
    let contents: Contents = from_json(&record.segment()?.1, &context.limits)?;
    let mut schema = Arc::default();
    contents.schema.apply(&mut schema, &context.limits)?;
    files.push(path.clone());
    let open = |part: &Part| Member::open(part, format, input, &schema, context, files);
    let members = contents.parts.iter().map(open).collect::<Result<Vec<_>>>()?;
    let is_in_part =
        |file: &PathBuf| contents.parts.iter().any(|it| file.starts_with(input.path.join(&it.folder)));
    if let Some(file) = format.own_files(&input.path)?.iter().find(|file| **file != path && !is_in_part(file))
    {
        return Err(changed(format!("it has gained {}", input.name_of(file).display())));
    }
    // Without all entries, the turns are of no use.
    let merger = context.report.is_salvaging().then(|| Merger::new(members.len()));
    let turns = Turns { record, bytes: Vec::new(), used: 0, open: None, has_ended: false };
    Ok(Some(Box::new(PartsReader { schema, members, turns, merger, is_thinned: contents.thinned })))
}

fn changed(cause: impl AsRef<str>) -> Error {
    origin::mismatch(format!("the folder was changed after it was converted: {}", cause.as_ref()))
        .salvage_remedy("name the folders in it as inputs, or pass --as-stored")
}

struct PartsReader {
    schema: Arc<Schema>,
    members: Vec<Member>,
    turns: Turns,
    /// Present if the parts are merged by time, and not by their turns.
    merger: Option<Merger>,
    is_thinned: bool,
}

/// One part.
struct Member {
    source: Box<dyn Upstream>,
    /// By the ids in the part: those in the whole.
    clocks: Vec<ClockId>,
    streams: Vec<StreamId>,
    classes: Vec<ClassId>,
    /// How many of its classes are known to be as recorded.
    checked: usize,
    batch: Batch,
    /// How many events and marks of `batch` are passed on.
    events_done: usize,
    marks_done: usize,
    /// It follows the entries of `batch`.
    failure: Option<Error>,
}

impl Member {
    fn open(
        part: &Part,
        format: &dyn Format,
        top: &Input,
        schema: &Schema,
        context: &ReadContext,
        files: &mut Vec<PathBuf>,
    ) -> Result<Self> {
        let is_below = Path::new(&part.folder).components().all(|it| matches!(it, Component::Normal(_)));
        let input = top.inner(&top.path.join(&part.folder));
        if !is_below || part.folder.is_empty() || !input.path.is_dir() {
            return Err(changed(format!("it lacks `{}`", part.folder)));
        }
        let in_part = |error: Error| error.in_file(&input.name);
        let stored = format.open(&input, context).map_err(in_part)?;
        files.extend(stored.files());
        let source = match stored.has_origin() {
            true => origin::raise(stored, &input.name, context).map_err(in_part)?,
            false => upstream(stored),
        };
        let recorded = part.stored_traces(schema);
        if !recorded.eq(source.schema().traces().iter().map(|trace| Some(Trace::clone(trace)))) {
            return Err(changed(format!("`{}` has other metadata or other traces", part.folder)));
        }
        let is_own = |trace| part.traces.iter().any(|(id, _)| *id == trace);
        let streams = (0..).map(StreamId).zip(schema.streams()).filter(|(_, stream)| is_own(stream.trace));
        let classes = (0..).map(ClassId).zip(schema.classes()).filter(|(_, class)| is_own(class.trace));
        Ok(Self {
            source,
            clocks: part.clocks.clone(),
            streams: streams.map(|(id, _)| id).collect(),
            classes: classes.map(|(id, _)| id).collect(),
            checked: 0,
            batch: Batch::default(),
            events_done: 0,
            marks_done: 0,
            failure: None,
        })
    }

    /// Reads its next batch, with the ids of the whole `schema`.
    fn read(&mut self, batch: &mut Batch, schema: &Arc<Schema>) -> Result<bool> {
        let outcome = self.source.read(batch);
        if !self.is_as_recorded(schema) {
            batch.clear();
            return Err(changed("a trace in it has other streams or classes"));
        }
        batch.map_heads(|head| Head {
            class: self.classes[head.class.index()],
            stream: self.streams[head.stream.index()],
            ..head
        });
        batch.marks_mut().for_each(|mark| mark.stream = mark.stream.map(|it| self.streams[it.index()]));
        batch.set_schema(schema);
        outcome
    }

    fn is_as_recorded(&mut self, whole: &Schema) -> bool {
        let own = self.source.schema();
        let unchecked = std::mem::replace(&mut self.checked, own.classes().len());
        own.streams().len() <= self.streams.len()
            && own.classes().len() <= self.classes.len()
            && own
                .classes()
                .iter()
                .zip(&self.classes)
                .skip(unchecked)
                .all(|(it, &id)| it.scopes == whole[id].scopes)
    }

    /// Whether its next entry is a mark. None at its end.
    fn next_is_mark(&mut self, schema: &Arc<Schema>) -> Result<Option<bool>> {
        while self.events_done == self.batch.len() && self.marks_done == self.batch.marks().len() {
            self.failure.take().map_or(Ok(()), Err)?;
            let mut batch = std::mem::take(&mut self.batch);
            let outcome = self.read(&mut batch, schema);
            self.batch = batch;
            self.events_done = 0;
            self.marks_done = 0;
            match outcome {
                Ok(true) => {}
                Ok(false) => return Ok(None),
                Err(failure) => self.failure = Some(failure),
            }
        }
        Ok(Some(
            self.batch.marks().get(self.marks_done).is_some_and(|(before, _)| *before == self.events_done),
        ))
    }

    fn pass_on(&mut self, is_mark: bool, out: &mut Batch) {
        if is_mark {
            out.push_mark(self.batch.marks()[self.marks_done].1.clone());
            self.marks_done += 1;
        } else {
            let event = self.batch.event(self.events_done);
            out.push(event.head, event.values);
            self.events_done += 1;
        }
    }
}

impl PartsReader {
    /// A part that was filtered may have other marks than it was given, so only events have to be there.
    fn take_turns(&mut self, out: &mut Batch) -> Result<()> {
        while !out.is_full() {
            let Some(mut turn) = self.turns.next()? else { return self.take_rest(out) };
            let member =
                self.members.get_mut(turn.part).ok_or_else(|| changed("its record names no part"))?;
            let is_for_mark = turn.events == 0;
            match member.next_is_mark(&self.schema)? {
                Some(true) => member.pass_on(true, out),
                _ if is_for_mark => {}
                Some(false) => {
                    member.pass_on(false, out);
                    turn.events -= 1;
                }
                None => return Err(changed("a trace in it has lost events")),
            }
            self.turns.open = (turn.events > 0).then_some(turn);
        }
        Ok(())
    }

    fn take_rest(&mut self, out: &mut Batch) -> Result<()> {
        for member in &mut self.members {
            while let Some(is_mark) = member.next_is_mark(&self.schema)?.filter(|_| !out.is_full()) {
                if !is_mark {
                    return Err(changed("a trace in it has gained events"));
                }
                member.pass_on(true, out);
            }
        }
        Ok(())
    }
}

impl Upstream for PartsReader {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn poll(&mut self, batch: &mut Batch, _patience: Duration) -> Result<Polled> {
        batch.clear();
        let outcome = match &mut self.merger {
            Some(merger) => {
                merger.read(batch, |lane, batch| self.members[lane].read(batch, &self.schema)).map(drop)
            }
            None => self.take_turns(batch),
        };
        batch.set_schema(&self.schema);
        outcome.map(|()| Polled::of_read(!batch.is_empty()))
    }

    /// The trace's own order will do for any.
    fn set_order(&mut self, _order: Order) {}

    fn narrow(&mut self, window: &Window) {
        self.merger = Some(Merger::new(self.members.len()));
        self.members
            .iter_mut()
            .for_each(|member| member.source.narrow(&window.of_member(&member.clocks, &member.classes)));
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        vec![("parts", self.members.len().to_string())]
    }

    fn metadata_text(&self) -> Option<Vec<u8>> {
        let texts = self.members.iter().filter_map(|member| member.source.metadata_text());
        texts.reduce(|all, text| [all, text].join(&b'\n'))
    }

    fn is_thinned(&self) -> bool {
        self.is_thinned
    }
}

/// The segments of the folder's record.
struct Record {
    file: File,
    held: Vec<u8>,
    limits: Limits,
}

impl Record {
    fn read_more(&mut self) -> Result<bool> {
        Ok((&self.file).take(READ_STEP).read_to_end(&mut self.held)? > 0)
    }

    fn segment(&mut self) -> Result<(Kind, Vec<u8>)> {
        loop {
            let (parsed, used) = segment::parse(&self.held, &self.limits)?;
            self.held.drain(..used);
            match parsed {
                Parsed::Segment(kind, payload) => return Ok((kind, payload)),
                Parsed::Incomplete if self.read_more()? => {}
                _ => return Err(changed("its origin record is cut or damaged")),
            }
        }
    }
}

struct Turns {
    record: Record,
    /// The segment at hand, and how much of it is read.
    bytes: Vec<u8>,
    used: usize,
    /// What is left of the last turn.
    open: Option<Turn>,
    has_ended: bool,
}

impl Turns {
    fn next(&mut self) -> Result<Option<Turn>> {
        if let Some(turn) = self.open.take() {
            return Ok(Some(turn));
        }
        while self.used == self.bytes.len() && !self.has_ended {
            let (kind, payload) = self.record.segment()?;
            self.has_ended = kind != Kind::Run;
            self.bytes = payload;
            self.used = 0;
        }
        if self.has_ended {
            return Ok(None);
        }
        let mut rest = Varints(&self.bytes[self.used..]);
        let turn = Turn { part: rest.next()? as usize, events: rest.next()? };
        self.used = self.bytes.len() - rest.0.len();
        Ok(Some(turn))
    }
}

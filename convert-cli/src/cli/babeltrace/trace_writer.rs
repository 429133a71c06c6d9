//! Writes one of a reader's traces as CTF, with a file for each of its streams.

use std::{
    collections::HashMap,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Seek},
    path::Path,
    sync::Arc,
};

use tracebridge::{
    Batch, Entry, Error, Fit, Result, Target, Writer, codes,
    model::{Class, ClassId, ClockId, MarkKind, Schema, Stream, StreamId, TraceId},
    spool,
};
use tracebridge_formats::ctf::one_folder;

pub struct TraceWriter {
    id: TraceId,
    /// Has only this trace.
    schema: Schema,
    /// The ids in there, by those of the reader.
    clocks: HashMap<ClockId, ClockId>,
    streams: Vec<Option<StreamId>>,
    classes: Vec<Option<ClassId>>,
    batch: Batch,
    way: Way,
    pub has_events: bool,
}

enum Way {
    /// Its hints give its metadata, so it is written as it comes.
    Direct(Box<Writer>, Arc<Schema>),
    /// Its metadata has to be made, and so all its classes have to be known first.
    Spooled(Box<Spooled>),
}

struct Spooled {
    target: Target,
    file: BufWriter<File>,
    record: Vec<u8>,
    /// By stream: the class of one of its events.
    examples: Vec<Option<ClassId>>,
    has_times: bool,
}

impl TraceWriter {
    /// `scratch` is a folder for temporary files.
    pub fn new(id: TraceId, all: &Schema, target: Target, scratch: &Path) -> Result<Self> {
        let mut schema = Schema::default();
        schema.add_trace(Arc::clone(&all.traces()[id.index()]));
        let file = BufWriter::new(tempfile::tempfile_in(scratch)?);
        let spooled = Spooled {
            target: target.clone(),
            file,
            record: Vec::new(),
            examples: Vec::new(),
            has_times: false,
        };
        let mut writer = Self {
            id,
            schema,
            clocks: HashMap::new(),
            streams: Vec::new(),
            classes: Vec::new(),
            batch: Batch::default(),
            way: Way::Spooled(Box::new(spooled)),
            has_events: false,
        };
        writer.follow(all);
        if let Some(joined) = one_folder::joined(&writer.schema)?.map(Arc::new) {
            writer.way =
                Way::Direct(Box::new(Writer::create(keeping_streams(target, &joined)?, &joined)?), joined);
        }
        Ok(writer)
    }

    /// Takes over what `all` has gained of this trace.
    pub fn follow(&mut self, all: &Schema) {
        for stream in &all.streams()[self.streams.len()..] {
            self.streams.push((stream.trace == self.id).then(|| {
                let mut own = Stream::clone(stream);
                own.trace = TraceId(0);
                let keep =
                    |id| *self.clocks.entry(id).or_insert_with(|| self.schema.add_clock(all[id].clone()));
                own.clock = stream.clock.map(keep);
                self.schema.add_stream(own)
            }));
        }
        for class in &all.classes()[self.classes.len()..] {
            self.classes.push((class.trace == self.id).then(|| {
                let mut own = Class::clone(class);
                own.trace = TraceId(0);
                self.schema.add_class(own)
            }));
        }
    }

    /// Takes an entry of one of its streams.
    #[inline]
    pub fn push(&mut self, entry: Entry<'_>) -> Result<()> {
        match entry {
            Entry::Event(event) => {
                let mut head = event.head;
                let ids = self.classes[head.class.index()].zip(self.streams[head.stream.index()]);
                (head.class, head.stream) =
                    ids.ok_or_else(|| Error::unsupported("an event is of two traces"))?;
                self.batch.push(head, event.values);
                self.has_events = true;
            }
            Entry::Mark(mark) => {
                let mut mark = mark.clone();
                mark.stream = mark.stream.and_then(|stream| self.streams[stream.index()]);
                one_folder::join_mark(&mut mark)?;
                self.batch.push_mark(mark);
            }
        }
        if self.batch.is_full() { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        match &mut self.way {
            Way::Direct(writer, schema) => {
                self.batch.set_schema(schema);
                writer.write(&mut self.batch)?;
            }
            Way::Spooled(spooled) => {
                spooled.examples.resize(self.schema.streams().len(), None);
                self.batch.entries().try_for_each(|entry| spooled.add(entry))?;
            }
        }
        self.batch.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        match self.way {
            Way::Direct(writer, schema) => writer.finish(&schema).map(drop),
            Way::Spooled(spooled) => spooled.write(&self.schema),
        }
    }
}

/// `target` with new packets, if it could otherwise keep the old ones only by putting all streams into one.
fn keeping_streams(mut target: Target, schema: &Schema) -> Result<Target> {
    let is_lowered = |target: &Target| {
        target.format().fit(schema, &target.context).map(|fit| matches!(fit, Fit::Lowered(_)))
    };
    if is_lowered(&target)? {
        target.context.options.set("header", "auto");
    }
    if is_lowered(&target)? {
        warn_of_one_stream(&target);
    }
    Ok(target)
}

fn warn_of_one_stream(target: &Target) {
    let cause = "a trace is written with new types, and all its streams in one file";
    target.context.report.warn(Error::invalid(codes::NOT_NATIVE, cause));
}

impl Spooled {
    fn add(&mut self, entry: Entry<'_>) -> io::Result<()> {
        match entry {
            Entry::Event(event) => {
                self.examples[event.head.stream.index()] = Some(event.head.class);
                self.has_times |= event.head.time.is_some();
            }
            // Without its hints, nothing tells the context of a packet that has no events.
            Entry::Mark(mark) if mark.kind == MarkKind::Boundary => return Ok(()),
            Entry::Mark(_) => {}
        }
        spool::write(entry, &mut self.record, &mut self.file)
    }

    fn write(self, schema: &Schema) -> Result<()> {
        let Self { mut target, file, mut record, examples, has_times } = self;
        let has_times = has_times || examples.iter().all(Option::is_none);
        let schema = Arc::new(one_folder::made_up(schema, target.format().info().name, &examples, has_times));
        target.context.made_up = true;
        if target.format().fit(&schema, &target.context)? != Fit::Exact {
            target.context.made_up = false;
            warn_of_one_stream(&target);
        }
        let mut file = file.into_inner().map_err(io::IntoInnerError::into_error)?;
        file.rewind()?;
        let mut file = BufReader::new(file);
        let mut writer = Writer::create(target, &schema)?;
        let mut batch = Batch::default();
        while !file.fill_buf()?.is_empty() {
            batch.clear();
            while !batch.is_full() && !file.fill_buf()?.is_empty() {
                spool::read(&mut file, &mut record, &mut batch)?;
            }
            batch.set_schema(&schema);
            writer.write(&mut batch)?;
        }
        writer.finish(&schema).map(drop)
    }
}

//! `sink.ctf.fs`: writes each trace into a folder of its own, and replaces nothing.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use tracebridge::{
    Batch, Effects, Entry, Error, Flow, ReadContext, Reader, Result, Scratch, Source, Stage, Target, codes,
    model::{MarkKind, Schema, TraceId},
};

use super::{
    filters::Filters, params::Params, relabel::NameTraces, trace_folder::folder_of, trace_writer::TraceWriter,
};
use crate::{commands::print, terminal::printable};

pub struct CtfSink {
    path: PathBuf,
    format: &'static str,
    /// Whether `path` is to be the trace itself.
    is_single: bool,
    is_quiet: bool,
    /// The kinds of marks to leave out.
    ignored: Vec<MarkKind>,
}

impl CtfSink {
    /// `path` is that of `-w`.
    pub fn new(params: &mut Params, path: Option<PathBuf>, allows_ctf2: bool) -> Result<Self> {
        let format = match params.choice("ctf-version", &["1", "1.8", "2", "2.0"])? {
            Some("2" | "2.0") if !allows_ctf2 => return Err(Error::usage("-m 0 rules out CTF 2")),
            Some("2" | "2.0") | None if allows_ctf2 => "ctf2",
            _ => "ctf",
        };
        let mut ignored = Vec::new();
        ignored.extend(params.is_on("ignore-discarded-events")?.then_some(MarkKind::LostEvents));
        ignored.extend(params.is_on("ignore-discarded-packets")?.then_some(MarkKind::LostPackets));
        Ok(Self {
            path: params.path("path")?.or(path).ok_or_else(|| params.missing("path"))?,
            format,
            is_single: params.is_on("assume-single-trace")?,
            is_quiet: params.is_on("quiet")?,
            ignored,
        })
    }

    /// Makes the folder that the traces will lie in, and a hidden one in there to build them in.
    pub fn prepare(&self) -> Result<Scratch> {
        let mut folder = self.path.as_path();
        if self.is_single {
            if self.path.symlink_metadata().is_ok() {
                let error =
                    Error::invalid(codes::OUTPUT_EXISTS, "the output exists already").in_file(&self.path);
                return Err(error.remedy("`assume-single-trace` needs a new name"));
            }
            folder = folder.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        }
        fs::create_dir_all(folder).map_err(|error| Error::from(error).in_file(folder))?;
        Scratch::new(folder)
    }

    pub fn run(
        self,
        mut reader: Reader,
        filters: &Filters,
        mut names: NameTraces,
        context: &ReadContext,
    ) -> Result<()> {
        names.traces(reader.schema());
        let extents = Extents::default();
        if filters.has_begin() {
            reader = reader.then(extents.clone())?;
        }
        let mut reader = filters.apply(reader, context)?;
        let scratch = self.prepare()?;
        let mut template = Target::new(&tracebridge::registry(), "", Some(self.format))?;
        template.plain = true;
        template.context.options.set("metadata", "text");
        template.context.report = context.report.clone();
        template.context.threads = context.threads;
        template.context.thinned = reader.is_thinned() || !self.ignored.is_empty();
        let mut writers = Vec::new();
        let mut batch = Batch::default();
        let outcome = loop {
            let outcome = reader.read(&mut batch);
            self.follow(reader.schema(), &mut writers, &template, scratch.path())?;
            self.route(&batch, &mut writers)?;
            if outcome != Ok(true) {
                break outcome.map(drop);
            }
        };
        // What has arrived of a session cannot be read again. Babeltrace keeps the sound part of a stored trace too.
        let mut built = Vec::new();
        for (index, (writer, trace)) in writers.into_iter().zip(names.traces(reader.schema())).enumerate() {
            let has_streams = reader.schema().streams().iter().any(|stream| stream.trace.index() == index);
            if writer.has_events || outcome.is_ok() && has_streams && !extents.ends_early(index, filters)? {
                writer.finish()?;
                built.push((folder_of(trace), scratch.path().join(index.to_string())));
            }
        }
        // A folder comes before those inside it.
        built.sort();
        let mut said = String::new();
        for (folder, place) in built {
            let path = self.move_into_place(&place, &folder)?;
            said += &format!("Created CTF trace `{}`.\n", printable(&path.to_string_lossy()));
        }
        // Only now, since stdout may be closed.
        outcome.and(print(if self.is_quiet { "" } else { &said }))
    }

    /// Has a writer for each trace of `schema`.
    fn follow(
        &self,
        schema: &Schema,
        writers: &mut Vec<TraceWriter>,
        template: &Target,
        scratch: &Path,
    ) -> Result<()> {
        if self.is_single && schema.traces().len() > 1 {
            return Err(Error::usage("there are several traces").remedy("leave out `assume-single-trace`"));
        }
        writers.iter_mut().for_each(|writer| writer.follow(schema));
        for index in writers.len()..schema.traces().len() {
            let mut target = template.clone();
            target.path = scratch.join(index.to_string());
            writers.push(TraceWriter::new(TraceId(index as u32), schema, target, scratch)?);
        }
        Ok(())
    }

    fn route(&self, batch: &Batch, writers: &mut [TraceWriter]) -> Result<()> {
        for entry in batch.entries() {
            let stream = match entry {
                Entry::Event(event) => Some(event.head.stream),
                Entry::Mark(mark) => mark.stream.filter(|_| !self.ignored.contains(&mark.kind)),
            };
            if let Some(stream) = stream {
                writers[batch.schema()[stream].trace.index()].push(entry)?;
            }
        }
        Ok(())
    }

    /// A folder that is there already stays, and the new one gets `-0`, `-1` and so on.
    fn move_into_place(&self, built: &Path, folder: &str) -> Result<PathBuf> {
        let with = |end: &str| {
            let mut path = self.path.clone().into_os_string();
            path.push(end);
            PathBuf::from(path)
        };
        let mut path = if self.is_single { self.path.clone() } else { with(&format!("/{folder}")) };
        let mut number = 0;
        while !self.is_single && path.symlink_metadata().is_ok() {
            path = with(&format!("/{folder}-{number}"));
            number += 1;
        }
        let moved = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::rename(built, &path));
        moved.map_err(|error| Error::from(error).in_file(&path))?;
        Ok(path)
    }
}

/// Notes by trace when its packets start and end. Babeltrace leaves out a trace that has ended before the window.
#[derive(Clone, Default)]
struct Extents(Arc<Mutex<Vec<Option<Extent>>>>);

/// In nanoseconds.
type Extent = (i128, i128);

impl Extents {
    fn ends_early(&self, trace: usize, filters: &Filters) -> Result<bool> {
        let extents = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = extents.iter().flatten().map(|&(start, _)| start).min();
        match start.zip(extents.get(trace).copied().flatten()) {
            Some((start, (_, end))) => Ok(end < *filters.window(start)?.start()),
            None => Ok(false),
        }
    }
}

impl Stage for Extents {
    fn describe(&self) -> String {
        "note when each trace ends".to_owned()
    }

    fn effects(&self) -> Effects {
        Effects::default()
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        let mut extents = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let schema = batch.schema();
        extents.resize(schema.traces().len(), None);
        for (_, mark) in batch.marks() {
            let (Some(stream), Some(time), Some(end)) = (mark.stream, mark.time, mark.end) else { continue };
            let [time, end] = [time, end].map(|raw| schema.timebase(stream).nanos(raw));
            let extent = extents[schema[stream].trace.index()].get_or_insert((time, end));
            *extent = (extent.0.min(time), extent.1.max(end));
        }
        Ok(Flow::Continue)
    }
}

//! Writes one trace as a numbered series of whole traces.

use std::{
    fs::File,
    io::{BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{Target, Writer, writer::Finished};
use crate::{
    data::{Batch, Entry, Event},
    diagnostics::{Error, Result, codes},
    io::{Packing, real_place, spool},
    model::{Mark, MarkKind, Schema},
    stages::Boundaries,
};

/// Where one part ends and the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    /// After so many events.
    Events(u64),
    /// At each multiple of so many nanoseconds after the first event. An event that is stored
    /// later than its time stays where it is.
    Nanos(u64),
    /// Before a part would take more bytes than this on disk, unless it has only one event.
    Bytes(u64),
}

impl Split {
    pub(super) fn describe(self) -> String {
        match self {
            Self::Events(count) => format!("split into parts of {count} events"),
            Self::Nanos(span) => format!("split into parts of {span} ns"),
            Self::Bytes(size) => format!("split into parts of at most {size} bytes"),
        }
    }
}

/// `run.ctrace.gz` has the parts `run-0001.ctrace.gz`, `run-0002.ctrace.gz` and so on.
pub(super) fn part_path(path: &Path, number: usize) -> PathBuf {
    let packing = Packing::of(path).and(path.extension());
    let unpacked = Packing::strip(path);
    let mut name = unpacked.file_stem().unwrap_or_default().to_owned();
    name.push(format!("-{number:04}"));
    for extension in unpacked.extension().into_iter().chain(packing) {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

/// Warns of the parts of an earlier, longer series that follow the `count` which were just written.
pub(super) fn warn_of_stale_parts(target: &Target, count: usize) {
    const MOST_NAMED: usize = 20;
    let folder = real_place(&target.path).parent().map(Path::read_dir);
    let names = folder.into_iter().flatten().flatten().flatten().map(|entry| entry.file_name());
    let number_of = |name: std::ffi::OsString| {
        let text = name.to_string_lossy();
        let mut numbers =
            text.split(|it: char| !it.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        numbers.find(|&number| part_path(&target.path, number).file_name() == Some(&name))
    };
    let mut stale: Vec<usize> = names.filter_map(number_of).filter(|&number| number > count).collect();
    stale.sort_unstable();
    let Some(&last) = stale.last() else { return };
    let name = |&number: &usize| part_path(&target.path, number).display().to_string();
    let mut list = stale.iter().take(MOST_NAMED).map(name).collect::<Vec<_>>().join(", ");
    if stale.len() > MOST_NAMED {
        list += &format!(" and {} more, up to {}", stale.len() - MOST_NAMED, name(&last));
    }
    let cause =
        format!("these parts are left of an earlier series, and do not belong to the new one: {list}");
    target
        .context
        .report
        .warn(Error::invalid(codes::STALE_PARTS, cause).remedy("remove them, or move them away"));
}

/// The marks that a part needs from before its start.
#[derive(Clone, Default)]
struct Heritage {
    /// The notes before the first event, such as options for the whole trace.
    opening_notes: Vec<Mark>,
    has_events: bool,
    boundaries: Boundaries,
}

/// The part that is being written.
struct Part {
    writer: Writer,
    batch: Batch,
    events: u64,
    /// Those of the packets that began in an earlier part.
    inherited: Boundaries,
}

impl Part {
    fn new(target: Target, schema: &Arc<Schema>, heritage: &Heritage) -> Result<Self> {
        let mut batch = Batch::default();
        heritage.opening_notes.iter().for_each(|note| batch.push_mark(note.clone()));
        Ok(Self {
            writer: Writer::create(target, schema)?,
            batch,
            events: 0,
            inherited: heritage.boundaries.clone(),
        })
    }

    fn add(&mut self, entry: Entry<'_>, schema: &Arc<Schema>, heritage: &mut Heritage) -> Result<()> {
        match entry {
            Entry::Event(event) => {
                self.inherited.release(event.head.stream, &mut self.batch);
                (self.events, heritage.has_events) = (self.events + 1, true);
            }
            // It goes in only with an event, so that no part ends with the next one's packet.
            Entry::Mark(mark) if mark.kind == MarkKind::Boundary => {
                heritage.boundaries.hold(mark);
                self.inherited.hold(mark);
                return Ok(());
            }
            Entry::Mark(mark) if mark.kind == MarkKind::Note && !heritage.has_events => {
                heritage.opening_notes.push(mark.clone())
            }
            Entry::Mark(_) => {}
        }
        self.batch.push_entry(entry);
        if self.batch.is_full() { self.flush(schema) } else { Ok(()) }
    }

    fn flush(&mut self, schema: &Arc<Schema>) -> Result<()> {
        self.batch.set_schema(schema);
        self.writer.take(&mut self.batch).map(|()| self.batch.clear())
    }

    fn complete(mut self, schema: &Arc<Schema>) -> Result<Finished> {
        self.flush(schema).and_then(|()| self.writer.complete(schema))
    }
}

pub(super) struct Splitter {
    target: Target,
    split: Split,
    heritage: Heritage,
    part: Option<Part>,
    finished: Vec<Finished>,
    /// When splitting by time: the first event's nanoseconds, and the current multiple.
    period: Option<(i128, i128)>,
    /// When splitting by size: the whole trace, since a part may have to be tried again.
    spool: Option<BufWriter<File>>,
}

impl Splitter {
    pub(super) fn new(mut target: Target, split: Split) -> Result<Self> {
        target.split = None;
        target.context.thinned = true;
        let by_size = matches!(split, Split::Bytes(_));
        let spool =
            by_size.then(|| tempfile::tempfile_in(&target.context.temp_dir)).transpose()?.map(BufWriter::new);
        let heritage = Heritage::default();
        Ok(Self { target, split, heritage, part: None, finished: Vec::new(), period: None, spool })
    }

    pub(super) fn write(&mut self, batch: &Batch) -> Result<()> {
        let (schema, mut record) = (batch.schema(), Vec::new());
        for entry in batch.entries() {
            if let Some(spool) = &mut self.spool {
                record.clear();
                spool::put(entry, &mut record);
                spool
                    .write_all(&(record.len() as u64).to_le_bytes())
                    .and_then(|()| spool.write_all(&record))?;
                continue;
            }
            if matches!(entry, Entry::Event(event) if self.starts_part(event, schema)) {
                self.finished.extend(self.part.take().map(|part| part.complete(schema)).transpose()?);
            }
            let part = match self.part.take() {
                Some(part) => part,
                None => self.next_part(schema)?,
            };
            self.part.insert(part).add(entry, schema, &mut self.heritage)?;
        }
        Ok(())
    }

    pub(super) fn complete(mut self, schema: &Arc<Schema>) -> Result<Vec<Finished>> {
        if let (Some(spool), Split::Bytes(size)) = (self.spool.take(), self.split) {
            self.split_by_size(spool.into_inner().map_err(|error| error.into_error())?, size, schema)?;
        } else {
            let last = self.part.take().map_or_else(|| self.next_part(schema), Ok)?;
            self.finished.push(last.complete(schema)?);
        }
        Ok(self.finished)
    }

    fn starts_part(&mut self, event: Event<'_>, schema: &Schema) -> bool {
        match (self.split, event.head.time) {
            (Split::Events(count), _) => self.part.as_ref().is_some_and(|part| part.events >= count.max(1)),
            (Split::Nanos(span), Some(raw)) => {
                let nanos = schema.timebase(event.head.stream).nanos(raw);
                let (start, current) = self.period.get_or_insert((nanos, 0));
                let period = (nanos - *start).div_euclid(span.max(1).into()).max(*current);
                period > std::mem::replace(current, period)
            }
            _ => false,
        }
    }

    fn next_part(&self, schema: &Arc<Schema>) -> Result<Part> {
        let mut target = self.target.clone();
        target.path = part_path(&target.path, self.finished.len() + 1);
        Part::new(target, schema, &self.heritage)
    }

    /// Only writing a part tells its size, so each is tried with a guess from the one before.
    fn split_by_size(&mut self, mut spool: File, size: u64, schema: &Arc<Schema>) -> Result<()> {
        const FULL_ENOUGH: f64 = 0.8;
        const AIM: f64 = 0.95;
        let (end, mut start, mut events) = (spool.stream_position()?, 0, 1024u64);
        let mut spool = BufReader::new(spool);
        while start < end || self.finished.is_empty() {
            let (heritage, mut too_many) = (self.heritage.clone(), u64::MAX);
            loop {
                spool.seek(SeekFrom::Start(start))?;
                let (part, taken, next) = self.try_part(&mut spool, start..end, events, schema)?;
                let (fill, fits) = (part.written.bytes as f64 / size as f64, part.written.bytes <= size);
                too_many = if fits { too_many } else { taken };
                events = ((taken as f64 * AIM / fill) as u64).clamp(1, too_many.saturating_sub(1).max(1));
                let can_improve =
                    if fits { fill < FULL_ENOUGH && next < end && events > taken } else { taken > 1 };
                if !can_improve {
                    self.finished.push(part);
                    start = next;
                    break;
                }
                self.heritage = heritage.clone();
            }
        }
        Ok(())
    }

    /// Writes up to `events` of the spooled `range`. Returns how many, and where the next one is.
    fn try_part(
        &mut self,
        spool: &mut impl Read,
        range: std::ops::Range<u64>,
        events: u64,
        schema: &Arc<Schema>,
    ) -> Result<(Finished, u64, u64)> {
        let (mut part, mut at) = (self.next_part(schema)?, range.start);
        let (mut length, mut record, mut one) = ([0; 8], Vec::new(), Batch::default());
        while at < range.end {
            spool.read_exact(&mut length)?;
            record.resize(u64::from_le_bytes(length) as usize, 0);
            spool.read_exact(&mut record)?;
            one.clear();
            spool::unpack(&record, &mut one)?;
            if part.events + one.len() as u64 > events {
                break;
            }
            one.entries().try_for_each(|entry| part.add(entry, schema, &mut self.heritage))?;
            at += (length.len() + record.len()) as u64;
        }
        let taken = part.events;
        Ok((part.complete(schema)?, taken, at))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_number_goes_before_the_extensions() {
        for (path, part) in
            [("a/run.log", "a/run-0012.log"), ("run", "run-0012"), ("v1.2.log.gz", "v1.2-0012.log.gz")]
        {
            assert_eq!(part_path(Path::new(path), 12), Path::new(part));
        }
    }
}

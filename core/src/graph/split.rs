//! Writes one trace as a numbered series of whole traces.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    Target, Written,
    deferred::LateWriter,
    periods::{Periods, Step},
    writer::Finished,
};
use crate::{
    data::{Batch, Entry, Event},
    diagnostics::{Error, Result, codes},
    io::{Packing, real_place, spool, temp_file},
    model::{Mark, MarkKind, Phase, Schema},
    stages::Boundaries,
};

/// Where one part ends and the next begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Split {
    /// After so many events.
    Events(u64),
    /// At each multiple of so many nanoseconds after the first event. An event that is stored
    /// later than its time stays where it is. If time starts anew, so do the multiples.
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
    with_suffix(path, &format!("-{number:04}"))
}

/// `path` with `suffix` before its extensions.
pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let packing = Packing::of(path).and(path.extension());
    let unpacked = Packing::strip(path);
    let mut name = unpacked.file_stem().unwrap_or_default().to_owned();
    name.push(suffix);
    for extension in unpacked.extension().into_iter().chain(packing) {
        name.push(".");
        name.push(extension);
    }
    path.with_file_name(name)
}

/// The numbers of the parts of `target` that are there, in order.
fn existing_parts(target: &Target) -> Vec<usize> {
    let folder = real_place(&target.path).parent().map(Path::read_dir);
    let names = folder.into_iter().flatten().flatten().flatten().map(|entry| entry.file_name());
    let number_of = |name: std::ffi::OsString| {
        let text = name.to_string_lossy();
        let mut numbers =
            text.split(|it: char| !it.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
        numbers.find(|&number| part_path(&target.path, number).file_name() == Some(&name))
    };
    let mut numbers: Vec<_> = names.filter_map(number_of).collect();
    numbers.sort_unstable();
    numbers
}

/// Warns of the parts of an earlier, longer series that follow the `count` which were just written.
pub(super) fn warn_of_stale_parts(target: &Target, count: usize) {
    const MOST_NAMED: usize = 20;
    let stale: Vec<_> = existing_parts(target).into_iter().filter(|&number| number > count).collect();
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

/// What a part needs from before its start.
#[derive(Clone, Default)]
struct Heritage {
    /// The notes before the first event, such as options for the whole trace.
    opening_notes: Vec<Mark>,
    /// Shared, since each try at a part of some size takes a copy of all this.
    declarations: Arc<Batch>,
    /// Whether there were more than are kept.
    lacks_declarations: bool,
    has_events: bool,
    boundaries: Boundaries,
}

impl Heritage {
    const MOST_DECLARED_BYTES: usize = 32 << 20;

    fn declare(&mut self, event: Event<'_>) {
        self.lacks_declarations |= self.declarations.values_size() >= Self::MOST_DECLARED_BYTES;
        if !self.lacks_declarations {
            Arc::make_mut(&mut self.declarations).push(event.head, event.values);
        }
    }
}

fn is_declaration(event: Event<'_>, schema: &Schema) -> bool {
    event.head.time.is_none() && schema[event.head.class].phase() == Phase::Declaration
}

/// The part that is being written.
struct Part {
    writer: LateWriter,
    batch: Batch,
    events: u64,
    /// Those of the packets that began in an earlier part.
    inherited: Boundaries,
}

impl Part {
    fn new(target: Target, schema: &Arc<Schema>, heritage: &Heritage) -> Result<Self> {
        let mut batch = Batch::default();
        heritage.opening_notes.iter().for_each(|note| batch.push_mark(note.clone()));
        heritage.declarations.entries().for_each(|entry| batch.push_entry(entry));
        if !target.is_capture {
            target.check_place()?;
        }
        let fit = target.fit(schema)?;
        Ok(Self {
            writer: LateWriter::new(target, schema, fit)?,
            batch,
            events: 0,
            inherited: heritage.boundaries.clone(),
        })
    }

    fn add(&mut self, entry: Entry<'_>, schema: &Arc<Schema>, heritage: &mut Heritage) -> Result<()> {
        match entry {
            Entry::Event(event) if is_declaration(event, schema) => heritage.declare(event),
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
    /// The parts of a capture go into place one by one, and all others together at the end.
    in_place: Vec<Written>,
    finished: Vec<Finished>,
    /// That of the latest batch.
    schema: Arc<Schema>,
    /// When splitting by time, from the first event on.
    periods: Option<Periods>,
    /// When splitting by size: what is in no part yet, since a part may have to be tried again.
    backlog: Option<Backlog>,
}

/// What becomes of events that do not fill a part.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rest {
    Waits,
    IsLastPart,
}

struct Backlog {
    file: BufWriter<File>,
    events: u64,
    /// How many events the next part is likely to hold.
    guess: u64,
}

impl Splitter {
    pub(super) fn new(mut target: Target, split: Split) -> Result<Self> {
        target.split = None;
        target.context.thinned = true;
        // A capture must not fail when it comes to a part that is there already.
        for number in existing_parts(&target).into_iter().filter(|_| target.is_capture) {
            let mut part = target.clone();
            part.path = part_path(&target.path, number);
            part.check_place()?;
        }
        let mut backlog = None;
        if let Split::Bytes(_) = split {
            // Each try has the whole part at hand, and its schema.
            target.may_gain_traces = false;
            let file = BufWriter::new(temp_file(&target.context.temp_dir)?);
            backlog = Some(Backlog { file, events: 0, guess: if target.is_capture { 16 } else { 1024 } });
        }
        Ok(Self {
            target,
            split,
            heritage: Heritage::default(),
            part: None,
            in_place: Vec::new(),
            finished: Vec::new(),
            schema: Arc::default(),
            periods: None,
            backlog,
        })
    }

    pub(super) fn write(&mut self, batch: &Batch) -> Result<()> {
        let schema = batch.schema();
        self.schema = Arc::clone(schema);
        if let Some(backlog) = &mut self.backlog {
            let mut record = Vec::new();
            batch.entries().try_for_each(|entry| spool::write(entry, &mut record, &mut backlog.file))?;
            backlog.events += batch.events().filter(|&event| !is_declaration(event, schema)).count() as u64;
            let may_fill_part = self.target.is_capture && backlog.events > backlog.guess;
            return if may_fill_part { self.split_by_size(schema, Rest::Waits) } else { Ok(()) };
        }
        for entry in batch.entries() {
            if matches!(entry, Entry::Event(event) if self.starts_part(event, schema)) {
                self.end_part(schema)?;
            }
            let part = match self.part.take() {
                Some(part) => part,
                None => self.next_part(schema)?,
            };
            self.part.insert(part).add(entry, schema, &mut self.heritage)?;
        }
        Ok(())
    }

    /// Ends the part of a capture whose time is over at `nanos`, though no later event has come.
    pub(super) fn reach(&mut self, nanos: i128) -> Result<()> {
        let Some(periods) = &self.periods else { return Ok(()) };
        let has_events = self.part.as_ref().is_some_and(|part| part.events > 0);
        if self.target.is_capture && has_events && periods.is_over_at(nanos) {
            self.end_part(&Arc::clone(&self.schema))?;
        }
        Ok(())
    }

    /// The parts that are in place already, and those that are still to be moved there.
    pub(super) fn complete(mut self, schema: &Arc<Schema>) -> Result<(Vec<Written>, Vec<Finished>)> {
        if self.backlog.is_some() {
            self.split_by_size(schema, Rest::IsLastPart)?;
        } else if self.part.is_none() && self.parts() == 0 {
            self.part = Some(self.next_part(schema)?);
        }
        let has_content = |part: &Part| part.events > 0 || !part.batch.is_empty();
        if self.parts() == 0 || self.part.as_ref().is_some_and(has_content) {
            self.end_part(schema)?;
        }
        if self.heritage.lacks_declarations {
            let cause =
                "the trace has over 32 MiB of names and shared data, so later parts lack some of them";
            let warning =
                Error::invalid(codes::NOT_KEPT, cause).remedy("cut it with --begin and --duration instead");
            self.target.context.report.warn(warning);
        }
        Ok((self.in_place, self.finished))
    }

    fn parts(&self) -> usize {
        self.in_place.len() + self.finished.len()
    }

    fn end_part(&mut self, schema: &Arc<Schema>) -> Result<()> {
        self.part.take().map_or(Ok(()), |part| self.keep(part.complete(schema)?))
    }

    fn keep(&mut self, part: Finished) -> Result<()> {
        if self.target.is_capture {
            self.in_place.extend(Finished::commit_all(vec![part])?);
        } else {
            self.finished.push(part);
        }
        Ok(())
    }

    fn starts_part(&mut self, event: Event<'_>, schema: &Schema) -> bool {
        match (self.split, event.head.time) {
            _ if is_declaration(event, schema) => false,
            (Split::Events(count), _) => self.part.as_ref().is_some_and(|part| part.events >= count.max(1)),
            (Split::Nanos(span), Some(raw)) => {
                let timebase = schema.timebase(event.head.stream);
                let time = timebase.nanos(raw);
                let end = event.head.end.map_or(time, |raw| timebase.nanos(raw));
                let step = self.periods.get_or_insert_with(|| Periods::new(span, time)).step(time, end);
                if step == Step::Restart {
                    let cause = format!(
                        "time goes back in part {}, so later parts are counted from the new time",
                        self.parts() + 1
                    );
                    self.target.context.report.warn(Error::invalid(codes::TIME_FALLS, cause));
                }
                step != Step::Stays && self.part.as_ref().is_some_and(|part| part.events > 0)
            }
            (Split::Nanos(_), None)
                if self.periods.is_none()
                    && !schema.has_timeline()
                    && self.part.as_ref().is_none_or(|part| part.events == 0) =>
            {
                let warning = Error::invalid(codes::NO_TIME, "events without a time never start a part");
                self.target.context.report.warn(warning.remedy("split by --split-events or --split-size"));
                false
            }
            _ => false,
        }
    }

    fn next_part(&self, schema: &Arc<Schema>) -> Result<Part> {
        let mut target = self.target.clone();
        target.path = part_path(&target.path, self.parts() + 1);
        Part::new(target, schema, &self.heritage)
    }

    /// Only writing a part tells its size, so each is tried with a guess from the one before.
    fn split_by_size(&mut self, schema: &Arc<Schema>, rest: Rest) -> Result<()> {
        const FULL_ENOUGH: f64 = 0.8;
        const AIM: f64 = 0.95;
        let (Some(mut backlog), Split::Bytes(size)) = (self.backlog.take(), self.split) else {
            return Ok(());
        };
        backlog.file.flush()?;
        let mut spool = BufReader::new(backlog.file.get_ref());
        let (end, mut start) = (spool.stream_position()?, 0);
        let is_last = rest == Rest::IsLastPart;
        'parts: while if is_last { start < end || self.parts() == 0 } else { backlog.events > backlog.guess }
        {
            let (heritage, mut too_many) = (self.heritage.clone(), u64::MAX);
            loop {
                spool.seek(SeekFrom::Start(start))?;
                let (part, taken, next) = self.try_part(&mut spool, start..end, backlog.guess, schema)?;
                let (fill, fits) = (part.written.bytes as f64 / size as f64, part.written.bytes <= size);
                too_many = if fits { too_many } else { taken };
                backlog.guess =
                    ((taken as f64 * AIM / fill) as u64).clamp(1, too_many.saturating_sub(1).max(1));
                let has_room = fits && fill < FULL_ENOUGH && backlog.guess > taken;
                if !(if fits { has_room && (next < end || !is_last) } else { taken > 1 }) {
                    self.keep(part)?;
                    backlog.events -= taken;
                    start = next;
                    break;
                }
                self.heritage = heritage.clone();
                if !is_last && backlog.guess >= backlog.events {
                    break 'parts;
                }
            }
        }
        if is_last {
            return Ok(());
        }
        if start > 0 {
            let mut file = BufWriter::new(temp_file(&self.target.context.temp_dir)?);
            spool.seek(SeekFrom::Start(start))?;
            io::copy(&mut spool, &mut file)?;
            backlog.file = file;
        }
        backlog.file.seek(SeekFrom::End(0))?;
        self.backlog = Some(backlog);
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
        let (mut record, mut one) = (Vec::new(), Batch::default());
        while at < range.end {
            one.clear();
            let length = spool::read(spool, &mut record, &mut one)?;
            if part.events + one.len() as u64 > events {
                break;
            }
            one.entries().try_for_each(|entry| part.add(entry, schema, &mut self.heritage))?;
            at += length;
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

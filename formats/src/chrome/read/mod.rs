//! The source: walks through the file's object and its array of entries.

mod ahead;
mod classes;
mod entry;
mod opening;
mod outside;
mod probe;
mod run;
mod scan;
#[cfg(test)]
mod tests;

use std::{
    io::{Read, Seek},
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use tracebridge_core::{
    Batch, ByteWindow, Error, ErrorKind, Input, LateTempFile, Limit, Patience, Polled, ReadContext, Result,
    Source, codes,
    model::{Bytes, Clock, Hints, Mark, MarkKind, Schema, Stream},
};

pub(super) use self::probe::rate;
use self::{
    ahead::{RUN_BYTES, ReadAhead},
    entry::EARLIEST,
    opening::{Base, LONGEST_BASE, Opening},
    outside::{Next, copy_value, expected, next_member, skip_spaces},
    run::{EARLY_STREAM, Run, Search, Stop, find_entry},
    scan::Fault,
};
use super::{NAME, hints::Outside};
use crate::shared::sketch::Catalog;

/// The most of a value outside the entries that one note carries.
const PIECE_BYTES: u64 = 256 << 10;
/// A smaller value there is a setting, which nobody misses in another timeline.
const NOTABLE_BYTES: u64 = 256;
/// How many of their keys `info` names.
const MOST_NAMED_KEYS: usize = 32;

/// Where in the file the reader is.
enum Place {
    /// In the object, before a key.
    Object,
    /// A value of the object has been read to its end, and is passed on piece by piece.
    Value {
        key: Vec<u8>,
        json: LateTempFile,
        size: u64,
        done: u64,
    },
    Entries,
    /// After the last bracket or brace.
    Tail,
    End,
}

pub(super) struct Reader {
    name: PathBuf,
    context: ReadContext,
    window: ByteWindow,
    opening: Opening,
    catalog: Catalog,
    ahead: ReadAhead,
    run: Run,
    place: Place,
    has_had_entries: bool,
    /// The keys outside the entries, with their sizes.
    keys: Vec<String>,
    /// The offset up to which progress has been told.
    counted: u64,
}

impl Reader {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let depth = context.limits.get(Limit::Nesting);
        let mut window = input.text_window(context)?;
        let opening = Opening::of(input, &mut window, depth)?;
        Ok(Self {
            name: input.name.clone(),
            context: context.clone(),
            window,
            catalog: Catalog::new(opening.schema(), context.limits, classes::describe),
            ahead: ReadAhead::new(context.threads, depth),
            run: Run::default(),
            place: if opening.is_object { Place::Object } else { Place::Entries },
            has_had_entries: !opening.is_object,
            opening,
            keys: Vec::new(),
            counted: 0,
        })
    }

    /// Reads until `batch` has something.
    fn fill(&mut self, batch: &mut Batch, patience: Patience) -> Result<Polled> {
        while batch.is_empty() {
            let step = match self.place {
                Place::Object => self.read_member(),
                Place::Value { .. } => self.pass_piece(batch),
                Place::Entries => match self.read_entries(batch, patience) {
                    Ok(false) => return Ok(Polled::Idle { watermark: None }),
                    outcome => outcome.map(drop),
                },
                Place::Tail => self.read_tail(),
                Place::End => return Ok(Polled::End),
            };
            if let Err(error) = step {
                self.skip_damage(error, batch)?;
            }
        }
        Ok(Polled::Batch)
    }

    fn read_member(&mut self) -> Result<()> {
        self.place = match next_member(&mut self.window)? {
            Next::Entries => Place::Entries,
            Next::End if self.has_had_entries => Place::Tail,
            Next::End => {
                let error = Error::unsupported("the JSON object has no array `traceEvents`");
                return Err(error.remedy("if each line is an event, pass --from jsonl"));
            }
            Next::Key(key) => {
                let mut json = LateTempFile::new(PIECE_BYTES as usize, &self.context.temp_dir);
                let size = copy_value(&mut self.window, &mut json)?;
                json.rewind()?;
                if self.keys.len() < MOST_NAMED_KEYS {
                    self.keys.push(format!("{} ({size} B)", String::from_utf8_lossy(&key)));
                }
                Place::Value { key, json, size, done: 0 }
            }
        };
        self.has_had_entries |= matches!(self.place, Place::Entries);
        Ok(())
    }

    fn pass_piece(&mut self, batch: &mut Batch) -> Result<()> {
        let Place::Value { key, json, size, done } = &mut self.place else { return Ok(()) };
        let mut piece = Vec::new();
        json.take(PIECE_BYTES).read_to_end(&mut piece)?;
        if self.opening.base.is_none() && piece.len() < LONGEST_BASE && Base::of(key, &piece).is_some() {
            let cause = format!("`{}` comes too late, so times count from 0", String::from_utf8_lossy(key));
            let warning =
                Error::invalid(codes::BAD_TIME, cause).remedy("to merge this trace, pass --align or --shift");
            self.context.report.warn(warning.in_file(&self.name));
        }
        let mut mark = Mark::new(MarkKind::Note, None);
        let length = piece.len() as u64;
        mark.count = (*size >= NOTABLE_BYTES || *key == b"samples" && *size > 2).then_some(length);
        let (is_after, continues) = (self.has_had_entries, *done > 0);
        mark.hints =
            Hints::of(NAME, &Outside { key: Bytes(key.clone()), json: Bytes(piece), is_after, continues });
        batch.push_mark(mark);
        *done += length;
        if length < PIECE_BYTES || done == size {
            self.place = Place::Object;
        }
        Ok(())
    }

    /// Reads a run of entries, or what ends them. Returns false if a live input has nothing yet.
    fn read_entries(&mut self, batch: &mut Batch, patience: Patience) -> Result<bool> {
        if self.ahead.next(&mut self.window, &mut self.run) {
            return self.pass_run(batch).map(|()| true);
        }
        let mut most = RUN_BYTES;
        loop {
            self.window.wait(most, Instant::now());
            let (offset, held) = (self.window.offset(), self.window.held());
            let text = &held[..held.len().min(most)];
            self.run.read(text, self.context.limits.get(Limit::Nesting));
            let length = text.len();
            match self.run.stop {
                _ if self.run.used > 0 => {
                    self.window.consume(self.run.used);
                    return self.pass_run(batch).map(|()| true);
                }
                Stop::Bracket(end) => {
                    self.window.consume(end);
                    self.place = if self.opening.is_object { Place::Object } else { Place::Tail };
                    return Ok(true);
                }
                Stop::Fault(_, at, Fault::Expected(wanted)) => {
                    return Err(expected(wanted, &text[at..]).at_byte(offset + at as u64));
                }
                Stop::Fault(_, at, Fault::TooDeep) => {
                    let depth = self.context.limits.get(Limit::Nesting) + 1;
                    let refusal = self.context.limits.check(Limit::Nesting, depth, "the depth of a value");
                    return refusal.map(|()| true).map_err(|error| error.at_byte(offset + at as u64));
                }
                Stop::Used | Stop::Fault(_, _, Fault::Short) => {}
            }
            let size = self.context.limits.check(Limit::BlockSize, length as u64, "the size of an event");
            size.map_err(|error| error.at_byte(offset))?;
            most = most.max(2 * length);
            if !self.window.wait(length + 1, patience.deadline(batch)) {
                return Ok(false);
            }
            if self.window.peek(length + 1)?.len() == length {
                return self.end_among_entries().map(|()| true);
            }
        }
    }

    /// A tracer that is killed cannot close its array, which the format allows for.
    fn end_among_entries(&mut self) -> Result<()> {
        let (cause, at) = match self.run.stop {
            Stop::Fault(start, ..) => ("the file ends inside an event", start),
            _ if self.opening.is_object => {
                ("the file ends before its JSON object does", self.window.held().len())
            }
            _ => {
                self.place = Place::End;
                return Ok(());
            }
        };
        Err(Error::invalid(codes::TRUNCATED, cause).at_byte(self.window.offset() + at as u64))
    }

    fn pass_run(&mut self, batch: &mut Batch) -> Result<()> {
        let schema = &mut self.catalog.schema;
        if self.run.has_early_time && schema.streams().len() == EARLY_STREAM.index() {
            let mut clock = Clock::clone(&schema.clocks()[0]);
            clock.name = "early time".to_owned();
            clock.offset_seconds = clock.offset_seconds.saturating_add(EARLIEST);
            let clock = Arc::make_mut(schema).add_clock(clock);
            Arc::make_mut(schema).add_stream(Stream::new("before 0", Some(clock)));
        }
        self.run.settle(&mut self.catalog, batch)
    }

    fn read_tail(&mut self) -> Result<()> {
        let first = skip_spaces(&mut self.window)?;
        let start = self.window.offset();
        while let zeros @ 1.. = self.window.peek(1)?.iter().take_while(|&&byte| byte == 0).count() {
            self.window.consume(zeros);
        }
        if skip_spaces(&mut self.window)?.is_some() {
            let error = expected("the end of the file", self.window.held()).at_byte(self.window.offset());
            return Err(error.remedy("if these are several traces, save each as a file"));
        }
        if first.is_some() {
            let cause =
                format!("the file ends in {} zero bytes, which are ignored", self.window.offset() - start);
            self.context
                .report
                .warn(Error::invalid(codes::ZERO_TAIL, cause).in_file(&self.name).at_byte(start));
        }
        self.place = Place::End;
        Ok(())
    }

    /// Goes on with the next entry, wherever that is.
    #[cold]
    fn skip_damage(&mut self, error: Error, batch: &mut Batch) -> Result<()> {
        if error.kind() != ErrorKind::Invalid || self.window.failure() == Some(&error) {
            return Err(error);
        }
        let error = error.in_file(&self.name);
        if !self.context.report.is_salvaging() {
            self.context.report.damage(error.clone())?;
        }
        let start = self.window.offset();
        let lost = matches!((&self.place, self.run.stop), (Place::Entries, Stop::Fault(..)));
        self.place = if self.resynchronise() { Place::Entries } else { Place::End };
        self.has_had_entries = true;
        let skipped = self.window.offset() - start;
        self.context.report.damage(error.skipping(skipped, lost.into()))?;
        batch.push_mark(Mark::gap(None, skipped));
        Ok(())
    }

    /// Returns false if there is no further entry.
    fn resynchronise(&mut self) -> bool {
        /// An entry that is larger is not found after damage.
        const LARGEST: usize = 16 << 20;
        let mut wanted = 4096;
        loop {
            _ = self.window.peek(wanted);
            let held = self.window.held();
            let text = &held[..held.len().min(wanted)];
            let is_last = text.len() < wanted;
            match find_entry(text, self.context.limits.get(Limit::Nesting), is_last || wanted >= LARGEST) {
                Search::Entry(start) => {
                    self.window.consume(start);
                    return true;
                }
                Search::NoneBefore(0) if !is_last => wanted *= 2,
                Search::NoneBefore(end) => self.window.consume(end),
            }
            if is_last {
                return false;
            }
        }
    }
}

impl Source for Reader {
    fn schema(&self) -> &Arc<Schema> {
        &self.catalog.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        batch.clear();
        let polled = self.fill(batch, Patience::new(patience));
        batch.set_schema(&self.catalog.schema);
        self.context.advance(self.window.offset().saturating_sub(self.counted));
        self.counted = self.counted.max(self.window.offset());
        polled.map_err(|error| error.in_file(&self.name))
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let form = ("form", if self.opening.is_object { "object" } else { "array" }.to_owned());
        let keys = (!self.keys.is_empty()).then(|| ("outside the events", self.keys.join(", ")));
        [form].into_iter().chain(keys).collect()
    }
}

//! Makes an event of each line.

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Batch, ByteWindow, Error, Head, Input, Limit, Polled, ReadContext, Result, Source, codes,
    model::{Class, ClassId, Clock, Field, Level, Mark, Schema, Stream, StreamId, Trace, Type},
    values::PutValues,
};

use super::{NAME, line::Line};

const STREAM: StreamId = StreamId(0);
/// Syslog's, by their numbers.
const FACILITIES: [&str; 12] =
    ["kern", "user", "mail", "daemon", "auth", "syslog", "lpr", "news", "uucp", "cron", "authpriv", "ftp"];

pub(super) struct DmesgSource {
    window: ByteWindow,
    name: PathBuf,
    context: ReadContext,
    schema: Arc<Schema>,
    extracts_times: bool,
    /// By priority.
    classes: FxHashMap<Option<u8>, ClassId>,
    /// That of the last line that had one.
    time: Option<u64>,
    /// The lines that are done.
    lines: u64,
    /// How many of the unread bytes are known to have no line end.
    searched: usize,
}

/// What lies ahead in the input.
enum Ahead {
    /// A line of so many bytes, with its end.
    Line(usize),
    NothingYet,
    End,
}

impl DmesgSource {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let mut source = Self {
            window: input.text_window(context)?,
            name: input.name.clone(),
            context: context.clone(),
            schema: Arc::default(),
            extracts_times: context.options.flag("no-extract-timestamp")? != Some(true),
            classes: FxHashMap::default(),
            time: None,
            lines: 0,
            searched: 0,
        };
        let mut clock = Clock::new("", Some(1_000_000_000));
        // A failure comes again when the line is read.
        if let Ok(Ahead::Line(length)) = source.look_ahead(None) {
            let first = Line::parse(&source.window.held()[..length]);
            clock.unix_epoch = first.stamp.is_some_and(|stamp| stamp.is_date);
        }
        let schema = Arc::make_mut(&mut source.schema);
        schema.add_trace(Trace::new(NAME));
        let clock = source.extracts_times.then(|| schema.add_clock(clock));
        schema.add_stream(Stream::new("", clock));
        Ok(source)
    }

    /// Finds the next line that is not blank.
    fn look_ahead(&mut self, deadline: Option<Instant>) -> Result<Ahead> {
        loop {
            if deadline.is_some_and(|deadline| !self.window.wait(self.searched + 1, deadline)) {
                return Ok(Ahead::NothingYet);
            }
            let held = self.window.peek(self.searched + 1)?;
            let end = memchr::memchr(b'\n', &held[self.searched..]).map(|at| self.searched + at + 1);
            let length = end.unwrap_or(held.len());
            let checked = self.context.limits.check(Limit::BlockSize, length as u64, "a line's length");
            checked.map_err(|error| error.at_line(self.lines + 1, 1))?;
            if length == 0 {
                return Ok(Ahead::End);
            } else if end.is_none() && length > self.searched {
                self.searched = length;
            } else if held[..length].trim_ascii().is_empty() {
                self.pass_line(length);
            } else {
                return Ok(Ahead::Line(length));
            }
        }
    }

    fn pass_line(&mut self, length: usize) {
        self.window.consume(length);
        self.context.advance(length as u64);
        self.lines += 1;
        self.searched = 0;
    }

    fn add_event(&mut self, length: usize, batch: &mut Batch) -> Result<()> {
        let mut text = &self.window.held()[..length];
        // A crash leaves zeros in a log, and the next boot's lines follow them.
        if let Some(last) = memchr::memrchr(0, text) {
            let column = memchr::memchr(0, text).unwrap_or(last) as u64 + 1;
            let damage = Error::invalid(codes::BAD_EVENT, "the line has zero bytes, and so is no text");
            self.context.report.damage(
                damage.in_file(&self.name).at_line(self.lines + 1, column).skipping(last as u64 + 1, 0),
            )?;
            batch.push_mark(Mark::gap(Some(STREAM), last as u64 + 1));
            text = &text[last + 1..];
            if text.trim_ascii().is_empty() {
                return Ok(());
            }
        }
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        let text = text.strip_suffix(b"\r").unwrap_or(text);
        let line = if self.extracts_times { Line::parse(text) } else { Line::whole(text) };
        let add_class = || Arc::make_mut(&mut self.schema).add_class(class(line.priority));
        let class = *self.classes.entry(line.priority).or_insert_with(add_class);
        self.time = line.stamp.map(|stamp| stamp.nanos).or(self.time);
        batch.values_mut().put_bytes(line.text);
        batch.commit(Head::new(class, STREAM, self.time));
        Ok(())
    }

    fn fill(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        let start = Instant::now();
        while !batch.is_full() {
            let deadline = start.checked_add(if batch.is_empty() { patience } else { Duration::ZERO });
            match self.look_ahead(deadline.filter(|_| self.window.is_live()))? {
                Ahead::Line(length) => {
                    self.add_event(length, batch)?;
                    self.pass_line(length);
                }
                _ if !batch.is_empty() => break,
                Ahead::NothingYet => return Ok(Polled::Idle { watermark: None }),
                Ahead::End => return Ok(Polled::End),
            }
        }
        Ok(Polled::Batch)
    }
}

/// Its names are Babeltrace's.
fn class(priority: Option<u8>) -> Class {
    let mut class = Class::new("string", vec![Field::new("str", Type::Text)]);
    if let Some(priority) = priority {
        let (facility, level) = (usize::from(priority / 8), usize::from(priority % 8));
        // Syslog's `debug` is the least severe of all.
        class.level = Some(if level == 7 { Level::Debug } else { Level::ALL[level].0 });
        class.category =
            Some(FACILITIES.get(facility).map_or_else(|| facility.to_string(), |&name| name.to_owned()));
    }
    class
}

impl Source for DmesgSource {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        batch.clear();
        let outcome = self.fill(batch, patience);
        batch.set_schema(&self.schema);
        outcome.map_err(|error| error.in_file(&self.name))
    }
}

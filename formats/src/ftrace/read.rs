//! The source: gathers the lines of each event, and tells those that go on from it from those that start another.

use std::{path::PathBuf, sync::Arc, time::Duration};

use tracebridge_core::{
    Batch, Error, Input, Patience, Polled, ReadContext, Result, Source, codes,
    model::{Mark, Schema},
};

use super::{
    CLOCK_OPTION, body,
    catalog::Catalog,
    events::Events,
    graph,
    header::Header,
    line::{Columns, Line, Time, has_relative_time},
    lines::{Lines, Next},
};
use crate::shared::tracepoints::loss;

const CLOCKS: [&str; 10] =
    ["local", "global", "counter", "uptime", "perf", "mono", "mono_raw", "boot", "tai", "x86-tsc"];
/// How far into a graph the first switches are looked for.
const LOOK_AHEAD: usize = 1 << 20;

pub struct Reader {
    name: PathBuf,
    lines: Lines,
    gatherer: Gatherer,
    has_ended: bool,
}

struct Gatherer {
    context: ReadContext,
    header: Header,
    events: Events,
    /// The latest event. Its columns stay after it is passed on.
    last: Held,
    /// How many events there were, and how many could be read in two ways, with the line of the first.
    count: u64,
    ambiguous: u64,
    first_ambiguous: u64,
    /// The line of the first event that is earlier than the one before it on its CPU.
    first_fall: Option<u64>,
}

/// An event whose text may go on.
#[derive(Default)]
struct Held {
    /// Without their texts.
    columns: Option<Columns<'static>>,
    instance: Vec<u8>,
    comm: Vec<u8>,
    flags: Vec<u8>,
    text: Vec<u8>,
    line: u64,
    is_graph: bool,
    is_pending: bool,
    is_doubtful: bool,
    /// The empty lines after it, which are part of it only if more follows.
    blanks: usize,
}

impl Held {
    fn columns(&self) -> Option<Columns<'_>> {
        Some(Columns { instance: &self.instance, comm: &self.comm, flags: &self.flags, ..self.columns? })
    }

    /// Whether its text is anybody's, so that any line may be part of it.
    fn takes_any_line(&self) -> bool {
        match self.is_graph {
            _ if !self.is_pending => false,
            true => graph::comment(&self.text).is_some() && !self.text.trim_ascii_end().ends_with(b"*/"),
            false => body::is_free_text(&self.text),
        }
    }

    fn add_line(&mut self, text: &[u8]) {
        self.text.extend(std::iter::repeat_n(b'\n', std::mem::take(&mut self.blanks) + 1));
        self.text.extend_from_slice(text);
    }
}

impl Reader {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        let mut context = context.clone();
        context.report = context.report.for_file(&input.name);
        let clock = context.options.choice(CLOCK_OPTION, &CLOCKS.map(|name| (name, name)))?;
        let mut lines = Lines::new(input.text_window(&context)?, context.limits);
        let mut header = Header::default();
        while let Next::Line(size) = lines.peek(None)?
            && matches!(Line::parse(lines.text(size)), Line::Comment(_) | Line::Blank | Line::Decoration)
        {
            header.add(lines.text(size));
            lines.consume(size);
        }
        context.advance(lines.window.offset());
        let catalog = Catalog::new(header.environment(), clock.map(str::to_owned), context.limits);
        let mut events = Events::new(catalog);
        let first = first_columns(&mut lines)?;
        if clock.is_some() && first_event(&lines).is_some_and(has_relative_time) {
            let cause = format!(
                "its times count from the start of the buffer, so `{CLOCK_OPTION}` cannot place them"
            );
            let remedy = "print it without the option `latency-format`, or merge it by --align";
            return Err(Error::usage(cause).remedy(remedy));
        }
        events.catalog.clock(first.map_or(Some(Time::Nanos(0)), |(time, _)| time));
        if let Some((time, true)) = first {
            // A failure to read is for later.
            if !(context.prompt && lines.window.is_live()) {
                _ = lines.window.peek(LOOK_AHEAD);
            }
            let held = lines.window.held();
            events.look_ahead(&held[..held.len().min(LOOK_AHEAD)]);
            if time.is_none() {
                let cause = "the graph has no times, so each thread's calls are laid end to end from 0";
                let remedy = "for true times, set the option `funcgraph-abstime` in tracefs";
                context.report.warn(Error::invalid(codes::NO_TIME, cause).remedy(remedy));
            }
        }
        let gatherer = Gatherer {
            context,
            header,
            events,
            last: Held::default(),
            count: 0,
            ambiguous: 0,
            first_ambiguous: 0,
            first_fall: None,
        };
        Ok(Self { name: input.name.clone(), lines, gatherer, has_ended: false })
    }

    fn fill(&mut self, batch: &mut Batch, patience: Patience) -> Result<Polled> {
        let Self { lines, gatherer, .. } = self;
        let is_live = lines.window.is_live();
        while !batch.is_full() && !self.has_ended {
            let next = match lines.peek(is_live.then(|| patience.deadline(batch))) {
                Ok(next) => next,
                Err(error) => return gatherer.pass_on(batch).and(Err(error)),
            };
            match next {
                Next::Line(size) => {
                    let taken = gatherer.take(lines.text(size), lines.number, batch);
                    taken.map_err(|error| lines.locate(error))?;
                    lines.check_length(gatherer.last.text.len() + gatherer.last.blanks)?;
                    lines.consume(size);
                }
                Next::Cut(size) => {
                    if !lines.window.held().trim_ascii().is_empty() {
                        gatherer.skip(lines.cut(), size, batch)?;
                    }
                    lines.consume(size);
                }
                Next::Idle => {
                    // The kernel hands out whole events, so somebody who is waiting can have the last.
                    if gatherer.context.prompt && lines.window.held().is_empty() {
                        gatherer.pass_on(batch)?;
                    }
                    return Ok(Polled::Idle { watermark: None });
                }
                Next::End => {
                    self.has_ended = true;
                    gatherer.finish(batch)?;
                }
            }
        }
        Ok(if self.has_ended { Polled::End } else { Polled::Batch })
    }
}

/// The first event among the lines at hand.
fn first_event(lines: &Lines) -> Option<&[u8]> {
    let mut held = lines.window.held().split(|&byte| byte == b'\n');
    held.find(|line| matches!(Line::parse(line), Line::Event(..) | Line::Graph(..)))
}

/// The time of the first event among the lines at hand, and whether it is in a graph.
fn first_columns(lines: &mut Lines) -> Result<Option<(Option<Time>, bool)>> {
    lines.peek(None)?;
    Ok(first_event(lines).and_then(|line| match Line::parse(line) {
        Line::Event(columns, _) => Some((columns.time, false)),
        Line::Graph(columns, _) => Some((columns.time, true)),
        _ => None,
    }))
}

impl Gatherer {
    #[inline]
    fn take(&mut self, text: &[u8], number: u64, batch: &mut Batch) -> Result<()> {
        if memchr::memchr(0, text).is_some() {
            let error =
                Error::invalid(codes::BAD_EVENT, "the line has a zero byte, which the kernel never prints");
            return self.skip(error.at_line(number, 1), text.len() + 1, batch);
        }
        match Line::parse(text) {
            Line::Event(columns, _) | Line::Graph(columns, _) if self.is_imitation(&columns) => {
                self.last.is_doubtful = true;
                self.last.add_line(text);
            }
            Line::Event(columns, body) => self.hold(columns, body, (number, false), batch)?,
            Line::Graph(columns, body) => self.hold(columns, body, (number, true), batch)?,
            Line::Switch { cpu, to, .. } if self.last.is_graph || self.last.columns.is_none() => {
                self.pass_on(batch)?;
                self.events.switch_to(cpu, to);
            }
            Line::Loss { instance, cpu, count } => self.put_loss(instance, cpu, count, batch)?,
            // The header has counted these, if there is one.
            Line::BufferStart(_) if self.header.held.is_some() => self.pass_on(batch)?,
            Line::BufferStart(cpu) => self.put_loss(&[], cpu, None, batch)?,
            Line::Blank => self.last.blanks += usize::from(self.last.is_pending),
            Line::Comment(text) if text.starts_with(b"# tracer: ") => {
                // Another trace follows, whose times may start anew.
                self.pass_on(batch)?;
                self.events.catalog.latest.fill(None);
            }
            _ if self.last.takes_any_line() => self.last.add_line(text),
            Line::Comment(text) => self.header.add(text),
            Line::Decoration => {}
            Line::Switch { .. } | Line::Other => self.take_unknown(text, number, batch)?,
        }
        Ok(())
    }

    /// Takes a line that starts no event.
    fn take_unknown(&mut self, text: &[u8], number: u64, batch: &mut Batch) -> Result<()> {
        if self.last.is_pending {
            let is_frame = body::is_stack(&self.last.text) && text.trim_ascii_start().starts_with(b"=> ");
            self.last.is_doubtful |= !is_frame;
            self.last.add_line(text);
        } else if let Some(columns) = self.last.columns() {
            self.events.put_stray(&columns, text, batch)?;
            self.count_ambiguous(number);
        } else {
            let error = Error::invalid(codes::BAD_EVENT, "the line is no event, and follows none");
            let remedy = "start a remark with `#`, and leave the option `context-info` on";
            self.skip(error.remedy(remedy).at_line(number, 1), text.len() + 1, batch)?;
        }
        Ok(())
    }

    /// Whether a line that looks like an event is rather part of the marker before it: it has other columns,
    /// or goes back in time on its CPU.
    #[inline]
    fn is_imitation(&mut self, columns: &Columns<'_>) -> bool {
        let Some(last) = self.last.columns().filter(|_| self.last.takes_any_line()) else { return false };
        let layout = |it: &Columns<'_>| (it.pid.is_some(), it.flags.is_empty(), it.time.is_some());
        let stream = self.events.catalog.known_stream(columns);
        let latest = match (last.cpu, last.instance) == (columns.cpu, columns.instance) {
            true => last.time.map(Time::raw),
            false => stream.and_then(|stream| self.events.catalog.latest[stream.index()]),
        };
        // CPUs are printed in the order of time, but for the few events that overtake each other in a pipe.
        let far_before = match last.time {
            Some(Time::Nanos(nanos)) if last.instance == columns.instance => {
                nanos.checked_sub(60_000_000_000)
            }
            _ => None,
        };
        layout(&last) != layout(columns) || columns.time.map(Time::raw) < latest.max(far_before)
    }

    #[inline]
    fn hold(
        &mut self,
        columns: Columns<'_>,
        text: &[u8],
        (line, is_graph): (u64, bool),
        batch: &mut Batch,
    ) -> Result<()> {
        self.pass_on(batch)?;
        let last = &mut self.last;
        columns.instance.clone_into(&mut last.instance);
        columns.comm.clone_into(&mut last.comm);
        columns.flags.clone_into(&mut last.flags);
        text.clone_into(&mut last.text);
        let Columns { tid, pid, cpu, time, .. } = columns;
        last.columns = Some(Columns { instance: &[], comm: &[], flags: &[], tid, pid, cpu, time });
        last.line = line;
        last.is_graph = is_graph;
        last.is_pending = true;
        last.is_doubtful = false;
        last.blanks = 0;
        self.count += 1;
        Ok(())
    }

    /// Appends the event that is held, if there is one.
    #[inline]
    fn pass_on(&mut self, batch: &mut Batch) -> Result<()> {
        if self.header.overwritten > 0 {
            batch.push_mark(loss(None, Some(std::mem::take(&mut self.header.overwritten))));
        }
        let is_pending = std::mem::take(&mut self.last.is_pending);
        let Some(columns) = self.last.columns().filter(|_| is_pending) else { return Ok(()) };
        let is_clear = match self.last.is_graph {
            true => self.events.put_graph(&columns, &self.last.text, batch)?,
            false => self.events.put(&columns, &self.last.text, batch)?,
        };
        if self.events.catalog.has_time_fallen {
            self.first_fall.get_or_insert(self.last.line);
        }
        if !is_clear || self.last.is_doubtful {
            self.count_ambiguous(self.last.line);
        }
        Ok(())
    }

    fn count_ambiguous(&mut self, line: u64) {
        if self.ambiguous == 0 {
            self.first_ambiguous = line;
        }
        self.ambiguous += 1;
    }

    fn put_loss(&mut self, instance: &[u8], cpu: i32, count: Option<u64>, batch: &mut Batch) -> Result<()> {
        self.pass_on(batch)?;
        let catalog = &mut self.events.catalog;
        let is_counted = catalog.schema.clocks().first().is_some_and(|clock| clock.frequency.is_none());
        let first = Some(if is_counted { Time::Count(0) } else { Time::Nanos(0) });
        let time = self.last.columns.map_or(first, |last| last.time);
        let columns = Columns { instance, comm: &[], flags: &[], tid: -1, pid: None, cpu, time };
        let mut mark = loss(Some(catalog.stream(&columns)?), count);
        mark.time = self.last.columns.and(time).map(Time::raw);
        batch.push_mark(mark);
        Ok(())
    }

    /// Hands a line to salvage.
    #[cold]
    fn skip(&mut self, error: Error, size: usize, batch: &mut Batch) -> Result<()> {
        self.pass_on(batch)?;
        self.context.report.damage(error.skipping(size as u64, 0))?;
        batch.push_mark(Mark::gap(None, size as u64));
        Ok(())
    }

    fn finish(&mut self, batch: &mut Batch) -> Result<()> {
        self.pass_on(batch)?;
        let report = &self.context.report;
        if self.ambiguous > 0 {
            let cause =
                format!("events that can be read in two ways, and are kept as text: {}", self.ambiguous);
            let warning = Error::invalid(codes::AMBIGUOUS_LINE, cause).at_line(self.first_ambiguous, 1);
            report.warn(warning.remedy("a trace.dat of the same recording has no such doubt"));
        }
        if let Some(line) = self.first_fall {
            let warning =
                Error::invalid(codes::TIME_FALLS, "the time of a CPU goes back here").at_line(line, 1);
            report.warn(warning.remedy("if several traces were joined, name each as an input"));
        }
        if let Some(held) = self.header.held.filter(|&held| held > self.count && !self.last.is_graph) {
            let cause = format!("the header counts {held} events, and {} follow it", self.count);
            report.warn(
                Error::invalid(codes::TRUNCATED, cause)
                    .remedy("unless lines were taken out, the file is cut"),
            );
        }
        Ok(())
    }
}

impl Source for Reader {
    fn schema(&self) -> &Arc<Schema> {
        &self.gatherer.events.catalog.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        Polled::wait(|patience| self.poll(batch, patience))
    }

    fn poll(&mut self, batch: &mut Batch, patience: Duration) -> Result<Polled> {
        batch.clear();
        let start = self.lines.window.offset();
        let filled = self.fill(batch, Patience::new(patience));
        batch.set_schema(self.schema());
        self.gatherer.context.advance(self.lines.window.offset() - start);
        let polled = filled.map_err(|error| error.in_file(&self.name))?;
        Ok(if batch.is_empty() { polled } else { Polled::Batch })
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        self.gatherer.header.tracer.iter().map(|tracer| ("tracer", tracer.clone())).collect()
    }
}

//! `sink.utils.counter`: counts the messages that Babeltrace's graph would carry.
//!
//! Our marks come right after the previous event of their stream, and Babeltrace's messages in the order of
//! time. So each stream queues the messages of its marks, until an event shows that their time has come.

use std::{collections::VecDeque, fmt::Write, ops::RangeInclusive};

use tracebridge::{
    Batch, Entry, Reader, Result, Source,
    model::{Mark, MarkKind, Schema, StreamId, Timebase},
};

use super::{
    colours::{BOLD, Colours, RESET},
    filters::Filters,
    params::Params,
    value::Value,
};
use crate::commands::print;

/// Babeltrace passes on so many messages at once, and looks at `step` only between those.
const GROUP: u64 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Event,
    StreamBeginning,
    StreamEnd,
    PacketBeginning,
    PacketEnd,
    DiscardedEvent,
    DiscardedPacket,
}

/// In the order of [`Kind`]. The last never comes here.
const LABELS: [&str; 8] = [
    "Event",
    "Stream beginning",
    "Stream end",
    "Packet beginning",
    "Packet end",
    "Discarded event",
    "Discarded packet",
    "Message iterator inactivity",
];

pub struct Counter {
    step: u64,
    hides_zeros: bool,
    counts: [u64; LABELS.len()],
    total: u64,
    /// The total when the counts were last printed.
    printed: Option<u64>,
}

impl Counter {
    pub fn new(params: &mut Params) -> Result<Self> {
        let unsigned = |value| if let Value::Unsigned(number) = value { Some(number) } else { None };
        Ok(Self {
            step: params.take("step", "a number with a `+`, such as +100", unsigned)?.unwrap_or(10_000),
            hides_zeros: params.is_on("hide-zero")?,
            counts: [0; LABELS.len()],
            total: 0,
            printed: None,
        })
    }

    /// Trims by itself, since a trimmer keeps the packets and streams that reach into its window.
    pub fn run(self, mut reader: Reader, filters: &Filters) -> Result<()> {
        filters.check(&reader)?;
        let mut messages = Messages { counter: self, filters, window: None, streams: Vec::new(), due: None };
        let mut batch = Batch::default();
        let outcome = loop {
            let outcome = reader.read(&mut batch);
            messages.add(&batch)?;
            if outcome != Ok(true) {
                break outcome;
            }
        };
        if outcome.is_ok() {
            messages.finish()?;
        }
        outcome.and(messages.counter.print_last())
    }

    pub fn print_last(mut self) -> Result<()> {
        self.print_if_due()?;
        if self.printed == Some(self.total) { Ok(()) } else { self.print("") }
    }

    #[inline]
    fn count(&mut self, kind: Kind) -> Result<()> {
        self.counts[kind as usize] += 1;
        self.total += 1;
        if self.total.is_multiple_of(GROUP) { self.print_if_due() } else { Ok(()) }
    }

    fn print_if_due(&mut self) -> Result<()> {
        let is_due = self.step > 0 && self.total - self.printed.unwrap_or(0) >= self.step;
        if is_due { self.print("\n") } else { Ok(()) }
    }

    fn print(&mut self, end: &str) -> Result<()> {
        let plural = |count| if count == 1 { "" } else { "s" };
        let mut text = String::new();
        for (label, count) in
            LABELS.into_iter().zip(self.counts).filter(|&(_, it)| it > 0 || !self.hides_zeros)
        {
            _ = writeln!(text, "{count:15} {label} message{}", plural(count));
        }
        let (bold, reset) = if Colours::of_terminal() == Colours::Off { ("", "") } else { (BOLD, RESET) };
        _ = write!(text, "{bold}{:15} message{} (TOTAL){reset}\n{end}", self.total, plural(self.total));
        self.printed = Some(self.total);
        print(text)
    }
}

/// Makes messages of events and marks.
struct Messages<'a> {
    counter: Counter,
    filters: &'a Filters,
    /// Known from the first time on.
    window: Option<RangeInclusive<i128>>,
    streams: Vec<StreamState>,
    /// The time and the stream of the earliest message that is queued.
    due: Option<(i128, usize)>,
}

#[derive(Default)]
struct StreamState {
    timebase: Timebase,
    /// With their times. One without a time has the least, and so goes first.
    queue: VecDeque<(i128, Kind)>,
    has_begun: bool,
    has_ended: bool,
    /// Whether the end of a packet without times is still to be queued.
    has_open_packet: bool,
}

impl Messages<'_> {
    fn add(&mut self, batch: &Batch) -> Result<()> {
        self.add_streams(batch.schema());
        for entry in batch.entries() {
            match entry {
                Entry::Mark(mark) => self.queue(mark)?,
                Entry::Event(event) => {
                    let stream = event.head.stream.index();
                    let time = event.head.time.map(|raw| self.streams[stream].timebase.nanos(raw));
                    if self.passes(time, time)? {
                        self.begin(stream)?;
                        self.release_until((time.unwrap_or(i128::MIN), stream))?;
                        self.counter.count(Kind::Event)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn add_streams(&mut self, schema: &Schema) {
        for index in self.streams.len()..schema.streams().len() {
            self.streams.push(StreamState {
                timebase: schema.timebase(StreamId(index as u32)),
                ..Default::default()
            });
        }
    }

    /// Whether something from `first` to `last` reaches into the window.
    #[inline]
    fn passes(&mut self, first: Option<i128>, last: Option<i128>) -> Result<bool> {
        let Some(first) = first else { return Ok(true) };
        let window = match &self.window {
            Some(window) => window,
            None => self.window.insert(self.filters.window(first)?),
        };
        Ok(first <= *window.end() && last.unwrap_or(first) >= *window.start())
    }

    fn begin(&mut self, stream: usize) -> Result<()> {
        if std::mem::replace(&mut self.streams[stream].has_begun, true) {
            return Ok(());
        }
        self.counter.count(Kind::StreamBeginning)
    }

    fn queue(&mut self, mark: &Mark) -> Result<()> {
        let kind = match mark.kind {
            MarkKind::Boundary => Kind::PacketBeginning,
            MarkKind::LostEvents => Kind::DiscardedEvent,
            MarkKind::LostPackets => Kind::DiscardedPacket,
            _ => return Ok(()),
        };
        let Some(index) = mark.stream.map(StreamId::index) else { return Ok(()) };
        let [time, end] =
            [mark.time, mark.end].map(|raw| raw.map(|raw| self.streams[index].timebase.nanos(raw)));
        let passes = self.passes(time, end)?;
        // Only a stream that has ended before the window is left out.
        if passes || self.window.as_ref().is_some_and(|window| time > Some(*window.end())) {
            self.begin(index)?;
        }
        let stream = &mut self.streams[index];
        if std::mem::take(&mut stream.has_open_packet) {
            stream.queue.push_back((i128::MIN, Kind::PacketEnd));
        }
        if passes {
            stream.queue.push_back((time.unwrap_or(i128::MIN), kind));
            if kind == Kind::PacketBeginning {
                stream.queue.extend(end.map(|end| (end, Kind::PacketEnd)));
                stream.has_open_packet = end.is_none();
            }
        }
        let own = stream.queue.front().map(|&(time, _)| (time, index));
        self.due = self.due.into_iter().chain(own).min();
        Ok(())
    }

    /// Counts the queued messages that come before an event with this time and stream.
    #[inline]
    fn release_until(&mut self, event: (i128, usize)) -> Result<()> {
        while let Some((_, index)) = self.due.filter(|&due| due <= event) {
            let queue = &mut self.streams[index].queue;
            // An event lies within its packet, even at the very end of that.
            let is_its_packet = index == event.1 && queue.len() == 1 && queue[0].1 == Kind::PacketEnd;
            let Some((_, kind)) = queue.pop_front_if(|_| !is_its_packet) else { break };
            self.counter.count(kind)?;
            let fronts = self.streams.iter().enumerate();
            self.due = fronts.filter_map(|(index, stream)| Some((stream.queue.front()?.0, index))).min();
            if kind == Kind::PacketEnd && self.streams[index].queue.is_empty() {
                self.end(index)?;
            }
        }
        Ok(())
    }

    fn end(&mut self, stream: usize) -> Result<()> {
        let state = &mut self.streams[stream];
        if std::mem::replace(&mut state.has_ended, true) || !state.has_begun {
            return Ok(());
        }
        self.counter.count(Kind::StreamEnd)
    }

    fn finish(&mut self) -> Result<()> {
        self.release_until((i128::MAX, usize::MAX))?;
        for index in 0..self.streams.len() {
            if self.streams[index].has_open_packet {
                self.counter.count(Kind::PacketEnd)?;
            }
            self.end(index)?;
        }
        Ok(())
    }
}

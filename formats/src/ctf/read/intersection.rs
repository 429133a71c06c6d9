//! The time in which all streams of a trace ran, going by the bounds of their packets.

use std::{collections::VecDeque, ops::RangeInclusive};

use tracebridge_core::{
    Batch, Entry, Error, Report, Result, Window, codes,
    model::{EnvValue, MarkKind, Schema, StreamId, Trace},
};

use super::{
    fields::Counter,
    file::Buffer,
    job::{Job, Rules},
    placing::Step,
    stream::StreamWalk,
    walk::Scanner,
};

/// A range of times that holds none.
const NEVER: RangeInclusive<u64> = RangeInclusive::new(1, 0);

/// The times to keep.
pub(super) struct Intersection {
    pub(super) window: Window,
    scratch: Batch,
}

impl Intersection {
    pub(super) fn new(
        schema: &Schema,
        streams: &[StreamWalk],
        period: Option<u64>,
        report: &Report,
    ) -> Result<Self> {
        let mut nanos = vec![(i128::MIN, i128::MAX); schema.traces().len()];
        for walk in streams {
            let (stream, timebase) = (&schema[walk.id], schema.timebase(walk.id));
            let ends_late = stamps_after_packet(&schema[stream.trace]);
            let (begin, end) =
                span(walk.clone(), period, ends_late, report.is_salvaging())?.ok_or_else(|| {
                    let cause =
                        format!("the packets of the stream `{}` have no begin and end times", stream.name);
                    Error::unsupported(cause)
                        .remedy("streams can't be intersected without them: use --begin and --end")
                })?;
            let (latest_begin, earliest_end) = &mut nanos[stream.trace.index()];
            *latest_begin = timebase.nanos(begin).max(*latest_begin);
            *earliest_end = timebase.nanos(end).min(*earliest_end);
        }
        if nanos.iter().any(|(begin, end)| begin > end) {
            report.warn(Error::invalid(
                codes::NO_INTERSECTION,
                "the streams of a trace have no time in common",
            ));
        }
        let mut ranges = vec![NEVER; schema.clocks().len()];
        for stream in schema.streams() {
            let Some(clock) = stream.clock else { continue };
            let ((begin, end), timebase) = (nanos[stream.trace.index()], schema[clock].timebase());
            let last = timebase.first_raw_from(end + 1).map_or(Some(u64::MAX), |after| after.checked_sub(1));
            ranges[clock.index()] =
                timebase.first_raw_from(begin).zip(last).map_or(NEVER, |(first, last)| first..=last);
        }
        Ok(Self { window: Window::new(ranges), scratch: Batch::default() })
    }

    /// Drops the events and losses outside. The packets at its edges stay, with fewer events.
    pub(super) fn trim(&mut self, schema: &Schema, batch: &mut Batch) {
        let touches = |stream: Option<StreamId>, first: Option<u64>, last: Option<u64>| {
            let clock = stream.and_then(|stream| schema[stream].clock);
            clock
                .zip(first.zip(last))
                .is_none_or(|(clock, (first, last))| self.window.touches(clock, first, last))
        };
        self.scratch.clear();
        for entry in batch.entries() {
            let is_kept = match entry {
                Entry::Event(event) => touches(Some(event.head.stream), event.head.time, event.head.time),
                Entry::Mark(mark) => {
                    mark.kind == MarkKind::Boundary || touches(mark.stream, mark.time, mark.end)
                }
            };
            if is_kept {
                self.scratch.push_entry(entry);
            }
        }
        std::mem::swap(batch, &mut self.scratch);
    }
}

/// The begin of a stream's first packet and the end of its last one, if they have both.
fn span(
    mut walk: StreamWalk,
    period: Option<u64>,
    ends_late: bool,
    salvage: bool,
) -> Result<Option<(u64, u64)>> {
    let (mut scanner, mut buffer) = (Scanner { salvage, ..Scanner::default() }, Buffer::default());
    let rules = Rules { batch_bytes: 64 << 10, salvage, seals: false };
    let (mut steps, mut clock, mut span) = (VecDeque::new(), Counter::new(period), None);
    while walk.next(&mut scanner, &mut steps)?.is_some() {
        for step in &mut steps {
            // Only the last packet's events matter, unless those before it carry the clock.
            if let Step::Packet(placed) = step
                && period.is_none()
                && placed.is_self_timed()
                && !walk.is_done()
            {
                placed.packet.events.start = placed.packet.events.end;
            }
        }
        let mut job = Job::new(&walk.program, walk.id, rules, std::mem::take(&mut steps), clock);
        let (mut batch, mut bounds) = (Batch::default(), None);
        while !job.is_done() {
            batch = job.next(batch, &mut buffer).batch;
            let mut boundaries = batch.marks().iter().filter(|(_, mark)| mark.kind == MarkKind::Boundary);
            bounds = bounds.or_else(|| boundaries.find_map(|(_, mark)| mark.time.zip(mark.end)));
        }
        let Some((begin, end)) = bounds else { return Ok(None) };
        clock = job.clock();
        // A crash leaves an end of 0. Then, too, the last event tells.
        let end = if ends_late || end < begin { clock.value() } else { end };
        span = Some((span.map_or(begin, |(begin, _)| begin), end));
    }
    Ok(span)
}

/// Whether the tracer is a version of LTTng that can stamp an event later than its packet's end.
fn stamps_after_packet(trace: &Trace) -> bool {
    let number = |key| match trace.env(key) {
        Some(EnvValue::Integer(number)) => Some(*number),
        _ => None,
    };
    let Some((name, major)) = trace.env("tracer_name").zip(number("tracer_major")) else { return false };
    let patch = number("tracer_patch").or_else(|| number("tracer_patchlevel")).unwrap_or(0);
    match (name.to_string().as_str(), (major, number("tracer_minor").unwrap_or(0), patch)) {
        ("lttng-modules", (2, 9, 13..) | (2, 10, 10..)) => false,
        ("lttng-modules" | "lttng-ust", version) => version < (2, 11, 0),
        _ => false,
    }
}

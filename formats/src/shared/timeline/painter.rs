//! Draws each event and mark: finds its place and its time, and gives it a shape.

use tracebridge_core::{
    Batch, Entry, Event, Facts, Report,
    model::{Fact, Mark, MarkKind, Phase, Schema, StreamId, TraceId},
};

use super::{
    Canvas, Content, Flow, Opening, Shape,
    classes::{Classes, Plan},
    counters::Counters,
    names,
    places::Place,
    rows::Rows,
    scheduler::{Decision, Scheduler},
    sheet::Sheet,
    stated::{Drawing, Unread, count, find_flows},
    survey::{Survey, is_loss},
    times::Times,
    tracks::{CounterKey, Naming, Thread, Tracks},
};

/// Each has its own table of names in the output.
const MOST_MACHINES: usize = 64;

/// Everything that is remembered between events.
pub(super) struct Painter<C> {
    sheet: Sheet<C>,
    tracks: Tracks,
    scheduler: Scheduler,
    times: Times,
    rows: Rows,
    unread: Unread,
    /// Those of the event at hand.
    flows: Vec<Flow>,
    has_several_streams: bool,
}

/// The arguments that are added to one drawing.
#[derive(Default)]
struct Notes<'a> {
    notes: [(&'static str, &'a str); 3],
    count: usize,
}

impl<'a> Notes<'a> {
    #[inline]
    fn add(&mut self, key: &'static str, text: Option<&'a str>) {
        if let Some(text) = text {
            self.notes[self.count] = (key, text);
            self.count += 1;
        }
    }

    fn all(&self) -> &[(&'static str, &'a str)] {
        &self.notes[..self.count]
    }
}

impl<C: Canvas> Painter<C> {
    pub fn new(canvas: C) -> Self {
        Self {
            sheet: Sheet::new(canvas),
            tracks: Tracks::default(),
            scheduler: Scheduler::default(),
            times: Times::default(),
            rows: Rows::default(),
            unread: Unread::default(),
            flows: Vec::new(),
            has_several_streams: false,
        }
    }

    pub fn canvas(&mut self) -> &mut C {
        &mut self.sheet.canvas
    }

    pub fn start(&mut self, survey: Survey, schema: &Schema) {
        self.times = Times::new(survey.extent, !survey.is_full(), C::RELATIVE);
        self.has_several_streams = survey.has_several_streams;
        let others =
            survey.scheduled_hosts.into_iter().filter(|&host| C::SCHEDULES && Some(host) != survey.main_host);
        self.sheet.machines = survey.main_host.into_iter().chain(others).take(MOST_MACHINES).collect();
        let release = |machine: Option<&TraceId>| {
            let traces = (0..).map(TraceId).zip(schema.traces());
            let mut own = traces.filter(|&(id, _)| machine.is_none_or(|&host| schema.host_of(id) == host));
            own.find_map(|(_, trace)| trace.env("kernel_release").or(trace.env("release")))
                .map(ToString::to_string)
        };
        let kernel_releases =
            (0..self.sheet.machines.len().max(1)).map(|at| release(self.sheet.machines.get(at))).collect();
        self.sheet.canvas.start(&Opening { origin: self.times.origin, kernel_releases });
    }

    pub fn draw(&mut self, batch: &Batch, classes: &mut Classes) {
        let schema = batch.schema();
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) => {
                    let (plan, counters) = classes.plan(schema, event.head.class);
                    self.draw_event(schema, event, plan, counters);
                }
                Entry::Mark(mark) if is_loss(mark.kind) => self.draw_loss(schema, mark),
                Entry::Mark(_) => {}
            }
        }
    }

    pub fn finish(&mut self, report: &Report) {
        self.times.warn(report);
        self.unread.warn(report, self.sheet.is_empty());
        self.scheduler.finish(&mut self.sheet);
        self.sheet.canvas.finish();
    }

    #[inline]
    fn draw_event(&mut self, schema: &Schema, event: Event<'_>, plan: &Plan, counters: &Counters) {
        let head = event.head;
        let phase = plan.semantics.phase;
        let facts = plan.finder.read(event.values);
        if plan.has_unread {
            self.unread.add(plan);
        }
        if matches!(phase, Phase::Declaration | Phase::Opaque) {
            return;
        }
        let (time, true_time) = match head.time {
            Some(raw) => self.times.drawn(schema, head.stream, raw),
            None => (self.times.untimed(), None),
        };
        let end = head.time.and(head.end).map(|raw| self.times.end(schema, head.stream, raw, time));
        if plan.finder.has(Fact::Task) || plan.finder.has(Fact::Previous) {
            self.scheduler.draw(
                Decision { schema, plan, facts: &facts, time, end: end.map(|(end, _)| end) },
                &mut self.tracks,
                &mut self.sheet,
            );
        }
        if phase == Phase::Running {
            return;
        }
        let true_time = true_time.map(|nanos| nanos.to_string());
        let true_end = end.and_then(|(_, truth)| truth).map(|nanos| nanos.to_string());
        let mut notes = Notes::default();
        notes.add("@time", true_time.as_deref());
        notes.add("@end", true_end.as_deref());
        notes.add(
            "@unfinished",
            facts.word(Fact::Unfinished).filter(|&is| is != 0).map(|_| "its exit is not in the trace"),
        );
        let name = Some(facts.text(Fact::Name)).filter(|name| !name.is_empty()).map(String::from_utf8_lossy);
        find_flows(plan, &facts, &mut self.flows);
        let content = Content {
            name: name.as_deref(),
            event: Some((&plan.look, event.values)),
            notes: notes.all(),
            flows: &self.flows,
        };

        let drawing = Drawing { plan, facts: &facts, values: event.values, content: &content, time };
        let (mut place, mut naming) = locate(schema, event, plan, &facts, time);
        if plan.is_timeline && !plan.semantics.on_cpu {
            let end = end.map_or(time, |(end, _)| end);
            (place, naming) = relocate(drawing, end, head.stream, &mut self.rows, (place, naming));
        }
        let (thread, sheet) = (self.tracks.thread(place, naming, &mut self.sheet), &mut self.sheet);
        let is_alone = !self.has_several_streams && matches!(place, Place::Stream(_));
        let mut plot = |time, counter, value| {
            let name = |thread: &str| {
                if is_alone {
                    counters.label(counter)
                } else {
                    format!("{thread}: {}", counters.label(counter))
                }
            };
            count(thread, sheet, CounterKey::Picked(counter), name, time, value);
        };
        plan.picker.each(event.values, |counter, value| plot(time, counter, value));
        plan.exit_picker
            .each(event.values, |counter, value| plot(end.map_or(time, |(end, _)| end), counter, value));
        let is_plotted = drawing.plot(thread, sheet);
        match (end, plan.semantics.link) {
            (Some((end, _)), _) => draw_span(thread, sheet, time, end, &content),
            (None, Some(link)) => drawing.link(link, thread, sheet),
            (None, None) if is_plotted => {}
            (None, None) => {
                thread.last_instant = Some(time);
                sheet.canvas.draw(thread.track, time, Shape::Instant, &content);
            }
        }
    }

    pub fn draw_loss(&mut self, schema: &Schema, mark: &Mark) {
        let (name, unit) = match mark.kind {
            MarkKind::LostEvents => ("lost events", "events"),
            MarkKind::LostPackets => ("lost packets", "packets"),
            _ => ("damaged input", "bytes"),
        };
        let mut drawn = |raw: Option<u64>| Some(self.times.drawn(schema, mark.stream?, raw?).0);
        let (start, end) = (drawn(mark.time), drawn(mark.end));
        let count = mark.count.map(|count| count.to_string());
        let stream = mark.stream.map(|stream| names::stream_name(schema, stream));
        let mut notes = Notes::default();
        notes.add(unit, count.as_deref());
        notes.add("stream", stream.as_deref());
        let content = Content { name: Some(name), notes: notes.all(), ..Content::default() };
        let place = Place::Losses(mark.stream.map_or(TraceId(0), |stream| schema[stream].trace));
        let thread = self.tracks.thread(place, Naming::none(schema), &mut self.sheet);
        match (start, end) {
            (Some(start), Some(end)) if start < end => {
                draw_span(thread, &mut self.sheet, start, end, &content)
            }
            _ => {
                let time = start.or(end).unwrap_or(self.times.latest);
                self.sheet.canvas.draw(thread.track, time, Shape::Instant, &content);
            }
        }
    }
}

/// The place of an event, and what that is called.
#[inline(always)]
fn locate<'a>(
    schema: &'a Schema,
    event: Event<'_>,
    plan: &Plan,
    facts: &Facts<'a>,
    time: u64,
) -> (Place, Naming<'a>) {
    if plan.semantics.on_cpu || plan.semantics.phase == Phase::Switch {
        return (Place::Cpu(plan.host, facts.id(Fact::Cpu).unwrap_or(0)), Naming::none(schema));
    }
    let place = Place::of(plan.host, event.head.stream, facts, plan.semantics.bare_metal);
    let own =
        if let Place::Track { .. } | Place::Substream(..) = place { Fact::Track } else { Fact::ThreadName };
    (
        place,
        Naming {
            schema,
            thread: facts.text(own),
            process: facts.text(Fact::ProcessName),
            time,
            is_birth: false,
            is_declared: plan.is_timeline,
        },
    )
}

/// Moves a timeline's counter to its thread or process, and a span with a key to a row.
fn relocate<'a>(
    Drawing { plan, facts, time, .. }: Drawing<'a>,
    end: u64,
    stream: StreamId,
    rows: &mut Rows,
    (mut place, mut naming): (Place, Naming<'a>),
) -> (Place, Naming<'a>) {
    let (host, pid, tid) = (plan.host, facts.id(Fact::Process), facts.id(Fact::Thread));
    if plan.semantics.phase == Phase::Counter {
        place = pid.or(tid).map_or(Place::Stream(stream), |pid| Place::Thread {
            host,
            pid,
            tid: tid.unwrap_or(pid),
        });
        naming.thread = facts.text(Fact::ThreadName);
    } else if let Some(key) = facts.key(Fact::Key).filter(|_| plan.semantics.link.is_none()) {
        let names = [facts.text(Fact::Track), facts.text(Fact::Name), plan.look.name.as_bytes()];
        let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or_default();
        let (row, is_turn) = rows.place((host, key), pid, name, time, end);
        place =
            row.pid.map_or(Place::Substream(stream, row.id), |pid| Place::Track { host, pid, key: row.id });
        // What lies inside a span names neither its row nor that row's process.
        naming = if is_turn { Naming { thread: name, ..naming } } else { Naming::none(naming.schema) };
    }
    (place, naming)
}

fn draw_span<C: Canvas>(
    thread: &mut Thread,
    sheet: &mut Sheet<C>,
    start: u64,
    end: u64,
    content: &Content<'_>,
) {
    let track = thread.lane(start, end, sheet);
    sheet.canvas.draw(track, start, Shape::Until(end), content);
}

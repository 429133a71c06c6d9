//! Draws each event and mark: finds its place and its time, and gives it a shape.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use tracebridge_core::{
    Batch, Entry, Event, Facts, Report,
    model::{Fact, Mark, MarkKind, Phase, Schema, TraceId},
};

use super::{
    Canvas, Content, Flow, Number, Opening, Shape, TrackKind,
    classes::{Classes, Plan},
    counters::Counters,
    names,
    places::Place,
    scheduler::{Decision, Scheduler},
    sheet::Sheet,
    survey::{Survey, is_loss},
    times::Times,
    tracks::{CounterKey, Naming, Thread, Tracks},
};

/// Each has its own table of names in the output.
const MOST_MACHINES: usize = 64;
/// Counters that one thread can state. Further ones are drawn as instants.
const MOST_COUNTERS: usize = 1 << 14;

/// Everything that is remembered between events.
pub(super) struct Painter<C> {
    sheet: Sheet<C>,
    tracks: Tracks,
    scheduler: Scheduler,
    times: Times,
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
        self.scheduler.finish(&mut self.sheet);
        self.sheet.canvas.finish();
    }

    #[inline]
    fn draw_event(&mut self, schema: &Schema, event: Event<'_>, plan: &Plan, counters: &Counters) {
        let (head, facts, phase) = (event.head, plan.finder.read(event.values), plan.semantics.phase);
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
        let truths =
            [true_time, end.and_then(|(_, truth)| truth)].map(|truth| truth.map(|nanos| nanos.to_string()));
        let mut notes = Notes::default();
        notes.add("@time", truths[0].as_deref());
        notes.add("@end", truths[1].as_deref());
        notes.add(
            "@unfinished",
            facts.word(Fact::Unfinished).filter(|&is| is != 0).map(|_| "its exit is not in the trace"),
        );
        let name = Some(facts.text(Fact::Name)).filter(|name| !name.is_empty()).map(String::from_utf8_lossy);
        let content = Content {
            name: name.as_deref(),
            event: Some((&plan.look, event.values)),
            notes: notes.all(),
            flow: flow(&facts),
        };

        let (place, naming) = locate(schema, event, plan, &facts, time);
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
            count(thread, sheet, CounterKey::Picked(counter), name, (time, value));
        };
        plan.picker.each(event.values, |counter, value| plot(time, counter, value));
        plan.exit_picker
            .each(event.values, |counter, value| plot(end.map_or(time, |(end, _)| end), counter, value));
        let value = stated_value(plan, &facts)
            .filter(|_| phase == Phase::Counter && thread.counters.len() < MOST_COUNTERS);
        match (end, value) {
            (Some((end, _)), _) => draw_span(thread, sheet, time, end, &content),
            (None, Some(value)) => {
                let name = content.name.unwrap_or(&plan.look.name);
                count(
                    thread,
                    sheet,
                    CounterKey::Stated(FxBuildHasher.hash_one(name)),
                    |_| name.to_owned(),
                    (time, value),
                );
            }
            (None, None) => sheet.canvas.draw(thread.track, time, Shape::Instant, &content),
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
#[inline]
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
        },
    )
}

#[inline]
fn flow(facts: &Facts<'_>) -> Option<Flow> {
    let ending = facts.key(Fact::FlowEnd).map(|id| Flow { id, ends: true });
    ending.or_else(|| facts.key(Fact::Flow).map(|id| Flow { id, ends: false }))
}

fn stated_value(plan: &Plan, facts: &Facts<'_>) -> Option<Number> {
    Number::of(plan.finder.type_of(Fact::Value)?, facts.word(Fact::Value)?)
}

/// Gives a value to a counter of `thread`. `name` makes the name of its track from the thread's.
fn count<C: Canvas>(
    thread: &mut Thread,
    sheet: &mut Sheet<C>,
    key: CounterKey,
    name: impl FnOnce(&str) -> String,
    (time, value): (u64, Number),
) {
    let (track, name) = thread.counters.entry(key).or_insert_with(|| {
        let name = name(&thread.name);
        (sheet.add(thread.track, TrackKind::Counter(thread.track), &name), name)
    });
    sheet.canvas.count(*track, name, time, value);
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

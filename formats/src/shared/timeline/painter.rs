//! Draws each event and mark: finds its place and its time, and gives it a shape.

use std::fmt::Write;

use tracebridge_core::{
    Batch, Entry, Event, Report,
    model::{Mark, MarkKind, Schema, TraceId},
};

use super::{
    Canvas, Content, Opening, Scheduling, Shape, TrackKind,
    classes::{Classes, Plan},
    counters::Counters,
    facts::{Fact, Facts, Kernel},
    pairs::{Edge, Pairs},
    rules::Family,
    survey::{Survey, is_loss},
    tasks::{Host, Place, Tasks},
    times::Times,
    tracks::{self, Group, Naming, Sheet, Thread, Tracks},
};

/// Perfetto refuses higher CPU numbers.
const MOST_CPUS: u64 = 4096;

/// Everything that is remembered between events.
pub(super) struct Painter<C> {
    sheet: Sheet<C>,
    tracks: Tracks,
    tasks: Tasks,
    times: Times,
    pairs: Pairs,
    has_waking: bool,
    has_several_streams: bool,
    /// Room for the name of a function.
    address: String,
}

/// The arguments that are added to one drawing.
#[derive(Default)]
struct Notes<'a> {
    notes: [(&'static str, &'a str); 2],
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
            tasks: Tasks::default(),
            times: Times::default(),
            pairs: Pairs::default(),
            has_waking: false,
            has_several_streams: false,
            address: String::new(),
        }
    }

    pub fn canvas(&mut self) -> &mut C {
        &mut self.sheet.canvas
    }

    pub fn start(&mut self, survey: Survey, schema: &Schema) {
        self.times = Times::new(survey.extent, !survey.is_full(), C::RELATIVE);
        self.sheet.main_host = survey.main_host;
        (self.has_waking, self.has_several_streams) = (survey.has_waking, survey.has_several_streams);
        self.tasks = survey.tasks;
        let release =
            schema.traces().iter().find_map(|trace| trace.env("kernel_release").or(trace.env("release")));
        self.sheet
            .canvas
            .start(&Opening { origin: self.times.origin, kernel_release: release.map(ToString::to_string) });
    }

    pub fn draw(&mut self, batch: &Batch, classes: &mut Classes) {
        let schema = batch.schema();
        for entry in batch.entries() {
            if self.tracks.is_crowded() {
                self.pairs.abandon(self.tracks.thin_out(), self.times.latest, &mut self.sheet);
            }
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
        self.pairs.abandon(self.tracks.retire(0), self.times.latest, &mut self.sheet);
        self.pairs.finish(self.times.latest, &mut self.sheet, report);
        self.sheet.canvas.finish();
    }

    #[inline]
    fn draw_event(&mut self, schema: &Schema, event: Event<'_>, plan: &Plan, counters: &Counters) {
        let (head, facts) = (event.head, plan.finder.read(event.values));
        let (time, true_time) = match head.time {
            Some(raw) => self.times.drawn(schema, head.stream, raw),
            None => (self.times.untimed(), None),
        };
        let end = head.time.and(head.end).map(|raw| self.times.end(schema, head.stream, raw, time));
        let truths =
            [true_time, end.and_then(|(_, truth)| truth)].map(|truth| truth.map(|nanos| nanos.to_string()));
        let mut notes = Notes::default();
        notes.add("@time", truths[0].as_deref());
        notes.add("@end", truths[1].as_deref());
        let content = Content { name: None, event: Some((&plan.look, event.values)), notes: notes.all() };

        let host = self.tasks.host(schema, head.stream);
        let place = match facts.id(Fact::Cpu) {
            Some(cpu) if belongs_to_cpu(plan) => Place::Cpu(host, cpu),
            _ => self.tasks.place(host, head.stream, &facts),
        };
        if let Some(kernel) = plan.finder.kernel {
            self.follow_scheduler(schema, host, time, plan, &facts);
            self.tasks.learn(host, kernel, &facts, false);
        }
        let naming = Naming { schema, tasks: &self.tasks, given: facts.text(Fact::ThreadName) };
        let (thread, sheet) = (self.tracks.thread(place, naming, &mut self.sheet), &mut self.sheet);
        let is_alone = !self.has_several_streams && matches!(place, Place::Stream(_));
        plan.picker.each(event.values, |counter, value| {
            let own = &thread.own;
            let (track, name) = thread.counters.entry(counter).or_insert_with(|| {
                let label = counters.label(counter);
                let name = if is_alone { label } else { format!("{}: {label}", own.name) };
                (sheet.add(own.track.pid, own.track.tid, TrackKind::Counter(own.track), &name), name)
            });
            sheet.canvas.count(*track, name, time, value);
        });

        if let Some((end, _)) = end {
            return draw_span(thread, sheet, time, end, &content);
        }
        let track = thread.own.track;
        if plan.finder.kernel == Some(Kernel::Death) {
            // Its call of `exit` never returns, which is no reason for a warning.
            thread.calls.cut(0, time, sheet);
        }
        let is_drawn = plan.pairing.as_ref().is_some_and(|pairing| {
            let mut edge = Edge { pairing, key: facts.key(), time, content };
            if let (Family::Function, true, Some(address)) = (pairing.family, pairing.is_entry, edge.key) {
                self.address.clear();
                _ = write!(self.address, "{address:#x}");
                edge.content.name = Some(&self.address);
            }
            match self.tracks.existing(place) {
                Some(thread) if pairing.family != Family::Keyed => self.pairs.nest(&edge, thread, sheet),
                _ => self.pairs.join(&edge, (key_scope(place, schema), place), &mut self.tracks, sheet),
            }
        });
        if !is_drawn {
            sheet.canvas.draw(track, time, Shape::Instant, &content);
        }
    }

    /// Draws what a switch or a wake-up does to a CPU.
    fn follow_scheduler(&mut self, schema: &Schema, host: Host, time: u64, plan: &Plan, facts: &Facts<'_>) {
        let Some(cpu) = facts.id(Fact::Cpu) else { return };
        let has_cpu_tracks = C::SCHEDULES && Some(host) == self.sheet.main_host && cpu < MOST_CPUS;
        let change = match plan.finder.kernel {
            Some(Kernel::Switch) if has_cpu_tracks => {
                let state = facts.word(Fact::TaskState).unwrap_or(0) as i64;
                Scheduling::Switch { from: facts.task(), state, to: facts.next_task() }
            }
            Some(Kernel::Switch) => return self.draw_running(schema, Place::Running(host, cpu), time, facts),
            Some(Kernel::Wake)
                if has_cpu_tracks && !(self.has_waking && plan.look.name.ends_with("wakeup")) =>
            {
                let by = self.tasks.tid(host, facts).unwrap_or(0) as u32;
                Scheduling::Wake {
                    by,
                    task: facts.task(),
                    cpu: facts.id(Fact::TargetCpu).unwrap_or(cpu) as u32,
                }
            }
            _ => return,
        };
        self.sheet.canvas.schedule(cpu as u32, time, &change);
    }

    /// Shows the thread that a switch starts as a slice.
    fn draw_running(&mut self, schema: &Schema, place: Place, time: u64, facts: &Facts<'_>) {
        let (next, mut digits) = (facts.next_task(), itoa::Buffer::new());
        let (name, notes) = (tracks::text(next.name), [("tid", digits.format(next.tid))]);
        let content = Content { name: (next.tid != 0).then_some(&name), event: None, notes: &notes };
        let thread =
            self.tracks.thread(place, Naming { schema, tasks: &self.tasks, given: &[] }, &mut self.sheet);
        thread.calls.replace(thread.own.track, time, &content, &mut self.sheet);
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
        let stream = mark.stream.map(|stream| tracks::stream_name(schema, stream));
        let mut notes = Notes::default();
        notes.add(unit, count.as_deref());
        notes.add("stream", stream.as_deref());
        let content = Content { name: Some(name), event: None, notes: notes.all() };
        let place = Place::Losses(mark.stream.map_or(TraceId(0), |stream| schema[stream].trace));
        let thread =
            self.tracks.thread(place, Naming { schema, tasks: &self.tasks, given: &[] }, &mut self.sheet);
        match (start, end) {
            (Some(start), Some(end)) if start < end => {
                draw_span(thread, &mut self.sheet, start, end, &content)
            }
            _ => {
                let time = start.or(end).unwrap_or(self.times.latest);
                self.sheet.canvas.draw(thread.own.track, time, Shape::Instant, &content);
            }
        }
    }
}

fn draw_span<C: Canvas>(
    thread: &mut Thread,
    sheet: &mut Sheet<C>,
    start: u64,
    end: u64,
    content: &Content<'_>,
) {
    let track = thread.lanes.place(start, end, || sheet.lane(&mut thread.own));
    sheet.canvas.draw(track, start, Shape::Until(end), content);
}

#[inline]
fn belongs_to_cpu(plan: &Plan) -> bool {
    plan.finder.kernel == Some(Kernel::Switch)
        || plan.pairing.as_ref().is_some_and(|pairing| pairing.family == Family::Interrupt)
}

/// Within what a pair's key is unique: a real process, or else a trace.
fn key_scope(place: Place, schema: &Schema) -> Group {
    match place {
        Place::Substream(stream, _) => Group::of(Place::Stream(stream), schema),
        _ => Group::of(place, schema),
    }
}

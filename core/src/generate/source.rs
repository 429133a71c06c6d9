//! The source that yields a recipe's trace: the listed events, then the drawn ones by time.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, binary_heap::PeekMut},
    sync::Arc,
};

use super::{
    classes::{self, Catalogue, ClassValues, ScopeValues},
    fields::{Compiler, Member, Setting},
    listed::{self, Listed, ListedEvent},
    numbers::Facts,
    random::Random,
    recipe::VERSION,
    spec::Spec,
    streams,
    timeline::{PACE_KEYS, Pace, Planned, Rules, Timeline},
};
use crate::{
    data::{Batch, Head},
    diagnostics::Result,
    format::{FieldLayout, Source},
    model::{ClassId, Mark, MarkKind, Schema, StreamId, Timebase},
};

const RECIPE_KEYS: [&str; 12] = [
    "version", "about", "seed", "native", "trace", "clocks", "streams", "types", "context", "classes",
    "events", "draw",
];

pub(super) struct Generator {
    schema: Arc<Schema>,
    listed: std::vec::IntoIter<Listed>,
    left_to_draw: u64,
    /// The streams by the nanosecond of their next event. Filled once the listed events are out.
    due: BinaryHeap<Reverse<(i128, usize)>>,
    rules: Rules,
    lanes: Vec<Lane>,
    classes: Vec<ClassValues>,
    events: u64,
}

/// The state of one stream.
struct Lane {
    id: StreamId,
    timebase: Option<Timebase>,
    timeline: Timeline,
    shared: Vec<Vec<SharedField>>,
    /// The events so far, the lost ones too.
    sequence: u64,
    /// The number of the current group. Streams take turns with the numbers, so none repeats.
    group: u64,
    streams: u64,
}

struct SharedField {
    member: Member,
    /// The value of a kept field, and the group that it was drawn for.
    kept: Vec<u8>,
    kept_for: Option<u64>,
}

impl Generator {
    pub(super) fn new(recipe: &Spec, format: &str) -> Result<Self> {
        check_version(recipe)?;
        recipe.check_keys("a recipe", &RECIPE_KEYS)?;
        recipe.read("about", Spec::text)?;
        native_formats(recipe)?;
        let empty = Spec { place: recipe.place, ..Spec::table() };
        let draw = recipe.get("draw").unwrap_or(&empty);
        draw.check_keys("`draw`", &[&["events", "order", "depth", "edges"][..], &PACE_KEYS].concat())?;
        let left_to_draw = draw.read("events", Spec::unsigned)?.unwrap_or(0);
        let random = Random::new(recipe.read("seed", Spec::unsigned)?.unwrap_or(0));
        let setting = Setting::new(random).inside(draw)?;

        let (mut schema, tables) = streams::compile(recipe, format, &empty)?;
        let (mut compiler, specs) = (Compiler::new(recipe)?, recipe.items("classes")?);
        let catalogue = Catalogue::new(specs)?;
        let shared = classes::shared_scopes(recipe, &mut compiler, setting)?;
        let mut classes = Vec::new();
        for spec in specs {
            let (class, values) = classes::compile(spec, &shared, &mut compiler, setting)?;
            schema.add_class(class);
            classes.push(values);
        }

        let mut lanes = Vec::new();
        for (index, stream) in tables.into_iter().enumerate() {
            let (id, setting) = (StreamId(index as u32), setting.branch("stream").branch(&index.to_string()));
            let frequency =
                schema[id].clock.and_then(|clock| schema[clock].frequency).unwrap_or(1_000_000_000);
            let pace = Pace { stream, draw, index, frequency, draws: left_to_draw > 0 };
            let timeline = Timeline::new(&pace, &catalogue, setting.random)?;
            let shared = classes::shared_scopes(recipe, &mut compiler, setting)?;
            lanes.push(Lane::new(id, &schema, timeline, shared));
        }
        if left_to_draw > 0 && !lanes.iter().any(|lane| lane.timeline.can_draw()) {
            return Err(draw.error("no stream has a `mix` of classes to draw from"));
        }

        let listed = recipe.items("events")?.iter().map(|spec| listed::compile(spec, &schema, &catalogue));
        let listed = listed.collect::<Result<Vec<_>>>()?.into_iter();
        let rules = Rules {
            timings: specs.iter().map(|spec| catalogue.timing(spec, random)).collect::<Result<_>>()?,
            deepest: draw.read("depth", |depth| depth.integer(0, 100))?.unwrap_or(4) as u64,
            by_end: draw.read("order", |order| order.word("order", &[("start", false), ("end", true)]))?
                == Some(true),
        };
        let (schema, due) = (Arc::new(schema), BinaryHeap::new());
        Ok(Self { schema, listed, left_to_draw, due, rules, lanes, classes, events: 0 })
    }

    /// For each class, the layout of each of its fields.
    pub(super) fn layouts(&self) -> Arc<[Vec<FieldLayout>]> {
        self.classes.iter().map(|class| class.layouts.clone()).collect()
    }

    fn emit_listed(&mut self, event: ListedEvent, batch: &mut Batch) {
        let lane = &mut self.lanes[event.stream];
        let time = event.time.unwrap_or_else(|| lane.timeline.step());
        lane.timeline.reach(time.max(event.end.unwrap_or(0)));
        let planned = Planned { class: event.class, time, end: event.end, depth: 0 };
        lane.emit(planned, &mut self.classes[event.class], self.events, &event.values, batch);
        lane.end_group();
        self.events += 1;
    }

    fn emit_drawn(&mut self, batch: &mut Batch) {
        if self.due.is_empty() {
            let due =
                self.lanes.iter_mut().filter_map(|lane| Some((lane.due(&mut self.rules)?, lane.id.index())));
            self.due = due.map(Reverse).collect();
        }
        while self.left_to_draw > 0 && !batch.is_full() {
            let Some(mut next) = self.due.peek_mut() else { return self.left_to_draw = 0 };
            let lane = &mut self.lanes[next.0.1];
            lane.report_loss(batch);
            if let Some(event) = lane.timeline.take() {
                lane.emit(event, &mut self.classes[event.class], self.events, &[], batch);
                (self.events, self.left_to_draw) = (self.events + 1, self.left_to_draw - 1);
            }
            if lane.timeline.is_between_groups() {
                lane.end_group();
            }
            match lane.due(&mut self.rules) {
                Some(nanos) => next.0.0 = nanos,
                None => _ = PeekMut::pop(next),
            }
        }
    }
}

impl Lane {
    fn new(id: StreamId, schema: &Schema, timeline: Timeline, shared: Vec<Option<Vec<Member>>>) -> Self {
        let field = |member| SharedField { member, kept: Vec::new(), kept_for: None };
        let shared =
            shared.into_iter().map(|scope| scope.into_iter().flatten().map(field).collect()).collect();
        let timebase = schema[id].clock.map(|clock| schema[clock].timebase());
        Self {
            id,
            timebase,
            timeline,
            shared,
            sequence: 0,
            group: id.0.into(),
            streams: schema.streams().len() as u64,
        }
    }

    fn end_group(&mut self) {
        self.group = self.group.wrapping_add(self.streams);
    }

    /// When its next drawn event is due, in nanoseconds.
    fn due(&mut self, rules: &mut Rules) -> Option<i128> {
        self.timeline.refill(rules);
        self.timeline.due(rules).map(|time| self.timebase.unwrap_or_default().nanos(time))
    }

    fn report_loss(&mut self, batch: &mut Batch) {
        let Some(loss) = self.timeline.lost.take() else { return };
        let [time, end] = [loss.from, loss.until].map(|time| self.timebase.map(|_| time));
        let mark =
            Mark { time, end, count: Some(loss.count), ..Mark::new(MarkKind::LostEvents, Some(self.id)) };
        self.mark(mark, batch);
    }

    fn mark(&mut self, mark: Mark, batch: &mut Batch) {
        if mark.kind == MarkKind::LostEvents {
            self.sequence = self.sequence.wrapping_add(mark.count.unwrap_or(0));
        }
        batch.push_mark(mark);
    }

    /// Adds an event. `given` has the values of its first fields, where they are not to be drawn.
    #[inline]
    fn emit(
        &mut self,
        event: Planned,
        class: &mut ClassValues,
        index: u64,
        given: &[Option<Vec<u8>>],
        batch: &mut Batch,
    ) {
        let Planned { time, end, depth, .. } = event;
        let duration = end.map_or(0, |end| end.saturating_sub(time));
        let (sequence, stream) = (self.sequence, self.id.0.into());
        let facts = Facts { time, duration, index, sequence, stream, group: self.group, depth, element: 0 };
        let (out, mut given) = (batch.values_mut(), given.iter());
        let mut put_given =
            |out: &mut Vec<u8>| given.next()?.as_ref().map(|value| out.extend_from_slice(value));
        for scope in &mut class.scopes {
            match scope {
                ScopeValues::Own(members) => {
                    for member in members {
                        put_given(out).unwrap_or_else(|| member.maker.make(&facts, out));
                    }
                }
                ScopeValues::Shared(scope) => {
                    for field in &mut self.shared[*scope] {
                        put_given(out).unwrap_or_else(|| field.make(self.group, &facts, out));
                    }
                }
            }
        }
        let head = Head::new(ClassId(event.class as u32), self.id, self.timebase.map(|_| time));
        batch.commit(head.until(self.timebase.and(end)));
        self.sequence = self.sequence.wrapping_add(1);
    }
}

impl SharedField {
    #[inline]
    fn make(&mut self, group: u64, facts: &Facts, out: &mut Vec<u8>) {
        if !self.member.is_kept {
            return self.member.maker.make(facts, out);
        }
        if self.kept_for.replace(group) != Some(group) {
            self.kept.clear();
            self.member.maker.make(facts, &mut self.kept);
        }
        out.extend_from_slice(&self.kept);
    }
}

impl Source for Generator {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        batch.set_schema(&self.schema);
        while !batch.is_full() {
            match self.listed.next() {
                Some(Listed::Event(event)) => self.emit_listed(event, batch),
                Some(Listed::Mark(mark)) => match mark.stream {
                    Some(stream) => self.lanes[stream.index()].mark(mark, batch),
                    None => batch.push_mark(mark),
                },
                None if self.left_to_draw > 0 => self.emit_drawn(batch),
                None => break,
            }
        }
        Ok(!batch.is_empty())
    }
}

/// The names under `native`: none, one, or an array of them.
pub(super) fn native_formats(recipe: &Spec) -> Result<Vec<&str>> {
    native_names(recipe).iter().map(Spec::text).collect()
}

pub(super) fn native_names(recipe: &Spec) -> &[Spec] {
    let names = recipe.get("native").map(|names| names.list().unwrap_or(std::slice::from_ref(names)));
    names.unwrap_or_default()
}

/// Checked before all else, since another version may have other keys.
fn check_version(recipe: &Spec) -> Result<()> {
    let Some(version) = recipe.get("version") else {
        let error = recipe.error("the recipe has no version");
        return Err(error.remedy(format!("start it with `version = {VERSION}`")));
    };
    version.unsigned()?;
    version.integer(VERSION, VERSION).map(drop).map_err(|_| {
        let error = version.error(format!("the recipe's version is {version}, but only {VERSION} is known"));
        error.remedy("correct it, or use a newer tracebridge")
    })
}

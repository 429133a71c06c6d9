//! Learns a recipe from a trace, so that people can share its shape without its secrets.
//!
//! The recipe has the classes, streams and clock rates, and how often each class occurs. It has
//! no field value, environment, id, hint or date.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Recipe, Spec, classes::CONTEXTS, types};
use crate::{
    data::{Batch, Event},
    model::{Bytes, Class, Clock, ClockId, Role, Schema, Type},
};

/// Watches the batches of a trace, and then describes one like it.
#[derive(Debug, Default)]
pub struct Lookalike {
    classes: Vec<ClassTally>,
    streams: Vec<StreamTally>,
}

#[derive(Clone, Debug, Default)]
struct ClassTally {
    spans: u64,
    duration: u128,
    /// For each field, how much more often than not it was the event's time, and its place in its stream.
    echoes: Vec<[i64; 2]>,
}

#[derive(Clone, Debug, Default)]
struct StreamTally {
    events: u64,
    range: Option<(u64, u64)>,
    mix: BTreeMap<usize, u64>,
}

impl Lookalike {
    /// Takes in the next batch.
    pub fn add(&mut self, batch: &Batch) {
        self.make_room(batch.schema());
        for event in batch.events() {
            let (head, stream) = (event.head, &mut self.streams[event.head.stream.index()]);
            self.classes[head.class.index()].add(event, &batch.schema()[head.class], stream.events);
            stream.events += 1;
            *stream.mix.entry(head.class.index()).or_default() += 1;
            if let Some(time) = head.time {
                let (first, last) = stream.range.unwrap_or((time, time));
                stream.range = Some((first.min(time), last.max(time)));
            }
        }
    }

    /// The recipe for a trace like the one whose final schema is `schema`.
    pub fn finish(mut self, schema: &Schema) -> Recipe {
        self.make_room(schema);
        let events = self.streams.iter().map(|stream| stream.events).sum();
        let mut recipe =
            Recipe::new().set("about", "The classes and event mix of a trace, without its values");
        if let [trace] = schema.traces() {
            recipe = recipe.set("native", trace.format.as_str());
        }
        let clocks: Vec<_> = schema.clocks().iter().map(|clock| describe_clock(clock)).collect();
        let ids = unique_ids(schema);
        let ranges = self.ranges(schema);
        let streams = schema.streams().iter().zip(&self.streams).map(|(stream, tally)| {
            let spec = Spec::named(&stream.name)
                .set("clock", stream.clock.map_or(false.into(), |id| Spec::from(id.0)));
            // Spread over the time of the whole trace, each stream keeps its share at any size.
            let cycles = ranges.get(&stream.clock).map_or(0, |(first, last)| last - first);
            if events == 0 { spec } else { self.with_pace(spec, tally, cycles.max(events - 1), &ids) }
        });
        let streams: Vec<_> = streams.collect();
        self.pool_context_echoes(schema);
        recipe = recipe.draw(events).set("clocks", clocks);
        if !streams.is_empty() {
            recipe = recipe.set("streams", streams);
        }
        let classes = schema.classes().iter().zip(&self.classes).zip(&ids);
        classes.fold(recipe, |recipe, ((class, tally), id)| recipe.class(tally.describe(class, id)))
    }

    fn make_room(&mut self, schema: &Schema) {
        self.classes.resize(schema.classes().len().max(self.classes.len()), ClassTally::default());
        self.streams.resize(schema.streams().len().max(self.streams.len()), StreamTally::default());
    }

    /// The first and the last time of each clock.
    fn ranges(&self, schema: &Schema) -> HashMap<Option<ClockId>, (u64, u64)> {
        let mut ranges = HashMap::new();
        for (stream, tally) in schema.streams().iter().zip(&self.streams) {
            let Some((first, last)) = tally.range else { continue };
            let range = ranges.entry(stream.clock).or_insert((first, last));
            *range = (first.min(range.0), last.max(range.1));
        }
        ranges
    }

    /// A stream's context means the same in every class, so rare classes follow the common ones.
    fn pool_context_echoes(&mut self, schema: &Schema) {
        let mut pools = HashMap::<_, [i64; 2]>::new();
        let mut shared = Vec::new();
        for (class, tally) in schema.classes().iter().zip(&mut self.classes) {
            tally.echoes.resize(class.fields().count(), [0; 2]);
            for (key, echoes) in
                class.fields().zip(&mut tally.echoes).filter(|((role, _), _)| *role < Role::Class)
            {
                let pool = pools.entry(key).or_default();
                *pool = [pool[0] + echoes[0], pool[1] + echoes[1]];
                shared.push((key, echoes));
            }
        }
        shared.into_iter().for_each(|(key, echoes)| *echoes = pools[&key]);
    }

    fn with_pace(&self, spec: Spec, tally: &StreamTally, cycles: u64, ids: &[String]) -> Spec {
        if tally.events == 0 {
            return spec.set("mix", Vec::<Spec>::new());
        }
        let in_spans: f64 =
            tally.mix.iter().map(|(&class, &count)| self.classes[class].mean_duration() * count as f64).sum();
        let gap = (cycles as f64 - in_spans).max(0.0) / tally.events as f64;
        let mix = tally.mix.iter().map(|(&class, &count)| (ids[class].as_str(), count.into()));
        spec.set("gap", around(gap)).set("mix", Spec::from_pairs(mix))
    }
}

impl ClassTally {
    fn add(&mut self, event: Event<'_>, class: &Class, sequence: u64) {
        if let (Some(time), Some(end)) = (event.head.time, event.head.end) {
            self.spans += 1;
            self.duration += u128::from(end.saturating_sub(time));
        }
        if self.echoes.is_empty() {
            self.echoes.resize(class.fields().count(), [0; 2]);
        }
        let mut values = event.cursor();
        for ((_, field), echoes) in class.fields().zip(&mut self.echoes) {
            if let Type::Integer(_) = field.ty {
                let word = values.word();
                let vote = |is_same| if is_same { 1 } else { -1 };
                echoes[0] += vote(Some(word) == event.head.time);
                echoes[1] += vote(word == sequence);
            } else {
                values.skip(&field.ty);
            }
        }
    }

    fn mean_duration(&self) -> f64 {
        self.duration as f64 / self.spans.max(1) as f64
    }

    fn describe(&self, class: &Class, id: &str) -> Spec {
        let template = class.template.as_ref().map(|template| match str::from_utf8(template) {
            Ok(text) if text == class.name => true.into(),
            _ => describe_bytes(template),
        });
        let facts = [
            ("id", (id != class.name).then(|| id.into())),
            ("level", class.level.map(|level| level.name().into())),
            ("category", class.category.as_deref().map(Spec::from)),
            ("file", class.location.as_ref().map(|location| location.file.as_str().into())),
            ("line", class.location.as_ref().map(|location| location.line.into())),
            ("uri", class.uri.as_deref().map(Spec::from)),
            ("template", template),
            ("duration", (self.spans > 0).then(|| around(self.mean_duration()))),
        ];
        let facts = facts.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let mut spec = facts.fold(Spec::named(&class.name), |spec, (key, value)| spec.set(key, value));

        let mut echoes = self.echoes.iter().copied();
        for scope in &class.scopes {
            let fields = types::spell_fields(&scope.fields).into_iter().zip(&scope.fields).map(
                |((name, spelled), field)| {
                    let fact = echoed_fact(&field.ty, scope.role, echoes.next().unwrap_or_default());
                    (
                        name,
                        fact.into_iter()
                            .fold(spelled, |spelled, fact| types::with_key(spelled, "from", fact.into())),
                    )
                },
            );
            *match CONTEXTS.iter().find(|(_, role)| *role == scope.role) {
                Some((key, _)) => spec.slot("context").slot(key),
                None => spec.slot("fields"),
            } = Spec::from_pairs(fields);
        }
        spec
    }
}

/// Formats rely on fields that repeat a time or a count, so those are made to do the same.
fn echoed_fact(ty: &Type, role: Role, [times, sequences]: [i64; 2]) -> Option<&'static str> {
    match ty {
        Type::Integer(_) if role == Role::Packet => Some("stream"),
        Type::Integer(_) if times > 0 && times >= sequences => Some("time"),
        Type::Integer(_) if sequences > 0 => Some("sequence"),
        _ => None,
    }
}

/// An amount with this mean, to three decimals.
fn around(mean: f64) -> Spec {
    Spec::table().set("exponential", (mean * 1000.0).round() / 1000.0)
}

fn describe_clock(clock: &Clock) -> Spec {
    let mut spec = Spec::named(&clock.name);
    if let Some(hertz) = clock.frequency.filter(|&hertz| hertz > 0) {
        spec = spec.set("frequency", hertz);
    }
    if clock.unix_epoch { spec.set("unix_epoch", true) } else { spec }
}

fn describe_bytes(bytes: &Bytes) -> Spec {
    str::from_utf8(bytes).map_or_else(|_| Spec::table().set("hex", hex::encode(&bytes.0)), Spec::from)
}

/// Each class's name, with its index after it if the name is taken.
fn unique_ids(schema: &Schema) -> Vec<String> {
    let mut taken = HashSet::new();
    let id = |(index, class): (usize, &std::sync::Arc<Class>)| {
        let mut id = class.name.clone();
        while !taken.insert(id.clone()) {
            id = format!("{id}#{index}");
        }
        id
    };
    schema.classes().iter().enumerate().map(id).collect()
}

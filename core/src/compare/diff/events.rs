//! Compares one event with another, down to the field that differs.

use rustc_hash::FxHashMap;
use serde_json::Value;

use super::{Comparison, Difference, report::to_value};
use crate::{
    data::{Event, Folding, values::Cursor},
    json::{self, Style},
    model::{Class, ClassId, Field, Role, Schema, StreamId, Timebase, Type},
};

pub(super) struct EventComparer<'a> {
    how: &'a Comparison,
    /// For each pair of classes met, whether they have the same name and fields.
    classes: FxHashMap<[ClassId; 2], bool>,
    /// For each pair of streams met, whether they have the same name, and their timebases.
    streams: FxHashMap<[StreamId; 2], (bool, [Timebase; 2])>,
    /// The first difference between two classes or streams of paired events.
    pub(super) metadata_difference: Option<Difference>,
}

/// A value with its type.
type Typed<'a> = (&'a Type, &'a [u8]);

impl<'a> EventComparer<'a> {
    pub(super) fn new(how: &'a Comparison) -> Self {
        Self { how, classes: FxHashMap::default(), streams: FxHashMap::default(), metadata_difference: None }
    }

    pub(super) fn compare(
        &mut self,
        events: [Option<Event<'_>>; 2],
        schemas: [&Schema; 2],
    ) -> Option<Difference> {
        let name = |side: usize| {
            let event = events[side]?;
            let class = &schemas[side][event.head.class];
            Some(Folding::unfold_one(class, event).map_or_else(|| class.name.clone(), |(own, _)| own.name))
        };
        let difference = match events {
            [Some(a), Some(b)] => self.compare_both([a, b], schemas)?,
            _ => Difference::new("event", name(0), name(1)),
        };
        let side = usize::from(events[0].is_none());
        let stream = events[side].map(|event| schemas[side][event.head.stream].name.clone());
        Some(Difference { stream, name: name(side), ..difference })
    }

    fn compare_both(&mut self, events: [Event<'_>; 2], schemas: [&Schema; 2]) -> Option<Difference> {
        let heads = events.map(|event| event.head);
        let classes = [0, 1].map(|side| &schemas[side][heads[side].class]);
        let streams = [0, 1].map(|side| &schemas[side][heads[side].stream]);
        let mut note = |path, [a, b]: [Value; 2]| {
            self.metadata_difference =
                self.metadata_difference.take().or_else(|| Difference::within(path, &a, &b));
        };
        let same_layout = *self.classes.entry(heads.map(|head| head.class)).or_insert_with(|| {
            if classes[0].name == classes[1].name && classes[0] != classes[1] {
                note("class", classes.map(to_value));
            }
            classes[0].name == classes[1].name && classes[0].scopes == classes[1].scopes
        });
        let (same_stream, timebases) =
            *self.streams.entry(heads.map(|head| head.stream)).or_insert_with(|| {
                if streams[0].name == streams[1].name {
                    note("stream", streams.map(to_value));
                }
                (
                    streams[0].name == streams[1].name,
                    [0, 1].map(|side| schemas[side].timebase(heads[side].stream)),
                )
            });
        let same_values = same_layout && events[0].values == events[1].values;
        let stored = [0, 1].map(|side| (classes[side], events[side].values));
        let unfold =
            |side: usize| (!same_values).then(|| Folding::unfold_one(classes[side], events[side]))?;
        let unfolded = [0, 1].map(unfold);
        let shown = [0, 1].map(|side| unfolded[side].as_ref().map_or(stored[side], |it| (&it.0, &it.1[..])));
        if !same_values && shown[0].0.name != shown[1].0.name {
            return Some(Difference::new("name", &shown[0].0.name, &shown[1].0.name));
        }
        if !same_stream && !self.how.ignore_metadata {
            return Some(Difference::new("stream", &streams[0].name, &streams[1].name));
        }
        if !self.how.ignore_times {
            let mut times =
                [("time", heads.map(|head| head.time)), ("end", heads.map(|head| head.end))].into_iter();
            if let Some(difference) = times.find_map(|(path, raw)| compare_times(path, raw, timebases)) {
                return Some(difference);
            }
        }
        if same_values {
            return None;
        }
        // Unfolding can hide a difference, such as one in a name that is not UTF-8.
        let is_exact = same_layout && self.how.ignore_fields.is_empty();
        self.compare_fields(shown).or_else(|| is_exact.then(|| self.compare_fields(stored))?)
    }

    fn compare_fields(&self, events: [(&Class, &[u8]); 2]) -> Option<Difference> {
        let [a, b] = events.map(|(class, values)| {
            let mut values = Cursor::new(values);
            class.fields().map(|(role, field)| (role, field, values.skip(&field.ty))).collect::<Vec<_>>()
        });
        [("context", false), ("fields", true)].into_iter().find_map(|(scope, is_payload)| {
            let [a, b] = [&a, &b].map(|all| {
                all.iter().filter(|it| (it.0 == Role::Payload) == is_payload).map(|it| (it.1, it.2)).collect()
            });
            self.compare_members(scope, [a, b])
        })
    }

    fn compare_members(&self, path: &str, mut sides: [Vec<(&Field, &[u8])>; 2]) -> Option<Difference> {
        sides
            .iter_mut()
            .for_each(|members| members.retain(|(field, _)| !self.how.ignores_field(path, &field.name)));
        (0..sides[0].len().max(sides[1].len())).find_map(|index| {
            match sides.each_ref().map(|members| members.get(index)) {
                [Some(a), Some(b)] if a.0.name == b.0.name => {
                    self.compare_values(&format!("{path}.{}", a.0.name), [(&a.0.ty, a.1), (&b.0.ty, b.1)])
                }
                members => {
                    let [a, b] = members.map(|member| member.map(|(field, _)| &field.name));
                    Some(Difference::new(format!("{path}: name of field {index}"), a, b))
                }
            }
        })
    }

    fn compare_elements(&self, path: &str, mut a: Elements<'_>, mut b: Elements<'_>) -> Option<Difference> {
        for index in 0..a.count.min(b.count) {
            let pair = [(a.ty, a.values.skip(a.ty)), (b.ty, b.values.skip(b.ty))];
            if let Some(difference) = self.compare_values(&format!("{path}[{index}]"), pair) {
                return Some(difference);
            }
            // Elements without bytes are all alike.
            if pair.iter().all(|(_, bytes)| bytes.is_empty()) {
                break;
            }
        }
        (a.count != b.count).then(|| Difference::new(format!("{path}.length"), a.count, b.count))
    }

    fn compare_values(&self, path: &str, values: [Typed<'_>; 2]) -> Option<Difference> {
        if values[0] == values[1] {
            return None;
        }
        if let [Some(a), Some(b)] = values.map(members) {
            return self.compare_members(path, [a, b]);
        }
        if let [Some(a), Some(b)] = values.map(elements) {
            return self.compare_elements(path, a, b);
        }
        let texts = values.map(|(ty, bytes)| {
            let mut text = Vec::new();
            json::put_value(&mut text, ty, &mut Cursor::new(bytes), Style::Exact);
            text
        });
        if texts[0] == texts[1] {
            // The same value in another type is for the comparison of the schemas to find.
            return None;
        }
        let as_text = |text: &[u8]| Value::from(String::from_utf8_lossy(text));
        let [a, b] =
            texts.each_ref().map(|text| serde_json::from_slice(text).unwrap_or_else(|_| as_text(text)));
        Difference::within(path, &a, &b)
            .or_else(|| Some(Difference::new(path, as_text(&texts[0]), as_text(&texts[1]))))
    }
}

/// Raw values of unlike clocks are compared as nanoseconds.
fn compare_times(path: &str, raw: [Option<u64>; 2], timebases: [Timebase; 2]) -> Option<Difference> {
    if timebases[0] == timebases[1] {
        return (raw[0] != raw[1]).then(|| Difference::new(path, raw[0], raw[1]));
    }
    let [a, b] = [0, 1].map(|side| raw[side].map(|raw| timebases[side].nanos(raw)));
    (a != b).then(|| Difference::new(format!("{path} (ns)"), a, b))
}

fn members((ty, bytes): Typed<'_>) -> Option<Vec<(&Field, &[u8])>> {
    let mut values = Cursor::new(bytes);
    match ty {
        Type::Struct(fields) => Some(fields.iter().map(|field| (field, values.skip(&field.ty))).collect()),
        Type::Optional(inner) if values.word() == 1 => members((inner, values.rest())),
        _ => None,
    }
}

/// The elements of an array or a list.
struct Elements<'a> {
    ty: &'a Type,
    count: u64,
    values: Cursor<'a>,
}

fn elements((ty, bytes): Typed<'_>) -> Option<Elements<'_>> {
    let mut values = Cursor::new(bytes);
    let (ty, count) = match ty {
        Type::Array(element, count) => (element, *count),
        Type::List(element) => (element, values.word()),
        _ => return None,
    };
    Some(Elements { ty, count, values })
}

//! Compiles the events and marks that a recipe lists one by one.

use super::{classes::Catalogue, literal, spec::Spec, streams};
use crate::{
    diagnostics::Result,
    model::{ClassId, Mark, MarkKind, Role, Schema, StreamId},
};

const MARKS: [(&str, MarkKind); 4] = [
    ("boundary", MarkKind::Boundary),
    ("lost-events", MarkKind::LostEvents),
    ("lost-packets", MarkKind::LostPackets),
    ("note", MarkKind::Note),
];

pub(super) enum Listed {
    Event(ListedEvent),
    Mark(Mark),
}

pub(super) struct ListedEvent {
    pub(super) class: usize,
    pub(super) stream: usize,
    pub(super) time: Option<u64>,
    pub(super) end: Option<u64>,
    /// For each field of every scope its value, unless it is left to be drawn.
    pub(super) values: Vec<Option<Vec<u8>>>,
}

pub(super) fn compile(spec: &Spec, schema: &Schema, catalogue: &Catalogue<'_>) -> Result<Listed> {
    let is_mark = spec.get("mark").is_some();
    if is_mark {
        spec.check_keys("a mark", &["mark", "stream", "time", "end", "count", "hints"])?;
    } else {
        spec.check_keys("an event", &["class", "stream", "time", "end", "fields", "context", "mark"])?;
    }
    let names = schema.streams().iter().map(|stream| stream.name.as_str());
    let named_stream = spec.read("stream", |given| streams::find(given, "stream", names))?;
    let stream = StreamId(named_stream.unwrap_or(0) as u32);
    let has_clock =
        schema.streams().get(stream.index()).ok_or_else(|| spec.error("there is no stream"))?.clock.is_some();
    let read_time = |given: &Spec| match has_clock {
        true => given.unsigned(),
        false => Err(given.error("this stream has no clock, so nothing in it has a time")),
    };
    let (time, end) = (spec.read("time", read_time)?, spec.read("end", read_time)?);

    if is_mark {
        let kind = spec.need("mark")?.word("mark", &MARKS)?;
        let stream = (named_stream.is_some() || kind != MarkKind::Note).then_some(stream);
        let (count, hints) = (spec.read("count", Spec::unsigned)?, literal::hints(spec)?);
        return Ok(Listed::Mark(Mark { time, end, count, hints, ..Mark::new(kind, stream) }));
    }

    let class = match spec.get("class") {
        None if schema.classes().len() == 1 => 0,
        _ => catalogue.find(spec.need("class")?)?,
    };
    let mut values = Vec::new();
    for (key, is_payload) in [("context", false), ("fields", true)] {
        let fields =
            schema[ClassId(class as u32)].fields().filter(|(role, _)| (*role == Role::Payload) == is_payload);
        let fields: Vec<_> = fields.map(|(_, field)| field).collect();
        let given = spec.read(key, |table| literal::assign(table, fields.iter().copied()))?;
        for (field, value) in fields.iter().zip(given.unwrap_or_else(|| vec![None; fields.len()])) {
            values.push(value.map(|value| literal::bytes(value, &field.ty)).transpose()?);
        }
    }
    Ok(Listed::Event(ListedEvent { class, stream: stream.index(), time, end, values }))
}

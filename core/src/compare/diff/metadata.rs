//! Compares marks and schemas. Ids do not count, since they depend on the source.

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{Comparison, Difference, report::to_value, side::Side};
use crate::{
    diagnostics::Result,
    model::{Mark, Schema, StreamId},
};

pub(super) struct MarkComparer<'a> {
    how: &'a Comparison,
    /// For each pair of streams met, whether they are equal.
    streams: FxHashMap<[Option<StreamId>; 2], bool>,
}

impl<'a> MarkComparer<'a> {
    pub(super) fn new(how: &'a Comparison) -> Self {
        Self { how, streams: FxHashMap::default() }
    }

    /// Passes the marks before the next event of each side, and returns their first difference.
    /// They are taken a pair at a time, because a run of them can be any length.
    pub(super) fn compare_run(&mut self, a: &mut Side<'_>, b: &mut Side<'_>) -> Result<Option<Difference>> {
        let mut first = None;
        let mut position = 0u64;
        while a.mark().is_some() || b.mark().is_some() {
            if first.is_none() && !self.how.ignore_metadata {
                first = self.compare(position, [a.mark(), b.mark()], [a.schema(), b.schema()]);
            }
            a.pass_mark()?;
            b.pass_mark()?;
            position += 1;
        }
        Ok(first)
    }

    fn compare(
        &mut self,
        position: u64,
        marks: [Option<&Mark>; 2],
        schemas: [&Schema; 2],
    ) -> Option<Difference> {
        let streams = [0, 1].map(|side| Some(&schemas[side][marks[side]?.stream?]));
        let mut incidental_hint = None;
        if let [Some(a), Some(b)] = marks {
            incidental_hint = a.incidental_hint().or(b.incidental_hint());
            let same_stream =
                self.streams.entry([a.stream, b.stream]).or_insert_with(|| streams[0] == streams[1]);
            let same_times = self.how.ignore_times || (a.time, a.end) == (b.time, b.end);
            if *same_stream && same_times && (a.kind, a.count, &a.hints) == (b.kind, b.count, &b.hints) {
                return None;
            }
        }
        let [a, b] = [0, 1].map(|side| {
            let Some(mark) = marks[side] else { return Value::Null };
            let mut described = to_value(mark);
            described["stream"] = to_value(streams[side]);
            if self.how.ignore_times {
                described["time"] = Value::Null;
                described["end"] = Value::Null;
            }
            if let Some(hint) = incidental_hint.and_then(|path| described.get_mut("hints")?.pointer_mut(path))
            {
                *hint = Value::Null;
            }
            described
        });
        Difference::within(&format!("marks[{position}]"), &a, &b)
    }
}

pub(super) fn compare_schemas(how: &Comparison, schemas: [&Schema; 2]) -> Option<Difference> {
    if schemas[0] == schemas[1] {
        return None;
    }
    let [a, b] = schemas.map(|schema| {
        json!({
            "traces": schema.essential_traces(),
            "clocks": if how.ignore_times { &[] } else { schema.clocks() },
            "streams": in_any_order(schema.streams().iter().map(to_value)),
            "classes": in_any_order(schema.classes().iter().map(to_value)),
        })
    });
    Difference::within("schema", &a, &b)
}

fn in_any_order(items: impl Iterator<Item = Value>) -> Vec<Value> {
    let mut items: Vec<_> = items.collect();
    items.sort_by_cached_key(Value::to_string);
    items
}

//! The result of a comparison, as JSON and as text.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// The longest value that the text shows in full.
const SHOWN: usize = 200;

/// How two traces differ.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DiffReport {
    /// Whether nothing differs.
    pub equal: bool,
    /// The number of events in each trace.
    pub events: [u64; 2],
    /// The positions at which the events differ, or only one trace has an event.
    pub different_events: u64,
    /// The positions at which the marks differ.
    pub different_marks: u64,
    /// Whether types, clocks, streams or hints differ.
    pub different_schemas: bool,
    /// The first difference in the events, or else the first in anything else.
    pub first: Option<Difference>,
}

/// One difference between two traces.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The position, from 0, of the event that it is in or just before.
    pub event: Option<u64>,
    /// That event's stream.
    pub stream: Option<String>,
    /// That event's name.
    pub name: Option<String>,
    /// What differs, such as `time`, `fields.pos.x` or `schema.clocks[0].frequency`.
    pub path: String,
    /// The value in the first trace; null if it has none.
    pub a: Value,
    /// The value in the second trace.
    pub b: Value,
}

impl Difference {
    pub(super) fn new(path: impl Into<String>, a: impl Serialize, b: impl Serialize) -> Self {
        Self { path: path.into(), a: to_value(a), b: to_value(b), ..Self::default() }
    }

    /// The first difference between two JSON values, followed down to where it is.
    pub(super) fn within(path: &str, a: &Value, b: &Value) -> Option<Self> {
        let inner = match (a, b) {
            _ if a == b => return None,
            (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len())).find_map(|index| {
                let [a, b] = [a, b].map(|items| items.get(index).unwrap_or(&Value::Null));
                Self::within(&format!("{path}[{index}]"), a, b)
            }),
            (Value::Object(in_a), Value::Object(in_b)) => in_a
                .keys()
                .chain(in_b.keys())
                .find_map(|key| Self::within(&format!("{path}.{key}"), &a[key], &b[key])),
            _ => None,
        };
        inner.or_else(|| Some(Self::new(path, a, b)))
    }
}

/// Numbers beyond 64 bits have no [`Value`], and show as null.
pub(super) fn to_value(value: impl Serialize) -> Value {
    serde_json::to_value(value).unwrap_or_default()
}

impl fmt::Display for DiffReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(first) = &self.first else { return writeln!(out, "equal: {} events", self.events[0]) };
        write!(out, "first difference")?;
        first.event.iter().try_for_each(|event| write!(out, " at event {event}"))?;
        first.name.iter().try_for_each(|name| write!(out, ", {name:?}"))?;
        first.stream.iter().try_for_each(|stream| write!(out, " of stream {stream:?}"))?;
        writeln!(out, ": {}", first.path.escape_debug())?;
        let texts = [&first.a, &first.b].map(|value| value.to_string().chars().collect::<Vec<_>>());
        let common = texts[0].iter().zip(&texts[1]).take_while(|(a, b)| a == b).count();
        let start = if common > SHOWN / 2 { common - SHOWN / 4 } else { 0 };
        for (side, text) in ["a", "b"].iter().zip(texts) {
            let part: String = text
                .iter()
                .skip(start)
                .take(SHOWN)
                .map(|&it| if it.is_control() { '\u{fffd}' } else { it })
                .collect();
            let dots = |cut: bool| if cut { "..." } else { "" };
            writeln!(out, "  {side}: {}{part}{}", dots(start > 0), dots(text.len() > start + SHOWN))?;
        }
        let [in_a, in_b] = self.events;
        write!(out, "{} of {} events differ", self.different_events, in_a.max(in_b))?;
        if in_a != in_b {
            write!(out, " (a has {in_a}, b has {in_b})")?;
        }
        if self.different_marks > 0 {
            write!(out, "; marks differ in {} places", self.different_marks)?;
        }
        writeln!(out, "{}", if self.different_schemas { "; the schemas differ" } else { "" })
    }
}

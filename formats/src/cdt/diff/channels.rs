//! Compares the five channels of two rows, each by its own rule.

use std::collections::BTreeMap;

use tracebridge_core::Comparison;

use super::{
    fields::{self, Mismatch, MismatchKind},
    pretty::pretty,
    schema7::{self, RNG_CALL_KEYS},
    value::Value,
};
use crate::cdt::msgpack::Reader;

/// How one channel differs.
#[derive(Clone, Debug)]
pub struct ChannelMismatch {
    pub channel: &'static str,
    pub kind: &'static str,
    /// As the game reports it.
    pub detail: Value,
    /// The same for people, a line for each difference.
    pub lines: Vec<String>,
}

/// The detail and the lines of a channel that differs.
type Difference = Option<(Value, Vec<String>)>;
type Rule = fn(&Rules, &str, &Value, &Value) -> Difference;

/// Each channel with its kind of mismatch, in the order of the report.
const RULES: [(&str, &str, Rule); 5] = [
    ("checkpoint", "checkpoint_field_mismatch", compare_checkpoints),
    ("rng_stream", "rng_stream_mismatch", compare_calls),
    ("sim_state", "sim_state_mismatch", compare_fields),
    ("entity_samples", "entity_sample_mismatch", compare_entities),
    ("timing_samples", "timing_samples_mismatch", compare_fields),
];
const POOLS: [&str; 4] = ["creatures", "projectiles", "secondary_projectiles", "bonuses"];

/// The first schema in which the game compares who called the random generator.
const FIRST_SCHEMA_WITH_CALLER: i128 = 10;

/// What counts in a comparison, by the schemas of the two traces and the user's wish.
pub struct Rules<'a> {
    is_schema_7: bool,
    has_caller: bool,
    comparison: &'a Comparison,
}

impl<'a> Rules<'a> {
    pub fn new(schemas: [Option<i128>; 2], comparison: &'a Comparison) -> Self {
        let has_caller = schemas.iter().all(|&schema| schema >= Some(FIRST_SCHEMA_WITH_CALLER));
        Self { is_schema_7: schemas == [Some(7); 2], has_caller, comparison }
    }

    /// The channels of a row, as they are compared.
    fn channels(&self, row: &[u8]) -> Value {
        let row = Value::read(&mut Reader::new(row));
        if self.comparison.ignores_field("fields", "channels") {
            return Value::Nil;
        }
        let mut channels = schema7::normalise(row.get("channels"), self.is_schema_7);
        if !self.comparison.ignore_fields.is_empty() {
            self.drop_ignored("fields.channels", &mut channels);
        }
        channels
    }

    /// Whether a row has a channel that is compared.
    pub fn has_any_channel(&self, row: &[u8]) -> bool {
        let channels = self.channels(row);
        RULES.iter().any(|(channel, ..)| *channels.get(channel) != Value::Nil)
    }

    fn drop_ignored(&self, path: &str, value: &mut Value) {
        match value {
            Value::List(items) => items.iter_mut().for_each(|item| self.drop_ignored(path, item)),
            Value::Record(entries) | Value::Table(entries) => {
                entries.retain(|(key, _)| !self.comparison.ignores_field(path, key));
                for (key, value) in entries {
                    self.drop_ignored(&format!("{path}.{key}"), value);
                }
            }
            _ => {}
        }
    }

    /// A call as the game's report shows it.
    fn shown_call(&self, call: &Value) -> Value {
        if !self.has_caller {
            return call.clone();
        }
        let hex = match call.get("caller") {
            Value::Integer(caller) => Value::Text(format!("0x{caller:08x}")),
            _ => Value::Nil,
        };
        Value::Record([call.entries(), &[("caller_hex".to_owned(), hex)]].concat())
    }
}

/// The channels in which two rows of MessagePack differ.
pub fn compare(expected: &[u8], actual: &[u8], rules: &Rules) -> Vec<ChannelMismatch> {
    let (expected, actual) = (rules.channels(expected), rules.channels(actual));
    let mismatch = |(channel, kind, rule): (_, _, Rule)| {
        let (expected, actual) = (expected.get(channel), actual.get(channel));
        let (detail, lines) = (expected != actual).then(|| rule(rules, channel, expected, actual))??;
        Some(ChannelMismatch { channel, kind, detail, lines })
    };
    RULES.into_iter().filter_map(mismatch).collect()
}

fn compare_checkpoints(_: &Rules, _: &str, expected: &Value, actual: &Value) -> Difference {
    let (list, lines) = list_fields("", expected, actual)?;
    let payload = Value::record([("mismatches", list)]);
    let pretty = Value::Text(pretty(&payload));
    Some((
        Value::record([("diff_count", lines.len().into()), ("payload", payload), ("pretty", pretty)]),
        lines,
    ))
}

fn compare_fields(_: &Rules, root: &str, expected: &Value, actual: &Value) -> Difference {
    let (list, lines) = list_fields(root, expected, actual)?;
    let pretty = Value::Text(pretty(&list));
    Some((
        Value::record([("diff_count", lines.len().into()), ("mismatches", list), ("pretty", pretty)]),
        lines,
    ))
}

fn list_fields(root: &str, expected: &Value, actual: &Value) -> Difference {
    let found = fields::compare(root, expected, actual);
    let list = Value::List(found.iter().map(Mismatch::to_value).collect());
    (!found.is_empty()).then(|| (list, found.iter().map(describe).collect()))
}

fn describe(Mismatch { path, kind, expected, actual }: &Mismatch) -> String {
    let (expected, actual) = (expected.to_json(), actual.to_json());
    match kind {
        MismatchKind::Value => format!("{path}: expected {expected}, found {actual}"),
        MismatchKind::Type => format!("{path}: expected the type {expected}, found {actual}"),
        MismatchKind::Length => format!("{path}: expected {expected} items, found {actual}"),
        MismatchKind::MissingActual => format!("{path}: missing, expected {expected}"),
        MismatchKind::MissingExpected => format!("{path}: unexpected, found {actual}"),
    }
}

fn compare_calls(rules: &Rules, _: &str, expected: &Value, actual: &Value) -> Difference {
    let (expected, actual) = (expected.items(), actual.items());
    let keys = || RNG_CALL_KEYS.split(' ').chain(rules.has_caller.then_some("caller"));
    let agree = |(left, right): &(&Value, &Value)| keys().all(|key| left.get(key) == right.get(key));
    let shared = expected.iter().zip(actual).take_while(agree).count();
    if shared == expected.len().max(actual.len()) {
        return None;
    }
    let counts = Value::record([
        ("prefix_match_len", shared.into()),
        ("expected_calls", expected.len().into()),
        ("actual_calls", actual.len().into()),
        ("missing_tail", expected.len().saturating_sub(actual.len()).into()),
        ("extra_tail", actual.len().saturating_sub(expected.len()).into()),
    ]);
    let firsts = [("expected_first_mismatch", expected), ("actual_first_mismatch", actual)].into_iter();
    let firsts =
        firsts.filter_map(|(key, calls)| Some((key.to_owned(), rules.shown_call(calls.get(shared)?))));
    let line = format!("expected {} calls, found {}; the first {shared} agree", expected.len(), actual.len());
    let mut lines = vec![line];
    if let Some((left, right)) = expected.get(shared).zip(actual.get(shared)) {
        let found = keys()
            .flat_map(|key| fields::compare(&format!("[{shared}].{key}"), left.get(key), right.get(key)));
        lines.extend(found.map(|mismatch| describe(&mismatch)));
    }
    Some((Value::Record(counts.entries().iter().cloned().chain(firsts).collect()), lines))
}

/// The entities of one pool. Of those with the same uid, the last counts.
struct Pool<'a> {
    count: usize,
    by_uid: BTreeMap<i128, &'a Value>,
    repeats: Vec<Value>,
}

impl<'a> Pool<'a> {
    fn new(entities: &'a [Value]) -> Self {
        let mut pool = Self { count: entities.len(), by_uid: BTreeMap::new(), repeats: Vec::new() };
        for (position, entity) in entities.iter().enumerate() {
            let uid = if let Value::Integer(uid) = entity.get("uid") { *uid } else { position as i128 };
            if pool.by_uid.insert(uid, entity).is_some() {
                pool.repeats.push(Value::Integer(uid));
            }
        }
        pool
    }

    fn uids_not_in(&self, other: &Self) -> Vec<Value> {
        self.by_uid
            .keys()
            .filter(|uid| !other.by_uid.contains_key(uid))
            .copied()
            .map(Value::Integer)
            .collect()
    }

    /// How the members of two pools differ, each way with the end of its key.
    fn compare_members(&self, actual: &Self) -> impl Iterator<Item = (&'static str, Value)> {
        let lists = |(first, left): (_, Vec<Value>), (second, right): (_, Vec<Value>)| {
            let is_any = !(left.is_empty() && right.is_empty());
            is_any.then(|| Value::record([(first, Value::List(left)), (second, Value::List(right))]))
        };
        let counts = Value::record([("expected", self.count.into()), ("actual", actual.count.into())]);
        let ways = [
            ("count", (self.count != actual.count).then_some(counts)),
            ("duplicate_uids", lists(("expected", self.repeats.clone()), ("actual", actual.repeats.clone()))),
            ("uids", lists(("missing", self.uids_not_in(actual)), ("extra", actual.uids_not_in(self)))),
        ];
        ways.into_iter().filter_map(|(key, value)| Some((key, value?)))
    }
}

fn compare_entities(rules: &Rules, channel: &str, expected: &Value, actual: &Value) -> Difference {
    let (mut detail, mut rows, mut lines) = (Vec::new(), Vec::new(), Vec::new());
    for name in POOLS {
        let (expected, actual) = (Pool::new(expected.get(name).items()), Pool::new(actual.get(name).items()));
        for (key, value) in expected.compare_members(&actual) {
            lines.push(format!("{name}_{key}: {}", value.to_json()));
            detail.push((format!("{name}_{key}"), value));
        }
        for (uid, entity) in &expected.by_uid {
            let path = format!("{channel}.{name}[uid={uid}]");
            let difference =
                actual.by_uid.get(uid).and_then(|other| compare_fields(rules, &path, entity, other));
            if let Some((fields, more_lines)) = difference {
                rows.push(Value::Record([&[("path".into(), Value::Text(path))], fields.entries()].concat()));
                lines.extend(more_lines);
            }
        }
    }
    detail.extend((!rows.is_empty()).then(|| ("row_diffs".to_owned(), Value::List(rows))));
    (!detail.is_empty()).then_some((Value::Record(detail), lines))
}

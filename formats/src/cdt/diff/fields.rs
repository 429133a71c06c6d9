//! Walks two values side by side, and lists every field in which they differ.

use std::collections::{BTreeMap, BTreeSet};

use super::{pretty::quoted, value::Value};

/// One difference between two values.
#[derive(Clone, Debug)]
pub struct Mismatch {
    pub path: String,
    pub kind: MismatchKind,
    pub expected: Value,
    pub actual: Value,
}

#[derive(Clone, Copy, Debug)]
pub enum MismatchKind {
    Value,
    /// The two sides are the names of the types.
    Type,
    /// The two sides are the lengths.
    Length,
    MissingActual,
    MissingExpected,
}

impl Mismatch {
    pub fn to_value(&self) -> Value {
        let kind = match self.kind {
            MismatchKind::Value => "value_mismatch",
            MismatchKind::Type => "type_mismatch",
            MismatchKind::Length => "length_mismatch",
            MismatchKind::MissingActual => "missing_actual",
            MismatchKind::MissingExpected => "missing_expected",
        };
        Value::record([
            ("path", self.path.as_str().into()),
            ("kind", kind.into()),
            ("expected", self.expected.clone()),
            ("actual", self.actual.clone()),
        ])
    }
}

/// The differences between two values, with paths that start with `root`.
pub fn compare(root: &str, expected: &Value, actual: &Value) -> Vec<Mismatch> {
    let mut found = Mismatches(Vec::new());
    found.walk(root, Some(expected), Some(actual));
    found.0
}

struct Mismatches(Vec<Mismatch>);

impl Mismatches {
    fn walk(&mut self, path: &str, expected: Option<&Value>, actual: Option<&Value>) {
        match (expected, actual) {
            _ if expected == actual => {}
            (None, actual) => self.add(path, MismatchKind::MissingExpected, Value::Nil, or_nil(actual)),
            (expected, None) => self.add(path, MismatchKind::MissingActual, or_nil(expected), Value::Nil),
            (Some(left), Some(right)) if left.python_type() != right.python_type() => {
                self.add(path, MismatchKind::Type, left.python_type().into(), right.python_type().into());
            }
            (Some(Value::List(left)), Some(Value::List(right))) => self.walk_lists(path, left, right),
            (Some(left @ (Value::Record(_) | Value::Table(_))), Some(right)) => {
                self.walk_maps(path, left, right)
            }
            _ => self.add(path, MismatchKind::Value, or_nil(expected), or_nil(actual)),
        }
    }

    fn walk_lists(&mut self, path: &str, expected: &[Value], actual: &[Value]) {
        if expected.len() != actual.len() {
            self.add(path, MismatchKind::Length, expected.len().into(), actual.len().into());
        }
        for index in 0..expected.len().max(actual.len()) {
            self.walk(&format!("{path}[{index}]"), expected.get(index), actual.get(index));
        }
    }

    fn walk_maps(&mut self, path: &str, expected: &Value, actual: &Value) {
        let mut seen = BTreeSet::new();
        let keys = expected.entries().iter().chain(actual.entries()).map(|(key, _)| key.as_str());
        let mut keys: Vec<_> = keys.filter(|&key| seen.insert(key)).collect();
        if matches!(expected, Value::Table(_)) {
            keys.sort_unstable();
        }
        let (expected, actual) = (by_key(expected), by_key(actual));
        for key in keys {
            self.walk(&path_below(path, key), expected.get(key).copied(), actual.get(key).copied());
        }
    }

    fn add(&mut self, path: &str, kind: MismatchKind, expected: Value, actual: Value) {
        let path = if path.is_empty() { "<root>" } else { path };
        self.0.push(Mismatch { path: path.to_owned(), kind, expected, actual });
    }
}

fn or_nil(value: Option<&Value>) -> Value {
    value.cloned().unwrap_or(Value::Nil)
}

fn by_key(map: &Value) -> BTreeMap<&str, &Value> {
    map.entries().iter().map(|(key, value)| (key.as_str(), value)).collect()
}

fn path_below(path: &str, key: &str) -> String {
    let is_identifier = key.starts_with(|letter: char| letter.is_alphabetic() || letter == '_')
        && key.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    match (is_identifier, path) {
        (true, "") => key.to_owned(),
        (true, _) => format!("{path}.{key}"),
        (false, _) => format!("{path}[{}]", quoted(key)),
    }
}

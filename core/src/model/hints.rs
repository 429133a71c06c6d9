//! Facts that only one format has.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::Value;

use crate::diagnostics::{Error, Result, codes};

/// Facts kept under the name of the format that understands them. Others carry them unread.
///
/// Users store hints inside origin records, so a format must go on reading every shape of hint
/// that it ever released.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Hints(
    /// Sorted by name. As a map, it would take a kilobyte for each of a kernel's classes.
    Vec<(String, Value)>,
);

impl Serialize for Hints {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(format, hint)| (format, hint)))
    }
}

impl<'de> Deserialize<'de> for Hints {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        BTreeMap::deserialize(deserializer).map(|hints| Self(hints.into_iter().collect()))
    }
}

impl Hints {
    /// Hints that hold `value` under the name `format`.
    ///
    /// # Panics
    /// If `value` has no JSON form, such as a map whose keys are not strings.
    pub fn of(format: &str, value: &impl Serialize) -> Self {
        let value = serde_json::to_value(value).expect("hints have a JSON form");
        Self(vec![(format.to_owned(), value)])
    }

    /// The hint of `format`, if there is one. A hint of the wrong shape is an error.
    pub fn get<T: DeserializeOwned>(&self, format: &str) -> Result<Option<T>> {
        let malformed = |cause| {
            Error::invalid(codes::BAD_HINT, format!("a stored {format} hint is malformed: {cause}"))
                .remedy("restore the hint, or read the file with --as-stored")
        };
        let found = self.0.iter().find(|(name, _)| name == format);
        found.map(|(_, hint)| T::deserialize(hint).map_err(malformed)).transpose()
    }

    /// Makes the value at a JSON pointer null, if there is one. The pointer starts with the format's name.
    pub(crate) fn blank(&mut self, pointer: &str) {
        for (format, hint) in &mut self.0 {
            let rest = pointer.strip_prefix('/').and_then(|rest| rest.strip_prefix(format.as_str()));
            rest.and_then(|rest| hint.pointer_mut(rest)).map(Value::take);
        }
    }

    /// The same without the keys that start with `~`, which say only how a file was packaged.
    pub(crate) fn essential(&self) -> Self {
        fn strip(value: &mut Value) {
            match value {
                Value::Array(items) => items.iter_mut().for_each(strip),
                Value::Object(members) => {
                    members.retain(|key, _| !key.starts_with('~'));
                    members.values_mut().for_each(strip);
                }
                _ => {}
            }
        }
        let mut hints = self.clone();
        hints.0.iter_mut().for_each(|(_, hint)| strip(hint));
        hints
    }

    /// The formats that left a hint.
    pub(crate) fn formats(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(format, _)| format.as_str())
    }

    /// Whether no format left a hint.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

//! The lines that have a `kind`, and the checksum over a file's lines.

use serde::{Deserialize, Serialize};
use tracebridge_core::{
    Seal,
    model::{Class, Field, Role},
};

pub(super) const VERSION: u64 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    /// The first line.
    Tracebridge,
    Trace,
    Clock,
    Stream,
    Class,
    Mark,
    End,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub kind: Kind,
    pub version: u64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub thinned: bool,
}

/// An addition to the schema, or a mark, which has no id.
#[derive(Serialize, Deserialize)]
pub(super) struct Item<T> {
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<u32>,
    pub value: T,
}

#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct End {
    pub kind: Kind,
    pub events: u64,
    pub lines: u64,
    pub checksum: String,
}

/// Sums up lines. The spaces around a line, and so its kind of line end, do not count.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    lines: u64,
    seal: Seal,
}

impl Tally {
    /// Adds a line that is not blank.
    #[inline]
    pub fn add(&mut self, line: &[u8]) {
        self.seal += Seal::of(self.lines, line.trim_ascii());
        self.lines += 1;
    }

    /// The line that ends a file of the lines so far.
    pub fn end(&self, events: u64) -> End {
        // As a number, the sum would be rounded by tools that read JSON into doubles.
        let sum = serde_json::json!(self.seal).as_u64().unwrap_or_default();
        End { kind: Kind::End, events, lines: self.lines, checksum: format!("{sum:016x}") }
    }
}

/// The keys of an event that hold its values, in the order of those values.
pub(super) const GROUPS: [&str; 3] = ["hidden", "context", "fields"];

/// The fields of `class` under each of [`GROUPS`].
pub(super) fn groups(class: &Class) -> [Vec<Field>; 3] {
    let mut groups = [const { Vec::new() }; 3];
    for (role, field) in class.fields() {
        let group = match role {
            Role::Hidden => 0,
            Role::Packet | Role::Stream | Role::Class => 1,
            Role::Payload => 2,
        };
        groups[group].push(field.clone());
    }
    groups
}

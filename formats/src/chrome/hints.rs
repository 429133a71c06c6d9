//! What is kept beside the model so that a file can be written back. Users store these shapes: never change them.

use serde::{Deserialize, Serialize};
use tracebridge_core::model::Bytes;

/// The key of the array of entries.
pub(super) const EVENTS: &[u8] = b"traceEvents";

/// Hidden fields: `ts` and `dur` as they were written, where nanoseconds cannot say that.
pub(super) const TIME_TEXT: &str = "@ts";
pub(super) const DURATION_TEXT: &str = "@dur";
/// A hidden field: what the entries of one async span or one flow share.
pub(super) const KEY: &str = "@key";
/// A hidden field: a [`super::numbers::Spelling`] for each number that a double does not give back.
pub(super) const SPELLINGS: &str = "@numbers";

/// The hint of a trace.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Framing {
    /// Whether the entries lie in an object, and are not the whole file.
    pub is_object: bool,
    /// The key and the JSON that say where time starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<(String, String)>,
}

/// The hint of a note: a key outside the entries, and a piece of its value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Outside {
    pub key: Bytes,
    pub json: Bytes,
    /// Whether it comes after the entries.
    pub is_after: bool,
    /// Whether it goes on with the value of the note before.
    pub continues: bool,
}

/// The hint of a class.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Layout {
    /// The members of an entry, in order.
    pub members: Vec<Member>,
    /// The names and keys that are not UTF-8.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub misspelt: Vec<Bytes>,
}

/// Where the model has a member of an entry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Member {
    Name,
    Category,
    Time,
    QuotedTime,
    Duration,
    QuotedDuration,
    /// The payload.
    Arguments,
    /// The next context of this name.
    Context(String),
    /// The same, where that is a text that holds a number.
    Number(String),
}

//! What happens between events.

use serde::{Deserialize, Serialize};

use super::{Hints, StreamId, is_default};

/// A fact that travels in order with the events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mark {
    /// What it says.
    #[serde(rename = "mark")]
    pub kind: MarkKind,
    /// The stream that it belongs to, or none for the whole trace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stream: Option<StreamId>,
    /// When it starts, in raw values of the stream's clock.
    #[serde(default, skip_serializing_if = "is_default")]
    pub time: Option<u64>,
    /// When it ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub end: Option<u64>,
    /// How many events or packets were lost, or how many bytes a gap spans, where that is known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub count: Option<u64>,
    /// What only one format knows about it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hints: Hints,
    #[serde(skip)]
    pub(crate) incidental: IncidentalHint,
}

/// See [`Mark::with_incidental_hint`]. It is no part of the trace: not stored, and always equal.
#[derive(Clone, Copy, Debug, Default, Eq)]
pub(crate) struct IncidentalHint(Option<&'static str>);

impl PartialEq for IncidentalHint {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Mark {
    /// A mark with no times, count or hints.
    pub fn new(kind: MarkKind, stream: Option<StreamId>) -> Self {
        Self {
            kind,
            stream,
            time: None,
            end: None,
            count: None,
            hints: Hints::default(),
            incidental: IncidentalHint::default(),
        }
    }

    /// Says that the hint at the JSON pointer `path` follows only from how the events were encoded,
    /// so that a faithful copy may have another value there. Comparisons pass over it.
    #[doc(hidden)]
    #[must_use]
    pub fn with_incidental_hint(self, path: &'static str) -> Self {
        Self { incidental: IncidentalHint(Some(path)), ..self }
    }

    pub(crate) fn incidental_hint(&self) -> Option<&'static str> {
        self.incidental.0
    }

    /// The mark for `bytes` of damaged input that were skipped.
    pub fn gap(stream: Option<StreamId>, bytes: u64) -> Self {
        Self { count: Some(bytes), ..Self::new(MarkKind::Gap, stream) }
    }
}

/// What a [`Mark`] says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum MarkKind {
    /// A packet, block or chunk starts here.
    Boundary,
    /// The tracer says that it dropped events.
    LostEvents,
    /// The tracer's counters show that whole packets are missing.
    LostPackets,
    /// Salvage skipped damaged input here.
    Gap,
    /// Something that only its hints describe, such as an option packet.
    Note,
}

//! Several traces in one folder, each group of them written on its own: a *part*.
//!
//! Lowered together, they would share one description, and none would stay an ordinary trace of its
//! format. The folder's own record says where the parts are, and how their entries take turns.

mod group;
mod read;
mod write;

use serde::{Deserialize, Serialize};

pub(super) use self::write::PartsWriter;
pub(crate) use self::{group::fit_apart, read::open_parts};
use super::record::Additions;
use crate::model::{ClockId, Schema, Trace, TraceId};

/// The first segment of the folder's record.
#[derive(Serialize, Deserialize)]
struct Contents {
    thinned: bool,
    /// The whole schema, as it was at the end.
    schema: Additions,
    parts: Vec<Part>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Part {
    /// Below the top folder, with `/` between the names.
    folder: String,
    /// Its traces, each with its path inside the part. Their streams and classes keep their order.
    traces: Vec<(TraceId, String)>,
    clocks: Vec<ClockId>,
    /// The traces whose id an earlier part has too. Other tools would take them for one, so they are
    /// stored under another.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    namesakes: Vec<TraceId>,
}

impl Part {
    /// Its traces as they are stored. None for one that `whole` lacks.
    fn stored_traces<'a>(&'a self, whole: &'a Schema) -> impl Iterator<Item = Option<Trace>> + 'a {
        self.traces.iter().map(|(id, path)| {
            let mut trace = Trace { path: path.clone(), ..Trace::clone(whole.traces().get(id.index())?) };
            if let Some(uid) = trace.uid.as_mut().filter(|_| self.namesakes.contains(id)) {
                *uid = format!("{uid}#{}", id.0);
            }
            Some(trace)
        })
    }
}

/// Which part gives the next entries: so many events, or with 0 one mark. Stored as two varints.
#[derive(Clone, Copy)]
struct Turn {
    part: usize,
    events: u64,
}

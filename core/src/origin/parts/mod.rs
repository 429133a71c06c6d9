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
use crate::model::{ClockId, TraceId};

/// The first segment of the folder's record.
#[derive(Serialize, Deserialize)]
struct Contents {
    thinned: bool,
    /// The whole schema, as it was at the end.
    schema: Additions,
    parts: Vec<Part>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Part {
    /// Below the top folder, with `/` between the names.
    folder: String,
    /// Its traces, each with its path inside the part. Their streams and classes keep their order.
    traces: Vec<(TraceId, String)>,
    clocks: Vec<ClockId>,
}

/// Which part gives the next entries: so many events, or with 0 one mark. Stored as two varints.
#[derive(Clone, Copy)]
struct Turn {
    part: usize,
    events: u64,
}

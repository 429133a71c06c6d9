//! What a relay, a growing folder and a pipe have in common: bytes arrive on links, and metadata beside them.

use std::{path::PathBuf, time::Instant};

use tracebridge_core::Result;

/// A feed's own numbers for a trace and for a link, which is a file or another stream of packets.
pub(super) type TraceKey = u64;
pub(super) type LinkKey = u64;

#[derive(Debug)]
pub(super) enum Arrival {
    /// `path` tells it from the other traces, and `file` is what messages call its metadata.
    Trace {
        trace: TraceKey,
        path: String,
        file: PathBuf,
    },
    /// More of its metadata, or all of it anew.
    Metadata {
        trace: TraceKey,
        bytes: Vec<u8>,
        is_anew: bool,
    },
    MetadataEnd {
        trace: TraceKey,
    },
    /// It will have no more links either.
    TraceEnd {
        trace: TraceKey,
    },
    Link {
        link: LinkKey,
        trace: TraceKey,
        name: String,
        file: PathBuf,
    },
    Bytes {
        link: LinkKey,
        bytes: Vec<u8>,
    },
    /// A promise that the link has no further event before this time.
    Beacon {
        link: LinkKey,
        cycles: u64,
    },
    LinkEnd {
        link: LinkKey,
    },
}

/// How the links of a feed behave.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Manner {
    /// Whether an idle link sends beacons. If not, the others wait for it only a moment.
    pub(super) has_beacons: bool,
    /// Whether events can arrive before their metadata.
    pub(super) metadata_lags: bool,
    /// Whether a link may be no stream at all.
    pub(super) has_strays: bool,
    /// Whether packets can be out of order.
    pub(super) has_datagrams: bool,
    /// Whether it has one link, and its metadata from the start.
    pub(super) is_single: bool,
}

pub(super) trait Feed: Send {
    fn manner(&self) -> Manner;

    /// Appends what has arrived, with bytes only for the links that `wants` them. Returns false at the end.
    fn gather(&mut self, wants: &dyn Fn(LinkKey) -> bool, arrivals: &mut Vec<Arrival>) -> Result<bool>;

    /// Waits until more may have arrived, and no longer than `deadline`.
    fn wait(&mut self, deadline: Instant);
}

/// Sleeps until `time`.
pub(super) fn sleep_until(time: Instant) {
    std::thread::sleep(time.saturating_duration_since(Instant::now()));
}

//! Decides which links to ask for bytes, and how long the merge waits for a lane that has none.

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;
use tracebridge_core::model::ClockId;

use super::{Intake, LONG_LAG, NOT_WAITED_FOR};
use crate::ctf::read::live::{feed::LinkKey, lane::LiveLane, link::Link};

/// A link with so many bytes waiting gives no more, and its silent senders no longer hold back the others.
const MOST_WAITING: u64 = 8 << 20;
/// How long a lane without beacons holds back the others once its link is quiet.
const HOLD: Duration = Duration::from_millis(25);

impl Intake {
    /// The links that are not to be asked for bytes now, since the merge does not wait for them.
    pub(in crate::ctf::read::live) fn sated(&mut self) -> FxHashSet<LinkKey> {
        let (now, lanes) = (Instant::now(), &self.lanes);
        let mut sated = FxHashSet::default();
        for (&key, link) in &mut self.links {
            if link.lanes.iter().all(|&lane| lanes[lane].is_busy()) || is_full(link, lanes) {
                sated.insert(key);
            } else {
                link.ask(now);
            }
        }
        sated
    }

    /// Whether time alone may bring out more events.
    pub(in crate::ctf::read::live) fn is_unsettled(&self) -> bool {
        let holds_packets =
            |lane: &LiveLane| lane.stream.iter().flat_map(|queue| &queue.reorder).any(|it| !it.is_empty());
        let is_held = |lane: &LiveLane| lane.blocks_since.is_some() || holds_packets(lane);
        self.links
            .values()
            .any(|link| link.is_unsettled() || link.lanes.iter().any(|&lane| is_held(&self.lanes[lane])))
    }

    pub(super) fn heed_beacon(&mut self, link: LinkKey, cycles: u64) {
        let Some(link) = self.links.get(&link).filter(|link| link.unframed() == 0) else { return };
        let described = self.traces.get(&link.trace).and_then(|trace| trace.described.as_ref());
        for &lane in &link.lanes {
            let lane = &mut self.lanes[lane];
            let clock: Option<ClockId> = match &lane.stream {
                Some(queue) => self.schema[queue.id].clock,
                // Until its own is known, the clock of another trace of the session is near enough.
                None => (described.and_then(|it| it.clocks.first().copied())).or(self
                    .schema
                    .clocks()
                    .first()
                    .map(|_| ClockId(0))),
            };
            // Without a clock that the beacon speaks of, it still says that the stream is idle.
            let clock = clock.filter(|_| self.time_key.is_none());
            lane.watermark =
                Some(clock.map_or(NOT_WAITED_FOR, |clock| self.schema[clock].timebase().nanos(cycles)));
        }
    }

    /// Stops waiting for lanes that have kept others waiting for a while, and have no beacons to say how long that goes on.
    pub(super) fn excuse_silent_lanes(&mut self) -> bool {
        let now = Instant::now();
        let is_any_busy =
            self.links.values().flat_map(|link| &link.lanes).any(|&lane| self.lanes[lane].is_busy());
        let is_any_busy = is_any_busy || self.lanes.iter().rev().any(|lane| lane.has_ended && lane.is_busy());
        let mut has_excused = false;
        for link in self.links.values() {
            let lags_long = link.lags_since.is_some_and(|since| now - since > LONG_LAG);
            let is_stuck = lags_long || is_full(link, &self.lanes);
            for &lane in &link.lanes {
                let lane = &mut self.lanes[lane];
                if !is_any_busy {
                    lane.watermark.take_if(|watermark| *watermark == NOT_WAITED_FOR);
                    lane.blocks_since = None;
                } else if !lane.is_busy()
                    && lane.watermark != Some(NOT_WAITED_FOR)
                    && (!self.manner.has_beacons || is_stuck)
                {
                    let has_waited = now - *lane.blocks_since.get_or_insert(now) >= HOLD;
                    if is_stuck || has_waited && link.is_quiet() {
                        lane.watermark = Some(NOT_WAITED_FOR);
                        has_excused = true;
                    }
                }
            }
        }
        has_excused
    }
}

/// Whether so much of `link` is waiting, for the merge or for its metadata, that no more is taken.
fn is_full(link: &Link, lanes: &[LiveLane]) -> bool {
    let queued: u64 = link.lanes.iter().flat_map(|&lane| &lanes[lane].stream).map(|queue| queue.bytes).sum();
    queued + link.lags_since.map_or(0, |_| link.unframed()) >= MOST_WAITING
}

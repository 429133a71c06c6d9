//! Brings times onto the trace's own clock, by the snapshots that relate other clocks to it.

use rustc_hash::FxHashMap;

use crate::perfetto::{layout::snapshot, wire::Fields};

/// Bounds on what is remembered. A clock that has more snapshots forgets the older half.
const MOST_CLOCKS: usize = 1024;
const MOST_SNAPSHOTS: usize = 4096;
const MOST_UNRELATED: usize = 64;

/// What a snapshot says of one clock.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reading {
    pub id: u64,
    pub nanos: i128,
    pub unit: i128,
    pub is_incremental: bool,
}

pub(super) fn readings(snapshot: &[u8]) -> impl Iterator<Item = Reading> {
    Fields(snapshot).all(snapshot::CLOCKS).map(Fields).map(|clock| {
        let unit = i128::from(clock.number(snapshot::UNIT).unwrap_or(1).clamp(1, 1 << 40));
        Reading {
            id: clock.number(snapshot::ID).unwrap_or(0),
            nanos: i128::from(clock.number(snapshot::TIME).unwrap_or(0)) * unit,
            unit,
            is_incremental: clock.number(snapshot::IS_INCREMENTAL).unwrap_or(0) != 0,
        }
    })
}

/// From the time `from` on, a clock is `delta` behind the clock `via`, which is nearer to the trace's.
#[derive(Clone, Copy, Debug)]
struct Step {
    from: i128,
    via: u64,
    delta: i128,
}

#[derive(Debug)]
struct Related {
    hops: u32,
    unit: i128,
    steps: Vec<Step>,
}

/// The clocks of one machine.
#[derive(Debug)]
pub(super) struct Clocks {
    trace_clock: u64,
    related: FxHashMap<u64, Related>,
    /// The snapshots that have no related clock yet.
    unrelated: Vec<Vec<Reading>>,
}

/// A clock that only one sequence has.
#[derive(Clone, Copy, Debug)]
pub(super) struct OwnClock {
    /// For an incremental one, its `nanos` move on with each packet.
    pub reading: Reading,
    step: Step,
}

impl Clocks {
    pub fn new(trace_clock: u64) -> Self {
        Self { trace_clock, related: FxHashMap::default(), unrelated: Vec::new() }
    }

    pub fn trace_clock(&self) -> u64 {
        self.trace_clock
    }

    fn hops(&self, id: u64) -> Option<u32> {
        if id == self.trace_clock { Some(0) } else { self.related.get(&id).map(|clock| clock.hops) }
    }

    /// Takes in a snapshot, and returns the clocks in it that are its sequence's own.
    pub fn add(&mut self, snapshot: &[u8]) -> Vec<OwnClock> {
        let (own, shared): (Vec<_>, Vec<_>) =
            readings(snapshot).partition(|it| snapshot::OF_SEQUENCE.contains(&it.id));
        let nearest = shared.iter().copied().min_by_key(|it| self.hops(it.id).unwrap_or(u32::MAX));
        if shared.len() > 1 {
            self.unrelated.push(shared);
        }
        while let Some(at) =
            self.unrelated.iter().position(|all| all.iter().any(|it| self.hops(it.id).is_some()))
        {
            let readings = self.unrelated.remove(at);
            self.relate(&readings);
        }
        self.unrelated.truncate(MOST_UNRELATED);
        own.into_iter()
            .filter_map(|reading| Some(OwnClock { reading, step: step(reading, nearest?) }))
            .collect()
    }

    fn relate(&mut self, readings: &[Reading]) {
        let known = readings.iter().filter_map(|it| Some((self.hops(it.id)?, *it)));
        let Some((hops, nearest)) = known.min_by_key(|&(hops, _)| hops) else { return };
        for &reading in readings {
            let is_further = self.hops(reading.id).map_or(self.related.len() < MOST_CLOCKS, |own| own > hops);
            if !is_further {
                continue;
            }
            let new = || Related { hops: hops + 1, unit: reading.unit, steps: Vec::new() };
            let steps = &mut self.related.entry(reading.id).or_insert_with(new).steps;
            if steps.len() == MOST_SNAPSHOTS {
                steps.drain(..MOST_SNAPSHOTS / 2);
            }
            if steps.last().is_none_or(|last| last.from < reading.nanos) {
                steps.push(step(reading, nearest));
            }
        }
    }

    /// The trace's time at `nanos` of the clock `id`. Before its first snapshot, that one holds.
    #[inline]
    pub fn convert(&self, mut id: u64, mut nanos: i128) -> Option<i128> {
        while id != self.trace_clock {
            let steps = &self.related.get(&id)?.steps;
            let step = steps.get(steps.partition_point(|step| step.from <= nanos).saturating_sub(1))?;
            (id, nanos) = (step.via, nanos + step.delta);
        }
        Some(nanos)
    }

    /// The trace's time at a packet's `timestamp` on the clock `id`, which may be among the sequence's `own`.
    #[inline(always)]
    pub fn time(&self, id: u64, timestamp: u64, own: &mut [OwnClock]) -> Option<u64> {
        let nanos = match own.iter_mut().find(|clock| clock.reading.id == id) {
            Some(OwnClock { reading, step }) => {
                let mut nanos = i128::from(timestamp) * reading.unit;
                if reading.is_incremental {
                    nanos = (nanos + reading.nanos).min(1 << 110);
                    reading.nanos = nanos;
                }
                self.convert(step.via, nanos + step.delta)
            }
            None => {
                self.convert(id, i128::from(timestamp) * self.related.get(&id).map_or(1, |clock| clock.unit))
            }
        };
        nanos?.try_into().ok()
    }
}

fn step(own: Reading, via: Reading) -> Step {
    Step { from: own.nanos, via: via.id, delta: via.nanos - own.nanos }
}

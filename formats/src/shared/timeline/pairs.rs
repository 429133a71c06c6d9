//! Joins entries and exits into slices while they stream by: an entry begins a slice at once, and
//! only the fact that it is open is remembered.

use rustc_hash::FxHashMap;
use tracebridge_core::{Error, Report, codes};

use super::{
    Canvas, Content, Shape, Track,
    rules::{Family, Pairing},
    tasks::Place,
    tracks::{Group, Sheet, Thread, Tracks},
};

/// Entries that can be open in one thread, and by key. Further ones are drawn as instants.
const DEEPEST: usize = 512;
const MOST_KEYED: usize = 1 << 16;
/// Stands for the pair of a slice that shows a running thread.
const RUNNING: u32 = u32::MAX;

/// The open slices of one thread.
#[derive(Debug, Default)]
pub(super) struct Calls {
    track: Option<Track>,
    open: Vec<Call>,
    /// The latest time on the track, before which nothing can be added to it.
    latest: u64,
}

#[derive(Clone, Copy, Debug)]
struct Call {
    pair: u32,
    family: Family,
    key: Option<u64>,
}

/// An entry or an exit, ready to be drawn.
pub(super) struct Edge<'a> {
    pub pairing: &'a Pairing,
    pub key: Option<u64>,
    pub time: u64,
    pub content: Content<'a>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Keyed {
    track: Track,
    place: Place,
    start: u64,
}

/// Draws pairs, and counts the ends that have no partner.
#[derive(Debug, Default)]
pub(super) struct Pairs {
    keyed: FxHashMap<(Group, u32, Option<u64>), Keyed>,
    lone: u64,
    unfinished: u64,
}

impl Pairs {
    /// Draws an edge that nests within its thread. Returns false if it is left to be an instant.
    pub fn nest<C: Canvas>(&mut self, edge: &Edge<'_>, thread: &mut Thread, sheet: &mut Sheet<C>) -> bool {
        let call = Call { pair: edge.pairing.pair, family: edge.pairing.family, key: edge.key };
        let calls = &mut thread.calls;
        if edge.time < calls.latest {
            return self.leave_alone();
        }
        if edge.pairing.is_entry {
            if calls.open.last().is_some_and(|last| [last.family, call.family] == [Family::SystemCall; 2]) {
                self.unfinished += calls.cut(calls.open.len() - 1, edge.time, sheet);
            }
            if calls.open.len() == DEEPEST {
                return self.leave_alone();
            }
            calls.open.push(call);
        } else {
            if calls.track.is_none() {
                // The thread was in this call when the trace began, or was born in it.
                return false;
            }
            let matches =
                |open: &Call| open.pair == call.pair && call.key.is_none_or(|_| open.key == call.key);
            let Some(depth) = calls.open.iter().rposition(matches) else { return self.leave_alone() };
            self.unfinished += calls.cut(depth + 1, edge.time, sheet);
            calls.open.pop();
        }
        calls.latest = edge.time;
        let track = *calls.track.get_or_insert_with(|| sheet.lane(&mut thread.own));
        let shape = if edge.pairing.is_entry { Shape::Begin } else { Shape::End };
        sheet.canvas.draw(track, edge.time, shape, &edge.content);
        true
    }

    /// Draws an edge that is joined by its key within `group`, on a lane of the entry's thread at
    /// `place`, which exists. Returns false if it is left to be an instant.
    pub fn join<C: Canvas>(
        &mut self,
        edge: &Edge<'_>,
        (group, place): (Group, Place),
        tracks: &mut Tracks,
        sheet: &mut Sheet<C>,
    ) -> bool {
        let (key, is_entry) = ((group, edge.pairing.pair, edge.key), edge.pairing.is_entry);
        match self.keyed.get(&key).copied() {
            Some(open) if edge.time < open.start => return self.leave_alone(),
            Some(open) => {
                self.keyed.remove(&key);
                self.unfinished += u64::from(is_entry);
                sheet.canvas.draw(
                    open.track,
                    edge.time,
                    Shape::End,
                    if is_entry { &UNFINISHED } else { &edge.content },
                );
                if let Some(thread) = tracks.existing(open.place) {
                    thread.lanes.give_back(open.track, edge.time);
                }
            }
            None if !is_entry || self.keyed.len() == MOST_KEYED => return self.leave_alone(),
            None => {}
        }
        if is_entry && let Some(thread) = tracks.existing(place) {
            let track = thread.lanes.borrow(edge.time).unwrap_or_else(|| sheet.lane(&mut thread.own));
            self.keyed.insert(key, Keyed { track, place, start: edge.time });
            sheet.canvas.draw(track, edge.time, Shape::Begin, &edge.content);
        }
        true
    }

    /// Ends the slices of threads of which nothing more will be known.
    pub fn abandon<C: Canvas>(&mut self, threads: Vec<Thread>, time: u64, sheet: &mut Sheet<C>) {
        for mut thread in threads {
            self.unfinished += thread.calls.cut(0, time, sheet);
        }
    }

    /// Ends the keyed slices that are still open, and says what was not paired.
    pub fn finish<C: Canvas>(&mut self, time: u64, sheet: &mut Sheet<C>, report: &Report) {
        let mut open: Vec<_> = self.keyed.drain().map(|(_, open)| open).collect();
        open.sort_unstable();
        open.iter().for_each(|open| sheet.canvas.draw(open.track, time, Shape::End, &UNFINISHED));
        let (lone, unfinished) = (self.lone, self.unfinished + open.len() as u64);
        if lone + unfinished > 0 {
            let cause = format!(
                "entries and exits without a partner: {unfinished} drawn as slices with `@unfinished`, {lone} as instants"
            );
            report.warn(Error::invalid(codes::UNPAIRED, cause));
        }
    }

    fn leave_alone(&mut self) -> bool {
        self.lone += 1;
        false
    }
}

const UNFINISHED: Content<'static> =
    Content { name: None, event: None, notes: &[("@unfinished", "its exit is not in the trace")] };

impl Calls {
    /// Ends all but the outer `depth` slices, whose exits will not come. Returns how many were pairs.
    pub fn cut<C: Canvas>(&mut self, depth: usize, time: u64, sheet: &mut Sheet<C>) -> u64 {
        let Some(track) = self.track else { return 0 };
        self.latest = self.latest.max(time);
        let mut unfinished = 0;
        for call in self.open.drain(depth..) {
            sheet.canvas.draw(track, self.latest, Shape::End, &UNFINISHED);
            unfinished += u64::from(call.pair != RUNNING);
        }
        unfinished
    }

    /// Ends the one open slice, if there is one, and begins another if `next` has a name.
    pub fn replace<C: Canvas>(&mut self, track: Track, time: u64, next: &Content<'_>, sheet: &mut Sheet<C>) {
        (self.track, self.latest) = (Some(track), self.latest.max(time));
        if self.open.pop().is_some() {
            sheet.canvas.draw(track, self.latest, Shape::End, &Content::default());
        }
        if next.name.is_some() {
            self.open.push(Call { pair: RUNNING, family: Family::Nested, key: None });
            sheet.canvas.draw(track, self.latest, Shape::Begin, next);
        }
    }
}

//! The index in a record's closing, by which a time window skips most of a lowered trace.
//!
//! The trace is cut into *sections*, at places where its carrier can start to read. Each section
//! lists the times for which it has to be read: those of its events and marks, and those of the
//! later events that belong to a packet boundary in it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::record::Additions;
use crate::{
    data::Head,
    format::{Section, Window},
    model::{ClockId, Mark, MarkKind, Schema, StreamId},
};

/// Pieces in a section. That doubles with each [`MANY_SECTIONS`], so that the index stays small.
const SECTION_PIECES: usize = 4;
const MANY_SECTIONS: usize = 4096;

#[derive(Serialize, Deserialize)]
pub(super) struct Index {
    /// Whether entries are stored in their original order.
    pub(super) in_order: bool,
    /// All that the schema gains after the opening.
    pub(super) schema: Additions,
    sections: Vec<Listed>,
}

#[derive(Serialize, Deserialize)]
struct Listed {
    /// Where it starts, in its carrier's own terms and in the record.
    place: u64,
    record: u64,
    stored_events: u64,
    /// A clock, and the first and last raw time on it. None if the section is always read.
    times: Option<Vec<(ClockId, u64, u64)>>,
}

impl Index {
    /// The stretches to read for `window`, and how many stored events they have. None if that is all.
    pub(super) fn sections_for(&self, window: &Window) -> Option<(Vec<Section>, u64)> {
        let is_sound =
            self.sections.is_sorted_by(|one, next| one.place < next.place && one.record < next.record);
        let touches = |&(clock, first, last): &(ClockId, u64, u64)| window.touches(clock, first, last);
        let is_wanted = |listed: &Listed| listed.times.as_ref().is_none_or(|times| times.iter().any(touches));
        if !is_sound || self.sections.iter().all(is_wanted) {
            return None;
        }
        let mut sections: Vec<Section> = Vec::new();
        let mut stored_events = 0u64;
        for (number, listed) in self.sections.iter().enumerate().filter(|(_, listed)| is_wanted(listed)) {
            let next = self.sections.get(number + 1);
            let places = listed.place..next.map_or(u64::MAX, |next| next.place);
            let record = listed.record..next.map_or(u64::MAX, |next| next.record);
            stored_events = stored_events.saturating_add(listed.stored_events);
            match sections.last_mut().filter(|last| last.places.end == places.start) {
                Some(last) => (last.places.end, last.record.end) = (places.end, record.end),
                None => sections.push(Section { places, record }),
            }
        }
        Some((sections, stored_events))
    }
}

/// What one piece of the trace adds to the index.
#[derive(Default)]
pub(super) struct Extent {
    /// The first and last raw time of each stream that has any.
    streams: Vec<(StreamId, u64, u64)>,
    boundaries: Vec<Option<StreamId>>,
    /// Whether it has a mark that no window drops.
    is_timeless: bool,
}

/// Works out an [`Extent`].
#[derive(Default)]
pub(super) struct ExtentMeter {
    /// Without its streams, which are in `times`.
    extent: Extent,
    times: Vec<StreamTimes>,
    /// By stream: where it is in `times`, if that entry is its own.
    positions: Vec<usize>,
}

/// Changes with every event. It fills a cache line, since one that two workers shared would halve their speed.
#[repr(align(64))]
struct StreamTimes {
    stream: StreamId,
    first: u64,
    last: u64,
}

impl ExtentMeter {
    #[inline]
    pub(super) fn add_event(&mut self, head: Head) {
        if let Some(time) = head.time {
            self.add_times(head.stream, time, time);
        }
    }

    pub(super) fn add_mark(&mut self, mark: &Mark) {
        match (mark.kind, mark.stream) {
            (MarkKind::Boundary, stream) => self.extent.boundaries.push(stream),
            (MarkKind::LostEvents | MarkKind::LostPackets, Some(stream)) => {
                let first = mark.time.unwrap_or(0);
                let last = mark.end.or(mark.time).unwrap_or(u64::MAX);
                self.add_times(stream, first.min(last), first.max(last));
            }
            _ => self.extent.is_timeless = true,
        }
    }

    #[inline(always)]
    fn add_times(&mut self, stream: StreamId, first: u64, last: u64) {
        let position = self.positions.get(stream.index()).copied().unwrap_or(usize::MAX);
        match self.times.get_mut(position).filter(|times| times.stream == stream) {
            Some(times) => (times.first, times.last) = (times.first.min(first), times.last.max(last)),
            None => self.add_stream(StreamTimes { stream, first, last }),
        }
    }

    #[cold]
    fn add_stream(&mut self, times: StreamTimes) {
        self.positions.resize(self.positions.len().max(times.stream.index() + 1), usize::MAX);
        self.positions[times.stream.index()] = self.times.len();
        self.times.push(times);
    }

    pub(super) fn take(&mut self) -> Extent {
        let streams = self.times.drain(..).map(|times| (times.stream, times.first, times.last)).collect();
        Extent { streams, ..std::mem::take(&mut self.extent) }
    }
}

/// Gathers the index while the trace is written.
pub(super) struct Indexer {
    sections: Vec<Open>,
    pieces_in_last: usize,
    /// The section that has the latest boundary of each stream, and of the whole trace.
    boundaries: FxHashMap<Option<StreamId>, usize>,
    pub(super) in_order: bool,
}

#[derive(Default)]
struct Open {
    record: u64,
    stored_events: u64,
    times: BTreeMap<ClockId, (u64, u64)>,
    is_always_read: bool,
}

impl Open {
    fn cover(&mut self, clock: Option<ClockId>, first: u64, last: u64) {
        let Some(clock) = clock else { return self.is_always_read = true };
        let range = self.times.entry(clock).or_insert((first, last));
        *range = (range.0.min(first), range.1.max(last));
    }
}

impl Indexer {
    pub(super) fn new() -> Self {
        Self {
            sections: vec![Open::default()],
            pieces_in_last: 0,
            boundaries: FxHashMap::default(),
            in_order: true,
        }
    }

    pub(super) fn is_section_full(&self) -> bool {
        self.pieces_in_last >= SECTION_PIECES << (self.sections.len() / MANY_SECTIONS)
    }

    /// Starts a section at this offset in the record. The sink has to get a bookmark too.
    pub(super) fn start_section(&mut self, record: u64) {
        self.sections.push(Open { record, ..Open::default() });
        self.pieces_in_last = 0;
    }

    pub(super) fn add_piece(&mut self, extent: &Extent, stored_events: u64, schema: &Schema) {
        let last = self.sections.len() - 1;
        for &(stream, first, latest) in &extent.streams {
            let owners = [None, Some(stream)].map(|owner| self.boundaries.get(&owner).copied());
            for section in owners.into_iter().flatten().chain([last]) {
                self.sections[section].cover(schema[stream].clock, first, latest);
            }
        }
        self.boundaries.extend(extent.boundaries.iter().map(|&stream| (stream, last)));
        // After a sort, the events of a boundary may be anywhere.
        let has_loose_boundaries = !self.in_order && !extent.boundaries.is_empty();
        self.sections[last].is_always_read |= extent.is_timeless || has_loose_boundaries;
        self.sections[last].stored_events += stored_events;
        self.pieces_in_last += 1;
    }

    /// `places` has one for each section after the first. One without joins the section before it.
    pub(super) fn finish(self, places: &[Option<u64>], schema: Additions) -> Option<Index> {
        (places.len() + 1 == self.sections.len()).then_some(())?;
        let mut joined: Vec<(u64, Open)> = Vec::new();
        for (place, section) in [Some(0)].iter().chain(places).zip(self.sections) {
            match (place, joined.last_mut()) {
                (&Some(place), last) if last.as_ref().is_none_or(|last| last.0 < place) => {
                    joined.push((place, section))
                }
                (_, Some((_, last))) => {
                    section
                        .times
                        .into_iter()
                        .for_each(|(clock, range)| last.cover(Some(clock), range.0, range.1));
                    last.is_always_read |= section.is_always_read;
                    last.stored_events += section.stored_events;
                }
                (_, None) => {}
            }
        }
        let list = |(place, section): (u64, Open)| {
            let times = section.times.into_iter().map(|(clock, (first, last))| (clock, first, last));
            let times = (!section.is_always_read).then(|| times.collect());
            Listed { place, record: section.record, stored_events: section.stored_events, times }
        };
        (joined.len() > 1).then(|| Index {
            in_order: self.in_order,
            schema,
            sections: joined.into_iter().map(list).collect(),
        })
    }
}

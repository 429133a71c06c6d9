//! Spreads spans over tracks so that those of each track nest, in any order of arrival and in
//! bounded memory.
//!
//! A viewer sorts begins and ends by time, and leaves ties in file order. So a span may share its
//! start only with a parent that was written before it. Ends are all alike, so it may share that with either.

use std::{cmp::Reverse, collections::BinaryHeap};

use super::Track;

/// Spans that a lane remembers one by one. Older ones merge, which can only cost an extra lane.
const REMEMBERED: usize = 64;
/// Lanes that take nested spans. Further ones take a span only after all their others.
const NESTING_LANES: usize = 16;
/// Perfetto ends no slice that lies under 512 others. Up to [`REMEMBERED`] parents can come on top of this.
const HIGHEST: u32 = 440;
const MOST_PLAIN_LANES: usize = 1 << 16;

/// The lanes of one thread.
#[derive(Debug, Default)]
pub(super) struct Lanes {
    nesting: Vec<Lane>,
    /// Each with the time from which it is free.
    plain: BinaryHeap<Reverse<(u64, Track)>>,
}

#[derive(Debug)]
struct Lane {
    track: Track,
    latest_end: u64,
    spans: Vec<Span>,
}

#[derive(Clone, Copy, Debug)]
struct Span {
    start: u64,
    end: u64,
    /// Whether it hides spans that are no longer remembered, so that nothing can go inside it.
    is_solid: bool,
    /// How many spans deep the pile inside it is.
    height: u32,
}

impl Lanes {
    /// The track for a span. If none has room, `new_track` makes one.
    pub fn place(&mut self, start: u64, end: u64, new_track: impl FnOnce() -> Track) -> Track {
        let span = Span { start, end, is_solid: false, height: 0 };
        if let Some(lane) = self.nesting.iter_mut().find(|lane| lane.has_room_for(span)) {
            lane.add(span);
            return lane.track;
        }
        if self.nesting.len() < NESTING_LANES {
            let track = new_track();
            self.nesting.push(Lane { track, latest_end: end, spans: vec![span] });
            return track;
        }
        let track = self.borrow(start).unwrap_or_else(new_track);
        self.give_back(track, end);
        track
    }

    /// The track and the start of the innermost span that is open at `time`, if one is remembered.
    pub fn open_at(&self, time: u64) -> Option<(Track, u64)> {
        let spans = self.nesting.iter().flat_map(|lane| lane.spans.iter().map(|span| (span, lane.track)));
        let open = spans.filter(|(span, _)| (span.start..span.end).contains(&time));
        open.max_by_key(|(span, _)| (!span.is_solid, span.start)).map(|(span, track)| (track, span.start))
    }

    /// Takes a lane that is free from `start` on.
    fn borrow(&mut self, start: u64) -> Option<Track> {
        self.plain.peek().filter(|Reverse((free_from, _))| *free_from <= start)?;
        self.plain.pop().map(|Reverse((_, track))| track)
    }

    /// Adds a lane that is free from `end` on.
    fn give_back(&mut self, track: Track, end: u64) {
        if self.plain.len() < MOST_PLAIN_LANES {
            self.plain.push(Reverse((end, track)));
        }
    }
}

impl Lane {
    fn has_room_for(&self, new: Span) -> bool {
        let is_apart = |old: &Span| old.end <= new.start || new.end < old.start;
        let is_parent =
            |old: &Span| !old.is_solid && old.start <= new.start && new.start < old.end && new.end <= old.end;
        let is_child = |old: &Span| new.covers(old) && old.height < HIGHEST;
        new.start >= self.latest_end
            || self.spans.iter().rev().all(|old| is_apart(old) || is_child(old) || is_parent(old))
    }

    fn add(&mut self, mut new: Span) {
        if new.start < self.latest_end {
            let children = self.spans.extract_if(.., |old| new.covers(old));
            let height = children.map(|child| child.height + 1).max();
            (new.is_solid, new.height) = (height.is_some(), height.unwrap_or(0));
        }
        if self.spans.len() == REMEMBERED {
            self.forget_oldest(new.start);
        }
        self.spans.push(new);
        self.latest_end = self.latest_end.max(new.end);
    }

    /// Merges the older half into one solid span, sparing a few parents that are open `now`.
    fn forget_oldest(&mut self, now: u64) {
        let mut spared = 0;
        let is_merged = |old: &mut Span| {
            spared += usize::from(old.end > now);
            old.end <= now || spared > REMEMBERED / 4
        };
        let merged = self.spans.extract_if(..REMEMBERED / 2, is_merged).reduce(|hull, old| Span {
            start: hull.start.min(old.start),
            end: hull.end.max(old.end),
            is_solid: true,
            height: hull.height.max(old.height) + u32::from(old.start < hull.end),
        });
        self.spans.splice(..0, merged);
    }
}

impl Span {
    fn covers(&self, older: &Span) -> bool {
        self.start < older.start && older.end <= self.end
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::vec,
        test_runner::{Config, RngSeed, TestRunner},
    };

    use super::*;

    fn place_all(spans: &[(u64, u64)]) -> Vec<u64> {
        let (mut lanes, mut made) = (Lanes::default(), 0..);
        let mut new_track = || Track { id: made.next().unwrap(), ..Track::default() };
        spans.iter().map(|&(start, end)| lanes.place(start, end, &mut new_track).id).collect()
    }

    #[test]
    fn only_spans_that_would_not_nest_leave_the_first_lane() {
        assert_eq!(place_all(&[(2, 3), (4, 9), (1, 9), (9, 12)]), [0; 4], "children first");
        assert_eq!(place_all(&[(1, 9), (1, 3), (3, 8), (4, 5)]), [0; 4], "parents first");
        assert_eq!(place_all(&[(1, 9), (1, 9), (4, 9), (9, 12)]), [0; 4], "one end for all");
        assert_eq!(place_all(&[(5, 15), (10, 20), (15, 16)]), [0, 1, 0], "crossing");
        assert_eq!(place_all(&[(1, 3), (1, 9)]), [0, 1], "a late parent with the same start");
    }

    #[test]
    fn a_parent_covers_more_children_than_are_remembered() {
        let children = (1..1000).map(|index| (2 * index, 2 * index + 1));
        let parent_last: Vec<_> = children.clone().chain([(0, 5000)]).collect();
        let parent_first: Vec<_> = [(0, 5000)].into_iter().chain(children).collect();
        assert_eq!(place_all(&parent_last), [0; 1000]);
        assert_eq!(place_all(&parent_first), [0; 1000]);
    }

    #[test]
    fn a_pile_that_is_too_deep_for_a_viewer_goes_on_in_another_lane() {
        let parents_first: Vec<_> = (0..600).map(|depth| (depth, 2000 - depth)).collect();
        for spans in [parents_first.iter().rev().copied().collect(), parents_first] {
            let lanes = place_all(&spans);
            assert!(lanes.iter().all(|lane| lanes.iter().filter(|other| *other == lane).count() < 512));
        }
    }

    #[test]
    fn a_viewer_that_sorts_by_time_gives_every_span_its_own_end() {
        let config = Config {
            cases: 200,
            rng_seed: RngSeed::Fixed(6),
            failure_persistence: None,
            ..Config::default()
        };
        let lengths = proptest::prop_oneof![0..4u64, 0..4u64, 0..400u64];
        let outcome = TestRunner::new(config).run(&vec((0..600u64, lengths), 0..400), |spans| {
            let spans: Vec<_> = spans.iter().map(|&(start, length)| (start, start + length)).collect();
            let placed = spans.iter().zip(place_all(&spans)).enumerate();
            let mut edges: Vec<_> = placed
                .flat_map(|(index, (span, lane))| [(lane, span.0, Some(index)), (lane, span.1, None)])
                .collect();
            edges.sort_by_key(|&(lane, time, _)| (lane, time));
            let mut open = Vec::new();
            for (_, time, begun) in edges {
                match begun {
                    Some(index) => open.push(index),
                    None => proptest::prop_assert_eq!(spans[open.pop().unwrap()].1, time),
                }
            }
            Ok(())
        });
        outcome.unwrap();
    }
}

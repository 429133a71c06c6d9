//! Matches the events that a run expects with the events that are there, around any damage.

use std::{collections::HashMap, ops::Range};

use crate::origin::facts::GROUP;

/// Expected events, by their number in the run, that were found in a row from `found` on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Span {
    pub(super) expected: Range<usize>,
    pub(super) found: usize,
}

impl Span {
    pub(super) fn found_end(&self) -> usize {
        self.found + self.expected.len()
    }
}

/// The events that are there.
pub(super) struct Found<'a> {
    pub(super) fingerprints: &'a [u32],
    /// The events before which the source skipped damage or ended, rising.
    pub(super) gaps: &'a [usize],
}

/// Finds each group of `expected` events by its check.
///
/// A group that fails its check is given up, but for the events on the sound side of a gap: the
/// source vouches for those, and their place follows from the sound group next to them.
pub(super) fn align(checks: &[u32], expected: usize, found: &Found<'_>) -> Vec<Span> {
    let (mut spans, mut next, mut at) = (Vec::new(), 0, 0);
    while next < expected {
        let size = GROUP.min(expected - next);
        if found.sum(at..at + size) == Some(checks[next / GROUP]) {
            add(&mut spans, next..next + size, at);
            (next, at) = (next + size, at + size);
            continue;
        }
        let anchor = found.search(checks, expected, next, at);
        let (anchor_expected, anchor_found) = anchor.unwrap_or((expected, found.fingerprints.len()));
        let mut gaps = found.gaps.iter().filter(|gap| (at..=anchor_found).contains(gap));
        if let Some(before) = gaps.clone().next().map(|gap| gap - at).filter(|&before| before < size) {
            let before = before.min(anchor_expected - next);
            add(&mut spans, next..next + before, at);
            next += before;
        }
        if anchor.is_none() {
            break;
        }
        if let Some(after) = gaps.next_back().map(|gap| anchor_found - gap).filter(|&after| after < GROUP) {
            let after = after.min(anchor_expected - next);
            add(&mut spans, anchor_expected - after..anchor_expected, anchor_found - after);
        }
        (next, at) = (anchor_expected, anchor_found);
    }
    spans
}

fn add(spans: &mut Vec<Span>, expected: Range<usize>, found: usize) {
    match spans.last_mut() {
        _ if expected.is_empty() => {}
        Some(last) if last.expected.end == expected.start && last.found_end() == found => {
            last.expected.end = expected.end
        }
        _ => spans.push(Span { expected, found }),
    }
}

impl Found<'_> {
    fn sum(&self, events: Range<usize>) -> Option<u32> {
        Some(
            self.fingerprints
                .get(events)?
                .iter()
                .fold(0u32, |sum, &fingerprint| sum.wrapping_add(fingerprint)),
        )
    }

    /// The first sound group at or after the event `at`: where it is expected, and where it is.
    fn search(&self, checks: &[u32], expected: usize, next: usize, at: usize) -> Option<(usize, usize)> {
        let starts = (next..expected).step_by(GROUP).rev();
        let groups: HashMap<_, _> =
            starts.map(|start| ((checks[start / GROUP], GROUP.min(expected - start)), start)).collect();
        let last_size = (expected - 1) % GROUP + 1;
        (at..self.fingerprints.len()).find_map(|at| {
            let start = [GROUP, last_size]
                .into_iter()
                .find_map(|size| groups.get(&(self.sum(at..at + size)?, size)))?;
            Some((*start, at))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_placed_around_damage() {
        let all: Vec<u32> = (0..200u64).map(|time| crate::origin::facts::fingerprint(time, &[])).collect();
        let checks: Vec<_> =
            all.chunks(GROUP).map(|group| group.iter().fold(0, |a: u32, &b| a.wrapping_add(b))).collect();
        let span = |expected, found| Span { expected, found };
        let cases = [
            ("whole", all.clone(), vec![], vec![span(0..200, 0)]),
            ("cut", all[..45].to_vec(), vec![45], vec![span(0..45, 0)]),
            (
                "a hole",
                [&all[..40], &all[101..]].concat(),
                vec![40],
                vec![span(0..40, 0), span(101..200, 40)],
            ),
            (
                "removed unseen",
                [&all[..40], &all[41..]].concat(),
                vec![],
                vec![span(0..32, 0), span(64..200, 63)],
            ),
            ("strangers first", [&[1, 2, 3], &all[..]].concat(), vec![], vec![span(0..200, 3)]),
        ];
        for (name, fingerprints, gaps, wanted) in cases {
            assert_eq!(
                align(&checks, 200, &Found { fingerprints: &fingerprints, gaps: &gaps }),
                wanted,
                "{name}"
            );
        }
    }
}

//! Puts packets that come in datagrams back in the order of their sequence numbers.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use crate::ctf::read::{fields::Reading, packet::Packet, senders::has_risen};

/// A missing packet is given up after so long, or after so many later ones.
const PATIENCE: Duration = Duration::from_millis(40);
const MOST_HELD: usize = 32;
/// So many gaps are remembered, to know a packet that was given up when it comes after all.
const GAPS: usize = 64;
const GAPS_FOR: Duration = Duration::from_millis(500);

/// The packets of one stream that came before their turn.
#[derive(Default)]
pub(super) struct Reorder {
    /// In the order of their arrival.
    held: Vec<(Packet, Instant)>,
    last: Option<Reading>,
    /// The numbers before and after each gap, and when it was given up.
    gaps: VecDeque<(Reading, Reading, Instant)>,
    /// How many packets came after a later one.
    pub(super) overtaken: u64,
}

/// A packet whose turn it is.
pub(super) enum Turn {
    InOrder(Packet),
    /// It was counted as lost already.
    Late(Packet),
}

impl Reorder {
    pub(super) fn push(&mut self, packet: Packet) {
        self.held.push((packet, Instant::now()));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub(super) fn pop(&mut self, has_ended: bool) -> Option<Turn> {
        self.gaps.retain(|(.., since)| since.elapsed() < GAPS_FOR);
        let is_in_gap = |(packet, _): &(Packet, Instant)| {
            let lies_in = |&(before, after, _)| {
                has_risen(Some(before), packet.sequence, 1) && has_risen(packet.sequence, Some(after), 1)
            };
            packet.sequence.is_some() && self.gaps.iter().any(lies_in)
        };
        if let Some(late) = self.held.iter().position(is_in_gap) {
            self.overtaken += 1;
            return Some(Turn::Late(self.held.remove(late).0));
        }
        let (oldest, since) = self.held.first()?;
        if !has_risen(self.last, oldest.sequence, 1) {
            // The tracer has started again.
            self.last = None;
            self.gaps.clear();
        }
        // One that comes after a restart waits behind those from before it.
        let is_before = |one: &Packet, other: &Packet| {
            has_risen(self.last, one.sequence, 1) && !has_risen(other.sequence, one.sequence, 0)
        };
        let earlier =
            |best: usize, at: usize| if is_before(&self.held[at].0, &self.held[best].0) { at } else { best };
        let next = (0..self.held.len()).fold(0, earlier);
        let step = self.last.zip(self.held[next].0.sequence);
        let follows =
            oldest.sequence.is_none() || step.is_some_and(|(last, next)| next.rise_since(last) == Some(1));
        if !follows && !has_ended && self.held.len() <= MOST_HELD && since.elapsed() < PATIENCE {
            return None;
        }
        let (packet, _) = self.held.remove(next);
        self.gaps.extend(step.filter(|_| !follows).map(|(before, after)| (before, after, Instant::now())));
        // A narrow number comes round again.
        let is_past =
            |(before, ..): &mut (Reading, Reading, Instant)| !has_risen(Some(*before), packet.sequence, 1);
        while self.gaps.pop_front_if(is_past).is_some() {}
        self.gaps.drain(..self.gaps.len().saturating_sub(GAPS));
        self.overtaken += u64::from(next > 0);
        self.last = packet.sequence;
        Some(Turn::InOrder(packet))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ctf::read::tests::first_packet;

    /// Each burst arrives at once, and is then waited out.
    fn order_of(bursts: &[&[u64]]) -> Vec<u64> {
        let (mut reorder, mut order, packet) = (Reorder::default(), Vec::new(), first_packet());
        for burst in bursts {
            burst.iter().for_each(|&value| {
                reorder.push(Packet { sequence: Some(Reading { value, size: 8 }), ..packet.clone() })
            });
            while let Some(Turn::InOrder(packet) | Turn::Late(packet)) = reorder.pop(true) {
                order.extend(packet.sequence.map(|sequence| sequence.value));
            }
        }
        order
    }

    #[test]
    fn packets_are_sorted_across_a_wrap_and_not_across_a_restart() {
        assert_eq!(order_of(&[&[254], &[0, 255, 2, 1]]), [254, 255, 0, 1, 2]);
        assert_eq!(order_of(&[&[3, 4], &[0, 1, 2, 3, 4, 5, 6]]), [3, 4, 0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(order_of(&[&[3], &[4, 0, 1]]), [3, 4, 0, 1]);
    }
}

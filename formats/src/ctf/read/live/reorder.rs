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

/// The packets of one stream that came before their turn.
#[derive(Default)]
pub(super) struct Reorder {
    /// In the order of their arrival.
    held: Vec<(Packet, Instant)>,
    last: Option<Reading>,
    /// The numbers before and after each gap.
    gaps: VecDeque<(Reading, Reading)>,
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
        let is_in_gap = |(packet, _): &(Packet, Instant)| {
            let lies_in = |&(before, after)| {
                has_risen(Some(before), packet.sequence, 1) && has_risen(packet.sequence, Some(after), 1)
            };
            packet.sequence.is_some() && self.gaps.iter().any(lies_in)
        };
        if let Some(late) = self.held.iter().position(is_in_gap) {
            self.overtaken += 1;
            return Some(Turn::Late(self.held.remove(late).0));
        }
        let (oldest, since) = self.held.first()?;
        // Each packet that is ahead of the last goes before those that have started again.
        let is_ahead = |packet: &Packet| has_risen(self.last, packet.sequence, 1);
        let is_before = |one: &Packet, other: &Packet| match (is_ahead(one), is_ahead(other)) {
            (true, false) => true,
            (false, true) => false,
            _ => !has_risen(other.sequence, one.sequence, 0),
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
        match step.filter(|_| !follows) {
            Some(gap) if has_risen(Some(gap.0), Some(gap.1), 1) => self.gaps.push_back(gap),
            Some(_) => self.gaps.clear(),
            None => {}
        }
        // A narrow number comes round again.
        let is_past = |(before, _): &mut (Reading, Reading)| !has_risen(Some(*before), packet.sequence, 1);
        while self.gaps.pop_front_if(is_past).is_some() {}
        self.gaps.drain(..self.gaps.len().saturating_sub(GAPS));
        self.overtaken += u64::from(next > 0);
        self.last = packet.sequence;
        Some(Turn::InOrder(packet))
    }
}

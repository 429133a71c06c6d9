//! Works out from a packet's counters what was lost before it.

use std::collections::VecDeque;

use tracebridge_core::{Error, codes};

use super::{fields::Reading, packet::Packet, walk::Note};

/// What comes next in a stream.
#[derive(Clone, Debug)]
pub(super) enum Step {
    Packet(Box<Placed>),
    Note(Note),
}

/// A packet, with what follows from its place in its stream.
#[derive(Clone, Debug)]
pub(super) struct Placed {
    pub(super) packet: Packet,
    /// The index of its file among the stream's.
    pub(super) file: usize,
    /// Other files that have it too.
    pub(super) copies: Vec<usize>,
    /// Whether no packet follows it in its file.
    pub(super) is_last: bool,
    pub(super) previous_end: Option<Reading>,
    pub(super) lost_events: u64,
    pub(super) lost_packets: u64,
    /// False if none of its events can be in the time window.
    pub(super) is_wanted: bool,
}

impl Placed {
    /// Whether its times can be worked out without the events before it.
    pub(super) fn is_self_timed(&self) -> bool {
        self.packet.begin.is_some_and(Reading::is_whole) && self.previous_end.is_none_or(Reading::is_whole)
    }
}

/// The counters of a stream's last packet.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counters {
    end: Option<Reading>,
    pub(super) sequence: Option<Reading>,
    discarded: Option<Reading>,
}

impl Counters {
    /// Moves on to `packet`. If `thorough`, a counter that falls adds a warning to `steps`.
    pub(super) fn place(&mut self, packet: Packet, thorough: bool, steps: &mut VecDeque<Step>) -> Placed {
        let Packet { end, sequence, discarded, .. } = packet;
        let previous = std::mem::replace(self, Self { end, sequence, discarded });
        let mut rise = |what: &str, before: Option<Reading>, now: Option<Reading>| {
            let Some((before, now)) = before.zip(now) else { return 0 };
            let rise = now.rise_since(before);
            if rise.is_none() && thorough {
                let cause = format!("the packet's {what} falls from {} to {}", before.value, now.value);
                let warning = Error::invalid(codes::COUNTER_GAP, cause)
                    .remedy("the tracer may have started again here");
                steps.push_back(Step::Note(Note::Warning(packet.blame(0, warning))));
            }
            rise.unwrap_or(0)
        };
        let lost_events = rise("count of discarded events", previous.discarded, discarded);
        let missing = rise("sequence number", previous.sequence, sequence).saturating_sub(1);
        Placed {
            lost_events,
            lost_packets: missing.saturating_sub(packet.passed_over),
            previous_end: previous.end,
            packet,
            file: 0,
            copies: Vec::new(),
            is_last: false,
            is_wanted: true,
        }
    }
}

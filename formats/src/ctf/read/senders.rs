//! Tells apart the streams whose packets take turns in one file or on one link.

use rustc_hash::FxHashMap;

use super::{fields::Reading, packet::Packet, program::Program};

/// What a packet says of who wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Sender {
    /// The id of its stream class.
    pub(super) class: u64,
    pub(super) instance: Option<u64>,
    pub(super) cpu: Option<u64>,
}

/// The senders of the packets so far, numbered as they appeared.
#[derive(Clone, Debug, Default)]
pub(super) struct Senders {
    /// Whether each CPU has a stream. If not, one stream may move from CPU to CPU.
    pub(super) are_cpus: bool,
    /// Whether a sequence number has failed to rise from one packet to the next, as a shared one would.
    pub(super) count_apart: bool,
    pub(super) known: Vec<Known>,
    numbers: FxHashMap<Sender, usize>,
    last: Option<Last>,
    packets: u64,
    passed_over: u64,
}

#[derive(Clone, Debug)]
pub(super) struct Known {
    pub(super) sender: Sender,
    /// The totals of the link after its latest packet.
    packets: u64,
    passed_over: u64,
}

#[derive(Clone, Copy, Debug)]
struct Last {
    sender: Sender,
    end: Option<Reading>,
    sequence: Option<Reading>,
    discarded: Option<Reading>,
}

impl Senders {
    pub(super) fn new(are_cpus: bool) -> Self {
        Self { are_cpus, ..Self::default() }
    }

    /// The number of the sender of `packet`, which comes next.
    pub(super) fn sort(&mut self, program: &Program, packet: &mut Packet) -> usize {
        let stream = &program.streams[packet.class];
        let cpu = stream.cpu.as_ref().filter(|_| packet.instance.is_none() && packet.draft.is_none());
        let cpu = cpu.map(|field| field.read(&packet.context).value);
        let sender = Sender { class: stream.id, instance: packet.instance, cpu };
        let Packet { end, sequence, discarded, .. } = *packet;
        if let Some(last) = self.last.replace(Last { sender, end, sequence, discarded }) {
            self.count_apart |= !has_risen(last.sequence, sequence, 1);
            let has_moved = last.sender != sender && last.sender == Sender { cpu: last.sender.cpu, ..sender };
            if has_moved && !self.are_cpus && !last.is_followed_by(packet) {
                self.are_cpus = true;
                self.numbers = self.known.iter().map(|known| known.sender).zip(0..).collect();
            }
        }
        let key = Sender { cpu: cpu.filter(|_| self.are_cpus), ..sender };
        let number = *self.numbers.entry(key).or_insert(self.known.len());
        self.packets += 1;
        self.passed_over = self.passed_over.saturating_add(packet.passed_over);
        let now = Known { sender, packets: self.packets, passed_over: self.passed_over };
        match self.known.get_mut(number) {
            None => self.known.push(now),
            Some(before) => {
                let of_others = if self.count_apart { 0 } else { now.packets - before.packets - 1 };
                packet.passed_over = (now.passed_over - before.passed_over).saturating_add(of_others);
                *before = now;
            }
        }
        number
    }
}

impl Last {
    /// Whether times and counters show that `packet` can be the next of the same stream.
    fn is_followed_by(&self, packet: &Packet) -> bool {
        let has_times = self.end.is_some() && packet.begin.is_some();
        let counts_on =
            self.sequence.zip(packet.sequence).map(|(last, next)| next.rise_since(last) == Some(1));
        counts_on.unwrap_or(has_times)
            && has_risen(self.end, packet.begin, 0)
            && has_risen(self.discarded, packet.discarded, 0)
    }
}

/// Whether a counter rose by `least` or more, if there is one.
pub(super) fn has_risen(before: Option<Reading>, now: Option<Reading>, least: u64) -> bool {
    before.zip(now).is_none_or(|(before, now)| {
        now.rise_since(before).is_some_and(|rise| rise >= least && rise <= u64::MAX >> (65 - now.size.max(2)))
    })
}

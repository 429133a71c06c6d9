//! Decides where the packets of one stream start and end, and what their counters say.
//!
//! A `Boundary` mark starts a packet. So does an event that the open packet cannot take: it is
//! full, has another context, or is too far back in time for the event's header.

use tracebridge_core::{
    Error, Event, Result, codes,
    model::{Mark, MarkKind, StreamId},
};

use super::{
    encode::Misfit,
    packet::{Packet, PacketWriter},
    program::EventPlan,
};
use crate::ctf::hints::{Hint, PacketHint};

/// An open packet goes to its file once it takes more memory than this.
const PACKET_MEMORY: usize = 8 << 20;

/// How packets are cut.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Cutting {
    /// The bytes after which a packet is full. With none, marks alone cut packets.
    pub(super) size: Option<u64>,
    /// Whether each packet is padded to `size`.
    pub(super) pads: bool,
    /// Whether the counters follow the loss marks, because those in the hints may no longer.
    pub(super) recounts: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// There has been no packet yet.
    New,
    /// A packet is due. Its head waits for the first event, which may have to give it a time.
    Due,
    Open,
}

pub(super) struct Stream {
    pub(super) writer: PacketWriter,
    cutting: Cutting,
    state: State,
    packet: Packet,
    /// The bits after which the open packet is full.
    most_bits: u64,
    /// The losses that the next packet's counters have to show.
    lost_events: u64,
    lost_packets: u64,
    /// Whether the packet's end time also says when a loss ended.
    ends_loss: bool,
    /// Whether two files have different packets for the same time, as parts of one packet do.
    pub(super) has_twins: bool,
}

impl Stream {
    pub(super) fn new(writer: PacketWriter, cutting: Cutting) -> Self {
        let (state, packet) = (State::New, Packet::default());
        Self {
            writer,
            cutting,
            state,
            packet,
            most_bits: 0,
            lost_events: 0,
            lost_packets: 0,
            ends_loss: false,
            has_twins: false,
        }
    }

    pub(super) fn mark(&mut self, mark: &Mark) -> Result<()> {
        let count = mark.count.unwrap_or(1);
        match mark.kind {
            MarkKind::Boundary => return self.boundary(mark),
            MarkKind::LostEvents => self.lost_events = self.lost_events.wrapping_add(count),
            MarkKind::LostPackets => self.lost_packets = self.lost_packets.wrapping_add(count),
            _ => return Err(Error::invalid(codes::MISFIT, "CTF has no such mark")),
        }
        Ok(())
    }

    fn boundary(&mut self, mark: &Mark) -> Result<()> {
        let hint = PacketHint::from_hints(&mark.hints)?.unwrap_or_else(|| self.following_hint());
        let mut files = [&[hint.file][..], &hint.copies].concat();
        files.sort_unstable();
        if !files.is_sorted_by(|a, b| a < b) || files.last() >= Some(&self.writer.files()) {
            return Err(Error::invalid(
                codes::BAD_HINT,
                format!("the stream lacks one of the files {files:?}"),
            ));
        }
        let has_same_times =
            mark.time.is_some() && (mark.time, mark.end) == (self.packet.begin, self.packet.end);
        self.has_twins |= has_same_times && mark.time != mark.end && hint.file != self.packet.hint.file;
        if self.cutting.size.is_some() && self.goes_on_with(&hint) {
            self.packet.end = mark.end;
            return Ok(());
        }
        self.advance(Packet { hint, begin: mark.time, end: mark.end })
    }

    /// Whether the packet of `hint` can be joined to the current one without losing a fact.
    fn goes_on_with(&self, hint: &PacketHint) -> bool {
        let own = &self.packet.hint;
        self.state != State::New
            && (self.lost_events, self.lost_packets, self.ends_loss) == (0, 0, false)
            && (own.file, &own.copies, &own.header, &own.context)
                == (hint.file, &hint.copies, &hint.header, &hint.context)
    }

    /// The hint for a packet that no mark describes.
    fn following_hint(&self) -> PacketHint {
        PacketHint { size: 0, sequence: None, discarded: None, ..self.packet.hint.clone() }
    }

    /// Ends the current packet, and makes `next` due.
    fn advance(&mut self, mut next: Packet) -> Result<()> {
        let is_first = self.state == State::New;
        if !is_first {
            self.end_packet()?;
        }
        self.ends_loss = self.lost_events > 0;
        let keeps_counters = is_first || !self.cutting.recounts;
        let count = |own: Option<u64>, last: Option<u64>, step: u64| {
            own.filter(|_| keeps_counters).or(Some(last.map_or(0, |last| last.wrapping_add(step))))
        };
        let (hint, last) = (&mut next.hint, &self.packet.hint);
        hint.sequence = count(hint.sequence, last.sequence, self.lost_packets.wrapping_add(1));
        hint.discarded = count(hint.discarded, last.discarded, self.lost_events);
        if let Some(size) = self.cutting.size {
            hint.size = if self.cutting.pads { size } else { 0 };
        }
        (self.packet, self.state, self.lost_events, self.lost_packets) = (next, State::Due, 0, 0);
        Ok(())
    }

    /// Ends the open packet at its last event. A further one takes the rest of its time.
    fn split(&mut self) -> Result<()> {
        self.cutting.recounts = true;
        let rest = Packet { hint: self.following_hint(), begin: None, end: self.packet.end.take() };
        self.advance(rest)
    }

    /// Ends the open packet, and gives the number of the next. Packets of a fixed size are left alone.
    pub(super) fn bookmark(&mut self) -> Result<Option<u64>> {
        if self.state != State::Open || self.cutting.pads {
            return Ok(None);
        }
        self.split()?;
        Ok(Some(self.writer.packets()))
    }

    fn open(&mut self, first_time: Option<u64>) -> Result<()> {
        self.packet.begin = self.packet.begin.or(first_time).or(Some(self.writer.clock()));
        let most_bits = self.writer.begin(&self.packet)?;
        self.most_bits = self.cutting.size.map_or(most_bits, |size| most_bits.min(8 * size));
        self.state = State::Open;
        Ok(())
    }

    fn end_packet(&mut self) -> Result<()> {
        if self.state == State::Due {
            self.open(None)?;
        }
        self.writer.end(&self.packet)
    }

    #[inline(always)]
    pub(super) fn event(&mut self, plan: &EventPlan, event: Event<'_>) -> Result<()> {
        let (mut values, time) = (event.cursor(), event.head.time);
        let header =
            if plan.header_fields.is_empty() { &[] } else { values.skip_fields(&plan.header_fields) };
        let is_added = self.state == State::Open
            && match after(&self.packet.hint.context, values.rest()) {
                Some(body) => self.add(plan, time, (header, body))?,
                None => false,
            };
        if !is_added {
            let context = values.skip_fields(&self.writer.head.context_fields);
            self.start_with(plan, time, context, (header, values.rest()))?;
        }
        if self.writer.packet_footprint() > PACKET_MEMORY {
            self.writer.release()?;
        }
        Ok(())
    }

    /// Adds the first few of `events`, as far as they are of the stream `id`, go the quick way and fit the
    /// open packet. Returns their number. `plans` are by class.
    #[inline(never)]
    pub(super) fn write_fast<'a>(
        &mut self,
        id: StreamId,
        plans: &'a [Option<EventPlan>],
        events: impl Iterator<Item = Event<'a>>,
    ) -> usize {
        if self.state != State::Open {
            return 0;
        }
        let (own_head, context) = (self.writer.head.number, &self.packet.hint.context[..]);
        let plain = events.map_while(|Event { head, values, .. }| {
            let plan = plans[head.class.index()].as_ref()?;
            if head.stream != id || plan.head != own_head || head.end.is_some() {
                return None;
            }
            Some((plan.quick.as_ref()?, head.time, after(context, values)?))
        });
        self.writer.add_quickly(plain, self.most_bits)
    }

    /// Adds an event to the open packet. Returns false if it needs another packet.
    #[inline(always)]
    fn add(&mut self, plan: &EventPlan, time: Option<u64>, values: (&[u8], &[u8])) -> Result<bool> {
        match self.writer.add(plan, time, values, self.most_bits) {
            Err(Misfit::Time) => Ok(false),
            outcome => Ok(outcome?),
        }
    }

    /// Adds an event as the first of a packet, which grows if the event is too large for it.
    #[cold]
    fn start_with(
        &mut self,
        plan: &EventPlan,
        time: Option<u64>,
        context: &[u8],
        values: (&[u8], &[u8]),
    ) -> Result<()> {
        if self.state != State::Due {
            self.split()?;
        }
        let begins_earlier = self.packet.begin.is_some_and(|begin| Some(begin) != time);
        context.clone_into(&mut self.packet.hint.context);
        self.open(time)?;
        match self.writer.add(plan, time, values, u64::MAX) {
            Err(Misfit::Time) if begins_earlier => self.start_with(plan, time, context, values),
            outcome => Ok(outcome.map(drop)?),
        }
    }

    /// Stores everything. A stream without packets gets an empty one, or no reader would see it.
    pub(super) fn finish(&mut self) -> Result<()> {
        if self.state == State::New || self.lost_events > 0 || self.lost_packets > 0 {
            let end = self.packet.end;
            self.advance(Packet { hint: self.following_hint(), begin: end, end })?;
        }
        self.end_packet()?;
        self.writer.release()
    }
}

/// What follows `context` in `values`, if they start with it.
#[inline(always)]
fn after<'a>(context: &[u8], values: &'a [u8]) -> Option<&'a [u8]> {
    // One word is by far the most common context, and needs no call.
    match (context.as_array::<8>(), values.split_first_chunk::<8>()) {
        (Some(word), Some((first, rest))) => (word == first).then_some(rest),
        _ if context.is_empty() => Some(values),
        _ => values.strip_prefix(context),
    }
}

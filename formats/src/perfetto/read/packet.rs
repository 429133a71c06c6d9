//! Reads one packet: follows its sequence's state, finds its time, and hands its content on.

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Error, Limit, Limits, codes,
    model::{Mark, MarkKind},
};

use super::{
    classes,
    clocks::Clocks,
    declarations::{add_track, add_tree, made_up_track},
    ftrace::BundleReader,
    opening::Opening,
    output::{Failure, Output, When},
    sequence::{Sequence, State},
    track_event::{EventReader, Surroundings},
    tracks::{Ahead, Tracks},
};
use crate::{
    perfetto::{
        layout::{packet, snapshot, track},
        messages::{is_standing, packet_kind},
        proto::PutProto,
        wire::{Fields, Malformed, Wire},
    },
    shared::sketch::Catalog,
};

/// The fields that nearly every packet has.
#[derive(Default)]
struct Header<'a> {
    timestamp: Option<u64>,
    clock: Option<u64>,
    sequence: u64,
    machine: u64,
    flags: u64,
    follows_loss: bool,
    is_first: bool,
    interned: Option<&'a [u8]>,
    defaults: Option<&'a [u8]>,
    event: Option<&'a [u8]>,
    is_snapshot: bool,
    /// Whether it has any content beside these.
    has_more: bool,
}

impl<'a> Header<'a> {
    #[inline(always)]
    fn fill(&mut self, message: &'a [u8]) -> Result<(), Malformed> {
        let mut fields = Fields(message);
        while let Some(field) = fields.next()? {
            match (field.number, field.value) {
                (packet::TIMESTAMP, Wire::Number(timestamp)) => self.timestamp = Some(timestamp),
                (packet::SEQUENCE_ID, Wire::Number(id)) => self.sequence = id,
                (packet::SEQUENCE_FLAGS, Wire::Number(flags)) => self.flags |= flags,
                (packet::TRACK_EVENT, Wire::Bytes(event)) => self.event = Some(event),
                (packet::TRUSTED_UID | packet::TRUSTED_PID, _) => {}
                (packet::CLOCK_ID, Wire::Number(id)) => self.clock = Some(id),
                (packet::MACHINE_ID, Wire::Number(id)) => self.machine = id,
                (packet::IS_CLEARED, Wire::Number(is_set)) => self.flags |= u64::from(is_set != 0),
                (packet::FOLLOWS_LOSS, Wire::Number(is_set)) => self.follows_loss = is_set != 0,
                (packet::IS_FIRST, Wire::Number(is_set)) => self.is_first = is_set != 0,
                (packet::INTERNED_DATA, Wire::Bytes(tables)) => self.interned = Some(tables),
                (packet::DEFAULTS, Wire::Bytes(defaults)) => self.defaults = Some(defaults),
                (number, _) => {
                    self.has_more = true;
                    self.is_snapshot |= number == packet::CLOCK_SNAPSHOT;
                }
            }
        }
        Ok(())
    }
}

/// Whether a field of a packet says how to read it, and so means nothing once it is read.
fn is_framing(number: u32) -> bool {
    use packet::*;
    matches!(number, TIMESTAMP | SEQUENCE_ID | SEQUENCE_FLAGS | CLOCK_ID | MACHINE_ID)
        || matches!(number, IS_CLEARED | FOLLOWS_LOSS | IS_FIRST | SYNCHRONIZATION_MARKER)
}

/// What reading a packet leaves to the caller.
pub(super) enum Outcome<'a> {
    Done,
    /// It holds packets, in this field.
    Compressed(u32, &'a [u8]),
}

pub(super) struct Decoder {
    sequences: Vec<Sequence>,
    /// By machine and id: the index of each, and that of the last packet's, since they come in long runs.
    indices: FxHashMap<(u64, u64), usize>,
    last: Option<((u64, u64), usize)>,
    content: Content,
    limits: Limits,
    /// The packets whose sequence had no state, and those whose clock was unrelated.
    undecodable: u64,
    unrelated: u64,
}

/// All that is not of one sequence.
struct Content {
    out: Output,
    clocks: Clocks,
    /// By machine, for all but the first.
    other_clocks: FxHashMap<u64, Clocks>,
    tracks: Tracks,
    events: EventReader,
    bundles: BundleReader,
}

impl Decoder {
    pub fn new(opening: Opening, limits: Limits) -> Self {
        let content = Content {
            out: Output::new(Catalog::new(opening.schema, limits, classes::describe)),
            clocks: opening.clocks,
            other_clocks: FxHashMap::default(),
            tracks: Tracks::default(),
            events: EventReader::new(limits),
            bundles: BundleReader::new(opening.boot_clock, limits),
        };
        Self {
            sequences: Vec::new(),
            indices: FxHashMap::default(),
            last: None,
            content,
            limits,
            undecodable: 0,
            unrelated: 0,
        }
    }

    pub fn output(&self) -> &Output {
        &self.content.out
    }

    pub fn output_mut(&mut self) -> &mut Output {
        &mut self.content.out
    }

    pub fn forget_search(&mut self) {
        self.content.tracks.forget_search();
    }

    pub fn read<'a>(&mut self, message: &'a [u8], ahead: Ahead<'_>) -> Result<Outcome<'a>, Failure> {
        let mut header = Header::default();
        header.fill(message)?;
        let index = match self.last {
            Some((key, index)) if key == (header.machine, header.sequence) => index,
            _ => self.switch_to((header.machine, header.sequence))?,
        };
        let sequence = &mut self.sequences[index];
        let content = &mut self.content;
        content.out.machine = header.machine;
        if header.follows_loss {
            sequence.is_valid = false;
            if sequence.has_had_packet && !header.is_first {
                content.out.batch.push_mark(Mark::new(MarkKind::LostPackets, None));
            }
        }
        sequence.has_had_packet = true;
        if header.flags & packet::STATE_CLEARED != 0 {
            sequence.state = State::default();
            sequence.is_valid = true;
            content.events.repeats.forget();
        }
        if header.flags & packet::NEEDS_STATE != 0 && !sequence.is_valid {
            self.undecodable += 1;
            return content.carry_undecodable(message).map(|()| Outcome::Done);
        }
        if header.interned.is_some() || header.defaults.is_some() {
            content.events.repeats.forget();
            content.add_state(message, &mut sequence.state)?;
        }
        let clock = header.clock.or(sequence.state.clock).filter(|&id| id != 0);
        let when = match (header.timestamp.filter(|_| !header.is_snapshot), clock) {
            (None, _) => When::Unsaid,
            (Some(time), None) => When::At(time),
            (Some(time), Some(id)) => content
                .clocks()
                .time(id, time, &mut sequence.clocks)
                .map_or(When::Unrelated(time, id), When::At),
        };
        self.unrelated += u64::from(matches!(when, When::Unrelated(..)));
        if let Some(event) = header.event {
            let around =
                Surroundings { state: &mut sequence.state, tracks: &mut content.tracks, ahead, when };
            content.events.read(event, around, &mut content.out)?;
        }
        if header.has_more { content.add_others(message, when, sequence) } else { Ok(Outcome::Done) }
    }

    fn switch_to(&mut self, key: (u64, u64)) -> Result<usize, Failure> {
        let count = self.sequences.len();
        self.limits
            .check(Limit::Streams, count as u64, "the number of sequences")
            .map_err(Failure::Refused)?;
        let index = *self.indices.entry(key).or_insert(count);
        if index == count {
            self.sequences.push(Sequence::default());
        }
        self.last = Some((key, index));
        self.content.events.repeats.forget();
        Ok(index)
    }

    /// The warnings for what could not be understood so far.
    pub fn take_warnings(&mut self) -> Vec<Error> {
        let counts = [
            (
                &mut self.undecodable,
                codes::LOST_PACKETS,
                "packets need state that was lost or overwritten, and are carried as `undecodable`",
            ),
            (
                &mut self.unrelated,
                codes::NO_TIME,
                "packets have no time, because no snapshot relates their clock",
            ),
            (
                &mut self.content.events.unknown_ids,
                codes::BAD_EVENT,
                "interned texts are missing, and read as empty",
            ),
        ];
        let counts = counts.into_iter().map(|(count, code, what)| (std::mem::take(count), code, what));
        counts
            .filter(|it| it.0 > 0)
            .map(|(count, code, what)| Error::invalid(code, format!("{count} {what}")))
            .collect()
    }
}

impl Content {
    /// Those of the packet's machine.
    #[inline]
    fn clocks(&mut self) -> &mut Clocks {
        match self.out.machine {
            0 => &mut self.clocks,
            machine => self.other_clocks.entry(machine).or_insert_with(|| Clocks::new(snapshot::BOOTTIME)),
        }
    }

    #[cold]
    fn carry_undecodable(&mut self, message: &[u8]) -> Result<(), Failure> {
        let is_kept = |number| !is_framing(number) || matches!(number, packet::TIMESTAMP | packet::CLOCK_ID);
        let mut fields: Vec<u8> =
            Fields(message).sound().filter(|it| is_kept(it.number)).flat_map(|it| it.raw).copied().collect();
        fields.number(packet::SEQUENCE_FLAGS, packet::NEEDS_STATE);
        self.out.carry("undecodable", &fields, When::Unsaid, None)
    }

    /// Takes in interned data and defaults. What we do not read of them is carried, for the packets that need it.
    fn add_state(&mut self, message: &[u8], state: &mut State) -> Result<(), Failure> {
        for number in [packet::DEFAULTS, packet::INTERNED_DATA] {
            let mut unread = Vec::new();
            for part in Fields(message).all(number) {
                match number {
                    packet::DEFAULTS => state.set_defaults(part, &mut unread)?,
                    _ => state.intern(part, &mut unread)?,
                }
            }
            self.carry_standing(number, &unread, state)?;
        }
        Ok(())
    }

    /// Carries a message that later packets need, unless it is empty.
    fn carry_standing(&mut self, number: u32, message: &[u8], state: &mut State) -> Result<(), Failure> {
        if message.is_empty() {
            return Ok(());
        }
        let mut fields = Vec::new();
        fields.text(number, message);
        self.out.carry(packet_kind(number).unwrap_or_default(), &fields, When::Unsaid, Some(state))
    }

    fn add_others<'a>(
        &mut self,
        message: &'a [u8],
        when: When,
        sequence: &mut Sequence,
    ) -> Result<Outcome<'a>, Failure> {
        self.events.repeats.forget();
        let (mut outcome, mut unread) = (Outcome::Done, Vec::new());
        for field in Fields(message).sound().filter(|field| !is_framing(field.number)) {
            match (field.number, field.value) {
                (packet::TRACK_EVENT | packet::INTERNED_DATA | packet::DEFAULTS, Wire::Bytes(_)) => {}
                (packet::DEFLATED | packet::ZSTD, Wire::Bytes(packets)) => {
                    outcome = Outcome::Compressed(field.number, packets)
                }
                (packet::FTRACE_EVENTS, Wire::Bytes(bundle)) => {
                    self.bundles.read(bundle, &mut sequence.state, &mut self.out)?
                }
                (packet::PROCESS_TREE, Wire::Bytes(tree)) => add_tree(tree, when, &mut self.out)?,
                (packet::CLOCK_SNAPSHOT, Wire::Bytes(snapshot)) => self.add_snapshot(snapshot, sequence)?,
                (packet::TRACK_DESCRIPTOR, Wire::Bytes(descriptor)) => {
                    add_track(descriptor, when, &mut self.tracks, &mut self.out)?;
                    if let Some(thread) =
                        Fields(descriptor).bytes(track::THREAD).filter(|_| sequence.is_valid)
                    {
                        set_thread(&mut sequence.state, Fields(descriptor).number(track::UUID), thread);
                    }
                }
                (packet::PROCESS_DESCRIPTOR, Wire::Bytes(process)) => {
                    let (descriptor, _) = made_up_track(track::PROCESS, process, self.out.machine);
                    add_track(&descriptor, when, &mut self.tracks, &mut self.out)?;
                }
                (packet::THREAD_DESCRIPTOR, Wire::Bytes(thread)) => {
                    let (descriptor, uuid) = made_up_track(track::THREAD, thread, self.out.machine);
                    add_track(&descriptor, when, &mut self.tracks, &mut self.out)?;
                    set_thread(&mut sequence.state, Some(uuid), thread);
                    // Samples on its sequence count their times from it.
                    unread.extend_from_slice(field.raw);
                }
                (packet::GPU_COUNTERS, Wire::Bytes(counters)) => {
                    self.split_counters(counters, &mut sequence.state, &mut unread)?
                }
                _ => unread.extend_from_slice(field.raw),
            }
        }
        self.carry_rest(unread, when, &mut sequence.state).map(|()| outcome)
    }

    /// The first packet of GPU counters also names them, which every part of the trace needs.
    fn split_counters(
        &mut self,
        counters: &[u8],
        state: &mut State,
        unread: &mut Vec<u8>,
    ) -> Result<(), Failure> {
        let part = |is_descriptor| -> Vec<u8> {
            let fields =
                Fields(counters).sound().filter(|it| (it.number == packet::GPU_DESCRIPTOR) == is_descriptor);
            fields.flat_map(|field| field.raw).copied().collect()
        };
        self.carry_standing(packet::GPU_COUNTERS, &part(true), state)?;
        Some(part(false))
            .filter(|rest| !rest.is_empty())
            .inspect(|rest| unread.text(packet::GPU_COUNTERS, rest));
        Ok(())
    }

    fn carry_rest(&mut self, mut fields: Vec<u8>, mut when: When, state: &mut State) -> Result<(), Failure> {
        let numbers = Fields(&fields).sound().map(|field| field.number);
        let mut numbers: Vec<_> =
            numbers.filter(|&it| it != packet::TRUSTED_UID && it != packet::TRUSTED_PID).collect();
        numbers.sort_by_key(|&number| packet_kind(number).is_none());
        let Some(&number) = numbers.first() else { return Ok(()) };
        let kind = packet_kind(number).map_or_else(|| format!("packet_{number}"), str::to_owned);
        if let (true, When::At(time)) = (is_standing(&kind), when) {
            fields.number(packet::TIMESTAMP, time);
            fields.number(packet::CLOCK_ID, self.clocks().trace_clock());
            when = When::Unsaid;
        }
        self.out.carry(&kind, &fields, when, Some(state))
    }

    /// Takes in a snapshot, and carries what it says of the clocks that all sequences share.
    fn add_snapshot(&mut self, message: &[u8], sequence: &mut Sequence) -> Result<(), Failure> {
        for clock in self.clocks().add(message) {
            sequence.clocks.retain(|old| old.reading.id != clock.reading.id);
            sequence.clocks.push(clock);
        }
        let is_own = |field: &crate::perfetto::wire::Field<'_>| match (field.number, field.value) {
            (snapshot::CLOCKS, Wire::Bytes(clock)) => {
                Fields(clock).number(snapshot::ID).is_some_and(|id| snapshot::OF_SEQUENCE.contains(&id))
            }
            _ => false,
        };
        let shared: Vec<u8> =
            Fields(message).sound().filter(|it| !is_own(it)).flat_map(|it| it.raw).copied().collect();
        let says_something = Fields(&shared).sound().nth(1).is_some()
            || Fields(&shared).number(snapshot::TRACE_CLOCK).is_some();
        self.carry_standing(
            packet::CLOCK_SNAPSHOT,
            if says_something { &shared } else { &[] },
            &mut sequence.state,
        )
    }
}

fn set_thread(state: &mut State, uuid: Option<u64>, thread: &[u8]) {
    state.thread = uuid;
    state.references = track::REFERENCES.map(|number| Fields(thread).number(number).unwrap_or(0));
}

//! The plans of one trace, which all threads share. An event class is compiled when it first occurs.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    sync::{Arc, OnceLock},
};

use tracebridge_core::{Error, Limit, Limits, Result, codes, model::ClassId, values::PutValues};

use super::fields::{
    Counter, Decoded, Decoder, HeaderPlan, LONGEST, Plan, QuickBody, QuickContext, QuickHeader, Registers,
    Slots, compile,
};
use super::number_field::NumberField;
use crate::ctf::{
    metadata::tree::{Dialect, FieldClass, Kind, Role, Scope, StreamClass, TraceClass},
    model,
};

/// All that is needed to decode the packets of a trace.
#[derive(Debug)]
pub(super) struct Program {
    pub(super) tree: Arc<TraceClass>,
    pub(super) limits: Limits,
    pub(super) slots: Slots,
    pub(super) packet_header: Plan,
    /// In the order of their ids.
    pub(super) streams: Vec<StreamProgram>,
}

/// The plans of a stream class.
#[derive(Debug)]
pub(super) struct StreamProgram {
    pub(super) id: u64,
    /// An index into the tree's clocks.
    pub(super) clock: Option<usize>,
    /// The size of its events' widest timestamp, if they have any.
    pub(super) stamp_bits: Option<u8>,
    /// Whether it has narrower ones too, so that any bytes give a plausible time.
    pub(super) has_mixed_stamps: bool,
    /// Where its packets' contexts name their CPU.
    pub(super) cpu: Option<NumberField>,
    pub(super) packet_context: Plan,
    pub(super) event_header: HeaderPlan,
    pub(super) quick_header: Option<QuickHeader>,
    /// Its events' common context, if their quick bodies leave that out.
    pub(super) quick_context: Option<QuickContext>,
    /// Its index in the tree.
    index: usize,
    /// In the order of their ids.
    events: Vec<EventProgram>,
    lowest_id: u64,
    /// The class of an event whose header gives none.
    default_id: u64,
}

#[derive(Debug)]
struct EventProgram {
    id: u64,
    /// Its index in its stream class in the tree.
    index: usize,
    class: ClassId,
    body: OnceLock<Body>,
}

/// Both contexts and the payload.
#[derive(Debug)]
struct Body {
    plan: Plan,
    quick: Option<QuickBody>,
}

impl Program {
    /// The program for `tree`, whose classes lie in the schema from `first_class` on.
    pub(super) fn new(tree: Arc<TraceClass>, first_class: ClassId, limits: Limits) -> Self {
        Self::with_classes(tree, (first_class.0..).map(ClassId), limits)
    }

    /// The program for `tree`, whose classes have `ids`, in the order of [`model::event_classes`].
    pub(super) fn with_classes(
        tree: Arc<TraceClass>,
        ids: impl Iterator<Item = ClassId>,
        limits: Limits,
    ) -> Self {
        let slots = Slots::new(&tree);
        let packet_header = compile(&[(Scope::PacketHeader, &tree.packet_header)], &slots);
        let classes = tree.streams.iter().enumerate();
        let mut streams: Vec<_> =
            classes.map(|(index, class)| StreamProgram::new(index, class, &slots, &limits)).collect();
        streams.sort_by_key(|stream| stream.id);
        for (event, class) in streams.iter_mut().flat_map(|stream| &mut stream.events).zip(ids) {
            event.class = class;
        }
        Self { tree, limits, slots, packet_header, streams }
    }

    /// The registers at the start of a packet.
    pub(super) fn registers(&self, clock: Counter) -> Registers {
        let mut registers = Registers::default();
        (registers.clock, registers.slots) = (clock, vec![0; self.slots.count()]);
        registers
    }

    /// The index in `streams` of the class that a packet header names, if it names one.
    pub(super) fn find_stream(&self, id: Option<u64>) -> Result<usize> {
        if id.is_none() && self.streams.len() == 1 {
            return Ok(0);
        }
        let id = id.unwrap_or(0);
        self.streams.binary_search_by_key(&id, |stream| stream.id).map_err(|_| {
            Error::invalid(
                codes::UNKNOWN_STREAM,
                format!("the metadata has no stream class with the id {id}"),
            )
        })
    }

    /// Whether packets start with a magic number.
    pub(super) fn has_magic(&self) -> bool {
        self.tree.dialect == Dialect::Draft || has_role(&self.tree.packet_header, Role::PacketMagic)
    }

    /// Whether the packets of one file can tell that they are of different streams, or out of order.
    pub(super) fn labels_packets(&self) -> bool {
        let has_number = |stream: &StreamClass| has_role(&stream.packet_context, Role::PacketSequenceNumber);
        self.names_senders() || self.tree.streams.iter().any(has_number)
    }

    /// Whether a tracer may write the very same bytes twice in a row, having no counter and no wide time.
    pub(super) fn may_repeat_itself(&self) -> bool {
        let is_numbered = |stream: &StreamProgram| {
            has_role(&self.tree.streams[stream.index].packet_context, Role::PacketSequenceNumber)
        };
        self.streams.iter().any(|stream| stream.stamp_bits < Some(32) && !is_numbered(stream))
    }

    /// Whether packets can name different classes, instances or CPUs.
    pub(super) fn names_senders(&self) -> bool {
        self.streams.len() > 1
            || has_role(&self.tree.packet_header, Role::StreamId)
            || self.streams.iter().any(|stream| stream.cpu.is_some())
    }

    /// Decodes an event, and appends its values with those of its packet's `context` to `out`.
    #[inline(always)]
    pub(super) fn decode_event(
        &self,
        stream: &StreamProgram,
        decoder: &mut Decoder<'_>,
        context: &[u8],
        out: &mut Vec<u8>,
    ) -> Decoded<ClassId> {
        decoder.registers.empty_elements = 0;
        let id = decoder.decode_header(&stream.event_header, stream.default_id, out)?;
        let event = stream.find_event(id).ok_or_else(|| stream.unknown_event(id))?;
        match context.try_into() {
            // LTTng's one word, the CPU, needs no call to copy it.
            Ok(word) => out.put_word(u64::from_le_bytes(word)),
            Err(_) => out.extend_from_slice(context),
        }
        decoder.decode(&event.body.get_or_init(|| self.compile_body(stream, event)).plan, out)?;
        Ok(event.class)
    }

    fn compile_body(&self, stream: &StreamProgram, event: &EventProgram) -> Body {
        let class = &self.tree.streams[stream.index];
        let event = &class.events[event.index];
        let scopes = [
            (Scope::CommonContext, &class.common_context),
            (Scope::SpecificContext, &event.specific_context),
            (Scope::Payload, &event.payload),
        ];
        let plan = compile(&scopes, &self.slots);
        let quick = match stream.quick_context {
            Some(_) => QuickBody::of(&compile(&scopes[1..], &self.slots)),
            None => QuickBody::of(&plan),
        };
        Body { plan, quick }
    }
}

impl StreamProgram {
    fn new(index: usize, class: &StreamClass, slots: &Slots, limits: &Limits) -> Self {
        let ids = class.events.iter().map(|event| event.id).enumerate();
        let event = |(index, id)| EventProgram { id, index, class: ClassId(0), body: OnceLock::new() };
        let mut events: Vec<_> = ids.map(event).collect();
        events.sort_by_key(|event| event.id);
        let event_header = compile(&[(Scope::EventHeader, &class.event_header)], slots).into();
        let default_id = if let [only] = &events[..] { only.id } else { 0 };
        let stamps = stamp_sizes(&class.event_header);
        let checks_no_lengths = limits.get(Limit::Length) >= LONGEST as u64;
        Self {
            id: class.id,
            clock: class.clock,
            stamp_bits: stamps.last().copied(),
            has_mixed_stamps: stamps.len() > 1,
            cpu: class.packet_context.as_ref().and_then(|it| NumberField::find(&model::fields(it), "cpu_id")),
            packet_context: compile(&[(Scope::PacketContext, &class.packet_context)], slots),
            quick_header: QuickHeader::of(&event_header, default_id).filter(|_| checks_no_lengths),
            quick_context: QuickContext::of(&compile(
                &[(Scope::CommonContext, &class.common_context)],
                slots,
            )),
            event_header,
            index,
            lowest_id: events.first().map_or(0, |first| first.id),
            default_id,
            events,
        }
    }

    /// The class with `id`, if it has occurred before and has a quick way.
    #[inline(always)]
    pub(super) fn quick_body(&self, id: u64) -> Option<(ClassId, &QuickBody)> {
        let event = self.find_event(id)?;
        Some((event.class, event.body.get()?.quick.as_ref()?))
    }

    #[inline(always)]
    fn find_event(&self, id: u64) -> Option<&EventProgram> {
        // Most tracers number their classes without gaps.
        let guess = self.events.get(id.wrapping_sub(self.lowest_id) as usize);
        guess.filter(|event| event.id == id).or_else(|| self.search_event(id))
    }

    #[inline(never)]
    fn search_event(&self, id: u64) -> Option<&EventProgram> {
        self.events.binary_search_by_key(&id, |event| event.id).ok().map(|index| &self.events[index])
    }

    #[cold]
    fn unknown_event(&self, id: u64) -> Error {
        Error::invalid(
            codes::UNKNOWN_EVENT,
            format!("stream class {} has no event class with the id {id}", self.id),
        )
    }
}

fn has_role(scope: &Option<FieldClass>, role: Role) -> bool {
    scope.as_ref().is_some_and(|scope| model::any_leaf(scope, &|leaf| leaf.roles.contains(&role)))
}

/// The sizes of the timestamps in an event header, from the narrowest to the widest.
fn stamp_sizes(header: &Option<FieldClass>) -> BTreeSet<u8> {
    let sizes = RefCell::new(BTreeSet::new());
    let note = |leaf: &FieldClass| {
        if let (Kind::Integer(integer), true) = (&leaf.kind, leaf.roles.contains(&Role::ClockTimestamp)) {
            sizes.borrow_mut().extend(integer.fixed.map_or([7, 64], |bits| [bits.size; 2]));
        }
        false
    };
    header.iter().for_each(|header| _ = model::any_leaf(header, &note));
    sizes.into_inner()
}

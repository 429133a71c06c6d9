//! The compiled plans of a stream class and of an event class.

use tracebridge_core::{model::Field, values::Cursor};

use super::{
    encode::{
        Encoded, Misfit, Plan,
        compile::{Slots, compile},
        execute::Encoder,
        forms::forms,
        quick::QuickEvent,
        stamp::Stamp,
    },
    walk::{Scopes, field_with, has_role},
};
use crate::ctf::{
    metadata::tree::{EventClass, FieldClass, Kind, Role, Scope, StreamClass, TraceClass},
    model,
};

/// How the packets of one stream class start.
pub(super) struct HeadPlan {
    /// Tells it from every other stream class of the output.
    pub(super) number: usize,
    pub(super) class_id: u64,
    pub(super) uuid: [u8; 16],
    pub(super) header: Plan,
    pub(super) context: Plan,
    /// The fields of the packet context that have values.
    pub(super) context_fields: Vec<Field>,
    /// The fields of the head that any field depends on.
    pub(super) slots: Slots,
    pub(super) has_content_size: bool,
    pub(super) has_packet_size: bool,
}

impl HeadPlan {
    pub(super) fn new(number: usize, trace: &TraceClass, stream: &StreamClass) -> Self {
        let mut slots = Slots::default();
        let own =
            [&trace.packet_header, &stream.packet_context, &stream.event_header, &stream.common_context];
        let of_events = stream.events.iter().flat_map(|event| [&event.specific_context, &event.payload]);
        for scope in own.into_iter().chain(of_events) {
            slots.add(scope.as_ref(), |scope| scope <= Scope::PacketContext);
        }
        let plan = |scope| compile(Scopes::of(trace, Some(stream), None), &[scope], &slots, &[]);
        Self {
            number,
            class_id: stream.id,
            uuid: trace.uuid.unwrap_or_default(),
            header: plan(Scope::PacketHeader),
            context: plan(Scope::PacketContext),
            context_fields: fields_of(&stream.packet_context),
            has_content_size: has_role(&stream.packet_context, Role::PacketContentLength),
            has_packet_size: has_role(&stream.packet_context, Role::PacketTotalLength),
            slots,
        }
    }
}

/// How the events of one class are encoded.
pub(super) struct EventPlan {
    /// The number of its [`HeadPlan`].
    pub(super) head: usize,
    /// The fields of the event header that have values.
    pub(super) header_fields: Vec<Field>,
    /// The slots that it needs, those of the head included.
    pub(super) slots: usize,
    /// Each form of the header, with the longest step in time that it may hold.
    headers: Vec<(u64, Plan)>,
    /// The first of them again, if it has a faster form.
    stamp: Option<Stamp>,
    body: Plan,
    pub(super) quick: Option<QuickEvent>,
}

impl EventPlan {
    pub(super) fn new(
        head: &HeadPlan,
        trace: &TraceClass,
        stream: &StreamClass,
        event: &EventClass,
        always_extended: bool,
    ) -> Self {
        let (scopes, mut slots) = (Scopes::of(trace, Some(stream), Some(event)), head.slots.clone());
        for &scope in &Scope::ALL[Scope::EventHeader as usize..] {
            slots.add(scopes.get(scope), |_| true);
        }
        let mut forms = forms(stream.event_header.as_ref(), event.id);
        forms.retain(|form| !form.ids.is_empty() || event.id == 0 || stream.events.len() == 1);
        if always_extended {
            forms.drain(..forms.len().saturating_sub(1));
        }
        let headers = forms.iter().map(|form| {
            let longest_step = u64::MAX.checked_shr(64 - u32::from(form.time_bits)).unwrap_or(0);
            (longest_step, compile(scopes, &[Scope::EventHeader], &slots, &form.ids))
        });
        let headers: Vec<_> = headers.collect();
        let body = &Scope::ALL[Scope::CommonContext as usize..];
        let mut needs_of_body = Slots::default();
        for &scope in body {
            needs_of_body.add(scopes.get(scope), |scope| scope == Scope::EventHeader);
        }
        let stamp =
            headers.first().filter(|_| needs_of_body.len() == 0).and_then(|(_, plan)| Stamp::of(plan));
        let body = compile(scopes, body, &slots, &[]);
        Self {
            head: head.number,
            header_fields: fields_of(&stream.event_header),
            slots: slots.len(),
            headers,
            stamp,
            quick: stamp.and_then(|stamp| QuickEvent::of(stamp, &body)),
            body,
        }
    }

    /// Encodes an event at the frame's time, with the first form of header that holds it.
    #[inline(always)]
    pub(super) fn encode(&self, encoder: &mut Encoder<'_>, header: &[u8], body: &[u8]) -> Encoded {
        match &self.stamp {
            Some(stamp) if stamp.put(encoder)? => {}
            _ => self.encode_header(encoder, header)?,
        }
        encoder.run(&self.body, &mut Cursor::new(body))
    }

    #[inline(never)]
    fn encode_header(&self, encoder: &mut Encoder<'_>, header: &[u8]) -> Encoded {
        let (start, clock, time) = (encoder.out.checkpoint(), encoder.frame.clock, encoder.frame.time);
        for (longest_step, plan) in &self.headers {
            if time.wrapping_sub(clock) > *longest_step {
                continue;
            }
            if encoder.run(plan, &mut Cursor::new(header)).is_ok() && encoder.frame.clock == time {
                return Ok(());
            }
            encoder.out.rewind(start);
            encoder.frame.clock = clock;
        }
        Err(Misfit::Time)
    }
}

fn fields_of(scope: &Option<FieldClass>) -> Vec<Field> {
    scope.as_ref().map_or_else(Vec::new, model::fields)
}

/// Whether a reader gets the times of `stream` right whichever events and packets are left out.
pub(super) fn states_full_times(stream: &StreamClass) -> bool {
    let header = stream.event_header.as_ref();
    let is_full = |event: &EventClass| forms(header, event.id).iter().any(|form| form.time_bits == 64);
    let is_timed = has_role(&stream.event_header, Role::ClockTimestamp);
    let packet_times = [Role::ClockTimestamp, Role::PacketEndTimestamp];
    (!is_timed || stream.events.iter().all(is_full))
        && packet_times.iter().filter_map(|&role| field_with(&stream.packet_context, role)).all(is_full_width)
}

/// Whether `class` is an integer of exactly 64 bits.
pub(super) fn is_full_width(class: &FieldClass) -> bool {
    matches!(&class.kind, Kind::Integer(integer) if integer.fixed.is_some_and(|bits| bits.size == 64))
}

//! Decodes a row of events the quick way, up to the first that needs a closer look.
//!
//! That is also any event whose time falls, or that ends a batch. So a job gives the same batches
//! whichever events are taken here.

use tracebridge_core::{Batch, Head, model::StreamId};

use super::{
    fields::{Decoder, QuickHeader, Room, SLACK, View},
    program::StreamProgram,
};

/// The most bytes that the values of a packet's context may take.
const CONTEXT: usize = 32;
/// Room for values is made this much at a time.
const GROWTH: usize = 1024;

/// Where a batch ends: at this bit of the packet, or with so many events or bytes of values.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub(super) stop: u64,
    pub(super) events: usize,
    pub(super) values: usize,
}

/// What the events of one packet have in common.
pub(super) struct FastPath<'a> {
    program: &'a StreamProgram,
    header: &'a QuickHeader,
    stream: StreamId,
    context: [u8; CONTEXT],
    context_size: usize,
    share: Share,
}

impl<'a> FastPath<'a> {
    pub(super) fn new(
        program: &'a StreamProgram,
        stream: StreamId,
        values: &[u8],
        share: Share,
    ) -> Option<Self> {
        let mut context = [0; CONTEXT];
        context.get_mut(..values.len())?.copy_from_slice(values);
        Some(Self {
            program,
            header: program.quick_header.as_ref()?,
            stream,
            context,
            context_size: values.len(),
            share,
        })
    }

    /// Goes on after an event that `decoder` has added to `batch`.
    #[inline(never)]
    pub(super) fn run(&self, decoder: &mut Decoder<'_>, batch: &mut Batch) {
        let (Some(bytes), Some(last_time)) = (decoder.rest(), decoder.registers.clock.plain_value()) else {
            return;
        };
        let mut clock = *last_time;
        let (origin, has_clock) = ((decoder.position / 8) as usize, self.program.clock.is_some());
        let stop = (bytes.len() - SLACK).min((self.share.stop.saturating_sub(decoder.position) / 8) as usize);
        let (mut read, mut written) = (0, batch.values_mut().len());
        for _ in batch.len() + 1..self.share.events {
            let start = read + self.header.padding_at(origin.wrapping_add(read));
            let Some(event): Option<&View> = bytes.get(start..).and_then(<[u8]>::first_chunk) else { break };
            let Some((id, time, mut at)) = self.header.decode(event, origin.wrapping_add(start), clock)
            else {
                break;
            };
            let Some((class, body)) = self.program.quick_body(id) else { break };
            let room = room_at(batch.values_mut(), written);
            room[..CONTEXT].copy_from_slice(&self.context);
            at.written = self.context_size;
            let Some(at) = body.decode(event, room, at) else { break };
            if at.read == 0
                || start + at.read >= stop
                || written + at.written >= self.share.values
                || time < clock
            {
                break;
            }
            (read, written, clock) = (start + at.read, written + at.written, time);
            batch.commit_until(Head::new(class, self.stream, has_clock.then_some(time)), written);
        }
        batch.values_mut().truncate(written);
        decoder.position += 8 * read as u64;
        *last_time = clock;
    }
}

#[inline(always)]
fn room_at(values: &mut Vec<u8>, start: usize) -> &mut Room {
    if values.len() < start + size_of::<Room>() {
        values.resize(start + GROWTH, 0);
    }
    values[start..].first_chunk_mut().expect("the room was just made")
}

//! Decodes a row of events the quick way, up to the first that needs a closer look.
//!
//! That is also any event whose time falls, or that ends a batch. So a job gives the same batches
//! whichever events are taken here.

use tracebridge_core::{Batch, Head, model::StreamId};

use super::{
    fields::{Decoder, QuickHeader, Room, SLACK, WideView},
    program::StreamProgram,
};

/// The most bytes that the values of a packet's context may take.
const CONTEXT: usize = 32;
/// Room for values is made this much at a time.
const GROWTH: usize = 4096;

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
    has_clock: bool,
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
            has_clock: program.clock.is_some(),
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
        let stop = (bytes.len() - SLACK).min((self.share.stop.saturating_sub(decoder.position) / 8) as usize);
        let mut rest = &bytes[..stop + SLACK];
        let end = ((decoder.position / 8) as usize).wrapping_add(rest.len());
        let mut values = std::mem::take(batch.values_mut());
        let mut written = values.len();
        // The room grows from small, since the very next event may need a closer look.
        let mut growth = 2 * size_of::<Room>();
        while written + size_of::<Room>() <= self.share.values {
            values.resize((written + growth).min(self.share.values), 0);
            written = self.fill((&mut rest, end), &mut clock, (&mut values, written), batch);
            if written + size_of::<Room>() <= values.len() {
                break;
            }
            growth = GROWTH;
        }
        values.truncate(written);
        *batch.values_mut() = values;
        decoder.position += 8 * (stop + SLACK - rest.len()) as u64;
        *last_time = clock;
    }

    /// Takes events off `input`, which ends at the offset `end` of its packet, for as long as `values` has room
    /// after the bytes that are `written`. Returns how many those are then.
    #[inline(never)]
    fn fill(
        &self,
        (input, end): (&mut &[u8], usize),
        last_time: &mut u64,
        (values, mut written): (&mut [u8], usize),
        batch: &mut Batch,
    ) -> usize {
        let (mut rest, mut clock) = (*input, *last_time);
        while batch.len() + 1 < self.share.events {
            let padding = self.header.padding_at(end.wrapping_sub(rest.len()));
            let Some(bytes) = rest.get(padding..) else { break };
            let Some(event): Option<&WideView> = bytes.first_chunk() else { break };
            let Some((id, time, mut at)) = self.header.decode(event, end.wrapping_sub(bytes.len()), clock)
            else {
                break;
            };
            let Some((class, body)) = self.program.quick_body(id) else { break };
            let Some(room): Option<&mut Room> = values[written..].first_chunk_mut() else { break };
            room[..CONTEXT].copy_from_slice(&self.context);
            at.written = self.context_size;
            let Some(at) = body.decode(event, room, at) else { break };
            if at.read == 0 || bytes.len() - at.read <= SLACK || time < clock {
                break;
            }
            rest = &bytes[at.read..];
            written += at.written;
            clock = time;
            batch.commit_until(Head::new(class, self.stream, self.has_clock.then_some(time)), written);
        }
        (*input, *last_time) = (rest, clock);
        written
    }
}

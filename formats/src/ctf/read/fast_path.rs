//! Decodes a row of events the quick way, up to the first that needs a closer look.
//!
//! That is also any event whose time falls, or that ends a batch. So a job gives the same batches
//! whichever events are taken here.

use tracebridge_core::{Batch, Head, model::StreamId};

use super::{
    fields::{Decoder, Lead, Progress, QuickHeader, Room, SLACK, WideView},
    program::StreamProgram,
};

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
    header: QuickHeader,
    stream: StreamId,
    has_clock: bool,
    lead: Lead<'a>,
    share: Share,
}

/// Some bytes of a packet, and [`SLACK`] more.
struct Input<'a> {
    bytes: &'a [u8],
    /// Their offset in the packet.
    origin: usize,
    /// How many of them are decoded.
    done: usize,
}

impl<'a> FastPath<'a> {
    pub(super) fn new(
        program: &'a StreamProgram,
        stream: StreamId,
        values: &[u8],
        share: Share,
    ) -> Option<Self> {
        Some(Self {
            program,
            header: program.quick_header?,
            stream,
            has_clock: program.clock.is_some(),
            lead: Lead::new(values, program.quick_context.as_ref())?,
            share,
        })
    }

    /// Goes on after an event that `decoder` has added to `batch`.
    #[inline(never)]
    pub(super) fn run(&mut self, decoder: &mut Decoder<'_>, batch: &mut Batch) {
        let (Some(bytes), Some(last_time)) = (decoder.rest(), decoder.registers.clock.plain_value()) else {
            return;
        };
        let mut clock = *last_time;
        let stop = (bytes.len() - SLACK).min((self.share.stop.saturating_sub(decoder.position) / 8) as usize);
        let mut input =
            Input { bytes: &bytes[..stop + SLACK], origin: (decoder.position / 8) as usize, done: 0 };
        let mut values = std::mem::take(batch.values_mut());
        let mut written = values.len();
        // The room grows from small, since the very next event may need a closer look.
        let mut growth = 2 * size_of::<Room>();
        while written + size_of::<Room>() <= self.share.values {
            values.resize((written + growth).min(self.share.values), 0);
            written = self.fill(&mut input, &mut clock, (&mut values, written), batch);
            if written + size_of::<Room>() <= values.len() {
                break;
            }
            growth = GROWTH;
        }
        values.truncate(written);
        *batch.values_mut() = values;
        decoder.position += 8 * input.done as u64;
        *last_time = clock;
    }

    /// Takes events off `input`, for as long as `values` has room after the bytes that are `written`. Returns
    /// how many those are then.
    #[inline(never)]
    fn fill(
        &mut self,
        input: &mut Input<'_>,
        last_time: &mut u64,
        (values, mut written): (&mut [u8], usize),
        batch: &mut Batch,
    ) -> usize {
        let Input { bytes, origin, mut done } = *input;
        let mut clock = *last_time;
        while batch.len() + 1 < self.share.events {
            let mut before = Progress::new(origin, done);
            self.header.align(&mut before);
            let start = before.read;
            let Some(event) = bytes.get(start..start.wrapping_add(SLACK)) else { break };
            let Some(event): Option<&WideView> = event.first_chunk() else { break };
            let Some((id, time, header_size)) = self.header.decode(event, clock) else { break };
            let Some((class, body)) = self.program.quick_body(id) else { break };
            let Some(room): Option<&mut Room> = values[written..].first_chunk_mut() else { break };
            let at = Progress::new(origin.wrapping_add(start), header_size);
            let Some(at) = self.lead.put(event, room, at) else { break };
            let Some(at) = body.decode(event, room, at) else { break };
            if at.read == 0 || start + at.read + SLACK >= bytes.len() || time < clock {
                break;
            }
            done = start + at.read;
            written += at.written;
            clock = time;
            batch.commit_until(Head::new(class, self.stream, self.has_clock.then_some(time)), written);
        }
        input.done = done;
        *last_time = clock;
        written
    }
}

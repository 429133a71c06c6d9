//! Keeps the workers supplied with chunks of the input, ahead of the source.

use std::time::Instant;

use tracebridge_core::{ByteWindow, Limit, ReadContext, Workers};

use super::chunk::{self, CHUNK_BYTES, Chunk, ChunkDecoder};

/// Less than this of a pipe is not worth a chunk.
const LEAST_LIVE_BYTES: usize = 32 << 10;
/// No further chunk is started while this many bytes are under way.
const BYTES_AHEAD: u64 = 8 << 20;

pub struct ReadAhead {
    workers: Workers<Chunk, (Chunk, bool)>,
    largest_packet: u64,
    /// Of the chunks that are out.
    bytes: u64,
    events: u64,
    spare: Vec<Chunk>,
    /// No chunk starts before this offset.
    paused_until: u64,
}

impl ReadAhead {
    pub fn new(context: &ReadContext, has_origin: bool, wants_origin: bool) -> Self {
        let limits = context.limits;
        let workers = Workers::new(context.threads, move || {
            let mut decoder = ChunkDecoder::new(limits, has_origin, wants_origin);
            move |mut chunk: Chunk| {
                let is_sound = decoder.decode(&mut chunk).is_some();
                (chunk, is_sound)
            }
        });
        let largest_packet = limits.get(Limit::BlockSize);
        Self { workers, largest_packet, bytes: 0, events: 0, spare: Vec::new(), paused_until: 0 }
    }

    /// Takes chunks off `window`, as far as it has any now. `events` have been passed on so far.
    pub fn start_chunks(&mut self, window: &mut ByteWindow, epoch: Option<u64>, events: u64) {
        while !self.workers.is_busy() && self.bytes < BYTES_AHEAD && window.offset() >= self.paused_until {
            if !window.wait(CHUNK_BYTES, Instant::now()) && window.held().len() < LEAST_LIVE_BYTES {
                return;
            }
            let (length, own_events) = chunk::measure(window.held(), epoch, self.largest_packet);
            if length == 0 {
                return;
            }
            let mut chunk = self.spare.pop().unwrap_or_default();
            chunk.offset = window.offset();
            chunk.packets = window.split_off(length, &mut chunk.buffer);
            chunk.events_before = events + self.events;
            chunk.events = own_events;
            self.bytes += length as u64;
            self.events += own_events;
            self.workers.submit(chunk);
        }
    }

    /// The oldest chunk, and whether all of it was decoded.
    pub fn next(&mut self) -> Option<(Chunk, bool)> {
        let (chunk, is_sound) = self.workers.next_result()?;
        self.bytes -= chunk.packets.len() as u64;
        self.events -= chunk.events;
        Some((chunk, is_sound))
    }

    pub fn recycle(&mut self, chunk: Chunk) {
        self.spare.push(chunk);
    }

    /// Gives `chunk` and all later ones back to `window`, for the source to read packet by packet.
    pub fn give_up(&mut self, chunk: &Chunk, window: &mut ByteWindow) {
        let mut bytes = chunk.bytes().to_vec();
        while let Some((later, _)) = self.next() {
            bytes.extend_from_slice(later.bytes());
        }
        window.put_back(&bytes);
        // The same distance for any number of threads, so that batches end at the same events.
        self.paused_until = chunk.offset + 2 * BYTES_AHEAD;
    }

    /// Drops the chunks that are out, before reading starts elsewhere.
    pub fn reset(&mut self) {
        while self.next().is_some() {}
        self.paused_until = 0;
    }
}

//! Has workers parse the lines of a file that declares its schema, before their turn comes.
//!
//! They keep only sound events. Any other line, and any fault, is left to the source's own loop, which still
//! goes through every line. So the result does not depend on what the workers have done.

use std::{ops::Range, sync::Arc};

use tracebridge_core::{Batch, ByteWindow, Event, Limit, Limits, Workers, json::Reader, model::Schema};

use super::declared::{Declarations, Line};

const CHUNK_BYTES: usize = 512 << 10;

/// What is declared so far.
pub(super) type Known = (Arc<Declarations>, Arc<Schema>);

/// Whole lines on their way to a worker, and their events on the way back.
#[derive(Default)]
struct Chunk {
    buffer: Vec<u8>,
    /// The part of the buffer that the source has yet to read.
    unread: Range<usize>,
    events: Batch,
    /// Where the line of each event lies in the buffer.
    lines: Vec<Range<usize>>,
    /// The first event whose line the source has not passed.
    next_event: usize,
}

impl Chunk {
    fn parse(&mut self, (declarations, schema): &Known, line_end: u8, limits: &Limits) {
        self.events.clear();
        self.lines.clear();
        self.next_event = 0;
        let mut start = self.unread.start;
        for end in memchr::memchr_iter(line_end, &self.buffer[self.unread.clone()]) {
            let line = start..self.unread.start + end + 1;
            start = line.end;
            if line.len() as u64 > limits.get(Limit::BlockSize) {
                continue;
            }
            let reader = Reader::new(&self.buffer[line.clone()], 0, limits);
            match declarations.read(reader, schema, self.events.values_mut(), false) {
                Ok(Line::Event(head)) => {
                    self.events.commit(head);
                    self.lines.push(line);
                }
                _ => self.events.rollback(),
            }
        }
    }
}

/// The bytes that were taken off a window, and come before those that it still has.
pub(super) struct ReadAhead {
    workers: Workers<(Chunk, Known), Chunk>,
    line_end: u8,
    current: Chunk,
    spare: Vec<Chunk>,
}

impl ReadAhead {
    pub fn new(threads: usize, line_end: u8, limits: Limits) -> Self {
        let parse = move |(mut chunk, known): (Chunk, Known)| {
            chunk.parse(&known, line_end, &limits);
            chunk
        };
        Self {
            workers: Workers::new(threads, move || parse),
            line_end,
            current: Chunk::default(),
            spare: Vec::new(),
        }
    }

    /// Takes chunks off `window` until the workers have enough. It stops at a line that is longer than one.
    #[inline]
    pub fn start_chunks(&mut self, window: &mut ByteWindow, known: impl Fn() -> Known) {
        while !self.workers.is_busy() {
            // A failure is for the source to meet.
            _ = window.peek(CHUNK_BYTES);
            let held = window.held();
            let Some(last) = memchr::memrchr(self.line_end, &held[..held.len().min(CHUNK_BYTES)]) else {
                return;
            };
            let mut chunk = self.spare.pop().unwrap_or_default();
            chunk.unread = window.split_off(last + 1, &mut chunk.buffer);
            self.workers.submit((chunk, known()));
        }
    }

    /// The next bytes. They are empty if the window has those.
    #[inline]
    pub fn peek(&mut self) -> &[u8] {
        if self.current.unread.is_empty() {
            self.current.lines.clear();
            if let Some(next) = self.workers.next_result() {
                self.spare.push(std::mem::replace(&mut self.current, next));
            }
        }
        &self.current.buffer[self.current.unread.clone()]
    }

    /// Steps over bytes that were peeked at. Returns false if they were the window's.
    #[inline]
    pub fn consume(&mut self, bytes: usize) -> bool {
        let has_them = !self.current.unread.is_empty();
        if has_them {
            self.current.unread.start += bytes;
        }
        has_them
    }

    /// The event of the line that was just consumed and has `length` bytes, if a worker found one.
    #[inline]
    pub fn event(&mut self, length: u64) -> Option<Event<'_>> {
        let Chunk { unread, events, lines, next_event, .. } = &mut self.current;
        while lines.get(*next_event)?.end < unread.start {
            *next_event += 1;
        }
        let line = &lines[*next_event];
        (line.end == unread.start && line.len() as u64 == length).then(|| events.event(*next_event))
    }
}

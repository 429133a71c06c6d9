//! Reads an input forwards through one reused buffer, whether it is a file, a pipe or compressed.

use std::{
    io::{self, BufRead, Read},
    ops::Range,
    time::Instant,
};

use super::{pipe::Pipe, replay::Replay};
use crate::diagnostics::{Error, ErrorKind, Result};

/// Small enough to stay in the processor's cache.
pub(super) const READ_SIZE: usize = 128 << 10;
/// A look ahead that goes no further than this stays in the buffer.
const MOST_KEPT: usize = 1 << 20;

/// Where the bytes of a window come from.
pub(super) enum Supply {
    /// Bytes that are all there, such as those of a file.
    Ready(Box<dyn Read + Send>),
    /// Bytes that may keep us waiting.
    Live(Pipe),
}

impl Supply {
    /// Reads as [`Read::read`] does. Gives `None` if nothing has come by `deadline`.
    fn read(&mut self, out: &mut [u8], deadline: Option<Instant>) -> io::Result<Option<usize>> {
        match self {
            Self::Ready(read) => read_uninterrupted(read, out).map(Some),
            Self::Live(pipe) => pipe.read(out, deadline),
        }
    }
}

/// The next bytes of an input, from [`crate::Input::window`]: peek at them, then consume them.
///
/// A failure to read comes only when the bytes before it do not suffice, and from then on always.
pub struct ByteWindow {
    supply: Supply,
    /// The unread bytes are `buffer[start..end]`.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// Where `buffer` starts in the input.
    buffer_offset: u64,
    /// The size of the input, if it is known beforehand.
    length: Option<u64>,
    /// How the supply has ended, if it has.
    ending: Option<Result<()>>,
    /// Present while the window can still be rewound.
    replay: Option<Replay>,
    is_looking_ahead: bool,
}

impl ByteWindow {
    /// A window on bytes that never keep it waiting, such as those in memory.
    pub fn new(read: impl Read + Send + 'static) -> Self {
        Self::on(Supply::Ready(Box::new(read)), None, None)
    }

    /// A window on `read`, which has the bytes at `place` in some file.
    pub(super) fn at(read: impl Read + Send + 'static, place: Range<u64>) -> Self {
        Self { buffer_offset: place.start, length: Some(place.end), ..Self::new(read) }
    }

    pub(super) fn on(supply: Supply, length: Option<u64>, replay: Option<Replay>) -> Self {
        Self {
            supply,
            buffer: Vec::new(),
            start: 0,
            end: 0,
            buffer_offset: 0,
            length,
            ending: None,
            replay,
            is_looking_ahead: false,
        }
    }

    /// Where the unread bytes start in the input.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.buffer_offset + self.start as u64
    }

    /// How many bytes are unread, if that is known without reading them.
    #[inline]
    pub fn remaining(&self) -> Option<u64> {
        match self.length {
            Some(length) => Some(length - self.offset()),
            None => (self.ending == Some(Ok(()))).then(|| self.held().len() as u64),
        }
    }

    /// The unread bytes that are at hand.
    #[inline]
    pub fn held(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// The unread bytes: at least `wanted`, unless the input ends first. Waits for them if need be.
    #[inline]
    pub fn peek(&mut self, wanted: usize) -> Result<&[u8]> {
        if self.end - self.start < wanted {
            self.fill(wanted, None);
            if let Some(failure) = self.failure().filter(|_| self.held().len() < wanted) {
                return Err(failure.clone());
            }
        }
        Ok(self.held())
    }

    /// Waits until [`ByteWindow::peek`] can answer at once. Returns false if `deadline` comes first.
    #[inline]
    pub fn wait(&mut self, wanted: usize, deadline: Instant) -> bool {
        self.end - self.start >= wanted || self.fill(wanted, Some(deadline))
    }

    /// Steps over bytes that were peeked at.
    ///
    /// # Panics
    /// If fewer are held.
    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        assert!(bytes <= self.end - self.start, "only bytes that were peeked at can be consumed");
        self.start += bytes;
    }

    /// Consumes `bytes` that were peeked at by trading its buffer for `other`, which spares a copy.
    /// Returns where they are in `other`.
    #[doc(hidden)]
    pub fn split_off(&mut self, bytes: usize, other: &mut Vec<u8>) -> Range<usize> {
        let taken = self.start..self.start + bytes;
        let rest = &self.buffer[taken.end..self.end];
        other.resize(other.len().max(rest.len()), 0);
        other[..rest.len()].copy_from_slice(rest);
        self.buffer_offset += taken.end as u64;
        self.start = 0;
        self.end = rest.len();
        std::mem::swap(&mut self.buffer, other);
        taken
    }

    /// Undoes the consumption of the last `bytes`.
    #[doc(hidden)]
    pub fn put_back(&mut self, bytes: &[u8]) {
        self.buffer_offset = self.offset() - bytes.len() as u64;
        self.buffer = [bytes, self.held()].concat();
        self.start = 0;
        self.end = self.buffer.len();
    }

    /// Whether the input has ended soundly and all of it is consumed. Waits to find out.
    #[inline]
    pub fn is_at_end(&mut self) -> bool {
        self.peek(1).is_ok_and(<[u8]>::is_empty)
    }

    /// Why reading stops after the held bytes, if it has failed. That is no damage of the format.
    pub fn failure(&self) -> Option<&Error> {
        self.ending.as_ref()?.as_ref().err()
    }

    /// Whether the bytes may keep us waiting, as those of a pipe do.
    #[inline]
    pub fn is_live(&self) -> bool {
        matches!(self.supply, Supply::Live(_))
    }

    /// Starts a look ahead, which [`ByteWindow::rewind`] or [`ByteWindow::forget_start`] must end.
    /// A long look into a pipe costs a temporary file. Works once, before anything is consumed.
    #[doc(hidden)]
    pub fn keep_start(&mut self) {
        self.is_looking_ahead = self.offset() == 0;
    }

    /// Ends the look ahead, and reads on from here.
    #[doc(hidden)]
    pub fn forget_start(&mut self) {
        self.is_looking_ahead = false;
        self.replay = None;
    }

    /// Ends the look ahead, and goes back to the start of the input.
    #[doc(hidden)]
    pub fn rewind(&mut self) -> Result<()> {
        let refusal = || Error::usage("this input cannot be read from its start again");
        if !std::mem::take(&mut self.is_looking_ahead) {
            return Err(refusal());
        }
        let replay = self.replay.take();
        if self.buffer_offset > 0 {
            let replay = replay.ok_or_else(refusal)?;
            let rest = std::mem::replace(&mut self.supply, Supply::Ready(Box::new(io::empty())));
            self.supply = replay.restart(&self.buffer[..self.end], rest)?;
            self.buffer_offset = 0;
            self.end = 0;
            self.ending = None;
        }
        self.start = 0;
        Ok(())
    }

    /// Reads as [`Read::read`] does, and fails as [`ByteWindow::peek`] does.
    pub(super) fn read_some(&mut self, out: &mut [u8]) -> Result<usize> {
        let count = self.peek(1)?.read(out)?;
        self.start += count;
        Ok(count)
    }

    /// Reads until `wanted` bytes are held or the supply ends. Returns false at `deadline`.
    #[inline(never)]
    fn fill(&mut self, wanted: usize, deadline: Option<Instant>) -> bool {
        while self.end - self.start < wanted && self.ending.is_none() {
            match self.read_more(deadline) {
                Ok(None) => return false,
                Ok(Some(0)) => self.ending = Some(self.check_length()),
                Ok(Some(count)) => self.end += count,
                Err(error) => self.ending = Some(Err(error)),
            }
        }
        true
    }

    fn read_more(&mut self, deadline: Option<Instant>) -> Result<Option<usize>> {
        // Moving only after a good part is consumed keeps a search through huge packets linear.
        let is_kept = self.is_looking_ahead && self.end < MOST_KEPT;
        if self.start > (self.end - self.start) / 4 && !is_kept {
            if let Some(replay) = self.replay.as_mut().filter(|_| self.is_looking_ahead) {
                replay.keep(&self.buffer[..self.start])?;
            }
            self.buffer.copy_within(self.start..self.end, 0);
            self.buffer_offset += self.start as u64;
            self.end -= self.start;
            self.start = 0;
        }
        // One byte more than a small file has is enough to find its end.
        let room = self.length.map_or(READ_SIZE, |length| length.min(READ_SIZE as u64 - 1) as usize + 1);
        if self.buffer.len() < self.end + room {
            self.buffer.resize(self.end + room, 0);
        }
        Ok(self.supply.read(&mut self.buffer[self.end..self.end + room], deadline)?)
    }

    fn check_length(&self) -> Result<()> {
        if self.length.is_some_and(|length| self.buffer_offset + (self.end as u64) < length) {
            return Err(
                io::Error::new(io::ErrorKind::UnexpectedEof, "the file shrank while it was read").into()
            );
        }
        Ok(())
    }
}

impl Read for ByteWindow {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.start += count;
        Ok(count)
    }
}

impl BufRead for ByteWindow {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(1).map_err(|error| match error.kind() {
            ErrorKind::Io(kind) => io::Error::new(kind, error.finding().cause.clone()),
            _ => io::Error::other(error),
        })
    }

    fn consume(&mut self, bytes: usize) {
        Self::consume(self, bytes);
    }
}

/// One call of [`Read::read`], repeated if a signal interrupts it.
pub(super) fn read_uninterrupted(read: &mut (impl Read + ?Sized), out: &mut [u8]) -> io::Result<usize> {
    loop {
        match read.read(out) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

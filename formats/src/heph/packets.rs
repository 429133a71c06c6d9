//! Splits a trace into packets, and finds the next sound one after damage.

use std::time::Instant;

use tracebridge_core::{ByteWindow, Error, Input, Limit, Limits, ReadContext, Result, codes};

use super::layout::{self, EVENT_MAGIC, EventHeader, PREFIX, SMALLEST_EVENT, Setting};

/// A packet of a sound size, whose event is not checked yet.
pub enum Packet<'a> {
    Event(EventHeader, &'a [u8]),
    Option(Setting<'a>),
}

impl<'a> Packet<'a> {
    /// Reads the bytes that [`Packets::peek`] returned.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        match EventHeader::split(bytes) {
            Some((header, body)) if bytes.starts_with(&EVENT_MAGIC) => Ok(Self::Event(header, body)),
            _ => Setting::parse(bytes).map(Self::Option),
        }
    }
}

pub struct Packets {
    pub window: ByteWindow,
    limits: Limits,
}

impl Packets {
    pub fn open(input: &Input, context: &ReadContext) -> Result<Self> {
        Ok(Self { window: input.window(context)?, limits: context.limits })
    }

    /// Where the next packet starts in the file.
    pub fn offset(&self) -> u64 {
        self.window.offset()
    }

    #[inline]
    pub fn is_at_end(&mut self) -> bool {
        self.window.is_at_end()
    }

    /// Steps over bytes that were peeked at.
    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.window.consume(bytes);
    }

    /// Waits for the next packet, a fault or the end. Returns false if `deadline` comes first.
    pub fn wait(&mut self, deadline: Instant) -> bool {
        self.window.wait(PREFIX, deadline)
            && self.peek_size().ok().is_none_or(|size| self.window.wait(size, deadline))
    }

    /// All bytes of the next packet.
    #[inline]
    pub fn peek(&mut self) -> Result<&[u8]> {
        let size = self.peek_size()?;
        let ahead = self.window.peek(size)?;
        if ahead.len() < size {
            return Err(truncated(size, ahead.len() as u64));
        }
        if !ahead.starts_with(&EVENT_MAGIC) && self.swallows_packets(size) {
            let cause = format!("an option's size of {size} runs over other packets");
            return Err(Error::invalid(codes::BAD_SIZE, cause));
        }
        Ok(&self.window.held()[..size])
    }

    /// The size of the next packet, if it is worth loading.
    #[inline(always)]
    fn peek_size(&mut self) -> Result<usize> {
        let ahead = self.window.peek(PREFIX)?;
        let Some(&[m0, m1, m2, m3, size @ ..]) = ahead.first_chunk::<PREFIX>() else {
            return Err(truncated(PREFIX, ahead.len() as u64));
        };
        let magic = [m0, m1, m2, m3];
        let size = u32::from_be_bytes(size) as usize;
        let least = if magic == EVENT_MAGIC { SMALLEST_EVENT } else { PREFIX + 2 };
        if !layout::starts_with_magic(&magic) {
            let cause =
                format!("a packet starts with {:#010x}, which is no Heph magic", u32::from_be_bytes(magic));
            return Err(Error::invalid(codes::BAD_MAGIC, cause));
        }
        if size < least {
            let cause = format!("the packet's size is {size}, below the least of {least}");
            return Err(Error::invalid(codes::BAD_SIZE, cause));
        }
        if size > ahead.len()
            && let Some(left) = self.window.remaining().filter(|&left| size as u64 > left)
        {
            return Err(truncated(size, left));
        }
        self.limits.check(Limit::BlockSize, size as u64, "the packet's size")?;
        Ok(size)
    }

    /// An option's value may be any bytes, so only its neighbours can show that its size is wrong.
    fn swallows_packets(&mut self, size: usize) -> bool {
        let ends_badly = |next: &[u8]| next.len() >= EVENT_MAGIC.len() && !layout::starts_with_magic(next);
        layout::find_magic(&self.window.held()[PREFIX..size]).is_some()
            && self.window.peek(size + EVENT_MAGIC.len()).is_ok_and(|ahead| ends_badly(&ahead[size..]))
    }

    /// Moves past a bad packet, to the next sound one or the end. Returns whether it met only zeros.
    ///
    /// The bad packet's size is not trusted even where it leads to a magic, because a wrong one
    /// that does so by chance would cost the intact events in between.
    pub fn resynchronise(&mut self) -> Result<bool> {
        let mut only_zeros = true;
        while !self.is_at_end() {
            let ahead = self.window.peek(1 + EVENT_MAGIC.len())?;
            let magic = layout::find_magic(&ahead[1..]);
            // A magic may straddle the end of the buffer.
            let step = magic.map_or(ahead.len().saturating_sub(EVENT_MAGIC.len()).max(1), |at| at + 1);
            only_zeros &= ahead[..step].iter().all(|&byte| byte == 0);
            self.consume(step);
            if self.is_sound() {
                break;
            }
        }
        Ok(only_zeros)
    }

    fn is_sound(&mut self) -> bool {
        match self.peek().and_then(Packet::parse) {
            Ok(Packet::Event(_, body)) => layout::walk_event(body, drop).is_ok(),
            other => other.is_ok(),
        }
    }
}

/// The options after the last event of a file that ends with `bytes`. They are found backwards: each
/// ends where the next one starts.
pub fn trailing_options(bytes: &[u8]) -> Vec<Setting<'_>> {
    let mut options = Vec::new();
    let mut end = bytes.len();
    for start in memchr::memmem::rfind_iter(bytes, &layout::OPTION_MAGIC) {
        let packet = &bytes[start..end];
        if packet.get(4..PREFIX) == Some(&(packet.len() as u32).to_be_bytes()) {
            options.extend(Setting::parse(packet).ok());
            end = start;
        }
    }
    options.reverse();
    options
}

#[cold]
fn truncated(size: usize, left: u64) -> Error {
    Error::invalid(codes::TRUNCATED, format!("the packet needs {size} bytes, and {left} remain"))
}

//! Splits a file into packets through one reused buffer, and finds the next sound one after damage.

use std::{fs::File, io::Read};

use tracebridge_core::{Error, Input, Limit, Limits, Result, codes};

use super::layout::{self, EVENT_MAGIC, EventHeader, PREFIX, SMALLEST_EVENT, Setting};

/// Small enough to stay in the processor's cache.
const READ_SIZE: usize = 128 << 10;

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
    file: File,
    limits: Limits,
    buffer: Vec<u8>,
    /// Where the unread part of `buffer` starts.
    start: usize,
    offset: u64,
    length: u64,
}

impl Packets {
    pub fn open(input: &Input, limits: Limits) -> Result<Self> {
        let file = input.open()?;
        let length = file.metadata()?.len();
        Ok(Self { file, limits, buffer: Vec::new(), start: 0, offset: 0, length })
    }

    /// Where the next packet starts in the file.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    pub fn is_at_end(&self) -> bool {
        self.offset == self.length
    }

    /// Steps over bytes that were peeked at.
    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.start += bytes;
        self.offset += bytes as u64;
    }

    /// All bytes of the next packet.
    #[inline]
    pub fn peek(&mut self) -> Result<&[u8]> {
        let left = self.length - self.offset;
        let Some(&[m0, m1, m2, m3, size @ ..]) = self.fill(PREFIX)?.first_chunk::<PREFIX>() else {
            return Err(truncated(PREFIX, left));
        };
        let (magic, size) = ([m0, m1, m2, m3], u32::from_be_bytes(size) as usize);
        let least = if magic == EVENT_MAGIC { SMALLEST_EVENT } else { PREFIX + 2 };
        if !layout::starts_with_magic(&magic) {
            let cause =
                format!("a packet starts with {:#010x}, which is no Heph magic", u32::from_be_bytes(magic));
            return Err(Error::invalid(codes::BAD_MAGIC, cause));
        }
        if size < least {
            return Err(Error::invalid(
                codes::BAD_SIZE,
                format!("the packet's size is {size}, below the least of {least}"),
            ));
        }
        if size as u64 > left {
            return Err(truncated(size, left));
        }
        self.limits.check(Limit::BlockSize, size as u64, "the packet's size")?;
        let (packet, next) = self.fill(size + EVENT_MAGIC.len())?.split_at(size);
        if magic != EVENT_MAGIC && swallows_packets(packet, next) {
            return Err(Error::invalid(
                codes::BAD_SIZE,
                format!("an option's size of {size} runs over other packets"),
            ));
        }
        Ok(packet)
    }

    /// Moves past a bad packet, to the next sound one or the end. Returns whether it met only zeros.
    ///
    /// The bad packet's size is not trusted even where it leads to a magic, because a wrong one
    /// that does so by chance would cost the intact events in between.
    pub fn resynchronise(&mut self) -> Result<bool> {
        let mut only_zeros = true;
        while !self.is_at_end() {
            let ahead = self.fill(1 + EVENT_MAGIC.len())?;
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

    /// The unread bytes: at least `wanted`, unless the file ends first.
    #[inline]
    fn fill(&mut self, wanted: usize) -> Result<&[u8]> {
        if self.buffer.len() - self.start < wanted {
            self.refill(wanted)?;
        }
        Ok(&self.buffer[self.start..])
    }

    fn refill(&mut self, wanted: usize) -> Result<()> {
        let held = self.buffer.len() - self.start;
        // With some to spare, a search through many false, huge packets does not refill for each.
        let target = (self.length - self.offset).min(READ_SIZE.max(wanted + wanted / 4) as u64) as usize;
        if target > held {
            self.buffer.copy_within(self.start.., 0);
            self.buffer.resize(target, 0);
            self.start = 0;
            self.file.read_exact(&mut self.buffer[held..])?;
        }
        Ok(())
    }
}

/// An option's value may be any bytes, so only its neighbours can show that its size is wrong.
fn swallows_packets(packet: &[u8], next: &[u8]) -> bool {
    next.len() >= EVENT_MAGIC.len()
        && !layout::starts_with_magic(next)
        && layout::find_magic(&packet[PREFIX..]).is_some()
}

#[cold]
fn truncated(size: usize, left: u64) -> Error {
    Error::invalid(codes::TRUNCATED, format!("the packet needs {size} bytes, and {left} remain"))
}

//! Steps through the records of one page of the kernel's ring buffer.

use std::ops::Range;

use tracebridge_core::{Error, Result, codes};

use crate::shared::tracepoints::bytes::Endian;

/// The bits of a page's length that say that events were lost before it, and that their number follows its data.
const HAS_LOSS: u64 = 1 << 31;
const HAS_COUNT: u64 = 1 << 30;

/// A record starts with 5 bits of type and this many of time since the last.
const DELTA_BITS: u32 = 27;
/// The types above those that are a length in words.
const PADDING: u32 = 29;
const LONG_DELTA: u32 = 30;
const ABSOLUTE_TIME: u32 = 31;
/// The bits that an absolute time has no room for.
const HIGH_TIME: u64 = !0 << 59;

/// The unread records of a page, as offsets into the bytes that hold it.
#[derive(Clone, Debug, Default)]
pub struct Page {
    pub unread: Range<usize>,
    /// Of the latest record.
    pub time: u64,
    /// Present if events were lost before it, with their number if that is known.
    pub loss: Option<Option<u64>>,
}

impl Page {
    /// The page of `size` bytes at `start`. If `bytes` end before that, it has the records that are there.
    pub fn open(bytes: &[u8], start: usize, size: usize, endian: Endian, long_size: u8) -> Result<Self> {
        let header = endian.u64(bytes, start).zip(endian.unsigned(bytes, start + 8, long_size));
        let Some((time, commit)) = header else { return Ok(Self::default()) };
        // Even a page without records has the time at which it was begun.
        if time == 0 && commit == 0 {
            return Err(Error::invalid(
                codes::BAD_SIZE,
                "a page starts with zeros, so its events are missing",
            ));
        }
        // A 64-bit kernel extends the sign of the flags.
        let length = (commit & (HAS_COUNT - 1)) as usize;
        let data = start + 8 + usize::from(long_size);
        if data + length > start + size {
            let cause = format!("a page of {size} bytes says that it holds {length}");
            return Err(Error::invalid(codes::BAD_SIZE, cause));
        }
        let count = endian.unsigned(bytes, data + length, long_size).filter(|_| commit & HAS_COUNT != 0);
        let loss = (commit & HAS_LOSS != 0).then_some(count);
        Ok(Self { unread: data..(data + length).min(bytes.len()), time, loss })
    }

    /// Where the next event's data is. After an error, [`Page::unread`] starts at the record that is at fault.
    #[inline(always)]
    pub fn next(&mut self, bytes: &[u8], endian: Endian) -> Result<Option<Range<usize>>> {
        while !self.unread.is_empty() {
            let (start, rest) = (self.unread.start, &bytes[self.unread.clone()]);
            let word = endian.u32(rest, 0).ok_or_else(overrun)?;
            let (kind, delta) = match endian {
                Endian::Little => (word & 31, u64::from(word >> 5)),
                Endian::Big => (word >> DELTA_BITS, u64::from(word & ((1 << DELTA_BITS) - 1))),
            };
            let second = || endian.u32(rest, 4).map(u64::from).ok_or_else(overrun);
            let (header, size) = match kind {
                1..PADDING => (4, 4 + 4 * u64::from(kind)),
                PADDING if delta == 0 => break,
                0 | PADDING => (8, 4 + second()?.next_multiple_of(4)),
                _ => (8, 8),
            };
            if size < header || size > rest.len() as u64 {
                return Err(overrun());
            }
            self.time = match kind {
                LONG_DELTA => self.time.wrapping_add(second()? << DELTA_BITS | delta),
                ABSOLUTE_TIME => self.time & HIGH_TIME | second()? << DELTA_BITS | delta,
                _ => self.time.wrapping_add(delta),
            };
            self.unread.start += size as usize;
            if kind < PADDING {
                return Ok(Some(start + header as usize..self.unread.start));
            }
        }
        self.unread = 0..0;
        Ok(None)
    }
}

#[cold]
fn overrun() -> Error {
    Error::invalid(codes::BAD_SIZE, "a record does not fit into its page")
}

//! The header that every record has, and the types of record.

use crate::shared::tracepoints::bytes::{Bytes, Endian};

pub const HEADER: usize = 8;

pub mod kind {
    pub const MMAP: u32 = 1;
    pub const LOST: u32 = 2;
    pub const COMM: u32 = 3;
    pub const EXIT: u32 = 4;
    pub const THROTTLE: u32 = 5;
    pub const UNTHROTTLE: u32 = 6;
    pub const FORK: u32 = 7;
    pub const SAMPLE: u32 = 9;
    pub const MMAP2: u32 = 10;
    pub const LOST_SAMPLES: u32 = 13;
    pub const SWITCH: u32 = 14;
    pub const SWITCH_CPU_WIDE: u32 = 15;
    pub const KSYMBOL: u32 = 17;
    pub const CGROUP: u32 = 19;
    /// The first of those that perf itself writes.
    pub const ATTR: u32 = 64;
    pub const EVENT_TYPE: u32 = 65;
    pub const TRACING_DATA: u32 = 66;
    pub const BUILD_ID: u32 = 67;
    pub const FINISHED_ROUND: u32 = 68;
    pub const AUXTRACE: u32 = 71;
    pub const STAT: u32 = 76;
    pub const EVENT_UPDATE: u32 = 78;
    pub const FEATURE: u32 = 80;
    pub const COMPRESSED: u32 = 81;
    pub const COMPRESSED_ALIGNED: u32 = 83;
}

#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub kind: u32,
    pub misc: u16,
    /// With the header.
    pub size: usize,
}

impl Header {
    /// The header at the start of `bytes`, if it is whole.
    #[inline(always)]
    pub fn of(bytes: &[u8], endian: Endian) -> Option<Self> {
        let bytes: &[u8; HEADER] = bytes.first_chunk()?;
        Some(Self {
            kind: endian.u32(bytes, 0)?,
            misc: endian.u16(bytes, 4)?,
            size: endian.u16(bytes, 6)?.into(),
        })
    }

    #[inline(always)]
    pub fn is_from_kernel(self) -> bool {
        self.kind < kind::ATTR
    }

    /// Whether a record can start so. There is room for the types of future versions.
    #[inline(always)]
    pub fn is_sound(self) -> bool {
        self.size >= HEADER && matches!(self.kind, 1..40 | kind::ATTR..100)
    }
}

/// A whole record.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub header: Header,
    /// What follows the header.
    pub body: Bytes<'a>,
}

impl<'a> Record<'a> {
    /// The record at the start of `bytes`, if it is whole.
    #[inline(always)]
    pub fn of(bytes: &'a [u8], endian: Endian) -> Option<Self> {
        let header = Header::of(bytes, endian)?;
        Some(Self { header, body: Bytes::new(bytes.get(HEADER..header.size)?, endian) })
    }
}

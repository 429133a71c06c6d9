//! The container: a preamble, chunks with a fixed header, and a trailer.

use blake2::{Blake2b, Digest, digest::consts::U8};
use blake2b_simd::many::{HashManyJob, hash_many};
use serde::{Deserialize, Serialize};
use tracebridge_core::Confidence;

/// What every version's magic starts with.
pub const MAGIC_STEM: &[u8] = b"crimson_debug_trace_v";
pub const PREAMBLE_SIZE: usize = 27;
pub const HEADER_SIZE: usize = 32;
pub const TRAILER_SIZE: usize = 16;

const ZSTD: u32 = 1;
const MSGPACK: u32 = 2;

/// The version of the container.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    One = 1,
    /// Never compressed, and its ticks are consecutive.
    Two = 2,
}

impl Version {
    pub const ALL: [Self; 2] = [Self::One, Self::Two];

    pub fn preamble(self) -> Vec<u8> {
        [MAGIC_STEM, &[self.digit(), b'\n'], &(self as u32).to_le_bytes()].concat()
    }

    pub fn trailer(self, footer_offset: u64) -> Vec<u8> {
        [&b"CDTFTR"[..], &[self.digit(), b'\n'], &footer_offset.to_le_bytes()].concat()
    }

    fn digit(self) -> u8 {
        b'0' + self as u8
    }
}

/// What a chunk holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    Meta,
    #[default]
    Tick,
    Footer,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Meta => "META",
            Self::Tick => "TICK",
            Self::Footer => "FOTR",
        }
    }
}

/// The first and the last tick of some rows.
pub type Span = (i32, i32);

/// The span of a chunk that has no rows.
pub const NO_SPAN: Span = (-1, -1);

/// The header of a chunk. No checksum covers it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub kind: Kind,
    pub span: Span,
    pub compressed: bool,
    pub stored_size: u32,
    pub payload_size: u32,
    pub checksum: u64,
}

impl Header {
    /// The header that `bytes` start with, if they start with one.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let bytes: &[u8; HEADER_SIZE] = bytes.first_chunk()?;
        let (words, _) = bytes.as_chunks();
        let kinds = [Kind::Meta, Kind::Tick, Kind::Footer];
        let kind = kinds.into_iter().find(|kind| kind.name().as_bytes() == words[0])?;
        let flags = u32::from_le_bytes(words[3]);
        (flags & MSGPACK != 0).then_some(Self {
            kind,
            span: (i32::from_le_bytes(words[1]), i32::from_le_bytes(words[2])),
            compressed: flags & ZSTD != 0,
            stored_size: u32::from_le_bytes(words[4]),
            payload_size: u32::from_le_bytes(words[5]),
            checksum: u64::from_le_bytes(*bytes.last_chunk()?),
        })
    }

    pub fn put(&self, out: &mut Vec<u8>) {
        let flags = if self.compressed { MSGPACK | ZSTD } else { MSGPACK };
        out.extend_from_slice(self.kind.name().as_bytes());
        for word in [self.span.0 as u32, self.span.1 as u32, flags, self.stored_size, self.payload_size] {
            out.extend_from_slice(&word.to_le_bytes());
        }
        out.extend_from_slice(&self.checksum.to_le_bytes());
    }

    /// The bytes that the chunk takes in the file.
    pub fn chunk_size(&self) -> u64 {
        HEADER_SIZE as u64 + u64::from(self.stored_size)
    }

    /// What the footer says of this chunk when it lies at `offset`.
    pub fn entry(&self, offset: u64) -> IndexEntry {
        IndexEntry {
            start_tick: self.span.0,
            end_tick: self.span.1,
            file_offset: offset,
            compressed_len: self.stored_size,
            uncompressed_len: self.payload_size,
            checksum: self.checksum,
        }
    }
}

/// A TICK chunk as the footer lists it, with the keys in the order in which they are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexEntry {
    pub start_tick: i32,
    pub end_tick: i32,
    pub file_offset: u64,
    pub compressed_len: u32,
    pub uncompressed_len: u32,
    pub checksum: u64,
}

/// BLAKE2b with a digest length of 8, which is not the start of a longer digest.
pub fn checksum(payload: &[u8]) -> u64 {
    u64::from_le_bytes(Blake2b::<U8>::digest(payload).into())
}

/// So many payloads are best hashed at once, each in a lane of the processor's vectors.
pub const HASHED_AT_ONCE: usize = 4;
/// But chunks wait for others only until they have this many bytes. Grouping large ones would double the memory.
pub const BYTES_AT_ONCE: usize = 4 << 20;

/// The [`checksum`] of each payload.
pub fn checksums<'a>(payloads: impl ExactSizeIterator<Item = &'a [u8]>) -> Vec<u64> {
    if payloads.len() == 1 {
        return payloads.map(checksum).collect();
    }
    let mut parameters = blake2b_simd::Params::new();
    parameters.hash_length(size_of::<u64>());
    let mut jobs: Vec<_> = payloads.map(|payload| HashManyJob::new(&parameters, payload)).collect();
    hash_many(&mut jobs);
    let sum = |job: &HashManyJob<'_>| job.to_hash().as_bytes().try_into().expect("the digest has 8 bytes");
    jobs.iter().map(sum).map(u64::from_le_bytes).collect()
}

/// Rates the start of a file.
pub fn probe(start: &[u8]) -> Confidence {
    let is_cut_magic = start.len() >= b"crimson_".len() && MAGIC_STEM.starts_with(start);
    let first_chunk = start.get(PREAMBLE_SIZE..).and_then(Header::parse);
    if start.starts_with(MAGIC_STEM) {
        Confidence::Certain
    } else if is_cut_magic || first_chunk.is_some_and(|header| header.span == NO_SPAN) {
        Confidence::Possible
    } else {
        Confidence::No
    }
}

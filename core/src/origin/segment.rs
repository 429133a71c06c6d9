//! Frames the origin record as a series of versioned, checksummed, compressed segments.

use std::cell::RefCell;

use twox_hash::XxHash3_64;

use crate::{
    diagnostics::{Error, Result},
    format::{Limit, Limits},
};

thread_local! {
    /// Making one for each segment would cost half as much as using it.
    static DECOMPRESSOR: RefCell<zstd::bulk::Decompressor<'static>> = RefCell::default();
}

const MAGIC: &[u8; 4] = b"TBOR";
const VERSION: u8 = 1;
/// Magic, version, kind, stored size, plain size, checksum of all that, checksum of the payload.
const HEADER: usize = 26;
const CHECKED_HEADER: usize = 14;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Opening = 1,
    Run = 2,
    Closing = 3,
    /// In place of the opening, in the record of a folder whose traces are written apart.
    Parts = 4,
}

/// Makes segments.
#[derive(Default)]
pub(super) struct Framer {
    /// Made for the first segment.
    compressor: Option<zstd::bulk::Compressor<'static>>,
}

impl Framer {
    pub(super) fn frame(&mut self, kind: Kind, payload: &[u8]) -> Result<Vec<u8>> {
        let compressor = match &mut self.compressor {
            Some(compressor) => compressor,
            none => none.insert(zstd::bulk::Compressor::new(1)?),
        };
        let stored = compressor.compress(payload)?;
        let mut segment = Vec::with_capacity(HEADER + stored.len());
        segment.extend(MAGIC.iter().chain(&[VERSION, kind as u8]));
        for size in [stored.len(), payload.len()] {
            let size = u32::try_from(size).map_err(|_| Error::unsupported("the schema is over 4 GiB"))?;
            segment.extend(size.to_le_bytes());
        }
        segment.extend(header_check(&segment));
        segment.extend(XxHash3_64::oneshot(&stored).to_le_bytes());
        segment.extend(stored);
        Ok(segment)
    }
}

/// Whether the segment that `record` starts with claims to be of `kind`.
pub(super) fn starts_with(record: &[u8], kind: Kind) -> bool {
    record.strip_prefix(MAGIC).is_some_and(|rest| rest.get(1) == Some(&(kind as u8)))
}

fn header_check(header: &[u8]) -> [u8; 4] {
    (XxHash3_64::oneshot(&header[..CHECKED_HEADER]) as u32).to_le_bytes()
}

/// What the start of some bytes of the record turned out to be.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Parsed {
    Segment(Kind, Vec<u8>),
    /// Not a sound segment.
    Damaged,
    /// More bytes are needed.
    Incomplete,
}

/// Parses the start of `record`, and says how many bytes that used.
pub(super) fn parse(record: &[u8], limits: &Limits) -> Result<(Parsed, usize)> {
    let Some((header, rest)) = record.split_first_chunk::<HEADER>() else {
        return Ok((Parsed::Incomplete, 0));
    };
    let damaged = || {
        let next = memchr::memmem::find(&record[1..], MAGIC).map_or(record.len() - MAGIC.len(), |at| at + 1);
        Ok((Parsed::Damaged, next))
    };
    if !header.starts_with(MAGIC) || header[CHECKED_HEADER..][..4] != header_check(header) {
        return damaged();
    }
    let kind = [Kind::Opening, Kind::Run, Kind::Closing, Kind::Parts]
        .into_iter()
        .find(|&kind| kind as u8 == header[5]);
    let (VERSION, Some(kind)) = (header[4], kind) else {
        let cause =
            format!("the origin record has version {}, and this release knows only {VERSION}", header[4]);
        return Err(Error::unsupported(cause).remedy("upgrade tracebridge, or pass --as-stored"));
    };
    let [stored_size, plain_size] =
        [6, 10].map(|at| u32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte])));
    limits.check(Limit::BlockSize, stored_size.max(plain_size).into(), "a segment of the origin record")?;
    let Some(stored) = rest.get(..stored_size as usize) else { return Ok((Parsed::Incomplete, 0)) };
    if header[HEADER - 8..] != XxHash3_64::oneshot(stored).to_le_bytes() {
        return damaged();
    }
    match DECOMPRESSOR.with_borrow_mut(|zstd| zstd.decompress(stored, plain_size as usize)) {
        Ok(payload) => Ok((Parsed::Segment(kind, payload), HEADER + stored.len())),
        Err(_) => damaged(),
    }
}

/// The payload of the closing with which `record` ends, if it has all of it.
pub(super) fn find_closing(record: &[u8], limits: &Limits) -> Option<Vec<u8>> {
    let start = [&MAGIC[..], &[VERSION, Kind::Closing as u8]].concat();
    let at = memchr::memmem::rfind(record, &start)?;
    match parse(&record[at..], limits) {
        Ok((Parsed::Segment(_, payload), used)) if at + used == record.len() => Some(payload),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        Framer::default().frame(Kind::Run, b"payload").unwrap()
    }

    #[test]
    fn any_changed_byte_is_damage() {
        let (segment, limits) = (sample(), Limits::default());
        assert_eq!(
            parse(&segment, &limits),
            Ok((Parsed::Segment(Kind::Run, b"payload".to_vec()), segment.len()))
        );
        for at in 0..segment.len() {
            let mut changed = segment.clone();
            changed[at] ^= 1;
            assert_eq!(parse(&changed, &limits).unwrap().0, Parsed::Damaged, "byte {at}");
            assert_eq!(parse(&segment[..at], &limits), Ok((Parsed::Incomplete, 0)));
        }
    }

    #[test]
    fn an_unknown_version_is_refused() {
        let mut segment = sample();
        segment[4] = 2;
        let check = header_check(&segment);
        segment[CHECKED_HEADER..][..4].copy_from_slice(&check);
        assert!(parse(&segment, &Limits::default()).unwrap_err().to_string().contains("has version 2"));
    }
}

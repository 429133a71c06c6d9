//! Puts checksums around fuzzed payloads, which no mutation would get past, and takes them off.

use blake2::{Blake2b, Digest, digest::consts::U8};
use xxhash_rust::xxh3::xxh3_64;

const CDT_PREAMBLE: &[u8] = b"crimson_debug_trace_v1\n\x01\0\0\0";

fn size_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

/// A CDT file whose first payload is META, whose last is the footer, and whose others are ticks.
pub fn cdt_file(payloads: &[&[u8]]) -> Vec<u8> {
    let (mut file, mut last_chunk) = (CDT_PREAMBLE.to_vec(), 0);
    for (index, payload) in payloads.iter().enumerate() {
        let (kind, tick) = match index {
            0 => (b"META", u32::MAX),
            _ if index + 1 == payloads.len() => (b"FOTR", u32::MAX),
            _ => (b"TICK", 0),
        };
        last_chunk = file.len() as u64;
        file.extend(kind);
        file.extend(
            [tick, tick, 2, payload.len() as u32, payload.len() as u32].map(u32::to_le_bytes).concat(),
        );
        file.extend(Blake2b::<U8>::digest(payload));
        file.extend(*payload);
    }
    [&file, &b"CDTFTR1\n"[..], &last_chunk.to_le_bytes()].concat()
}

pub fn cdt_payloads(file: &[u8]) -> Vec<Vec<u8>> {
    let (mut at, mut payloads) = (CDT_PREAMBLE.len(), Vec::new());
    while let Some(stored) = size_at(file, at + 16).and_then(|size| file.get(at + 32..at + 32 + size)) {
        payloads.push(zstd::decode_all(stored).unwrap_or_else(|_| stored.to_vec()));
        at += 32 + stored.len();
    }
    payloads
}

/// An origin record whose first payload is its opening, whose last is its closing.
pub fn origin_record(payloads: &[&[u8]]) -> Vec<u8> {
    let segment = |(index, payload): (usize, &&[u8])| {
        let kind = if index == 0 { 1 } else { 2 + u8::from(index + 1 == payloads.len()) };
        let stored = zstd::bulk::compress(payload, -5).unwrap();
        let sizes = [stored.len() as u32, payload.len() as u32].map(u32::to_le_bytes).concat();
        let header = [&b"TBOR\x01"[..], &[kind], &sizes].concat();
        [&header[..], &xxh3_64(&header).to_le_bytes()[..4], &xxh3_64(&stored).to_le_bytes(), &stored].concat()
    };
    payloads.iter().enumerate().flat_map(segment).collect()
}

pub fn origin_payloads(record: &[u8]) -> Vec<Vec<u8>> {
    let (mut at, mut payloads) = (0, Vec::new());
    while let Some(stored) = size_at(record, at + 6).and_then(|size| record.get(at + 26..at + 26 + size)) {
        payloads.extend(zstd::decode_all(stored));
        at += 26 + stored.len();
    }
    payloads
}

/// The origin record of a Parquet folder with one section.
pub fn parquet_record(payloads: [&[u8]; 3]) -> Vec<u8> {
    let mut record = b"TBPQ\x01\0\0\0".to_vec();
    let mut last_frame = 0;
    for (kind, payload) in [1, 2, 4].into_iter().zip(payloads) {
        let stored = zstd::bulk::compress(payload, 1).unwrap();
        last_frame = record.len() as u64;
        record.push(kind);
        record.extend([stored.len() as u32, payload.len() as u32].map(u32::to_le_bytes).concat());
        record.extend(stored);
    }
    [record, last_frame.to_le_bytes().into()].concat()
}

/// The payloads of such a record.
pub fn parquet_payloads(record: &[u8]) -> Vec<Vec<u8>> {
    let (mut payloads, mut at) = (Vec::new(), 8);
    while let Some(stored) = size_at(record, at + 1).and_then(|size| record.get(at + 9..at + 9 + size)) {
        payloads.push(zstd::decode_all(stored).unwrap());
        at += 9 + stored.len();
    }
    payloads
}

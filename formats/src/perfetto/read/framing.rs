//! Finds packets: in a file, inside a compressed packet, and after damage. The format has no magic number.

use std::io::Read;

use tracebridge_core::{Confidence, Error, Limit, Limits, Result, codes};

use crate::perfetto::{
    layout::packet,
    messages::packet_kind,
    wire::{Fields, Wire, varint},
};

/// The tag that each packet starts with.
pub(super) const TAG: u8 = 0x0a;

/// What is at the start of some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Frame<'a> {
    /// A packet, and its size with its tag and length.
    Packet(&'a [u8], usize),
    /// The start of a packet of at least this size.
    Short(u64),
    Other,
}

#[inline(always)]
pub(super) fn frame(bytes: &[u8]) -> Frame<'_> {
    let Some(mut rest) = bytes.strip_prefix(&[TAG]) else {
        return if bytes.is_empty() { Frame::Short(1) } else { Frame::Other };
    };
    match varint(&mut rest) {
        Ok(length) => {
            let head = bytes.len() - rest.len();
            let packet = usize::try_from(length).ok().and_then(|length| rest.get(..length));
            packet.map_or(Frame::Short(length.saturating_add(head as u64)), |it| {
                Frame::Packet(it, head + it.len())
            })
        }
        Err(fault) if Fields::is_cut(fault) => Frame::Short(bytes.len() as u64 + 1),
        Err(_) => Frame::Other,
    }
}

/// How much a packet looks like one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    None,
    /// It parses.
    Message,
    /// It has content of a kind that we know.
    Content,
    /// It also has a sequence.
    Whole,
}

fn likeness(packet: &[u8], is_cut: bool) -> Likeness {
    let (mut fields, mut has_content, mut has_sequence) = (Fields(packet), false, false);
    loop {
        match fields.next().map(|field| field.map(|field| (field.number, field.value))) {
            Ok(Some((packet::SEQUENCE_ID, Wire::Number(_)))) => has_sequence = true,
            Ok(Some((packet::SEQUENCE_FLAGS, Wire::Number(_)))) => has_content = true,
            Ok(Some((packet::SEQUENCE_ID | packet::TIMESTAMP | packet::SEQUENCE_FLAGS, Wire::Bytes(_)))) => {
                return Likeness::None;
            }
            Ok(Some((number, Wire::Bytes(inner)))) if packet_kind(number).is_some() => {
                let is_message = Fields(inner).sound().map(|it| it.raw.len()).sum::<usize>() == inner.len();
                has_content |= is_message || matches!(number, packet::DEFLATED | packet::ZSTD);
            }
            Ok(Some(_)) => {}
            Ok(None) => break,
            Err(fault) if is_cut && Fields::is_cut(fault) => {
                let tag = varint(&mut fields.0).unwrap_or(0);
                has_content |= tag & 7 == 2 && u32::try_from(tag >> 3).ok().and_then(packet_kind).is_some();
                break;
            }
            Err(_) => return Likeness::None,
        }
    }
    match (has_content, has_sequence) {
        (true, true) => Likeness::Whole,
        (true, false) => Likeness::Content,
        (false, _) => Likeness::Message,
    }
}

/// Whether `bytes` start with a packet, by that one and the next. `is_whole` says that no more bytes follow.
pub(super) fn starts_packet(bytes: &[u8], is_whole: bool) -> bool {
    let Frame::Packet(first, size) = frame(bytes) else { return false };
    match (likeness(first, false), frame(&bytes[size..])) {
        (Likeness::Whole, _) => true,
        (Likeness::Content, Frame::Packet(next, _)) => likeness(next, false) >= Likeness::Content,
        (Likeness::Content, _) => is_whole && size == bytes.len(),
        _ => false,
    }
}

/// Rates the start of an input. Text can start with the tag too, as that is a line feed.
pub(in crate::perfetto) fn rate(mut start: &[u8]) -> Confidence {
    /// What a probe is given of a longer input.
    const GIVEN: usize = 4096;
    let is_cut = start.len() >= GIVEN;
    let (mut contents, mut best) = (0, Likeness::None);
    while let Frame::Packet(packet, size) = frame(start) {
        let own = likeness(packet, false);
        if own == Likeness::None {
            break;
        }
        contents += u32::from(own >= Likeness::Content);
        best = best.max(own);
        start = &start[size..];
    }
    let is_text = start.iter().all(|&byte| byte >= b' ' || byte.is_ascii_whitespace());
    let starts_large = is_cut && !is_text && matches!(frame(start), Frame::Short(_)) && {
        let mut packet = &start[1..];
        varint(&mut packet).is_ok() && likeness(packet, true) >= Likeness::Content
    };
    match (best, contents) {
        (Likeness::Whole, _) | (_, 2..) => Confidence::Certain,
        (_, 1) if start.is_empty() => Confidence::Possible,
        _ if starts_large => Confidence::Possible,
        _ => Confidence::No,
    }
}

/// Replaces `out` with the packets that the field `number` of a packet holds. After an error it has the first ones.
pub(super) fn inflate(number: u32, compressed: &[u8], limits: &Limits, out: &mut Vec<u8>) -> Result<()> {
    let most = limits.get(Limit::BlockSize) + 1;
    out.clear();
    let outcome = match number {
        packet::ZSTD => zstd::Decoder::with_buffer(compressed).and_then(|it| it.take(most).read_to_end(out)),
        _ => flate2::bufread::ZlibDecoder::new(compressed).take(most).read_to_end(out),
    };
    let size = outcome.map_err(|error| {
        Error::invalid(codes::BAD_COMPRESSION, format!("a packet does not unpack: {error}"))
    })?;
    limits.check(Limit::BlockSize, size as u64, "the unpacked size of a packet")
}

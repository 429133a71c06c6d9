//! Finds the end of a string in any encoding, and turns it into UTF-8.

use tracebridge_core::values::{PutValues, WORD};
use wide::u8x16;

use crate::ctf::metadata::tree::{ByteOrder, Encoding};

/// The bytes of a code unit.
pub(super) fn unit_size(encoding: Encoding) -> usize {
    match encoding {
        Encoding::Utf8 => 1,
        Encoding::Utf16(_) => 2,
        Encoding::Utf32(_) => 4,
    }
}

/// The offset of the first code unit that is zero.
#[inline]
pub(super) fn find_end(bytes: &[u8], encoding: Encoding) -> Option<usize> {
    match unit_size(encoding) {
        1 => memchr::memchr(0, bytes),
        size => Some(size * bytes.chunks_exact(size).position(|unit| unit.iter().all(|&byte| byte == 0))?),
    }
}

/// The offset of the first zero, or else 16.
#[inline(always)]
pub(super) fn first_zero(bytes: &[u8; 16]) -> usize {
    (u8x16::from(*bytes).simd_eq(u8x16::ZERO).to_bitmask() | 1 << 16).trailing_zeros() as usize
}

/// Appends a text value that ends within 16 bytes and before `length`, and returns its length.
///
/// Most strings in traces are that short. This finds their end and copies them with no call.
#[inline(always)]
pub(super) fn put_short(bytes: &[u8], length: u64, out: &mut Vec<u8>) -> Option<u64> {
    let start: &[u8; 16] = bytes.first_chunk()?;
    let end = first_zero(start) as u64;
    if end >= length.min(16) {
        return None;
    }
    out.put_word(end);
    let kept = out.len() + end as usize;
    out.extend_from_slice(start);
    out.truncate(kept);
    Some(end)
}

/// Appends the text value of a string that takes all of `bytes`, and may end sooner.
#[inline(never)]
pub(super) fn put_sized(bytes: &[u8], encoding: Encoding, out: &mut Vec<u8>) {
    put(&bytes[..find_end(bytes, encoding).unwrap_or(bytes.len())], encoding, out);
}

/// Appends a text value. UTF-8 is taken as it is, valid or not.
#[inline]
pub(super) fn put(bytes: &[u8], encoding: Encoding, out: &mut Vec<u8>) {
    match encoding {
        Encoding::Utf8 => out.put_bytes(bytes),
        Encoding::Utf16(order) => {
            let units = bytes.chunks_exact(2).map(|bytes| unit(bytes, order) as u16);
            put_letters(char::decode_utf16(units).map(Result::ok), out);
        }
        Encoding::Utf32(order) => {
            put_letters(bytes.chunks_exact(4).map(|bytes| char::from_u32(unit(bytes, order))), out);
        }
    }
}

fn unit(bytes: &[u8], order: ByteOrder) -> u32 {
    let append = |unit: u32, &byte: &u8| unit << 8 | u32::from(byte);
    if order == ByteOrder::Big { bytes.iter().fold(0, append) } else { bytes.iter().rev().fold(0, append) }
}

#[inline(never)]
fn put_letters(letters: impl Iterator<Item = Option<char>>, out: &mut Vec<u8>) {
    let length_at = out.reserve_word();
    for letter in letters.map(|letter| letter.unwrap_or(char::REPLACEMENT_CHARACTER)) {
        out.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
    }
    out.patch_word(length_at, (out.len() - length_at - WORD) as u64);
}

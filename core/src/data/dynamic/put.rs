//! Writes MessagePack token by token.

use rmp::{Marker, encode};

use super::Token;
use crate::data::short;

/// Appends tokens in their shortest spelling.
///
/// A length over 32 bits is cut short here. The caller has to refuse a value of that size.
pub trait Put {
    /// Appends a token.
    fn put(&mut self, token: Token<'_>);

    /// Appends a text.
    fn put_text(&mut self, text: &str) {
        self.put(Token::Text(text.as_bytes()));
    }
}

// Writing to a vector cannot fail, so the results of `rmp` carry nothing.
impl Put for Vec<u8> {
    #[inline(always)]
    fn put(&mut self, token: Token<'_>) {
        match token {
            Token::Nil => _ = encode::write_nil(self),
            Token::Bool(value) => _ = encode::write_bool(self, value),
            Token::Unsigned(number) => short::append_with(self, |room| spell_unsigned(room, number)),
            Token::Signed(number) => _ = encode::write_sint(self, number),
            Token::Single(bits) => _ = encode::write_f32(self, f32::from_bits(bits)),
            Token::Double(bits) => _ = encode::write_f64(self, f64::from_bits(bits)),
            Token::Array(count) => _ = encode::write_array_len(self, count),
            Token::Map(count @ ..16) => self.push(Marker::FixMap(count as u8).to_u8()),
            Token::Map(count) => _ = encode::write_map_len(self, count),
            Token::Blob(bytes) => _ = encode::write_bin(self, bytes),
            Token::Text(bytes) if bytes.len() < 32 => {
                self.push(Marker::FixStr(bytes.len() as u8).to_u8());
                short::append(self, bytes);
            }
            Token::Text(bytes) => {
                _ = encode::write_str_len(self, bytes.len() as u32);
                self.extend_from_slice(bytes);
            }
            Token::Extension(bytes) => {
                let (&kind, data) = bytes.split_first().unwrap_or((&0, &[]));
                _ = encode::write_ext_meta(self, data.len() as u32, kind as i8);
                self.extend_from_slice(data);
            }
        }
    }
}

/// Writes the shortest spelling of `number` to `room`, and returns its length.
#[inline(always)]
pub fn spell_unsigned(room: &mut [u8; 9], number: u64) -> usize {
    match number {
        ..0x80 => spell_number::<0>(room, Marker::FixPos(number as u8), 0),
        0x80..0x100 => spell_number::<1>(room, Marker::U8, number),
        0x100..0x1_0000 => spell_number::<2>(room, Marker::U16, number),
        0x1_0000..0x1_0000_0000 => spell_number::<4>(room, Marker::U32, number),
        _ => spell_number::<8>(room, Marker::U64, number),
    }
}

/// The same in a signed form even if `number` is not negative, so that its type shows.
#[inline(always)]
pub fn spell_signed(room: &mut [u8; 9], number: i64) -> usize {
    // The sign bit takes one more bit, in either direction.
    match if number < 0 { !number } else { number } {
        _ if (-32..0).contains(&number) => spell_number::<0>(room, Marker::FixNeg(number as i8), 0),
        ..0x80 => spell_number::<1>(room, Marker::I8, number as u64),
        0x80..0x8000 => spell_number::<2>(room, Marker::I16, number as u64),
        0x8000..0x8000_0000 => spell_number::<4>(room, Marker::I32, number as u64),
        _ => spell_number::<8>(room, Marker::I64, number as u64),
    }
}

/// Writes a marker and the low `SIZE` bytes of `number`. `rmp` would make two calls of that.
#[inline(always)]
fn spell_number<const SIZE: usize>(room: &mut [u8; 9], marker: Marker, number: u64) -> usize {
    room[0] = marker.to_u8();
    room[1..=SIZE].copy_from_slice(&number.to_be_bytes()[8 - SIZE..]);
    1 + SIZE
}

/// The bytes of some tokens.
pub fn spell(tokens: &[Token<'_>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &token in tokens {
        bytes.put(token);
    }
    bytes
}

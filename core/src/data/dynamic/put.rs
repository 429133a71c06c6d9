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

    /// Appends an integer in a signed form even if it is not negative, so that its type shows.
    fn put_signed_form(&mut self, number: i64);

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
            Token::Unsigned(small @ ..0x80) => self.push(small as u8),
            Token::Unsigned(number @ ..0x100) => put_number::<1>(self, Marker::U8, number),
            Token::Unsigned(number @ ..0x1_0000) => put_number::<2>(self, Marker::U16, number),
            Token::Unsigned(number @ ..0x1_0000_0000) => put_number::<4>(self, Marker::U32, number),
            Token::Unsigned(number) => put_number::<8>(self, Marker::U64, number),
            Token::Signed(number) => _ = encode::write_sint(self, number),
            Token::Single(bits) => _ = encode::write_f32(self, f32::from_bits(bits)),
            Token::Double(bits) => _ = encode::write_f64(self, f64::from_bits(bits)),
            Token::Array(count) => _ = encode::write_array_len(self, count),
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

    #[inline(always)]
    fn put_signed_form(&mut self, number: i64) {
        match number {
            ..0 => _ = encode::write_sint(self, number),
            0..=0x7f => put_number::<1>(self, Marker::I8, number as u64),
            0x80..=0x7fff => put_number::<2>(self, Marker::I16, number as u64),
            0x8000..=0x7fff_ffff => put_number::<4>(self, Marker::I32, number as u64),
            _ => put_number::<8>(self, Marker::I64, number as u64),
        }
    }
}

/// Appends a marker and the low `SIZE` bytes of `number`. `rmp` would make two calls of that.
#[inline(always)]
fn put_number<const SIZE: usize>(out: &mut Vec<u8>, marker: Marker, number: u64) {
    out.push(marker.to_u8());
    out.extend_from_slice(&number.to_be_bytes()[8 - SIZE..]);
}

/// The bytes of some tokens.
pub fn spell(tokens: &[Token<'_>]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &token in tokens {
        bytes.put(token);
    }
    bytes
}

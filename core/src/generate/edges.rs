//! The values at which readers tend to go wrong. `edges = true` goes through them in turn.

use super::literal;
use crate::{data::values::PutValues, model::Type};

/// The lengths of a list: empty, single, and beyond.
pub(super) const LENGTHS: [u64; 3] = [0, 1, 3];

const TEXTS: [&str; 10] = [
    "",
    "a",
    "\"quoted\" 'twice' \\ back",
    "line\nfeed\ttab\rreturn",
    "\u{1}\u{1b}[0m\u{7f}",
    "größe 日本語 😀",
    "{} {{x}} %s %n",
    " padded ",
    "null",
    "\u{feff}\u{2028}\u{10ffff}",
];

/// MessagePack for nil, true, 2^64 - 1, -2^63, 0.5, "", [] and {}.
const DYNAMICS: [&[u8]; 8] = [
    b"\xc0",
    b"\xc3",
    b"\xcf\xff\xff\xff\xff\xff\xff\xff\xff",
    b"\xd3\x80\0\0\0\0\0\0\0",
    b"\xcb\x3f\xe0\0\0\0\0\0\0",
    b"\xa0",
    b"\x90",
    b"\x80",
];

/// The edges of a type that is one word.
pub(super) fn words(ty: &Type) -> Vec<u64> {
    match ty {
        Type::Integer(integer) => {
            let (low, high) = literal::range_of(integer);
            // 2^53 + 1 is the first integer that a double cannot hold.
            let edges = [0, high, low, 1, -1, high - 1, low + 1, high / 2 + 1, (1 << 53) + 1];
            let is_first =
                |&(index, edge): &(usize, &i128)| !edges[..index].contains(edge) && integer.holds(*edge);
            edges.iter().enumerate().filter(is_first).map(|(_, &edge)| edge as u64).collect()
        }
        Type::Float(bits) => {
            let (largest, least_normal, least) = match bits {
                16 => (65504.0, 1.0 / 16384.0, 1.0 / 16_777_216.0),
                32 => (f32::MAX.into(), f32::MIN_POSITIVE.into(), f32::from_bits(1).into()),
                _ => (f64::MAX, f64::MIN_POSITIVE, f64::from_bits(1)),
            };
            let finite = [0.0, -0.0, 1.0, 0.1, largest, -largest, least_normal, least];
            let others = [f64::INFINITY, f64::NEG_INFINITY, f64::from_bits(literal::NAN)];
            finite.into_iter().chain(others).map(|edge| literal::float_word(edge, *bits)).collect()
        }
        _ => vec![0, 1],
    }
}

/// The edges of a text, a blob or a dynamic value, as they lie in a batch.
pub(super) fn byte_strings(ty: &Type) -> Vec<Vec<u8>> {
    let edges: Vec<Vec<u8>> = match ty {
        Type::Text => TEXTS.iter().map(|&text| text.into()).chain([vec![b'x'; 256]]).collect(),
        Type::Blob => vec![vec![], vec![0], vec![0xff], (0..=u8::MAX).collect()],
        _ => DYNAMICS.iter().map(|&value| value.into()).collect(),
    };
    let lay_out = |edge: &Vec<u8>| {
        let mut value = Vec::new();
        value.put_bytes(edge);
        value
    };
    edges.iter().map(lay_out).collect()
}

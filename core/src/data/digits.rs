//! Appends numbers to text without `fmt`, and reads them back.
//!
//! Listings spend most of their time here. Digits are made eight at a time in one word, which is
//! stored whole and then cut to length, because a copy of a fixed size needs no call.

use super::short::{self, Fragment};

const EIGHT_DIGITS: u64 = 100_000_000;
const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Appends `value` in decimal.
#[inline(always)]
pub fn put_unsigned(out: &mut Vec<u8>, value: u64) {
    if value < 10 {
        out.push(b'0' + value as u8);
    } else if value < EIGHT_DIGITS {
        put_trimmed(out, decimal_digits(value), ZEROS);
    } else {
        put_long(out, value);
    }
}

/// Appends `before`, and then `value` in decimal.
#[inline(always)]
pub fn put_unsigned_after(out: &mut Vec<u8>, before: &Fragment, value: u64) {
    if value >= EIGHT_DIGITS {
        before.put(out);
        return put_long(out, value);
    }
    before.put_before(out, |room| {
        if value < 10 {
            room[0] = b'0' + value as u8;
            return 1;
        }
        let length;
        (*room, length) = trimmed(decimal_digits(value), ZEROS);
        length
    });
}

fn put_long(out: &mut Vec<u8>, value: u64) {
    let high = value / EIGHT_DIGITS;
    if high < EIGHT_DIGITS {
        put_trimmed(out, decimal_digits(high), ZEROS);
    } else {
        put_trimmed(out, decimal_digits(high / EIGHT_DIGITS), ZEROS);
        put_eight(out, high % EIGHT_DIGITS);
    }
    put_eight(out, value % EIGHT_DIGITS);
}

/// Appends large numbers that lie close to each other, such as times. It keeps all but their last eight digits.
#[derive(Clone, Debug, Default)]
pub struct NearNumbers {
    high: u64,
    high_digits: Fragment,
}

impl NearNumbers {
    /// Appends `value` in decimal.
    #[inline(always)]
    pub fn put(&mut self, out: &mut Vec<u8>, value: u64) {
        let high = value / EIGHT_DIGITS;
        if high == 0 {
            return put_unsigned(out, value);
        }
        if high != self.high {
            self.high = high;
            self.high_digits.set(itoa::Buffer::new().format(high).as_bytes());
        }
        self.high_digits.put_before(out, |room| {
            *room = (decimal_digits(value % EIGHT_DIGITS) + ZEROS).to_le_bytes();
            room.len()
        });
    }
}

/// Appends `value` in decimal, with a `-` if it is negative.
#[inline(always)]
pub fn put_signed(out: &mut Vec<u8>, value: i64) {
    if value < 0 {
        out.push(b'-');
    }
    put_unsigned(out, value.unsigned_abs());
}

/// Appends a number that may need more than 64 bits, such as a time in nanoseconds.
#[inline]
pub fn put_wide(out: &mut Vec<u8>, value: i128) {
    match u64::try_from(value) {
        Ok(value) => put_unsigned(out, value),
        Err(_) => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
    }
}

/// Appends `value` in decimal, with zeros before it up to `width` digits.
pub fn put_padded(out: &mut Vec<u8>, value: u64, width: usize) {
    let length = value.checked_ilog10().unwrap_or(0) as usize + 1;
    out.resize(out.len() + width.saturating_sub(length), b'0');
    put_unsigned(out, value);
}

/// Appends the nine digits of a fraction of a second. `nanos` is below 10^9.
#[inline]
pub fn put_nanos(out: &mut Vec<u8>, nanos: u32) {
    short::append_with(out, |room| spell_nanos(room, nanos));
}

/// Writes the same digits to `room`, and returns their number.
#[inline(always)]
pub fn spell_nanos(room: &mut [u8; 9], nanos: u32) -> usize {
    let nanos = u64::from(nanos);
    room[0] = b'0' + (nanos / EIGHT_DIGITS) as u8;
    room[1..].copy_from_slice(&(decimal_digits(nanos % EIGHT_DIGITS) + ZEROS).to_le_bytes());
    room.len()
}

/// Appends `value` in base 16 with small letters, and without a prefix.
#[inline]
pub fn put_hex(out: &mut Vec<u8>, value: u64) {
    put_hex_with(out, value, b'a');
}

/// Appends `value` in base 16 with capitals, and without a prefix.
#[inline]
pub fn put_upper_hex(out: &mut Vec<u8>, value: u64) {
    put_hex_with(out, value, b'A');
}

/// Appends two small hexadecimal digits for each byte.
pub fn put_hex_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 15)]));
}

#[inline]
fn put_hex_with(out: &mut Vec<u8>, value: u64, ten: u8) {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    // What turns each digit into its character: more for those above 9.
    let offsets = |digits: u64| ZEROS + ((digits + 6 * ONES) >> 4 & ONES) * u64::from(ten - b'9' - 1);
    let low = hex_digits(value as u32);
    if value >> 32 == 0 {
        return put_trimmed(out, low, offsets(low));
    }
    let high = hex_digits((value >> 32) as u32);
    put_trimmed(out, high, offsets(high));
    out.extend_from_slice(&(low + offsets(low)).to_le_bytes());
}

/// The eight digits of `value`, one in each byte, the first in the lowest.
#[inline(always)]
fn decimal_digits(value: u64) -> u64 {
    let fours = (value / 10_000) | (value % 10_000) << 32;
    let hundreds = (fours * 10_486) >> 20 & 0x0000_007f_0000_007f;
    let twos = hundreds | (fours - 100 * hundreds) << 16;
    let tens = (twos * 103) >> 10 & 0x000f_000f_000f_000f;
    tens | (twos - 10 * tens) << 8
}

/// The same in base 16.
#[inline(always)]
fn hex_digits(value: u32) -> u64 {
    let value = u64::from(value);
    let value = (value | value << 16) & 0x0000_ffff_0000_ffff;
    let value = (value | value << 8) & 0x00ff_00ff_00ff_00ff;
    ((value | value << 4) & 0x0f0f_0f0f_0f0f_0f0f).swap_bytes()
}

#[inline(always)]
fn put_eight(out: &mut Vec<u8>, value: u64) {
    out.extend_from_slice(&(decimal_digits(value) + ZEROS).to_le_bytes());
}

/// Appends eight digits without their leading zeros.
#[inline(always)]
fn put_trimmed(out: &mut Vec<u8>, digits: u64, offsets: u64) {
    let (bytes, length) = trimmed(digits, offsets);
    short::append_start::<8>(out, &bytes, length);
}

/// The characters of eight digits from the first that is not zero on, and how many those are.
#[inline(always)]
fn trimmed(digits: u64, offsets: u64) -> ([u8; 8], usize) {
    let zeros = (digits | 1 << 56).trailing_zeros() / 8;
    (((digits + offsets) >> (8 * zeros)).to_le_bytes(), 8 - zeros as usize)
}

/// The number that the digits at the start of `text` spell, and how many they are. None beyond 64 bits.
#[inline(always)]
pub(crate) fn leading_number(text: &[u8]) -> Option<(u64, usize)> {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    const POWERS: [u64; 9] = [1, 10, 100, 1000, 10_000, 100_000, 1_000_000, 10_000_000, EIGHT_DIGITS];
    let mut value = 0u64;
    let mut length = 0;
    loop {
        let word = match text[length..].first_chunk() {
            Some(bytes) => u64::from_le_bytes(*bytes),
            None => text[length..].iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        let digits = word ^ ZEROS;
        // The top bit is set in the first byte above 9. A carry only reaches the bytes after that.
        let others = (digits | digits.wrapping_add(0x76 * ONES)) & (0x80 * ONES);
        let count = others.trailing_zeros() / 8;
        let piece = value_of_digits(digits.unbounded_shl(64 - 8 * count));
        value = value.checked_mul(POWERS[count as usize])?.checked_add(piece)?;
        length += count as usize;
        if count < 8 {
            return Some((value, length));
        }
    }
}

/// The reverse of [`decimal_digits`].
#[inline(always)]
fn value_of_digits(digits: u64) -> u64 {
    let twos = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (twos * 100 + (twos >> 16)) & 0x0000_ffff_0000_ffff;
    (fours & 0xffff_ffff) * 10_000 + (fours >> 32)
}

/// Appends `value` as C's `%g` does: six significant digits, and no zeros at the end.
pub fn put_general(out: &mut Vec<u8>, value: f64) {
    if value.is_sign_negative() {
        out.push(b'-');
    }
    let value = value.abs();
    if !value.is_finite() {
        return out.extend_from_slice(if value.is_nan() { b"nan" } else { b"inf" });
    }
    if value == 0.0 {
        return out.push(b'0');
    }
    let (digits, exponent) = six_digits(value).unwrap_or_else(|| six_digits_by_fmt(value));
    let digits = decimal_digits(digits) >> 16;
    let count = 8 - digits.leading_zeros() as usize / 8;
    match exponent {
        0..6 => put_pointed(out, digits, count, exponent as usize + 1),
        -4..0 => {
            out.extend_from_slice(&b"0.000"[..(1 - exponent) as usize]);
            put_first(out, digits, count);
        }
        _ => {
            put_pointed(out, digits, count, 1);
            out.extend_from_slice(if exponent < 0 { b"e-" } else { b"e+" });
            put_padded(out, exponent.unsigned_abs().into(), 2);
        }
    }
}

/// Appends `whole` digits, and after a point the rest of `count`, if there is any.
#[inline]
fn put_pointed(out: &mut Vec<u8>, digits: u64, count: usize, whole: usize) {
    put_first(out, digits, whole);
    if count > whole {
        out.push(b'.');
        put_first(out, digits >> (8 * whole), count - whole);
    }
}

#[inline(always)]
fn put_first(out: &mut Vec<u8>, digits: u64, count: usize) {
    let end = out.len() + count;
    out.extend_from_slice(&(digits + ZEROS).to_le_bytes());
    out.truncate(end);
}

/// The first six digits of a positive number, rightly rounded, and the exponent of the first.
/// None where the power of ten that this takes is not an exact double.
fn six_digits(value: f64) -> Option<(u64, i32)> {
    const POWERS: [f64; 23] = [
        1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17,
        1e18, 1e19, 1e20, 1e21, 1e22,
    ];
    let scale = |exponent: i32| {
        let power = *POWERS.get((5 - exponent).unsigned_abs() as usize)?;
        Some((if exponent <= 5 { value * power } else { value / power }, power))
    };
    // 78913 / 2^18 is log10(2), so this is the exponent or one less.
    let mut exponent = (((value.to_bits() >> 52) as i32 - 1023) * 78_913) >> 18;
    if scale(exponent)?.0 >= 1e6 {
        exponent += 1;
    }
    let (scaled, power) = scale(exponent)?;
    let whole = scaled as u32;
    let fraction = scaled - f64::from(whole);
    let up = if fraction == 0.5 {
        // Scaling rounded once. A fused multiply tells whether that made the tie.
        let lost = if exponent <= 5 { value.mul_add(power, -scaled) } else { scaled.mul_add(-power, value) };
        lost > 0.0 || (lost == 0.0 && whole % 2 == 1)
    } else {
        fraction > 0.5
    };
    Some(match u64::from(whole) + u64::from(up) {
        1_000_000 => (100_000, exponent + 1),
        digits => (digits, exponent),
    })
}

#[cold]
fn six_digits_by_fmt(value: f64) -> (u64, i32) {
    let text = format!("{value:.5e}");
    let (digits, exponent) = text.split_once('e').unwrap_or_default();
    (digits.replace('.', "").parse().unwrap_or(0), exponent.parse().unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn near_numbers_may_also_be_far_apart() {
        let mut near = NearNumbers::default();
        for value in [5, 100_000_000, 100_000_007, 200_000_000, u64::MAX, 99_999_999, 123_456_789_012] {
            let mut out = Vec::new();
            near.put(&mut out, value);
            assert_eq!(out, value.to_string().as_bytes());
        }
    }

    #[test]
    fn leading_digits_are_read_as_the_library_reads_them() {
        let numbers =
            ["18446744073709551615", "18446744073709551616", "99999999999999999999999", "000000000012"];
        for digits in
            numbers.into_iter().flat_map(|number| (1..=number.len()).map(|length| &number[..length]))
        {
            let wanted = digits.parse().ok().map(|value| (value, digits.len()));
            for after in [&b""[..], b"/1", b":1", b",12345678", b"\xff\xff1", b"\xb1"] {
                assert_eq!(leading_number(&[digits.as_bytes(), after].concat()), wanted, "{digits}");
            }
        }
        assert_eq!(leading_number(b"x1"), Some((0, 0)));
    }

    fn text(put: impl FnOnce(&mut Vec<u8>)) -> String {
        let mut out = Vec::new();
        put(&mut out);
        String::from_utf8(out).unwrap()
    }

    /// Numbers of every length, with those around each power of two and of ten.
    fn samples() -> impl Iterator<Item = u64> {
        let powers = (0..64).map(|shift| 1u64 << shift).chain((0..20).map(|power| 10u64.pow(power)));
        let mixed = (0..5000u64).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (index % 64));
        powers.flat_map(|power| [power - 1, power, power + 1]).chain(mixed).chain([u64::MAX])
    }

    #[test]
    fn integers_agree_with_fmt() {
        for value in samples() {
            let (signed, nanos) = (value as i64, (value % 1_000_000_000) as u32);
            assert_eq!(text(|out| put_unsigned(out, value)), value.to_string());
            assert_eq!(text(|out| put_signed(out, signed)), signed.to_string());
            assert_eq!(
                text(|out| put_wide(out, i128::from(signed) * 9)),
                (i128::from(signed) * 9).to_string()
            );
            assert_eq!(text(|out| put_padded(out, value, 12)), format!("{value:012}"));
            assert_eq!(text(|out| put_nanos(out, nanos)), format!("{nanos:09}"));
            assert_eq!(text(|out| put_hex(out, value)), format!("{value:x}"));
            assert_eq!(text(|out| put_upper_hex(out, value)), format!("{value:X}"));
            assert_eq!(text(|out| put_hex_bytes(out, &value.to_be_bytes())), format!("{value:016x}"));
        }
    }

    #[test]
    fn a_number_follows_a_text_of_any_length() {
        for before in [0, 24, 25, 33].map(|length| "=".repeat(length)) {
            for value in samples().chain([9, 10, EIGHT_DIGITS - 1, EIGHT_DIGITS]) {
                let found = text(|out| put_unsigned_after(out, &Fragment::new(&*before), value));
                assert_eq!(found, format!("{before}{value}"));
            }
        }
    }

    #[test]
    fn reals_print_as_in_c() {
        let cases = [
            (0.0, "0"),
            (-0.0, "-0"),
            (1.0, "1"),
            (-1.5, "-1.5"),
            (100_000.0, "100000"),
            (999_999.5, "1e+06"),
            (1_234_567.0, "1.23457e+06"),
            (12_345.25, "12345.2"),
            (12_345.75, "12345.8"),
            (0.0001, "0.0001"),
            (0.000_012_34, "1.234e-05"),
            (0.1 + 0.2, "0.3"),
            (f64::MAX, "1.79769e+308"),
            (5e-324, "4.94066e-324"),
            (f64::NEG_INFINITY, "-inf"),
            (f64::from_bits(0x7ff8 << 48), "nan"),
            (f64::from_bits(0xfff8 << 48), "-nan"),
        ];
        for (value, wanted) in cases {
            assert_eq!(text(|out| put_general(out, value)), wanted);
        }
    }

    #[test]
    fn fast_rounding_agrees_with_exact_rounding() {
        for (index, sample) in samples().enumerate().filter(|&(_, sample)| sample > 0) {
            let power = 10f64.powi(index as i32 % 30 - 20);
            let near_tie = ((sample % 900_000 + 100_000) as f64 + 0.5) * power;
            for value in [sample as f64, sample as f64 / 1024.0, near_tie, power, power.next_down()] {
                assert!(six_digits(value).is_none_or(|fast| fast == six_digits_by_fmt(value)), "{value}");
            }
        }
    }
}

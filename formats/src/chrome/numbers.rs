//! Decimal numbers, exactly: times as nanoseconds, and other numbers as doubles that can be written back.

/// A number's value: its digits without zeros at either end, times a power of ten.
#[derive(Debug, PartialEq, Eq)]
struct Decimal {
    is_negative: bool,
    digits: Vec<u8>,
    exponent: i64,
}

impl Decimal {
    fn parse(text: &[u8]) -> Option<Self> {
        let text = str::from_utf8(text).ok()?;
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = [whole, fraction].concat();
        if whole.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let zeros = all.len() - all.trim_end_matches('0').len();
        let exponent = i64::from(exponent.parse::<i32>().ok()?) + zeros as i64 - fraction.len() as i64;
        let digits = all.trim_matches('0').as_bytes().to_vec();
        let exponent = if digits.is_empty() { 0 } else { exponent };
        Some(Self { is_negative: text.starts_with('-'), digits, exponent })
    }
}

/// Whether `text` is a decimal number.
pub(super) fn is_number(text: &[u8]) -> bool {
    Decimal::parse(text).is_some()
}

/// The nanoseconds nearest to some microseconds, and whether they are exact. None if they are beyond 64 bits.
#[inline]
pub(super) fn nanos(micros: &[u8]) -> Option<(i64, bool)> {
    plain_nanos(micros).map(|nanos| (nanos, true)).or_else(|| any_nanos(micros))
}

/// The usual form: some digits, and at most three decimals.
#[inline]
fn plain_nanos(micros: &[u8]) -> Option<i64> {
    let (mut value, mut point) = (0u64, None);
    for (at, &byte) in micros.iter().enumerate().take_while(|_| micros.len() < 20) {
        match byte {
            b'0'..=b'9' => value = value * 10 + u64::from(byte - b'0'),
            b'.' if point.is_none() && at > 0 => point = Some(at),
            _ => return None,
        }
    }
    let decimals = point.map_or(0, |point| micros.len() - point - 1);
    let scale = [1000, 100, 10, 1].get(decimals).filter(|_| (1..20).contains(&micros.len()))?;
    value.checked_mul(*scale)?.try_into().ok()
}

#[cold]
fn any_nanos(micros: &[u8]) -> Option<(i64, bool)> {
    let Decimal { is_negative, digits, exponent } = Decimal::parse(micros)?;
    let whole_digits = digits.len() as i64 + exponent + 3;
    let digit =
        |at: i64| usize::try_from(at).ok().and_then(|at| digits.get(at)).map_or(0, |byte| byte - b'0');
    let whole =
        (0..whole_digits).try_fold(0i64, |sum, at| sum.checked_mul(10)?.checked_add(digit(at).into()))?;
    let nanos = whole.checked_add((digit(whole_digits) >= 5).into())?;
    Some((if is_negative { -nanos } else { nanos }, exponent >= -3))
}

/// What it takes to write a number back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Spelling {
    /// The fewest digits that give its double.
    Shortest,
    /// Its double with so many digits, as `%.17g` prints it.
    Digits(u16),
    /// No double has its value, so it is held as a text.
    Text,
}

impl Spelling {
    /// How it is stored for the `index`th of the texts and doubles inside an entry's objects and arrays.
    pub fn word(self, index: u64) -> u64 {
        index << 16 | if let Self::Digits(count) = self { count.into() } else { 0 }
    }

    /// The opposite of [`Spelling::word`].
    pub fn of_word(word: u64) -> (u64, Self) {
        (word >> 16, if word as u16 == 0 { Self::Text } else { Self::Digits(word as u16) })
    }
}

/// The double nearest to a number that is no 64-bit integer, and what gives the number back.
pub(super) fn double(text: &[u8]) -> Option<(f64, Spelling)> {
    /// A double keeps any number of so many digits.
    const SURE_DIGITS: usize = 15;
    /// No double has more.
    const MOST_DIGITS: usize = 767;
    match text {
        b"NaN" | b"-NaN" => return Some((f64::from_bits(0x7ff8 << 48), Spelling::Shortest)),
        b"Infinity" => return Some((f64::INFINITY, Spelling::Shortest)),
        b"-Infinity" => return Some((f64::NEG_INFINITY, Spelling::Shortest)),
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {}
        _ => return None,
    }
    let value: f64 = str::from_utf8(text).ok()?.parse().ok()?;
    if text.len() <= SURE_DIGITS && value.is_normal() {
        return Some((value, Spelling::Shortest));
    }
    let is_whole = !text.iter().any(|byte| b".eE".contains(byte));
    let Some(wanted) = Decimal::parse(text).filter(|_| !is_whole) else {
        return Some((value, Spelling::Text));
    };
    let gives_it = |printed: String| Decimal::parse(printed.as_bytes()).as_ref() == Some(&wanted);
    let spelling = match wanted.digits.len() {
        _ if gives_it(format!("{value:e}")) => Spelling::Shortest,
        count @ 1..=MOST_DIGITS if gives_it(with_digits(value, count as u16)) => {
            Spelling::Digits(count as u16)
        }
        _ => Spelling::Text,
    };
    Some((value, spelling))
}

/// `value` rounded to `count` digits.
pub(super) fn with_digits(value: f64, count: u16) -> String {
    format!("{value:.*e}", usize::from(count.clamp(1, 800) - 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn microseconds_become_nanoseconds() {
        let cases = [
            ("12", Some((12_000, true))),
            ("2.500", Some((2_500, true))),
            ("2.50000", Some((2_500, true))),
            ("1712345678901300.567", Some((1_712_345_678_901_300_567, true))),
            ("557097.1849999999", Some((557_097_185, false))),
            ("-3.5", Some((-3_500, true))),
            ("1e+06", Some((1_000_000_000, true))),
            ("1e-05", Some((0, false))),
            ("0.00075", Some((1, false))),
            ("0e999999", Some((0, true))),
            ("1712345678901234567", None),
            ("1e999999", None),
            ("NaN", None),
            ("1.2.3", None),
            ("", None),
        ];
        for (text, wanted) in cases {
            assert_eq!(nanos(text.as_bytes()), wanted, "{text}");
        }
    }

    #[test]
    fn each_number_knows_what_gives_it_back() {
        let cases = [
            ("0.1", Spelling::Shortest),
            ("0.30000000000000004", Spelling::Shortest),
            ("5e-324", Spelling::Shortest),
            ("-0.0", Spelling::Shortest),
            ("0.10000000000000001", Spelling::Digits(17)),
            ("0.1000000000000000055511", Spelling::Digits(22)),
            ("1712345678901300.567", Spelling::Text),
            ("340282366920938463463374607431768211455", Spelling::Text),
            ("1e400", Spelling::Text),
            ("1e-400", Spelling::Text),
        ];
        for (text, wanted) in cases {
            assert_eq!(double(text.as_bytes()).unwrap().1, wanted, "{text}");
        }
        assert_eq!(double(b"inf"), None);
    }
}

//! The kernel's `printf`, over arguments that `trace_printk` has packed.

use std::io::Write;

use super::{
    bytes::{extend_sign, until_nul},
    metadata::Metadata,
};

/// A line of the kernel's has less room than this, whatever width is asked for.
const WIDEST: usize = 1024;
/// A message is given up after this much, since a short format can ask for any amount of padding.
const LONGEST: usize = 64 << 10;

/// One `%...` of a format.
#[derive(Clone, Copy, Debug)]
pub(super) struct Conversion<'a> {
    flags: &'a [u8],
    width: &'a [u8],
    precision: Option<&'a [u8]>,
    size: &'a [u8],
    pub(super) letter: u8,
    /// The letters after `%p`.
    pub(super) suffix: &'a [u8],
}

fn take_while<'a>(text: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (taken, rest) = text.split_at(text.iter().take_while(|byte| test(byte)).count());
    *text = rest;
    taken
}

/// The pieces of `format`: each a literal text, and the conversion after it.
pub(super) fn conversions(mut format: &[u8]) -> impl Iterator<Item = (&[u8], Option<Conversion<'_>>)> {
    std::iter::from_fn(move || {
        let literal = take_while(&mut format, |&byte| byte != b'%');
        let Some(mut rest) = format.get(1..) else {
            return (!literal.is_empty()).then_some((literal, None));
        };
        let amount = |byte: &u8| byte.is_ascii_digit() || *byte == b'*';
        let flags = take_while(&mut rest, |byte| b"-+ #0".contains(byte));
        let width = take_while(&mut rest, amount);
        let has_precision = !take_while(&mut rest, |&byte| byte == b'.').is_empty();
        let precision = has_precision.then(|| take_while(&mut rest, amount));
        let size = take_while(&mut rest, |byte| b"hlLzZt".contains(byte));
        let letter = rest.split_off_first().copied().unwrap_or(b'%');
        let suffix = take_while(&mut rest, |byte| letter == b'p' && byte.is_ascii_alphanumeric());
        format = rest;
        Some((literal, Some(Conversion { flags, width, precision, size, letter, suffix })))
    })
    .flat_map(|(literal, conversion)| match conversion {
        Some(Conversion { letter: b'%', .. }) => [Some((literal, None)), Some((&b"%"[..], None))],
        _ => [Some((literal, conversion)), None],
    })
    .flatten()
}

impl Conversion<'_> {
    /// How many arguments it takes before its own.
    pub(super) fn stars(&self) -> usize {
        usize::from(self.width == b"*") + usize::from(self.precision == Some(b"*"))
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }
}

/// The packed arguments. Each is aligned to its size, but to no more than 4 bytes.
struct Arguments<'a> {
    bytes: &'a [u8],
    at: usize,
    kernel: &'a Metadata,
}

impl<'a> Arguments<'a> {
    fn number(&mut self, size: u8) -> Option<u64> {
        let start = self.at.next_multiple_of(usize::from(size.min(4)));
        self.at = start + usize::from(size);
        self.kernel.endian.unsigned(self.bytes, start, size)
    }

    fn text(&mut self) -> Option<&'a [u8]> {
        let text = until_nul(self.bytes.get(self.at..).filter(|rest| !rest.is_empty())?);
        self.at += text.len() + 1;
        Some(text)
    }

    fn amount(&mut self, written: &[u8]) -> Option<i64> {
        match written {
            b"*" => Some(extend_sign(self.number(4)?, 4) as i64),
            digits => Some(str::from_utf8(digits).ok()?.parse().unwrap_or(0)),
        }
    }

    /// Appends what `conversion` prints.
    fn put(&mut self, conversion: &Conversion<'_>, out: &mut Vec<u8>) -> Option<()> {
        let width = self.amount(conversion.width)?;
        let precision = match conversion.precision {
            Some(written) => usize::try_from(self.amount(written)?).ok(),
            None => None,
        };
        let is_left = conversion.has(b'-') || width < 0;
        let width = (width.unsigned_abs() as usize).min(WIDEST);
        let start = out.len();
        match conversion.letter {
            b's' => out.extend(self.text()?.iter().take(precision.unwrap_or(usize::MAX))),
            b'c' => out.push(self.number(1)? as u8),
            b'p' => self.put_pointer(conversion.suffix, out)?,
            b'd' | b'i' | b'u' | b'o' | b'x' | b'X' => {
                let zeros = if conversion.has(b'0') && !is_left { width } else { 0 };
                self.put_integer(conversion, zeros, precision.unwrap_or(0).min(WIDEST), out)?;
            }
            _ => return None,
        }
        let padding = std::iter::repeat_n(b' ', width.saturating_sub(out.len() - start));
        let at = if is_left { out.len() } else { start };
        out.splice(at..at, padding);
        Some(())
    }

    fn put_pointer(&mut self, suffix: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let size = self.kernel.long_size;
        match suffix.first() {
            Some(b's' | b'f') => self.kernel.symbols.put_name(self.number(size)?, out),
            Some(b'S' | b'F') => self.kernel.symbols.put_name_and_offset(self.number(size)?, out),
            // What a pointer leads to may be gone by the time of printing, so the kernel has printed it already.
            Some(letter) if !b"xKe".contains(letter) && self.is_at_text() => out.extend(self.text()?),
            _ => write!(out, "{:#x}", self.number(size)?).ok()?,
        }
        Some(())
    }

    /// Kernels before 4.16 store the pointer in any case.
    fn is_at_text(&self) -> bool {
        let text = until_nul(self.bytes.get(self.at..).unwrap_or_default());
        !text.is_empty() && text.iter().all(|byte| (b' '..=b'~').contains(byte))
    }

    /// Pads with zeros to `width` in all, and to `precision` digits.
    fn put_integer(
        &mut self,
        conversion: &Conversion<'_>,
        width: usize,
        precision: usize,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let size = match conversion.size {
            b"hh" => 1,
            b"h" => 2,
            b"" => 4,
            b"ll" | b"L" => 8,
            _ => self.kernel.long_size,
        };
        let word = self.number(size)?;
        let signed = extend_sign(word, size) as i64;
        let alternate = |prefix| if conversion.has(b'#') { prefix } else { "" };
        let (prefix, digits) = match conversion.letter {
            b'u' => ("", word.to_string()),
            b'o' => (alternate("0"), format!("{word:o}")),
            b'x' => (alternate("0x"), format!("{word:x}")),
            b'X' => (alternate("0X"), format!("{word:X}")),
            _ if signed < 0 => ("-", signed.unsigned_abs().to_string()),
            _ if conversion.has(b'+') => ("+", signed.to_string()),
            _ => (if conversion.has(b' ') { " " } else { "" }, signed.to_string()),
        };
        let places = precision.max(width.saturating_sub(prefix.len()));
        write!(out, "{prefix}{digits:0>places$}").ok()
    }
}

/// Appends `format` with the `packed` arguments in it. `None` if they do not fit it.
pub(super) fn put_message(format: &[u8], packed: &[u8], kernel: &Metadata, out: &mut Vec<u8>) -> Option<()> {
    let mut arguments = Arguments { bytes: packed, at: 0, kernel };
    let end = out.len() + LONGEST;
    for (literal, conversion) in conversions(format) {
        out.extend_from_slice(literal);
        if let Some(conversion) = conversion {
            arguments.put(&conversion, out)?;
        }
        if out.len() > end {
            return None;
        }
    }
    Some(())
}

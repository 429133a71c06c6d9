//! Splits a line into its priority, its time and its text.

use std::str::FromStr;

use jiff::{civil::DateTime, tz::Offset};

/// The kernel prints microseconds.
const KERNELS_DIGITS: usize = 6;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Line<'a> {
    /// The number of `dmesg --raw`: eight times the facility, plus the level.
    pub priority: Option<u8>,
    pub stamp: Option<Stamp>,
    pub text: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    /// Since the boot, or since 1970 for a date.
    pub nanos: u64,
    pub is_date: bool,
    /// Whether it has just the form that the kernel prints.
    pub is_kernels: bool,
}

impl<'a> Line<'a> {
    /// A line that is all text.
    pub fn whole(text: &'a [u8]) -> Self {
        Self { priority: None, stamp: None, text }
    }

    pub fn parse(line: &'a [u8]) -> Self {
        Self::stamped(line).unwrap_or(Self::whole(line))
    }

    fn stamped(line: &'a [u8]) -> Option<Self> {
        let (priority, rest) = match enclosed(line, b'<', b'>') {
            Some((digits, rest)) => (Some(number(digits)?), rest),
            None => (None, line),
        };
        let (time, text) = enclosed(without_colour(rest), b'[', b']')?;
        let stamp = Some(Stamp::parse(time.trim_start())?);
        // A log that was copied from a web page has no-break spaces.
        let text = text.strip_prefix(b" ").or(text.strip_prefix("\u{a0}".as_bytes())).unwrap_or(text);
        Some(Self { priority, stamp, text })
    }
}

impl Stamp {
    fn parse(text: &str) -> Option<Self> {
        let (whole, fraction) = text.split_once('.')?;
        let scale = 10u64.pow(9u32.checked_sub(fraction.len().try_into().ok()?)?);
        let since_boot = number::<u64>(whole);
        let since_1970 = || {
            let date = DateTime::strptime("%Y-%m-%d %H:%M:%S", whole).ok()?;
            Offset::UTC.to_timestamp(date).ok()?.as_second().try_into().ok()
        };
        let seconds = since_boot.or_else(since_1970)?;
        Some(Self {
            nanos: seconds.checked_mul(1_000_000_000)?.checked_add(number::<u64>(fraction)? * scale)?,
            is_date: since_boot.is_none(),
            is_kernels: since_boot.is_some() && fraction.len() == KERNELS_DIGITS,
        })
    }
}

/// `text` after the code with which `dmesg --color` starts a time.
fn without_colour(text: &[u8]) -> &[u8] {
    let Some(code) = text.strip_prefix(b"\x1b[") else { return text };
    let digits = code.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b';').count();
    code[digits..].strip_prefix(b"m").unwrap_or(text)
}

/// What lies between `open`, with which `text` starts, and `close`; and what follows.
fn enclosed(text: &[u8], open: u8, close: u8) -> Option<(&str, &[u8])> {
    let text = text.strip_prefix(&[open])?;
    let end = memchr::memchr(close, text)?;
    Some((str::from_utf8(&text[..end]).ok()?, &text[end + 1..]))
}

fn number<T: FromStr>(digits: &str) -> Option<T> {
    digits.parse().ok().filter(|_| !digits.starts_with('+'))
}

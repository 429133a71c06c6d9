//! Moments and durations as people type them.

use std::{fmt, str::FromStr};

use jiff::{
    Timestamp, civil,
    fmt::temporal::Pieces,
    tz::{Offset, TimeZone},
};

use crate::diagnostics::{Error, Result};

const GIGA: i128 = 1_000_000_000;

/// A moment in a trace.
///
/// It parses from seconds since the clock's origin (`1700000000.5`), a time of day on the date of
/// the first event (`14:03:07.25`), a date and time with or without a zone
/// (`2024-05-01 14:03`, `2024-05-01T14:03:07Z`), or a span after the first event (`+1.5s`).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moment {
    text: String,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    FromOrigin(i128),
    AfterStart(i128),
    /// With its zone, if it has one.
    TimeOfDay(civil::Time, Option<Offset>),
    Local(civil::DateTime),
}

impl FromStr for Moment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        let form = parse_form(text).ok_or_else(|| {
            Error::usage(format!("`{text}` is not a time")).remedy(
                "write it like 14:03:07.25, 2024-05-01 14:03, 2024-05-01T14:03:07Z, 1714572187.25 or +1.5s",
            )
        })?;
        Ok(Self { text: text.to_owned(), form })
    }
}

fn parse_form(text: &str) -> Option<Form> {
    if let Some(span) = text.strip_prefix('+') {
        return parse_duration(span).map(Form::AfterStart);
    }
    // Babeltrace's text has its times in brackets, and people paste them.
    let text = text.strip_prefix('[').and_then(|inner| inner.strip_suffix(']')).unwrap_or(text);
    let time_of_day = || {
        let padded = if text.find(':')? == 1 { format!("0{text}") } else { text.to_owned() };
        let dated = format!("2000-01-01T{padded}");
        let pieces = Pieces::parse(&dated).ok().filter(|_| padded.find(':') == Some(2))?;
        Some(Form::TimeOfDay(pieces.time()?, pieces.to_numeric_offset()))
    };
    (parse_duration(text).map(Form::FromOrigin))
        .or_else(time_of_day)
        .or_else(|| text.parse().ok().map(|moment: Timestamp| Form::FromOrigin(moment.as_nanosecond())))
        .or_else(|| text.parse().ok().map(Form::Local))
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.text)
    }
}

impl Moment {
    /// Nanoseconds from the clock's origin. `start` finds those of the first event, if needed.
    #[doc(hidden)]
    pub fn resolve(&self, utc: bool, start: &mut impl FnMut() -> Result<i128>) -> Result<i128> {
        let zone = || if utc { Ok(TimeZone::UTC) } else { local_zone() };
        let moment = match self.form {
            Form::FromOrigin(nanos) => return Ok(nanos),
            Form::AfterStart(span) => return Ok(start()?.saturating_add(span)),
            Form::Local(local) => zone()?.to_timestamp(local),
            Form::TimeOfDay(time, offset) => {
                let zone = offset.map_or_else(zone, |offset| Ok(TimeZone::fixed(offset)))?;
                let second = start()?.div_euclid(GIGA).clamp(i64::MIN.into(), i64::MAX.into());
                let first = Timestamp::from_second(second as i64);
                first.and_then(|first| zone.to_timestamp(zone.to_datetime(first).date().to_datetime(time)))
            }
        };
        let out_of_range =
            |error| Error::usage(format!("the time `{self}` cannot be placed in this trace: {error}"));
        moment.map(Timestamp::as_nanosecond).map_err(out_of_range)
    }
}

/// The zone of times without one. A machine that states none is in UTC.
fn local_zone() -> Result<TimeZone> {
    match (TimeZone::try_system(), std::env::var_os("TZ")) {
        (Err(_), Some(name)) => {
            Err(Error::usage(format!("TZ is {name:?}, which is no time zone known here"))
                .remedy("set it to a name like Europe/Paris, or give the time with its offset"))
        }
        (zone, _) => Ok(zone.unwrap_or(TimeZone::UTC)),
    }
}

/// Reads a span such as `1.5s`, `-200ms`, `10us` or `2h` as nanoseconds. A bare number is seconds.
pub fn parse_duration(text: &str) -> Option<i128> {
    let text = text.trim();
    let (sign, text) =
        text.strip_prefix('-').map_or((1, text.strip_prefix('+').unwrap_or(text)), |rest| (-1, rest));
    let (number, unit) =
        text.split_at(text.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(text.len()));
    let unit = match unit.trim_start() {
        "ns" => 1,
        "us" | "µs" | "μs" => 1_000,
        "ms" => 1_000_000,
        "" | "s" => GIGA,
        "m" | "min" => 60 * GIGA,
        "h" => 3600 * GIGA,
        "d" => 86_400 * GIGA,
        _ => return None,
    };
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: i128 = [whole, fraction].concat().parse().ok()?;
    Some(sign * (digits.checked_mul(unit)? / 10i128.checked_pow(fraction.len() as u32)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_moment() {
        let noon = 1_714_564_800 * GIGA;
        let cases = [
            ("1714564800.000000001", noon + 1),
            ("-0.5", -GIGA / 2),
            ("+1.5s", noon + 7 + 3 * GIGA / 2),
            ("+250us", noon + 250_007),
            ("12:00", noon),
            ("21:00:00+09:00", noon),
            ("[12:00:01.000000002]", noon + GIGA + 2),
            ("9:00:00", noon - 3 * 3600 * GIGA),
            ("2024-05-01", noon - 12 * 3600 * GIGA),
            ("2024-05-01 12:00", noon),
            ("2024-05-01T14:00:00.5+02:00", noon + GIGA / 2),
        ];
        for (text, nanos) in cases {
            assert_eq!(
                text.parse::<Moment>().unwrap().resolve(true, &mut || Ok(noon + 7)),
                Ok(nanos),
                "{text}"
            );
        }
        for text in ["", "noon", "25:00", "+", "1.2.3", "+1 week"] {
            assert!(text.parse::<Moment>().is_err(), "{text}");
        }
    }
}

//! Turns the times of plain lines, be they counts, seconds or dates, into raw values of a clock.

use std::sync::Arc;

use jiff::{Timestamp, civil::DateTime, fmt::rfc2822, tz::TimeZone};
use tracebridge_core::{
    Error, Options, Result, codes,
    json::Reader,
    model::{Clock, ClockId, Schema, Timebase},
};

const GIGA: i128 = 1_000_000_000;

/// Each unit, with its nanoseconds.
pub(super) const UNITS: [(&str, i128); 4] = [("ns", 1), ("us", 1_000), ("ms", 1_000_000), ("s", GIGA)];

/// Nanoseconds from here on, which is the year 2000, are taken to count from 1970.
const RECENT: i128 = 946_684_800 * GIGA;

/// Dates beyond the standards that cannot be misread.
const SPELLINGS: [&str; 5] = [
    "%d %b %Y %H:%M:%S%.f",
    "%d-%b-%Y %H:%M:%S%.f",
    "%b %d %Y %H:%M:%S%.f",
    "%b %d, %Y %H:%M:%S%.f",
    "%d.%m.%Y %H:%M:%S%.f",
];

/// A time as it is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Moment {
    Whole(i128),
    /// In billionths of its unit.
    Fraction(i128),
    /// In nanoseconds from 1970.
    Date(i128),
}

impl Moment {
    /// The time at `reader`, or no time for null. None if it is neither.
    pub fn read(mut reader: Reader<'_>) -> Option<Option<Self>> {
        if reader.eat(b"null") || reader.eat(b"\"\"") {
            return Some(None);
        }
        if let Some(number) = reader.number() {
            return Self::of_number(number).map(Some);
        }
        let text = reader.string().ok()?;
        let text = str::from_utf8(&text).ok()?.trim();
        Self::of_number(text).or_else(|| Self::of_date(text)).map(Some)
    }

    /// Digit by digit, because a double has too few digits for the nanoseconds since 1970.
    fn of_number(text: &str) -> Option<Self> {
        if let Ok(whole) = text.parse() {
            return Some(Self::Whole(whole));
        }
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let fraction = fraction.get(..fraction.len().min(18))?;
        let digits: i128 = [whole, fraction].concat().parse().ok()?;
        let shift = i32::from(exponent.parse::<i16>().ok()?) + 9 - fraction.len() as i32;
        let power = 10i128.saturating_pow(shift.unsigned_abs());
        Some(Self::Fraction(if shift < 0 { digits / power } else { digits.saturating_mul(power) }))
    }

    fn of_date(text: &str) -> Option<Self> {
        let moment = text.parse::<Timestamp>().ok().or_else(|| {
            let text = text.trim_end_matches(" UTC");
            let tidy = text.replacen('/', "-", 2).replace(" +", "+").replace(" -", "-");
            let spelled = || SPELLINGS.iter().find_map(|spelling| DateTime::strptime(spelling, text).ok());
            let in_utc = || TimeZone::UTC.to_timestamp(tidy.parse().ok().or_else(spelled)?).ok();
            tidy.parse().ok().or_else(in_utc).or_else(|| Some(rfc2822::parse(text).ok()?.timestamp()))
        });
        Some(Self::Date(moment?.as_nanosecond()))
    }
}

/// What a line says about when its event happened.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Times {
    pub time: Option<Moment>,
    /// The nanoseconds of the unit that the time's key names.
    pub unit: Option<i128>,
    /// The same time in nanoseconds, as `cat` prints it beside the raw one.
    pub nanos: Option<i128>,
    pub end: Option<Moment>,
}

impl Times {
    /// The raw time and the nanoseconds, if the line has both.
    fn pair(&self) -> Option<(u64, i128)> {
        let Moment::Whole(raw) = self.time? else { return None };
        Some((raw.try_into().ok()?, self.nanos?))
    }

    fn has_fraction(&self) -> bool {
        self.nanos.is_none()
            && [self.time, self.end].iter().any(|time| matches!(time, Some(Moment::Fraction(_))))
    }
}

/// An event's clock, time and end.
type Placed = (Option<ClockId>, Option<u64>, Option<u64>);

pub(super) struct Clocks {
    /// The unit that the user chose.
    chosen_unit: Option<i128>,
    /// The unit that the first numbers suggest.
    likely_unit: Option<i128>,
    /// An event goes to the first that holds its times exactly. Each has an id once it is used.
    candidates: Vec<(Clock, Timebase, Option<ClockId>)>,
}

impl Clocks {
    pub fn new(options: &Options) -> Result<Self> {
        let chosen_unit = options.choice("time-unit", &UNITS)?;
        Ok(Self { chosen_unit, likely_unit: None, candidates: Vec::new() })
    }

    /// Chooses the unit and the clock by a sample of lines, if it has any time.
    pub fn settle(&mut self, sample: &[Times], schema: &mut Arc<Schema>) {
        let timed =
            || sample.iter().filter(|times| times.time.or(times.end).is_some() || times.nanos.is_some());
        if timed().next().is_none() {
            return;
        }
        self.likely_unit = Some(if timed().any(Times::has_fraction) { GIGA } else { 1 });
        let earliest = timed().filter_map(|times| self.nanos(times).ok()?.0).min().unwrap_or(0);
        let has_dates = timed().any(|times| matches!(times.time, Some(Moment::Date(_))));
        let pairs: Vec<_> = timed().filter_map(Times::pair).collect();
        let likeliest =
            clock_of_pairs(&pairs).unwrap_or_else(|| clock_from(earliest.min(0).div_euclid(GIGA) * GIGA));
        for mut clock in [likeliest, clock_from(0), clock_from(i128::from(i64::MIN) / GIGA * GIGA)] {
            clock.unix_epoch = has_dates || earliest >= RECENT;
            self.candidates.push((clock.clone(), clock.timebase(), None));
        }
        self.id(0, schema);
    }

    pub fn place(&mut self, times: &Times, schema: &mut Arc<Schema>) -> Result<Placed> {
        if self.candidates.is_empty() {
            self.settle(&[*times], schema);
        }
        let (time, end) = self.nanos(times)?;
        if time.or(end).is_none() {
            return Ok((self.candidates.first().and_then(|(_, _, id)| *id), None, None));
        }
        let fit = |timebase: &Timebase| {
            if let Some((raw, _)) = times.pair().filter(|&(raw, nanos)| timebase.nanos(raw) == nanos) {
                match times.end {
                    None => return Some((Some(raw), None)),
                    Some(Moment::Whole(end)) => return Some((Some(raw), Some(end.try_into().ok()?))),
                    Some(_) => {}
                }
            }
            let raw = |nanos: Option<i128>| match nanos {
                Some(nanos) => {
                    Some(timebase.raw_near(nanos)).filter(|&raw| timebase.nanos(raw) == nanos).map(Some)
                }
                None => Some(None),
            };
            Some((raw(time)?, raw(end)?))
        };
        let mut fits =
            self.candidates.iter().enumerate().filter_map(|(index, clock)| Some((index, fit(&clock.1)?)));
        let (index, (time, end)) = fits.next().ok_or_else(|| {
            bad_time("the time is more than 64 bits of nanoseconds from 0").remedy(NAME_THE_UNIT)
        })?;
        Ok((Some(self.id(index, schema)), time, end))
    }

    fn id(&mut self, index: usize, schema: &mut Arc<Schema>) -> ClockId {
        let (clock, _, id) = &mut self.candidates[index];
        *id.get_or_insert_with(|| Arc::make_mut(schema).add_clock(clock.clone()))
    }

    /// The time and the end in nanoseconds.
    fn nanos(&self, times: &Times) -> Result<(Option<i128>, Option<i128>)> {
        let stated = self.chosen_unit.or(times.unit);
        if stated.is_none() && self.likely_unit == Some(1) && times.has_fraction() {
            let cause =
                "this time has a fraction, so it is in seconds, but earlier ones were read as nanoseconds";
            return Err(bad_time(cause).remedy(NAME_THE_UNIT));
        }
        let unit = stated.or(self.likely_unit).unwrap_or(1);
        let nanos = |moment| match moment {
            Moment::Whole(count) => count.saturating_mul(unit),
            Moment::Fraction(billionths) => billionths.saturating_mul(unit) / GIGA,
            Moment::Date(nanos) => nanos,
        };
        let (time, end) = (times.time.map(nanos), times.end.map(nanos));
        let shift = times.nanos.zip(time).map_or(0, |(stated, time)| stated.saturating_sub(time));
        Ok((times.nanos.or(time), end.map(|end| end.saturating_add(shift))))
    }
}

const NAME_THE_UNIT: &str = "give the unit with -I time-unit=s, ms, us or ns";

fn bad_time(cause: &str) -> Error {
    Error::invalid(codes::BAD_TIME, cause)
}

/// A clock of nanoseconds whose raw value 0 is at `offset`.
fn clock_from(offset: i128) -> Clock {
    let mut clock = Clock::new("time", None);
    clock.set_offset(offset);
    clock
}

/// A clock that gives each raw time its nanoseconds, if the first and last pair lead to one.
fn clock_of_pairs(pairs: &[(u64, i128)]) -> Option<Clock> {
    let (&(first_raw, first_nanos), &(last_raw, last_nanos)) = (pairs.iter().min()?, pairs.iter().max()?);
    let hertz = (last_raw - first_raw) as f64 * 1e9 / last_nanos.saturating_sub(first_nanos) as f64;
    // The nanoseconds are rounded, so the true frequency is likely a round number near this one.
    let rounded = (0..7).rev().map(|zeros| Some((hertz / 10f64.powi(zeros)).round() * 10f64.powi(zeros)));
    let mut clocks = [None].into_iter().chain(rounded).flat_map(|hertz| {
        let mut clock = Clock::new("time", hertz.map(|hertz| hertz as u64));
        clock.set_offset(first_nanos.saturating_sub(clock.timebase().nanos(first_raw)));
        // Setting the offset rounds down, and so did printing it.
        let mut later = clock.clone();
        later.offset_cycles += 1;
        [clock, later]
    });
    clocks.find(|clock| {
        let timebase = clock.timebase();
        pairs.iter().all(|&(raw, nanos)| timebase.nanos(raw) == nanos)
    })
}

//! The start of a line: the event's time, the time since the previous line, and a span's length.

use jiff::{Timestamp, tz::TimeZone};
use tracebridge_core::{
    Error, Report,
    digits::{put_nanos, put_padded, put_wide, spell_nanos},
    model::{Clock, Schema, StreamId, Timebase},
    short::Fragment,
};

use super::settings::{Settings, TimeForm};

const GIGA: i128 = 1_000_000_000;

/// What turns a stream's raw times into the numbers that are shown.
pub(super) fn timebase(schema: &Schema, stream: StreamId, settings: &Settings) -> Timebase {
    if settings.time_form == TimeForm::Cycles {
        return Timebase::default();
    }
    let mut clock = schema[stream].clock.map_or_else(Clock::default, |clock| schema[clock].clone());
    // As in Babeltrace, the extra offset is first rounded down to whole cycles.
    let mut extra = Clock::new("", clock.frequency);
    extra.set_offset(settings.offset);
    clock.offset_seconds = clock.offset_seconds.saturating_add(extra.offset_seconds);
    clock.offset_cycles = clock.offset_cycles.saturating_add(extra.offset_cycles);
    clock.timebase()
}

/// Prints times. It keeps the text of the latest second, so the zone is seldom looked at.
#[derive(Clone)]
pub(super) struct TimePrinter {
    form: TimeForm,
    zone: TimeZone,
    before_time: String,
    after_time: Fragment,
    delta: Option<[Fragment; 2]>,
    /// All between a time and the nanoseconds of a delta below one second, where those are shown.
    before_short_delta: Option<Fragment>,
    duration: [Fragment; 2],
    /// The nanosecond at which `second_text` starts to hold.
    second_start: i128,
    second_text: Fragment,
}

impl TimePrinter {
    pub fn new(settings: &Settings, zone: TimeZone) -> Self {
        let (palette, named) = (&settings.palette, settings.names.header);
        let brackets = |caption, open: &str, close: &str| match named {
            true => [format!(", {}", palette.caption(caption)), String::new()].map(Fragment::new),
            false => [open, close].map(Fragment::new),
        };
        let after_time = Fragment::new([palette.reset, if named { "" } else { "] " }].concat());
        let delta = settings.delta.then(|| brackets("delta", "(", ") "));
        let in_seconds = delta.as_ref().filter(|_| settings.time_form != TimeForm::Cycles);
        let before_short_delta =
            in_seconds.map(|[open, _]| Fragment::new([after_time.bytes(), open.bytes(), b"+0."].concat()));
        Self {
            form: settings.time_form,
            zone,
            before_time: if named { palette.caption("timestamp") } else { "[".to_owned() } + palette.time,
            after_time,
            delta,
            before_short_delta,
            duration: brackets("duration", "(for ", ") "),
            second_start: i128::MIN / 2,
            second_text: Fragment::default(),
        }
    }

    /// Appends `time`, and its distance from `previous`.
    #[inline]
    pub fn put_time(&mut self, out: &mut Vec<u8>, time: i128, previous: Option<i128>) {
        let nanos = time - self.second_start;
        if (0..GIGA).contains(&nanos) {
            self.second_text.put_before(out, |room| spell_nanos(room, nanos as u32));
        } else {
            self.put_in_other_second(out, time);
        }
        let Some([_, close]) = &self.delta else { return self.after_time.put(out) };
        match (&self.before_short_delta, previous.map(|previous| time - previous)) {
            (Some(before), Some(delta @ 0..GIGA)) => {
                before.put_before(out, |room| spell_nanos(room, delta as u32))
            }
            (_, delta) => self.put_any_delta(out, delta),
        }
        close.put(out);
    }

    /// Appends all from the end of a time to that of its `delta`.
    fn put_any_delta(&self, out: &mut Vec<u8>, delta: Option<i128>) {
        self.after_time.put(out);
        self.delta.iter().for_each(|[open, _]| open.put(out));
        match delta {
            Some(delta) => {
                out.push(if delta < 0 { b'-' } else { b'+' });
                self.put_amount(out, delta.abs());
            }
            None if self.form == TimeForm::Cycles => out.extend_from_slice(b"+????????????"),
            None => out.extend_from_slice(b"+?.?????????"),
        }
    }

    pub fn put_duration(&self, out: &mut Vec<u8>, duration: i128) {
        self.duration[0].put(out);
        self.put_signed_amount(out, duration);
        self.duration[1].put(out);
    }

    fn put_signed_amount(&self, out: &mut Vec<u8>, amount: i128) {
        out.extend((amount < 0).then_some(b'-'));
        self.put_amount(out, amount.abs());
    }

    #[inline(always)]
    fn put_amount(&self, out: &mut Vec<u8>, amount: i128) {
        if self.form == TimeForm::Cycles {
            return put_padded(out, amount as u64, 12);
        }
        if amount < GIGA {
            out.extend_from_slice(b"0.");
            return put_nanos(out, amount as u32);
        }
        put_wide(out, amount / GIGA);
        out.push(b'.');
        put_nanos(out, (amount % GIGA) as u32);
    }

    fn put_in_other_second(&mut self, out: &mut Vec<u8>, time: i128) {
        let start = out.len();
        out.extend_from_slice(self.before_time.as_bytes());
        if self.form == TimeForm::Cycles {
            return put_padded(out, time as u64, 20);
        }
        if time < 0 {
            return self.put_signed_amount(out, time);
        }
        self.put_second(out, time / GIGA);
        out.push(b'.');
        (self.second_start, self.second_text) = (time - time % GIGA, Fragment::new(&out[start..]));
        put_nanos(out, (time % GIGA) as u32);
    }

    fn put_second(&self, out: &mut Vec<u8>, second: i128) {
        let moment = i64::try_from(second).ok().and_then(|second| Timestamp::from_second(second).ok());
        let Some(moment) = moment.filter(|_| self.form != TimeForm::Seconds) else {
            return put_wide(out, second);
        };
        let civil = self.zone.to_datetime(moment);
        let mut put = |number: i16, after: &[u8]| {
            put_padded(out, number as u64, 2);
            out.extend_from_slice(after);
        };
        if self.form == TimeForm::DateAndTime {
            put(civil.year(), b"-");
            put(civil.month().into(), b"-");
            put(civil.day().into(), b" ");
        }
        put(civil.hour().into(), b":");
        put(civil.minute().into(), b":");
        put(civil.second().into(), b"");
    }
}

/// The zone in which times are shown. A `TZ` that names none gives UTC, with a warning.
pub fn zone_for(settings: &Settings, report: &Report) -> TimeZone {
    if settings.utc || !matches!(settings.time_form, TimeForm::TimeOfDay | TimeForm::DateAndTime) {
        return TimeZone::UTC;
    }
    let name = std::env::var_os("TZ");
    // The usual cases go round the zone database, which takes milliseconds to list.
    let quickly = match &name {
        Some(name) => (name == "UTC").then_some(TimeZone::UTC),
        None => std::fs::read("/etc/localtime").ok().and_then(|rules| TimeZone::tzif("Local", &rules).ok()),
    };
    let zone = quickly.or_else(|| TimeZone::try_system().ok());
    if let (None, Some(name)) = (&zone, name) {
        let cause = format!("TZ is {name:?}, which is no time zone known here, so times are shown in UTC");
        let remedy = "set it to a name like Europe/Paris or a rule like CET-1, or pass --clock-gmt";
        report.warn(Error::unsupported(cause).remedy(remedy));
    }
    zone.unwrap_or(TimeZone::UTC)
}

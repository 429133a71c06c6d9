//! Hands over what a job has made, in the order of its stream, and warns of times that run backwards.

use tracebridge_core::{Batch, Error, Report, Result, codes};

use super::{
    fields::Counter,
    job::{Output, Sighting},
    time_key::{KeyedClock, TimeKey},
};

/// What one stream has delivered so far.
#[derive(Debug)]
pub(super) struct Delivery {
    /// The size of its widest timestamp, if it has any.
    stamp_bits: Option<u8>,
    /// The clock of `-I time-key`.
    keyed_clock: KeyedClock,
    last_time: Option<u64>,
    last_step: Option<u64>,
    has_warned: bool,
}

impl Delivery {
    pub(super) fn new(stamp_bits: Option<u8>, period: Option<u64>) -> Self {
        Self {
            stamp_bits,
            keyed_clock: KeyedClock { counter: Counter::new(period), is_set: false },
            last_time: None,
            last_step: None,
            has_warned: false,
        }
    }

    /// Moves the batch of `output` to `batch`, and its findings to `report`.
    pub(super) fn deliver(
        &mut self,
        output: Output,
        key: Option<&TimeKey>,
        report: &Report,
        batch: &mut Batch,
    ) -> Result<()> {
        *batch = output.batch;
        if let Some(key) = key {
            key.apply(batch, &mut self.keyed_clock);
        }
        if let Some(first) = output.first.filter(|_| !self.has_warned) {
            let bits = key.map_or(self.stamp_bits, TimeKey::bits).unwrap_or(64);
            // A job finds the falls of the header's times, with their places.
            let before = self.last_time.filter(|&before| first.time < before);
            let fall = before.map(|before| (first.clone(), before)).or(output.fall).filter(|_| key.is_none());
            let warning = match fall {
                Some((Sighting { time, file, offset }, before)) => {
                    Some(file.blame(offset, time_falls(before, time)))
                }
                None if key.is_some() || bits < 64 => {
                    self.scan(batch, bits).map(|it| it.in_file(&first.file.name))
                }
                None => None,
            };
            self.has_warned = warning.is_some();
            self.last_time = batch.event(batch.len() - 1).head.time;
            warning.into_iter().for_each(|warning| report.warn(warning));
        }
        for note in output.notes {
            note.report(report)?;
        }
        output.failure.map_or(Ok(()), Err)
    }

    /// The warning for the first time of `batch` that falls, or whose stamp of `bits` probably does.
    fn scan(&mut self, batch: &Batch, bits: u8) -> Option<Error> {
        let period = 1u128 << bits;
        for time in batch.events().filter_map(|event| event.head.time) {
            let Some(before) = self.last_time.replace(time) else { continue };
            let Some(step) = time.checked_sub(before) else { return Some(time_falls(before, time)) };
            // A stamp so narrow that ordinary steps fill its period tells nothing.
            let is_after_small_step =
                self.last_step.replace(step).is_none_or(|last| u128::from(last) < period / 16);
            let back = period.saturating_sub(step.into());
            if back > 0 && back < period / 16 && is_after_small_step {
                return Some(steps_back(before, back, bits));
            }
        }
        None
    }
}

fn time_falls(before: u64, time: u64) -> Error {
    let cause = format!("time falls from {before} to {time} cycles; the stream keeps its order");
    Error::invalid(codes::TIME_FALLS, cause).remedy("if the clock's counter wrapped, pass -I unwrap=BITS")
}

fn steps_back(before: u64, back: u128, bits: u8) -> Error {
    let cause = format!(
        "after the time {before}, the {bits}-bit timestamp steps back by {back} cycles; that counts as a wrap, \
         so all later times may be a whole period too late"
    );
    Error::invalid(codes::TIME_FALLS, cause)
        .remedy("an interrupt or a datagram out of order does that; a 64-bit timestamp would not wrap")
}

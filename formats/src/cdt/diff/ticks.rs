//! The rows of a trace as MessagePack, one for each tick.

use tracebridge_core::{Batch, Error, Result, Source, codes};

use crate::cdt::{meta::Meta, write::encode::RowEncoder};

const PLAIN_DIFF: &str = "compare without --by-tick";

pub struct Ticks<'a> {
    source: &'a mut dyn Source,
    /// Which of the two traces this is, for messages.
    ordinal: &'static str,
    meta: Meta,
    encoder: RowEncoder,
    batch: Batch,
    /// How many events of the batch have been read.
    done: usize,
    row: Vec<u8>,
    /// The row that was read to learn that `row` is the last of its tick.
    later_row: Vec<u8>,
    later_tick: Option<i32>,
}

impl<'a> Ticks<'a> {
    pub fn new(source: &'a mut dyn Source, ordinal: &'static str) -> Result<Self> {
        let meta = match source.schema().traces() {
            [trace] => Meta::of(trace),
            _ => None,
        };
        let meta = meta.ok_or_else(|| {
            Error::unsupported(format!(
                "the {ordinal} trace has no ticks: it did not come from a CDT recording"
            ))
            .remedy(PLAIN_DIFF)
        })?;
        let (encoder, batch, row, later_row) = Default::default();
        let mut ticks =
            Self { source, ordinal, meta, encoder, batch, done: 0, row, later_row, later_tick: None };
        ticks.later_tick = ticks.read_later_row()?;
        Ok(ticks)
    }

    /// Schemas whose META has no list of channels have them all.
    pub fn has_channel(&self, channel: &str) -> bool {
        self.meta.channels().is_none_or(|names| names.iter().any(|name| name == channel))
    }

    pub fn schema_version(&self) -> Option<i128> {
        self.meta.record().integer("trace_schema_version")
    }

    /// The next tick, and the last row that has it.
    pub fn next(&mut self) -> Result<Option<(i32, &[u8])>> {
        let Some(tick) = self.later_tick else { return Ok(None) };
        while self.later_tick == Some(tick) {
            std::mem::swap(&mut self.row, &mut self.later_row);
            self.later_tick = self.read_later_row()?;
        }
        if let Some(later) = self.later_tick.filter(|&later| later < tick) {
            let cause = format!("in the {} trace, tick {later} follows tick {tick}", self.ordinal);
            return Err(Error::invalid(codes::TIME_FALLS, cause).remedy(PLAIN_DIFF));
        }
        Ok(Some((tick, &self.row)))
    }

    fn read_later_row(&mut self) -> Result<Option<i32>> {
        while self.done >= self.batch.len() {
            self.done = 0;
            if !self.source.read(&mut self.batch)? {
                return Ok(None);
            }
        }
        self.done += 1;
        self.later_row.clear();
        self.encoder
            .encode(self.batch.schema(), self.batch.event(self.done - 1), &mut self.later_row)
            .map(Some)
    }
}

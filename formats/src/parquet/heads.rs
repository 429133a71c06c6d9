//! Works out the columns that every row starts with: its position, times, stream and trace.

use tracebridge_core::{
    Error, Head, Report, codes,
    model::{Mark, Schema, StreamId, Timebase},
};

use super::{layout::Form, rows::RowHead};

/// Makes the heads of one trace's rows, in the order of its events.
pub(super) struct Heads {
    form: Form,
    timebases: Vec<Timebase>,
    events: u64,
    times_out_of_range: u64,
}

impl Heads {
    pub fn new(form: Form) -> Self {
        Self { form, timebases: Vec::new(), events: 0, times_out_of_range: 0 }
    }

    /// Takes in the streams that `schema` has gained.
    pub fn follow(&mut self, schema: &Schema) {
        let new_streams = self.timebases.len()..schema.streams().len();
        self.timebases.extend(new_streams.map(|stream| schema.timebase(StreamId(stream as u32))));
    }

    #[inline(always)]
    pub fn of_event<'a>(&mut self, schema: &'a Schema, head: Head) -> RowHead<'a> {
        let row = self.head(schema, Some(head.stream), head.time, head.end);
        self.events += 1;
        row
    }

    /// Counts an event that gets no row.
    pub fn skip_event(&mut self) {
        self.events += 1;
    }

    /// A mark has the position of the next event.
    pub fn of_mark<'a>(&mut self, schema: &'a Schema, mark: &Mark) -> RowHead<'a> {
        self.head(schema, mark.stream, mark.time, mark.end)
    }

    #[inline(always)]
    fn head<'a>(
        &mut self,
        schema: &'a Schema,
        stream: Option<StreamId>,
        time: Option<u64>,
        end: Option<u64>,
    ) -> RowHead<'a> {
        let timebase = stream.filter(|_| !self.form.is_compact).map(|stream| self.timebases[stream.index()]);
        let [start, stop] = [time, end].map(|raw| Some(timebase?.nanos(raw?)));
        let [nanos, duration] = [start, start.zip(stop).map(|(start, stop)| stop - start)]
            .map(|nanos| i64::try_from(nanos?).inspect_err(|_| self.times_out_of_range += 1).ok());
        let stream = stream.map(|stream| &schema[stream]);
        let trace = self.form.names_trace.then(|| stream.map_or("", |stream| &schema[stream.trace].path));
        RowHead {
            index: (!self.form.is_compact).then_some(self.events),
            time,
            end,
            nanos,
            duration,
            stream: stream.map_or("", |stream| &stream.name),
            trace,
        }
    }

    /// Warns of the times that did not fit their columns, if there are any.
    pub fn warn(&self, report: &Report) {
        if self.times_out_of_range > 0 {
            let cause = format!(
                "values of `ns` and `duration_ns` beyond 64 bits: {}; they are null",
                self.times_out_of_range
            );
            report
                .warn(Error::invalid(codes::TIME_OUT_OF_RANGE, cause).remedy("use the raw `time` and `end`"));
        }
    }
}

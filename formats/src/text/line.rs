//! Puts the parts of an event's line together.

use std::sync::Arc;

use tracebridge_core::{
    Batch, ByClass, Entry, Head, Report,
    model::{Schema, Timebase},
    short::Fragment,
};

use super::{
    heading::{heading, stream_label},
    plan::Plan,
    settings::Settings,
    time::{TimePrinter, timebase, zone_for},
};
use crate::shared::listing::Printer;

/// A text in two spellings: for a line without a time, and for one with it.
type ByTimed = [Fragment; 2];

fn by_timed(text: impl Fn(bool) -> String) -> ByTimed {
    [false, true].map(|timed| Fragment::new(text(timed)))
}

#[derive(Clone)]
pub(super) struct LinePrinter {
    settings: Settings,
    times: TimePrinter,
    streams: ByClass<(Timebase, ByTimed)>,
    classes: ByClass<(ByTimed, Plan)>,
}

impl LinePrinter {
    pub fn new(settings: Settings, report: &Report) -> Self {
        Self {
            times: TimePrinter::new(&settings, zone_for(&settings, report)),
            settings,
            streams: ByClass::default(),
            classes: ByClass::default(),
        }
    }
}

impl Printer for LinePrinter {
    /// The latest time that was shown.
    type Carry = Option<i128>;

    #[inline]
    fn print(
        &mut self,
        out: &mut Vec<u8>,
        entry: Entry<'_>,
        schema: &Arc<Schema>,
        latest: &mut Option<i128>,
    ) {
        let Entry::Event(event) = entry else { return };
        let (Head { class, stream, time, end, .. }, settings) = (event.head, &self.settings);
        let (timebase, label) = self.streams.get(stream.index(), || {
            let label = |timed| stream_label(&schema[stream], &schema[schema[stream].trace], settings, timed);
            (timebase(schema, stream, settings), by_timed(label))
        });
        let (heading, plan) = self.classes.get(class.index(), || {
            let class = &schema[class];
            (
                by_timed(|timed| heading(class, &schema[class.trace], settings, timed)),
                Plan::of(class, settings),
            )
        });
        if let Some(time) = time.map(|time| timebase.nanos(time)) {
            self.times.put_time(out, time, latest.replace(time));
            if let Some(end) = end {
                self.times.put_duration(out, timebase.nanos(end) - time);
            }
        }
        label[usize::from(time.is_some())].put(out);
        heading[usize::from(time.is_some())].put(out);
        plan.put(out, event.cursor());
    }

    fn pass_over(&self, batch: &Batch, latest: &mut Option<i128>) {
        let mut heads = (0..batch.len()).rev().map(|index| batch.event(index).head);
        if let Some((stream, time)) = heads.find_map(|head| Some((head.stream, head.time?))) {
            *latest = Some(timebase(batch.schema(), stream, &self.settings).nanos(time));
        }
    }
}

//! Compares two traces as they stream by, and describes the first difference.

mod events;
mod metadata;
mod report;

pub use report::{DiffReport, Difference};

use self::events::EventComparer;
use crate::{
    data::{Batch, Event},
    diagnostics::Result,
    format::Source,
    model::Mark,
};

/// What counts as a difference. By default everything does.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Comparison {
    /// Compare only the names, times and values of events.
    pub ignore_metadata: bool,
    /// Leave out the times of events and marks, and the clocks.
    pub ignore_times: bool,
    /// Leave out the fields with these names or dotted paths.
    pub ignore_fields: Vec<String>,
}

impl Comparison {
    /// Reads both traces to their ends, pairing their events by position.
    pub fn run(&self, a: &mut dyn Source, b: &mut dyn Source) -> Result<DiffReport> {
        let mut sides = [Side::new(a), Side::new(b)];
        let (mut comparer, mut report) = (EventComparer::new(self), DiffReport::default());
        let mut first_in_metadata = None;
        for number in 0.. {
            sides.iter_mut().try_for_each(Side::advance)?;
            let [a, b] = &sides;
            if !(self.ignore_metadata || a.marks.is_empty() && b.marks.is_empty()) {
                let difference =
                    metadata::compare_marks(self, [(&a.marks, a.schema()), (&b.marks, b.schema())]);
                report.different_marks += u64::from(difference.is_some());
                first_in_metadata =
                    first_in_metadata.or(difference.map(|it| Difference { event: Some(number), ..it }));
            }
            let events = [a.event(), b.event()];
            if events == [None, None] {
                break;
            }
            (0..2).for_each(|side| report.events[side] += u64::from(events[side].is_some()));
            if let Some(difference) = comparer.compare(events, [a.schema(), b.schema()]) {
                report.different_events += 1;
                report.first.get_or_insert(Difference { event: Some(number), ..difference });
            }
        }
        if !self.ignore_metadata {
            let difference =
                metadata::compare_schemas(self, sides.each_ref().map(|side| &**side.source.schema()));
            let difference = difference.or(comparer.metadata_difference);
            report.different_schemas = difference.is_some();
            first_in_metadata = first_in_metadata.or(difference);
        }
        // A difference in the events says more than the one in packet sizes that comes with it.
        report.first = report.first.or(first_in_metadata);
        report.equal = report.first.is_none();
        Ok(report)
    }
}

/// One of the two traces, at one of its events.
struct Side<'a> {
    source: &'a mut dyn Source,
    batch: Batch,
    /// The number of events, and of marks, of `batch` that have been passed.
    passed: (usize, usize),
    /// The marks just before the current event.
    marks: Vec<Mark>,
    ended: bool,
}

impl<'a> Side<'a> {
    fn new(source: &'a mut dyn Source) -> Self {
        Self { source, batch: Batch::default(), passed: (0, 0), marks: Vec::new(), ended: false }
    }

    fn advance(&mut self) -> Result<()> {
        self.marks.clear();
        while !self.ended {
            let marks =
                self.batch.marks()[self.passed.1..].iter().take_while(|(before, _)| *before <= self.passed.0);
            self.passed.1 += marks.map(|(_, mark)| self.marks.push(mark.clone())).count();
            if self.passed.0 < self.batch.len() {
                self.passed.0 += 1;
                break;
            }
            self.ended = !self.source.read(&mut self.batch)?;
            self.passed = (0, 0);
        }
        Ok(())
    }

    fn event(&self) -> Option<Event<'_>> {
        (!self.ended).then(|| self.batch.event(self.passed.0 - 1))
    }

    fn schema(&self) -> &crate::model::Schema {
        self.source.schema()
    }
}

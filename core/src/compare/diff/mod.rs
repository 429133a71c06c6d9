//! Compares two traces as they stream by, and describes the first difference.

mod events;
mod metadata;
mod report;
mod side;

pub use report::{DiffReport, Difference};

use self::{events::EventComparer, metadata::MarkComparer, side::Side};
use crate::{diagnostics::Result, format::Source};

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
    /// Whether [`Self::ignore_fields`] leaves out the member `name` of what is at the dotted `path`.
    #[doc(hidden)]
    pub fn ignores_field(&self, path: &str, name: &str) -> bool {
        self.ignore_fields.iter().any(|ignored| {
            let outer = ignored.strip_suffix(name).and_then(|outer| outer.strip_suffix('.'));
            ignored == name
                || outer.is_some_and(|outer| {
                    format!(".{}", without_indices(path)).ends_with(&format!(".{outer}"))
                })
        })
    }

    /// Reads both traces to their ends, pairing their events by position.
    pub fn run(&self, a: &mut dyn Source, b: &mut dyn Source) -> Result<DiffReport> {
        let mut a = Side::new(a)?;
        let mut b = Side::new(b)?;
        let mut comparer = EventComparer::new(self);
        let mut mark_comparer = MarkComparer::new(self);
        let mut report = DiffReport::default();
        let mut first_in_metadata = None;
        for number in 0.. {
            if let Some(difference) = mark_comparer.compare_run(&mut a, &mut b)? {
                report.different_marks += 1;
                first_in_metadata.get_or_insert(Difference { event: Some(number), ..difference });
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
            a.pass_event()?;
            b.pass_event()?;
        }
        if !self.ignore_metadata {
            let difference = metadata::compare_schemas(self, [a.schema(), b.schema()]);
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

fn without_indices(path: &str) -> String {
    path.split('[').map(|part| part.split_once(']').map_or(part, |(_, rest)| rest)).collect()
}

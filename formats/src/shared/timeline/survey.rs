//! Looks at the start of a trace before anything is drawn.
//!
//! It ends at a fixed event, not with a batch, so that the output does not depend on batches.

use rustc_hash::FxHashSet;
use tracebridge_core::{
    Batch, Entry, Event,
    model::{ClassId, Fact, MarkKind, Phase, Schema, StreamId},
};

use super::{
    classes::Classes,
    counters::Tally,
    places::Host,
    times::{Extent, Timebases},
};

const MOST_ENTRIES: usize = 1 << 16;
const MOST_BYTES: usize = 32 << 20;

/// What the first events show.
#[derive(Debug, Default)]
pub(super) struct Survey {
    entries: usize,
    bytes: usize,
    timebases: Timebases,
    classes: FxHashSet<ClassId>,
    pub extent: Option<Extent>,
    first_stream: Option<StreamId>,
    pub has_several_streams: bool,
    pub class_names: FxHashSet<String>,
    /// Whether there is more to draw than instants.
    pub has_slices: bool,
    /// The machine whose processes and threads keep their numbers.
    pub main_host: Option<Host>,
    /// The machines whose CPUs switch between threads.
    pub scheduled_hosts: Vec<Host>,
    /// By counter.
    pub tallies: Vec<Tally>,
}

impl Survey {
    pub fn is_full(&self) -> bool {
        self.entries >= MOST_ENTRIES || self.bytes >= MOST_BYTES
    }

    pub fn look_at(&mut self, batch: &Batch, classes: &mut Classes) {
        for entry in batch.entries() {
            if self.is_full() {
                break;
            }
            self.entries += 1;
            match entry {
                Entry::Event(event) => self.look_at_event(batch.schema(), event, classes),
                Entry::Mark(mark) if is_loss(mark.kind) => {
                    mark.stream
                        .into_iter()
                        .for_each(|stream| self.note_time(batch.schema(), stream, mark.time));
                }
                Entry::Mark(_) => {}
            }
        }
    }

    fn look_at_event(&mut self, schema: &Schema, event: Event<'_>, classes: &mut Classes) {
        let (head, (plan, _)) = (event.head, classes.plan(schema, event.head.class));
        self.bytes += event.values.len();
        self.note_time(schema, head.stream, head.time);
        self.has_several_streams |= *self.first_stream.get_or_insert(head.stream) != head.stream;
        if self.classes.insert(head.class) {
            self.class_names.insert(plan.look.name.clone());
        }
        let switches = matches!(plan.semantics.phase, Phase::Switch | Phase::Running);
        self.has_slices |=
            head.end.is_some() || switches || plan.is_timeline || plan.semantics.phase == Phase::Counter;
        if switches || plan.finder.has(Fact::Thread) || plan.finder.has(Fact::Process) {
            self.main_host.get_or_insert(plan.host);
        }
        if switches && !self.scheduled_hosts.contains(&plan.host) {
            self.scheduled_hosts.push(plan.host);
        }
        // A span comes when it ends, so one that is still open may have begun before all others.
        let comes_late = switches || !plan.semantics.joins.is_empty() && !plan.is_timeline;
        if let Some(extent) = self.extent.as_mut().filter(|_| comes_late) {
            extent.expect_earlier();
        }
        plan.picker.each(event.values, |counter, value| {
            self.tallies.resize(self.tallies.len().max(counter + 1), Tally::default());
            self.tallies[counter].add(value);
        });
    }

    fn note_time(&mut self, schema: &Schema, stream: StreamId, raw: Option<u64>) {
        if let Some(raw) = raw {
            let [nanos, floor] = [raw, 0].map(|raw| self.timebases.nanos(schema, stream, raw));
            Extent::widen(&mut self.extent, nanos, floor);
        }
    }
}

/// Whether a mark says that something is missing from the trace.
pub(super) fn is_loss(kind: MarkKind) -> bool {
    matches!(kind, MarkKind::LostEvents | MarkKind::LostPackets | MarkKind::Gap)
}

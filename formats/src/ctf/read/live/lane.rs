//! The packets of one stream that have arrived, and are decoded as the merge asks for them.

use std::{collections::VecDeque, sync::Arc, time::Instant};

use tracebridge_core::{Batch, Polled, ReadContext, Result, codes, model::StreamId};

use super::reorder::{Reorder, Turn};
use crate::ctf::read::{
    delivery::Delivery,
    fields::Counter,
    file::Buffer,
    job::{Job, PACKET_COST, Rules},
    packet::Packet,
    placing::{Counters, Step},
    program::Program,
    time_key::TimeKey,
    walk::Note,
};

/// How much input makes a batch.
const BATCH_BYTES: u64 = 32 << 10;

/// A lane of the merge. It is there before its first packet, so that it can hold back the others.
#[derive(Default)]
pub(super) struct LiveLane {
    pub(super) stream: Option<Box<Queue>>,
    pub(super) has_ended: bool,
    /// Whether the merge has taken all that it had.
    pub(super) is_drained: bool,
    /// No further event of it is before so many nanoseconds.
    pub(super) watermark: Option<i128>,
    /// Since when it has kept other lanes waiting.
    pub(super) blocks_since: Option<Instant>,
}

pub(super) struct Queue {
    pub(super) id: StreamId,
    /// The latest.
    pub(super) program: Arc<Program>,
    /// Present if packets can be out of order.
    pub(super) reorder: Option<Reorder>,
    /// The bytes of the packets that wait.
    pub(super) bytes: u64,
    /// Each with the program that has read their heads.
    waiting: VecDeque<(Arc<Program>, VecDeque<Step>)>,
    job: Option<Job>,
    counters: Counters,
    clock: Counter,
    delivery: Delivery,
}

/// What all lanes decode with.
pub(super) struct Decoding<'a> {
    pub(super) context: &'a ReadContext,
    pub(super) time_key: Option<&'a TimeKey>,
    pub(super) buffer: &'a mut Buffer,
    /// Whether the input was broken off, so that a cut event is no fault of its own.
    pub(super) is_broken_off: bool,
}

impl Queue {
    pub(super) fn new(id: StreamId, program: &Arc<Program>, class: usize, period: Option<u64>) -> Self {
        Self {
            id,
            program: Arc::clone(program),
            reorder: None,
            bytes: 0,
            waiting: VecDeque::new(),
            job: None,
            counters: Counters::default(),
            clock: Counter::new(period),
            delivery: Delivery::new(program.streams[class].stamp_bits, period),
        }
    }

    pub(super) fn push_note(&mut self, note: Note) {
        self.steps().push_back(Step::Note(note));
    }

    pub(super) fn push(&mut self, packet: Packet, thorough: bool) {
        match &mut self.reorder {
            Some(reorder) => reorder.push(packet),
            None => self.place(Turn::InOrder(packet), thorough),
        }
        self.release(false, thorough);
    }

    /// Takes the packets that need not wait for an earlier one any longer.
    pub(super) fn release(&mut self, has_ended: bool, thorough: bool) {
        while let Some(turn) = self.reorder.as_mut().and_then(|reorder| reorder.pop(has_ended)) {
            self.place(turn, thorough);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.job.is_none()
    }

    fn place(&mut self, turn: Turn, thorough: bool) {
        let mut steps = std::mem::take(self.steps());
        let mut placed = match turn {
            Turn::InOrder(packet) => self.counters.place(packet, thorough, &mut steps),
            Turn::Late(packet) => Counters::default().place(packet, false, &mut steps),
        };
        let Packet { is_sized, stretch, ref events, .. } = placed.packet;
        self.bytes += (events.end - events.start) / 8 + PACKET_COST;
        placed.is_last = !is_sized && !stretch.goes_on;
        steps.push_back(Step::Packet(Box::new(placed)));
        *self.steps() = steps;
    }

    fn steps(&mut self) -> &mut VecDeque<Step> {
        if !self.waiting.back().is_some_and(|(program, _)| Arc::ptr_eq(program, &self.program)) {
            self.waiting.push_back((Arc::clone(&self.program), VecDeque::new()));
        }
        let last = self.waiting.len() - 1;
        &mut self.waiting[last].1
    }

    fn next_job(&mut self, salvage: bool) -> Option<Job> {
        let (program, steps) = self.waiting.pop_front()?;
        if self.waiting.is_empty() {
            self.bytes = 0;
        }
        let rules = Rules { batch_bytes: BATCH_BYTES, salvage, seals: false };
        Some(Job::new(&program, self.id, rules, steps, self.clock))
    }

    /// Decodes until `batch` has something, or nothing waits.
    fn decode(&mut self, decoding: &mut Decoding<'_>, batch: &mut Batch) -> Result<()> {
        let report = &decoding.context.report;
        while batch.is_empty() {
            let Some(mut job) = self.job.take().or_else(|| self.next_job(report.is_salvaging())) else {
                break;
            };
            let mut output = job.next(std::mem::take(batch), decoding.buffer);
            self.clock = job.clock();
            self.job = Some(job).filter(|job| !job.is_done());
            decoding.context.advance(output.bytes_done);
            if decoding.is_broken_off {
                output.notes = output.notes.into_iter().map(excuse_cut).collect();
            }
            self.delivery.deliver(output, decoding.time_key, report, batch)?;
        }
        Ok(())
    }
}

/// A warning in place of the damage that breaking off a capture does.
pub(super) fn excuse_cut(note: Note) -> Note {
    match note {
        Note::Damage(cut) if cut.finding().code == codes::TRUNCATED => {
            Note::Warning(cut.remedy("the capture ended here, and has all whole events before it"))
        }
        other => other,
    }
}

impl LiveLane {
    /// Answers as [`tracebridge_core::Source::poll`] does, but for the batch's schema, and at once.
    pub(super) fn poll(&mut self, decoding: &mut Decoding<'_>, batch: &mut Batch) -> Result<Polled> {
        batch.clear();
        if let Some(queue) = &mut self.stream {
            queue.decode(decoding, batch)?;
        }
        self.is_drained = batch.is_empty();
        Ok(match (self.is_drained, self.has_ended) {
            (false, _) => Polled::Batch,
            (true, false) => Polled::Idle { watermark: self.watermark },
            (true, true) => {
                self.stream = None;
                Polled::End
            }
        })
    }

    /// Whether it has something that the merge has not passed on.
    pub(super) fn is_busy(&self) -> bool {
        self.stream.as_ref().is_some_and(|queue| !self.is_drained || !queue.is_empty())
    }
}

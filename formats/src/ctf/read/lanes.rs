//! Hands out the batches of each stream in order, and has worker threads decode ahead.
//!
//! Where batches end depends on the input alone, and findings are reported as their batch is handed
//! out. So neither depends on the number of threads.

use std::{collections::VecDeque, sync::Arc};

use tracebridge_core::{Batch, Lane, ReadContext, Result, Seal, Section, Window, Workers};

use super::{
    delivery::Delivery,
    fields::Counter,
    file::Buffer,
    job::{Job, Output, PACKET_COST, Rules},
    placing::Step,
    stream::StreamWalk,
    time_key::TimeKey,
    walk::Scanner,
};

/// The input that the batches of all streams in use stand for together.
const TOTAL_BYTES: u64 = 4 << 20;
/// The bounds for one batch. The upper is a little over a power of two, because packets are one:
/// a sliver left of each would stall the workers.
const BATCH_BYTES: (u64, u64) = (1 << 10, 132 << 10);
/// A read of less, or of a window, gets smaller batches: it is over before fresh memory pays off.
const BRIEF_BYTES: u64 = 16 << 20;
/// With more streams in use, batches are too small to be worth another thread.
const MOST_THREADED_LANES: usize = 64;
/// A smaller trace is read before a thread has started.
const LEAST_THREADED_BYTES: u64 = 256 << 10;

/// The streams of a source.
pub(super) struct Lanes {
    lanes: Vec<LaneState>,
    context: ReadContext,
    rules: Rules,
    /// The period of `-I unwrap`.
    period: Option<u64>,
    scanner: Scanner,
    buffer: Buffer,
    pool: Option<Pool>,
    pub(super) seal: Seal,
    pub(super) time_key: Option<TimeKey>,
}

struct LaneState {
    walk: StreamWalk,
    /// The steps of a job that has to wait for the clock that the one before it leaves.
    waiting: VecDeque<Step>,
    tasks: VecDeque<Task>,
    tasks_done: usize,
    clock: Counter,
    delivery: Delivery,
}

/// A job and the batches that it has made.
struct Task {
    /// None while a worker has it.
    job: Option<Job>,
    ready: VecDeque<Output>,
}

/// A job on its way to a worker or back. The worker makes an output of each empty batch it needs.
struct Turn {
    job: Job,
    empty: Vec<Batch>,
    outputs: Vec<Output>,
}

struct Pool {
    workers: Workers<Turn, Turn>,
    /// The lane and task number of each job that is out.
    out: VecDeque<(Lane, usize)>,
    spare: Vec<Batch>,
    tasks_per_lane: usize,
    batches_per_turn: usize,
}

impl Lanes {
    pub(super) fn new(
        walks: Vec<StreamWalk>,
        context: &ReadContext,
        period: Option<u64>,
        seals: bool,
    ) -> Self {
        let salvage = context.report.is_salvaging();
        let lane = |walk: StreamWalk| LaneState {
            delivery: Delivery::new(walk.stamp_bits(), period),
            walk,
            waiting: VecDeque::new(),
            tasks: VecDeque::new(),
            tasks_done: 0,
            clock: Counter::new(period),
        };
        Self {
            lanes: walks.into_iter().map(lane).collect(),
            context: context.clone(),
            rules: Rules { batch_bytes: BATCH_BYTES.1, salvage, seals },
            period,
            scanner: Scanner { salvage, ..Scanner::default() },
            buffer: Buffer::default(),
            pool: None,
            seal: Seal::default(),
            time_key: None,
        }
    }

    /// Skips the packets outside `window`. Not after an unwrap, which has to see every time, nor if
    /// their bounds are not in the events' time.
    pub(super) fn narrow(&mut self, window: &Window) {
        if self.period.is_none() && self.time_key.is_none() {
            let window = Arc::new(window.clone());
            self.lanes.iter_mut().for_each(|lane| lane.walk.windows.push(Arc::clone(&window)));
        }
    }

    /// Skips the packets outside `sections`, if there is just one stream.
    pub(super) fn read_only(&mut self, sections: &[Section]) -> bool {
        let ([lane], None) = (&mut self.lanes[..], self.period) else { return false };
        lane.walk.sections = Some(sections.into());
        self.rules.seals = false;
        true
    }

    /// Shares out the memory among the `at_once` lanes that are read in turns, of `bytes` in all.
    pub(super) fn start(&mut self, at_once: usize, bytes: u64) -> Result<()> {
        let (at_once, threads) = (at_once.clamp(1, self.lanes.len().max(1)), self.context.threads);
        let is_brief = bytes < BRIEF_BYTES || self.lanes.iter().any(|lane| !lane.walk.windows.is_empty());
        let most = if is_brief { BATCH_BYTES.1 / 4 } else { BATCH_BYTES.1 };
        self.rules.batch_bytes = (TOTAL_BYTES / at_once as u64).clamp(BATCH_BYTES.0, most);
        if threads > 1 && at_once <= MOST_THREADED_LANES && bytes >= LEAST_THREADED_BYTES {
            self.pool = Some(Pool::new(threads, at_once));
            (0..at_once.min(self.lanes.len())).try_for_each(|lane| self.plan(lane))?;
        }
        Ok(())
    }

    /// Reads the next batch of a lane as a source does, but for its schema.
    pub(super) fn read(&mut self, lane: Lane, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        while batch.is_empty() {
            let Some(output) = self.next_output(lane, std::mem::take(batch))? else { return Ok(false) };
            self.deliver(lane, output, batch)?;
        }
        Ok(true)
    }

    fn next_output(&mut self, index: Lane, spare: Batch) -> Result<Option<Output>> {
        loop {
            self.plan(index)?;
            let lane = &mut self.lanes[index];
            let Some(task) = lane.tasks.front_mut() else { return Ok(None) };
            match (task.ready.pop_front(), &mut task.job, &mut self.pool) {
                (Some(output), _, pool) => {
                    if let Some(pool) = pool {
                        pool.spare.push(spare);
                    }
                    self.plan(index)?;
                    return Ok(Some(output));
                }
                (None, Some(job), _) if job.is_done() => {
                    (lane.clock, lane.tasks_done) = (job.clock(), lane.tasks_done + 1);
                    lane.tasks.pop_front();
                }
                (None, Some(job), _) => return Ok(Some(job.next(spare, &mut self.buffer))),
                (None, None, pool) => pool.as_mut().expect("only a pool takes jobs").collect(&mut self.lanes),
            }
        }
    }

    /// Makes jobs of the lane's next packets, and gives the workers those that may run.
    fn plan(&mut self, index: Lane) -> Result<()> {
        let lane = &mut self.lanes[index];
        while lane.tasks.len() < self.pool.as_ref().map_or(1, |pool| pool.tasks_per_lane) {
            lane.gather(&mut self.scanner, self.rules.batch_bytes)?;
            let Some(clock) = lane.next_clock(self.period).filter(|_| !lane.waiting.is_empty()) else {
                break;
            };
            let steps = std::mem::take(&mut lane.waiting);
            let job = Job::new(&lane.walk.program, lane.walk.id, self.rules, steps, clock);
            lane.tasks.push_back(Task { job: Some(job), ready: VecDeque::new() });
        }
        let Some(pool) = &mut self.pool else { return Ok(()) };
        for (position, task) in lane.tasks.iter_mut().enumerate() {
            // Only the first task runs on while it has batches in store: the others could pile up.
            let has_room = task.ready.len() < if position == 0 { pool.batches_per_turn } else { 1 };
            if let Some(job) = task.job.take_if(|job| has_room && !job.is_done()) {
                pool.submit(job, index, lane.tasks_done + position);
            }
        }
        Ok(())
    }

    fn deliver(&mut self, index: Lane, output: Output, batch: &mut Batch) -> Result<()> {
        self.seal += output.seal;
        self.context.advance(output.bytes_done);
        self.lanes[index].delivery.deliver(output, self.time_key.as_ref(), &self.context.report, batch)
    }
}

impl LaneState {
    /// Finds the packets of the next job, unless they are waiting already.
    fn gather(&mut self, scanner: &mut Scanner, bytes: u64) -> Result<()> {
        let mut gathered = if self.waiting.is_empty() { 0 } else { bytes };
        while gathered < bytes {
            let Some(size) = self.walk.next(scanner, &mut self.waiting)? else { break };
            gathered += size + PACKET_COST;
        }
        Ok(())
    }

    /// The clock with which the waiting steps start, if that is known yet.
    fn next_clock(&self, period: Option<u64>) -> Option<Counter> {
        let first = self.waiting.iter().find_map(|step| match step {
            Step::Packet(placed) => Some(placed),
            Step::Note(_) => None,
        });
        if self.walk.clock.is_none() || (period.is_none() && first.is_some_and(|first| first.is_self_timed()))
        {
            return Some(Counter::default());
        }
        match self.tasks.back() {
            Some(task) => task.job.as_ref().filter(|job| job.is_done()).map(Job::clock),
            None => Some(self.clock),
        }
    }
}

impl Pool {
    fn new(threads: usize, lanes: usize) -> Self {
        let workers = Workers::new(threads, || {
            let mut buffer = Buffer::default();
            move |mut turn: Turn| {
                while let Some(batch) = turn.empty.pop_if(|_| !turn.job.is_done()) {
                    turn.outputs.push(turn.job.next(batch, &mut buffer));
                }
                turn
            }
        });
        let batches_per_lane = ((8 * threads).min(96) / lanes).max(2);
        let batches_per_turn = (batches_per_lane / 2).min(8);
        let tasks_per_lane = batches_per_lane / batches_per_turn;
        Self { workers, out: VecDeque::new(), spare: Vec::new(), tasks_per_lane, batches_per_turn }
    }

    fn submit(&mut self, job: Job, lane: Lane, task: usize) {
        let empty = (0..self.batches_per_turn).map(|_| self.spare.pop().unwrap_or_default()).collect();
        self.workers.submit(Turn { job, empty, outputs: Vec::new() });
        self.out.push_back((lane, task));
    }

    /// Waits for the oldest job that is out, and puts it back into its task.
    fn collect(&mut self, lanes: &mut [LaneState]) {
        let result = self.workers.next_result().zip(self.out.pop_front());
        let (Turn { job, empty, outputs }, (lane, number)) = result.expect("a task without its job is out");
        let lane = &mut lanes[lane];
        let task = &mut lane.tasks[number - lane.tasks_done];
        task.job = Some(job);
        task.ready.extend(outputs);
        self.spare.extend(empty);
    }
}

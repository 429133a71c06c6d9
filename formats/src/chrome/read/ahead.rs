//! Cuts the entries into runs for other threads.
//!
//! Only reading tells for sure where an entry starts, so each cut is a guess. A run that is read to its very end
//! proves the guess for the next. Any other is taken back with all after it, and read on this thread.

use std::{ops::Range, time::Instant};

use tracebridge_core::{ByteWindow, Workers};

use super::run::{Run, Search, Stop, find_entry};

/// The least size of a run, and how much further a cut is looked for.
pub(super) const RUN_BYTES: usize = 256 << 10;
const SEARCHED_BYTES: usize = 32 << 10;

#[derive(Default)]
struct Job {
    buffer: Vec<u8>,
    text: Range<usize>,
    run: Run,
}

pub(super) struct ReadAhead {
    workers: Workers<Job, Job>,
    spare: Vec<Job>,
    /// No run is cut before this offset.
    resumes_at: u64,
    depth: u64,
}

impl ReadAhead {
    pub fn new(threads: usize, depth: u64) -> Self {
        let workers = Workers::new(threads, move || {
            move |mut job: Job| {
                job.run.read(&job.buffer[job.text.clone()], depth);
                job
            }
        });
        Self { workers, spare: Vec::new(), resumes_at: 0, depth }
    }

    /// Replaces `run` with the next, and takes its entries from `window`. Returns false if there is none.
    pub fn next(&mut self, window: &mut ByteWindow, run: &mut Run) -> bool {
        while !self.workers.is_busy()
            && let Some(length) = self.next_cut(window)
        {
            let mut job = self.spare.pop().unwrap_or_default();
            job.text = window.split_off(length, &mut job.buffer);
            self.workers.submit(job);
        }
        let Some(mut job) = self.workers.next_result() else { return false };
        if job.run.stop == Stop::Used {
            job.run.used = job.text.len();
        } else {
            let mut unread = job.buffer[job.text.start + job.run.used..job.text.end].to_vec();
            let doubtful = unread.len() as u64;
            while let Some(later) = self.workers.next_result() {
                unread.extend_from_slice(&later.buffer[later.text]);
            }
            window.put_back(&unread);
            self.resumes_at = window.offset() + doubtful;
        }
        std::mem::swap(run, &mut job.run);
        self.spare.push(job);
        true
    }

    fn next_cut(&mut self, window: &mut ByteWindow) -> Option<usize> {
        const WANTED: usize = RUN_BYTES + SEARCHED_BYTES;
        if window.offset() < self.resumes_at || !window.wait(WANTED, Instant::now()) {
            return None;
        }
        let Search::Entry(start) = find_entry(window.held().get(RUN_BYTES..WANTED)?, self.depth, true) else {
            self.resumes_at = window.offset() + 1;
            return None;
        };
        Some(RUN_BYTES + start)
    }
}

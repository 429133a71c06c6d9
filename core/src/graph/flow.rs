//! Moves batches from the reader to the writers, and says when a quiet input calls for a flush.

use std::{
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::Reader;
use crate::{
    data::Batch,
    diagnostics::Result,
    exec::{Handoff, Pool},
    format::{Polled, Source},
};

/// Batches that the reading thread may be ahead.
const READ_AHEAD: usize = 4;
/// How long what was written may wait for more input before it is flushed.
const FLUSH_AFTER: Duration = Duration::from_millis(30);
/// How often a reader that waits for input looks whether the writers have failed.
const LOOK_UP_AFTER: Duration = Duration::from_millis(250);

/// What the writers are given.
pub(super) enum Delivery<B> {
    Batch(B),
    Flush,
    /// No later event is before so many nanoseconds.
    Watermark(i128),
}

/// Gives `write` all that `reader` has. The outer error is a writer's, the inner one the reader's.
///
/// With more than one of `threads`, the reader gets one to itself. The exception is two threads and
/// long jobs: whichever side took such a job would keep the other waiting, so one thread does both.
pub(super) fn run(
    reader: &mut Reader,
    threads: usize,
    mut write: impl FnMut(Delivery<&mut Batch>) -> Result<()>,
) -> Result<Result<()>> {
    let pool = (threads > 1).then(|| Pool::join(threads));
    let Some(pool) = pool.filter(|pool| threads > 2 || !pool.has_long_jobs()) else {
        return read_all(reader, write, || true);
    };
    let full = Handoff::new(&pool, READ_AHEAD);
    let (send_spare, spare) = mpsc::channel();
    thread::scope(|scope| {
        let full = &full;
        let _closer = full.closer();
        let reading = pool.spawn(scope, "read", move || {
            let _closer = full.closer();
            let hand_over = |delivery: Delivery<&mut Batch>| {
                full.send(match delivery {
                    Delivery::Batch(batch) => {
                        Delivery::Batch(std::mem::replace(batch, spare.try_recv().unwrap_or_default()))
                    }
                    Delivery::Flush => Delivery::Flush,
                    Delivery::Watermark(nanos) => Delivery::Watermark(nanos),
                });
                Ok(())
            };
            read_all(reader, hand_over, || !full.is_closed())
        })?;
        while let Some(delivery) = full.receive() {
            match delivery {
                Delivery::Batch(mut batch) => {
                    write(Delivery::Batch(&mut batch))?;
                    _ = send_spare.send(batch);
                }
                Delivery::Flush => write(Delivery::Flush)?,
                Delivery::Watermark(nanos) => write(Delivery::Watermark(nanos))?,
            }
        }
        reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

fn read_all(
    reader: &mut Reader,
    mut write: impl FnMut(Delivery<&mut Batch>) -> Result<()>,
    is_wanted: impl Fn() -> bool,
) -> Result<Result<()>> {
    let mut batch = Batch::default();
    // When the oldest batch that is not flushed yet is due.
    let mut flush_at: Option<Instant> = None;
    while is_wanted() {
        let patience = flush_at.map_or(LOOK_UP_AFTER, |due| due.saturating_duration_since(Instant::now()));
        let outcome = reader.poll(&mut batch, patience);
        if !batch.is_empty() {
            write(Delivery::Batch(&mut batch))?;
            flush_at.get_or_insert_with(|| Instant::now() + FLUSH_AFTER);
        }
        let is_due = match outcome {
            Ok(Polled::Batch) => {
                reader.about().is_capture && flush_at.is_some_and(|due| due <= Instant::now())
            }
            Ok(Polled::Idle { watermark }) => {
                watermark.map_or(Ok(()), |nanos| write(Delivery::Watermark(nanos)))?;
                true
            }
            Ok(Polled::End) => break,
            Err(failure) => return Ok(Err(failure)),
        };
        if is_due && flush_at.take().is_some() {
            write(Delivery::Flush)?;
        }
        batch.clear();
    }
    Ok(Ok(()))
}

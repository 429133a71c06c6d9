//! Migrates an archive of traces to one format, and checks it later. See `docs/migrate.md`.

pub mod audit;
mod convert;
mod discover;
mod files;
pub mod manifest;
mod naming;
pub mod run;
pub mod shard;
mod state;

use std::{
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use tracebridge::Result;

/// Calls `work` on every item, on `jobs` threads, until it fails. The results keep their order.
fn in_parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T, IntoIter: Send>,
    jobs: usize,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let (items, has_failed) = (Mutex::new(items.into_iter().enumerate()), AtomicBool::new(false));
    let next = || {
        items
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .next()
            .filter(|_| !has_failed.load(Ordering::Relaxed))
    };
    let work_on = |(at, item)| (at, work(item).inspect_err(|_| has_failed.store(true, Ordering::Relaxed)));
    let work_through = || std::iter::from_fn(next).map(work_on).collect::<Vec<_>>();
    thread::scope(|scope| {
        let others: Vec<_> = (1..jobs).map(|_| scope.spawn(work_through)).collect();
        let mut results = work_through();
        for other in others {
            results.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results.sort_by_key(|&(at, _)| at);
        results.into_iter().map(|(_, result)| result).collect()
    })
}

//! Maps a list on core's pool of threads.

use std::sync::Arc;

use tracebridge_core::{Result, Workers};

/// How many items may wait their turn. With only a few, one long job would soon leave the other
/// threads idle, since results are taken in order.
const QUEUED_ITEMS: usize = 4096;

/// Calls `work` on every item, on `threads` threads, until it fails. The results keep their order.
///
/// `per_job` items make one job, which saves hand-overs where each is quickly done.
pub fn map<T: Send + 'static, R: Send + 'static>(
    items: impl IntoIterator<Item = T>,
    threads: usize,
    per_job: usize,
    work: impl Fn(T) -> Result<R> + Send + Sync + 'static,
) -> Result<Vec<R>> {
    let work = Arc::new(work);
    let mut workers = Workers::new(threads, move || {
        let work = Arc::clone(&work);
        move |job: Vec<T>| job.into_iter().map(&*work).collect::<Result<Vec<R>>>()
    });
    let mut items = items.into_iter().peekable();
    let mut results = Vec::new();
    let mut submitted = 0;
    loop {
        while submitted - results.len() < QUEUED_ITEMS && items.peek().is_some() {
            let job: Vec<T> = items.by_ref().take(per_job).collect();
            submitted += job.len();
            workers.submit(job);
        }
        match workers.next_result() {
            Some(done) => results.extend(done?),
            None => return Ok(results),
        }
    }
}

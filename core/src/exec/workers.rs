//! Runs jobs on the graph's pool, and gives back their results in order.

use std::{
    collections::VecDeque,
    panic::{self, AssertUnwindSafe},
    sync::{Arc, Mutex, MutexGuard, PoisonError, mpsc},
    thread,
};

use super::pool::{Owner, Pool};

type Work<J, R> = Box<dyn FnMut(J) -> R + Send>;

/// A queue of jobs whose results come out in the order in which the jobs went in.
///
/// The caller bounds memory: it takes a result whenever [`Workers::is_busy`]. Buffers are reused
/// by sending them along with a job and back with its result.
///
/// All queues that are made on one thread share one pool of threads, and the calling thread is one
/// of them: it takes jobs while it waits for a result. Threads start only with the second job, so
/// small traces start none.
pub struct Workers<J, R> {
    /// None if jobs run on the calling thread.
    pool: Option<Arc<Pool>>,
    states: Arc<Mutex<States<J, R>>>,
    /// Without a pool: the jobs that have not run yet.
    jobs: VecDeque<J>,
    /// With a pool: where each job that is out will leave its result.
    results: VecDeque<mpsc::Receiver<thread::Result<R>>>,
    enough_jobs: usize,
    has_had_job: bool,
}

/// The closures that do the work, one for each job that runs at the same time.
struct States<J, R> {
    unused: Vec<Work<J, R>>,
    new_work: Box<dyn Fn() -> Work<J, R> + Send>,
}

impl<J: Send + 'static, R: Send + 'static> Workers<J, R> {
    /// Workers that each call `new_work` once, so that they can keep state such as a compressor.
    /// With `threads` at 1, jobs run on the calling thread.
    pub fn new<F>(threads: usize, new_work: impl Fn() -> F + Send + 'static) -> Self
    where
        F: FnMut(J) -> R + Send + 'static,
    {
        let states = States { unused: Vec::new(), new_work: Box::new(move || Box::new(new_work())) };
        Self {
            pool: (threads > 1).then(|| Pool::join(threads)),
            states: Arc::new(Mutex::new(states)),
            jobs: VecDeque::new(),
            results: VecDeque::new(),
            // Beyond a few threads, other queues share the pool, and a longer queue only costs memory.
            enough_jobs: if threads > 1 { threads + threads.min(4) } else { 1 },
            has_had_job: false,
        }
    }

    /// Says that a job takes as long as many batches do, so that a thread is kept free for them.
    #[doc(hidden)]
    #[must_use]
    pub fn with_long_jobs(mut self) -> Self {
        if let Some(pool) = &self.pool {
            pool.expect_long_jobs();
            // Such jobs are large too, and one in waiting keeps the threads at work.
            self.enough_jobs -= 1;
        }
        self
    }

    /// Whether enough jobs are waiting to keep every thread at work.
    pub fn is_busy(&self) -> bool {
        self.jobs.len() + self.results.len() >= self.enough_jobs
    }

    /// Adds a job.
    pub fn submit(&mut self, job: J) {
        let Some(pool) = &self.pool else { return self.jobs.push_back(job) };
        let (sender, receiver) = mpsc::sync_channel(1);
        let states = Arc::clone(&self.states);
        let task = move || _ = sender.send(panic::catch_unwind(AssertUnwindSafe(|| run(&states, job))));
        pool.add(self.owner(), Box::new(task), self.has_had_job);
        self.results.push_back(receiver);
        self.has_had_job = true;
    }

    /// Waits for the result of the oldest job, if there is one.
    ///
    /// # Panics
    /// If that job panicked.
    pub fn next_result(&mut self) -> Option<R> {
        let Some(pool) = &self.pool else { return Some(run(&self.states, self.jobs.pop_front()?)) };
        let oldest = self.results.pop_front()?;
        let result = pool.wait_for(self.owner(), || oldest.try_recv().ok());
        Some(result.unwrap_or_else(|panic| panic::resume_unwind(panic)))
    }
}

impl<J, R> Workers<J, R> {
    fn owner(&self) -> Owner {
        Arc::as_ptr(&self.states).addr()
    }
}

/// Jobs that have not started are dropped. Those that have are waited for, since they may use files
/// that the caller is about to remove.
impl<J, R> Drop for Workers<J, R> {
    fn drop(&mut self) {
        if let Some(pool) = &self.pool {
            pool.cancel(self.owner());
        }
        for result in self.results.drain(..) {
            _ = result.recv();
        }
    }
}

fn run<J, R>(states: &Mutex<States<J, R>>, job: J) -> R {
    let mut work = {
        let mut states = lock(states);
        states.unused.pop().unwrap_or_else(|| (states.new_work)())
    };
    let result = work(job);
    lock(states).unused.push(work);
    result
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use std::{collections::HashSet, sync::Barrier};

    use super::*;

    fn all_results<J: Send + 'static, R: Send + 'static>(
        workers: &mut Workers<J, R>,
        jobs: impl Iterator<Item = J>,
    ) -> Vec<R> {
        let mut results = Vec::new();
        for job in jobs {
            if workers.is_busy() {
                results.extend(workers.next_result());
            }
            workers.submit(job);
        }
        results.extend(std::iter::from_fn(|| workers.next_result()));
        results
    }

    #[test]
    fn results_keep_the_order_of_their_jobs() {
        for threads in [1, 2, 5, 8] {
            let results = all_results(&mut Workers::new(threads, || |job: u32| job * 2), 0..100);
            assert_eq!(results, (0..100).map(|job| job * 2).collect::<Vec<_>>());
        }
    }

    #[test]
    fn queues_share_exactly_the_threads_that_were_asked_for() {
        // Each job ends only once three run at the same time.
        let barrier = Arc::new(Barrier::new(3));
        let new_queue = || {
            let barrier = Arc::clone(&barrier);
            Workers::new(3, move || {
                let barrier = Arc::clone(&barrier);
                move |()| {
                    barrier.wait();
                    thread::current().id()
                }
            })
        };
        let mut queues = [new_queue(), new_queue(), new_queue()];
        let three_jobs = |queue| all_results(queue, std::iter::repeat_n((), 3));
        let threads: HashSet<_> = queues.iter_mut().flat_map(three_jobs).collect();
        assert_eq!(threads.len(), 3);
    }

    #[test]
    fn a_job_can_run_a_queue_of_its_own() {
        let sum_below = |end: u32| all_results(&mut Workers::new(2, || |job: u32| job), 0..end).iter().sum();
        let sums: Vec<u32> = all_results(&mut Workers::new(3, move || sum_below), 10..14);
        assert_eq!(sums, [45, 55, 66, 78]);
    }

    #[test]
    fn a_panic_reaches_the_caller_and_spares_other_queues() {
        let mut sound = Workers::new(2, || |job: u32| job);
        let mut faulty = Workers::new(2, || |job: u32| assert_ne!(job, 3));
        assert!(panic::catch_unwind(AssertUnwindSafe(|| all_results(&mut faulty, 0..9))).is_err());
        assert_eq!(all_results(&mut sound, 0..3), [0, 1, 2]);
    }

    #[test]
    fn no_job_outlives_its_queue() {
        let _keeps_the_pool = Workers::new(4, || |()| ());
        let held = Arc::new(());
        let mut workers = Workers::new(4, || |job: Arc<()>| job);
        (0..50).for_each(|_| workers.submit(Arc::clone(&held)));
        drop(workers);
        assert_eq!(Arc::strong_count(&held), 1);
    }
}

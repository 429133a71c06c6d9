//! Work that has to take its bytes in order, such as a hash, done on the pool one buffer behind.

use super::Workers;

type Job<S> = (S, Vec<u8>);

/// A state that takes in buffers on the pool, while the caller fills the next.
pub(crate) struct Relay<S> {
    workers: Workers<Job<S>, Job<S>>,
    /// None while a worker has it.
    home: Option<Job<S>>,
}

impl<S: Send + 'static> Relay<S> {
    pub(crate) fn new(threads: usize, state: S, take_in: fn(&mut S, &[u8])) -> Self {
        let work = move |(mut state, mut buffer): Job<S>| {
            take_in(&mut state, &buffer);
            buffer.clear();
            (state, buffer)
        };
        Self { workers: Workers::new(threads, move || work), home: Some((state, Vec::new())) }
    }

    /// Takes the bytes of `buffer`, and leaves it empty.
    pub(crate) fn pass(&mut self, buffer: &mut Vec<u8>) {
        let (state, spare) = self.fetch();
        self.workers.submit((state, std::mem::replace(buffer, spare)));
    }

    /// The state, once it has taken in all that was passed.
    pub(crate) fn state(&mut self) -> &mut S {
        let job = self.fetch();
        &mut self.home.insert(job).0
    }

    fn fetch(&mut self) -> Job<S> {
        self.home.take().or_else(|| self.workers.next_result()).expect("the state is at home or at work")
    }
}

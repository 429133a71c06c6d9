//! Work that has to take its buffers in order, such as a hash, done on the pool one buffer behind.

use super::Workers;

/// A state that works on buffers on the pool, while the caller fills the next.
pub struct Relay<S, B> {
    workers: Workers<(S, B), (S, B)>,
    /// None while a worker has it.
    home: Option<(S, B)>,
}

impl<S: Send + 'static, B: Default + Send + 'static> Relay<S, B> {
    /// A relay that calls `work` with `state` and each buffer.
    pub fn new(threads: usize, state: S, work: fn(&mut S, &mut B)) -> Self {
        let run = move |(mut state, mut buffer): (S, B)| {
            work(&mut state, &mut buffer);
            (state, buffer)
        };
        Self { workers: Workers::new(threads, move || run), home: Some((state, B::default())) }
    }

    /// Takes `buffer`, and puts in its place the one before it, as the work has left that.
    pub fn exchange(&mut self, buffer: &mut B) {
        let (state, previous) = self.fetch();
        self.workers.submit((state, std::mem::replace(buffer, previous)));
    }

    /// The state, once all work is done.
    pub fn state(&mut self) -> &mut S {
        let job = self.fetch();
        &mut self.home.insert(job).0
    }

    /// The same, and the last buffer.
    pub fn finish(mut self) -> (S, B) {
        self.fetch()
    }

    fn fetch(&mut self) -> (S, B) {
        self.home.take().or_else(|| self.workers.next_result()).expect("the state is at home or at work")
    }
}

//! A loop over a trace. A job reads ahead, and the caller's thread makes an object of each event.

use std::sync::{Arc, Mutex, PoisonError, mpsc::SyncSender};

use pyo3::{prelude::*, sync::MutexExt};
use tracebridge::{Batch, Error, Polled, Reader, Result, Source, codes};

use crate::{
    errors::OrRaise,
    event::Event,
    job::{Job, Message, PATIENCE},
    names::Names,
    trace::closed,
    watch::Watch,
};

/// The events of a trace, in its order.
#[pyclass(frozen, module = "tracebridge._native")]
pub struct Events {
    watch: Arc<Watch>,
    state: Mutex<State>,
}

struct State {
    /// None after the end.
    job: Option<Job<Batch, ()>>,
    batch: Batch,
    next: usize,
    names: Arc<Names>,
    /// What comes after the events of `batch`.
    failure: Option<Error>,
}

impl Events {
    pub fn start(reader: Reader, watch: Arc<Watch>) -> Result<Self> {
        let theirs = Arc::clone(&watch);
        let job = Job::start(&watch, move |sender| send_all(reader, sender).inspect(|()| theirs.conclude()))?;
        let batch = Batch::default();
        let names = Names::new(batch.schema());
        let state = State { job: Some(job), batch, next: 0, names, failure: None };
        Ok(Self { watch, state: Mutex::new(state) })
    }
}

#[pymethods]
impl Events {
    fn __iter__(this: Py<Self>) -> Py<Self> {
        this
    }

    /// After Ctrl-C, or a warning that was raised as an error, it can go on with no event lost.
    fn __next__(&self, py: Python<'_>) -> PyResult<Option<Event>> {
        loop {
            let mut state = self.state.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner);
            if self.watch.canceller.check().is_err() {
                drop(state);
                return Err(closed()).or_raise(py);
            }
            if let Some(event) = state.next_event() {
                return Ok(Some(event));
            }
            let has_ended = state.job.is_none();
            state.refill(py);
            // Python code may come back to this loop, so it runs without the lock.
            drop(state);
            self.watch.warn(py)?;
            py.check_signals()?;
            if has_ended {
                let failure =
                    self.state.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner).failure.take();
                return failure.map_or(Ok(None), Err).or_raise(py);
            }
        }
    }
}

/// Missing binaries are listed only when the reading ends, so a loop that is left early warns of them here.
impl Drop for Events {
    fn drop(&mut self) {
        let Some(job) = self.state.get_mut().unwrap_or_else(PoisonError::into_inner).job.take() else {
            return;
        };
        let is_ours = job.is_ours();
        drop(job);
        // Other findings that wait are about events that the loop has not reached.
        if is_ours && self.watch.keep_only(codes::MISSING_BINARY) {
            Python::try_attach(|py| {
                // An exception may be what ends the loop.
                let pending = PyErr::take(py);
                if !is_finalizing(py)
                    && let Err(error) = self.watch.warn(py)
                {
                    error.write_unraisable(py, None);
                }
                if let Some(exception) = pending {
                    exception.restore(py);
                }
            });
        }
    }
}

/// Whether Python is shutting down, when it can raise no warning any more.
fn is_finalizing(py: Python<'_>) -> bool {
    py.import("sys").and_then(|sys| sys.call_method0("is_finalizing")?.is_truthy()).unwrap_or(true)
}

impl State {
    fn next_event(&mut self) -> Option<Event> {
        if self.next == self.batch.len() {
            return None;
        }
        self.next += 1;
        Some(Event::new(self.batch.event(self.next - 1), &self.names))
    }

    /// Waits a moment for the next batch.
    fn refill(&mut self, py: Python<'_>) {
        match self.job.as_mut().and_then(|job| job.receive(py)) {
            Some(Message::Item(batch)) => {
                if !Arc::ptr_eq(batch.schema(), &self.names.schema) {
                    self.names = Names::new(batch.schema());
                }
                self.batch = batch;
                self.next = 0;
            }
            Some(Message::End(outcome)) => {
                self.failure = outcome.err();
                self.job = None;
            }
            None => {}
        }
    }
}

/// Sends the events up to the end or the first error.
fn send_all(mut reader: Reader, sender: &SyncSender<Message<Batch, ()>>) -> Result<()> {
    loop {
        let mut batch = Batch::default();
        let outcome = reader.poll(&mut batch, PATIENCE);
        if !batch.is_empty() {
            sender.send(Message::Item(batch.unfolded().unwrap_or(batch))).map_err(|_| closed())?;
        }
        if outcome? == Polled::End {
            return Ok(());
        }
    }
}

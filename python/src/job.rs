//! Runs work on a thread of its own, while the caller's thread waits without the GIL.
//!
//! Python runs signal handlers only on its main thread, so that one has to stay free to look for Ctrl-C.
//! It may also have too small a stack for deep types.

use std::{
    panic::{self, AssertUnwindSafe},
    process,
    sync::{
        Arc,
        mpsc::{self, Receiver, RecvTimeoutError, SyncSender},
    },
    thread,
    time::{Duration, Instant},
};

use pyo3::{exceptions::PyKeyboardInterrupt, prelude::*};
use tracebridge::{Error, Limits, Result};

use crate::{errors::OrRaise, watch::Watch};

/// How long a wait lasts before signals are looked at.
pub const PATIENCE: Duration = Duration::from_millis(50);
/// How long cancelled work gets to clean up. Work that takes longer, as on a silent pipe, ends by itself later.
const GRACE: Duration = Duration::from_millis(1500);
/// How many items the work may be ahead.
const AHEAD: usize = 2;

pub enum Message<P, T> {
    /// An item on the way.
    Item(P),
    /// The last message. The work has let go of its files by then.
    End(Result<T>),
}

/// Work that sends items of type `P`, and ends with a `T`. It is cancelled if it is dropped before that.
pub struct Job<P, T> {
    /// None after the end.
    messages: Option<Receiver<Message<P, T>>>,
    watch: Arc<Watch>,
    process: u32,
}

impl<P: Send + 'static, T: Send + 'static> Job<P, T> {
    pub fn start(
        watch: &Arc<Watch>,
        work: impl FnOnce(&SyncSender<Message<P, T>>) -> Result<T> + Send + 'static,
    ) -> Result<Self> {
        let (sender, messages) = mpsc::sync_channel(AHEAD);
        let run = move || {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(&sender)));
            let fault =
                |_| Err(Error::unsupported("tracebridge has failed on this input, by a fault of its own"));
            _ = sender.send(Message::End(outcome.unwrap_or_else(fault)));
        };
        thread::Builder::new().name("tracebridge".into()).stack_size(Limits::STACK_SIZE).spawn(run)?;
        Ok(Self { messages: Some(messages), watch: Arc::clone(watch), process: process::id() })
    }

    /// The next message, if it comes soon.
    pub fn receive(&mut self, py: Python<'_>) -> Option<Message<P, T>> {
        if !self.is_ours() {
            let error = Error::usage("this reading was started before the process forked");
            return Some(Message::End(Err(error.remedy("start it in the process that needs it"))));
        }
        let messages = self.messages.as_mut()?;
        let message = py.detach(move || messages.recv_timeout(PATIENCE)).ok()?;
        if let Message::End(_) = message {
            self.messages = None;
        }
        Some(message)
    }
}

impl<P, T> Job<P, T> {
    /// Whether this process has started it, and not the one that it was forked from.
    pub fn is_ours(&self) -> bool {
        self.process == process::id()
    }
}

impl<P, T> Drop for Job<P, T> {
    fn drop(&mut self) {
        let Some(messages) = self.messages.take() else { return };
        if !self.is_ours() {
            // The thread, and any lock that it held, stayed in the parent.
            return std::mem::forget(messages);
        }
        self.watch.cancel();
        let deadline = Instant::now() + GRACE;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            if let Err(RecvTimeoutError::Disconnected) = messages.recv_timeout(left) {
                break;
            }
        }
    }
}

/// What an exception in the caller's thread does to the work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnInterrupt {
    Cancel,
    /// It ends the capture, which cannot be made again. A first Ctrl-C is then no error, and a second cancels.
    EndCapture,
}

impl OnInterrupt {
    pub fn new(is_capture: bool) -> Self {
        if is_capture { Self::EndCapture } else { Self::Cancel }
    }
}

/// Runs `work` to its end, and meanwhile raises its warnings and answers signals.
pub fn run<T: Send + 'static>(
    py: Python<'_>,
    watch: &Arc<Watch>,
    mut on_interrupt: OnInterrupt,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> PyResult<T> {
    let is_capture = on_interrupt == OnInterrupt::EndCapture;
    let mut job = Job::<(), T>::start(watch, |_| work()).or_raise(py)?;
    let mut postponed = None;
    loop {
        let message = job.receive(py);
        if let Err(exception) = watch.warn(py).and_then(|()| py.check_signals()) {
            let is_ctrl_c = exception.is_instance_of::<PyKeyboardInterrupt>(py);
            if is_ctrl_c && on_interrupt == OnInterrupt::EndCapture {
                on_interrupt = OnInterrupt::Cancel;
            } else if !is_ctrl_c && is_capture {
                postponed.get_or_insert(exception);
            } else {
                py.detach(|| drop(job));
                return Err(exception);
            }
            watch.stopper.stop();
        }
        if let Some(Message::End(outcome)) = message {
            return postponed.map_or_else(|| watch.warn(py).and_then(|()| outcome.or_raise(py)), Err);
        }
    }
}

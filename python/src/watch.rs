//! Python's hold on one piece of work: it hears the findings, and can end or cancel it.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use pyo3::prelude::*;
use tracebridge::{
    Canceller, Error, Finding, ReadContext, Report, Stopper,
    request::wording::{salvaged, show_first_findings},
};

use crate::errors;

/// The code of the warning that sums up what salvage skipped.
const SALVAGED: &str = "salvaged";

pub struct Watch {
    pub report: Report,
    pub stopper: Stopper,
    pub canceller: Canceller,
    /// Findings wait here, because only the caller's thread may raise warnings.
    unheard: Arc<Mutex<VecDeque<Finding>>>,
}

impl Watch {
    pub fn new(report: Report) -> Arc<Self> {
        let unheard = Arc::<Mutex<VecDeque<_>>>::default();
        let queue = Arc::clone(&unheard);
        show_first_findings(&report, move |finding| lock(&queue).push_back(finding));
        Arc::new(Self { report, stopper: Stopper::default(), canceller: Canceller::default(), unheard })
    }

    /// Watches what is read with `context`, which then shares nothing with earlier readings.
    pub fn of_reading(context: &mut ReadContext) -> Arc<Self> {
        let watch = Self::new(Report::new(context.report.is_salvaging()));
        context.report = watch.report.clone();
        context.stopper = watch.stopper.clone();
        context.canceller = watch.canceller.clone();
        watch
    }

    /// Makes the work fail. The stop ends any wait for a peer.
    pub fn cancel(&self) {
        self.canceller.cancel();
        self.stopper.stop();
    }

    /// Notes what salvage skipped in all, if anything.
    pub fn conclude(&self) {
        let summary = salvaged(&self.report).map(|cause| Error::invalid(SALVAGED, cause).finding().clone());
        lock(&self.unheard).extend(summary);
    }

    /// Forgets the findings that wait, but for those with `code`. Returns whether any are left.
    pub fn keep_only(&self, code: &str) -> bool {
        let mut unheard = lock(&self.unheard);
        unheard.retain(|finding| finding.code == code);
        !unheard.is_empty()
    }

    /// Raises the findings so far as warnings.
    pub fn warn(&self, py: Python<'_>) -> PyResult<()> {
        loop {
            // The lock is not held while Python code runs.
            let Some(finding) = lock(&self.unheard).pop_front() else { return Ok(()) };
            errors::warn(py, &finding)?;
        }
    }
}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

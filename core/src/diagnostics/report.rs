//! Collects the findings of one run.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use super::{Error, Finding, Result, Severity};

/// Findings of one code beyond this many are counted and not kept, so that memory stays flat.
const KEPT_PER_CODE: u64 = 1000;

type Listener = Box<dyn Fn(&Finding) + Send>;

/// Where sources and sinks leave what they notice. Clones share one list.
#[derive(Clone, Default)]
pub struct Report {
    salvage: bool,
    /// Whether damage is to be expected, and only a warning.
    is_tolerant: bool,
    file: Option<Arc<Path>>,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    findings: Vec<Finding>,
    counts: HashMap<&'static str, u64>,
    damaged: bool,
    skipped_bytes: u64,
    skipped_events: u64,
    listener: Option<Listener>,
}

impl Report {
    /// An empty report. With `salvage`, damage is noted and reading goes on.
    pub fn new(salvage: bool) -> Self {
        Self { salvage, ..Self::default() }
    }

    /// A clone that names `file` in the findings that name none, for a parser that sees only bytes.
    #[must_use]
    pub fn for_file(&self, file: &Path) -> Self {
        Self { file: Some(file.into()), ..self.clone() }
    }

    /// A clone for a link that loses data by its nature: sources step over damage, and it is no failure.
    pub(crate) fn tolerant(&self) -> Self {
        Self { salvage: true, is_tolerant: true, ..self.clone() }
    }

    /// Calls `listener` with each finding as it is kept.
    pub fn listen(&self, listener: impl Fn(&Finding) + Send + 'static) {
        self.state().listener = Some(Box::new(listener));
    }

    /// Whether reading goes on after damage.
    pub fn is_salvaging(&self) -> bool {
        self.salvage
    }

    /// Notes something that loses no event.
    pub fn warn(&self, warning: Error) {
        self.state().add(Finding { severity: Severity::Warning, ..self.locate(warning).into_finding() });
    }

    /// A report under which sources step over damage.
    pub fn salvaging() -> Self {
        Self::new(true)
    }

    /// Notes damage that the source can step over. Unless salvaging, it comes back as an error
    /// that names `--salvage`.
    pub fn damage(&self, damage: Error) -> Result<()> {
        if self.is_tolerant {
            self.warn(damage.remedy("a datagram may be lost or out of order; reading goes on"));
            return Ok(());
        }
        let damage = self.locate(damage).offering_salvage();
        if !self.salvage {
            return Err(damage);
        }
        let finding = damage.into_finding();
        let mut state = self.state();
        state.damaged = true;
        state.skipped_bytes += finding.skipped_bytes;
        state.skipped_events += finding.skipped_events;
        state.add(finding);
        Ok(())
    }

    /// Whether salvage stepped over damage.
    pub fn is_damaged(&self) -> bool {
        self.state().damaged
    }

    /// The bytes that salvage skipped, and the events known to be lost with them.
    pub fn skipped(&self) -> (u64, u64) {
        let state = self.state();
        (state.skipped_bytes, state.skipped_events)
    }

    /// The findings so far: the first thousand of each code.
    pub fn findings(&self) -> Vec<Finding> {
        self.state().findings.clone()
    }

    /// The number of findings so far, kept or not.
    pub fn count(&self) -> u64 {
        self.state().counts.values().sum()
    }

    fn locate(&self, error: Error) -> Error {
        match &self.file {
            Some(file) => error.in_file(file),
            None => error,
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl std::fmt::Debug for Report {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_list().entries(&self.state().findings).finish()
    }
}

impl State {
    fn add(&mut self, finding: Finding) {
        let count = self.counts.entry(finding.code).or_default();
        *count += 1;
        if *count <= KEPT_PER_CODE {
            if let Some(listener) = &self.listener {
                listener(&finding);
            }
            self.findings.push(finding);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::diagnostics::codes;

    #[test]
    fn salvage_is_offered_once() {
        let damage = || Error::invalid(codes::TRUNCATED, "cut");
        let cases = [
            (damage(), "cut; pass --salvage to keep every intact event"),
            (
                damage().remedy("rename `--salvage`"),
                "cut; rename `--salvage`, or pass --salvage to keep every intact event",
            ),
            (damage().salvage_remedy("salvage it"), "cut; salvage it"),
        ];
        let report = Report::default();
        for (error, wanted) in cases {
            let once = report.damage(error).unwrap_err();
            assert_eq!(once.to_string(), wanted);
            assert_eq!(report.damage(once).unwrap_err().to_string(), wanted);
        }
    }
}

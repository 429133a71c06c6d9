//! The edit that drops some fields and entries of the environment, or all but some.

use super::{Decision, Edit, Filter, Place, debug_info::repeats_hidden, patterns::Patterns};
use crate::{
    diagnostics::{Report, Result},
    model::{EnvValue, Phase, Role, Schema},
};

pub(crate) struct ChooseFields {
    dropped: Patterns,
    kept: Patterns,
    /// Whether `kept` speaks of payloads, and whether of the environment.
    limits_payloads: bool,
    limits_environment: bool,
    report: Report,
}

impl ChooseFields {
    pub(crate) fn new(filter: &Filter, report: &Report) -> Self {
        let is_entry = |pattern: &String| pattern.starts_with("env.");
        Self {
            dropped: Patterns::new(&filter.dropped_fields, filter),
            kept: Patterns::new(&filter.kept_fields, filter),
            limits_payloads: !filter.kept_fields.iter().all(is_entry),
            limits_environment: filter.kept_fields.iter().any(is_entry),
            report: report.clone(),
        }
    }
}

impl Edit for ChooseFields {
    fn describe(&self) -> String {
        let parts = [("drop the fields", &self.dropped), ("keep only the fields", &self.kept)];
        let parts = parts.iter().filter(|(_, patterns)| !patterns.is_empty());
        parts.map(|(verb, patterns)| format!("{verb} {}", patterns.listed())).collect::<Vec<_>>().join("; ")
    }

    fn decide(&mut self, place: Place<'_>) -> Decision {
        // Like a context, a declaration says whose the events are.
        let is_kept = self.kept.covers(place.path) || place.class.phase() == Phase::Declaration;
        if self.dropped.names(place.path) || repeats_hidden(place.class, place.path, &mut self.dropped) {
            Decision::Drop
        } else if self.limits_payloads && place.role == Role::Payload && !is_kept {
            Decision::DropUnlessUsed
        } else {
            Decision::Keep
        }
    }

    fn entry(&mut self, name: &str, value: &EnvValue) -> Option<EnvValue> {
        let path = format!("env.{name}");
        let is_kept = self.kept.names(&path) || !self.limits_environment;
        (!self.dropped.names(&path) && is_kept).then(|| value.clone())
    }

    fn keeps_unread(&mut self, path: &str) -> bool {
        (self.kept.names(path) || !self.limits_environment) && !self.dropped.names(path)
    }

    fn finish(&mut self, schema: &Schema, _: &Report) -> Result<()> {
        for warning in self.dropped.unmatched(schema) {
            self.report.warn(warning.and_remedy("nothing was dropped for this pattern"));
        }
        self.kept.unmatched(schema).into_iter().for_each(|warning| self.report.warn(warning));
        Ok(())
    }
}

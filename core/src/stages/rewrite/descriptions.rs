//! Hides the texts that describe a trace, as against those in its events.

use std::{collections::BTreeSet, sync::Arc};

use super::template;
use crate::{
    model::{Class, Clock, EnvValue, Hints, Stream, Trace},
    stages::{
        patterns::Patterns,
        pseudonyms::Pseudonyms,
        summary::{EditSummary, List},
    },
};

/// What the summary calls all that only hints have.
const OWN_METADATA: &str = "(other metadata of the format)";

pub(in crate::stages) struct Descriptions {
    pub(in crate::stages) pseudonyms: Pseudonyms,
    pub(in crate::stages) kept: Patterns,
    pub(in crate::stages) summary: EditSummary,
}

impl Descriptions {
    /// Whether the text that `--keep-text` calls `path` is to go. Notes the answer in the summary.
    fn hides(&mut self, path: &str) -> bool {
        let is_kept = self.kept.names(path);
        self.summary.note(if is_kept { List::KeptTexts } else { List::Replaced }, path);
        !is_kept
    }

    fn replace(&mut self, path: &str, text: &mut String) {
        if !text.is_empty() && self.hides(path) {
            *text = self.pseudonyms.word(text);
        }
    }

    pub(super) fn entry(&mut self, name: &str, value: &mut EnvValue, names_tracer: bool) {
        let path = format!("env.{name}");
        match value {
            EnvValue::Integer(_) => self.summary.note(List::Numbers, &path),
            EnvValue::Text(_) if names_tracer => {
                self.kept.names(&path);
                self.summary.note(List::KeptTexts, &path);
            }
            EnvValue::Text(text) => self.replace(&path, text),
        }
    }

    /// Leaves of an entry of the environment only what is `harmless`.
    pub(super) fn reduce_entry(&mut self, name: &str, value: &mut EnvValue, harmless: String) {
        let path = format!("env.{name}");
        if self.kept.names(&path) || value.to_string() == harmless {
            return self.summary.note(List::KeptTexts, &path);
        }
        self.summary.note(List::KeptTexts, &format!("{path} (only `{harmless}`)"));
        *value = EnvValue::Text(harmless);
    }

    /// Hides all but the environment of the trace at `index` of `all`. Returns the name for its folders.
    ///
    /// Readers number traces by their folders and break ties by their ids, so both keep their order.
    pub(super) fn trace(&mut self, trace: &mut Trace, index: usize, all: &[Arc<Trace>]) -> Option<String> {
        if !std::mem::take(&mut trace.hints).is_empty() {
            self.summary.note(List::Replaced, OWN_METADATA);
            self.summary.note(List::Numbers, OWN_METADATA);
        }
        if let Some(name) = &mut trace.name {
            self.replace("trace.name", name);
        }
        if let Some(uid) = &mut trace.uid
            && self.hides("trace.uid")
        {
            let old: BTreeSet<_> = all.iter().filter_map(|trace| trace.uid.as_deref()).collect();
            let new: BTreeSet<_> = old.iter().map(|uid| self.pseudonyms.id(uid)).collect();
            *uid = new.into_iter().nth(old.range(..uid.as_str()).count()).unwrap_or_default();
        }
        let folder = format!("trace-{:0digits$}", index + 1, digits = all.len().to_string().len());
        if trace.path.is_empty() {
            return (!self.kept.names("trace.path")).then_some(folder);
        }
        self.hides("trace.path").then(|| {
            trace.path.clone_from(&folder);
            folder
        })
    }

    pub(super) fn clock(&mut self, clock: &mut Clock) {
        clock.hints = Hints::default();
        self.summary.note(List::Names, &clock.name);
        if let Some(origin) = &mut clock.origin {
            self.summary.note(List::Replaced, "clock.origin");
            *origin = self.pseudonyms.id(origin);
        }
    }

    pub(super) fn stream(&mut self, stream: &mut Stream, is_numbered: bool) {
        stream.hints = Hints::default();
        if is_numbered && stream.name.bytes().all(|byte| byte.is_ascii_digit()) {
            self.summary.note(List::Numbers, "stream.name");
        } else {
            self.replace("stream.name", &mut stream.name);
        }
    }

    pub(super) fn class(&mut self, class: &mut Class) {
        class.hints = Hints::default();
        self.summary.note(List::Names, &class.name);
        if let Some(category) = &mut class.category {
            self.replace("class.category", category);
        }
        class.location.take_if(|_| self.hides("class.location"));
        class.uri.take_if(|_| self.hides("class.uri"));
        class
            .template
            .take_if(|text| !template::only_repeats(text, &class.name) && self.hides("class.template"));
    }
}

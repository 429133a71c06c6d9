//! The edit that removes fields, by name or by dotted path, at any depth.

use super::{
    Decision, Edit, Place,
    names::{no_match, plain_classes},
};
use crate::{
    diagnostics::{Report, Result},
    model::Schema,
};

pub(crate) struct DropFields {
    patterns: Vec<Pattern>,
    report: Report,
}

struct Pattern {
    text: String,
    has_matched: bool,
}

impl DropFields {
    pub(crate) fn new(paths: &[String], report: &Report) -> Self {
        let patterns = paths.iter().map(|text| Pattern { text: text.clone(), has_matched: false });
        Self { patterns: patterns.collect(), report: report.clone() }
    }
}

impl Edit for DropFields {
    fn describe(&self) -> String {
        let texts: Vec<_> = self.patterns.iter().map(|pattern| pattern.text.as_str()).collect();
        format!("drop the fields {}", texts.join(", "))
    }

    fn decide(&mut self, place: Place<'_>) -> Decision {
        let mut decision = Decision::Keep;
        for pattern in self.patterns.iter_mut().filter(|pattern| place.ends_with(&pattern.text)) {
            pattern.has_matched = true;
            decision = Decision::Drop;
        }
        decision
    }

    fn finish(&mut self, schema: &Schema, _: &Report) -> Result<()> {
        for pattern in self.patterns.iter().filter(|pattern| !pattern.has_matched) {
            let fields = plain_classes(schema).flat_map(|class| class.fields());
            self.report.warn(no_match("field", &pattern.text, fields.map(|(_, field)| field.name.as_str())));
        }
        Ok(())
    }
}

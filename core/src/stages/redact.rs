//! The edit that gives pseudonyms to the fields that the user names, or to all texts.

use std::collections::BTreeSet;

use super::{
    Decision, Edit, Filter, Place,
    debug_info::repeats_hidden,
    patterns::Patterns,
    pseudonyms::Pseudonyms,
    rewrite::{Descriptions, Rewrite},
    summary::{EditSummary, List},
};
use crate::{
    data::{Datum, Value},
    diagnostics::{Error, Report, Result, codes},
    format::{Need, Registry},
    model::{EnvValue, Integer, Meaning, Schema, Type},
};

/// Clones share what has matched, and the summary.
#[derive(Clone)]
pub(crate) struct Redact {
    redacted: Patterns,
    /// Present if all other texts are replaced too.
    kept_texts: Option<Patterns>,
    pseudonyms: Pseudonyms,
    pub(crate) summary: EditSummary,
    /// The fields that were to be redacted but cannot be, each with the reason.
    needed: BTreeSet<(String, String)>,
    /// The entries of the environment that stay, although they are named as a redacted field is.
    namesakes: BTreeSet<String>,
    /// The unread blobs that stay, and may hold copies of what is redacted.
    unsearched: BTreeSet<String>,
    report: Report,
}

impl Redact {
    pub(crate) fn new(filter: &Filter, report: &Report) -> Result<Self> {
        Ok(Self {
            redacted: Patterns::new(&filter.redacted_fields),
            kept_texts: filter.anonymize.then(|| Patterns::new(&filter.kept_texts)),
            pseudonyms: Pseudonyms::new(&filter.key)?,
            summary: EditSummary::default(),
            needed: BTreeSet::new(),
            namesakes: BTreeSet::new(),
            unsearched: BTreeSet::new(),
            report: report.clone(),
        })
    }

    pub(crate) fn stage(&self, registry: &Registry) -> Rewrite {
        let descriptions = self.kept_texts.clone().map(|kept| Descriptions {
            pseudonyms: self.pseudonyms.clone(),
            kept,
            summary: self.summary.clone(),
        });
        Rewrite::new(self.clone(), registry).hiding(descriptions)
    }

    /// A stage that only finds out whether the patterns match.
    pub(crate) fn trial_stage(&self, registry: &Registry) -> Rewrite {
        let (summary, report) = (EditSummary::default(), Report::default());
        Rewrite::new(Self { kept_texts: None, summary, report, ..self.clone() }, registry)
    }

    pub(crate) fn has_all_matched(&self) -> bool {
        self.redacted.have_all_matched()
    }

    /// Decides on a keyword or an unread blob.
    fn decide_on_stated(&mut self, place: Place<'_>, is_named: bool) -> Option<Decision> {
        let semantics = place.class.semantics.as_ref()?;
        let path = place.path.strip_prefix("fields.").unwrap_or(place.path);
        let is_among = |paths: &[String]| paths.iter().any(|own| own == path);
        let hides_all = self.kept_texts.is_some();
        if is_among(&semantics.unread) {
            // A pseudonym would be no use to the format that wrote it.
            if hides_all || is_named {
                self.summary.note(List::Replaced, &format!("{} (removed)", place.path));
                return Some(Decision::Drop);
            }
            self.unsearched.insert(place.path.to_owned());
        } else if is_among(&semantics.keywords) && !self.redacted.spell_out(place.path) {
            if hides_all || is_named {
                self.summary.note(List::KeptTexts, place.path);
            }
            return Some(Decision::Keep);
        }
        None
    }

    fn note_need(&mut self, need: &Need) {
        let reason = match &need.by {
            Some(field) => format!("it gives the length or the form of `{field}`"),
            None => "it gives the event's time".to_owned(),
        };
        self.needed.insert((need.field.clone(), reason));
    }

    fn note_labels(&self, ty: &Type) {
        if let Type::Integer(Integer {
            meaning: Meaning::Enumeration(labels) | Meaning::Bits(labels), ..
        }) = ty
        {
            labels.iter().for_each(|label| self.summary.note(List::Names, &label.name));
        }
    }
}

impl Edit for Redact {
    fn describe(&self) -> String {
        let fields = (!self.redacted.is_empty()).then(|| format!("the fields {}", self.redacted.listed()));
        let texts = self.kept_texts.as_ref().map(|kept| match kept.is_empty() {
            true => "all texts".to_owned(),
            false => format!("all texts but {}", kept.listed()),
        });
        format!(
            "give pseudonyms to {}",
            fields.into_iter().chain(texts).collect::<Vec<_>>().join(", and to ")
        )
    }

    fn decide(&mut self, place: Place<'_>) -> Decision {
        let mut is_replaced =
            self.redacted.covers(place.path) || repeats_hidden(place.class, place.path, &mut self.redacted);
        let is_kept = self.kept_texts.as_mut().map(|kept| kept.covers(place.path));
        let is_text = matches!(place.ty, Type::Text | Type::Blob);
        if let Some(decision) = self.decide_on_stated(place, is_replaced) {
            return decision;
        }
        if !is_text && !place.ty.is_word() {
            // No other list would show a name under which there may be nothing.
            let may_be_empty = matches!(place.ty, Type::Dynamic) || *place.ty == Type::Struct(Vec::new());
            if is_kept.is_some() && may_be_empty {
                self.summary.note(List::Names, place.path);
            }
            return Decision::Keep;
        }
        if let Some(need) = place.need.filter(|_| is_replaced) {
            self.note_need(need);
            is_replaced = false;
        }
        if is_kept.is_some() {
            self.note_labels(place.ty);
        }
        if is_replaced || (is_text && is_kept == Some(false)) {
            self.summary.note(List::Replaced, place.path);
            return Decision::Replace;
        }
        if is_kept.is_some() {
            self.summary.note(if is_text { List::KeptTexts } else { List::Numbers }, place.path);
        }
        Decision::Keep
    }

    fn replace(&mut self, place: Place<'_>, old: Value<'_>) -> Result<Datum> {
        let pseudonyms = &mut self.pseudonyms;
        Ok(match place.ty {
            Type::Bool => Datum::Bool(pseudonyms.bool(old.as_bool().unwrap_or_default())),
            Type::Integer(ty) => Datum::Integer(pseudonyms.integer(old.as_integer().unwrap_or_default(), ty)),
            Type::Float(bits) => Datum::Float(pseudonyms.float(old.as_f64().unwrap_or_default(), *bits)),
            Type::Text => Datum::Text(pseudonyms.text(old.as_bytes().unwrap_or_default(), place.room)),
            _ => Datum::Blob(pseudonyms.blob(old.as_bytes().unwrap_or_default())),
        })
    }

    fn entry(&mut self, name: &str, value: &EnvValue) -> Option<EnvValue> {
        let path = format!("env.{name}");
        if !self.redacted.names(&path) {
            let is_hidden_anyway = self.kept_texts.is_some() && matches!(value, EnvValue::Text(_));
            if !is_hidden_anyway && self.redacted.spell_out(&format!("context.{name}")) {
                self.namesakes.insert(path);
            }
            return Some(value.clone());
        }
        self.summary.note(List::Replaced, &path);
        Some(match value {
            EnvValue::Text(text) => EnvValue::Text(self.pseudonyms.word(text)),
            EnvValue::Integer(number) => {
                EnvValue::Integer(self.pseudonyms.integer((*number).into(), &Integer::new(64, true)) as i64)
            }
        })
    }

    fn keeps_unread(&mut self, path: &str) -> bool {
        let stays = !self.redacted.names(path) && self.kept_texts.is_none();
        match stays {
            true => _ = self.unsearched.insert(path.to_owned()),
            false => self.summary.note(List::Replaced, &format!("{path} (removed)")),
        }
        stays
    }

    fn finish(&mut self, schema: &Schema, _: &Report) -> Result<()> {
        if let Some(error) = self.redacted.unmatched(schema).into_iter().next() {
            return Err(error);
        }
        for (field, reason) in &self.needed {
            let finding =
                Error::invalid(codes::NEEDED_FIELD, format!("`{field}` cannot be redacted: {reason}"));
            if self.redacted.spell_out(field) {
                return Err(finding.remedy("use --drop-field"));
            }
            self.report.warn(finding.remedy("it keeps its values; --drop-field removes it"));
        }
        for path in &self.namesakes {
            let warning = Error::invalid(codes::NOT_REDACTED, format!("`{path}` keeps its value"));
            self.report.warn(warning.remedy(format!("add --redact {path}")));
        }
        for path in &self.unsearched {
            let cause = format!("`{path}` is carried unread, and may hold copies of the redacted values");
            self.report
                .warn(Error::invalid(codes::NOT_REDACTED, cause).remedy(format!("add --drop-field {path}")));
        }
        let unmatched = self.kept_texts.iter().flat_map(|kept| kept.unmatched(schema));
        unmatched.for_each(|warning| self.report.warn(warning));
        Ok(())
    }
}

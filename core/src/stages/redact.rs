//! The edit that gives pseudonyms to the fields that the user names, or to all texts.

use std::{collections::BTreeSet, ops::Range};

use super::{
    Decision, Edit, Filter, Place,
    conceal::{full_path, process_twin},
    debug_info::repeats_hidden,
    patterns::Patterns,
    pseudonyms::Pseudonyms,
    rewrite::{Descriptions, Rewrite},
    summary::{EditSummary, List},
    understand::thread_fields,
};
use crate::{
    data::{Datum, Value},
    diagnostics::{Error, Report, Result, codes},
    format::{Need, Registry},
    model::{EnvValue, Fact, Integer, Meaning, Schema, Type},
};

/// The id of a thread or process that is not known. With a pseudonym, it would pass for a real one.
const UNKNOWN_ID: i128 = -1;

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
    /// The built-in profiles, which say which fields tell threads.
    profiles: Vec<&'static str>,
    /// The unread blobs that stay, and may hold copies of what is redacted.
    unsearched: BTreeSet<String>,
    report: Report,
}

impl Redact {
    pub(crate) fn new(filter: &Filter, registry: &Registry, report: &Report) -> Result<Self> {
        Ok(Self {
            redacted: Patterns::new(&filter.redacted_fields, filter),
            kept_texts: filter.anonymize.then(|| Patterns::new(&filter.kept_texts, filter)),
            pseudonyms: Pseudonyms::new(&filter.key)?,
            summary: EditSummary::default(),
            needed: BTreeSet::new(),
            namesakes: BTreeSet::new(),
            profiles: registry.profiles().to_vec(),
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

    /// The new value of an entry of the environment. `is_named` says whether a pattern matches its bare name.
    fn redact_entry(&mut self, name: &str, value: &EnvValue, is_named: bool) -> EnvValue {
        let path = format!("env.{name}");
        if !self.redacted.names(&path) && !is_named {
            let is_hidden_anyway = self.kept_texts.is_some() && matches!(value, EnvValue::Text(_));
            if !is_hidden_anyway && self.redacted.spell_out(&format!("context.{name}")) {
                self.namesakes.insert(path);
            }
            return value.clone();
        }
        self.summary.note(List::Replaced, &path);
        match value {
            EnvValue::Text(text) => EnvValue::Text(self.pseudonyms.word(text)),
            EnvValue::Integer(number) => {
                EnvValue::Integer(self.pseudonyms.integer((*number).into(), &Integer::new(64, true)) as i64)
            }
        }
    }

    /// Warns if only some of the fields that hold the ids of threads are redacted, or only some with their names.
    fn warn_of_thread_fields(&mut self, schema: &Schema) -> Result<()> {
        if self.redacted.is_empty() {
            return Ok(());
        }
        let (ids, names) = thread_fields(schema, &self.profiles)?;
        // Anonymizing hides each text that the user does not ask to keep.
        let names = if self.kept_texts.is_some() { BTreeSet::new() } else { names };
        for (paths, what) in [(ids, "ids of threads or processes"), (names, "names of threads")] {
            let (redacted, left): (Vec<_>, Vec<_>) =
                paths.iter().map(|path| full_path(path)).partition(|path| self.redacted.covers(path));
            if !redacted.is_empty() && !left.is_empty() {
                let cause = format!("other fields still hold {what}: {}", left.join(", "));
                self.report
                    .warn(Error::invalid(codes::NOT_REDACTED, cause).remedy("add a --redact for those too"));
            }
        }
        Ok(())
    }

    fn warn_of_revealing_names(&self) {
        let names = self.summary.revealing_names();
        let Some(first) = names.first() else { return };
        let more = if names.len() > 1 { format!(" and {} more", names.len() - 1) } else { String::new() };
        let cause =
            format!("names that look like paths or addresses are not anonymized: `{first:.100}`{more}");
        let remedy =
            "if they are secret, leave their events out with --exclude, or their fields with --drop-field";
        self.report.warn(Error::invalid(codes::NOT_REDACTED, cause).remedy(remedy));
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

/// Whether the class states that the field is the id of a thread or a process.
fn is_id(place: Place<'_>) -> bool {
    let Some(semantics) = &place.class.semantics else { return false };
    let path = place.path.strip_prefix("fields.").unwrap_or(place.path);
    let ids = [Fact::Process, Fact::Thread, Fact::Task, Fact::TaskProcess, Fact::Previous];
    ids.iter().any(|fact| semantics.facts.get(fact).is_some_and(|own| own == path))
}

/// Where the first URL in `text` lies. It ends with the next white space.
fn find_url(text: &str) -> Option<Range<usize>> {
    let colon = text.find("://")?;
    let start =
        text[..colon].trim_end_matches(|it: char| it.is_ascii_alphanumeric() || "+-.".contains(it)).len();
    let end = text[colon..].find(char::is_whitespace).map_or(text.len(), |length| colon + length);
    Some(start..end)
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
        let twin = process_twin(place.class, place.role, place.path);
        let mut is_replaced = self.redacted.covers(twin.unwrap_or(place.path))
            || repeats_hidden(place.class, place.path, &mut self.redacted);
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
            Type::Integer(_) if old.as_integer() == Some(UNKNOWN_ID) && is_id(place) => {
                Datum::Integer(UNKNOWN_ID)
            }
            Type::Integer(ty) => Datum::Integer(pseudonyms.integer(old.as_integer().unwrap_or_default(), ty)),
            Type::Float(bits) => Datum::Float(pseudonyms.float(old.as_f64().unwrap_or_default(), *bits)),
            Type::Text => Datum::Text(pseudonyms.text(old.as_bytes().unwrap_or_default(), place.room)),
            _ => Datum::Blob(pseudonyms.blob(old.as_bytes().unwrap_or_default())),
        })
    }

    fn entry(&mut self, name: &str, value: &EnvValue) -> Option<EnvValue> {
        let is_named = self.redacted.match_bare(name);
        Some(self.redact_entry(name, value, is_named))
    }

    /// Readers need these, so only a pattern that starts with `env.` changes them.
    fn tracer_entry(&mut self, name: &str, value: &EnvValue) -> Option<EnvValue> {
        Some(self.redact_entry(name, value, false))
    }

    fn event_name(&mut self, name: &str) -> Option<String> {
        let is_kept = self.kept_texts.as_mut()?.names("class.name");
        let (mut new, mut rest) = (String::new(), name);
        while let Some(url) = find_url(rest).filter(|_| !is_kept) {
            self.summary.note(List::Replaced, "class.name (only URLs)");
            new += &rest[..url.start];
            new += &self.pseudonyms.word(&rest[url.clone()]);
            rest = &rest[url.end..];
        }
        new += rest;
        self.summary.note(List::Names, &new);
        (new != name).then_some(new)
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
        self.warn_of_thread_fields(schema)?;
        self.warn_of_revealing_names();
        let unmatched = self.kept_texts.iter().flat_map(|kept| kept.unmatched(schema));
        unmatched.for_each(|warning| self.report.warn(warning));
        Ok(())
    }
}

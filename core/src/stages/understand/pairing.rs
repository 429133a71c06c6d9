//! Which classes are the entry and the exit of one span.

use serde::Deserialize;

use super::{
    naming::Template,
    profile::{Texts, stem},
};
use crate::diagnostics::{Error, Result};

/// How the spans of a rule lie among each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Order {
    /// They nest within their thread.
    #[default]
    Nested,
    /// Never one inside another, so a new one shows that the last one's exit is missing.
    Single,
    /// They are joined by their key, in any order and across threads.
    Any,
    /// As in a timeline, by their piles and names.
    #[serde(skip)]
    Named,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PairRule {
    pub(super) entry: String,
    pub(super) exit: Texts,
    /// The field whose value must be the same at both ends.
    pub(super) key: Option<String>,
    /// The key of an exit that fits any entry.
    pub(super) wildcard: Option<i64>,
    #[serde(default)]
    pub(super) order: Order,
    #[serde(default)]
    pub(super) on_cpu: bool,
    /// Whether its spans nest only among themselves, and may overlap the others of their thread.
    #[serde(default)]
    pub(super) own_stack: bool,
    /// Whether an event is an entry or an exit only if the trace declares the other.
    #[serde(default)]
    pub(super) needs_both: bool,
    /// The first counts whose fields the entry has.
    #[serde(default, deserialize_with = "Template::one_or_many")]
    pub(super) name: Vec<Template>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Side {
    Entry,
    Exit,
}

impl PairRule {
    /// The rule `ENTRY..EXIT` or `ENTRY..EXIT@FIELD`.
    pub(super) fn parse(text: &str) -> Result<Self> {
        let (names, key) = text.rsplit_once('@').map_or((text, None), |(names, key)| (names, Some(key)));
        let rule = names.split_once("..").map(|(entry, exit)| Self {
            entry: entry.to_owned(),
            exit: Texts(vec![exit.to_owned()]),
            key: key.map(str::to_owned),
            order: if key.is_some() { Order::Any } else { Order::Nested },
            ..Self::default()
        });
        rule.filter(Self::is_sound).ok_or_else(|| {
            Error::usage(format!("`{text}` is no rule for a pair")).remedy(
                "write ENTRY..EXIT or ENTRY..EXIT@FIELD, with two different names and at most one `*` in each",
            )
        })
    }

    pub(super) fn is_sound(&self) -> bool {
        let is_pattern = |side: &String| !side.is_empty() && side.matches('*').count() <= 1;
        let has_key = self.key.as_ref().map_or(self.order != Order::Any, |key| !key.is_empty());
        let has_exits =
            !self.exit.0.is_empty() && self.exit.0.iter().all(|exit| is_pattern(exit) && *exit != self.entry);
        is_pattern(&self.entry) && has_exits && has_key
    }

    /// Which side `name` is, and what the `*` stands for. The closer pattern wins, so that `*..*_done` works.
    pub(super) fn side_of<'a>(&self, name: &'a str) -> Option<(Side, &'a str)> {
        let sides =
            [(Side::Entry, &self.entry)].into_iter().chain(self.exit.0.iter().map(|exit| (Side::Exit, exit)));
        sides
            .filter_map(|(side, pattern)| Some((side, stem(pattern, name)?)))
            .min_by_key(|(_, stem)| stem.len())
    }

    /// The names that the other side has for `stem`.
    pub(super) fn partners(&self, side: Side, stem: &str) -> Vec<String> {
        let patterns = if side == Side::Entry { &self.exit.0[..] } else { std::slice::from_ref(&self.entry) };
        patterns.iter().map(|pattern| pattern.replace('*', stem)).collect()
    }

    /// Whether an exit ends only an entry for whose `*` the same text stands.
    pub(super) fn shares_stem(&self) -> bool {
        self.entry.contains('*') && self.exit.0.iter().all(|exit| exit.contains('*'))
    }

    /// The name of a span whose entry is called `entry`: its stem, or the whole words with which both sides start.
    pub(super) fn plain_name<'a>(&'a self, entry: &'a str, stem: &'a str) -> &'a str {
        let exit = self.exit.0.first().map_or("", String::as_str);
        let shared = self.entry.char_indices().zip(exit.chars()).take_while(|((_, one), other)| one == other);
        let end = shared.filter(|((_, letter), _)| !letter.is_alphanumeric()).last();
        let common = &self.entry[..end.map_or(0, |((at, _), _)| at)];
        [stem, common].into_iter().find(|name| !name.is_empty()).unwrap_or(entry)
    }
}

//! What is known of one producer's events, as a table. Specified in `docs/profiles.md`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;

use super::{naming::Template, pairing::PairRule};
use crate::{
    diagnostics::{Error, Result, codes},
    io::to_utf8,
    model::{Fact, Phase, Trace},
    stages::debug_info::table::Code,
};

const VERSION: u32 = 1;
/// Far more than any table of names needs.
const LARGEST: u64 = 16 << 20;

/// Says which fields of a producer's events tell their thread, and which events begin and end a span.
///
/// Give it to [`crate::Filter::profiles`].
#[derive(Clone, Debug)]
pub struct Profile {
    pub(super) table: Arc<Table>,
    /// Where the user has it.
    pub(crate) file: Option<PathBuf>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Table {
    #[serde(rename = "version")]
    _version: u32,
    #[serde(default)]
    pub(super) when: When,
    /// See [`crate::model::Semantics::bare_metal`].
    #[serde(default)]
    pub(super) bare_metal: bool,
    /// Those of every event.
    #[serde(default)]
    pub(super) facts: Spellings,
    #[serde(default, rename = "event")]
    pub(super) events: Vec<EventRule>,
    #[serde(default, rename = "pair")]
    pub(super) pairs: Vec<PairRule>,
    #[serde(default)]
    pub(super) names: BTreeMap<String, Names>,
    #[cfg_attr(not(feature = "debug-info"), allow(dead_code))]
    code: Option<Code>,
}

/// The traces that a profile is for: those that meet any one of these, or all if there are none.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct When {
    pub(super) event: Texts,
    pub(super) env: BTreeMap<String, String>,
}

impl When {
    /// Whether the profile is for `trace`, whatever events that has.
    pub(super) fn fits(&self, trace: &Trace) -> bool {
        let has = |(key, value): (&String, &String)| {
            trace.env(key).is_some_and(|own| stem(value, &own.to_string()).is_some())
        };
        self.env.iter().any(has) || self.env.is_empty() && self.event.0.is_empty()
    }
}

/// For each fact, the paths of the fields that may hold it, best first.
pub(super) type Spellings = BTreeMap<Fact, Texts>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EventRule {
    pub(super) name: Texts,
    #[serde(default)]
    pub(super) is: Phase,
    #[serde(default)]
    pub(super) facts: Spellings,
    #[serde(default)]
    pub(super) priority_offset: i64,
    /// Events that say the same better, if the trace has them.
    #[serde(default)]
    pub(super) unless: Texts,
}

/// What numbers are called: in a fixed list, or as events tell it for their process.
#[derive(Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a list of names, or a table with `event`, `key` and `name`"
)]
pub(super) enum Names {
    Listed(Vec<String>),
    Told { event: String, key: String, name: String },
}

/// One text or a list of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "OneOrMany")]
pub(in crate::stages) struct Texts(pub(super) Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "a text, or a list of texts")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl From<OneOrMany> for Texts {
    fn from(given: OneOrMany) -> Self {
        Self(match given {
            OneOrMany::One(text) => vec![text],
            OneOrMany::Many(texts) => texts,
        })
    }
}

impl Texts {
    /// Whether one of them, as a pattern, matches `name`.
    pub(in crate::stages) fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| stem(pattern, name).is_some())
    }
}

/// What the one `*` of `pattern` stands for in `name`, if they match.
pub(super) fn stem<'a>(pattern: &str, name: &'a str) -> Option<&'a str> {
    match pattern.split_once('*') {
        Some((before, after)) => name.strip_prefix(before)?.strip_suffix(after),
        None => (pattern == name).then_some(""),
    }
}

fn bad(cause: impl Into<String>) -> Error {
    Error::new(crate::ErrorKind::Usage, codes::BAD_PROFILE, cause)
}

impl Profile {
    /// Reads a profile from a TOML file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let read = || {
            if fs::metadata(path)?.len() > LARGEST {
                return Err(bad("this is too large for a profile"));
            }
            Self::parse(&String::from_utf8_lossy(&to_utf8(&fs::read(path)?).0))
        };
        Ok(Self { file: Some(path.to_owned()), ..read().map_err(|error| error.in_file(path))? })
    }

    /// Reads a profile from TOML text.
    pub fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<u32>,
        }
        let locate = |error: toml::de::Error| {
            let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
            let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
            bad(error.message().trim_end()).at_line(before.matches('\n').count() as u64 + 1, column as u64)
        };
        match toml::from_str::<Versioned>(text).map_err(locate)?.version {
            Some(VERSION) => {}
            Some(other) => {
                return Err(
                    bad(format!("the profile has version {other}")).remedy("this release reads version 1")
                );
            }
            None => return Err(bad("the profile has no version").remedy("start it with `version = 1`")),
        }
        let table: Table = toml::from_str(text).map_err(locate)?;
        table.check()?;
        Ok(Self { table: Arc::new(table), file: None })
    }

    /// What it says about addresses and binaries, if it is for `trace`.
    #[cfg(feature = "debug-info")]
    pub(in crate::stages) fn code_for(
        &self,
        trace: crate::model::TraceId,
        schema: &crate::model::Schema,
    ) -> Option<&Code> {
        let Table { when, code, .. } = &*self.table;
        let has_event =
            || schema.classes().iter().any(|it| it.trace == trace && when.event.matches(&it.name));
        code.as_ref().filter(|_| when.fits(&schema[trace]) || !when.event.0.is_empty() && has_event())
    }

    /// A profile of nothing but the rules `ENTRY..EXIT[@FIELD]`.
    pub(super) fn of_pairs<'a>(rules: impl Iterator<Item = &'a str>) -> Result<Self> {
        let pairs = rules.map(PairRule::parse).collect::<Result<_>>()?;
        let (when, facts, events, names) = (When::default(), Spellings::new(), Vec::new(), BTreeMap::new());
        let table =
            Table { _version: VERSION, when, bare_metal: false, facts, events, pairs, names, code: None };
        Ok(Self { table: Arc::new(table), file: None })
    }
}

impl Table {
    fn check(&self) -> Result<()> {
        let patterns = self.events.iter().flat_map(|rule| rule.name.0.iter().chain(&rule.unless.0));
        if let Some(pattern) = patterns.chain(&self.when.event.0).find(|it| it.matches('*').count() > 1) {
            return Err(bad(format!("`{pattern}` has more than one `*`")));
        }
        for rule in &self.events {
            let (needed, key): (&[_], _) = match rule.is {
                Phase::Counter => (&[Fact::Value], "`value`"),
                Phase::Switch => (&[Fact::Task, Fact::Previous], "`task` or `previous`"),
                Phase::Plain if rule.facts.contains_key(&Fact::Task) => {
                    let cause = format!(
                        "the event `{}` has a `task`, but does not say what it `is`",
                        rule.name.0.join("`, `")
                    );
                    return Err(bad(cause).remedy("add `is = \"switch\"`, or another kind"));
                }
                Phase::Plain | Phase::Begin | Phase::End | Phase::Death => continue,
                Phase::Declaration | Phase::Opaque => {
                    let cause =
                        format!("only a source can say that `{}` is of that kind", rule.name.0.join("`, `"));
                    return Err(bad(cause));
                }
                _ => (&[Fact::Task], "`task`"),
            };
            if !needed.iter().any(|fact| rule.facts.contains_key(fact)) {
                return Err(bad(format!("the event `{}` needs the fact {key}", rule.name.0.join("`, `"))));
            }
        }
        for rule in &self.pairs {
            if !rule.is_sound() {
                let cause = format!("the pair that starts with `{}` is malformed", rule.entry);
                return Err(bad(cause).remedy("give two different names with at most one `*` in each, and a `key` for `order = \"any\"`"));
            }
            let tables = rule.name.iter().flat_map(Template::tables);
            if let Some(table) = tables.into_iter().find(|table| !self.names.contains_key(*table)) {
                return Err(bad(format!("a name refers to `{table}`, which is not under `[names]`")));
            }
        }
        Ok(())
    }
}

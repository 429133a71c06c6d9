//! Names a span after its entry's fields, by a template such as `irq {irq}: {name}`.

use std::{collections::BTreeSet, fmt::Write};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, de::Error};

use super::{
    calls::Namespace,
    profile::{Names, Table, Texts},
};
use crate::{
    data::{Facts, Finder, Slot},
    model::{Class, Type},
};

/// Names that events have told. Further ones replace them all.
const MOST_TOLD: usize = 1 << 16;
/// A viewer cuts a name long before this.
const LONGEST: usize = 1024;

#[derive(Clone, Debug)]
pub(super) struct Template(Vec<Part>);

#[derive(Clone, Debug)]
enum Part {
    Text(String),
    /// What the `*` of the rule stands for.
    Stem,
    Field {
        path: String,
        form: Form,
    },
}

#[derive(Clone, Debug)]
enum Form {
    Plain,
    Hex,
    /// The symbol of a text such as `main+0`. Any other text leaves the name to the next template.
    Start,
    /// Its name in this table of the profile.
    Named(String),
}

impl TryFrom<String> for Template {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let mut pieces = text.split('{');
        let mut parts = Vec::from_iter(pieces.next().map(|start| Part::Text(start.to_owned())));
        for piece in pieces {
            let (inside, after) = piece.split_once('}').filter(|(inside, _)| !inside.is_empty()).ok_or_else(|| {
                format!("in `{text}`, write each placeholder like {{field}}, {{field:x}}, {{field|table}} or {{*}}")
            })?;
            let field = |path: &str, form| Part::Field { path: path.to_owned(), form };
            parts.push(match (inside.split_once('|'), inside.strip_suffix(":x")) {
                _ if inside == "*" => Part::Stem,
                (Some((path, table)), _) => field(path, Form::Named(table.to_owned())),
                (None, Some(path)) => field(path, Form::Hex),
                (None, None) => match inside.strip_suffix(":start") {
                    Some(path) => field(path, Form::Start),
                    None => field(inside, Form::Plain),
                },
            });
            parts.push(Part::Text(after.to_owned()));
        }
        Ok(Self(parts))
    }
}

impl Template {
    pub(super) fn one_or_many<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Self>, D::Error> {
        let Texts(texts) = Texts::deserialize(deserializer)?;
        texts.into_iter().map(|text| Self::try_from(text).map_err(D::Error::custom)).collect()
    }

    pub(super) fn tables(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Field { form: Form::Named(table), .. } => Some(table.as_str()),
            _ => None,
        })
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|part| match part {
            Part::Field { path, .. } => Some(path.as_str()),
            _ => None,
        })
    }
}

/// A table of a profile: the index of the profile, and of the table in it.
pub(super) type TableId = (usize, usize);

/// The names that events have told so far, by table, by where they hold, and by key.
#[derive(Default)]
pub(super) struct LearnedNames(FxHashMap<(TableId, Namespace, u64), String>);

impl LearnedNames {
    pub(super) fn learn(&mut self, table: TableId, namespace: Namespace, key: u64, name: &[u8]) {
        if self.0.len() == MOST_TOLD {
            self.0.clear();
        }
        self.0.insert(
            (table, namespace, key),
            String::from_utf8_lossy(&name[..name.len().min(LONGEST)]).into_owned(),
        );
    }
}

/// A template that is bound to one class.
#[derive(Debug)]
pub(super) struct Namer {
    finder: Finder,
    parts: Vec<Part>,
    profile: usize,
    /// For the events in which a [`Form::Start`] finds no symbol.
    fallback: Option<Box<Self>>,
    /// The paths of the fields that its names are made of.
    pub(super) sources: BTreeSet<String>,
}

impl Namer {
    /// That of the first of `templates` whose fields `class` has.
    pub(super) fn first(
        templates: &[Template],
        class: &Class,
        stem: &str,
        profile: (usize, &Table),
    ) -> Option<Self> {
        let (template, later) = templates.split_first()?;
        let next = || Self::first(later, class, stem, profile);
        let Some(mut namer) = Self::new(template, class, stem, profile) else { return next() };
        if namer.parts.iter().any(|part| matches!(part, Part::Field { form: Form::Start, .. }))
            && let Some(fallback) = next()
        {
            namer.sources.extend(fallback.sources.iter().cloned());
            namer.fallback = Some(Box::new(fallback));
        }
        Some(namer)
    }

    /// None if `class` lacks one of the fields.
    pub(super) fn new(
        template: &Template,
        class: &Class,
        stem: &str,
        (profile, table): (usize, &Table),
    ) -> Option<Self> {
        let told = template.tables().filter_map(|wanted| match table.names.get(wanted)? {
            Names::Told { name, .. } => Some(name.as_str()),
            Names::Listed(_) => None,
        });
        let sources = template.paths().chain(told).map(str::to_owned).collect();
        let finder = Finder::at(class, template.paths());
        let bind =
            |part: &Part| if let Part::Stem = part { Part::Text(stem.to_owned()) } else { part.clone() };
        let has_all = (0..template.paths().count()).all(|index| finder.has(Slot(index)));
        has_all.then(|| Self {
            finder,
            parts: template.0.iter().map(bind).collect(),
            profile,
            fallback: None,
            sources,
        })
    }

    pub(super) fn profile(&self) -> usize {
        self.profile
    }

    /// Replaces `out` with the name of the event that has `values`.
    pub(super) fn name(
        &self,
        values: &[u8],
        table: &Table,
        learned: (&LearnedNames, Namespace),
        out: &mut String,
    ) {
        let (facts, mut slots) = (self.finder.read(values), (0..).map(Slot));
        out.clear();
        for part in &self.parts {
            match part {
                Part::Text(text) => out.push_str(text),
                Part::Stem => {}
                Part::Field { form: Form::Start, .. } => {
                    let text = facts.text(slots.next().unwrap_or(Slot(0)));
                    match (text.strip_suffix(b"+0"), &self.fallback) {
                        (Some(symbol), _) => out.push_str(&String::from_utf8_lossy(symbol)),
                        (None, Some(fallback)) => return fallback.name(values, table, learned, out),
                        (None, None) => return out.clear(),
                    }
                }
                Part::Field { form, .. } => {
                    let slot = slots.next().unwrap_or(Slot(0));
                    match self.look_up(form, facts.key(slot), table, learned) {
                        Some(name) => out.push_str(name),
                        None => self.put_value(&facts, slot, form, out),
                    }
                }
            }
        }
        out.truncate(out.floor_char_boundary(LONGEST));
    }

    fn look_up<'a>(
        &self,
        form: &Form,
        key: Option<u64>,
        table: &'a Table,
        (learned, namespace): (&'a LearnedNames, Namespace),
    ) -> Option<&'a String> {
        let Form::Named(wanted) = form else { return None };
        match table.names.iter().enumerate().find(|(_, (name, _))| *name == wanted)? {
            (_, (_, Names::Listed(names))) => names.get(usize::try_from(key?).ok()?),
            (index, _) => learned.0.get(&((self.profile, index), namespace, key?)),
        }
    }

    fn put_value(&self, facts: &Facts<'_>, slot: Slot, form: &Form, out: &mut String) {
        _ = match (self.finder.type_of(slot), facts.word(slot), form) {
            (Some(Type::Integer(_)), Some(word), Form::Hex) => write!(out, "{word:#x}"),
            (Some(Type::Integer(_)), Some(word @ 0x1000..), Form::Named(_)) => write!(out, "{word:#x}"),
            (Some(Type::Integer(integer)), Some(word), _) => write!(out, "{}", integer.value(word)),
            (Some(Type::Float(_)), Some(word), _) => write!(out, "{}", f64::from_bits(word)),
            (_, Some(word), _) => write!(out, "{}", word != 0),
            (_, None, _) => out.write_str(&String::from_utf8_lossy(facts.text(slot))),
        };
    }
}

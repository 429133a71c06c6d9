//! The profiles in use, and what they say about each trace and class.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    mismatches::mismatches,
    naming::{Namer, TableId, Template},
    pairing::{Order, Side},
    profile::{EventRule, Names, Profile, Spellings, Table, stem},
};
use crate::{
    data::Finder,
    diagnostics::{Error, codes},
    model::{Class, Fact, Phase, Schema, Semantics, TraceId},
};

/// The pair of the classes that state themselves that they begin and end spans.
const STATED: u32 = u32::MAX;

/// The part that one class has in a pair.
#[derive(Debug)]
pub(super) struct Pairing {
    pub(super) side: Side,
    /// The same for an entry and its exits.
    pub(super) pair: u32,
    pub(super) order: Order,
    pub(super) on_cpu: bool,
    /// 0, or a number for the rule if that has a stack of its own.
    pub(super) stack: u32,
    pub(super) key: Option<String>,
    /// The key that counts as none. Only an exit has one.
    pub(super) wildcard: Option<u64>,
    /// The name of the span, unless `namer` gives one.
    pub(super) name: String,
    pub(super) namer: Option<Namer>,
}

impl Pairing {
    /// Whether its class says so itself, and no rule does.
    pub(super) fn is_stated(&self) -> bool {
        self.pair == STATED
    }
}

pub(super) struct Library {
    /// The user's, then the built-in ones.
    profiles: Vec<Profile>,
    users: usize,
    /// How many of them have pairs that count.
    pairing: usize,
    /// By trace: the profiles that are for it, and the names of its classes.
    traces: Vec<(BTreeSet<usize>, FxHashSet<String>)>,
    classes_seen: usize,
    /// A number for each rule and text that its `*` stood for.
    pairs: FxHashMap<(usize, usize, String), u32>,
    /// The classes that lack the field that their rule names.
    keyless: BTreeSet<(String, String)>,
}

impl Library {
    pub(super) fn new(users: Vec<Profile>, built_in: Vec<Profile>, has_built_in_pairs: bool) -> Self {
        Self {
            users: users.len(),
            pairing: users.len() + if has_built_in_pairs { built_in.len() } else { 0 },
            profiles: [users, built_in].concat(),
            traces: Vec::new(),
            classes_seen: 0,
            pairs: FxHashMap::default(),
            keyless: BTreeSet::new(),
        }
    }

    pub(super) fn table(&self, profile: usize) -> &Table {
        &self.profiles[profile].table
    }

    /// Catches up with the traces and classes of `schema`.
    pub(super) fn follow(&mut self, schema: &Schema) {
        let tables = || self.profiles.iter().map(|profile| &*profile.table).enumerate();
        for trace in &schema.traces()[self.traces.len().min(schema.traces().len())..] {
            self.traces.push((
                tables().filter(|(_, table)| table.when.fits(trace)).map(|(index, _)| index).collect(),
                FxHashSet::default(),
            ));
        }
        for class in &schema.classes()[self.classes_seen..] {
            let Some((active, names)) = self.traces.get_mut(class.trace.index()) else { continue };
            active.extend(
                tables().filter(|(_, table)| table.when.event.matches(&class.name)).map(|(index, _)| index),
            );
            names.insert(class.name.clone());
        }
        self.classes_seen = schema.classes().len();
    }

    fn active(&self, trace: TraceId) -> impl Iterator<Item = (usize, &Table)> + Clone {
        let active = self.traces.get(trace.index()).into_iter().flat_map(|(active, _)| active);
        active.map(|&index| (index, self.table(index)))
    }

    fn declares(&self, trace: TraceId, name: &str) -> bool {
        self.traces.get(trace.index()).is_some_and(|(_, names)| names.contains(name))
    }

    pub(super) fn is_bare_metal(&self, trace: TraceId) -> bool {
        self.active(trace).any(|(_, table)| table.bare_metal)
    }

    /// What `class` states, and what profiles add to that. The first word on each fact stands.
    pub(super) fn semantics(&self, class: &Class) -> Semantics {
        let mut semantics = class.semantics.as_deref().cloned().unwrap_or_default();
        let add = |semantics: &mut Semantics, spellings: &Spellings| {
            for (&fact, paths) in spellings {
                if let Some(path) = Finder::first(class, fact, &paths.0) {
                    semantics.facts.entry(fact).or_insert_with(|| path.clone());
                }
            }
        };
        // Only the user knows better than a class that states what it means.
        let says_only_unread = |own: &Semantics| own.facts.is_empty() && !own.unread.is_empty();
        let is_silent = class.semantics.as_deref().is_none_or(says_only_unread);
        let tables = self.active(class.trace).filter(|&(index, _)| index < self.users || is_silent);
        let rules = tables.clone().flat_map(|(_, table)| &table.events);
        if let Some(rule) = rules.into_iter().find(|rule| self.fits(rule, class)) {
            add(&mut semantics, &rule.facts);
            if semantics.phase == Phase::Plain && semantics.joins.is_empty() {
                semantics.phase = rule.is;
                semantics.priority_offset = rule.priority_offset;
            }
        }
        tables.for_each(|(_, table)| add(&mut semantics, &table.facts));
        semantics
    }

    /// Whether `class` has the name of `rule`, and the fields without which that makes no sense.
    fn fits(&self, rule: &EventRule, class: &Class) -> bool {
        let is_found =
            |fact| rule.facts.get(&fact).is_none_or(|paths| Finder::first(class, fact, &paths.0).is_some());
        rule.name.matches(&class.name)
            && [Fact::Task, Fact::Previous, Fact::Value].into_iter().all(is_found)
            && !rule.unless.0.iter().any(|better| self.declares(class.trace, better))
    }

    /// The part of `class` in a pair, by the first rule that matches it.
    pub(super) fn pairing(&mut self, class: &Class, semantics: &Semantics) -> Option<Pairing> {
        let tables = self.active(class.trace).filter(|&(index, _)| index < self.pairing);
        let rules = tables.flat_map(|(profile, table)| {
            table.pairs.iter().enumerate().map(move |(index, rule)| (profile, index, rule))
        });
        let found = rules.into_iter().find_map(|(profile, index, rule)| {
            let (side, stem) = rule.side_of(&class.name)?;
            let has_partner =
                || rule.partners(side, stem).iter().any(|name| self.declares(class.trace, name));
            (!rule.needs_both || has_partner()).then(|| (profile, index, rule.clone(), side, stem))
        });
        let is_stated = matches!(semantics.phase, Phase::Begin | Phase::End);
        let Some((profile, index, rule, side, stem)) =
            found.filter(|found| found.0 < self.users || !is_stated)
        else {
            return stated_pairing(class, semantics, self.table(0));
        };
        let spellings =
            rule.key.iter().flat_map(|key| [key.clone(), format!("context.{key}")]).collect::<Vec<_>>();
        let key = Finder::first(class, Fact::Key, &spellings).cloned();
        if rule.order == Order::Any && key.is_none() {
            self.keyless.insert((class.name.clone(), rule.key.clone().unwrap_or_default()));
            return None;
        }
        let next = self.pairs.len() as u32;
        let shared = if rule.shares_stem() { stem } else { "" };
        let pair = *self.pairs.entry((profile, index, shared.to_owned())).or_insert(next);
        let namer = Namer::first(&rule.name, class, stem, (profile, self.table(profile)));
        let name = rule.plain_name(&class.name, stem).to_owned();
        let rules_before: usize = (0..profile).map(|earlier| self.table(earlier).pairs.len()).sum();
        let stack = if rule.own_stack { (rules_before + index + 1) as u32 } else { 0 };
        let wildcard =
            rule.wildcard.filter(|_| side == Side::Exit && rule.order != Order::Any).map(|key| key as u64);
        Some(Pairing {
            side,
            pair,
            order: rule.order,
            on_cpu: rule.on_cpu,
            stack,
            key,
            wildcard,
            name,
            namer,
        })
    }

    /// The tables that `class` adds names to, each with the finder of the key and the name.
    pub(super) fn name_finders(&self, class: &Class) -> Vec<(TableId, Finder)> {
        let mut name_finders = Vec::new();
        for (profile, table) in self.active(class.trace) {
            for (index, names) in table.names.values().enumerate() {
                if let Names::Told { event, key, name } = names
                    && stem(event, &class.name).is_some()
                {
                    name_finders
                        .push(((profile, index), Finder::at(class, [key.as_str(), name].into_iter())));
                }
            }
        }
        name_finders
    }

    /// A warning for each thing that the user has named and the trace lacks.
    pub(super) fn unmatched(&self, schema: &Schema) -> Vec<Error> {
        let mut warnings = Vec::new();
        for Profile { table, file } in &self.profiles[..self.users] {
            let has_cpu = |class: &Class| {
                let semantics = self.semantics(class);
                self.is_bare_metal(class.trace)
                    || semantics.bare_metal
                    || semantics.facts.contains_key(&Fact::Cpu)
            };
            let own = mismatches(table, schema, &has_cpu).into_iter();
            warnings.extend(own.map(|warning| file.iter().fold(warning, Error::in_file)));
        }
        warnings.extend(self.keyless.iter().map(|(class, key)| {
            let cause = format!("`{class}` has no number or text called `{key}`, so it is not paired");
            Error::invalid(codes::NO_MATCH, cause)
                .remedy("name a field that the entry and the exit both have")
        }));
        warnings
    }
}

/// `table` is that of the first profile. A stated name looks nothing up in it.
fn stated_pairing(class: &Class, semantics: &Semantics, table: &Table) -> Option<Pairing> {
    let side = match semantics.phase {
        Phase::Begin => Side::Entry,
        Phase::End => Side::Exit,
        _ => return None,
    };
    let key = semantics.facts.get(&Fact::Key).cloned();
    let order = if key.is_some() { Order::Any } else { Order::Nested };
    let name =
        semantics.facts.get(&Fact::Name).and_then(|path| Template::try_from(format!("{{{path}}}")).ok());
    Some(Pairing {
        side,
        pair: STATED,
        order,
        on_cpu: semantics.on_cpu,
        stack: 0,
        key,
        wildcard: None,
        name: class.name.clone(),
        namer: name.and_then(|name| Namer::new(&name, class, "", (0, table))),
    })
}

//! Finds what a user's profile names and the trace lacks, which is most likely a slip of the pen.

use super::{
    pairing::{Order, Side},
    profile::{Names, Table, Texts, stem},
};
use crate::{
    data::Finder,
    diagnostics::{Error, codes},
    model::{Class, Fact, Phase, Schema},
    stages::names::no_match,
};

/// The warnings for `table`. `has_cpu` says whether the events of a class are on a known CPU.
pub(super) fn mismatches(table: &Table, schema: &Schema, has_cpu: &dyn Fn(&Class) -> bool) -> Vec<Error> {
    let classes = || schema.classes().iter().map(|class| &**class);
    let mut warnings = Vec::new();
    for rule in table.events.iter().filter(|rule| rule.is == Phase::Switch) {
        let without_cpu = classes().find(|class| rule.name.matches(&class.name) && !has_cpu(class));
        warnings.extend(without_cpu.map(|class| {
            Error::invalid(
                codes::NO_MATCH,
                format!("`{}` is on no known CPU, so it counts as no switch", class.name),
            )
            .remedy("set `bare_metal = true`, or name the field under `facts.cpu`")
        }));
    }
    // One that says which traces it is for may well be meant for others too.
    if !table.when.event.0.is_empty() || !table.when.env.is_empty() {
        return warnings;
    }
    let joined = || classes().flat_map(|class| &class.semantics).flat_map(|semantics| &semantics.joins);
    let names = || classes().map(|class| &class.name).chain(joined()).map(String::as_str);
    let no_event = |pattern: &str| no_match("event name", pattern, names());
    for rule in &table.pairs {
        let is_side = |name: &str, side| rule.side_of(name).is_some_and(|(own, _)| own == side);
        let sides = [(Side::Entry, &rule.entry), (Side::Exit, &rule.exit.0[0])];
        let missing = sides.into_iter().find(|(side, _)| !names().any(|name| is_side(name, *side)));
        warnings.extend(missing.map(|(_, pattern)| no_event(pattern)));
        let entries = || classes().filter(|class| is_side(&class.name, Side::Entry));
        for path in rule
            .name
            .iter()
            .flat_map(|template| template.paths())
            .chain(rule.key.as_deref().filter(|_| rule.order != Order::Any))
        {
            let spellings = Texts(vec![path.to_owned(), format!("context.{path}")]);
            warnings.extend(lacking(entries(), Fact::Key, &spellings));
        }
    }
    for rule in &table.events {
        let own = || classes().filter(|class| rule.name.matches(&class.name));
        warnings
            .extend(rule.name.0.first().filter(|_| own().next().is_none()).map(|pattern| no_event(pattern)));
        warnings.extend(rule.facts.iter().filter_map(|(&fact, paths)| lacking(own(), fact, paths)));
    }
    for names in table.names.values() {
        let Names::Told { event, key, name } = names else { continue };
        let own = || classes().filter(|class| stem(event, &class.name).is_some());
        warnings.extend(own().next().is_none().then(|| no_event(event)));
        for (fact, path) in [(Fact::Key, key), (Fact::Name, name)] {
            warnings.extend(lacking(own(), fact, &Texts(vec![path.clone()])));
        }
    }
    warnings.extend(table.facts.iter().filter_map(|(&fact, paths)| lacking(classes(), fact, paths)));
    warnings
}

/// The warning if there are `classes`, and none has a field at one of `paths` that can hold `fact`.
fn lacking<'a>(classes: impl Iterator<Item = &'a Class> + Clone, fact: Fact, paths: &Texts) -> Option<Error> {
    let first = classes.clone().next()?;
    if classes.clone().any(|class| Finder::first(class, fact, &paths.0).is_some()) {
        return None;
    }
    let known: Vec<_> = classes.flat_map(Finder::paths).collect();
    let warning = match paths.0.iter().find(|path| known.contains(path)) {
        Some(path) => Error::invalid(codes::NO_MATCH, format!("the field `{path}` is not {}", fact.kind())),
        None => no_match(
            &format!("field of `{}`", first.name),
            paths.0.first()?,
            known.iter().map(String::as_str),
        ),
    };
    Some(warning)
}

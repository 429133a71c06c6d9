//! Takes out what was copied from fields that an edit is about to hide: added contexts, and names of spans.

use std::{collections::BTreeSet, sync::Arc};

use super::{Filter, debug_info::repeats_hidden, patterns::Patterns};
use crate::{
    data::{Batch, Entry, Finder, Slot},
    diagnostics::Result,
    format::{Effects, Flow, Stage},
    model::{Class, Fact, Role, Schema, Type},
};

/// The type of each field from before, and whether it stays. Empty if all do.
type Fates = Vec<(Type, bool)>;

pub(crate) struct Conceal {
    /// What is dropped or redacted, and what is dropped.
    hidden: Patterns,
    dropped: Patterns,
    /// None if all are.
    kept: Option<Patterns>,
    /// Present if all other texts are hidden.
    kept_texts: Option<Patterns>,
    /// The classes afterwards.
    classes: Vec<(Arc<Class>, Fates)>,
    has_changed: bool,
    spare: Batch,
}

impl Conceal {
    /// None if `filter` has no edits.
    pub(crate) fn new(filter: &Filter) -> Option<Self> {
        let hidden = Patterns::new(&[&filter.dropped_fields[..], &filter.redacted_fields].concat(), filter);
        // Whoever asks for threads wants them beside the fields that are kept. A timeline adds them unasked.
        let kept = (filter.for_timeline && !filter.kept_fields.is_empty())
            .then(|| Patterns::new(&filter.kept_fields, filter));
        (!hidden.is_empty() || kept.is_some() || filter.anonymize).then(|| Self {
            hidden,
            dropped: Patterns::new(&filter.dropped_fields, filter),
            kept,
            kept_texts: filter.anonymize.then(|| Patterns::new(&filter.kept_texts, filter)),
            classes: Vec::new(),
            has_changed: false,
            spare: Batch::default(),
        })
    }

    fn hides(&mut self, path: &str) -> bool {
        let is_context = path.starts_with("context.");
        let path = full_path(path);
        self.hidden.covers(&path) || !is_context && self.kept.as_mut().is_some_and(|kept| !kept.covers(&path))
    }

    /// Whether anonymizing hides a name that is made of `sources`. It leaves one of kept texts, and numbers beside them.
    fn anonymizes(&mut self, class: &Class, sources: &BTreeSet<String>) -> bool {
        let Some(kept) = &mut self.kept_texts else { return false };
        let is_number = |path: &&String| {
            matches!(Finder::at(class, [path.as_str()].into_iter()).type_of(Slot(0)), Some(Type::Integer(_)))
        };
        let mut texts = sources.iter().filter(|path| !is_number(path)).peekable();
        texts.peek().is_none() || texts.any(|path| !kept.covers(&full_path(path)))
    }

    fn change(&mut self, before: &Arc<Class>) -> (Arc<Class>, Fates) {
        let Some(semantics) = before.semantics.as_ref() else {
            return (Arc::clone(before), Vec::new());
        };
        let (mut class, mut copies) = (Class::clone(before), Vec::new());
        for (&fact, sources) in &semantics.sources {
            let is_hidden =
                sources.iter().any(|path| self.hides(path) || repeats_hidden(before, path, &mut self.hidden));
            if fact == Fact::Name && (is_hidden || self.anonymizes(before, sources)) {
                class.name.clone_from(&semantics.plain_name);
            } else if fact != Fact::Name && is_hidden {
                copies.extend(semantics.facts.get(&fact));
            }
        }
        let mut fields = Vec::new();
        for scope in &mut class.scopes {
            scope.fields.retain(|field| {
                let path = format!("context.{}", field.name);
                // The edit sees to a copy that it names too.
                let is_edited = scope.role != Role::Hidden && self.hidden.covers(&path);
                let stays = match process_twin(before, scope.role, &path) {
                    Some(twin) if self.hidden.covers(twin) => !self.dropped.covers(twin),
                    _ => scope.role == Role::Payload || !copies.contains(&&path) || is_edited,
                };
                fields.push((field.ty.clone(), stays));
                stays
            });
        }
        if fields.iter().all(|(_, stays)| *stays) {
            fields.clear();
        }
        self.has_changed |= class != **before;
        (Arc::new(class), fields)
    }
}

/// If `path` is the hidden id of a task's process: the path of the event's own process id.
///
/// An edit has to treat the two alike, or a timeline would show each thread in two processes.
pub(super) fn process_twin<'a>(class: &'a Class, role: Role, path: &str) -> Option<&'a str> {
    let facts = &class.semantics.as_ref().filter(|_| role == Role::Hidden)?.facts;
    facts
        .get(&Fact::Process)
        .filter(|_| facts.get(&Fact::TaskProcess).is_some_and(|own| own == path))
        .map(String::as_str)
}

/// A path of [`crate::model::Semantics`], as patterns know it.
pub(super) fn full_path(path: &str) -> String {
    if path.starts_with("context.") { path.to_owned() } else { format!("fields.{path}") }
}

impl Stage for Conceal {
    /// It is a part of the edits, and no step of its own.
    fn describe(&self) -> String {
        String::new()
    }

    fn effects(&self) -> Effects {
        Effects::default()
    }

    fn adapt(&mut self, before: &Arc<Schema>) -> Result<Arc<Schema>> {
        for class in &before.classes()[self.classes.len()..] {
            let changed = self.change(class);
            self.classes.push(changed);
        }
        if !self.has_changed {
            return Ok(Arc::clone(before));
        }
        Ok(Arc::new(before.with_classes(self.classes.iter().map(|(class, _)| Arc::clone(class)).collect())))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        if !self.has_changed {
            return Ok(Flow::Continue);
        }
        self.spare.clear();
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) if !self.classes[event.head.class.index()].1.is_empty() => {
                    let mut cursor = event.cursor();
                    for (ty, stays) in &self.classes[event.head.class.index()].1 {
                        let value = cursor.skip(ty);
                        self.spare.values_mut().extend_from_slice(if *stays { value } else { &[] });
                    }
                    self.spare.commit(event.head);
                }
                entry => self.spare.push_entry(entry),
            }
        }
        std::mem::swap(batch, &mut self.spare);
        Ok(Flow::Continue)
    }
}

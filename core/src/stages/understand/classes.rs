//! The schema after understanding. A class is added with its first event, since spans are named by values.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::plan::Plan;
use crate::model::{Class, ClassId, Hints, Schema, Stream, Trace};

/// Names of spans that are made of fields. Further spans get the plain name of their rule.
const MOST_NAMES: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Classes {
    pub(super) schema: Arc<Schema>,
    /// By the class from before.
    plain: Vec<Option<ClassId>>,
    running: FxHashMap<ClassId, ClassId>,
    /// By the classes of the entry and the exit, and the number of the name.
    spans: FxHashMap<(ClassId, Option<ClassId>, u32), ClassId>,
    names: Vec<Arc<str>>,
    numbers: FxHashMap<Arc<str>, u32>,
}

impl Classes {
    /// Takes over all but the classes of `before`. No format's hints describe the trace any more.
    pub(super) fn follow(&mut self, before: &Schema) {
        for trace in &before.traces()[self.schema.traces().len()..] {
            let trace = Trace { format: String::new(), hints: Hints::default(), ..Trace::clone(trace) };
            Arc::make_mut(&mut self.schema).add_trace(trace);
        }
        for clock in &before.clocks()[self.schema.clocks().len()..] {
            Arc::make_mut(&mut self.schema).add_clock(Arc::clone(clock));
        }
        for stream in &before.streams()[self.schema.streams().len()..] {
            Arc::make_mut(&mut self.schema)
                .add_stream(Stream { hints: Hints::default(), ..Stream::clone(stream) });
        }
        self.plain.resize(before.classes().len(), None);
    }

    /// The class for an event that stays on its own.
    #[inline]
    pub(super) fn plain(&mut self, before: ClassId, plan: &Plan) -> ClassId {
        *self.plain[before.index()].get_or_insert_with(|| add(&mut self.schema, plan.class.clone()))
    }

    /// The class for the time from a switch to the next.
    pub(super) fn running(&mut self, before: ClassId, plan: &Plan) -> ClassId {
        *self.running.entry(before).or_insert_with(|| add(&mut self.schema, plan.run_class()))
    }

    #[inline]
    pub(super) fn span(
        &mut self,
        (entry, plan): (ClassId, &Plan),
        exit: Option<(ClassId, &Plan)>,
        name: u32,
    ) -> ClassId {
        let (exit, ending) = exit.unzip();
        let class = || add(&mut self.schema, plan.span_class(&self.names[name as usize], ending));
        *self.spans.entry((entry, exit, name)).or_insert_with(class)
    }

    /// The number of the name `made`, or of `plain` if there are too many of those.
    pub(super) fn number(&mut self, made: Option<&str>, plain: &str) -> u32 {
        let is_known = |name: &&str| {
            !name.is_empty() && (self.names.len() < MOST_NAMES || self.numbers.contains_key(*name))
        };
        let name = made.filter(is_known).unwrap_or(plain);
        self.numbers.get(name).copied().unwrap_or_else(|| {
            let (name, number) = (Arc::<str>::from(name), self.names.len() as u32);
            self.names.push(Arc::clone(&name));
            self.numbers.insert(name, number);
            number
        })
    }
}

#[cold]
fn add(schema: &mut Arc<Schema>, class: Class) -> ClassId {
    Arc::make_mut(schema).add_class(class)
}

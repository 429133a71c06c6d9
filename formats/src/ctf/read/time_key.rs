//! `-I time-key`: takes the time of events from one of their fields.

use tracebridge_core::{
    Batch, Error, Result, did_you_mean,
    model::{Schema, Type},
};

use super::{fields::Counter, number_field::NumberField};

/// Where each class has the field.
#[derive(Debug)]
pub(super) struct TimeKey {
    name: String,
    fields: Vec<Option<NumberField>>,
}

/// The clock of one stream.
#[derive(Debug)]
pub(super) struct KeyedClock {
    pub(super) counter: Counter,
    /// Whether an event has had the field.
    pub(super) is_set: bool,
}

impl TimeKey {
    pub(super) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), fields: Vec::new() }
    }

    /// Catches up with the classes of `schema`. Fails if none has the field.
    pub(super) fn learn(&mut self, schema: &Schema) -> Result<()> {
        for class in &schema.classes()[self.fields.len()..] {
            let fields: Vec<_> = class.fields().map(|(_, field)| field.clone()).collect();
            self.fields.push(NumberField::find(&fields, &self.name));
        }
        if self.fields.iter().any(Option::is_some) {
            return Ok(());
        }
        let fields = schema.classes().iter().flat_map(|class| class.fields());
        let integers = fields.filter(|(_, field)| matches!(field.ty, Type::Integer(_)));
        let mut names: Vec<_> = integers.map(|(_, field)| field.name.as_str()).collect();
        names.sort_unstable();
        names.dedup();
        let cause = format!("option `time-key` is `{}`, but no event has an integer of that name", self.name);
        Err(Error::usage(cause).remedy(did_you_mean(&self.name, names)))
    }

    /// The size of the widest such field.
    pub(super) fn bits(&self) -> Option<u8> {
        self.fields.iter().flatten().map(|field| field.bits).max()
    }

    /// Sets the times of `batch`, whose stream has `clock`. An event without the field is as late as the last with it.
    pub(super) fn apply(&self, batch: &mut Batch, clock: &mut KeyedClock) {
        let mut times = Vec::with_capacity(batch.len());
        for event in batch.events() {
            if let Some(field) = &self.fields[event.head.class.index()] {
                clock.counter.advance(field.read(event.values));
                if !std::mem::replace(&mut clock.is_set, true) {
                    times.fill(clock.counter.value());
                }
            }
            times.push(clock.counter.value());
        }
        let mut times = times.into_iter();
        batch.map_heads(|mut head| {
            head.time = times.next();
            head
        });
        // Packets are stamped by the other clock.
        for mark in batch.marks_mut() {
            mark.time = None;
            mark.end = None;
        }
    }
}

//! Adds events to a batch by the names of their fields, and checks them against their class.

use super::{Batch, Datum, Head, datum::put_members};
use crate::diagnostics::{Error, Result};

/// An event that is being put together. See [`Batch::build`].
#[derive(Debug)]
#[must_use = "the event is only added by `commit`"]
pub struct EventBuilder<'a> {
    batch: &'a mut Batch,
    head: Head,
    members: Vec<(String, Datum)>,
}

impl Batch {
    /// Starts an event, whose class and stream have to be in the batch's schema.
    pub fn build(&mut self, head: Head) -> EventBuilder<'_> {
        EventBuilder { batch: self, head, members: Vec::new() }
    }
}

impl EventBuilder<'_> {
    /// Gives the field `name` of any scope its value. The order does not matter, except that fields
    /// of one name take their values in turn.
    pub fn set(mut self, name: &str, value: impl Into<Datum>) -> Self {
        self.members.push((name.to_owned(), value.into()));
        self
    }

    /// Adds the event, if each field but the optional ones has a value that its type holds.
    /// Otherwise the batch stays as it was.
    pub fn commit(self) -> Result<()> {
        let Self { batch, head, members } = self;
        let class = batch.class_of(head)?.clone();
        if let Err(error) = put_members(class.fields().map(|(_, field)| field), &members, batch.values_mut())
        {
            batch.rollback();
            return Err(Error::usage(format!("event `{}`: {}", class.name, error.finding().cause)));
        }
        batch.commit(head);
        Ok(())
    }
}

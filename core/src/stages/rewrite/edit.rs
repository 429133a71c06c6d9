//! What an edit implements: it decides on each field, and gives new values.

use crate::{
    data::{Datum, Value},
    diagnostics::{Error, Report, Result},
    format::{Need, Room},
    model::{Class, EnvValue, Role, Schema, Type},
};

/// A field of a class, at any depth.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Place<'a> {
    /// The class, as it was before the edit.
    pub class: &'a Class,
    /// The scope that the field is in.
    pub role: Role,
    /// `fields` or `context`, and the names down to the field, with dots between them. Lists and
    /// variants add nothing.
    pub path: &'a str,
    /// The field's type. Inside a dynamic value, only maps, arrays and nulls are dynamic.
    pub ty: &'a Type,
    /// Present if the trace's format depends on the field's value.
    pub(crate) need: Option<&'a Need>,
    pub(crate) room: Room,
}

impl<'a> Place<'a> {
    pub(super) fn new(class: &'a Class, role: Role, path: &'a str, ty: &'a Type) -> Self {
        Self { class, role, path, ty, need: None, room: Room::Any }
    }

    /// Whether its path ends with `tail`, which is a name or several with dots between them.
    pub fn ends_with(&self, tail: &str) -> bool {
        self.path.strip_suffix(tail).is_some_and(|outer| outer.is_empty() || outer.ends_with('.'))
    }
}

/// What becomes of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Decision {
    /// It stays. Its members are decided on in turn.
    Keep,
    /// It is removed from the class and from each event.
    Drop,
    /// It is removed, unless one of its members stays, or a field that stays depends on it.
    DropUnlessUsed,
    /// Each of its values goes through [`Edit::replace`].
    Replace,
}

/// Says which fields change, and how. Apply it with [`crate::Reader::edit`].
pub trait Edit: Send {
    /// What it does, in a line, for `--explain`.
    fn describe(&self) -> String;

    /// Decides on a field: for each class, but for each event inside a dynamic value.
    ///
    /// The numbers and texts in a list or variant that stays are decided on too, under its path.
    /// They can only be kept or replaced.
    fn decide(&mut self, place: Place<'_>) -> Decision;

    /// The new value of a field. The field's type has to hold it.
    fn replace(&mut self, place: Place<'_>, _old: Value<'_>) -> Result<Datum> {
        Err(Error::usage(format!("the edit has no new value for `{}`", place.path)))
    }

    /// The new value of an entry of a trace's environment, or none to remove it.
    fn entry(&mut self, _name: &str, value: &EnvValue) -> Option<EnvValue> {
        Some(value.clone())
    }

    /// The same for an entry that tells which tracer made the trace.
    #[doc(hidden)]
    fn tracer_entry(&mut self, name: &str, value: &EnvValue) -> Option<EnvValue> {
        self.entry(name, value)
    }

    /// The new name of events called `name`, if it changes. A name that metadata declares is not asked about.
    #[doc(hidden)]
    fn event_name(&mut self, _name: &str) -> Option<String> {
        None
    }

    /// Whether a value stays that lies unread outside the events. Its path is that of an entry of the environment.
    #[doc(hidden)]
    fn keeps_unread(&mut self, _path: &str) -> bool {
        true
    }

    /// Called once at the end, with the schema from before the edit.
    fn finish(&mut self, _schema: &Schema, _report: &Report) -> Result<()> {
        Ok(())
    }
}

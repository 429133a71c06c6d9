//! The one way to drop fields and change values: an [`Edit`] decides, and [`Rewrite`] does the work.

mod copy;
mod plan;

use std::sync::Arc;

use self::{copy::Copier, plan::ClassPlan};
use crate::{
    data::{Batch, Datum, Entry, Value},
    diagnostics::{Error, Report, Result},
    format::{Effects, Flow, ReadContext, Stage},
    model::{Class, Role, Schema, Type},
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
    /// The field's type. The members of a dynamic value are dynamic.
    pub ty: &'a Type,
}

impl Place<'_> {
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
    /// Each of its values goes through [`Edit::replace`].
    Replace,
}

/// Says which fields change, and how. [`Rewrite`] makes a stage of it.
pub trait Edit: Send {
    /// What it does, in a line, for `--explain`.
    fn describe(&self) -> String;

    /// Decides on a field: once for each class, but for each event inside a dynamic value.
    fn decide(&mut self, place: Place<'_>) -> Decision;

    /// The new value of a field. The field's type has to hold it.
    fn replace(&mut self, place: Place<'_>, _old: Value<'_>) -> Result<Datum> {
        Err(Error::usage(format!("the edit has no new value for `{}`", place.path)))
    }

    /// Called once at the end, with the classes that are left.
    fn finish(&mut self, _schema: &Schema, _report: &Report) -> Result<()> {
        Ok(())
    }
}

/// The stage that applies an [`Edit`] to classes and events.
pub struct Rewrite<E> {
    edit: E,
    schema: Arc<Schema>,
    /// By class.
    plans: Vec<ClassPlan>,
    spare: Batch,
    report: Report,
}

impl<E: Edit> Rewrite<E> {
    /// A stage for [`crate::Reader::then`].
    pub fn new(edit: E) -> Self {
        Self {
            edit,
            schema: Arc::default(),
            plans: Vec::new(),
            spare: Batch::default(),
            report: Report::default(),
        }
    }
}

impl<E: Edit> Stage for Rewrite<E> {
    fn describe(&self) -> String {
        self.edit.describe()
    }

    fn effects(&self) -> Effects {
        Effects { changes_values: true, changes_classes: true, ..Effects::default() }
    }

    fn start(&mut self, context: &ReadContext) -> Result<()> {
        self.report = context.report.clone();
        Ok(())
    }

    fn adapt(&mut self, before: &Arc<Schema>) -> Result<Arc<Schema>> {
        let after = Arc::make_mut(&mut self.schema);
        after.follow_all_but_classes(before);
        for class in &before.classes()[self.plans.len()..] {
            let (plan, changed) = ClassPlan::new(class, &mut self.edit);
            self.plans.push(plan);
            after.add_class(changed);
        }
        Ok(Arc::clone(&self.schema))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        self.spare.clear();
        let mut path = String::new();
        for entry in batch.entries() {
            match entry {
                Entry::Event(event) if !self.plans[event.head.class.index()].keeps_all() => {
                    let class = &batch.schema()[event.head.class];
                    let out = self.spare.values_mut();
                    let copier =
                        Copier { edit: &mut self.edit, class, role: Role::Payload, path: &mut path, out };
                    copier.event(&self.plans[event.head.class.index()], event.values)?;
                    self.spare.commit(event.head);
                }
                _ => self.spare.push_entry(entry),
            }
        }
        std::mem::swap(batch, &mut self.spare);
        Ok(Flow::Continue)
    }

    fn finish(&mut self) -> Result<()> {
        self.edit.finish(&self.schema, &self.report)
    }
}

//! The one way to drop fields and change values: an [`Edit`] decides, [`Rewrite`] does the work,
//! and each trace's format patches its own hints to match.

mod copy;
mod descriptions;
mod edit;
mod editor;
mod plan;
mod schema;
mod search;
mod template;

use std::sync::Arc;

pub(super) use self::descriptions::Descriptions;
pub use self::edit::{Decision, Edit, Place};
use self::{copy::Copier, editor::HintEditor, schema::EditedSchema};
use crate::{
    data::{Batch, Entry, Head},
    diagnostics::{Report, Result},
    format::{Effects, Flow, ReadContext, Registry, Stage},
    model::{Role, Schema},
};

/// The stage that applies an [`Edit`] to a trace.
pub(crate) struct Rewrite {
    editor: HintEditor,
    edited: EditedSchema,
    spare: Batch,
    report: Report,
}

impl Rewrite {
    /// `registry` has the formats that can patch their hints.
    pub(crate) fn new(edit: impl Edit + 'static, registry: &Registry) -> Self {
        Self {
            editor: HintEditor::new(Box::new(edit), None),
            edited: EditedSchema::new(registry),
            spare: Batch::default(),
            report: Report::default(),
        }
    }

    /// Also hides the texts that describe the trace.
    pub(super) fn hiding(mut self, descriptions: Option<Descriptions>) -> Self {
        self.editor.descriptions = descriptions;
        self
    }
}

impl Stage for Rewrite {
    fn describe(&self) -> String {
        self.editor.edit.describe()
    }

    /// It sees to hints and the traces' format itself.
    fn effects(&self) -> Effects {
        Effects::default()
    }

    fn start(&mut self, context: &ReadContext) -> Result<()> {
        self.report = context.report.clone();
        Ok(())
    }

    fn adapt(&mut self, before: &Arc<Schema>) -> Result<Arc<Schema>> {
        self.edited.follow(before, &mut self.editor)?;
        Ok(Arc::clone(&self.edited.after))
    }

    fn process(&mut self, batch: &mut Batch) -> Result<Flow> {
        self.spare.clear();
        let mut path = String::new();
        for entry in batch.entries() {
            let Entry::Event(event) = entry else {
                self.spare.push_entry(entry);
                continue;
            };
            let (plan, class) = self.edited.class(event.head.class, &mut self.editor)?;
            let head = Head { class: *class, ..event.head };
            if plan.keeps_all() {
                self.spare.push(head, event.values);
                continue;
            }
            let class = &batch.schema()[event.head.class];
            let (edit, out) = (&mut *self.editor.edit, self.spare.values_mut());
            Copier { edit, class, role: Role::Payload, path: &mut path, out }.event(plan, event.values)?;
            self.spare.commit(head);
        }
        std::mem::swap(batch, &mut self.spare);
        batch.marks_mut().try_for_each(|mark| self.edited.patch_mark(mark, &mut self.editor))?;
        Ok(Flow::Continue)
    }

    fn finish(&mut self) -> Result<()> {
        self.editor.edit.finish(&self.edited.before, &self.report)
    }

    fn grown_schema(&self) -> Option<Arc<Schema>> {
        Some(Arc::clone(&self.edited.after))
    }

    fn metadata_text(&self, _before: Option<Vec<u8>>) -> Option<Vec<u8>> {
        self.edited.metadata_text()
    }
}

//! Keeps the hints true through an edit.

use tracebridge_core::{
    Editor, Patcher, Result, TraceChange,
    model::{Class, Hints, Mark, Role, Stream},
};

use super::{
    NAME,
    hints::{Layout, Member, Outside},
    numbers,
};

pub(super) struct ChromePatcher;

impl Patcher for ChromePatcher {
    /// Its hint has only numbers and words of the format.
    fn trace(&mut self, change: TraceChange<'_>, _: &mut dyn Editor) -> Result<()> {
        change.after.hints.clone_from(&change.before.hints);
        Ok(())
    }

    fn class(&mut self, before: &Class, after: &mut Class) -> Result<()> {
        let Some(mut layout) = before.hints.get::<Layout>(NAME)? else { return Ok(()) };
        let has_context =
            |name: &String| after.fields().any(|(role, it)| role == Role::Stream && it.name == *name);
        layout.members.retain(|member| match member {
            Member::Context(name) | Member::Number(name) => has_context(name),
            _ => true,
        });
        layout.misspelt.retain(|bytes| {
            let name = String::from_utf8_lossy(bytes);
            let is_category = after.category.as_deref() == Some(&name);
            after.name == name || is_category || after.fields().any(|(_, field)| field.name == name)
        });
        after.hints = Hints::of(NAME, &layout);
        Ok(())
    }

    /// The values outside the entries are not read, so an edit can only remove one whole.
    fn mark(&mut self, mark: &mut Mark, _: Option<&Stream>, editor: &mut dyn Editor) -> Result<()> {
        let Some(Outside { key, json, continues, .. }) = mark.hints.get(NAME)? else { return Ok(()) };
        let is_unit = *key == *b"displayTimeUnit" && matches!(&*json, b"\"ns\"" | b"\"ms\"");
        let is_harmless = !continues && (is_unit || numbers::is_number(&json));
        if !is_harmless && !editor.keeps_unread(&String::from_utf8_lossy(&key)) {
            mark.hints = Hints::default();
            mark.count = None;
        }
        Ok(())
    }
}

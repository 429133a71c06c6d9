//! Keeps the notes of a Heph trace true through an edit.

use tracebridge_core::{
    Editor, Patcher, Result, Ties, TraceChange,
    model::{Bytes, Hints, Mark, Role, Stream},
};

use super::{
    NAME,
    mapping::{self, Note},
};

pub struct HephPatcher;

impl Patcher for HephPatcher {
    fn numbers_streams(&self) -> bool {
        true
    }

    /// The classes come with the events, which is too late to find that a file no longer holds them exactly.
    fn trace(&mut self, change: TraceChange<'_>, editor: &mut dyn Editor) -> Result<()> {
        let mut context = mapping::context();
        editor.scope(Role::Stream, &mut context, &Ties::default());
        if context != mapping::context() {
            change.after.format.clear();
        }
        Ok(())
    }

    fn mark(&mut self, mark: &mut Mark, _stream: Option<&Stream>, editor: &mut dyn Editor) -> Result<()> {
        if !editor.hides_texts() {
            return Ok(());
        }
        let hidden = mark.hints.get(NAME)?.map(|note| match note {
            Note::Epoch { nanos, .. } => Note::Epoch { nanos, extra: Bytes::default() },
            Note::Padding { .. } => note,
            Note::Option { name, value } => Note::Option {
                name: String::from_utf8_lossy(&editor.text(name.as_bytes())).into_owned(),
                value: Bytes(editor.text(&value)),
            },
        });
        mark.hints = hidden.map(|note| Hints::of(NAME, &note)).unwrap_or_default();
        Ok(())
    }
}

//! Keeps META and the other hints of the game's rows true through an edit.

use tracebridge_core::{
    Editor, Need, Patcher, Result, Ties, TraceChange,
    model::{Class, Field, Hints, Mark, Role, Stream, Trace, Type},
};

use super::{
    NAME,
    block::{BlockHint, ClassHint, TICK_INDEX},
    footer::EndHint,
    foreign,
    meta::Meta,
    required,
};

pub struct CdtPatcher {
    /// None once the events are no rows any more.
    meta: Option<Meta>,
    /// Whether they are the rows of a converted file. Its origin record describes what the edit removes.
    is_carrier: bool,
}

impl CdtPatcher {
    pub fn new(trace: &Trace) -> Self {
        Self { meta: Meta::of(trace), is_carrier: false }
    }
}

/// A row's time is its tick.
fn ties() -> Ties {
    Ties { needs: vec![Need { field: format!("fields.{TICK_INDEX}"), by: None }], rooms: Vec::new() }
}

impl Patcher for CdtPatcher {
    fn tracer_entries(&self) -> &[&str] {
        &["producer_impl"]
    }

    fn ties(&self, _class: &Class) -> Ties {
        ties()
    }

    fn trace(&mut self, change: TraceChange<'_>, editor: &mut dyn Editor) -> Result<()> {
        let Some(meta) = self.meta.take() else { return Ok(()) };
        // The classes come with the rows, which is too late to choose how to write them.
        let mut tick = vec![Field::new(TICK_INDEX, Type::signed(64))];
        editor.scope(Role::Payload, &mut tick, &ties());
        if tick.is_empty() {
            change.after.hints = Hints::of(NAME, &required::Misfit { dropped: TICK_INDEX.to_owned() });
            change.after.format.clear();
            return Ok(());
        }
        self.is_carrier = foreign::without_config(&meta).is_some();
        let meta = foreign::without_config(&meta).unwrap_or(meta);
        if self.is_carrier {
            change.after.environment.retain(|(name, _)| name != "source_kind");
        }
        let edited = meta.edited(&change.after.environment, editor);
        change.after.hints = edited.hints();
        if edited.clock() != meta.clock() {
            change.after.format.clear();
        }
        self.meta = Some(edited);
        Ok(())
    }

    fn class(&mut self, before: &Class, after: &mut Class) -> Result<()> {
        let Some(meta) = &self.meta else { return Ok(()) };
        let mut hint: ClassHint = before.hints.get(NAME)?.unwrap_or_default();
        hint.lacks.extend(required::dropped_keys(before.payload(), after.payload(), meta));
        if hint.whole_row || !hint.lacks.is_empty() {
            after.hints = Hints::of(NAME, &hint);
        }
        Ok(())
    }

    fn mark(&mut self, mark: &mut Mark, _stream: Option<&Stream>, editor: &mut dyn Editor) -> Result<()> {
        if self.is_carrier {
            let rows = mark.hints.get::<EndHint>(NAME).ok().flatten().map(|hint| hint.rows);
            mark.hints =
                rows.map(|rows| Hints::of(NAME, &EndHint { rows, footer: None })).unwrap_or_default();
        }
        if !editor.hides_texts() {
            return Ok(());
        }
        mark.hints = if let Ok(Some(BlockHint { frame })) = mark.hints.get(NAME) {
            Hints::of(NAME, &BlockHint { frame: editor.packed(&frame)[..].into() })
        } else if let Some(EndHint { rows, footer }) = mark.hints.get(NAME)? {
            Hints::of(NAME, &EndHint { rows, footer: footer.map(|it| editor.packed(&it)[..].into()) })
        } else {
            Hints::default()
        };
        Ok(())
    }
}

//! Keeps the hints of a Chronon trace when its texts are hidden.

use tracebridge_core::{
    Editor, Need, Patcher, Result, Ties, TraceChange,
    model::{Class, Hints, Stream},
};

use super::{
    NAME,
    mapping::{self, ClassHint, StreamHint, TraceHint},
};

pub struct CtracePatcher;

impl Patcher for CtracePatcher {
    fn declares_classes(&self) -> bool {
        true
    }

    /// With another id or count, an event that could not be decoded might pass for one that can.
    fn ties(&self, _class: &Class) -> Ties {
        let need = |name| Need { field: format!("fields.{name}"), by: Some("fields.args".to_owned()) };
        Ties { needs: vec![need("format_id"), need("arg_count")], rooms: Vec::new() }
    }

    fn trace(&mut self, change: TraceChange<'_>, editor: &mut dyn Editor) -> Result<()> {
        // Without a schema, the one class comes with the events, too late to choose how to write them.
        if change.classes.is_empty() {
            let whole = mapping::undecoded_class();
            for scope in &whole.scopes {
                let mut fields = scope.fields.clone();
                editor.scope(scope.role, &mut fields, &self.ties(&whole));
                if fields != scope.fields {
                    change.after.format.clear();
                }
            }
        }
        if let Some(mut hint) = change.before.hints.get::<TraceHint>(NAME)?.filter(|_| editor.hides_texts()) {
            hint.name.take_if(|_| change.after.name != change.before.name);
            for text in hint.categories.iter_mut().flat_map(|it| [&mut it.name, &mut it.description]) {
                text.0 = editor.text(text);
            }
            change.after.hints = Hints::of(NAME, &hint);
        }
        Ok(())
    }

    fn class(&mut self, before: &Class, after: &mut Class) -> Result<()> {
        if let Some(mut hint) = before.hints.get::<ClassHint>(NAME)?.filter(|_| after.hints.is_empty()) {
            hint.file.take_if(|_| after.location.is_none());
            after.hints = Hints::of(NAME, &hint);
        }
        // A format string that is not UTF-8 is still the class's name.
        if after.template.is_none()
            && before.template.iter().any(|it| String::from_utf8_lossy(it) == after.name)
        {
            after.template = Some(after.name.as_str().into()).filter(|_| after.payload() == before.payload());
        }
        Ok(())
    }

    fn stream(&mut self, before: &Stream, after: &mut Stream, editor: &mut dyn Editor) -> Result<()> {
        if let Some(mut hint) = before.hints.get::<StreamHint>(NAME)?.filter(|_| editor.hides_texts()) {
            hint.name.take_if(|_| after.name != before.name);
            hint.type_name.0 = editor.text(&hint.type_name);
            after.hints = Hints::of(NAME, &hint);
        }
        Ok(())
    }
}

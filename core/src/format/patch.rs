//! How a format keeps its hints true of a trace that is edited.
//!
//! Hints repeat types and values of the model, and hold texts of their own. Left alone, they would
//! no longer describe the trace, and would give away what the edit removed.

use crate::{
    diagnostics::Result,
    model::{Class, Field, Hints, Mark, Role, Stream, Trace},
};

/// Patches the hints of one trace.
///
/// Each `after` is what the edit made of `before`. It has the same hints, or none if the edit
/// [hides all texts](Editor::hides_texts).
pub trait Patcher: Send {
    /// The entries of the environment by which the format's readers know the tracer.
    fn tracer_entries(&self) -> &[&str] {
        &[]
    }

    /// Whether the format declares its classes before the events, so that all of them have to stay.
    fn declares_classes(&self) -> bool {
        false
    }

    /// Whether the names of its streams are numbers, which have to stay.
    fn numbers_streams(&self) -> bool {
        false
    }

    /// What the format needs of the fields of `class`.
    fn ties(&self, _class: &Class) -> Ties {
        Ties::default()
    }

    /// Called first, and once.
    fn trace(&mut self, _change: TraceChange<'_>, _editor: &mut dyn Editor) -> Result<()> {
        Ok(())
    }

    /// Called for each class, after [`Patcher::trace`].
    fn class(&mut self, _before: &Class, _after: &mut Class) -> Result<()> {
        Ok(())
    }

    /// Called for each stream, after [`Patcher::trace`].
    fn stream(&mut self, _before: &Stream, _after: &mut Stream, _editor: &mut dyn Editor) -> Result<()> {
        Ok(())
    }

    /// Called for each mark with hints, which it still has. `stream` is as it was before the edit.
    fn mark(&mut self, mark: &mut Mark, _stream: Option<&Stream>, editor: &mut dyn Editor) -> Result<()> {
        if editor.hides_texts() {
            mark.hints = Hints::default();
        }
        Ok(())
    }

    /// The edited trace's own metadata as text, if the format has any.
    fn metadata_text(&self) -> Option<Vec<u8>> {
        None
    }
}

/// What an edit made of a trace.
pub struct TraceChange<'a> {
    /// The trace as it was.
    pub before: &'a Trace,
    /// The trace as it is now.
    pub after: &'a mut Trace,
    /// Its classes so far, each before and after.
    pub classes: Vec<(&'a Class, &'a Class)>,
    /// How many streams it has so far.
    pub streams: usize,
    /// If folder names are hidden: one for this trace, which sorts as the trace does.
    pub folder: Option<String>,
}

/// Applies the edit to what only hints have.
pub trait Editor {
    /// Whether no text may stay.
    fn hides_texts(&self) -> bool;

    /// The pseudonym of `text` if texts are hidden, and else `text`.
    fn text(&mut self, text: &[u8]) -> Vec<u8>;

    /// The same for a unique id. A pseudonym has the form of a UUID.
    fn id(&mut self, id: &str) -> String;

    /// The same for all texts and blobs in a MessagePack value, other than keys.
    fn packed(&mut self, packed: &[u8]) -> Vec<u8>;

    /// Whether the value called `name` stays, which lies unread outside the events.
    fn keeps_unread(&mut self, name: &str) -> bool;

    /// Edits `fields`, as if they were a scope of some class. Returns a number for [`Editor::values`].
    fn scope(&mut self, role: Role, fields: &mut Vec<Field>, ties: &Ties) -> usize;

    /// Edits the values of the fields that were given to [`Editor::scope`].
    fn values(&mut self, scope: usize, values: &[u8]) -> Result<Vec<u8>>;
}

/// What a format needs of the fields of one class. Fields go by their paths, such as `fields.a.b`.
#[derive(Clone, Debug, Default)]
pub struct Ties {
    /// The fields that have to keep their values.
    pub needs: Vec<Need>,
    /// The texts that cannot be of any length.
    pub rooms: Vec<(String, Room)>,
}

/// A field that others depend on.
#[derive(Clone, Debug)]
pub struct Need {
    /// Its path.
    pub field: String,
    /// The field whose length or form it gives. With none, it gives the event's time.
    pub by: Option<String>,
}

/// How many characters a new text may have.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    /// As many as the old one has.
    AsBefore,
    /// So many.
    Characters(u64),
    /// Any number.
    Any,
}

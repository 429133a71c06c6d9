//! Says what the entries of one shape mean, and how they were laid out.

use tracebridge_core::model::{Bytes, Class, Fact, Hints, Phase};

use crate::{
    chrome::{
        NAME,
        hints::{KEY, Layout, Member},
    },
    shared::phases::state_phase,
    shared::sketch::{Item, Part, items, state_context},
};

/// The notes in a shape.
pub(super) mod note {
    /// Members that are no fields.
    pub const TIME: u8 = 0;
    pub const QUOTED_TIME: u8 = 1;
    pub const DURATION: u8 = 2;
    pub const QUOTED_DURATION: u8 = 3;
    pub const ARGUMENTS: u8 = 4;
    /// The next context is a text that holds a number.
    pub const NUMBER: u8 = 5;
    /// With the letter of `ph`, `s` or `bp`.
    pub const PHASE: u8 = 6;
    pub const SCOPE: u8 = 7;
    pub const BINDING: u8 = 8;
    /// That member is true.
    pub const FLOW_IN: u8 = 9;
    pub const FLOW_OUT: u8 = 10;
}

pub(super) fn describe(shape: &[u8], class: &mut Class) {
    class.hints = Hints::of(NAME, &layout(shape));
    let noted = |number| items(shape).find(|(item, _)| *item == Item::Note(number)).map(|(_, text)| text);
    let phase = noted(note::PHASE).map_or(0, |letter| letter[0]);
    state_context(class, Fact::Process, "pid");
    state_context(class, Fact::Key, KEY);
    // A counter belongs to its process, where its `id` tells it from others of its name.
    if phase == b'C' {
        state_context(class, Fact::Track, "id")
    } else {
        state_context(class, Fact::Thread, "tid")
    }
    if let Some(fact) =
        noted(note::FLOW_OUT).map(|_| Fact::Flow).or(noted(note::FLOW_IN).map(|_| Fact::FlowEnd))
    {
        state_context(class, fact, "bind_id");
    }
    state_phase(class, phase, noted(note::BINDING) == Some(b"e"));
    let semantics = class.semantics.get_or_insert_default();
    // Its numbers are not those of Linux: a GPU is often process 0.
    semantics.bare_metal = true;
    let keywords = [(note::PHASE, "context.ph"), (note::SCOPE, "context.s"), (note::BINDING, "context.bp")];
    semantics.keywords = keywords
        .iter()
        .filter(|(note, _)| noted(*note).is_some())
        .map(|(_, path)| (*path).to_owned())
        .collect();
    if phase == b'M' {
        semantics.phase = Phase::Declaration;
        semantics.facts.extend(match class.name.as_str() {
            "thread_name" => Some((Fact::ThreadName, "name".to_owned())),
            "process_name" => Some((Fact::ProcessName, "name".to_owned())),
            "process_labels" => Some((Fact::Track, "labels".to_owned())),
            _ => None,
        });
    }
}

fn layout(shape: &[u8]) -> Layout {
    let mut layout = Layout::default();
    let mut is_number = false;
    for (item, text) in items(shape) {
        if !matches!(item, Item::Note(_)) && str::from_utf8(text).is_err() {
            layout.misspelt.push(Bytes(text.to_vec()));
        }
        let name = String::from_utf8_lossy(text).into_owned();
        layout.members.extend(match item {
            Item::Name => Some(Member::Name),
            Item::Category => Some(Member::Category),
            Item::Note(note::TIME) => Some(Member::Time),
            Item::Note(note::QUOTED_TIME) => Some(Member::QuotedTime),
            Item::Note(note::DURATION) => Some(Member::Duration),
            Item::Note(note::QUOTED_DURATION) => Some(Member::QuotedDuration),
            Item::Note(note::ARGUMENTS) => Some(Member::Arguments),
            Item::Field(Part::Context, _) if is_number => Some(Member::Number(name)),
            Item::Field(Part::Context, _) => Some(Member::Context(name)),
            _ => None,
        });
        is_number = item == Item::Note(note::NUMBER);
    }
    layout
}

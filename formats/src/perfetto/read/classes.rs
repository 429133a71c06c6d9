//! Says what the events of one shape mean, and what kind of message they were.

use tracebridge_core::{
    model::{Class, Fact, Hints, Phase, Semantics, Type},
    values::PutValues,
};

use crate::{
    perfetto::{
        NAME,
        hints::{Form, field},
        layout::{event, ftrace, legacy, track},
        messages::Table,
        wire::{Fields, Malformed, Wire},
    },
    shared::{
        phases::state_phase,
        sketch::{Item, Kind, Part, Sketch, items, state_context},
        tracepoints::marker,
    },
};

/// The notes in a shape. The first six stand for a [`Form`], with its numbers.
pub(super) mod note {
    pub const TRACK_EVENT: u8 = 0;
    pub const TRACK: u8 = 1;
    pub const TASK: u8 = 2;
    pub const FTRACE: u8 = 3;
    pub const COMPACT: u8 = 4;
    pub const CARRIED: u8 = 5;
    /// A carried packet holds for the whole trace.
    pub const STANDING: u8 = 6;
    /// Of a legacy event: its phase, whether it binds to the enclosing slice, and the direction of its flow.
    pub const LEGACY: u8 = 7;
    /// The text of a `print` is a marker of this kind.
    pub const MARKER: u8 = 8;
}

/// Starts the sketch of an event that is never folded.
pub(super) fn start(sketch: &mut Sketch, note: u8, number: u32, name: &[u8]) {
    sketch.clear();
    sketch.add(Item::Note(note), &number.to_le_bytes());
    sketch.add(Item::Typed, b"");
    sketch.add(Item::Name, name);
}

/// Adds the fields of `message` that `table` has. The others go into the blob `unread`, but for those `skipped`.
pub(super) fn add_message(
    sketch: &mut Sketch,
    (part, unread): (Part, &str),
    (table, skipped): (Table, &[u32]),
    message: &[u8],
) -> Result<(), Malformed> {
    let mut others = Vec::new();
    let mut fields = Fields(message);
    while let Some(field) = fields.next()? {
        let known = table.iter().find(|(number, ..)| *number == field.number);
        match (known, field.value) {
            (Some(&(_, name, Kind::Text)), Wire::Bytes(text)) => {
                sketch.field(part, Kind::Text, name.as_bytes()).put_bytes(text);
            }
            (Some(&(_, name, Kind::Words)), _) => {
                let mut words = Vec::new();
                field.each_number(false, |word| words.push(word))?;
                // The elements of a list that is not packed follow each other.
                loop {
                    let mut ahead = fields;
                    let Some(next) = ahead.next()?.filter(|next| next.number == field.number) else { break };
                    next.each_number(false, |word| words.push(word))?;
                    fields = ahead;
                }
                add_words(sketch, part, name, &words);
            }
            (Some(&(_, name, kind)), Wire::Number(number)) if kind != Kind::Text => {
                sketch.field(part, kind, name.as_bytes()).put_word(narrowed(kind, number));
            }
            _ if skipped.contains(&field.number) => {}
            _ => others.extend_from_slice(field.raw),
        }
    }
    add_unread(sketch, part, unread, &others);
    Ok(())
}

/// The word of the model for a number of this kind.
pub(super) fn narrowed(kind: Kind, number: u64) -> u64 {
    match kind {
        Kind::Bool => u64::from(number != 0),
        Kind::Signed32 => i64::from(number as i32) as u64,
        Kind::Unsigned32 => u64::from(number as u32),
        _ => number,
    }
}

#[inline]
pub(super) fn add_words(sketch: &mut Sketch, part: Part, name: &str, words: &[u64]) {
    if !words.is_empty() {
        let out = sketch.field(part, Kind::Words, name.as_bytes());
        out.put_word(words.len() as u64);
        words.iter().for_each(|&word| out.put_word(word));
    }
}

#[inline]
pub(super) fn add_unread(sketch: &mut Sketch, part: Part, name: &str, bytes: &[u8]) {
    if !bytes.is_empty() {
        sketch.field(part, Kind::Blob, name.as_bytes()).put_bytes(bytes);
    }
}

/// Adds a context if it has a value.
#[inline(always)]
pub(super) fn add_context(sketch: &mut Sketch, kind: Kind, name: &str, word: Option<u64>) {
    if let Some(word) = word {
        sketch.field(Part::Context, kind, name.as_bytes()).put_word(word);
    }
}

pub(super) fn describe(shape: &[u8], class: &mut Class) {
    let noted = |number| items(shape).find(|(item, _)| *item == Item::Note(number)).map(|(_, text)| text);
    let number = |note| noted(note).and_then(|bytes| bytes.try_into().ok()).map(u32::from_le_bytes);
    let form = (noted(note::TRACK_EVENT).map(|ty| Form::TrackEvent(ty[0], noted(note::LEGACY).is_some())))
        .or(number(note::TRACK).map(Form::Track))
        .or(number(note::TASK).map(Form::Task))
        .or(number(note::FTRACE).map(Form::Ftrace))
        .or(number(note::COMPACT).map(Form::Compact))
        .unwrap_or(Form::Carried);
    class.hints = Hints::of(NAME, &form);
    match form {
        Form::TrackEvent(ty, _) => describe_event(class, ty.into(), noted(note::LEGACY)),
        Form::Track(track::THREAD) => {
            declare(
                class,
                &[(Fact::Process, "pid"), (Fact::Thread, "tid"), (Fact::ThreadName, "thread_name")],
            );
        }
        Form::Track(track::PROCESS) => declare(
            class,
            &[(Fact::Process, "pid"), (Fact::ProcessName, "process_name"), (Fact::Track, "process_labels")],
        ),
        Form::Task(1) => declare(class, &[(Fact::Process, "pid"), (Fact::ProcessName, "cmdline")]),
        Form::Task(_) => {
            declare(class, &[(Fact::Process, "tgid"), (Fact::Thread, "tid"), (Fact::ThreadName, "name")])
        }
        Form::Track(_) => declare(class, &[]),
        Form::Carried if noted(note::STANDING).is_some() => declare(class, &[]),
        Form::Carried => class.semantics.get_or_insert_default().phase = Phase::Opaque,
        Form::Ftrace(ftrace::SWITCH) | Form::Compact(ftrace::SWITCH) => describe_switch(class),
        Form::Ftrace(ftrace::CPU_FREQUENCY) => {
            state(
                class,
                Phase::Counter,
                &[(Fact::Cpu, "cpu_id"), (Fact::Value, "state"), (Fact::Track, "cpu_id")],
            );
            class.semantics.get_or_insert_default().on_cpu = true;
        }
        // The profiles know the kernel's other events, wherever they come from.
        Form::Ftrace(_) | Form::Compact(_) => {}
    }
    if let Some(&[kind]) = noted(note::MARKER) {
        marker::Kind::ALL[usize::from(kind)].extend(class);
    }
    let blobs = class.fields().filter(|(_, field)| field.ty == Type::Blob);
    let unread: Vec<_> = blobs.map(|(role, field)| Semantics::path(role, &field.name)).collect();
    if !unread.is_empty() {
        class.semantics.get_or_insert_default().unread = unread;
    }
}

fn declare(class: &mut Class, facts: &[(Fact, &str)]) {
    state(class, Phase::Declaration, facts);
}

/// A cut has to know its switches without a profile, to start each CPU with its thread.
fn describe_switch(class: &mut Class) {
    let facts = [
        (Fact::Previous, "prev_pid"),
        (Fact::PreviousName, "prev_comm"),
        (Fact::PreviousPriority, "prev_prio"),
        (Fact::PreviousState, "prev_state"),
        (Fact::Task, "next_pid"),
        (Fact::TaskName, "next_comm"),
        (Fact::TaskPriority, "next_prio"),
    ];
    state(class, Phase::Switch, &facts);
    state_context(class, Fact::Cpu, field::CPU);
    state_context(class, Fact::Thread, field::TID);
}

fn state(class: &mut Class, phase: Phase, facts: &[(Fact, &str)]) {
    let semantics = class.semantics.get_or_insert_default();
    semantics.phase = phase;
    semantics.facts.extend(facts.iter().map(|&(fact, path)| (fact, path.to_owned())));
}

fn describe_event(class: &mut Class, ty: u64, of_legacy: Option<&[u8]>) {
    state_context(class, Fact::Process, field::PID);
    state_context(class, Fact::Thread, field::TID);
    state_context(class, Fact::Flow, field::FLOWS);
    state_context(class, Fact::FlowEnd, field::ENDING_FLOWS);
    // The uuid of a thread's own track is hidden, and is no key.
    let is_shown = |name: &str| {
        class.fields().any(|(role, it)| role == tracebridge_core::model::Role::Stream && it.name == name)
    };
    if is_shown(field::TRACK_UUID) {
        state_context(class, Fact::Key, field::TRACK_UUID);
    }
    state_context(class, Fact::Key, field::KEY);
    state_context(class, Fact::Track, field::TRACK);
    let riding = class.fields().filter_map(|(_, own)| own.name.strip_prefix(field::COUNTER_TRACK));
    let series = riding.map(|name| format!("context.{name}")).collect();
    let semantics = class.semantics.get_or_insert_default();
    semantics.series = series;
    semantics.keywords.push(format!("context.{}", field::TYPE));
    match (ty, of_legacy) {
        (event::BEGIN, _) => semantics.phase = Phase::Begin,
        (event::END, _) => semantics.phase = Phase::End,
        (event::COUNTER, _) => {
            semantics.phase = Phase::Counter;
            semantics.facts.insert(Fact::Value, field::VALUE.to_owned());
        }
        (0, Some(&[phase, binds, _])) => state_phase(class, phase, binds != 0),
        _ => {}
    }
    if let Some(&[.., direction @ 1..=3]) = of_legacy {
        state_context(
            class,
            if direction == legacy::FLOW_IN { Fact::FlowEnd } else { Fact::Flow },
            "bind_id",
        );
    }
}

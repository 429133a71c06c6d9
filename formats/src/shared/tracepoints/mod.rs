//! What the Linux kernel's own traces have in common. Specified in `spec/tracepoints.md`.
//!
//! The kernel gives each event a text [`description`]. That is compiled once into a [`decoder`], which
//! names addresses by the [`tables`] that the file holds.

pub(crate) mod bytes;
pub(crate) mod clock;
pub(crate) mod decoder;
mod description;
pub(crate) mod marker;
pub(crate) mod metadata;
mod printf;
mod tables;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;

use std::{ops::Range, sync::Arc};

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Error, ErrorKind, Limit, Limits, Result, codes,
    model::{
        Base, Class, ClassId, EnvValue, Field, Integer, Mark, MarkKind, Role, Schema, Scope, StreamId, Trace,
        Type,
    },
};

/// An unsigned integer that is shown in hexadecimal, as addresses are.
pub(crate) fn hex(bits: u8) -> Type {
    let mut integer = Integer::new(bits, false);
    integer.base = Base::Hex;
    Type::Integer(integer)
}

/// A field for the number of a CPU, process or thread. -1 is unknown.
pub(crate) fn id_field(name: &str) -> Field {
    Field::new(name, Type::signed(32))
}

/// A class whose events have the `context` of their stream before their `payload`.
pub(crate) fn class(name: &str, context: Vec<Field>, payload: Vec<Field>) -> Class {
    let mut class = Class::new(name, payload);
    class.scopes.insert(0, Scope::new(Role::Stream, context));
    class
}

/// Adds `class` to `schema`, within the limit on classes.
pub(crate) fn add_class(schema: &mut Arc<Schema>, class: Class, limits: &Limits) -> Result<ClassId> {
    limits.check(Limit::Classes, schema.classes().len() as u64 + 1, "the number of kinds of event")?;
    Ok(Arc::make_mut(schema).add_class(class))
}

/// The trace that `format` reads, which `tracer` recorded. Profiles go by the tracer's name.
pub(crate) fn trace(format: &str, tracer: &str, facts: Vec<(&str, EnvValue)>) -> Trace {
    let own = [("tracer_name", tracer), ("domain", "kernel")];
    let own = own.map(|(key, value)| (key, EnvValue::Text(value.to_owned())));
    let mut trace = Trace::new(format);
    trace.environment = own.into_iter().chain(facts).map(|(key, value)| (key.to_owned(), value)).collect();
    trace
}

/// What can stay of the entry `name` if `tracer` recorded `trace`: only fixed words, and the kernel's series.
///
/// Profiles go by the tracer and the machine, and viewers need the series to tell the states of tasks.
pub(crate) fn harmless_entry(tracer: &str, trace: &Trace, name: &str) -> Option<String> {
    let text = |key| trace.env(key).map(ToString::to_string);
    if text("tracer_name")? != tracer || text("domain")? != "kernel" {
        return None;
    }
    let value = text(name)?;
    match (name, value.as_str()) {
        ("tracer_name" | "domain", _) | ("machine", "x86_64" | "aarch64") => Some(value),
        ("kernel_release" | "release", release) => {
            let (major, rest) = release.split_once('.')?;
            let minor = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
            Some(format!("{}.{}.x", major.parse::<u8>().ok()?, minor.parse::<u8>().ok()?))
        }
        _ => None,
    }
}

/// The name of the stream of a CPU, in a buffer that has a name unless it is the main one.
pub(crate) fn stream_name(instance: &str, cpu: i32) -> String {
    let cpu = if cpu < 0 { String::new() } else { format!("cpu{cpu}") };
    let separator = if instance.is_empty() || cpu.is_empty() { "" } else { "/" };
    format!("{instance}{separator}{cpu}")
}

/// The mark for events that the kernel dropped.
pub(crate) fn loss(stream: Option<StreamId>, count: Option<u64>) -> Mark {
    let mut mark = Mark::new(MarkKind::LostEvents, stream);
    mark.count = count;
    mark
}

/// The fault of a file that has another recording in the bytes `rest`, as `cat` leaves it.
pub(crate) fn second_recording(rest: Range<u64>) -> Error {
    Error::invalid(codes::TRAILING_BYTES, "a second recording follows the first, and is not read")
        .remedy("split the file at this byte, and name both parts as inputs")
        .at_byte(rest.start)
        .skipping(rest.end - rest.start, 0)
}

/// Gives a remedy to a fault of a file's header that has none.
pub(crate) fn beyond_salvage(error: Error) -> Error {
    match error.finding().remedy {
        None if error.kind() == ErrorKind::Invalid => {
            error.remedy("without the header not even --salvage can read an event, so look for another copy")
        }
        _ => error,
    }
}

/// The names of threads, by their ids.
#[derive(Default)]
pub(crate) struct TaskNames(FxHashMap<i32, Name>);

/// The kernel keeps at most 15 bytes of a name. Some tools add a little.
#[derive(Clone, Copy)]
struct Name {
    bytes: [u8; 31],
    length: u8,
}

impl TaskNames {
    /// With more names, the half that was used up first is forgotten. Linux hands out ids in rising order.
    const MOST: usize = 1 << 19;

    /// Empty if it is unknown.
    #[inline]
    pub(crate) fn get(&self, tid: i32) -> &[u8] {
        self.0.get(&tid).map_or(&[], |name| &name.bytes[..usize::from(name.length)])
    }

    pub(crate) fn set(&mut self, tid: i32, text: &[u8]) {
        let mut name = Name { bytes: [0; 31], length: text.len().min(31) as u8 };
        name.bytes[..usize::from(name.length)].copy_from_slice(&text[..usize::from(name.length)]);
        self.insert(tid, name);
    }

    /// Gives `child` the name of `parent`.
    pub(crate) fn inherit(&mut self, child: i32, parent: i32) {
        match self.0.get(&parent) {
            Some(&name) => self.insert(child, name),
            None => _ = self.0.remove(&child),
        }
    }

    fn insert(&mut self, tid: i32, name: Name) {
        if self.0.len() >= Self::MOST {
            let mut ids: Vec<_> = self.0.keys().copied().collect();
            let middle = *ids.select_nth_unstable(Self::MOST / 2).1;
            self.0.retain(|&id, _| id >= middle || id == 0);
        }
        self.0.insert(tid, name);
    }
}

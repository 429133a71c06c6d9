//! What processes and threads are called.

use std::borrow::Cow;

use tracebridge_core::{
    Facts,
    model::{Schema, StreamId, TraceId},
};

use super::places::{Group, Place};

const LONGEST_NAME: usize = 256;

/// `has_id` says whether the viewer is given the thread's real number.
pub(super) fn place_name(place: Place, given: &[u8], schema: &Schema, has_id: bool) -> String {
    match place {
        Place::Thread { tid, .. } => numbered(given, "thread", tid, has_id),
        Place::Cpu(_, cpu) => format!("CPU {cpu} events"),
        Place::Running(_, cpu) => format!("CPU {cpu}"),
        Place::Losses(_) => "Losses".to_owned(),
        _ if !given.is_empty() => text(given).into_owned(),
        Place::Stream(stream) | Place::Substream(stream, 0) => stream_name(schema, stream),
        Place::Substream(_, id) if id > u32::MAX.into() => format!("substream {id:#x}"),
        Place::Substream(_, id) => format!("substream #{id}"),
        Place::Track { key, .. } => format!("track #{key}"),
    }
}

pub(super) fn group_name(group: Group, given: &[u8], schema: &Schema, has_id: bool) -> String {
    match group {
        // The ranks of one run have the same names, and often the same numbers.
        Group::Process(host, pid) => match schema.label_of(host).filter(|_| schema.is_timeline(host)) {
            Some(trace) => format!("{trace}: {}", numbered(given, "process", pid, has_id)),
            None => numbered(given, "process", pid, has_id),
        },
        Group::Cpus(host) => format!("CPUs of {}", trace_name(schema, host, &["hostname", "host"])),
        Group::Stream(stream) => stream_name(schema, stream),
        Group::Trace(trace) => trace_name(schema, trace, &["procname"]),
    }
}

/// A name that tells the real number, unless the viewer is given that.
fn numbered(name: &[u8], noun: &str, id: u64, viewer_has_id: bool) -> String {
    if Facts::is_made_up(id) && !name.is_empty() {
        return text(name).into_owned();
    }
    // So large a number is an address.
    let id = if id >= 1 << 24 { format!("{id:#x}") } else { id.to_string() };
    match (text(name), viewer_has_id) {
        (name, true) if name.is_empty() => noun.to_owned(),
        (name, false) if name.is_empty() => format!("{noun} {id}"),
        (name, true) => name.into_owned(),
        (name, false) => format!("{name} ({id})"),
    }
}

pub(super) fn stream_name(schema: &Schema, stream: StreamId) -> String {
    match schema[stream].name.as_str() {
        "" => "events".to_owned(),
        name if name.bytes().all(|byte| byte.is_ascii_digit()) => format!("stream #{name}"),
        name => name.to_owned(),
    }
}

/// The first of the environment's `keys` that a trace has, or any other name for it.
fn trace_name(schema: &Schema, id: TraceId, keys: &[&str]) -> String {
    let Some(trace) = schema.traces().get(id.index()) else { return "trace".to_owned() };
    let env = |key: &&str| trace.env(key).map(ToString::to_string);
    let names = keys.iter().filter_map(env).chain(trace.name.clone()).chain([trace.path.clone()]);
    names.chain(env(&"hostname")).find(|name| !name.is_empty()).unwrap_or_else(|| "trace".to_owned())
}

/// As much of a thread's name as is kept.
#[inline]
pub(super) fn clipped(name: &[u8]) -> &[u8] {
    &name[..name.len().min(LONGEST_NAME)]
}

/// A thread's name as text. Kernels pad it with NUL.
pub(super) fn text(name: &[u8]) -> Cow<'_, str> {
    String::from_utf8_lossy(name.split(|&byte| byte == 0).next().unwrap_or(name))
}

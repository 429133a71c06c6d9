//! Reads the lines of a file that declares its schema: additions to it, marks and typed events.

use std::{borrow::Cow, sync::Arc};

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use tracebridge_core::{
    Error, Head, Limit, Limits, Result, codes,
    json::{self, Reader},
    model::{Class, ClassId, Clock, ClockId, Field, Mark, Schema, Stream, StreamId, Trace, TraceId},
};

use super::layout::{GROUPS, Item, Kind, groups};

/// The levels of JSON that a line of the schema may have under any limit.
const ALWAYS_ALLOWED_DEPTH: u64 = 400;

/// What a line turned out to be.
pub(super) enum Line {
    /// Its values have been appended.
    Event(Head),
    Other(Kind),
    /// An event without a class, whose types have to be inferred.
    Plain,
}

/// What the file's ids stand for. They are the schema's own, unless salvage skipped a line.
#[derive(Default)]
pub(super) struct Declarations {
    traces: FxHashMap<u32, TraceId>,
    clocks: FxHashMap<u32, ClockId>,
    streams: FxHashMap<u32, StreamId>,
    classes: FxHashMap<u32, (ClassId, [Vec<Field>; 3])>,
    bytes: u64,
}

impl Declarations {
    /// Adds to `schema` what a line of this kind declares.
    pub fn add(
        &mut self,
        kind: Kind,
        line: (&[u8], u64),
        schema: &mut Arc<Schema>,
        limits: &Limits,
    ) -> Result<()> {
        self.bytes += line.0.len() as u64;
        limits.check(Limit::MetadataSize, self.bytes, "the size of the schema")?;
        match kind {
            Kind::Trace => {
                let (id, trace) = new_item::<Trace, _>(line, &self.traces, limits)?;
                self.traces.insert(id, Arc::make_mut(schema).add_trace(trace));
            }
            Kind::Clock => {
                let (id, clock) = new_item::<Clock, _>(line, &self.clocks, limits)?;
                self.clocks.insert(id, Arc::make_mut(schema).add_clock(clock));
            }
            Kind::Stream => {
                let (id, mut stream) = new_item::<Stream, _>(line, &self.streams, limits)?;
                stream.trace = *known(&self.traces, stream.trace.0, "trace")?;
                stream.clock =
                    stream.clock.map(|clock| known(&self.clocks, clock.0, "clock")).transpose()?.copied();
                schema.check_stream(&stream, limits)?;
                self.streams.insert(id, Arc::make_mut(schema).add_stream(stream));
            }
            _ => {
                let (id, mut class) = new_item::<Class, _>(line, &self.classes, limits)?;
                class.trace = *known(&self.traces, class.trace.0, "trace")?;
                schema.check_class(&class, limits)?;
                let groups = groups(&class);
                self.classes.insert(id, (Arc::make_mut(schema).add_class(class), groups));
            }
        }
        Ok(())
    }

    pub fn mark(&self, line: (&[u8], u64), limits: &Limits) -> Result<Mark> {
        let mut mark = deserialize::<Item<Mark>>(line, limits)?.value;
        mark.stream =
            mark.stream.map(|stream| known(&self.streams, stream.0, "stream")).transpose()?.copied();
        Ok(mark)
    }

    /// Reads a line as far as it is an event. After damage, an event whose class or stream is not
    /// known counts as plain, because its own line is intact.
    pub fn read(
        &self,
        mut reader: Reader<'_>,
        schema: &Schema,
        values: &mut Vec<u8>,
        damaged: bool,
    ) -> Result<Line> {
        let (start, mut found) = (reader, Members::default());
        reader.members(|reader, key| found.take(self, reader, &key, values))?;
        reader.end()?;
        let Some((class_id, at_class)) = found.class else {
            return Ok(found.kind.map_or(Line::Plain, Line::Other));
        };
        let (stream_id, at_stream) = found.stream.unwrap_or((0, start));
        let ids = known(&self.classes, class_id, "class").map_err(|error| at_class.locate(error)).and_then(
            |class| {
                Ok((
                    class,
                    *known(&self.streams, stream_id, "stream").map_err(|error| at_stream.locate(error))?,
                ))
            },
        );
        let ((class, groups), stream) = match ids {
            Err(_) if damaged => return Ok(Line::Plain),
            ids => ids?,
        };
        if let Some((key, reader)) = found.stray {
            let cause = format!("an event with a `class_id` cannot have the key `{key}`");
            return Err(reader.locate(bad_event(cause).remedy(UNTYPE)));
        }
        for (index, fields) in groups.iter().enumerate().skip(found.groups_done) {
            match found.groups[index] {
                Some(mut reader) => reader.fields(fields, values)?,
                None if fields.is_empty() => {}
                None => return Err(start.locate(bad_event(format!("the event has no `{}`", GROUPS[index])))),
            }
        }
        check_name(found.name, &schema[*class].name)?;
        check_name(found.stream_name, &schema[stream].name)?;
        Ok(Line::Event(Head::new(*class, stream, raw_time(found.time)?).until(raw_time(found.end)?)))
    }
}

const UNTYPE: &str = "remove its `class_id` to have its types inferred";

/// The members of a line, mostly as bookmarks, since keys may come in any order.
#[derive(Default)]
struct Members<'a> {
    kind: Option<Kind>,
    class: Option<(u32, Reader<'a>)>,
    stream: Option<(u32, Reader<'a>)>,
    time: Option<Reader<'a>>,
    end: Option<Reader<'a>>,
    name: Option<Reader<'a>>,
    stream_name: Option<Reader<'a>>,
    groups: [Option<Reader<'a>>; 3],
    /// How many groups came after the class and in order, and so were read at once.
    groups_done: usize,
    stray: Option<(String, Reader<'a>)>,
}

impl<'a> Members<'a> {
    fn take(
        &mut self,
        known: &Declarations,
        reader: &mut Reader<'a>,
        key: &[u8],
        values: &mut Vec<u8>,
    ) -> Result<()> {
        let here = *reader;
        if let Some(index) = GROUPS.iter().position(|group| group.as_bytes() == key) {
            let groups = self.class.and_then(|(id, _)| known.classes.get(&id)).map(|(_, groups)| groups);
            let is_next = |groups: &&[Vec<Field>; 3]| {
                let is_absent = |earlier: usize| groups[earlier].is_empty() && self.groups[earlier].is_none();
                self.groups_done <= index && (self.groups_done..index).all(is_absent)
            };
            if let Some(groups) = groups.filter(is_next) {
                self.groups_done = index + 1;
                return reader.fields(&groups[index], values);
            }
            self.groups[index] = Some(here);
            return reader.skip().map(drop);
        }
        let text = reader.skip()?;
        match key {
            b"time" => self.time = Some(here),
            b"end" => self.end = Some(here),
            b"ns" => {}
            b"name" => self.name = Some(here),
            b"stream" => self.stream_name = Some(here),
            b"stream_id" => self.stream = Some((id(here)?, here)),
            b"class_id" if self.class.is_none() => self.class = Some((id(here)?, here)),
            _ => {
                self.kind = if key == b"kind" { serde_json::from_slice(text).ok() } else { self.kind };
                self.stray.get_or_insert_with(|| (String::from_utf8_lossy(key).into_owned(), here));
            }
        }
        Ok(())
    }
}

fn id(reader: Reader<'_>) -> Result<u32> {
    { reader }.integer().and_then(|id| id.try_into().ok()).ok_or_else(|| reader.expected("an id"))
}

fn raw_time(reader: Option<Reader<'_>>) -> Result<Option<u64>> {
    let Some(reader) = reader.filter(|&reader| !{ reader }.eat(b"null")) else { return Ok(None) };
    let raw = { reader }.integer().and_then(|raw| u64::try_from(raw).ok());
    raw.map(Some).ok_or_else(|| reader.expected("a raw clock value, which is a whole number from 0"))
}

/// The names on a line repeat what its ids say. An edit to one must not be dropped unseen.
fn check_name(reader: Option<Reader<'_>>, declared: &str) -> Result<()> {
    match reader {
        Some(reader) if { reader }.string()? != Cow::Borrowed(declared.as_bytes()) => {
            Err(reader.expected(&format!("the declared name `{declared}`")).remedy(UNTYPE))
        }
        _ => Ok(()),
    }
}

pub(super) fn bad_schema(cause: String) -> Error {
    Error::invalid(codes::BAD_METADATA, cause)
}

fn bad_event(cause: String) -> Error {
    Error::invalid(codes::BAD_EVENT, cause)
}

fn known<'a, T>(table: &'a FxHashMap<u32, T>, id: u32, what: &str) -> Result<&'a T> {
    table.get(&id).ok_or_else(|| bad_schema(format!("no earlier line declares {what} {id}")))
}

fn new_item<T: DeserializeOwned, V>(
    line: (&[u8], u64),
    table: &FxHashMap<u32, V>,
    limits: &Limits,
) -> Result<(u32, T)> {
    let item = deserialize::<Item<T>>(line, limits)?;
    match item.id {
        Some(id) if table.contains_key(&id) => Err(bad_schema(format!("the id {id} is declared twice"))),
        Some(id) => Ok((id, item.value)),
        None => Err(bad_schema("the line has no `id`".to_owned())),
    }
}

/// Reads the text of a line, which has this number, by serde.
pub(super) fn deserialize<T: DeserializeOwned>((text, number): (&[u8], u64), limits: &Limits) -> Result<T> {
    let depth = json::depth(text);
    if depth > ALWAYS_ALLOWED_DEPTH {
        json::check_type_depth(depth, limits, "the depth of a type")?;
    }
    let mut deserializer = serde_json::Deserializer::from_slice(text.trim_ascii_end());
    deserializer.disable_recursion_limit();
    T::deserialize(&mut deserializer).and_then(|value| deserializer.end().map(|()| value)).map_err(|error| {
        let message = error.to_string();
        let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
        bad_schema(cause.to_owned()).at_line(number, error.column().max(1) as u64)
    })
}

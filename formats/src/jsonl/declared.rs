//! Reads the lines of a file that declares its schema: additions to it, marks and typed events.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use tracebridge_core::{
    Error, Head, Limit, Limits, Result, codes,
    json::{self, Bookmark, KnownFields, Reader},
    model::{Class, ClassId, Clock, ClockId, Mark, Schema, Stream, StreamId, Trace, TraceId},
    short::{self, Fragment},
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
#[derive(Clone, Default)]
pub(super) struct Declarations {
    traces: FxHashMap<u32, TraceId>,
    clocks: FxHashMap<u32, ClockId>,
    streams: FxHashMap<u32, StreamId>,
    classes: FxHashMap<u32, (ClassId, Arc<[KnownFields; 3]>)>,
    bytes: u64,
    keys: SpelledKeys,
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
                let groups = groups(&class).map(|fields| KnownFields::new(&fields));
                self.classes.insert(id, (Arc::make_mut(schema).add_class(class), Arc::new(groups)));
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
        let start = reader;
        let mut found = Members::default();
        reader.object(
            #[inline(always)]
            |reader| found.take(self, reader, values),
        )?;
        reader.end()?;
        let Some((class_id, at_class)) = found.class else {
            return Ok(found.kind.map_or(Line::Plain, Line::Other));
        };
        let (stream_id, at_stream) = found.stream.unwrap_or((0, start.bookmark()));
        let class = known(&self.classes, class_id, "class").map_err(|error| start.at(at_class).locate(error));
        let stream =
            known(&self.streams, stream_id, "stream").map_err(|error| start.at(at_stream).locate(error));
        if damaged && (class.is_err() || stream.is_err()) {
            return Ok(Line::Plain);
        }
        let ((class, groups), &stream) = (class?, stream?);
        if let Some((key, place)) = found.stray {
            let cause = format!("an event with a `class_id` cannot have the key `{key}`");
            return Err(start.at(place).locate(bad_event(cause).remedy(UNTYPE)));
        }
        for (index, fields) in groups.iter().enumerate().skip(found.groups_done) {
            match found.groups[index] {
                Some(place) => start.at(place).known_fields(fields, values)?,
                None if fields.is_empty() => {}
                None => return Err(start.locate(bad_event(format!("the event has no `{}`", GROUPS[index])))),
            }
        }
        check_name(&start, found.name, &schema[*class].name)?;
        check_name(&start, found.stream_name, &schema[stream].name)?;
        let time = raw_time(&start, found.time)?;
        Ok(Line::Event(Head::new(*class, stream, time).until(raw_time(&start, found.end)?)))
    }
}

const UNTYPE: &str = "remove its `class_id` to have its types inferred";

/// A key of an event's line.
#[derive(Clone, Copy)]
enum Key {
    Time,
    Nanos,
    End,
    Stream,
    StreamId,
    Name,
    ClassId,
    /// With its position in [`GROUPS`].
    Group(usize),
}

/// In the order in which we write them.
const KEYS: [(&str, Key); 10] = [
    ("time", Key::Time),
    ("ns", Key::Nanos),
    ("end", Key::End),
    ("stream", Key::Stream),
    ("stream_id", Key::StreamId),
    ("name", Key::Name),
    ("class_id", Key::ClassId),
    (GROUPS[0], Key::Group(0)),
    (GROUPS[1], Key::Group(1)),
    (GROUPS[2], Key::Group(2)),
];

#[derive(Clone)]
struct SpelledKeys([Fragment; KEYS.len()]);

impl Default for SpelledKeys {
    fn default() -> Self {
        Self(KEYS.map(|(name, _)| json::spell_key(name)))
    }
}

/// The members of a line, mostly as bookmarks, since keys may come in any order.
#[derive(Default)]
struct Members {
    kind: Option<Kind>,
    class: Option<(u32, Bookmark)>,
    stream: Option<(u32, Bookmark)>,
    time: Option<Bookmark>,
    end: Option<Bookmark>,
    name: Option<Bookmark>,
    stream_name: Option<Bookmark>,
    groups: [Option<Bookmark>; 3],
    /// How many groups came after the class and in order, and so were read at once.
    groups_done: usize,
    stray: Option<(String, Bookmark)>,
    /// The position in [`KEYS`] after that of the latest key.
    next_key: usize,
}

impl Members {
    /// Reads the next member.
    #[inline(always)]
    fn take(&mut self, known: &Declarations, reader: &mut Reader<'_>, values: &mut Vec<u8>) -> Result<()> {
        let mut position = self.next_key;
        while position < KEYS.len() && !reader.eat_key(&known.keys.0[position]) {
            position += 1;
        }
        if position == KEYS.len() {
            let name = reader.key()?;
            match KEYS.iter().position(|(known, _)| *known.as_bytes() == *name) {
                Some(found) => position = found,
                None => return self.take_stray(reader, &name),
            }
        }
        self.next_key = position + 1;
        let here = reader.bookmark();
        match KEYS[position] {
            (_, Key::Group(index)) => return self.take_group(known, reader, index, values),
            (_, Key::Time) => self.time = Some(here),
            (_, Key::Nanos) => {}
            (_, Key::End) => self.end = Some(here),
            (_, Key::Stream) => self.stream_name = Some(here),
            (_, Key::Name) => self.name = Some(here),
            (_, Key::StreamId) => return id(reader).map(|id| self.stream = Some((id, here))),
            (name, Key::ClassId) if self.class.is_some() => return self.take_stray(reader, name.as_bytes()),
            (_, Key::ClassId) => return id(reader).map(|id| self.class = Some((id, here))),
        }
        reader.skip().map(drop)
    }

    #[inline(always)]
    fn take_group(
        &mut self,
        known: &Declarations,
        reader: &mut Reader<'_>,
        index: usize,
        values: &mut Vec<u8>,
    ) -> Result<()> {
        let groups = self.class.and_then(|(id, _)| known.classes.get(&id)).map(|(_, groups)| &**groups);
        let is_next = |groups: &&[KnownFields; 3]| {
            let is_absent = |earlier: usize| groups[earlier].is_empty() && self.groups[earlier].is_none();
            self.groups_done <= index && (self.groups_done..index).all(is_absent)
        };
        if let Some(groups) = groups.filter(is_next) {
            self.groups_done = index + 1;
            return reader.known_fields(&groups[index], values);
        }
        self.groups[index] = Some(reader.bookmark());
        reader.skip().map(drop)
    }

    fn take_stray(&mut self, reader: &mut Reader<'_>, key: &[u8]) -> Result<()> {
        let here = reader.bookmark();
        let text = reader.skip()?;
        if key == b"kind" {
            self.kind = serde_json::from_slice(text).ok();
        }
        self.stray.get_or_insert_with(|| (String::from_utf8_lossy(key).into_owned(), here));
        Ok(())
    }
}

#[inline(always)]
fn id(reader: &mut Reader<'_>) -> Result<u32> {
    let start = reader.bookmark();
    reader.integer().and_then(|id| id.try_into().ok()).ok_or_else(|| reader.at(start).expected("an id"))
}

#[inline(always)]
fn raw_time(line: &Reader<'_>, place: Option<Bookmark>) -> Result<Option<u64>> {
    let Some(place) = place.filter(|&place| !line.at(place).eat(b"null")) else { return Ok(None) };
    let raw = line.at(place).integer().and_then(|raw| u64::try_from(raw).ok());
    raw.map(Some).ok_or_else(|| line.at(place).expected("a raw clock value, which is a whole number from 0"))
}

/// The names on a line repeat what its ids say. An edit to one must not be dropped unseen.
#[inline(always)]
fn check_name(line: &Reader<'_>, place: Option<Bookmark>, declared: &str) -> Result<()> {
    match place {
        Some(place) if !short::same(&line.at(place).string()?, declared.as_bytes()) => {
            Err(line.at(place).expected(&format!("the declared name `{declared}`")).remedy(UNTYPE))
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

#[inline(always)]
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

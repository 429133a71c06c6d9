//! Small traces written as JSON, and a canvas that lists what it is told.

mod pairs;
mod view;

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::{Arc, Mutex},
};

use serde_json::Value;
use tracebridge_core::{
    Batch, Head, Limits, Options, Output, Result, Sink, WriteContext,
    json::{Style, parse_value, put_value},
    model::{Class, ClassId, Clock, Field, Role, Schema, Scope, Stream, StreamId, Trace, Type},
    values::Cursor,
};

use super::*;

/// A trace with one clock, and the streams `a` and `b`.
pub(crate) struct Sketch {
    pub schema: Schema,
    pub batch: Batch,
    /// The stream of the events that follow.
    pub stream: StreamId,
    classes: HashMap<Class, ClassId>,
}

impl Sketch {
    pub fn new() -> Self {
        Self::with_clock(Clock::new("", None))
    }

    pub fn with_clock(clock: Clock) -> Self {
        let mut schema = Schema::default();
        schema.add_trace(Trace::default());
        let clock = Some(schema.add_clock(clock));
        for name in ["a", "b"] {
            schema.add_stream(Stream::new(name, clock));
        }
        Self { schema, batch: Batch::default(), stream: StreamId(0), classes: HashMap::new() }
    }

    /// Adds an instant. `fields` is a JSON object without its braces, or two with `|` between
    /// them: the context and the payload.
    pub fn at(&mut self, time: u64, name: &str, fields: &str) -> &mut Self {
        self.timed(Some(time), None, name, fields)
    }

    pub fn timed(&mut self, time: Option<u64>, end: Option<u64>, name: &str, fields: &str) -> &mut Self {
        let (context, payload) = fields.split_once('|').unwrap_or(("", fields));
        let [context, payload] = [context, payload].map(|members| format!("{{{members}}}"));
        let fields_of = |text: &str| members(&serde_json::from_str(text).unwrap());
        let mut class = Class::new(name, fields_of(&payload));
        class.scopes.insert(0, Scope::new(Role::Stream, fields_of(&context)));
        self.typed(time, end, class, &[&context, &payload])
    }

    /// Adds an event from a JSON object for each scope of `class`.
    pub fn typed(&mut self, time: Option<u64>, end: Option<u64>, class: Class, scopes: &[&str]) -> &mut Self {
        for (scope, text) in class.scopes.iter().zip(scopes) {
            let ty = Type::Struct(scope.fields.clone());
            parse_value(text.as_bytes(), &ty, self.batch.values_mut(), &Limits::default()).unwrap();
        }
        let id = *self.classes.entry(class).or_insert_with_key(|class| self.schema.add_class(class.clone()));
        self.batch.commit(Head::new(id, self.stream, time).until(end));
        self
    }

    /// The bytes that a sink writes for the trace in batches of `size`, and its warnings' codes.
    pub fn run(
        &self,
        options: &[(&str, &str)],
        size: usize,
        create: impl FnOnce(Output, &Arc<Schema>, &WriteContext) -> Result<Box<dyn Sink>>,
    ) -> (Vec<u8>, Vec<&'static str>) {
        let (schema, written, mut context) =
            (Arc::new(self.schema.clone()), Shared::default(), WriteContext::default());
        context.options = Options::from_iter(options.iter().copied());
        let mut sink = create(Output::Stream(Box::new(written.clone())), &schema, &context).unwrap();
        for entries in self.batch.entries().collect::<Vec<_>>().chunks(size) {
            let mut batch = Batch::default();
            entries.iter().for_each(|&entry| batch.push_entry(entry));
            batch.set_schema(&schema);
            sink.write(&mut batch).unwrap();
        }
        sink.finish(&schema).unwrap();
        let bytes = written.0.lock().unwrap().clone();
        (bytes, context.report.findings().iter().map(|finding| finding.code).collect())
    }

    /// A line for each drawing, then one for each warning.
    fn lines(&self, options: &[(&str, &str)]) -> Vec<String> {
        self.lines_on::<false>(options, 3)
    }

    fn lines_on<const RELATIVE: bool>(&self, options: &[(&str, &str)], size: usize) -> Vec<String> {
        let listing = Listing::<RELATIVE>::default();
        let (bytes, codes) = self
            .run(options, size, |out, schema, context| sink(listing, out.into_stream()?, schema, context));
        String::from_utf8(bytes).unwrap().lines().chain(codes).map(str::to_owned).collect()
    }
}

fn members(object: &Value) -> Vec<Field> {
    object.as_object().unwrap().iter().map(|(name, value)| Field::new(name, type_of(value))).collect()
}

fn type_of(value: &Value) -> Type {
    match value {
        Value::Null => Type::Optional(Box::new(Type::Bool)),
        Value::Bool(_) => Type::Bool,
        Value::Number(number) if number.is_i64() => Type::signed(64),
        Value::Number(number) if number.is_u64() => Type::unsigned(64),
        Value::Number(_) => Type::Float(64),
        Value::String(_) => Type::Text,
        Value::Array(elements) => Type::list(elements.first().map_or(Type::Bool, type_of)),
        Value::Object(_) => Type::Struct(members(value)),
    }
}

#[derive(Clone, Default)]
struct Shared(Arc<Mutex<Vec<u8>>>);

impl Write for Shared {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Lists each drawing as `PROCESS/THREAD TIME SHAPE NAME ARGUMENTS`. A lane has a `+`.
#[derive(Default)]
struct Listing<const RELATIVE: bool> {
    out: Vec<u8>,
    processes: HashMap<u32, String>,
    names: HashMap<u64, String>,
}

impl<const RELATIVE: bool> Canvas for Listing<RELATIVE> {
    const RELATIVE: bool = RELATIVE;
    const SCHEDULES: bool = !RELATIVE;

    fn start(&mut self, _: &Opening) {}

    fn track(&mut self, track: Track, kind: TrackKind, name: &str) {
        match kind {
            TrackKind::Process => self.processes.insert(track.pid, name.to_owned()),
            TrackKind::Lane(_) => self.names.insert(track.id, format!("{name}+")),
            _ => self.names.insert(track.id, name.to_owned()),
        };
    }

    fn draw(&mut self, track: Track, time: u64, shape: Shape, content: &Content<'_>) {
        let out = &mut self.out;
        _ = write!(out, "{}/{} {time} {shape:?}", self.processes[&track.pid], self.names[&track.id]);
        let class = content.event.map(|(look, _)| &*look.name);
        if let Some(name) = content.name.or(class) {
            _ = write!(out, " {name}");
        }
        if let Some((look, values)) = content.event {
            let mut cursor = Cursor::new(values);
            for (key, ty) in &look.fields {
                let mut value = Vec::new();
                put_value(&mut value, ty, &mut cursor, Style::Readable);
                key.iter().for_each(|key| _ = write!(out, " {key}={}", String::from_utf8_lossy(&value)));
            }
        }
        for (key, text) in content.all_notes() {
            _ = if key == "@unfinished" { write!(out, " {key}") } else { write!(out, " {key}={text}") };
        }
        content.flows.iter().for_each(|flow| _ = write!(out, " flow {} {}", flow.id, flow.ends));
        out.push(b'\n');
    }

    fn link(
        &mut self,
        track: Track,
        time: u64,
        link: tracebridge_core::model::Link,
        id: u64,
        _: &Content<'_>,
    ) {
        _ = writeln!(self.out, "{} {time} {link:?} of {id}", self.names[&track.id]);
    }

    fn count(&mut self, _: Track, name: &str, time: u64, value: Number) {
        _ = writeln!(self.out, "counter {name} {time} {value:?}");
    }

    fn schedule(&mut self, machine: u32, cpu: u32, time: u64, change: &Scheduling<'_>) {
        let cpu = if machine == 0 { cpu.to_string() } else { format!("{machine}.{cpu}") };
        _ = match change {
            Scheduling::Birth { by, task, is_thread } => {
                writeln!(self.out, "birth {time} {by}>{} {is_thread}", task.tid)
            }
            Scheduling::Rename { .. } => Ok(()),
            Scheduling::Gone { task } => writeln!(self.out, "gone {time} {}", task.tid),
            Scheduling::Switch { from, to, .. } => {
                writeln!(self.out, "switch {cpu} {time} {}>{} at {}", from.tid, to.tid, to.priority)
            }
            Scheduling::Wake { by, task, .. } => writeln!(self.out, "wake {cpu} {time} {by}>{}", task.tid),
        };
    }

    fn bytes(&mut self) -> &mut Vec<u8> {
        &mut self.out
    }
}

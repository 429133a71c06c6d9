//! Describes a trace so that the sink writes it as Babeltrace lays it out: one folder, with a file for each stream.

use std::{collections::HashSet, sync::Arc};

use tracebridge_core::{
    Result,
    model::{Class, ClassId, Hints, Mark, MarkKind, Role, Schema, Scope, Stream, Trace},
};

use super::hints::{ClassHint, Hint, PacketHint, Piece, StreamFile, StreamHint, TraceHint};

/// The one trace of `schema`, with its rotation chunks, snapshots and split files joined.
/// None if it has no hints. Its marks have to go through [`join_mark`].
pub fn joined(schema: &Schema) -> Result<Option<Schema>> {
    let [trace] = schema.traces() else { return Ok(None) };
    let Some(mut hint) = TraceHint::from_hints(&trace.hints)? else { return Ok(None) };
    hint.metadata.truncate(1);
    hint.pieces = vec![Piece::default()];
    let mut joined = with_trace(schema, &trace.format, hint.to_hints());
    schema.clocks().iter().for_each(|clock| _ = joined.add_clock(Arc::clone(clock)));
    for (stream, name) in schema.streams().iter().zip(file_names(schema)) {
        let mut hint = StreamHint::from_hints(&stream.hints)?.unwrap_or_default();
        hint.files = vec![StreamFile { piece: 0, name: name.as_str().into() }];
        joined.add_stream(restated(stream, name, &hint));
    }
    schema.classes().iter().for_each(|class| _ = joined.add_class(Arc::clone(class)));
    Ok(Some(joined))
}

/// Puts the packet that `mark` starts into its stream's one file.
pub fn join_mark(mark: &mut Mark) -> Result<()> {
    if mark.kind == MarkKind::Boundary
        && let Some(hint) = PacketHint::from_hints(&mark.hints)?
    {
        mark.hints = PacketHint { file: 0, copies: Vec::new(), ..hint }.to_hints();
    }
    Ok(())
}

/// The one trace of `schema` as a recipe for `format` would have it, for a trace without hints.
/// `examples` has, by stream, the class of one of its events. Unless it `has_times`, it gets no clock.
pub fn made_up(schema: &Schema, format: &str, examples: &[Option<ClassId>], has_times: bool) -> Schema {
    // Classes with the same contexts share a stream class.
    let mut contexts = Vec::<Vec<&Scope>>::new();
    let mut stream_classes = Vec::new();
    let mut made = with_trace(schema, format, Hints::default());
    schema.clocks().iter().filter(|_| has_times).for_each(|clock| _ = made.add_clock(Arc::clone(clock)));
    for class in schema.classes() {
        let own: Vec<_> = class.scopes.iter().filter(|scope| scope.role < Role::Class).collect();
        let stream_class = contexts.iter().position(|known| *known == own).unwrap_or(contexts.len()) as u64;
        contexts.extend((stream_class == contexts.len() as u64).then_some(own));
        stream_classes.push(stream_class);
        let mut class = Class::clone(class);
        class.hints = ClassHint { stream_class, id: 0 }.to_hints();
        made.add_class(class);
    }
    for (index, (stream, name)) in schema.streams().iter().zip(file_names(schema)).enumerate() {
        let class = examples.get(index).copied().flatten().map_or(0, |class| stream_classes[class.index()]);
        let mut stream = restated(stream, name, &StreamHint { class, ..StreamHint::default() });
        stream.clock.take_if(|_| !has_times);
        made.add_stream(stream);
    }
    made
}

/// A schema with only the trace of `schema`, at the top of the output.
fn with_trace(schema: &Schema, format: &str, hints: Hints) -> Schema {
    let mut trace = schema.traces().first().map_or_else(Trace::default, |trace| Trace::clone(trace));
    trace.format = format.to_owned();
    trace.path.clear();
    trace.hints = hints;
    let mut new = Schema::default();
    new.add_trace(trace);
    new
}

fn restated(stream: &Stream, name: String, hint: &StreamHint) -> Stream {
    let mut stream = stream.clone();
    stream.name = name;
    stream.hints = hint.to_hints();
    stream
}

/// A different name for each stream, which a reader will take for that of a stream.
fn file_names(schema: &Schema) -> Vec<String> {
    let mut taken = HashSet::from(["metadata".to_owned()]);
    let name_of = |stream: &Arc<Stream>| {
        let own = stream.name.trim_start_matches('.').replace(['/', '\0'], "_");
        let own = if own.is_empty() { "stream".to_owned() } else { own };
        let mut names = [own.clone()].into_iter().chain((0u64..).map(|number| format!("{own}-{number}")));
        names.find(|name| taken.insert(name.clone())).unwrap_or_default()
    };
    schema.streams().iter().map(name_of).collect()
}

//! Chooses the parts, and keeps the schema of each.

use std::{collections::BTreeSet, sync::Arc};

use super::Part;
use crate::{
    data::UniqueNames,
    diagnostics::Result,
    format::{Fit, Format, WriteContext},
    model::{Class, ClassId, ClockId, Schema, Stream, StreamId, TraceId},
};

const MOST_PARTS: usize = Fit::MOST_PARTS;
const LONGEST_NAME: usize = 60;

/// [`Fit::Apart`], if that is better for `schema` than lowering it whole.
pub(crate) fn fit_apart(format: &dyn Format, schema: &Schema, context: &WriteContext) -> Result<Option<Fit>> {
    if schema.traces().len() < 2 || format.info().origin_file.is_none() || context.made_up {
        return Ok(None);
    }
    let parts = choose(format, schema, context)?;
    let keeps_boundaries = parts.iter().all(|(_, fit)| *fit != Fit::Retyped { keeps_boundaries: false });
    Ok((parts.len() <= MOST_PARTS).then_some(Fit::Apart { keeps_boundaries }))
}

/// Splits the traces by their paths, until each group is a single trace or needs no lowering.
pub(super) fn choose(
    format: &dyn Format,
    schema: &Schema,
    context: &WriteContext,
) -> Result<Vec<(Part, Fit)>> {
    let traces = (0..).map(TraceId).zip(schema.traces()).map(|(id, trace)| (id, trace.path.clone()));
    let whole = Part { folder: String::new(), traces: traces.collect(), ..Part::default() };
    let mut pending = split(whole, schema, format);
    let mut parts = Vec::new();
    while let Some(part) = pending.pop().filter(|_| parts.len() <= MOST_PARTS) {
        let fit = format.fit(&PartSchema::new(part.clone(), schema).schema, context)?;
        if part.traces.len() > 1 && matches!(fit, Fit::Lowered(_)) {
            pending.extend(split(part, schema, format));
        } else {
            parts.push((part, fit));
        }
    }
    parts.sort_by_key(|(part, _)| part.traces[0].0);
    let mut earlier = BTreeSet::new();
    for (part, _) in &mut parts {
        let uids = || part.traces.iter().filter_map(|(id, _)| Some((*id, schema[*id].uid.as_deref()?)));
        part.namesakes = uids().filter(|(_, uid)| earlier.contains(uid)).map(|(id, _)| id).collect();
        earlier.extend(uids().map(|(_, uid)| uid));
    }
    Ok(parts)
}

/// A part for each first name in the paths of `outer`, and one for each trace that has no path left.
fn split(outer: Part, schema: &Schema, format: &dyn Format) -> Vec<Part> {
    let mut folders = UniqueNames::default();
    format.info().subfolders.iter().for_each(|name| _ = folders.claim(*name));
    let mut parts: Vec<(&str, Part)> = Vec::new();
    for (id, path) in &outer.traces {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        if let Some((_, part)) =
            parts.iter_mut().rev().take(MOST_PARTS).find(|(name, _)| *name == first && !first.is_empty())
        {
            part.traces.push((*id, rest.to_owned()));
            continue;
        }
        let name = if first.is_empty() { schema[*id].name.as_deref().unwrap_or_default() } else { first };
        let name = folders.claim(folder_name(name));
        let folder = if outer.folder.is_empty() { name } else { format!("{}/{name}", outer.folder) };
        parts.push((first, Part { folder, traces: vec![(*id, rest.to_owned())], ..Part::default() }));
    }
    parts.into_iter().map(|(_, part)| part).collect()
}

/// A name like `text` that is one folder, and not a hidden one.
fn folder_name(text: &str) -> String {
    let safe = |letter: char| if letter.is_control() || "/\\".contains(letter) { '_' } else { letter };
    let name: String = text.trim_start_matches('.').chars().map(safe).take(LONGEST_NAME).collect();
    if name.is_empty() { "trace".to_owned() } else { name }
}

/// The schema of one part, as it grows with that of the whole.
pub(super) struct PartSchema {
    pub(super) part: Part,
    pub(super) schema: Arc<Schema>,
    /// By the ids in the whole: those in the part.
    pub(super) streams: Vec<Option<StreamId>>,
    pub(super) classes: Vec<Option<ClassId>>,
}

impl PartSchema {
    pub(super) fn new(part: Part, whole: &Schema) -> Self {
        let mut schema = Schema::default();
        part.stored_traces(whole).flatten().for_each(|trace| _ = schema.add_trace(trace));
        let mut this = Self { part, schema: Arc::new(schema), streams: Vec::new(), classes: Vec::new() };
        this.follow(whole);
        this
    }

    pub(super) fn follow(&mut self, whole: &Schema) {
        let Part { traces, clocks, .. } = &mut self.part;
        let own = |trace| traces.iter().position(|(id, _)| *id == trace).map(|at| TraceId(at as u32));
        let new_streams = &whole.streams()[self.streams.len()..];
        // A clock belongs to no trace, so a part has those that its streams use.
        let used = new_streams.iter().filter(|stream| own(stream.trace).is_some());
        let mut used: Vec<_> = used.filter_map(|stream| stream.clock).collect();
        used.sort_unstable();
        for clock in used {
            if !clocks.contains(&clock) {
                clocks.push(clock);
                Arc::make_mut(&mut self.schema).add_clock(whole[clock].clone());
            }
        }
        for stream in new_streams {
            let clock = clocks.iter().position(|&id| Some(id) == stream.clock).map(|at| ClockId(at as u32));
            let stream = own(stream.trace).map(|trace| Stream { trace, clock, ..Stream::clone(stream) });
            self.streams.push(stream.map(|stream| Arc::make_mut(&mut self.schema).add_stream(stream)));
        }
        for class in &whole.classes()[self.classes.len()..] {
            let class = own(class.trace).map(|trace| Class { trace, ..Class::clone(class) });
            self.classes.push(class.map(|class| Arc::make_mut(&mut self.schema).add_class(class)));
        }
    }
}

//! Finds out whether the hints of a trace still describe it.
//!
//! Users can edit a schema and stages can change it, so nothing is taken on trust: the metadata in
//! the hints is parsed, and the model that it gives is compared with the schema.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tracebridge_core::{
    Fit, Limits, Report, Result,
    model::{Clock, Schema, Stream, Trace, TraceId},
};

use super::{paths, uuid};
use crate::ctf::{
    dialects,
    hints::{Hint, Metadata, StreamHint, TraceHint},
    metadata::{
        MetadataText, Packetized,
        tree::{ClockClass, ClockOrigin, TraceClass},
    },
    model, origin,
};

/// One trace of the output.
pub(super) struct Described {
    pub(super) tree: TraceClass,
    pub(super) hint: TraceHint,
}

/// The traces of `schema` as their hints have them, with the schema's clocks. Also says whether
/// their metadata and folders give back that very schema.
pub(super) fn describe(schema: &Schema) -> Option<(Vec<Described>, bool)> {
    let mut traces = schema.traces().iter().map(|trace| described(trace)).collect::<Option<Vec<_>>>()?;
    let classes = (0..).zip(&traces).flat_map(|(id, trace)| model::classes(&trace.tree, TraceId(id)));
    if traces.is_empty() || !classes.map(Arc::new).eq(schema.classes().iter().cloned()) {
        return None;
    }
    let mut is_unchanged = adopt_clocks(&mut traces, schema)?;
    for (trace, Described { tree, hint }) in schema.traces().iter().zip(&traces) {
        let folder = if let [only] = &hint.pieces[..] { &only.folder[..] } else { &[] };
        is_unchanged &= trace.format == tree.dialect.name() && trace.path == String::from_utf8_lossy(folder);
    }
    for (trace, Described { tree, .. }) in schema.traces().iter().zip(&mut traces) {
        if let Some(uid) = trace.uid.as_ref().filter(|_| model::trace(tree).uid != trace.uid) {
            tree.uuid = tree.uuid.map(|_| uuid::standing_for(uid));
            tree.identity.uid = tree.identity.uid.take().and(Some(uid.clone()));
            is_unchanged = false;
        }
    }
    let mut keys = Vec::new();
    for stream in schema.streams() {
        let hint = stream_hint(stream, traces.get(stream.trace.index())?)?;
        is_unchanged &= stream.name == String::from_utf8_lossy(&hint.files[0].name);
        keys.push((stream.trace, hint.class, hint.instance));
    }
    let has_moved = follow_paths(&mut traces, schema)?;
    // The graph writes the inputs of a merge apart, which also keeps their order where times are equal.
    if has_moved && (2..=Fit::MOST_PARTS).contains(&traces.len()) {
        return None;
    }
    // A reader numbers the streams in this order.
    keys.is_sorted().then_some((traces, is_unchanged))
}

/// Whether a reader keeps the traces and streams of `schema` apart by their ids alone, so that
/// changing their metadata cannot join any.
pub(super) fn has_distinct_ids(schema: &Schema) -> bool {
    let (mut uids, mut instances) = (FxHashSet::default(), FxHashSet::default());
    let instance = |stream: &Arc<Stream>| {
        let hint = StreamHint::from_hints(&stream.hints).ok()??;
        Some((stream.trace, hint.class, hint.instance?))
    };
    schema.traces().iter().filter_map(|trace| trace.uid.as_ref()).all(|uid| uids.insert(uid))
        && schema.streams().iter().filter_map(instance).all(|key| instances.insert(key))
}

/// Gives the trees the clocks that the streams have in `schema`. Returns whether they had them.
fn adopt_clocks(traces: &mut [Described], schema: &Schema) -> Option<bool> {
    let own_clocks = traces.iter().flat_map(|trace| model::clocks(&trace.tree));
    let mut had_them = own_clocks.map(Arc::new).eq(schema.clocks().iter().cloned());
    let mut adopted = FxHashMap::default();
    for stream in schema.streams() {
        let class = StreamHint::from_hints(&stream.hints).ok()??.class;
        let tree = &mut traces.get_mut(stream.trace.index())?.tree;
        let index = tree.streams.iter().find(|stream| stream.id == class)?.clock;
        let (Some(index), Some(id)) = (index, stream.clock) else {
            (index.is_some() == stream.clock.is_some()).then_some(())?;
            continue;
        };
        match adopted.insert((stream.trace, index), id) {
            Some(earlier) if schema[earlier] != schema[id] => return None,
            None if model::clocks(tree)[index] != schema[id] => {
                set_clock(&mut tree.clocks[index], &schema[id]);
                had_them = false;
            }
            _ => {}
        }
    }
    Some(had_them)
}

fn described(trace: &Trace) -> Option<Described> {
    let hint = TraceHint::from_hints(&trace.hints).ok()??;
    let tree = parse(hint.metadata.first()?)?;
    let given = model::trace(&tree);
    let is_same = (&given.name, &given.environment) == (&trace.name, &trace.environment)
        && given.uid.is_some() == trace.uid.is_some();
    let has_usable_pieces = hint.pieces.iter().all(|piece| {
        piece.metadata < hint.metadata.len()
            && paths::folder(&piece.folder).is_ok()
            && piece.empty_files.iter().all(|name| paths::file_name(name).is_ok())
    });
    (is_same && has_usable_pieces && !hint.pieces.is_empty()).then_some(Described { tree, hint })
}

/// The tree that a reader gets from `metadata`.
pub(super) fn parse(metadata: &Metadata) -> Option<TraceClass> {
    parse_text(metadata, metadata.text.clone()).ok()
}

/// The tree that a reader would get if `metadata` held `text`.
pub(super) fn parse_text(metadata: &Metadata, text: String) -> Result<TraceClass> {
    let packets = metadata.packets.as_ref().map(|it| Packetized {
        byte_order: it.byte_order,
        uuid: it.uuid,
        head: it.head,
    });
    let text = MetadataText { dialect: metadata.dialect, text, packets, damage: None };
    dialects::parse(&text, &Limits::default(), &Report::default())
}

/// The hint of `stream`, if its files can be made in the folders of `trace`.
pub(super) fn stream_hint(stream: &Stream, trace: &Described) -> Option<StreamHint> {
    let hint = StreamHint::from_hints(&stream.hints).ok()??;
    let mut files = hint.files.iter();
    let is_usable =
        files.all(|file| file.piece < trace.hint.pieces.len() && paths::file_name(&file.name).is_ok());
    (is_usable && !hint.files.is_empty()).then_some(hint)
}

fn set_clock(class: &mut ClockClass, clock: &Clock) {
    class.frequency = clock.frequency.filter(|&hertz| hertz > 0).unwrap_or(1_000_000_000);
    (class.offset_seconds, class.offset_cycles) = (clock.offset_seconds, clock.offset_cycles);
    class.origin = if clock.unix_epoch { ClockOrigin::UnixEpoch } else { ClockOrigin::Unknown };
    if clock.origin.is_some() {
        class.identity.uid.clone_from(&clock.origin);
    }
}

/// Moves each trace to its path, which a merge may have given it, and says whether any has moved.
/// Fails if a reader would not find them apart and in this order.
fn follow_paths(traces: &mut [Described], schema: &Schema) -> Option<bool> {
    let mut has_moved = false;
    for (Described { hint, .. }, trace) in traces.iter_mut().zip(schema.traces()) {
        let is_one_piece = hint.pieces.len() == 1;
        for folder in hint.pieces.iter_mut().map(|piece| &mut piece.folder) {
            // A trace of several folders has no path of its own.
            let is_in_place = if is_one_piece {
                trace.path == String::from_utf8_lossy(folder)
            } else {
                trace.path.is_empty()
            };
            if is_in_place {
                continue;
            }
            let rest =
                if is_one_piece || folder.is_empty() { Vec::new() } else { [b"/", &folder[..]].concat() };
            folder.0 = [trace.path.as_bytes(), &rest].concat();
            let is_found = |part: &[u8]| !part.starts_with(b".") && part != origin::FOLDER.as_bytes();
            (paths::folder(folder).is_ok() && folder.split(|&byte| byte == b'/').all(is_found))
                .then_some(())?;
            has_moved = true;
        }
    }
    let mut folders = FxHashSet::default();
    let are_apart =
        traces.iter().flat_map(|trace| &trace.hint.pieces).all(|piece| folders.insert(&piece.folder));
    (are_apart && traces.is_sorted_by_key(|trace| &trace.hint.pieces[0].folder)).then_some(has_moved)
}

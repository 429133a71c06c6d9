//! What the output will look like: its type trees, folders and files, and how packets are cut.

use tracebridge_core::{
    Error, Fit, Result, codes,
    model::{Bytes, Schema, StreamId, TraceId},
};

use super::{
    draft,
    framing::Framer,
    hinted::{self, Described},
    lowered, made_up, mend,
    options::Settings,
    print,
    program::states_full_times,
    retype::{self, Change},
    stream::Cutting,
};
use crate::ctf::{
    hints::{Piece, StreamFile, StreamHint, TraceHint},
    metadata::tree::{Dialect, StreamClass, TraceClass},
    model,
};

/// The size at which a packet of a foreign trace is full, unless the user gives one.
const PACKET_SIZE: u64 = 256 << 10;

pub(super) struct Layout {
    pub(super) fit: Fit,
    pub(super) settings: Settings,
    pub(super) cutting: Cutting,
    pub(super) traces: Vec<Described>,
    /// For each class of the schema, the index of its stream class and its index there.
    pub(super) places: Vec<(usize, usize)>,
    /// Whether streams have no hints, and are stored under their names.
    pub(super) is_made_up: bool,
}

impl Layout {
    /// The layout that keeps the streams and scopes of a CTF trace, if `dialect` has one.
    pub(super) fn from_hints(
        schema: &Schema,
        dialect: Dialect,
        settings: &Settings,
        thinned: bool,
    ) -> Option<Self> {
        // Without its counters and times, a packet could not bring back its marks.
        if !settings.omitted.is_empty() {
            return None;
        }
        let (mut traces, is_unchanged) = hinted::describe(schema)?;
        let is_kept = |trace: &Described| {
            trace.tree.dialect == dialect && (!thinned || trace.tree.streams.iter().all(states_full_times))
        };
        let mut fit = Fit::Exact;
        if !(is_unchanged && settings.keeps_layout() && traces.iter().all(is_kept)) {
            if !hinted::has_distinct_ids(schema) {
                return None;
            }
            let mut change = Change::Names;
            for trace in &mut traces {
                change = change.max(retype::retype(trace, dialect, settings, thinned)?);
            }
            // Packets of other sizes read back as other marks. Only lowering keeps those.
            if change == Change::Places && !settings.moves_events() && !thinned {
                return None;
            }
            fit = Fit::Retyped { keeps_boundaries: change == Change::Names };
        }
        let recounts = thinned || fit == Fit::Retyped { keeps_boundaries: false };
        let cutting = Cutting { size: settings.packet_size, pads: true, recounts };
        let places = traces.iter().flat_map(|trace| places(&trace.tree)).collect();
        Some(Self { fit, settings: settings.clone(), cutting, traces, places, is_made_up: false })
    }

    /// The layout of a foreign trace: one folder, and a file for each stream.
    pub(super) fn lowered(schema: &Schema, dialect: Dialect, settings: Settings) -> Result<Self> {
        let framer = Framer { settings: &settings, order: settings.byte_order.unwrap_or_default() };
        let (tree, metadata) = match dialect {
            Dialect::Draft => draft::preamble(schema, &settings).map(|(tree, file)| (tree, vec![file]))?,
            _ => (lowered::tree(schema, dialect, &framer)?, Vec::new()),
        };
        let hint = TraceHint { metadata, pieces: vec![Piece::default()], misfit: None };
        let size = framer.states_sizes().then_some(settings.packet_size.unwrap_or(PACKET_SIZE));
        let cutting = Cutting { size, pads: settings.packet_size.is_some(), recounts: true };
        let (fit, traces) = (Fit::Lowered(lowered::capacity(dialect)), vec![Described { tree, hint }]);
        Ok(Self { fit, settings, cutting, traces, places: Vec::new(), is_made_up: false })
    }

    fn is_lowered(&self) -> bool {
        matches!(self.fit, Fit::Lowered(_))
    }

    /// Catches up with the classes of `schema`.
    pub(super) fn add_classes(&mut self, schema: &Schema) -> Result<()> {
        let added = self.places.len()..schema.classes().len();
        if added.is_empty() {
            return Ok(());
        }
        if !self.is_lowered() {
            return Err(stale_hints());
        }
        self.places.extend(added.map(|index| (0, index)));
        if self.traces[0].tree.dialect == Dialect::Draft {
            return draft::add_classes(&mut self.traces[0], schema, &self.settings);
        }
        let tree = &mut self.traces[0].tree;
        let framer = Framer { settings: &self.settings, order: tree.byte_order.unwrap_or_default() };
        lowered::add_classes(&mut tree.streams[0], schema, tree.dialect, &framer)
    }

    /// Makes the metadata of a foreign trace, whose classes are all known by now.
    pub(super) fn describe_classes(&mut self) -> Result<()> {
        if self.is_lowered() && self.traces[0].hint.metadata.is_empty() {
            let Described { tree, hint } = &mut self.traces[0];
            mend::label_selectors(tree);
            let metadata = print::describe(tree, self.settings.packetized.unwrap_or(false));
            hint.metadata = vec![metadata.ok_or_else(|| Error::unsupported("CTF cannot describe a class"))?];
        }
        Ok(())
    }

    /// The class and the files of a stream. Its pieces exist.
    pub(super) fn stream_hint(&self, schema: &Schema, id: StreamId) -> Result<StreamHint> {
        if self.is_lowered() || self.is_made_up {
            let name = if self.is_made_up { schema[id].name.clone() } else { format!("stream_{}", id.0) };
            let file = StreamFile { piece: 0, name: name.as_str().into() };
            let class = if self.is_made_up { made_up::stream_class_of(&schema[id]) } else { 0 };
            return Ok(StreamHint { class, instance: Some(id.0.into()), files: vec![file] });
        }
        let trace = self.traces.get(schema[id].trace.index());
        trace.and_then(|trace| hinted::stream_hint(&schema[id], trace)).ok_or_else(stale_hints)
    }

    /// The names of the files, empty ones too, that lie in the folder `piece` of `trace`.
    pub(super) fn file_names(&self, schema: &Schema, trace: TraceId, piece: usize) -> Vec<Bytes> {
        let streams =
            (0..schema.streams().len() as u32).map(StreamId).filter(|&id| schema[id].trace == trace);
        let files = streams.filter_map(|id| self.stream_hint(schema, id).ok()).flat_map(|hint| hint.files);
        let empty = self.traces[trace.index()].hint.pieces[piece].empty_files.iter().cloned();
        files.filter(|file| file.piece == piece).map(|file| file.name).chain(empty).collect()
    }

    pub(super) fn stream_class(&self, trace: TraceId, id: u64) -> Result<(&TraceClass, &StreamClass)> {
        let tree = &self.traces[trace.index()].tree;
        Ok((tree, tree.streams.iter().find(|stream| stream.id == id).ok_or_else(stale_hints)?))
    }
}

/// The places of the classes of `tree`, in the order of the model.
fn places(tree: &TraceClass) -> Vec<(usize, usize)> {
    let place =
        |(stream, event)| Some((tree.streams.element_offset(stream)?, stream.events.element_offset(event)?));
    model::event_classes(tree).into_iter().filter_map(place).collect()
}

pub(super) fn stale_hints() -> Error {
    Error::invalid(
        codes::BAD_HINT,
        "the trace has a stream or a class that its CTF metadata doesn't describe",
    )
    .remedy("if the trace was edited, undo that, or remove its `ctf` hints")
}

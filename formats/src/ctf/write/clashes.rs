//! Stream files that have the name of one of our subfolders.
//!
//! With an origin record, which gives the name back, such a file is renamed. Without one it keeps its name,
//! and the index is left out.

use std::path::PathBuf;

use rustc_hash::FxHashMap;
use tracebridge_core::{
    Error, Result, WriteContext, codes,
    model::{Schema, StreamId, TraceId},
};

use super::{file::INDEX_FOLDER, layout::Layout, paths};
use crate::ctf::origin;

/// Sorts before all that names usually go on with, so that the files keep their order.
const SUFFIX: char = '+';

/// By trace, folder and name: the name that a file gets, if it cannot have its own.
#[derive(Default)]
pub(super) struct Renamed(FxHashMap<(TraceId, usize, Vec<u8>), String>);

impl Renamed {
    /// Finds the clashes of `layout`, and turns its index off if it has to.
    pub(super) fn settle(layout: &mut Layout, schema: &Schema, context: &WriteContext) -> Self {
        let mut renamed = Self::default();
        let wanted = [(INDEX_FOLDER, layout.settings.index), (origin::FOLDER, context.has_origin)];
        for (folder, _) in wanted.into_iter().filter(|&(_, is_wanted)| is_wanted) {
            for (trace, piece) in layout.folders_with_file(schema, folder) {
                if !context.has_origin {
                    let cause = format!("no index is written, because a stream file is called `{folder}`");
                    context.report.warn(Error::invalid(codes::NOT_KEPT, cause).remedy("rename that file"));
                    layout.settings.index = false;
                    break;
                }
                let taken = layout.file_names(schema, trace, piece);
                let mut name = format!("{folder}{SUFFIX}");
                while taken.iter().any(|other| other[..] == *name.as_bytes()) {
                    name.push(SUFFIX);
                }
                renamed.0.insert((trace, piece, folder.into()), name);
            }
        }
        renamed
    }

    /// What the file `name` in the folder `piece` of `trace` is called.
    pub(super) fn file_name(&self, trace: TraceId, piece: usize, name: &[u8]) -> Result<PathBuf> {
        self.0
            .get(&(trace, piece, name.to_vec()))
            .map_or_else(|| paths::file_name(name), |new| Ok(new.into()))
    }
}

impl Layout {
    fn folders_with_file(&self, schema: &Schema, name: &str) -> Vec<(TraceId, usize)> {
        let mut folders = Vec::new();
        for (id, stream) in (0..).map(StreamId).zip(schema.streams()) {
            let files = self.stream_hint(schema, id).into_iter().flat_map(|hint| hint.files);
            folders.extend(
                files.filter(|it| it.name[..] == *name.as_bytes()).map(|it| (stream.trace, it.piece)),
            );
        }
        for (trace, described) in (0..).map(TraceId).zip(&self.traces) {
            for (index, piece) in described.hint.pieces.iter().enumerate() {
                if piece.empty_files.iter().any(|other| other[..] == *name.as_bytes()) {
                    folders.push((trace, index));
                }
            }
        }
        folders
    }
}

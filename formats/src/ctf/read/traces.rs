//! Reads the metadata of each folder, and joins the folders that are pieces of one trace.

use std::{collections::BTreeMap, fs, sync::Arc};

use rustc_hash::FxHashMap;
use tracebridge_core::{Error, ErrorKind, Input, Limit, ReadContext, Report, Result, Seal, codes};

use super::{
    file::{Buffer, DataFile},
    folders::Folder,
    packet::starts_with_magic,
    settings::{Settings, unreadable_metadata},
};
use crate::ctf::{
    dialects,
    hints::Metadata,
    metadata::tree::{Identity, StreamClass, TraceClass},
    model, origin,
};

const GIVE_METADATA: &str = "pass -I metadata=PATH to read it with the metadata of a like trace";

/// A `metadata` file and what it says. Folders with equal files share one.
#[derive(Debug)]
pub(super) struct Description {
    pub(super) file: Metadata,
    pub(super) tree: Arc<TraceClass>,
}

/// A folder with its metadata.
#[derive(Debug)]
pub(super) struct Piece {
    pub(super) folder: Folder,
    pub(super) description: Arc<Description>,
    /// Whether the user supplied the metadata.
    pub(super) borrows_metadata: bool,
    pub(super) seal: Seal,
}

/// A trace.
#[derive(Debug)]
pub(super) struct Joined {
    /// The metadata that has the most classes.
    pub(super) main: Arc<Description>,
    /// In path order.
    pub(super) pieces: Vec<Piece>,
}

/// The traces in `folders`, in the order of their first paths. There is at least one.
pub(super) fn load(
    input: &Input,
    folders: Vec<Folder>,
    settings: &Settings,
    context: &ReadContext,
) -> Result<Vec<Joined>> {
    let is_only = folders.iter().filter(|folder| folder.metadata.is_some()).count() <= 1;
    let (mut pieces, mut known) = (Vec::new(), FxHashMap::default());
    let mut failure = None;
    for (folder, file, borrows_metadata) in assign_metadata(input, folders, settings, &context.report)? {
        match describe(&file, &mut known, context).map_err(|error| error.in_file(&file.name)) {
            Ok((description, seal)) => pieces.push(Piece { folder, description, borrows_metadata, seal }),
            Err(error) if is_only || error.kind() != ErrorKind::Invalid => return Err(error),
            Err(error) => {
                let bytes = folder.files.values().map(|file| file.size).sum();
                failure.get_or_insert_with(|| error.clone());
                context.report.damage(error.skipping(bytes, 0))?;
            }
        }
    }
    match failure {
        Some(failure) if pieces.is_empty() => Err(failure),
        _ => Ok(join(pieces)),
    }
}

/// The folders that are to be read, each with its metadata and whether that is the user's.
fn assign_metadata(
    input: &Input,
    folders: Vec<Folder>,
    settings: &Settings,
    report: &Report,
) -> Result<Vec<(Folder, Arc<DataFile>, bool)>> {
    let (described, mut bare): (Vec<_>, Vec<_>) =
        folders.into_iter().partition(|folder| folder.metadata.is_some());
    let has_streams = |folder: &Folder| !folder.indexes.is_empty() || folder.files.values().any(is_stream);
    // Streams with no magic number can't be recognised, so then the user's word is enough.
    let takes_any = settings.metadata.is_some() && described.is_empty() && !bare.iter().any(has_streams);
    bare.retain(|folder| if takes_any { !folder.files.is_empty() } else { has_streams(folder) });
    let own =
        |folder: Folder| Some((folder.metadata.clone()?, folder)).map(|(file, folder)| (folder, file, false));
    let assigned: Vec<_> = match &settings.metadata {
        Some(path) => {
            let size = fs::metadata(path).map_err(|error| unreadable_metadata(error.into(), path))?.len();
            let given = DataFile::new(input, path.clone(), size);
            let (keeping, mut borrowing) =
                if bare.is_empty() { (bare, described) } else { (described, bare) };
            borrowing
                .iter_mut()
                .for_each(|folder| folder.files.retain(|_, file| !is_same_file(file, &given)));
            let borrowing = borrowing.into_iter().map(|folder| (folder, Arc::clone(&given), true));
            keeping.into_iter().filter_map(own).chain(borrowing).collect()
        }
        None => {
            let mut orphans = bare.iter().map(|folder| {
                let cause = "there are CTF streams here, but no `metadata` file to read them by";
                Error::invalid(codes::MISSING_METADATA, cause).in_file(&folder.name).remedy(GIVE_METADATA)
            });
            if let Some(orphan) = orphans.clone().next().filter(|_| described.is_empty()) {
                return Err(orphan);
            }
            orphans.by_ref().for_each(|orphan| report.warn(orphan));
            described.into_iter().filter_map(own).collect()
        }
    };
    if assigned.is_empty() {
        let error =
            Error::invalid(codes::MISSING_METADATA, "no trace was found: a CTF trace has a `metadata` file");
        return Err(error.in_file(&input.name).remedy(format!("if this is one, {GIVE_METADATA}")));
    }
    Ok(assigned)
}

fn is_stream(file: &Arc<DataFile>) -> bool {
    Buffer::default().get(file, 0, 4).is_ok_and(starts_with_magic)
}

fn is_same_file(one: &DataFile, other: &DataFile) -> bool {
    one.size == other.size && one.path.canonicalize().ok() == other.path.canonicalize().ok()
}

fn describe(
    file: &DataFile,
    known: &mut FxHashMap<Vec<u8>, Arc<Description>>,
    context: &ReadContext,
) -> Result<(Arc<Description>, Seal)> {
    context.limits.check(Limit::MetadataSize, file.size, "the metadata's size")?;
    let bytes = fs::read(&file.path)?;
    context.advance(file.size);
    let seal = origin::seal_metadata(&bytes);
    if let Some(description) = known.get(&bytes) {
        return Ok((Arc::clone(description), seal));
    }
    let text = dialects::unpack(&bytes, &context.limits)?;
    let tree = dialects::parse(&text, &context.limits, &context.report.for_file(&file.name))?;
    let description = Arc::new(Description { file: Metadata::of(text), tree: Arc::new(tree) });
    known.insert(bytes, Arc::clone(&description));
    Ok((description, seal))
}

/// Joins the pieces that have one identity, as far as one metadata describes them all.
fn join(mut pieces: Vec<Piece>) -> Vec<Joined> {
    let class_count = |piece: &Piece| {
        piece.description.tree.streams.iter().map(|stream| 1 + stream.events.len()).sum::<usize>()
    };
    pieces.sort_by_cached_key(|piece| (std::cmp::Reverse(class_count(piece)), piece.folder.below.clone()));
    let (mut traces, mut by_identity) = (Vec::<Joined>::new(), FxHashMap::<Identity, Vec<usize>>::default());
    for piece in pieces {
        let identity = model::identity(&piece.description.tree);
        let mut anonymous = Vec::new();
        let is_known = identity.uid.is_some() && !piece.borrows_metadata;
        let candidates = if is_known { by_identity.entry(identity).or_default() } else { &mut anonymous };
        match candidates.iter().find(|&&index| covers(&traces[index].main.tree, &piece.description.tree)) {
            Some(&index) => traces[index].pieces.push(piece),
            None => {
                candidates.push(traces.len());
                traces.push(Joined { main: Arc::clone(&piece.description), pieces: vec![piece] });
            }
        }
    }
    for trace in &mut traces {
        trace.pieces.sort_by(|one, other| one.folder.below.cmp(&other.folder.below));
    }
    traces.sort_by(|one, other| one.pieces[0].folder.below.cmp(&other.pieces[0].folder.below));
    traces
}

/// Whether `main` decodes every packet as `part` does.
pub(super) fn covers(main: &Arc<TraceClass>, part: &Arc<TraceClass>) -> bool {
    let covers_stream = |main: &StreamClass, part: &StreamClass| {
        let events: BTreeMap<_, _> = main.events.iter().map(|event| (event.id, event)).collect();
        (&main.packet_context, &main.event_header, &main.common_context)
            == (&part.packet_context, &part.event_header, &part.common_context)
            && part.events.iter().all(|event| events.get(&event.id) == Some(&event))
    };
    let has =
        |part: &StreamClass| main.streams.iter().any(|main| main.id == part.id && covers_stream(main, part));
    // 1.8 metadata with no stream block yet has a placeholder class.
    let is_placeholder = |part: &StreamClass| *part == StreamClass::default();
    Arc::ptr_eq(main, part)
        || (main.dialect == part.dialect
            && main.packet_header == part.packet_header
            && part.streams.iter().all(|part| has(part) || is_placeholder(part)))
}

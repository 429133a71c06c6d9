//! Reads the packets that name things: tracks, and the processes and threads of a machine.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use super::{
    classes::{self, add_message, note},
    output::{Failure, Output, When},
    tracks::Tracks,
};
use crate::{
    perfetto::{
        hints::field,
        layout::track,
        messages,
        proto::PutProto,
        wire::{Fields, Wire},
    },
    shared::{phases::key_of, sketch::Part},
};

/// Declares a track, unless that says nothing new.
pub(super) fn add_track(
    descriptor: &[u8],
    when: When,
    tracks: &mut Tracks,
    out: &mut Output,
) -> Result<(), Failure> {
    let inner = messages::TRACK_KINDS
        .iter()
        .find_map(|&(kind, table)| Some((kind, table, Fields(descriptor).bytes(kind)?)));
    let kind = inner.map_or(0, |(kind, ..)| kind);
    classes::start(&mut out.sketch, note::TRACK, kind, b"track_descriptor");
    add_message(&mut out.sketch, (Part::Payload, field::UNREAD), (messages::TRACK, &[kind]), descriptor)?;
    if let Some((kind, table, message)) = inner {
        // Our events have their true values and times, so these would be applied twice.
        let applied: &[_] = match kind {
            track::COUNTER => &[track::MULTIPLIER, track::IS_INCREMENTAL],
            track::THREAD => &track::REFERENCES,
            _ => &[],
        };
        add_message(&mut out.sketch, (Part::Payload, field::UNREAD_INNER), (table, applied), message)?;
    }
    if tracks.describe(descriptor, FxBuildHasher.hash_one(&out.sketch)) { out.declare(when) } else { Ok(()) }
}

/// The descriptor of a track for a `kind` of message that older writers put straight into a packet, and its uuid.
pub(super) fn made_up_track(kind: u32, message: &[u8], machine: u64) -> (Vec<u8>, u64) {
    let tid = Fields(message).number(track::TID).filter(|_| kind == track::THREAD);
    let ids = [kind.into(), machine, Fields(message).number(track::PID).unwrap_or(0), tid.unwrap_or(0)];
    let uuid = key_of(&[ids.map(u64::to_le_bytes).as_flattened()]) | 1;
    let mut descriptor = Vec::new();
    descriptor.number(track::UUID, uuid);
    descriptor.text(kind, message);
    (descriptor, uuid)
}

/// Declares each process and thread of a tree.
pub(super) fn add_tree(tree: &[u8], when: When, out: &mut Output) -> Result<(), Failure> {
    let mut fields = Fields(tree);
    while let Some(entry) = fields.next()? {
        let kind = messages::TASKS.iter().find(|(number, ..)| *number == entry.number);
        if let (Some(&(number, name, table)), Wire::Bytes(message)) = (kind, entry.value) {
            classes::start(&mut out.sketch, note::TASK, number, name.as_bytes());
            add_message(&mut out.sketch, (Part::Payload, field::UNREAD), (table, &[]), message)?;
            out.declare(when)?;
        }
    }
    Ok(())
}

//! Changes the tree of a CTF trace for another dialect or another layout, and keeps its values.

use super::{
    framing::{Framer, has_instances},
    hinted::{self, Described},
    lowered::{crashes_babeltrace, has_usable_offset},
    mend,
    options::Settings,
    print,
    program::{is_full_width, states_full_times},
    uuid,
    walk::{descendants, field_with, scopes_mut},
};
use crate::ctf::{
    hints::Metadata,
    metadata::tree::{ByteOrder, ClockOrigin, Dialect, FieldClass, Kind, Role, StreamClass, TraceClass},
    model,
};

/// How far the output is from the trace as it was read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Change {
    /// Every field keeps its place, so packets keep their sizes.
    Names,
    /// Fields move, and packets may grow.
    Places,
}

/// Gives `trace` a tree and metadata in `dialect`, unless that dialect cannot describe it.
pub(super) fn retype(
    trace: &mut Described,
    dialect: Dialect,
    settings: &Settings,
    thinned: bool,
) -> Option<Change> {
    if [dialect, trace.tree.dialect] == [Dialect::Draft; 2] && settings.keeps_layout() {
        trace.hint.metadata = vec![describe(&trace.tree, true)?];
        trace.hint.pieces.iter_mut().for_each(|piece| piece.metadata = 0);
        return Some(Change::Names);
    }
    // The 2010 proposal shares too little framing with the others.
    let involves_draft = [dialect, trace.tree.dialect].contains(&Dialect::Draft);
    if involves_draft || !model::clocks(&trace.tree).iter().all(has_usable_offset) {
        return None;
    }
    let order = settings.byte_order.unwrap_or_else(|| usual_order(&trace.tree));
    let framer = Framer { settings, order };
    let in_packets = settings.packetized.unwrap_or_else(|| {
        trace.tree.dialect == dialect && trace.hint.metadata.first().is_some_and(|own| own.packets.is_some())
    });
    let mut tree = std::mem::take(&mut trace.tree);
    let keeps_dialect = tree.dialect == dialect;
    restate_identity(&mut tree, dialect);
    (tree.dialect, tree.byte_order) = (dialect, Some(order));
    let mut moved = settings.moves_events();
    if !keeps_dialect {
        mend::clip_ranges(&mut tree);
    }
    for scope in scopes_mut(&mut tree) {
        moved |= mend::mend_types(scope, dialect, order);
        framer.restyle(scope);
    }

    let keeps_framing = |stream: &StreamClass| {
        (keeps_dialect || suits_babeltrace(stream)) && (!thinned || states_full_times(stream))
    };
    let needs_framing = settings.moves_events() || !tree.streams.iter().all(keeps_framing);
    mend::label_selectors(&mut tree);
    let mut metadata = match (!needs_framing).then(|| describe(&tree, in_packets)).flatten() {
        Some(metadata) => metadata,
        None => {
            moved = true;
            let with_instances = has_instances(&tree);
            framer.frame_packets(&mut tree, with_instances)?;
            tree.streams.iter_mut().try_for_each(|stream| framer.frame_events(stream))?;
            describe(&tree, in_packets)?
        }
    };
    // Lowering puts lengths and selectors where Babeltrace finds them.
    let mut events = tree.streams.iter().flat_map(|stream| &stream.events);
    if !keeps_dialect
        && (events.any(|event| crashes_babeltrace(event, dialect)) || print::has_dotted_selector(&tree))
    {
        return None;
    }
    let own_head = trace.hint.metadata.first().and_then(|own| own.packets.as_ref()?.head);
    if let Some(packets) = metadata.packets.as_mut().filter(|_| keeps_dialect) {
        packets.head = own_head;
    }
    (trace.tree, trace.hint.metadata) = (tree, vec![metadata]);
    trace.hint.pieces.iter_mut().for_each(|piece| piece.metadata = 0);
    Some(if moved { Change::Places } else { Change::Names })
}

/// The byte order that the trace declares, or else that of its first number.
fn usual_order(tree: &TraceClass) -> ByteOrder {
    let of_streams = tree.streams.iter().flat_map(|stream| [&stream.packet_context, &stream.event_header]);
    let mut classes = [&tree.packet_header].into_iter().chain(of_streams).flatten().flat_map(descendants);
    let first = classes.find_map(|class| match &class.kind {
        Kind::Integer(integer) => integer.fixed,
        _ => None,
    });
    tree.byte_order.or(first.map(|bits| bits.byte_order)).unwrap_or_default()
}

/// Says in the terms of `dialect` which folders are one trace, and which clocks are related.
fn restate_identity(tree: &mut TraceClass, dialect: Dialect) {
    for (index, clock) in model::clocks(tree).into_iter().enumerate() {
        let class = &mut tree.clocks[index];
        if clock.unix_epoch {
            class.origin = ClockOrigin::UnixEpoch;
        } else if dialect != Dialect::V2 {
            class.identity.uid = clock.origin;
        }
    }
    match (tree.dialect == Dialect::V2, dialect == Dialect::V2) {
        (false, true) => tree.identity = model::identity(tree),
        (true, false) => tree.uuid = tree.identity.uid.as_deref().map(uuid::standing_for).or(tree.uuid),
        _ => {}
    }
}

/// Whether Babeltrace 2.1 gets the times right. It aborts on a clock without packet times, loses
/// the wraps of narrow ones, and misreads times of a variable length.
fn suits_babeltrace(stream: &StreamClass) -> bool {
    let has_full = |role| field_with(&stream.packet_context, role).is_some_and(is_full_width);
    let is_variable_time = |class: &FieldClass| {
        class.roles.contains(&Role::ClockTimestamp)
            && matches!(&class.kind, Kind::Integer(integer) if integer.fixed.is_none())
    };
    stream.clock.is_none()
        || (has_full(Role::ClockTimestamp)
            && has_full(Role::PacketEndTimestamp)
            && !stream.event_header.iter().flat_map(descendants).any(is_variable_time))
}

/// The metadata of `tree`, if a reader takes it and finds the same roles and clocks in it.
pub(super) fn describe(tree: &TraceClass, in_packets: bool) -> Option<Metadata> {
    let metadata = print::describe(tree, in_packets)?;
    let parsed = hinted::parse(&metadata)?;
    let is_same = |(ours, theirs): (&StreamClass, &StreamClass)| {
        (ours.id, ours.clock) == (theirs.id, theirs.clock)
            && roles(&ours.packet_context).eq(roles(&theirs.packet_context))
            && roles(&ours.event_header).eq(roles(&theirs.event_header))
    };
    let has_same_framing = roles(&tree.packet_header).eq(roles(&parsed.packet_header))
        && tree.streams.iter().zip(&parsed.streams).all(is_same);
    has_same_framing.then_some(metadata)
}

fn roles(scope: &Option<FieldClass>) -> impl Iterator<Item = &Vec<Role>> {
    scope.iter().flat_map(descendants).map(|class| &class.roles)
}

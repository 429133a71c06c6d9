//! Warns of the events and packets that a tracer says it lost.

use crate::{
    data::Batch,
    diagnostics::{Error, codes},
    model::{Mark, MarkKind, Schema},
};

/// A warning for each loss mark of `batch`.
pub(super) fn losses(batch: &Batch, has_datagrams: bool) -> impl Iterator<Item = Error> {
    batch.marks().iter().filter_map(move |(_, mark)| describe(mark, batch.schema(), has_datagrams))
}

fn describe(mark: &Mark, schema: &Schema, has_datagrams: bool) -> Option<Error> {
    let (code, thing) = match mark.kind {
        MarkKind::LostEvents => (codes::LOST_EVENTS, "event"),
        MarkKind::LostPackets => (codes::LOST_PACKETS, "packet"),
        _ => return None,
    };
    let (culprit, remedy) = match mark.kind {
        MarkKind::LostPackets if has_datagrams => {
            ("the network or the tracer", "over TCP, the network would lose none")
        }
        _ => ("the tracer", "record with larger buffers to keep them"),
    };
    let mut cause = match mark.count {
        Some(1) => format!("{culprit} discarded 1 {thing}"),
        Some(count) => format!("{culprit} discarded {count} {thing}s"),
        None => format!("{culprit} may have discarded {thing}s"),
    };
    if let Some(stream) = mark.stream {
        cause += &format!(" of stream `{}`", schema[stream].name);
        let moment =
            |raw| schema[stream].clock.map_or_else(|| format!("{raw}"), |clock| schema[clock].moment(raw));
        match (mark.time, mark.end) {
            (Some(time), Some(end)) => cause += &format!(" between {} and {}", moment(time), moment(end)),
            (Some(time), None) | (None, Some(time)) => cause += &format!(" near {}", moment(time)),
            (None, None) => {}
        }
    }
    Some(Error::invalid(code, cause).remedy(remedy))
}

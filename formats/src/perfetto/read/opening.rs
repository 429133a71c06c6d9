//! Looks at the first packets for what the schema needs: which clock is the trace's, and what its date is.

use tracebridge_core::{
    Limits,
    model::{Clock, ClockId, Schema, Stream, Trace},
};

use super::{
    TRACE_CLOCK,
    clocks::{Clocks, readings},
    framing::inflate,
};
use crate::perfetto::{
    NAME,
    layout::{packet, snapshot, trace},
    wire::{Fields, Wire},
};

pub(super) struct Opening {
    pub schema: Schema,
    /// With the first snapshots, which also hold for the packets before them.
    pub clocks: Clocks,
    /// The clock of the kernel's events.
    pub boot_clock: ClockId,
}

impl Opening {
    pub fn of(start: &[u8], limits: &Limits) -> Self {
        let mut snapshots = Vec::new();
        gather(start, &mut snapshots, Some(limits));
        let stated = snapshots.iter().find_map(|it| Fields(it).number(snapshot::TRACE_CLOCK));
        let trace_clock = stated.filter(|&id| id != 0).unwrap_or(snapshot::BOOTTIME);
        let mut clocks = Clocks::new(trace_clock);
        snapshots.iter().for_each(|snapshot| _ = clocks.add(snapshot));

        let first =
            |id| snapshots.iter().flat_map(|it| readings(it)).find(|it| it.id == id).map(|it| it.nanos);
        let lead = |id| first(id).and_then(|nanos| Some(nanos - clocks.convert(id, nanos)?));
        let date = lead(snapshot::REALTIME).or((trace_clock == snapshot::REALTIME).then_some(0));
        let clock = |name, offset: i128| {
            let mut clock = Clock::new(name, Some(1_000_000_000));
            clock.set_offset(date.unwrap_or(0) + offset);
            clock.unix_epoch = date.is_some();
            clock
        };
        let mut schema = Schema::default();
        let mut trace = Trace::new(NAME);
        trace.timeline = true;
        schema.add_trace(trace);
        let own = schema.add_clock(clock(TRACE_CLOCK, 0));
        schema.add_stream(Stream::new("", Some(own)));
        let boot_clock = match lead(snapshot::BOOTTIME) {
            Some(lead) if trace_clock != snapshot::BOOTTIME => schema.add_clock(clock("boot", -lead)),
            _ => own,
        };
        Self { schema, clocks, boot_clock }
    }
}

/// Adds the first machine's snapshots among `packets`. With `limits`, also those in the first compressed packet.
fn gather(packets: &[u8], snapshots: &mut Vec<Vec<u8>>, mut limits: Option<&Limits>) {
    for packet in Fields(packets).all(trace::PACKET).map(Fields) {
        for field in packet.sound() {
            match (field.number, field.value) {
                (packet::CLOCK_SNAPSHOT, Wire::Bytes(snapshot))
                    if packet.number(packet::MACHINE_ID).unwrap_or(0) == 0 =>
                {
                    snapshots.push(snapshot.to_vec());
                }
                (packet::DEFLATED | packet::ZSTD, Wire::Bytes(compressed)) => {
                    let Some(limits) = limits.take() else { continue };
                    let mut inner = Vec::new();
                    _ = inflate(field.number, compressed, limits, &mut inner);
                    gather(&inner, snapshots, None);
                }
                _ => {}
            }
        }
    }
}

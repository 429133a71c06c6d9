//! Traces that came from CTF, laid out by hand.

use std::sync::Arc;

use tracebridge_core::{
    Batch, Entry, Fit, Recording, Source,
    model::{Mark, MarkKind, Schema},
};

use super::{Folder, Request, events, recording, to, words};
use crate::ctf::hints::{Hint, PacketHint, TraceHint};

const METADATA: &str = r#"/* CTF 1.8 */
typealias integer { size = 8; } := u8;
typealias integer { size = 16; } := u16;
trace {
    major = 1; minor = 8; byte_order = le; uuid = "00000000-0000-0000-0000-000000000001";
    packet.header := struct { u8 stream_instance_id; };
};
clock { name = c; };
typealias integer { size = 8; map = clock.c.value; } := t8;
typealias integer { size = 64; map = clock.c.value; } := t64;
stream {
    packet.context := struct {
        t64 timestamp_begin; t64 timestamp_end; u16 content_size; u16 packet_size;
        u8 packet_seq_num; u8 events_discarded; u8 cpu;
    };
    event.header := struct { t8 timestamp; };
};
event { name = e; fields := struct { u8 v; }; };
"#;

/// A packet of 32 bytes. Each event is the low byte of a time, and a value.
fn packet(times: [u64; 2], [sequence, discarded, cpu]: [u8; 3], events: &[u8]) -> Vec<u8> {
    let content_bits = 8 * (24 + events.len() as u16);
    let sizes = [content_bits.to_le_bytes(), 256u16.to_le_bytes()].concat();
    let mut packet = [&[0], &words(&times)[..], &sizes, &[sequence, discarded, cpu], events].concat();
    packet.resize(32, 0);
    packet
}

/// Four packets, whose times wrap. The third follows losses of both kinds, and the last is empty.
fn packets() -> [Vec<u8>; 4] {
    [
        packet([0x0f0, 0x210], [0, 0, 7], &[0xf0, 1, 0x80, 2, 0x10, 3]),
        packet([0x210, 0x300], [1, 0, 7], &[0x20, 4]),
        packet([0x900, 0x910], [4, 9, 7], &[0x01, 5]),
        packet([0x910, 0x920], [5, 9, 7], &[]),
    ]
}

fn sample() -> Recording {
    Folder::with(&[("metadata", METADATA.as_bytes()), ("s", &packets().concat())]).read()
}

/// `trace` with the entries that `edit` makes of each of its own.
fn edited(trace: &Recording, mut edit: impl FnMut(Entry<'_>, &mut Batch)) -> Recording {
    let mut batch = Batch::default();
    trace.batch().entries().for_each(|entry| edit(entry, &mut batch));
    recording(Arc::clone(trace.schema()), batch)
}

/// `trace` with another schema, in which `edit` has changed the trace and the clock.
fn redescribed(trace: &Recording, edit: impl Fn(&mut TraceHint, &mut i64)) -> Recording {
    let (old, mut schema) = (trace.schema(), Schema::default());
    let (mut description, mut clock) = ((*old.traces()[0]).clone(), (*old.clocks()[0]).clone());
    let mut hint = TraceHint::from_hints(&description.hints).unwrap().unwrap();
    edit(&mut hint, &mut clock.offset_seconds);
    description.hints = hint.to_hints();
    schema.add_trace(description);
    schema.add_clock(clock);
    schema.add_stream(Arc::clone(&old.streams()[0]));
    schema.add_class(Arc::clone(&old.classes()[0]));
    recording(schema, trace.batch().clone())
}

fn marks(trace: &Recording, kind: MarkKind) -> Vec<Mark> {
    trace.batch().marks().iter().map(|(_, mark)| mark.clone()).filter(|mark| mark.kind == kind).collect()
}

#[test]
fn overlapping_snapshots_are_written_back_byte_for_byte() {
    let packets = packets();
    let files = [
        ("one/metadata", METADATA.as_bytes()),
        ("one/s", &packets[..2].concat()),
        ("one/empty", &[]),
        ("two/metadata", METADATA.as_bytes()),
        ("two/s", &packets[1..].concat()),
    ];
    let trace = Folder::with(&files).read();
    assert_eq!(to("ctf", "index=true").fit(&trace), Ok(Fit::Exact));
    let written = to("ctf", "").write(&trace).unwrap();
    for (name, bytes) in files {
        assert_eq!(written.file(name), bytes, "{name}");
    }
    assert!(!written.path().join("tracebridge").exists());
}

#[test]
fn the_other_dialect_has_the_same_streams_and_comes_back_equal() {
    let there = to("ctf2", "").write(&sample()).unwrap();
    assert_eq!(there.file("s"), packets().concat());
    assert_eq!(there.file("metadata")[0], 0x1e);
    assert_eq!(there.read(), sample());
    assert_eq!(to("ctf", "").write(&there.read()).unwrap().file("metadata"), METADATA.as_bytes());
}

#[test]
fn another_byte_order_keeps_the_packets() {
    let written = to("ctf", "byte-order=be").write(&sample()).unwrap();
    let first = b"\0\0\0\0\0\0\0\0\xf0\0\0\0\0\0\0\x02\x10\0\xf0\x01\0\0\0\x07\xf0\x01\x80\x02\x10\x03\0\0";
    assert_eq!(written.file("s")[..32], *first);
    assert_eq!(written.read(), sample());
}

#[test]
fn a_moved_clock_gets_new_metadata() {
    let trace = redescribed(&sample(), |_, seconds| *seconds = 5);
    assert_eq!(to("ctf", "").fit(&trace), Ok(Fit::Retyped { keeps_boundaries: true }));
    let metadata = to("ctf", "").write(&trace).unwrap().file("metadata");
    assert!(String::from_utf8(metadata).unwrap().contains("offset_s = 5;"));
}

#[test]
fn larger_packets_join_those_that_no_loss_lies_between() {
    let read = to("ctf", "packet-size=256").write(&sample()).unwrap().read();
    let bounds: Vec<_> =
        marks(&read, MarkKind::Boundary).iter().flat_map(|mark| mark.time.zip(mark.end)).collect();
    assert_eq!(bounds, [(0x0f0, 0x300), (0x900, 0x910), (0x910, 0x920)]);
    assert_eq!(events(&read), events(&sample()));
    for kind in [MarkKind::LostEvents, MarkKind::LostPackets] {
        assert_eq!(marks(&read, kind), marks(&sample(), kind));
    }
}

#[test]
fn any_selection_of_events_and_marks_keeps_its_times() {
    let sample = sample();
    // The bits of a pattern say which of the 11 entries are kept.
    for pattern in (0..1 << 11).step_by(97) {
        let mut bits = pattern;
        let trace = edited(&sample, |entry, batch| {
            if bits & 1 == 1 {
                batch.push_entry(entry);
            }
            bits >>= 1;
        });
        for thinned in [true, false] {
            let read = Request { thinned, ..to("ctf", "") }.write(&trace).unwrap().read();
            assert_eq!(events(&read), events(&trace), "{pattern:#b}");
        }
    }
}

#[test]
fn a_filter_invents_no_lost_packets() {
    let is_second = |entry: Entry<'_>| match entry {
        Entry::Event(event) => event.head.time == Some(0x220),
        Entry::Mark(mark) => mark.time == Some(0x210),
    };
    let trace = edited(&sample(), |entry, batch| {
        if !is_second(entry) {
            batch.push_entry(entry)
        }
    });
    let read = Request { thinned: true, ..to("ctf", "") }.write(&trace).unwrap().read();
    assert_eq!(
        marks(&read, MarkKind::LostPackets).iter().map(|mark| mark.count).collect::<Vec<_>>(),
        [Some(2)]
    );
}

#[test]
fn another_packet_context_starts_a_packet() {
    let trace = edited(&sample(), |entry, batch| match entry {
        Entry::Event(event) if event.head.time == Some(0x180) => batch.push(event.head, &words(&[8, 2])),
        _ => batch.push_entry(entry),
    });
    let read = to("ctf", "").write(&trace).unwrap().read();
    assert_eq!(events(&read), events(&trace));
    assert_eq!(marks(&read, MarkKind::Boundary).len(), 6);
    assert_eq!(marks(&read, MarkKind::LostPackets).len(), 1);
}

#[test]
fn hints_that_do_not_hold_are_carried_and_not_followed() {
    let edits: [fn(&mut TraceHint); 4] = [
        |hint| hint.pieces[0].folder = "../outside".into(),
        |hint| hint.pieces[0].metadata = 1,
        |hint| hint.metadata[0].text = METADATA.replace("u8 v", "u16 v"),
        |hint| hint.metadata[0].text.truncate(100),
    ];
    for edit in edits {
        let trace = redescribed(&sample(), |hint, _| edit(hint));
        assert!(matches!(to("ctf", "").fit(&trace), Ok(Fit::Lowered(_))));
        assert_eq!(to("ctf", "").write(&trace).unwrap().read(), trace);
    }
}

#[test]
fn a_packet_that_cannot_be_is_an_error() {
    let cases = [
        (PacketHint { file: 1, ..PacketHint::default() }, "bad-hint"),
        (PacketHint { copies: vec![0], ..PacketHint::default() }, "bad-hint"),
        (PacketHint { size: 8192, ..PacketHint::default() }, "misfit"),
        (PacketHint { size: u64::MAX, ..PacketHint::default() }, "misfit"),
    ];
    for (hint, code) in cases {
        let mut batch = sample().batch().clone();
        batch.marks_mut().next().unwrap().hints = hint.to_hints();
        let error = to("ctf", "").write(&Recording::new(batch)).err().unwrap();
        assert_eq!(error.finding().code, code, "{hint:?}");
    }
}

#[test]
fn what_babeltrace_would_abort_on_is_lowered_or_framed_anew() {
    let metadata = METADATA.replace("t64 timestamp_begin; t64 timestamp_end;", "");
    let stream = b"\0\x50\0\x50\0\0\0\x07\x10\x01";
    let trace = Folder::with(&[("metadata", metadata.as_bytes()), ("s", stream)]).read();
    assert!(matches!(to("ctf2", "").fit(&trace), Ok(Fit::Lowered(_))));
    assert_eq!(to("ctf2", "").write(&trace).unwrap().read(), trace);
    let framed = to("ctf2", "header=auto").write(&trace).unwrap().read();
    assert_eq!(marks(&framed, MarkKind::Boundary)[0].end, Some(0x10));
    assert_eq!(events(&framed), events(&trace));
}

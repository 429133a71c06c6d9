//! How packets become streams, and streams a trace.

use tracebridge_core::{Seal, Window, values::Cursor};

use super::*;
use crate::ctf::{
    hints::{Hint, PacketHint},
    origin,
};

#[test]
fn a_ring_of_files_is_one_stream_in_time_order() {
    let (all, metadata) = (packets(3, 2), metadata());
    let files = [("metadata", metadata.as_bytes()), ("c_0", &all[2].bytes()), ("c_1", &file(&all[..2]))];
    let outcome = read(folder(&files), &context(&[]));
    assert_eq!((outcome.times(), outcome.schema.streams().len()), (vec![1, 2, 3, 4, 5, 6], 1));
}

#[test]
fn overlapping_snapshots_give_each_packet_once() {
    let (all, early) = (packets(3, 1), metadata());
    let late = format!("{early} event {{ name = later; id = 2; }};");
    let files = [
        ("one/metadata", early.as_bytes()),
        ("one/chan", &file(&all[..2])),
        ("two/metadata", late.as_bytes()),
        ("two/chan", &file(&all[1..])),
    ];
    let outcome = read(folder(&files), &context(&[]));
    assert_eq!((outcome.times(), outcome.schema.classes().len()), (vec![1, 2, 3], 2));
    let hints = outcome.marks.iter().map(|(_, mark)| PacketHint::from_hints(&mark.hints).unwrap().unwrap());
    let places: Vec<_> = hints.map(|hint| (hint.file, hint.copies)).collect();
    assert_eq!(places, [(0, vec![]), (0, vec![1]), (1, vec![])]);
}

#[test]
fn folders_whose_classes_clash_stay_apart_despite_their_uuid() {
    let (one, stream) = (metadata(), file(&packets(1, 1)));
    let two = one.replace("u32 v;", "u16 low; u16 high;");
    let files = [
        ("a/metadata", one.as_bytes()),
        ("a/chan", &stream),
        ("b/metadata", two.as_bytes()),
        ("b/chan", &stream),
    ];
    let outcome = read(folder(&files), &context(&[]));
    assert_eq!(outcome.events.iter().map(|(_, values)| values.len()).collect::<Vec<_>>(), [8, 16]);
    assert_eq!(outcome.codes, ["unrelated-clocks"]);
    assert!(read(folder(&files), &context(&[("force-correlate", "true")])).codes.is_empty());
}

#[test]
fn losses_are_marked_also_when_their_counters_wrap() {
    let first = Packet { discarded: 65_530, ..Packet::new(65_535, [1, 2]) };
    let second = Packet { discarded: 4, ..Packet::new(2, [7, 9]) };
    let outcome = read(trace(&metadata(), &file(&[first, second])), &context(&[]));
    let marks =
        outcome.marks.iter().map(|(before, mark)| (*before, mark.kind, mark.time, mark.end, mark.count));
    let wanted = [
        (0, MarkKind::Boundary, Some(1), Some(2), None),
        (2, MarkKind::LostEvents, Some(2), Some(9), Some(10)),
        (2, MarkKind::LostPackets, Some(2), Some(7), Some(2)),
        (2, MarkKind::Boundary, Some(7), Some(9), None),
    ];
    assert_eq!(marks.collect::<Vec<_>>(), wanted);
}

#[test]
fn a_narrow_counter_that_falls_a_little_has_wrapped() {
    let first = Packet { discarded: 30, ..Packet::new(200, [1, 2]) };
    let second = Packet { discarded: 20, ..Packet::new(100, [7, 9]) };
    let outcome = read(trace(&metadata(), &file(&[first, second])), &context(&[]));
    let losses = outcome.marks.iter().filter_map(|(_, mark)| Some((mark.kind, mark.count?)));
    assert_eq!(losses.collect::<Vec<_>>(), [(MarkKind::LostEvents, 65_526), (MarkKind::LostPackets, 65_435)]);
}

#[test]
fn a_window_skips_packets_but_no_event_inside_it() {
    let mut random = Random(3);
    let right = packets(10, 10);
    let change = |change: &mut dyn FnMut(&mut Packet)| {
        let mut packets = right.clone();
        packets.iter_mut().for_each(change);
        packets
    };
    let traces = [
        right.clone(),
        change(&mut |packet| packet.bounds = (packet.bounds.0 + 3, packet.bounds.1 - 3)),
        change(&mut |packet| packet.bounds.1 = 0),
        change(&mut |packet| packet.bounds = (random.below(100), random.below(100))),
        change(&mut |packet| packet.times.reverse()),
        right.iter().rev().cloned().collect(),
    ];
    for (case, packets) in traces.iter().enumerate() {
        let trace = trace(&metadata(), &file(packets));
        let full = read(&trace, &context(&[]));
        for range in (0..105).step_by(4).map(|start| start..=start + 3) {
            let narrowed =
                read_after(&trace, &context(&[]), |source| source.narrow(&Window::new(vec![range.clone()])));
            let inside = |outcome: &Outcome| {
                outcome.times().into_iter().filter(|time| range.contains(time)).collect::<Vec<_>>()
            };
            assert_eq!(inside(&narrowed), inside(&full), "case {case}, {range:?}");
            assert!(case > 2 || narrowed.events.len() <= 20, "case {case}, {range:?}");
        }
    }
}

#[test]
fn the_intersection_is_when_all_streams_ran() {
    let crashed = Packet { instance: 1, bounds: (4, 0), ..Packet::new(0, [5, 7]) }.bytes();
    let trace = folder(&[("metadata", metadata().as_bytes()), ("a", &file(&packets(3, 3))), ("b", &crashed)]);
    assert_eq!(read(&trace, &context(&[("stream-intersection", "true")])).times(), [4, 5, 5, 6, 7, 7]);
}

#[test]
fn an_event_can_be_larger_than_a_batch() {
    let text = vec![b'x'; 700_000];
    let event = |time: u64| [&time.to_le_bytes()[..], &[1], &text, &[0]].concat();
    let metadata = bare_metadata().replace("u32 v", "string v");
    let outcome = read(trace(&metadata, &[event(1), event(2)].concat()), &context(&[]));
    assert_eq!(outcome.times(), [1, 2]);
    assert!(outcome.events.iter().all(|(_, values)| Cursor::new(values).bytes() == text));
}

#[test]
fn many_streams_merge() {
    let trace = folder(&[("metadata", metadata().as_bytes())]);
    for instance in 0..300 {
        let packet =
            Packet { instance, ..Packet::new(0, [300 - u64::from(instance), 301 + u64::from(instance)]) };
        fs::write(trace.path().join(format!("chan_{instance}")), packet.bytes()).unwrap();
    }
    assert_eq!(read(&trace, &context(&[])).times(), (1..=600).collect::<Vec<_>>());
}

#[test]
fn the_origin_record_and_its_seal_are_handed_over() {
    let (metadata, packets, record) = (metadata(), packets(2, 3), vec![7; 300_000]);
    let trace = folder(&[
        ("metadata", metadata.as_bytes()),
        ("chan", &file(&packets)),
        ("tracebridge/origin", &record),
    ]);
    let mut source = crate::ctf::read::open(&Input::new(trace.path()), &context(&[])).unwrap();
    let mut got = Vec::new();
    (0..3).for_each(|_| source.read_origin(&mut got).unwrap());
    assert!(source.has_origin() && got == record);
    while source.read(&mut Batch::default()).unwrap() {}
    let mut seal: Seal = origin::seal_metadata(metadata.as_bytes());
    for (number, packet) in (0..).zip(&packets) {
        seal += origin::seal_packet(number, &packet.bytes()[..HEAD + 3 * EVENT]);
    }
    assert_eq!(source.seal(), seal);
}

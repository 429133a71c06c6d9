//! Damaged streams: refused with a reason, or salvaged without inventing an event.

use std::fs;

use tracebridge_core::{ErrorKind, model::MarkKind};

use super::*;

/// The bytes of each of `packets(_, 4)`.
const PACKET: usize = HEAD + 4 * EVENT + 3;

#[test]
fn a_cut_at_any_length_leaves_exactly_the_whole_events() {
    let (bytes, trace) = (file(&packets(3, 4)), trace(&metadata(), b""));
    for length in 0..=bytes.len() {
        fs::write(trace.path().join("chan"), &bytes[..length]).unwrap();
        let whole = length / PACKET * 4 + (length % PACKET).saturating_sub(HEAD) / EVENT;
        let (strict, salvaged) = (read(&trace, &context(&[])), read(&trace, &salvaging()));
        assert_eq!(salvaged.times(), (1..=whole as u64).collect::<Vec<_>>(), "{length}");
        assert_eq!((strict.times(), &salvaged.error), (salvaged.times(), &None), "{length}");
        if length % PACKET != 0 {
            assert!(strict.failure().1.contains("--salvage"), "{length}");
            assert_eq!(
                (&salvaged.codes[..], salvaged.marks_of(MarkKind::Gap).len()),
                (&["truncated"][..], 1)
            );
        }
    }
}

#[test]
fn recorded_streams_survive_cuts_and_flipped_bytes() {
    let mut random = Random(1);
    for name in ["barectf-bits-be", "ctf2-made-all-be"] {
        let whole = read(recorded(name), &context(&[]));
        let bytes = fs::read(recorded(name).join(&whole.schema.streams()[0].name)).unwrap();
        let trace = trace(&fs::read_to_string(recorded(name).join("metadata")).unwrap(), &bytes[..]);
        let whole = read(&trace, &context(&[]));
        for _ in 0..40 {
            let at = random.below(bytes.len() as u64) as usize;
            fs::write(trace.path().join("chan"), &bytes[..at]).unwrap();
            let cut = read(&trace, &salvaging());
            assert!(cut.error.is_none() && whole.events.starts_with(&cut.events), "{name} cut at {at}");
            let mut flipped = bytes.clone();
            flipped[at] ^= 1 + random.below(255) as u8;
            fs::write(trace.path().join("chan"), flipped).unwrap();
            let harmed = read(&trace, &salvaging());
            assert!(
                harmed.error.is_none() && harmed.events.starts_with(&cut.events),
                "{name} flipped at {at}"
            );
        }
    }
}

#[test]
fn a_flipped_byte_costs_no_other_packet() {
    let (bytes, trace) = (file(&packets(3, 4)), trace(&metadata(), b""));
    for (at, mask) in (PACKET..2 * PACKET).flat_map(|at| [(at, 0x01), (at, 0x80), (at, 0xff)]) {
        let mut flipped = bytes.clone();
        flipped[at] ^= mask;
        fs::write(trace.path().join("chan"), flipped).unwrap();
        let times = read(&trace, &salvaging()).times();
        assert!(times.starts_with(&[1, 2, 3, 4]) && times.ends_with(&[9, 10, 11, 12]), "{at}: {times:?}");
        assert!(times.len() <= 12, "{at}: {times:?}");
    }
}

#[test]
fn each_kind_of_damage_says_where_and_keeps_the_rest() {
    let sound = file(&packets(3, 4));
    let patched = |at: usize, patch: &[u8]| {
        [&sound[..PACKET + at], patch, &sound[PACKET + at + patch.len()..]].concat()
    };
    let holed = [&sound[..PACKET + HEAD + EVENT + 5], &sound[2 * PACKET..]].concat();
    let cases: [(Vec<u8>, &str, &str, &[u64]); _] = [
        (patched(0, &[0; 4]), "bad-magic", "byte 89: the packet's magic number is 0x00000000", &[5, 6, 7, 8]),
        (patched(0, &[0; PACKET]), "bad-magic", "byte 89", &[]),
        (patched(4, &[9]), "mixed-streams", "instance 9", &[]),
        (patched(6, &[1]), "bad-size", "513 bits", &[]),
        (patched(10, &[0xff, 0xff]), "bad-size", "65535 bits", &[]),
        (patched(9, &[0x70]), "truncated", "byte 89", &[5, 6, 7, 8]),
        (
            patched(HEAD + 2 * EVENT + 8, &[47]),
            "unknown-event",
            "byte 149: stream class 0 has no event class with the id 47",
            &[5, 6],
        ),
        (holed, "truncated", "another packet starts after 52", &[5]),
    ];
    for (bytes, code, says, kept) in cases {
        let trace = trace(&metadata(), &bytes);
        assert!(read(&trace, &context(&[])).failure().1.contains("--salvage"), "{says}");
        let salvaged = read(&trace, &salvaging());
        assert_eq!(salvaged.times(), [&[1, 2, 3, 4], kept, &[9, 10, 11, 12]].concat(), "{says}");
        assert_eq!((&salvaged.codes[..], salvaged.marks_of(MarkKind::Gap).len()), (&[code][..], 1), "{says}");
        assert!(salvaged.findings[0].contains(says), "{:?}", salvaged.findings);
    }
}

#[test]
fn content_that_turns_to_zeros_invents_no_event() {
    let metadata = metadata().replace("id = 1", "id = 0");
    let zeroed = |packet: Packet| {
        let mut bytes = packet.bytes();
        bytes[HEAD + 8] = 0;
        bytes[HEAD + EVENT..].fill(0);
        trace(&metadata, &bytes)
    };
    let crashed = read(zeroed(Packet::new(0, 1..=5)), &salvaging());
    assert_eq!((crashed.times(), crashed.codes), (vec![1], vec!["truncated"]));
    let sound = read(zeroed(Packet::new(0, [0; 5])), &context(&[]));
    assert_eq!((sound.times(), sound.error), (vec![0; 5], None));
}

#[test]
fn packets_without_a_magic_number_are_found_again_by_their_size() {
    let mut bytes = file(&packets(3, 4));
    bytes[PACKET + 6] = 1;
    let salvaged = read(trace(&metadata().replace("magic", "filler"), &bytes), &salvaging());
    assert_eq!(salvaged.times(), [1, 2, 3, 4, 9, 10, 11, 12]);
}

#[test]
fn lengths_are_refused_before_anything_is_allocated() {
    let with_fields = |fields: &str| {
        format!(
            "{PRELUDE} trace {{ major = 1; minor = 8; byte_order = le; }}; event {{ name = e; fields := struct {{ {fields} }}; }};"
        )
    };
    let huge = read(trace(&with_fields("u64 n; u64 list[n];"), &[0xff; 16]), &context(&[]));
    assert_eq!(huge.failure().0, "truncated");
    let mut context = context(&[]);
    context.limits.set("empty-elements", 1000).unwrap();
    let hollow = read(trace(&with_fields("u8 n; struct {} list[n][n];"), &[200]), &context);
    assert_eq!(hollow.error.as_ref().map(Error::kind), Some(ErrorKind::Limit));
    assert!(hollow.failure().1.contains("`empty-elements`"));
    assert_eq!(read(trace(&with_fields("struct {} nothing;"), &[1]), &context).failure().0, "bad-event");
}

#[test]
fn a_thorough_read_compares_the_index_with_the_packets() {
    let index = |entries: &[[u64; 7]]| {
        let head = [0xC1F1_DCC1_u32, 1, 0, 56].map(u32::to_be_bytes).concat();
        head.into_iter()
            .chain(entries.iter().flatten().flat_map(|word| word.to_be_bytes()))
            .collect::<Vec<_>>()
    };
    let (first, second) = ([0, 712, 688, 1, 4, 0, 0], [89, 712, 688, 5, 8, 0, 0]);
    let cases = [
        (index(&[first, second]), None),
        (index(&[first, [89, 712, 688, 5, 7, 0, 0]]), Some("byte 72: the index gives 7 as the end time")),
        (index(&[first]), Some("ends before the packet at byte 89")),
        (index(&[first, second, second]), Some("lists 3 packets, and the stream file has 2")),
        (b"junk".to_vec(), Some("does not start as")),
    ];
    for (index, says) in cases {
        let (metadata, stream, mut context) = (metadata(), file(&packets(2, 4)), context(&[]));
        let trace =
            folder(&[("metadata", metadata.as_bytes()), ("chan", &stream), ("index/chan.idx", &index)]);
        assert!(read(&trace, &context).findings.is_empty());
        context.thorough = true;
        let outcome = read(&trace, &context);
        assert_eq!((outcome.events.len(), outcome.findings.len()), (8, says.iter().count()));
        assert!(says.is_none_or(|says| outcome.findings[0].contains(says)), "{:?}", outcome.findings);
    }
}

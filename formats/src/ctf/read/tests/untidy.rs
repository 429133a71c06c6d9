//! Input that is whole, but not as the specification has it.

use super::*;

#[test]
fn stray_files_are_named_and_skipped() {
    let strays: [(&str, &[u8]); _] = [
        ("README", b"Captured on the bench rig.\n"),
        ("notes.txt", b"ok"),
        ("Thumbs.db", b"\xd0\xcf\x11\xe0"),
        ("plot", b"\x89PNG\r\n\x1a\n\0\0"),
    ];
    for (metadata, stream) in [(metadata(), file(&packets(1, 3))), (bare_metadata(), events(&[1, 2, 3]))] {
        let own =
            [("metadata", metadata.as_bytes()), ("chan", &stream), ("chan~", &stream), (".DS_Store", b"x")];
        let outcome = read(folder(&[&own[..], &strays].concat()), &context(&[]));
        assert_eq!((outcome.times(), outcome.codes), (vec![1, 2, 3], vec!["stray-file"; 5]));
    }
}

#[test]
fn zeros_at_the_end_are_no_events() {
    let zero_id = |mut bytes: Vec<u8>| {
        bytes[8] = 0;
        bytes
    };
    let cases = [
        (metadata(), file(&packets(1, 1))),
        (bare_metadata(), events(&[1])),
        (bare_metadata().replace("id = 1", "id = 0"), zero_id(events(&[1]))),
    ];
    for (metadata, stream) in cases {
        let outcome = read(trace(&metadata, &[stream, vec![0; 100_000]].concat()), &context(&[]));
        assert_eq!((outcome.times(), outcome.codes, outcome.error), (vec![1], vec!["zero-tail"], None));
    }
}

#[test]
fn the_error_for_console_text_says_how_much_to_skip() {
    for (metadata, stream) in [(metadata(), file(&packets(2, 2))), (bare_metadata(), events(&[1, 2, 3, 4]))] {
        let trace = trace(&metadata, &[b"*** Booting ***\r\n", &stream[..]].concat());
        assert!(read(&trace, &context(&[])).failure().1.contains("pass -I skip=17"));
        assert_eq!(read(&trace, &context(&[("skip", "17")])).times(), [1, 2, 3, 4]);
    }
}

#[test]
fn time_that_falls_is_kept_or_unwrapped() {
    let trace = trace(&bare_metadata(), &events(&[200, 250, 10, 90, 5]));
    let kept = read(&trace, &context(&[]));
    assert_eq!((kept.times(), &kept.codes[..]), (vec![200, 250, 10, 90, 5], &["time-falls"][..]));
    assert!(kept.findings[0].contains("byte 26: time falls from 250 to 10"));
    let by_bits = read(&trace, &context(&[("unwrap", "8")]));
    assert_eq!((by_bits.times(), by_bits.codes), (vec![200, 250, 266, 346, 517], vec![]));
    assert_eq!(read(&trace, &context(&[("unwrap", "1000")])).times(), [200, 250, 1010, 1090, 2005]);
}

#[test]
fn streams_without_metadata_are_never_passed_over() {
    let (metadata, stream) = (metadata(), file(&packets(1, 2)));
    let top =
        folder(&[("good/metadata", metadata.as_bytes()), ("good/chan", &stream), ("lost/chan", &stream)]);
    let both = read(&top, &context(&[]));
    assert_eq!((both.times(), both.codes), (vec![1, 2], vec!["missing-metadata"]));
    assert!(read(top.path().join("lost"), &context(&[])).failure().1.contains("-I metadata=PATH"));
    let given = top.path().join("good/metadata");
    let context = context(&[("metadata", given.to_str().unwrap())]);
    assert_eq!(read(top.path().join("lost"), &context).times(), [1, 2]);
    assert_eq!(read(&top, &context).times(), [1, 1, 2, 2]);
}

#[test]
fn another_uuid_is_odd_in_a_whole_file_and_damage_in_part_of_one() {
    let metadata = metadata().replace("u32 magic;", "u32 magic; u8 uuid[16];");
    let with_uuid = |packet: &Packet, last: u128| {
        let mut bytes = packet.bytes();
        for size in [6, 10] {
            let longer = u16::from_le_bytes([bytes[size], bytes[size + 1]]) + 128;
            bytes[size..size + 2].copy_from_slice(&longer.to_le_bytes());
        }
        [&bytes[..4], &last.to_be_bytes(), &bytes[4..]].concat()
    };
    let packets = packets(2, 1);
    let read_with = |first, second| {
        read(
            trace(&metadata, &[with_uuid(&packets[0], first), with_uuid(&packets[1], second)].concat()),
            &context(&[]),
        )
    };
    let whole = read_with(2, 2);
    assert_eq!((whole.times(), whole.codes), (vec![1, 2], vec!["bad-uuid"]));
    assert_eq!(read_with(1, 2).failure().0, "bad-uuid");
}

#[test]
fn an_index_without_its_stream_is_warned_of() {
    let outcome =
        read(folder(&[("metadata", metadata().as_bytes()), ("index/chan_1.idx", b"")]), &context(&[]));
    assert_eq!((&outcome.codes[..], outcome.error), (&["missing-stream"][..], None));
    assert!(outcome.findings[0].contains("chan_1"));
}

#[test]
fn a_file_of_a_trace_can_be_the_input() {
    let other = Packet { instance: 1, ..Packet::new(0, [7]) }.bytes();
    let trace = folder(&[("metadata", metadata().as_bytes()), ("a", &file(&packets(1, 2))), ("b", &other)]);
    assert_eq!(read(trace.path().join("metadata"), &context(&[])), read(&trace, &context(&[])));
    assert_eq!(read(trace.path().join("b"), &context(&[])).times(), [7]);
}

#[cfg(target_os = "linux")]
#[test]
fn odd_names_and_looping_links_are_read() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    use crate::ctf::hints::{Hint, StreamHint};

    let trace = folder(&[("metadata", metadata().as_bytes())]);
    fs::write(trace.path().join(OsStr::from_bytes(b"k\xe4se")), file(&packets(1, 2))).unwrap();
    std::os::unix::fs::symlink(".", trace.path().join("again")).unwrap();
    let outcome = read(&trace, &context(&[]));
    assert_eq!((outcome.times(), outcome.schema.traces().len()), (vec![1, 2], 1));
    let hint = StreamHint::from_hints(&outcome.schema.streams()[0].hints).unwrap().unwrap();
    assert_eq!(&hint.files[0].name[..], b"k\xe4se");
}

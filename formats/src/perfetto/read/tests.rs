//! Reads packets that are laid out by hand, cut or damaged.

use tracebridge_core::{Batch, Confidence, ReadContext, Reader, Registry, Report, Result, Source};

use super::rate;
use crate::perfetto::{
    Perfetto,
    layout::{event, interned, packet, trace, track},
    proto::PutProto,
};

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/../testdata/perfetto/{name}.pftrace", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The name and the last word of each event.
fn read(file: &[u8], report: Report) -> Result<Vec<(String, Option<u64>)>> {
    let mut registry = Registry::default();
    registry.add(Perfetto);
    let mut context = ReadContext::default();
    context.format = Some("perfetto".to_owned());
    context.report = report;
    context.limits.set("block-size", 1 << 20)?;
    let mut reader = Reader::from_bytes(&registry, "in.pftrace", file, &context)?;
    let (mut batch, mut events) = (Batch::default(), Vec::new());
    while reader.read(&mut batch)? {
        batch.validate().unwrap();
        for event in batch.events() {
            let word = event.values.last_chunk().map(|&word| u64::from_le_bytes(word));
            events.push((batch.schema()[event.head.class].name.clone(), word));
        }
    }
    Ok(events)
}

#[test]
fn a_cut_keeps_a_prefix_and_a_flipped_byte_costs_few_packets() {
    for name in ["annotations", "legacy"] {
        let file = sample(name);
        let whole = read(&file, Report::default()).unwrap();
        for at in 0..file.len() {
            assert!(
                whole.starts_with(&read(&file[..at], Report::salvaging()).unwrap()),
                "{name} cut at {at}"
            );
            let mut flipped = file.clone();
            flipped[at] ^= 0x04;
            let kept = read(&flipped, Report::salvaging()).unwrap().len();
            assert!(kept + 6 >= whole.len(), "{name}: a flip at {at} leaves {kept}");
        }
    }
}

#[test]
fn a_counter_is_scaled_and_summed_until_its_sequence_is_cleared() {
    let mut file = Vec::new();
    file.message(trace::PACKET, |out| {
        out.message(packet::TRACK_DESCRIPTOR, |out| {
            out.number(track::UUID, 9);
            out.text(track::NAME, b"bytes");
            out.message(track::COUNTER, |out| {
                out.small_numbers([(track::MULTIPLIER, 10), (track::IS_INCREMENTAL, 1)])
            });
        });
    });
    for (flags, value) in [(packet::STATE_CLEARED, 1), (packet::NEEDS_STATE, 2), (packet::STATE_CLEARED, 4)] {
        file.message(trace::PACKET, |out| {
            out.small_numbers([
                (packet::TIMESTAMP, 5),
                (packet::SEQUENCE_ID, 1),
                (packet::SEQUENCE_FLAGS, flags),
            ]);
            out.message(packet::TRACK_EVENT, |out| {
                out.small_numbers([(event::TYPE, event::COUNTER), (event::TRACK_UUID, 9)]);
                out.number(event::COUNTER_VALUE, value);
            });
        });
    }
    assert_eq!(
        read(&file, Report::default()).unwrap()[1..],
        [10, 30, 40].map(|sum| ("bytes".to_owned(), Some(sum)))
    );
}

#[test]
fn a_bare_end_follows_its_sequence_to_another_thread() {
    let mut file = Vec::new();
    for tid in [7, 8] {
        file.message(trace::PACKET, |out| {
            out.small_numbers([(packet::SEQUENCE_ID, 1), (packet::SEQUENCE_FLAGS, u64::from(tid == 7))]);
            out.message(packet::TRACK_DESCRIPTOR, |out| {
                out.number(track::UUID, tid);
                out.message(track::THREAD, |out| out.small_numbers([(track::PID, 1), (track::TID, tid)]));
            });
        });
        for time in [1, 2] {
            file.message(trace::PACKET, |out| {
                out.small_numbers([(packet::TIMESTAMP, time), (packet::SEQUENCE_ID, 1)]);
                out.message(packet::TRACK_EVENT, |out| out.number(event::TYPE, event::END));
            });
        }
    }
    let ends = read(&file, Report::default()).unwrap().into_iter().filter(|(name, _)| name.is_empty());
    assert_eq!(ends.map(|(_, tid)| tid.unwrap()).collect::<Vec<_>>(), [7, 7, 8, 8]);
}

#[test]
fn equal_bytes_follow_their_sequence_s_own_texts() {
    let mut file = Vec::new();
    file.message(trace::PACKET, |out| {
        out.message(packet::TRACK_DESCRIPTOR, |out| {
            out.number(track::UUID, 1);
            out.message(track::PROCESS, |out| out.number(track::PID, 1));
        });
    });
    for (sequence, flags, name) in [(1, 1, "a"), (1, 2, ""), (2, 1, "b"), (1, 2, ""), (1, 2, "c"), (1, 1, "")]
    {
        file.message(trace::PACKET, |out| {
            out.small_numbers([
                (packet::TIMESTAMP, 5),
                (packet::SEQUENCE_ID, sequence),
                (packet::SEQUENCE_FLAGS, flags),
            ]);
            out.message(packet::TRACK_EVENT, |out| {
                out.small_numbers([(event::NAME_IID, 1), (event::TRACK_UUID, 1)])
            });
            if !name.is_empty() {
                let mut entry = Vec::new();
                entry.number(interned::IID, 1);
                entry.text(interned::TEXT, name.as_bytes());
                out.message(packet::INTERNED_DATA, |out| out.text(interned::EVENT_NAMES, &entry));
            }
        });
    }
    let names: Vec<_> =
        read(&file, Report::default()).unwrap().into_iter().skip(1).map(|(name, _)| name).collect();
    assert_eq!(names, ["a", "a", "b", "a", "c", ""]);
}

#[test]
fn a_packet_that_unpacks_beyond_the_limit_is_refused() {
    let mut file = Vec::new();
    file.message(trace::PACKET, |out| {
        out.text(packet::ZSTD, &zstd::encode_all(&[0; 2 << 20][..], 1).unwrap())
    });
    assert!(read(&file, Report::default()).unwrap_err().to_string().contains("`block-size`"));
}

#[test]
fn text_that_starts_with_a_line_feed_is_no_trace() {
    let line = r#"{"name":"a","time":1}"#;
    for text in [format!("\n{line}\n").repeat(300), "\n\n\n".to_owned(), "\n# Notes\n".repeat(40)] {
        assert_eq!(rate(text.as_bytes()), Confidence::No, "{text:.30}");
    }
    assert_eq!(rate(&sample("wire")), Confidence::Certain);
}

//! What RAM dumps and links from boards hold, as files and as live streams.

use tracebridge_core::model::MarkKind;

use super::*;

/// [`metadata`] with a CPU in place of the instance, whose packets [`on_cpu`] lays out.
fn cpu_metadata() -> String {
    metadata()
        .replace("u16 stream_instance_id;", "")
        .replace("u32 packet_size;", "u16 cpu_id; u32 packet_size;")
}

fn on_cpu(cpu: u16, sequence: u16, times: impl IntoIterator<Item = u64>) -> Packet {
    Packet { instance: cpu, ..Packet::new(sequence, times) }
}

fn lost(outcome: &Outcome, kind: MarkKind) -> Vec<u64> {
    outcome.marks_of(kind).iter().filter_map(|mark| mark.count).collect()
}

fn stream_names(outcome: &Outcome) -> Vec<&str> {
    outcome.schema.streams().iter().map(|stream| stream.name.as_str()).collect()
}

#[test]
fn a_full_buffer_may_end_in_any_number_of_zeros() {
    // With the id 0, zeros are an event as soon as there are enough of them.
    let zero_id = bare_metadata() + "event { name = idle; id = 0; };";
    for metadata in [bare_metadata(), zero_id] {
        for zeros in 1..40 {
            let bytes = [events(&[300, 600, 900]), vec![0; zeros]].concat();
            let stored = read(trace(&metadata, &bytes), &context(&[]));
            let live = read_live(&metadata, &bytes, 7, context(&[]));
            for outcome in [stored, live] {
                assert_eq!((outcome.times(), &outcome.error), (vec![300, 600, 900], &None), "{zeros}");
                assert_eq!(outcome.codes, ["zero-tail"]);
            }
        }
    }
}

#[test]
fn a_ring_is_read_from_its_oldest_packet() {
    // The numbers pass the end of their 16 bits too.
    let ring: Vec<_> =
        (0..6).map(|index| Packet::new(0xfffd_u16.wrapping_add(index), [u64::from(index) + 1])).collect();
    for turn in 1..6 {
        let mut turned = ring.clone();
        turned.rotate_right(turn);
        let outcome = read(trace(&metadata(), &file(&turned)), &context(&[]));
        assert_eq!((outcome.times(), &outcome.codes[..]), (vec![1, 2, 3, 4, 5, 6], &["wrapped-ring"][..]));
        assert_eq!(lost(&outcome, MarkKind::LostPackets), [0; 0]);
    }
}

#[test]
fn a_tracer_that_starts_again_is_no_ring() {
    let packets = [Packet::new(2, [10]), Packet::new(3, [20]), Packet::new(0, [30]), Packet::new(1, [40])];
    let outcome = read(trace(&metadata(), &file(&packets)), &context(&[]));
    assert_eq!((outcome.times(), outcome.codes), (vec![10, 20, 30, 40], vec![]));
}

#[test]
fn a_torn_packet_in_a_ring_costs_only_itself() {
    let mut ring = packets(6, 1);
    ring.rotate_right(2);
    let mut bytes = file(&ring);
    let size = bytes.len() / 6;
    bytes[2 * size..][..12].fill(0xee);
    let outcome = read(trace(&metadata(), &bytes), &salvaging());
    assert_eq!((outcome.times(), outcome.codes), (vec![2, 3, 4, 5, 6], vec!["wrapped-ring", "bad-magic"]));
}

#[test]
fn senders_on_one_link_are_streams_of_their_own() {
    let mut packets = [
        on_cpu(1, 0, [2, 4]),
        on_cpu(0, 0, [1, 3]),
        on_cpu(1, 1, [6, 8]),
        on_cpu(0, 3, [5, 7]),
        on_cpu(1, 2, [9]),
    ];
    packets[2].discarded = 7;
    packets[4].discarded = 7;
    for metadata in [metadata(), cpu_metadata()] {
        let stored = read(trace(&metadata, &file(&packets)), &context(&[]));
        assert_eq!(stream_names(&stored), ["chan_0", "chan_1"]);
        let live = read_live(&metadata, &file(&packets), 1000, context(&[]));
        assert_eq!(stream_names(&live), ["stream", "stream_1"]);
        for outcome in [stored, live] {
            assert_eq!(outcome.times(), Vec::from_iter(1..=9));
            assert_eq!(
                (lost(&outcome, MarkKind::LostEvents), lost(&outcome, MarkKind::LostPackets)),
                (vec![7], vec![2])
            );
        }
    }
}

#[test]
fn cpus_that_share_a_sequence_number_lose_only_what_neither_has() {
    let packets = [
        on_cpu(0, 0, [1, 3]),
        on_cpu(1, 1, [2, 4]),
        on_cpu(0, 2, [5, 7]),
        on_cpu(1, 3, [6]),
        on_cpu(0, 4, [8]),
    ];
    let outcome = read(trace(&cpu_metadata(), &file(&packets)), &context(&[]));
    assert_eq!((outcome.times(), lost(&outcome, MarkKind::LostPackets)), (Vec::from_iter(1..=8), vec![]));
}

#[test]
fn a_stream_that_moves_between_cpus_stays_one() {
    let packets = [on_cpu(0, 0, [1, 2]), on_cpu(1, 1, [3, 4]), on_cpu(0, 2, [5])];
    assert_eq!(stream_names(&read(trace(&cpu_metadata(), &file(&packets)), &context(&[]))), ["chan"]);
}

#[test]
fn a_skipped_packet_is_not_the_tracers_loss() {
    let mut packets = packets(7, 1);
    packets.drain(2..4);
    let mut bytes = file(&packets);
    let size = bytes.len() / 5;
    bytes[2 * size..][..12].fill(0xee);
    for outcome in
        [read(trace(&metadata(), &bytes), &salvaging()), read_live(&metadata(), &bytes, 9, salvaging())]
    {
        assert_eq!((outcome.times(), lost(&outcome, MarkKind::LostPackets)), (vec![1, 2, 6, 7], vec![2]));
    }
}

#[test]
fn a_packet_that_lost_its_end_does_not_take_the_next_one() {
    let packets = packets(4, 5);
    for length in HEAD..packets[1].bytes().len() {
        let bytes =
            [file(&packets[..1]), packets[1].bytes()[..length].to_vec(), file(&packets[2..])].concat();
        let whole = ((length - HEAD) / EVENT) as u64;
        let wanted = Vec::from_iter((1..=5 + whole).chain(11..=20));
        assert_eq!(read(trace(&metadata(), &bytes), &salvaging()).times(), wanted, "{length}");
    }
}

#[test]
fn a_narrow_time_that_steps_back_is_told_from_a_wrap() {
    let metadata = bare_metadata().replace("stamp timestamp;", "u16 timestamp;");
    let cases: [(&[u16], &[&str]); 3] = [
        (&[100, 200, 195, 300], &["time-falls"]),
        (&[65_000, 65_500, 200, 700], &[]),
        (&[0, 40_000, 39_000, 5_000], &[]),
    ];
    for (stamps, codes) in cases {
        let bytes: Vec<_> =
            stamps.iter().flat_map(|stamp| [&stamp.to_le_bytes()[..], &[1; 5]].concat()).collect();
        assert_eq!(read(trace(&metadata, &bytes), &context(&[])).codes, codes, "{stamps:?}");
    }
}

#[test]
fn the_time_can_be_in_a_field() {
    let metadata = format!(
        "{PRELUDE} trace {{ major = 1; minor = 8; byte_order = le; }};
        stream {{ event.header := struct {{ u8 id; }}; }};
        event {{ name = timed; id = 1; fields := struct {{ string who; struct {{ u8 a; u16 at; }} when; }}; }};
        event {{ name = plain; id = 2; }};"
    );
    let timed = |at: u16| [&b"\x01me\0\x09"[..], &at.to_le_bytes()].concat();
    let trace = trace(&metadata, &[vec![2], timed(65_000), vec![2], timed(10)].concat());
    assert_eq!(read(&trace, &context(&[("time-key", "when.at")])).times(), [65_000, 65_000, 65_000, 65_546]);
    let from_zero = super::trace(&metadata, &[timed(0), timed(7)].concat());
    assert_eq!(read(&from_zero, &context(&[("time-key", "when.at")])).times(), [0, 7]);
    let (code, text) = read(&trace, &context(&[("time-key", "who")])).failure();
    assert!(code == "usage" && text.contains("no event has an integer"), "{text}");
}

#[test]
fn a_live_stream_gives_what_its_file_does_however_it_arrives() {
    let times = Vec::from_iter(1..200);
    for (metadata, bytes) in [(metadata(), file(&packets(20, 9))), (bare_metadata(), events(&times))] {
        for length in [bytes.len(), bytes.len() - 7] {
            let stored = read(trace(&metadata, &bytes[..length]), &context(&[]));
            for piece in [1, 13, 100, 10_000] {
                let live = read_live(&metadata, &bytes[..length], piece, context(&[]));
                let code = |outcome: &Outcome| outcome.error.as_ref().map(|error| error.finding().code);
                assert_eq!((&live.events, code(&live)), (&stored.events, code(&stored)), "{length} {piece}");
                assert_eq!(live.marks.len(), stored.marks.len());
            }
        }
    }
}

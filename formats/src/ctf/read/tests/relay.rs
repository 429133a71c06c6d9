//! Sessions on a relay, as the real daemons cannot be made to have them.

use std::time::Duration;

use tracebridge_core::model::MarkKind;

use super::{
    mock_relay::{Next, Relay, Trace},
    *,
};

fn packet(sequence: u16, times: impl IntoIterator<Item = u64>) -> Next {
    Next::Packet(Packet::new(sequence, times).bytes())
}

fn traced(path: &'static str, streams: Vec<Vec<Next>>) -> Trace {
    let metadata = metadata().replace("name = tick;", "name = tick; absolute = true;");
    Trace { path, metadata: Some(metadata), streams, appears_after: 0 }
}

fn follow_as(relay: Relay, session: &str, context: &ReadContext) -> Outcome {
    let reader = Reader::open(&crate::registry(), format!("{}/host/demo/{session}", relay.start()), context);
    drain(reader.map(|reader| Box::new(reader) as _), context)
}

fn follow(relay: Relay) -> Outcome {
    follow_as(relay, "shop", &context(&[]))
}

#[test]
fn kernel_and_user_sessions_of_one_name_merge_by_time() {
    for minor in [4, 13, 15] {
        let silent = vec![Next::Nothing, Next::Nothing, Next::Beacon(4), Next::Nothing, packet(0, [5])];
        let kernel = traced("kernel", vec![vec![packet(0, [1, 4]), packet(1, [7])], silent]);
        let user = traced("ust/uid/0/64-bit", vec![vec![Next::Nothing, packet(0, [2, 3, 6])]]);
        let outcome = follow(Relay { minor, sessions: vec![vec![kernel], vec![user]], ..Relay::default() });
        assert_eq!(
            (outcome.times(), &outcome.error, &outcome.codes[..]),
            (Vec::from_iter(1..=7), &None, &[][..])
        );
        let paths: Vec<_> = outcome.schema.traces().iter().map(|trace| trace.path.as_str()).collect();
        assert_eq!(paths, ["kernel", "ust/uid/0/64-bit"]);
    }
}

#[test]
fn a_beacon_lets_the_other_streams_go_on() {
    // Without the beacon, nothing would be given before the relay stalls.
    let idle = [vec![Next::Beacon(100)], vec![Next::Nothing; 5], vec![Next::Stalls]].concat();
    let relay = Relay::of(vec![traced("kernel", vec![vec![packet(0, [1, 2, 200])], idle])]);
    let url = format!("{}/host/demo/shop", relay.start());
    let mut reader = Reader::open(&crate::registry(), url, &context(&[])).unwrap();
    let (mut batch, mut times) = (Batch::default(), Vec::new());
    while times.is_empty() {
        assert!(reader.read(&mut batch).unwrap());
        times.extend(batch.events().filter_map(|event| event.head.time));
    }
    assert_eq!(times, [1, 2]);
}

#[test]
fn losses_are_counted() {
    let late = Next::Packet(Packet { discarded: 9, ..Packet::new(3, [5]) }.bytes());
    let outcome = follow(Relay::of(vec![traced("kernel", vec![vec![packet(0, [1]), late]])]));
    let counts = [MarkKind::LostEvents, MarkKind::LostPackets].map(|kind| outcome.marks_of(kind)[0].count);
    assert_eq!((counts, outcome.codes), ([Some(9), Some(2)], vec!["lost-events", "lost-packets"]));
}

#[test]
fn metadata_grows_or_comes_again_and_classes_keep_their_ids() {
    let late = "event { name = late; id = 0; fields := struct { u32 v; }; };";
    let mut bytes = Packet::new(1, [2]).bytes();
    bytes[HEAD + 8] = 0;
    let whole_again = traced("", vec![]).metadata.unwrap() + late;
    for more in [late.to_owned(), whole_again] {
        let stream = vec![packet(0, [1]), Next::Metadata(more), Next::Packet(bytes.clone()), packet(2, [3])];
        let outcome = follow(Relay::of(vec![traced("ust", vec![stream])]));
        let names: Vec<_> =
            outcome.events.iter().map(|(head, _)| outcome.schema[head.class].name.as_str()).collect();
        assert_eq!((names, &outcome.error), (vec!["sample", "late", "sample"], &None));
    }
}

#[test]
fn short_lived_processes_come_and_go() {
    let lasting = traced("ust/pid/a", vec![vec![packet(0, [1]), packet(1, [4]), packet(2, [6])]]);
    let brief = Trace { appears_after: 2, ..traced("ust/pid/b", vec![vec![packet(0, [2, 3])]]) };
    let gone = Trace { appears_after: 2, metadata: None, ..traced("ust/pid/c", vec![vec![packet(0, [5])]]) };
    let outcome = follow(Relay::of(vec![lasting, brief, gone]));
    assert_eq!((outcome.times(), &outcome.error), (vec![1, 2, 3, 4, 6], &None));
    assert!(
        outcome.findings[0].contains("ust/pid/c/metadata: there are events, but no metadata"),
        "{outcome:?}"
    );
}

#[test]
fn a_relay_that_fails_keeps_what_has_arrived() {
    let cases = [
        (Next::Dies(Packet::new(1, [3]).bytes()), "io", "the relay closed the connection"),
        (Next::Stalls, "io", "has not answered for 300ms"),
        (Next::Lies(u32::MAX), "bad-reply", "sends 4294967295 bytes where we asked for 100"),
        (Next::Claim(u64::MAX), "over-limit", "the size of a packet"),
    ];
    for (fault, code, cause) in cases {
        let mut context = context(&[]);
        context.timeout = Some(Duration::from_millis(300));
        let relay =
            Relay::of(vec![traced("kernel", vec![vec![packet(0, [1, 2]), fault], vec![packet(0, [9])]])]);
        let outcome = follow_as(relay, "shop", &context);
        let (found, text) = outcome.failure();
        assert!(found == code && text.contains(cause), "{found}: {text}");
        assert_eq!(outcome.times(), [1, 2, 9]);
    }
}

#[test]
fn a_session_that_is_not_there_is_an_error_unless_it_is_waited_for() {
    let relay = Relay::of(vec![traced("kernel", vec![vec![packet(0, [1])]])]);
    let (code, text) = follow_as(relay.clone(), "shap", &context(&[])).failure();
    assert!(code == "no-session" && text.contains("`demo/shop`"), "{text}");
    assert!(follow(Relay { is_taken: true, ..relay.clone() }).failure().1.contains("has a viewer already"));
    let mut waiting = context(&[]);
    waiting.follow = true;
    assert_eq!(follow_as(Relay { hidden_for: 2, ..relay }, "shop", &waiting).times(), [1]);
}

#[test]
fn a_bare_url_lists_each_name_once() {
    let url = Relay { minor: 4, sessions: vec![vec![], vec![]], ..Relay::default() }.start();
    let lines = crate::registry().list(url.as_ref(), &context(&[])).unwrap().unwrap();
    assert_eq!(
        lines,
        [format!("{url}/host/demo/shop (timer = 1000, 6 stream(s), 0 client(s) connected, CTF 1.8)")]
    );
}

#[test]
fn replies_with_huge_counts_are_refused() {
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<_>>();
    let greeting = words(&[0, 0, 2, 15, 1, 1]);
    let listed = [words(&[1, 0, 7, 0, 0, 0, 1, 1, 0]), b"ab".to_vec()].concat();
    let metadata_stream = [words(&[1, 1, 0, 1, 0, 1, 1]), vec![0; 4351], words(&[2, 0])].concat();
    let cases = [
        (words(&[u32::MAX]), "bad-reply"),
        (words(&[1, 0, 7, 0, 0, 0, u32::MAX, 1, 0]), "bad-reply"),
        ([&listed[..], &words(&[1, u32::MAX])].concat(), "over-limit"),
        ([listed, metadata_stream, words(&[u32::MAX, u32::MAX, 1])].concat(), "over-limit"),
    ];
    for (replies, code) in cases {
        let context = context(&[]);
        let source = crate::ctf::Ctf::replay_relay([&greeting[..], &replies].concat(), &context);
        assert_eq!(drain(source, &context).failure().0, code);
    }
}

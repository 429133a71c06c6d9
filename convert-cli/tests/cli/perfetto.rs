//! Perfetto's traces as an input. The expected values are those of Perfetto's trace processor.

use serde_json::{Value, json};

use crate::{
    chrome::{entries, slices},
    support::{Sandbox, testdata},
};

fn sample(name: &str) -> String {
    testdata(&format!("perfetto/{name}"))
}

fn listed(sandbox: &Sandbox, path: &str, flags: &[&str]) -> Vec<Value> {
    sandbox.run(&[&["cat", path, "--format", "jsonl"], flags].concat()).expect(0).lines()
}

fn count(sandbox: &Sandbox, path: &str, ty: &str) -> usize {
    listed(sandbox, path, &[]).iter().filter(|it| it["context"]["type"] == ty).count()
}

#[test]
fn samples_come_back_equal_through_other_formats() {
    let paths = std::fs::read_dir(sample("")).unwrap().map(|entry| entry.unwrap().path());
    for (path, extension) in
        paths.zip(["ctrace", "cdt", "heph", "jsonl", "ctf", "parquet"].into_iter().cycle())
    {
        let (sandbox, path, stored) = (Sandbox::new(), path.to_str().unwrap(), format!("stored.{extension}"));
        sandbox.ok(&["convert", path, "-o", &stored]);
        sandbox.ok(&["convert", &stored, "-o", "back.pftrace", "--verify"]);
        assert!(sandbox.ok(&["diff", path, "back.pftrace"]).starts_with("equal"), "{path}");
    }
}

#[test]
fn every_clock_is_brought_onto_the_trace_s() {
    let events = listed(&Sandbox::new(), &sample("clocks.pftrace"), &["--where", "tid == 11"]);
    let times: Vec<_> =
        events.iter().filter(|it| it["context"]["type"].is_string()).map(|it| it["time"].clone()).collect();
    let wanted = json!([9_000_500, 9_001_000, 9_002_000, 9_003_000, 9_005_000, 9_010_000, 60_010_000, null]);
    assert_eq!(json!(times), wanted);
}

#[test]
fn compressed_packets_give_their_events() {
    let sandbox = Sandbox::new();
    for (name, slices) in [("deflate.pftrace", 420), ("zstd.pftrace", 168)] {
        assert_eq!(
            count(&sandbox, &sample(name), "begin") + count(&sandbox, &sample(name), "instant"),
            slices
        );
    }
}

#[test]
fn annotations_become_typed_fields() {
    let events = listed(&Sandbox::new(), &sample("annotations.pftrace"), &[]);
    let fields = |name: &str| events.iter().find(|it| it["name"] == name).unwrap()["fields"].clone();
    assert_eq!(fields("nested"), json!({"o": {"list": [1, "a", [true], {"k": 2.5}], "a.b": 2}}));
    assert_eq!(fields("old nesting"), json!({"o": {"x": 1, "y": ["z"]}, "j": {"k": [1, null]}}));
    assert_eq!(fields("scalars")["u"], u64::MAX);
}

#[test]
fn a_compact_switch_gets_its_previous_task_from_the_one_before() {
    let switches =
        listed(&Sandbox::new(), &sample("ftrace.pftrace"), &["--name", "sched_switch", "--stream", "cpu1"]);
    assert!(switches.len() > 100);
    for pair in switches.windows(2) {
        assert_eq!(pair[0]["fields"]["next_pid"], pair[1]["fields"]["prev_pid"]);
    }
}

#[test]
fn a_filter_that_takes_switches_away_is_warned_of() {
    let flags =
        ["convert", &sample("ftrace.pftrace"), "-o", "cut.pftrace", "--where", "next_pid > 0", "--verify"];
    Sandbox::new().run(&flags).expect(0).says("switches are missing");
}

#[test]
fn chrome_gets_the_slices_counters_and_flows() {
    let sandbox = Sandbox::new();
    sandbox
        .run(&["convert", &sample("sdk-game.pftrace.gz"), "-o", "a.json"])
        .expect(0)
        .says("6 `service_event`");
    let all = entries(&sandbox, "a.json");
    let count =
        |phases: &[&str]| all.iter().filter(|it| phases.contains(&it["ph"].as_str().unwrap())).count();
    assert_eq!([count(&["X", "i"]), count(&["C"]), count(&["f"])], [998, 120, 180]);
    let finished = all.iter().filter(|it| it["args"]["@unfinished"].is_null());
    let micros: f64 = finished.filter_map(|it| it["dur"].as_f64()).sum();
    assert_eq!((micros * 1000.0).round(), 377_270_534.0);
}

#[test]
fn an_end_may_come_before_its_begin_and_a_descriptor_after_its_events() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &sample("wire.pftrace"), "-o", "a.json"]);
    assert!(slices(&sandbox, "a.json").contains(&"plain: end written first 0.08+0.005".to_owned()));
    assert_eq!(
        listed(&sandbox, &sample("wire.pftrace"), &["--name", "descriptor later"])[0]["context"]["track"],
        "late"
    );
}

#[test]
fn a_cut_keeps_the_ends_of_its_slices_and_the_names_of_their_threads() {
    let (sandbox, game) = (Sandbox::new(), sample("sdk-game.pftrace.gz"));
    sandbox.ok(&["convert", &game, "-o", "cut.pftrace", "--name", "Collide", "--verify"]);
    sandbox.ok(&["convert", "cut.pftrace", "-o", "cut.json"]);
    sandbox.ok(&["convert", &game, "-o", "view.json", "--name", "Collide"]);
    assert_eq!(slices(&sandbox, "cut.json").len(), 270);
    assert_eq!(slices(&sandbox, "cut.json"), slices(&sandbox, "view.json"));
}

#[test]
fn the_parts_of_a_split_open_alone_and_join_again() {
    let (sandbox, game) = (Sandbox::new(), sample("sdk-game.pftrace.gz"));
    sandbox.ok(&["convert", &game, "-o", "part.pftrace", "--split-events", "1000", "--verify"]);
    let last = listed(&sandbox, "part-0002.pftrace", &["--tasks", "--name", "Frame"]);
    assert!(
        !last.is_empty()
            && last.iter().all(|it| it["context"]["comm"].as_str().unwrap().starts_with("worker-"))
    );
    sandbox.ok(&["convert", "part-0001.pftrace", "part-0002.pftrace", "-o", "joined.pftrace"]);
    let names = |path: &str| {
        let mut names: Vec<_> = listed(&sandbox, path, &[]).iter().map(|it| it["name"].to_string()).collect();
        names.sort();
        names
    };
    assert_eq!(names("joined.pftrace"), names(&game));
}

#[test]
fn nothing_unread_survives_anonymizing() {
    let sandbox = Sandbox::new();
    let has =
        |name: &str, text: &str| sandbox.read(name).windows(text.len()).any(|bytes| bytes == text.as_bytes());
    sandbox.ok(&["convert", &sample("annotations.pftrace"), "-o", "whole.pftrace"]);
    sandbox.ok(&[
        "convert",
        "whole.pftrace",
        "-o",
        "safe.pftrace",
        "-o",
        "safe.jsonl",
        "--anonymize",
        "--keep-text",
        "*unread",
    ]);
    for secret in ["tank is low", "a.cc", "--demo"] {
        assert!(has("whole.pftrace", secret) && !has("safe.pftrace", secret), "{secret}");
    }
    assert!(!has("safe.jsonl", "\"blob\""));
    assert_eq!(count(&sandbox, "safe.pftrace", "begin"), 7);
    sandbox
        .run(&["convert", "whole.pftrace", "-o", "some.pftrace", "--redact", "cmdline"])
        .expect(0)
        .says("carried unread");
}

#[test]
fn salvage_keeps_the_packets_on_both_sides_of_the_damage() {
    let whole = std::fs::read(sample("counters-flows.pftrace")).unwrap();
    let mut starts = std::iter::successors(Some(0), |&at| Some(at + 2 + usize::from(*whole.get(at + 1)?)));
    let middle = starts.nth(100).unwrap();
    let cases = [
        ([&whole[..middle], &[0xff; 33], &whole[middle..]].concat(), 250),
        (whole[..middle + 5].to_vec(), 100),
    ];
    for (bytes, intact) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("in.pftrace", bytes);
        sandbox.run(&["check", "in.pftrace"]).expect(1);
        sandbox.run(&["cat", "in.pftrace"]).expect(1).says(&format!("byte {middle}")).says("--salvage");
        assert_eq!(sandbox.run(&["cat", "in.pftrace", "--salvage"]).expect(3).text().lines().count(), intact);
    }
}

#[test]
fn markers_become_slices_of_their_threads() {
    let spans = listed(&Sandbox::new(), &sample("ftrace.pftrace"), &["--spans"]);
    let lengths: Vec<_> =
        spans.iter().filter_map(|it| Some(it["end"].as_u64()? - it["time"].as_u64()?)).collect();
    assert_eq!((lengths.len(), lengths.iter().sum()), (89, 712_000_u64));
}

#[test]
fn a_window_starts_with_each_cpu_s_thread_and_frequency() {
    let sandbox = Sandbox::new();
    let window = ["--cycles", "20000001-20000002", "--verify"];
    sandbox.ok(&[&["convert", &sample("ftrace.pftrace"), "-o", "cut.pftrace"], &window[..]].concat());
    for stream in ["cpu0", "cpu1"] {
        let flags = ["--name", "sched_switch", "--stream", stream];
        let before =
            listed(&sandbox, &sample("ftrace.pftrace"), &[&flags[..], &["--cycles", "0-20000000"]].concat());
        let carried = &listed(&sandbox, "cut.pftrace", &flags)[0];
        assert_eq!(
            (&carried["time"], &carried["fields"]),
            (&json!(20_000_001), &before.last().unwrap()["fields"])
        );
    }
    assert!(!listed(&sandbox, "cut.pftrace", &["--name", "cpu_frequency"]).is_empty());
}

#[test]
fn redacting_a_track_takes_its_descriptor_s_name_too() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &sample("wire.pftrace"), "-o", "safe.pftrace", "--redact", "track"]);
    assert!(!sandbox.read("safe.pftrace").windows(5).any(|bytes| bytes == b"plain"));
}

#[test]
fn a_flow_id_that_is_used_again_is_a_new_flow_and_an_end_can_start_one() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &sample("reused-flows.pftrace"), "-o", "a.json"]);
    let points = entries(&sandbox, "a.json").into_iter().filter(|it| it["cat"] == "flow");
    let points: Vec<_> = points
        .map(|it| format!("{}{}", it["ph"].as_str().unwrap(), &it["id"].as_str().unwrap()[2..]))
        .collect();
    assert_eq!(points, ["s1", "f1", "s2", "t2", "f2", "s3", "s4", "t4", "s5", "t5"]);
}

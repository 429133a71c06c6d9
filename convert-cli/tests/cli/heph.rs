//! Files of the Heph runtime, through the command.

use crate::support::{Sandbox, testdata};

#[test]
fn a_file_comes_back_byte_for_byte_through_another_format() {
    for name in ["array-types", "duplicate-attribute-names", "nan-infinity", "two-epochs", "unknown-option"] {
        let trace = testdata(&format!("heph/{name}.heph"));
        for version in ["version=1.0", "version=1.1"] {
            let sandbox = Sandbox::new();
            sandbox.ok(&["convert", &trace, "-o", "there.ctrace", "-O", version]);
            sandbox.ok(&["convert", "there.ctrace", "-o", "back.heph"]);
            assert!(sandbox.read("back.heph") == std::fs::read(&trace).unwrap(), "{name}, {version}");
        }
    }
}

#[test]
fn a_converted_file_that_lost_its_last_packet_is_damaged() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["convert", &testdata("ctrace/log_levels.ctrace"), "-o", "whole.heph"]);
    let whole = sandbox.read("whole.heph");
    let last_packet = whole.windows(4).rposition(|magic| magic == b"\x75\xd1\x1d\x4d").unwrap();
    sandbox.write("cut.heph", &whole[..last_packet]);
    sandbox.run(&["cat", "cut.heph"]).expect(1).says("--salvage");
    assert_eq!(sandbox.ok(&["cat", "cut.heph", "--as-stored"]).lines().count(), 30);
}

#[test]
fn what_would_trip_convert_trace_is_warned_of_once() {
    let line =
        |time: u64, text: &str| format!("{{\"time\": {time}, \"name\": \"e\", \"text\": \"{text}\"}}\n");
    let cases = [
        (1000, "plain", None),
        (1000, "a \\\"b", Some("does not escape")),
        (1, "plain", Some("one microsecond")),
    ];
    for (step, text, cause) in cases {
        let sandbox = Sandbox::new();
        sandbox.write("in.jsonl", (0..100).map(|index| line(index * step, text)).collect::<String>());
        let said = sandbox.run(&["convert", "in.jsonl", "-o", "out.heph"]).expect(0).stderr;
        assert_eq!(said.matches("convert_trace").count(), usize::from(cause.is_some()), "{said}");
        assert!(cause.is_none_or(|cause| said.contains(cause) && said.contains("--to perfetto")), "{said}");
    }
}

#[test]
fn gaps_in_counters_show_in_any_format_but_not_after_a_filter() {
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 200, "whole.heph");
    let counts = |arguments: &[&str]| sandbox.json(&[&["info", "--json"], arguments].concat());
    assert_eq!(counts(&["whole.heph"])["missing_by_counter"], 0);
    let cut = ["--where", "counter != 5 && counter != 6"];
    assert!(counts(&[&["whole.heph"][..], &cut].concat())["missing_by_counter"].is_null());
    sandbox.ok(&[&["convert", "whole.heph", "-o", "cut.heph"][..], &cut].concat());
    sandbox.ok(&["convert", "cut.heph", "-o", "cut.ctf"]);
    for name in ["cut.heph", "cut.ctf"] {
        let summary = counts(&[name]);
        assert_eq!(summary["missing_by_counter"], 200 - summary["events"].as_u64().unwrap());
        let timeline = sandbox.ok(&["convert", name, "-o", "-", "--to", "chrome"]);
        assert_eq!(timeline.matches("\"events\":\"2\"").count(), 4);
    }
}

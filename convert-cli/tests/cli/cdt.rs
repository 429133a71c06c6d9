//! CDT recordings through the command.

use crate::support::{Sandbox, testdata};

#[test]
fn the_report_by_tick_survives_a_conversion() {
    let (sandbox, base) = (Sandbox::new(), testdata("cdt/s7_diverge_base.cdt"));
    let other = testdata("cdt/s7_diverge_all_channels.cdt");
    let wanted = std::fs::read_to_string(testdata("cdt/s7_diverge_all_channels.diff.json")).unwrap();
    sandbox.ok(&["convert", &other, "-o", "other.heph"]);
    for actual in [&other, "other.heph"] {
        let report = sandbox.run(&["diff", &base, actual, "--by-tick", "--json"]).expect(1);
        assert_eq!(report.text().trim_end(), wanted);
    }
}

#[test]
fn equal_recordings_agree_and_other_traces_have_no_ticks() {
    let (sandbox, recording) = (Sandbox::new(), testdata("cdt/s10_tutorial.cdt"));
    let said = sandbox.ok(&["diff", &recording, &recording, "--by-tick"]);
    assert_eq!(said, "the traces agree at every tick (300 checked)\n");
    sandbox.write("log.jsonl", r#"{"time": 1, "name": "x", "fields": {}}"#);
    sandbox
        .run(&["diff", &recording, "log.jsonl", "--by-tick"])
        .expect(2)
        .says("the second trace has no ticks");
}

#[test]
fn nothing_to_compare_is_no_agreement() {
    let recording = testdata("cdt/s10_tutorial.cdt");
    let cases = [
        ("--cycles", "5000-6000", "no tick to compare"),
        ("--drop-field", "channels", "no tick has a channel"),
        ("--ignore-field", "channels", "no tick has a channel"),
    ];
    for (flag, value, cause) in cases {
        Sandbox::new().run(&["diff", &recording, &recording, "--by-tick", flag, value]).expect(2).says(cause);
    }
}

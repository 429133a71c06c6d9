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

#[test]
fn a_foreign_trace_comes_back_from_every_schema() {
    let (sandbox, trace) = (Sandbox::new(), testdata("ctf/lttng-compact-gaps"));
    sandbox.run(&["convert", &trace, "-o", "usual.cdt"]).expect(0).says("-O schema=5 for 0.8");
    for schema in [5, 10, 12] {
        let (name, option) = (format!("{schema}.cdt"), format!("schema={schema}"));
        let said = sandbox.run(&["convert", &trace, "-o", &name, "-O", &option, "--verify"]).expect(0);
        assert!(!said.stderr.contains("note"), "{}", said.stderr);
        sandbox.ok(&["diff", &trace, &name]);
        let stored = sandbox.json(&["info", &name, "--as-stored", "--json"]);
        assert_eq!(stored["traces"][0]["environment"]["trace_schema_version"], schema);
        sandbox.ok(&["convert", &name, "--as-stored", "--drop-field", "events", "-o", "rows.cdt", "--force"]);
        sandbox.ok(&["check", "rows.cdt"]);
        sandbox.ok(&[
            "convert",
            &name,
            "--as-stored",
            "--limit",
            "1",
            "-o",
            "rows.cdt",
            "--force",
            "--verify",
        ]);
        assert_eq!(sandbox.json(&["check", "rows.cdt", "--json"])["events"], 1);
    }
}

#[test]
fn fixtures_move_to_a_released_schema_and_recordings_keep_theirs() {
    let sandbox = Sandbox::new();
    let rows = |schema: &str| {
        sandbox.generate(&format!("--preset game --events 30 -o g.cdt --force -O schema={schema}")).expect(0);
        sandbox.ok(&["cat", "g.cdt", "--format", "jsonl"])
    };
    let keys = ["rng_marks", "owner_id", "status", "caller", "phase_markers"];
    let cases = [
        ("5", [true, false, true, false, true]),
        ("7", [false, true, true, false, true]),
        ("10", [false, true, false, true, true]),
        ("12", [false, true, false, true, false]),
    ];
    for (schema, wanted) in cases {
        let rows = rows(schema);
        assert_eq!(keys.map(|key| rows.contains(&format!("\"{key}\":"))), wanted, "{schema}");
    }
    let recording = testdata("cdt/s10_tutorial.cdt");
    sandbox
        .run(&["convert", &recording, "-o", "r.cdt", "-O", "schema=12"])
        .expect(0)
        .says("keeps its schema 10");
    sandbox.ok(&["diff", &recording, "r.cdt"]);
}

#[test]
fn one_row_can_be_read_indented() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "r.toml",
        r#"version = 1
        clocks = []
        types.pos = { type = "struct", fields = { x = "u8", y = "u8" } }
        classes = [{ name = "e", fields = { n = "u8[]", all = "pos[]", none = "pos[]" } }]
        events = [{ fields = { n = [1, 2], all = [{ x = 3, y = 4 }], none = [] } }]"#,
    );
    sandbox.generate("r.toml -o e.jsonl").expect(0);
    let wanted = "main e: {\n  n = [ 1, 2 ],\n  all = [\n    [0] = { x = 3, y = 4 }\n  ],\n  none = [ ]\n}\n";
    assert_eq!(sandbox.ok(&["cat", "e.jsonl", "--indent"]), wanted);
}

//! `.ctrace` files and the `log` listing, against what Chronon's own tools wrote.

use crate::support::{Sandbox, testdata};

#[test]
fn the_log_is_that_of_trace_reader_also_through_another_format() {
    for name in ["all_types", "args_not_printed", "cycle_extremes", "format_specs", "log_levels"] {
        let (sandbox, trace) = (Sandbox::new(), testdata(&format!("ctrace/{name}.ctrace")));
        let wanted = std::fs::read(testdata(&format!("ctrace/{name}.txt"))).unwrap();
        sandbox.ok(&["convert", &trace, "-o", "there.heph"]);
        sandbox.ok(&["convert", "there.heph", "-o", "back.ctrace"]);
        for input in [&trace, "there.heph", "back.ctrace"] {
            assert!(
                sandbox.run(&["cat", input, "--format", "log"]).expect(0).stdout == wanted,
                "{name}: {input}"
            );
        }
    }
}

#[test]
fn other_blocks_keep_events_that_the_schema_lacks() {
    let (sandbox, trace) = (Sandbox::new(), testdata("ctrace/late_formats.ctrace"));
    sandbox.ok(&["convert", &trace, "-o", "out.ctrace", "-O", "block-size=1", "--verify"]);
    assert!(
        sandbox
            .ok(&["info", "out.ctrace"])
            .lines()
            .any(|line| line.split_whitespace().eq(["blocks:", "600"]))
    );
    assert_eq!(sandbox.ok(&["cat", "out.ctrace"]), sandbox.ok(&["cat", &trace]));
}

#[test]
fn a_killed_run_needs_salvage_and_then_becomes_a_sound_file() {
    let (sandbox, trace) = (Sandbox::new(), testdata("ctrace/killed_before_close.ctrace"));
    sandbox.run(&["convert", &trace, "-o", "out.ctrace"]).expect(1).says("never closed").says("--salvage");
    assert!(sandbox.names().is_empty());
    sandbox.run(&["convert", &trace, "-o", "out.ctrace", "--salvage"]).expect(3);
    assert_eq!(sandbox.ok(&["cat", "out.ctrace", "--format", "log"]).lines().count(), 1000);
}

#[test]
fn an_index_is_added_or_left_out_and_the_events_stay() {
    let cases =
        [("no_index", true), ("late_formats", false), ("args_not_printed", false), ("no_schema", false)];
    for (name, has_index) in cases {
        let (sandbox, trace) = (Sandbox::new(), testdata(&format!("ctrace/{name}.ctrace")));
        sandbox.ok(&["convert", &trace, "-o", "out.ctrace", "-O", &format!("index={has_index}"), "--verify"]);
        sandbox.ok(&["convert", "out.ctrace", "-o", "again.ctrace"]);
        for output in ["out.ctrace", "again.ctrace"] {
            assert_eq!(sandbox.ok(&["cat", output, "--as-stored"]), sandbox.ok(&["cat", &trace]), "{name}");
            let footer_offset = &sandbox.read(output)[32..40];
            assert_eq!(footer_offset != [0; 8], has_index, "{name}: {output}");
        }
    }
}

#[test]
fn arguments_go_by_their_names_in_the_template() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "r.toml",
        r#"version = 1
        native = "ctrace"
        clocks = [{ name = "cycles" }]
        context.stream.category = { type = "u32", base = 16, value = 256 }
        draw.events = 5
        [[classes]]
        name = "ALU{}: pc=0x{:x} id: {}"
        template = true
        level = "info"
        file = "alu.cpp"
        line = 7
        fields = { arg0 = "u8", arg1 = { type = "u32", counter = 16 }, arg2 = { type = "u32", counter = 0 } }"#,
    );
    sandbox.generate("r.toml -o a.ctrace").expect(0);
    let found =
        |condition| sandbox.run(&["cat", "a.ctrace", "--format", "jsonl", "--where", condition]).expect(0);
    assert_eq!(found("pc == 0x12 || *.id == 4").numbers("arg2"), [2, 4]);
    found("pcs == 1").says("`pc`");
    let listing = sandbox.ok(&["info", "a.ctrace", "--verbose"]);
    for part in
        ["main (id 1)", "id 1, level info, source alu.cpp:7, template ALU{}", "arg0: u8", "arg1 (pc): u32"]
    {
        assert!(listing.contains(part), "{part}: {listing}");
    }
}

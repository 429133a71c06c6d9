//! Raised limits are safe, and an output that needs them says so.

use crate::support::{Sandbox, testdata};

fn nested_ctf(sandbox: &Sandbox, depth: usize) {
    let fields =
        format!("{} integer {{ size = 8; }} x; {}", "struct { ".repeat(depth), "} a; ".repeat(depth));
    let start = "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; };";
    sandbox.write("t/metadata", format!("{start} event {{ name = e; fields := struct {{ {fields} }}; }};"));
    sandbox.write("t/stream", [1, 2]);
}

#[test]
fn no_limit_lets_nesting_overflow_the_stack() {
    let sandbox = Sandbox::new();
    nested_ctf(&sandbox, 100_000);
    sandbox.run(&["cat", "t", "--max", "nesting=1G"]).expect(1).says("no higher limit");
    let (open, close) = ("[".repeat(100_000), "]".repeat(100_000));
    sandbox.write("deep.jsonl", format!("{{\"time\":1,\"x\":{open}{close}}}\n"));
    sandbox.run(&["cat", "deep.jsonl", "--max", "nesting=1G"]).expect(1).says("nesting");
}

#[test]
fn the_deepest_type_that_is_allowed_goes_through_every_format() {
    let sandbox = Sandbox::new();
    nested_ctf(&sandbox, 2040);
    for format in
        tracebridge::registry().formats().iter().map(|format| format.info()).filter(|info| info.writes)
    {
        let arguments = ["convert", "t", "-o", format.name, "--to", format.name, "--max", "nesting=1G"];
        let outcome = sandbox.run(&[&arguments[..], &["--threads", "3"]].concat());
        assert!(outcome.status == 0 || outcome.status == 1, "{}: {outcome:?}", format.name);
        if format.reads && outcome.status == 0 {
            outcome.says("reading it needs a higher limit").says("--max nesting");
            sandbox.ok(&["diff", "t", format.name, "--max", "nesting=1G"]);
        }
    }
}

#[test]
fn an_output_within_the_limits_gets_no_warning() {
    let (sandbox, input) = (Sandbox::new(), testdata("heph/array-types.heph"));
    let outcome = sandbox.run(&["convert", &input, "-q", "-o", "out.cdt", "--max", "length=1G"]).expect(0);
    assert_eq!(outcome.stderr, "");
}

#[test]
fn many_options_of_a_variant_do_not_each_copy_its_labels() {
    let sandbox = Sandbox::new();
    let labels: Vec<_> = (0..1000).map(|number| format!("L{number}")).collect();
    let options: String = labels.iter().map(|label| format!("u16 {label}; ")).collect();
    let fields = format!("enum : u16 {{ {} }} x; variant <x> {{ {options} }} v;", labels.join(", "));
    let start = "typealias integer { size = 16; } := u16; trace { major = 1; minor = 8; byte_order = le; };";
    sandbox.write("t/metadata", format!("{start} event {{ name = e; fields := struct {{ {fields} }}; }};"));
    sandbox.write(
        "t/s",
        (0..1000u16).flat_map(|number| [number, 1]).flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    // With a million labels in the stored classes, the output would be read back for its size.
    let outcome = sandbox.run(&["convert", "t", "-q", "-o", "-", "--to", "heph"]).expect(0);
    assert!(outcome.stderr.lines().all(|line| line.contains("convert_trace")), "{}", outcome.stderr);
    sandbox.write("t.heph", outcome.stdout);
    sandbox.ok(&["diff", "t", "t.heph"]);
}

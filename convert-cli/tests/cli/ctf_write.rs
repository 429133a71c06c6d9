//! Corners of CTF that a rewrite has to keep, or say in another way.

use crate::support::Sandbox;

const START: &str = "/* CTF 1.8 */ typealias integer { size = 8; } := u8;
    trace { major = 1; minor = 8; byte_order = le; };";

fn trace(fields: &str, streams: &[(&str, &[u8])]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in/metadata", format!("{START} event {{ name = e; fields := struct {{ {fields} }}; }};"));
    streams.iter().for_each(|(name, bytes)| sandbox.write(&format!("in/{name}"), bytes));
    sandbox
}

fn metadata(sandbox: &Sandbox, folder: &str) -> String {
    sandbox.ok(&["info", folder, "--metadata", "--as-stored"])
}

#[test]
fn two_byte_orders_may_meet_only_between_bytes() {
    let fields = "u8 n; integer { size = 4; } a[n]; integer { size = 8; align = 1; byte_order = be; } b;";
    let sound = trace(fields, &[("s", &[2, 0x21, 7])]);
    assert_eq!(sound.ok(&["cat", "in"]), "e: { n = 2, a = [ [0] = 1, [1] = 2 ], b = 7 }\n");
    trace(fields, &[("s", &[1, 0x21, 7])]).run(&["cat", "in"]).expect(1).says("two byte orders share a byte");
}

#[test]
fn labels_beyond_their_integer_stay_out_of_ctf2() {
    let fields = "enum : u8 { A = -1, B = -2 ... 1 } k; variant <k> { u8 A; u8 B; } v;";
    let sandbox = trace(fields, &[("s", &[1, 7])]);
    sandbox.ok(&["convert", "in", "-o", "out", "--to", "ctf2", "--verify"]);
    assert!(!metadata(&sandbox, "out").contains(" -"));
    assert!(sandbox.ok(&["cat", "out", "--as-stored"]).contains("\"B\" : container = 1"));
}

#[test]
fn a_distant_selector_gets_no_dotted_name_in_another_dialect() {
    let fields = "struct { enum : u8 { x } k; } h; variant <h.k> { u8 x; } v;";
    let sandbox = trace(fields, &[("s", &[0, 7])]);
    sandbox.ok(&["convert", "in", "-o", "two", "--to", "ctf2"]);
    sandbox.ok(&["convert", "two", "--as-stored", "-o", "one", "--to", "ctf", "--verify"]);
    assert!(metadata(&sandbox, "one").contains("variant <v_tag>"));
}

#[test]
fn streams_may_have_the_names_of_our_folders() {
    let sandbox = trace("u8 a;", &[("index", &[1]), ("index0", &[2]), ("tracebridge", &[3])]);
    sandbox.ok(&["convert", "in", "-o", "two", "--to", "ctf2", "-O", "index=true", "--verify"]);
    assert!(sandbox.path("two/index/index+.idx").is_file());
    let back = ["convert", "two", "-o", "back", "--to", "ctf", "-O", "index=true", "--verify"];
    sandbox.run(&back).expect(0).says("no index is written");
    assert_eq!([sandbox.read("back/index"), sandbox.read("back/tracebridge")], [[1], [3]]);
}

#[test]
fn a_short_metadata_head_is_kept_and_is_no_part_of_the_digest() {
    let sandbox = Sandbox::new();
    sandbox.generate("--preset kernel --events 5 -o long --to ctf2 -O metadata=packetized").expect(0);
    sandbox.generate("--preset kernel --events 5 -o short --to ctf2").expect(0);
    let text = sandbox.read("short/metadata");
    let mut head = sandbox.read("long/metadata")[..37].to_vec();
    head[24..32].copy_from_slice([(8 * (37 + text.len() as u32)).to_le_bytes(); 2].as_flattened());
    sandbox.write("short/metadata", [head, text].concat());
    sandbox.ok(&["convert", "short", "-o", "there.cdt"]);
    sandbox.ok(&["convert", "there.cdt", "-o", "back", "--to", "ctf2", "--verify"]);
    assert_eq!(sandbox.read("back/metadata")[35..38], [2, 0, 0x1e]);
    let digest = |name| sandbox.json(&["info", name, "--digest", "--json"])["digest"].clone();
    assert_eq!(digest("back"), digest("long"));
}

#[test]
fn what_babeltrace_cannot_read_is_said_in_another_way() {
    let cases = [
        (
            r#"context.class = { n = "u2", l = { type = "u8[]", length = "previous" } }"#,
            "ctf",
            "\tcontext :=",
        ),
        (r#"fields.k = { type = "u8", labels = ["", "a"] }"#, "ctf2", "\"\":"),
        (r#"fields.v = { type = "variant", options = { _a = "u8", a = "u8" } }"#, "ctf", " _a;"),
    ];
    for (fields, format, unwanted) in cases {
        let sandbox = Sandbox::new();
        let start = "version = 1\nnative = ['ctf', 'ctf2']\ndraw.events = 5\n[[classes]]\nname = 'e'";
        sandbox.write("r.toml", format!("{start}\n{fields}"));
        sandbox
            .generate(&format!("r.toml -o in --to {}", if format == "ctf" { "ctf2" } else { "ctf" }))
            .expect(0);
        sandbox.ok(&["convert", "in", "-o", "out", "--to", format, "--verify"]);
        assert!(!metadata(&sandbox, "out").contains(unwanted), "{fields}");
    }
}

//! Recipes that imitate a format's own producers.

use crate::support::Sandbox;

#[test]
fn the_presets_have_the_classes_and_declarations_of_real_tracers() {
    let cases: [(&str, &str, &[&str]); 2] = [
        (
            "user-space",
            "ctf",
            &[":= unsigned long;", "typedef uint8_t ipv4_t[4];", "procname[17]", "stream_id = 1"],
        ),
        (
            "ctf2-classes",
            "ctf2",
            &["field-class-alias", "variable-length-signed", "utf-16be", "\"optional\"", "bit-order"],
        ),
    ];
    for (preset, format, parts) in cases {
        let sandbox = Sandbox::new();
        let said = sandbox.generate(&format!("--preset {preset} -o t --to {format} --expect")).expect(0);
        assert!(!said.stderr.contains("warning"), "{}", said.stderr);
        let metadata = sandbox.ok(&["info", "t", "--metadata"]);
        parts.iter().for_each(|part| assert!(metadata.contains(part), "{preset} lacks {part}"));
        let fields = |events: Vec<serde_json::Value>| {
            let mut fields: Vec<_> = events.iter().map(|event| event["fields"].to_string()).collect();
            fields.sort();
            fields
        };
        let found = sandbox.run(&["cat", "t", "--format", "jsonl"]).lines();
        assert_eq!(fields(found), fields(sandbox.json_lines("t.expect.jsonl")), "{preset}");
    }
}

#[test]
fn what_keeps_a_recipe_from_being_native_is_named() {
    let cases = [
        (
            "ctf",
            r#"fields.s = { type = "struct", fields.odd = "u8?" }"#,
            "the field `s.odd` of the class `e`",
        ),
        ("ctf2", r#"fields.data = "blob""#, "the field `data`"),
        (
            "ctf",
            r#"fields = { a = { type = "u8", layout.alias = "t" }, b = { type = "i8", layout.alias = "t" } }"#,
            "two types",
        ),
        ("heph", r#"fields.small = "u8""#, "the field `small`"),
        ("ctrace", "", "named `cycles`"),
        ("cdt", "", "named `tick`"),
    ];
    for (format, fields, cause) in cases {
        let sandbox = Sandbox::new();
        let recipe =
            format!("version = 1\nnative = '{format}'\ndraw.events = 2\n[[classes]]\nname = 'e'\n{fields}");
        sandbox.write("r.toml", recipe);
        sandbox.generate(&format!("r.toml -o out --to {format}")).expect(0).says("not native").says(cause);
    }
}

#[test]
fn an_unknown_native_format_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("r.toml", "version = 1\nnative = ['ctf', 'hpeh']");
    sandbox.generate("r.toml -o out.heph").expect(1).says("hpeh").says("`heph`");
}

#[test]
fn stored_answers_are_what_a_reader_finds() {
    for format in ["ctf", "ctf-draft", "ctrace", "heph", "cdt"] {
        let sandbox = Sandbox::new();
        sandbox
            .generate(&format!("--preset edge-values -o t --to {format} --expect --expect-form stored"))
            .expect(0);
        assert_eq!(
            sandbox.read("t.expect.jsonl"),
            sandbox.run(&["cat", "t", "--format", "jsonl"]).stdout,
            "{format}"
        );
    }
}

#[test]
fn stream_classes_need_their_id_in_packets() {
    let sandbox = Sandbox::new();
    sandbox.generate("--preset user-space -o t --to ctf2 -O omit=stream-id").expect(0).says("not native");
    assert_eq!(sandbox.json(&["check", "t", "--json"])["events"], 1000);
}

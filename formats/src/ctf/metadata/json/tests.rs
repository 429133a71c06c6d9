//! CTF 2 fragments, and the trees or the errors that they give.

use serde_json::{Value, json};
use tracebridge_core::Report;

use crate::ctf::metadata::{
    tests::{payload, read, refusal, tree},
    tree::{ClockOrigin, EnvValue, Identity},
};

/// A preamble on line 1, an alias `u8` on line 2, and then one line for each fragment.
fn text(fragments: &[Value]) -> String {
    let byte = json!({"type": "fixed-length-unsigned-integer", "length": 8, "byte-order": "little-endian"});
    let start = [json!({"type": "preamble", "version": 2}), alias("u8", byte)];
    start.iter().chain(fragments).map(|fragment| format!("\x1e{fragment}\n")).collect()
}

fn alias(name: &str, class: Value) -> Value {
    json!({"type": "field-class-alias", "name": name, "field-class": class})
}

fn structure(members: &[(&str, Value)]) -> Value {
    let members: Vec<_> =
        members.iter().map(|(name, class)| json!({"name": name, "field-class": class})).collect();
    json!({"type": "structure", "member-classes": members})
}

fn event(members: &[(&str, Value)]) -> Value {
    json!({"type": "event-record-class", "payload-field-class": structure(members)})
}

fn stream() -> Value {
    json!({"type": "data-stream-class"})
}

fn blob(path: Value) -> Value {
    json!({"type": "dynamic-length-blob", "length-field-location": {"path": path}})
}

fn fixed(kind: &str, length: u64) -> Value {
    json!({"type": format!("fixed-length-{kind}"), "length": length, "byte-order": "big-endian"})
}

fn with(mut object: Value, name: &str, value: Value) -> Value {
    object[name] = value;
    object
}

#[test]
fn every_kind_of_field_class() {
    let n = json!({"origin": "event-record-payload", "path": ["n"]});
    let options = json!([{"selector-field-ranges": [[0, u64::MAX]], "field-class": "u8"}]);
    let cases = [
        (with(fixed("signed-integer", 3), "bit-order", json!("first-to-last")), "i3/1be~"),
        (with(fixed("bit-map", 4), "flags", json!({"a": [[0, 3]]})), "flags4:1"),
        (fixed("bit-array", 64), "bits64"),
        (fixed("floating-point-number", 32), "f32/1"),
        (json!({"type": "variable-length-signed-integer", "mappings": {"a": [[-1, 1]]}}), "iv a=[(-1, 1)]"),
        (json!({"type": "null-terminated-string", "encoding": "utf-16be"}), "Utf16(Big)[]"),
        (json!({"type": "dynamic-length-string", "length-field-location": n}), "Utf8[Payload.n]"),
        (
            json!({"type": "static-length-array", "length": 2, "element-field-class": blob(json!(["n"]))}),
            "[blob[Payload.n]; 2]",
        ),
        (
            json!({"type": "optional", "selector-field-location": {"path": ["on"]}, "field-class": "u8"}),
            "u8/1 if Payload.on",
        ),
        (
            json!({"type": "variant", "selector-field-location": n, "options": options}),
            "<Payload.n: [(0, 18446744073709551615)] u8/1>",
        ),
        (
            structure(&[("a", structure(&[("b", blob(json!([null, null, "n"])))]))]),
            "{a: {b: blob[Payload.n]}}",
        ),
        (structure(&[("n", json!("u8")), ("b", json!("sized"))]), "{n: u8/1, b: blob[Payload.x.n]}"),
    ];
    for (class, want) in cases {
        let event = event(&[("n", json!("u8")), ("on", fixed("boolean", 1)), ("x", class)]);
        let trace = tree(text(&[alias("sized", blob(json!(["n"]))), stream(), event]));
        assert_eq!(payload(&trace), format!("{{n: u8/1, on: bool1, x: {want}}}"));
    }
}

#[test]
fn fragments_keep_their_properties() {
    let trace = tree(text(&[
        json!({"type": "trace-class", "uid": "1", "environment": {"big": u64::MAX}, "attributes": {"a": [1]}}),
        json!({"type": "clock-class", "id": "c", "frequency": 60, "origin": {"name": "boot"},
               "offset-from-origin": {"seconds": -3, "cycles": 7}}),
        json!({"type": "data-stream-class", "id": 2, "default-clock-class-id": "c"}),
        json!({"type": "event-record-class", "data-stream-class-id": 2,
               "attributes": {"lttng.org,2009": {"log-level": "debug:line", "emf-uri": "uri"}}}),
    ]));
    let (clock, event) = (&trace.clocks[0], &trace.streams[0].events[0]);
    assert_eq!(trace.environment, [("big".to_owned(), EnvValue::Integer(u64::MAX.into()))]);
    assert_eq!(
        (trace.identity.uid.as_deref(), &trace.attributes.map().unwrap()["a"]),
        (Some("1"), &json!([1]))
    );
    assert_eq!(
        clock.origin,
        ClockOrigin::Named(Identity { name: Some("boot".into()), ..Identity::default() })
    );
    assert_eq!((clock.frequency, clock.offset_seconds, clock.offset_cycles), (60, -3, 7));
    assert_eq!(
        (trace.streams[0].clock, event.log_level, event.emf_uri.as_deref()),
        (Some(0), Some(13), Some("uri"))
    );
}

#[test]
fn errors_name_the_fragment_and_the_field() {
    let sizes = json!({"type": "static-length-array", "length": 1, "element-field-class": structure(&[("n", json!("u8"))])});
    let cases = [
        (event(&[("a", json!("u9"))]), "no alias `u9` is declared before this"),
        (
            event(&[("a", fixed("unsigned-integer", 128))]),
            "an integer has 128 bits, and at most 64 are supported (in \"event-record-payload.a\")",
        ),
        (event(&[("a", json!({"type": "static-length-blob"}))]), "a field class needs `length`"),
        (event(&[("a", blob(json!([null, "n"])))]), "nulls that stay within the scope"),
        (event(&[("a", blob(json!(["a"])))]), "which is that field itself"),
        (
            event(&[("a", sizes), ("b", blob(json!(["a", "n"])))]),
            "lies in an array that doesn't hold that field",
        ),
        (
            event(&[("n", fixed("signed-integer", 8)), ("a", blob(json!(["n"])))]),
            "is not an unsigned integer",
        ),
        (
            event(&[("a", with(fixed("unsigned-integer", 8), "roles", json!(["data-stream-id"])))]),
            "no place in that scope",
        ),
        (event(&[("a", json!("u8")), ("a", json!("u8"))]), "has two members called `a`"),
        (with(stream(), "extensions", json!({"ns": {"ext": 1}})), "the extension \"ext\" of \"ns\""),
        (stream(), "stream class 0 is declared already, on line 3"),
    ];
    for (fragment, want) in cases {
        let error = refusal(text(&[stream(), fragment]));
        assert!(error.starts_with("line 4, column 2: ") && error.contains(want), "{error}");
    }
}

#[test]
fn a_syntax_error_points_at_its_character() {
    let error = refusal(text(&[]) + "\x1e{\n  \"type\": oops }");
    assert!(error.starts_with("line 4, column 11: this is not JSON: expected value, at `oops }`"), "{error}");
}

#[test]
fn deep_and_doubling_types_meet_a_limit() {
    assert!(refusal(text(&[]) + "\x1e" + &"[".repeat(10_000)).contains("`nesting` limit"));
    let name = |level: usize| json!(if level == 0 { "u8".to_owned() } else { level.to_string() });
    let double =
        |level| alias(&format!("{}", level + 1), structure(&[("a", name(level)), ("b", name(level))]));
    let fragments: Vec<_> = (0..80).map(double).chain([stream(), event(&[("a", name(80))])]).collect();
    assert!(refusal(text(&fragments)).contains("`metadata-size` limit"));
}

#[test]
fn salvage_keeps_the_fragments_before_a_cut() {
    let cut = text(&[stream()]) + "\x1e{\"type\": \"event-rec";
    assert!(refusal(&cut).contains("--salvage"));
    assert_eq!(read(&cut, &Report::new(true)), Ok(tree(text(&[stream()]))));
}

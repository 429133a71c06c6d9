//! Trees against metadata that is written by hand.

use serde_json::{Value, json};

use super::{describe, file};
use crate::ctf::{
    hints::{Metadata, MetadataPackets},
    metadata::tree::{ByteOrder, Dialect, TraceClass},
    write::{mend, tests::parsed, walk::scopes_mut},
};

/// Metadata in just the form that we print.
const TSDL: &str = r#"/* CTF 1.8 */

trace {
	major = 1;
	minor = 8;
	byte_order = be;
};

env {
	hostname = "a \"b\"\\\012é";
	low = -5;
};

clock {
	name = "tick";
	freq = 1000;
	offset_s = -2;
	offset = 3500;
	absolute = true;
};

stream {
	event.header := struct {
		integer { size = 64; align = 8; signed = false; map = clock.tick.value; } timestamp;
	} align(64);
};

event {
	name = "e";
	id = 0;
	loglevel = 7;
	fields := struct {
		integer { size = 8; align = 8; signed = false; } _event;
		integer { size = 8; align = 8; signed = false; encoding = UTF8; } __text[_event];
		enum : integer { size = 3; align = 1; byte_order = le; signed = true; base = 16; } {
			"small" = -4 ... -1,
			"_big" = 2,
		} kind;
		variant <kind> {
			floating_point { exp_dig = 8; mant_dig = 24; align = 32; } small;
			struct {
				string _event[2][event.fields._event];
			} _big;
		} v;
	};
};
"#;

fn in_dialect(mut tree: TraceClass, dialect: Dialect) -> Option<String> {
    tree.dialect = dialect;
    scopes_mut(&mut tree).for_each(|scope| _ = mend::mend_types(scope, dialect, ByteOrder::Little));
    mend::label_selectors(&mut tree);
    Some(describe(&tree, false)?.text)
}

#[test]
fn tsdl_prints_as_it_was_written() {
    assert_eq!(in_dialect(parsed(Dialect::V1, TSDL), Dialect::V1).as_deref(), Some(TSDL));
}

#[test]
fn json_has_a_fragment_for_each_class() {
    let text = in_dialect(parsed(Dialect::V1, TSDL), Dialect::V2).unwrap();
    let fragments: Vec<Value> = text.split('\x1e').skip(1).map(|json| json.parse().unwrap()).collect();
    let [preamble, trace, clock, stream, event] = &fragments[..] else { panic!("{text}") };
    assert_eq!(*preamble, json!({ "type": "preamble", "version": 2 }));
    assert_eq!(trace["environment"], json!({ "hostname": "a \"b\"\\\né", "low": -5 }));
    assert_eq!(clock["offset-from-origin"], json!({ "seconds": 1, "cycles": 500 }));
    assert_eq!((&clock["origin"], &stream["default-clock-class-id"]), (&json!("unix-epoch"), &json!("tick")));
    let time = json!({
        "type": "fixed-length-unsigned-integer", "length": 64, "byte-order": "big-endian", "alignment": 8,
        "roles": ["default-clock-timestamp"],
    });
    assert_eq!(stream["event-record-header-field-class"]["member-classes"][0]["field-class"], time);
    assert_eq!(event["attributes"], json!({ "babeltrace.org,2020": { "log-level": "debug:system" } }));
    let members = &event["payload-field-class"]["member-classes"];
    let length = json!({ "origin": "event-record-payload", "path": ["event"] });
    let text = json!({ "type": "dynamic-length-string", "length-field-location": length });
    assert_eq!(members[1], json!({ "name": "_text", "field-class": text }));
    assert_eq!(members[2]["field-class"]["mappings"], json!({ "small": [[-4, -1]], "_big": [[2, 2]] }));
    assert_eq!(members[3]["field-class"]["options"][1]["selector-field-ranges"], json!([[2, 2]]));
}

/// The TSDL of a CTF 2 trace whose packet context has `members`.
fn tsdl_of_context(members: Value) -> Option<String> {
    let context = json!({ "type": "structure", "member-classes": members });
    let stream = json!({ "type": "data-stream-class", "packet-context-field-class": context });
    let text = format!("\x1e{}\x1e{stream}", json!({ "type": "preamble", "version": 2 }));
    in_dialect(parsed(Dialect::V2, &text), Dialect::V1)
}

fn byte(name: &str, roles: &[&str]) -> Value {
    let class = json!({
        "type": "fixed-length-unsigned-integer", "length": 8, "byte-order": "little-endian", "roles": roles,
    });
    json!({ "name": name, "field-class": class })
}

#[test]
fn tsdl_says_roles_and_ranges_by_names() {
    let option = |name, value| json!({ "name": name, "selector-field-ranges": [[value, value]], "field-class": byte("", &[])["field-class"] });
    let options = [option("int", 1), option("a b", 2)];
    let variant =
        json!({ "type": "variant", "selector-field-location": { "path": ["a b"] }, "options": options });
    let members = json!([
        byte("size", &["packet-total-length"]),
        byte("content_size", &[]),
        byte("a-b", &[]),
        byte("a b", &[]),
        { "name": "", "field-class": variant },
    ]);
    let wanted = r#"struct {
		BYTE packet_size;
		BYTE content_size_2;
		BYTE a_b;
		enum : BYTE {
			"_int" = 1,
			"a_b" = 2,
		} a_b_2;
		variant <a_b_2> {
			BYTE _int;
			BYTE a_b;
		} __;
	};"#;
    let text = tsdl_of_context(members).unwrap();
    assert!(
        text.contains(&wanted.replace("BYTE", "integer { size = 8; align = 1; signed = false; }")),
        "{text}"
    );
}

#[test]
fn tsdl_lacks_an_optional_with_an_integer_selector() {
    let optional = json!({
        "type": "optional", "selector-field-location": { "path": ["n"] }, "selector-field-ranges": [[2, 3]],
        "field-class": { "type": "null-terminated-string" },
    });
    assert_eq!(tsdl_of_context(json!([byte("n", &[]), { "name": "o", "field-class": optional }])), None);
}

#[test]
fn metadata_packets_are_padded_and_count_their_head() {
    let packets = Some(MetadataPackets { byte_order: ByteOrder::Big, uuid: [7; 16], head: None });
    let head = |content_bits: u32, end: &[u8]| {
        [b"\x75\xd1\x1d\x57", &[7; 16][..], &[0; 4], &content_bits.to_be_bytes(), b"\0\0\x80\0\0\0\0", end]
            .concat()
    };
    let bytes = file(&Metadata { dialect: Dialect::V1, text: "x".repeat(4060), packets: packets.clone() }, 0);
    let wanted =
        [head(4096 * 8, &[1, 8]), vec![b'x'; 4059], head(38 * 8, &[1, 8]), vec![b'x'], vec![0; 4058]];
    assert_eq!(bytes, wanted.concat());
    let bytes = file(&Metadata { dialect: Dialect::V2, text: "x".into(), packets }, 0);
    assert_eq!(bytes[..46], head(45 * 8, b"\x02\0\0\0\0\0\0\x01\x60x\0"));
}

//! Values against bytes that are laid out by hand.

mod quick;

use tracebridge_core::values::{Cursor, PutValues};

use super::{
    Encoded, Misfit,
    buffer::Buffer,
    compile::{Slots, compile},
    execute::{Encoder, Frame, narrow_to_half},
};
use crate::ctf::{
    metadata::tree::{Dialect, Scope, TraceClass},
    model::widen_half,
    write::{
        program::{EventPlan, HeadPlan},
        tests::{parsed, words},
        walk::Scopes,
    },
};

/// A little-endian trace of 1.8 with `blocks`, in which `u8` to `u32` and `t8` to `t64` are known.
fn tsdl(blocks: &str) -> TraceClass {
    let aliases = [8, 16, 32, 64].map(|size| {
        format!(
            "typealias integer {{ size = {size}; align = 8; }} := u{size};
             typealias integer {{ size = {size}; align = 8; map = clock.c.value; }} := t{size};"
        )
    });
    let start = "/* CTF 1.8 */ trace { major = 1; minor = 8; byte_order = le; }; clock { name = c; };";
    parsed(Dialect::V1, &format!("{start} {} {blocks}", aliases.concat()))
}

fn tsdl_payload(fields: &str) -> TraceClass {
    tsdl(&format!("event {{ name = e; fields := struct {{ {fields} }}; }};"))
}

fn json_payload(classes: &[&str]) -> TraceClass {
    let member = |(index, class)| format!(r#"{{"name": "f{index}", "field-class": {class}}}"#);
    let members = classes.iter().enumerate().map(member).collect::<Vec<_>>().join(",");
    let payload = format!(r#""payload-field-class": {{"type": "structure", "member-classes": [{members}]}}"#);
    let fragments = [
        r#""preamble", "version": 2"#,
        r#""data-stream-class""#,
        &format!(r#""event-record-class", {payload}"#),
    ];
    parsed(Dialect::V2, &fragments.map(|fragment| format!("\x1e{{\"type\": {fragment}}}")).concat())
}

fn payload_bytes(tree: &TraceClass, values: &[u8]) -> Encoded<Vec<u8>> {
    let scopes = Scopes::of(tree, tree.streams.first(), tree.streams[0].events.first());
    let mut slots = Slots::default();
    slots.add(scopes.get(Scope::Payload), |_| true);
    let (mut out, mut frame) = (Buffer::default(), Frame::default());
    let mut encoder = Encoder { out: &mut out, frame: &mut frame, slots: &mut vec![0; slots.len()] };
    encoder.run(&compile(scopes, &[Scope::Payload], &slots, &[]), &mut Cursor::new(values))?;
    Ok(out.filled().to_vec())
}

fn text(before: &[u64], text: &[u8]) -> Vec<u8> {
    let mut values = words(before);
    values.put_bytes(text);
    values
}

const VARIANT: &str = "enum : u8 { a, b = 5 ... 9 } k; variant <k> { u8 a; u16 b; } v;";

#[test]
fn fields_of_1_8_lie_where_the_specification_puts_them() {
    let cases: &[(&str, Vec<u8>, &[u8])] = &[
        (
            "integer { size = 16; signed = true; } a; integer { size = 24; byte_order = be; } b;",
            words(&[-2i64 as u64, 0x01_0203]),
            b"\xfe\xff\x01\x02\x03",
        ),
        (
            "u8 a; integer { size = 32; align = 32; } b; u8 c; struct { u8 d; } align(64) e;",
            words(&[1, 2, 3, 4]),
            b"\x01\0\0\0\x02\0\0\0\x03\0\0\0\0\0\0\0\x04",
        ),
        ("integer { size = 3; } a; integer { size = 9; } b;", words(&[0b101, 0x1f0]), b"\x85\x0f"),
        (
            "integer { size = 3; byte_order = be; } a; integer { size = 9; byte_order = be; } b;",
            words(&[0b101, 0x1f0]),
            b"\xbf\x00",
        ),
        (
            "integer { size = 4; } a; integer { size = 64; align = 1; } b;",
            words(&[0xa, 0xf123_4567_89ab_cdef]),
            b"\xfa\xde\xbc\x9a\x78\x56\x34\x12\x0f",
        ),
        (
            "integer { size = 4; byte_order = be; } a; integer { size = 64; align = 1; byte_order = be; } b;",
            words(&[0xa, 0xf123_4567_89ab_cdef]),
            b"\xaf\x12\x34\x56\x78\x9a\xbc\xde\xf0",
        ),
        ("floating_point { exp_dig = 8; mant_dig = 24; } a;", words(&[1.5f64.to_bits()]), b"\0\0\xc0\x3f"),
        ("integer { size = 1; } a; string b;", text(&[1], b"hi"), b"\x01hi\0"),
        ("integer { size = 8; encoding = UTF8; } a[4];", text(&[], b"hi"), b"hi\0\0"),
        ("u8 n; u16 a[n]; u8 b[2];", words(&[2, 2, 7, 8, 9, 10]), b"\x02\x07\0\x08\0\x09\x0a"),
        (
            "u8 n; u8 z; integer { size = 8; align = 32; } a[n]; u8 b;",
            words(&[0, 1, 0, 2]),
            b"\0\x01\0\0\x02",
        ),
        (VARIANT, words(&[7, 1, 0x102]), b"\x07\x02\x01"),
    ];
    for (fields, values, bytes) in cases {
        assert_eq!(payload_bytes(&tsdl_payload(fields), values).as_deref(), Ok(*bytes), "{fields}");
    }
}

#[test]
fn fields_of_ctf_2_lie_where_the_specification_puts_them() {
    let flag = r#"{"type": "fixed-length-boolean", "length": 8, "byte-order": "little-endian"}"#;
    let signed = r#"{"type": "variable-length-signed-integer"}"#;
    let optional = format!(
        r#"{{"type": "optional", "selector-field-location": {{"path": ["f0"]}}, "field-class": {signed}}}"#
    );
    let mirrored = r#"{"type": "fixed-length-bit-array", "length": 8, "byte-order": "little-endian",
        "bit-order": "last-to-first"}"#;
    let cases: &[(&[&str], Vec<u8>, &[u8])] = &[
        (&[r#"{"type": "variable-length-unsigned-integer"}"#], words(&[624_485]), b"\xe5\x8e\x26"),
        (&[signed, signed], words(&[-123_456i64 as u64, 64]), b"\xc0\xbb\x78\xc0\x00"),
        (&[flag, &optional], words(&[1, 1, 5]), b"\x01\x05"),
        (&[flag, &optional], words(&[0, 0]), b"\x00"),
        (&[mirrored], words(&[0b1101]), b"\xb0"),
        (&[r#"{"type": "static-length-blob", "length": 2}"#], text(&[], b"\0\xff"), b"\0\xff"),
        (
            &[r#"{"type": "null-terminated-string", "encoding": "utf-16be"}"#],
            text(&[], "é😀".as_bytes()),
            b"\x00\xe9\xd8\x3d\xde\x00\0\0",
        ),
    ];
    for (classes, values, bytes) in cases {
        assert_eq!(payload_bytes(&json_payload(classes), values).as_deref(), Ok(*bytes), "{classes:?}");
    }
}

#[test]
fn values_that_would_read_back_differently_are_refused() {
    let cases = [
        ("u8 n; u8 a[n];", words(&[2, 1, 7]), Misfit::Length),
        (VARIANT, words(&[7, 0, 1]), Misfit::Selector),
        (VARIANT, words(&[3, 0, 1]), Misfit::Selector),
        ("string a;", text(&[], b"a\0b"), Misfit::Text),
        ("string a;", text(&[], b"more than a word\0"), Misfit::Text),
        ("integer { size = 8; encoding = UTF8; } a[2];", text(&[], b"abc"), Misfit::LongText),
        ("u64 n; integer { size = 8; encoding = UTF8; } a[n];", text(&[u64::MAX], b""), Misfit::Size),
    ];
    for (fields, values, misfit) in cases {
        assert_eq!(payload_bytes(&tsdl_payload(fields), &values), Err(misfit), "{fields}");
    }
}

/// The header of an event of class `id` at `time`, after one at time 0x100.
fn header_bytes(header: &str, id: u64, time: u64) -> Encoded<Vec<u8>> {
    let tree = tsdl(&format!(
        "stream {{ event.header := struct {{ {header} }}; }}; event {{ name = e; id = {id}; }};"
    ));
    let stream = &tree.streams[0];
    let plan = EventPlan::new(&HeadPlan::new(0, &tree, stream), &tree, stream, &stream.events[0], false);
    let (mut out, mut frame) = (Buffer::default(), Frame::default());
    (frame.clock, frame.time) = (0x100, time);
    plan.encode(
        &mut Encoder { out: &mut out, frame: &mut frame, slots: &mut vec![0; plan.slots] },
        &[],
        &[],
    )?;
    Ok(out.filled().to_vec())
}

#[test]
fn an_event_header_takes_the_first_form_that_holds_the_id_and_the_time() {
    let three_forms = "enum : u8 { near = 0 ... 9, far = 254, any = 255 } id; variant <id> {
        struct { t8 timestamp; } near; struct { u8 id; t16 timestamp; } far;
        struct { u16 id; t64 timestamp; } any; } v;";
    let cases: &[(&str, u64, u64, Encoded<&[u8]>)] = &[
        (three_forms, 9, 0x1ff, Ok(b"\x09\xff")),
        (three_forms, 9, 0x200, Ok(b"\xfe\x09\x00\x02")),
        (three_forms, 10, 0x100, Ok(b"\xfe\x0a\x00\x01")),
        (three_forms, 256, 0x100, Ok(b"\xff\x00\x01\x00\x01\0\0\0\0\0\0")),
        (three_forms, 9, 0xff, Ok(b"\xff\x09\x00\xff\0\0\0\0\0\0\0")),
        (three_forms, 65_536, 0x100, Err(Misfit::Time)),
        ("t8 timestamp; u8 id;", 3, 0x1fe, Ok(b"\xfe\x03")),
        ("t8 timestamp; u8 id;", 3, 0x200, Err(Misfit::Time)),
    ];
    for (header, id, time, bytes) in cases {
        assert_eq!(header_bytes(header, *id, *time), bytes.map(Vec::from), "class {id} at {time:#x}");
    }
}

#[test]
fn every_half_float_comes_back() {
    assert_eq!(narrow_to_half((-2.5f64).to_bits()), 0xc100);
    assert!((0..=u16::MAX).all(|bits| narrow_to_half(widen_half(bits)) == bits));
}

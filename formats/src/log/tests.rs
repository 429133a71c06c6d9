//! The lines with a template are those that `trace_reader dump` prints for the same arguments.

use std::sync::Arc;

use tracebridge_core::{
    Batch, Head,
    model::{Base, Class, Field, Integer, Label, Meaning, Role, Schema, Scope, Stream, Trace, Type},
    values::PutValues,
};

use super::Log;
use crate::shared::listing::testing::written;

fn line(class: Class, stream: &str, time: Option<u64>, values: &[u8]) -> String {
    let (mut schema, mut batch) = (Schema::default(), Batch::default());
    schema.add_trace(Trace::default());
    let head = Head::new(schema.add_class(class), schema.add_stream(Stream::new(stream, None)), time);
    batch.push(head, values);
    batch.set_schema(&Arc::new(schema));
    String::from_utf8(written(&Log, &batch, &[], (1, 1)).unwrap()).unwrap()
}

fn words(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

fn integer(base: Base, meaning: Meaning) -> Type {
    let mut integer = Integer::new(64, false);
    (integer.base, integer.meaning) = (base, meaning);
    Type::Integer(integer)
}

#[test]
fn placeholders_follow_trace_reader() {
    let (number, pointer) = (Type::unsigned(32), integer(Base::Hex, Meaning::Number));
    let cases = [
        ("{{}} then {}", &number, 1, "1} then {}"),
        ("{{{}}}", &number, 3, "3}}"),
        ("never { closed", &number, 1, "never { closed"),
        ("{index} {:x}", &number, 255, "ff {:x}"),
        ("{:08X}", &Type::signed(8), u64::MAX, "ffffffff"),
        ("{x}", &Type::signed(64), u64::MAX, "ffffffffffffffff"),
        ("{:5}", &Type::signed(16), u64::MAX, "-1"),
        ("{:x}", &pointer, 0x1000, "0x1000"),
        ("{:x}", &Type::Bool, 1, "true"),
        ("{:.2f}", &Type::Float(64), 1_234_567_f64.to_bits(), "1.23457e+06"),
    ];
    for (template, ty, word, wanted) in cases {
        let mut class = Class::new("", vec![Field::new("arg0", ty.clone())]);
        class.template = Some(template.into());
        assert_eq!(line(class, "cpu", Some(42), &words(&[word])), format!("[        42] cpu: {wanted}\n"));
    }
}

#[test]
fn times_are_aligned_and_a_nameless_stream_is_left_out() {
    let of = |time| line(Class::new("e", Vec::new()), "", time, &[]);
    assert_eq!([Some(0), None].map(of), ["[         0] e\n", "[          ] e\n"]);
    assert_eq!(of(Some(u64::MAX)), "[18446744073709551615] e\n");
}

#[test]
fn a_class_without_a_template_shows_its_name_and_fields() {
    let state = integer(Base::Decimal, Meaning::Enumeration(vec![Label::new("IDLE", vec![(2, 3)])]));
    let point = Type::Struct(vec![Field::new("x", Type::signed(8)), Field::new("state", state)]);
    let choice = Type::Variant(vec![Field::new("some", Type::Optional(Box::new(Type::Bool)))]);
    let fields =
        [("at", Type::list(point)), ("v", choice), ("a", Type::Text), ("b", Type::Text), ("c", Type::Blob)];
    let mut class = Class::new("tick\n", fields.map(|(name, ty)| Field::new(name, ty)).into());
    class.scopes.insert(0, Scope::new(Role::Packet, vec![Field::new("cpu_id", Type::unsigned(8))]));
    let mut values = words(&[9, 2, u64::MAX, 2, 5, 7, 0, 0]);
    [&b"/bin/sh"[..], b"a b\n", b"\x01\xff"].into_iter().for_each(|bytes| values.put_bytes(bytes));
    let wanted = r#"[         1] s: tick\n at=[{x=-1,state=IDLE(2)},{x=5,state=7}] v=some(null) a=/bin/sh b="a b\n" c=<01ff>"#;
    assert_eq!(line(class, "s", Some(1), &values), format!("{wanted}\n"));
}

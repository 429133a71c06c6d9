use std::sync::Arc;

use tracebridge_core::{
    Batch, Head,
    model::{
        Base, Class, Clock, EnvValue, Field, Integer, Label, Meaning, Role, Schema, Scope, Stream, Trace,
        Type,
    },
    values::PutValues,
};

use super::Text;
use crate::shared::listing::testing::written;

/// A trace of one class, with an event for each time and end. All have the same values.
fn trace(stream: &str, class: Class, values: &[u8], times: &[(Option<u64>, Option<u64>)]) -> Batch {
    let (mut schema, mut batch) = (Schema::default(), Batch::default());
    schema.add_trace(Trace::default());
    let clock = schema.add_clock(Clock::new("", Some(1000)));
    let (stream, class) = (schema.add_stream(Stream::new(stream, Some(clock))), schema.add_class(class));
    times.iter().for_each(|&(time, end)| batch.push(Head::new(class, stream, time).until(end), values));
    batch.set_schema(&Arc::new(schema));
    batch
}

fn text(batch: &Batch, options: &[(&str, &str)]) -> String {
    let options = [options, &[("clock-gmt", "true")]].concat();
    String::from_utf8(written(&Text, batch, &options, (100, 1)).unwrap()).unwrap()
}

fn integer(bits: u8, base: Base, meaning: Meaning) -> Type {
    let mut integer = Integer::new(bits, true);
    (integer.base, integer.meaning) = (base, meaning);
    Type::Integer(integer)
}

#[test]
fn values_have_babeltraces_forms() {
    let words = |words: &[i64]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    let sized = |bytes: &[u8]| [&words(&[bytes.len() as i64]), bytes].concat();
    let labels = vec![Label::new("w?", vec![(0, 1)]), Label::new("r", vec![(1, 1)])];
    let number = |bits, base| integer(bits, base, Meaning::Number);
    let enumeration = integer(8, Base::Hex, Meaning::Enumeration(labels.clone()));
    let optional = Type::Optional(Box::new(Type::Bool));
    let cases = [
        (number(5, Base::Hex), words(&[-1]), "0xFF"),
        (number(8, Base::Octal), words(&[0]), "00"),
        (number(8, Base::Octal), words(&[-1]), "0777"),
        (number(64, Base::Octal), words(&[-1]), "01777777777777777777777"),
        (number(4, Base::Binary), words(&[2]), "0b0010"),
        (enumeration.clone(), words(&[0]), r#"( "w\?" : container = 0x0 )"#),
        (enumeration.clone(), words(&[1]), r#"( { "w\?", "r" } : container = 0x1 )"#),
        (enumeration, words(&[2]), "( <unknown> : container = 0x2 )"),
        (integer(8, Base::Hex, Meaning::Bits(labels)), words(&[2]), r#"0x2 { "r", "w\?" }"#),
        (Type::Text, sized("é'\x1b\n\x01\x7f".as_bytes()), r#""é\'\e\n\x01\x7f""#),
        (Type::Blob, sized(b"\x0a\xff"), "{ 0a ff }"),
        (Type::list(optional), words(&[2, 0, 1, 1]), "[ [0] = <none>, [1] = { true } ]"),
        (Type::list(Type::Text), words(&[0]), "[ ]"),
        (Type::Variant(vec![Field::new("a", Type::Struct(vec![]))]), words(&[0]), "{ { } }"),
        (Type::Dynamic, sized(b"\x81\xa1\n\x91\xc0"), r#"{"\n":[null]}"#),
    ];
    for (ty, values, wanted) in cases {
        let batch = trace("", Class::new("e", vec![Field::new("v", ty)]), &values, &[(None, None)]);
        assert_eq!(text(&batch, &[]), format!("e: {{ v = {wanted} }}\n"));
    }
}

#[test]
fn spans_streams_and_odd_names_stay_on_one_line() {
    let mut class = Class::new("a\nb", vec![Field::new("\r", Type::unsigned(8))]);
    class.scopes.insert(0, Scope::new(Role::Hidden, vec![Field::new("secret", Type::Text)]));
    let mut values = Vec::new();
    values.put_bytes(b"unseen");
    values.put_word(7);
    let batch = trace("cpu 1", class, &values, &[(Some(2500), Some(2750)), (None, None), (Some(1000), None)]);
    let wanted = "[00:00:02.500000000] (+?.?????????) (for 0.250000000) cpu 1 a\\nb: { \\r = 7 }\n\
                  cpu 1 a\\nb: { \\r = 7 }\n\
                  [00:00:01.000000000] (-1.500000000) cpu 1 a\\nb: { \\r = 7 }\n";
    assert_eq!(text(&batch, &[]), wanted);
    let wanted = "timestamp = -0.500000000, duration = 0.250000000, stream = cpu 1, name = a\\nb, { 7 }";
    let options = [("names", "header"), ("no-delta", "true"), ("clock-offset", "-3")];
    assert_eq!(text(&batch, &options).lines().next(), Some(wanted));
}

#[test]
fn streams_that_are_files_get_babeltraces_heading() {
    let mut batch = trace("chan_0", Class::new("e", vec![]), &[], &[(None, None)]);
    let (mut schema, mut files) = (Schema::default(), Trace::default());
    files.streams_are_files = true;
    files.environment.push(("hostname".into(), EnvValue::Text("a\nb\x1b".into())));
    schema.add_trace(files);
    schema.add_stream(Stream::new("chan_0", None));
    schema.add_class(Arc::clone(&batch.schema().classes()[0]));
    batch.set_schema(&Arc::new(schema));
    assert_eq!(text(&batch, &[]), "a\nb\\e e: { }\n");
    assert_eq!(text(&batch, &[("fields", "stream")]), "chan_0 e: { }\n");
}

#[test]
fn text_does_not_depend_on_batches_or_threads() {
    let times: Vec<_> = (0..200).map(|index| ((index % 7 > 2).then_some(index * 333), None)).collect();
    // The long name makes more text of one batch than a worker may hold.
    let batch = trace("", Class::new("e".repeat(50_000), vec![]), &[], &times);
    let whole = written(&Text, &batch, &[], (200, 1)).unwrap();
    assert_eq!(memchr::memchr_iter(b'\n', &whole).count(), 200);
    assert!(whole == written(&Text, &batch, &[], (2, 3)).unwrap());
}

#[test]
fn wrong_options_are_named() {
    let batch = trace("", Class::default(), &[], &[]);
    let error = written(&Text, &batch, &[("fields", "trace,loglevl")], (1, 1)).unwrap_err();
    assert_eq!(error.to_string(), "`fields` cannot have `loglevl`; did you mean `loglevel`?");
}

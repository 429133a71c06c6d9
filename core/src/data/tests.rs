//! The checked builder, the views of values, and the check of a batch, held to each other.

use std::sync::Arc;

use super::{Batch, Content, Datum, Head, Value, values::PutValues};
use crate::model::{Class, ClassId, Field, Integer, Label, Meaning, Schema, Stream, StreamId, Type};

const HEAD: Head = Head { class: ClassId(0), stream: StreamId(0), time: None, end: None };

/// An empty batch whose class `e` has the field `x`.
fn batch_of(ty: &Type) -> Batch {
    let mut schema = Schema::default();
    schema.add_stream(Stream::default());
    schema.add_class(Class::new("e", vec![Field::new("x", ty.clone())]));
    let mut batch = Batch::default();
    batch.set_schema(&Arc::new(schema));
    batch
}

fn state() -> Type {
    let meaning = Meaning::Enumeration(vec![Label::new("busy", vec![(4, 6)])]);
    Type::Integer(Integer { meaning, ..Integer::new(8, false) })
}

fn point() -> Type {
    Type::Struct(vec![Field::new("a", Type::Bool), Field::new("b", Type::Optional(Box::new(Type::Text)))])
}

fn members(members: &[(&str, Datum)]) -> Datum {
    Datum::Struct(members.iter().map(|(name, value)| (name.to_string(), value.clone())).collect())
}

#[test]
fn built_values_read_back() {
    let either = Type::Variant(vec![Field::new("n", Type::Bool), Field::new("t", Type::Text)]);
    let cases: &[(Type, Datum, &str)] = &[
        (Type::signed(8), (-128).into(), "-128"),
        (Type::unsigned(64), u64::MAX.into(), "18446744073709551615"),
        (state(), "busy".into(), "4"),
        (Type::Float(64), 2.into(), "2.0"),
        (Type::Float(32), 0.1f64.into(), "0.1"),
        (Type::Float(16), 2049.0.into(), "2048.0"),
        (Type::list(Type::Text), vec!["a", "b"].into(), r#"["a","b"]"#),
        (point(), members(&[("b", "z".into()), ("a", true.into())]), r#"{"a":true,"b":"z"}"#),
        (point(), members(&[("a", false.into())]), r#"{"a":false,"b":null}"#),
        (either, Datum::Choice("t".into(), Box::new("z".into())), r#"{"t":"z"}"#),
        (Type::Dynamic, members(&[("k", vec![Some(-1), None].into())]), r#"{"k":[-1,null]}"#),
    ];
    for (ty, datum, json) in cases {
        let mut batch = batch_of(ty);
        batch.build(HEAD).set("x", datum.clone()).commit().unwrap();
        batch.validate().unwrap();
        assert_eq!(batch.views().next().unwrap().get("x").unwrap().to_string(), *json);
    }
}

#[test]
fn the_builder_refuses_what_the_class_does_not_hold() {
    let pair = Type::Array(Box::new(Type::Bool), 2);
    let cases: &[(Type, &str, Datum, &str)] = &[
        (Type::unsigned(8), "x", 256.into(), "field `x`: 256 does not fit 8 unsigned bits"),
        (Type::Float(16), "x", 7e4.into(), "field `x`: 7e4 does not fit a float of 16 bits"),
        (Type::Text, "x", 1.into(), "field `x`: it needs a text, not an integer"),
        (state(), "x", "idle".into(), "field `x`: it has no label `idle`"),
        (pair, "x", vec![true].into(), "field `x`: it needs 2 elements, not 1"),
        (point(), "x", members(&[]), "field `x`: field `a` has no value"),
        (Type::Bool, "y", true.into(), "no field is left for the value `y`"),
    ];
    for (ty, name, datum, cause) in cases {
        let mut batch = batch_of(ty);
        let error = batch.build(HEAD).set(name, datum.clone()).commit().unwrap_err();
        assert_eq!(error.finding().cause, format!("event `e`: {cause}"));
        assert!(batch.is_empty() && batch.values_mut().is_empty());
    }
    let error = Batch::default().build(HEAD).commit().unwrap_err();
    assert_eq!(error.finding().cause, "the batch's schema has no stream 0");
}

#[test]
fn validation_sees_values_that_are_short_long_or_out_of_range() {
    let cases: &[(Type, &[u64], &str)] = &[
        (Type::Bool, &[], "the values end too soon"),
        (Type::Text, &[9, 0], "the values end too soon"),
        (Type::list(Type::Bool), &[u64::MAX, 1], "the values end too soon"),
        (Type::Bool, &[1, 1], "there are more values than fields"),
        (Type::signed(8), &[200], "an integer is out of its range"),
        (Type::Variant(vec![Field::new("a", Type::Bool)]), &[1, 0], "the variant has no such option"),
        (Type::Dynamic, &[8, 0], "it is not one MessagePack value"),
    ];
    for (ty, words, cause) in cases {
        let mut batch = batch_of(ty);
        words.iter().for_each(|&word| batch.values_mut().put_word(word));
        batch.commit(HEAD);
        let error = batch.validate().unwrap_err();
        assert!(error.finding().cause.ends_with(cause), "{error}");
    }
}

#[test]
fn typed_and_dynamic_values_match_alike() {
    fn spell(value: Value<'_>) -> String {
        let join = |parts: Vec<String>| parts.join(" ");
        match value.content() {
            Content::Struct(members) => {
                join(members.map(|(name, it)| format!("{name}={}", spell(it))).collect())
            }
            Content::List(elements) => join(elements.map(spell).collect()),
            Content::Text(text) => String::from_utf8_lossy(text).into_owned(),
            other => format!("{other:?}"),
        }
    }
    let points = vec![
        members(&[("a", true.into()), ("b", "z".into())]),
        members(&[("a", false.into()), ("b", Datum::Nothing)]),
    ];
    for ty in [Type::list(point()), Type::Dynamic] {
        let mut batch = batch_of(&ty);
        batch.build(HEAD).set("x", points.clone()).commit().unwrap();
        let value = batch.views().next().unwrap().get("x").unwrap();
        assert_eq!(spell(value), "a=Bool(true) b=z a=Bool(false) b=Nothing");
    }
}

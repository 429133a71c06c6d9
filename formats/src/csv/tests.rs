//! The text of the table, as it is written out by hand here.

use std::sync::Arc;

use tracebridge_core::{
    Batch, Head, Limits,
    json::parse_value,
    model::{Base, Class, Clock, Field, Integer, Label, Meaning, Role, Schema, Scope, Stream, Trace, Type},
};

use super::Csv;
use crate::shared::listing::testing::written;

/// The table of one event for each of `events`, which are a class and its values as a JSON array of its fields.
fn table(events: Vec<(Class, &str)>, options: &[(&str, &str)]) -> String {
    let (mut schema, mut batch) = (Schema::default(), Batch::default());
    schema.add_trace(Trace::default());
    let clock = schema.add_clock(Clock::new("", Some(1000)));
    let stream = schema.add_stream(Stream::new("s", Some(clock)));
    for (time, (class, values)) in (1500..).zip(events) {
        let values: Vec<serde_json::Value> = serde_json::from_str(values).unwrap();
        for ((_, field), value) in class.fields().zip(values) {
            parse_value(value.to_string().as_bytes(), &field.ty, batch.values_mut(), &Limits::default())
                .unwrap();
        }
        let end = (class.name == "span").then_some(time + 2);
        batch.commit(Head::new(schema.add_class(class), stream, Some(time)).until(end));
    }
    batch.set_schema(&Arc::new(schema));
    String::from_utf8(written(&Csv, &batch, options, (1, 1)).unwrap()).unwrap()
}

fn class(name: &str, fields: Vec<(&str, Type)>) -> Class {
    Class::new(name, fields.into_iter().map(|(name, ty)| Field::new(name, ty)).collect())
}

#[test]
fn every_field_has_a_column_under_its_dotted_name() {
    let (mut status, mut address) = (Integer::new(8, false), Integer::new(64, false));
    status.meaning = Meaning::Enumeration(vec![Label::new("OK", vec![(2, 2)])]);
    address.base = Base::Hex;
    let point = Type::Struct(vec![Field::new("x", Type::Float(64))]);
    let mut first = class("a", vec![("name", Type::Text), ("status", Type::Integer(status)), ("p", point)]);
    first.scopes.insert(0, Scope::new(Role::Stream, vec![Field::new("tid", Type::signed(32))]));
    let list = Type::list(Type::unsigned(8));
    let second = class(
        "span",
        vec![("at", Type::Integer(address)), ("list", list), ("o", Type::Optional(Box::new(Type::Bool)))],
    );
    let wanted = "\u{feff}time,ns,stream,name,end_ns,duration_ns,context.tid,fields.name,status,status_label,p.x,at,list\n\
                  1.500000000,1500000000,s,a,,,-7,\"é \"\"b\"\"\nc\",2,OK,-0.5,,\n\
                  1.501000000,1501000000,s,span,1503000000,2000000,,,,,,0xff,\"[1,2]\"\n";
    let events = vec![(first, r#"[-7, "é \"b\"\nc", 2, {"x": -0.5}]"#), (second, "[255, [1, 2], null]")];
    assert_eq!(table(events, &[]), wanted);
}

#[test]
fn no_text_passes_for_a_formula() {
    let cases = [
        ("=1+1", "'=1+1"),
        ("+A1", "'+A1"),
        ("-2+3", "'-2+3"),
        ("@SUM", "'@SUM"),
        (" =x", "' =x"),
        ("\t1", "'\t1"),
        ("-5", "-5"),
        ("a=b", "a=b"),
    ];
    for (text, cell) in cases {
        let values = serde_json::json!([text, text]).to_string();
        let events = vec![(class(text, vec![("t", Type::Text), ("d", Type::Dynamic)]), values.as_str())];
        assert_eq!(
            table(events, &[("columns", "name,t,d"), ("bom", "false")]),
            format!("name,t,d\n{cell},{cell},{cell}\n")
        );
    }
    assert!(table(vec![(class("e", vec![("=x", Type::Bool)]), "[true]")], &[]).contains(",'=x\n"));
}

#[test]
fn a_table_can_have_the_marks_of_another_country() {
    let events = vec![(class("e", vec![("x", Type::Float(64)), ("t", Type::Text)]), r#"[1.25, "1.5;2"]"#)];
    let options = [("separator", ";"), ("decimal", ","), ("bom", "false")];
    assert_eq!(
        table(events, &options),
        "time;ns;stream;name;x;t\n1,500000000;1500000000;s;e;1,25;\"1.5;2\"\n"
    );
}

#[test]
fn fields_beyond_the_last_column_are_kept_together() {
    let names: Vec<_> = (0..4090).map(|index| format!("f{index}")).collect();
    let wide = class("e", names.iter().map(|name| (name.as_str(), Type::unsigned(8))).collect());
    let text = table(vec![(wide, &serde_json::json!(vec![1; 4090]).to_string())], &[]);
    assert!(
        text.contains(",f4087,more\n")
            && text.ends_with(",1,\"{\"\"f4088\"\":\"\"1\"\",\"\"f4089\"\":\"\"1\"\"}\"\n")
    );
}

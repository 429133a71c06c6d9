use std::{io::Write, sync::Arc};

use tracebridge_core::{
    Batch, Format, Head, Input, ReadContext, Report, Result,
    model::{
        Class, Clock, Field, Hints, Integer, Label, Mark, MarkKind, Meaning, Role, Schema, Scope, Stream,
        Trace, Type,
    },
    values::PutValues,
};

use super::{Jsonl, plain::MOST_SHAPES};
use crate::shared::listing::testing::written;

const SHOP: &str = include_str!("../../../testdata/jsonl/shop.jsonl");
const SHOP_EVENTS: &str = include_str!("../../../testdata/jsonl/shop.expected.jsonl");

/// What [`sample`] is as a file, but for the end line.
const SAMPLE_LINES: &str = r#"{"kind":"tracebridge","version":1}
{"kind":"trace","id":0,"value":{"format":"other","hints":{"other":[1]}}}
{"kind":"clock","id":0,"value":{"name":"tick","frequency":10}}
{"kind":"stream","id":0,"value":{"name":"cpu","clock":0}}
{"kind":"class","id":0,"value":{"name":"e","scopes":[{"role":"hidden","fields":[{"name":"h","type":"text"}]},{"role":"payload","fields":[{"name":"v","type":{"integer":{"bits":64,"meaning":{"enumeration":[{"name":"all","ranges":[[0,18446744073709551615]]}]}}}}]}]}}
{"kind":"mark","value":{"mark":"boundary","stream":0}}
{"time":1,"ns":100000000,"end":2,"stream":"cpu","stream_id":0,"name":"e","class_id":0,"hidden":{"h":{"$hex":"ff"}},"context":{},"fields":{"v":11}}
{"time":null,"ns":null,"stream":"cpu","stream_id":0,"name":"e","class_id":0,"hidden":{"h":""},"context":{},"fields":{"v":22}}
"#;

fn sample() -> Batch {
    let (mut schema, mut batch, mut trace) = (Schema::default(), Batch::default(), Trace::new("other"));
    trace.hints = Hints::of("other", &[1]);
    schema.add_trace(trace);
    let clock = schema.add_clock(Clock::new("tick", Some(10)));
    let stream = schema.add_stream(Stream::new("cpu", Some(clock)));
    let mut integer = Integer::new(64, false);
    integer.meaning = Meaning::Enumeration(vec![Label::new("all", vec![(0, u64::MAX.into())])]);
    let mut class = Class::new("e", vec![Field::new("v", Type::Integer(integer))]);
    class.scopes.insert(0, Scope::new(Role::Hidden, vec![Field::new("h", Type::Text)]));
    let class = schema.add_class(class);
    batch.push_mark(Mark::new(MarkKind::Boundary, Some(stream)));
    for (time, end, hidden, value) in [(Some(1), Some(2), &b"\xff"[..], 11), (None, None, b"", 22)] {
        batch.values_mut().put_bytes(hidden);
        batch.values_mut().put_word(value);
        batch.commit(Head::new(class, stream, time).until(end));
    }
    batch.set_schema(&Arc::new(schema));
    batch
}

fn read_with(text: impl AsRef<[u8]>, change: impl FnOnce(&mut ReadContext)) -> Result<Batch> {
    let (mut file, mut context) = (tempfile::NamedTempFile::new()?, ReadContext::default());
    file.write_all(text.as_ref())?;
    change(&mut context);
    let mut input = Input::new(file.path());
    input.name = "in".into();
    let (mut source, mut whole, mut batch) =
        (Jsonl.open(&input, &context)?, Batch::default(), Batch::default());
    while source.read(&mut batch)? {
        batch.entries().for_each(|entry| whole.push_entry(entry));
    }
    whole.set_schema(source.schema());
    Ok(whole)
}

fn read(text: impl AsRef<[u8]>) -> Result<Batch> {
    read_with(text, |_| {})
}

fn file(batch: &Batch) -> String {
    String::from_utf8(written(&Jsonl, batch, &[], (3, 2)).unwrap()).unwrap()
}

fn events(batch: &Batch) -> String {
    String::from_utf8(written(&Jsonl, batch, &[("events-only", "true")], (1000, 1)).unwrap()).unwrap()
}

fn assert_equal(left: &Batch, right: &Batch) {
    assert_eq!(left.schema(), right.schema());
    assert!(left.entries().eq(right.entries()));
}

#[test]
fn a_trace_is_written_as_specified_and_comes_back() {
    let text = file(&sample());
    let end = text.strip_prefix(SAMPLE_LINES).unwrap();
    assert!(end.starts_with(r#"{"kind":"end","events":2,"lines":8,"checksum":""#), "{end}");
    let utf16: Vec<_> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
    for saved in [
        text.as_bytes(),
        text.trim_end().as_bytes(),
        windows.as_bytes(),
        text.replace('\n', "\r").as_bytes(),
        &utf16,
    ] {
        assert_equal(&read(saved).unwrap(), &sample());
    }
}

/// Several megabytes of events, with marks, a line longer than a worker takes, and a class that comes late.
fn long_trace() -> Batch {
    let mut batch = sample();
    let mut schema = Schema::clone(batch.schema());
    let late = schema.add_class(Class::new("late", vec![Field::new("text", Type::Text)]));
    let head = batch.event(0).head;
    for number in 0..12_000 {
        let size = if number == 5000 { 600_000 } else { number % 200 };
        batch.values_mut().put_bytes(&b"x".repeat(size));
        if number > 8000 && number % 2 == 0 {
            batch.commit(Head::new(late, head.stream, Some(number as u64)));
        } else {
            batch.values_mut().put_word(number as u64);
            batch.commit(head);
        }
        if number % 1000 == 0 {
            batch.push_mark(Mark::new(MarkKind::Boundary, Some(head.stream)));
        }
    }
    batch.set_schema(&Arc::new(schema));
    batch
}

#[test]
fn workers_change_neither_events_nor_findings() {
    let trace = long_trace();
    let text = file(&trace);
    let declaration = text.lines().find(|line| line.starts_with(r#"{"kind":"class","id":1"#)).unwrap();
    let text = text.replace(&format!("{declaration}\n"), "");
    let first_use = text[..text.find(r#""name":"late""#).unwrap()].rfind('\n').unwrap();
    let text = format!("{}\n{declaration}{}", &text[..first_use], &text[first_use..]);
    let on_threads = |text: &str, threads| {
        read_with(text, |context| {
            context.threads = threads;
            context.as_stored = true;
        })
    };
    for saved in [text.replace("\n{\"kind\"", "\n\n# note\n{\"kind\""), text.replace('\n', "\r")] {
        assert_equal(&on_threads(&saved, 3).unwrap(), &trace);
    }
    let damaged = text.replace(r#""v":7000}"#, r#""v":-1}"#);
    let error = on_threads(&damaged, 3).unwrap_err();
    assert!(error.to_string().contains("expected an unsigned integer"), "{error}");
    assert_eq!(error, on_threads(&damaged, 1).unwrap_err());
}

#[test]
fn every_cut_is_damage() {
    let text = file(&sample());
    for length in 1..text.len() - 1 {
        assert!(read(&text[..length]).is_err(), "{}", &text[..length]);
    }
    assert!(read(text.split_once('\n').unwrap().1).is_err());
    assert!(read(&text[text.find(r#"{"time""#).unwrap()..]).is_err());
}

#[test]
fn changes_are_damage_unless_read_as_stored() {
    let text = file(&sample());
    let cases = [
        (text.replace(":22", ":23"), "line 9, column 1: a line was changed", 2),
        (SAMPLE_LINES.to_owned(), "line 8, column 1: the file stops here without its end line", 2),
        (text.clone() + r#"{"name":"mine"}"#, "line 10, column 1: the file goes on after its end line", 3),
        (
            text.replace(SAMPLE_LINES.lines().last().unwrap(), ""),
            "line 9, column 1: the file was written with 2 events, but has 1",
            1,
        ),
    ];
    for (text, wanted, count) in cases {
        let error = read(&text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("in: {wanted}")), "{error}");
        assert!(error.contains("--as-stored") && error.contains("--salvage"), "{error}");
        assert_eq!(read_with(&text, |context| context.as_stored = true).unwrap().len(), count);
    }
}

#[test]
fn salvage_keeps_every_intact_line() {
    let salvaged =
        |from, to| read_with(file(&sample()).replace(from, to), |context| context.report = Report::new(true));
    let without_event = salvaged(":11}", ":1\0}").unwrap();
    assert_eq!(
        events(&without_event).lines().collect::<Vec<_>>(),
        [events(&sample()).lines().last().unwrap()]
    );
    assert_eq!(without_event.marks()[1].1.kind, MarkKind::Gap);
    let without_class = events(&salvaged("scopes", "sco\"").unwrap());
    assert!(without_class.contains(r#""fields":{"v":11,"#) && without_class.contains(r#""fields":{"v":22,"#));
}

#[test]
fn what_a_file_declares_is_checked() {
    let deep =
        |levels| r#"{"struct":[{"name":"","type":"#.repeat(levels) + r#""text""# + &"}]}".repeat(levels);
    let cases = [
        (r#""version":1"#, r#""version":2"#, "line 1, column 1: the file is of version 2"),
        (r#""clock":0"#, r#""clock":5"#, "line 4, column 1: no earlier line declares clock 5"),
        (r#""bits":64"#, r#""bits":0"#, "line 5, column 1: an integer has 0 bits"),
        (r#""text""#, r#"{"float":8}"#, "line 5, column 1: a float has 8 bits"),
        (r#""text""#, r#""txt""#, "line 5, column 104: unknown variant `txt`"),
        (r#""text""#, r#"{"array":["bool",9999999999]}"#, "line 5, column 1: the length of an array is"),
        (r#""text""#, &deep(110), "line 5, column 1: the depth of a type is 101"),
        (r#""text""#, &deep(5000), "line 5, column 1: the depth of a type is 4998"),
        (r#""role":"hidden""#, r#""role":"payload""#, "line 5, column 1: the scopes of class `e` repeat"),
        (r#""stream":0"#, r#""stream":1"#, "line 6, column 1: no earlier line declares stream 1"),
        (r#""class_id":0"#, r#""class_id":7"#, "line 7, column 85: no earlier line declares class 7"),
        (r#""e","class"#, r#""f","class"#, "line 7, column 70: expected the declared name `e`"),
        (":11}", ":-1}", "line 7, column 143: expected an unsigned integer of 64 bits, but found `-1`"),
    ];
    for (from, to, wanted) in cases {
        let text = SAMPLE_LINES.replace(from, to);
        let error = read_with(text, |context| context.as_stored = true).unwrap_err().to_string();
        assert!(error.starts_with(&format!("in: {wanted}")), "{error}");
    }
}

#[test]
fn declared_events_take_keys_in_any_order() {
    let line = r#"{"fields":{"v":22},"class_id":0,"hidden":{"h":""}}"#;
    let text = SAMPLE_LINES.replace(SAMPLE_LINES.lines().last().unwrap(), line);
    assert_equal(&read_with(text, |context| context.as_stored = true).unwrap(), &sample());
}

#[test]
fn plain_lines_get_types_and_keep_them() {
    let trace = read(SHOP).unwrap();
    assert_eq!(events(&trace), SHOP_EVENTS);
    let fields = [Field::new("path", Type::Text), Field::new("items", Type::list(Type::signed(64)))];
    assert_eq!(trace.schema().classes()[1].payload(), fields);
    assert!(trace.schema().clocks()[0].unix_epoch);
    assert_equal(&read(file(&trace)).unwrap(), &trace);
    assert_eq!(events(&read(SHOP_EVENTS).unwrap()), SHOP_EVENTS);
}

#[test]
fn times_take_many_forms() {
    let cases: &[(&[&str], &[i128])] = &[
        (
            &[r#""time":"1 Jan 1970 00:00:01""#, r#""time":"01.01.1970 00:00:00.5""#],
            &[1_000_000_000, 500_000_000],
        ),
        (&[r#""time":5"#, r#""Time":"7""#, r#""ns":9"#], &[5, 7, 9]),
        (&[r#""ts":2"#, r#""ts":2.5"#, r#""ts":1e-9"#], &[2_000_000_000, 2_500_000_000, 1]),
        (&[r#""time":1715938200.123456789"#], &[1_715_938_200_123_456_789]),
        (&[r#""timestamp_ms":1.5"#, r#""time_us":-2"#], &[1_500_000, -2_000]),
        (
            &[r#""time":"1969-12-31""#, r#""time":"1970/01/01 00:00:01,5 UTC""#],
            &[-86_400_000_000_000, 1_500_000_000],
        ),
        (
            &[r#""time":"Thu, 01 Jan 1970 01:00:02 +0100""#, r#""time":"1970-01-01 01:00:03 +0100""#],
            &[2_000_000_000, 3_000_000_000],
        ),
    ];
    for (members, wanted) in cases {
        let trace = read(members.iter().map(|member| format!("{{{member}}}\n")).collect::<String>()).unwrap();
        let nanos = |head: Head| trace.schema().timebase(head.stream).nanos(head.time.unwrap());
        assert_eq!(trace.events().map(|event| nanos(event.head)).collect::<Vec<_>>(), *wanted);
    }
}

#[test]
fn printed_events_give_back_their_clock() {
    let line = |(time, nanos)| {
        format!(r#"{{"time":{time},"ns":{nanos},"stream":"","name":"e","context":{{}},"fields":{{}}}}"#)
            + "\n"
    };
    let text = [(1, 5_016_666_666u64), (2, 5_033_333_333), (60, 6_000_000_000)].map(line).concat();
    let trace = read(&text).unwrap();
    assert_eq!((trace.schema().clocks()[0].frequency, events(&trace)), (Some(60), text));
}

#[test]
fn shapes_beyond_the_cap_are_dynamic() {
    let line = |index| format!(r#"{{"name":"n{index}","context":{{"c":1}},"k{index}":[1.5]}}"#) + "\n";
    let trace = read((0..2 * MOST_SHAPES + 2).map(line).collect::<String>()).unwrap();
    assert_eq!(trace.schema().classes().len(), 2 * MOST_SHAPES + 1);
    let text = events(&trace);
    assert!(text.contains(r#""name":"n5000","context":{"c":1},"fields":{"k5000":[1.5]}}"#));
    assert!(text.ends_with("\"n8193\",\"context\":{\"c\":1},\"fields\":{\"k8193\":[1.5]}}\n"));
}

#[test]
fn plain_errors_give_line_and_column() {
    let late_fraction = "{\"time\":1}\n".repeat(1000) + "{\"time\":1.5}";
    let cases = [
        ("{}\n\n{\"a\": 1,}", "line 3, column 9: expected a key in double quotes"),
        ("{\"a\": [1 2]}", "line 1, column 10: expected `,` or `]`, but found `2`"),
        ("{\"time\": \"01/02/2024\"}", "line 1, column 10: expected a number or a date"),
        ("{\"time\": 1715938200123.5}", "line 1, column 10: the time is more than 64 bits"),
        ("[{\"a\": 1}]", "line 1, column 1: expected one whole object on each line"),
        (&late_fraction, "line 1001, column 9: this time has a fraction"),
    ];
    for (text, wanted) in cases {
        let error = read(text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("in: {wanted}")), "{error}");
    }
}

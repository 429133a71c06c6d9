//! Reads our tables with the Parquet library's own record reader. `.ci/parquet_check.py` tries
//! other programs.

use std::{collections::BTreeMap, fs, path::Path, sync::Arc};

use parquet::file::reader::{FileReader, SerializedFileReader};
use tracebridge_core::{
    Batch, Head, Limits, Recording, Sink,
    json::parse_value,
    model::{
        Class, ClassId, Clock, Field, Integer, Label, Mark, Meaning, Role, Scope, Stream, StreamId, Trace,
        Type,
    },
};

use super::{
    files::Names,
    sink::{Sizes, Tables},
    *,
};

/// A trace at 1 kHz with an event at each tick, given by its class's number and its fields as JSON.
fn trace(classes: Vec<Class>, events: impl IntoIterator<Item = (u32, String)>) -> Batch {
    let (mut schema, mut batch) = (Schema::default(), Batch::default());
    schema.add_trace(Trace::default());
    let clock = schema.add_clock(Clock::new("", Some(1000)));
    schema.add_stream(Stream::new("s", Some(clock)));
    classes.into_iter().for_each(|class| _ = schema.add_class(class));
    for (time, (class, values)) in (0..).zip(events) {
        let ty = Type::Struct(schema[ClassId(class)].fields().map(|(_, field)| field.clone()).collect());
        parse_value(values.as_bytes(), &ty, batch.values_mut(), &Limits::default()).unwrap();
        batch.commit(Head::new(ClassId(class), StreamId(0), Some(time)));
    }
    batch.set_schema(&Arc::new(schema));
    batch
}

/// Writes the tables into `folder`, and returns the codes of the warnings.
fn write(folder: &Path, batch: &Batch, sizes: Sizes, threads: usize) -> Vec<&'static str> {
    let mut context = WriteContext::default();
    context.threads = threads;
    let settings = Settings::new(&context).unwrap();
    let mut sink = Box::new(Tables::new(folder.into(), batch.schema(), settings, sizes, &context).unwrap());
    sink.write(&mut batch.clone()).unwrap();
    sink.finish(batch.schema()).unwrap();
    context.report.findings().iter().map(|finding| finding.code).collect()
}

fn files(batch: &Batch, sizes: Sizes, threads: usize) -> BTreeMap<String, Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), batch, sizes, threads);
    assert_eq!(read_back(folder.path(), threads), Recording::new(batch.clone()));
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    let paths = Parquet.own_files(folder.path()).unwrap();
    paths.iter().map(|path| (name(path), fs::read(path).unwrap())).collect()
}

fn read_back(folder: &Path, threads: usize) -> Recording {
    let mut context = ReadContext::default();
    context.threads = threads;
    Recording::of(&mut *Parquet.open(&Input::new(folder), &context).unwrap()).unwrap()
}

fn rows(file: &[u8]) -> Vec<String> {
    let reader = SerializedFileReader::new(bytes::Bytes::copy_from_slice(file)).unwrap();
    reader.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect()
}

#[test]
fn every_type_keeps_its_shape() {
    let optional = |ty| Type::Optional(Box::new(ty));
    let options = vec![Field::new("none", Type::Struct(vec![])), Field::new("some", optional(Type::Bool))];
    let mut labelled = Integer::new(3, false);
    labelled.meaning = Meaning::Bits(vec![Label::new("r", vec![(0, 0)]), Label::new("w", vec![(1, 1)])]);
    let cases: [(Type, &[(&str, &str)]); 9] = [
        (Type::unsigned(64), &[("18446744073709551615", "18446744073709551615")]),
        (Type::signed(5), &[("-16", "-16")]),
        (Type::Float(32), &[("0.1", "0.1")]),
        (Type::Blob, &[(r#""00ff""#, "[0, 255]")]),
        (Type::Dynamic, &[(r#"[1,null]"#, r#""[1,null]""#)]),
        (Type::Integer(labelled), &[("3", r#"3, f_label: "r|w""#), ("4", "4, f_label: null")]),
        (Type::Array(Box::new(optional(Type::Text)), 2), &[(r#"[null,"a"]"#, r#"[null, "a"]"#)]),
        (
            Type::list(Type::list(Type::unsigned(8))),
            &[("[]", "[]"), ("[[],[1,2],[]]", "[[], [1, 2], []]"), ("[[3]]", "[[3]]")],
        ),
        (
            Type::list(Type::Variant(options)),
            &[(
                r#"[{"none":{}},{"some":null}]"#,
                "[{none: true, some: null}, {none: null, some: {value: null}}]",
            )],
        ),
    ];
    for (ty, values) in cases {
        let events = values.iter().map(|(value, _)| (0, format!(r#"{{"f":{value}}}"#)));
        let tables =
            files(&trace(vec![Class::new("e", vec![Field::new("f", ty)])], events), Sizes::default(), 1);
        let found = rows(&tables["e.parquet"]);
        let found: Vec<_> = found.iter().map(|row| row.split_once("\"s\", ").unwrap().1).collect();
        assert_eq!(found, values.iter().map(|(_, wanted)| format!("f: {wanted}}}")).collect::<Vec<_>>());
    }
}

#[test]
fn names_that_clash_get_a_suffix_and_framing_is_left_out() {
    let fields = |names: &[&str]| names.iter().map(|&name| Field::new(name, Type::Bool)).collect();
    let mut class = Class::new("e", fields(&["Time", "x", ""]));
    class
        .scopes
        .splice(..0, [Scope::new(Role::Hidden, fields(&["h"])), Scope::new(Role::Stream, fields(&["X"]))]);
    let values = r#"{"h":true,"X":false,"Time":true,"x":true,"":false}"#;
    let tables = files(
        &trace(vec![class.clone(), class], [0, 1].map(|class| (class, values.into()))),
        Sizes::default(),
        1,
    );
    let head = r#"event_index: 1, time: 1, end: null, ns: 1000000, duration_ns: null, stream: "s""#;
    assert_eq!(
        rows(&tables["e.parquet"])[1],
        format!("{{{head}, X_2: false, Time_2: true, x: true, _: false}}")
    );
}

#[test]
fn rows_keep_their_order_across_pieces_and_spills() {
    let classes = ["a", "b"].map(|name| Class::new(name, vec![Field::new("f", Type::Text)]));
    let events = (0..3000).map(|number| (number % 3 / 2, format!(r#"{{"f":"{number:0300}"}}"#)));
    let batch = trace(classes.into(), events);
    let spilled = files(&batch, Sizes { in_memory: 400 << 10, ..Sizes::default() }, 2);
    assert!(spilled == files(&batch, Sizes::default(), 1));
}

#[test]
fn file_names_are_safe_and_unique() {
    let mut names = Names::default();
    let found = ["../a:b", "A b", "a_b-2", "", "é", "NUL", "com1", "_losses"].map(|class| names.next(class));
    let wanted = ["a_b", "A_b-2", "a_b_2", "event", "event-2", "NUL_", "com1_", "losses"];
    assert_eq!(found, wanted.map(|stem| format!("{stem}.parquet")));
    assert_eq!(names.next(&"x".repeat(999)).len(), 88);
}

#[test]
fn neither_spilling_nor_threads_change_a_byte() {
    let classes = (0..20).map(|id| Class::new(format!("c{id}"), vec![Field::new("n", Type::unsigned(32))]));
    let batch = trace(classes.collect(), (0..1000).map(|n| (n % 20, format!(r#"{{"n":{n}}}"#))));
    let roomy = files(&batch, Sizes { row_group: 2000, in_memory: usize::MAX }, 1);
    assert!(roomy == files(&batch, Sizes { row_group: 2000, in_memory: 3000 }, 3));
    let last_words: Vec<_> =
        rows(&roomy["c7.parquet"]).iter().map(|row| row.rsplit(' ').next().unwrap().to_owned()).collect();
    assert_eq!(last_words, (7..1000).step_by(20).map(|n| format!("{n}}}")).collect::<Vec<_>>());
}

#[test]
fn what_is_bent_or_lost_is_said() {
    let class = Class::new("e", vec![Field::new("t", Type::Text)]);
    let mut batch = trace(vec![class], [(0, r#"{"t":{"$hex":"61ff"}}"#.into())]);
    batch.map_heads(|head| head.until(Some(u64::MAX)));
    batch.push_mark(Mark::gap(None, 12));
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(write(folder.path(), &batch, Sizes::default(), 1), ["not-utf8", "time-out-of-range"]);
    let row = |name: &str| rows(&fs::read(folder.path().join(name)).unwrap()).remove(0);
    assert!(row("e.parquet").ends_with("duration_ns: null, stream: \"s\", t: \"a\u{fffd}\"}"));
    assert!(row("_losses.parquet").ends_with(r#"kind: "gap", count: 12}"#));
    assert_eq!(read_back(folder.path(), 1), Recording::new(batch));

    fs::write(folder.path().join("theirs.parquet"), "PAR1").unwrap();
    assert_eq!(Parquet.own_files(folder.path()).unwrap().len(), 3);
}

#[test]
fn the_head_has_nulls_only_where_an_event_lacks_a_time() {
    let mut batch = trace(vec![Class::new("e", vec![])], vec![(0, "{}".to_owned()); 3]);
    let mut times = [(Some(5), Some(12)), (None, None), (Some(7), None)].into_iter();
    batch.map_heads(|head| {
        let (time, end) = times.next().unwrap();
        Head::new(head.class, head.stream, time).until(end)
    });
    let wanted = [
        r#"{event_index: 0, time: 5, end: 12, ns: 5000000, duration_ns: 7000000, stream: "s"}"#,
        r#"{event_index: 1, time: null, end: null, ns: null, duration_ns: null, stream: "s"}"#,
        r#"{event_index: 2, time: 7, end: null, ns: 7000000, duration_ns: null, stream: "s"}"#,
    ];
    assert_eq!(rows(&files(&batch, Sizes::default(), 1)["e.parquet"]), wanted);
}

#[test]
fn elements_without_bytes_count_towards_a_row_group() {
    let empty = || Type::Struct(vec![]);
    for ty in [Type::Array(Box::new(empty()), 500), Type::list(empty())] {
        let values = format!(r#"{{"f":[{}]}}"#, ["{}"; 500].join(","));
        let batch = trace(vec![Class::new("e", vec![Field::new("f", ty)])], vec![(0, values); 6]);
        let file =
            files(&batch, Sizes { row_group: 8000, in_memory: 1 << 20 }, 1).remove("e.parquet").unwrap();
        assert_eq!(rows(&file)[5].matches("true").count(), 500);
        assert_eq!(SerializedFileReader::new(bytes::Bytes::from(file)).unwrap().num_row_groups(), 3);
    }
}

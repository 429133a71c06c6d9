//! Foreign events, and the origin record beside them.

use proptest::prelude::*;
use tracebridge_core::{
    Seal,
    model::{Class, ClassId, Clock, Field, Stream, StreamId, Trace, Type},
    values::{self, PutValues},
};

use super::*;

/// Two streams, and two classes of the same name.
fn schema() -> Arc<Schema> {
    let mut schema = Schema::default();
    schema.add_trace(Trace::default());
    let clock = schema.add_clock(Clock::new("cycles", Some(1000)));
    for name in ["cpu0", "cpu1"] {
        schema.add_stream(Stream::new(name, Some(clock)));
    }
    let types =
        [Type::signed(64), Type::unsigned(64), Type::Bool, Type::Float(32), Type::Float(64), Type::Text];
    let fields = ["n", "n", "flag", "single", "double", "text"].into_iter().zip(types);
    schema.add_class(Class::new("work", fields.map(|(name, ty)| Field::new(name, ty)).collect()));
    schema.add_class(Class::new("work", Vec::new()));
    Arc::new(schema)
}

fn event(stream: u32, time: u64, end: Option<u64>, values: Option<(u64, &str)>) -> Item {
    let mut bytes = Vec::new();
    if let Some((word, text)) = values {
        [word, word, word & 1, values::widen(word as u32), word]
            .into_iter()
            .for_each(|word| bytes.put_word(word));
        bytes.put_bytes(text.as_bytes());
    }
    Item::Event(Head::new(ClassId(values.is_none().into()), StreamId(stream), Some(time)).until(end), bytes)
}

pub fn small_file() -> File {
    let items = vec![event(0, 5, Some(9), Some((0, "a\0b"))), event(1, 3, None, None)];
    Whole { schema: schema(), items }.write(&writing(&[])).unwrap()
}

/// Writes `trace` with a piece of `record` before its events and the rest after them.
fn write_with_origin(trace: &Whole, record: &[u8], threads: usize, batch_size: usize) -> (File, Seal) {
    let (file, mut context) = (File::new(b""), writing(&[("chunk-rows", "1")]));
    (context.has_origin, context.threads) = (true, threads);
    let fit = Cdt.fit(&trace.schema, &context).unwrap();
    let mut sink = Cdt.create(file.output(), &trace.schema, &fit, &context).unwrap();
    let (start, rest) = record.split_at(record.len() / 2);
    sink.write_origin(start).unwrap();
    trace.items.chunks(batch_size).for_each(|items| sink.write(&mut trace.batch(items)).unwrap());
    let seal = sink.seal(&trace.schema).unwrap();
    sink.write_origin(rest).unwrap();
    sink.finish(&trace.schema).unwrap();
    (file, seal)
}

fn read_with_origin(file: &File, threads: usize) -> (Whole, Vec<u8>, Seal) {
    let (mut source, mut record) = (file.open_with(&reading(threads, false)).unwrap(), Vec::new());
    assert!(source.has_origin());
    let trace = Whole::read(&mut *source).unwrap();
    source.read_origin(&mut record).unwrap();
    (trace, record, source.seal())
}

/// What has to come back of each event.
fn essence(trace: &Whole) -> Vec<impl PartialEq + std::fmt::Debug> {
    let names = |head: Head| (&trace.schema[head.class].name, &trace.schema[head.stream].name);
    trace.events().map(|(head, values)| (names(head), head.time, head.end, values)).collect()
}

#[test]
fn events_are_readable_maps_in_a_neutral_row() {
    let all = chunks(&small_file().bytes());
    let config = json!({"version": 1, "clock": {"name": "cycles", "frequency": 1000}, "has_origin": false});
    assert_eq!(unpack(&all[0].1)["config"]["tracebridge"], config);
    let fields = json!({"n": 0, "n_2": 0, "flag": false, "single": 0.0, "double": 0.0, "text": "a\0b"});
    let events = json!([
        {"name": "work", "time": 5, "end": 9, "stream": "cpu0", "fields": fields},
        {"name": "work", "time": 3, "stream": "cpu1", "fields": {}},
    ]);
    let row = &unpack(&all[1].1)["ticks"][0];
    assert_eq!((&row["events"], &row["channels"]["checkpoint"]["kills"]), (&events, &json!(0)));
}

#[test]
fn types_and_the_clock_survive_without_a_record() {
    let trace = small_file().read(&reading(1, false)).unwrap();
    let types =
        |schema: &Schema| schema[ClassId(0)].fields().map(|(_, field)| field.ty.clone()).collect::<Vec<_>>();
    assert_eq!((types(&trace.schema), trace.schema.clocks()), (types(&schema()), schema().clocks()));
    let refusal =
        crate::cdt::diff_by_tick(&mut *small_file().open().unwrap(), &mut *small_file().open().unwrap());
    assert!(refusal.unwrap_err().to_string().contains("did not come from a CDT recording"));
}

#[test]
fn events_and_their_record_outlive_a_damaged_meta() {
    let trace = Whole { schema: schema(), items: vec![event(0, 1, None, Some((1, "kept")))] };
    let mut bytes = write_with_origin(&trace, b"record", 1, 1).0.bytes();
    bytes[70] ^= 0xff;
    let mut source = File::new(&bytes).open_with(&reading(1, true)).unwrap();
    let (back, mut record) = (Whole::read(&mut *source).unwrap(), Vec::new());
    source.read_origin(&mut record).unwrap();
    assert_eq!((essence(&back), &record[..]), (essence(&trace), &b"record"[..]));
}

#[test]
fn as_stored_the_file_is_its_rows() {
    let (file, _) = write_with_origin(&Whole { schema: schema(), items: Vec::new() }, b"record", 1, 1);
    let mut context = reading(1, false);
    context.as_stored = true;
    assert!(!file.open_with(&context).unwrap().has_origin());
    let rows = file.read(&context).unwrap();
    assert_eq!(rows.times(), [0], "an empty trace has one placeholder row");
    let (events, record, _) = read_with_origin(&rows.write(&writing(&[])).unwrap(), 1);
    assert_eq!((events.items, record), (Vec::new(), b"record".to_vec()));
}

#[test]
fn a_long_trace_and_record_give_the_same_bytes_on_any_threads() {
    let items = (0..3000).map(|time| event(time as u32 % 2, time, None, Some((time, "text")))).collect();
    let (trace, record) = (Whole { schema: schema(), items }, b"0123456".repeat(350_000));
    let (file, seal) = write_with_origin(&trace, &record, 1, 4096);
    assert!(write_with_origin(&trace, &record, 3, 7).0.bytes() == file.bytes());
    assert_eq!(chunks(&file.bytes()).len(), 7);
    let (back, record_back, seal_back) = read_with_origin(&file, 3);
    assert!(essence(&back) == essence(&trace) && record_back == record && seal_back == seal);
}

#[test]
fn the_seal_notices_a_changed_value_and_not_the_record() {
    let seal = |text, record: &[u8]| {
        let trace = Whole { schema: schema(), items: vec![event(0, 1, None, Some((1, text)))] };
        write_with_origin(&trace, record, 1, 1).1
    };
    assert_eq!(seal("a", b"one"), seal("a", b"other"));
    assert_ne!(seal("a", b"one"), seal("b", b"one"));
}

fn any_event() -> impl Strategy<Value = Item> {
    let word = || (any::<i64>(), 0..64).prop_map(|(word, shift)| (word >> shift) as u64);
    (0..2u32, word(), prop::option::of(word()), prop::option::of((word(), "(?s).{0,40}"))).prop_map(
        |(stream, time, end, values)| {
            event(stream, time, end, values.as_ref().map(|(word, text)| (*word, &text[..])))
        },
    )
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn any_events_come_back_with_their_record(
        items in prop::collection::vec(any_event(), 0..30),
        record in prop::collection::vec(any::<u8>(), 0..20),
    ) {
        let trace = Whole { schema: schema(), items };
        let (file, seal) = write_with_origin(&trace, &record, 1, 4);
        let (back, record_back, seal_back) = read_with_origin(&file, 1);
        prop_assert_eq!((essence(&back), record_back, seal_back), (essence(&trace), record, seal));
    }
}

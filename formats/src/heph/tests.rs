//! Reads files that Heph wrote or that are spelled out here, and checks what we write by the rules
//! of Heph's own converter.

use std::{fs, io::Write, path::Path, sync::Arc};

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use tracebridge_core::{
    Batch, Fit, Format, Head, Input, Output, ReadContext, Report, Result, Seal, Source, WriteContext,
    model::{Class, Clock, Field, MarkKind, Schema, Stream, Trace, Type},
    values::PutValues,
};

use super::{Heph, catalog::MOST_SHAPES};

fn sample(name: &str) -> Vec<u8> {
    fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata/heph").join(name)).unwrap()
}

fn context(salvage: bool) -> ReadContext {
    let mut context = ReadContext::default();
    context.report = Report::new(salvage);
    context
}

/// The whole file as one batch, and the source at its end.
fn read_with(file: &[u8], context: &ReadContext) -> Result<(Batch, Box<dyn Source>)> {
    let mut stored = tempfile::NamedTempFile::new()?;
    stored.write_all(file)?;
    let mut input = Input::new(stored.path());
    input.name = "t.heph".into();
    let (mut source, mut all, mut batch) = (Heph.open(&input, context)?, Batch::default(), Batch::default());
    while source.read(&mut batch)? {
        batch.entries().for_each(|entry| all.push_entry(entry));
    }
    all.set_schema(source.schema());
    Ok((all, source))
}

fn read(file: &[u8]) -> Batch {
    read_with(file, &context(false)).unwrap().0
}

fn write_with(batch: &mut Batch, record: Option<&[u8]>) -> Result<(Vec<u8>, Seal)> {
    let (file, schema) = (tempfile::NamedTempFile::new()?, Arc::clone(batch.schema()));
    let mut context = WriteContext::default();
    context.has_origin = record.is_some();
    let fit = Heph.fit(&schema, &context)?;
    let mut sink = Heph.create(Output::Stream(Box::new(file.reopen()?)), &schema, &fit, &context)?;
    let (early, late) = record.map_or((&[][..], &[][..]), |record| record.split_at(record.len() * 9 / 10));
    sink.write_origin(early)?;
    sink.write(batch)?;
    let seal = sink.seal(&schema)?;
    sink.write_origin(late)?;
    sink.finish(&schema)?;
    Ok((fs::read(file.path())?, seal))
}

fn write(mut batch: Batch) -> Vec<u8> {
    write_with(&mut batch, None).unwrap().0
}

fn string(text: &str) -> Vec<u8> {
    [&(text.len() as u16).to_be_bytes(), text.as_bytes()].concat()
}

fn packet(magic: u32, body: &[u8]) -> Vec<u8> {
    [&magic.to_be_bytes(), &(body.len() as u32 + 8).to_be_bytes(), body].concat()
}

fn event(header: [u8; 32], description: &str, attributes: &[u8]) -> Vec<u8> {
    packet(0xc1fc_1fb7, &[&header[..], &string(description), attributes].concat())
}

fn values_of(batch: &Batch) -> Vec<Vec<u8>> {
    batch.events().map(|event| event.values.to_vec()).collect()
}

/// Walks a file as `convert_trace` does, and returns its longest row of options.
fn longest_row_in_convert_trace(file: &[u8]) -> usize {
    let (mut at, mut loaded, mut row, mut longest) = (0, 0, 0, 0);
    while at < file.len() {
        if loaded - at < 128 {
            loaded = file.len().min(at + 4096);
        }
        let size = u32::from_be_bytes(file[at + 4..at + 8].try_into().unwrap()) as usize;
        assert!(size <= loaded - at && loaded - at != 23, "the packet at {at} is not inside the buffer");
        row = if file[at] == 0x75 { row + 1 } else { 0 };
        (at, longest) = (at + size, longest.max(row));
    }
    longest
}

/// A lowered trace with an event for each length of text.
fn foreign(lengths: &[usize]) -> Batch {
    let (mut schema, mut batch) = (Schema::default(), Batch::default());
    schema.add_trace(Trace::new("other"));
    let mut clock = Clock::new("", None);
    clock.set_offset(1_600_000_000_000_000_007);
    let clock = schema.add_clock(clock);
    let stream = schema.add_stream(Stream::new("cpu", Some(clock)));
    let fields = [("ok", Type::Bool), ("text", Type::Text), ("n", Type::signed(8))];
    let class = schema.add_class(Class::new("e", fields.map(|(name, ty)| Field::new(name, ty)).into()));
    for (time, &length) in (0..).zip(lengths) {
        batch.values_mut().put_word(1);
        batch.values_mut().put_bytes(&vec![b'a'; length]);
        batch.values_mut().put_word(-3_i64 as u64);
        batch.commit(Head::new(class, stream, Some(time)));
    }
    batch.set_schema(&Arc::new(schema));
    batch
}

#[test]
fn the_example_of_the_description_reads_as_it_says() {
    let batch = read(&sample("description-example.heph"));
    let (event, schema) = (batch.event(0), batch.schema());
    assert_eq!((batch.len(), event.head.time, event.head.end), (1, Some(100), Some(200)));
    assert_eq!(schema[event.head.class].name, "My event");
    let fields = [Field::new("Test", Type::unsigned(64)), Field::new("Test2", Type::list(Type::Float(64)))];
    assert_eq!(schema[event.head.class].payload(), fields);
    let words = [0, 1, 123, 2, 123.456_f64.to_bits(), 789_f64.to_bits()];
    assert_eq!(event.values, words.map(u64::to_le_bytes).as_flattened());
}

#[test]
fn a_second_epoch_moves_later_events_and_the_first_moves_all() {
    let nanos = |name| {
        let batch = read(&sample(name));
        let of = |head: Head| batch.schema().timebase(head.stream).nanos(head.time.unwrap());
        batch.events().map(|event| of(event.head)).collect::<Vec<_>>()
    };
    let epoch = 0x1658_45e9_1214_ec90;
    assert_eq!(nanos("two-epochs.heph"), [epoch + 1000, epoch + 3000, epoch + 3_600_000_000_000 + 5000]);
    assert!(nanos("epoch-in-middle.heph")[0] > 1_000_000_000_000_000_000);
}

#[test]
fn real_files_come_back_byte_for_byte() {
    let names = "array-types description-example duplicate-attribute-names two-epochs unknown-option \
                 counter-gap-and-wrap epoch-in-middle nan-infinity";
    for name in names.split_whitespace() {
        let file = sample(&format!("{name}.heph"));
        assert!(write(read(&file)) == file, "{name}");
    }
}

#[test]
fn shapes_beyond_the_cap_describe_themselves_and_come_back() {
    let attribute = [&string("a")[..], &[0x84, 0, 1], &string("é")].concat();
    let late = |number| if number >= MOST_SHAPES { &attribute[..] } else { &[] };
    let file: Vec<u8> = (0..MOST_SHAPES + 3).flat_map(|n| event([1; 32], &n.to_string(), late(n))).collect();
    let batch = read(&file);
    assert_eq!(batch.schema().classes().len(), MOST_SHAPES + 1);
    assert!(write(batch) == file);
}

#[test]
fn bad_packets_say_where_and_why() {
    let cases = [
        (b"\xc1\xfc\x1f".to_vec(), "the packet needs 8 bytes, and 3 remain"),
        (b"\xc1\xfc\x1f\xb7\0\0\0\x5b".to_vec(), "the packet needs 91 bytes, and 8 remain"),
        (b"\xc1\xfc\x1f\xb7\0\0\0\0".to_vec(), "the packet's size is 0, below the least of 42"),
        (b"hello, world".to_vec(), "a packet starts with 0x68656c6c, which is no Heph magic"),
        (event([0; 32], "", b"\0\0\x80"), "an attribute has the unknown type 0x80"),
        (
            event([0; 32], "", b"\0\0\x04\0\x01\xff"),
            "an attribute's text is not UTF-8: it holds the byte 0xff",
        ),
    ];
    for (bad, cause) in cases {
        let error = read_with(&[event([0; 32], "", b""), bad].concat(), &context(false)).err().unwrap();
        let wanted = format!("t.heph: byte 42: {cause}; pass --salvage to keep every intact event");
        assert_eq!(error.to_string(), wanted);
    }
}

#[test]
fn salvage_keeps_the_events_after_the_damage() {
    for (name, events) in [("garbage-in-middle.heph", 212), ("writer-nested-array.heph", 19)] {
        let batch = read_with(&sample(name), &context(true)).unwrap().0;
        let gaps = batch.marks().iter().filter(|(_, mark)| mark.kind == MarkKind::Gap).count();
        assert_eq!((batch.len(), gaps), (events, 1), "{name}");
    }
}

#[test]
fn a_tail_of_zeros_is_only_a_warning() {
    let context = context(false);
    let batch = read_with(&[event([0; 32], "", b""), vec![0; 300]].concat(), &context).unwrap().0;
    assert_eq!((batch.len(), context.report.findings()[0].code), (1, "zero-tail"));
}

#[test]
fn a_cut_keeps_a_prefix_and_a_flipped_byte_costs_at_most_one_event() {
    let file = sample("array-types.heph");
    let whole = values_of(&read(&file));
    for at in 0..file.len() {
        assert!(
            whole.starts_with(&values_of(&read_with(&file[..at], &context(true)).unwrap().0)),
            "cut {at}"
        );
        let mut flipped = file.clone();
        flipped[at] ^= 1 << (at % 8);
        let kept = read_with(&flipped, &context(true)).unwrap().0.len();
        assert!((whole.len() - 1..=whole.len()).contains(&kept), "flip {at}: {kept} events");
    }
}

#[test]
fn only_numbers_that_never_come_are_a_counter_gap() {
    for (counters, gaps) in [(&[0, 2, 1, 3][..], 0), (&[u32::MAX, 0], 0), (&[0, 0, 1, 2, 1], 0), (&[1, 4], 1)]
    {
        let header = |counter: &u32| [[0; 4], counter.to_be_bytes(), [0; 4], [0; 4]].concat().repeat(2);
        let file = counters.iter().flat_map(|counter| event(header(counter).try_into().unwrap(), "", b""));
        let mut context = context(false);
        context.thorough = true;
        read_with(&file.collect::<Vec<_>>(), &context).unwrap();
        assert_eq!(context.report.count(), gaps, "{counters:?}");
    }
}

#[test]
fn a_foreign_event_has_the_bytes_of_the_description() {
    let epoch =
        packet(0x75d1_1d4d, &[&string("epoch")[..], &1_600_000_000_000_000_007_u64.to_be_bytes()].concat());
    let attributes =
        b"\0\x02ok\x01\0\0\0\0\0\0\0\x01\0\x04text\x04\0\x02aa\0\x01n\x02\xff\xff\xff\xff\xff\xff\xff\xfd";
    assert_eq!(write(foreign(&[2])), [epoch, event([0; 32], "e", attributes)].concat());
    assert_eq!(longest_row_in_convert_trace(&write(foreign(&[]))), 2);
}

#[test]
fn a_long_record_is_spread_between_events() {
    let (file, _) = write_with(&mut foreign(&[1, 1]), Some(&vec![7; 12 << 20])).unwrap();
    assert_eq!(longest_row_in_convert_trace(&file), 2000);
}

#[test]
fn a_changed_event_breaks_the_seal_and_an_ignored_record_becomes_padding() {
    let (mut file, seal) = write_with(&mut foreign(&[200; 30]), Some(b"the record")).unwrap();
    let mut context = context(false);
    context.as_stored = true;
    let stored = write(read_with(&file, &context).unwrap().0);
    assert_eq!(stored.len(), file.len());
    assert!(!read_with(&stored, &context).unwrap().1.has_origin());
    let letter = file.iter().position(|&byte| byte == b'a').unwrap();
    file[letter] = b'b';
    assert_ne!(read_with(&file, &ReadContext::default()).unwrap().1.seal(), seal);
}

#[test]
fn what_heph_cannot_hold_is_lowered_or_refused() {
    let mut batch = read(&sample("two-epochs.heph"));
    let mut edited = Schema::clone(batch.schema());
    edited.add_class(Class::new("added", vec![Field::new("blob", Type::Blob)]));
    assert!(matches!(Heph.fit(&edited, &WriteContext::default()), Ok(Fit::Lowered(_))));
    batch.map_heads(|head| head.until(None));
    assert!(write_with(&mut batch, None).unwrap_err().to_string().contains("an event without an end"));
}

fn any_packet() -> impl Strategy<Value = Vec<u8>> {
    let text = || "[aé\\x00]{0,3}".prop_map(|text| string(&text));
    let number = || any::<[u8; 8]>().prop_map(Vec::from);
    let value = (1..=4_u8, any::<bool>()).prop_flat_map(move |(tag, is_array)| {
        let element = if tag == 4 { text().boxed() } else { number().boxed() };
        vec(element, if is_array { 0..4 } else { 1..2 }).prop_map(move |elements| {
            let start = if is_array { vec![tag | 0x80, 0, elements.len() as u8] } else { vec![tag] };
            [start, elements.concat()].concat()
        })
    });
    let attributes = vec((text(), value).prop_map(|(name, value)| [name, value].concat()), 0..4);
    prop_oneof![
        8 => (any::<[u8; 32]>(), "[ab]?", attributes).prop_map(|(head, name, all)| event(head, &name, &all.concat())),
        1 => ("epoch|host", vec(0..2_u8, 8..12)).prop_map(|(name, value)| packet(0x75d1_1d4d, &[string(&name), value].concat())),
    ]
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_valid_file_comes_back_byte_for_byte(packets in vec(any_packet(), 0..30)) {
        let file = packets.concat();
        prop_assert_eq!(write(read(&file)), file);
    }

    #[test]
    fn foreign_events_and_their_record_fit_the_buffer_and_come_back(
        lengths in vec(prop_oneof![0..200_usize, 0..4000_usize], 0..60),
        size in 0..20_000_usize,
    ) {
        let (batch, record) = (foreign(&lengths), (0..size).map(|at| at as u8).collect::<Vec<_>>());
        let (file, seal) = write_with(&mut batch.clone(), Some(&record)).unwrap();
        longest_row_in_convert_trace(&file);
        let (back, mut source) = read_with(&file, &context(false)).unwrap();
        let mut carried = Vec::new();
        source.read_origin(&mut carried).unwrap();
        prop_assert_eq!((source.has_origin(), source.seal(), carried), (true, seal, record));
        prop_assert!(back.events().map(|event| &event.values[16..]).eq(batch.events().map(|event| event.values)));
    }
}

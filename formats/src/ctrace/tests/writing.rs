//! What the sink makes of native and of foreign traces.

use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{Config, RngSeed},
};
use tracebridge_core::{
    ErrorKind, Head,
    model::{Class, Field, Schema, Stream, StreamId, Trace},
    values::{PutValues, widen},
};

use super::*;

/// A lowered trace of one class, with an event for each time and its values, on the last stream.
fn foreign(class: Class, streams: u32, events: &[(u64, Vec<u8>)]) -> Batch {
    let (mut schema, mut batch) = (Schema::default(), Batch::default());
    schema.add_trace(Trace::new("other"));
    (0..streams).for_each(|id| _ = schema.add_stream(Stream::new(format!("cpu{id}"), None)));
    let class = schema.add_class(class);
    for (time, values) in events {
        batch.push(Head::new(class, StreamId(streams - 1), Some(*time)), values);
    }
    batch.set_schema(&Arc::new(schema));
    batch
}

fn one_field(name: &str, ty: Type) -> Class {
    Class::new(name, vec![Field::new(name, ty)])
}

#[test]
fn real_files_come_back_equal_under_every_storage() {
    let names = "all_types args_not_printed cycle_extremes format_specs log_levels late_formats no_schema no_index \
                 raw_and_zstd_blocks zero_events";
    for name in names.split_whitespace() {
        let batch = read(&sample(name));
        for option in [("compression", "none"), ("level", "9")] {
            assert!(are_equal(&read(&write(&batch, &[option])), &batch), "{name} {option:?}");
        }
    }
    assert_eq!(write(&read(&sample("zero_events")), &[]), sample("zero_events"));
}

#[test]
fn a_foreign_event_has_the_bytes_of_the_description() {
    let batch = foreign(one_field("a{x}\n", Type::signed(9)), 2, &[(7, (-2_i64).to_le_bytes().into())]);
    let file = write(&batch, &[("compression", "none")]);
    let header = Header::parse(&file).unwrap();
    let block = b"\x01\0\0\0\x07\0\0\0\0\0\0\0\x07\0\0\0\0\0\0\0\x1c\0\0\0\x1c\0\0\0\
                  \x02\0\x07\0\0\0\0\0\0\0\x01\0\0\0\x02\0\0\0\x02\0\x01\0\0\0\0\0\xfe\xff";
    assert_eq!(file[header.first_block as usize..header.footer_offset as usize], *block);
    assert_eq!(read(&file).schema().classes()[0].name, "a(x)  a(x) ={}");
}

#[test]
fn streams_beyond_the_last_unit_share_it() {
    let back = read(&write(&foreign(Class::new("e", Vec::new()), 70_000, &[(1, Vec::new())]), &[]));
    let schema = back.schema();
    assert_eq!(
        (schema.streams().len(), &schema[back.event(0).head.stream].name[..]),
        (65_535, "(other streams)")
    );
}

#[test]
fn what_would_not_come_back_is_refused() {
    let mut nul = Vec::new();
    nul.put_bytes(b"a\0b");
    for (ty, values) in
        [(Type::unsigned(8), 256_u64.to_le_bytes().into()), (Type::Text, nul), (Type::Blob, vec![0; 8])]
    {
        let error = write_with(&foreign(one_field("f", ty), 1, &[(0, values)]), &[], None).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
    let error = write_with(&read(&sample("late_formats")), &[("version", "1.0")], None).unwrap_err();
    assert!(error.to_string().ends_with("leave out -O version=1.0"));
    for option in [("level", "23"), ("block-size", "0"), ("version", "2"), ("compression", "xz")] {
        assert_eq!(
            write_with(&read(&sample("zero_events")), &[option], None).unwrap_err().kind(),
            ErrorKind::Usage
        );
    }
}

#[test]
fn a_changed_name_or_value_breaks_the_seal() {
    let batch = foreign(one_field("needle", Type::unsigned(64)), 1, &[(0, b"haystack".into())]);
    let (file, seal) = write_with(&batch, &[("compression", "none")], Some(b"record")).unwrap();
    for text in ["needle", "haystack", "cpu0"] {
        let mut changed = file.clone();
        changed[memchr::memmem::find(&file, text.as_bytes()).unwrap()] ^= 1;
        let mut source = open(&changed, &context(false)).unwrap();
        drain(&mut *source).unwrap();
        assert_ne!(source.seal(), seal, "{text}");
    }
}

fn any_type() -> impl Strategy<Value = Type> {
    let others = [Type::Bool, Type::Float(32), Type::Float(64), Type::Text];
    prop_oneof![
        (1..=64_u8).prop_map(Type::signed),
        (1..=64_u8).prop_map(Type::unsigned),
        proptest::sample::select(others.to_vec())
    ]
}

fn values_from(types: &[Type], seed: u64) -> Vec<u8> {
    let mut values = Vec::new();
    for ty in types {
        match ty {
            Type::Integer(it) if it.signed => values.put_word((seed as i64 >> (64 - it.bits)) as u64),
            Type::Integer(it) => values.put_word(seed >> (64 - it.bits)),
            Type::Bool => values.put_word(seed & 1),
            Type::Float(32) => values.put_word(widen(seed as u32)),
            Type::Float(_) => values.put_word(seed),
            _ => values.put_bytes(&vec![b't'; seed as usize % 300]),
        }
    }
    values
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn foreign_events_and_their_record_come_back(
        types in vec(any_type(), 0..12),
        seeds in vec(any::<u64>(), 0..200),
        record_size in prop_oneof![0..100_usize, 0..100_000_usize],
        version in "1\\.[01]",
        compression in "zstd|none",
        block_size in "[1-9][0-9]{0,4}",
        threads in 1..4_usize,
    ) {
        let class = Class::new("e", types.iter().map(|ty| Field::new("f", ty.clone())).collect());
        let events: Vec<_> = seeds.iter().map(|&seed| (seed, values_from(&types, seed))).collect();
        let record: Vec<_> = (0..record_size).map(|at| at as u8).collect();
        let options = [("version", &version[..]), ("compression", &compression), ("block-size", &block_size)];
        let (file, seal) = write_with(&foreign(class, 1, &events), &options, Some(&record)).unwrap();
        let mut context = context(false);
        context.threads = threads;
        let (mut source, mut carried) = (open(&file, &context).unwrap(), Vec::new());
        let back = drain(&mut *source).unwrap();
        source.read_origin(&mut carried).unwrap();
        prop_assert!(source.has_origin() && source.seal() == seal && carried == record);
        let back: Vec<_> = back.events().map(|event| (event.head.time.unwrap(), event.values[8..].to_vec())).collect();
        prop_assert_eq!((back, context.report.count()), (events, 0));
    }
}

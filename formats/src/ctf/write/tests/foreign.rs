//! Traces that did not come from CTF.

use proptest::{
    prelude::*,
    test_runner::{Config, RngSeed},
};
use tracebridge_core::{
    Batch, ErrorKind, Head, Recording,
    model::{Class, ClassId, Clock, Field, Integer, Label, Meaning, Schema, Stream, StreamId, Trace, Type},
    values::{PutValues, widen},
};

use super::{recording, to, words};

fn schema(classes: Vec<Class>) -> Schema {
    let mut schema = Schema::default();
    schema.add_trace(Trace::new("other"));
    let clock = schema.add_clock(Clock::new("c", Some(1_000_000_000)));
    schema.add_stream(Stream::new("s", Some(clock)));
    classes.into_iter().for_each(|class| _ = schema.add_class(class));
    schema
}

/// Events of one class with a 16-bit field, which counts from 1.
fn counting(times: impl IntoIterator<Item = u64>) -> Recording {
    let mut batch = Batch::default();
    for (value, time) in (1..).zip(times) {
        batch.push(Head::new(ClassId(0), StreamId(0), Some(time)), &words(&[value]));
    }
    recording(schema(vec![Class::new("e", vec![Field::new("v", Type::unsigned(16))])]), batch)
}

#[test]
fn a_packet_has_the_head_and_the_event_headers_of_lttng() {
    let trace = counting([0x10, 0x10 + (1 << 27)]);
    let wanted = [
        &b"\xc1\x1f\xfc\xc1\0\0\0\0"[..],
        // The instance, both times, both sizes in bits, and both counters.
        &words(&[0, 0x10, 0x800_0010, 89 * 8, 89 * 8, 0, 0]),
        b"\x00\x02\0\0s\0\x01\0",
        b"\x1f\0\0\0\0\x10\0\0\x08\0\0\0\0s\0\x02\0",
    ];
    for format in ["ctf", "ctf2"] {
        assert_eq!(to(format, "header=type1").write(&trace).unwrap().file("stream_0"), wanted.concat());
    }
}

#[test]
fn options_choose_the_bytes_of_an_event() {
    let cases: [(&str, &[u8]); 5] = [
        ("header=type1 byte-order=be", b"\0\0\0\x10s\0\0\x01"),
        ("", b"\0\0\x10\0\0\0s\0\x01\0"),
        ("header=type2 alignment=natural", b"\0\0\0\0\x10\0\0\0s\0\x01\0"),
        ("header=type1 extended-headers=always", b"\x1f\0\0\0\0\x10\0\0\0\0\0\0\0s\0\x01\0"),
        ("header=type2 extended-headers=always", b"\xff\xff\0\0\0\0\x10\0\0\0\0\0\0\0s\0\x01\0"),
    ];
    for (options, bytes) in cases {
        let folder = to("ctf", &format!("omit=all {options}")).write(&counting([0x10])).unwrap();
        assert_eq!(folder.file("stream_0"), bytes, "{options}");
    }
}

#[test]
fn packets_are_cut_and_padded_and_indexed() {
    // After a head of 64 bytes, 24 events of 8 bytes fill a packet.
    let folder = to("ctf", "header=type1 packet-size=256 index=true").write(&counting(1..=25)).unwrap();
    assert_eq!(folder.file("stream_0").len(), 512);
    let entries: [[u64; 9]; 2] = [[0, 2048, 2048, 1, 24, 0, 0, 0, 0], [256, 2048, 576, 25, 25, 0, 0, 0, 1]];
    let mut wanted = b"\xc1\xf1\xdc\xc1\0\0\0\x01\0\0\0\x01\0\0\0\x48".to_vec();
    wanted.extend(entries.as_flattened().iter().flat_map(|word| word.to_be_bytes()));
    assert_eq!(folder.file("index/stream_0.idx"), wanted);
}

#[test]
fn a_trace_without_classes_reads_back() {
    let trace = recording(schema(Vec::new()), Batch::default());
    for format in ["ctf", "ctf2"] {
        assert_eq!(to(format, "").write(&trace).unwrap().read(), trace);
    }
}

#[test]
fn a_packet_too_large_for_memory_is_mended_and_sealed_in_its_file() {
    let mut batch = Batch::default();
    for (time, length) in [(1, 9 << 20), (2, 3)] {
        batch.values_mut().put_bytes(&vec![b'x'; length]);
        batch.commit(Head::new(ClassId(0), StreamId(0), Some(time)));
    }
    let trace = recording(schema(vec![Class::new("e", vec![Field::new("v", Type::Text)])]), batch);
    assert!(to("ctf", "packet-size=10M").write(&trace).unwrap().read() == trace);
}

#[test]
fn wrong_options_are_wrong_usage() {
    for options in ["header=type3", "packet-size=8", "omit=time", "index=maybe", "alignment=8"] {
        assert_eq!(to("ctf", options).fit(&counting([])).unwrap_err().kind(), ErrorKind::Usage, "{options}");
    }
}

fn name() -> impl Strategy<Value = String> + Clone {
    let names = ["a", "a", "_a", "a_2", "", "struct", "id", "9", "a b", "\"\\\n\0", "é", "Bool", "_Bool"];
    prop::sample::select(names.to_vec()).prop_map(str::to_owned)
}

fn fields(ty: impl Strategy<Value = Type>, least: usize) -> impl Strategy<Value = Vec<Field>> {
    prop::collection::vec((name(), ty).prop_map(|(name, ty)| Field::new(name, ty)), least..4)
}

fn any_type() -> impl Strategy<Value = Type> {
    let labels = prop::collection::vec((name(), -3..300i128, 0..3i128), 0..3);
    let integer = (1..=64u8, any::<bool>(), labels, 0..3).prop_map(|(bits, signed, labels, meaning)| {
        let labels = labels.into_iter().map(|(name, low, more)| Label::new(name, vec![(low, low + more)]));
        let mut integer = Integer::new(bits, signed);
        match meaning {
            0 => integer.meaning = Meaning::Enumeration(labels.collect()),
            1 if !signed => integer.meaning = Meaning::Bits(labels.collect()),
            _ => {}
        }
        Type::Integer(integer)
    });
    let others =
        prop::sample::select(vec![Type::Bool, Type::Float(32), Type::Float(64), Type::Text, Type::Blob]);
    prop_oneof![integer, others].prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            fields(inner.clone(), 0).prop_map(Type::Struct),
            fields(inner.clone(), 1).prop_map(Type::Variant),
            (inner.clone(), 0..3u64).prop_map(|(element, count)| Type::Array(Box::new(element), count)),
            inner.clone().prop_map(Type::list),
            inner.prop_map(|content| Type::Optional(Box::new(content))),
        ]
    })
}

/// Appends a value of `ty` that `noise` picks.
fn put_value(ty: &Type, noise: &mut u64, out: &mut Vec<u8>) {
    *noise = noise.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
    let (word, small) = (*noise, *noise >> 60);
    let mut put_some = |count, element| (0..count).for_each(|_| put_value(element, noise, out));
    match ty {
        Type::Array(element, count) => put_some(*count, element),
        Type::Bool => out.put_word(small % 2),
        Type::Integer(integer) if integer.signed => out.put_word((word as i64 >> (64 - integer.bits)) as u64),
        Type::Integer(integer) => out.put_word(word >> (64 - integer.bits)),
        Type::Float(32) => out.put_word(widen((word >> 32) as u32)),
        Type::Float(_) => out.put_word(word),
        Type::Text | Type::Blob | Type::Dynamic => out.put_bytes(&word.to_be_bytes()[..small as usize % 8]),
        Type::Struct(fields) => fields.iter().for_each(|field| put_value(&field.ty, noise, out)),
        Type::List(element) | Type::Optional(element) => {
            let count = small % if matches!(ty, Type::List(_)) { 4 } else { 2 };
            out.put_word(count);
            (0..count).for_each(|_| put_value(element, noise, out));
        }
        Type::Variant(options) => {
            out.put_word(small % options.len() as u64);
            put_value(&options[small as usize % options.len()].ty, noise, out);
        }
    }
}

fn any_options() -> impl Strategy<Value = String> {
    let one_of = |options: &'static [&str]| prop::sample::select(options);
    [
        one_of(&["", "header=type1", "header=type2"]),
        one_of(&["", "byte-order=be"]),
        one_of(&["", "packet-size=256"]),
        one_of(&["", "metadata=packetized", "index=true", "extended-headers=always"]),
        one_of(&["", "alignment=natural", "alignment=packed"]),
        one_of(&["", "", "omit=all", "omit=content-size", "omit=packet-size", "omit=times,magic"]),
    ]
    .prop_map(|options| options.join(" "))
}

proptest! {
    #![proptest_config(Config { cases: 96, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_trace_reads_back_under_any_options(
        classes in prop::collection::vec((name(), fields(any_type(), 0)), 1..4),
        events in prop::collection::vec((any::<u64>(), 0..40u32), 0..30),
        format in prop::sample::select(vec!["ctf", "ctf2"]),
        options in any_options(),
    ) {
        let schema = schema(classes.into_iter().map(|(name, fields)| Class::new(name, fields)).collect());
        let (mut batch, mut time) = (Batch::default(), 0);
        for (mut noise, step) in events {
            let class = ClassId((noise % schema.classes().len() as u64) as u32);
            schema[class].payload().iter().for_each(|field| put_value(&field.ty, &mut noise, batch.values_mut()));
            time += (1 << step) - 1;
            batch.commit(Head::new(class, StreamId(0), Some(time)));
        }
        let trace = recording(schema, batch);
        prop_assert_eq!(to(format, &options).write(&trace).unwrap().read(), trace);
    }
}

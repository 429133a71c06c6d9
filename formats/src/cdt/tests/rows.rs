//! The game's own rows: their types, and their way back.

use proptest::prelude::*;
use tracebridge_core::{
    Fit, Window,
    json::{Style, put_fields},
    model::{ClockId, EnvValue, Field, MarkKind, Type},
    values::Cursor,
};

use super::*;

const SAMPLES: [&str; 5] = [
    "s7_null_values.cdt",
    "s7_unknown_keys.cdt",
    "s7_int_extremes.cdt",
    "s7_float_specials.cdt",
    "s10_tutorial.cdt",
];

fn read(bytes: &[u8]) -> Whole {
    File::new(bytes).read(&reading(1, false)).unwrap()
}

/// The row `{"tick_index": tick, "v": value}`.
fn row(tick: i32, value: &[u8]) -> Row {
    let row = pack(&json!({"tick_index": tick, "v": null}));
    (tick, [&row[..row.len() - 1], value].concat())
}

/// The type of `v` in each class of one block that has these values.
fn types_of(values: &[&[u8]]) -> Vec<Type> {
    let rows = values.iter().zip(0..).map(|(value, tick)| row(tick, value)).collect();
    let trace = File::build(&meta_of(7), &[rows]).read(&reading(1, false)).unwrap();
    trace.schema.classes().iter().map(|class| class.payload()[1].ty.clone()).collect()
}

#[test]
fn a_recording_has_the_values_that_its_own_reader_sees() {
    let trace = read(&sample("s7_one_tick.cdt"));
    let [(head, values)] = trace.events().collect::<Vec<_>>()[..] else { panic!("one row") };
    let (class, mut text) = (&trace.schema[head.class], Vec::new());
    put_fields(&mut text, class.payload(), &mut Cursor::new(values), Style::Readable);
    let parse = |text: &[u8]| serde_json::from_slice::<Json>(text).unwrap();
    assert_eq!(parse(&text), parse(&sample("s7_one_tick.row.json")));
    assert_eq!((class.name.as_str(), head.time), ("tick", Some(0)));
    assert_eq!(trace.schema[ClockId(0)].frequency, Some(60));
    assert_eq!(trace.schema.traces()[0].env("trace_schema_version"), Some(&EnvValue::Integer(7)));
}

#[test]
fn recordings_come_back_with_the_same_payloads() {
    for (name, compression) in SAMPLES.into_iter().flat_map(|name| [(name, "zstd"), (name, "none")]) {
        let (original, context) = (sample(name), reading(3, false));
        let trace = File::new(&original).read(&context).unwrap();
        let copy = trace.write(&writing(&[("compression", compression)])).unwrap();
        let payloads =
            |bytes| chunks(bytes).into_iter().map(|(_, payload)| payload).rev().skip(1).collect::<Vec<_>>();
        assert!(payloads(&copy.bytes()) == payloads(&original), "{name}");
        assert!(copy.read(&context).unwrap() == trace && read(&original) == trace, "{name}");
        assert_eq!(codes(&context.report), [""; 0], "{name}");
        assert!(
            !trace.items.iter().any(|item| matches!(item, Item::Mark(mark) if !mark.hints.is_empty())),
            "{name}"
        );
    }
}

#[test]
fn types_widen_and_only_the_irregular_is_dynamic() {
    let (int, optional) = (Type::signed(64), |ty| Type::Optional(Box::new(ty)));
    let member = |ty| Type::Struct(vec![Field::new("a", ty)]);
    let huge = b"\xcf\xff\0\0\0\0\0\0\0";
    let cases: [(&[&[u8]], Vec<Type>); 11] = [
        (&[b"\x01", b"\xff"], vec![int.clone()]),
        (&[b"\x01", huge], vec![Type::unsigned(64)]),
        (&[b"\xff", huge, b"\xfe"], vec![int.clone(), Type::unsigned(64)]),
        (&[b"\xc0", b"\xa1x", b"\xc0"], vec![optional(Type::Text)]),
        (&[b"\x90", b"\x92\x81\xa1a\xc0\x81\xa1a\xc3"], vec![Type::list(member(optional(Type::Bool)))]),
        (&[b"\xca\0\0\0\0", b"\xc4\x01x"], vec![Type::Float(32), Type::Blob]),
        (&[b"\x92\x01\xa1x"], vec![Type::list(Type::Dynamic)]),
        (&[b"\x81\xa1a\x81\x01\x02"], vec![member(Type::Dynamic)]),
        (&[b"\x81\xa1a\xcc\x01"], vec![member(Type::Dynamic)]),
        (&[b"\xd4\x01\x02"], vec![Type::Dynamic]),
        (&[b"\x81\xa1\xff\x01"], vec![Type::Dynamic]),
    ];
    for (values, wanted) in cases {
        assert_eq!(types_of(values), wanted, "{values:x?}");
    }
}

#[test]
fn maps_with_ever_new_keys_make_few_classes() {
    let values: Vec<_> = (0..300).map(|key| pack(&json!({key.to_string(): 1}))).collect();
    assert!(types_of(&values.iter().map(Vec::as_slice).collect::<Vec<_>>()).len() <= 16);
}

#[test]
fn extra_keys_and_a_stale_range_come_back() {
    let mut meta = meta_of(7);
    meta["tick_range"] = json!({"tick_count": 99});
    let framed = |rows: &[Row]| [b"\x84\xa1x\xc4\x01!", &block(rows)[1..]].concat();
    let original = assemble(&meta, &counting_blocks(6, 2), framed, |footer| {
        footer["tick_blocks"][1]["note"] = json!("second");
        footer["more"] = json!([1, null]);
    });
    let trace = read(&original);
    assert_eq!(trace.write(&writing(&[("compression", "none")])).unwrap().bytes(), original);
    assert_eq!(read(&trace.write(&writing(&[])).unwrap().bytes()), trace);
}

#[test]
fn container_2_is_written_back_uncompressed() {
    let mut original = File::build(&meta_of(19), &counting_blocks(4, 2)).bytes();
    let trailer = original.len() - 10;
    (original[21], original[23], original[trailer]) = (b'2', 2, b'2');
    assert_eq!(read(&original).write(&writing(&[])).unwrap().bytes(), original);
    let refusal = read(&original).write(&writing(&[("compression", "zstd")])).err().unwrap();
    assert!(refusal.to_string().contains("container 2"), "{refusal}");
}

#[test]
fn a_filtered_trace_gets_a_true_range_and_footer() {
    let mut trace = read(&sample("s7_null_values.cdt"));
    trace
        .items
        .retain(|item| matches!(item, Item::Event(head, _) if (203..208).contains(&head.time.unwrap())));
    let copy = chunks(&trace.write(&writing(&[("chunk-rows", "3")])).unwrap().bytes());
    let range = json!({"start_tick": 203, "end_tick": 207, "tick_count": 5});
    assert_eq!(unpack(&copy[0].1)["tick_range"], range);
    let footer = unpack(&copy[3].1);
    let second = &footer["tick_blocks"][1];
    let found = [&footer["first_tick"], &footer["channel_counts"]["rng_stream"], &second["start_tick"]];
    assert_eq!(json!([found, second["file_offset"]]), json!([[203, 5, 206], copy[2].0]));

    trace.items.clear();
    assert_eq!(trace.write(&writing(&[])).err().unwrap().finding().code, "no-rows");
}

#[test]
fn what_rows_cannot_hold_is_not_dropped() {
    let trace = read(&File::build(&meta_of(7), &counting_blocks(1, 1)).bytes());
    let Item::Event(head, values) = trace.items[1].clone() else { panic!("a row follows the boundary") };
    let strangers = [
        Item::Event(Head::new(head.class, head.stream, Some(9)), values.clone()),
        Item::Event(head.until(Some(1)), values),
        Item::Mark(Mark::new(MarkKind::LostEvents, None)),
    ];
    for stranger in strangers {
        let edited = Whole { items: vec![trace.items[1].clone(), stranger], ..trace.clone() };
        assert_eq!(edited.write(&writing(&[])).err().unwrap().finding().code, "unsupported");
    }
    let (mut edited, mut renamed) = (Schema::default(), (*trace.schema.traces()[0]).clone());
    renamed.name = Some("edited".into());
    edited.add_trace(renamed);
    assert!(matches!(Cdt.fit(&edited, &writing(&[])), Ok(Fit::Lowered(_))));
}

#[test]
fn a_window_skips_chunks_only_by_a_sound_index() {
    let times = |file: File| {
        let mut source = file.open().unwrap();
        source.narrow(&Window::new(vec![4..=6]));
        Whole::read(&mut *source).unwrap().times()
    };
    let blocks = counting_blocks(12, 3);
    assert_eq!(times(File::build(&meta_of(7), &blocks)), [3, 4, 5, 6, 7, 8]);

    let wrong =
        assemble(&meta_of(7), &blocks, block, |footer| footer["tick_blocks"][1]["end_tick"] = json!(3));
    assert_eq!(times(File::new(&wrong)), [3, 4, 5, 6, 7, 8]);

    let unordered = [vec![row(0, b"\0"), row(5, b"\0"), row(1, b"\0")], vec![row(2, b"\0")]];
    let copy = read(&File::build(&meta_of(7), &unordered).bytes()).write(&writing(&[])).unwrap();
    assert_eq!(times(copy), [0, 5, 1, 2]);
}

/// Any MessagePack value, in any spelling.
fn any_value() -> impl Strategy<Value = Vec<u8>> {
    let edge_byte = || prop::sample::select(vec![0, 1, 0x7f, 0x80, 0xff]);
    let fixed = [
        (0xca, 4),
        (0xcb, 8),
        (0xcc, 1),
        (0xcd, 2),
        (0xce, 4),
        (0xcf, 8),
        (0xd0, 1),
        (0xd1, 2),
        (0xd2, 4),
        (0xd3, 8),
        (0xd4, 2),
    ];
    let number = (prop::sample::select(fixed.to_vec()), prop::array::uniform8(edge_byte()))
        .prop_map(|((marker, size), bytes)| [&[marker], &bytes[..size]].concat());
    let others: [&[u8]; 10] = [
        b"\xc0",
        b"\xc3",
        b"\x05",
        b"\xf0",
        b"\xa0",
        b"\xa2\xff\0",
        b"\xd9\x01x",
        b"\xc4\x01x",
        b"\xc5\0\0",
        b"\xc7\0\x01",
    ];
    let leaf = prop_oneof![number, prop::sample::select(others.map(<[u8]>::to_vec).to_vec())];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let keys: [&[u8]; 6] = [b"\xa1a", b"\xa1a", b"\xa1a", b"\xa1b", b"\x01", b"\xd9\x01a"];
        let entry = (prop::sample::select(keys.to_vec()), inner.clone())
            .prop_map(|(key, value)| [key, &value].concat());
        let counted = |short: u8, wide: u8| {
            move |(is_wide, parts): (bool, Vec<Vec<u8>>)| {
                let count = parts.len() as u8;
                [if is_wide { vec![wide, 0, count] } else { vec![short + count] }, parts.concat()].concat()
            }
        };
        prop_oneof![
            (prop::bool::weighted(0.1), prop::collection::vec(inner, 0..3)).prop_map(counted(0x90, 0xdc)),
            (prop::bool::weighted(0.1), prop::collection::vec(entry, 0..3)).prop_map(counted(0x80, 0xde)),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn any_rows_come_back_byte_for_byte(
        values in prop::collection::vec((any_value(), prop::bool::weighted(0.05)), 1..60),
        block_rows in 1..30usize,
    ) {
        let rows: Vec<_> = values.iter().zip(0..).map(|((value, is_wide), tick)| match row(tick, value) {
            (tick, row) if *is_wide => (tick, [b"\xde\0\x02", &row[1..]].concat()),
            row => row,
        }).collect();
        let file = File::build(&meta_of(7), &rows.chunks(block_rows).map(<[Row]>::to_vec).collect::<Vec<_>>());
        let trace = file.read(&reading(1, false)).unwrap();
        prop_assert_eq!(&file.read(&reading(3, false)).unwrap(), &trace);
        prop_assert_eq!(trace.write(&writing(&[("compression", "none")])).unwrap().bytes(), file.bytes());
    }
}

//! The quick way writes what the encoder does, and leaves no mark of an event that it turns down.

use std::cell::Cell;

use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    test_runner::{Config, RngSeed, TestRunner},
};

use tracebridge_core::values::widen;

use super::{Buffer, Encoder, EventPlan, Frame, HeadPlan, text, tsdl, words};

const HEADERS: [&str; 3] = [
    "u8 id; t16 timestamp;",
    "integer { size = 5; } id; integer { size = 27; map = clock.c.value; } timestamp;",
    "integer { size = 8; byte_order = be; map = clock.c.value; } timestamp;",
];

/// A declaration with `@` for its name, and a value, which may be a misfit.
fn any_field() -> impl Strategy<Value = (String, Vec<u8>)> {
    let shape = (select(&[8, 16, 24, 64][..]), select(&[1, 8, 8, 16, 64, 512][..]), "le|be");
    let class = shape.prop_map(|(size, align, order)| {
        format!("integer {{ size = {size}; align = {align}; byte_order = {order}; }}")
    });
    let class = class.boxed();
    let integer =
        (class.clone(), any::<u64>()).prop_map(|(class, value)| (format!("{class} @;"), words(&[value])));
    let single = (select(&[8, 32][..]), "le|be", any::<u32>()).prop_map(|(align, order, bits)| {
        let class = format!(
            "floating_point {{ exp_dig = 8; mant_dig = 24; align = {align}; byte_order = {order}; }}"
        );
        (format!("{class} @;"), words(&[widen(bits)]))
    });
    let row = prop_oneof![8 => vec(any::<u64>(), 0..6), 1 => vec(any::<u64>(), 30..300)];
    let row = (class, row, prop::bool::weighted(0.1)).prop_map(|(class, row, is_miscounted)| {
        let counts = [row.len() as u64 + u64::from(is_miscounted), row.len() as u64];
        let length = "integer { size = 16; } @_length;";
        (format!("{length} {class} @[@_length];"), [words(&counts), words(&row)].concat())
    });
    let value = || {
        prop_oneof![8 => "[a-z]{0,18}", 2 => "[a-z]{100,260}", 1 => "[a\0]{0,12}"]
            .prop_map(|letters| text(&[], letters.as_bytes()))
    };
    let sized = select(&[0, 17, 17, 200][..])
        .prop_map(|size| format!("integer {{ size = 8; encoding = UTF8; }} @[{size}];"));
    let counted = (0..30u64, value()).prop_map(|(size, value)| {
        let class = "u8 @_length; integer { size = 8; encoding = UTF8; } @[@_length];";
        (class.to_owned(), [words(&[size]), value].concat())
    });
    let terminated = (Just("string @;".to_owned()), value());
    prop_oneof![5 => integer, 1 => single, 1 => row, 1 => terminated, 1 => (sized, value()), 1 => counted]
}

#[test]
fn quick_events_have_the_bytes_of_encoded_ones() {
    let config =
        Config { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() };
    let steps = vec(prop::option::weighted(0.9, 0..280u64), 1..8);
    let cases = (select(&HEADERS[..]), vec(any_field(), 0..9), steps, 0..70u64, 0..4000u64);
    let taken = Cell::new(0);
    let outcome = TestRunner::new(config).run(&cases, |(header, fields, steps, start, room)| {
        let named = |(index, (field, _)): (usize, &(String, _))| field.replace('@', &format!("f{index}"));
        let declarations: String = fields.iter().enumerate().map(named).collect();
        let values: Vec<_> = fields.into_iter().flat_map(|(_, value)| value).collect();
        let tree = tsdl(&format!(
            "stream {{ event.header := struct {{ {header} }} align(8); }};
            event {{ name = e; fields := struct {{ {declarations} }}; }};"
        ));
        let stream = &tree.streams[0];
        let plan = EventPlan::new(&HeadPlan::new(0, &tree, stream), &tree, stream, &stream.events[0], false);
        let times: Vec<_> = (0..).zip(steps).map(|(index, step)| Some(100 * index + step?)).collect();
        let [mut quick, mut plain] = [(); 2].map(|()| {
            let mut out = Buffer::default();
            out.bytes(8, 1000).unwrap();
            out.clear();
            out.bytes(8, start).unwrap();
            out
        });

        let Some(event) = &plan.quick else { return Ok(()) };
        let events = times.iter().map(|&time| (event, time, &values[..]));
        let (mut clock, most_bits) = (0, 8 * start + room);
        let count = quick.put_quickly(events, &mut clock, most_bits);
        let mut frame = Frame::default();
        for time in &times[..count] {
            frame.time = time.unwrap_or(frame.clock);
            let mut encoder = Encoder { out: &mut plain, frame: &mut frame, slots: &mut vec![0; plan.slots] };
            prop_assert_eq!(plan.encode(&mut encoder, &[], &values), Ok(()));
        }
        prop_assert!(quick.position() <= most_bits);
        prop_assert_eq!((clock, quick.filled()), (frame.clock, plain.filled()));
        prop_assert!(quick.bytes(8, 0).unwrap().iter().all(|&byte| byte == 0));
        taken.set(taken.get() + count);
        Ok(())
    });
    outcome.unwrap();
    assert!(taken.get() > 2000, "only {} events went the quick way", taken.get());
}

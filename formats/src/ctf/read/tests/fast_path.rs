//! The quick way through plain events agrees with the reference decoder.

use tracebridge_core::{Limits, Report};

use super::{PRELUDE, Random, context, read, reference, trace};
use crate::ctf::{
    dialects,
    metadata::tree::{Scope, TraceClass},
    read::fields::{QuickBody, Slots, compile},
};

/// Any bytes are a sound header of these, for a class from 0 to 3.
const HEADERS: [&str; 4] = [
    "struct { integer { size = 2; } id; integer { size = 22; map = clock.tick.value; } timestamp; } align(8)",
    "struct { stamp timestamp; integer { size = 2; } id; integer { size = 6; } shown; } align(32)",
    "struct { integer { size = 54; map = clock.tick.value; } timestamp; integer { size = 2; } id; } align(64)",
    "struct {
        enum : integer { size = 2; } { compact = 0 ... 2, extended = 3 } id;
        variant <id> {
            struct { integer { size = 14; map = clock.tick.value; } timestamp; } compact;
            struct { integer { size = 2; } id; stamp timestamp; } extended;
        } v;
    } align(8)",
];

fn field(random: &mut Random, name: usize) -> String {
    let (size, signed) = (random.pick(&[8, 16, 24, 32, 64]), random.below(2));
    let (align, order) = (random.pick(&[8, 8, 8, 16, 64]), random.pick(&["le", "le", "be"]));
    let integer =
        format!("integer {{ size = {size}; signed = {signed}; align = {align}; byte_order = {order}; }}");
    match random.below(16) {
        0 | 1 => format!("string f{name};"),
        2 | 3 => format!(
            "integer {{ size = 8; encoding = UTF8; }} f{name}[{}];",
            random.pick(&[0, 1, 16, 17, 40, 200])
        ),
        4 => format!("{integer} f{name}[{}];", random.pick(&[2, 5, 16])),
        5 => format!("integer {{ size = 3; signed = {signed}; }} f{name}; integer {{ size = 5; }} g{name};"),
        6 => format!("struct {{ }} align({align}) f{name};"),
        7 => format!(
            "floating_point {{ exp_dig = 8; mant_dig = 24; align = {align}; byte_order = {order}; }} f{name};"
        ),
        8 => format!("{} {integer} f{name}[n{name}];", length(random, name)),
        9 => format!("{} integer {{ size = 8; encoding = UTF8; }} f{name}[n{name}];", length(random, name)),
        _ => format!("{integer} f{name};"),
    }
}

/// The field `n{name}`, which is mostly the last before the row that it counts.
fn length(random: &mut Random, name: usize) -> String {
    let size = random.pick(&[2, 3, 5, 7]);
    let (count, other) = (
        format!("integer {{ size = {size}; }} n{name};"),
        format!("integer {{ size = {}; }} m{name};", 8 - size),
    );
    if random.below(8) == 0 { count + &other } else { other + &count }
}

fn fields(random: &mut Random, most: u64) -> String {
    let fields: String = (0..random.below(most + 1) as usize).map(|name| field(random, name)).collect();
    format!("struct {{ {fields} }}")
}

/// Fails unless the source finds the same events as the reference. Returns the metadata, and their number.
fn compare_with_reference(metadata: &str, bytes: &[u8], seed: u64) -> (TraceClass, usize) {
    let limits = Limits::default();
    let text = dialects::unpack(metadata.as_bytes(), &limits).unwrap();
    let tree = dialects::parse(&text, &limits, &Report::default()).unwrap();
    let events = read(trace(metadata, bytes), &context(&[])).events.into_iter();
    let got: Vec<_> =
        events.map(|(head, values)| (head.class.0.into(), head.time.unwrap(), values)).collect();
    let wanted = reference::read_file(&tree, bytes);
    assert!(got == wanted, "seed {seed}: {} and {} events", got.len(), wanted.len());
    (tree, got.len())
}

#[test]
fn a_context_that_changes_in_any_one_byte_is_decoded_again() {
    const EVENTS: usize = 1000;
    let name = |size: usize| format!("integer {{ size = 8; encoding = UTF8; }} name[{size}];");
    let contexts = [
        (format!("u32 pid; u32 tid; {}", name(17)), 25),
        (format!("{} u32 pid; u32 tid;", name(24)), 32),
        (format!("{} u8 last;", name(32)), 33),
        // Its values can be kept only while the name is short.
        (format!("u8 numbers[5]; {}", name(20)), 25),
    ];
    for (seed, (common, size)) in (0..).zip(contexts) {
        let events: String =
            (0..4).map(|id| format!("event {{ id = {id}; fields := struct {{ u8 f; }}; }};")).collect();
        let metadata = format!(
            "{PRELUDE} trace {{ major = 1; minor = 8; byte_order = le; }};
            stream {{ packet.context := struct {{ u32 cpu_id; }}; event.header := {}; event.context := struct {{ {common} }}; }};
            {events}",
            HEADERS[0]
        );
        let random = &mut Random(seed);
        let mut bytes = vec![7, 0, 0, 0];
        let mut stored = vec![b'a'; size];
        for _ in 0..EVENTS {
            if random.below(2) == 0 {
                stored[random.below(size as u64) as usize] = random.pick(b"\0bcdefghijklmnop");
            }
            bytes.extend([random.below(256) as u8, 1, 1]);
            bytes.extend_from_slice(&stored);
            bytes.push(1 + random.below(255) as u8);
        }
        assert_eq!(compare_with_reference(&metadata, &bytes, seed).1, EVENTS);
    }
}

#[test]
fn plain_events_agree_with_the_reference_on_any_bytes() {
    let (mut compared, mut quick_classes) = (0, 0);
    for seed in 0..300 {
        let random = &mut Random(seed);
        let (header, common) = (random.pick(&HEADERS), fields(random, 2));
        let packet = random.pick(&["", "u32 cpu_id;", "u8 a; u8 b; u8 c; u8 d; u8 e;", "u8 many[9];"]);
        let events: String =
            (0..4).map(|id| format!("event {{ id = {id}; fields := {}; }};", fields(random, 7))).collect();
        let text = format!(
            "{PRELUDE} trace {{ major = 1; minor = 8; byte_order = le; }};
            stream {{ packet.context := struct {{ {packet} }}; event.header := {header}; event.context := {common}; }};
            {events}"
        );
        let one_zero_in = random.pick(&[3, 12, 150]);
        let mut byte = || if random.below(one_zero_in) == 0 { 0 } else { 0x80 + random.below(127) as u8 };
        let bytes: Vec<_> = (0..6000).map(|_| byte()).chain([1]).collect();

        let (tree, events) = compare_with_reference(&text, &bytes, seed);
        let plans = tree.streams[0]
            .events
            .iter()
            .map(|it| compile(&[(Scope::Payload, &it.payload)], &Slots::new(&tree)));
        quick_classes += plans.filter_map(|plan| QuickBody::of(&plan)).count();
        compared += events;
    }
    assert!(compared > 10_000 && quick_classes > 900, "{compared} events, {quick_classes} quick classes");
}

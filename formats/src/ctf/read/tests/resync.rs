//! Streams without packets that start inside an event, or have lost bytes.

use super::*;

/// A stream in the manner of an RTOS, with the bytes of each event apart.
struct Recording {
    metadata: String,
    events: Vec<Vec<u8>>,
}

/// `count` events whose timestamps have `stamp_bytes`.
fn record(stamp_bytes: usize, count: u32, random: &mut Random) -> Recording {
    let stamp = if stamp_bytes == 0 { String::new() } else { format!("u{} timestamp;", 8 * stamp_bytes) };
    let metadata = format!(
        "{PRELUDE} typealias integer {{ size = 8; encoding = ASCII; }} := letter;
        trace {{ major = 1; minor = 8; byte_order = le; }};
        stream {{ event.header := struct {{ {stamp} u8 id; }}; }};
        event {{ name = switch; id = 0x10; fields := struct {{ u32 v; letter name[20]; }}; }};
        event {{ name = take; id = 0x11; fields := struct {{ u32 v; u32 address; }}; }};
        event {{ name = log; id = 0x12; fields := struct {{ u32 v; string text; }}; }};"
    );
    let mut time = 5_000_000u64;
    let event = |v: u32| {
        time += 200 + random.below(3000);
        let (id, rest) = match random.below(3) {
            0 => (0x10, format!("{:\0<20}", random.pick(&["main", "idle", "worker"])).into_bytes()),
            1 => (0x11, (0x2000_1000 + 8 * random.below(4) as u32).to_le_bytes().to_vec()),
            _ => (0x12, random.pick(&["ready\0", "sensor is late\0"]).into()),
        };
        [&time.to_le_bytes()[..stamp_bytes], &[id], &(100_000 + v).to_le_bytes(), &rest].concat()
    };
    Recording { metadata, events: (0..count).map(event).collect() }
}

#[test]
fn salvage_leaves_a_sound_stream_as_it_is() {
    let random = &mut Random(1);
    // Restarts, pauses and interrupts move time in ways that garbage does too.
    let leaps = [0, 1 << 50, 5, 3, 9, 1 << 50, 1 << 51, 7, 8, 9, 10, 11, 12, 13, 2, 1 << 60];
    let mut cases = vec![(bare_metadata(), events(&leaps))];
    for _ in 0..200 {
        let mut time = 1_000_000;
        let mut next = |_| {
            time += random.below(1000);
            match random.below(40) {
                0 => time = random.pick(&[0, 1 << 50, time + (1 << 45)]),
                1 => return random.pick(&[0, 1 << 62, time / 2]),
                _ => {}
            }
            time
        };
        cases.push((bare_metadata(), events(&Vec::from_iter((0..100).map(&mut next)))));
    }
    for stamp_bytes in [0, 1, 2, 4, 8] {
        let Recording { metadata, events } = record(stamp_bytes, 300, random);
        cases.push((metadata, events.concat()));
    }
    for (metadata, bytes) in cases {
        let trace = trace(&metadata, &bytes);
        let (plain, salvaged) = (read(&trace, &context(&[])), read(&trace, &salvaging()));
        assert_eq!(salvaged.findings, plain.findings);
        assert_eq!(salvaged, plain);
        assert_eq!(read_live(&metadata, &bytes, 50, salvaging()).events, plain.events);
    }
}

#[test]
fn a_long_stream_is_salvaged_in_stretches_that_join_up() {
    let times = Vec::from_iter(1..200_000);
    let outcome = read(trace(&bare_metadata(), &events(&times)), &salvaging());
    assert_eq!((outcome.times(), outcome.marks.len()), (times, 1));
}

#[test]
fn the_error_for_a_late_start_gives_the_bytes_to_skip() {
    for stamp_bytes in [4, 8] {
        let Recording { metadata, events } = record(stamp_bytes, 60, &mut Random(2));
        for cut in 1..events[0].len() {
            let (trace, skip) = (trace(&metadata, &events.concat()[cut..]), events[0].len() - cut);
            let outcome = read(&trace, &context(&[]));
            let (_, text) = outcome.failure();
            assert!(outcome.events.is_empty() && text.contains(&format!("-I skip={skip},")), "{cut}: {text}");
            assert_eq!(read(&trace, &context(&[("skip", &skip.to_string())])).events.len(), 59);
            assert_eq!(read(&trace, &salvaging()).events.len(), 59);
        }
    }
}

/// Loses some bytes of many recordings. Gives how many times an event was invented, and the most that were
/// lost beyond those that the damage touched.
fn lose_bytes(stamp_bytes: usize, trials: usize) -> (usize, usize) {
    let (random, mut invented, mut most_lost) = (&mut Random(3), 0, 0);
    for trial in 0..trials {
        let Recording { metadata, events } = record(stamp_bytes, 120, random);
        let whole = events.concat();
        let start = events[..40].concat().len() + random.below(200) as usize;
        let lost = start..start + random.pick(&[1, 1, 2, 3, 8, 16, 40]);
        let touched = (0..events.len()).filter(|&at| {
            let start = events[..at].concat().len();
            start < lost.end && lost.start < start + events[at].len()
        });
        let touched = touched.count();
        let bytes = [&whole[..lost.start], &whole[lost.end..]].concat();
        let salvaged = match trial % 4 {
            0 => read_live(&metadata, &bytes, 64, salvaging()),
            _ => read(trace(&metadata, &bytes), &salvaging()),
        };
        assert_eq!(salvaged.error, None);
        // Bytes that are lost from a string, or just so many that the next event's end fits, leave no trace.
        if salvaged.codes.is_empty() {
            continue;
        }
        let sound = read(trace(&metadata, &whole), &context(&[])).events;
        let first_after = salvaged.marks.last().unwrap().0;
        let is_real = |(index, (head, values)): &(usize, &(Head, Vec<u8>))| {
            // The event after the gap can have lost the low bytes of its time, and still be in order.
            let slack = if *index == first_after { 1 << 16 } else { 0 };
            let is_on_time =
                |real: &Head| real.time.zip(head.time).is_none_or(|(real, own)| real.abs_diff(own) <= slack);
            sound.iter().any(|real| (real.0.class, &real.1) == (head.class, values) && is_on_time(&real.0))
        };
        let real = salvaged.events.iter().enumerate().filter(is_real).count();
        invented += usize::from(real < salvaged.events.len());
        most_lost = most_lost.max((events.len() - touched).saturating_sub(real));
    }
    (invented, most_lost)
}

#[test]
fn lost_bytes_cost_few_events_and_hardly_ever_invent_one() {
    for (stamp_bytes, most_invented, most_lost) in [(8, 1, 2), (4, 1, 2), (0, 4, 8)] {
        let (invented, lost) = lose_bytes(stamp_bytes, 400);
        assert!(invented <= most_invented && lost <= most_lost, "{stamp_bytes}: {invented}, {lost}");
    }
}

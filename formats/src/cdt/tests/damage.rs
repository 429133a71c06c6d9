//! Cut, flipped and edited files.

use tracebridge_core::{ErrorKind, model::MarkKind};

use super::*;

/// Nine rows in three chunks, stored and compressed.
fn small_files() -> [Vec<u8>; 2] {
    let stored = File::build(&meta_of(7), &counting_blocks(9, 3));
    let compressed = stored.read(&reading(1, false)).unwrap().write(&writing(&[])).unwrap();
    [stored.bytes(), compressed.bytes()]
}

fn salvage(bytes: &[u8], threads: usize) -> (Whole, Report) {
    let context = reading(threads, true);
    (File::new(bytes).read(&context).unwrap(), context.report)
}

#[test]
fn a_cut_at_any_length_keeps_the_whole_chunks_before_it() {
    for bytes in small_files() {
        let ends: Vec<_> = chunks(&bytes).iter().skip(2).map(|(offset, _)| *offset).collect();
        for length in 0..bytes.len() {
            let error = File::new(&bytes[..length]).read(&reading(1, false)).unwrap_err();
            assert_eq!(error.finding().code, "truncated", "{error}");
            assert!(error.to_string().contains("--salvage") && error.finding().position.is_some(), "{error}");
            let (trace, report) = salvage(&bytes[..length], 1);
            let rows = 3 * ends.iter().filter(|&&end| end <= length).count() as u64;
            assert_eq!((trace.times(), codes(&report)), ((0..rows).collect(), vec!["truncated"]), "{length}");
        }
    }
}

#[test]
fn a_flipped_byte_costs_at_most_its_own_chunk() {
    for bytes in small_files() {
        let starts: Vec<_> = chunks(&bytes).iter().skip(1).map(|(offset, _)| *offset).collect();
        for at in 0..bytes.len() {
            let mut flipped = bytes.clone();
            flipped[at] ^= [0x01, 0x10, 0x80, 0xff][at % 4];
            let (trace, report) = salvage(&flipped, 1 + at % 3);
            let hit = starts.windows(2).position(|ends| (ends[0]..ends[1]).contains(&at));
            let is_kept = |tick: &u64| !report.is_damaged() || hit != Some(*tick as usize / 3);
            let values = |tick: u64| [tick, tick * 3].map(u64::to_le_bytes).concat();
            let wanted: Vec<_> = (0..9).filter(is_kept).map(values).collect();
            assert_eq!(trace.events().map(|(_, values)| values).collect::<Vec<_>>(), wanted, "byte {at}");
            assert_eq!(
                File::new(&flipped).read(&reading(1, false)).is_err(),
                report.is_damaged(),
                "byte {at}"
            );
        }
    }
}

#[test]
fn flipped_payloads_with_a_right_checksum_never_panic() {
    let foreign = super::foreign::small_file().bytes();
    for (meta, payload) in [sample("s7_one_tick.cdt"), foreign]
        .map(|bytes| chunks(&bytes))
        .map(|all| (unpack(&all[0].1), all[1].1.clone()))
    {
        let mut refusals = 0;
        for at in (0..payload.len()).rev().step_by(1 + payload.len() / 400) {
            let mut flipped = payload.clone();
            flipped[at] ^= [0x01, 0x10, 0x80, 0x5f][at % 4];
            let (trace, report) =
                salvage(&assemble(&meta, &counting_blocks(1, 1), |_| flipped.clone(), |_| {}), 1);
            assert_eq!(trace.events().count() == 0, report.is_damaged(), "byte {at}");
            refusals += usize::from(report.is_damaged());
        }
        assert!(refusals > 0);
    }
}

#[test]
fn each_kind_of_damage_has_its_code_and_its_gap() {
    let [bytes, _] = small_files();
    let at: Vec<_> = chunks(&bytes).iter().map(|(offset, _)| *offset).collect();
    let splice = |from: usize, to: usize, insert: &[u8]| [&bytes[..from], insert, &bytes[to..]].concat();
    let (size, end) = (at[3] - at[2], bytes.len());
    let no_rows = chunk("TICK", (3, 5), b"\x80");
    let cases = [
        (splice(at[3] - 1, at[3], b"\x7f"), "bad-checksum", size, 6),
        (splice(at[2] + 12, at[2] + 13, b"\x03"), "bad-compression", size, 6),
        (splice(at[2], at[2], b"garbage"), "bad-magic", 7, 9),
        (splice(at[2], at[3], &no_rows), "bad-event", no_rows.len(), 6),
        (splice(at[2], at[3], b""), "bad-index", 0, 6),
        (splice(at[0], at[1], b""), "missing-metadata", 0, 9),
        (splice(end, end, b"more"), "bad-size", 4, 9),
    ];
    for (damaged, code, skipped, rows) in cases {
        let (trace, report) = salvage(&damaged, 2);
        let gap = trace.items.iter().find_map(|item| match item {
            Item::Mark(mark) if mark.kind == MarkKind::Gap => mark.count,
            _ => None,
        });
        assert_eq!((codes(&report)[0], gap, trace.times().len()), (code, Some(skipped as u64), rows));
    }
}

#[test]
fn oddities_that_lose_nothing_are_warnings() {
    let blocks = counting_blocks(4, 2);
    let cases = [
        ([File::build(&meta_of(7), &blocks).bytes(), vec![0; 100]].concat(), "zero-tail"),
        (assemble(&meta_of(7), &blocks, block, |footer| footer["tick_count"] = json!(5)), "bad-index"),
        (File::build(&meta_of(7), &[blocks[1].clone(), blocks[0].clone()]).bytes(), "time-falls"),
    ];
    for (bytes, code) in cases {
        let context = reading(1, false);
        assert_eq!(File::new(&bytes).read(&context).unwrap().times().len(), 4);
        assert_eq!(codes(&context.report), [code]);
    }
}

#[test]
fn limits_are_named() {
    let deep = [b"\x82\xaatick_index\0\xa1v".to_vec(), vec![0x91; 100_000], vec![0]].concat();
    let mut huge = File::build(&meta_of(7), &counting_blocks(1, 1)).bytes();
    let first = chunks(&huge)[1].0;
    huge[first + 23] = 0xff;
    for (file, name) in
        [(File::build(&meta_of(7), &[vec![(0, deep)]]), "`nesting`"), (File::new(&huge), "`block-size`")]
    {
        let error = file.read(&reading(1, false)).unwrap_err();
        assert!(error.kind() == ErrorKind::Limit && error.to_string().contains(name), "{error}");
    }
}

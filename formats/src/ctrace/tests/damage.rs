//! Killed, cut and corrupt files.

use super::*;

fn values_of(batch: &Batch) -> Vec<(Option<u64>, Vec<u8>)> {
    batch.events().map(|event| (event.head.time, event.values.to_vec())).collect()
}

#[test]
fn real_damage_is_refused_and_can_be_salvaged() {
    let cases = [
        ("killed_before_close", "unclosed", 1000),
        ("cut_mid_raw_block", "truncated", 401),
        ("corrupt_block", "bad-compression", 385),
    ];
    for (name, code, events) in cases {
        let error = read_with(&sample(name), &context(false)).unwrap_err();
        assert_eq!(error.finding().code, code, "{name}");
        assert!(error.to_string().starts_with("t.ctrace: byte ") && error.to_string().contains("--salvage"));
        let context = context(true);
        assert_eq!(read_with(&sample(name), &context).unwrap().len(), events, "{name}");
        assert_eq!(context.report.count(), 1, "{name}");
    }
}

#[test]
fn a_cut_anywhere_is_noticed_and_keeps_a_prefix() {
    let file = sample("raw_and_zstd_blocks");
    let (whole, mut kept) = (values_of(&read(&file)), 0);
    for length in 0..file.len() {
        let context = context(true);
        let part = values_of(&read_with(&file[..length], &context).unwrap());
        assert!(context.report.is_damaged() && whole.starts_with(&part) && part.len() >= kept, "{length}");
        kept = part.len();
    }
    assert_eq!(kept, whole.len());
}

#[test]
fn a_flipped_bit_costs_at_most_one_block() {
    let indexed = sample("raw_and_zstd_blocks");
    let (header, whole) = (Header::parse(&indexed).unwrap(), read(&indexed));
    let starts: Vec<_> = whole.marks().iter().map(|&(before, _)| before).chain([whole.len()]).collect();
    let largest = starts.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap();
    let killed = Header { version: header.version, flags: header.flags, ..Header::default() };
    let killed = [&killed.to_bytes(), &indexed[64..header.footer_offset as usize]].concat();
    for file in [indexed, killed] {
        // Another version is refused outright.
        for at in (0..file.len()).filter(|at| !(4..8).contains(at)) {
            let mut flipped = file.clone();
            flipped[at] ^= 1 << (at % 8);
            let kept = read_with(&flipped, &context(true)).unwrap().len();
            assert!((whole.len() - largest..=whole.len()).contains(&kept), "byte {at}: {kept} events");
        }
    }
}

#[test]
fn a_lost_header_or_block_header_is_rebuilt() {
    let file = sample("raw_and_zstd_blocks");
    let first_block = Header::parse(&file).unwrap().first_block as usize;
    for (place, code) in [(0..64, "bad-magic"), (first_block..first_block + 28, "bad-index")] {
        let (mut damaged, context) = (file.clone(), context(true));
        damaged[place].fill(0);
        assert_eq!(values_of(&read_with(&damaged, &context).unwrap()), values_of(&read(&file)));
        assert_eq!(context.report.findings()[0].code, code);
    }
}

#[test]
fn a_block_whose_header_and_index_disagree_is_never_skipped() {
    let mut file = sample("cycle_extremes");
    let cycles = Header::parse(&file).unwrap().first_block as usize + 4;
    file[cycles..cycles + 16].copy_from_slice([5_u64, 6].map(u64::to_le_bytes).as_flattened());
    let context = context(false);
    let mut source = open(&file, &context).unwrap();
    source.narrow(&Window::new(vec![100..=u64::MAX]));
    assert_eq!(drain(&mut *source).unwrap().len(), 7);
    assert_eq!(context.report.findings()[0].code, "bad-index");
}

#[test]
fn a_schema_of_zeros_is_no_empty_schema() {
    let mut file = sample("cycle_extremes");
    let first_block = Header::parse(&file).unwrap().first_block as usize;
    file[Header::SIZE..first_block].fill(0);
    assert_eq!(read_with(&file, &context(false)).unwrap_err().finding().code, "bad-metadata");
}

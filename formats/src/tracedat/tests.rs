use std::io::Write;

use tracebridge_core::{ErrorKind, codes};

use super::{NAME, options::id};
use crate::shared::tracepoints::{
    bytes::Endian,
    testing::{MACHINES, Machine, PRINT, context, cut_and_flip, read, read_with},
};

const PAGE: usize = 128;

fn padded(mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.resize(bytes.len().next_multiple_of(PAGE), 0);
    bytes
}

fn record(machine: Machine, kind: u64, delta: u64, data: &[u8]) -> Vec<u8> {
    let word = if machine.endian == Endian::Big { kind << 27 | delta } else { delta << 5 | kind };
    [&machine.ints(4, &[word]), data].concat()
}

fn page(machine: Machine, time: u64, lost: Option<u64>, records: &[Vec<u8>]) -> Vec<u8> {
    let data = records.concat();
    let commit = data.len() as u64 | if lost.is_some() { !0 << 30 } else { 0 };
    let long = |word: &[u64]| machine.ints(machine.long_size, word);
    padded([machine.ints(8, &[time]), long(&[commit]), data, long(lost.as_slice())].concat())
}

/// The pages of two CPUs, with each type of record.
fn cpus(machine: Machine) -> [Vec<u8>; 2] {
    let sale = |delta, change| record(machine, 5, delta, &machine.sale(change));
    let word = |word| machine.ints(4, &[word]);
    let marker =
        [machine.common(PRINT, 8), machine.ints(machine.long_size, &[0x1008]), b"B|8|pay\n\0\0\0\0".to_vec()];
    let long_form =
        record(machine, 0, 1, &[word(marker.concat().len() as u64 + 4), marker.concat()].concat());
    let discarded = record(machine, 29, 1, &[word(8), word(0)].concat());
    let first =
        page(machine, 1000, None, &[sale(0, -1), discarded, record(machine, 30, 2, &word(1)), sale(4, 2)]);
    let second = page(machine, 1 << 30, Some(9), &[record(machine, 31, 5, &word(16)), sale(0, 3)]);
    [[first, second].concat(), page(machine, 2000, None, &[long_form])]
}

const LINES: [&str; 5] = [
    "1000 cpu0 sale {change:-1,coins:[258],item:tea}",
    "2001 cpu1 print {ip:4104,ip_symbol:till,buf:B|8|pay,pid:8,name:pay}",
    "134218735 cpu0 sale {change:2,coins:[258],item:tea}",
    "LostEvents cpu0 Some(9)",
    "2147483653 cpu0 sale {change:3,coins:[258],item:tea}",
];

fn option(machine: Machine, id: u16, data: impl AsRef<[u8]>) -> Vec<u8> {
    [machine.ints(2, &[id.into()]), machine.sized(4, data)].concat()
}

fn version_6(machine: Machine, options: &[Vec<u8>], cpus: &[Vec<u8>]) -> Vec<u8> {
    let mut file = [machine.start("6", PAGE as u64), machine.parts(), machine.sized(8, "7 till\n")].concat();
    file.extend(machine.ints(4, &[cpus.len() as u64]));
    file.extend([&b"options  \0"[..], &options.concat(), b"\0\0flyrecord\0"].concat());
    let mut offset = (file.len() + 16 * cpus.len() + 8).next_multiple_of(PAGE);
    for data in cpus {
        file.extend(machine.ints(8, &[offset as u64, data.len() as u64]));
        offset += data.len();
    }
    file.extend([0; 8]);
    [padded(file), cpus.concat()].concat()
}

fn block(machine: Machine, compression: &str, data: &[u8]) -> Vec<u8> {
    let packed = if compression == "zstd" {
        zstd::bulk::compress(data, 1).unwrap()
    } else {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(data).unwrap();
        encoder.finish().unwrap()
    };
    [machine.ints(4, &[packed.len() as u64, data.len() as u64]), packed].concat()
}

/// As `trace-cmd` lays it out: the option of the buffer comes last.
fn version_7(machine: Machine, compression: &str) -> Vec<u8> {
    let is_packed = compression != "none";
    let section = |id: u16, is_packed: bool, content: &[u8]| {
        [machine.ints(2, &[id.into(), is_packed.into()]), vec![0; 4], machine.sized(8, content)].concat()
    };
    let place = |offset: usize| machine.ints(8, &[offset as u64]);
    let start = [&machine.start("7", PAGE as u64), compression.as_bytes(), b"\x001\0"].concat();
    let mut file = [start.clone(), place(0)].concat();
    let statistics = |cpu| option(machine, id::CPU_STATISTICS, format!("CPU: {cpu}\nentries: 1\n"));
    let mut options = [statistics(0), statistics(1)].concat();
    let parts = [
        (id::HEADERS, machine.headers()),
        (id::OWN_EVENTS, machine.own_events()),
        (id::SYSTEMS, machine.systems()),
        (id::SYMBOLS, machine.symbols()),
        (id::TASK_NAMES, machine.sized(8, "7 till\n")),
    ];
    for (id, content) in parts {
        options.extend(option(machine, id, place(file.len())));
        file.extend(section(
            id,
            is_packed,
            &if is_packed { block(machine, compression, &content) } else { content },
        ));
    }
    let first_options = place(file.len());
    file[start.len()..][..8].copy_from_slice(&first_options);
    let buffer_offset = file.len() + 16 + options.len() + 14;
    let mut buffer =
        [place(buffer_offset), b"\0mono\0".to_vec(), machine.ints(4, &[PAGE as u64, 2])].concat();
    let mut data = vec![0; buffer_offset + 16];
    for (cpu, mut pages) in cpus(machine).into_iter().enumerate() {
        if is_packed {
            let blocks: Vec<_> = pages.chunks(PAGE).map(|page| block(machine, compression, page)).collect();
            pages = [machine.ints(4, &[blocks.len() as u64]), blocks.concat()].concat();
        }
        data = padded(data);
        buffer.extend([machine.ints(4, &[cpu as u64]), place(data.len()), place(pages.len())].concat());
        data.extend(pages);
    }
    file.extend(section(id::DONE, false, &[options, option(machine, id::DONE, place(data.len()))].concat()));
    file.extend(section(id::BUFFER, is_packed, &data[buffer_offset + 16..]));
    let last = [option(machine, id::BUFFER, buffer), option(machine, id::DONE, place(0))].concat();
    [file, section(id::DONE, false, &last)].concat()
}

#[test]
fn every_version_compression_and_machine_gives_the_same_events() {
    for machine in MACHINES {
        let sevens = ["none", "zlib", "zstd"].map(|compression| version_7(machine, compression));
        for file in sevens.into_iter().chain([version_6(machine, &[], &cpus(machine))]) {
            let outcome = read(NAME, &file);
            assert_eq!(outcome.lines, LINES, "{machine:?}");
            assert_eq!(outcome.contexts[0], "{cpu_id:0,tid:7,comm:till,flags:1,preempt_count:2}");
            assert_eq!(outcome.contexts[1], "{cpu_id:1,tid:8,comm:,flags:1,preempt_count:2}");
        }
    }
}

#[test]
fn options_move_and_scale_the_times() {
    let machine = MACHINES[2];
    let cases = [
        (option(machine, id::DATE, "0x10\0"), "17000"),
        (option(machine, id::OFFSET, "-1500\0"), "-500"),
        (option(machine, id::TSC_TO_NANOS, machine.ints(4, &[3, 1, 0, 0])), "1500"),
        (option(machine, id::TRACE_CLOCK, "local [uptime]\0"), "10000000000"),
        (option(machine, 99, "of a later version"), "1000"),
    ];
    for (option, nanos) in cases {
        let outcome = read(NAME, &version_6(machine, &[option], &cpus(machine)));
        assert_eq!(outcome.lines[0].split(' ').next(), Some(nanos));
    }
}

#[test]
fn an_event_without_a_description_keeps_its_bytes() {
    let machine = MACHINES[0];
    let data = [machine.common(77, 7), vec![1, 2, 3, 4]].concat();
    let outcome =
        read(NAME, &version_6(machine, &[], &[page(machine, 5, None, &[record(machine, 3, 0, &data)])]));
    assert_eq!(outcome.lines, ["5 cpu0 unknown {id:77,data:01020304}"]);
    assert_eq!(outcome.findings, [codes::UNKNOWN_EVENT]);
}

#[test]
fn a_damaged_page_costs_only_itself() {
    let machine = MACHINES[0];
    let mut cpus = cpus(machine);
    cpus[0][9] = 0x7f;
    let file = version_6(machine, &[], &cpus);
    let error = read_with(&file, &context(NAME, false)).error.unwrap().to_string();
    assert!(error.contains(&format!("byte {}: a page of 128 bytes", file.len() - 3 * PAGE)), "{error}");
    let kept = read_with(&file, &context(NAME, true));
    assert_eq!(kept.lines, ["Gap cpu0 Some(128)", LINES[3], LINES[1], LINES[4]]);
}

#[test]
fn a_page_of_zeros_and_a_second_recording_are_damage() {
    let machine = MACHINES[0];
    let mut zeroed = cpus(machine);
    zeroed[0][..PAGE].fill(0);
    let kept = read_with(&version_6(machine, &[], &zeroed), &context(NAME, true));
    assert_eq!(kept.lines, ["Gap cpu0 Some(128)", LINES[3], LINES[1], LINES[4]]);
    for file in [version_6(machine, &[], &cpus(machine)), version_7(machine, "none")] {
        let kept = read_with(&file.repeat(2), &context(NAME, true));
        assert_eq!(kept.lines, LINES);
        assert_eq!(kept.findings, [codes::TRAILING_BYTES]);
    }
}

#[test]
fn a_cut_keeps_only_true_events_and_is_never_silent() {
    let machine = MACHINES[3];
    for file in
        [version_6(machine, &[], &cpus(machine)), version_7(machine, "none"), version_7(machine, "zstd")]
    {
        let cuts = cut_and_flip(NAME, &file);
        for (at, kept) in cuts.iter().enumerate() {
            assert!(kept.events().iter().all(|line| LINES.contains(&line.as_str())), "cut at {at}: {kept:?}");
            assert!(kept.error.is_some() || !kept.findings.is_empty(), "cut at {at}");
        }
        assert!(cuts.iter().map(|kept| kept.events().len()).is_sorted());
        assert_eq!(cuts[file.len() - 1].events().len(), 4);
    }
}

#[test]
fn limits_refuse_pages_and_metadata() {
    let machine = MACHINES[0];
    for (limit, value) in
        [("block-size", 100), ("block-size", 200), ("metadata-size", 300), ("streams", 1), ("classes", 1)]
    {
        let mut context = context(NAME, false);
        context.limits.set(limit, value).unwrap();
        let error = read_with(&version_6(machine, &[], &cpus(machine)), &context).error.unwrap();
        assert_eq!(error.kind(), ErrorKind::Limit, "{limit}: {error}");
    }
}

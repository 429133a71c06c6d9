use tracebridge_core::{ErrorKind, Input, codes};

use super::{NAME, attr::has, queue::Budget, read::Reader, record::kind, session::feature};
use crate::shared::tracepoints::{
    bytes::Endian,
    testing::{MACHINES, Machine, Outcome, SALE, context, cut_and_flip, read, read_with},
};

const USUAL: u64 = has::IDENTIFIER | has::TID | has::TIME | has::CPU;

/// A counter with a period of 10 whose other records have a trailer. It reads ids, and one register.
fn attr(machine: Machine, (kind, config): (u64, u64), sample_type: u64, read_format: u64) -> Vec<u8> {
    let flags = if machine.endian == Endian::Big { 1 << (63 - 18) } else { 1 << 18 };
    let words = [config, 10, sample_type, read_format, flags, 0, 0, 0, 1 << 17, 1, 0, 1];
    [machine.ints(4, &[kind, 104]), machine.ints(8, &words)].concat()
}

fn record(machine: Machine, kind: u32, misc: u64, parts: &[Vec<u8>]) -> Vec<u8> {
    let body = parts.concat();
    [machine.ints(4, &[kind.into()]), machine.ints(2, &[misc, 8 + body.len() as u64]), body].concat()
}

/// Of thread 7 of process 6, in user space.
fn sample(machine: Machine, id: u64, time: u64, cpu: u64, rest: Vec<u8>) -> Vec<u8> {
    let start = [
        machine.ints(8, &[id]),
        machine.ints(4, &[6, 7]),
        machine.ints(8, &[time]),
        machine.ints(4, &[cpu, 0]),
    ];
    record(machine, kind::SAMPLE, 2, &[start.concat(), rest])
}

fn side_band(machine: Machine, kind: u32, misc: u64, time: u64, body: Vec<u8>) -> Vec<u8> {
    let trailer =
        [machine.ints(4, &[6, 7]), machine.ints(8, &[time]), machine.ints(4, &[1, 0]), machine.ints(8, &[1])];
    record(machine, kind, misc, &[body, trailer.concat()])
}

fn tracing_data(machine: Machine) -> Vec<u8> {
    [machine.start("0.5", 4096), machine.parts()].concat()
}

fn magic(machine: Machine) -> Vec<u8> {
    machine.ints(8, &[u64::from_le_bytes(*b"PERFILE2")])
}

/// The counters have the ids from 1 on.
fn file(machine: Machine, attrs: &[Vec<u8>], data: &[u8]) -> Vec<u8> {
    let words = |words: &[usize]| machine.ints(8, &words.iter().map(|&word| word as u64).collect::<Vec<_>>());
    let count = attrs.len();
    let (attrs_at, data_at) = (104 + 8 * count, 104 + 128 * count);
    let mut file =
        [magic(machine), words(&[104, 120, attrs_at, 120 * count, data_at, data.len(), 0, 0])].concat();
    file.extend(machine.ints(machine.long_size, &[1 << feature::TRACING_DATA | 1 << feature::HOSTNAME]));
    file.resize(104, 0);
    file.extend(words(&(1..=count).collect::<Vec<_>>()));
    for (index, attr) in attrs.iter().enumerate() {
        file.extend([attr.clone(), words(&[104 + 8 * index, 8])].concat());
    }
    let (tracing, host) = (tracing_data(machine), machine.sized(4, "box\0"));
    let first = data_at + data.len() + 32;
    [file, data.to_vec(), words(&[first, tracing.len(), first + tracing.len(), host.len()]), tracing, host]
        .concat()
}

fn pipe(machine: Machine, attrs: &[Vec<u8>], data: &[u8]) -> Vec<u8> {
    let attr =
        |(attr, id): (&Vec<u8>, u64)| record(machine, kind::ATTR, 0, &[attr.clone(), machine.ints(8, &[id])]);
    let tracing = tracing_data(machine);
    let announcement = record(machine, kind::TRACING_DATA, 0, &[machine.ints(4, &[tracing.len() as u64, 0])]);
    let attrs = attrs.iter().zip(1..).flat_map(attr).collect();
    [magic(machine), machine.ints(8, &[16]), attrs, announcement, tracing, data.to_vec()].concat()
}

/// `data` as one zstd stream, in records that cut it anywhere.
fn compressed(machine: Machine, kind: u32, data: &[u8]) -> Vec<u8> {
    let wrap = |piece: &[u8]| match kind {
        kind::COMPRESSED => record(machine, kind, 0, &[piece.to_vec()]),
        _ => record(machine, kind, 0, &[machine.sized(8, piece), vec![0; 3]]),
    };
    zstd::bulk::compress(data, 1).unwrap().chunks(50).flat_map(wrap).collect()
}

fn shop(machine: Machine) -> (Vec<Vec<u8>>, Vec<u8>) {
    let attrs =
        vec![attr(machine, (1, 0), USUAL | has::CALLCHAIN, 0), attr(machine, (2, SALE), USUAL | has::RAW, 0)];
    let named = |name: &[u8]| [&machine.ints(4, &[6, 7]), name].concat();
    let mapping = [machine.ints(4, &[6, 7]), machine.ints(8, &[4096, 16, 0]), b"/bin/sh\0".to_vec()].concat();
    let records = [
        side_band(machine, kind::COMM, 0, 0, named(b"sh\0\0\0\0\0\0")),
        sample(machine, 2, 300, 0, machine.sized(4, machine.sale(-3))),
        record(machine, kind::FINISHED_ROUND, 0, &[]),
        sample(machine, 1, 100, 1, machine.ints(8, &[4, -128_i64 as u64, 9, -512_i64 as u64, 8])),
        side_band(machine, kind::COMM, 1 << 13, 200, named(b"till\0\0\0\0")),
        side_band(machine, kind::MMAP, 0, 250, mapping),
        side_band(machine, kind::LOST, 0, 400, machine.ints(8, &[1, 5])),
        side_band(machine, kind::SWITCH, 3 << 13, 500, Vec::new()),
        side_band(machine, kind::LOST_SAMPLES, 0, 0, machine.ints(8, &[7])),
    ];
    (attrs, records.concat())
}

const LINES: [&str; 8] = [
    "100  perf_comm {pid:6,tid:7,comm:sh,exec:false}",
    "100 cpu1 cpu-clock {}",
    "200 cpu1 perf_comm {pid:6,tid:7,comm:till,exec:true}",
    "250 cpu1 perf_mmap {pid:6,tid:7,start:4096,length:16,offset:0,executable:true,filename:/bin/sh,build_id:}",
    "300 cpu0 shop:sale {change:-3,coins:[258],item:tea}",
    "LostEvents cpu1 Some(5)",
    "500 cpu1 perf_switch_out {preempted:true,prev_state:0}",
    "LostEvents  Some(2)",
];

#[test]
fn every_container_and_machine_gives_the_same_events() {
    for machine in MACHINES {
        let (attrs, data) = shop(machine);
        let packed =
            [kind::COMPRESSED, kind::COMPRESSED_ALIGNED].map(|kind| compressed(machine, kind, &data));
        for data in packed.iter().chain([&data]) {
            for bytes in [file(machine, &attrs, data), pipe(machine, &attrs, data)] {
                let outcome = read(NAME, &bytes);
                assert_eq!(outcome.lines, LINES, "{machine:?}");
                let first =
                    "{cpu_id:1,pid:6,tid:7,comm:sh}{cpu_mode:user,period:10,callchain:[9,8],kernel_frames:1}";
                assert_eq!(outcome.contexts[1], first);
                assert_eq!(outcome.contexts[4], "{cpu_id:0,pid:6,tid:7,comm:till}{cpu_mode:user,period:10}");
            }
        }
    }
}

#[test]
fn a_sample_with_every_part_has_each_in_its_place() {
    for machine in MACHINES {
        let parts = [
            machine.ints(8, &[1, 11]),
            machine.ints(4, &[6, 7]),
            machine.ints(8, &[100, 12, 1, 13]),
            machine.ints(4, &[3, 0]),
            machine.ints(8, &[99, 14, 15, 16, 1, 0, 1, 17]),
            machine.sized(4, [1, 2, 3, 4]),
            machine.ints(8, &[1, 18, 19, 20, 21, 2, 22]),
            machine.sized(8, [5, 6, 0, 0, 0, 0, 0, 0]),
            machine.ints(8, &[2, 23, 24, 25, 0, 26, 27, 28, 29]),
            machine.sized(8, [7; 8]),
        ];
        let attr = attr(machine, (0, 1), has::ALL & !has::WEIGHT_STRUCT, 0b10111);
        let outcome = read(NAME, &file(machine, &[attr], &record(machine, kind::SAMPLE, 1, &parts)));
        assert_eq!(outcome.lines, ["100 cpu3 instructions {}"]);
        let wanted = "{cpu_id:3,pid:6,tid:7,comm:}{ip:11,cpu_mode:kernel,addr:12,stream_id:13,period:14,count:14,\
            time_enabled:15,time_running:16,callchain:[17],kernel_frames:1,raw:01020304,branch_index:18,\
            branches:[{from:19,to:20,flags:21}],user_regs_abi:2,user_regs:[22],user_stack:0506,weight:23,data_src:24,\
            transaction:25,intr_regs_abi:0,intr_regs:[],phys_addr:26,cgroup:27,data_page_size:28,code_page_size:29,\
            aux:0707070707070707}";
        assert_eq!(outcome.contexts, [wanted]);
    }
}

#[test]
fn a_group_gives_an_event_for_each_counter_that_has_moved() {
    let machine = MACHINES[2];
    let attrs = [0, 2].map(|config| attr(machine, (1, config), USUAL | has::READ, 0b1100));
    let group = |time, first, second| sample(machine, 1, time, 0, machine.ints(8, &[2, first, 1, second, 2]));
    let outcome = read(NAME, &file(machine, &attrs, &[group(1, 50, 4), group(2, 80, 4)].concat()));
    assert_eq!(outcome.lines, ["1 cpu0 cpu-clock {}", "1 cpu0 page-faults {}", "2 cpu0 cpu-clock {}"]);
    assert!(outcome.contexts[2].ends_with("period:30,count:80}"), "{outcome:?}");
}

/// Reads samples at `times`, where 0 ends a round. Gives their times, and the number of warnings.
fn sorted(times: &[u64], is_packed: bool, budget: Budget) -> (Vec<u64>, u64) {
    let machine = MACHINES[0];
    let record = |&time: &u64| match time {
        0 => record(machine, kind::FINISHED_ROUND, 0, &[]),
        _ => sample(machine, 1, time, 0, Vec::new()),
    };
    let data: Vec<_> = times.iter().flat_map(record).collect();
    let data = if is_packed { compressed(machine, kind::COMPRESSED, &data) } else { data };
    let stored = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&stored, file(machine, &[attr(machine, (1, 0), USUAL, 0)], &data)).unwrap();
    let context = context(NAME, false);
    let outcome =
        Outcome::of(&mut Reader::with_budget(&Input::new(stored.path()), &context, budget).unwrap());
    assert_eq!(outcome.error, None);
    let time = |line: &String| line.split(' ').next().unwrap().parse().unwrap();
    (outcome.lines.iter().map(time).collect(), context.report.count())
}

#[test]
fn records_are_sorted_within_any_budget() {
    let shuffled: Vec<_> = (0..5000).map(|index| 1 + index * 1237 % 5000).collect();
    for budget in [Budget::default(), Budget { run: 400, held: 1000, loaded: 1000, slack: 0 }] {
        for is_packed in [false, true] {
            assert_eq!(sorted(&shuffled, is_packed, budget), ((1..=5000).collect(), 0));
        }
    }
}

#[test]
fn a_record_that_is_later_than_the_slack_keeps_its_time_and_is_counted() {
    let times = [20, 10, 0, 40, 15, 0, 5, 30];
    assert_eq!(sorted(&times, false, Budget::default()), (vec![5, 10, 15, 20, 30, 40], 0));
    assert_eq!(
        sorted(&times, false, Budget { slack: 0, ..Budget::default() }),
        (vec![10, 15, 20, 5, 30, 40], 1)
    );
}

#[test]
fn a_damaged_header_costs_one_record() {
    let machine = MACHINES[0];
    let (attrs, mut data) = shop(machine);
    data[56 + 6] = 0;
    let kept = read_with(&file(machine, &attrs, &data), &context(NAME, true));
    let others: Vec<_> = LINES.into_iter().filter(|line| !line.contains("sale")).collect();
    assert_eq!(kept.lines, [&["Gap  Some(64)"][..], &others].concat());
}

#[test]
fn a_file_that_perf_did_not_finish_keeps_its_samples() {
    let machine = MACHINES[0];
    let (attrs, data) = shop(machine);
    let mut bytes = file(machine, &attrs, &data);
    bytes.truncate(104 + 2 * 128 + data.len());
    bytes[48..56].fill(0);
    assert_eq!(read_with(&bytes, &context(NAME, false)).error.unwrap().finding().code, codes::TRUNCATED);
    let kept = read_with(&bytes, &context(NAME, true));
    assert_eq!(kept.lines[4], "300 cpu0 tracepoint:300 {}");
    assert!(kept.contexts[4].ends_with("74656100}"), "{kept:?}");
}

#[test]
fn a_cut_keeps_the_records_before_it() {
    let machine = MACHINES[3];
    let (attrs, data) = shop(machine);
    let whole = file(machine, &attrs, &data);
    let cuts = cut_and_flip(NAME, &whole);
    assert!(cuts.iter().all(|kept| kept.error.is_some() || !kept.findings.is_empty()));
    assert_eq!(cuts[whole.len() - 1].lines, LINES);
    for data in [compressed(machine, kind::COMPRESSED, &data), data] {
        let cuts = cut_and_flip(NAME, &pipe(machine, &attrs, &data));
        assert!(cuts.iter().map(|kept| kept.events().len()).is_sorted());
        assert!(cuts.last().unwrap().findings.contains(&codes::TRUNCATED));
    }
}

#[test]
fn limits_refuse_metadata_and_bombs() {
    let machine = MACHINES[0];
    let (attrs, data) = shop(machine);
    let bytes = pipe(machine, &attrs, &compressed(machine, kind::COMPRESSED, &data));
    for (limit, value) in [("metadata-size", 2500), ("unpacked-size", 100), ("streams", 1), ("classes", 2)] {
        let mut context = context(NAME, true);
        context.limits.set(limit, value).unwrap();
        assert_eq!(
            read_with(&bytes, &context).error.map(|error| error.kind()),
            Some(ErrorKind::Limit),
            "{limit}"
        );
    }
}

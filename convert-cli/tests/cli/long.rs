//! Traces of many batches: threads, the sort, and the index for time windows.

use std::{path::Path, sync::Arc};

use tracebridge::{
    Batch, Comparison, Filter, Graph, Head, ReadContext, Reader, Recording, Result, Source, Target, model::*,
    values::PutValues,
};

use crate::{
    random::{Dice, for_seeds},
    support::{Sandbox, testdata, tree},
};

const CARRIERS: [&str; 4] = ["ctrace", "cdt", "heph", "ctf"];

/// Three streams with packets and losses, one of them slow. Classes come as it goes on, and it is
/// given in batches of any size. Time falls once, if `falls_at` says where.
struct Long {
    dice: Dice,
    schema: Arc<Schema>,
    next: u64,
    events: u64,
    falls_at: Option<u64>,
}

impl Long {
    fn reader(seed: u64, events: u64, falls_at: Option<u64>) -> Reader {
        let mut schema = Schema::default();
        schema.add_trace(Trace::default());
        let clock = schema.add_clock(Clock::new("ticks", Some(1000)));
        ["a", "b", "slow"].into_iter().for_each(|name| _ = schema.add_stream(Stream::new(name, Some(clock))));
        Reader::from_source(
            "long",
            Self { dice: Dice(seed), schema: Arc::new(schema), next: 0, events, falls_at },
        )
    }

    fn add_event(&mut self, number: u64, batch: &mut Batch) {
        let stream = StreamId(if number.is_multiple_of(997) { 2 } else { number as u32 % 2 });
        let time = if self.falls_at == Some(number) { 5 } else { 10 * number };
        let mark = |kind| {
            let mut mark = Mark::new(kind, Some(stream));
            mark.time = Some(time);
            mark
        };
        if number % 5001 < 2 && (stream.0 < 2 || number == 0) {
            batch.push_mark(mark(MarkKind::Boundary));
        }
        if number % 30_011 == 7 {
            batch.push_mark(mark(MarkKind::LostEvents));
        }
        let class = ClassId((number / 20_000) as u32);
        if class.index() == self.schema.classes().len() {
            let fields =
                vec![Field::new("n", Type::unsigned(64)), Field::new("few", Type::list(Type::unsigned(8)))];
            Arc::make_mut(&mut self.schema).add_class(Class::new(format!("e{}", class.0), fields));
        }
        [number, number % 3]
            .into_iter()
            .chain(0..number % 3)
            .for_each(|word| batch.values_mut().put_word(word));
        batch.commit(Head::new(class, stream, Some(time)));
    }
}

impl Source for Long {
    fn schema(&self) -> &Arc<Schema> {
        &self.schema
    }

    fn read(&mut self, batch: &mut Batch) -> Result<bool> {
        batch.clear();
        let end = self.events.min(self.next + 1 + self.dice.below(9000) as u64);
        (self.next..end).for_each(|number| self.add_event(number, batch));
        self.next = end;
        batch.set_schema(&self.schema);
        Ok(!batch.is_empty())
    }
}

fn write(reader: Reader, path: &Path, format: &str, threads: usize, temp_dir: &Path) {
    let mut target = Target::new(&tracebridge::registry(), path, Some(format)).unwrap();
    target.context.threads = threads;
    target.context.temp_dir = temp_dir.to_owned();
    target.sync = false;
    Graph::new(reader).to(target).run().unwrap();
}

fn open(path: &Path, threads: usize) -> (Reader, ReadContext) {
    let mut context = ReadContext::default();
    context.threads = threads;
    (Reader::open(&tracebridge::registry(), path, &context).unwrap(), context)
}

#[test]
fn bytes_depend_neither_on_threads_nor_on_batches() {
    for_seeds(2, |dice| {
        let sandbox = Sandbox::new();
        let events = 20_000 + dice.below(20_000) as u64;
        let falls_at = Some(dice.below(events as usize) as u64);
        for format in CARRIERS {
            let results = [1, 2 + dice.below(6), 8].map(|threads| {
                let folder = sandbox.path(format!("{format}-{threads}"));
                write(
                    Long::reader(dice.next(), events, falls_at),
                    &folder.join("there"),
                    format,
                    threads,
                    &folder,
                );
                let back = open(&folder.join("there"), threads).0;
                write(back, &folder.join("back"), "jsonl", threads, &folder);
                tree(&folder)
            });
            assert!(results[0] == results[1] && results[0] == results[2], "{format}");
            let mut back = open(&sandbox.path(format!("{format}-8/back")), 1).0;
            assert!(
                Comparison::default().run(&mut back, &mut Long::reader(0, events, falls_at)).unwrap().equal
            );
        }
    });
}

#[test]
fn a_trace_in_order_is_not_sorted() {
    let sandbox = Sandbox::new();
    write(Long::reader(1, 150_000, None), &sandbox.path("out"), "ctf", 2, &sandbox.path("absent"));
    assert_eq!(tracebridge::info(sandbox.path("out")).unwrap().events, 150_000);
}

#[test]
fn a_window_skips_most_of_a_converted_file_and_misses_nothing() {
    let sandbox = Sandbox::new();
    let windowed = |reader: Reader, cycles: &std::ops::RangeInclusive<u64>| {
        let mut filter = Filter::default();
        filter.cycles = Some(cycles.clone());
        Recording::of(&mut reader.filter(&filter, &Default::default()).unwrap()).unwrap()
    };
    for (format, falls_at) in CARRIERS.map(|format| (format, None)).into_iter().chain([("ctf", Some(50_000))])
    {
        let path = sandbox.path(format!("{format}-{}", falls_at.is_some()));
        write(Long::reader(1, 120_000, falls_at), &path, format, 2, &sandbox.path(""));
        for cycles in [0..=9, 163_000..=165_000, 997_000..=997_000, 1_190_000..=u64::MAX] {
            let (reader, _) = open(&path, 2);
            let wanted = windowed(Long::reader(1, 120_000, falls_at), &cycles);
            assert!(
                wanted.batch().events().next().is_some() && windowed(reader, &cycles) == wanted,
                "{format} {cycles:?}"
            );
        }
    }
    // Damage outside the window goes unnoticed only if that part is not read.
    for file in ["ctrace-false", "cdt-false", "heph-false", "ctf-false/stream_0"] {
        let mut bytes = sandbox.read(file);
        let middle = bytes.len() / 2;
        bytes[middle..middle + 200].iter_mut().for_each(|byte| *byte ^= 0x55);
        sandbox.write(file, bytes);
        let input = file.trim_end_matches("/stream_0");
        sandbox.run(&["info", input]).expect(1);
        assert_eq!(
            sandbox.json(&["info", "--json", input, "--cycles", "1100000-1100990"])["events"],
            100,
            "{file}"
        );
    }
}

#[test]
fn the_frozen_index_gives_the_same_window() {
    let (sandbox, input) = (Sandbox::new(), testdata("frozen/version-1-index/counting.ctrace"));
    let window = sandbox.run(&["cat", "--format", "jsonl", &input, "--cycles", "20000-20002"]).expect(0);
    assert_eq!(window.numbers("n"), [20_000, 20_001, 20_002].map(|time| time % 7));
    assert_eq!(sandbox.json(&["info", "--json", &input])["events"], 40_000);
}

#[test]
fn damage_among_heph_chunks_costs_only_its_own_event() {
    let sandbox = Sandbox::new();
    sandbox.preset("actors", 30_000, "a.heph");
    let mut bytes = sandbox.read("a.heph");
    let middle = bytes.len() / 2;
    let packet = middle + bytes[middle..].windows(4).position(|it| it == b"\xc1\xfc\x1f\xb7").unwrap();
    // The first letter of its description.
    bytes[packet + 42] = 0xff;
    sandbox.write("a.heph", bytes);
    for threads in ["1", "8"] {
        let outcome = sandbox.run(&["info", "--json", "a.heph", "--salvage", "--threads", threads]).expect(3);
        assert_eq!(outcome.says(&format!("byte {packet}:")).json()["events"], 29_999);
    }
}

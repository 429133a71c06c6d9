//! Time and allocations for each event on the hot paths, on one thread:
//! `cargo bench --bench hot_paths [-- NAME]`
//!
//! Each path runs on a trace and on one three times as long. The difference is the steady state,
//! without the cost of starting.

use std::{alloc::System, path::Path, time::Instant};

use stats_alloc::{INSTRUMENTED_SYSTEM, Region, StatsAlloc};
use tracebridge::{Batch, Digester, Filter, Graph, Order, ReadContext, Reader, Result, Source, Target};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const SIZES: [u64; 2] = [100_000, 300_000];
/// A batch or a packet may allocate. At this rate, an event cannot.
const MOST_ALLOCATIONS: f64 = 0.05;
const STORED: [&str; 4] = ["heph", "ctrace", "cdt", "jsonl"];

fn open(path: &Path) -> Result<Reader> {
    let mut context = ReadContext::default();
    context.threads = 1;
    Reader::open(&tracebridge::registry(), path, &context)
}

fn write(reader: Reader, path: &Path, format: &str, plain: bool) -> Result<()> {
    let mut target = Target::new(&tracebridge::registry(), path, Some(format))?;
    (target.plain, target.force, target.sync) = (plain, true, false);
    Graph::new(reader).to(target).run().map(drop)
}

fn drain(mut reader: Reader, order: Order, mut take: impl FnMut(&Batch)) -> Result<()> {
    let mut batch = Batch::default();
    reader.set_order(order);
    while reader.read(&mut batch)? {
        take(&batch);
    }
    Ok(())
}

/// Runs the path called `name` on the traces in `folder`.
fn run(name: &str, folder: &Path) -> Result<()> {
    let ctf = || open(&folder.join("ctf"));
    match name.split_once(' ').unwrap_or((name, "")) {
        ("decode", _) => drain(ctf()?, Order::PerStream, |_| {}),
        ("merge", _) => drain(ctf()?, Order::Trace, |_| {}),
        ("digest", _) => {
            let mut digester = Digester::default();
            drain(ctf()?, Order::Trace, |batch| digester.add(batch))
        }
        ("where", _) => {
            let mut filter = Filter::default();
            filter.conditions.push("prev_tid > 100".parse()?);
            drain(ctf()?.filter(&filter, &Default::default())?, Order::PerStream, |_| {})
        }
        ("to", format) => write(ctf()?, &folder.join(format!("to-{format}")), format, false),
        (_, format) => drain(open(&folder.join(format))?, Order::Trace, |_| {}),
    }
}

fn main() -> Result<()> {
    let only = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    let work = tempfile::tempdir()?;
    let folders = SIZES.map(|events| work.path().join(events.to_string()));
    for (events, folder) in SIZES.into_iter().zip(&folders) {
        let mut generate = std::process::Command::new(env!("CARGO_BIN_EXE_tracebridge"));
        generate.args([
            "generate",
            "--quiet",
            "--preset",
            "kernel",
            "--to",
            "ctf",
            "--events",
            &events.to_string(),
        ]);
        assert!(generate.arg("-o").arg(folder.join("ctf")).status()?.success());
        STORED
            .iter()
            .try_for_each(|format| write(open(&folder.join("ctf"))?, &folder.join(format), format, false))?;
    }
    let written =
        ["ctf", "ctf2", "text", "log", "perfetto"].iter().chain(&STORED).map(|format| format!("to {format}"));
    let read = STORED.iter().map(|format| format!("from {format}"));
    let names =
        ["decode", "merge", "where", "digest"].map(String::from).into_iter().chain(written).chain(read);
    let mut allocating = Vec::new();
    println!("{:<14} {:>10} {:>18}", "path", "ns/event", "allocations/event");
    for name in names.filter(|name| name.contains(&only)) {
        let measure = |folder: &Path| -> Result<[f64; 2]> {
            let (region, started) = (Region::new(ALLOCATOR), Instant::now());
            run(&name, folder)?;
            Ok([
                started.elapsed().as_nanos() as f64,
                (region.change().allocations + region.change().reallocations) as f64,
            ])
        };
        let (short, long) = (measure(&folders[0])?, measure(&folders[1])?);
        let [nanos, allocations] =
            [0, 1].map(|figure| (long[figure] - short[figure]) / (SIZES[1] - SIZES[0]) as f64);
        println!("{name:<14} {nanos:>10.1} {allocations:>18.4}");
        allocating.extend((allocations > MOST_ALLOCATIONS).then_some(name));
    }
    assert!(allocating.is_empty(), "these allocate for each event: {allocating:?}");
    Ok(())
}

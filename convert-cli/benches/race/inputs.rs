//! Lays out the inputs that `generate` cannot write.
//!
//! They are streamed to disk, because a child's peak memory starts at that of its parent.

use std::{
    fs::File,
    io::{BufWriter, Result, Write},
    path::Path,
};

/// Writes a trace of at least so many events.
pub type LayOut = fn(&mut dyn Write, u64) -> Result<()>;

const CPUS: u64 = 4;

pub fn write(path: &Path, lay_out: LayOut, events: u64) -> Result<()> {
    let mut out = BufWriter::new(File::create(path)?);
    lay_out(&mut out, events)?;
    out.flush()
}

/// The thread of the event with this number.
fn thread(event: u64) -> u64 {
    1000 + event % 97
}

/// Its time as the kernel prints it. There is an event in each microsecond.
fn seconds(event: u64) -> String {
    format!("{}.{:06}", 1 + event / 1_000_000, event % 1_000_000)
}

/// Little-endian `numbers`, of `size` bytes each.
fn ints(size: usize, numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes().into_iter().take(size)).collect()
}

/// `text` after its length in 8 bytes.
fn sized(text: &str) -> Vec<u8> {
    [&ints(8, &[text.len() as u64]), text.as_bytes()].concat()
}

pub fn jsonl(out: &mut dyn Write, events: u64) -> Result<()> {
    (0..events).try_for_each(|event| {
        writeln!(out, r#"{{"time":{event},"name":"read","tid":{},"path":"/srv/{event}"}}"#, thread(event))
    })
}

pub fn dmesg(out: &mut dyn Write, events: u64) -> Result<()> {
    (0..events).try_for_each(|event| writeln!(out, "[{:>12}] usb 1-1: new device {event}", seconds(event)))
}

pub fn ftrace(out: &mut dyn Write, events: u64) -> Result<()> {
    writeln!(out, "# tracer: nop\n#")?;
    for event in 0..events {
        let previous = thread(event);
        write!(out, "{:>16}-{previous:<7} [{:03}] d..2. {:>12}: ", "shop", event % CPUS, seconds(event))?;
        write!(out, "sched_switch: prev_comm=shop prev_pid={previous} prev_prio=120 prev_state=S ==> ")?;
        writeln!(out, "next_comm=shop next_pid={} next_prio=120", thread(event + CPUS))?;
    }
    Ok(())
}

const SWITCH_FORMAT: &str = "name: sched_switch\nID: 300\nformat:
\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;
\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;
\tfield:char prev_comm[16];\toffset:8;\tsize:16;\tsigned:0;
\tfield:pid_t prev_pid;\toffset:24;\tsize:4;\tsigned:1;
\tfield:int prev_prio;\toffset:28;\tsize:4;\tsigned:1;
\tfield:long prev_state;\toffset:32;\tsize:8;\tsigned:1;
\tfield:char next_comm[16];\toffset:40;\tsize:16;\tsigned:0;
\tfield:pid_t next_pid;\toffset:56;\tsize:4;\tsigned:1;
\tfield:int next_prio;\toffset:60;\tsize:4;\tsigned:1;
\nprint fmt: \"\"\n";

/// Version 6, with full pages of `sched_switch`.
pub fn tracedat(out: &mut dyn Write, events: u64) -> Result<()> {
    const PAGE: u64 = 4096;
    const RECORDS_PER_PAGE: u64 = 60;
    const COMM: &[u8; 16] = b"shop\0\0\0\0\0\0\0\0\0\0\0\0";
    let pages = events.div_ceil(CPUS * RECORDS_PER_PAGE);
    let head: [&[u8]; 13] = [
        b"\x17\x08\x44tracing6\0\0\x08",
        &ints(4, &[PAGE]),
        b"header_page\0",
        &sized("\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"),
        b"header_event\0",
        &sized(""),
        // None of the tracer's own events, and one system with one event.
        &ints(4, &[0, 1]),
        b"sched\0\x01\0\0\0",
        &sized(SWITCH_FORMAT),
        // No symbols, `printk` formats or names of tasks.
        &[0; 16],
        &ints(4, &[CPUS]),
        b"flyrecord\0",
        &(0..CPUS).flat_map(|cpu| ints(8, &[PAGE + cpu * pages * PAGE, pages * PAGE])).collect::<Vec<_>>(),
    ];
    let mut head = head.concat();
    head.resize(PAGE as usize, 0);
    out.write_all(&head)?;
    for cpu in 0..CPUS {
        for page in 0..pages {
            let first = page * RECORDS_PER_PAGE * CPUS + cpu;
            out.write_all(&ints(8, &[1000 * first, PAGE - 16]))?;
            for event in (0..RECORDS_PER_PAGE).map(|record| first + record * CPUS) {
                // The time since the last record, and the size in words.
                let header = (1000 * CPUS) << 5 | 16;
                out.write_all(&ints(4, &[header, 300, thread(event)]))?;
                out.write_all(COMM)?;
                out.write_all(&ints(4, &[thread(event), 120, 1, 0]))?;
                out.write_all(COMM)?;
                out.write_all(&ints(4, &[thread(event + CPUS), 120]))?;
            }
        }
    }
    Ok(())
}

/// Samples of `cpu-clock`. As perf does, each round has the buffer of each CPU in turn.
pub fn perf(out: &mut dyn Write, events: u64) -> Result<()> {
    const HEADER_SIZE: u64 = 104;
    const ATTR_SIZE: u64 = 64 + 16;
    const SAMPLE_SIZE: u64 = 40;
    const SAMPLES_PER_ROUND: u64 = 1000;
    const IP_TID_TIME_CPU: u64 = 0b1000_0111;
    const SAMPLE: u64 = 9 | 2 << 32 | SAMPLE_SIZE << 48;
    const FINISHED_ROUND: u64 = 68 | 8 << 48;
    let rounds = events.div_ceil(SAMPLES_PER_ROUND);
    let data_size = rounds * (SAMPLES_PER_ROUND * SAMPLE_SIZE + 8);
    out.write_all(b"PERFILE2")?;
    out.write_all(&ints(8, &[HEADER_SIZE, ATTR_SIZE, HEADER_SIZE, ATTR_SIZE]))?;
    // The data's place, and then no event types and no features.
    out.write_all(&ints(8, &[HEADER_SIZE + ATTR_SIZE, data_size, 0, 0, 0, 0, 0, 0]))?;
    // A software counter with a period of 1,000, and no ids.
    out.write_all(&ints(4, &[1, 64]))?;
    out.write_all(&ints(8, &[0, 1000, IP_TID_TIME_CPU, 0, 0, 0, 0, 0, 0]))?;
    for first in (0..rounds).map(|round| round * SAMPLES_PER_ROUND) {
        for cpu in 0..CPUS {
            for event in (first + cpu..first + SAMPLES_PER_ROUND).step_by(CPUS as usize) {
                let address = 0x40_0000 + event % 4093;
                let pid_and_tid = 1000 | thread(event) << 32;
                out.write_all(&ints(8, &[SAMPLE, address, pid_and_tid, 1000 * (event + 1), cpu]))?;
            }
        }
        out.write_all(&ints(8, &[FINISHED_ROUND]))?;
    }
    Ok(())
}

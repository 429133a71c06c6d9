//! The Linux kernel's own traces, as recorded: trace.dat, perf.data and ftrace text.

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
};

use serde_json::{Value, json};

use crate::support::{Sandbox, testdata};

fn events(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    sandbox.run(&[&["cat", "--format", "jsonl"], arguments].concat()).expect(0).lines()
}

fn count(events: &[Value], name: &str) -> usize {
    events.iter().filter(|event| event["name"] == name).count()
}

#[test]
fn the_text_and_the_trace_dat_of_one_buffer_have_the_same_scheduler_events() {
    let sandbox = Sandbox::new();
    let scheduler = |file| {
        let mut events = events(&sandbox, &[&testdata(file), "--name", "sched_*"]);
        events.sort_by_key(|event| event["context"]["cpu_id"].as_i64());
        events
    };
    let binary = scheduler("tracedat/sched-v7-zstd.dat");
    assert_eq!(count(&binary, "sched_switch"), 270);
    for file in [
        "ftrace/sched.ftrace.zst",
        "ftrace/sched-latency-format.ftrace.zst",
        "ftrace/report-sched.ftrace.zst",
    ] {
        let text = scheduler(file);
        assert_eq!(text.len(), binary.len(), "{file}");
        for (printed, recorded) in text.iter().zip(&binary) {
            let mut fields = recorded["fields"].clone();
            // `trace-cmd report` does not show that a task was preempted.
            if file.contains("report") && fields["prev_state"] == 256 {
                fields["prev_state"] = json!(0);
            }
            assert_eq!((&printed["name"], &printed["fields"]), (&recorded["name"], &fields), "{file}");
            for key in ["cpu_id", "tid"] {
                assert_eq!(printed["context"][key], recorded["context"][key], "{file}");
            }
            // The latency format counts from the buffer's start. The others round to microseconds.
            let apart = printed["ns"].as_i64().unwrap() - recorded["ns"].as_i64().unwrap();
            assert!(file.contains("latency") || apart.abs() <= 500, "{file}: {printed}");
        }
    }
}

#[test]
fn recordings_have_the_events_that_their_own_tools_print() {
    let sandbox = Sandbox::new();
    let cases = [
        ("tracedat/record-mono-v7-zlib.dat", 824),
        ("tracedat/instances-date-v6.dat.zst", 271),
        ("tracedat/i686-lost-v7-zstd.dat", 3596),
        ("perf/group-read.data", 53),
        ("perf/pipe-mixed.data.zst", 429),
        ("perf/pipe-zstd.data", 283),
        ("perf/threads-directory.data", 132),
        ("ftrace/markers.ftrace", 199),
    ];
    for (file, wanted) in cases {
        let all = events(&sandbox, &[&testdata(file)]);
        let printed = all.iter().filter(|event| !event["name"].as_str().unwrap().starts_with("perf_"));
        assert_eq!(printed.count(), wanted, "{file}");
        assert!(all.iter().map(|event| event["ns"].as_i64().unwrap()).is_sorted(), "{file}");
    }
    let dated = events(&sandbox, &[&testdata("tracedat/instances-date-v6.dat.zst")]);
    assert_eq!(dated[0]["ns"], 1_798_216_080_780_005_896_i64);
}

#[test]
fn each_comes_back_equal_from_every_format() {
    let sandbox = Sandbox::new();
    for file in ["tracedat/markers-v7-plain.dat.zst", "perf/switches-monotonic.data", "ftrace/markers.ftrace"]
    {
        for format in ["ctf", "ctf2", "ctrace", "cdt", "heph", "jsonl", "parquet"] {
            sandbox.ok(&["convert", &testdata(file), "-o", format, "--to", format, "--force"]);
            sandbox.ok(&["diff", &testdata(file), format]);
        }
    }
}

#[test]
fn markers_and_system_calls_overlap_and_still_become_spans() {
    let sandbox = Sandbox::new();
    let bodies = [
        "sys_write(fd: 3)",
        "sys_enter: NR 1 (3)",
        "tracing_mark_write: B|7|pay",
        "sys_write -> 0x8",
        "sys_exit: NR 1 = 8",
        "sys_enter: NR 1 (3)",
        "tracing_mark_write: E|7",
        "sys_exit: NR 1 = 4",
    ];
    let line = |(time, body)| format!("shop-7 [000] ..... {time}.000000: {body}\n");
    sandbox.write("trace", (0..).zip(bodies).map(line).collect::<String>());
    let outcome = sandbox.run(&["cat", "trace", "--spans", "--format", "jsonl"]).expect(0);
    let seconds = |time: &Value| time.as_u64().unwrap() / 1_000_000_000;
    let span =
        |event: &Value| format!("{} {}..{}", event["name"], seconds(&event["time"]), seconds(&event["end"]));
    let spans: Vec<_> = outcome.lines().iter().map(span).collect();
    assert_eq!(spans, [r#""write" 0..3"#, r#""syscall 1" 1..4"#, r#""pay" 2..6"#, r#""syscall 1" 5..7"#]);
    assert_eq!(outcome.stderr, "");

    let hidden = sandbox.ok(&["cat", "trace", "--spans", "--anonymize"]);
    assert!(!hidden.contains("pay") && !hidden.contains("shop"), "{hidden}");
}

#[test]
fn a_raw_system_call_is_not_ended_by_the_exit_of_another() {
    let sandbox = Sandbox::new();
    let bodies = [
        "sys_enter: NR 230 (0)",
        "sys_exit: NR 1 = 8",
        "sys_enter: NR 15 (0)",
        "sys_exit: NR -1 = 0",
        "sys_enter: NR 1 (3)",
        "sys_exit: NR 1 = 4",
    ];
    let line = |(time, body)| format!("shop-7 [000] ..... {time}.000000: {body}\n");
    sandbox.write("trace", (0..).zip(bodies).map(line).collect::<String>());
    let text = sandbox.ok(&["cat", "trace", "--spans"]);
    let unfinished =
        |name: &str| text.lines().find(|line| line.contains(name)).unwrap().contains("unfinished");
    assert_eq!(["syscall 230:", "syscall 15:", "syscall 1:"].map(unfinished), [true, false, false], "{text}");
    assert_eq!(text.matches(" sys_exit:").count(), 1, "{text}");
}

#[test]
fn an_anonymous_copy_keeps_only_what_tells_how_to_read_it() {
    let sandbox = Sandbox::new();
    let cases = [
        ("tracedat/sched-v7-zstd.dat", r#""kernel_release":"6.12.x""#),
        ("perf/switches-monotonic.data", r#""kernel_release":"6.12.x""#),
        ("ftrace/sched.ftrace.zst", r#""release":"4.14.x""#),
    ];
    for (file, release) in cases {
        sandbox.ok(&["convert", &testdata(file), "--anonymize", "-o", "safe.jsonl", "--force"]);
        let info = sandbox.json(&["info", "safe.jsonl", "--json"]).to_string();
        assert!(info.contains(release) && info.contains(r#""domain":"kernel""#), "{info}");
        assert!(!info.contains("demo") && !info.contains("deb13") && !info.contains("6.12.117"), "{info}");
    }
    let file = testdata("tracedat/syscalls-block-v6.dat.zst");
    sandbox.ok(&["convert", &file, "--anonymize", "-o", "calls.jsonl"]);
    let writes = |file| count(&events(&sandbox, &[file, "--spans"]), "write");
    assert!(writes(&file) > 0);
    assert_eq!(writes("calls.jsonl"), writes(&file));
}

#[test]
fn recordings_that_were_joined_are_not_taken_for_one() {
    let sandbox = Sandbox::new();
    let read = |file| std::fs::read(testdata(file)).unwrap();
    for file in ["tracedat/sched-v7-zstd.dat", "perf/group-read.data"] {
        sandbox.write("twice", read(file).repeat(2));
        let place = format!("byte {}: a second recording", read(file).len());
        sandbox.run(&["cat", "twice"]).expect(1).says(&place);
        assert_eq!(
            sandbox.run(&["cat", "twice", "--salvage"]).expect(3).text(),
            sandbox.ok(&["cat", &testdata(file)])
        );
    }
    let text = "# tracer: nop\nshop-7 [000] 1.000000: a: n=1\nshop-7 [000] 2.000000: a: n=2\n";
    sandbox.write("twice", text.repeat(2));
    sandbox.run(&["cat", "twice"]).expect(0).says("line 5").says("goes back");
}

#[test]
fn system_calls_have_their_names_where_the_machine_is_known() {
    let spans = events(&Sandbox::new(), &[&testdata("tracedat/syscalls-block-v6.dat.zst"), "--spans"]);
    assert_eq!(count(&spans, "sys_enter"), 0);
    let raw_writes: Vec<_> =
        spans.iter().filter(|span| span["fields"]["id"] == 1 && span["end"].is_u64()).collect();
    assert_eq!(raw_writes.len(), 21);
    assert!(raw_writes.iter().all(|span| span["name"] == "write"));
}

#[test]
fn a_recording_on_the_monotonic_clock_takes_its_date_from_another() {
    let sandbox = Sandbox::new();
    let lttng = testdata("ctf/lttng-compact-gaps");
    let first = &events(&sandbox, &[&lttng])[0];
    let raw = first["time"].as_u64().unwrap() + 1;
    sandbox.write(
        "trace",
        format!("shop-7 [000] {}.{:09}: sale: n=1\n", raw / 1_000_000_000, raw % 1_000_000_000),
    );
    sandbox.run(&["cat", "trace", &lttng]).expect(1).says("--align").says("-I trace-clock=mono");
    sandbox.run(&["cat", "trace", &lttng, "-I", "trace-clock=boot"]).expect(1).says("--align");
    for inputs in [["trace", &lttng], [&lttng, "trace"]] {
        let merged = events(&sandbox, &[inputs[0], inputs[1], "-I", "trace-clock=mono"]);
        assert_eq!(merged[1]["name"], "sale");
        assert_eq!(merged[1]["ns"], first["ns"].as_u64().unwrap() + 1);
    }

    // These two are of one machine. The LTTng trace is of another, whose clock started at another time.
    let undated = testdata("tracedat/record-mono-v7-zlib.dat");
    let merged = events(&sandbox, &[&undated, &testdata("perf/switches-monotonic.data")]);
    assert!(merged.iter().all(|event| event["ns"].as_u64() > Some(1 << 60)));
    sandbox.run(&["cat", &undated, &lttng]).expect(1).says("--align").says("different hosts");

    // The text names no host, so both offer it a date.
    let perf = testdata("perf/switches-monotonic.data");
    for [one, other] in [[&perf, &lttng], [&lttng, &perf]] {
        sandbox.run(&["cat", "trace", one, other, "-I", "trace-clock=mono"]).expect(1).says("s apart");
    }
}

#[test]
fn times_that_count_from_the_start_of_the_buffer_are_on_no_named_clock() {
    let sandbox = Sandbox::new();
    let cases = [
        ("    shop-205       3d..2. 2197715us#: sale: n=1", 2),
        ("    shop-205       3d..2. 2197715us : sale: n=1", 2),
        ("       25 us |   1)   0.500 us    |  sale();", 2),
        ("    shop-205       3d..2. 152.572262: sale: took=3us", 0),
        ("  152.572262 |   1)   0.500 us    |  sale();", 0),
    ];
    for (line, status) in cases {
        sandbox.write("trace", format!("# tracer: nop\n{line}\n"));
        sandbox.ok(&["cat", "trace"]);
        sandbox.run(&["cat", "trace", "-I", "trace-clock=mono"]).expect(status);
    }
}

/// Copies the recording of `perf record --threads` to `folder`.
pub fn copy_threads(sandbox: &Sandbox, folder: &str) {
    for name in ["data", "data.0", "data.1"] {
        let bytes = std::fs::read(testdata(&format!("perf/threads-directory.data/{name}"))).unwrap();
        sandbox.write(&format!("{folder}/{name}"), bytes);
    }
}

#[test]
fn a_folder_of_perf_is_found_below_another_and_has_to_be_whole() {
    let sandbox = Sandbox::new();
    copy_threads(&sandbox, "runs/one");
    assert_eq!(count(&events(&sandbox, &["runs"]), "sched:sched_switch"), 132);
    sandbox.run(&["cat", "runs/one/data"]).expect(1).says("name the folder");
    std::fs::remove_file(sandbox.path("runs/one/data.0")).unwrap();
    sandbox.run(&["cat", "runs/one"]).expect(1).says("`data.0` is missing").says("--salvage");
    let kept = sandbox.run(&["cat", "runs/one", "--salvage", "--format", "jsonl"]).expect(3).lines();
    assert_eq!(count(&kept, "sched:sched_switch"), 55);
}

#[test]
fn a_line_of_trace_pipe_is_shown_before_the_next_comes() {
    let sandbox = Sandbox::new();
    let mut child =
        sandbox.command(&["cat", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    for number in 1..=2 {
        writeln!(input, "shop-7 [000] ..... {number}.000000: tracing_mark_write: sale {number}").unwrap();
        assert!(output.next().unwrap().unwrap().contains(&format!("sale {number}")));
    }
    drop(input);
    assert!(child.wait().unwrap().success());
}

/// `trace_pipe` says that it is an empty file, and gives each line once. A file of `/proc` is of that kind.
#[cfg(target_os = "linux")]
#[test]
fn a_file_that_the_kernel_makes_up_is_read_as_a_pipe() {
    let named = std::thread::Builder::new().name("a-1 [0] 5: b".to_owned());
    let follow = || {
        let own = std::fs::canonicalize("/proc/thread-self/comm").unwrap();
        events(&Sandbox::new(), &[own.to_str().unwrap(), "--follow"])
    };
    let shown = named.spawn(follow).unwrap().join().unwrap();
    assert_eq!((shown.len(), &shown[0]["ns"]), (1, &json!(5)));
}

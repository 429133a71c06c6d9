//! Threads and spans in every output, also after filters and edits.

use serde_json::{Value, json};

use crate::{
    random::for_seeds,
    support::{Sandbox, testdata},
};

fn events(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    sandbox.run(&[&["cat", "--format", "jsonl"], arguments].concat()).expect(0).lines()
}

/// A sandbox with the trace `t.jsonl`. Each event is its time, name, CPU and payload.
fn with_trace(events: &[(u64, &str, u32, Value)]) -> Sandbox {
    let sandbox = Sandbox::new();
    let line = |(time, name, cpu, fields): &(u64, &str, u32, Value)| {
        json!({"time": time, "name": name, "context": {"cpu_id": cpu}, "fields": fields}).to_string() + "\n"
    };
    sandbox.write("t.jsonl", events.iter().map(line).collect::<String>());
    sandbox
}

fn switch(from: u32, to: u32) -> Value {
    json!({"prev_comm": format!("t{from}"), "prev_tid": from, "next_comm": format!("secret{to}"), "next_tid": to})
}

/// The thread 7 reads from 2 to 30, on two CPUs. The thread 8 has a third one from 3 on.
fn kernel() -> Sandbox {
    with_trace(&[
        (1, "sched_switch", 0, switch(0, 7)),
        (2, "syscall_entry_read", 0, json!({"fd": 3})),
        (3, "sched_switch", 2, switch(0, 8)),
        (4, "sched_switch", 0, switch(7, 9)),
        (10, "syscall_entry_read", 0, json!({"fd": 4})),
        (11, "syscall_exit_read", 0, json!({"ret": -1})),
        (20, "sched_switch", 1, switch(0, 7)),
        (30, "syscall_exit_read", 1, json!({"ret": 5})),
    ])
}

/// The slices of a timeline, each as its name, start and length in nanoseconds.
fn slices(sandbox: &Sandbox, file: &str) -> Vec<(String, u64, Option<u64>)> {
    let file: Value = serde_json::from_slice(&sandbox.read(file)).unwrap();
    let start: u64 = file["otherData"]["start_ns"].as_str().unwrap().parse().unwrap();
    let nanos = |micros: &Value| micros.as_f64().map(|micros| (micros * 1000.0).round() as u64);
    let drawn =
        file["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X" || it["ph"] == "B");
    drawn
        .map(|it| {
            (it["name"].as_str().unwrap().to_owned(), start + nanos(&it["ts"]).unwrap(), nanos(&it["dur"]))
        })
        .collect()
}

#[test]
fn a_span_has_its_thread_its_end_and_its_exit() {
    let wanted = json!({
        "time": 2, "ns": 2, "end": 30, "stream": "", "name": "read",
        "context": {"cpu_id": 0, "pid": -1, "tid": 7, "comm": "secret7"}, "fields": {"fd": 3, "exit": {"ret": 5}},
    });
    let sandbox = kernel();
    for filter in [["--where", "exit.ret > 0"], ["--where", "ret > 0"], ["--where", "$duration > 9"]] {
        assert_eq!(
            events(&sandbox, &[&["t.jsonl", "--spans"], &filter[..]].concat()),
            std::slice::from_ref(&wanted)
        );
    }
    let exits = events(&sandbox, &["t.jsonl", "--tasks", "--name", "*exit*"]);
    assert_eq!(exits.iter().map(|exit| &exit["context"]["tid"]).collect::<Vec<_>>(), [9, 7]);
}

#[test]
fn a_timeline_is_understood_before_it_is_cut_and_other_outputs_are_not() {
    let sandbox = kernel();
    sandbox.ok(&["convert", "t.jsonl", "--name", "syscall*", "-o", "a.json", "-o", "a.jsonl"]);
    assert_eq!(slices(&sandbox, "a.json"), [("read".into(), 10, Some(1)), ("read".into(), 2, Some(28))]);
    assert_eq!(events(&sandbox, &["a.jsonl"]), events(&sandbox, &["t.jsonl", "--name", "syscall*"]));
    sandbox.ok(&["convert", "t.jsonl", "--cycles", "12-15", "-o", "b.json"]);
    let wanted =
        [("read".into(), 2, Some(28)), ("secret9".into(), 12, Some(3)), ("secret8".into(), 12, Some(3))];
    assert_eq!(slices(&sandbox, "b.json"), wanted);
    sandbox.ok(&["convert", "t.jsonl", "--where", "next_tid == 7", "-o", "c.json"]);
    assert_eq!(
        slices(&sandbox, "c.json"),
        [("secret7".into(), 1, Some(3)), ("secret7".into(), 20, Some(10))]
    );
    let both = ["convert", "t.jsonl", "--where", "context.tid == 7", "-o", "d.json", "-o", "d.csv"];
    sandbox.run(&both).expect(0).says("no field matches");
}

#[test]
fn what_an_edit_hides_is_not_copied_elsewhere() {
    let sandbox = kernel();
    let edits: [&[&str]; 4] =
        [&["--anonymize"], &["--redact", "next_comm"], &["--drop-field", "*comm"], &["--keep-field", "fd"]];
    for edit in edits {
        sandbox.ok(&[&["convert", "t.jsonl", "-o", "a.json", "--force"], edit].concat());
        assert!(!String::from_utf8(sandbox.read("a.json")).unwrap().contains("secret"), "{edit:?}");
    }
    let text =
        sandbox.ok(&["cat", "t.jsonl", "--spans", "--redact", "next_comm", "--drop-field", "fields.ret"]);
    assert!(!text.contains("secret") && !text.contains("ret = "), "{text}");
    let others =
        ["cat", "t.jsonl", "--tasks", "--where", "context.comm == 'secret9'", "--drop-field", "next_comm"];
    assert_eq!(sandbox.ok(&others).lines().count(), 2);
    let callbacks = testdata("boards/ros-callbacks");
    assert!(sandbox.ok(&["cat", &callbacks, "--spans", "--name", "Arm::on_tick()"]).lines().count() == 6);
    sandbox.ok(&["convert", &callbacks, "--spans", "-o", "stored.ctrace"]);
    for edit in [&["--anonymize"][..], &["--drop-field", "symbol"]] {
        for input in [&[&callbacks, "--spans"][..], &["stored.ctrace"]] {
            let text = sandbox.ok(&[&["cat", "--exclude", "*on_pose*"], input, edit].concat());
            assert_eq!((text.contains("on_tick"), text.matches("ros2:callback: ").count()), (false, 6));
        }
    }
}

#[test]
fn understanding_and_then_cutting_equals_cutting_the_understood_whole() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 1500, "k.ctf");
    sandbox.ok(&["convert", "k.ctf", "--spans", "-o", "whole.ctrace", "--verify"]);
    let whole = events(&sandbox, &["whole.ctrace"]);
    let time = |event: &Value| event["time"].as_u64().unwrap();
    assert!(whole.iter().filter(|event| event["end"].is_u64()).count() > 100);
    for_seeds(25, |dice| {
        let mut pick = || &whole[dice.next() as usize % whole.len()];
        let (one, other) = (time(pick()) + 1, time(pick()));
        let (first, last, names) =
            (one.min(other), one.max(other), [pick(), pick()].map(|it| it["name"].as_str().unwrap()));
        let window = format!("{first}-{last}");
        let is_named = dice.next() % 2 == 0;
        let by_name = if is_named { vec!["--name", names[0], "--name", names[1]] } else { Vec::new() };
        let passes = |event: &&Value| {
            let reaches_in = time(event) <= last && event["end"].as_u64().unwrap_or(time(event)) >= first;
            reaches_in && (!is_named || names.contains(&event["name"].as_str().unwrap()))
        };
        let wanted: Vec<_> = whole.iter().filter(passes).cloned().collect();
        for input in ["k.ctf", "whole.ctrace"] {
            assert!(
                events(&sandbox, &[&[input, "--spans", "--cycles", &window], &by_name[..]].concat())
                    == wanted,
                "{input} {window}"
            );
        }
    });
}

#[test]
fn spans_are_stored_in_every_format() {
    let sandbox = Sandbox::new();
    sandbox.preset("kernel", 300, "k.ctf");
    let wanted = events(&sandbox, &["k.ctf", "--spans"]);
    for output in ["o.ctf", "o.ctf2", "o.cdt", "o.heph", "o.jsonl", "o.parquet"] {
        sandbox.ok(&["convert", "k.ctf", "--spans", "-o", output, "--verify"]);
        assert!(events(&sandbox, &[output]) == wanted, "{output}");
    }
    // A profile goes by what the trace holds, whatever its format.
    sandbox.ok(&["convert", "k.ctf", "-o", "plain.heph"]);
    assert!(events(&sandbox, &["plain.heph", "--spans"]) == wanted);
}

#[test]
fn an_rtos_call_lasts_across_a_switch() {
    let waits =
        events(&Sandbox::new(), &[&testdata("boards/rtos-threads"), "--spans", "--name", "semaphore_take"]);
    let first = (&waits[0]["context"]["comm"], &waits[0]["time"], &waits[0]["end"]);
    assert_eq!((waits.len(), first), (10, (&json!("pump"), &json!(73_900), &json!(84_300))));
}

#[test]
fn a_users_profile_names_threads_and_spans() {
    let sandbox = with_trace(&[
        (1, "task_in", 0, json!({"tcb": 0, "label": "net"})),
        (2, "queue_named", 0, json!({"queue": 5, "label": "rx"})),
        (3, "wait_start", 0, json!({"queue": 5})),
        (9, "wait_stop", 0, json!({})),
    ]);
    sandbox.write("p.toml", std::fs::read(testdata("frozen/profile-1.toml")).unwrap());
    let span = &events(&sandbox, &["t.jsonl", "--profile", "p.toml"])[2];
    assert_eq!(
        (&span["name"], &span["end"], &span["context"]["comm"]),
        (&json!("wait on rx"), &json!(9), &json!("net"))
    );
    sandbox.ok(&["convert", "t.jsonl", "--profile", "p.toml", "-o", "stored.heph"]);
    sandbox.ok(&["convert", "stored.heph", "-o", "a.json"]);
    assert_eq!(slices(&sandbox, "a.json"), [("wait on rx".into(), 3, Some(6)), ("net".into(), 1, Some(8))]);
    let profile = String::from_utf8(sandbox.read("p.toml")).unwrap();
    let slips = [
        ("{queue|", "{qeue|", "no field of `wait_start` matches `qeue`"),
        ("queue_named", "queue_name", "no event name matches `queue_name`"),
        ("\"tcb\"", "\"label\"", "the field `label` is not an integer"),
    ];
    for (right, wrong, cause) in slips {
        sandbox.write("p.toml", profile.replace(right, wrong));
        sandbox.run(&["cat", "t.jsonl", "--profile", "p.toml"]).expect(0).says(cause);
    }
    sandbox.write("p.toml", profile.replace("bare_metal = true", ""));
    sandbox.write("bare.jsonl", r#"{"time":1,"name":"task_in","tcb":1}"#);
    sandbox.run(&["cat", "bare.jsonl", "--profile", "p.toml"]).expect(0).says("is on no known CPU");
    let cases = [
        ("", "has no version"),
        ("version = 2", "has version 2"),
        ("version = 1\n[facts]\nthred = 'x'", "line 3, column 1: unknown variant `thred`"),
        ("version = 1\n[[pair]]\nentry = 'a'\nexit = 'a'", "is malformed"),
        ("version = 1\n[[pair]]\nentry = 'a'\nexit = 'b'\nname = '{x|t}'", "not under `[names]`"),
        ("version = 1\n[[event]]\nname = 'a'\nis = 'wake'", "needs the fact `task`"),
    ];
    for (text, cause) in cases {
        sandbox.write("p.toml", text);
        sandbox.run(&["cat", "t.jsonl", "--profile", "p.toml"]).expect(2).says("p.toml").says(cause);
    }
    sandbox
        .write("p.toml", "version = 1\n[[event]]\nname = 'task_in'\nis = 'switch'\nfacts = { task = 'tbc' }");
    sandbox
        .run(&["cat", "t.jsonl", "--profile", "p.toml"])
        .expect(0)
        .says("no field of `task_in` matches `tbc`");
}

#[test]
fn a_thread_is_unknown_after_a_loss() {
    let sandbox = kernel();
    let mut lines: Vec<_> =
        String::from_utf8(sandbox.read("t.jsonl")).unwrap().lines().map(str::to_owned).collect();
    lines[3] = "{broken".to_owned();
    sandbox.write("t.jsonl", lines.join("\n"));
    let outcome =
        sandbox.run(&["cat", "t.jsonl", "--tasks", "--salvage", "--where", "fd == 4", "--format", "jsonl"]);
    assert_eq!(outcome.expect(3).lines()[0]["context"]["tid"], -1);
}

#[test]
fn one_trace_of_many_leaves_nothing_of_the_others() {
    let (sandbox, many) = (Sandbox::new(), testdata("ctf/lttng-per-pid"));
    let all = events(&sandbox, &[&many]);
    let label = all[0]["trace"].as_str().unwrap();
    let own = all.iter().filter(|event| event["trace"] == label).count();
    sandbox.ok(&["convert", &many, "--trace", label, "-o", "one.ctf", "--verify"]);
    assert_eq!(sandbox.ok(&["cat", "one.ctf"]), sandbox.ok(&["cat", &format!("{many}/{label}")]));
    let files = crate::support::tree(&sandbox.path("one.ctf"));
    assert!(own < all.len() && files.keys().filter(|name| name.ends_with("metadata")).count() == 1);
    sandbox.run(&["cat", &many, "--trace", "nothing"]).expect(0).says("no trace matches `nothing`");
}

#[test]
fn a_duration_counts_from_the_begin_or_the_first_event() {
    let sandbox = kernel();
    let times = |flags: &[&str]| {
        Vec::from_iter(
            events(&sandbox, &[&["t.jsonl"], flags].concat()).iter().map(|it| it["time"].as_u64().unwrap()),
        )
    };
    assert_eq!(times(&["--duration", "2ns"]), [1, 2, 3]);
    assert_eq!(times(&["--begin", "+3ns", "--duration", "7ns"]), [4, 10, 11]);
}

#[test]
fn spans_reach_a_spreadsheet_with_their_durations() {
    let text = kernel().ok(&["cat", "t.jsonl", "--spans", "--name", "read", "--format", "csv"]);
    let wanted = "time,ns,stream,name,end_ns,duration_ns,context.pid,context.tid,context.comm,context.cpu_id,fd,exit.ret";
    assert_eq!(text.lines().next(), Some(wanted));
    assert!(text.ends_with(",2,,read,30,28,-1,7,secret7,0,3,5\n"), "{text}");
}

#[test]
fn a_condition_on_a_thread_keeps_that_thread_s_runs() {
    let sandbox = kernel();
    for condition in ["context.tid == 7", "comm == 'secret7'"] {
        sandbox.ok(&["convert", "t.jsonl", "--where", condition, "-o", "t.json", "--force"]);
        let mut runs = slices(&sandbox, "t.json");
        runs.retain(|(name, ..)| name != "read");
        assert_eq!(runs, [("secret7".to_owned(), 1, Some(3)), ("secret7".to_owned(), 20, Some(10))]);
    }
}

#[test]
fn a_timeline_of_a_stored_cut_says_whose_run_it_lacks() {
    let sandbox = with_trace(&[
        (0, "sched_switch", 0, switch(0, 7)),
        (100, "tick", 0, json!({})),
        (190, "sched_switch", 0, switch(7, 8)),
        (200, "tick", 0, json!({})),
    ]);
    let draw =
        |flags: &[&str]| sandbox.run(&[&["convert", "-o", "t.pftrace", "--force", "-q"], flags].concat());
    assert_eq!(draw(&["t.jsonl", "--cycles", "50-"]).expect(0).stderr, "");
    sandbox.ok(&["convert", "t.jsonl", "--cycles", "50-", "-o", "cut.ctf"]);
    draw(&["cut.ctf"])
        .expect(0)
        .says("CPU 0 for the first 90.0ns of 100.0ns, because the switch to `t7` (7)");
}

#[test]
fn redacted_ids_leave_each_thread_in_one_piece() {
    let (sandbox, input) = (Sandbox::new(), testdata("tracedat/sched-v7-zstd.dat"));
    let count_threads = |flags: &[&str]| {
        let arguments = [&["convert", &input, "-o", "t.pftrace", "--force"], flags].concat();
        assert!(!sandbox.run(&arguments).expect(0).stderr.contains("still hold"));
        let tracks = events(&sandbox, &["t.pftrace", "--name", "track_descriptor"]);
        let ids = |track: &Value| Some((track["fields"]["pid"].as_i64()?, track["fields"]["tid"].as_i64()?));
        let threads: std::collections::BTreeSet<_> = tracks.iter().filter_map(ids).collect();
        // Higher numbers are made up, for the tracks of CPUs.
        threads.iter().filter(|(pid, _)| *pid < 5_000_000).count()
    };
    // The idle task becomes a thread like any other. The key is fixed, since some give another thread its 0.
    sandbox.write("key", "a fixed secret for this test");
    assert_eq!(count_threads(&["--redact=*pid", "--redact=*tid", "--key-file=key"]), count_threads(&[]) + 1);
}

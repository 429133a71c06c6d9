//! Entries, exits and the scheduler.

use super::*;

fn switch(trace: &mut Sketch, time: u64, cpu: u32, from: u32, to: u32) {
    let fields = format!(
        r#""prev_comm":"t{from}","prev_tid":{from},"next_comm":"t{to}","next_tid":{to},"next_prio":20"#
    );
    trace.at(time, "sched_switch", &format!(r#""cpu_id":{cpu} | {fields}"#));
}

/// A thread starts a call on one CPU before any switch, and ends it on another.
fn kernel() -> Sketch {
    let mut trace = Sketch::new();
    trace.at(1, "syscall_entry_read", r#""cpu_id":0 | "fd":3"#);
    switch(&mut trace, 2, 0, 11, 0);
    trace.at(3, "irq_handler_entry", r#""cpu_id":0 |"#).at(4, "sched_waking", r#""cpu_id":0 | "tid":11"#);
    trace.at(5, "irq_handler_exit", r#""cpu_id":0 |"#).at(5, "sched_wakeup", r#""cpu_id":0 | "tid":11"#);
    switch(&mut trace, 6, 1, 0, 11);
    trace.at(7, "syscall_exit_read", r#""cpu_id":1 | "ret":9"#);
    trace.at(8, "lttng_statedump_process_state", r#""cpu_id":1 | "tid":11,"pid":10,"name":"t11""#);
    trace.at(8, "lttng_statedump_process_state", r#""cpu_id":1 | "tid":10,"pid":10,"name":"main""#);
    trace
}

fn without_switch_events(mut lines: Vec<String>) -> Vec<String> {
    lines.retain(|line| !line.contains("sched_") && !line.contains("statedump"));
    lines
}

#[test]
fn a_system_call_follows_its_thread_across_cpus() {
    let wanted = [
        "main/t11 1 Begin read cpu_id=0 fd=3",
        "switch 0 2 11>0 at 120",
        "CPUs of trace/CPU 0 events 3 Begin irq_handler cpu_id=0",
        "wake 0 4 0>11",
        "CPUs of trace/CPU 0 events 5 End cpu_id=0",
        "switch 1 6 0>11 at 120",
        "main/t11 7 End cpu_id=1 ret=9",
    ];
    assert_eq!(without_switch_events(kernel().lines(&[])), wanted);
}

#[test]
fn without_scheduling_tracks_a_cpu_shows_its_threads_as_slices() {
    let mut trace = kernel();
    switch(&mut trace, 9, 1, 11, 12);
    let mut lines = trace.lines_on::<true>(&[], 1);
    assert_ne!(lines.last().unwrap(), "unpaired");
    lines.retain(|line| line.starts_with("CPUs of trace/CPU 1 ") && !line.contains("events"));
    let wanted = ["5 Begin t11 tid=11", "8 End", "8 Begin t12 tid=12", "8 End @unfinished"];
    assert_eq!(lines, wanted.map(|line| format!("CPUs of trace/CPU 1 {line}")));
}

#[test]
fn perf_has_its_contexts_in_the_payload() {
    let fields = r#""perf_tid":0,"perf_pid":0,"perf_cpu":3,"prev_pid":0,"next_comm":"ls","next_pid":7,"next_prio":120"#;
    let mut trace = Sketch::new();
    trace.at(1, "sched:sched_switch", fields).at(2, "cycles", r#""perf_tid":7,"perf_pid":7"#);
    let wanted = ["switch 3 1 0>7 at 120", "ls/ls 2 Instant cycles perf_tid=7 perf_pid=7"];
    assert_eq!(without_switch_events(trace.lines(&[])), wanted);
}

#[test]
fn ends_without_a_partner_are_shown_and_reported() {
    let mut trace = Sketch::new();
    for (time, name) in (1..).zip(["exit_poll", "entry_rt_sigreturn", "entry_read", "exit_write"]) {
        trace.at(time, &format!("syscall_{name}"), "");
    }
    let wanted = [
        "trace/a 1 Instant syscall_exit_poll",
        "trace/a 2 Begin rt_sigreturn",
        "trace/a 3 End @unfinished",
        "trace/a 3 Begin read",
        "trace/a 4 Instant syscall_exit_write",
        "trace/a 4 End @unfinished",
        "unpaired",
    ];
    assert_eq!(trace.lines(&[]), wanted);
    assert!(trace.lines(&[("pair", "none")]).iter().all(|line| line.contains("Instant")));
}

#[test]
fn a_long_jump_ends_the_functions_that_it_leaves() {
    let mut trace = Sketch::new();
    for (time, edge, address) in [(1, "entry", 16), (1, "entry", 32), (2, "exit", 16)] {
        trace.at(time, &format!("lttng_ust_cyg_profile:func_{edge}"), &format!(r#""addr":{address}"#));
    }
    let wanted = ["1 Begin 0x10 addr=16", "1 Begin 0x20 addr=32", "2 End @unfinished", "2 End addr=16"];
    assert_eq!(trace.lines(&[])[..4], wanted.map(|line| format!("trace/a {line}")));
}

#[test]
fn keyed_pairs_overlap_and_cross_streams() {
    let mut trace = Sketch::new();
    trace.at(1, "get_begin", r#""id":"x""#).at(2, "get_begin", r#""id":"y","exit":0"#);
    trace.stream = StreamId(1);
    trace.at(3, "get_end", r#""id":"x""#);
    trace.stream = StreamId(0);
    trace.at(4, "put_begin", r#""id":"y""#).at(5, "get_end", r#""id":"y""#).at(6, "put_end", r#""id":"y""#);
    let wanted = [
        r#"trace/a 1 Begin get id="x""#,
        r#"trace/a+ 2 Begin get id="y" exit_2=0"#,
        r#"trace/a 3 End id="x""#,
        r#"trace/a 4 Begin put id="y""#,
        r#"trace/a+ 5 End id="y""#,
        r#"trace/a 6 End id="y""#,
    ];
    assert_eq!(trace.lines(&[("pair", "*_begin..*_end@id")]), wanted);
}

#[test]
fn a_pair_without_a_wildcard_is_named_by_what_both_share() {
    let mut trace = Sketch::new();
    trace.at(1, "shop:request_begin", "").at(2, "shop:request_end", "");
    let rule = "shop:request_begin..shop:request_end";
    assert_eq!(trace.lines(&[("pair", rule)]), ["trace/a 1 Begin shop:request", "trace/a 2 End"]);
    assert_eq!(trace.lines(&[("pair", &format!("{rule}@id"))])[2..], ["no-match"; 2]);
    assert_eq!(trace.lines(&[("pair", "x..y")])[2..], ["no-match"]);
}

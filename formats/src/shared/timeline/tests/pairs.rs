//! Entries, exits and the scheduler.

use tracebridge_core::model::{Fact, Phase};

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
        "wake 0 4 0>11",
        "CPUs of trace/CPU 0 events 3 Until(5) irq_handler cpu_id=0",
        r#"main/t11 1 Until(7) read cpu_id=0 fd=3 exit={"ret":9}"#,
        "switch 0 2 11>0 at 120",
        "switch 1 6 0>11 at 120",
        "switch 1 8 11>0 at 120",
        // The trace lacks the switch that starts the first run.
        "unpaired",
    ];
    assert_eq!(without_switch_events(kernel().lines(&[])), wanted);
}

#[test]
fn without_scheduling_tracks_a_cpu_shows_its_threads_as_slices() {
    let mut trace = kernel();
    switch(&mut trace, 9, 1, 11, 12);
    let mut lines = trace.lines_on::<true>(&[], 1);
    // The one warning is of the first run, whose switch the trace lacks.
    assert_eq!(lines.iter().filter(|line| *line == "unpaired").count(), 1);
    lines.retain(|line| line.starts_with("CPUs of trace/CPU 1 ") && !line.contains("events"));
    let wanted = ["5 Until(8) t11 tid=11", "8 Until(8) t12 tid=12"];
    assert_eq!(lines, wanted.map(|line| format!("CPUs of trace/CPU 1 {line}")));
}

#[test]
fn perf_has_its_contexts_in_the_payload() {
    let fields = r#""perf_tid":0,"perf_pid":0,"perf_cpu":3,"prev_pid":0,"next_comm":"ls","next_pid":7,"next_prio":120"#;
    let mut trace = Sketch::new();
    trace.at(1, "sched:sched_switch", fields).at(2, "cycles", r#""perf_tid":7,"perf_pid":7"#);
    let wanted =
        ["ls/ls 2 Instant cycles perf_tid=7 perf_pid=7", "switch 3 1 0>7 at 120", "switch 3 2 7>0 at 120"];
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
        "trace/a 2 Until(3) rt_sigreturn @unfinished",
        "trace/a 4 Instant syscall_exit_write",
        "trace/a 3 Until(4) read @unfinished",
        "unpaired",
        "unpaired",
    ];
    assert_eq!(trace.lines(&[]), wanted);
    assert!(trace.lines(&[("pair", "none")]).iter().all(|line| line.contains("Instant")));
}

#[test]
fn a_long_jump_ends_the_functions_that_it_leaves() {
    let mut trace = Sketch::new();
    for (time, edge, address) in [(1, "entry", 16), (2, "entry", 32), (3, "exit", 16)] {
        trace.at(time, &format!("lttng_ust_cyg_profile:func_{edge}"), &format!(r#""addr":{address}"#));
    }
    let wanted = [
        "trace/a 2 Until(3) 0x20 addr=32 @unfinished",
        r#"trace/a 1 Until(3) 0x10 addr=16 exit={"addr":16}"#,
    ];
    assert_eq!(trace.lines(&[])[..2], wanted);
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
        r#"trace/a 1 Until(3) get id="x" exit={"id":"x"}"#,
        r#"trace/a+ 2 Until(5) get id="y" exit_2=0 exit={"id":"y"}"#,
        r#"trace/a 4 Until(6) put id="y" exit={"id":"y"}"#,
    ];
    assert_eq!(trace.lines(&[("pair", "*_begin..*_end@id")]), wanted);
}

#[test]
fn a_pair_without_a_wildcard_is_named_by_what_both_share() {
    let mut trace = Sketch::new();
    trace.at(1, "shop:request_begin", "").at(2, "shop:request_end", "");
    let rule = "shop:request_begin..shop:request_end";
    assert_eq!(trace.lines(&[("pair", rule)]), ["trace/a 1 Until(2) shop:request"]);
    assert_eq!(trace.lines(&[("pair", &format!("{rule}@id"))])[2..], ["no-match"; 2]);
    assert_eq!(trace.lines(&[("pair", "x..y")])[2..], ["no-match"]);
}

#[test]
fn a_process_is_born_renamed_and_gone() {
    let mut trace = Sketch::new();
    switch(&mut trace, 1, 0, 0, 5);
    trace.at(2, "sched_process_fork", r#""cpu_id":0 | "child_tid":6,"child_pid":6,"child_comm":"t6""#);
    switch(&mut trace, 3, 0, 5, 6);
    trace.at(4, "sched_process_exec", r#""cpu_id":0 | "filename":"/bin/ls","tid":6"#);
    trace.at(5, "syscall_entry_exit", r#""cpu_id":0 |"#).at(6, "sched_process_exit", r#""cpu_id":0 |"#);
    switch(&mut trace, 7, 0, 6, 0);
    trace.at(8, "sched_process_free", r#""cpu_id":1 | "tid":6"#);
    let wanted = [
        "birth 2 5>6 false",
        "switch 0 1 0>5 at 120",
        "ls/ls 5 Until(6) exit cpu_id=0 @unfinished",
        "switch 0 3 5>6 at 120",
        "gone 8 6",
        "switch 0 7 6>0 at 120",
        // CPU 1 has an event, but no switch.
        "unpaired",
    ];
    assert_eq!(without_switch_events(trace.lines(&[])), wanted);
}

#[test]
fn interrupts_and_probes_have_their_names() {
    let mut trace = Sketch::new();
    trace.at(1, "irq:irq_handler_entry", r#""perf_cpu":0,"irq":9,"name":"eth0""#).at(
        2,
        "irq:irq_handler_exit",
        r#""perf_cpu":0"#,
    );
    trace.at(3, "irq_softirq_entry", r#""cpu_id":0 | "vec":3"#).at(4, "irq_softirq_exit", r#""cpu_id":0 |"#);
    trace.at(5, "probe:open", "").at(6, "other", "").at(7, "probe:open__return", "");
    let lines = trace.lines(&[]);
    let wanted =
        ["Until(2) irq 9: eth0 ", "Until(4) softirq NET_RX ", "6 Instant other", "5 Until(7) probe:open"];
    assert!(
        lines.len() == 4 && lines.iter().zip(wanted).all(|(line, part)| line.contains(part)),
        "{lines:?}"
    );
}

#[test]
fn a_second_machine_has_its_own_scheduling() {
    let mut trace = Sketch::new();
    switch(&mut trace, 1, 0, 0, 5);
    let (mut stream, mut class) = (trace.schema[StreamId(0)].clone(), trace.schema[ClassId(0)].clone());
    stream.trace = trace.schema.add_trace(Trace::default());
    class.trace = stream.trace;
    trace.stream = trace.schema.add_stream(stream);
    let fields = r#"{"prev_comm":"","prev_tid":0,"next_comm":"b","next_tid":5,"next_prio":0}"#;
    trace.typed(Some(2), None, class, &[r#"{"cpu_id":0}"#, fields]);
    assert_eq!(
        without_switch_events(trace.lines(&[])),
        [
            "switch 0 1 0>5 at 120",
            "switch 1.0 2 0>5 at 100",
            "switch 0 1 5>0 at 120",
            "switch 1.0 2 5>0 at 120"
        ]
    );
}

#[test]
fn what_a_source_states_needs_no_profile() {
    let mut trace = Sketch::new();
    let mut add = |time, name: &str, phase, facts: &[(Fact, &str)], n: u32| {
        let mut class =
            Class::new(name, vec![Field::new("p", Type::unsigned(8)), Field::new("n", Type::unsigned(8))]);
        let semantics = class.semantics.get_or_insert_default();
        semantics.phase = phase;
        semantics.facts = facts
            .iter()
            .chain(&[(Fact::Process, "p")])
            .map(|&(fact, path)| (fact, path.to_owned()))
            .collect();
        trace.typed(Some(time), None, class, &[&format!(r#"{{"p":3,"n":{n}}}"#)]);
    };
    add(1, "draw", Phase::Begin, &[(Fact::Track, "n")], 7);
    add(2, "queue", Phase::Counter, &[(Fact::Value, "n")], 4);
    add(3, "post", Phase::Plain, &[(Fact::Flow, "n")], 9);
    add(4, "", Phase::End, &[(Fact::Track, "n")], 7);
    add(5, "run", Phase::Plain, &[(Fact::FlowEnd, "n")], 9);
    let wanted = [
        "counter queue 2 Integer(4)",
        "process/thread 3 Instant post p=3 n=9 flow 9 false",
        r#"process/track #7 1 Until(4) draw p=3 n=7 exit={"p":3,"n":7}"#,
        "process/thread 5 Instant run p=3 n=9 flow 9 true",
    ];
    assert_eq!(trace.lines(&[]), wanted);
}

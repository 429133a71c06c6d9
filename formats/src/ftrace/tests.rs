use std::path::Path;

use tracebridge_core::{Confidence, ErrorKind, Format, Probe, codes};

use super::{Ftrace, NAME, catalog::CAP};
use crate::shared::tracepoints::testing::{Outcome, context, cut_and_flip, read, read_with};

const COLUMNS: &str = "            shop-7       [001] .....     2.000003: ";

fn read_lines(lines: &[&str]) -> Outcome {
    read(NAME, (lines.join("\n") + "\n").as_bytes())
}

#[test]
fn every_layout_of_the_columns_is_read() {
    let cases = [
        (
            "            shop-7       [001] d..2.     2.000003:",
            "2000003000 cpu1",
            "tid:7,comm:shop,irq_info:d..2.",
        ),
        ("shop-7 [001] d..2 2.000000003:", "2000000003 cpu1", "tid:7,comm:shop,irq_info:d..2"),
        ("           <...>-7     [001]     12:", "12 cpu1", "tid:7,comm:"),
        ("        pool-1-7-8       (      6) [001] 2.5:", "2500000000 cpu1", "pid:6,tid:8,comm:pool-1-7"),
        ("          <idle>-0       (-------) [001] 2.5:", "2500000000 cpu1", "pid:-1,tid:0,comm:<idle>"),
        ("    a-1 [0] 1: b-7       [001] 2.5:", "2500000000 cpu1", "tid:7,comm:a-1 [0] 1: b"),
        ("       db: [x] 2-7       [001] 2.5:", "2500000000 cpu1", "tid:7,comm:db: [x] 2"),
        ("disk:        db: [x] 2-7   [001] 2.5:", "2500000000 disk/cpu1", "tid:7,comm:db: [x] 2"),
        ("            shop-7     [001]-0x11   2.5:", "2500000000 cpu1", "tid:7,comm:shop,irq_info:0x11"),
        ("            shop-7     [001]   2.5: (+12)   ", "2500000000 cpu1", "tid:7,comm:shop"),
        ("    shop-7         1d.h.. 2197us#:", "2197000 cpu1", "tid:7,comm:shop,irq_info:d.h.."),
        ("    shop-7         1d.h.    3us :", "3000 cpu1", "tid:7,comm:shop,irq_info:d.h."),
        (
            "            shop       7   1 9 00000001 00000002 [00000010] 0.016ms (+0.001ms):",
            "16000 cpu1",
            "tid:7,comm:shop,irq_info:9",
        ),
    ];
    for (columns, head, context) in cases {
        let outcome = read_lines(&[&format!("{columns} sale: n=1")]);
        assert_eq!(outcome.lines, [format!("{head} sale {{n:1}}")], "{columns}");
        assert_eq!(outcome.contexts, [format!("{{cpu_id:1,{context}}}")], "{columns}");
    }
}

#[test]
fn bodies_get_the_names_and_fields_of_trace_dat() {
    let switch = "sched_switch {prev_comm:a=b next_pid=1,prev_pid:2,prev_prio:120,prev_state:256,next_comm:x:1 [2],next_pid:3,next_prio:-1}";
    let cases = [
        (
            "sched_switch: prev_comm=a=b next_pid=1 prev_pid=2 prev_prio=120 prev_state=R+ ==> next_comm=x:1 [2] next_pid=3 next_prio=-1",
            switch,
        ),
        ("sched_switch:     a=b next_pid=1:2 [120] R+ ==> x:1 [2]:3 [-1]", switch),
        ("sched_wakeup:     a:b:5 [120] CPU:002", "sched_wakeup {comm:a:b,pid:5,prio:120,target_cpu:2}"),
        ("sched_waking: comm=a pid=1 pid=5 target_cpu=002", "sched_waking {comm:a pid=1,pid:5,target_cpu:2}"),
        (
            "sched_stat_runtime: comm=12 pid=1 runtime=7 [ns]",
            "sched_stat_runtime {comm:12,pid:1,runtime:7,message:[ns]}",
        ),
        (
            "sched_process_exec: filename=/a b=1 pid=2 old_pid=3",
            "sched_process_exec {filename:/a b=1,pid:2,old_pid:3}",
        ),
        (
            "task_newtask: pid=3 comm=a clone_flags=100 oom_score_adj=0",
            "task_newtask {pid:3,comm:a,clone_flags:256,oom_score_adj:0}",
        ),
        ("softirq_entry: vec=7 [action=SCHED]", "softirq_entry {vec:7,action:SCHED}"),
        (
            "e: a=0x10 b=0000000000000010 c=18446744073709551615 d=two words",
            "e {a:16,b:16,c:18446744073709551615,d:two words}",
        ),
        ("e: dev = (7,0), ino = 8", "e {dev:(7,0),ino:8}"),
        (r#"open: (f+0x0/0xe0) path="a n=1" n=2"#, "open {path:a n=1,n:2,message:(f+0x0/0xe0)}"),
        ("block_plug: [shop]", "block_plug {message:[shop]}"),
        ("sys_enter: NR 14 (0, ff)", "sys_enter {id:14,args:[0,255]}"),
        ("sys_exit: NR 14 = -2  ", "sys_exit {id:14,ret:-2}"),
        ("sys_dup2(oldfd: c, newfd: 10)", "sys_enter_dup2 {oldfd:12,newfd:16}"),
        ("sys_getpid()", "sys_enter_getpid {}"),
        ("sys_open -> 0xfffffffffffffffe", "sys_exit_open {ret:-2}"),
        ("sys_exit_open:    0xfffffffe", "sys_exit_open {ret:-2}"),
        ("f.isra.0 <-g [module]", "function {ip_symbol:f.isra.0,parent_ip_symbol:g [module]}"),
        ("function:      f <-- g", "function {ip_symbol:f,parent_ip_symbol:g}"),
        ("tracing_mark_write: a=1", "print {ip_symbol:tracing_mark_write,buf:a=1}"),
        ("print:     f: C|6|queue|-3", "print {ip_symbol:f,buf:C|6|queue|-3,pid:6,name:queue,value:-3}"),
        ("<stack trace>\n => f\n => g", "kernel_stack {caller_symbols:[f,g]}"),
        ("  7:120:R ==> [001]", "text {message:7:120:R ==> [001]}"),
    ];
    for (body, wanted) in cases {
        let outcome = read_lines(&[&format!("{COLUMNS}{body}")]);
        assert_eq!(outcome.lines, [format!("2000003000 cpu1 {wanted}")]);
        assert_eq!(outcome.findings, [""; 0], "{body}");
    }
}

#[test]
fn what_can_be_read_in_two_ways_is_kept_whole_and_counted() {
    let cases = [
        ("e: a=1 a=2", "e {message:a=1 a=2}"),
        ("e: note message=1", "e {message:note message=1}"),
        ("e: a=x\ny", r"e {a:x\ny}"),
        (
            "tracing_mark_write: a\nfake-1 [001] ..... 1.5: e: n=1",
            r"print {ip_symbol:tracing_mark_write,buf:a\nfake-1 [001] ..... 1.5: e: n=1}",
        ),
        (
            "tracing_mark_write: a\nfake-1 [002] 3.5: e",
            r"print {ip_symbol:tracing_mark_write,buf:a\nfake-1 [002] 3.5: e}",
        ),
    ];
    for (body, wanted) in cases {
        let outcome = read_lines(&[&format!("{COLUMNS}{body}")]);
        assert_eq!(outcome.lines, [format!("2000003000 cpu1 {wanted}")]);
        assert_eq!(outcome.findings, [codes::AMBIGUOUS_LINE], "{body}");
    }
}

#[test]
fn a_marker_takes_its_further_lines_with_any_line_ends() {
    let text = format!("# tracer: nop\n{COLUMNS}tracing_mark_write: a\n\n# b\n\n{COLUMNS}e: n=1\n");
    let wanted =
        [r"2000003000 cpu1 print {ip_symbol:tracing_mark_write,buf:a\n\n# b}", "2000003000 cpu1 e {n:1}"];
    assert_eq!(read(NAME, text.as_bytes()).lines, wanted);
    assert_eq!(read(NAME, text.replace('\n', "\r\n").as_bytes()).lines, wanted);
}

#[test]
fn losses_become_marks_and_count_once() {
    let header = "# entries-in-buffer/entries-written: 0/5   #P:4";
    let started = "##### CPU 2 buffer started ####";
    assert_eq!(read_lines(&[header, started]).lines, ["LostEvents  Some(5)"]);
    let twice = ["# tracer: nop", header, "# tracer: nop", header];
    assert_eq!(read_lines(&twice).lines, ["LostEvents  Some(10)"]);
    let lines = [started, "CPU:2 [LOST 79 EVENTS]", "CPU:0 [LOST EVENTS]", "disk: CPU:1 [85 EVENTS DROPPED]"];
    let wanted = ["cpu2 None", "cpu2 Some(79)", "cpu0 None", "disk/cpu1 Some(85)"];
    assert_eq!(read_lines(&lines).lines, wanted.map(|mark| format!("LostEvents {mark}")));
}

const GRAPH: [&str; 9] = [
    " 1)               |  outer() {",
    " 1)   0.250 us    |    leaf(); /* = 0x1 */",
    " 1)               |    /* E|6 */  ",
    " 1) + 12.000 us   |  }",
    " ------------------------------------------",
    " 1)    shop-7    =>    <idle>-0   ",
    " ------------------------------------------",
    "",
    " 1) # 1500.00 us  |  } /* early */",
];

#[test]
fn a_graph_without_times_is_laid_out_by_its_durations() {
    let outcome = read_lines(&GRAPH);
    let wanted = [
        "0 cpu1 funcgraph_entry {func_symbol:outer,depth:0}",
        "0 cpu1 funcgraph_entry {func_symbol:leaf,depth:1}",
        "250 cpu1 funcgraph_exit {func_symbol:leaf,depth:1,duration:250,message:= 0x1}",
        "250 cpu1 print {ip_symbol:,buf:E|6,pid:6}",
        "12000 cpu1 funcgraph_exit {func_symbol:outer,depth:0,duration:12000}",
        "0 cpu1 funcgraph_exit {func_symbol:early,depth:0,duration:1500000}",
    ];
    assert_eq!(outcome.lines, wanted);
    assert_eq!(outcome.contexts[0], "{cpu_id:1,tid:7,comm:shop}");
    assert_eq!(outcome.contexts[5], "{cpu_id:1,tid:0,comm:<idle>}");
    assert_eq!(outcome.findings, [codes::NO_TIME]);
}

#[test]
fn calls_within_one_microsecond_follow_each_other() {
    let line = "  1.000002 |   1)   shop-7    |  d..1. |   0.300 us    |  leaf();";
    let outcome = read_lines(&[line, line]);
    let times: Vec<_> = outcome.lines.iter().map(|line| &line[..10]).collect();
    assert_eq!(times, ["1000002000", "1000002300", "1000002300", "1000002600"]);
    assert_eq!(outcome.contexts[0], "{cpu_id:1,tid:7,comm:shop,irq_info:d..1.}");
}

#[test]
fn other_texts_are_not_claimed() {
    let event = format!("{COLUMNS}e: n=1\n");
    let cases = [
        ("# tracer: nop\n", true),
        (&format!("cpus=4\nCPU:1 [85 EVENTS DROPPED]\n{event}"), true),
        (&format!("{}\n", GRAPH[1]), true),
        (&format!("{{\"text\": \"{event}"), false),
        ("# Title\n| f(); | g |\n", false),
        ("1) call();\n", false),
        ("[    1.000000] usb 1-1: new device\n", false),
    ];
    for (text, is_own) in cases {
        assert_eq!(
            Ftrace.probe(Probe::File(Path::new(""), text.as_bytes())) != Confidence::No,
            is_own,
            "{text}"
        );
    }
}

#[test]
fn shapes_past_the_cap_are_folded() {
    let text: String = (0..=CAP.shapes).map(|key| format!("{COLUMNS}e: k{key}=1\n")).collect();
    let last = read(NAME, text.as_bytes()).lines.pop().unwrap();
    assert!(last.contains(" event {description:e,attributes:[{name:k16384,"), "{last}");
}

#[test]
fn a_cut_keeps_the_whole_lines_before_it() {
    let bodies = ["sys_enter: NR 14 (0, ff)", "e: a=12 [b=\"c\"]", "sched_switch: a:1 [120] S ==> b:2 [120]"];
    let text = bodies.map(|body| format!("{COLUMNS}{body}\n")).concat();
    let whole = read(NAME, text.as_bytes());
    for (at, kept) in cut_and_flip(NAME, text.as_bytes()).iter().enumerate() {
        assert_eq!(kept.events(), whole.events()[..text[..at].matches('\n').count()]);
        let is_cut = !text[..at].rsplit('\n').next().unwrap().trim().is_empty();
        assert_eq!(kept.findings.contains(&codes::TRUNCATED), is_cut, "cut at {at}");
    }
    cut_and_flip(NAME, GRAPH.join("\n").as_bytes());
}

#[test]
fn an_endless_line_or_marker_is_refused() {
    for rest in ["x".repeat(2000), "x\n".repeat(1000)] {
        let mut context = context(NAME, true);
        context.limits.set("length", 1000).unwrap();
        let outcome = read_with(format!("{COLUMNS}tracing_mark_write: {rest}").as_bytes(), &context);
        assert_eq!(outcome.error.unwrap().kind(), ErrorKind::Limit);
    }
}

//! Tracks, times, counters and losses.

use tracebridge_core::model::{Mark, MarkKind};

use super::*;

fn starting_with(lines: Vec<String>, start: &str) -> Vec<String> {
    lines.into_iter().filter(|line| line.starts_with(start)).collect()
}

#[test]
fn contexts_choose_the_track_and_leave_the_arguments() {
    let mut trace = Sketch::new();
    trace.at(1, "e", r#""cpu_id":0,"vpid":7,"vtid":8,"procname":"worker" | "cpu_id":1"#);
    trace.at(2, "e", r#""vpid":7,"vtid":7,"procname":"shop" |"#);
    trace.at(3, "e", r#""substream":5,"counter":0 |"#).at(4, "e", r#""tid":9"#);
    let wanted = [
        "worker/worker 1 Instant e cpu_id_2=0 cpu_id=1",
        "shop/shop 2 Instant e",
        "a/substream #5 3 Instant e counter=0",
        "trace/a 4 Instant e tid=9",
    ];
    assert_eq!(trace.lines(&[]), wanted);
}

#[test]
fn spans_that_cross_get_a_lane() {
    let mut trace = Sketch::new();
    for (start, end) in [(2, 3), (1, 5), (4, 9)] {
        trace.timed(Some(start), Some(end), "e", "");
    }
    assert_eq!(trace.lines(&[]), ["trace/a 2 Until(3) e", "trace/a 1 Until(5) e", "trace/a+ 4 Until(9) e"]);
}

#[test]
fn times_that_cannot_be_drawn_are_moved_and_kept() {
    let mut trace = Sketch::new();
    trace.at(5, "e", "").timed(None, None, "e", "").timed(Some(9), Some(7), "e", "").at(u64::MAX, "e", "");
    let wanted = [
        "trace/a 0 Instant e",
        "trace/a 0 Instant e",
        "trace/a 4 Until(4) e @end=7",
        "trace/a 9223372036854775806 Instant e @time=18446744073709551615",
        "time-shifted",
        "no-time",
        "time-out-of-range",
        "end-before-start",
    ];
    assert_eq!(trace.lines(&[]), wanted);
}

#[test]
fn negative_times_count_from_the_earliest() {
    let mut clock = Clock::new("", None);
    clock.offset_seconds = -1;
    let lines = Sketch::with_clock(clock).at(7, "e", "").at(5, "e", "").lines(&[]);
    assert_eq!(lines, ["trace/a 2 Instant e", "trace/a 0 Instant e", "time-shifted"]);
}

#[test]
fn a_trace_without_times_keeps_its_order() {
    let lines = Sketch::new().timed(None, None, "x", "").timed(None, None, "y", "").lines(&[]);
    assert_eq!(lines, ["trace/a 0 Instant x", "trace/a 1000 Instant y", "no-time"]);
}

#[test]
fn a_long_span_that_arrives_after_the_survey_keeps_its_start() {
    let mut trace = Sketch::new();
    trace.at(900, "e", "").at(800, "e", "");
    for _ in 0..70_000 {
        trace.batch.push(Head::new(ClassId(0), StreamId(0), Some(1000)), &[]);
    }
    trace.timed(Some(10), Some(2000), "e", "");
    let lines = trace.lines_on::<true>(&[], 4096);
    assert_eq!(lines.last().unwrap(), "trace/a 10 Until(2000) e");
    assert!(lines == trace.lines_on::<true>(&[], 100_000), "batches changed the output");
}

fn game() -> Sketch {
    let mut trace = Sketch::new();
    for (tick, kills, foes) in [(0, 0, "[1.5]"), (1, 0, "[2.5,1.0]"), (2, 3, "[0.5]")] {
        let state = format!(
            r#"{{"kills":{kills},"score":{kills},"foes":{foes},"weapon_id":{},"level":1}}"#,
            5 - tick
        );
        trace.at(tick, "tick", &format!(r#""tick":{tick},"game":{state}"#));
    }
    trace
}

#[test]
fn by_default_only_distinct_amounts_that_vary_are_plotted() {
    let wanted = [(0, 0, 1), (1, 0, 2), (2, 3, 1)].map(|(time, kills, foes)| {
        [
            format!("counter kills {time} Integer({kills})"),
            format!("counter foes.length {time} Integer({foes})"),
        ]
    });
    assert_eq!(starting_with(game().lines(&[]), "counter"), wanted.concat());
    assert_eq!(starting_with(game().lines(&[("counters", "none")]), "counter"), [""; 0]);
    assert_eq!(starting_with(game().timed(Some(3), Some(4), "span", "").lines(&[]), "counter"), [""; 0]);
}

#[test]
fn counters_are_named_by_any_tail_of_their_path() {
    let lines = game().lines(&[("counters", "foes[1], tick.g*.lev*l,nothing")]);
    assert_eq!(lines.last().unwrap(), "no-match");
    let wanted = [
        "counter level 0 Integer(1)",
        "counter foes[1] 1 Float(1.0)",
        "counter level 1 Integer(1)",
        "counter level 2 Integer(1)",
    ];
    assert_eq!(starting_with(lines, "counter"), wanted);
}

#[test]
fn losses_have_a_track_of_their_own() {
    let (mut trace, mut lost) = (Sketch::new(), Mark::new(MarkKind::LostEvents, Some(StreamId(1))));
    (lost.time, lost.end, lost.count) = (Some(2), Some(6), Some(40));
    trace.at(1, "e", "").batch.push_mark(lost);
    trace.batch.push_mark(Mark::new(MarkKind::Boundary, None));
    trace.batch.push_mark(Mark::gap(None, 12));
    let wanted = [
        "trace/Losses 2 Until(6) lost events events=40 stream=b",
        "trace/Losses 6 Instant damaged input bytes=12",
    ];
    assert_eq!(trace.lines(&[])[1..], wanted);
}

#[test]
fn a_forgotten_thread_keeps_its_open_call() {
    let mut trace = Sketch::new();
    trace.at(1, "syscall_entry_read", r#""tid":1 |"#).at(2, "e", r#""tid":2 |"#);
    for tid in 3..40_000u64 {
        trace.batch.push(Head::new(ClassId(1), StreamId(0), Some(tid)), &tid.to_le_bytes());
    }
    let lines = trace.lines_on::<false>(&[], 4096);
    assert_eq!(lines[39_998..], ["process/thread 1 Until(39999) read @unfinished", "unpaired"]);
}

#[test]
fn malformed_options_are_refused() {
    for (key, value) in
        [("pair", "a"), ("pair", "a..a"), ("pair", "*a*..b"), ("pair", "a..b@"), ("counters", "a,,b")]
    {
        let mut context = WriteContext::default();
        context.options.set(key, value);
        assert!(check_options(&context).unwrap_err().to_string().contains(value), "{value}");
    }
}

#[test]
fn a_template_names_the_fields_that_only_have_a_position() {
    let template = "#{} pc=0x{:x} rd=x{} depth: {} full for {} cycles, rename x{}";
    let fields = (0..6).map(|index| Field::new(format!("arg{index}"), Type::unsigned(8)));
    let (mut class, mut trace) = (Class::new("e", fields.collect()), Sketch::new());
    class.template = Some(template.into());
    for (time, value) in [(0, 9), (1, 1)] {
        let members: Vec<_> = (0..6).map(|index| format!(r#""arg{index}":{}"#, value + index)).collect();
        trace.typed(Some(time), None, class.clone(), &[&format!("{{{}}}", members.join(","))]);
    }
    let wanted = [
        "counter depth 1 Integer(4)",
        "counter cycles 1 Integer(5)",
        "trace/a 1 Instant e arg0=1 pc=2 rd=3 depth=4 cycles=5 arg5=6",
    ];
    assert_eq!(trace.lines(&[])[3..], wanted);
}

//! Babeltrace's flags print Babeltrace's bytes.

use crate::support::{Outcome, Sandbox, testdata};

/// Each case is a command and some numbered lines, among them the last, of what Babeltrace 2.1.1
/// printed for it with `TZ=IST-5:30`. For colours it also had `BABELTRACE_TERM_COLOR=ALWAYS`.
const CASES: &str = include_str!("../../../testdata/text/flags.txt");

#[test]
fn each_flag_prints_what_babeltrace_prints() {
    for case in CASES.split_terminator("\n\n") {
        let (command, wanted) = case.split_once('\n').unwrap();
        let arguments: Vec<_> = command.split(' ').skip(1).collect();
        let mut cat = Sandbox::new().command(&["cat"]);
        cat.args(arguments).current_dir(testdata("text")).env("TZ", "IST-5:30");
        let text = Outcome::of(&mut cat).expect(0).text();
        let (lines, mut last): (Vec<_>, _) = (text.lines().collect(), 0);
        for (number, line) in wanted.lines().map(|line| line.split_once('\t').unwrap()) {
            last = number.parse().unwrap();
            assert_eq!(lines.get(last - 1), Some(&line), "{command}: line {number}");
        }
        assert_eq!(lines.len(), last, "{command}");
    }
}

#[test]
fn text_flags_are_refused_for_other_lines() {
    let arguments = ["cat", &testdata("jsonl/shop.jsonl"), "--format", "jsonl", "--no-delta"];
    Sandbox::new().run(&arguments).expect(2).says("no-delta");
}

#[test]
fn a_zone_that_is_not_known_is_named() {
    let trace = testdata("ctf/barectf-bits-be");
    let cat = |zone, flags: &[&str]| {
        Outcome::of(Sandbox::new().command(&["cat", &trace]).args(flags).env("TZ", zone)).expect(0)
    };
    let outcome = cat("Europe/Atlantis", &[]).says("TZ is \"Europe/Atlantis\"");
    assert_eq!(outcome.stdout, cat("UTC", &[]).stdout);
    for (zone, flags) in [("Europe/Atlantis", &["--clock-gmt"][..]), ("CET-1", &[]), ("", &[])] {
        assert!(!cat(zone, flags).stderr.contains("TZ"), "{zone}");
    }
}
